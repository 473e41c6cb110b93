/* The state of a lane, private to orca/pe. What every tuple touches comes first in each struct. */
#pragma once

#include "base/each.h"
#include "base/error.h"
#include "base/quantity.h"
#include "orca/model/expression.h"
#include "orca/pe/fifo.h"
#include "orca/pe/lane.h"
#include "orca/pe/tuple_format.h"

typedef struct Instance Instance;
typedef struct FanOut FanOut;

typedef enum {
    LINK_NONE, /* no peer */
    LINK_OPENING,
    LINK_OPEN, /* credit has been granted */
    LINK_CLOSING,
    LINK_CLOSED,
} LinkState;

/* The sending end of a link. It stays, with its outbox, while peers come and go. */
typedef struct Outlet {
    OrcaLink link;
    Fifo outbox;
    uint32_t ready; /* the oldest tuples of the outbox, whose steps have ended */
    uint32_t credits;
    uint32_t room; /* how many more may wait without holding the sender back */
    LinkState state;
    bool touched;   /* in the lane's list of that name */
    bool listed;    /* in `unflushed` */
    bool starved;   /* it lacks credits, and so holds its operator back */
    bool final_due; /* it has yet to send the final punctuation */
    struct Outlet *next_touched;
    struct Outlet *next_unflushed;
    FanOut *fan;
    uint32_t barrier; /* the checkpoint whose barrier waits in the outbox, or 0 */
    uint32_t before_barrier;
    uint32_t generation; /* of the receiver's unit, as this link has been told */
} Outlet;

/* The receiving end. It stays while senders come and go, for their tuples may still be queued. */
typedef struct Inlet {
    OrcaLink link;
    Instance *owner;
    Fifo *queue; /* the owner's, or behind a barrier its `aligning` */
    uint32_t port;
    uint32_t window;      /* its share of the queue: the most credits that it grants */
    uint32_t held;        /* its tuples in the queue */
    uint32_t outstanding; /* credits that have not come back as tuples */
    LinkState state;
    bool restored; /* no link: its tuples came in a state blob */
    bool listed;   /* in the lane's `credit_due` */
    bool known;    /* a route has shown its sender alive */
    bool final;
    uint32_t final_generation; /* of the sender's unit */
    uint32_t generation;       /* of this unit, as the sender has seen it */
    struct Inlet *next_credit_due;
} Inlet;

/* An item of an input queue. */
typedef struct {
    Inlet *inlet;
    OrcaTuple tuple;
} Queued;

/* One edge that leaves an operator, or one connection of an Export. */
struct FanOut {
    Instance *direct; /* or NULL */
    Outlet **outlets; /* by replica; just one if `local` */
    uint32_t count;
    uint32_t turn;
    uint32_t key_groups; /* 0: in turn */
    uint32_t key_stride; /* keys_stride(key_groups) */

    /* Where the receiver rebalances: by key group, or those that take turns. One more outlet, the
     * last, has no link and keeps the tuples that are for nobody. */
    Outlet **targets;
    uint32_t target_count;
    uint32_t generation;

    uint32_t port; /* of the receiver */
    bool plain;    /* not direct, not lossy, and tuples go as they are */
    bool crosses;  /* out of the PE, and the world wants to know */
    bool lossy;
    bool local; /* to another lane of this PE */
    Instance *owner;
    const OrcaField *key_field;
    OrcaProjection *projection;
    Fifo scratch; /* for a tuple that has to be changed on its way */
    uint32_t edge;
    uint32_t site;
    uint32_t job;
    uint32_t vertex;
    OrcaGraph *graph; /* the receiver's; a reference */
};

/* One edge that enters an operator through its queue, or one connection of an Import. */
typedef struct {
    uint32_t edge;
    uint32_t site;
    uint32_t job;
    uint32_t vertex;
    uint32_t port;
    uint32_t share; /* of the queue */
    bool local;
    GPtrArray *inlets; /* by the sender's replica, with holes */
} InputGate;

