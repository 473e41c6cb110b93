/* The flow engine's state: sites, jobs, operators and their replicas. docs/flow.md explains the
 * model. A region is a set of connected jobs: it has one clock, and is solved as a whole. */
#pragma once

#include "base/each.h"
#include "base/error.h"
#include "base/quantity.h"
#include "sim/flow/model.h"
#include "sim/flow/window_state.h"
#include "world/model/costs.h"

/* The rate of a stage that costs nothing, so that draining a queue always takes some time. */
#define FLOW_TOP_RATE_PER_S 1e12

typedef struct FlowCheckpoint FlowCheckpoint;
typedef struct FlowEngine FlowEngine;

typedef struct {
    double speed;
    double slowdown;
    gboolean up;
    GPtrArray *pes; /* that are alive; NULL until the first */
    FlowPool cores;
    FlowLimit link;
    uint32_t uploads; /* parts of checkpoints that are on the link */
    double scratch;
} FlowHost;

typedef struct {
    uint32_t number;
    const OrcaPlatform *platform;
    GPtrArray *hosts;
    GPtrArray *jobs; /* by number; NULL once removed */
    GPtrArray *pes;  /* by number; NULL unless alive */
} FlowSite;

typedef struct {
    double in;
    double out;
    double busy_s;
    double cpu_s;
    double blocked_s;
} FlowCounters;

/* One replica of one operator: a subtask, in Flink's terms. */
typedef struct {
    FlowCounters total; /* at the region's clock */
    FlowCounters per_s;
    double *port_totals; /* inputs, outputs, then both as last shown; NULL with one of each */

    double cpu_each_s; /* per tuple */
    double busy_each_s;
    double out_per_in;
    double share;      /* of the operator's input */
    double mean_queue; /* the length that chance alone gives its queue */
    FlowClaim own_claim;
    FlowClaim
        *service;     /* that, or the claim of an earlier operator on the same thread and service */
    FlowModel *model; /* or NULL */
    double in_closed_windows; /* input tuples, as is the next */
    double in_at_snapshot;
    uint64_t in_reported; /* by a sink, for checkpoints to commit */

    /* Sampling noise. */
    double seen_in;   /* its input as of the last sample */
    double drift;     /* tuples by which its samples are ahead of `total` */
    double own_drift; /* the part of that which is not its share of the operator's */
    double busy_drift_s;
    double offered;
    double absorbed;  /* drift that is not part of a source's present backlog */
    GArray *readings; /* or NULL */
} FlowTask;

struct FlowPe {
    FlowJob *job;
    FlowHost *host;
    uint32_t number;
    uint32_t incarnation;
    uint32_t unit;
    uint32_t replica;
    gboolean running;
    gboolean hung;
    gboolean retiring; /* but it hangs, or waits for a dead peer */
    gboolean finished;
    gboolean paused;    /* until its next ASSIGN */
    gboolean revoked;   /* and it has yet to answer */
    uint32_t snapshots; /* that it stands still for */
    int64_t started_ns;
    uint32_t task_count;
    FlowTask *tasks; /* these two in the order of the unit's vertices */
    OrcaSample *samples;
    FlowClaim *lanes;
};

/* The place of one replica of a unit, whichever incarnation holds it. */
typedef struct {
    FlowPe *pe;      /* NULL unless one is running */
    gboolean routed; /* senders believe that it runs */
    gboolean linked; /* its peers believe that it runs or retires */
    gboolean failed; /* and has not run since */
} FlowSlot;

typedef struct {
    uint32_t parallelism;
    GArray *slots;        /* may be longer */
    uint32_t members;     /* the replicas that share its work */
    OrcaShard *shards;    /* or NULL */
    uint32_t generation;  /* 0 unless it rebalances */
    uint32_t assigned_in; /* the generation of its last ASSIGN */
} FlowUnit;

typedef struct {
    double share;   /* of its source's arrivals */
    double read_to; /* a position, if it is ahead of others in its stage; or -INFINITY */
    uint32_t stage;
} FlowPartition;

