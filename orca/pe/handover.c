/* Packs a retired lane's state and tuples into a state blob, and unpacks them in its successors. */
#include "orca/model/state_blob.h"
#include "orca/pe/state.h"

typedef enum {
    CONTENT_KEYED_STATE,
    CONTENT_SHARED_STATE,
    CONTENT_QUEUED,
    CONTENT_UNSENT,
} Content;

/* What follows a chunk's header, whose tag is the vertex. The state or the tuple comes next. */
typedef struct {
    uint64_t key;
    uint32_t content;
    uint32_t port_or_edge; /* of a queued tuple; of an unsent one */
    uint32_t site;         /* where an unsent tuple is going */
    uint32_t job;
    uint32_t vertex;
    uint32_t unused;
} ChunkPrefix;

/* The operator whose keys decide which replica of the unit gets what; or NULL. */
static const OrcaVertex *keyed_vertex(const Instance *instance)
{
    const OrcaGraph *graph = instance->lane->graph;
    const OrcaUnit *unit = &graph->units[instance->vertex->unit];

    if (instance->vertex->keyed && instance->gates->len > 0)
        return instance->vertex;
    for (uint32_t i = 0; i < unit->vertex_count; i++)
        if (graph->vertices[unit->vertices[i]].keyed)
            return &graph->vertices[unit->vertices[i]];
    return NULL;
}

static OrcaChunk owned_by(uint64_t number, uint32_t shard_count)
{
    shard_count = MAX(1, shard_count);
    return (OrcaChunk){.rule = ORCA_CHUNK_OWNED,
                       .shard = (uint32_t)(number % shard_count),
                       .shard_count = shard_count};
}

static OrcaChunk owned_by_key(uint64_t key, uint32_t groups)
{
    groups = MAX(1, groups);
    return owned_by(keys_group(key, groups, keys_stride(groups)), groups);
}

static void add_chunk(const Instance *instance, OrcaChunk chunk, const ChunkPrefix *prefix,
                      const void *data, size_t size)
{
    chunk.tag = instance->index;
    chunk.size = (uint32_t)(sizeof *prefix + size);

    ChunkPrefix *room = orca_blob_add(instance->lane->blob, &chunk);
    *room = *prefix;
    if (size > 0)
        memcpy(room + 1, data, size);
}

void orca_instance_save(OrcaOperator *op, const uint64_t *key, const void *data, size_t size)
{
    Instance *instance = (Instance *)op;

    if (instance->lane->blob == NULL) {
        orca_instance_fail(instance, "it saves state outside save(); do it there");
    } else if (key == NULL) {
        add_chunk(instance, (OrcaChunk){.rule = ORCA_CHUNK_SHARED},
                  &(ChunkPrefix){.content = CONTENT_SHARED_STATE}, data, size);
    } else if (!instance->finished) {
        /* A successor finishes again, and must not emit the same state a second time. */
        const OrcaVertex *keyed = keyed_vertex(instance);

        add_chunk(instance,
                  owned_by_key(*key, (keyed != NULL ? keyed : instance->vertex)->key_groups),
                  &(ChunkPrefix){.key = *key, .content = CONTENT_KEYED_STATE}, data, size);
    }
}

const OrcaVertex *orca_instance_sharded_caller(const Instance *instance)
{
    FOR_EACH (const Instance, caller, instance->callers) {
        if (orca_shard_count(caller->vertex) > 0)
            return caller->vertex;
    }
    return NULL;
}

uint32_t orca_tuple_shard(const OrcaTuple *tuple, const OrcaVertex *sharded)
{
    uint32_t count = orca_shard_count(sharded);

    if (sharded->feed != NULL && !sharded->feed->by_key)
        return (uint32_t)(tuple->serial % count);
    return keys_group(tuple->key, count, keys_stride(count));
}

/* A tuple goes to the replica that will get the later tuples of its key, or of its partition. */
void orca_instance_pack_tuple(const Instance *instance, const FanOut *edge, uint32_t port,
                              const OrcaTuple *tuple)
{
    const OrcaVertex *first = instance->lane->instances[0].vertex;
    const OrcaVertex *sharded =
        instance->lane->generation != 0 ? orca_instance_sharded_caller(instance) : NULL;
    ChunkPrefix prefix = {.content = CONTENT_QUEUED, .port_or_edge = port};
    OrcaChunk chunk = {.rule = ORCA_CHUNK_ROUND_ROBIN};

    if (sharded == NULL)
        sharded = keyed_vertex(instance);
    if (sharded == NULL && first->feed != NULL)
        sharded = first;
    if (sharded != NULL)
        chunk = owned_by(orca_tuple_shard(tuple, sharded), orca_shard_count(sharded));
    if (edge != NULL)
        prefix =
            (ChunkPrefix){0, CONTENT_UNSENT, edge->edge, edge->site, edge->job, edge->vertex, 0};
    chunk.tuples = 1;
    add_chunk(instance, chunk, &prefix, tuple, tuple->length);
    instance->lane->config.books->packed++;
}

