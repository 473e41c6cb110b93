/* SPDX-License-Identifier: MIT
 *
 * Write a policy: the logic of an orchestrator, which runs unchanged in simulation and for real.
 *
 *     static void start(Orca *orca)
 *     {
 *         orca_submit_all(orca);
 *         orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_PE_FAILURE});
 *     }
 *
 *     static void handle(Orca *orca, const OrcaEvent *event)
 *     {
 *         orca_restart(orca, event->pe);
 *     }
 *
 *     ORCA_POLICY(.name = "mine", .start = start, .event = handle);
 *
 * Callbacks never overlap. A policy owns no thread, clock, global variable or blocking call; it
 * asks the service for time and random numbers. Call the functions below only from inside a
 * callback. The service copies what it is given. What it gives is valid until the callback
 * returns, unless a function says otherwise. */
#ifndef ORCA_POLICY_H
#define ORCA_POLICY_H

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "plugin.h"

/* ---- What there is ---- */

/* A job, operator, PE, composite or host; 0 is none. An id is never used again. A policy has ids
 * only for its own jobs. */
typedef uint32_t OrcaId;

/* Actions are numbered from 1; 0 means that there was nothing to do. */
typedef uint32_t OrcaAction;

#define ORCA_ALL_REPLICAS UINT32_MAX

/* A list of texts, as in `.params = ORCA_TEXTS("attribute=age", "limit=10")`. */
#define ORCA_TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef enum {
    ORCA_NOTHING,
    ORCA_JOB,
    ORCA_OPERATOR,
    ORCA_PE, /* one replica of a group of fused operators */
    ORCA_COMPOSITE,
    ORCA_HOST,
} OrcaKind;

typedef enum {
    ORCA_PHASE_WAITING, /* a PE for a host, a job for its dependencies */
    ORCA_PHASE_STARTING,
    ORCA_PHASE_RUNNING,
    ORCA_PHASE_RETIRING, /* handing over its state */
    ORCA_PHASE_STOPPED,
    ORCA_PHASE_FAILED,
} OrcaPhase;

/* What stands still when an operator is rescaled: the platform's `pause`. */
typedef enum {
    ORCA_PAUSE_OPERATOR, /* all of its replicas restart */
    ORCA_PAUSE_JOB,      /* all PEs of its job restart */
    ORCA_PAUSE_MOVED,    /* only the partitions or key groups that change owner */
    ORCA_PAUSE_GROUP,    /* all of its replicas, but none restarts */
} OrcaPause;

/* Texts are never NULL. `name` and `type` are valid for the whole run. */
typedef struct {
    OrcaId id;
    OrcaKind kind;
    const char *name; /* job "Shop-2", operator "outer.inner.op3", PE "Shop-2/price[1]" */
    const char *type; /* a job's application, an operator's kind, a composite's type, a PE's unit */
    OrcaId job;
    OrcaId composite; /* the innermost that encloses it */
    OrcaId host;      /* of a PE */
    bool gone;        /* its job was cancelled or refused, or a rescale removed it */

    /* A host is running or failed. A job, operator or composite is running when all of its PEs
     * are; otherwise it has the last phase, in the order above, that one of the others has. */
    OrcaPhase phase;
    int64_t submitted_ns; /* of its job */
    int64_t changed_ns;   /* when a host, a PE or any of its PEs last changed phase */

    uint32_t replica; /* of a PE */
    uint32_t parallelism;
    uint32_t min_parallelism;
    uint32_t max_parallelism;
    uint32_t inputs; /* ports of an operator */
    uint32_t outputs;
    uint32_t cores;          /* of a host */
    const char *const *tags; /* of a host; ends with NULL */

    uint32_t slots;                 /* of a host; 0 for no limit */
    OrcaPause pause;                /* of the site's platform */
    double cpu_request;             /* cores that each replica reserves; 0 if it is not stated */
    const char *slot_sharing_group; /* of an operator or a PE */

    /* Of a PE. One that is waiting and has no host is pending: it fits nowhere yet. */
    int64_t started_ns; /* when it last began to start */
    int64_t sampled_ns; /* of its newest sample as of the last poll; 0 if it has none */

    int64_t objective_ns; /* the scenario's latency objective; 0 if it has none */
} OrcaInfo;