typedef struct {
    uint64_t tuples;
    uint64_t bytes;
} Traffic;

typedef struct {
    Traffic traffic;
    Outlet *sole; /* if every tuple goes there as it is; or NULL */
    uint32_t min_length;
    uint32_t fan_count;
    FanOut **fans;
} Output;

typedef struct {
    uint32_t id;
    int64_t at_ns;
} Timer;

/* A sink's latencies: those of this push period, and the mean and p99 of the one before. */
typedef struct {
    int64_t end_ns;
    OrcaHistogram current;
    double mean_s;
    double p99_s;
} LatencyGauge;

/* One replica of one operator. */
struct Instance {
    OrcaOperator op;
    OrcaLane *lane;
    void *context; /* the world's */
    void (*process)(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple);
    Traffic *inputs;
    Output *outputs;
    uint32_t output_count;
    uint32_t port;        /* of the tuple in process() */
    uint32_t blockers;    /* starved outlets and congested operators that it can reach by calls */
    bool charged;         /* the world's charge() hook is called for it */
    bool charged_on_emit; /* a reader: the hook is called for each tuple that it emits */
    bool carrying;        /* the tuple in process() has been neither passed on nor shed */
    bool is_sink;
    bool feed_ready;
    bool io_ready;
    uint32_t restored; /* queued tuples that came in a state blob */
    Fifo queue;
    LatencyGauge gauge;

    const OrcaVertex *vertex;
    uint32_t index; /* of the vertex */
    OrcaOperatorInfo info;
    GPtrArray *callers; /* the instances that can reach it by calls, itself too */
    GPtrArray *gates;
    IoClient *io;           /* NULL until it uses a channel */
    Inlet *restored_inlets; /* by input port */
    int64_t blocked_since_ns;
    int64_t blocked_ns;

    bool opened;
    bool congested;
    bool exhausted; /* nothing more will come from its log or links, or it has called orca_end() */
    bool finished;  /* finish() has been called */
    bool ended;

    Fifo aligning; /* of Queued */
    uint32_t barriers_due;
    bool snapshot_due;
    bool ahead;              /* it has taken its snapshot, and waits for one that it calls */
    GPtrArray *precommitted; /* a sink's output that waits for a checkpoint; or NULL */
    uint64_t packed_tuples;  /* that a sink has reported to the site */

    GArray *timers;
    GPtrArray *metrics;
    OrcaConditions conditions;
    GArray *readings;
    OrcaTuple *draft;            /* the output tuple that orca_draft() gives it to fill in */
    OrcaProjection **draft_maps; /* by input port and then output port; made on first use */
    uint64_t originless_drafts;  /* how many were made with a NULL `origin` */
    bool draft_is_originless;
};

typedef struct {
    const char *name; /* interned */
    OrcaMetricType type;
    double value;
} Metric;

/* A tuple that a sink has taken in the present step. */
typedef struct {
    Instance *sink;
    int64_t due_ns;
} Delivery;

typedef struct {
    uint32_t vertex;
    uint32_t number;
    char *command;
    char *argument;
} Control;

struct OrcaLane {
    int64_t now_ns;
    int64_t timer_ns; /* the earliest, blocked or not */
    bool control_due; /* there may be more to do than tuples */
    bool in_step;
    bool paused; /* until its next ASSIGN */
    bool tracing;
    bool crosses; /* the world has a cross() hook */
    uint32_t entry_count;
    uint32_t turn;
    uint32_t delivery_count;
    Instance *sole;     /* the entry, if there is just one */
    Instance **entries; /* those with a queue or a log */
    Outlet *touched;    /* by this step */
    Outlet *unflushed;
    Inlet *credit_due;
    OrcaLaneConfig config;
    Delivery *deliveries;
    uint32_t delivery_room;
    uint32_t written_count; /* of the deliveries: those that are in the books already */