void orca_instance_pack_state(Instance *instance)
{
    if (instance->opened && instance->vertex->kind->save != NULL)
        instance->vertex->kind->save(&instance->op);
}

static void pack_instance(Instance *instance)
{
    orca_instance_pack_state(instance);
    orca_instance_pack_output(instance, instance->lane->blob);

    FOR_EACH_OUTLET (outlet, instance) {
        const OrcaTuple *tuple = (const OrcaTuple *)outlet->outbox.head;

        for (uint32_t i = 0; i < outlet->outbox.count; i++, tuple = tuple_after(tuple))
            orca_instance_pack_tuple(instance, outlet->fan, 0, tuple);
        fifo_clear(&outlet->outbox);
        outlet->ready = 0;
    }

    const Queued *queued = (const Queued *)instance->queue.head;
    for (uint32_t i = 0; i < instance->queue.count; i++, queued = queued_after(queued))
        orca_instance_pack_tuple(instance, NULL, queued->inlet->port, &queued->tuple);
    fifo_clear(&instance->queue);
}

void orca_lane_pack(OrcaLane *lane, GByteArray *blob)
{
    lane->blob = blob;
    for (uint32_t i = 0; i < lane->count; i++)
        pack_instance(&lane->instances[i]);
    lane->blob = NULL;
}

static gboolean restore_queued(Instance *instance, const ChunkPrefix *prefix, size_t size)
{
    const OrcaTuple *tuple = (const OrcaTuple *)(prefix + 1);
    uint32_t ports = instance->vertex->input_count;

    if (prefix->port_or_edge >= ports ||
        !orca_tuple_is_valid(tuple, size, orca_instance_input(instance, prefix->port_or_edge)))
        return FALSE;
    if (instance->restored_inlets == NULL) {
        instance->restored_inlets = g_new(Inlet, ports);
        for (uint32_t port = 0; port < ports; port++)
            instance->restored_inlets[port] = (Inlet){
                .owner = instance, .queue = &instance->queue, .port = port, .restored = true};
    }
    ORCA_CHECK(instance->restored_inlets[prefix->port_or_edge].queue != NULL);
    inlet_enqueue(&instance->restored_inlets[prefix->port_or_edge], tuple);
    instance->restored++;
    return TRUE;
}

static gboolean restore_unsent(Instance *instance, const ChunkPrefix *prefix, size_t size)
{
    const OrcaTuple *tuple = (const OrcaTuple *)(prefix + 1);
    FanOut *fan = orca_instance_fan(instance, prefix->port_or_edge, prefix->site, prefix->job,
                                    prefix->vertex);

    if (fan == NULL ||
        !orca_tuple_is_valid(tuple, size, &fan->graph->vertices[fan->vertex].inputs[fan->port]))
        return FALSE;
    outlet_append(instance->lane, fan_choose(fan, tuple->key), tuple);
    return TRUE;
}

static void unpack_chunk(Instance *instance, const ChunkPrefix *prefix, size_t size)
{
    OrcaLane *lane = instance->lane;
    const OrcaOperatorKind *kind = instance->vertex->kind;

    if (prefix->content == CONTENT_QUEUED || prefix->content == CONTENT_UNSENT) {
        gboolean kept = prefix->content == CONTENT_QUEUED ? restore_queued(instance, prefix, size)
                                                          : restore_unsent(instance, prefix, size);

        lane->config.books->unpacked++;
        lane->config.books->lost += kept ? 0 : 1;
    } else if (kind->restore != NULL && lane->failure == NULL) {
        kind->restore(&instance->op, prefix->content == CONTENT_KEYED_STATE ? &prefix->key : NULL,
                      prefix + 1, size);
    }
}

void orca_instance_unpack(Instance *instance, GBytes *blob)
{
    size_t offset = 0;

    for (const OrcaChunk *chunk; (chunk = orca_blob_next(blob, &offset)) != NULL;) {
        if (chunk->tag == instance->index && chunk->size >= sizeof(ChunkPrefix))
            unpack_chunk(instance, (const ChunkPrefix *)(chunk + 1),
                         chunk->size - sizeof(ChunkPrefix));
    }
}

void orca_lane_unpack(OrcaLane *lane, GBytes *blob)
{
    size_t offset = 0;

    for (const OrcaChunk *chunk; (chunk = orca_blob_next(blob, &offset)) != NULL;) {
        Instance *instance = orca_lane_instance(lane, chunk->tag);

        if (instance != NULL && chunk->size >= sizeof(ChunkPrefix))
            unpack_chunk(instance, (const ChunkPrefix *)(chunk + 1),
                         chunk->size - sizeof(ChunkPrefix));
    }
}
