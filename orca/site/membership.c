/* Adds, removes and restarts replicas one by one, on a platform that rebalances. A member that
 * waits and is in no change is pending: it starts as soon as it fits on a host. */
#include "orca/site/state.h"

void members_start_pending(OrcaSite *site, Job *job)
{
    if (!job->rebalances || changes_start_whole_job(job))
        return;

    g_autoptr(GPtrArray) members = rollback_list_members(job);
    FOR_EACH (Pe, pe, members) {
        if (pe->phase != ORCA_PHASE_WAITING || pe->change != NULL)
            continue;

        g_autoptr(GPtrArray) alone = pe_list_of(pe);
        if (placement_assign(site, alone, NULL)) {
            outbox_unit_changed(site, job, pe->unit);
            change_new(site, job, CHANGE_JOIN, g_steal_pointer(&alone));
        }
    }
}

/* One that is only starting holds nothing, so it is not waited for. */
gboolean members_can_resize(const Job *job, uint32_t unit)
{
    FOR_EACH (const Pe, pe, job->units[unit].pes) {
        if (pe->change != NULL && change_kind(pe->change) != CHANGE_JOIN)
            return FALSE;
    }
    return TRUE;
}

void members_set_count(OrcaSite *site, Job *job, uint32_t index, uint32_t parallelism)
{
    Unit *unit = &job->units[index];

    checkpoint_abandon(site, job, "the job was changed under it");
    while (unit->pes->len < parallelism)
        pe_new(site, job, index);
    unit->parallelism = parallelism;
    outbox_unit_changed(site, job, index);
    FOR_EACH (Pe, pe, unit->pes) {
        if (pe->member && pe->replica >= parallelism) {
            metrics_keep_last(site, pe);
            pe_set_member(site, pe, FALSE);
            unassign(site, pe);
            g_clear_pointer(&pe->blob, g_bytes_unref);
        } else if (!pe->member && pe->replica < parallelism) {
            pe->inherits = TRUE;
            pe_set_member(site, pe, TRUE);
        }
        assign_load(site, pe, MAX(parallelism, 1));
    }
    meters_count(site, &site->meters.rescales);
    jobs_revisit(site);
}

static void shrink(OrcaSite *site, Job *job, const OrcaRequest *request)
{
    const Unit *unit = &job->units[request->rescale.unit];
    GPtrArray *leaving = g_ptr_array_new();

    for (uint32_t replica = request->rescale.parallelism; replica < unit->parallelism; replica++) {
        Pe *pe = g_ptr_array_index(unit->pes, replica);

        if (pe->phase != ORCA_PHASE_RUNNING) {
            change_drop(site, pe);
            pe_kill(site, pe, ORCA_PHASE_WAITING);
            unassign(site, pe);
        }
        g_ptr_array_add(leaving, pe);
    }

    Change *change = change_new(site, job, CHANGE_SHRINK, leaving);
    change_add_resize(change, request->rescale.unit, request->rescale.parallelism);
    change_add_action(change, request->action);
}

/* Each replica of a reader opens its own share of the input, which nothing can divide again. */
static gboolean has_reader(const OrcaGraph *graph, const OrcaUnit *unit)
{
    for (uint32_t i = 0; i < unit->vertex_count; i++) {
        const OrcaVertex *vertex = &graph->vertices[unit->vertices[i]];

        if (vertex->kind->role == ORCA_ROLE_READER && vertex->imports == NULL)
            return TRUE;
    }
    return FALSE;
}

void members_rescale(OrcaSite *site, Job *job, const OrcaRequest *request)
{
    uint32_t unit = request->rescale.unit;

    if (has_reader(job->graph, &job->graph->units[unit])) {
        outbox_outcome(site, job->orchestrator, request->action, ORCA_OUTCOME_REFUSED,
                       "it reads its own input, which cannot be shared out anew while it runs");
    } else if (request->rescale.parallelism < job->units[unit].parallelism) {
        shrink(site, job, request);
    } else {
        members_set_count(site, job, unit, request->rescale.parallelism);
        outbox_done(site, job->orchestrator, request->action);
    }
}

void members_restart(OrcaSite *site, Pe *pe)
{
    if (pe->phase == ORCA_PHASE_RUNNING && job_resumes(pe->job)) {
        pe->job->checkpoints.rollback_due = TRUE;
    } else if (pe->phase == ORCA_PHASE_RUNNING) {
        pe_kill(site, pe, ORCA_PHASE_WAITING);
    } else if (pe->phase != ORCA_PHASE_WAITING && !pe->suspended) {
        pe_set_phase(site, pe, ORCA_PHASE_WAITING);
    }
}

/* Those that run go back together. They do not wait for those that are down, which join later. */
void members_roll_back(OrcaSite *site, Job *job)
{
    if (!job->checkpoints.rollback_due || changes_start_whole_job(job))
        return;

    g_autoptr(GPtrArray) members = rollback_list_members(job);
    g_autoptr(GPtrArray) survivors = g_ptr_array_new();
    FOR_EACH (Pe, pe, members) {
        if (pe_works(pe) && pe->change != NULL)
            return;
        if (pe->change == NULL &&
            (pe_works(pe) || (pe->suspended && pe->phase == ORCA_PHASE_STOPPED)))
            g_ptr_array_add(survivors, pe);
    }
    change_set_rollback(change_new(site, job, CHANGE_RESTART, g_steal_pointer(&survivors)));
}
