/* Builds scenarios and graphs from XML in a test. Link with `fixture_dep`.
 *
 * `kinds` is NULL-terminated. NULL gives kinds without callbacks, which is enough for a test that
 * runs no operator: Source, Work, Filter, Split, Merge, Aggregate, Reader, Import, Export, Sink. */
#pragma once

#include "scenarios/loader/scenario.h"

/* Options that offer `kinds`, and refuse any plugin. */
ScenarioOptions fixture_options(const OrcaOperatorKind *const *kinds);

/* A whole <scenario>, as the file "test.xml". An error fails the test. */
Scenario *fixture_scenario(const char *xml, const OrcaOperatorKind *const *kinds);

/* One <application>. An error fails the test. */
OrcaGraph *fixture_graph(const char *xml, const OrcaOperatorKind *const *kinds);

/* The operator, which must exist. */
const OrcaVertex *fixture_vertex(const OrcaGraph *graph, const char *name);

/* `error` must be bad input, and match the glob "*pattern*". */
void fixture_assert_refused(const GError *error, const char *pattern);
