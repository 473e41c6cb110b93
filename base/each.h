/* Loops over GLib arrays and hash tables. The body may append to an array. */
#pragma once

#include <glib.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and a declared name */
#define FOR_EACH_AT(Type, item, array, element)                                                    \
    for (guint item##_at = 0, item##_once = 1; item##_once; item##_once = 0)                       \
        for (Type * item; item##_at < (array)->len && (item = (element), TRUE); item##_at++)

/* Declares `item` as each pointer of a GPtrArray, or as a pointer to each value of a GArray. */
#define FOR_EACH(Type, item, array) FOR_EACH_AT(Type, item, array, (array)->pdata[item##_at])
#define FOR_EACH_VALUE(Type, item, array)                                                          \
    FOR_EACH_AT(Type, item, array, &g_array_index(array, Type, item##_at))

/* The same for the first `count` values of a C array. */
#define FOR_EACH_IN(Type, item, values, count)                                                     \
    for (Type *item = (values); item != NULL && item < (values) + (count); item++)

/* Declares `item` as each value of a GHashTable, which the body must not add to or remove from. */
#define FOR_EACH_IN_TABLE(Type, item, table)                                                       \
    for (GHashTableIter item##_at,                                                                 \
         *item##_once = (g_hash_table_iter_init(&item##_at, table), &item##_at);                   \
         item##_once; item##_once = NULL)                                                          \
        for (Type * item; g_hash_table_iter_next(&item##_at, NULL, (void **)&item);)
/* NOLINTEND(bugprone-macro-parentheses) */