/* Whether a rescale restarts the replicas that run, rather than add and remove some beside them. */
static inline bool orca_restarts_replicas(const OrcaInfo *info)
{
    return info->pause == ORCA_PAUSE_OPERATOR || info->pause == ORCA_PAUSE_JOB;
}

/* ---- Events ---- */

/* Bits, so that a scope can ask for several. Each comment lists the members that are set. In
 * lower case and without the prefix, these are the names in Python, rules and the results. */
typedef enum {
    ORCA_EVENT_START = 1 << 0,           /* goes to start(), not to event() */
    ORCA_EVENT_JOB_SUBMITTED = 1 << 1,   /* job */
    ORCA_EVENT_JOB_CANCELLED = 1 << 2,   /* job */
    ORCA_EVENT_TIMER = 1 << 3,           /* name; needs no scope */
    ORCA_EVENT_OPERATOR_METRIC = 1 << 4, /* job, op, name, value, rate_per_s, epoch */
    ORCA_EVENT_PE_METRIC = 1 << 5,       /* job, pe, host, name, value, rate_per_s, epoch */
    ORCA_EVENT_PORT_METRIC = 1 << 6,     /* job, op, port, name, value, rate_per_s, epoch */
    ORCA_EVENT_EPOCH = 1 << 7,           /* epoch; after the last metric event of a poll */
    ORCA_EVENT_PE_FAILURE = 1 << 8,      /* job, pe, host, text (the reason), epoch, detected_ns */
    ORCA_EVENT_USER = 1 << 9,            /* name, text */
    ORCA_EVENT_HOST_UP = 1 << 10,        /* host */
    ORCA_EVENT_HOST_DOWN = 1 << 11,      /* host, epoch, detected_ns */

    ORCA_EVENT_ACTION_OUTCOME = 1 << 12,      /* action, name (its kind), outcome, text, target */
    ORCA_EVENT_STREAM_CONNECTED = 1 << 13,    /* job, op (an Import), name (the exporter) */
    ORCA_EVENT_STREAM_DISCONNECTED = 1 << 14, /* the same */

    /* `epoch` is a checkpoint's number, `detected_ns` when it began, and `value` its bytes. */
    ORCA_EVENT_CHECKPOINT = 1 << 15,        /* job, epoch, detected_ns, value */
    ORCA_EVENT_CHECKPOINT_FAILED = 1 << 16, /* job, epoch, detected_ns, text (the reason) */
    ORCA_EVENT_RESTORED = 1 << 17,          /* job, epoch (0: its beginning), detected_ns, value */

    /* Its site has stopped it, for more important jobs or to run it elsewhere; or let it go on. */
    ORCA_EVENT_JOB_SUSPENDED = 1 << 18, /* job, text (the reason) */
    ORCA_EVENT_JOB_RESUMED = 1 << 19,   /* the same */
    ORCA_EVENT_FEDERATION = 1 << 20,    /* name (what happened), subject, text */

    ORCA_EVENT_HOST_NOTICE = 1 << 21, /* host, value (the seconds until it goes down) */
} OrcaEventKind;

typedef enum {
    ORCA_OUTCOME_PENDING,
    ORCA_OUTCOME_DONE,
    ORCA_OUTCOME_REFUSED, /* nothing was changed */
    ORCA_OUTCOME_FAILED,
    ORCA_OUTCOME_UNSUPPORTED, /* not in this world */
    ORCA_OUTCOME_UNKNOWN,     /* a crash cut an external command off: it may have had its effect */
} OrcaOutcome;

/* Texts are never NULL. */
typedef struct {
    OrcaEventKind kind;
    OrcaAction action;
    int64_t time_ns;
    uint64_t epoch;          /* from 1; polls and the causes of failures are numbered separately */
    const char *const *keys; /* of the scopes that it matches, oldest first; ends with NULL */
    const char *subject;     /* as in the results */
    const char *name;
    const char *text;
    OrcaId job;
    OrcaId op;
    OrcaId pe;
    OrcaId host;
    uint32_t port;
    OrcaOutcome outcome;
    double value;
    double rate_per_s; /* as orca_rate() gives it */
    int64_t detected_ns;
} OrcaEvent;

