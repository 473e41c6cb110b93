/* The flow engine's state, and what its files ask of each other. docs/flow.md explains the model.
 *
 * A stage is a queue, or one source replica's backlog, with the operators that run when a tuple
 * leaves it. A region is a set of connected jobs: it has one clock, and is solved as a whole.
 * A level is the tuples that a queue or a backlog holds, and room is the most that it can hold.
 * Examples are tuples that are made to find out what operators do with them (example_tuples.c). */
#pragma once

#include "base/each.h"
#include "base/error.h"
#include "base/quantity.h"
#include "sim/engine.h"
#include "sim/flow/arrivals.h"
#include "sim/flow/key_gaps.h"
#include "sim/flow/model.h"
#include "sim/flow/sharing.h"
#include "sim/flow/stats.h"
#include "world/model/costs.h"

/* The rate of a stage that costs nothing, so that draining a queue always takes some time. */
#define FLOW_TOP_RATE_PER_S 1e12

#define FLOW_WARNING_COUNT 9

typedef struct FlowCheckpoint FlowCheckpoint;
typedef struct FlowEngine FlowEngine;
typedef struct FlowRegion FlowRegion;
typedef struct FlowVertex FlowVertex;
typedef struct FlowPe FlowPe;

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

/* When the tuples at one point of a stream were due, in seconds. */
typedef struct {
    double oldest_s;
    double mean_s;
    double newest_s;
} FlowDue;

/* The due times at one position of a stream. A position counts the tuples before it. */
typedef struct {
    double position;
    FlowDue due;
} FlowMark;

/* An operator that runs for a stage, so many times per tuple that the stage takes. */
typedef struct {
    FlowVertex *vertex;
    double visits;
    double transport_s; /* send and receive costs, per visit */
} FlowPart;

/* A running replica's share of a stage. */
typedef struct {
    FlowPe *pe;
    FlowClaim *lane;
    double share;  /* of the stage's input */
    double *level; /* of its queue, or of a source's backlog */
    double capacity;
    double rate;
    double growth;
    double slope; /* these two are scratch */
    double ceiling;
    double serve_s; /* the service time of one tuple */
    double remote;  /* the share of its output that leaves its host */
    gboolean is_remote;  /* each of its senders' stages has a replica on another host */
    gboolean is_ahead;   /* its barrier has left, and those of other replicas have not */
    gboolean is_blocked; /* it waits for credits or a barrier, whatever other replicas do */
    FlowUse *lane_use;
    FlowUse *link_use;
    FlowAge ages[2]; /* of what it takes from a queue, at the ends of the last span */
} FlowWorker;

/* One direction between two sites. */
typedef struct {
    uint32_t from;
    uint32_t to;
    gboolean cut;
    double latency_s;
    double bytes_per_s;
    FlowLimit limit;            /* the streams' share of that */
    WanShaper shaper;           /* if `to` is ORCA_NO_INDEX: this is a shaper, and no link */
    double carried;             /* bytes, since its share was last set */
    double undeliverable;       /* tuples of streams that were closed while it was cut */
    double undeliverable_due_s; /* of the oldest of them */
    double undeliverable_since_s;
} FlowWanLink;

/* A stream on a WAN link. The tuples in flight hold credits, so they count as the receiver's
 * queue. */
typedef struct {
    FlowVertex *importer;
    FlowWanLink *wan_link;
    FlowWanLink *shaper; /* or NULL */
    double tuples;       /* these two since its meter was last read */
    double bytes;
    double cut_at; /* of what has entered the receiver's queue, how much had crossed before a cut */
    double max_entered; /* since no credits come back during it */
} FlowWanStream;

/* One sender's part of the fullest queue of its receiver, in tuples. */
typedef struct {
    const FlowVertex *sender;
    uint32_t replica; /* of a source */
    double window;    /* the most that it may have there */
    double window_each; /* the same for one of its replicas */
    double queued;
    double growth;
    double lost;        /* credits that it has spent on a dead replica */
    double share;       /* of the tuples that leave the queue */
    double input_share; /* the `share` at which it would stay as it is */
} FlowCredits;

/* What one sender has sent after its barrier, while the receiver waits for other barriers. */
typedef struct {
    const FlowVertex *sender;
    uint32_t replica; /* of a source */
    double tuples;
    double per_s;
    FlowDue due[2]; /* of the first and the last */
    uint32_t replica_count;
    double by_replica[]; /* `tuples`, by the replica that sent them */
} FlowSetAside;

