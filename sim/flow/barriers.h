/* A checkpoint under way, and where its barriers are. */
#pragma once

#include "sim/flow/state.h"

typedef enum {
    BARRIER_UPSTREAM,
    BARRIER_QUEUED,
    BARRIER_SNAPSHOT,
    BARRIER_PASSED,
} FlowBarrierPhase;

/* At one operator. */
typedef struct {
    FlowBarrierPhase phase;
    double position; /* in its stage's stream */
    int64_t until_ns;
    gboolean in_part; /* it has left some replicas */
    GHashTable *left; /* those, as a set of FlowPe; NULL until the first */
    double late_s;    /* the time in queues that chance builds, so far */
} FlowBarrier;

struct FlowCheckpoint {
    uint32_t number;
    int64_t wake_ns;
    FlowBarrier *barriers; /* by vertex */
    gboolean *ahead;       /* by edge: a barrier has come over it, and waits for others */
    uint32_t *first_parts; /* by unit */
    GArray *parts;
    guint parts_due;
};

typedef enum {
    FLOW_AHEAD_NONE,
    FLOW_AHEAD_SOME,
    FLOW_AHEAD_ALL,
} FlowAhead;

/* Which of a stage's replicas have sent their barrier over an edge, while its receiver waits for
 * others. Those that are down or hang do not count. */
FlowAhead flow_barrier_ahead(const FlowStage *stage, uint32_t edge);
gboolean flow_barrier_has_left(const FlowStage *stage, const FlowWorker *worker);
/* The tuples that a replica may take before it has to wait for its checkpoint; or INFINITY. */
double flow_barrier_distance(const FlowStage *stage, const FlowWorker *worker);
/* Has the checkpoints of a region move on at once, if a replica waits for that. */
void flow_barriers_notice(const FlowRegion *region);
/* Lets it leave the replicas that are ready. TRUE if all of them are. */
gboolean flow_barrier_leave(const FlowVertex *vertex, FlowBarrier *barrier);
/* How much longer it takes, for the short queues that chance builds. */
double flow_barrier_chance_wait_s(const FlowVertex *vertex);
/* Begins and ends the alignments that follow from where the barriers are now. */
void flow_barriers_align(FlowJob *job);
