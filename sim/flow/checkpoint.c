/* Checkpoints as costs: barriers wait their turn in queues, snapshots stop PEs, parts take their
 * share of a host's link, and a rollback puts what was read since back into the logs. */
#include "sim/flow/checkpoint.h"

#include <math.h>

#include "orca/model/checkpoint.h"
#include "sim/flow/alignment.h"
#include "sim/flow/barriers.h"
#include "sim/flow/engine.h"
#include "sim/flow/example_tuples.h"
#include "sim/flow/panes.h"
#include "sim/flow/partitions.h"
#include "sim/flow/region.h"
#include "world/model/upload.h"

/* A barrier that waits, and a part on a link, are looked at this often at least. */
#define MAX_GUESS_S 0.25
#define MIN_GUESS_S 0.001

/* Enough for work that costs nothing. */
#define MOMENT_S 1e-6

/* One lane's part. Those of a PE that dies stay until the site gives the checkpoint up. */
typedef struct {
    uint32_t unit;
    uint32_t replica;
    uint32_t lane;
    uint32_t operators_due;
    GByteArray *chunks; /* NULL once it is reported, and for a replica that is no member */
    double bytes;
    FlowHost *host; /* while it is on that host's link */
    double bytes_per_s;
    int64_t ready_ns; /* it is not reported earlier */
    int64_t began_ns;
    int64_t moved_ns;
} Part;

static Part *part_of(const FlowVertex *vertex, uint32_t replica)
{
    const FlowCheckpoint *checkpoint = vertex->job->checkpoint;
    uint32_t unit = vertex->spec->unit;

    return &g_array_index(checkpoint->parts, Part,
                          checkpoint->first_parts[unit] +
                              replica * vertex->job->graph->units[unit].lane_count +
                              vertex->spec->lane);
}

void flow_checkpoint_begin(FlowJob *job, uint32_t number)
{
    const OrcaGraph *graph = job->graph;
    FlowCheckpoint *checkpoint = g_new(FlowCheckpoint, 1);

    flow_checkpoint_end(job);
    *checkpoint = (FlowCheckpoint){number,
                                   job->engine->now_ns,
                                   g_new0(FlowBarrier, graph->vertex_count),
                                   g_new0(gboolean, graph->edge_count),
                                   g_new(uint32_t, graph->unit_count),
                                   .parts = g_array_new(FALSE, FALSE, sizeof(Part))};
    job->checkpoint = checkpoint;
    for (uint32_t unit = 0; unit < graph->unit_count; unit++) {
        checkpoint->first_parts[unit] = checkpoint->parts->len;
        for (uint32_t replica = 0; replica < job->units[unit].parallelism; replica++) {
            for (uint32_t lane = 0; lane < graph->units[unit].lane_count; lane++) {
                Part part = {unit, replica, .lane = lane};

                if (flow_is_member(&job->units[unit], replica)) {
                    part.chunks = g_byte_array_new();
                    checkpoint->parts_due++;
                }
                g_array_append_val(checkpoint->parts, part);
            }
        }
    }
    for (FlowVertex *vertex = job->vertices; vertex < job->vertices + graph->vertex_count; vertex++)
        for (uint32_t replica = 0; replica < vertex->unit->parallelism; replica++)
            part_of(vertex, replica)->operators_due++;
    g_ptr_array_add(job->engine->checkpointing, job);
}

/* While parts are on a link, tuples can count on half of it. */
static void count_upload(const FlowJob *job, FlowHost *host, int sign)
{
    FOR_EACH (FlowPe, pe, host->pes)
        flow_region_touch(pe->job->region);
    host->uploads += (uint32_t)sign;
    host->link.capacity = job->site->platform->bandwidth_bytes_per_s / (host->uploads > 0 ? 2 : 1);
}

static void set_paused(const FlowVertex *vertex, gboolean paused)
{
    flow_region_touch(vertex->job->region);
    for (uint32_t replica = 0; replica < vertex->unit->parallelism; replica++) {
        FlowPe *pe = flow_slot(vertex->unit, replica)->pe;

        if (pe != NULL && (paused || pe->snapshots > 0))
            pe->snapshots += paused ? 1 : (uint32_t)-1;
    }
}

void flow_checkpoint_end(FlowJob *job)
{
    if (job->checkpoint == NULL)
        return;
    for (uint32_t i = 0; i < job->graph->edge_count; i++) {
        if (job->checkpoint->ahead[i])
            flow_region_touch(job->region);
        if (!job->graph->edges[i].direct)
            flow_alignment_end(job->vertices[job->graph->edges[i].to].stages);
    }

    FOR_EACH_IN (const FlowBarrier, barrier, job->checkpoint->barriers, job->graph->vertex_count) {
        if (barrier->phase == BARRIER_QUEUED)
            flow_region_touch(job->region);
    }

    FlowCheckpoint *checkpoint = g_steal_pointer(&job->checkpoint);
    for (uint32_t index = 0; index < job->graph->vertex_count; index++) {
        if (checkpoint->barriers[index].phase == BARRIER_SNAPSHOT)
            set_paused(&job->vertices[index], FALSE);
        g_clear_pointer(&checkpoint->barriers[index].left, g_hash_table_unref);
    }
    FOR_EACH_VALUE (Part, part, checkpoint->parts) {
        if (part->host != NULL)
            count_upload(job, part->host, -1);
        g_clear_pointer(&part->chunks, g_byte_array_unref);
    }
    g_ptr_array_remove(job->engine->checkpointing, job);
    g_array_unref(checkpoint->parts);
    g_free(checkpoint->barriers);
    g_free(checkpoint->ahead);
    g_free(checkpoint->first_parts);
    g_free(checkpoint);
}

