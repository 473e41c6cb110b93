/* The PE engine: one thread of one PE, the same in simulation and for real.
 *
 * A lane is that thread with its chain of fused operators, like a task in Flink. It owns no clock.
 * Its world drives it:
 *
 *     while (orca_lane_begin(lane, now_ns))    one tuple, timer or I/O event runs its chain
 *         orca_lane_end(lane, now_ns);         its service time is over
 *     orca_lane_flush(lane, now_ns);           as often as wanted: output and credits leave
 *
 * and then sleeps until a message, an I/O event, a source's next tuple or orca_lane_wake_ns().
 * A hook may call nothing on a lane except orca_lane_link() and orca_link_receive(). */
#pragma once

#include "orca/pe/directory.h"
#include "orca/pe/link.h"
#include "orca/pe/stats.h"

typedef struct OrcaLane OrcaLane;

/* An operator's channels. Only the world looks inside. */
typedef struct IoClient IoClient;

/* `world` is the config's. `op` is what attach() gave for one operator of the lane. */
typedef struct {
    /* Once per operator, by ascending vertex. Set `*charged` to have charge() called. */
    void *(*attach)(void *world, uint32_t vertex, gboolean *charged);

    /* Spend, or note, the operator's `cost` and `wait`: before each process(), and for each
     * tuple that a reader emits. */
    void (*charge)(void *op, const OrcaTuple *tuple);

    /* May be NULL. A tuple leaves (ORCA_OUTPUT) or enters (ORCA_INPUT) the PE at this operator. */
    void (*cross)(void *op, OrcaSide side);

    /* While orca_lane_trace() is on: the thread now works for this operator; NULL for none. */
    void (*enter)(void *world, void *op);

    double (*random)(void *op);

    /* A source's oldest tuple that is due, valid until the next call; or NULL, setting `*ended` if
     * none will ever come. After NULL it is not asked again until orca_lane_notify(). Clearing
     * `*more` along with a tuple saves that last call. */
    const OrcaTuple *(*take)(void *op, gboolean *more, gboolean *ended);

    /* A source that drops on overflow is held back from now on, or no longer. */
    void (*hold)(void *op, gboolean held);

    /* Once, when an operator first uses a channel. Without this hook, channels do nothing. */
    IoClient *(*io_new)(void *op);
    uint32_t (*io_open)(IoClient *io, OrcaIoKind kind, const char *target);
    void (*io_write)(IoClient *io, uint32_t channel, const void *data, size_t size);
    void (*io_query)(IoClient *io, uint32_t channel, uint64_t tag, const char *sql,
                     const char *const *arguments, uint32_t count);

    /* The operator's next event, valid until the next call. After NULL it is not asked again until
     * orca_lane_notify(), or until the operator uses a channel. */
    const OrcaIoEvent *(*io_next)(void *op);

    /* Asked only of an operator that has opened a channel; notify the lane when an answer changes.
     * While it is congested it gets no tuples, and it does not end until its I/O is done. */
    gboolean (*io_congested)(const IoClient *io);
    gboolean (*io_settled)(IoClient *io);

    /* Carry a message, reliably and in order, to the link's other end: `name.to` if the link is
     * outgoing, else `name.from`. The other end may be in this very lane. */
    void (*send)(void *world, OrcaLink *link, const OrcaMessage *message);

    /* A link's opposite end has put a tuple in this world's lane, which is not in a step. */
    void (*wake)(void *world);

    /* The link is about to be freed or renamed. Called only if its `transport` is set. */
    void (*forget)(void *world, OrcaLink *link);

    void (*control_done)(void *world, uint32_t control, gboolean accepted);

    /* A source's snapshot: orca_blob_add_offset() for each of its partitions. */
    void (*offsets)(void *op, GByteArray *blob);

    /* Spend, or note, the time that the operator stands still for a snapshot. */
    void (*charge_snapshot)(void *op, uint64_t bytes);

    /* Report `part` to the site once `bytes` have gone over the network. */
    void (*snapshot_done)(void *world, uint32_t checkpoint, GBytes *part, uint64_t bytes);

    /* Report REVOKED to the site. */
    void (*revoked)(void *world, GBytes *blob);
} OrcaLaneHooks;

/* Pointers are borrowed for the lane's life. */
typedef struct {
    const OrcaLaneHooks *hooks;
    void *world;
    const OrcaDirectory *directory; /* already has the job */
    OrcaStats *stats;               /* lanes of one thread may share one */
    OrcaBooks *books;               /* &stats->books, or memory that outlives a crash */
    uint32_t site;
    uint32_t job;
    uint32_t unit;
    uint32_t lane;
    uint32_t replica;
    uint32_t parallelism;
    uint32_t pe;
    uint32_t incarnation;
    int64_t push_ns; /* the period of a sink's latency gauges */
    gboolean eager;  /* return each credit at once, rather than at the next flush */
} OrcaLaneConfig;

