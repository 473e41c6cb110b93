/* A scenario's <expect> lines. Both calls take an array of ScenarioExpectation. */
#pragma once

#include "analysis/batch.h"

/* Before a run: every figure is one that a summary can hold, and every query compiles. */
gboolean expect_check(const GArray *expectations, GError **error);

/* After it: adds a row to the `expectations` view for each. */
void expect_judge(const GArray *expectations, Store *store, int64_t run_id, Batch *batch);
