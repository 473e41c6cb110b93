/* What an orchestrator has yet to handle and what it has committed, kept outside its policy so that
 * the policy may crash.
 *
 * A world takes a step from the step log, has the service carry it out, and commits it before it
 * acts on any of its requests. The committed steps are the policy's state: a new instance that
 * takes them again is where the old one was. A step that was not committed is given again. */
#pragma once

#include "orca/service/service.h"

#define ORCA_DEFAULT_ATTEMPTS 3

/* Every world's warnings. Each takes the orchestrator's name and the cause. */
#define ORCA_CRASHED_FORMAT "Orchestrator %s has crashed, and starts again: %s"
#define ORCA_STATE_LOST_FORMAT                                                                     \
    "Orchestrator %s starts afresh with the jobs that it had, and its state is lost: %s."
#define ORCA_HISTORY_TOO_LONG "its history has grown too long to keep"

typedef struct OrcaStepLog OrcaStepLog;

typedef struct {
    int64_t at_ns;
    const OrcaNotice *notice; /* NULL for a tick */
} OrcaStep;

/* An event is set aside once it has crashed the policy `attempts` times. */
OrcaStepLog *orca_step_log_new(uint32_t attempts);
void orca_step_log_free(OrcaStepLog *step_log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OrcaStepLog, orca_step_log_free)

/* For a run without end: it gives up on the history sooner. */
void orca_step_log_shorten(OrcaStepLog *step_log);

/* Copies `notice`. */
void orca_step_log_post(OrcaStepLog *step_log, int64_t at_ns, const OrcaNotice *notice);

/* The next step, or NULL if none is due. It stays the next, and valid, until it is committed. */
const OrcaStep *orca_step_log_take(OrcaStepLog *step_log, int64_t now_ns);
void orca_step_log_commit(OrcaStepLog *step_log, const OrcaRequests *requests,
                          const OrcaMark *mark);

/* Whether the step belongs in the recorded inputs of `replay`. They end where a successor begins,
 * with its ORCA_NOTICE_TAKEOVER. */
gboolean orca_step_log_is_for_replay(const OrcaStepLog *step_log, const OrcaStep *step);

/* Whether no notice waits. */
gboolean orca_step_log_is_empty(const OrcaStepLog *step_log);

/* When the next tick is due. */
int64_t orca_step_log_wake_ns(const OrcaStepLog *step_log);

/* The policy was away until `now_ns`. What waits keeps its order, and is handled no earlier. */
void orca_step_log_return(OrcaStepLog *step_log, int64_t now_ns);

typedef enum {
    ORCA_CRASH_RESTART, /* start it again, from its history */
    ORCA_CRASH_GIVE_UP, /* it crashes in start(), or on too many events */
} OrcaCrashResponse;

/* The policy has crashed in `callback` (see orca_service_show_callbacks()), or outside any for 0.
 */
OrcaCrashResponse orca_step_log_crash(OrcaStepLog *step_log, uint64_t callback, const char *how);

/* The committed steps; NULL if they have grown too many to keep. */
GBytes *orca_step_log_history(const OrcaStepLog *step_log);

/* Begins a new history, for a policy that inherits the jobs and starts with no state. */
void orca_step_log_take_over(OrcaStepLog *step_log, int64_t now_ns);

/* The steps with which a successor would begin, as a history that any answer satisfies. */
GBytes *orca_step_log_snapshot(const OrcaStepLog *step_log, int64_t now_ns);

/* history.c */
void orca_history_add(GByteArray *history, int64_t at_ns, GBytes *notice, uint64_t fingerprint);

/* What a step led to, in one number that is never 0. */
uint64_t orca_history_fingerprint(const OrcaRequests *requests, const OrcaMark *mark);

/* Takes a new service through a history, and drops its requests. Fails if the policy does, or if
 * a step leads to anything other than it did before. */
gboolean orca_history_recall(GBytes *history, OrcaService *service, GError **error);