_Static_assert(offsetof(OrcaEvent, epoch) == 16, "plugin ABI");

/* A filter is a list such as "Split,Merge", of which any will do; NULL lets everything pass. An
 * event has to pass every filter that applies to its kind. A PE passes the filters on operators
 * and composites if one of its operators does. */
typedef struct {
    uint32_t events; /* OrcaEventKind bits */
    const char *key; /* names the scope; one with the same key is replaced */
    const char *application;
    const char *job;
    const char *composite_type; /* at any depth */
    const char *composite;      /* an instance's path; at any depth */
    const char *operator_type;
    const char *operator_name;
    const char *pe; /* "unit", "job/unit" or "job/unit[replica]" */
    const char *host;
    const char *metric;
    const char *name; /* of a timer, a user or federation event, or the kind of an action */
} OrcaScope;

/* ---- Metrics ---- */

typedef enum {
    ORCA_LATEST,
    ORCA_RATE,     /* change per second; a counter's is never negative */
    ORCA_INCREASE, /* change */
    ORCA_MEAN,     /* these three are of a gauge's values, and of a counter's rates */
    ORCA_MIN,
    ORCA_MAX,
    ORCA_SPAN, /* the seconds of samples that the others cover */
} OrcaStatistic;

/* A stream into a stage. */
typedef struct {
    uint32_t from; /* the index of the stage that sends it */
    double ratio;  /* tuples on this stream per tuple into that stage, as last seen */
} OrcaInflow;

/* One operator in one epoch, over all of its replicas. What is missing is NaN. */
typedef struct {
    OrcaId id;
    uint32_t index;
    const char *name;
    uint32_t parallelism;
    uint32_t min_parallelism;
    uint32_t max_parallelism;
    uint32_t key_groups; /* 0 unless it is fed by key */
    uint32_t partitions; /* 0 unless it is a source that states them */
    uint32_t inflow_count;
    const OrcaInflow *inflows;

    /* It is the first operator of its PE, its bounds leave a choice, and the PE costs something:
     * a cost is stated, or it has been seen more than 5% busy. */
    bool scalable;
    /* Every replica reported, and has run undisturbed since before its previous sample. */
    bool complete;

    double offered_per_s; /* into a source's log */
    double in_per_s;      /* a source's is what it read */
    double out_per_s;
    double demand_per_s; /* what `in_per_s` would be if nothing in the job held tuples back */
    double backlog;
    double backlog_growth_per_s;
    double queue_size;

    /* Shares of a second per replica, with the operators that are fused to it. */
    double busy;    /* the mean */
    double busiest; /* of the replica that has most to do */
    double cpu;
    double blocked;

    double latency_mean_s; /* at a sink */
    double latency_p99_s;

    /* `parallelism` counts these too. Where a rescale restarts no replica, rates and shares are
     * of those that run. */
    uint32_t running;
    uint32_t pending;
    double cpu_request; /* as in OrcaInfo */
    double lag;         /* of a source: from its committed offsets to the end of its log */
} OrcaStage;

/* One job in one epoch. */
typedef struct {
    OrcaId job;
    bool complete;        /* every stage is, and no rescale is under way */
    int64_t sampled_ns;   /* of its newest sample */
    int64_t changed_ns;   /* when one of its PEs last changed phase */
    double backlog;       /* of all sources */
    double latency_p99_s; /* of the slowest sink */
    uint32_t count;
    const OrcaStage *const *stages; /* producers before consumers; ends with NULL */
    double lag;                     /* of all sources */
} OrcaSurvey;

/* ---- Application configurations ---- */

/* A way to submit an application. At most one job of a configuration runs at a time. */
typedef struct {
    const char *id;            /* names its jobs */
    const char *application;   /* NULL: the same as `id` */
    const char *const *params; /* "name=value" */
    const char *const *fusion; /* "operator=pe" fuses those of one pe; "operator=" unfuses */
    bool collectable;          /* cancel it when it was only a dependency and is no longer used, */
    int64_t gc_timeout_ns;     /* for this long */
    bool exclusive;            /* no other job may use its hosts */
    uint32_t exclusive_size;   /* hosts per pool that states no size; 0 for as few as will do */
} OrcaConfig;

