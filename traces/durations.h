/* Measured durations, for empirical(file). */
#pragma once

#include <glib.h>

/* A column of any table, as an array of int64_t nanoseconds. `column` may be NULL if the file
 * leaves no doubt. Bare numbers are in the unit that the column's name has, or else seconds. What
 * was skipped is added to `notes`, which owns its strings. */
GArray *durations_read(const char *path, const char *column, const char *where, GPtrArray *notes,
                       GError **error);
