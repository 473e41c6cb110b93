/* The life of a simulated PE: start, run, retire and die. */
#include "sim/tuple/tuple.h"

static SimEngine *engine_of(const Process *process)
{
    return process->workers[0].engine;
}

Process *process_find(const SimEngine *engine, uint32_t site, uint32_t pe, uint32_t incarnation)
{
    Process *process = table_get(engine->sites[site].processes, pe);

    return process != NULL && process->alive && process->incarnation == incarnation ? process
                                                                                    : NULL;
}

void process_report(Process *process, OrcaInput input)
{
    SimEngine *engine = engine_of(process);
    const OrcaSample *samples = NULL;
    uint32_t count = input.kind == ORCA_INPUT_PE_RETIRED ? process_sample(process, &samples) : 0;

    input.now_ns = engine->now_ns;
    input.pe = process->pe;
    input.incarnation = process->incarnation;
    engine->reported = TRUE;
    engine->report(engine->world, process->site, &input, samples, count);
}

static Process *create(SimEngine *engine, Job *job, const OrcaCommand *command)
{
    Site *site = &engine->sites[command->site];
    uint32_t count = job->entry->graph->units[command->unit].lane_count;
    Process *process = g_malloc0(sizeof *process + count * sizeof(Worker));

    process->job = job;
    process->site = command->site;
    process->pe = command->pe;
    process->unit = command->unit;
    process->platform = &site->spec->platform;
    process->parked_due_ns = NEVER_NS;
    process->worker_count = count;
    for (uint32_t i = 0; i < count; i++) {
        process->workers[i] = (Worker){.engine = engine, .process = process, .number = i};
        calendar_add(island_calendar(engine, job, command->unit), &process->workers[i].alarm,
                     worker_fire);
    }
    table_put(site->processes, command->pe, process);
    g_ptr_array_add(job->processes, process);
    return process;
}

static void start_worker(Worker *worker, Host *host)
{
    SimEngine *engine = worker->engine;
    const Process *process = worker->process;
    const OrcaLaneHooks *hooks = tuple_hooks_for(process->platform);

    worker->host = host;
    worker->hung = false;
    worker->scaled = host->speed != 1 || process->platform->cold_ns > 0;
    worker->computes = hooks->cross != NULL;
    worker->replicas =
        g_new(Replica, process->job->entry->graph->units[process->unit].vertex_count);
    worker->lane = orca_lane_new(&(OrcaLaneConfig){
        .hooks = hooks,
        .world = worker,
        .directory = engine->directory,
        .stats = &engine->stats,
        .books = &engine->stats.books,
        .site = process->site,
        .job = process->job->number,
        .unit = process->unit,
        .lane = worker->number,
        .replica = process->replica,
        .parallelism = process->parallelism,
        .pe = process->pe,
        .incarnation = process->incarnation,
        .push_ns = process->platform->push_ns,
        .eager = TRUE,
    });
    host_add_worker(host, worker);
    if (host->shared)
        island_dissolve(process);
}

void process_start(SimEngine *engine, const OrcaCommand *command)
{
    const Site *site = &engine->sites[command->site];
    Process *process = table_get(site->processes, command->pe);
    Host *host = host_get(engine, command->site, command->host);

    if (process == NULL)
        process = create(engine, table_get(site->jobs, command->job), command);
    process_end(process);
    if (!host->up)
        return;

    process->incarnation = command->incarnation;
    process->replica = command->replica;
    process->parallelism = command->parallelism;
    process->alive = TRUE;
    for (uint32_t i = 0; i < process->worker_count; i++)
        start_worker(&process->workers[i], host);
    process_report(process, (OrcaInput){.kind = ORCA_INPUT_PE_READY});
}

