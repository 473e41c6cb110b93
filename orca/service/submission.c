/* Submits and cancels jobs, with what they depend on: a consumer waits for its producers'
 * uptimes, a producer in use is not cancelled, and one out of use is garbage-collected. */
#include "orca/service/detail.h"
#include "orca/service/state.h"

static GString *describe_submission(const Job *job)
{
    const OrcaSubmission *submission = &job->submission;
    GString *detail = orca_detail_text(orca_detail_new(), "application", job->graph->application);

    if (submission->params != NULL)
        orca_detail_texts(detail, "params", submission->params);
    if (submission->fusion != NULL)
        orca_detail_texts(detail, "fusion", submission->fusion);
    if (submission->exclusive)
        orca_detail_json(detail, "exclusive", "true");
    return detail;
}

/* The cause and the reason are those of the moment when the job was asked for. */
static Job *add_waiting(OrcaService *service, const char *base_name,
                        const OrcaSubmission *submission, const Config *consumer)
{
    g_autoptr(GError) error = NULL;
    Job *job = service_adopt(service, base_name);

    if (job != NULL)
        return job;
    job = service_job_new(service, base_name, submission, &error);
    if (job == NULL) {
        service_act(service, (ActionSpec){.request = {.kind = ORCA_REQUEST_SUBMIT},
                                          .subject = base_name,
                                          .refusal = error->message});
        return NULL;
    }

    job->cause = service_cause(service);
    job->detail = describe_submission(job);
    if (consumer != NULL) {
        g_autofree char *words = g_strdup_printf("%s depends on it", consumer->id);
        orca_detail_text(job->detail, "reason", words);
    } else {
        service_add_reason(service, job->detail);
    }
    g_ptr_array_add(service->waiting, job);
    return job;
}

/* Sees that `config` has a job, and takes that off the list to be collected. */
static void want(OrcaService *service, Config *config, const Config *consumer)
{
    config->cancel_at_ns = NEVER_NS;
    if (config->job != NULL)
        return;

    service_submit_producers(service, config);
    config->asked = FALSE;
    config->job = add_waiting(service, config->id, &config->submission, consumer);
    if (config->job != NULL)
        config->job->config = config;
}

void service_submit_producers(OrcaService *service, Config *consumer)
{
    for (guint i = 0; i < consumer->dependencies->len; i++)
        want(service, g_array_index(consumer->dependencies, Dependency, i).producer, consumer);
}

static void launch(OrcaService *service, Job *job, const char *refusal)
{
    g_autoptr(OrcaNode) boosted = service_boosted_application(job);
    OrcaSubmission submission = job->submission;

    submission.application = boosted != NULL ? boosted : submission.application;
    service_act(service,
                (ActionSpec){.request = {ORCA_REQUEST_SUBMIT, .name = job->entity->name,
                                         .text = job->base_name, .submit.submission = submission},
                             .target = job->entity,
                             .detail = g_steal_pointer(&job->detail),
                             .cause = job->cause,
                             .refusal = refusal});
    if (refusal != NULL)
        return;

    ORCA_CHECK(job->state == JOB_WAITING);
    g_ptr_array_remove(service->waiting, job);
    g_ptr_array_add(service->live, job);
    job->state = JOB_SUBMITTING;
    job->submitted_ns = job->changed_ns = service->now_ns;
    for (uint32_t i = 0; i < job->graph->vertex_count; i++)
        job->vertices[i].replicas.clock_ns = service->now_ns;
}

static const Config *consumer_of(const Config *config)
{
    FOR_EACH (const Config, consumer, config->consumers) {
        if (consumer->job != NULL)
            return consumer;
    }
    return NULL;
}

/* Ends a job. What ran only for its sake is collected in time; what waited only for it, at once. */
static void release(OrcaService *service, Job *job)
{
    Config *config = job->config;

    service_job_end(service, job);
    if (config == NULL)
        return;
    if (config->job == job)
        config->job = NULL;

    for (guint i = 0; i < config->dependencies->len; i++) {
        Config *producer = g_array_index(config->dependencies, Dependency, i).producer;
        if (producer->job == NULL || producer->asked || consumer_of(producer) != NULL)
            continue;
        if (producer->job->state == JOB_WAITING) {
            release(service, producer->job);
        } else if (producer->collectable && producer->cancel_at_ns == NEVER_NS) {
            producer->cancel_at_ns = MIN(service->now_ns + producer->gc_timeout_ns, NEVER_NS);
            producer->cancel_cause = job->cause;
        }
    }
}

/* NEVER_NS while a producer has yet to be submitted; `lost` is one that never will be. */
static int64_t ready_ns(const Job *job, const Config **lost)
{
    int64_t at_ns = 0;

    for (guint i = 0; job->config != NULL && i < job->config->dependencies->len; i++) {
        const Dependency *dependency = &g_array_index(job->config->dependencies, Dependency, i);
        const Job *producer = dependency->producer->job;
        if (producer == NULL)
            *lost = dependency->producer;
        if (producer == NULL || producer->state != JOB_LIVE)
            at_ns = NEVER_NS;
        else
            at_ns = MAX(at_ns, producer->submitted_ns + dependency->uptime_ns);
    }
    return MIN(at_ns, NEVER_NS);
}

