/* Runs one orchestrator's policy and restarts it after a crash, the same way in every world.
 *
 * The supervisor chooses each step and its time, and commits it to a step log before any of its
 * requests is routed. A new instance of the policy takes the committed steps again, and so is where
 * the last one was. How an instance runs, in this process or in its own, is up to the runner.
 *
 *     DOWN -> STARTING -> IDLE <-> STEPPING
 *
 * A crash or a fault leads from any of the last three back to DOWN, through KILLED if a process has
 * yet to end. Every state can lead to ENDED, and none leads on from it. */
#pragma once

#include "orca/service/step_log.h"
#include "world/loop.h"

typedef enum {
    POLICY_DOWN,
    POLICY_STARTING,
    POLICY_IDLE,
    POLICY_STEPPING,
    POLICY_KILLED,
    POLICY_ENDED,
} PolicyState;

typedef struct Supervisor Supervisor;

struct Supervisor {
    ControlLoop *loop;
    const OrcaOrchestratorSpec *spec;
    uint32_t site;
    uint32_t number; /* the site's for it; ORCA_NO_INDEX unless it is attached */
    PolicyState state;
    void *instance; /* the runner's */

    /* NULL for a version that is not, or no longer, in charge. Also in a simulation in which
     * nothing can make the policy crash and go on, and where it is simply called. */
    OrcaStepLog *step_log;
    Supervisor *predecessor; /* the version that it replaces once it has started */

    int64_t wake_ns; /* without a step log */
    int64_t back_ns; /* a fault keeps it down until then */
    guint failed_starts;
    gboolean has_started;
    gboolean cancelled;
    gboolean of_scenario;    /* the scenario declares it; it was not added during the run */
    gboolean has_failed_run; /* its failure is the loop's `policy_error` */
};

/* A way to run policies. An implementation begins with this struct. In a simulation `start` and
 * `step` have reported by the time that they return. */
struct PolicyRunner {
    /* Makes an instance, takes it through supervisor_history(), and calls supervisor_started(). */
    gboolean (*start)(Supervisor *supervisor, GError **error);

    /* Calls supervisor_stepped(). */
    void (*step)(Supervisor *supervisor, const OrcaStep *step);

    /* Nothing more is reported of the instance. TRUE if supervisor_exited() is yet to come. This
     * and `end` may be NULL. */
    gboolean (*kill)(Supervisor *supervisor);

    /* The policy has ended for good: normally, or with a `problem`. */
    void (*end)(Supervisor *supervisor, const char *problem);
    void (*free)(Supervisor *supervisor);
};

/* Borrows `spec`. A `predecessor` goes on until the new version has started, and is then swapped
 * for it. NULL if no instance can be made. */
Supervisor *supervisor_start(ControlLoop *loop, uint32_t site, const OrcaOrchestratorSpec *spec,
                             Supervisor *predecessor, GError **error);
void supervisor_free(Supervisor *supervisor);

/* Detaches it, which cancels its jobs. */
void supervisor_cancel(Supervisor *supervisor);

/* Whether it is the attached version of the orchestrator `name`, or of any for NULL. */
gboolean supervisor_is_in_charge(const Supervisor *supervisor, const char *name);
void supervisor_post(Supervisor *supervisor, const OrcaNotice *notice, int64_t at_ns);

/* For runners. */

/* The steps that a new instance is to take first; NULL for none. With a predecessor they are only a
 * dry run, after which the instance begins afresh. */
GBytes *supervisor_history(Supervisor *supervisor);

/* `diverged` is for a `problem` that came of taking the history again. */
void supervisor_started(Supervisor *supervisor, const char *problem, gboolean diverged);

typedef struct {
    OrcaRequests requests;
    OrcaMark mark; /* where the service stands after the step */
    uint32_t record_count;
    const OrcaRecord *records;
    const GError *error;
    uint64_t callback; /* the number of the policy's callback that crashed; 0 if none did */
} StepResult;

void supervisor_stepped(Supervisor *supervisor, const OrcaStep *step, const StepResult *result);

/* The instance's process is gone. It was in `callback`, or outside any for 0. */
void supervisor_exited(Supervisor *supervisor, uint64_t callback, const char *problem);

/* For worlds, about all of a loop's policies. */

/* Starts those that the scenario gives the site. */
gboolean loop_start_policies(ControlLoop *loop, uint32_t site);

/* The name of one that has yet to start; NULL once they can be attached. */
const char *loop_awaited_policy(const ControlLoop *loop);

/* Attaches them to the site, and then its federation if it has one. */
void loop_attach_policies(ControlLoop *loop, uint32_t site);

/* The newest version of an attached orchestrator; or NULL. */
Supervisor *loop_find_policy(const ControlLoop *loop, const char *name);

/* Kills the policy of that orchestrator, or all for NULL, and keeps it down until then. */
void loop_kill_policies(ControlLoop *loop, uint32_t site, const char *name, int64_t until_ns);

gboolean loop_do_due_policy(ControlLoop *loop, Due *due);

/* Gives each its next step that is due by `now_ns`, and gives the time of the next. */
int64_t loop_step_policies(ControlLoop *loop, int64_t now_ns);

/* Whether none has a notice left that it will take. */
gboolean loop_policies_are_idle(const ControlLoop *loop);

/* Before the run's time and after it, when no tick is due: gives each the next notice that waits.
 * TRUE once they are idle. */
gboolean loop_finish_notices(ControlLoop *loop);

/* At the end of the run. One that is still in a step has failed. */
void loop_end_policies(ControlLoop *loop);
