/* Tells the user how a stored run went. */
#pragma once

#include "analysis/run.h"
#include "cli/command.h"

/* As text, or as JSON if that was asked for. STATUS_UNMET if an expectation failed. */
Status summary_print(Store *store, int64_t run_id, GError **error);

/* Adds the members "run_id", "scenario", "world", ..., "digest" and "summary" to an open object. */
void summary_add_json(JsonBuilder *builder, const Run *run);

/* Each on a line that begins with `prefix`; on standard error beside JSON. */
void summary_print_warnings(Store *store, const Run *run, const char *prefix);

/* A row of the statement "expectations" in words. Free it with g_free(). */
char *summary_describe_expectation(Query *row);
/* Of a row of the statement "expectations": what is wrong, or NULL if it passed. */
char *summary_expectation_failure(Query *row, double *value);
