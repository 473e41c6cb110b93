/* What the site knows of sources' logs: the end and the committed offset of each partition, and
 * which partitions are stalled.
 *
 * An offset can be committed once its tuple has left the job. So it is how far the partition has
 * been read, less its part of what is still queued or in hand further on. */
#include <math.h>

#include "orca/model/state_blob.h"
#include "orca/site/state.h"

/* Each array is by partition. */
struct Log {
    OrcaOffsets *newest; /* NULL until the first push */
    OrcaOffsets *before; /* for a poll that the newest push overtook */
    int64_t newest_ns;
    int64_t before_ns;
    double *processed; /* as of the newest push */
    double *committed;
    Commits *commits;  /* NULL unless it commits on a timer */
    double unfinished; /* of any operator: see count_unfinished() */
};

void site_logs_init(Job *job)
{
    job->logs = g_new0(Log, job->graph->vertex_count);
    for (uint32_t i = 0; i < job->graph->vertex_count; i++) {
        const OrcaFeed *feed = job->graph->vertices[i].feed;

        if (feed != NULL) {
            job->logs[i].processed = g_new0(double, feed->partitions);
            job->logs[i].committed = g_new0(double, feed->partitions);
            if (feed->commit_ns > 0)
                job->logs[i].commits = commits_new(job, &job->graph->vertices[i]);
        }
    }
}

void site_logs_free(Job *job)
{
    FOR_EACH_IN (Log, log, job->logs, job->graph->vertex_count) {
        g_free(log->newest);
        g_free(log->before);
        g_free(log->processed);
        g_free(log->committed);
        g_clear_pointer(&log->commits, commits_free);
    }
    g_free(job->logs);
}

static gboolean commits_at_checkpoints(const Job *job, const OrcaFeed *feed)
{
    return feed->commit_ns < 0 && job_resumes(job);
}

void site_logs_commit(Job *job, GBytes *blob)
{
    size_t at = 0;

    for (const OrcaChunk *chunk; (chunk = orca_blob_next(blob, &at)) != NULL;) {
        uint32_t vertex = chunk->tag & ~ORCA_TAG_KIND_MASK;

        if ((chunk->tag & ORCA_TAG_KIND_MASK) != ORCA_TAG_OFFSET ||
            chunk->size != sizeof(uint64_t) || vertex >= job->graph->vertex_count)
            continue;

        const OrcaFeed *feed = job->graph->vertices[vertex].feed;
        if (feed != NULL && chunk->shard < feed->partitions && commits_at_checkpoints(job, feed))
            job->logs[vertex].committed[chunk->shard] = (double)*(const uint64_t *)(chunk + 1);
    }
}

void site_logs_follow_readers(const OrcaSite *site, const Job *job, uint32_t unit)
{
    const OrcaUnit *spec = &job->graph->units[unit];

    for (uint32_t i = 0; i < spec->vertex_count; i++) {
        if (job->logs[spec->vertices[i]].commits != NULL)
            commits_follow_readers(site, job->logs[spec->vertices[i]].commits);
    }
}

/* ---- Pushes ---- */

static double waiting_in_unit(const Job *job, uint32_t vertex)
{
    uint32_t index = job->graph->vertices[vertex].unit;
    const Unit *unit = &job->units[index];
    gboolean first = job->graph->units[index].vertices[0] == vertex;
    double tuples = metrics_waiting(job, vertex);

    if (!first)
        return tuples;
    FOR_EACH (const Pe, pe, unit->pes) {
        if (pe->blob != NULL && !pe_works(pe))
            tuples += (double)orca_blob_tuples(pe->blob);
    }
    for (guint i = 0; job->rebalances && i < unit->group.unowned->len; i++) {
        if (unit->group.unowned->pdata[i] != NULL)
            tuples += (double)orca_blob_tuples(unit->group.unowned->pdata[i]);
    }
    return tuples;
}

/* How many of the tuples that an operator has been sent have yet to leave the job, along the branch
 * that is furthest behind. Its consumers have been counted, in their own tuples. */
static double count_unfinished(const Job *job, uint32_t index)
{
    const OrcaVertex *vertex = &job->graph->vertices[index];
    double most = 0;

    FOR_EACH_IN (const OrcaEdge, edge, job->graph->edges + vertex->first_edge, vertex->edge_count) {
        double to_per_s = job->graph->vertices[edge->to].rate_per_s;
        double ratio = vertex->rate_per_s > 0 && to_per_s > 0 ? vertex->rate_per_s / to_per_s : 1;

        most = MAX(most, job->logs[edge->to].unfinished * ratio);
    }
    return waiting_in_unit(job, index) + most;
}

