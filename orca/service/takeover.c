/* A service that succeeds another: it takes over the jobs and the unanswered actions, and its
 * policy finds a job there already when it submits it. */
#include "orca/service/detail.h"
#include "orca/service/state.h"

void service_inherit_application(OrcaService *service, const OrcaNotice *notice)
{
    const char *name = orca_node_get(notice->inherited_application, "name");

    if (name != NULL && !g_hash_table_contains(service->applications, name))
        service_offer_application(service,
                                  service_keep_application(service, notice->inherited_application));
}

void service_inherit_job(OrcaService *service, const OrcaNotice *notice)
{
    const OrcaRequest *request = notice->inherited.request;
    OrcaSubmission submission = request->submit.submission;
    g_autoptr(GError) error = NULL;

    submission.application = service_keep_application(service, submission.application);
    g_ptr_array_set_size(service->jobs, (int)request->job);

    Job *job = service_job_new(service, request->name, &submission, &error);
    if (job == NULL) {
        service_give_up(&service->orca, error->message);
        return;
    }
    g_hash_table_remove(service->ordinals, job->base_name);
    g_free(job->base_name);
    job->base_name = g_strdup(request->text != NULL ? request->text : request->name);
    job->state = notice->inherited.outcome == ORCA_OUTCOME_DONE ? JOB_LIVE : JOB_SUBMITTING;
    job->submitted_ns = notice->inherited.asked_ns;
    job->awaits_adoption = TRUE;
    for (uint32_t i = 0; i < job->graph->vertex_count; i++)
        job->vertices[i].replicas.clock_ns = job->submitted_ns;
    g_ptr_array_add(service->live, job);
}

/* The outcomes of earlier actions stay with the policy that took them. */
static void count_actions(OrcaService *service, uint32_t count)
{
    Action earlier = {.outcome = ORCA_OUTCOME_UNKNOWN};

    while (service_action_count(service) < count)
        service_add_action(service, earlier);
}

static Entity *resume_action(Job *job, const OrcaRequest *request)
{
    const GPtrArray *pes;

    switch (request->kind) {
    case ORCA_REQUEST_CANCEL:
        job->state = JOB_CANCELLING;
        return job->entity;
    case ORCA_REQUEST_RESCALE:
        job->units[request->rescale.unit].wanted = request->rescale.parallelism;
        job->units[request->rescale.unit].rescales++;
        job->rescales++;
        return job->vertices[job->graph->units[request->rescale.unit].vertices[0]].entity;
    case ORCA_REQUEST_CONTROL:
        return job->vertices[request->control.vertex].entity;
    case ORCA_REQUEST_STOP_PE:
    case ORCA_REQUEST_RESTART_PE:
    case ORCA_REQUEST_MOVE_PE:
        pes = job->units[request->pe.unit].pes;
        return request->pe.replica < pes->len ? pes->pdata[request->pe.replica] : job->entity;
    case ORCA_REQUEST_SUBMIT:
        return job->entity;
    default:
        return NULL;
    }
}

void service_inherit_action(OrcaService *service, const OrcaNotice *notice)
{
    const OrcaRequest *request = notice->inherited.request;
    Job *job = service_job(service, request->job);
    Entity *target = job != NULL ? resume_action(job, request) : NULL;
    const char *name = request->name != NULL ? request->name : "";

    count_actions(service, request->action);
    ORCA_CHECK(service_find_action(service, request->action) != NULL);
    *service_find_action(service, request->action) =
        (Action){request->kind, ORCA_OUTCOME_PENDING, target != NULL ? target->id : 0,
                 g_strdup(target != NULL ? target->name : name)};
    if (target != NULL)
        target->last_action = request->action;
}

/* Numbers and names go on from the last ones, so that the results tell of one orchestrator. */
void service_take_over(OrcaService *service, const OrcaNotice *notice)
{
    count_actions(service, notice->takeover.mark->actions);
    g_ptr_array_set_size(service->jobs, (int)MAX(service->jobs->len, notice->takeover.mark->jobs));
    service->event_count = notice->takeover.mark->events;
    service->epoch = notice->takeover.mark->epochs;
    for (const char *const *name = notice->takeover.ended_jobs; name != NULL && *name != NULL;
         name++)
        g_hash_table_insert(service->jobs_by_name, (char *)g_intern_string(*name), NULL);
}

static GString *describe(const Job *job)
{
    return orca_detail_json(orca_detail_text(orca_detail_new(), "job", job->entity->name),
                            "inherited", "true");
}

static void announce_failures(OrcaService *service, const Job *job, const Unit *unit)
{
    for (uint32_t replica = 0; replica < unit->parallelism; replica++) {
        const Entity *pe = g_ptr_array_index(unit->pes, replica);

        if (pe->phase != ORCA_PHASE_FAILED ||
            service_outcome(&service->orca, pe->last_action) == ORCA_OUTCOME_PENDING)
            continue;
        service_raise(service,
                      (OrcaEvent){ORCA_EVENT_PE_FAILURE, .subject = pe->name, .text = "inherited",
                                  .job = job->entity->id, .pe = pe->id,
                                  .host = pe->host != NULL ? pe->host->id : 0,
                                  .detected_ns = service->now_ns},
                      orca_detail_number(describe(job), "replica", replica));
    }
}

/* So the policy comes to know each job, and each PE that is down, as it would its own. */
void service_announce_inheritance(OrcaService *service)
{
    FOR_EACH (const Job, job, service->live) {
        if (job->state != JOB_LIVE)
            continue;
        service_raise(service,
                      (OrcaEvent){ORCA_EVENT_JOB_SUBMITTED, .subject = job->entity->name,
                                  .job = job->entity->id},
                      orca_detail_text(describe(job), "application", job->graph->application));
        for (uint32_t unit = 0; unit < job->graph->unit_count; unit++)
            announce_failures(service, job, &job->units[unit]);
    }
}

/* The oldest inherited job that was submitted by this name and that no submission has found yet. */
Job *service_adopt(OrcaService *service, const char *base_name)
{
    FOR_EACH (Job, job, service->live) {
        if (job->awaits_adoption && job->config == NULL && job->state <= JOB_LIVE &&
            g_str_equal(job->base_name, base_name)) {
            job->awaits_adoption = FALSE;
            return job;
        }
    }
    return NULL;
}
