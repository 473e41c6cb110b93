/* The two ways in which flows share something scarce: by all slowing down (pools), and by a cap on
 * their rates (limits). */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct FlowJob FlowJob;
typedef struct FlowStage FlowStage;

/* Damps a search for a fixed point that overshoots. A zeroed one is ready for use. */
typedef struct {
    double last_move;
    double share;
} FlowDamping;

/* The share of `move` to make. */
double flow_damping(FlowDamping *damping, double move);

/* ---- Pools: a host's cores, or a service's servers ---- */

typedef struct {
    uint32_t servers;
    GPtrArray *claims; /* of FlowClaim; NULL until the first */
    uint64_t visit;    /* for whoever lists pools without repeats */
    FlowDamping damping;
} FlowPool;

/* One thread's use of a pool. */
typedef struct {
    FlowPool *pool; /* NULL if it uses none */
    FlowJob *job;
    double active;  /* the share of time in which it wants a server */
    double stretch; /* how many times as long its work takes as it would alone */
    double fair;    /* the stretch that flow_pool_find_stretches() last found */
} FlowClaim;

void flow_pool_join(FlowPool *pool, FlowClaim *claim, FlowJob *job);
void flow_pool_leave(FlowClaim *claim);
void flow_pool_clear(FlowPool *pool);

static inline gboolean flow_pool_is_crowded(const FlowPool *pool)
{
    return pool->claims != NULL && pool->claims->len > pool->servers;
}

/* Sets each claim's `fair`, from how active all of them are at their present stretches. */
void flow_pool_find_stretches(FlowPool *pool);

/* ---- Limits: a full queue, a thread with several queues, or a host's network link ---- */

typedef struct {
    double capacity;
    GPtrArray *uses; /* of FlowUse; NULL until the first */
    uint64_t visit;

    /* The search for the level at which the uses are cut off. */
    double level; /* of the capacity, per unit of weight */
    FlowDamping damping;
} FlowLimit;

/* One stage's use of a limit. Rates are the stage's tuples per second. */
typedef struct {
    FlowLimit *limit;
    FlowStage *stage;
    double amount;  /* of the capacity, per tuple */
    double weight;  /* uses that want more than they get have shares in proportion to this */
    double demand;  /* the rate it would have but for this limit */
    double allowed; /* the rate that its stage is held to */
} FlowUse;

void flow_limit_join(FlowLimit *limit, FlowUse *use);
void flow_limit_leave(FlowUse *use);
void flow_limit_clear(FlowLimit *limit);

/* Forgets the search. */
void flow_limit_restart(FlowLimit *limit);

/* Moves `level` towards the weighted max-min fair one. FALSE once it is there. */
gboolean flow_limit_level(FlowLimit *limit);

/* The rate that the limit's present level gives a use. */
double flow_limit_fair_rate(const FlowUse *use);
