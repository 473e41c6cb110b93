/* Stands in for a site where another system, the target, runs the jobs. A step function.
 *
 * It keeps the replicas and their counters, holds rescales to bounds and a budget, and decides when
 * the target is called and for what. It asks for one call at a time. The world reports what that
 * call sees, and then that it has ended; policies' requests may come in between.
 *
 * A target pushes nothing: a reading, which fetches all metrics, is made every `metric-push`. */
#pragma once

#include "base/quantity.h"
#include "orca/attached/job.h"
#include "orca/model/setup.h"
#include "orca/site/record.h"

#define ORCA_ONLY_WATCHING "the job is only watched; --apply lets the policy act"

#define ORCA_BUDGET_PERIOD_NS (3600 * NS_PER_S)

typedef struct OrcaAttached OrcaAttached;

/* What a policy may do to a job that was running already. */
typedef struct {
    gboolean apply; /* otherwise it only watches */
    uint32_t min_parallelism;
    uint32_t max_parallelism;   /* 0 for the target's own */
    uint32_t rescales_per_hour; /* of each job */
} OrcaLimits;

/* All that it points to is borrowed. */
typedef struct {
    const OrcaSetup *setup;
    OrcaRecorder *recorder;
    const char *name;  /* "flink": it begins the names of warnings and measurements */
    const char *title; /* "Flink", in sentences */

    /* The ids of the running jobs, one for each of the setup's applications, then NULL. A
     * submission takes one up. NULL if policies start their own jobs, which have no limits. */
    const char *const *jobs;
    OrcaLimits limits;
    int64_t wait_ns;        /* for a rescale to take effect, and after someone else's */
    int64_t max_silence_ns; /* of the target, before the run fails; may be NEVER_NS */
    uint32_t slots;         /* that the target has; 0 if that is not known */
} OrcaAttachedConfig;

typedef enum {
    ORCA_CALL_OBSERVE,  /* report the hosts and the live jobs, if they may have changed */
    ORCA_CALL_PREFETCH, /* a reading is near; have the metrics made ready */
    ORCA_CALL_READ,     /* report each live job, and then its samples */
    ORCA_CALL_SCALE,    /* done when the target has accepted it */
    ORCA_CALL_SUBMIT,   /* the text of its result is the job's id */
    ORCA_CALL_CANCEL,
    ORCA_CALL_CHECKPOINT,
} OrcaCallKind;

/* What it points to is valid until the call has ended. */
typedef struct {
    OrcaCallKind kind;
    const OrcaAttachedJob *job;  /* NULL for the first three kinds */
    const uint32_t *parallelism; /* SCALE: by vertex; ORCA_NO_INDEX leaves one as it is */
    const char *operation;       /* CHECKPOINT: NULL begins one; else from a PENDING result */
} OrcaCall;

typedef enum {
    ORCA_RESULT_DONE,
    ORCA_RESULT_PENDING, /* of a checkpoint: the text names the operation, to ask about again */
    ORCA_RESULT_FAILED,
    ORCA_RESULT_REFUSED, /* it was not tried, since this steerer may not act */
    ORCA_RESULT_UNSUPPORTED,
    ORCA_RESULT_UNANSWERED, /* it may have had its effect, and is tried again after a back-off */
} OrcaCallResult;

typedef struct {
    const char *name;
    uint32_t cores;
    const char *loss; /* NULL if it is up; else the reason that its replicas have failed */
    double slots;     /* 0 unless they are known */
} OrcaObservedHost;

/* A target either gives its replicas ids, as pods have, or numbers them from 0. Policies see
 * numbers: a replica with an id keeps its number for as long as the parallelism allows. */
typedef struct {
    const char *id; /* NULL if its number is its position in the list */
    gboolean running;
    double deployment;  /* positive, and greater for each restart: a start time will do */
    int64_t running_ns; /* since when it runs */
    const char *host;
    gboolean pending;  /* it has no place to run */
    gboolean finished; /* its input has ended: it counts as running, but costs nothing */
} OrcaObservedReplica;

typedef struct {
    gboolean stopping; /* none of its replicas counts as running, unless they are listed */
    uint32_t count;
    const OrcaObservedReplica *replicas; /* NULL if they were not looked at */
} OrcaObservedVertex;

typedef struct {
    uint32_t vertex; /* ORCA_NO_INDEX for all replicas of all */
    uint32_t replica;
    const char *id; /* in place of `replica`; or NULL */
    const char *reason;
} OrcaObservedFailure;

/* A replica's metrics as the target has them: its counters begin again when it restarts. Some
 * targets have their rates instead. */
typedef struct {
    uint32_t vertex;
    uint32_t replica;
    const char *id;                    /* in place of `replica`; or NULL */
    int64_t sampled_ns;                /* negative if it is not new, or cannot be dated */
    int64_t age_ns;                    /* how long it had run by then; 0 if that is not known */
    double values[ORCA_BUILTIN_COUNT]; /* NaN where it has no such metric */
    gboolean has_rates;                /* in place of counters, per second */
    uint32_t gauge_count;
    const OrcaReading *gauges; /* of its own */
} OrcaRawSample;