static void advance_submissions(OrcaService *service)
{
    guint next = 0;

    while (next < service->waiting->len) {
        Job *job = g_ptr_array_index(service->waiting, next);
        const Config *lost = NULL;
        int64_t at_ns = ready_ns(job, &lost);
        if (lost != NULL) {
            g_autofree char *refusal =
                g_strdup_printf("it depends on '%s', which could not be submitted", lost->id);
            launch(service, job, refusal);
            release(service, job);
            next = 0;
        } else if (at_ns <= service->now_ns) {
            launch(service, job, NULL);
        } else {
            service->jobs_wake_ns = MIN(service->jobs_wake_ns, at_ns);
            next++;
        }
    }
}

static OrcaAction begin_cancel(OrcaService *service, ActionSpec asked)
{
    Job *job = asked.target->job;

    asked.local = job->state == JOB_WAITING;
    job->cause = asked.cause != 0 ? asked.cause : service_cause(service);

    OrcaAction action = service_act(service, asked);
    if (asked.local) {
        release(service, job);
        return action;
    }

    job->state = JOB_CANCELLING;
    job->surveyed = FALSE;
    if (job->config != NULL) {
        job->config->job = NULL;
        job->config->cancel_at_ns = NEVER_NS;
    }
    return action;
}

/* Collecting is left to a tick, so that a policy which cancels one job and submits another in one
 * callback keeps what they share, even with no timeout. */
static void advance_collection(OrcaService *service, gboolean collect)
{
    FOR_EACH (Config, config, service->configs) {
        if (config->job == NULL)
            continue;
        if (!collect || config->cancel_at_ns > service->now_ns) {
            service->jobs_wake_ns = MIN(service->jobs_wake_ns, config->cancel_at_ns);
            continue;
        }
        GString *detail = orca_detail_text(orca_detail_new(), "reason", "no job depends on it");
        begin_cancel(service, (ActionSpec){.request = {.kind = ORCA_REQUEST_CANCEL},
                                           .target = config->job->entity,
                                           .detail = detail,
                                           .cause = config->cancel_cause});
    }
}

void service_advance_jobs(OrcaService *service, gboolean collect)
{
    service->jobs_wake_ns = NEVER_NS;
    service_update_priorities(service);
    advance_submissions(service);
    advance_collection(service, collect);
}

OrcaId service_submit(Orca *orca, const char *name)
{
    OrcaService *service = service_of(orca);
    Job *job = NULL;

    name = name != NULL ? name : "";
    Config *config = g_hash_table_lookup(service->configs_by_id, name);
    if (config != NULL) {
        want(service, config, NULL);
        config->asked = TRUE;
        job = config->job;
    } else if (service_application(service, name) != NULL) {
        OrcaSubmission submission = {.application = service_application(service, name)};
        job = add_waiting(service, name, &submission, NULL);
    } else {
        service_act(service, (ActionSpec){.request = {.kind = ORCA_REQUEST_SUBMIT},
                                          .subject = name,
                                          .refusal = service->problem});
    }

    service_advance_jobs(service, FALSE);
    return job != NULL && job->state != JOB_GONE ? job->entity->id : 0;
}

OrcaAction service_cancel(Orca *orca, OrcaId id)
{
    OrcaService *service = service_of(orca);
    ActionSpec asked = {.request = {.kind = ORCA_REQUEST_CANCEL}};
    const Entity *target = service_target(service, id, ORCA_JOB, &asked);

    if (target == NULL)
        return service_act(service, asked);

    const Config *config = target->job->config;
    const Config *consumer =
        config != NULL && config->job == target->job ? consumer_of(config) : NULL;
    if (consumer != NULL) {
        service_set_problem(service, "'%s' depends on it and would starve; cancel that first",
                            consumer->job->entity->name);
        asked.refusal = service->problem;
        return service_act(service, asked);
    }

    OrcaAction action = begin_cancel(service, asked);
    service_advance_jobs(service, FALSE);
    return action;
}

static void announce(OrcaService *service, const Job *job, OrcaEventKind kind)
{
    service_raise(service, (OrcaEvent){kind, .subject = job->entity->name, .job = job->entity->id},
                  orca_detail_text(orca_detail_new(), "application", job->graph->application));
}

void service_submitted(OrcaService *service, Job *job, gboolean done)
{
    if (!done) {
        release(service, job);
    } else {
        job->state = MAX(job->state, JOB_LIVE);
        job->surveyed = FALSE;
        announce(service, job, ORCA_EVENT_JOB_SUBMITTED);
    }
    service_advance_jobs(service, FALSE);
}

void service_cancelled(OrcaService *service, Job *job, gboolean done)
{
    if (job->state == JOB_GONE)
        return;
    if (done) {
        release(service, job);
        announce(service, job, ORCA_EVENT_JOB_CANCELLED);
    } else {
        job->state = JOB_LIVE;
        job->surveyed = FALSE;
        if (job->config != NULL && job->config->job == NULL)
            job->config->job = job;
    }
    service_advance_jobs(service, FALSE);
}
