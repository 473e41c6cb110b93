/* Replicas that come and go beside each other: which of them get an operator's input, and what
 * waits while it has no owner. */
#include "sim/flow/rebalance.h"

#include "sim/flow/engine.h"
#include "sim/flow/pe.h"
#include "sim/flow/queues.h"
#include "sim/flow/region.h"

void flow_unit_follow_route(FlowUnit *unit, const OrcaCommand *route)
{
    if (route->shards != NULL) {
        g_free(unit->shards);
        unit->shards = g_memdup2(route->shards, route->shard_count * sizeof(OrcaShard));
    }
    unit->generation = route->generation;
    unit->members = 0;
    for (uint32_t replica = 0; replica < unit->slots->len; replica++) {
        flow_slot(unit, replica)->routed =
            replica < unit->parallelism && route->peers[replica].phase == ORCA_PHASE_RUNNING;
        flow_slot(unit, replica)->linked =
            flow_slot(unit, replica)->routed ||
            (replica < unit->parallelism && route->peers[replica].phase == ORCA_PHASE_RETIRING);
        unit->members += replica < unit->parallelism && flow_is_member(unit, replica) ? 1 : 0;
    }
}

static FlowQueue *queue_of(FlowVertex *vertex, uint32_t owner)
{
    return owner != ORCA_NO_INDEX ? flow_queue(vertex, owner) : &vertex->unowned;
}

static void find_key_shares(FlowVertex *vertex)
{
    FOR_EACH_VALUE (FlowQueue, queue, vertex->queues)
        queue->share = 0;
    vertex->unowned.share = 0;
    for (uint32_t group = 0; group < vertex->spec->key_groups; group++)
        queue_of(vertex, vertex->filled_owners[group])->share += vertex->group_shares[group];
}

/* Queued tuples go with their key groups. */
static void follow_key_groups(FlowVertex *vertex)
{
    if (vertex->filled_owners == NULL) {
        vertex->filled_owners = g_new(uint32_t, vertex->spec->key_groups);
        for (uint32_t group = 0; group < vertex->spec->key_groups; group++)
            vertex->filled_owners[group] = ORCA_NO_INDEX;
    }
    find_key_shares(vertex);

    g_autofree double *moving = g_new0(double, vertex->spec->key_groups);
    for (uint32_t group = 0; group < vertex->spec->key_groups; group++) {
        FlowQueue *from = queue_of(vertex, vertex->filled_owners[group]);
        double share = vertex->group_shares[group];

        if (vertex->filled_owners[group] == flow_owner(vertex, group) || share == 0)
            continue;
        moving[group] = from->level * (from->share > share * (1 + 1e-9) ? share / from->share : 1);
        from->level -= moving[group];
        from->share -= share;
    }
    for (uint32_t group = 0; group < vertex->spec->key_groups; group++) {
        vertex->filled_owners[group] = flow_owner(vertex, group);
        queue_of(vertex, vertex->filled_owners[group])->level += moving[group];
    }
    find_key_shares(vertex);
}

static void take_turns(FlowVertex *vertex)
{
    const FlowUnit *unit = vertex->unit;

    for (uint32_t replica = 0; replica < vertex->queues->len; replica++)
        flow_queue(vertex, replica)->share =
            flow_slot(unit, replica)->routed ? 1.0 / unit->members : 0;
    vertex->unowned.share = unit->members == 0 ? 1 : 0;
}

/* The tuples of replicas that have left. */
static void deal_out(FlowVertex *vertex)
{
    double left = vertex->unowned.level;

    vertex->unowned.level = 0;
    for (uint32_t replica = 0; replica < vertex->queues->len; replica++) {
        if (!flow_slot(vertex->unit, replica)->routed) {
            left += flow_queue(vertex, replica)->level;
            flow_queue(vertex, replica)->level = 0;
        }
    }
    FOR_EACH_VALUE (FlowQueue, queue, vertex->queues)
        queue->level += left * queue->share;
}