/* The newest offsets come with how far each partition has been read, and leave with what is
 * committed. The `unfinished` tuples are taken to be among those that were not known as finished.
 */
static void find_committed(const Job *job, const OrcaVertex *source, Log *log)
{
    const OrcaFeed *feed = source->feed;
    double unconfirmed = 0;
    double passed = 0;

    for (uint32_t i = 0; i < feed->partitions; i++) {
        log->processed[i] = MIN(log->processed[i], log->newest[i].committed);
        unconfirmed += log->newest[i].committed - log->processed[i];
    }

    double share = unconfirmed > 0 ? MIN(log->unfinished / unconfirmed, 1) : 0;
    for (uint32_t i = 0; i < feed->partitions; i++) {
        double earlier = log->processed[i];
        double read = log->newest[i].committed;

        /* Rounded as a running sum, so that the partitions add up. */
        log->processed[i] =
            read - (round((passed + read - earlier) * share) - round(passed * share));
        passed += read - earlier;

        double commit_share = commits_at_checkpoints(job, feed) ? -1 : 1;
        if (log->commits != NULL)
            commit_share = commits_take_share(log->commits, i, log->before_ns, log->newest_ns);
        if (commit_share >= 0)
            log->committed[i] = round(earlier + (log->processed[i] - earlier) * commit_share);
        log->newest[i].committed = MIN(log->committed[i], log->newest[i].end);
    }
}

static void record_lag(OrcaSite *site, const Job *job, const OrcaVertex *source, const Log *log)
{
    OrcaRecord record = {ORCA_RECORD_METRIC,         log->newest_ns,
                         site->spec->name,           .name = "lag",
                         .job = job->submitted.name, .subject = source->name};

    FOR_EACH_IN (const OrcaOffsets, offsets, log->newest, source->feed->partitions)
        record.value += offsets->end - offsets->committed;
    if (site->recorder != NULL)
        site->recorder->record(site->recorder, &record);
}

static OrcaOffsets *begin_push(Log *log, uint32_t partitions, int64_t push_ns)
{
    OrcaOffsets *spare = log->before != NULL ? log->before : g_new(OrcaOffsets, partitions);

    log->before = log->newest;
    log->before_ns = log->newest_ns;
    log->newest = spare;
    log->newest_ns = push_ns;
    return spare;
}

void orca_site_push_logs(OrcaSite *site, int64_t push_ns, OrcaLogReader read, void *world,
                         gboolean kept)
{
    FOR_EACH (Job, job, site->jobs) {
        if (job == NULL)
            continue;

        for (uint32_t i = job->graph->vertex_count; i-- > 0;) {
            const OrcaVertex *vertex = &job->graph->vertices[i];
            Log *log = &job->logs[i];
            OrcaOffsets *offsets =
                vertex->feed != NULL ? begin_push(log, vertex->feed->partitions, push_ns) : NULL;

            log->unfinished = read(world, job->number, i, offsets) + count_unfinished(job, i);
            if (offsets == NULL)
                continue;
            if (log->commits != NULL)
                commits_advance(site, log->commits, push_ns);
            find_committed(job, vertex, log);
            if (kept)
                record_lag(site, job, vertex, log);
        }
    }
}

gboolean orca_site_needs_every_push(const OrcaSite *site)
{
    return site->commits_by_clock;
}

void site_logs_show(const Job *job, uint32_t vertex, int64_t before_ns, OrcaVertexSamples *view)
{
    const Log *log = &job->logs[vertex];
    gboolean in_time = log->newest_ns < before_ns;

    view->offsets = in_time ? log->newest : log->before;
    if (view->offsets != NULL) {
        view->partitions = job->graph->vertices[vertex].feed->partitions;
        view->offsets_ns = in_time ? log->newest_ns : log->before_ns;
    }
}

/* ---- Stalls ---- */

void site_logs_stall(OrcaSite *site, const OrcaInput *input)
{
    Job *job = job_with_operator(site, input->name, input->text);
    const OrcaVertex *source =
        job != NULL ? &job->graph->vertices[orca_graph_find(job->graph, input->text)] : NULL;

    if (source == NULL || source->feed == NULL || input->partition >= source->feed->partitions) {
        if (input->stalled)
            outbox_warn(site, "fault_missed",
                        "The stall found no partition %u of a source '%s', so it did not happen.",
                        input->partition, input->text);
        return;
    }

    Unit *unit = &job->units[source->unit];
    if (unit->shards == NULL)
        unit->shards = g_new0(OrcaShard, job->graph->units[source->unit].shard_count);
    unit->shards[source->first_shard + input->partition].stalled = input->stalled ? 1 : 0;
    outbox_unit_changed(site, job, source->unit);
}
