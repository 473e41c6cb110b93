/* Decides what becomes of each request of a policy, and sees that it gets one outcome. */
#include "base/format.h"
#include "orca/attached/state.h"

#define CHECKPOINT_POLL_NS (NS_PER_S / 2)

void attached_answer(OrcaAttached *attached, Action *action, OrcaOutcome outcome,
                     const char *format, ...)
{
    char *text = format != NULL ? FORMATTED(format) : NULL;

    ORCA_CHECK(action->state < ACTION_WITHDRAWING);
    action->state = ACTION_CLOSED;
    attached_notify(attached, action->orchestrator,
                    (OrcaNotice){ORCA_NOTICE_OUTCOME, .answer = {action->number, outcome},
                                 .text = attached_keep(attached, text)});
}

static void begin_job(OrcaAttached *attached, Action *action, const char *id)
{
    attached_job_begin(attached, action->job);
    attached_answer(attached, action, ORCA_OUTCOME_DONE, "%s's job %s", attached->config.title, id);
}

/* The running job that has this application and has not been taken up; or ORCA_NO_INDEX. An
 * application that comes from a policy's process is a copy, so names are compared. */
static uint32_t find_running_job(const OrcaAttached *attached, const OrcaNode *application)
{
    const GPtrArray *known = attached->config.setup->applications;
    uint32_t found = ORCA_NO_INDEX;

    for (uint32_t i = 0; attached->config.jobs != NULL && attached->config.jobs[i] != NULL; i++) {
        if (!g_strcmp0(orca_node_get(application, "name"), orca_node_get(known->pdata[i], "name")))
            found = i;
    }
    FOR_EACH (const Job, job, attached->jobs)
        found = job->running == found ? ORCA_NO_INDEX : found;
    return found;
}

static void admit_submission(OrcaAttached *attached, Action *action, const OrcaRequest *request)
{
    const OrcaAttachedConfig *config = &attached->config;
    uint32_t running = find_running_job(attached, request->submit.submission.application);
    g_autoptr(GError) error = NULL;

    if (request->submit.state != NULL)
        attached_answer(attached, action, ORCA_OUTCOME_UNSUPPORTED,
                        "%s cannot start a job from one of Spyhop's checkpoints", config->title);
    else if (config->jobs != NULL && running == ORCA_NO_INDEX)
        attached_answer(attached, action, ORCA_OUTCOME_REFUSED,
                        "a run with --job has those jobs, and starts no other");
    else if (!(action->job = attached_job_new(attached, action->orchestrator, request, &error)))
        attached_answer(attached, action, ORCA_OUTCOME_REFUSED, "%s", error->message);
    else if ((action->job->running = running) != ORCA_NO_INDEX)
        begin_job(attached, action, config->jobs[running]);
}

static Job *find_job(const OrcaAttached *attached, uint32_t orchestrator, uint32_t number)
{
    FOR_EACH (Job, job, attached->jobs) {
        if (job->orchestrator == orchestrator && job->number == number)
            return job;
    }
    return NULL;
}

/* NULL if a rescale has removed the replica that it is to restart. */
static const OrcaPeStatus *status_of(const Action *action)
{
    const Vertex *vertex = vertex_of_unit(action->job, action->unit);

    return action->replica < vertex->parallelism ? &replica_at(vertex, action->replica)->status
                                                 : NULL;
}

static void admit(OrcaAttached *attached, Action *action, const OrcaRequest *request)
{
    const OrcaAttachedConfig *config = &attached->config;
    OrcaRequestKind kind = request->kind;

    if (kind == ORCA_REQUEST_SUBMIT) {
        admit_submission(attached, action, request);
    } else if (kind != ORCA_REQUEST_CANCEL && kind != ORCA_REQUEST_RESCALE &&
               kind != ORCA_REQUEST_RESTART_PE && kind != ORCA_REQUEST_CHECKPOINT) {
        attached_answer(attached, action, ORCA_OUTCOME_UNSUPPORTED, "%s has no such action",
                        config->title);
    } else if ((action->job = find_job(attached, action->orchestrator, request->job)) == NULL) {
        attached_answer(attached, action, ORCA_OUTCOME_REFUSED, "there is no such job");
    } else if (kind == ORCA_REQUEST_RESCALE) {
        action->unit = request->rescale.unit;
        action->to = request->rescale.parallelism;
        attached_rescale_admit(attached, action);
    } else if (kind == ORCA_REQUEST_CHECKPOINT && orca_attached_obstacle(attached, action->job)) {
        attached_answer(attached, action, ORCA_OUTCOME_REFUSED, "%s",
                        orca_attached_obstacle(attached, action->job));
    } else if (kind == ORCA_REQUEST_CANCEL && was_running(action->job)) {
        attached_answer(attached, action, ORCA_OUTCOME_REFUSED,
                        "Spyhop never cancels a job that it did not start");
    } else if (kind == ORCA_REQUEST_RESTART_PE) {
        action->unit = request->pe.unit;
        action->replica = request->pe.replica;
        if (status_of(action) != NULL && status_of(action)->phase == ORCA_PHASE_RUNNING)
            attached_answer(attached, action, ORCA_OUTCOME_UNSUPPORTED,
                            "%s cannot restart a task that has not failed", config->title);
    }
}

