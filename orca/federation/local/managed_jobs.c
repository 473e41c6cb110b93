/* Runs the federation's own jobs. Users that need the same job share it; failed PEs restart. */
#include "orca/federation/local/local.h"

static void free_job(void *data)
{
    ManagedJob *managed = data;

    g_free(managed->name);
    g_free(managed->refusal);
    orca_request_clear(&managed->deferred);
    orca_graph_unref(managed->graph);
    g_array_unref(managed->priorities);
    g_free(managed);
}

static ManagedJob *find_job(const OrcaFederation *federation, const char *name)
{
    FOR_EACH (ManagedJob, managed, federation->managed_jobs->all) {
        if (g_str_equal(managed->name, name))
            return managed;
    }
    return NULL;
}

LocalJob *managed_job_local(const OrcaFederation *federation, const ManagedJob *managed)
{
    return managed->action == 0 && managed->refusal == NULL && managed->deferred.name == NULL
               ? local_jobs_find(federation, managed->name)
               : NULL;
}

static ManagedJob *add_job(OrcaFederation *federation, OrcaRequest request, int32_t priority,
                           GError **error)
{
    g_autoptr(OrcaNode) application = orca_node_copy(request.submit.submission.application);

    request.submit.submission.application = message_put_number(application, "priority", priority);

    OrcaGraph *graph =
        orca_graph_build(federation->setup->catalog, &request.submit.submission, error);
    if (graph == NULL)
        return NULL;

    ManagedJob *managed = g_new(ManagedJob, 1);
    request.kind = ORCA_REQUEST_SUBMIT;
    request.job = federation->managed_jobs->handle_count++;
    *managed = (ManagedJob){.name = g_strdup(request.name),
                            .handle = request.job,
                            .deferred = orca_request_copy(&request),
                            .graph = graph,
                            .priorities = g_array_new(FALSE, FALSE, sizeof(int32_t))};
    g_ptr_array_add(federation->managed_jobs->all, managed);
    return managed;
}

ManagedJob *managed_jobs_prepare(OrcaFederation *federation, OrcaRequest request, int32_t priority,
                                 GError **error)
{
    ManagedJob *managed = find_job(federation, request.name);

    if (managed == NULL)
        managed = add_job(federation, request, priority, error);
    if (managed != NULL)
        g_array_append_val(managed->priorities, priority);
    return managed;
}

void managed_job_start(OrcaFederation *federation, ManagedJob *managed)
{
    if (managed->deferred.name == NULL)
        return;
    managed->action = federation_ask_site(federation, managed->deferred);
    orca_request_clear(&managed->deferred);
    managed->deferred = (OrcaRequest){0};
}

ManagedJob *managed_jobs_use(OrcaFederation *federation, OrcaRequest request, int32_t priority,
                             GError **error)
{
    ManagedJob *managed = managed_jobs_prepare(federation, request, priority, error);

    if (managed != NULL)
        managed_job_start(federation, managed);
    return managed;
}

void managed_jobs_release(OrcaFederation *federation, ManagedJob *managed, int32_t priority)
{
    guint user = 0;

    while (user < managed->priorities->len &&
           g_array_index(managed->priorities, int32_t, user) != priority)
        user++;
    ORCA_CHECK(user < managed->priorities->len);
    g_array_remove_index(managed->priorities, user);
    if (managed->priorities->len > 0)
        return;

    LocalJob *local = managed_job_local(federation, managed);
    if (local != NULL)
        local->leaving = TRUE;
    federation_ask_site(federation, (OrcaRequest){ORCA_REQUEST_CANCEL, .job = managed->handle});
    g_ptr_array_remove(federation->managed_jobs->all, managed);
}

void managed_jobs_on_notice(OrcaFederation *federation, const OrcaNotice *notice)
{
    if (notice->kind == ORCA_NOTICE_PE_FAILED)
        federation_ask_site(federation,
                            (OrcaRequest){ORCA_REQUEST_RESTART_PE, .job = notice->job,
                                          .pe = {notice->failure.unit, notice->failure.replica}});

    FOR_EACH (ManagedJob, managed, federation->managed_jobs->all) {
        if (notice->kind != ORCA_NOTICE_OUTCOME || managed->action != notice->answer.action)
            continue;
        managed->action = 0;
        if (notice->answer.outcome != ORCA_OUTCOME_DONE)
            managed->refusal = g_strdup(notice->text);
    }
}

int64_t managed_jobs_poll_period_ns(const OrcaFederation *federation)
{
    int64_t push_ns = site_platform(federation)->push_ns;

    return MAX(federation->inventory->lease_ns / RENEWALS_PER_LEASE / push_ns, 1) * push_ns;
}

/* Just after the PEs push theirs. */
static void poll_metrics(OrcaFederation *federation)
{
    ManagedJobs *jobs = federation->managed_jobs;
    int64_t push_ns = site_platform(federation)->push_ns;
    int64_t period_ns = jobs->watched ? push_ns : managed_jobs_poll_period_ns(federation);
    int64_t next_ns =
        federation->now_ns - federation->now_ns % period_ns + period_ns + push_ns / 10;

    if (jobs->all->len == 0) {
        jobs->poll_ns = NEVER_NS;
    } else if (jobs->poll_ns <= federation->now_ns) {
        federation_ask_site(federation,
                            (OrcaRequest){ORCA_REQUEST_POLL, .before_ns = federation->now_ns});
        jobs->poll_ns = next_ns;
    } else {
        jobs->poll_ns = MIN(jobs->poll_ns, next_ns);
    }
    timer_expired(federation, jobs->poll_ns);
    jobs->watched = FALSE;
}

/* A job that is shared is as important as the most important of its users. */
static void reconcile(OrcaFederation *federation)
{
    poll_metrics(federation);
    FOR_EACH (const ManagedJob, managed, federation->managed_jobs->all) {
        LocalJob *local = managed_job_local(federation, managed);
        int32_t highest = INT32_MIN;

        for (guint user = 0; user < managed->priorities->len; user++)
            highest = MAX(highest, g_array_index(managed->priorities, int32_t, user));
        if (local == NULL || local->priority == highest)
            continue;
        local->priority = highest;
        federation_ask_site(federation, (OrcaRequest){ORCA_REQUEST_RANK, .job = managed->handle,
                                                      .priority = highest});
    }
}

static void open_managed_jobs(OrcaFederation *federation)
{
    federation->managed_jobs = FEDERATION_NEW(federation, ManagedJobs);
    federation->managed_jobs->poll_ns = NEVER_NS;
    federation->managed_jobs->all = federation_new_list(federation, free_job);
}

const Component managed_jobs_component = {open_managed_jobs, .reconcile = reconcile};