/* ---- The policy and its host ---- */

typedef struct OrcaPolicyHost OrcaPolicyHost;

typedef struct {
    const OrcaPolicyHost *host;
    void *state; /* `state_size` bytes, zeroed before start() */
    const OrcaPolicy *policy;
} Orca;

/* Only `name` and `start` are required. */
struct OrcaPolicy {
    uint32_t size;
    const char *name;
    const char *summary;
    const OrcaParam *params;
    const char *param_prefix; /* users may write this before a param's name */
    size_t state_size;
    const void *data; /* the policy's own */

    /* Before the run: may read params, and refuse them with orca_give_up(). */
    void (*check)(Orca *orca);
    void (*start)(Orca *orca);
    void (*event)(Orca *orca, const OrcaEvent *event);
    /* Frees what the policy allocated. It may not call the host. */
    void (*close)(Orca *orca);

    /* The values that `spyhop tune` tries: "target=0.5..0.95 wait=1m..2h combine=max,median". An
     * end may also be so many times today's value (x0.5), or the replicas that the `peak` needs. */
    const char *ranges;
};

/* Once per library: ORCA_POLICY(.name = "mine", .start = start); */
#define ORCA_POLICY(...)                                                                           \
    static const OrcaPolicy orca_plugin_policy = {.size = sizeof(OrcaPolicy), __VA_ARGS__};        \
    ORCA_EXPORT const OrcaPlugin orca_plugin = {sizeof(OrcaPlugin), ORCA_ABI, &orca_plugin_policy, \
                                                NULL}

/* The host here is the service that runs the policy, not a machine. Use the functions that follow,
 * which say what each member does. */
struct OrcaPolicyHost {
    uint32_t size;
    int64_t (*now)(Orca *orca);
    const OrcaValue *(*param)(Orca *orca, const char *name);
    double (*random)(Orca *orca);
    void *(*memory)(Orca *orca, OrcaId id, size_t size);
    const char *(*problem)(Orca *orca);
    void (*give_up)(Orca *orca, const char *text);

    void (*subscribe)(Orca *orca, const OrcaScope *scope, size_t size);
    bool (*unsubscribe)(Orca *orca, const char *key);
    void (*timer)(Orca *orca, const char *name, int64_t after_ns, int64_t every_ns);
    int64_t (*poll)(Orca *orca, int64_t period_ns);

    const char *const *(*applications)(Orca *orca);
    const OrcaId *(*list)(Orca *orca, OrcaKind kind, OrcaId of);
    const OrcaId *(*neighbours)(Orca *orca, OrcaId id, bool downstream);
    OrcaId (*find)(Orca *orca, OrcaKind kind, OrcaId job, const char *name);
    const OrcaInfo *(*info)(Orca *orca, OrcaId id);
    double (*measure)(Orca *orca, OrcaId id, uint32_t replica, const char *metric,
                      OrcaStatistic statistic, int64_t window_ns);
    const OrcaSurvey *(*survey)(Orca *orca, OrcaId job);

    void (*because)(Orca *orca, const char *text);
    void (*note)(Orca *orca, const char *name, double value);
    void (*hold)(Orca *orca, OrcaId id);
    void (*publish)(Orca *orca, const char *name, double value);
    OrcaOutcome (*outcome)(Orca *orca, OrcaAction action);

