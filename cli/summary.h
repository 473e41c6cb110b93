/* Tells the user how a stored run went. */
#pragma once

#include "analysis/run.h"
#include "cli/command.h"

/* As text, or as JSON if that was asked for. STATUS_UNMET if an expectation failed. */
Status summary_print(Store *store, int64_t run_id, GError **error);

/* Each on a line that begins with `prefix`; on standard error beside JSON. */
void summary_print_warnings(Store *store, const Run *run, const char *prefix);
