/* A list of things to free together, each in its own way. */
#pragma once

#include <glib.h>

typedef struct {
    void *data;
    GDestroyNotify destroy;
} Owned;

static inline void owned_clear(void *owned)
{
    ((Owned *)owned)->destroy(((Owned *)owned)->data);
}

/* Emptying it or freeing it frees them, oldest first. */
static inline GArray *owned_list_new(void)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(Owned));

    g_array_set_clear_func(list, owned_clear);
    return list;
}

/* Gives `data` back. It may be NULL. */
static inline void *owned_list_add(GArray *list, void *data, GDestroyNotify destroy)
{
    if (data != NULL)
        g_array_append_vals(list, &(Owned){data, destroy}, 1);
    return data;
}

/* A new array of pointers, which the list frees. `free_item` may be NULL. */
static inline GPtrArray *owned_array(GArray *list, GDestroyNotify free_item)
{
    return owned_list_add(list, g_ptr_array_new_with_free_func(free_item),
                          (GDestroyNotify)g_ptr_array_unref);
}

/* The same for a table that borrows its names and its values. */
static inline GHashTable *owned_index(GArray *list)
{
    return owned_list_add(list, g_hash_table_new(g_str_hash, g_str_equal),
                          (GDestroyNotify)g_hash_table_unref);
}
