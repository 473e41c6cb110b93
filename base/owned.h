/* Containers that free what they hold. */
#pragma once

#include <glib.h>

static inline GArray *array_with_clear_func(guint item_size, GDestroyNotify clear)
{
    GArray *array = g_array_new(FALSE, TRUE, item_size);

    g_array_set_clear_func(array, clear);
    return array;
}

/* A GArray that calls `clear` on each value that leaves it. */
#define ARRAY_OF(Type, clear) array_with_clear_func(sizeof(Type), clear)

typedef struct {
    void *data;
    GDestroyNotify destroy;
} Owned;

static inline void owned_clear(void *owned)
{
    ((Owned *)owned)->destroy(((Owned *)owned)->data);
}

/* A list of things of any type. Emptying it or freeing it frees them, oldest first. */
static inline GArray *owned_list_new(void)
{
    return ARRAY_OF(Owned, owned_clear);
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