/* What one stage sends to another's queue. */
typedef struct {
    FlowUse use; /* of the receiver's queue; the amount is tuples sent per tuple taken */
    FlowStage *to;
    gboolean lossy;
    double remote;             /* the share that goes between hosts */
    double rate;               /* that the receiver takes in */
    FlowWanStream *wan_stream; /* or NULL */
    FlowUse *wan_use;
    FlowCredits credits;
    FlowSetAside *set_aside; /* where its tuples go in place of the queue; or NULL */
    gboolean in_part;        /* only those of replicas that are ahead do */
    FlowUse *shaper_use;
} FlowLink;

/* One output port's way to a link, or to a later part of the same stage. */
typedef struct {
    uint32_t part;
    uint32_t port;
    FlowLink *link; /* or NULL */
    uint32_t to_part;
    gboolean crosses; /* to another PE */
} FlowOutlet;

struct FlowStage {
    FlowVertex *head; /* its first operator, whose queue or backlog it is */
    uint32_t replica; /* of a source; else ORCA_NO_INDEX */

    /* What it holds, in tuples. */
    double level;         /* a source's backlog, or the queues of running replicas together */
    double offline_level; /* in the queues of the other replicas */
    double entered;       /* all that it was ever sent */
    GPtrArray *set_aside; /* of FlowSetAside */
    GArray *marks;        /* of FlowMark: the due times of what it holds, oldest first */
    uint32_t first_mark;
    GArray *jumps;             /* of double: the positions at which those due times jump */
    double unordered_until;    /* the position up to which they may also fall */
    double first_backlog;      /* a source's, if it had to wait for credits when it last started */
    FlowArrivals cursor;       /* a source's marks */
    double unsampled;          /* a source's arrivals that no sample has shown */
    double log_share;          /* of a source's partitions */
    double even_from;          /* the position from which those lag equally */
    double stalled;            /* the backlog of its replica's stalled partitions, for a sample */
    FlowArrivals window_start; /* a source's arrivals at the ends of the window that it reads */
    FlowArrivals window_end;
    gboolean is_blocked; /* a source that drops, and can send nothing */
    double blocked_since_s;
    gboolean expiring; /* its oldest tuples are at the end of their retention */

    /* Wiring. */
    GArray *parts;
    GArray *outlets;
    GArray *workers;
    GPtrArray *links; /* owned; those that leave it */
    GPtrArray *feeds; /* of FlowLink: those that reach it */
    GPtrArray *uses;
    FlowLimit inlet; /* the rate at which it can be sent tuples */
    double room;     /* of each replica */
    double
        dead_share;  /* of its input goes to dead replicas that still have credit, or to no owner */
    gboolean closed; /* a replica takes nothing, so senders wait */
    gboolean receives; /* from other PEs */
    uint32_t order;
    double scratch;
    FlowBooks each;    /* per tuple taken */
    double sent_bytes; /* of a tuple that leaves it */

    /* Its senders' credits. */
    uint32_t edge_count;   /* that lead into its queue */
    gboolean has_credits;  /* else its senders share the whole queue */
    GArray *saved_credits; /* of FlowCredits, while it is not wired */
    double fullest_level;
    double credit_step_s; /* until their shares are found again */
    uint32_t credit_steps;

    /* Rates, in tuples per second. */
    double capacity;         /* if every replica had work */
    double bound;            /* the lower of `capacity` and the tightest of its uses */
    double second_bound;     /* what `bound` would be without `tightest` */
    const FlowUse *tightest; /* the use that sets `bound`; or NULL */
    const FlowUse *aligning; /* a link that a checkpoint blocks; or NULL */
    gboolean in_part;        /* some of its replicas are ahead */
    double sent;             /* to it, with what goes to dead replicas */
    double inflow;
    double rate;
    double ahead_rate; /* the part of `rate` that replicas take which are ahead */
    double growth;
    double due_per_s; /* `rate` per second of due time; found only if the region has windows */
    gboolean queued;  /* it holds tuples, or is about to */

    FlowDue due;        /* of what leaves it */
    double aged_s;      /* when that was found */
    FlowAge ages[2];    /* at the ends of the last span */
    FlowDelay delay;    /* from the sources to its output */
    double burst_s;     /* how long the results of one window take to leave it */
    gboolean is_loaded; /* a replica keeps up, but only just */
    double loaded_since_s;
    double burstiness; /* of its output: the squared coefficient of variation of the gaps */

    double applied_s[FLOW_WARNING_COUNT]; /* how long each warning's condition has applied */
};