    bool (*configure)(Orca *orca, const OrcaConfig *config, size_t size);
    bool (*depend)(Orca *orca, const char *consumer, const char *producer, int64_t uptime_ns);
    OrcaId (*submit)(Orca *orca, const char *name);
    OrcaAction (*cancel)(Orca *orca, OrcaId job);
    OrcaAction (*stop)(Orca *orca, OrcaId pe);
    OrcaAction (*restart)(Orca *orca, OrcaId pe);
    OrcaAction (*move)(Orca *orca, OrcaId pe, OrcaId host);
    OrcaAction (*rescale)(Orca *orca, OrcaId op, double parallelism);
    OrcaAction (*control)(Orca *orca, OrcaId op, uint32_t replica, const char *command,
                          const char *argument);
    OrcaAction (*external)(Orca *orca, const char *command, const char *const *arguments);
    OrcaAction (*add_application)(Orca *orca, const char *path);
    OrcaAction (*status)(Orca *orca, const char *file, const char *text);
    void (*restart_failures)(Orca *orca, bool on);
    uint64_t (*transaction)(Orca *orca);
    OrcaAction (*checkpoint)(Orca *orca, OrcaId job);
    OrcaAction (*checkpoint_every)(Orca *orca, OrcaId job, int64_t interval_ns);

    const char *(*site)(Orca *orca);
    OrcaAction (*inquire)(Orca *orca, const char *name, const char *const *attributes);
    OrcaAction (*withdraw)(Orca *orca, const char *name);
    OrcaAction (*honour)(Orca *orca, const char *term, bool on);
    OrcaAction (*offload)(Orca *orca, OrcaId job, const char *site);

    OrcaAction (*drain)(Orca *orca, OrcaId host);
    void (*hold_for_metrics)(Orca *orca, OrcaId id, const char *metric);
    void (*warn)(Orca *orca, const char *kind, const char *text);
    double (*date)(Orca *orca, const char *zone);
};

/* The longest text that the functions with a printf format pass on. */
#define ORCA_TEXT_LIMIT 1024

#define ORCA_FORMAT(text, format)                                                                  \
    char text[ORCA_TEXT_LIMIT];                                                                    \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    (void)vsnprintf(text, sizeof(text), format, arguments);                                        \
    va_end(arguments)

/* ---- Time, params and state ---- */

/* For the events of a poll, the time at which that was due, so that epochs are whole periods apart
 * in every world. That can be a little before the time of the event before. */
static inline int64_t orca_now(Orca *orca)
{
    return orca->host->now(orca);
}

/* The date and time of day at orca_now(), in seconds since 1970 on the clocks of `zone`, such as
 * "Europe/Paris", or of UTC for NULL or "". gmtime_r() splits it up. A simulation goes by the dates
 * of its trace, and gives NaN if it has none. A zone that is not known ends the run. */
static inline double orca_date(Orca *orca, const char *zone)
{
    return orca->host->date(orca, zone);
}

/* One of the policy's `params`, valid for the whole run. Any other name ends the run. */
static inline const OrcaValue *orca_param(Orca *orca, const char *name)
{
    return orca->host->param(orca, name);
}

/* In [0, 1), from this orchestrator's own stream of the run's seed. */
static inline double orca_random(Orca *orca)
{
    return orca->host->random(orca);
}

/* State of the policy's own that belongs to `id`: `size` bytes, zeroed at first, and kept until
 * the job is gone. Asking for more than before moves it. */
static inline void *orca_memory(Orca *orca, OrcaId id, size_t size)
{
    return orca->host->memory(orca, id, size);
}

/* The id of the event in hand, from 1. Its actions carry it, and a restart does not change it. */
static inline uint64_t orca_transaction(Orca *orca)
{
    return orca->host->transaction(orca);
}

/* Why the last call that was refused, or that found nothing, did so. */
static inline const char *orca_problem(Orca *orca)
{
    return orca->host->problem(orca);
}

/* Ends the run when the callback returns. Word it as "cause; fix". */
static inline ORCA_PRINTF(2, 3) void orca_give_up(Orca *orca, const char *format, ...)
{
    ORCA_FORMAT(text, format);
    orca->host->give_up(orca, text);
}

/* ---- Choosing events ---- */

/* Each event is delivered once, however many scopes it matches. */
static inline void orca_subscribe(Orca *orca, OrcaScope scope)
{
    orca->host->subscribe(orca, &scope, sizeof(scope));
}

/* Takes effect at once, even within an epoch. False if no scope has this key. */
static inline bool orca_unsubscribe(Orca *orca, const char *key)
{
    return orca->host->unsubscribe(orca, key);
}