typedef struct {
    FlowVertex *importer;
    gboolean lossy;
    FlowWanStream *wan_stream; /* or NULL */
} FlowConnection;

typedef struct {
    double tuples;
    double latency_sum_s;
    double p99_s;
} FlowDeliveries;

struct FlowVertex {
    const OrcaVertex *spec;
    FlowJob *job;
    FlowUnit *unit;
    uint32_t task; /* its place in a PE's tasks */
    double cost_s;
    double cost_variance; /* over the squared mean, as is the next */
    double wait_variance;
    double wait_s;
    double time_variance; /* of the two together */

    uint32_t stage_count; /* none if all of its input comes by direct calls */
    FlowStage *stages;
    GArray *connections; /* an Export's, else NULL */

    double *selectivity; /* by output port; the mean of its replicas, as are the next two */
    double shed_share;
    double delay_s;
    double *port_shares; /* by input port */
    double bytes;        /* of a tuple */
    double rate;
    double drift;    /* while it is sampled: tuples by which its input is ahead of the even rate */
    gboolean varies; /* its selectivity depends on its rate */
    FlowStage *main_stage; /* a sink's: the one that brings it most */
    gboolean finished;
    FlowDeliveries recent; /* a sink's, since its last sample */
    double saved_bytes;    /* for each key of a pane, or each row of a sink; negative until found */

    GArray *queues;              /* of FlowQueue, by slot; NULL where it has none */
    uint32_t filled_parallelism; /* the parallelism that they were filled for */
    uint32_t *filled_owners;     /* the same by key group, where it rebalances */
    FlowQueue unowned;           /* at its senders, for key groups that are moving */

    double *group_shares;  /* of a keyed operator; NULL until they are needed */
    Keys keys;             /* those of its main source */
    gboolean aggregates;   /* it gives results by key, and so evens out their skew */
    gboolean keys_guessed; /* `group_shares` may not be what arrives */
    FlowWindow window;

    gboolean selects;          /* it passes tuples on or not by what they hold, as a Filter does */
    gboolean behind_selection; /* downstream of that or of a choice of ports, in its own job */
    gboolean behind_import;
    gboolean behind_sources;  /* more than one */
    const FlowVertex *source; /* one of those upstream in its job; or NULL */
    gboolean lacks_examples;
    gboolean making_examples;   /* so that a circle of imports ends */
    uint32_t compared_replicas; /* how many; or 0 */
    gboolean replicas_differ;
    gboolean compared_samples;
    gboolean samples_differ;
    gboolean compared_sources;
    gboolean sources_differ; /* in what it passes on of them */
    gboolean drifts;         /* it treats early examples differently from late ones */
    GBytes *state; /* shared state in which it treats the examples of later operators; or NULL */
    GHashTable *selectivities; /* what the examples showed, by shared state */

    Spike *spikes;
    FlowArrivals arrivals; /* these of a source */
    FlowPartition *partitions;
    double first_position;  /* at which its log was opened from its end; else 0 */
    FlowArrivals expired;   /* a cursor at the end of its retention */
    FlowArrivals beginning; /* a cursor that stays at the start */
    FlowScatter scatter;
};

struct FlowJob {
    FlowEngine *engine;
    FlowSite *site;
    FlowRegion *region;
    char *name;
    OrcaGraph *graph;
    FlowVertex *vertices;
    FlowUnit *units;
    gboolean lost_windows;
    gboolean counted; /* a source of it can end */
    int64_t sampled_ns;
    DrawStream noise;
    FlowCheckpoint *checkpoint; /* under way; or NULL */
};

struct FlowRegion {
    FlowEngine *engine;
    GPtrArray *jobs;
    int64_t clock_ns;
    double clock_s; /* the same, or between two nanoseconds while it catches up */
    int64_t wake_ns;
    uint64_t sequence;
    GSequenceIter *entry; /* in the engine's wake queue, or NULL */
    gboolean stale;       /* its wiring is gone, and its clock is the engine's */
    gboolean invalidated;
    gboolean rewound; /* a source has just started, perhaps with a backlog from a rollback */
    int64_t rewound_ns;
    int64_t solved_ns;
    uint32_t solves; /* at that instant */

