/* Finds jobs that ran at no site all through a quiet time, though one could have run them.
 *
 * Whatever is in doubt is taken in the run's favour. A job with one writer must not start again
 * while a silent site may be running it, so a lost site counts only if the job was at home when it
 * was lost, and the sites had had the time to settle. */
#include <math.h>

#include "base/quantity.h"
#include "experiment/invariants/history.h"

/* What a checkpoint may take besides its stated state. */
#define CHECKPOINT_BYTES 1e6

/* One job in one quiet time: a span in which nothing changes, by is_quiet(). */
typedef struct {
    const History *history;
    const Fact *submission;
    const OrcaGraph *graph;
    uint32_t home;
    double from_s;
    double until_s;
} Case;

static gboolean is_in_force(const Case *at, const Fact *fault)
{
    return fact_overlaps(fault, at->from_s, at->until_s);
}

static gboolean is_site_loss(const Fact *fault)
{
    return fact_is(fault, "site_down") ||
           (fact_is(fault, "partition") && fault->peer == ORCA_NO_INDEX);
}

/* Whether no fault but `except` begins or ends from `from_s` until before `until_s`, no job is
 * submitted, cancelled or moved, and no CIP changes. */
static gboolean is_quiet(const History *history, double from_s, double until_s, const Fact *except)
{
    for (Facts list = FACTS_FAULTS; list <= FACTS_ACTIONS; list++) {
        FOR_EACH_VALUE (const Fact, fact, history->facts[list]) {
            if (fact != except && ((fact->from_s >= from_s && fact->from_s < until_s) ||
                                   (fact->until_s >= from_s && fact->until_s < until_s)))
                return FALSE;
        }
    }
    return from_s >= 0 && ns_to_seconds(orca_agreements_next_change_ns(
                              history->agreements, llround(from_s * NS_PER_S))) >= until_s;
}

static gboolean is_wanted(const Case *at, const Fact *submission)
{
    FOR_EACH_VALUE (const Fact, action, at->history->facts[FACTS_ACTIONS]) {
        if (fact_is(action, "cancel") && action->site == submission->site &&
            action->subject == submission->subject && action->from_s >= submission->from_s &&
            action->from_s < at->until_s)
            return FALSE;
    }
    return fact_is(submission, "submit") && submission->from_s < at->from_s;
}

/* How many of the job's PEs at the site are in one of these states. */
static guint count_pes(const Case *at, uint32_t site, double time_s, const char *const *states)
{
    guint count = 0;

    FOR_EACH_VALUE (const Fact, pe, at->history->facts[FACTS_PES]) {
        if (pe->site == site && pe->from_s <= time_s && time_s < pe->until_s &&
            g_strv_contains(states, pe->kind) && history_is_of_job(at->history, pe, at->submission))
            count++;
    }
    return count;
}

/* The second copy of a backup="pair" runs, but is not the writer, so it does not count. */
static gboolean runs_at(const Case *at, uint32_t site, double time_s)
{
    gboolean writes = site == at->home;

    FOR_EACH_VALUE (const Fact, stay, at->history->facts[FACTS_STAYS])
        writes |= stay->site == site && stay->peer == at->home &&
                  stay->subject == at->submission->subject && stay->from_s <= time_s &&
                  time_s < stay->until_s;
    return writes && count_pes(at, site, time_s, ORCA_TEXTS("running")) > 0 &&
           count_pes(at, site, time_s, ORCA_TEXTS("failed", "stopped", "starting")) == 0;
}

/* A job can begin to run only when a PE starts, or when a site becomes its writer. */
static gboolean has_run(const Case *at)
{
    for (Facts list = FACTS_PES; list <= FACTS_STAYS; list++) {
        FOR_EACH_VALUE (const Fact, fact, at->history->facts[list]) {
            if (is_in_force(at, fact) && runs_at(at, fact->site, fmax(fact->from_s, at->from_s)))
                return TRUE;
        }
    }
    return FALSE;
}

/* A fault of that kind in force at the site, on that subject; each may be NULL for any. */
static const Fact *find_fault(const Case *at, uint32_t site, const char *kind, const char *subject)
{
    FOR_EACH_VALUE (const Fact, fault, at->history->facts[FACTS_FAULTS]) {
        if (fault->site == site && is_in_force(at, fault) &&
            (kind != NULL ? fact_is(fault, kind) : !fact_is(fault, "host_down")) &&
            (subject == NULL || g_str_equal(fault->subject, subject)))
            return fault;
    }
    return NULL;
}

/* Lost hosts aside. */
static gboolean has_no_fault(const Case *at, uint32_t site)
{
    return find_fault(at, site, NULL, NULL) == NULL;
}

