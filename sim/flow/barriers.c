/* Where a checkpoint's barriers are: in which queues they wait, and which replicas they have left.
 */
#include "sim/flow/barriers.h"

#include <math.h>

#include "sim/flow/alignment.h"
#include "sim/flow/region.h"

/* In tuples: a barrier with less than this ahead of it has arrived. */
#define AT_THE_FRONT 1e-3

static gboolean can_snapshot(const FlowPe *pe)
{
    return pe != NULL && !pe->hung && pe->snapshots == 0;
}

static FlowBarrier *barrier_at(const FlowVertex *vertex)
{
    return &vertex->job->checkpoint->barriers[vertex - vertex->job->vertices];
}

static gboolean has_left(const FlowBarrier *barrier, const FlowPe *pe)
{
    return barrier->left != NULL && g_hash_table_contains(barrier->left, pe);
}

gboolean flow_barrier_has_left(const FlowStage *stage, const FlowWorker *worker)
{
    return stage->head->job->checkpoint != NULL && has_left(barrier_at(stage->head), worker->pe);
}

FlowAhead flow_barrier_ahead(const FlowStage *stage, uint32_t edge)
{
    const FlowJob *job = stage->head->job;
    const FlowUnit *unit = stage->head->unit;

    if (job->checkpoint == NULL || !job->checkpoint->ahead[edge])
        return FLOW_AHEAD_NONE;
    if (job->checkpoint->barriers[job->graph->edges[edge].from].phase == BARRIER_PASSED)
        return FLOW_AHEAD_ALL;

    const FlowBarrier *barrier = barrier_at(stage->head);
    if (stage->replica != ORCA_NO_INDEX)
        return stage->replica < unit->parallelism &&
                       has_left(barrier, flow_slot(unit, stage->replica)->pe)
                   ? FLOW_AHEAD_ALL
                   : FLOW_AHEAD_NONE;
    FOR_EACH_VALUE (FlowSlot, slot, unit->slots) {
        if (slot->pe != NULL && !slot->pe->hung && !has_left(barrier, slot->pe))
            return barrier->left != NULL ? FLOW_AHEAD_SOME : FLOW_AHEAD_NONE;
    }
    return FLOW_AHEAD_ALL;
}

static double tuples_before(const FlowBarrier *barrier, const FlowStage *stage,
                            const FlowWorker *worker)
{
    double tuples = *worker->level - worker->share * (stage->entered - barrier->position);

    return tuples >= AT_THE_FRONT ? tuples : 0;
}

static gboolean queues_barriers(const FlowVertex *vertex)
{
    return vertex->queues != NULL && vertex->spec->imports == NULL;
}

/* A window's results go out before a barrier does. An operator that has taken its snapshot waits
 * for any that it calls to take theirs. */
double flow_barrier_distance(const FlowStage *stage, const FlowWorker *worker)
{
    const FlowCheckpoint *checkpoint = stage->head->job->checkpoint;
    const FlowBarrier *barrier = barrier_at(stage->head);
    gboolean awaits_callee = FALSE;

    FOR_EACH_VALUE (FlowPart, part, stage->parts) {
        const OrcaVertex *spec = part->vertex->spec;

        if (part->vertex->window.is_closing)
            return INFINITY;
        for (uint32_t i = spec->first_edge; i < spec->first_edge + spec->edge_count; i++)
            awaits_callee |= checkpoint->ahead[i] && stage->head->job->graph->edges[i].direct;
    }
    if (awaits_callee && barrier->phase == BARRIER_PASSED)
        return 0;
    if (barrier->phase != BARRIER_QUEUED || !queues_barriers(stage->head) ||
        has_left(barrier, worker->pe))
        return INFINITY;
    return tuples_before(barrier, stage, worker);
}

void flow_barriers_notice(const FlowRegion *region)
{
    FOR_EACH (FlowStage, stage, region->stages) {
        FlowCheckpoint *checkpoint = stage->head->job->checkpoint;

        for (guint i = 0; checkpoint != NULL && i < stage->workers->len; i++) {
            if (flow_barrier_distance(stage, &g_array_index(stage->workers, FlowWorker, i)) == 0)
                checkpoint->wake_ns = region->engine->now_ns;
        }
    }
}

void flow_barriers_align(FlowJob *job)
{
    FlowCheckpoint *checkpoint = job->checkpoint;

    for (uint32_t i = 0; i < job->graph->edge_count; i++) {
        const OrcaEdge *edge = &job->graph->edges[i];
        const FlowBarrier *from = &checkpoint->barriers[edge->from];
        gboolean waits = checkpoint->barriers[edge->to].phase == BARRIER_UPSTREAM;
        gboolean passed = from->phase == BARRIER_PASSED;
        gboolean ahead = edge->direct
                             ? passed && checkpoint->barriers[edge->to].phase <= BARRIER_QUEUED
                             : waits && (passed || from->in_part);

        if (edge->direct && waits)
            checkpoint->barriers[edge->to].in_part = from->in_part;
        if (ahead != checkpoint->ahead[i])
            flow_region_touch(job->region);
        checkpoint->ahead[i] = ahead;
        if (!edge->direct && !waits)
            flow_alignment_end(job->vertices[edge->to].stages);
    }
}

static gboolean is_at_the_front(const FlowVertex *vertex, const FlowBarrier *barrier,
                                const FlowPe *pe)
{
    if (!queues_barriers(vertex))
        return TRUE;

    FlowQueue *queue = flow_queue(vertex, pe->replica);
    FlowWorker worker = {.share = pe->tasks[vertex->task].share, .level = &queue->level};
    return tuples_before(barrier, vertex->stages, &worker) == 0;
}

static gboolean can_leave(const FlowVertex *vertex, const FlowBarrier *barrier, const FlowPe *pe)
{
    return !vertex->window.is_closing && can_snapshot(pe) && is_at_the_front(vertex, barrier, pe);
}

gboolean flow_barrier_leave(const FlowVertex *vertex, FlowBarrier *barrier)
{
    const FlowUnit *unit = vertex->unit;
    gboolean all = TRUE;

    for (uint32_t replica = 0; replica < unit->parallelism; replica++)
        all &= !flow_is_member(unit, replica) ||
               can_leave(vertex, barrier, flow_slot(unit, replica)->pe);
    for (uint32_t replica = 0; !all && replica < unit->parallelism; replica++) {
        FlowPe *pe = flow_slot(unit, replica)->pe;

        if (!can_leave(vertex, barrier, pe) || has_left(barrier, pe))
            continue;
        flow_region_touch(vertex->job->region);
        if (barrier->left == NULL)
            barrier->left = g_hash_table_new(NULL, NULL);
        g_hash_table_add(barrier->left, pe);
        barrier->in_part = TRUE;
    }
    return all;
}

/* The mean of the longest wait among its replicas, if those that are busy wait exponentially. */
double flow_barrier_chance_wait_s(const FlowVertex *vertex)
{
    double sum_s = 0;
    double all_idle = 1;
    double count = 0;

    if (!queues_barriers(vertex))
        return 0;
    FOR_EACH_VALUE (FlowWorker, worker, vertex->stages->workers) {
        double load = MIN(1, worker->rate * worker->serve_s);

        if (load == 0)
            continue;
        all_idle *= 1 - load;
        sum_s += (1 - all_idle) / ++count * worker->pe->tasks[vertex->task].mean_queue /
                 worker->rate / load;
    }
    return sum_s;
}
