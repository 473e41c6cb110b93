/* Runs a user's SQL, which can only read, sees only one run's rows, and must end soon. */
#pragma once

#include "analysis/store.h"

#define USER_QUERY_TIMEOUT_S 10

/* Whether `sql` is one query over the views, of a value or of a time and a value. Errors read
 * "cause; fix". */
gboolean user_query_check(const char *sql, int columns, GError **error);

/* The query's one number. Anything else (no row, several, NULL, text, or taking more CPU time than
 * `timeout_s`) is an error that says what it gave. */
gboolean user_query_number(Store *store, int64_t run_id, const char *sql, double timeout_s,
                           double *value, GError **error);

typedef struct {
    double time_s;
    double value; /* NaN for NULL */
} SeriesPoint;

/* The same for a query of a time and a value. The answer is an array of SeriesPoint. */
GArray *user_query_series(Store *store, int64_t run_id, const char *sql, GError **error);
