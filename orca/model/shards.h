/* Who owns a unit's shards (its partitions and key groups) where they move one by one. */
#pragma once

#include "orca/model/graph.h"

/* A unit has an array of them, in which each operator's begin at its `first_shard`. */
typedef struct {
    uint32_t owner;   /* a replica; ORCA_NO_INDEX while it moves, or while none runs */
    uint32_t stalled; /* a fault keeps this partition from being read */
} OrcaShard;

/* Where the shards begin of the unit's first operator that has `count` of them; ORCA_NO_INDEX if
 * none has. Operators with equally many have the same owners. */
uint32_t orca_shards_find(const OrcaGraph *graph, uint32_t unit, uint32_t count);

/* Shares `count` shards evenly among `replicas`, which are ascending and not empty, so that as few
 * as possible change owner. Every present owner has to be among them. */
void orca_shards_balance(const OrcaShard *shards, uint32_t count, const uint32_t *replicas,
                         uint32_t replica_count, uint32_t *owners);
