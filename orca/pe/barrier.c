/* A lane's part in a checkpoint: aligns barriers, takes snapshots, and sends the barriers on.
 *
 * An operator takes its snapshot when it has processed all that came before the barriers and
 * nothing that came after. Tuples behind a barrier are buffered until then, and use up their
 * sender's credits. Operators take theirs one by one, because a lane can feed itself through
 * another PE; one that is ahead of an operator that it calls waits for it. */
#include "orca/model/checkpoint.h"
#include "orca/pe/state.h"

void orca_lane_checkpoint(OrcaLane *lane, uint32_t checkpoint)
{
    if (lane->state != ORCA_LANE_RUNNING)
        return;
    orca_lane_abandon_checkpoint(lane);
    lane->checkpoint = checkpoint;
    lane->snapshots_due = lane->count;
    lane->snapshot = g_byte_array_new();
    lane->snapshot_bytes = 0;
    lane->control_due = true;
    for (uint32_t i = 0; i < lane->count; i++) {
        lane->instances[i].snapshot_due = true;
        lane->instances[i].barriers_due = orca_instance_count_senders(&lane->instances[i]);
    }
}

/* A barrier of an abandoned checkpoint is ignored. */
void orca_inlet_take_barrier(Inlet *inlet, uint32_t checkpoint)
{
    Instance *instance = inlet->owner;

    if (checkpoint != instance->lane->checkpoint || instance->barriers_due == 0 ||
        inlet->queue == &instance->aligning)
        return;
    inlet->queue = &instance->aligning;
    instance->barriers_due--;
}

static void end_alignment(Instance *instance)
{
    size_t size = (size_t)(instance->aligning.tail - instance->aligning.head);

    if (instance->aligning.count > 0) {
        memcpy(fifo_push(&instance->queue, size), instance->aligning.head, size);
        instance->queue.count += instance->aligning.count - 1;
    }
    fifo_clear(&instance->aligning);
    orca_instance_rejoin_inlets(instance);
    instance->snapshot_due = false;
    instance->barriers_due = 0;
}

/* Holds back the operators that have taken their snapshot and can call one that has not. */
static void update_holds(OrcaLane *lane)
{
    g_autofree bool *ahead = g_new0(bool, lane->count);

    FOR_EACH_IN (const Instance, instance, lane->instances, lane->count) {
        for (guint c = 0; instance->snapshot_due && c < instance->callers->len; c++) {
            const Instance *caller = instance->callers->pdata[c];

            ahead[caller - lane->instances] = !caller->snapshot_due;
        }
    }
    for (uint32_t i = 0; i < lane->count; i++) {
        if (lane->instances[i].ahead != ahead[i]) {
            lane->instances[i].ahead = ahead[i];
            orca_instance_hold(&lane->instances[i], ahead[i]);
        }
    }
}

/* What an Import has queued comes from another job, and is on neither side of the cut. */
static gboolean is_aligned(const Instance *instance)
{
    if (!instance->snapshot_due || instance->barriers_due > 0 ||
        (instance->queue.count > 0 && instance->vertex->imports == NULL))
        return FALSE;

    /* A write or a query that is under way would die with the PE, and never be made again. */
    if (instance->io != NULL && instance->vertex->kind->role != ORCA_ROLE_READER &&
        !instance->lane->config.hooks->io_settled(instance->io))
        return FALSE;
    FOR_EACH (const Instance, caller, instance->callers) {
        if (caller != instance && caller->snapshot_due)
            return FALSE;
    }
    return TRUE;
}

static void send_barriers(Instance *instance)
{
    FOR_EACH_OUTLET (outlet, instance) {
        if (outlet->fan->edge == ORCA_NO_INDEX)
            continue;
        outlet->barrier = instance->lane->checkpoint;
        outlet->before_barrier = outlet->outbox.count;
        orca_outlet_schedule_flush(outlet);
    }
}

static void take_snapshot(Instance *instance)
{
    OrcaLane *lane = instance->lane;
    const OrcaLaneHooks *hooks = lane->config.hooks;
    guint before = lane->snapshot->len;

    orca_lane_enter(lane, instance);
    lane->blob = lane->snapshot;
    if (instance->vertex->kind->save != NULL)
        instance->vertex->kind->save(&instance->op);
    lane->blob = NULL;
    if (instance->vertex->feed != NULL)
        hooks->offsets(instance->context, lane->snapshot);

    uint64_t bytes = orca_snapshot_bytes(instance->vertex, lane->config.parallelism,
                                         lane->snapshot->len - before);
    hooks->charge_snapshot(instance->context, bytes);
    before = lane->snapshot->len;
    orca_instance_pack_output(instance, lane->snapshot);
    lane->snapshot_bytes += bytes + (lane->snapshot->len - before);
    lane->snapshots_due--;
    send_barriers(instance);
    end_alignment(instance);
}

static void report_part(OrcaLane *lane, uint64_t bytes)
{
    g_autoptr(GBytes) part = g_byte_array_free_to_bytes(g_steal_pointer(&lane->snapshot));
    uint32_t checkpoint = lane->checkpoint;

    lane->checkpoint = 0;
    lane->config.hooks->snapshot_done(lane->config.world, checkpoint, part, bytes);
}

gboolean orca_lane_align(OrcaLane *lane)
{
    uint32_t due = lane->snapshots_due;

    /* Not in the step of the last snapshot, whose time has to pass first. */
    if (due == 0) {
        report_part(lane, lane->snapshot_bytes * (lane->graph->recovery.pairs ? 2 : 1));
        return TRUE;
    }
    for (uint32_t i = 0; i < lane->count; i++) {
        if (is_aligned(&lane->instances[i]))
            take_snapshot(&lane->instances[i]);
    }
    if (lane->snapshots_due == due)
        return FALSE;
    update_holds(lane);
    return TRUE;
}

void orca_lane_abandon_checkpoint(OrcaLane *lane)
{
    if (lane->checkpoint == 0)
        return;
    for (uint32_t i = 0; i < lane->count; i++)
        end_alignment(&lane->instances[i]);
    update_holds(lane);

    /* Its sinks' output has to reach the next checkpoint. */
    report_part(lane, 0);
}
