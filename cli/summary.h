/* Tells the user how a stored run went. */
#pragma once

#include "analysis/run.h"
#include "cli/command.h"

/* As text, or as JSON if that was asked for. STATUS_UNMET if an expectation failed. */
Status summary_print(Store *store, int64_t run_id, GError **error);

/* On standard error beside JSON. Each says which run it is of, if there are `several`. */
void summary_print_warnings(Store *store, const Run *run, gboolean several);