/* Returns how long its replicas stand still. */
static int64_t take_snapshots(FlowVertex *vertex, uint32_t index)
{
    uint32_t members = 0;
    double pause_ns = 0;
    double keyed_bytes =
        vertex->window.period_ns > 0 ? flow_panes_keys(vertex) * flow_saved_bytes(vertex) : 0;
    double row_bytes =
        vertex->spec->kind->role == ORCA_ROLE_SINK && !vertex->job->graph->recovery.writes_at_once
            ? flow_saved_bytes(vertex)
            : 0;

    for (uint32_t replica = 0; replica < vertex->unit->parallelism; replica++) {
        if (!flow_is_member(vertex->unit, replica))
            continue;

        const FlowPe *pe = flow_slot(vertex->unit, replica)->pe;
        FlowTask *task = &pe->tasks[vertex->task];
        Part *part = part_of(vertex, replica);
        guint before = part->chunks->len;

        if (task->model != NULL)
            flow_model_save(task->model, index, part->chunks);
        if (vertex->spec->feed != NULL)
            flow_log_add_offsets(vertex, replica, part->chunks);
        if (vertex->window.panes != NULL && members++ == 0)
            flow_panes_save(vertex, index, part->chunks);

        OrcaModelledBytes modelled = {
            (uint64_t)llround(keyed_bytes * task->share),
            (uint64_t)llround(row_bytes * (task->total.in - task->in_at_snapshot))};
        uint64_t bytes = orca_snapshot_bytes(vertex->spec, vertex->unit->members,
                                             part->chunks->len - before + modelled.state);

        orca_blob_add_modelled(part->chunks, index, modelled);
        task->in_at_snapshot = task->total.in;
        part->bytes +=
            (double)(bytes + modelled.output) * (vertex->job->graph->recovery.pairs ? 2 : 1);
        pause_ns = MAX(pause_ns, snapshot_pause_ns(vertex->job->site->platform, bytes) *
                                     pe->host->slowdown / pe->host->speed);
    }
    return llround(MIN(pause_ns, (double)NEVER_NS / 2));
}

void flow_checkpoint_add_delivered(FlowPe *pe, uint32_t task, double in, GByteArray *chunks)
{
    uint32_t vertex = pe->job->graph->units[pe->unit].vertices[task];
    uint64_t taken = (uint64_t)llround(in);

    if (pe->job->graph->vertices[vertex].kind->role != ORCA_ROLE_SINK ||
        pe->job->graph->recovery.kind != ORCA_RECOVERY_RESUME)
        return;
    orca_blob_add_delivered(chunks, vertex, taken - pe->tasks[task].in_reported);
    pe->tasks[task].in_reported = taken;
}

static void report(FlowJob *job, Part *part)
{
    const OrcaUnit *unit = &job->graph->units[part->unit];
    FlowPe *pe = flow_slot(&job->units[part->unit], part->replica)->pe;

    if (part->host != NULL)
        count_upload(job, g_steal_pointer(&part->host), -1);
    for (uint32_t i = 0; pe != NULL && i < pe->task_count; i++) {
        if (job->graph->vertices[unit->vertices[i]].lane == part->lane)
            flow_checkpoint_add_delivered(pe, i, pe->tasks[i].in_at_snapshot, part->chunks);
    }

    g_autoptr(GBytes) blob = g_byte_array_free_to_bytes(g_steal_pointer(&part->chunks));
    job->checkpoint->parts_due--;
    if (pe != NULL)
        flow_report(pe, (OrcaInput){ORCA_INPUT_SNAPSHOT, .lane = part->lane,
                                    .checkpoint = job->checkpoint->number, .blob = blob});
}

static void upload(FlowJob *job, Part *part)
{
    const FlowPe *pe = flow_slot(&job->units[part->unit], part->replica)->pe;

    if (job->site->platform->bandwidth_bytes_per_s == 0 || part->bytes == 0 || pe == NULL)
        return;
    part->host = pe->host;
    part->began_ns = part->moved_ns = job->engine->now_ns;
    count_upload(job, part->host, +1);
}

/* A host's parts share what tuples leave of its link. That changes, most of all just after a
 * snapshot. Returns when to look again, which is now if the part has arrived. */
