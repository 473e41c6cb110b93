/* The site's store: its own data and the copies that it keeps for others, by their value. */
#include <math.h>

#include "orca/federation/local/local.h"

gboolean storage_put(OrcaFederation *federation, const OrcaRetained *item)
{
    g_autoptr(GPtrArray) evicted =
        g_ptr_array_new_with_free_func((GDestroyNotify)orca_retained_free);

    if (federation->down[SERVICE_STORE] ||
        !orca_retention_put(federation->storage->store, item, federation->now_ns, evicted))
        return FALSE;
    FOR_EACH (const OrcaRetained, gone, evicted)
        federation_notify(federation, "evicted", gone->name, gone->owner,
                          "'%s' is worth more for its size", item->name);
    if (evicted->len > 0 || item->owner == federation->site) {
        federation->terms_version++;
        federation->unsettled = TRUE;
    }
    return TRUE;
}

OrcaRetained storage_item(const OrcaFederation *federation, const OrcaSource *data)
{
    return (OrcaRetained){
        federation->site, data->record.origin.name, (uint64_t)fmin(data->bytes, 1e18),
        data->value,      data->half_life_ns,       .since_ns = data->from_ns};
}

gboolean storage_holds(const OrcaFederation *federation, const OrcaSource *data)
{
    const OrcaOrigin *origin = data->original != NULL ? data->original : &data->record.origin;

    /* The store keeps where tuples are in their source's log, and an export has none. */
    if (data->segment_ns > 0)
        return segments_readable(federation, data).end > 0 &&
               orca_node_get(data->feed, "stream") == NULL;
    return orca_retention_find(federation->storage->store, origin->site, origin->name) != NULL;
}

gboolean source_is_available(const OrcaFederation *federation, const OrcaSource *source)
{
    return source->from_ns <= federation->now_ns && federation->now_ns < source->until_ns &&
           (!source->record.origin.stored || storage_holds(federation, source));
}

static OrcaRetention *new_store(const OrcaFederation *federation)
{
    double bytes = federation->inventory->store_bytes;

    return orca_retention_new(bytes < 1e19 ? (uint64_t)bytes : UINT64_MAX);
}

/* A store that fails comes back empty. */
static void reconcile(OrcaFederation *federation)
{
    Storage *storage = federation->storage;

    if (federation->down[SERVICE_STORE] && !storage->wiped) {
        orca_retention_free(storage->store);
        storage->store = new_store(federation);
    }
    storage->wiped = federation->down[SERVICE_STORE];

    for (guint i = 0; i < federation->inventory->sources->len; i++) {
        const OrcaSource *data = &g_array_index(federation->inventory->sources, OrcaSource, i);

        if (!data->record.origin.stored || data->segment_ns > 0)
            continue;

        OrcaRetained item = storage_item(federation, data);
        if (!storage->made[i] && data->from_ns <= federation->now_ns &&
            !storage_put(federation, &item))
            federation_notify(federation, "evicted", item.name, federation->site,
                              "the store has no room for it");
        storage->made[i] = data->from_ns <= federation->now_ns;
        if (data->until_ns <= federation->now_ns)
            orca_retention_remove(storage->store, federation->site, item.name);
    }
}

static void open_storage(OrcaFederation *federation)
{
    federation->storage = g_new(Storage, 1);
    *federation->storage = (Storage){.store = new_store(federation),
                                     .made = g_new0(gboolean, federation->inventory->sources->len)};
}

static void close_storage(OrcaFederation *federation)
{
    orca_retention_free(federation->storage->store);
    g_free(federation->storage->made);
    g_free(federation->storage);
}

const Component storage_component = {open_storage, reconcile, .close = close_storage};
