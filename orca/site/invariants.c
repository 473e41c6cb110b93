/* What has to hold of a site between steps. Each running total is counted again from scratch. */
#include "orca/site/state.h"

static uint32_t count_slots(const Host *host)
{
    uint32_t slots = 0;

    for (guint i = 0; i < host->pes->len; i++) {
        const Pe *pe = host->pes->pdata[i];
        gboolean shared = FALSE;

        for (guint j = 0; j < i && !shared; j++) {
            const Pe *other = host->pes->pdata[j];

            shared = other->job == pe->job && other->replica == pe->replica &&
                     pe_unit(other)->slot_sharing_group == pe_unit(pe)->slot_sharing_group;
        }
        slots += !shared;
    }
    return slots;
}

static const char *host_violation(const Host *host, Meters *totals)
{
    int64_t load_microcores = 0;
    int64_t requested_millicores = 0;

    FOR_EACH (const Pe, pe, host->pes) {
        if (pe->host != host)
            return "a host lists only the PEs that are placed on it";
        if (host->owner != NULL && pe->job != host->owner)
            return "a host of an exclusive pool has no PE of another job";
        if (pe_unit(pe)->isolate && host->pes->len > 1)
            return "an isolated PE has its host to itself";
        load_microcores += pe->load_microcores;
        requested_millicores += pe_unit(pe)->request_millicores;
        totals->replicas += pe->member || pe->is_standby;
    }
    totals->hosts += host->up && host->allocation != ALLOCATION_RELEASED;

    if (!host->up && host->pes->len > 0)
        return "a host that is down has no PEs";
    if (host->up != (host->by_load != NULL))
        return "placement tries exactly the hosts that are up";
    if (host->requested_millicores != requested_millicores ||
        requested_millicores > host->spec.cores * INT64_C(1000))
        return "a host's PEs request the cores that it counts, and no more than it has";
    if (host->load_microcores != load_microcores)
        return "a host's load is that of its PEs";
    if ((host->full_at != 0 && host->slots_used != count_slots(host)) ||
        (host->spec.slots != 0 && host->slots_used > host->spec.slots))
        return "a host's PEs take the slots that it counts, and no more than it has";
    return NULL;
}

static const char *pe_violation(const OrcaSite *site, const Pe *pe)
{
    if (pe->number >= site->pes->len || site->pes->pdata[pe->number] != pe)
        return "a PE is found by its number";
    if (pe->host != NULL && !g_ptr_array_find(pe->host->pes, pe, NULL))
        return "a PE is listed by its host";
    if (pe->member != (pe->replica < pe->job->units[pe->unit].parallelism))
        return "a unit's members are its first `parallelism` replicas";
    if (pe->awaited && pe->change == NULL)
        return "only a change waits for a PE";
    if (pe->phase != ORCA_PHASE_RUNNING)
        return NULL;
    if (!pe->member || pe->host == NULL || pe->host->allocation != ALLOCATION_HELD)
        return "a running PE is a member, on a host that is paid for";
    return pe->blob != NULL ? "the site keeps no state for a running PE" : NULL;
}

static const char *group_violation(const Job *job, uint32_t index)
{
    const Unit *unit = &job->units[index];
    gboolean any_runs = FALSE;

    FOR_EACH (const Pe, pe, unit->pes)
        any_runs |= pe->phase == ORCA_PHASE_RUNNING;

    gboolean settled = any_runs && !unit->group.stale && !unit->group.rebalancing;
    FOR_EACH_IN (const OrcaShard, shard, unit->shards, job->graph->units[index].shard_count) {
        if (shard->owner == ORCA_NO_INDEX ? settled : !job_pe(job, index, shard->owner)->assigned)
            return "a shard is owned by a running replica, or by none during a rebalance";
    }
    return settled && unit->group.unowned->len > 0 ? "a rebalance leaves no state behind" : NULL;
}

static const char *job_violation(const OrcaSite *site, const Job *job, uint32_t *unfinished_pes)
{
    const Orchestrator *owner =
        &g_array_index(site->orchestrators, Orchestrator, job->orchestrator);
    uint32_t idle = 0;
    uint32_t unfinished = 0;

    for (uint32_t unit = 0; unit < job->graph->unit_count; unit++) {
        for (uint32_t replica = 0; replica < job->units[unit].pes->len; replica++) {
            const Pe *pe = job_pe(job, unit, replica);
            const char *violation = pe_violation(site, pe);

            if (violation != NULL)
                return violation;
            idle += pe->member && pe->phase != ORCA_PHASE_RUNNING;
            unfinished += pe->member && !pe->finished;
        }
        if (job->rebalances && group_violation(job, unit) != NULL)
            return group_violation(job, unit);
        if (job->units[unit].changed)
            return "every change of layout has been announced";
    }
    *unfinished_pes += unfinished;

    if (job->idle_members != idle || job->unfinished_members != unfinished)
        return "a job's counts of idle and unfinished PEs are right";
    if (owner->jobs->pdata[job->handle] != job ||
        g_hash_table_lookup(site->jobs_by_name, job->submitted.name) != job)
        return "a job is found by its name and by its orchestrator's number";
    return NULL;
}

const char *orca_site_violation(const OrcaSite *site)
{
    const char *violation = NULL;
    Meters totals = {0};
    uint32_t unfinished_pes = 0;

    for (guint i = 0; violation == NULL && i < site->hosts->len; i++)
        violation = host_violation(site->hosts->pdata[i], &totals);
    for (guint i = 0; violation == NULL && i < site->jobs->len; i++) {
        const Job *job = site->jobs->pdata[i];

        if (job == NULL)
            continue;
        violation = job_violation(site, job, &unfinished_pes);
        totals.jobs_down += job_is_down(job) ? 1 : 0;
    }
    if (violation != NULL)
        return violation;

    if (totals.replicas != site->meters.replicas || totals.hosts != site->meters.hosts)
        return "the replicas and hosts that are metered are those in use";
    if (totals.jobs_down != site->meters.jobs_down)
        return "downtime is metered for exactly the jobs that are down";
    return unfinished_pes != site->unfinished_pes ? "the site's count of unfinished PEs is right"
                                                  : NULL;
}
