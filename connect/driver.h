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

/* What is scaled. Of its functions, only `open`, `describe` and `observe_job` are needed. */
struct TargetDriver {
    const char *name; /* as in its row */
    HttpApi api;
    const MetricsDriver *metrics;

    /* Before the run. `open` may set `target_state`, which `free` is then given. */
    gboolean (*open)(Attachment *attachment, GError **error);
    /* Another autoscaler that acts on the job, and how to turn it off; NULL if there is none. */
    const char *(*find_rival)(Attachment *attachment);
    /* The running job as an <application>. It sets `job_id`. */
    OrcaNode *(*describe)(Attachment *attachment, GError **error);
    /* Of a scenario whose jobs are to be submitted. */
    gboolean (*check)(Attachment *attachment, GError **error);
    void (*free)(void *target_state);

    /* `stop` follows `start`, even if that failed. */
    gboolean (*start)(Attachment *attachment, GError **error);
    void (*stop)(Attachment *attachment);

    /* Reports the hosts, and those jobs that may have changed. It is called before time 0, and then
     * every second. Without it, every job is observed that often. */
    void (*observe)(Attachment *attachment);
    void (*observe_job)(Attachment *attachment, const OrcaAttachedJob *job);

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
    HttpClient *http;
    OrcaNode *application; /* of the running job; or NULL */
    const Scenario *scenario;

    /* The drivers set these. */
    void *target_state;
    char *job_id;
    GPtrArray *warnings; /* about the job, to be recorded when the run begins */
    int64_t refresh_ns;  /* how often its metrics can change at most */
    uint32_t slots;      /* 0 if they are not known */

    /* During the run. Drivers may read them. */
    ControlLoop loop;
    OrcaAttached *core;
    int64_t origin_ns; /* the real clock at time 0; 0 before that */
    int64_t epoch_ns;  /* and the calendar's */
    int64_t end_ns;

    struct StandalonePolicies *policies;
    const OrcaCall *call; /* that the core waits for; or NULL */
    OrcaCallResult result;
    char *result_text;
};

/* run.c */
int64_t attachment_now_ns(const Attachment *attachment);
void attachment_report(Attachment *attachment, OrcaAttachedInput input); /* at the present */
void attachment_result(Attachment *attachment, OrcaCallResult result, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* FALSE if the request failed, which makes the call unanswered. */
gboolean attachment_got(Attachment *attachment, const HttpReply *reply);

/* Ends the run. */
void attachment_fail(Attachment *attachment, const char *format, ...) G_GNUC_PRINTF(2, 3);
