/* A completed checkpoint: every operator's state and every source's offsets at one consistent cut,
 * as one checksummed run of bytes. It names operators, not PEs or hosts, so a job can start from it
 * on any site, with any fusion and parallelism. */
#pragma once

#include "orca/model/graph.h"

/* What one replica of one operator had: a state blob whose chunks are all that operator's. */
typedef struct {
    uint32_t vertex;
    uint32_t replica;
    uint32_t parallelism;
    GBytes *blob;
} OrcaReplicaState;

typedef struct {
    uint32_t number;   /* from 1; it goes on counting in a job that starts from it */
    int64_t taken_ns;  /* when its barriers were first sent */
    uint64_t bytes;    /* what it costs to move: the stated `state` where that is more */
    int64_t origin_ns; /* when the first of the jobs that it descends from was submitted, */
    char *origin;      /* and its name; these two decide what the sources' logs hold */
    GVariant *operators;
} OrcaCheckpoint;

/* Packs it and adds the checksum. `states` are of OrcaReplicaState, in any order; a replica with
 * none has no state. `head->operators` is not used. */
GBytes *orca_checkpoint_seal(const OrcaCheckpoint *head, const OrcaGraph *graph, GArray *states);

/* Number 0, with no state: a job that starts from it reads the logs of `origin` from their start.
 */
GBytes *orca_checkpoint_of_beginning(const char *origin, int64_t origin_ns);

/* NULL if it is torn, or is no checkpoint. Any bytes are safe to give it. */
OrcaCheckpoint *orca_checkpoint_open(GBytes *sealed, GError **error);
void orca_checkpoint_free(OrcaCheckpoint *checkpoint);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OrcaCheckpoint, orca_checkpoint_free)

/* Whether the graph has a place for all of its state, in the same key groups and partitions. */
gboolean orca_checkpoint_fits(const OrcaCheckpoint *checkpoint, const OrcaGraph *graph,
                              GError **error);

/* One state blob for each replica of a unit. Every partition of its sources has an offset in them,
 * 0 if the checkpoint has none. A NULL `checkpoint` stands for the job's beginning. */
void orca_checkpoint_repartition(const OrcaCheckpoint *checkpoint, const OrcaGraph *graph,
                                 uint32_t unit, GBytes **outputs, uint32_t parallelism);

/* What one replica's snapshot of `size` bytes costs to move. */
static inline uint64_t orca_snapshot_bytes(const OrcaVertex *vertex, uint32_t parallelism,
                                           uint64_t size)
{
    return MAX(size, (uint64_t)(vertex->state_bytes / parallelism));
}

/* ---- Chunks that are not an operator's own state. A tag is its kind plus the vertex. ---- */

#define ORCA_TAG_OFFSET (UINT32_C(1) << 28)    /* a uint64_t: the next to read; shard: partition */
#define ORCA_TAG_OUTPUT (UINT32_C(2) << 28)    /* an OrcaOutput */
#define ORCA_TAG_DELIVERED (UINT32_C(3) << 28) /* a uint64_t: what a sink took since its last */
#define ORCA_TAG_UNREAD (UINT32_C(4) << 28)    /* an int64_t: when its oldest backlog was due */
#define ORCA_TAG_MODELLED (UINT32_C(9) << 28)  /* an OrcaModelledBytes */
#define ORCA_TAG_KIND_MASK (UINT32_C(15) << 28)

void orca_blob_add_offset(GByteArray *blob, uint32_t vertex, uint32_t partition,
                          uint32_t partitions, uint64_t offset);
void orca_blob_add_delivered(GByteArray *blob, uint32_t vertex, uint64_t tuples);

/* Only the sources of a pair add this, and only with a backlog. */
void orca_blob_add_unread(GByteArray *blob, uint32_t vertex, int64_t due_ns);

/* What a snapshot stands for but does not hold, in an engine that moves no tuples. */
typedef struct {
    uint64_t state;
    uint64_t output;
} OrcaModelledBytes;

void orca_blob_add_modelled(GByteArray *blob, uint32_t vertex, OrcaModelledBytes bytes);

/* The next offset of a source, from `*at`, which starts at 0. FALSE at the end. */
gboolean orca_blob_next_offset(GBytes *blob, size_t *at, uint32_t vertex, uint32_t *partition,
                               uint64_t *offset);

/* What a sink has written to a file and that waits for a checkpoint. */
typedef struct {
    const char *path;
    const void *header; /* goes first in an empty file */
    size_t header_size;
    const void *rows;
    size_t rows_size;
} OrcaOutput;

void orca_blob_add_output(GByteArray *blob, uint32_t vertex, const OrcaOutput *output);

/* As for offsets. `output` points into the state blob. */
gboolean orca_blob_next_output(GBytes *blob, size_t *at, OrcaOutput *output);

/* ---- Blanking overwrites operators' state and sinks' rows, and keeps all sizes and offsets. What
 * is blank compresses to nearly nothing, and a site that is given it decides as before. ---- */

/* `data` need not be aligned. */
void orca_blob_blank(void *data, size_t size);
void orca_checkpoint_blank(void *sealed, size_t size);
gboolean orca_blob_is_blank(GBytes *blob);
