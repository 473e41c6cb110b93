/* A lane's part in a rebalance: it gives up shards and takes others, while it goes on running.
 *
 * Operators have no call that forgets a key, or that adds one in the midst of their work. So one
 * whose keys change is saved, closed, opened and restored, all at one instant. */
#include "orca/model/state_blob.h"
#include "orca/pe/state.h"

const OrcaRoute *orca_lane_route(const OrcaLane *lane)
{
    const OrcaLaneConfig *config = &lane->config;

    return &orca_directory_job(config->directory, config->site, config->job)->routes[config->unit];
}

uint32_t orca_lane_generation(const OrcaLane *lane)
{
    return lane->generation;
}

static GBytes *save_state(Instance *instance)
{
    OrcaLane *lane = instance->lane;
    GByteArray *outer = lane->blob;
    GByteArray *saved = lane->blob = g_byte_array_new();

    orca_instance_pack_state(instance);
    lane->blob = outer;
    return g_byte_array_free_to_bytes(saved);
}

static void reopen(Instance *instance, GBytes *state)
{
    const OrcaOperatorKind *kind = instance->vertex->kind;

    if (kind->close != NULL)
        kind->close(&instance->op);
    if (kind->state_size > 0)
        memset(instance->op.state, 0, kind->state_size);
    if (instance->timers != NULL)
        g_array_set_size(instance->timers, 0);
    if (kind->open != NULL)
        kind->open(&instance->op);
    orca_instance_unpack(instance, state);
}

/* ---- Giving shards up ---- */

void orca_lane_revoke(OrcaLane *lane, const OrcaCommand *command)
{
    if (lane->state != ORCA_LANE_RUNNING)
        return;
    lane->revoked_in = command->generation;
    lane->paused |= command->pauses != 0;
    lane->control_due = true;
}

static gboolean is_moving(const OrcaLane *lane, uint32_t first_shard, uint32_t shard)
{
    return first_shard != ORCA_NO_INDEX &&
           orca_lane_route(lane)->shards[first_shard + shard].owner == ORCA_NO_INDEX;
}

static gboolean tuple_moves(const OrcaLane *lane, const OrcaVertex *sharded, const OrcaTuple *tuple)
{
    return is_moving(lane, sharded->first_shard, orca_tuple_shard(tuple, sharded));
}

/* Shared state is copied, for replicas that are new. */
static void give_up_state(Instance *instance)
{
    OrcaLane *lane = instance->lane;
    g_autoptr(GBytes) saved = save_state(instance);
    GByteArray *kept = g_byte_array_new();
    size_t at = 0;

    for (const OrcaChunk *chunk; (chunk = orca_blob_next(saved, &at)) != NULL;) {
        gboolean moves =
            chunk->rule == ORCA_CHUNK_OWNED &&
            is_moving(lane, orca_shards_find(lane->graph, lane->config.unit, chunk->shard_count),
                      chunk->shard);

        if (moves || chunk->rule == ORCA_CHUNK_SHARED)
            orca_blob_copy(lane->blob, chunk);
        if (!moves)
            orca_blob_copy(kept, chunk);
    }

    g_autoptr(GBytes) state = g_byte_array_free_to_bytes(kept);
    if (g_bytes_get_size(state) < g_bytes_get_size(saved))
        reopen(instance, state);
}

/* They go with their shard, so that they still leave before the later tuples of their key. */
static void give_up_unsent(Instance *instance, const OrcaVertex *sharded, Outlet *outlet)
{
    Fifo all = outlet->outbox;
    const OrcaTuple *tuple = (const OrcaTuple *)all.head;

    outlet->outbox = (Fifo){0};
    for (uint32_t i = 0; i < all.count; i++, tuple = tuple_after(tuple)) {
        if (tuple_moves(instance->lane, sharded, tuple))
            orca_instance_pack_tuple(instance, outlet->fan, 0, tuple);
        else
            tuple_copy(fifo_push(&outlet->outbox, tuple->length), tuple);
    }
    fifo_clear(&all);
    outlet->ready = outlet->outbox.count;
    outlet->barrier = 0;
    orca_outlet_update(outlet);
    orca_outlet_schedule_flush(outlet);
}

