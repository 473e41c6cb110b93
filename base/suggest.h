/* Turns a misspelt name into the "fix" half of an error message. */
#pragma once

#include <glib.h>

/* Borrows the name in the NULL-terminated `names` that is closest to `typed`; NULL if none is close
 * enough to be a typo. */
const char *suggest_nearest(const char *typed, const char *const *names);

/* "did you mean 'x'?", else "use one of: a, b", else "none is defined". Free with g_free(). */
char *suggest_fix(const char *typed, const char *const *names);

/* Whether `typed` is among `names`. If not, the input is refused with "COMPLAINT 'TYPED'; FIX". */
gboolean suggest_check(const char *complaint, const char *typed, const char *const *names,
                       GError **error);