/* `before` has the queues as they were, and then the unowned one. Tuples keep their age. */
static void keep_fronts(FlowVertex *vertex, const FlowQueue *before)
{
    const FlowStage *stage = vertex->stages;
    uint32_t count = vertex->queues->len;
    double oldest_moved = stage->entered;

    for (uint32_t i = 0; i <= count; i++) {
        if (queue_of(vertex, i < count ? i : ORCA_NO_INDEX)->level < before[i].level)
            oldest_moved = MIN(oldest_moved, flow_queue_front(stage, &before[i]));
    }
    for (uint32_t i = 0; i <= count; i++) {
        FlowQueue *queue = queue_of(vertex, i < count ? i : ORCA_NO_INDEX);
        double front = flow_queue_front(stage, &before[i]);

        if (queue->level == before[i].level && queue->share == before[i].share)
            continue;
        if (queue->level > before[i].level)
            front = MIN(front, oldest_moved);
        queue->changed_at = stage->entered;
        queue->earlier_share = front < stage->entered ? queue->level / (stage->entered - front) : 0;
    }
}

void flow_rebalance_queues(FlowVertex *vertex)
{
    const FlowUnit *unit = vertex->unit;
    g_autoptr(GArray) before = g_array_append_val(g_array_copy(vertex->queues), vertex->unowned);

    (vertex->spec->keyed ? follow_key_groups : take_turns)(vertex);
    if (unit->assigned_in == unit->generation && vertex->unowned.share == 0)
        deal_out(vertex);
    keep_fronts(vertex, &g_array_index(before, FlowQueue, 0));
    if (vertex->unowned.share == 0)
        vertex->unowned.credit = (double)vertex->spec->queue * MAX(vertex->stages->edge_count, 1);
}

/* Key groups are given up only once every sender has said that it sends them elsewhere. */
static gboolean waits_for_sender(const FlowPe *pe)
{
    const FlowJob *job = pe->job;

    FOR_EACH_IN (const OrcaEdge, edge, job->graph->edges, job->graph->edge_count) {
        const OrcaVertex *to = &job->graph->vertices[edge->to];

        if (to->unit != pe->unit || !to->keyed || edge->direct)
            continue;
        FOR_EACH_VALUE (FlowSlot, slot, job->vertices[edge->from].unit->slots) {
            if (slot->routed && (slot->pe != NULL ? slot->pe->hung : slot->failed))
                return TRUE;
        }
    }
    return FALSE;
}

/* Tuples and windows stay with their operator, so each lane gives only a copy of shared state. */
void flow_pe_answer_revoke(FlowPe *pe)
{
    const OrcaUnit *unit = &pe->job->graph->units[pe->unit];

    if (!pe->revoked || pe->hung || waits_for_sender(pe))
        return;
    pe->revoked = FALSE;
    for (uint32_t lane = 0; lane < unit->lane_count; lane++) {
        GByteArray *state = g_byte_array_new();

        for (uint32_t i = 0; i < pe->task_count; i++) {
            if (pe->tasks[i].model != NULL &&
                pe->job->graph->vertices[unit->vertices[i]].lane == lane)
                flow_model_save(pe->tasks[i].model, unit->vertices[i], state);
        }

        g_autoptr(GBytes) blob = g_byte_array_free_to_bytes(state);
        flow_report(pe, (OrcaInput){ORCA_INPUT_REVOKED, .blob = blob});
    }
}

void flow_pe_revoke(FlowPe *pe, const OrcaCommand *command)
{
    flow_region_touch(pe->job->region);
    pe->paused |= command->pauses;
    pe->revoked = TRUE;
    flow_pe_answer_revoke(pe);
}

void flow_pe_assign(FlowPe *pe, const OrcaCommand *command)
{
    FlowUnit *unit = &pe->job->units[pe->unit];

    flow_region_touch(pe->job->region);
    pe->paused = pe->finished = FALSE;
    unit->assigned_in = command->generation;
    FOR_EACH_VALUE (FlowSlot, slot, unit->slots)
        slot->failed &= slot->routed;
    for (uint32_t i = 0; i < pe->task_count; i++) {
        pe->samples[i].values[ORCA_PARALLELISM] = command->parallelism;
        if (g_bytes_get_size(command->blob) > 0)
            flow_pe_restore(pe, i, command->blob);
    }
}
