/* The site's store: its own data and the copies that it keeps for others, by their value. */
#include <math.h>

#include "orca/federation/component/component.h"

struct Vault {
    OrcaRetention *store;
    gboolean *made; /* by source: its data has appeared */
    gboolean wiped;
};

gboolean vault_put(OrcaFederation *federation, const OrcaRetained *item)
{
    g_autoptr(GPtrArray) evicted =
        g_ptr_array_new_with_free_func((GDestroyNotify)orca_retained_free);

    if (federation->down[SERVICE_STORE] ||
        !orca_retention_put(federation->vault->store, item, federation->now_ns, evicted))
        return FALSE;
    for (guint i = 0; i < evicted->len; i++) {
        const OrcaRetained *gone = evicted->pdata[i];

        federation_tell(federation, "evicted", gone->name, gone->owner,
                        "'%s' is worth more for its size", item->name);
    }
    if (evicted->len > 0 || item->owner == federation->site) {
        federation->terms_version++;
        federation->unsettled = TRUE;
    }
    return TRUE;
}

OrcaRetention *vault_store(const OrcaFederation *federation)
{
    return federation->vault->store;
}

OrcaRetained vault_item(const OrcaFederation *federation, const OrcaSource *data)
{
    return (OrcaRetained){
        federation->site, data->listing.origin.name, (uint64_t)fmin(data->bytes, 1e18),
        data->value,      data->half_life_ns,        .since_ns = data->from_ns};
}

gboolean vault_holds(const OrcaFederation *federation, const OrcaSource *data)
{
    return orca_retention_find(federation->vault->store, federation->site,
                               data->listing.origin.name) != NULL;
}

static OrcaRetention *new_store(const OrcaFederation *federation)
{
    double bytes = federation->inventory->store_bytes;

    return orca_retention_new(bytes < 1e19 ? (uint64_t)bytes : UINT64_MAX);
}

/* A store that fails comes back empty. */
static void work(OrcaFederation *federation)
{
    Vault *vault = federation->vault;

    if (federation->down[SERVICE_STORE] && !vault->wiped) {
        orca_retention_free(vault->store);
        vault->store = new_store(federation);
    }
    vault->wiped = federation->down[SERVICE_STORE];

    for (guint i = 0; i < federation->inventory->sources->len; i++) {
        const OrcaSource *data = &g_array_index(federation->inventory->sources, OrcaSource, i);

        if (!data->listing.origin.stored)
            continue;

        OrcaRetained item = vault_item(federation, data);
        if (!vault->made[i] && data->from_ns <= federation->now_ns && !vault_put(federation, &item))
            federation_tell(federation, "evicted", item.name, federation->site,
                            "the store has no room for it");
        vault->made[i] = data->from_ns <= federation->now_ns;
        if (data->until_ns <= federation->now_ns)
            orca_retention_remove(vault->store, federation->site, item.name);
    }
}

static void open_vault(OrcaFederation *federation)
{
    federation->vault = g_new(Vault, 1);
    *federation->vault = (Vault){.store = new_store(federation),
                                 .made = g_new0(gboolean, federation->inventory->sources->len)};
}

static void close_vault(OrcaFederation *federation)
{
    orca_retention_free(federation->vault->store);
    g_free(federation->vault->made);
    g_free(federation->vault);
}

const FederationPart vault_part = {.open = open_vault, .close = close_vault, .work = work};