/* Fires after `after_ns` and then, unless that is 0, every `every_ns`. Setting the same name again
 * moves it; a negative `after_ns` cancels it. Timers of one instant fire in the order set. */
static inline void orca_timer(Orca *orca, const char *name, int64_t after_ns, int64_t every_ns)
{
    orca->host->timer(orca, name, after_ns, every_ns);
}

/* Polls every `period_ns` from now on, or changes nothing for 0. Returns the period. */
static inline int64_t orca_poll(Orca *orca, int64_t period_ns)
{
    return orca->host->poll(orca, period_ns);
}

static inline bool orca_matched(const OrcaEvent *event, const char *key)
{
    for (const char *const *matched = event->keys; *matched; matched++) {
        if (strcmp(*matched, key) == 0)
            return true;
    }
    return false;
}

/* ---- Inspection ---- */

/* The applications that this orchestrator may submit. Ends with NULL. */
static inline const char *const *orca_applications(Orca *orca)
{
    return orca->host->applications(orca);
}

/* Everything of `kind` that `of` contains or lies in, ending with 0: the PEs of an operator, the
 * composites in a PE, the jobs on a host. With `of` 0, all that there is. Jobs come oldest first,
 * operators producers first, PEs by replica. */
static inline const OrcaId *orca_list(Orca *orca, OrcaKind kind, OrcaId of)
{
    return orca->host->list(orca, kind, of);
}

/* The operators that feed an operator, the PEs that feed a PE, or the jobs that a job depends on.
 * Ends with 0. */
static inline const OrcaId *orca_upstream(Orca *orca, OrcaId id)
{
    return orca->host->neighbours(orca, id, false);
}

static inline const OrcaId *orca_downstream(Orca *orca, OrcaId id)
{
    return orca->host->neighbours(orca, id, true);
}

/* By name, in `job` or, for 0, in the oldest job that has it; 0 if there is none. A
 * configuration's id finds its present job. */
static inline OrcaId orca_find(Orca *orca, OrcaKind kind, OrcaId job, const char *name)
{
    return orca->host->find(orca, kind, job, name);
}

/* Never NULL: what is not an id has the kind ORCA_NOTHING. */
static inline const OrcaInfo *orca_info(Orca *orca, OrcaId id)
{
    return orca->host->info(orca, id);
}

/* ---- Reading metrics ----
 *
 * Metrics are as of the last poll. Polls begin with the first scope for metrics or epochs, or the
 * first read. A metric is NaN while a replica's sample is more than two push periods old.
 *
 * Replicas and operators add up, except that `latency_mean_s` is weighted by tuples and
 * `latency_p99_s` is the highest. The tuples and bytes of a PE, a composite or a job are those of
 * the ports at its border. A port's metric is written "tuples_out[1]".
 *
 * A source's log reports `lag` and `committed_offset`, even while no replica runs. Those of one
 * partition are written "lag[3]". */

/* A statistic of one replica of an operator, or ORCA_ALL_REPLICAS of anything, over the last
 * `window_ns`, or the last epoch for 0. A window begins to fill when it is first asked for. */
static inline double orca_measure(Orca *orca, OrcaId id, uint32_t replica, const char *metric,
                                  OrcaStatistic statistic, int64_t window_ns)
{
    return orca->host->measure(orca, id, replica, metric, statistic, window_ns);
}

static inline double orca_value(Orca *orca, OrcaId id, const char *metric)
{
    return orca_measure(orca, id, ORCA_ALL_REPLICAS, metric, ORCA_LATEST, 0);
}

/* Per second, since the sample before; right across restarts, rescales and missed samples. */
static inline double orca_rate(Orca *orca, OrcaId id, const char *metric)
{
    return orca_measure(orca, id, ORCA_ALL_REPLICAS, metric, ORCA_RATE, 0);
}

static inline double orca_window(Orca *orca, OrcaId id, const char *metric, OrcaStatistic statistic,
                                 int64_t window_ns)
{
    return orca_measure(orca, id, ORCA_ALL_REPLICAS, metric, statistic, window_ns);
}

/* A whole job's epoch at once. Never NULL: what is not a live job has no stages. */
static inline const OrcaSurvey *orca_survey(Orca *orca, OrcaId job)
{
    return orca->host->survey(orca, job);
}

