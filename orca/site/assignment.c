/* A PE's place on a host: whether the constraints allow it, and the counts that it changes. */
#include <math.h>

#include "orca/site/state.h"

static const OrcaPool *pe_pool(const Pe *pe)
{
    return &pe->job->graph->pools[pe_unit(pe)->pool];
}

static gboolean has(char *const *list, const char *name)
{
    return g_strv_contains((const char *const *)list, name);
}

static gboolean in_pool(const OrcaPool *pool, const Host *host)
{
    for (char **tag = pool->tags; tag != NULL && *tag != NULL; tag++) {
        if (!has(host->spec.tags, *tag))
            return FALSE;
    }
    return pool->hosts == NULL || has(pool->hosts, host->spec.name);
}

static PoolUse *find_use(const Pe *pe, const Host *host)
{
    GArray *uses = pe->job->pool_uses[pe_unit(pe)->pool];

    for (guint i = 0; i < uses->len; i++) {
        if (g_array_index(uses, PoolUse, i).host == host)
            return &g_array_index(uses, PoolUse, i);
    }
    return NULL;
}

static gboolean pool_admits(const Pe *pe, const Host *host)
{
    const OrcaPool *pool = pe_pool(pe);

    if (host->owner != NULL) {
        if (host->owner != pe->job || host->owner_pool != pe_unit(pe)->pool)
            return FALSE;
    } else if (pool->exclusive && host->pes->len > 0) {
        return FALSE;
    }
    return pool->size == 0 || pe->job->pool_uses[pe_unit(pe)->pool]->len < pool->size ||
           find_use(pe, host) != NULL;
}

static gboolean shares_slot(const Pe *pe, const Host *host)
{
    FOR_EACH (const Pe, other, host->pes) {
        if (other != pe && other->job == pe->job && other->replica == pe->replica &&
            pe_unit(other)->slot_sharing_group == pe_unit(pe)->slot_sharing_group)
            return TRUE;
    }
    return FALSE;
}

static gboolean must_stay_apart(const Pe *pe, const Host *host)
{
    const OrcaUnit *unit = pe_unit(pe);

    if (host->pes->len > 0 && (unit->isolate || pe_unit(g_ptr_array_index(host->pes, 0))->isolate))
        return TRUE;
    for (char **label = unit->exlocate; label != NULL && *label != NULL; label++) {
        FOR_EACH (const Pe, other, host->pes) {
            if (other->job == pe->job && pe_unit(other)->exlocate != NULL &&
                has(pe_unit(other)->exlocate, *label))
                return TRUE;
        }
    }
    return FALSE;
}

int64_t host_microcores(const Host *host)
{
    return llround(host->spec.cores * host->spec.speed * 1e6);
}

gboolean pe_may_use_host(const Pe *pe, const Host *host)
{
    const char *named = pe_unit(pe)->host;

    return host->up && !host->cordoned && (named == NULL || g_str_equal(named, host->spec.name)) &&
           (host->owner == NULL || host->owner == pe->job) && in_pool(pe_pool(pe), host);
}

gboolean pe_fits_host(const Pe *pe, const Host *host)
{
    if (!pe_may_use_host(pe, host) || host->requested_millicores + pe_unit(pe)->request_millicores >
                                          host->spec.cores * INT64_C(1000))
        return FALSE;
    if (host->spec.slots != 0 && host->slots_used >= host->spec.slots && !shares_slot(pe, host))
        return FALSE;
    return pool_admits(pe, host) && !must_stay_apart(pe, host);
}

static void count_in_pool(const Pe *pe, Host *host, int sign)
{
    GArray *uses = pe->job->pool_uses[pe_unit(pe)->pool];

    if (pe_pool(pe)->size == 0)
        return;

    PoolUse *use = find_use(pe, host);
    if (use == NULL) {
        PoolUse first = {host, 1};
        g_array_append_val(uses, first);
    } else if ((use->pes += (uint32_t)sign) == 0) {
        g_array_remove_index(uses, (guint)(use - (PoolUse *)uses->data));
    }
}

static void count(OrcaSite *site, const Pe *pe, Host *host, int sign)
{
    host->load_microcores += sign * pe->load_microcores;
    host->requested_millicores += sign * (int64_t)pe_unit(pe)->request_millicores;
    if (host->full_at != 0 && !shares_slot(pe, host))
        host->slots_used += (uint32_t)sign;
    if (pe->member || pe->is_standby)
        meters_place(site, pe, sign);
    count_in_pool(pe, host, sign);
    host_reorder(site, host);
}

void assign_to_host(OrcaSite *site, Pe *pe, Host *host)
{
    ORCA_CHECK(pe->host == NULL && host->up);
    pe->host = host;
    g_ptr_array_add(host->pes, pe);
    if (pe_pool(pe)->exclusive) {
        host->owner = pe->job;
        host->owner_pool = pe_unit(pe)->pool;
    }
    count(site, pe, host, +1);
}

void unassign(OrcaSite *site, Pe *pe)
{
    Host *host = g_steal_pointer(&pe->host);

    if (host == NULL)
        return;

    gboolean was_listed = g_ptr_array_remove(host->pes, pe);
    ORCA_CHECK(was_listed);
    if (host->pes->len == 0 && !host->reserved)
        host->owner = NULL;
    count(site, pe, host, -1);
}

/* Loads are whole millionths of a core, so that sums do not depend on their order. */
void assign_load(OrcaSite *site, Pe *pe, uint32_t parallelism)
{
    ORCA_CHECK(parallelism > 0);

    double cores = MIN(pe->job->units[pe->unit].load_cores / parallelism, pe_unit(pe)->lane_count);
    int64_t growth = llround(cores * 1e6) - pe->load_microcores;

    pe->load_microcores += growth;
    site->needs_review = TRUE;
    if (pe->host != NULL && growth != 0) {
        pe->host->load_microcores += growth;
        host_reorder(site, pe->host);
    }
}

/* An exclusive pool that names its hosts keeps all of them, used or not. */
void pools_reserve_hosts(OrcaSite *site, Job *job)
{
    for (uint32_t index = 0; index < job->graph->pool_count; index++) {
        const OrcaPool *pool = &job->graph->pools[index];
        if (!pool->exclusive || pool->hosts == NULL || pool->size != 0)
            continue;
        for (char **name = pool->hosts; *name != NULL; name++) {
            Host *host = g_hash_table_lookup(site->hosts_by_name, *name);
            if (host == NULL || !in_pool(pool, host))
                continue;
            if (host->owner == NULL && host->pes->len == 0) {
                host->owner = job;
                host->owner_pool = index;
            }
            host->reserved |= host->owner == job;
        }
    }
}

void pools_release_hosts(OrcaSite *site, const Job *job)
{
    for (uint32_t index = 0; index < job->graph->pool_count; index++) {
        for (char **name = job->graph->pools[index].hosts; name != NULL && *name != NULL; name++) {
            Host *host = g_hash_table_lookup(site->hosts_by_name, *name);
            if (host != NULL && host->owner == job) {
                host->owner = NULL;
                host->reserved = FALSE;
            }
        }
    }
}
