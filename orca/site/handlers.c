/* Hands each request to its handler. */
#include "orca/site/state.h"

static void refuse_second_submission(OrcaSite *site, Job *job, const OrcaRequest *request)
{
    outbox_outcome(site, job->orchestrator, request->action, ORCA_OUTCOME_REFUSED,
                   "the job is running already");
}

static void refuse_without_job(OrcaSite *site, uint32_t orchestrator, const OrcaRequest *request)
{
    outbox_outcome(site, orchestrator, request->action, ORCA_OUTCOME_REFUSED,
                   "the job is not running");
}

static void cancel(OrcaSite *site, Job *job, const OrcaRequest *request)
{
    uint32_t orchestrator = job->orchestrator;

    job_cancel(site, job);
    outbox_done(site, orchestrator, request->action);
}

static void set_priority(OrcaSite *site, Job *job, const OrcaRequest *request)
{
    job->priority = request->priority;
    site->has_priorities = TRUE;
    site->needs_review = TRUE;
    notify_settings(site, job);
    outbox_done(site, job->orchestrator, request->action);
}

/* What to do if the request's job is running, and otherwise. */
static const struct {
    void (*on_job)(OrcaSite *site, Job *job, const OrcaRequest *request);
    void (*otherwise)(OrcaSite *site, uint32_t orchestrator, const OrcaRequest *request);
} handlers[ORCA_REQUEST_KINDS] = {
    [ORCA_REQUEST_SUBMIT] = {refuse_second_submission, job_submit},
    [ORCA_REQUEST_CANCEL] = {cancel, refuse_without_job},
    [ORCA_REQUEST_STOP_PE] = {pending_add, refuse_without_job},
    [ORCA_REQUEST_RESTART_PE] = {pending_add, refuse_without_job},
    [ORCA_REQUEST_MOVE_PE] = {pending_add, refuse_without_job},
    [ORCA_REQUEST_RESCALE] = {pending_add, refuse_without_job},
    [ORCA_REQUEST_CONTROL] = {pending_add, refuse_without_job},
    [ORCA_REQUEST_CHECKPOINT] = {checkpoints_serve, refuse_without_job},
    [ORCA_REQUEST_CHECKPOINT_EVERY] = {checkpoints_serve, refuse_without_job},
    [ORCA_REQUEST_DRAIN] = {NULL, drain_serve},
    [ORCA_REQUEST_RANK] = {set_priority, refuse_without_job},
    [ORCA_REQUEST_EVICT] = {NULL, eviction_serve},
    [ORCA_REQUEST_REINSTATE] = {NULL, eviction_serve},
    [ORCA_REQUEST_RELAY] = {NULL, eviction_serve},
    [ORCA_REQUEST_PROMOTE] = {rollback_promote, refuse_without_job},
};

/* Job numbers are the orchestrator's own, so it has no way to name another's job. */
void handle_request(OrcaSite *site, uint32_t orchestrator, const OrcaRequest *request)
{
    const GPtrArray *jobs = g_array_index(site->orchestrators, Orchestrator, orchestrator).jobs;
    Job *job = request->job < jobs->len ? g_ptr_array_index(jobs, request->job) : NULL;

    ORCA_CHECK(request->kind < ORCA_REQUEST_KINDS);
    if (job == NULL && eviction_take_request(site, orchestrator, request))
        return;
    if (job != NULL && handlers[request->kind].on_job != NULL)
        handlers[request->kind].on_job(site, job, request);
    else if (handlers[request->kind].otherwise != NULL)
        handlers[request->kind].otherwise(site, orchestrator, request);
    else if (request->kind != ORCA_REQUEST_POLL) /* answered at the end of the step */
        outbox_outcome(site, orchestrator, request->action, ORCA_OUTCOME_UNSUPPORTED,
                       "this world cannot do that");
}
