/* Writes, walks and repartitions state blobs. */
#include "orca/model/state_blob.h"

#include <string.h>

#include "base/error.h"
#include "orca/model/graph.h"

static size_t padded_size(const OrcaChunk *chunk)
{
    return sizeof *chunk + (((size_t)chunk->size + 7) & ~(size_t)7);
}

void *orca_blob_add(GByteArray *blob, const OrcaChunk *chunk)
{
    size_t start = blob->len;
    size_t size = padded_size(chunk);

    ORCA_CHECK(start + size <= G_MAXUINT);
    g_byte_array_set_size(blob, (guint)(start + size));
    memset(blob->data + start, 0, size);
    memcpy(blob->data + start, chunk, sizeof *chunk);
    return blob->data + start + sizeof *chunk;
}

const OrcaChunk *orca_blob_next(GBytes *blob, size_t *offset)
{
    size_t size = 0;
    const uint8_t *data = blob != NULL ? g_bytes_get_data(blob, &size) : NULL;

    if (data == NULL || size - *offset < sizeof(OrcaChunk))
        return NULL;

    const OrcaChunk *chunk = (const OrcaChunk *)(data + *offset);
    if (size - *offset < padded_size(chunk) || chunk->rule > ORCA_CHUNK_SHARED ||
        (chunk->rule == ORCA_CHUNK_OWNED && chunk->shard >= chunk->shard_count))
        return NULL;
    *offset += padded_size(chunk);
    return chunk;
}

uint64_t orca_blob_tuples(GBytes *blob)
{
    uint64_t tuples = 0;
    size_t offset = 0;

    for (const OrcaChunk *chunk; (chunk = orca_blob_next(blob, &offset)) != NULL;)
        tuples += chunk->tuples;
    return tuples;
}

void orca_blob_copy(GByteArray *blob, const OrcaChunk *chunk)
{
    memcpy(orca_blob_add(blob, chunk), chunk + 1, chunk->size);
}

void orca_blobs_repartition(GBytes *const *blobs, uint32_t count, GBytes **outputs,
                            uint32_t parallelism)
{
    ORCA_CHECK(parallelism > 0);

    g_autofree GByteArray **arrays = g_new(GByteArray *, parallelism);
    uint32_t shared_from = UINT32_MAX;
    uint32_t turn = 0;

    for (uint32_t replica = 0; replica < parallelism; replica++)
        arrays[replica] = g_byte_array_new();

    for (uint32_t i = 0; i < count; i++) {
        size_t offset = 0;
        for (const OrcaChunk *chunk; (chunk = orca_blob_next(blobs[i], &offset)) != NULL;) {
            if (chunk->rule == ORCA_CHUNK_OWNED) {
                orca_blob_copy(arrays[orca_owner(chunk->shard, chunk->shard_count, parallelism)],
                               chunk);
            } else if (chunk->rule == ORCA_CHUNK_ROUND_ROBIN) {
                orca_blob_copy(arrays[turn++ % parallelism], chunk);
            } else if (shared_from >= i) {
                shared_from = i;
                for (uint32_t replica = 0; replica < parallelism; replica++)
                    orca_blob_copy(arrays[replica], chunk);
            }
        }
    }

    for (uint32_t replica = 0; replica < parallelism; replica++)
        outputs[replica] = g_byte_array_free_to_bytes(arrays[replica]);
}
