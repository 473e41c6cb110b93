/* What a retiring PE hands to its successors: its state and the tuples that it still holds.
 *
 * A state blob is a run of chunks. Only the PE engine knows what is in a chunk; its header tells
 * the site which replica is to get it. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
    ORCA_CHUNK_OWNED,       /* to orca_owner(shard, shard_count, parallelism) */
    ORCA_CHUNK_ROUND_ROBIN, /* to any one replica */
    ORCA_CHUNK_SHARED,      /* to all; only the first state blob that has such chunks is used */
} OrcaChunkRule;

/* Followed by `size` bytes, padded to a multiple of 8. */
typedef struct {
    uint32_t rule;
    uint32_t shard;
    uint32_t shard_count;
    uint32_t tuples; /* that it holds, for the books; none in a shared chunk */
    uint32_t size;
    uint32_t tag; /* the PE engine's own */
} OrcaChunk;

/* Returns where to write the chunk's `size` bytes, valid until `blob` next grows. */
void *orca_blob_add(GByteArray *blob, const OrcaChunk *chunk);

/* Adds a chunk of another state blob, with its contents. */
void orca_blob_copy(GByteArray *blob, const OrcaChunk *chunk);

/* Start with `*offset` at 0. NULL at the end, or at a chunk that is cut off or makes no sense. */
const OrcaChunk *orca_blob_next(GBytes *blob, size_t *offset);

/* `blob` may be NULL. */
uint64_t orca_blob_tuples(GBytes *blob);

/* Divides the chunks of `count` state blobs, any of them NULL, among `parallelism` new ones, in
 * order. */
void orca_blobs_repartition(GBytes *const *blobs, uint32_t count, GBytes **outputs,
                            uint32_t parallelism);