typedef struct {
    FlowVertex *importer;
    gboolean lossy;
    FlowWanStream *wan_stream; /* or NULL */
} FlowConnection;

/* The input queue of one replica, whichever incarnation holds it. */
typedef struct {
    double share; /* of what the operator is sent */
    double level;
    double credit; /* what it can still be sent once it has died */
    int64_t died_ns;

    /* Its tuples from before that position of the stream came at another share. */
    double changed_at;
    double earlier_share;
} FlowQueue;

/* An operator's windows, and the input that fills them. */
typedef struct {
    int64_t period_ns; /* 0 if it has none in due time */
    int64_t length_ns;
    gboolean by_key;
    double mean_tuples; /* in one, at its mean rate; 0 if keys do not matter */
    int64_t began_ns;
    int64_t last_end_ns;     /* of those that close within the run */
    int64_t input_period_ns; /* of windows upstream whose results are spread; or 0 */
    gboolean behind_windows;
    double per_s; /* its input per second of due time */

    /* Its keys are those of earlier windows, else as measured, else drawn from `keys`. */
    const FlowVertex *earlier;
    FlowKeyGaps *key_gaps;
    FlowKeyGaps *tuple_gaps; /* the same, with all tuples as one key */
    Keys keys;
    double copies; /* tuples per draw */
    gboolean even; /* its source spaces tuples evenly */
    gboolean keys_found;
    gboolean guessed; /* `keys` may not be what arrives */
    double lateness_s;
    double idle_s;

    /* The rest is for windows that close one by one. Others spread their results evenly. */
    GArray *panes;           /* NULL if they are spread */
    FlowDue input[2];        /* at the ends of the last span */
    double newest_s;         /* of all input so far */
    double tuples_per_due_s; /* input per second of due time */
    double active_s;         /* when it last had input or output */
    double ticking_since_s;  /* it looks for silence every `idle_s` from then on */
    int64_t first_left_open; /* the first window that input has left open */
    int64_t first_open;      /* the first that is to stay open */
    int64_t next_window;     /* the first that has never closed */
    gboolean is_closing;
    gboolean is_flushing; /* it closes them for want of input */
    double unsent;        /* results of the window that has closed */
    double trigger;       /* the input that they go out with */
    double gain;          /* results per tuple of that */
    double results_due_s;
    double results; /* so far */
    double late_results;
    double min_keys; /* of the window that has closed */
} FlowWindow;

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

/* engine.c */
void flow_report(FlowPe *pe, OrcaInput input);
/* Ends the run as bad input. The text follows "operator 'name' ". */
G_GNUC_PRINTF(3, 4)
void flow_refuse(FlowEngine *engine, const OrcaVertex *vertex, const char *format, ...);
/* Once per text. */
G_GNUC_PRINTF(3, 4) void flow_warn(FlowEngine *engine, const char *name, const char *format, ...);

/* job.c */
FlowJob *flow_job_new(FlowEngine *engine, FlowSite *site, const OrcaCommand *command);
void flow_job_free(FlowJob *job);
void flow_job_route(FlowJob *job, const OrcaCommand *command);
void flow_job_connect(FlowVertex *exporter, FlowVertex *importer, gboolean lossy);
void flow_job_disconnect(FlowVertex *exporter, const FlowVertex *importer);
/* Other keys may reach the region's operators from now on. */
void flow_forget_keys(FlowRegion *region);
/* Its sources' expected rates never change. */
gboolean flow_job_is_steady(const FlowJob *job);
double flow_job_offered(const FlowJob *job);
/* Call once, at its end. Returns the tuples that it still holds. */
double flow_job_close_books(const FlowJob *job);
/* Reports the PEs whose input has ended and drained. */
void flow_job_report_finished(FlowJob *job);

/* pe.c */
void flow_pe_start(FlowJob *job, FlowHost *host, const OrcaCommand *command);
void flow_pe_run(FlowPe *pe, GBytes *blob);
void flow_pe_restore(FlowPe *pe, uint32_t task, GBytes *blob);
void flow_pe_retire(FlowPe *pe);
/* Those that could not yet retire or give up key groups try again. */
void flow_pes_retry(FlowJob *job);
void flow_pe_control(FlowPe *pe, const OrcaCommand *command);
void flow_pe_kill(FlowPe *pe);
void flow_pe_count_sinks(const FlowPe *pe); /* adds to `sink_counts` */
/* The PE that was to take over queued tuples has died before it ran. */
void flow_lose_handover(FlowJob *job, const OrcaCommand *run);
void flow_pe_crash(FlowPe *pe);

