/* Frees what components allocate: at the next step, or with the federation. */
#include "orca/federation/component/component.h"

typedef struct {
    void *data;
    GDestroyNotify destroy;
} Allocation;

static void clear_allocation(void *allocation)
{
    ((Allocation *)allocation)->destroy(((Allocation *)allocation)->data);
}

GArray *federation_new_pool(void)
{
    GArray *pool = g_array_new(FALSE, FALSE, sizeof(Allocation));

    g_array_set_clear_func(pool, clear_allocation);
    return pool;
}

void *federation_keep(OrcaFederation *federation, void *data, GDestroyNotify destroy)
{
    g_array_append_vals(federation->garbage, &(Allocation){data, destroy}, 1);
    return data;
}

void *federation_own(OrcaFederation *federation, void *data, GDestroyNotify destroy)
{
    g_array_append_vals(federation->owned, &(Allocation){data, destroy}, 1);
    return data;
}

GPtrArray *federation_new_list(OrcaFederation *federation, GDestroyNotify free_item)
{
    return federation_own(federation, g_ptr_array_new_with_free_func(free_item),
                          (GDestroyNotify)g_ptr_array_unref);
}

GHashTable *federation_new_map(OrcaFederation *federation, GDestroyNotify free_value)
{
    return federation_own(federation,
                          g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_value),
                          (GDestroyNotify)g_hash_table_unref);
}
