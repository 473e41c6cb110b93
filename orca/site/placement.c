/* Chooses hosts for PEs: the least loaded that the constraints allow, going back on earlier
 * choices when a later PE has nowhere to go. */
#include "orca/site/state.h"

/* Constraints can encode graph colouring, so the search has to give up at some point. */
enum {
    MAX_RETRIES = 5000
};

/* Walks the hosts that fit a PE, best first, and stops at the one after `skip` others. */
typedef struct {
    const Pe *pe;
    const Host *avoid;
    uint32_t skip;
    gboolean apart; /* from all members of its job */
} Search;

static gboolean has_member(const Host *host, const Job *job)
{
    FOR_EACH (const Pe, pe, host->pes) {
        if (pe->job == job && pe->member)
            return TRUE;
    }
    return FALSE;
}

static gboolean accepts(Search *search, const Host *host)
{
    if (host == NULL || host == search->avoid || !pe_fits_host(search->pe, host) ||
        (search->apart && has_member(host, search->pe->job)))
        return FALSE;
    return search->skip-- == 0;
}

/* The host of the same replica of another unit: of its colocation group, or of any. */
static Host *host_of_sibling(const Pe *pe, gboolean colocated)
{
    const Job *job = pe->job;

    for (uint32_t unit = 0; unit < job->graph->unit_count; unit++) {
        if (pe->replica >= job->units[unit].pes->len ||
            (!colocated &&
             job->graph->units[unit].slot_sharing_group != pe_unit(pe)->slot_sharing_group) ||
            (colocated &&
             job->graph->units[unit].colocation_group != pe_unit(pe)->colocation_group))
            continue;

        Host *host = job_pe(job, unit, pe->replica)->host;
        if (host != NULL && (colocated || (host->full_at != 0 && pe_fits_host(pe, host))))
            return host;
    }
    return NULL;
}

static Host *forced_host(const OrcaSite *site, const Pe *pe)
{
    const OrcaUnit *unit = pe_unit(pe);
    Host *colocated_host =
        unit->colocation_group != ORCA_NO_INDEX ? host_of_sibling(pe, TRUE) : NULL;

    if (colocated_host != NULL || unit->host == NULL)
        return colocated_host;
    return g_hash_table_lookup(site->hosts_by_name, unit->host);
}

static Host *choose(const OrcaSite *site, Search search)
{
    const Pe *pe = search.pe;
    Host *forced = forced_host(site, pe);

    if (forced != NULL)
        return accepts(&search, forced) ? forced : NULL;

    Host *shared_slot_host = site->has_slots ? host_of_sibling(pe, FALSE) : NULL;
    if (accepts(&search, shared_slot_host))
        return shared_slot_host;

    /* An exclusive pool of no stated size takes a new host only when its own will not do:
     * otherwise the first such job would leave none for the second. */
    const OrcaPool *pool = &pe->job->graph->pools[pe_unit(pe)->pool];
    gboolean prefers_own = pool->exclusive && pool->size == 0;

    for (int pass = prefers_own ? 0 : 1; pass < 2; pass++) {
        for (GSequenceIter *at = g_sequence_get_begin_iter(site->hosts_by_load);
             !g_sequence_iter_is_end(at); at = g_sequence_iter_next(at)) {
            Host *host = g_sequence_get(at);
            gboolean this_pass = !prefers_own || (host->owner == pe->job) == (pass == 0);
            if (this_pass && host != shared_slot_host && accepts(&search, host))
                return host;
        }
    }
    return NULL;
}

/* PEs with the fewest hosts to choose from go first. */
static int freedom(const Pe *pe)
{
    const OrcaUnit *unit = pe_unit(pe);
    const OrcaPool *pool = &pe->job->graph->pools[unit->pool];

    if (unit->host != NULL)
        return 0;
    if (pool->hosts != NULL || pool->tags != NULL)
        return 1;
    if (unit->isolate || pool->exclusive)
        return 2;
    return unit->exlocate != NULL || unit->colocation_group != ORCA_NO_INDEX ? 3 : 4;
}

static int compare_freedom(const void *left, const void *right)
{
    return freedom(*(Pe *const *)left) - freedom(*(Pe *const *)right);
}