/* Has arrivals in the replica's partitions wake it. With `reads` FALSE, it has none left. */
static void assign_feeders(const Replica *replica, gboolean reads)
{
    const Job *job = replica->worker->process->job;
    uint32_t partitions = job->entry->graph->vertices[replica->vertex].feed->partitions;

    FOR_EACH_IN (Feeder, feeder, job->sources[replica->vertex].feeders, partitions) {
        if (reads && source_reader_owns(replica->reader, feeder->partition))
            feeder->reader = replica->worker;
        else if (feeder->reader == replica->worker)
            feeder->reader = NULL;
    }
}

void process_run(Process *process, GBytes *blob)
{
    int64_t now_ns = engine_of(process)->now_ns;
    uint32_t range_count = orca_platform_rebalances(process->platform) ? 0 : process->parallelism;

    process->running = TRUE;
    process->broken = FALSE;
    process->ran_ns = now_ns;
    process->parked_due_ns = NEVER_NS;
    FOR_EACH_IN (Worker, worker, process->workers, process->worker_count) {
        FOR_EACH_IN (Replica, replica, worker->replicas, worker->replica_count) {
            SourceLog *log = process->job->sources[replica->vertex].log;

            if (log != NULL) {
                job_rewind(process, replica->vertex, blob);
                replica->reader = source_reader_new(log, process->replica, range_count);
                assign_feeders(replica, TRUE);
            }
        }
        orca_lane_run(worker->lane, now_ns, blob);

        /* Opening and restoring are part of the start, whose time the site has waited out. */
        worker->span_count = 0;
        worker_wake(worker);
    }
}

void process_retire(Process *process)
{
    island_dissolve(process);
    FOR_EACH_IN (Worker, worker, process->workers, process->worker_count) {
        orca_lane_flush(worker->lane, worker->engine->now_ns);
        orca_lane_retire(worker->lane);
        worker_wake(worker);
    }
}

static void follow_owners(Worker *worker, const OrcaCommand *command)
{
    FOR_EACH_IN (Replica, replica, worker->replicas, worker->replica_count) {
        if (replica->reader == NULL)
            continue;
        job_rewind(worker->process, replica->vertex, command->blob);
        source_reader_assign(replica->reader, command->shards, command->replica);
        assign_feeders(replica, TRUE);
    }
}

void process_revoke(Process *process, const OrcaCommand *command)
{
    FOR_EACH_IN (Worker, worker, process->workers, process->worker_count) {
        follow_owners(worker, command);
        orca_lane_revoke(worker->lane, command);
        worker_wake(worker);
    }
}

/* What the unit's other replicas left behind, by retiring or by dying, now has an owner. */
static void forget_predecessors(const Process *successor, const OrcaRoute *route)
{
    FOR_EACH (Process, process, successor->job->processes) {
        if (process->unit != successor->unit)
            continue;
        process->parked_due_ns = NEVER_NS;
        process->broken &= process->replica < route->parallelism &&
                           orca_peer_works(&route->peers[process->replica]);
    }
}

void process_assign(Process *process, const OrcaCommand *command)
{
    const OrcaJobEntry *job = process->job->entry;
    const OrcaRoute *route = &job->routes[process->unit];

    process->finished = FALSE;
    forget_predecessors(process, route);
    FOR_EACH_IN (Worker, worker, process->workers, process->worker_count) {
        uint32_t span_count = worker->span_count;

        FOR_EACH_IN (Replica, replica, worker->replicas, worker->replica_count)
            costs_set_parallelism(&replica->costs, &job->graph->vertices[replica->vertex],
                                  route->senders);
        follow_owners(worker, command);
        orca_lane_assign(worker->lane, worker->engine->now_ns, command, command->blob);

        /* Restoring is part of the pause, which the site has waited out. */
        worker->span_count = span_count;
        worker_wake(worker);
    }
}

static void end_worker(Worker *worker)
{
    host_remove_worker(worker->host, worker);
    worker_abandon_step(worker);
    upload_drop(worker);
    g_clear_pointer(&worker->lane, orca_lane_free);
    FOR_EACH_IN (Replica, replica, worker->replicas, worker->replica_count) {
        if (replica->reader != NULL)
            assign_feeders(replica, FALSE);
        g_clear_pointer(&replica->reader, source_reader_free);
        g_clear_pointer(&replica->io, io_client_free);
    }
    g_clear_pointer(&worker->replicas, g_free);
    g_clear_pointer(&worker->spans, g_free);
    worker->replica_count = 0;
    worker->span_room = 0;
}

