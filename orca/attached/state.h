/* What the parts of the attached core share. */
#pragma once

#include <math.h>

#include "base/each.h"
#include "base/error.h"
#include "orca/attached/attached.h"

typedef OrcaAttachedJob Job;
typedef OrcaAttachedVertex Vertex;
typedef OrcaAttachedReplica Replica;

typedef enum {
    HOST_UP,
    HOST_LOST,
    HOST_RELEASED,
} HostState;

typedef struct {
    char *name;
    uint32_t cores;
    HostState state;
    uint64_t epoch;     /* of its loss */
    int64_t changed_ns; /* its state */
    int64_t suspect_ns; /* a failure began on it, so until then it does not count as idle */
} Host;

/*     WAITING <-> CALLING -> ACCEPTED -> WITHDRAWING
 *
 * Each state leads to CLOSED. An action has its outcome once it is in one of those last two. */
typedef enum {
    ACTION_WAITING,
    ACTION_CALLING,
    ACTION_ACCEPTED,    /* a rescale that has yet to take effect */
    ACTION_WITHDRAWING, /* one that did not, and that the target is to forget */
    ACTION_CLOSED,
} ActionState;

typedef struct {
    ActionState state;
    OrcaRequestKind kind;
    uint32_t orchestrator;
    uint32_t number;
    Job *job;
    int64_t asked_ns;
    int64_t due_ns; /* of its next call */
    uint32_t unit;
    uint32_t replica;
    uint32_t from; /* a rescale's parallelism */
    uint32_t to;
    gboolean paid;   /* the budget has been charged for it, and it has been sent */
    char *operation; /* of a checkpoint that has begun */
} Action;

/* When the target is called. */
typedef struct {
    gboolean calling;
    OrcaCall call;
    Action *withdrawn; /* the rescale that the call takes back; or NULL */
    int64_t called_ns;
    int64_t observed_ns;
    int64_t prefetch_ns; /* one of these two is NEVER_NS */
    int64_t read_ns;
    gboolean resumed; /* a job runs again, and has not been read since */
    guint slow_readings;
    guint failures;    /* since the last whole reading */
    int64_t silent_ns; /* when the first of those failures came */
    int64_t retry_ns;
} Calls;

typedef struct {
    double replica_seconds;
    double downtime_s;
    double rescales;
    double pe_failures;
    double backlog_peak; /* NaN until one is seen, as are these two */
    double offered;
    double delivered;
    double latency_sum_s;
    GArray *latencies; /* of OrcaLatencyBucket */
    gboolean lacks_totals;
    gboolean has_gaps;
} Figures;

struct OrcaAttached {
    OrcaAttachedConfig config;
    const OrcaSiteSpec *site;
    int64_t now_ns;
    uint32_t orchestrator_count;
    GArray *hosts;
    uint64_t failure_epoch; /* failures with one cause share a number */
    GPtrArray *jobs;
    gboolean any_job_began;
    gboolean was_polled;
    GPtrArray *actions; /* oldest first */
    Calls calls;
    Figures figures;
    GArray *commands;
    GPtrArray *step_memory; /* what the commands point to */
};

static inline Host *host_at(const OrcaAttached *attached, uint32_t host)
{
    return &g_array_index(attached->hosts, Host, host);
}

/* The vertex that stands for a unit. Fused operators are rescaled together. */
static inline Vertex *vertex_of_unit(const Job *job, uint32_t unit)
{
    ORCA_CHECK(unit < job->graph->unit_count);
    return &job->vertices[job->graph->units[unit].vertices[0]];
}

/* A job that has yet to begin has what it was submitted with. */
static inline uint32_t parallelism_of(const Job *job, uint32_t unit)
{
    return job->state == ORCA_ATTACHED_JOB_PENDING ? job->graph->units[unit].parallelism
                                                   : vertex_of_unit(job, unit)->parallelism;
}

static inline gboolean was_running(const Job *job)
{
    return job->running != ORCA_NO_INDEX;
}

/* Replicas come and go while the others work. */
static inline gboolean rebalances(const OrcaAttached *attached)
{
    return orca_platform_rebalances(&attached->site->platform);
}

