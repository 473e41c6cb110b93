/* Runs a user's SQL, which can only read, sees only one run's rows, and must end soon. */
#pragma once

#include "analysis/store.h"

#define INQUIRY_PATIENCE_S 10

/* Whether `sql` is one query of one column over the views. Errors read "cause; fix". */
gboolean inquiry_check(const char *sql, GError **error);

/* The query's one number. Anything else (no row, several, NULL, text, or taking more CPU time than
 * `patience_s`) is an error that says what it gave. */
gboolean inquiry_ask(Store *store, int64_t run_id, const char *sql, double patience_s,
                     double *value, GError **error);