/* checkpoint.c */
typedef enum {
    FLOW_AHEAD_NONE,
    FLOW_AHEAD_SOME,
    FLOW_AHEAD_ALL,
} FlowAhead;

void flow_checkpoint_begin(FlowJob *job, uint32_t number);
void flow_checkpoint_end(FlowJob *job);
/* Which of a stage's replicas have sent their barrier over an edge, while its receiver waits for
 * others. Those that are down or hang do not count. */
FlowAhead flow_barrier_ahead(const FlowStage *stage, uint32_t edge);
gboolean flow_barrier_has_left(const FlowStage *stage, const FlowWorker *worker);
/* The tuples that a replica may take before it has to wait for its checkpoint; or INFINITY. */
double flow_barrier_distance(const FlowStage *stage, const FlowWorker *worker);
/* Has the checkpoints of a region move on at once, if a replica waits for that. */
void flow_barriers_notice(const FlowRegion *region);
/* Does the first thing that is due before that time, at its own; FALSE if nothing is. */
gboolean flow_checkpoints_advance(FlowEngine *engine, int64_t before_ns);
/* If it is a sink of a job that resumes: what it has taken, up to `in`, since it last said. */
void flow_checkpoint_add_delivered(FlowPe *pe, uint32_t task, double in, GByteArray *chunks);

/* alignment.c */
void flow_alignment_join(FlowLink *link, FlowAhead ahead);
/* Blocks replicas that have spent their credits on tuples that are set aside, or are at a barrier. */
void flow_alignment_block(FlowStage *stage);
double flow_alignment_next_change_s(const FlowStage *stage);
/* Of the links that leave it. TRUE if a replica now has to wait. */
gboolean flow_alignment_integrate(FlowStage *stage, double span_s);
double flow_alignment_tuples(const FlowStage *stage);
/* Puts what was set aside into the queues. */
void flow_alignment_end(FlowStage *stage);

/* partitions.c */
void flow_log_open(FlowVertex *source);
/* Call when its unit's replicas, owners or stalls have changed. */
void flow_log_follow_owners(FlowVertex *source);
/* The position of the oldest tuple that a source's stage holds. */
double flow_log_front(const FlowStage *stage, double arrived);
/* The most that it can hold of the `newest` of all arrivals. */
double flow_log_unread(const FlowStage *stage, double arrived, double newest);
/* Has the next samples of their owners count the partitions that are stalled. */
void flow_log_show_stalls(FlowVertex *source);
void flow_log_add_offsets(const FlowVertex *source, uint32_t replica, GByteArray *chunks);
/* Goes back to any offsets in `blob`. Returns by how much the backlog has grown. */
double flow_log_seek(FlowVertex *source, GBytes *blob);
double flow_log_read(const FlowVertex *vertex, OrcaOffsets *offsets); /* as OrcaLogReader */

/* rebalance.c */
void flow_unit_follow_route(FlowUnit *unit, const OrcaCommand *route);
/* Sets the shares of its queues, and moves the tuples whose owner has changed. */
void flow_rebalance_queues(FlowVertex *vertex);
void flow_pe_revoke(FlowPe *pe, const OrcaCommand *command);
void flow_pe_answer_revoke(FlowPe *pe); /* unless it has to wait */
void flow_pe_assign(FlowPe *pe, const OrcaCommand *command);

/* replay.c */
void flow_replay_open(FlowVertex *source, const OrcaCommand *command);
void flow_count_arrivals(const RunPlan *plan, const OrcaVertex *source, const char *job,
                         int64_t origin_ns, GArray *counts);
/* Takes from the backlog of a source that is down what its log does not keep. */
void flow_log_trim(FlowVertex *source);
void flow_replay_source(FlowVertex *source, GBytes *blob);
void flow_replay_empty_queues(FlowJob *job);

/* region.c */
void flow_region_add(FlowJob *job);
void flow_region_remove(FlowJob *job);
void flow_region_merge(FlowRegion *into, FlowRegion *from);
/* Call before changing anything that a region's wiring depends on. */
void flow_region_touch(FlowRegion *region);
/* Has it solved again at the present time, because a neighbour has changed. */
void flow_region_invalidate(FlowRegion *region);
/* Brings it to the present time, solved. */
void flow_region_refresh(FlowRegion *region);
void flow_region_wake(FlowRegion *region);

