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

typedef struct {
    double time_s;
    double value; /* NaN for NULL */
} InquiryPoint;

/* The same two for a query of a time and a value. The answer is an array of InquiryPoint. */
gboolean inquiry_check_series(const char *sql, GError **error);
GArray *inquiry_ask_series(Store *store, int64_t run_id, const char *sql, GError **error);