/* Whether the job is at the site, belongs there, or has room kept for it there. */
static gboolean takes_room(const Case *at, const Fact *submission, uint32_t site)
{
    uint32_t backup_site = ORCA_NO_INDEX;

    FOR_EACH_VALUE (const Fact, chosen, at->history->facts[FACTS_BACKUPS]) {
        if (chosen->site == submission->site && chosen->subject == submission->subject &&
            chosen->from_s < at->until_s && (chosen->from_s < at->from_s || backup_site != site))
            backup_site = chosen->peer;
    }
    return submission == at->submission || submission->site == site || backup_site == site;
}

static double most_replicas(const Case *at, const Fact *submission)
{
    double most = 1;

    FOR_EACH_VALUE (const Fact, pe, at->history->facts[FACTS_PES]) {
        if (history_is_of_job(at->history, pe, submission))
            most = fmax(most, g_ascii_strtod(pe->detail, NULL) + 1);
    }
    return most;
}

/* The load of all that may be at the site, whatever its priority; infinite if that is unknown. */
static double count_demand(const Case *at, uint32_t site, double *slots)
{
    const History *history = at->history;
    double cores = 0;

    FOR_EACH_VALUE (const Fact, pe, history->facts[FACTS_PES]) {
        gboolean known = pe->site != site || !is_in_force(at, pe);

        FOR_EACH_VALUE (const Fact, action, history->facts[FACTS_ACTIONS])
            known |= fact_is(action, "submit") && history_is_of_job(history, pe, action);
        if (!known)
            return INFINITY;
    }
    FOR_EACH_VALUE (const Fact, action, history->facts[FACTS_ACTIONS]) {
        if (!fact_is(action, "submit") || !takes_room(at, action, site))
            continue;

        const OrcaGraph *graph = history_graph(history, action);
        if (graph == NULL)
            return INFINITY;
        *slots += most_replicas(at, action) * MAX(graph->slot_sharing_groups->len, 1);
        FOR_EACH_IN (const OrcaVertex, vertex, graph->vertices, graph->vertex_count)
            cores += vertex->load_cores;
    }
    return cores;
}

/* All of the load must fit on any one host, so that no placement can go wrong. */
static gboolean has_room(const Case *at, uint32_t site, double granted_cores)
{
    const GArray *hosts =
        g_array_index(at->history->scenario->setup->sites, OrcaSiteSpec, site).hosts;
    double slots = 0;
    double cores = count_demand(at, site, &slots);

    FOR_EACH_VALUE (const OrcaHostSpec, host, hosts) {
        if (find_fault(at, site, "host_down", host->name) != NULL)
            continue;
        granted_cores = fmin(granted_cores, host->cores * host->speed);
        slots -= host->slots != 0 ? (double)host->slots : INFINITY;
    }
    return slots <= 0 && cores <= granted_cores;
}

static gboolean keeps_checkpoints(const Case *at, uint32_t site)
{
    const OrcaInventory *inventory = at->history->inventories->pdata[site];
    OrcaDecision decision = history_decide(
        at->history, (OrcaQuestion){ORCA_ASK_STORE, site, .asker = at->home}, at->from_s);
    double bytes = CHECKPOINT_BYTES;

    FOR_EACH_IN (const OrcaVertex, vertex, at->graph->vertices, at->graph->vertex_count)
        bytes += vertex->state_bytes;
    return at->graph->recovery.kind != ORCA_RECOVERY_RESUME ||
           (!isfinite(inventory->store_bytes) &&
            (decision.allowed ? bytes <= decision.bytes
                              : g_str_has_suffix(decision.term, "/default")));
}

/* A site with no fault that home may ask, and that would say yes but for its room. */
static gboolean is_partner(const Case *at, uint32_t site, OrcaAsk role, double *cores)
{
    const History *history = at->history;
    const OrcaInventory *home = history->inventories->pdata[at->home];

    FOR_EACH_IN (const OrcaVertex, vertex, at->graph->vertices, at->graph->vertex_count) {
        if (!orca_inventory_has_installed(history->inventories->pdata[site], vertex->kind))
            return FALSE;
    }
    return site != at->home && has_no_fault(at, site) &&
           orca_agreements_link(history->agreements, at->home, site).loss == 0 &&
           (role != ORCA_ASK_BACKUP || home->backups == NULL ||
            g_strv_contains((const char *const *)home->backups, history_site(history, site))) &&
           history_may_run(history, at->submission, site, role, at->from_s, cores);
}

static uint32_t find_partner(const Case *at, OrcaAsk role, gboolean with_room)
{
    for (uint32_t site = 0; site < at->history->inventories->len; site++) {
        double cores = 0;

        if (is_partner(at, site, role, &cores) &&
            (!with_room || (has_room(at, site, cores) && keeps_checkpoints(at, site))))
            return site;
    }
    return ORCA_NO_INDEX;
}

/* Whether the sites could tell that no silent one runs the job. `home_lost_s` is set if its own is.
 */