/* wiring.c */
void flow_stage_init(FlowStage *stage, FlowVertex *head, uint32_t replica);
void flow_stage_clear(FlowStage *stage);
void flow_wire(FlowRegion *region);
void flow_unwire(FlowRegion *region);

/* replicas.c */
void flow_assign_replicas(FlowRegion *region);

/* keys.c */
/* Sets its head's `group_shares`, and `keys` for all of its operators. */
void flow_find_group_shares(FlowRegion *region, FlowStage *asking);
double flow_keys_distinct(const Keys *keys, double tuples);

/* example_tuples.c */
/* Tuples of its first input port, back to back by due time; NULL if none can be made. */
GByteArray *flow_example_tuples(FlowVertex *wanted);
/* Call when a replica may have another shared state than before. */
void flow_examples_follow(FlowVertex *vertex, FlowModel *model);
/* Whether replicas that get tuples in turn pass on different shares of them. */
gboolean flow_examples_differ_by_replica(FlowVertex *vertex);
/* Of operators that have input, and no examples that stand for it. */
void flow_examples_warn(FlowJob *job);
/* Finds whether it selects or aggregates, and its windows. */
void flow_probe_model(FlowVertex *vertex);
/* What a checkpoint holds for each key of a pane, or for each tuple that a sink has taken. */
double flow_saved_bytes(FlowVertex *vertex);
/* Other tuples may reach the job's operators from now on. */
void flow_examples_forget(FlowJob *job);
FlowModelConfig flow_model_config(FlowVertex *vertex, uint32_t replica, uint32_t parallelism);

/* windows.c */
void flow_windows_open(FlowJob *job);
void flow_windows_find_rates(FlowRegion *region);
/* Finds where its keys come from. It needs the vertex's `keys`. */
void flow_window_find_keys(FlowVertex *vertex);
void flow_window_clear(FlowWindow *window);
int64_t flow_window_next_change_ns(const FlowVertex *vertex);
double flow_window_keys(FlowVertex *vertex, double tuples, double in_per_s, gboolean by_key);
double flow_window_keys_in_pane(FlowVertex *vertex, double tuples);
/* The rate at which a replica's model is to be asked. */
double flow_model_rate(const FlowVertex *vertex, const FlowTask *task);

/* panes.c */
void flow_panes_open(FlowWindow *window);
void flow_panes_integrate(FlowVertex *vertex, FlowSpan span);
/* Closes the next window that is due, once the last has gone out. TRUE if `gain` has changed. */
gboolean flow_panes_close(FlowVertex *vertex, double now_s);
/* Its input has ended. TRUE once all results have gone out. */
gboolean flow_panes_finish(FlowVertex *vertex);
double flow_panes_next_change_s(const FlowVertex *vertex, double now_s);
/* The sum of the keys in each open pane; for windows that are spread, its mean. */
double flow_panes_keys(FlowVertex *vertex);
/* Call before the keys of its input are found again. */
void flow_panes_keep_keys(FlowVertex *vertex);
void flow_panes_lose(FlowVertex *vertex, double share);
void flow_panes_save(const FlowVertex *vertex, uint32_t tag, GByteArray *blob);
void flow_panes_restore(FlowVertex *vertex, uint32_t tag, GBytes *blob);

/* demands.c */
/* Queries all operators' models, or only those that depend on the rate. TRUE if an answer has
 * changed. */
gboolean flow_query_models(FlowRegion *region, gboolean all);
const OrcaFlow *flow_query_model(const FlowVertex *vertex, FlowTask *task);
/* Its results per input tuple, at its window's `per_s`. */
double flow_query_results(FlowVertex *vertex);
/* By output port. */
const double *flow_selectivity(const FlowVertex *vertex, const FlowTask *task);
/* How often each operator of a stage runs, and what it sends, per tuple that the stage takes. */
void flow_find_visits(FlowRegion *region);
void flow_find_demands(FlowRegion *region);

/* queues.c */
/* The rate that it would have if nothing held it back. */
double flow_worker_demand(const FlowStage *stage, const FlowWorker *worker);
double flow_stage_demand(const FlowStage *stage);
/* The rate at which it can be sent tuples; INFINITY unless a queue holds `room` tuples. */
double flow_stage_intake(const FlowStage *stage, double room);
/* Shares its rate among its workers, max-min fairly. */
void flow_stage_share_rate(FlowStage *stage);
/* Its rate when the replicas that are not ahead have `rate` between them. */
double flow_stage_rate_with_ahead(const FlowStage *stage, double rate);
void flow_stage_find_growth(FlowStage *stage);
/* The position in the stage's stream of the tuple at the front of one of its queues. */
double flow_queue_front(const FlowStage *stage, const FlowQueue *queue);
/* These two are not for sources. The first sets `level` and `offline_level` from the queues. The
 * second takes a share out of each queue, and returns how many tuples that was. */