    OrcaLaneState state; /* IDLE, RUNNING or RETIRING: the others are found by looking */
    OrcaGraph *graph;
    char *job_name;
    uint32_t count;
    Instance *instances;
    uint32_t sessions;
    uint32_t io_turn;
    gboolean io_had_turn;
    GQueue controls;
    char *failure;
    uint32_t failed_vertex;
    GByteArray *blob; /* while packing */
    OrcaSample *samples;

    uint32_t checkpoint; /* under way, or 0 */
    uint32_t snapshots_due;
    GByteArray *snapshot;
    uint64_t snapshot_bytes;

    uint32_t generation; /* of its last ASSIGN */
    uint32_t revoked_in; /* the generation of a REVOKE that it has yet to answer; or 0 */
};

/* lane.c */
Instance *orca_lane_instance(const OrcaLane *lane, uint32_t vertex);
void orca_instance_fail(Instance *instance, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* step.c */
void orca_instance_emit(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple);
void orca_lane_enter(OrcaLane *lane, Instance *instance);

/* control_steps.c: runs a control command, a timer, an I/O event or an ending, if one is due. */
gboolean orca_lane_run_control_step(OrcaLane *lane);
void orca_instance_set_timer(OrcaOperator *op, uint32_t timer, int64_t at_ns);
void orca_control_free(gpointer data);

/* host.c */
const OrcaSchema *orca_instance_input(const Instance *instance, uint32_t port);
extern const OrcaOperatorHost orca_operator_host;

/* outlet.c */
void orca_instance_block(Instance *instance, gboolean blocked);
void orca_instance_hold(Instance *instance, gboolean held); /* it alone, not its callers */
void orca_outlet_schedule_flush(Outlet *outlet);
/* Sets `starved`, and blocks or unblocks its operator to match. */
void orca_outlet_update(Outlet *outlet);
void orca_outlet_flush(OrcaLane *lane, Outlet *outlet);
void orca_outlet_close(Outlet *outlet);
gboolean orca_outlet_receive(Outlet *outlet, const OrcaMessage *message);

/* inlet.c */
void orca_instance_add_gates(Instance *instance, const OrcaJobEntry *job);
void orca_inlet_flush(OrcaLane *lane, Inlet *inlet);
void orca_instance_schedule_inlet_flushes(Instance *instance);
void orca_instance_rewire_inlets(Instance *instance);
void orca_instance_free_inlets(Instance *instance);
OrcaLink *orca_instance_inlet(Instance *instance, const OrcaLinkName *name, gboolean opening);
gboolean orca_instance_inlets_closed(const Instance *instance);
uint32_t orca_instance_count_senders(const Instance *instance);
/* Has them fill `queue` again, rather than `aligning`. */
void orca_instance_rejoin_inlets(Instance *instance);
gboolean orca_instance_senders_have_seen(const Instance *instance, uint32_t generation);

/* barrier.c */
void orca_inlet_take_barrier(Inlet *inlet, uint32_t checkpoint);
gboolean orca_lane_align(OrcaLane *lane); /* TRUE if it has done a step */

/* rebalance.c */
const OrcaRoute *orca_lane_route(const OrcaLane *lane); /* of its own unit */
gboolean orca_lane_give_up_shards(OrcaLane *lane);      /* TRUE if it has done that step */

/* precommit.c */
gboolean orca_instance_precommits(const Instance *instance, OrcaIoKind kind);
uint32_t orca_instance_open_precommit(Instance *instance, OrcaIoKind kind, const char *path);
gboolean orca_instance_precommit(Instance *instance, uint32_t channel, const void *data,
                                 size_t size);
void orca_instance_pack_output(Instance *instance, GByteArray *blob);

/* wiring.c */
gboolean orca_edge_is_local(const OrcaGraph *graph, const OrcaEdge *edge);
void orca_instance_wire(Instance *instance);
void orca_instance_rewire_outlets(Instance *instance);
void orca_instance_free_fans(Instance *instance);
void orca_link_forget(OrcaLane *lane, OrcaLink *link);
FanOut *orca_instance_fan(const Instance *instance, uint32_t edge, uint32_t site, uint32_t job,
                          uint32_t vertex);

/* handover.c */
void orca_lane_unpack(OrcaLane *lane, GBytes *blob);
void orca_instance_unpack(Instance *instance, GBytes *blob);
/* These two add to the lane's `blob`. `edge` is NULL for a tuple that is queued at `port`. */
void orca_instance_pack_state(Instance *instance);
void orca_instance_pack_tuple(const Instance *instance, const FanOut *edge, uint32_t port,
                              const OrcaTuple *tuple);
/* The source, or the operator fed by key, that it is or that calls it; or NULL. */
const OrcaVertex *orca_instance_sharded_caller(const Instance *instance);
uint32_t orca_tuple_shard(const OrcaTuple *tuple, const OrcaVertex *sharded);
void orca_instance_save(OrcaOperator *op, const uint64_t *key, const void *data, size_t size);

/* Walks all outlets of an operator. Start with a zeroed cursor. */
typedef struct {
    uint32_t port;
    uint32_t fan;
    uint32_t outlet;
} OutletCursor;

Outlet *orca_instance_next_outlet(const Instance *instance, OutletCursor *cursor);

#define FOR_EACH_OUTLET(outlet, instance)                                                          \
    for (OutletCursor cursor = {0}, *once = &cursor; once != NULL; once = NULL)                    \
        for (Outlet * (outlet); ((outlet) = orca_instance_next_outlet(instance, &cursor)) != NULL;)

static inline size_t orca_instance_map_count(const Instance *instance)
{
    return (size_t)MAX(1, instance->vertex->input_count) * instance->output_count;
}

static inline Outlet *fan_choose_target(FanOut *fan, uint64_t key)
{
    if (fan->key_groups > 0)
        return fan->targets[keys_group(key, fan->key_groups, fan->key_stride)];

    uint32_t turn = fan->turn;
    fan->turn = turn + 1 == fan->target_count ? 0 : turn + 1;
    return fan->targets[turn];
}

static inline Outlet *fan_choose(FanOut *fan, uint64_t key)
{
    if (fan->count == 1)
        return fan->outlets[0];
    if (fan->targets != NULL)
        return fan_choose_target(fan, key);
    if (fan->key_groups > 0) {
        uint32_t group = keys_group(key, fan->key_groups, fan->key_stride);
        return fan->outlets[orca_owner(group, fan->key_groups, fan->count)];
    }

    uint32_t turn = fan->turn;
    fan->turn = turn + 1 == fan->count ? 0 : turn + 1;
    return fan->outlets[turn];
}

static inline void outlet_append(OrcaLane *lane, Outlet *outlet, const OrcaTuple *tuple)
{
    tuple_copy(fifo_push(&outlet->outbox, tuple->length), tuple);
    if (!outlet->touched) {
        outlet->touched = true;
        outlet->next_touched = lane->touched;
        lane->touched = outlet;
    }
}

static inline void inlet_schedule_flush(OrcaLane *lane, Inlet *inlet)
{
    if (!inlet->listed) {
        inlet->listed = true;
        inlet->next_credit_due = lane->credit_due;
        lane->credit_due = inlet;
    }
}

static inline void inlet_enqueue(Inlet *inlet, const OrcaTuple *tuple)
{
    Queued *queued = fifo_push(inlet->queue, offsetof(Queued, tuple) + tuple->length);

    queued->inlet = inlet;
    tuple_copy(&queued->tuple, tuple);
    inlet->held++;
}

static inline const Queued *queued_after(const Queued *queued)
{
    return (const Queued *)tuple_after(&queued->tuple);
}

static inline void link_send(OrcaLane *lane, OrcaLink *link, OrcaMessageKind kind, uint32_t count)
{
    lane->config.hooks->send(lane->config.world, link,
                             &(OrcaMessage){.kind = kind, .count = count});
}

/* Closes the push periods that have ended. */
void orca_gauge_roll(LatencyGauge *gauge, int64_t now_ns, int64_t push_ns);
