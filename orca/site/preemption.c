/* When the stated loads are more than the hosts can carry, suspends the least important jobs, and
 * resumes them when there is room. Then it moves PEs off hosts that are overloaded.
 *
 * None of this happens on a site where no job has stated a priority. */
#include "orca/site/state.h"

/* What there is, or what a job needs. */
typedef struct {
    int64_t microcores;
    int64_t slots;
} Room;

static Room shared_room(const OrcaSite *site)
{
    Room room = {0};

    FOR_EACH (const Host, host, site->hosts) {
        if (!host->up || host->owner != NULL)
            continue;
        room.microcores += host_microcores(host);
        room.slots += host->spec.slots != 0 ? host->spec.slots : INT32_MAX;
    }
    return room;
}

/* What runs in an exclusive pool takes nothing from the others. */
static Room needs_of(const Job *job)
{
    g_autofree uint32_t *slots = g_new0(uint32_t, job->graph->slot_sharing_groups->len);
    Room needs = {0};

    for (uint32_t unit = 0; unit < job->graph->unit_count; unit++) {
        const OrcaUnit *spec = &job->graph->units[unit];
        uint32_t parallelism = job->units[unit].parallelism;

        if (job->graph->pools[spec->pool].exclusive)
            continue;
        if (parallelism > slots[spec->slot_sharing_group]) {
            needs.slots += parallelism - slots[spec->slot_sharing_group];
            slots[spec->slot_sharing_group] = parallelism;
        }
        for (uint32_t replica = 0; replica < parallelism; replica++)
            needs.microcores += job_pe(job, unit, replica)->load_microcores;
    }
    return needs;
}

/* Among equals, those that run keep their place. */
static int compare_importance(const void *left, const void *right)
{
    const Job *a = *(Job *const *)left;
    const Job *b = *(Job *const *)right;

    if (a->priority != b->priority)
        return a->priority > b->priority ? -1 : 1;
    if (a->suspended != b->suspended)
        return a->suspended ? 1 : -1;
    return a->number < b->number ? -1 : 1;
}

void notify_suspension(OrcaSite *site, const Job *job, gboolean runs, const char *reason)
{
    outbox_notify(site, job->orchestrator,
                  (OrcaNotice){.kind = ORCA_NOTICE_SUSPENSION,
                               .job = job->handle,
                               .subject = outbox_keep(site, g_strdup(job->submitted.name), g_free),
                               .runs_again = runs,
                               .text = reason});
}

static void set_suspended(OrcaSite *site, Job *job, gboolean suspended)
{
    if (job->suspended == suspended)
        return;
    job->suspended = suspended;
    site->needs_review = TRUE;
    if (suspended)
        meters_count(site, &site->meters.suspensions);
    notify_suspension(site, job, !suspended,
                      suspended ? "more important jobs need the room" : "there is room again");
    job_revisit(site, job);
}

/* A job gives way only to more important ones, so the highest priority is never suspended. */
static void choose(OrcaSite *site, const GPtrArray *jobs)
{
    Room room = shared_room(site);
    Room used = {0};
    Room above = {0};
    g_autoptr(Packing) packing = packing_new(site);

    for (guint i = 0; i < jobs->len; i++) {
        Job *job = jobs->pdata[i];
        Room needs = needs_of(job);

        if (i > 0 && job->priority != ((const Job *)jobs->pdata[i - 1])->priority) {
            above = used;
            packing_next_priority(packing);
        }

        gboolean lacks_cores = needs.microcores > 0 && above.microcores > 0 &&
                               used.microcores + needs.microcores > room.microcores;
        gboolean lacks_slots =
            needs.slots > 0 && above.slots > 0 && used.slots + needs.slots > room.slots;
        set_suspended(site, job, lacks_cores || lacks_slots || !packing_add(packing, job));
        used.microcores += job->suspended ? 0 : needs.microcores;
        used.slots += job->suspended ? 0 : needs.slots;
    }
}

static GPtrArray *list_jobs(const OrcaSite *site)
{
    GPtrArray *jobs = g_ptr_array_new();

    for (guint i = 0; i < site->orchestrators->len; i++)
        g_ptr_array_extend(jobs, g_array_index(site->orchestrators, Orchestrator, i).live, NULL,
                           NULL);
    return jobs;
}