typedef enum {
    ORCA_LANE_IDLE, /* not yet told to run */
    ORCA_LANE_RUNNING,
    ORCA_LANE_FINISHED, /* its operators have ended and all output has left; keep driving it */
    ORCA_LANE_RETIRING,
    ORCA_LANE_RETIRED, /* sample it, pack it and free it */
    ORCA_LANE_FAILED,  /* see orca_lane_failure(); it does nothing more */
} OrcaLaneState;

OrcaLane *orca_lane_new(const OrcaLaneConfig *config);

/* Whatever it still holds is counted as lost. */
void orca_lane_free(OrcaLane *lane);

/* Opens the operators, restores this lane's chunks of the PE's `blob` (or NULL), and rewires. */
void orca_lane_run(OrcaLane *lane, int64_t now_ns, GBytes *blob);

/* Call when the directory has changed. Opens and closes links, and re-routes what waits. */
void orca_lane_rewire(OrcaLane *lane, int64_t now_ns);

/* Copies the texts. The command runs as a step of its own, even while the operator is blocked. */
void orca_lane_control(OrcaLane *lane, uint32_t vertex, uint32_t control, const char *command,
                       const char *argument);

/* Its sources send barriers at their next step. snapshot_done() follows, once, at the latest from
 * inside orca_lane_abandon_checkpoint(), which has to come before the lane retires. */
void orca_lane_checkpoint(OrcaLane *lane, uint32_t checkpoint);
void orca_lane_abandon_checkpoint(OrcaLane *lane);

/* The lane's part of the commands REVOKE and ASSIGN, after the directory has taken the route that
 * comes with them. Its world sees to the partitions. revoked() follows the first, unless the lane
 * retires before. */
void orca_lane_revoke(OrcaLane *lane, const OrcaCommand *command);
void orca_lane_assign(OrcaLane *lane, int64_t now_ns, const OrcaCommand *command, GBytes *blob);

/* Of its last ASSIGN; 0 if it has had none. */
uint32_t orca_lane_generation(const OrcaLane *lane);

/* No further step begins. Go on receiving, rewiring and flushing until ORCA_LANE_RETIRED. */
void orca_lane_retire(OrcaLane *lane);

/* Moves a retired lane's state and tuples to the end of `blob`, which a PE's lanes share. */
void orca_lane_pack(OrcaLane *lane, GByteArray *blob);

/* The operator's log has a tuple or has ended, or one of its channels has an event. */
void orca_lane_notify(OrcaLane *lane, uint32_t vertex);

/* Runs one step, if any can run. What it emits is held until orca_lane_end(). */
gboolean orca_lane_begin(OrcaLane *lane, int64_t now_ns);

/* Takes sinks' latencies and frees the step's output to leave. With `eager` it flushes too. FALSE
 * promises that the state is unchanged and that nothing waits, not even a timer. */
gboolean orca_lane_end(OrcaLane *lane, int64_t now_ns);

/* Sends what has credit, and any replies. May be called in the middle of a step. */
void orca_lane_flush(OrcaLane *lane, int64_t now_ns);

/* The next timer that is not blocked; NEVER_NS if none. */
int64_t orca_lane_wake_ns(const OrcaLane *lane);

OrcaLaneState orca_lane_state(const OrcaLane *lane);

/* "operator 'name': cause; fix", or NULL. */
const char *orca_lane_failure(const OrcaLane *lane);

/* Fails the lane for a reason that its world found. */
void orca_lane_fail(OrcaLane *lane, uint32_t vertex, const char *reason);

/* Turns the enter() hook on or off, between steps. */
void orca_lane_trace(OrcaLane *lane, gboolean on);

/* This lane's end of the link that a message of `kind` came on; ORCA_MESSAGE_OPEN creates it.
 * NULL if the link is unknown or stale: drop the message, and count any tuples as lost. */
OrcaLink *orca_lane_link(OrcaLane *lane, const OrcaLinkName *name, OrcaMessageKind kind);

/* One sample per operator, in the order attached, valid until the next call. The world fills in
 * what it alone knows: busy_s, cpu_s, and a source's tuples_offered and backlog. */
uint32_t orca_lane_sample(OrcaLane *lane, int64_t now_ns, OrcaSample **samples);

/* Counts the tuples in its queues, in service and in its outboxes. */
uint64_t orca_lane_pending(const OrcaLane *lane);

/* The earliest due time among those; NEVER_NS if there are none. Looks at every one. */
int64_t orca_lane_oldest_ns(const OrcaLane *lane);

/* How many tuples its sinks have taken. */
uint64_t orca_lane_sink_tuples(const OrcaLane *lane);