static void describe_constraints(const OrcaSite *site, const Pe *pe, GString *text)
{
    const OrcaUnit *unit = pe_unit(pe);
    const OrcaPool *pool = &pe->job->graph->pools[unit->pool];

    if (unit->host != NULL)
        g_string_append_printf(text, ", is '%s'", unit->host);
    if (unit->pool != 0)
        g_string_append_printf(text, ", is in pool '%s'", pool->name);
    if (pool->exclusive)
        g_string_append(text, ", has no other job");
    if (unit->isolate)
        g_string_append(text, ", has no other PE");
    if (unit->colocation_group != ORCA_NO_INDEX)
        g_string_append(text, ", has the PEs that it is colocated with");
    if (unit->exlocate != NULL)
        g_string_append(text, ", has none that it is exlocated from");
    if (unit->request_millicores > 0)
        g_string_append_printf(text, ", has %um of its cores left to request",
                               unit->request_millicores);
    if (site->has_slots)
        g_string_append(text, ", has a free slot");
}

static gboolean explain(const OrcaSite *site, const Pe *pe, GError **error)
{
    const OrcaVertex *vertex = &pe->job->graph->vertices[pe_unit(pe)->vertices[0]];
    g_autoptr(GString) needs = g_string_new("is up");

    describe_constraints(site, pe, needs);
    return spyhop_bad_input(error,
                            "%s:%ld: cannot place replica %u of '%s': there is no host that %s, "
                            "and is not kept for an exclusive pool or an isolated PE; add hosts or "
                            "loosen the constraints",
                            vertex->file, vertex->line, pe->replica, vertex->name, needs->str);
}

gboolean placement_assign(OrcaSite *site, GPtrArray *pes, GError **error)
{
    g_autoptr(GPtrArray) order = g_ptr_array_new();

    FOR_EACH (Pe, pe, pes) {
        if (pe->host == NULL)
            g_ptr_array_add(order, pe);
    }
    g_ptr_array_sort(order, compare_freedom);

    g_autofree uint32_t *tried = g_new0(uint32_t, order->len + 1);
    guint deepest = 0;
    guint retries = 0;

    for (guint depth = 0; depth < order->len;) {
        Pe *pe = g_ptr_array_index(order, depth);
        Host *host = NULL;

        if (retries <= MAX_RETRIES)
            host = choose(site, (Search){.pe = pe, .skip = tried[depth]++});
        if (host != NULL) {
            assign_to_host(site, pe, host);
            tried[++depth] = 0;
            deepest = MAX(deepest, depth);
        } else if (depth == 0) {
            return explain(site, g_ptr_array_index(order, deepest), error);
        } else {
            unassign(site, g_ptr_array_index(order, --depth));
            retries++;
        }
    }
    return TRUE;
}

gboolean placement_admit(OrcaSite *site, Job *job, GPtrArray *pes, GError **error)
{
    g_autoptr(GPtrArray) needed = g_ptr_array_new();

    FOR_EACH (Pe, pe, pes) {
        if (!job->rebalances || pe->replica == 0)
            g_ptr_array_add(needed, pe);
    }
    return placement_assign(site, needed, error);
}

Host *placement_move(OrcaSite *site, Pe *pe, Host *wanted)
{
    Host *current = pe->host;
    Host *found = NULL;

    unassign(site, pe);
    if (wanted == NULL) {
        found = choose(site, (Search){.pe = pe, .avoid = current});
    } else {
        const Host *forced = forced_host(site, pe);
        if ((forced == NULL || forced == wanted) && pe_fits_host(pe, wanted))
            found = wanted;
    }
    if (current != NULL)
        assign_to_host(site, pe, current);
    return found;
}

Host *placement_elsewhere(const OrcaSite *site, const Pe *pe, const Host *avoid)
{
    Host *apart = choose(site, (Search){.pe = pe, .apart = TRUE});

    return apart != NULL ? apart : choose(site, (Search){.pe = pe, .avoid = avoid});
}

static GArray *list_hosts(OrcaSite *site, const GPtrArray *pes)
{
    GArray *hosts = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), pes->len);

    FOR_EACH (Pe, pe, pes) {
        g_autoptr(GPtrArray) alone = pe_list_of(pe);

        placement_assign(site, alone, NULL);
        g_array_append_vals(hosts, (uint32_t[]){pe_status(pe).host}, 1);
    }
    return hosts;
}

GArray *orca_site_preview(OrcaSite *empty, OrcaGraph *graph, GError **error)
{
    g_autoptr(GPtrArray) pes = g_ptr_array_new();
    Job *job = job_new(empty, graph, pes);
    gboolean fits = orca_platform_admits(&empty->spec->platform, graph, error) &&
                    (placement_assign(empty, pes, NULL) || placement_admit(empty, job, pes, error));
    GArray *hosts = fits ? list_hosts(empty, pes) : NULL;

    FOR_EACH (Pe, pe, pes)
        unassign(empty, pe);
    job_discard(empty, job, pes);
    return hosts;
}