static inline gboolean is_live(const Job *job)
{
    return job->state == ORCA_ATTACHED_JOB_LIVE;
}

static inline gboolean is_past_warmup(const OrcaAttached *attached)
{
    return attached->now_ns >= attached->config.setup->warmup_ns;
}

/* attached.c */
void *attached_keep(OrcaAttached *attached, void *memory); /* frees it at the next step */
void attached_command(OrcaAttached *attached, OrcaAttachedCommand command);
void attached_notify(OrcaAttached *attached, uint32_t orchestrator, OrcaNotice notice);
void attached_record(const OrcaAttached *attached, OrcaRecord record); /* now, if it has no time */
void attached_warn(const OrcaAttached *attached, const char *kind, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* replicas.c */
Job *attached_job_new(OrcaAttached *attached, uint32_t orchestrator, const OrcaRequest *request,
                      GError **error);
void attached_job_free(Job *job);
void attached_job_begin(OrcaAttached *attached, Job *job);
void attached_job_end(OrcaAttached *attached, Job *job);
void attached_job_observe(OrcaAttached *attached, Job *job, const OrcaAttachedInput *input);
/* ORCA_NO_INDEX if it is not among those that the vertex has now. */
uint32_t attached_find_replica(const Vertex *vertex, const char *id, uint32_t replica);
void attached_fail_replica(OrcaAttached *attached, Job *job, uint32_t unit, uint32_t replica,
                           uint64_t epoch, const char *reason);

/* hosts.c */
uint32_t attached_find_host(const OrcaAttached *attached, const char *name);
void attached_start_orchestrator(OrcaAttached *attached, uint32_t orchestrator);
void attached_take_hosts(OrcaAttached *attached, const OrcaAttachedInput *input);
void attached_take_failures(OrcaAttached *attached, Job *job, const OrcaAttachedInput *input);

/* samples.c */
void attached_take_samples(OrcaAttached *attached, Job *job, const OrcaAttachedInput *input);
void attached_answer_poll(OrcaAttached *attached, uint32_t orchestrator);

/* actions.c */
void attached_take_request(OrcaAttached *attached, uint32_t orchestrator,
                           const OrcaRequest *request);
void attached_answer(OrcaAttached *attached, Action *action, OrcaOutcome outcome,
                     const char *format, ...) G_GNUC_PRINTF(4, 5);
/* When it needs a call; NEVER_NS if it does not. */
int64_t attached_action_due_ns(const OrcaAttached *attached, const Action *action);
void attached_action_ended(OrcaAttached *attached, Action *action, OrcaCallResult result,
                           const char *text);
/* Closes those that have had their effect, or never will. Not during a call. */
void attached_reconcile_actions(OrcaAttached *attached);

/* rescale.c */
void attached_rescale_admit(OrcaAttached *attached, Action *action);
/* Fills in the call for `action`, and others that can share it. FALSE if the budget is spent. */
gboolean attached_rescale_prepare(OrcaAttached *attached, Action *action, OrcaCall *call);
void attached_rescale_rejected(const Action *action);
void attached_rescale_accepted(OrcaAttached *attached, Action *action);
int64_t attached_rescale_deadline_ns(const OrcaAttached *attached, const Action *action);
void attached_take_requested(OrcaAttached *attached, Job *job, const uint32_t *requested);
void attached_take_claim(OrcaAttached *attached, Job *job, const OrcaAttachedInput *input);
void attached_rescale_reconcile(OrcaAttached *attached, Action *action);

/* calls.c */
void attached_call_if_due(OrcaAttached *attached);
void attached_call_ended(OrcaAttached *attached, const OrcaAttachedInput *input);

/* figures.c */
void attached_count_time(OrcaAttached *attached, int64_t until_ns);
void attached_note_backlog(OrcaAttached *attached);
void attached_take_totals(OrcaAttached *attached, Job *job, const OrcaAttachedInput *input);
/* Takes the job's tuples from its samples, unless it has given its totals. */
void attached_count_tuples(OrcaAttached *attached, Job *job);
void attached_record_figures(OrcaAttached *attached);
