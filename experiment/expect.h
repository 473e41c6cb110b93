/* A scenario's <expect> lines. */
#pragma once

#include "analysis/batch.h"
#include "scenarios/loader/scenario.h"

/* Before a run: every figure is one that a summary can hold, and every query compiles. */
gboolean expect_check(const GArray *expectations, GError **error);

/* Its `name`, or else what it bounds. */
const char *expect_name(const ScenarioExpectation *expectation);

/* After the run: adds a row to the `expectations` view for each. */
void expect_evaluate(const Scenario *scenario, Store *store, int64_t run_id, Batch *batch);

/* Columns of the statement "expectations", which reads them back. */
enum {
    EXPECT_NAME,
    EXPECT_VALUE,
    EXPECT_MINIMUM,
    EXPECT_MAXIMUM,
    EXPECT_PASSED,
    EXPECT_PROBLEM,
    EXPECT_PLACE,
};

/* Such a row in words. Free it with g_free(). */
char *expect_describe(Query *row);