/* ---- Explaining ---- */

/* The reason for the actions that follow in this callback. */
static inline ORCA_PRINTF(2, 3) void orca_because(Orca *orca, const char *format, ...)
{
    ORCA_FORMAT(text, format);
    orca->host->because(orca, text);
}

/* Adds a named number to the reason. */
static inline void orca_note(Orca *orca, const char *name, double value)
{
    orca->host->note(orca, name, value);
}

/* Records the reason as why `id` was left alone, unless its words are those of its last hold. */
static inline void orca_hold(Orca *orca, OrcaId id)
{
    orca->host->hold(orca, id);
}

/* Says that an operator or a job is left alone in this epoch for want of `metric`, or for NULL, of
 * a complete survey. It is a hold unless replicas are only starting, and after five minutes in a
 * row, a warning too. */
static inline void orca_hold_for_metrics(Orca *orca, OrcaId id, const char *metric)
{
    orca->host->hold_for_metrics(orca, id, metric);
}

/* Adds a caveat to the run's results, once for each text. `kind` is a word to select it by. */
static inline ORCA_PRINTF(3, 4) void orca_warn(Orca *orca, const char *kind, const char *format,
                                               ...)
{
    ORCA_FORMAT(text, format);
    orca->host->warn(orca, kind, text);
}

/* Stores a metric of the policy's own. NaN is left out. */
static inline void orca_publish(Orca *orca, const char *name, double value)
{
    orca->host->publish(orca, name, value);
}

/* ---- Acting ----
 *
 * Actions take time and can fail. Each is recorded with the event that caused it, and ends in one
 * ORCA_EVENT_ACTION_OUTCOME. One that is plainly wrong is refused at once. */

static inline OrcaOutcome orca_outcome(Orca *orca, OrcaAction action)
{
    return orca->host->outcome(orca, action);
}

/* Adds a configuration, or changes one for its next submission. False if it is not valid. */
static inline bool orca_configure(Orca *orca, OrcaConfig config)
{
    return orca->host->configure(orca, &config, sizeof(config));
}

/* `consumer` is submitted no sooner than `uptime_ns` after `producer` was, whether or not the
 * producer's PEs have run since. Both are configurations; an application's name becomes one. False
 * if this would close a cycle. */
static inline bool orca_depend(Orca *orca, const char *consumer, const char *producer,
                               int64_t uptime_ns)
{
    return orca->host->depend(orca, consumer, producer, uptime_ns);
}

/* Submits an application, or a configuration after all that it depends on. Returns the job, which
 * for a configuration may be there already, or 0 if it is refused at once. Jobs are called
 * "name", "name-2" and so on. */
static inline OrcaId orca_submit(Orca *orca, const char *name)
{
    return orca->host->submit(orca, name);
}

static inline void orca_submit_all(Orca *orca)
{
    for (const char *const *name = orca_applications(orca); *name; name++)
        orca_submit(orca, *name);
}

/* Refused while another job depends on it. Dependencies that are left unused are collected. */
static inline OrcaAction orca_cancel(Orca *orca, OrcaId job)
{
    return orca->host->cancel(orca, job);
}

/* Keeps its state and queue for orca_restart(). */
static inline OrcaAction orca_stop(Orca *orca, OrcaId pe)
{
    return orca->host->stop(orca, pe);
}

/* A PE that is running loses its state and queue. In a job that resumes, restarting any PE but a
 * stopped one takes the whole job back to its last checkpoint. */
static inline OrcaAction orca_restart(Orca *orca, OrcaId pe)
{
    return orca->host->restart(orca, pe);
}

/* While on, a failed PE is restarted unless event() acts on it or cancels its job. So is one whose
 * restart has failed. */
static inline void orca_restart_failures(Orca *orca, bool on)
{
    orca->host->restart_failures(orca, on);
}

/* Of a job with recovery="resume". Done when a checkpoint that begins after this has completed. */
static inline OrcaAction orca_checkpoint(Orca *orca, OrcaId job)
{
    return orca->host->checkpoint(orca, job);
}

