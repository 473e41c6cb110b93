/* The site's store: its own data and the copies that it keeps for others, by their value. */
#include <math.h>

#include "orca/federation/state.h"

struct Vault {
    OrcaRetention *store;
    gboolean *made; /* by source: its data has appeared */
    gboolean wiped;
};

gboolean vault_put(OrcaEnvoy *envoy, const OrcaRetained *item)
{
    g_autoptr(GPtrArray) evicted =
        g_ptr_array_new_with_free_func((GDestroyNotify)orca_retained_free);

    if (envoy->down[SERVICE_STORE] ||
        !orca_retention_put(envoy->vault->store, item, envoy->now_ns, evicted))
        return FALSE;
    for (guint i = 0; i < evicted->len; i++) {
        const OrcaRetained *gone = evicted->pdata[i];

        envoy_tell(envoy, "evicted", gone->name, gone->owner, "'%s' is worth more for its size",
                   item->name);
    }
    if (evicted->len > 0 || item->owner == envoy->site) {
        envoy->terms_version++;
        envoy->unsettled = TRUE;
    }
    return TRUE;
}

OrcaRetention *vault_store(const OrcaEnvoy *envoy)
{
    return envoy->vault->store;
}

OrcaRetained vault_item(const OrcaEnvoy *envoy, const OrcaSource *data)
{
    return (OrcaRetained){envoy->site, data->listing.origin.name, (uint64_t)fmin(data->bytes, 1e18),
                          data->value, data->half_life_ns,        .since_ns = data->from_ns};
}

gboolean vault_holds(const OrcaEnvoy *envoy, const OrcaSource *data)
{
    return orca_retention_find(envoy->vault->store, envoy->site, data->listing.origin.name) != NULL;
}

static OrcaRetention *new_store(const OrcaEnvoy *envoy)
{
    double bytes = envoy->holdings->store_bytes;

    return orca_retention_new(bytes < 1e19 ? (uint64_t)bytes : UINT64_MAX);
}

/* A store that fails comes back empty. */
static void work(OrcaEnvoy *envoy)
{
    Vault *vault = envoy->vault;

    if (envoy->down[SERVICE_STORE] && !vault->wiped) {
        orca_retention_free(vault->store);
        vault->store = new_store(envoy);
    }
    vault->wiped = envoy->down[SERVICE_STORE];

    for (guint i = 0; i < envoy->holdings->sources->len; i++) {
        const OrcaSource *data = &g_array_index(envoy->holdings->sources, OrcaSource, i);

        if (!data->listing.origin.stored)
            continue;

        OrcaRetained item = vault_item(envoy, data);
        if (!vault->made[i] && data->from_ns <= envoy->now_ns && !vault_put(envoy, &item))
            envoy_tell(envoy, "evicted", item.name, envoy->site, "the store has no room for it");
        vault->made[i] = data->from_ns <= envoy->now_ns;
        if (data->until_ns <= envoy->now_ns)
            orca_retention_remove(vault->store, envoy->site, item.name);
    }
}

static void open_vault(OrcaEnvoy *envoy)
{
    envoy->vault = g_new(Vault, 1);
    *envoy->vault =
        (Vault){.store = new_store(envoy), .made = g_new0(gboolean, envoy->holdings->sources->len)};
}

static void close_vault(OrcaEnvoy *envoy)
{
    orca_retention_free(envoy->vault->store);
    g_free(envoy->vault->made);
    g_free(envoy->vault);
}

const EnvoyPart vault_part = {.open = open_vault, .close = close_vault, .work = work};
