/* The `where` option: "Type=Trade, Price>0" keeps the rows that meet every condition. */
#pragma once

#include "traces/table.h"

/* NULL with `error` set; an empty array without the option. Free it with g_array_unref(). */
GArray *conditions_parse(const Table *table, GError **error);

gboolean conditions_hold(const GArray *conditions, char *const *cells, char decimal_mark);