/* The offsets of a source's partitions. */
typedef struct {
    uint32_t vertex;
    uint32_t partitions; /* 0 if they are not known */
    const OrcaOffsets *offsets;
    gboolean is_expected; /* so without them nothing is known of a source that has no replica */
} OrcaRawLog;

typedef struct {
    double latency_s;
    double count;
} OrcaLatencyBucket;

typedef enum {
    ORCA_ATTACHED_TICK,       /* orca_attached_wake_ns() has come */
    ORCA_ATTACHED_ATTACH,     /* orchestrator: it is told of the hosts, then started */
    ORCA_ATTACHED_REQUESTS,   /* requests: all that one step of `orchestrator` made */
    ORCA_ATTACHED_CALL_ENDED, /* ended */
    ORCA_ATTACHED_HOSTS,      /* hosts */
    ORCA_ATTACHED_OBSERVED,   /* job, observed */
    ORCA_ATTACHED_REQUESTED,  /* job, requested: by vertex, what the target is set to run */
    ORCA_ATTACHED_CLAIM,      /* job, claim: whether this steerer is the one that may act */
    ORCA_ATTACHED_FAILURES,   /* job, failures: those of one event */
    ORCA_ATTACHED_SAMPLES,    /* job, samples */
    ORCA_ATTACHED_TOTALS,     /* job, totals: before it ends, if it counts its own tuples */
    ORCA_ATTACHED_FINISHED,   /* job: its input has ended */
    ORCA_ATTACHED_END,        /* of the run: records the summary */
} OrcaAttachedInputKind;

/* Pointers are borrowed for the step. */
typedef struct {
    OrcaAttachedInputKind kind;
    int64_t now_ns;
    uint32_t orchestrator;
    uint32_t job;   /* the `index` of a live one */
    uint32_t count; /* of the `items` */
    union {
        const OrcaRequest *requests;
        struct {
            OrcaCallResult result;
            const char *text;
            int64_t retry_after_ns; /* as the target asks; or 0 */
        } ended;
        const uint32_t *requested;
        struct {
            const char *obstacle; /* NULL if it may */
            const int64_t *items; /* when others spent of the budget, oldest first; or NULL */
        } claim;
        struct {
            const OrcaObservedHost *items;
            const char *loss;       /* of any that is no longer listed; NULL if it was released */
            gboolean releases_idle; /* one that had no replica or failure was, all the same */
        } hosts;
        struct {
            const OrcaObservedVertex *vertices; /* NULL if only the job's state is known */
            gboolean down;
            gboolean unsettled;  /* it is worth another look soon */
            int64_t deployed_ns; /* when the target last began to deploy it */
        } observed;
        struct {
            const OrcaObservedFailure *items;
            const char *host; /* where it began; or NULL */
        } failures;
        struct {
            const OrcaRawSample *items;
            double backlog_peak; /* one between samples, if the job itself saw it; or 0 */
            OrcaRawLog log;
        } samples;
        struct {
            double offered;
            double delivered; /* NaN if it could not be read */
            double latency_sum_s;
            const OrcaLatencyBucket *items;
        } totals;
    };
} OrcaAttachedInput;

typedef enum {
    ORCA_ATTACHED_NOTIFY,  /* orchestrator, notice */
    ORCA_ATTACHED_CALL,    /* call */
    ORCA_ATTACHED_GIVE_UP, /* text: the run has failed */
} OrcaAttachedCommandKind;

typedef struct {
    OrcaAttachedCommandKind kind;
    uint32_t orchestrator;
    OrcaNotice notice;
    const OrcaCall *call;
    const char *text;
} OrcaAttachedCommand;

/* Valid until the next step. */
typedef struct {
    uint32_t count;
    const OrcaAttachedCommand *items;
} OrcaAttachedCommands;

OrcaAttached *orca_attached_new(const OrcaAttachedConfig *config);
void orca_attached_free(OrcaAttached *attached);

OrcaAttachedCommands orca_attached_step(OrcaAttached *attached, const OrcaAttachedInput *input);

/* When it next needs a tick; NEVER_NS during a call. */
int64_t orca_attached_wake_ns(const OrcaAttached *attached);

/* The live job after `job`, or the first for NULL. NULL after the last. */
const OrcaAttachedJob *orca_attached_next_job(const OrcaAttached *attached,
                                              const OrcaAttachedJob *job);

/* Why the job may not be acted on now; NULL if it may. Valid until the next step. */
const char *orca_attached_obstacle(const OrcaAttached *attached, const OrcaAttachedJob *job);

/* When what the policy goes by was last read: the job's metrics, or only its replicas if no policy
 * has ever polled. Negative if it never was. */
int64_t orca_attached_known_ns(const OrcaAttached *attached, const OrcaAttachedJob *job);

/* Whether that is recent enough to act on. */
gboolean orca_attached_is_fresh(const OrcaAttached *attached, const OrcaAttachedJob *job);

/* Whether the run may end early: all jobs have ended, and nothing is left to watch or wait for. */
gboolean orca_attached_drained(const OrcaAttached *attached);

/* How long to wait after so many unanswered calls in a row. */
int64_t orca_back_off_ns(guint failures);