void flow_stage_add_up(FlowStage *stage);
double flow_stage_remove(FlowStage *stage, double share);

/* credits.c */
void flow_credits_save(FlowStage *stage);
void flow_credits_restore(FlowLink *link);
/* A replica has died with so many tuples in its queue. The stage is not wired. */
void flow_credits_lose(FlowStage *stage, double tuples);
/* The share of a queue's credits that running senders have. `without` may be NULL. */
double flow_credits_in_use(const FlowVertex *receiver, const FlowPe *without);
/* Call before a running PE ends: its successor gets no credits from dead replicas. */
void flow_credits_withdraw(const FlowPe *sender);
/* Of the links that leave it. */
void flow_credits_find_windows(FlowStage *stage);
/* These three are for before, during and after the search for rates. The second sets what each
 * sender is allowed, and returns whether any is held back. */
void flow_credits_prepare(FlowStage *stage);
gboolean flow_credits_limit(FlowStage *stage);
void flow_credits_find_growth(FlowStage *stage);
double flow_credits_next_change_s(const FlowStage *stage);
void flow_credits_integrate(FlowStage *stage, double span_s);

/* rates.c */
void flow_find_rates(FlowRegion *region);

/* solve.c */
void flow_solve(FlowRegion *region);

/* integrate.c */
/* The time until a queue fills or empties, or a dead replica's senders run out of credit. */
double flow_next_change_s(const FlowRegion *region);
/* Moves on by `span_s`, at most to the next change. TRUE if the wiring has to be redone. */
gboolean flow_integrate(FlowRegion *region, double from_s, double span_s);
void flow_shed_beyond(FlowStage *stage, double room);
/* Removes the tuples that have outlived their retention, and returns how many they were. */
double flow_expire(FlowVertex *source, double now_s);

/* deliveries.c */
void flow_add_deliveries(const FlowRegion *region, FlowSpan span);

/* warnings.c */
void flow_warn_of_late_results(const FlowVertex *vertex);
void flow_check_warnings(const FlowRegion *region, double span_s);

/* delay.c */
void flow_estimate_delays(FlowRegion *region);

/* due_times.c */
typedef enum {
    FLOW_SPAN_START,
    FLOW_SPAN_END,
} FlowSpanEnd;

/* Finds how old the tuples are that leave each stage, and the oldest that is pending. */
void flow_find_ages(FlowRegion *region, double now_s, FlowSpanEnd end);
void flow_add_mark(FlowStage *stage, FlowMark mark);
/* Call before its queues are dealt out anew: they are joined end to end, not merged by age. */
void flow_marks_concatenate(FlowStage *stage);
/* The time until due times cease to change evenly at the front of its queues or its backlog. */
double flow_ages_next_change_s(const FlowStage *stage);

/* metrics.c */
void flow_samples_init(FlowPe *pe);
void flow_sample_job(FlowJob *job);

/* wan.c */
FlowWanStream *flow_wan_stream_open(FlowVertex *exporter, FlowVertex *importer);
void flow_wan_stream_close(FlowWanStream *wan_stream);
/* How many more tuples a stage can take before the rest lie beyond a cut link; or INFINITY. */
double flow_wan_reachable(const FlowStage *stage);
/* How many more tuples can be sent to a stage over a cut link; or INFINITY. */
double flow_wan_credits(const FlowStage *stage);
/* Tuples stay on a cut link, and will find no receiver. */
void flow_wan_add_undeliverable(FlowWanLink *wan_link, double tuples, double due_s, double now_s);
/* Counts the time that they have waited, and returns how many they were. */
double flow_wan_take_undeliverable(FlowEngine *engine, FlowWanLink *wan_link);
void flow_wan_link_free(void *data);
void flow_join_wan(SimEngine *engine, const OrcaCommand *connection, Wan *wan, WanShaper shaper);
double flow_share_link(SimEngine *engine, WanRoute route, double share);
double flow_wan_delay_s(const FlowLink *link);
WanTraffic flow_take_traffic(SimEngine *engine, const OrcaCommand *connection);
void flow_set_cut(SimEngine *engine, uint32_t from, uint32_t to, gboolean cut);
