/* Takes a job off the site while it runs elsewhere or must not run at all, and puts it back.
 *
 * To the worlds it is cancelled and later submitted anew. Its orchestrator keeps it throughout: the
 * site holds its actions for the federation to carry there, and relays what comes back. */
#include "orca/site/codec.h"
#include "orca/site/state.h"

#define HELD_KINDS                                                                                 \
    (ORCA_OF(RESCALE) | ORCA_OF(RESTART_PE) | ORCA_OF(CONTROL) | ORCA_OF(CHECKPOINT) |             \
     ORCA_OF(CHECKPOINT_EVERY))

static const char *kept_name(OrcaSite *site, const Job *job)
{
    return outbox_keep(site, g_strdup(job->submitted.name), g_free);
}

void notify_settings(OrcaSite *site, const Job *job)
{
    if (site->setup->agreements != NULL)
        outbox_notify(site, job->orchestrator,
                      (OrcaNotice){ORCA_NOTICE_SETTINGS, job->handle,
                                   .subject = kept_name(site, job),
                                   .settings = {job->checkpoints.interval_ns, job->priority}});
}

static void evict(OrcaSite *site, Job *job, const OrcaRequest *request)
{
    g_autoptr(GPtrArray) members = rollback_list_members(job);

    job->evicted = !request->for_good;
    job->held = g_array_new(FALSE, FALSE, sizeof(OrcaRequest));
    g_array_set_clear_func(job->held, (GDestroyNotify)orca_request_clear);
    g_ptr_array_add(site->evicted_jobs, job);
    FOR_EACH (Pe, pe, members) {
        metrics_keep_last(site, pe);
        pe_kill(site, pe, ORCA_PHASE_STOPPED);
    }
    notify_suspension(site, job, FALSE, outbox_keep(site, g_strdup(request->text), g_free));
    job_cancel(site, job);
}

/* The step's commands may still point into it. */
static void remove_evicted(OrcaSite *site, Job *job)
{
    guint at = 0;

    ORCA_CHECK(g_ptr_array_find(site->evicted_jobs, job, &at));
    outbox_keep(site, g_ptr_array_steal_index(site->evicted_jobs, at), (GDestroyNotify)job_free);
}

/* The other site may have carried out a rescale, and handed the job back before it could say so. */
static void handle_held(OrcaSite *site, const Job *job, const GArray *requests)
{
    gboolean rescales = FALSE;

    FOR_EACH_VALUE (const OrcaRequest, held, requests) {
        if (held->kind == ORCA_REQUEST_RESCALE && !rescales &&
            held->rescale.unit < job->graph->unit_count &&
            held->rescale.parallelism == job->units[held->rescale.unit].parallelism) {
            outbox_outcome(site, job->orchestrator, held->action, ORCA_OUTCOME_DONE,
                           "it has come back with that many replicas");
            continue;
        }
        rescales |= held->kind == ORCA_REQUEST_RESCALE;
        handle_request(site, job->orchestrator, held);
    }
}

static gboolean reinstate(OrcaSite *site, Job *evicted, const OrcaRequest *request)
{
    OrcaRequest again = *request;

    again.kind = ORCA_REQUEST_SUBMIT;
    again.action = 0;
    again.job = evicted->handle;
    again.text = evicted->submitted.text;
    job_submit(site, evicted->orchestrator, &again);

    Job *job = g_hash_table_lookup(site->jobs_by_name, again.name);
    if (job == NULL || job->orchestrator != evicted->orchestrator)
        return FALSE;
    metrics_hand_over(evicted, job);
    notify_suspension(site, job, TRUE, "it is back");
    remove_evicted(site, evicted);
    handle_held(site, job, evicted->held);
    return TRUE;
}

static void relay_outcome(OrcaSite *site, Job *job, const OrcaNotice *notice)
{
    for (guint i = job->held->len; i-- > 0;) {
        if (g_array_index(job->held, OrcaRequest, i).action != notice->answer.action)
            continue;
        g_array_remove_index(job->held, i);
        outbox_outcome(site, job->orchestrator, notice->answer.action, notice->answer.outcome, "%s",
                       notice->text != NULL ? notice->text : "");
    }
}

/* These come from another site, so they may hold anything. Each stay there counts from zero, as an
 * incarnation does; `notice->job` tells the stays apart. */
