/* The part of `spyhop trace` that is for a URL. */
#pragma once

#include "cli/command.h"

extern const GOptionEntry trace_fetch_options[];

/* The file to read: `source`, unless that is Prometheus's URL. Then it saves the query's result,
 * and takes from `pairs`, the trace's attributes as name and value, those that the query used up.
 */
const char *trace_fetch(const char *source, GPtrArray *pairs, GError **error);
