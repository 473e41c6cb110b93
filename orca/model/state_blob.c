/* Writes, walks and deals parcels. */
#include "orca/model/state_blob.h"

#include <string.h>

#include "base/error.h"
#include "orca/model/graph.h"

static size_t padded_size(const OrcaChunk *piece)
{
    return sizeof *piece + (((size_t)piece->size + 7) & ~(size_t)7);
}

void *orca_blob_add(GByteArray *blob, const OrcaChunk *piece)
{
    size_t start = blob->len;
    size_t size = padded_size(piece);

    ORCA_CHECK(start + size <= G_MAXUINT);
    g_byte_array_set_size(blob, (guint)(start + size));
    memset(blob->data + start, 0, size);
    memcpy(blob->data + start, piece, sizeof *piece);
    return blob->data + start + sizeof *piece;
}

const OrcaChunk *orca_blob_next(GBytes *blob, size_t *offset)
{
    size_t size = 0;
    const uint8_t *data = blob != NULL ? g_bytes_get_data(blob, &size) : NULL;

    if (data == NULL || size - *offset < sizeof(OrcaChunk))
        return NULL;

    const OrcaChunk *piece = (const OrcaChunk *)(data + *offset);
    if (size - *offset < padded_size(piece) || piece->rule > ORCA_CHUNK_SHARED ||
        (piece->rule == ORCA_CHUNK_OWNED && piece->slot >= piece->slots))
        return NULL;
    *offset += padded_size(piece);
    return piece;
}

uint64_t orca_blob_tuples(GBytes *blob)
{
    uint64_t tuples = 0;
    size_t offset = 0;

    for (const OrcaChunk *piece; (piece = orca_blob_next(blob, &offset)) != NULL;)
        tuples += piece->tuples;
    return tuples;
}

static void hand_to(GByteArray *hand, const OrcaChunk *piece)
{
    memcpy(orca_blob_add(hand, piece), piece + 1, piece->size);
}

void orca_blobs_repartition(GBytes *const *blobs, uint32_t count, GBytes **dealt,
                            uint32_t parallelism)
{
    ORCA_CHECK(parallelism > 0);

    g_autofree GByteArray **hands = g_new(GByteArray *, parallelism);
    uint32_t sharer = UINT32_MAX;
    uint32_t turn = 0;

    for (uint32_t replica = 0; replica < parallelism; replica++)
        hands[replica] = g_byte_array_new();

    for (uint32_t i = 0; i < count; i++) {
        size_t offset = 0;
        for (const OrcaChunk *piece; (piece = orca_blob_next(blobs[i], &offset)) != NULL;) {
            if (piece->rule == ORCA_CHUNK_OWNED) {
                hand_to(hands[orca_owner(piece->slot, piece->slots, parallelism)], piece);
            } else if (piece->rule == ORCA_CHUNK_ROUND_ROBIN) {
                hand_to(hands[turn++ % parallelism], piece);
            } else if (sharer >= i) {
                sharer = i;
                for (uint32_t replica = 0; replica < parallelism; replica++)
                    hand_to(hands[replica], piece);
            }
        }
    }

    for (uint32_t replica = 0; replica < parallelism; replica++)
        dealt[replica] = g_byte_array_free_to_bytes(hands[replica]);
}
