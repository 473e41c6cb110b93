/* Looks at every place where a tuple can wait: to count them, and to find the oldest. */
#include "sim/tuple/tuple.h"

typedef struct {
    uint64_t tuples;
    int64_t oldest_ns;
    gboolean broken;
} Pending;

static void note_oldest(Pending *pending, int64_t due_ns)
{
    pending->oldest_ns = MIN(pending->oldest_ns, due_ns);
}

static void visit_process(Pending *pending, Process *process)
{
    const OrcaRoute *route = &process->job->entry->routes[process->unit];
    uint32_t replica = process->replica < route->parallelism ? process->replica : 0;

    /* It may have been replaced by its standby, or by the replicas that a rescale has left. */
    if (route->generation == 0 && route->peers[replica].pe != process->pe &&
        route->peers[replica].phase == ORCA_PHASE_RUNNING) {
        process->broken = FALSE;
        process->parked_due_ns = NEVER_NS;
    }
    pending->broken |= process->broken && route->parallelism > 0;
    note_oldest(pending, process->parked_due_ns);
    for (uint32_t i = 0; process->alive && i < process->worker_count; i++) {
        pending->tuples += orca_lane_pending(process->workers[i].lane);
        note_oldest(pending, orca_lane_oldest_ns(process->workers[i].lane));
    }
}

static void visit_job(Pending *pending, const Job *job)
{
    for (uint32_t i = 0; i < job->entry->graph->vertex_count; i++) {
        if (job->sources[i].log != NULL) {
            pending->tuples += source_log_backlog(job->sources[i].log);
            note_oldest(pending, source_log_oldest_ns(job->sources[i].log));
        }
    }
    FOR_EACH (Process, process, job->processes)
        visit_process(pending, process);
}

static Pending find_pending(const SimEngine *engine)
{
    Pending pending = {.oldest_ns = NEVER_NS};

    FOR_EACH_IN (const Site, site, engine->sites, engine->site_count) {
        FOR_EACH (const Job, job, site->jobs)
            if (job != NULL)
                visit_job(&pending, job);
        FOR_EACH (const Host, host, site->hosts) {
            if (host != NULL)
                pending.tuples += uplink_inspect(&host->uplink, &pending.oldest_ns);
        }
    }
    FOR_EACH (const WanLink, wan_link, engine->wan_links)
        pending.tuples += uplink_inspect(&wan_link->uplink, &pending.oldest_ns);
    return pending;
}

static void fire(Alarm *alarm)
{
    SimEngine *engine = OWNER_OF(alarm, SimEngine, inspection);
    Pending pending = find_pending(engine);
    gboolean behind =
        orca_stats_inspect(&engine->stats, engine->now_ns, pending.oldest_ns, pending.broken);
    gboolean again = behind || engine->stats.objective_ns > 0;

    alarm_set(alarm, again ? engine->now_ns + NS_PER_S : NEVER_NS);
}

void pending_init(SimEngine *engine)
{
    calendar_add(&engine->calendar, &engine->inspection, fire);
    if (engine->stats.objective_ns > 0)
        pending_watch(engine);
}

void pending_watch(SimEngine *engine)
{
    if (engine->inspection.at_ns == NEVER_NS)
        alarm_set(&engine->inspection, (engine->now_ns / NS_PER_S + 1) * NS_PER_S);
}

uint64_t pending_close(SimEngine *engine)
{
    Pending pending = find_pending(engine);
    int64_t now_ns = engine->now_ns;

    /* The last second may be cut short: it is assessed by the ages at the end of the run. */
    int64_t early_ns = (NS_PER_S - now_ns % NS_PER_S) % NS_PER_S;
    orca_stats_inspect(&engine->stats, now_ns + early_ns, pending.oldest_ns + early_ns,
                       pending.broken);
    return pending.tuples;
}
