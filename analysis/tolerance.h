/* The bounds that `compare --tolerance` puts on relative errors. */
#pragma once

#include "analysis/comparison.h"

/* Each of `typed`, which may be NULL, is "5%" or "0.05" for the main figures, or "FIGURE=5%". */
GArray *tolerances_parse(char *const *typed, GError **error);

/* Appends a line to `misses` for each figure that is out of bounds. Fails if nothing, or a figure
 * that was named, could not be checked. */
gboolean tolerances_check(const GArray *tolerances, const GPtrArray *comparisons, GString *misses,
                          GError **error);