void process_count_sinks(const Process *process)
{
    if (!process->running || !process->job->entry->graph->recovery.writes_at_once)
        return;

    SinkCount count = {process->site, process->job->number, process->ran_ns, 0};
    for (uint32_t i = 0; i < process->worker_count; i++)
        count.tuples += orca_lane_sink_tuples(process->workers[i].lane);
    g_array_append_val(engine_of(process)->sink_counts, count);
}

void process_end(Process *process)
{
    if (!process->alive)
        return;
    process_count_sinks(process);
    for (uint32_t i = 0; i < process->worker_count; i++)
        end_worker(&process->workers[i]);
    process->restarts += process->running ? 1 : 0;
    process->alive = FALSE;
    process->running = FALSE;
    process->finished = FALSE;
}

void process_crash(Process *process)
{
    SimEngine *engine = engine_of(process);

    process_end(process);
    process->broken = TRUE;
    orca_stats_failure(&engine->stats, engine->now_ns);
    pending_watch(engine);
}

static void hand_over(Process *process)
{
    GByteArray *chunks = g_byte_array_new();

    for (uint32_t i = 0; i < process->worker_count; i++) {
        OrcaLane *lane = process->workers[i].lane;
        int64_t oldest_ns = orca_lane_oldest_ns(lane);

        process->parked_due_ns = MIN(process->parked_due_ns, oldest_ns);
        orca_lane_pack(lane, chunks);
    }

    g_autoptr(GBytes) blob = g_byte_array_free_to_bytes(chunks);
    process_report(process, (OrcaInput){ORCA_INPUT_PE_RETIRED, .blob = blob});
    process_end(process);
}

static gboolean all_lanes_are(const Process *process, OrcaLaneState state)
{
    for (uint32_t i = 0; i < process->worker_count; i++)
        if (orca_lane_state(process->workers[i].lane) != state)
            return FALSE;
    return TRUE;
}

void process_update(Worker *worker)
{
    Process *process = worker->process;
    OrcaLaneState state = orca_lane_state(worker->lane);

    if (state == ORCA_LANE_FAILED) {
        process_report(process,
                       (OrcaInput){ORCA_INPUT_PE_FAILED, .text = orca_lane_failure(worker->lane)});
        process_crash(process);
    } else if (state == ORCA_LANE_RETIRED && all_lanes_are(process, state)) {
        hand_over(process);
    } else if (state == ORCA_LANE_FINISHED && !process->finished && all_lanes_are(process, state)) {
        process->finished = TRUE;
        process_report(process, (OrcaInput){ORCA_INPUT_PE_FINISHED,
                                            .generation = orca_lane_generation(worker->lane)});
    }
}

static gint by_vertex(gconstpointer a, gconstpointer b)
{
    return ((const OrcaSample *)a)->vertex < ((const OrcaSample *)b)->vertex ? -1 : 1;
}

uint32_t process_sample(Process *process, const OrcaSample **samples)
{
    SimEngine *engine = engine_of(process);

    g_array_set_size(engine->samples, 0);
    for (uint32_t i = 0; process->running && i < process->worker_count; i++) {
        Worker *worker = &process->workers[i];
        OrcaSample *own = NULL;
        uint32_t count = orca_lane_sample(worker->lane, engine->now_ns, &own);

        worker_add_times(worker, own);
        for (uint32_t r = 0; r < count; r++)
            if (worker->replicas[r].reader != NULL)
                source_reader_sample(worker->replicas[r].reader, &own[r]);
        g_array_append_vals(engine->samples, own, count);
    }
    if (process->worker_count > 1)
        g_array_sort(engine->samples, by_vertex);
    *samples = (const OrcaSample *)engine->samples->data;
    return engine->samples->len;
}
