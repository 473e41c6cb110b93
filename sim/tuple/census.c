/* Looks at every place where a tuple can wait: to count them, and to find the oldest. */
#include "sim/tuple/tuple.h"

typedef struct {
    uint64_t tuples;
    int64_t oldest_ns;
    gboolean broken;
} Census;

static void note_oldest(Census *census, int64_t due_ns)
{
    census->oldest_ns = MIN(census->oldest_ns, due_ns);
}

static void visit_process(Census *census, Process *process)
{
    const OrcaRoute *route = &process->job->entry->routes[process->unit];
    const OrcaPeer *heir =
        &route->peers[process->replica < route->parallelism ? process->replica : 0];

    /* It may have been replaced by its standby, or by the replicas that a rescale has left. */
    if (heir->pe != process->pe && heir->phase == ORCA_PHASE_RUNNING) {
        process->broken = FALSE;
        process->parked_due_ns = NEVER_NS;
    }
    census->broken |= process->broken;
    note_oldest(census, process->parked_due_ns);
    for (uint32_t i = 0; process->alive && i < process->worker_count; i++) {
        census->tuples += orca_lane_pending(process->workers[i].lane);
        note_oldest(census, orca_lane_oldest_ns(process->workers[i].lane));
    }
}

static void visit_job(Census *census, const Job *job)
{
    for (uint32_t i = 0; i < job->entry->graph->vertex_count; i++) {
        if (job->sources[i].log != NULL) {
            census->tuples += source_log_backlog(job->sources[i].log);
            note_oldest(census, source_log_oldest_ns(job->sources[i].log));
        }
    }
    for (guint i = 0; i < job->processes->len; i++)
        visit_process(census, job->processes->pdata[i]);
}

static Census take_census(const SimEngine *engine)
{
    Census census = {.oldest_ns = NEVER_NS};

    for (const Site *site = engine->sites; site < engine->sites + engine->site_count; site++) {
        for (guint i = 0; i < site->jobs->len; i++)
            if (site->jobs->pdata[i] != NULL)
                visit_job(&census, site->jobs->pdata[i]);
        for (guint i = 0; i < site->hosts->len; i++) {
            const Host *host = site->hosts->pdata[i];

            if (host != NULL)
                census.tuples += uplink_inspect(&host->uplink, &census.oldest_ns);
        }
    }
    for (guint i = 0; i < engine->lines->len; i++)
        census.tuples +=
            uplink_inspect(&((const Line *)engine->lines->pdata[i])->uplink, &census.oldest_ns);
    return census;
}

static void ring(Alarm *alarm)
{
    SimEngine *engine = OWNER_OF(alarm, SimEngine, inspection);
    Census census = take_census(engine);
    gboolean behind =
        orca_stats_inspect(&engine->stats, engine->now_ns, census.oldest_ns, census.broken);
    gboolean again = behind || engine->stats.objective_ns > 0;

    alarm_set(alarm, again ? engine->now_ns + NS_PER_S : NEVER_NS);
}

void census_init(SimEngine *engine)
{
    calendar_add(&engine->calendar, &engine->inspection, ring);
    if (engine->stats.objective_ns > 0)
        census_watch(engine);
}

void census_watch(SimEngine *engine)
{
    if (engine->inspection.at_ns == NEVER_NS)
        alarm_set(&engine->inspection, (engine->now_ns / NS_PER_S + 1) * NS_PER_S);
}

uint64_t census_close(SimEngine *engine)
{
    Census census = take_census(engine);
    int64_t now_ns = engine->now_ns;

    /* The last second may be cut short: it is judged by the ages at the end of the run. */
    int64_t early_ns = (NS_PER_S - now_ns % NS_PER_S) % NS_PER_S;
    orca_stats_inspect(&engine->stats, now_ns + early_ns, census.oldest_ns + early_ns,
                       census.broken);
    return census.tuples;
}