static void relay_metrics(const OrcaSite *site, Job *job, const OrcaNotice *notice)
{
    const OrcaJobSamples *samples = notice->metrics.jobs;

    if (notice->metrics.count != 1 || samples->vertex_count != job->graph->vertex_count)
        return;
    for (uint32_t vertex = 0; vertex < samples->vertex_count; vertex++) {
        const OrcaVertexSamples *replicas = &samples->vertices[vertex];
        uint32_t unit = job->graph->vertices[vertex].unit;

        for (uint32_t i = 0; i < MIN(replicas->count, job->units[unit].parallelism); i++) {
            const OrcaSample *sample = &replicas->samples[i];

            if (sample->vertex == vertex && sample->sampled_ns >= 0 &&
                sample->sampled_ns <= site->now_ns)
                metrics_take(&(Pe){.job = job,
                                   .unit = unit,
                                   .replica = i,
                                   .incarnation = ~notice->job,
                                   .started_ns = CLAMP(sample->started_ns, 0, site->now_ns)},
                             sample);
        }
    }
}

static void relay(OrcaSite *site, Job *job, GBytes *packed)
{
    OrcaNotice *notice =
        outbox_keep(site, orca_unpack(&orca_notice_shape, packed), orca_unpacked_free);

    if (notice == NULL)
        return;
    if (notice->kind == ORCA_NOTICE_OUTCOME) {
        relay_outcome(site, job, notice);
    } else if (notice->kind == ORCA_NOTICE_METRICS) {
        relay_metrics(site, job, notice);
    } else {
        if (notice->kind == ORCA_NOTICE_LAYOUT)
            job->units[notice->layout.unit].parallelism = notice->layout.count;
        notice->job = job->handle;
        outbox_notify(site, job->orchestrator, *notice);
    }
}

void eviction_serve(OrcaSite *site, uint32_t asker, const OrcaRequest *request)
{
    Job *job = NULL;

    FOR_EACH (Job, evicted, site->evicted_jobs)
        job = g_str_equal(evicted->submitted.name, request->name) ? evicted : job;
    if (request->kind == ORCA_REQUEST_EVICT)
        job = g_hash_table_lookup(site->jobs_by_name, request->name);

    if (job == NULL) {
        outbox_outcome(site, asker, request->action, ORCA_OUTCOME_REFUSED, "there is no such job");
        return;
    }
    if (request->kind == ORCA_REQUEST_EVICT) {
        evict(site, job, request);
    } else if (request->kind == ORCA_REQUEST_RELAY) {
        relay(site, job, request->submit.state);
    } else if (!reinstate(site, job, request)) {
        outbox_outcome(site, asker, request->action, ORCA_OUTCOME_FAILED, "it cannot be placed");
        return;
    }
    outbox_done(site, asker, request->action);
}

static void cancel(OrcaSite *site, Job *job)
{
    FOR_EACH_VALUE (const OrcaRequest, held, job->held)
        outbox_outcome(site, job->orchestrator, held->action, ORCA_OUTCOME_FAILED,
                       "the job was cancelled");
    outbox_notify(
        site, job->orchestrator,
        (OrcaNotice){ORCA_NOTICE_FORGOTTEN, job->number, .subject = kept_name(site, job)});
    remove_evicted(site, job);
}

void eviction_cancel_all(OrcaSite *site, uint32_t orchestrator)
{
    for (guint i = site->evicted_jobs->len; i-- > 0;) {
        Job *job = site->evicted_jobs->pdata[i];

        if (job->orchestrator == orchestrator)
            cancel(site, job);
    }
}

static void hold(OrcaSite *site, Job *job, const OrcaRequest *request)
{
    OrcaRequest copy = orca_request_copy(request);

    g_array_append_val(job->held, copy);
    outbox_notify(site, job->orchestrator,
                  (OrcaNotice){ORCA_NOTICE_HELD, .subject = kept_name(site, job),
                               .inherited.request =
                                   outbox_keep(site, g_memdup2(request, sizeof *request), g_free)});
}

/* FALSE unless the request is about an evicted job. */
gboolean eviction_take_request(OrcaSite *site, uint32_t orchestrator, const OrcaRequest *request)
{
    uint32_t kind = 1U << request->kind;
    Job *job = NULL;

    FOR_EACH (Job, evicted, site->evicted_jobs)
        job = evicted->orchestrator == orchestrator && evicted->handle == request->job ? evicted
                                                                                       : job;
    if (job == NULL)
        return FALSE;

    if (request->kind == ORCA_REQUEST_CANCEL) {
        cancel(site, job);
        outbox_done(site, orchestrator, request->action);
    } else if (request->kind == ORCA_REQUEST_RANK) {
        job->priority = request->priority;
        notify_settings(site, job);
    } else if (job->evicted && (kind & HELD_KINDS) != 0) {
        hold(site, job, request);
    } else if (job->evicted && (kind & ORCA_OF_PES) != 0) {
        outbox_outcome(site, orchestrator, request->action, ORCA_OUTCOME_REFUSED,
                       "the job has left the site, and only the site that runs it places its PEs");
    } else {
        return FALSE;
    }
    return TRUE;
}
