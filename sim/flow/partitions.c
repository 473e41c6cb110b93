/* A source's partitions: which stage has each, and how far it has been read.
 *
 * A position counts the arrivals of all partitions together. A replica takes the oldest tuple of
 * its partitions first, so one that is ahead waits until the others have caught up with it.
 * Partitions that are stalled or have no owner are in one more stage, which nobody reads. */
#include "sim/flow/partitions.h"

#include <math.h>

#include "orca/model/checkpoint.h"
#include "sim/flow/wiring.h"

static uint32_t count_of(const FlowVertex *source)
{
    return source->spec->feed->partitions;
}

static double arrived_now(const FlowVertex *source)
{
    return flow_arrivals_total(&source->arrivals, source->job->engine->now_ns);
}

/* Newton's method, on a backlog that is straight between the partitions' positions. */
static double front_at(const FlowStage *stage, double arrived, double level)
{
    double front = stage->log_share > 0 ? arrived - level / stage->log_share : arrived;

    for (double last = INFINITY; front < MIN(stage->even_from, last);) {
        double share = 0;
        double ahead = 0;

        FOR_EACH_IN (FlowPartition, partition, stage->head->partitions, count_of(stage->head)) {
            if (partition->stage == stage->replica && partition->read_to > front)
                ahead += partition->share * (arrived - partition->read_to);
            else if (partition->stage == stage->replica)
                share += partition->share;
        }
        last = front;
        front = MIN(last, arrived - (level - ahead) / share);
    }
    return front;
}

double flow_log_front(const FlowStage *stage, double arrived)
{
    return front_at(stage, arrived, stage->level);
}

double flow_log_unread(const FlowStage *stage, double arrived, double newest)
{
    double tuples = newest * stage->log_share;

    if (arrived - newest >= stage->even_from)
        return tuples;
    FOR_EACH_IN (FlowPartition, partition, stage->head->partitions, count_of(stage->head)) {
        if (partition->stage == stage->replica)
            tuples -= partition->share * MAX(0, partition->read_to - (arrived - newest));
    }
    return MAX(0, tuples);
}

/* Leaves in each stage's `scratch` its front, `ahead_s` after the region's clock. */
static void find_fronts(const FlowVertex *source, double arrived, double ahead_s)
{
    FOR_EACH_IN (FlowStage, stage, source->stages, source->stage_count) {
        double growth = stage->queued && !stage->expiring ? stage->growth * ahead_s : 0;

        stage->scratch = front_at(stage, arrived, MAX(0, stage->level + growth));
    }
}

/* Call find_fronts() first. */
static double position_of(const FlowVertex *source, uint32_t index)
{
    const FlowPartition *partition = &source->partitions[index];

    return MAX(partition->read_to, source->stages[partition->stage].scratch);
}

/* By partition. */
static double *find_positions(const FlowVertex *source)
{
    double *positions = g_new0(double, count_of(source));

    find_fronts(source, arrived_now(source), 0);
    for (uint32_t i = 0; i < count_of(source); i++)
        positions[i] = position_of(source, i);
    return positions;
}

static gboolean is_stalled(const FlowVertex *source, uint32_t partition)
{
    const OrcaShard *shards = source->unit->shards;

    return shards != NULL && shards[source->spec->first_shard + partition].stalled != 0;
}

static uint32_t stage_for(const FlowVertex *source, uint32_t partition)
{
    return is_stalled(source, partition)
               ? source->unit->parallelism
               : MIN(flow_owner(source, partition), source->unit->parallelism);
}

static void set_stage_count(FlowVertex *source, uint32_t count)
{
    for (uint32_t i = count; i < source->stage_count; i++)
        flow_stage_clear(&source->stages[i]);
    source->stages = g_renew(FlowStage, source->stages, count);
    for (uint32_t i = source->stage_count; i < count; i++)
        flow_stage_init(&source->stages[i], source, i);
    source->stage_count = count;
}

