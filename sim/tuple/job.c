/* A job in the tuple engine: its sources' logs, and keeping its lanes wired. */
#include "sim/tuple/tuple.h"

#include <unistd.h>

#include "orca/model/checkpoint.h"

#define BYTES_PER_LINK 500

static void fire_feeder(Alarm *alarm)
{
    Feeder *feeder = OWNER_OF(alarm, Feeder, alarm);
    SimEngine *engine = feeder->engine;

    alarm_set(alarm, source_log_advance(feeder->log, feeder->partition, engine->now_ns));
    if (feeder->reader != NULL) {
        orca_lane_notify(feeder->reader->lane, feeder->vertex);
        worker_offer(feeder->reader);
    }
}

static void open_source(SimEngine *engine, Job *job, uint32_t index, const OrcaCommand *command)
{
    const OrcaVertex *vertex = &job->entry->graph->vertices[index];
    Source *source = &job->sources[index];

    source->log = source_log_new(vertex, command->text, engine->plan->setup, engine->plan->traces,
                                 command->origin_ns, &engine->stats.books, &engine->backlog);
    source_log_resume(source->log, index, command->blob, command->as_of_ns);
    source->feeders = g_new(Feeder, vertex->feed->partitions);
    for (uint32_t i = 0; i < vertex->feed->partitions; i++) {
        Feeder *feeder = &source->feeders[i];

        *feeder = (Feeder){.engine = engine, .log = source->log, .partition = i, .vertex = index};
        calendar_add(island_calendar(engine, job, vertex->unit), &feeder->alarm, fire_feeder);
        alarm_set(&feeder->alarm, engine->now_ns);
    }
}

/* Each replica has a link to each replica that it may send to. */
static gboolean fits_in_memory(SimEngine *engine, const Job *job)
{
    const OrcaGraph *graph = job->entry->graph;
    double memory = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    double links = 0;

    FOR_EACH_IN (const OrcaEdge, edge, graph->edges,
                 engine->refusal == NULL ? graph->edge_count : 0) {
        const OrcaVertex *ends[] = {&graph->vertices[edge->from], &graph->vertices[edge->to]};
        uint32_t replicas[2];

        for (int i = 0; i < 2; i++) {
            uint32_t routed = job->entry->routes[ends[i]->unit].parallelism;
            replicas[i] = routed > 0 ? routed : graph->units[ends[i]->unit].parallelism;
        }
        links += ends[0]->unit != ends[1]->unit || ends[1]->keyed
                     ? (double)replicas[0] * replicas[1]
                     : 0;
        if (links * BYTES_PER_LINK > memory)
            return spyhop_bad_input(
                &engine->refusal,
                "%s:%ld: %u replicas of '%s' that send to %u of '%s' need %.0f GB for their links, "
                "more than this machine has; use --engine flow, or fewer replicas",
                ends[1]->file, ends[1]->line, replicas[0], ends[0]->name, replicas[1],
                ends[1]->name, links * BYTES_PER_LINK / 1e9);
    }
    return engine->refusal == NULL;
}

void job_add(SimEngine *engine, const OrcaCommand *command)
{
    Job *job = g_new0(Job, 1);

    job->site = command->site;
    job->number = command->job;
    job->entry = orca_directory_job(engine->directory, command->site, command->job);
    job->sources = g_new0(Source, command->graph->vertex_count);
    job->processes = g_ptr_array_new();
    table_put(engine->sites[command->site].jobs, command->job, job);
    fits_in_memory(engine, job);
    islands_find(engine, job);
    for (uint32_t i = 0; i < command->graph->vertex_count; i++)
        if (command->graph->vertices[i].feed != NULL)
            open_source(engine, job, i, command);
}

void tuple_job_free(SimEngine *engine, Job *job)
{
    const OrcaGraph *graph = job->entry->graph;

    FOR_EACH (Process, process, job->processes) {
        process_end(process);
        process->job = NULL;
    }
    for (uint32_t i = 0; i < graph->vertex_count; i++) {
        Source *source = &job->sources[i];

        if (source->log == NULL)
            continue;
        for (uint32_t partition = 0; partition < graph->vertices[i].feed->partitions; partition++) {
            /* A job that is cancelled as it returns has yet to take in what came meanwhile. */
            source_log_advance(source->log, partition, engine->now_ns - 1);
            alarm_unset(&source->feeders[partition].alarm);
        }
        engine->stats.books.lost += source_log_backlog(source->log);
        source_log_free(source->log);
        g_free(source->feeders);
    }

    islands_free(engine, job);
    if (job->stale)
        g_ptr_array_remove(engine->stale_jobs, job);
    table_put(engine->sites[job->site].jobs, job->number, NULL);
    g_ptr_array_unref(job->processes);
    g_free(job->sources);
    g_free(job);
}

