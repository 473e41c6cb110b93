/* Seals, opens and repartitions checkpoints. */
#include "orca/model/checkpoint.h"

#include "base/error.h"
#include "orca/model/state_blob.h"

/* Per operator: its name, its key groups and partitions (0 for none), and a state blob per
 * replica. */
#define OPERATORS_TYPE "a(suuaay)"
#define BODY_TYPE "(uuxtxs" OPERATORS_TYPE ")"

enum {
    FORMAT = 1,
    DIGEST_BYTES = 32,
};

static void find_digest(const void *data, size_t size, guint8 digest[DIGEST_BYTES])
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    gsize length = DIGEST_BYTES;

    g_checksum_update(checksum, data, (gssize)size);
    g_checksum_get_digest(checksum, digest, &length);
}

static uint32_t key_groups_of(const OrcaVertex *vertex)
{
    return vertex->keyed ? vertex->key_groups : 0;
}

static uint32_t partitions_of(const OrcaVertex *vertex)
{
    return vertex->feed != NULL ? vertex->feed->partitions : 0;
}

static int compare_states(const void *left, const void *right)
{
    const OrcaReplicaState *a = left;
    const OrcaReplicaState *b = right;

    if (a->vertex != b->vertex)
        return a->vertex < b->vertex ? -1 : 1;
    return (a->replica > b->replica) - (a->replica < b->replica);
}

/* Takes the states of one operator, from `*at` on. */
static GVariant *pack_operator(const OrcaGraph *graph, const GArray *states, guint *at)
{
    ORCA_CHECK(graph != NULL);

    const OrcaReplicaState *first = &g_array_index(states, OrcaReplicaState, *at);
    const OrcaVertex *vertex = &graph->vertices[first->vertex];
    g_autoptr(GBytes) nothing = g_bytes_new(NULL, 0);
    GVariantBuilder replicas;

    g_variant_builder_init(&replicas, G_VARIANT_TYPE("aay"));
    for (uint32_t replica = 0; replica < first->parallelism; replica++) {
        const OrcaReplicaState *state =
            *at < states->len ? &g_array_index(states, OrcaReplicaState, *at) : NULL;
        gboolean own = state != NULL && state->vertex == first->vertex && state->replica == replica;

        g_variant_builder_add_value(
            &replicas,
            g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, own ? state->blob : nothing, TRUE));
        *at += own ? 1 : 0;
    }
    while (*at < states->len &&
           g_array_index(states, OrcaReplicaState, *at).vertex == first->vertex)
        ++*at;
    return g_variant_new("(suuaay)", vertex->name, key_groups_of(vertex), partitions_of(vertex),
                         &replicas);
}

GBytes *orca_checkpoint_seal(const OrcaCheckpoint *head, const OrcaGraph *graph, GArray *states)
{
    GVariantBuilder operators;

    g_array_sort(states, compare_states);
    g_variant_builder_init(&operators, G_VARIANT_TYPE(OPERATORS_TYPE));
    for (guint at = 0; at < states->len;)
        g_variant_builder_add_value(&operators, pack_operator(graph, states, &at));

    g_autoptr(GVariant) body = g_variant_ref_sink(
        g_variant_new(BODY_TYPE, (guint32)FORMAT, head->number, (gint64)head->taken_ns,
                      (guint64)head->bytes, (gint64)head->origin_ns, head->origin, &operators));
    size_t size = g_variant_get_size(body);
    guint8 *sealed = g_malloc(size + DIGEST_BYTES);

    g_variant_store(body, sealed);
    find_digest(sealed, size, sealed + size);
    return g_bytes_new_take(sealed, size + DIGEST_BYTES);
}

GBytes *orca_checkpoint_of_beginning(const char *origin, int64_t origin_ns)
{
    g_autoptr(GArray) none = g_array_new(FALSE, FALSE, sizeof(OrcaReplicaState));
    OrcaCheckpoint head = {.taken_ns = origin_ns, .origin_ns = origin_ns, .origin = (char *)origin};

    return orca_checkpoint_seal(&head, NULL, none);
}