gboolean preemption_can_make_room(const OrcaSite *site, const Job *newcomer)
{
    g_autoptr(GPtrArray) jobs = list_jobs(site);
    int64_t free_slots = shared_room(site).slots - needs_of(newcomer).slots;
    int64_t held_below = 0;

    for (uint32_t pool = 0; pool < newcomer->graph->pool_count; pool++) {
        if (newcomer->graph->pools[pool].exclusive)
            return FALSE;
    }
    FOR_EACH (const Job, job, jobs) {
        if (job->priority < newcomer->graph->priority)
            held_below += needs_of(job).slots;
        else if (!job->suspended)
            free_slots -= needs_of(job).slots;
    }
    return free_slots >= 0 && held_below > free_slots;
}

gboolean preemption_is_making_room(const OrcaSite *site)
{
    FOR_EACH (const Pe, pe, site->pes) {
        if (pe != NULL && pe->member && pe->host != NULL && pe->job->suspended)
            return TRUE;
    }
    return FALSE;
}

static gboolean try_moving(OrcaSite *site, Pe *pe)
{
    if (pe->phase != ORCA_PHASE_RUNNING || !pe->member || pe->load_microcores == 0)
        return FALSE;

    Host *target = placement_move(site, pe, NULL);
    if (target == NULL || target->load_microcores + pe->load_microcores > host_microcores(target))
        return FALSE;

    change_set_target(change_new(site, pe->job, CHANGE_MOVE, pe_list_of(pe)), target);
    return TRUE;
}

static gboolean is_at_rest(const OrcaSite *site)
{
    FOR_EACH_VALUE (const Orchestrator, orchestrator, site->orchestrators) {
        FOR_EACH (const Job, job, orchestrator->live) {
            if (job->changes.length > 0 || job->unreconciled)
                return FALSE;
        }
    }
    return TRUE;
}

/* One move at a time, and only to a host that can carry it, so that it comes to an end. */
static void relieve_hosts(OrcaSite *site)
{
    FOR_EACH (const Host, host, site->hosts) {
        if (!host->overloaded)
            continue;

        g_autoptr(GPtrArray) placed = g_ptr_array_copy(host->pes, NULL, NULL);
        for (guint at = placed->len; at-- > 0;) {
            if (try_moving(site, placed->pdata[at]))
                return;
        }
    }
}

/* Both parts take time in proportion to the whole site, so each waits for a change. */
void preemption_review(OrcaSite *site)
{
    gboolean was_needed = site->needs_review;

    if (!site->has_priorities)
        return;
    if (was_needed || site->setup->checks_invariants) {
        g_autoptr(GPtrArray) jobs = list_jobs(site);

        site->needs_review = FALSE;
        site->needs_relief |= was_needed;
        g_ptr_array_sort(jobs, compare_importance);
        choose(site, jobs);
        ORCA_CHECK(was_needed || !site->needs_review);
    }
    if (site->needs_relief && site->overloaded_hosts > 0 && is_at_rest(site)) {
        gboolean needs_review = site->needs_review;

        /* Looking for a place takes a PE off its host and puts it back, which is no change. */
        relieve_hosts(site);
        site->needs_review = needs_review;
        site->needs_relief = FALSE;
    }
}

/* Its PEs keep their state and queues, and give up their hosts. */
static void stop_members(OrcaSite *site, Job *job, const GPtrArray *members)
{
    g_autoptr(GPtrArray) running = g_ptr_array_new();

    FOR_EACH (Pe, pe, members) {
        if (pe->phase == ORCA_PHASE_RUNNING) {
            pe->suspended = TRUE;
            g_ptr_array_add(running, pe);
        } else if (pe->host != NULL) {
            unassign(site, pe);
            outbox_unit_changed(site, job, pe->unit);
            jobs_revisit(site);
        }
    }
    if (running->len > 0)
        change_new(site, job, CHANGE_STOP, g_steal_pointer(&running));
}

static void restart_members(OrcaSite *site, Job *job, const GPtrArray *members)
{
    g_autoptr(GPtrArray) stopped = g_ptr_array_new();

    FOR_EACH (Pe, pe, members) {
        pe->suspended &= pe->phase == ORCA_PHASE_STOPPED;
        if (pe->suspended)
            g_ptr_array_add(stopped, pe);
    }
    job->waking = stopped->len > 0;
    if (job->waking && !job->checkpoints.rollback_due && placement_assign(site, stopped, NULL))
        change_new(site, job, CHANGE_RESTART, g_steal_pointer(&stopped));
}

void preemption_apply(OrcaSite *site, Job *job)
{
    job->waking |= job->suspended;
    if (!job->waking || job->changes.length > 0)
        return;

    g_autoptr(GPtrArray) members = rollback_list_members(job);
    (job->suspended ? stop_members : restart_members)(site, job, members);
}