void job_checkpoint(const Job *job, const OrcaCommand *command)
{
    FOR_EACH (Process, process, job->processes) {
        for (uint32_t lane = 0; process->running && lane < process->worker_count; lane++) {
            Worker *worker = &process->workers[lane];

            upload_finish_now(worker);
            if (command->kind == ORCA_COMMAND_CHECKPOINT)
                orca_lane_checkpoint(worker->lane, command->checkpoint);
            else
                orca_lane_abandon_checkpoint(worker->lane);
            worker_wake(worker);
        }
    }
}

/* What has outlived its retention meanwhile must be gone before the first read. */
void job_rewind(const Process *process, uint32_t vertex, GBytes *blob)
{
    const Source *source = &process->job->sources[vertex];
    int64_t now_ns = process->workers[0].engine->now_ns;
    uint32_t partition = 0;
    uint64_t offset = 0;

    source_log_rewind(source->log, vertex, blob);
    for (size_t at = 0; orca_blob_next_offset(blob, &at, vertex, &partition, &offset);)
        alarm_set(&source->feeders[partition].alarm,
                  source_log_advance(source->log, partition, now_ns));
}

double job_read_log(SimEngine *engine, uint32_t site, uint32_t number, uint32_t vertex,
                    OrcaOffsets *offsets)
{
    const Job *job = table_get(engine->sites[site].jobs, number);
    const SourceLog *log = job->sources[vertex].log;

    for (uint32_t i = 0; log != NULL && i < job->entry->graph->vertices[vertex].feed->partitions;
         i++)
        offsets[i] =
            (OrcaOffsets){(double)source_log_tail(log, i), (double)source_log_head(log, i)};
    return 0;
}

static Job *mark_stale(SimEngine *engine, uint32_t site, uint32_t number)
{
    Job *job = table_get(engine->sites[site].jobs, number);

    if (job != NULL && !job->stale) {
        job->stale = TRUE;
        g_ptr_array_add(engine->stale_jobs, job);
    }
    return job;
}

void job_mark_stale(SimEngine *engine, uint32_t site, uint32_t number)
{
    const Job *job = mark_stale(engine, site, number);

    for (guint i = 0; job != NULL && i < job->entry->connections->len; i++) {
        const OrcaConnection *other = &g_array_index(job->entry->connections, OrcaConnection, i);

        mark_stale(engine, other->site, other->job);
    }
}

static void follow_stalls(const Job *job)
{
    for (uint32_t i = 0; i < job->entry->graph->vertex_count; i++) {
        const OrcaVertex *vertex = &job->entry->graph->vertices[i];
        const OrcaShard *shards = job->entry->routes[vertex->unit].shards;

        if (vertex->feed == NULL || shards == NULL)
            continue;
        source_log_follow_stalls(job->sources[i].log, shards);
        FOR_EACH_IN (const Feeder, feeder, job->sources[i].feeders, vertex->feed->partitions) {
            if (feeder->reader != NULL)
                orca_lane_notify(feeder->reader->lane, i);
        }
    }
}

static void rewire_process(Process *process)
{
    for (uint32_t i = 0; process->alive && i < process->worker_count; i++) {
        Worker *worker = &process->workers[i];

        orca_lane_rewire(worker->lane, worker->engine->now_ns);
        worker->needs_flush = true;
        worker_wake(worker);
    }
}

/* Once for all the routes of an instant, so that starting n PEs does not take n squared. */
void jobs_rewire(SimEngine *engine)
{
    FOR_EACH (Job, job, engine->stale_jobs) {
        job->stale = FALSE;
        if (!fits_in_memory(engine, job))
            continue;
        follow_stalls(job);
        FOR_EACH (Process, process, job->processes)
            rewire_process(process);
    }
    g_ptr_array_set_size(engine->stale_jobs, 0);
}