/* `cursor` is at or before all of `positions`. */
static void set_positions(FlowVertex *source, const double *positions, const FlowArrivals *cursor)
{
    double arrived = arrived_now(source);

    FOR_EACH_IN (FlowStage, stage, source->stages, source->stage_count) {
        stage->level = 0;
        stage->scratch = INFINITY;
        stage->even_from = -INFINITY;
    }
    FOR_EACH_IN (FlowPartition, partition, source->partitions, count_of(source)) {
        FlowStage *stage = &source->stages[partition->stage];
        double position = positions[partition - source->partitions];

        stage->level += partition->share * (arrived - position);
        partition->read_to = partition->share > 0 ? MIN(position, arrived) : -INFINITY;
        if (partition->share > 0)
            stage->scratch = MIN(stage->scratch, partition->read_to);
    }
    FOR_EACH_IN (FlowPartition, partition, source->partitions, count_of(source)) {
        FlowStage *stage = &source->stages[partition->stage];

        if (partition->read_to == stage->scratch)
            partition->read_to = -INFINITY;
        stage->even_from = MAX(stage->even_from, partition->read_to);
    }
    FOR_EACH_IN (FlowStage, stage, source->stages, source->stage_count) {
        stage->level = MAX(0, stage->level);
        stage->cursor = stage->level > 0 ? *cursor : source->arrivals;
    }
}

/* `unsampled` is by partition. */
static void group_partitions(FlowVertex *source, const double *unsampled)
{
    uint32_t count = source->unit->parallelism;

    FOR_EACH_IN (FlowPartition, partition, source->partitions, count_of(source)) {
        partition->stage = stage_for(source, (uint32_t)(partition - source->partitions));
        count = MAX(count, partition->stage + 1);
    }
    set_stage_count(source, count);
    FOR_EACH_IN (FlowStage, stage, source->stages, count)
        stage->log_share = stage->unsampled = stage->stalled = 0;
    FOR_EACH_IN (FlowPartition, partition, source->partitions, count_of(source)) {
        source->stages[partition->stage].log_share += partition->share;
        source->stages[partition->stage].unsampled += unsampled[partition - source->partitions];
    }
}

void flow_log_open(FlowVertex *source)
{
    const OrcaFeed *feed = source->spec->feed;
    g_autofree double *shares = g_new(double, feed->partitions);
    g_autofree double *zeros = g_new0(double, feed->partitions);

    keys_shares(feed->by_key ? &feed->keys : &(Keys){0}, feed->partitions, shares);
    source->partitions = g_new(FlowPartition, feed->partitions);
    for (uint32_t i = 0; i < feed->partitions; i++)
        source->partitions[i] = (FlowPartition){.share = shares[i], .read_to = -INFINITY};
    group_partitions(source, zeros);
    FOR_EACH_IN (FlowStage, stage, source->stages, source->stage_count)
        stage->cursor = source->arrivals;
}

void flow_log_follow_owners(FlowVertex *source)
{
    g_autofree double *positions = find_positions(source);
    g_autofree double *unsampled = g_new0(double, count_of(source));
    FlowArrivals cursor = source->arrivals;

    FOR_EACH_IN (FlowPartition, partition, source->partitions, count_of(source)) {
        const FlowStage *from = &source->stages[partition->stage];

        if (partition->share > 0)
            unsampled[partition - source->partitions] =
                from->unsampled * partition->share / from->log_share;
        if (from->level > 0 && from->cursor.start_ns < cursor.start_ns)
            cursor = from->cursor;
    }
    group_partitions(source, unsampled);
    set_positions(source, positions, &cursor);
}

void flow_log_show_stalls(FlowVertex *source)
{
    if (source->stage_count == source->unit->parallelism)
        return;

    FlowStage *unread = &source->stages[source->unit->parallelism];
    g_autofree double *positions = find_positions(source);
    double unsampled = unread->log_share > 0 ? unread->unsampled / unread->log_share : 0;

    FOR_EACH_IN (FlowStage, stage, source->stages, source->stage_count)
        stage->stalled = 0;
    for (uint32_t i = 0; i < count_of(source); i++) {
        double share = source->partitions[i].share;

        if (!is_stalled(source, i) || flow_owner(source, i) == ORCA_NO_INDEX)
            continue;

        FlowStage *owner = &source->stages[flow_owner(source, i)];
        owner->stalled += share * (arrived_now(source) - positions[i]);
        owner->unsampled += share * unsampled;
        unread->unsampled -= share * unsampled;
    }
}

/* ---- Offsets ---- */

