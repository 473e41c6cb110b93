/* Frees what components allocate: at the next step, or with the federation. */
#include "orca/federation/component/component.h"

void *federation_keep(OrcaFederation *federation, void *data, GDestroyNotify destroy)
{
    return owned_list_add(federation->garbage, data, destroy);
}

void *federation_own(OrcaFederation *federation, void *data, GDestroyNotify destroy)
{
    return owned_list_add(federation->owned, data, destroy);
}

GPtrArray *federation_new_list(OrcaFederation *federation, GDestroyNotify free_item)
{
    return owned_array(federation->owned, free_item);
}

GHashTable *federation_new_map(OrcaFederation *federation, GDestroyNotify free_value)
{
    return federation_own(federation,
                          g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_value),
                          (GDestroyNotify)g_hash_table_unref);
}
