/* Turns a GPtrArray of strings into the NULL-terminated list that most functions take. */
#pragma once

#include <glib.h>

/* Borrowed until the array changes. The NULL lies just past its length. */
static inline const char *const *strv_of(GPtrArray *texts)
{
    g_ptr_array_add(texts, NULL);
    g_ptr_array_steal_index(texts, texts->len - 1);
    return (const char *const *)texts->pdata;
}

/* A deep copy, for g_strfreev(). */
static inline char **strv_copy(GPtrArray *texts)
{
    return g_strdupv((char **)strv_of(texts));
}

/* Adds a copy of `text`, unless the array has it. */
static inline void strv_add_once(GPtrArray *texts, const char *text)
{
    if (!g_ptr_array_find_with_equal_func(texts, text, g_str_equal, NULL))
        g_ptr_array_add(texts, g_strdup(text));
}