static gboolean silent_sites_are_ruled_out(const Case *at, double *home_lost_s)
{
    const History *history = at->history;

    FOR_EACH_VALUE (const Fact, fault, history->facts[FACTS_FAULTS]) {
        if (!is_in_force(at, fault))
            continue;
        if (fault->from_s >= *home_lost_s)
            return FALSE;
        if (!is_site_loss(fault) && !fact_is(fault, "partition") &&
            !fact_is(fault, "controller_crash"))
            continue;
        if (!is_site_loss(fault) || orca_agreements_organization_count(history->agreements) > 0 ||
            !is_quiet(history, fault->from_s - history->within_s, fault->from_s + history->within_s,
                      fault) ||
            !runs_at(at, at->home, nextafter(fault->from_s, 0)))
            return FALSE;
        if (fault->site == at->home)
            *home_lost_s = fault->from_s;
        else if (at->graph->backup != ORCA_BACKUP_NONE &&
                 find_partner(at, ORCA_ASK_BACKUP, FALSE) == ORCA_NO_INDEX)
            return FALSE;
    }
    return TRUE;
}

static gboolean is_suspended(const Case *at)
{
    gboolean suspended = FALSE;

    FOR_EACH_VALUE (const Fact, event, at->history->facts[FACTS_SUSPENSIONS]) {
        if (event->site == at->home && event->subject == at->submission->subject &&
            event->from_s < at->until_s)
            suspended = fact_is(event, "job_suspended");
    }
    return suspended;
}

/* A site that could have run it; or ORCA_NO_INDEX. PEs that a policy leaves down at home are the
 * business of `pes-recover`. */
static uint32_t find_place(const Case *at)
{
    gboolean has_backup = at->graph->backup != ORCA_BACKUP_NONE;
    gboolean lacks_hosts = find_fault(at, at->home, "host_down", NULL) != NULL;
    gboolean is_away = count_pes(at, at->home, at->from_s,
                                 ORCA_TEXTS("running", "failed", "stopped", "starting", "waiting",
                                            "retiring")) == 0;
    double home_lost_s = INFINITY;
    uint32_t site = ORCA_NO_INDEX;

    if (!silent_sites_are_ruled_out(at, &home_lost_s))
        return ORCA_NO_INDEX;
    if (isfinite(home_lost_s))
        return has_backup &&
                       is_quiet(at->history, nextafter(home_lost_s, INFINITY), at->until_s, NULL)
                   ? find_partner(at, ORCA_ASK_BACKUP, TRUE)
                   : ORCA_NO_INDEX;
    if (!has_no_fault(at, at->home))
        return ORCA_NO_INDEX;
    if (is_away && has_room(at, at->home, INFINITY))
        return at->home;
    if (!is_suspended(at) &&
        !(lacks_hosts && count_pes(at, at->home, at->from_s, ORCA_TEXTS("failed")) > 0))
        return ORCA_NO_INDEX;
    if (has_backup && lacks_hosts)
        site = find_partner(at, ORCA_ASK_BACKUP, TRUE);
    return site == ORCA_NO_INDEX && at->graph->offloads ? find_partner(at, ORCA_ASK_OFFLOAD, TRUE)
                                                        : site;
}

/* One that asks for certain hosts may have room and still no place. */
static gboolean can_be_judged(const OrcaGraph *graph)
{
    FOR_EACH_IN (const OrcaUnit, unit, graph->units, graph->unit_count) {
        if (unit->host != NULL || unit->pool != 0 || unit->exlocate != NULL || unit->isolate ||
            unit->request_millicores > 0 || unit->colocation_group != ORCA_NO_INDEX)
            return FALSE;
    }
    return graph->recovery.kind != ORCA_RECOVERY_TERMINATE && orca_graph_is_relocatable(graph);
}

static void judge(const History *history, double until_s, GStrvBuilder *broken)
{
    double from_s = until_s - history->within_s;

    if (until_s > history->duration_s || !is_quiet(history, from_s, until_s, NULL))
        return;
    FOR_EACH_VALUE (const Fact, action, history->facts[FACTS_ACTIONS]) {
        Case at = {history, action, history_graph(history, action), action->site, from_s, until_s};

        if (at.graph == NULL || !is_wanted(&at, action) || !can_be_judged(at.graph) || has_run(&at))
            continue;

        uint32_t site = find_place(&at);
        if (site == ORCA_NO_INDEX)
            continue;

        g_autofree char *text = g_strdup_printf("%s, at %s, from %.0f s", action->subject,
                                                history_site(history, site), from_s);
        g_strv_builder_add(broken, text);
    }
}

/* A quiet time ends with the run, or with the next thing that happens. */
void find_idle_jobs(const History *history, GStrvBuilder *broken)
{
    for (Facts list = FACTS_FAULTS; list <= FACTS_ACTIONS; list++) {
        FOR_EACH_VALUE (const Fact, fact, history->facts[list]) {
            judge(history, fact->from_s, broken);
            if (fact->until_s > fact->from_s)
                judge(history, fact->until_s, broken);
        }
    }
    judge(history, history->duration_s, broken);
}
