/* What a driver supplies, and what it may use. To add one, write it and give it a row in drivers.h.
 *
 * A driver's functions may block on HTTP, and the policies are served meanwhile. They report what
 * they see with attachment_report(), as the inputs of orca/attached/attached.h. A call is done
 * unless attachment_got() or attachment_result() says otherwise. */
#pragma once

#include "base/each.h"
#include "base/error.h"
#include "connect/attachment.h"
#include "runtime/process/clock.h"
#include "world/loop.h"

/* A job that was running already. */
typedef struct {
    const char *asked; /* as --job has it */

    /* The driver sets these. */
    char *id;                  /* the target's, which an upgrade may change */
    char *name;                /* by which it is followed through upgrades */
    gboolean is_found_by_name; /* in the next run, since `asked` may be an id */
    void *state;

    OrcaNode *application;
    gboolean has_claimed; /* the core has been told once whether we may act */
    int lock;             /* the descriptor of its lock file, if that is held; else -1 */
} RunningJob;

/* An attempt to be the one steerer of a job. The caller frees the text. */
typedef struct {
    enum {
        CLAIM_RENEWED,
        CLAIM_TAKEN,  /* the text is the budget that the last holder left */
        CLAIM_DENIED, /* the text says why */
    } result;
    char *text;
} Claim;

/* What is scaled. Of its functions, only `open`, `describe` and `observe_job` are needed. */
struct TargetDriver {
    const char *name;  /* as in its row */
    const char *title; /* "Flink", in sentences */
    const MetricsDriver *metrics;

    /* Before the run. `open` sets `http`, and may set `target_state`, which `free` is given. */
    gboolean (*open)(Attachment *attachment, GError **error);
    /* The job as an <application>. Its `state` goes to `free_job`. */
    OrcaNode *(*describe)(Attachment *attachment, RunningJob *job, GError **error);
    /* Of a scenario whose jobs are to be submitted. */
    gboolean (*check)(Attachment *attachment, GError **error);
    void (*free)(void *target_state);
    void (*free_job)(void *state);

    /* The attributes of the <platform> that running jobs are on, as name, value, ..., NULL. */
    const char *const *platform;

    /* Another autoscaler that acts on the job, and how to turn it off, for g_free(); NULL if there
     * is none. It is asked before the run, and with each claim. */
    char *(*find_rival)(Attachment *attachment, RunningJob *job);

    /* Takes the job, or renews its claim and stores `budget`. It is called with each reading, and
     * by attachment_may_act(). Without these two, a lock file serves. */
    Claim (*claim)(Attachment *attachment, RunningJob *job, const char *budget);
    void (*release)(Attachment *attachment, RunningJob *job);

    /* `stop` follows `start`, even if that failed. */
    gboolean (*start)(Attachment *attachment, GError **error);
    void (*stop)(Attachment *attachment);

    /* Reports the hosts, and those jobs that may have changed. It is called before time 0, and then
     * every second. Without it, every job is observed that often. */
    void (*observe)(Attachment *attachment);
    void (*observe_job)(Attachment *attachment, const OrcaAttachedJob *job);

    /* `scale` asks attachment_may_act() right before it changes anything. */
    void (*scale)(Attachment *attachment, const OrcaCall *call);
    void (*submit)(Attachment *attachment, const OrcaCall *call);
    void (*cancel)(Attachment *attachment, const OrcaCall *call);
    void (*checkpoint)(Attachment *attachment, const OrcaCall *call);

    /* Carries out a fault of the schedule that `start` has given to the loop. */
    void (*inject)(Attachment *attachment, const FaultEffect *effect);
};

/* What reports metrics. */
struct MetricsDriver {
    void (*prefetch)(Attachment *attachment); /* or NULL */

    /* Reports the samples of a job that has just been observed. */
    void (*read)(Attachment *attachment, const OrcaAttachedJob *job);
};

struct Attachment {
    AttachOptions options;
    const TargetDriver *target;
    GPtrArray *running; /* of RunningJob; empty if policies start their own */
    GPtrArray *awaited; /* as --job has them: those that were gone when this run began */
    const Scenario *scenario;

    /* The drivers set these. */
    HttpClient *http;
    HttpClient *second_http; /* of another server that they call during the run; or NULL */
    void *target_state;
    GPtrArray *warnings; /* about the jobs, to be recorded when the run begins */
    int64_t refresh_ns;  /* how often its metrics can change at most */
    uint32_t slots;      /* 0 if they are not known */

    /* During the run. Drivers may read them. */
    ControlLoop loop;
    OrcaAttached *core;
    int64_t origin_ns;      /* the real clock at time 0; 0 before that */
    int64_t unix_origin_ns; /* and the calendar's */
    int64_t end_ns;

    struct StandalonePolicies *policies;
    const OrcaCall *call; /* that the core waits for; or NULL */
    OrcaCallResult result;
    char *result_text;
    int64_t retry_after_ns;
    guint failed_requests;
    gboolean is_silent;    /* no answer during this call, so no other job is asked about */
    GHashTable *troubles;  /* the subjects that attachment_trouble() has warned of */
    gboolean is_outdated;  /* see attachment_outdated() */
    uint32_t first_job;    /* to be read first: the one after the last that got no answer */
    int64_t looked_for_ns; /* when the awaited jobs were last looked for */
    struct DecisionLog *log;
    int64_t shown_ns; /* when the status was last shown */
};

/* NULL if a policy has started the job. */
static inline RunningJob *running_job(const Attachment *attachment, const OrcaAttachedJob *job)
{
    return job->running != ORCA_NO_INDEX ? attachment->running->pdata[job->running] : NULL;
}

/* run.c */
int64_t attachment_now_ns(const Attachment *attachment);
void attachment_report(Attachment *attachment, OrcaAttachedInput input); /* at the present */
void attachment_result(Attachment *attachment, OrcaCallResult result, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* FALSE if the request failed, which makes the call unanswered. */
gboolean attachment_got(Attachment *attachment, const HttpReply *reply);

/* Warns of `problem` when it begins, and not again until it has been NULL for that subject. */
void attachment_trouble(Attachment *attachment, const char *subject, const char *problem);

/* A job no longer fits its graph. An endless run is followed by a new one, and any other fails. */
void attachment_outdated(Attachment *attachment, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Ends the run. */
void attachment_fail(Attachment *attachment, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* claim.c: renews the claim, with the budget as it is after this call. If the job may not be
 * changed, that is the call's result. */
gboolean attachment_may_act(Attachment *attachment, const OrcaAttachedJob *job);

/* For a driver whose jobs have claims of several kinds. */
Claim lock_file_claim(Attachment *attachment, RunningJob *job, const char *budget);
void lock_file_release(Attachment *attachment, RunningJob *job);
