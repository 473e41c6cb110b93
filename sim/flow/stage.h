/* A stage is a queue, or one source replica's backlog, with the operators that run when a tuple
 * leaves it. A level is the tuples that a queue or a backlog holds, and room is the most that it
 * can hold. Links lead from one stage to another. */
#pragma once

#include "sim/engine.h"
#include "sim/flow/arrivals.h"
#include "sim/flow/sharing.h"
#include "sim/flow/stats.h"

#define FLOW_WARNING_COUNT 9

typedef struct FlowPe FlowPe;
typedef struct FlowRegion FlowRegion;
typedef struct FlowVertex FlowVertex;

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
    double serve_s;      /* the service time of one tuple */
    double remote;       /* the share of its output that leaves its host */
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
    uint32_t replica;   /* of a source */
    double window;      /* the most that it may have there */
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
    double fullest_share; /* of its input */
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