OrcaCheckpoint *orca_checkpoint_open(GBytes *sealed, GError **error)
{
    size_t size = 0;
    const guint8 *data = g_bytes_get_data(sealed, &size);
    guint8 digest[DIGEST_BYTES];

    if (size > DIGEST_BYTES)
        find_digest(data, size - DIGEST_BYTES, digest);
    if (size <= DIGEST_BYTES || memcmp(digest, data + size - DIGEST_BYTES, DIGEST_BYTES) != 0) {
        spyhop_bad_input(error,
                         "the checkpoint is torn: its checksum is wrong; use an earlier one");
        return NULL;
    }

    g_autoptr(GBytes) bytes = g_bytes_new_from_bytes(sealed, 0, size - DIGEST_BYTES);
    g_autoptr(GVariant) body =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(BODY_TYPE), bytes, FALSE));
    g_autoptr(OrcaCheckpoint) checkpoint = g_new0(OrcaCheckpoint, 1);
    guint32 format = 0;

    g_variant_get(body, "(uuxtxs@" OPERATORS_TYPE ")", &format, &checkpoint->number,
                  &checkpoint->taken_ns, &checkpoint->bytes, &checkpoint->origin_ns,
                  &checkpoint->origin, &checkpoint->operators);
    if (format == FORMAT)
        return g_steal_pointer(&checkpoint);
    spyhop_bad_input(error, "the checkpoint is of another format; use the program that took it");
    return NULL;
}

void orca_checkpoint_free(OrcaCheckpoint *checkpoint)
{
    if (checkpoint == NULL)
        return;
    g_variant_unref(checkpoint->operators);
    g_free(checkpoint->origin);
    g_free(checkpoint);
}

/* A GVariant's children point into its own bytes, so they can be changed where they are. */
void orca_checkpoint_blank(void *sealed, size_t size)
{
    g_autoptr(GBytes) aligned = g_bytes_new(sealed, size);
    g_autoptr(OrcaCheckpoint) checkpoint = orca_checkpoint_open(aligned, NULL);
    const char *start = g_bytes_get_data(aligned, NULL);

    if (checkpoint == NULL)
        return;
    for (gsize i = 0; i < g_variant_n_children(checkpoint->operators); i++) {
        g_autoptr(GVariant) replicas = NULL;

        g_variant_get_child(checkpoint->operators, i, "(suu@aay)", NULL, NULL, NULL, &replicas);
        for (gsize replica = 0; replica < g_variant_n_children(replicas); replica++) {
            g_autoptr(GVariant) blob = g_variant_get_child_value(replicas, replica);

            if (g_variant_get_size(blob) > 0)
                orca_blob_blank((char *)sealed + ((const char *)g_variant_get_data(blob) - start),
                                g_variant_get_size(blob));
        }
    }
    find_digest(sealed, size - DIGEST_BYTES, (guint8 *)sealed + size - DIGEST_BYTES);
}

gboolean orca_checkpoint_fits(const OrcaCheckpoint *checkpoint, const OrcaGraph *graph,
                              GError **error)
{
    for (gsize i = 0; i < g_variant_n_children(checkpoint->operators); i++) {
        g_autofree char *name = NULL;
        guint32 key_groups = 0;
        guint32 partitions = 0;

        g_variant_get_child(checkpoint->operators, i, "(suu@aay)", &name, &key_groups, &partitions,
                            NULL);

        uint32_t index = orca_graph_find(graph, name);
        if (index == ORCA_NO_INDEX)
            return spyhop_bad_input(error,
                                    "the checkpoint has state of an operator '%s' that '%s' does "
                                    "not have; submit the application that took it",
                                    name, graph->application);

        const OrcaVertex *vertex = &graph->vertices[index];
        gboolean groups_differ = key_groups != key_groups_of(vertex);
        if (groups_differ || partitions != partitions_of(vertex))
            return spyhop_bad_input(error,
                                    "%s:%ld: '%s' had %u %s when the checkpoint was taken; state "
                                    "as many",
                                    vertex->file, vertex->line, name,
                                    groups_differ ? key_groups : partitions,
                                    groups_differ ? "key-groups" : "partitions");
    }
    return TRUE;
}