    GPtrArray *stages;   /* senders before receivers, except over lossy links */
    GPtrArray *sources;  /* of FlowVertex */
    GPtrArray *windowed; /* of FlowVertex: those that have panes */
    GPtrArray *pes;      /* that run */
    GPtrArray *pools;
    GPtrArray *limits;      /* other than queues */
    GPtrArray *lane_limits; /* owned */
    GPtrArray *uses;        /* of `limits`; owned */
    gboolean lossy;
    gboolean varies;   /* an operator's selectivity depends on its rate */
    gboolean broken;   /* a PE has died and does not yet run again */
    int64_t rewire_ns; /* when the next cold PE is warm, or windows change */

    /* Until the next change. */
    FlowBooks per_s;
    gboolean queued; /* a stage holds tuples, or is about to */
    double change_in_s;
    int64_t
        step_end_ns; /* when a source that lags reads on into tuples that came at another rate */
    int64_t steady_since_ns; /* the last change that was not a step of a source's arrivals */
    double oldest_s[2];      /* the age of the oldest pending tuple, at the ends of the last span */

    double backlog;
    double backlog_per_s;
    GList behind; /* in the engine's list while it has a backlog; `data` is NULL otherwise */
};

/* Which of a source's tuples are taken as examples. */
typedef enum {
    FLOW_SAMPLE_FIRST,
    FLOW_SAMPLE_HALF,      /* of the first, at random */
    FLOW_SAMPLE_WHOLE_RUN, /* the first, with serial numbers from all over the run */
} FlowSampling;

struct FlowEngine {
    const RunPlan *plan;
    SimReport report;
    void *world;
    gboolean reported;
    int64_t now_ns;
    GPtrArray *sites;
    FlowPool *services;
    GSequence *wake_queue;
    uint64_t last_sequence;
    uint64_t visits;       /* numbers the passes that list pools and limits, for their `visit` */
    GQueue behind;         /* the regions that have a backlog */
    int64_t peak_noted_ns; /* when the backlog was last compared with its peak */
    FlowStats *stats;
    GPtrArray *checkpointing; /* jobs */
    double replayed;
    GArray *sink_counts; /* of the PEs that have ended, in jobs that write at once */
    GPtrArray *wan_links;
    GPtrArray *wan_streams;
    FlowSampling sampling;
    GHashTable *warned;
    GError *refusal;
    const char *metric_names[ORCA_BUILTIN_COUNT]; /* interned */
};

static inline FlowSlot *flow_slot(const FlowUnit *unit, uint32_t replica)
{
    return &g_array_index(unit->slots, FlowSlot, replica);
}

/* Where a unit rebalances, a replica that does not run has no share of its work. */
static inline gboolean flow_is_member(const FlowUnit *unit, uint32_t replica)
{
    return unit->generation == 0 || flow_slot(unit, replica)->routed;
}

/* The replica that has a partition or a key group; ORCA_NO_INDEX if none does. */
static inline uint32_t flow_owner(const FlowVertex *vertex, uint32_t shard)
{
    const FlowUnit *unit = vertex->unit;

    if (unit->generation == 0)
        return orca_owner(shard, MAX(orca_shard_count(vertex->spec), 1), unit->parallelism);
    return unit->shards != NULL ? unit->shards[vertex->spec->first_shard + shard].owner
                                : ORCA_NO_INDEX;
}

static inline FlowQueue *flow_queue(const FlowVertex *vertex, uint32_t replica)
{
    return &g_array_index(vertex->queues, FlowQueue, replica);
}

static inline FlowTask *flow_task(const FlowWorker *worker, const FlowPart *part)
{
    return &worker->pe->tasks[part->vertex->task];
}

/* The stage that feeds one replica of a vertex; NULL if it has none. */
static inline FlowStage *flow_stage_of(const FlowVertex *vertex, uint32_t replica)
{
    uint32_t index = vertex->spec->feed != NULL ? replica : 0;

    return index < vertex->stage_count ? &vertex->stages[index] : NULL;
}
