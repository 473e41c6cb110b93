/* Takes a job off the site while it runs elsewhere or must not run at all, and puts it back.
 *
 * To the worlds it is cancelled and later submitted anew. Its orchestrator keeps it throughout, and
 * sees its PEs as stopped. */
#include "orca/site/state.h"

typedef struct {
    uint32_t orchestrator;
    OrcaRequest submitted;
} EvictedJob;

void evicted_job_free(void *data)
{
    orca_request_clear(&((EvictedJob *)data)->submitted);
    g_free(data);
}

static void evict(OrcaSite *site, Job *job, const char *reason)
{
    g_autoptr(GPtrArray) members = rollback_list_members(job);
    EvictedJob *evicted = g_new(EvictedJob, 1);

    *evicted = (EvictedJob){job->orchestrator, orca_request_copy(&job->submitted)};
    g_ptr_array_add(site->evicted_jobs, evicted);
    for (guint i = 0; i < members->len; i++) {
        metrics_keep_last(site, members->pdata[i]);
        pe_kill(site, members->pdata[i], ORCA_PHASE_STOPPED);
    }
    notify_suspension(site, job, FALSE, outbox_keep(site, g_strdup(reason), g_free));
    job_cancel(site, job);
}

static const char *reinstate(OrcaSite *site, EvictedJob *evicted, const OrcaRequest *request)
{
    OrcaRequest again = evicted->submitted;

    again.action = 0;
    again.submit.state = request->submit.state;
    again.submit.as_of_ns = request->submit.as_of_ns;
    job_submit(site, evicted->orchestrator, &again);

    const Job *job = g_hash_table_lookup(site->jobs_by_name, again.name);
    if (job == NULL)
        return "it cannot be placed";
    notify_suspension(site, job, TRUE, "it is back");
    g_ptr_array_remove(site->evicted_jobs, evicted);
    return NULL;
}

void eviction_serve(OrcaSite *site, uint32_t asker, const OrcaRequest *request)
{
    Job *job = g_hash_table_lookup(site->jobs_by_name, request->name);
    const char *problem = "there is no such job";
    OrcaOutcome outcome = ORCA_OUTCOME_REFUSED;

    if (request->kind == ORCA_REQUEST_EVICT && job != NULL) {
        evict(site, job, request->text);
        problem = NULL;
    }
    for (guint i = 0; request->kind == ORCA_REQUEST_REINSTATE && i < site->evicted_jobs->len; i++) {
        EvictedJob *evicted = site->evicted_jobs->pdata[i];

        if (g_str_equal(evicted->submitted.name, request->name)) {
            problem = reinstate(site, evicted, request);
            outcome = ORCA_OUTCOME_FAILED;
            break;
        }
    }
    outbox_outcome(site, asker, request->action, problem == NULL ? ORCA_OUTCOME_DONE : outcome,
                   "%s", problem == NULL ? "" : problem);
}

gboolean evicted_job_cancel(OrcaSite *site, uint32_t orchestrator, uint32_t handle)
{
    for (guint i = 0; i < site->evicted_jobs->len; i++) {
        const EvictedJob *evicted = site->evicted_jobs->pdata[i];

        if (evicted->orchestrator != orchestrator || evicted->submitted.job != handle)
            continue;
        outbox_notify(
            site, orchestrator,
            (OrcaNotice){.kind = ORCA_NOTICE_FORGOTTEN,
                         .subject = outbox_keep(site, g_strdup(evicted->submitted.name), g_free)});
        g_ptr_array_remove_index(site->evicted_jobs, i);
        return TRUE;
    }
    return FALSE;
}