static int64_t move_part(FlowJob *job, Part *part)
{
    int64_t now_ns = job->engine->now_ns;
    double bytes_per_s = job->site->platform->bandwidth_bytes_per_s;
    double used_per_s = 0;

    part->bytes -= part->bytes_per_s * ns_to_seconds(now_ns - part->moved_ns);
    part->moved_ns = now_ns;
    if (part->host == NULL || part->bytes < 1)
        return now_ns;

    flow_region_refresh(job->region);
    for (guint i = 0; part->host->link.uses != NULL && i < part->host->link.uses->len; i++) {
        const FlowUse *use = part->host->link.uses->pdata[i];

        used_per_s += use->amount * use->stage->rate;
    }
    part->bytes_per_s = (bytes_per_s - MIN(used_per_s, bytes_per_s / 2)) / part->host->uploads;

    double guess_s = CLAMP(ns_to_seconds(now_ns - part->began_ns), MIN_GUESS_S, MAX_GUESS_S);
    return now_ns + (int64_t)ceil(MIN(part->bytes / part->bytes_per_s, guess_s) * NS_PER_S);
}

/* Returns when to look again. */
static int64_t move_barrier(FlowVertex *vertex, uint32_t index, FlowBarrier *barrier)
{
    FlowJob *job = vertex->job;
    int64_t now_ns = job->engine->now_ns;

    if (barrier->phase <= BARRIER_QUEUED) {
        gboolean has_waited = barrier->phase == BARRIER_QUEUED;

        flow_region_refresh(job->region);
        if (!has_waited && vertex->queues != NULL)
            barrier->position = vertex->stages->entered;

        /* The region follows a barrier that waits, and says when it has come to the front. */
        gboolean all = flow_barrier_leave(vertex, barrier);
        barrier->late_s += all ? flow_barrier_chance_wait_s(vertex) : 0;
        if (all == has_waited)
            flow_region_touch(job->region);
        barrier->phase = BARRIER_QUEUED;
        if (!all)
            return now_ns + llround(MAX_GUESS_S * NS_PER_S);

        /* Senders that were blocked get their turn before the checkpoint completes. */
        if (vertex->queues != NULL && vertex->stages->set_aside->len > 0)
            barrier->late_s += MOMENT_S;
        barrier->until_ns = now_ns + take_snapshots(vertex, index);
        if (barrier->until_ns > now_ns) {
            barrier->phase = BARRIER_SNAPSHOT;
            set_paused(vertex, TRUE);
        }
    }
    if (barrier->until_ns > now_ns)
        return barrier->until_ns;
    if (barrier->phase == BARRIER_SNAPSHOT)
        set_paused(vertex, FALSE);
    barrier->phase = BARRIER_PASSED;
    for (uint32_t replica = 0; replica < vertex->unit->parallelism; replica++) {
        Part *part = part_of(vertex, replica);

        part->ready_ns = MAX(part->ready_ns, now_ns + llround(barrier->late_s * NS_PER_S));
        if (--part->operators_due == 0)
            upload(job, part);
    }
    return NEVER_NS;
}

static void move(FlowJob *job)
{
    const OrcaGraph *graph = job->graph;
    FlowCheckpoint *checkpoint = job->checkpoint;
    g_autofree gboolean *behind = g_new0(gboolean, graph->vertex_count);

    checkpoint->wake_ns = NEVER_NS;
    for (uint32_t index = 0; index < graph->vertex_count; index++) {
        const OrcaVertex *spec = &graph->vertices[index];
        FlowBarrier *barrier = &checkpoint->barriers[index];

        if (!behind[index] && barrier->phase != BARRIER_PASSED) {
            int64_t wake_ns = move_barrier(&job->vertices[index], index, barrier);
            checkpoint->wake_ns = MIN(checkpoint->wake_ns, wake_ns);
        }
        for (uint32_t i = spec->first_edge; i < spec->first_edge + spec->edge_count; i++) {
            FlowBarrier *next = &checkpoint->barriers[graph->edges[i].to];

            behind[graph->edges[i].to] |= barrier->phase != BARRIER_PASSED;
            if (next->phase == BARRIER_UPSTREAM)
                next->late_s = MAX(next->late_s, barrier->late_s);
        }
    }
    flow_barriers_align(job);
    FOR_EACH_VALUE (Part, part, checkpoint->parts) {
        if (part->operators_due > 0 || part->chunks == NULL)
            continue;

        int64_t wake_ns = move_part(job, part);
        if (wake_ns == job->engine->now_ns)
            wake_ns = MAX(wake_ns, part->ready_ns);
        if (wake_ns == job->engine->now_ns)
            report(job, part);
        else
            checkpoint->wake_ns = MIN(checkpoint->wake_ns, wake_ns);
    }
    if (checkpoint->parts_due == 0)
        flow_checkpoint_end(job);
}

gboolean flow_checkpoints_advance(FlowEngine *engine, int64_t before_ns)
{
    FlowJob *first = NULL;

    FOR_EACH (FlowJob, job, engine->checkpointing) {
        if (job->checkpoint->wake_ns < before_ns) {
            first = job;
            before_ns = job->checkpoint->wake_ns;
        }
    }
    if (first == NULL)
        return FALSE;
    engine->now_ns = before_ns;
    move(first);
    return TRUE;
}
