/* What a retiring PE hands to its successors: its state and the tuples that it still holds.
 *
 * A parcel is a run of pieces. Only the PE engine knows what is in a piece; its header tells the
 * site which replica is to get it. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
    ORCA_CHUNK_OWNED,       /* to orca_owner(slot, slots, parallelism) */
    ORCA_CHUNK_ROUND_ROBIN, /* to any one replica */
    ORCA_CHUNK_SHARED,      /* to all; only the first parcel that has such pieces is heeded */
} OrcaChunkRule;

/* Followed by `size` bytes, padded to a multiple of 8. */
typedef struct {
    uint32_t rule;
    uint32_t slot;
    uint32_t slots;
    uint32_t tuples; /* that it holds, for the books; none in a shared piece */
    uint32_t size;
    uint32_t tag; /* the PE engine's own */
} OrcaChunk;

/* Returns where to write the piece's `size` bytes, valid until `parcel` next grows. */
void *orca_blob_add(GByteArray *blob, const OrcaChunk *piece);

/* Start with `*offset` at 0. NULL at the end, or at a piece that is cut off or makes no sense. */
const OrcaChunk *orca_blob_next(GBytes *blob, size_t *offset);

/* `parcel` may be NULL. */
uint64_t orca_blob_tuples(GBytes *blob);

/* Deals the pieces of `count` parcels, any of them NULL, to `parallelism` new ones, in order. */
void orca_blobs_repartition(GBytes *const *blobs, uint32_t count, GBytes **dealt,
                            uint32_t parallelism);