/* Copies, so that the chunks are aligned. */
static GPtrArray *unpack_blobs(GVariant *replicas)
{
    GPtrArray *blobs = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);

    for (gsize i = 0; i < g_variant_n_children(replicas); i++) {
        g_autoptr(GVariant) blob = g_variant_get_child_value(replicas, i);

        g_ptr_array_add(blobs, g_bytes_new(g_variant_get_data(blob), g_variant_get_size(blob)));
    }
    return blobs;
}

static void add_chunks(GByteArray *array, GBytes *blob, uint32_t vertex)
{
    size_t at = 0;

    for (const OrcaChunk *chunk; (chunk = orca_blob_next(blob, &at)) != NULL;) {
        OrcaChunk renumbered = *chunk;

        renumbered.tag = (chunk->tag & ORCA_TAG_KIND_MASK) | vertex;
        memcpy(orca_blob_add(array, &renumbered), chunk + 1, chunk->size);
    }
}

/* Replicas that came and went beside each other do not own unbroken ranges of shards. */
static gboolean is_in_ranges(const GPtrArray *blobs)
{
    for (uint32_t replica = 0; replica < blobs->len; replica++) {
        size_t at = 0;

        for (const OrcaChunk *chunk; (chunk = orca_blob_next(blobs->pdata[replica], &at));) {
            if (chunk->rule == ORCA_CHUNK_OWNED &&
                orca_owner(chunk->shard, chunk->shard_count, blobs->len) != replica)
                return FALSE;
        }
    }
    return TRUE;
}

/* At the same parallelism each replica gets its own back, shared state too. */
static void repartition_operator(GVariant *replicas, uint32_t vertex, gboolean sharded,
                                 GByteArray **arrays, uint32_t parallelism)
{
    g_autoptr(GPtrArray) blobs = unpack_blobs(replicas);
    g_autofree GBytes **outputs = g_new0(GBytes *, parallelism);

    if (blobs->len != parallelism || (sharded && !is_in_ranges(blobs)))
        orca_blobs_repartition((GBytes **)blobs->pdata, blobs->len, outputs, parallelism);
    for (uint32_t replica = 0; replica < parallelism; replica++) {
        add_chunks(arrays[replica], outputs[replica] ? outputs[replica] : blobs->pdata[replica],
                   vertex);
        g_clear_pointer(&outputs[replica], g_bytes_unref);
    }
}

void orca_checkpoint_repartition(const OrcaCheckpoint *checkpoint, const OrcaGraph *graph,
                                 uint32_t unit, GBytes **outputs, uint32_t parallelism)
{
    const OrcaUnit *spec = &graph->units[unit];
    g_autofree GByteArray **arrays = g_new(GByteArray *, parallelism);
    g_autofree gboolean *known = g_new0(gboolean, graph->vertex_count);

    for (uint32_t replica = 0; replica < parallelism; replica++)
        arrays[replica] = g_byte_array_new();
    for (gsize i = 0; checkpoint != NULL && i < g_variant_n_children(checkpoint->operators); i++) {
        g_autofree char *name = NULL;
        g_autoptr(GVariant) replicas = NULL;

        g_variant_get_child(checkpoint->operators, i, "(suu@aay)", &name, NULL, NULL, &replicas);

        uint32_t vertex = orca_graph_find(graph, name);
        if (vertex != ORCA_NO_INDEX && graph->vertices[vertex].unit == unit) {
            known[vertex] = TRUE;
            repartition_operator(replicas, vertex, orca_shard_count(&graph->vertices[vertex]) > 0,
                                 arrays, parallelism);
        }
    }

    for (uint32_t i = 0; i < spec->vertex_count; i++) {
        uint32_t vertex = spec->vertices[i];
        uint32_t partitions = known[vertex] ? 0 : partitions_of(&graph->vertices[vertex]);

        for (uint32_t partition = 0; partition < partitions; partition++)
            orca_blob_add_offset(arrays[orca_owner(partition, partitions, parallelism)], vertex,
                                 partition, partitions, 0);
    }
    for (uint32_t replica = 0; replica < parallelism; replica++)
        outputs[replica] = g_byte_array_free_to_bytes(arrays[replica]);
}