void attached_take_request(OrcaAttached *attached, uint32_t orchestrator,
                           const OrcaRequest *request)
{
    Action action = {ACTION_WAITING, request->kind, orchestrator, request->action,
                     .asked_ns = attached->now_ns};

    if (request->kind == ORCA_REQUEST_POLL) {
        attached_answer_poll(attached, orchestrator);
        return;
    }
    /* The other system has its own scheduler. */
    if (request->kind == ORCA_REQUEST_RANK)
        return;
    admit(attached, &action, request);
    if (action.state != ACTION_CLOSED)
        g_ptr_array_add(attached->actions, g_memdup2(&action, sizeof action));
}

int64_t attached_action_due_ns(const OrcaAttached *attached, const Action *action)
{
    const Job *job = action->job;
    gboolean is_ready =
        action->kind == ORCA_REQUEST_SUBMIT ||
        (action->kind == ORCA_REQUEST_CANCEL && is_live(job)) ||
        (action->kind == ORCA_REQUEST_RESCALE && orca_attached_is_fresh(attached, job)) ||
        (action->kind == ORCA_REQUEST_CHECKPOINT &&
         (job->down_ns < 0 || action->operation != NULL));

    if (action->state == ACTION_WITHDRAWING)
        return 0;
    return action->state == ACTION_WAITING && is_ready
               ? MAX(action->due_ns, attached->calls.retry_ns)
               : NEVER_NS;
}

/* A submission is not tried again, since starting a job may do anything. */
static void fail_submission(OrcaAttached *attached, Action *action, OrcaOutcome outcome,
                            const char *problem)
{
    action->job->state = ORCA_ATTACHED_JOB_ENDED;
    if (outcome == ORCA_OUTCOME_FAILED)
        attached_warn(attached, "job", "Job '%s' could not be submitted: %s", action->job->name,
                      problem);
    attached_answer(attached, action, outcome, "%s", problem);
}

void attached_action_ended(OrcaAttached *attached, Action *action, OrcaCallResult result,
                           const char *text)
{
    OrcaOutcome failure = result == ORCA_RESULT_UNSUPPORTED ? ORCA_OUTCOME_UNSUPPORTED
                          : result == ORCA_RESULT_REFUSED   ? ORCA_OUTCOME_REFUSED
                                                            : ORCA_OUTCOME_FAILED;

    ORCA_CHECK(result != ORCA_RESULT_PENDING || action->kind == ORCA_REQUEST_CHECKPOINT);
    if (action->kind == ORCA_REQUEST_SUBMIT && result == ORCA_RESULT_DONE) {
        begin_job(attached, action, text);
    } else if (action->kind == ORCA_REQUEST_SUBMIT) {
        fail_submission(attached, action, failure, text);
    } else if (result == ORCA_RESULT_UNANSWERED) {
        action->state = ACTION_WAITING;
    } else if (result == ORCA_RESULT_PENDING) {
        g_free(action->operation);
        action->operation = g_strdup(text);
        action->due_ns = attached->now_ns + CHECKPOINT_POLL_NS;
        action->state = ACTION_WAITING;
    } else if (result != ORCA_RESULT_DONE) {
        if (action->kind == ORCA_REQUEST_RESCALE)
            attached_rescale_rejected(action);
        attached_answer(attached, action, failure, "%s", text);
    } else if (action->kind == ORCA_REQUEST_RESCALE) {
        attached_rescale_accepted(attached, action);
    } else {
        if (action->kind == ORCA_REQUEST_CANCEL)
            attached_job_end(attached, action->job);
        attached_answer(attached, action, ORCA_OUTCOME_DONE, NULL);
    }
}

static void reconcile(OrcaAttached *attached, Action *action)
{
    gboolean has_ended = action->job->state == ORCA_ATTACHED_JOB_ENDED;

    if (has_ended && action->kind == ORCA_REQUEST_CANCEL)
        attached_answer(attached, action, ORCA_OUTCOME_DONE, NULL);
    else if (has_ended)
        attached_answer(attached, action, ORCA_OUTCOME_FAILED, "the job has ended");
    else if (action->kind == ORCA_REQUEST_RESCALE)
        attached_rescale_reconcile(attached, action);
    else if (action->kind == ORCA_REQUEST_RESTART_PE && is_live(action->job) &&
             (status_of(action) == NULL || status_of(action)->phase == ORCA_PHASE_RUNNING))
        attached_answer(attached, action, ORCA_OUTCOME_DONE, "%s's restart strategy restarted it",
                        attached->config.title);
    else if (action->kind == ORCA_REQUEST_RESTART_PE &&
             attached->now_ns - action->asked_ns > attached->config.wait_ns)
        attached_answer(attached, action, ORCA_OUTCOME_FAILED, "%s has not restarted it",
                        attached->config.title);
}

void attached_reconcile_actions(OrcaAttached *attached)
{
    for (guint i = 0; i < attached->actions->len;) {
        Action *action = attached->actions->pdata[i];

        ORCA_CHECK(action->state != ACTION_CALLING);
        if (action->state < ACTION_WITHDRAWING)
            reconcile(attached, action);
        if (action->state == ACTION_CLOSED)
            g_ptr_array_remove_index(attached->actions, i);
        else
            i++;
    }
}