/* Counted from the beginning of the last one. With 0, only orca_checkpoint() takes one. */
static inline OrcaAction orca_checkpoint_every(Orca *orca, OrcaId job, int64_t interval_ns)
{
    return orca->host->checkpoint_every(orca, job, interval_ns);
}

/* With its state and queue, to `host` or, for 0, to any other. */
static inline OrcaAction orca_move(Orca *orca, OrcaId pe, OrcaId host)
{
    return orca->host->move(orca, pe, host);
}

/* Moves every PE off a host, and places no other there until it has gone down and come back. */
static inline OrcaAction orca_drain(Orca *orca, OrcaId host)
{
    return orca->host->drain(orca, host);
}

/* Rescales an operator and those fused with it; keyed state moves and nothing is lost.
 * `parallelism` is rounded up and held to the operator's bounds. NaN is refused. */
static inline OrcaAction orca_rescale(Orca *orca, OrcaId op, double parallelism)
{
    return orca->host->rescale(orca, op, parallelism);
}

/* What orca_rescale() makes of `wanted`. NaN gives the present parallelism. */
static inline uint32_t orca_bounded(const OrcaStage *stage, double wanted)
{
    if (isnan(wanted))
        return stage->parallelism;
    /* So that 2.0000000001, left by a division, is not taken for 3. */
    wanted = ceil(wanted - 1e-6);
    return (uint32_t)fmax(stage->min_parallelism, fmin(stage->max_parallelism, wanted));
}

/* Sends a command to every replica of an operator. */
static inline ORCA_PRINTF(4, 5) OrcaAction
    orca_control(Orca *orca, OrcaId op, const char *command, const char *format, ...)
{
    ORCA_FORMAT(text, format);
    return orca->host->control(orca, op, ORCA_ALL_REPLICAS, command, text);
}

static inline OrcaAction orca_control_replica(Orca *orca, OrcaId op, uint32_t replica,
                                              const char *command, const char *argument)
{
    return orca->host->control(orca, op, replica, command, argument);
}

/* Runs one of the scenario's <command>s, with more `arguments` (or NULL). The outcome's text is
 * its output. */
static inline OrcaAction orca_external(Orca *orca, const char *command,
                                       const char *const *arguments)
{
    return orca->host->external(orca, command, arguments);
}

/* Reads an application from a file. The outcome's text is its name, which can then be submitted. */
static inline OrcaAction orca_add_application(Orca *orca, const char *path)
{
    return orca->host->add_application(orca, path);
}

/* Atomically replaces a file in the run's working folder. */
static inline ORCA_PRINTF(3, 4) OrcaAction
    orca_status(Orca *orca, const char *file, const char *format, ...)
{
    ORCA_FORMAT(text, format);
    return orca->host->status(orca, file, text);
}

/* ---- Other sites ----
 *
 * Another site can refuse, answer late or not be heard at all. In a scenario without sites, these
 * actions are unsupported. */

/* The name of this orchestrator's site, valid for the whole run. */
static inline const char *orca_site(Orca *orca)
{
    return orca->host->site(orca);
}

/* Poses an inquiry, in place of any of the same name. `attributes` are those of an <inquiry>, as in
 * ORCA_TEXTS("type=Stock", "priority=2"). It is done when a plan runs, and has failed if there is
 * none yet; either way the site goes on with it until it is withdrawn. */
static inline OrcaAction orca_inquire(Orca *orca, const char *name, const char *const *attributes)
{
    return orca->host->inquire(orca, name, attributes);
}

static inline OrcaAction orca_withdraw(Orca *orca, const char *name)
{
    return orca->host->withdraw(orca, name);
}

/* Stops or goes back to granting what a CIP, or one "cip/term", grants at this site. */
static inline OrcaAction orca_honour(Orca *orca, const char *term, bool on)
{
    return orca->host->honour(orca, term, on);
}

/* Moves a job to `site`, or for NULL to the cheapest that takes it. orca_site() brings it back. */
static inline OrcaAction orca_offload(Orca *orca, OrcaId job, const char *site)
{
    return orca->host->offload(orca, job, site);
}

#undef ORCA_FORMAT

#endif