/* Partitions reach their next whole tuple one after another, so that even ones add up. */
static double offset_at(const FlowVertex *source, uint32_t partition, double position)
{
    double count = count_of(source);

    return floor(source->partitions[partition].share * MAX(position, 0) +
                 (count - partition - 0.5) / count);
}

void flow_log_add_offsets(const FlowVertex *source, uint32_t replica, GByteArray *chunks)
{
    g_autofree double *positions = find_positions(source);
    uint32_t count = count_of(source);

    for (uint32_t i = 0; i < count; i++) {
        const FlowStage *stage = &source->stages[source->partitions[i].stage];
        uint32_t vertex = (uint32_t)(source - source->job->vertices);
        FlowArrivals cursor = stage->cursor;

        if (flow_owner(source, i) != replica)
            continue;
        orca_blob_add_offset(chunks, vertex, i, count,
                             (uint64_t)offset_at(source, i, positions[i]));
        if (source->job->graph->backup == ORCA_BACKUP_PAIR && stage->level > 0)
            orca_blob_add_unread(
                chunks, vertex,
                llround(flow_arrivals_due_s(&cursor, &source->arrivals, positions[i]) * NS_PER_S));
    }
}

static double backlog_of(const FlowVertex *source)
{
    double backlog = 0;

    FOR_EACH_IN (const FlowStage, stage, source->stages, source->stage_count)
        backlog += stage->level;
    return backlog;
}

double flow_log_seek(FlowVertex *source, GBytes *blob)
{
    g_autofree double *positions = find_positions(source);
    uint32_t vertex = (uint32_t)(source - source->job->vertices);
    uint32_t index = 0;
    uint64_t offset = 0;
    double offsets = 0;
    double shares = 0;
    double read = 0;

    for (size_t at = 0; orca_blob_next_offset(blob, &at, vertex, &index, &offset);) {
        offsets += fmax((double)offset, source->partitions[index].share * source->first_position);
        shares += source->partitions[index].share;
        read += source->partitions[index].share * positions[index];
    }
    if (read <= offsets)
        return 0;

    /* Offsets that differ only by their rounding were at one position. */
    for (size_t at = 0; orca_blob_next_offset(blob, &at, vertex, &index, &offset);) {
        double share = source->partitions[index].share;
        gboolean even = share == 0 || fabs((double)offset - share * offsets / shares) <= 1;

        positions[index] = even ? offsets / shares : (double)offset / share;
        positions[index] = fmax(positions[index], source->first_position);
    }

    double before = backlog_of(source);
    set_positions(source, positions, &source->beginning);
    return backlog_of(source) - before;
}

/* A replica that keeps up has a tuple in hand by chance, and a source's may have a few waiting. */
static double draw_in_hand(const FlowVertex *vertex, const FlowStage *stage, DrawStream *stream)
{
    double tuples = 0;

    FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
        double load = worker->rate * worker->serve_s;
        double waiting =
            vertex->spec->feed != NULL ? worker->pe->tasks[vertex->task].mean_queue : 0;

        if (*worker->level == 0 && load > 0 && draw_uniform(stream) < load)
            tuples += (double)(int64_t)(1.5 + waiting / load * draw_exponential(stream));
    }
    return tuples;
}

double flow_log_read(const FlowVertex *vertex, OrcaOffsets *offsets)
{
    const FlowJob *job = vertex->job;
    int64_t now_ns = job->engine->now_ns;
    DrawStream stream =
        draw_fork(draw_fork(job->noise, (uint64_t)now_ns), (uint64_t)(vertex - job->vertices));
    double unseen = 0;

    FOR_EACH_IN (const FlowStage, stage, vertex->stages, vertex->stage_count)
        unseen += stage->offline_level + draw_in_hand(vertex, stage, &stream);
    if (vertex->spec->feed == NULL)
        return unseen;

    double arrived = arrived_now(vertex);
    find_fronts(vertex, arrived, ns_to_seconds(now_ns - job->region->clock_ns));
    for (uint32_t i = 0; i < count_of(vertex); i++)
        offsets[i] = (OrcaOffsets){offset_at(vertex, i, arrived),
                                   offset_at(vertex, i, position_of(vertex, i))};
    return unseen;
}