static void give_up_queued(Instance *instance)
{
    Fifo all = instance->queue;
    const Queued *queued = (const Queued *)all.head;

    instance->queue = (Fifo){0};
    for (uint32_t i = 0; i < all.count; i++, queued = queued_after(queued)) {
        queued->inlet->held--;
        if (!tuple_moves(instance->lane, instance->vertex, &queued->tuple)) {
            inlet_enqueue(queued->inlet, &queued->tuple);
            continue;
        }
        orca_instance_pack_tuple(instance, NULL, queued->inlet->port, &queued->tuple);
        instance->restored -= queued->inlet->restored ? 1 : 0;
    }
    fifo_clear(&all);
    orca_instance_schedule_inlet_flushes(instance);
}

static void give_up_tuples(Instance *instance)
{
    const OrcaVertex *sharded = orca_instance_sharded_caller(instance);

    FOR_EACH_OUTLET (outlet, instance) {
        if (sharded != NULL && outlet->outbox.count > 0)
            give_up_unsent(instance, sharded, outlet);
    }
    if (instance->vertex->keyed)
        give_up_queued(instance);
}

gboolean orca_lane_give_up_shards(OrcaLane *lane)
{
    FOR_EACH_IN (const Instance, instance, lane->instances, lane->count) {
        if (instance->vertex->keyed && !orca_instance_senders_have_seen(instance, lane->revoked_in))
            return FALSE;
    }

    lane->revoked_in = 0;
    lane->blob = g_byte_array_new();
    for (uint32_t i = 0; i < lane->count; i++)
        give_up_tuples(&lane->instances[i]);
    for (uint32_t i = lane->count; i-- > 0;)
        give_up_state(&lane->instances[i]);

    g_autoptr(GBytes) blob = g_byte_array_free_to_bytes(g_steal_pointer(&lane->blob));
    lane->config.hooks->revoked(lane->config.world, blob);
    return TRUE;
}

/* ---- Taking shards ---- */

static gboolean has_state_for(const Instance *instance, GBytes *blob)
{
    size_t at = 0;

    for (const OrcaChunk *chunk; (chunk = orca_blob_next(blob, &at)) != NULL;) {
        if (chunk->tag == instance->index && chunk->tuples == 0)
            return TRUE;
    }
    return FALSE;
}

/* One that has ended may be given more, so it ends again. A reader has read its own input, and only
 * has to say so in the new generation. */
static void reactivate(Instance *instance, GBytes *blob)
{
    const OrcaVertex *vertex = instance->vertex;
    gboolean reads = vertex->kind->role == ORCA_ROLE_READER;
    gboolean reopens = has_state_for(instance, blob) ||
                       (instance->finished && !reads && vertex->kind->save != NULL);
    g_autoptr(GBytes) state = reopens ? save_state(instance) : NULL;

    instance->ended = false;
    instance->finished &= reads;
    instance->feed_ready = vertex->feed != NULL;
    FOR_EACH (const InputGate, gate, instance->gates)
        instance->exhausted &= !gate->local;
    instance->exhausted &= vertex->feed == NULL;
    FOR_EACH_OUTLET (outlet, instance)
        outlet->final_due = false;
    if (reopens)
        reopen(instance, state);
}

/* What comes with a shard is older than what its senders have sent here since. */
static void take_in(Instance *instance, GBytes *blob)
{
    Fifo later = instance->queue;
    const Queued *queued = (const Queued *)later.head;

    instance->queue = (Fifo){0};
    orca_instance_unpack(instance, blob);
    for (uint32_t i = 0; i < later.count; i++, queued = queued_after(queued)) {
        queued->inlet->held--;
        inlet_enqueue(queued->inlet, &queued->tuple);
    }
    fifo_clear(&later);
}

void orca_lane_assign(OrcaLane *lane, int64_t now_ns, const OrcaCommand *command, GBytes *blob)
{
    lane->generation = command->generation;
    lane->paused = false;
    lane->control_due = true;
    lane->config.parallelism = orca_lane_route(lane)->senders;
    lane->now_ns = now_ns;
    for (uint32_t i = lane->count; i-- > 0;) {
        lane->instances[i].info.parallelism = command->parallelism;
        if (lane->failure == NULL)
            reactivate(&lane->instances[i], blob);
    }
    orca_lane_rewire(lane, now_ns);
    for (uint32_t i = 0; i < lane->count; i++)
        take_in(&lane->instances[i], blob);
    if (!lane->in_step)
        orca_lane_end(lane, now_ns);
}
