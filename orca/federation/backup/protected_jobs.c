/* Decides where each of this site's jobs should be: here, at another site, or nowhere for now. */
#include "orca/federation/backup/protected_job.h"

static void free_job(void *data)
{
    ProtectedJob *job = data;

    g_free(job->name);
    g_clear_pointer(&job->graph, orca_graph_unref);
    g_clear_pointer(&job->copy.state, g_bytes_unref);
    orca_request_clear(&job->submitted);
    g_array_unref(job->excluded);
    g_free(job);
}

static ProtectedJob *add_job(OrcaFederation *federation, const char *name)
{
    ProtectedJob *job = g_new(ProtectedJob, 1);

    *job = (ProtectedJob){.name = g_strdup(name),
                          .backup_site = ORCA_NO_INDEX,
                          .dismissed = ORCA_NO_INDEX,
                          .unprotected_since_ns = NEVER_NS,
                          .excluded = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    g_ptr_array_add(federation->protected_jobs->all, job);
    return job;
}

ProtectedJob *protected_jobs_find(const OrcaFederation *federation, const char *name)
{
    FOR_EACH (ProtectedJob, job, federation->protected_jobs->all) {
        if (g_str_equal(job->name, name))
            return job;
    }
    return NULL;
}

static void add_new_jobs(OrcaFederation *federation)
{
    FOR_EACH (const LocalJob, local, federation->local_jobs->all) {
        if (local->number < federation->protected_jobs->jobs_seen)
            continue;
        federation->protected_jobs->jobs_seen = local->number + 1;
        if (local->orchestrator == federation->orchestrator ||
            protected_jobs_find(federation, local->submitted.name) != NULL)
            continue;

        ProtectedJob *job = add_job(federation, local->submitted.name);
        job->graph = orca_graph_ref(local->graph);
        job->submitted = orca_request_copy(&local->submitted);
        job->cores = local->cores;
        job->origin_ns = local->origin_ns;
        copy_begin(&job->copy, job->graph, job->name, job->origin_ns);
    }
}

/* Whether its absence counts as downtime. A job that its class drops with the site does not. */
static gboolean is_missing(const ProtectedJob *job)
{
    if (job->state == JOB_FAILING || job->state == JOB_SITE_DOWN)
        return job->graph->recovery.kind != ORCA_RECOVERY_TERMINATE;
    return job->state != JOB_HOME && job->state != JOB_DATA_LOST;
}

static void set_state(OrcaFederation *federation, ProtectedJob *job, JobState state)
{
    static const uint32_t successors[] = {
        [JOB_HOME] = 1 << JOB_EVICTING | 1 << JOB_DATA_LOST,
        [JOB_EVICTING] = 1 << JOB_AWAY | 1 << JOB_FAILING,
        [JOB_AWAY] = 1 << JOB_REINSTATING | 1 << JOB_SITE_DOWN,
        [JOB_REINSTATING] = 1 << JOB_RESTARTING | 1 << JOB_AWAY,
        [JOB_RESTARTING] = 1 << JOB_HOME | 1 << JOB_EVICTING,
        [JOB_FAILING] = 1 << JOB_SITE_DOWN,
        [JOB_SITE_DOWN] = 1 << JOB_AWAY,
        [JOB_DATA_LOST] = 1 << JOB_HOME,
    };
    gboolean was_missing = is_missing(job);

    ORCA_CHECK(state == job->state || (successors[job->state] >> state & 1) != 0);
    job->state = state;
    if (is_missing(job) != was_missing)
        federation_record_presence(federation, job->name, federation->site, was_missing);
}

static void remove_job(OrcaFederation *federation, ProtectedJob *job)
{
    if (is_missing(job))
        federation_record_presence(federation, job->name, federation->site, TRUE);
    protected_job_answer_policy(federation, job, ORCA_OUTCOME_FAILED, "the job is gone");
    lease_end(federation, job);
    g_ptr_array_remove(federation->protected_jobs->all, job);
}

static void evict(OrcaFederation *federation, ProtectedJob *job, const char *reason)
{
    if (is_away(job))
        return;
    set_state(federation, job, JOB_EVICTING);
    job->left_ns = federation->now_ns;
    job->action = federation_ask_site(
        federation, (OrcaRequest){ORCA_REQUEST_EVICT, .name = job->name, .text = reason});
}

static void reinstate(OrcaFederation *federation, ProtectedJob *job)
{
    if (!timer_expired(federation, job->retry_ns))
        return;
    set_state(federation, job, JOB_REINSTATING);
    job->action = federation_ask_site(
        federation, (OrcaRequest){ORCA_REQUEST_REINSTATE, .name = job->name,
                                  .submit = {.state = job->copy.state, job->left_ns}});
}

static void on_outcome(OrcaFederation *federation, ProtectedJob *job, OrcaOutcome outcome)
{
    job->action = 0;
    if (outcome == ORCA_OUTCOME_REFUSED) {
        remove_job(federation, job);
        return;
    }
    if (outcome != ORCA_OUTCOME_DONE)
        job->retry_ns = federation->now_ns + federation->inventory->lease_ns / RENEWALS_PER_LEASE;
    if (job->state != JOB_REINSTATING || outcome != ORCA_OUTCOME_DONE) {
        set_state(federation, job, job->state == JOB_FAILING ? JOB_SITE_DOWN : JOB_AWAY);
        return;
    }
    set_state(federation, job, JOB_RESTARTING);
    federation_notify(federation, "returned", job->name, ORCA_NO_INDEX, "from checkpoint %u",
                      job->copy.number);
    if (job->placed_by_policy && job->destination == federation->site)
        protected_job_answer_policy(federation, job, ORCA_OUTCOME_DONE,
                                    site_name(federation, federation->site));
}

void protected_jobs_on_notice(OrcaFederation *federation, const OrcaCommand *notify)
{
    const OrcaNotice *notice = notify->notice;

    for (guint i = federation->protected_jobs->all->len; i-- > 0;) {
        ProtectedJob *job = federation->protected_jobs->all->pdata[i];
        const LocalJob *local =
            notice->kind == ORCA_NOTICE_CHECKPOINT ? local_jobs_find(federation, job->name) : NULL;

        if (local != NULL && job->graph != NULL)
            copy_take(&job->copy, local->checkpoint);
        else if (notice->kind == ORCA_NOTICE_FORGOTTEN && g_str_equal(notice->subject, job->name))
            remove_job(federation, job);
        else if (notice->kind == ORCA_NOTICE_OUTCOME &&
                 notify->orchestrator == federation->orchestrator && job->action != 0 &&
                 notice->answer.action == job->action)
            on_outcome(federation, job, notice->answer.outcome);
    }
}

static gboolean has_room_for(const OrcaFederation *federation, const ProtectedJob *job)
{
    double cores = local_jobs_capacity(federation, job->graph->priority).free_cores;

    return cores > 0 && cores >= job->cores;
}

static gboolean belongs_elsewhere(const OrcaFederation *federation, const ProtectedJob *job,
                                  const LocalJob *local)
{
    if (job->placed_by_policy)
        return job->destination != federation->site;
    if (!job->graph->offloads)
        return FALSE;
    if (is_away(job))
        return !has_room_for(federation, job);
    return local->suspended ||
           (job->cores > 0 && local_jobs_capacity(federation, INT32_MAX).free_cores < job->cores);
}

static void start_offload(OrcaFederation *federation, ProtectedJob *job)
{
    uint32_t target = selection_offload_site(federation, job);

    if (target == ORCA_NO_INDEX) {
        protected_job_answer_policy(federation, job, ORCA_OUTCOME_FAILED,
                                    "no site that it may go to takes it");
        job->placed_by_policy = FALSE;
        return;
    }

    /* A backup site that missed its dismissal would take over, so it has to stand down first. */
    if (is_armed(job) && job->graph->backup == ORCA_BACKUP_LEASE) {
        lease_set_want(federation, job, WANT_RETURN);
        return;
    }
    lease_end(federation, job);
    lease_request(federation, job, target, ORCA_ASK_OFFLOAD);
}

static void reconcile_offload(OrcaFederation *federation, ProtectedJob *job, gboolean elsewhere)
{
    gboolean silent = timer_expired(federation, job->heard_ns + federation->inventory->lease_ns);
    gboolean misplaced = job->placed_by_policy && job->destination != ORCA_NO_INDEX &&
                         job->destination != job->backup_site;

    if (silent && (job->want == WANT_STANDBY || job->graph->backup == ORCA_BACKUP_AVAILABLE)) {
        lease_end_and_exclude(federation, job);
    } else if (job->want == WANT_STANDBY && (!elsewhere || misplaced)) {
        lease_end(federation, job);
    } else if (!elsewhere || misplaced) {
        lease_set_want(federation, job, WANT_RETURN);
    } else if (job->want == WANT_STANDBY && job->lease >= LEASE_STANDBY &&
               lease_end_is_acked(federation, job)) {
        /* It is asked to run only after the eviction, so that it gets the last checkpoint. */
        if (is_away(job))
            lease_set_want(federation, job, WANT_RUN);
        evict(federation, job, "it is being offloaded");
    }
}

/* Evicts the job when its lease runs out. Returns whether the lease still holds. */
static gboolean enforce_lease(OrcaFederation *federation, ProtectedJob *job)
{
    gboolean leased = !timer_expired(federation, job->lease_until_ns);

    if (!leased && !is_away(job)) {
        federation_notify(federation, "fenced", job->name, job->backup_site,
                          "its lease has run out");
        evict(federation, job, "its lease has run out");
    }
    return leased;
}

/* Returns whether the job may run here. */
static gboolean reconcile_backup(OrcaFederation *federation, ProtectedJob *job)
{
    gboolean silent = timer_expired(federation, job->heard_ns + federation->inventory->lease_ns);

    if (silent && !is_armed(job))
        lease_end_and_exclude(federation, job);
    if (is_away(job) && job->lease == LEASE_HOSTING && job->graph->backup != ORCA_BACKUP_PAIR &&
        has_room_for(federation, job))
        lease_set_want(federation, job, WANT_RETURN);
    if (!is_armed(job))
        return TRUE;
    if (job->graph->backup != ORCA_BACKUP_LEASE)
        return !is_away(job) || silent ||
               (job->heard_ns > job->recovered_ns &&
                (job->lease != LEASE_HOSTING || job->want == WANT_RUN));

    return enforce_lease(federation, job) && job->lease != LEASE_HOSTING;
}

/* FALSE if the job is gone. */
static gboolean reconcile_job(OrcaFederation *federation, ProtectedJob *job)
{
    const LocalJob *local = local_jobs_find(federation, job->name);

    if (job->action != 0)
        return TRUE;
    if (!is_away(job) && local == NULL)
        return FALSE;
    if (job->state == JOB_RESTARTING && local_job_is_running(local))
        set_state(federation, job, JOB_HOME);
    if (federation->down[SERVICE_SITE]) {
        evict(federation, job, "its site is lost");
        set_state(federation, job, job->state == JOB_EVICTING ? JOB_FAILING : JOB_SITE_DOWN);
        return TRUE;
    }
    if (job->state == JOB_SITE_DOWN) {
        if (job->graph->recovery.kind == ORCA_RECOVERY_TERMINATE)
            return FALSE;
        job->recovered_ns = job->heard_ns = job->renew_ns = federation->now_ns;
        set_state(federation, job, JOB_AWAY);
    }

    gboolean elsewhere = belongs_elsewhere(federation, job, local);
    gboolean offloading = job->backup_site != ORCA_NO_INDEX && job->role == ORCA_ASK_OFFLOAD;
    gboolean may_run = TRUE;
    if (offloading)
        reconcile_offload(federation, job, elsewhere);
    else if (job->backup_site != ORCA_NO_INDEX)
        may_run = reconcile_backup(federation, job);

    /* A backup site that missed its dismissal will still take over. */
    if (job->graph->backup == ORCA_BACKUP_LEASE && job->action == 0 &&
        !lease_end_is_acked(federation, job))
        may_run &= enforce_lease(federation, job);
    if (!offloading && elsewhere && may_run && job->action == 0)
        start_offload(federation, job);
    if (job->state == JOB_AWAY && may_run &&
        (job->backup_site == ORCA_NO_INDEX || job->role != ORCA_ASK_OFFLOAD))
        reinstate(federation, job);
    return TRUE;
}

/* Data that the store has lost comes back from its copy. What it evicted itself does not. */
static void reconcile_data(OrcaFederation *federation, ProtectedJob *job)
{
    gboolean held = storage_holds(federation, job->data);

    job->copy.number = held ? 1 : 0;
    if (held || federation->down[SERVICE_STORE])
        set_state(federation, job, held ? JOB_HOME : JOB_DATA_LOST);
    if (job->backup_site == ORCA_NO_INDEX)
        return;
    if (!selection_may_hold(federation, job, job->backup_site) ||
        job->data->until_ns <= federation->now_ns)
        lease_end(federation, job);
    else if (job->state == JOB_DATA_LOST && !federation->down[SERVICE_STORE] &&
             job->replicated_number > 0)
        lease_set_want(federation, job, WANT_RETURN);
    else if (job->lease < LEASE_STANDBY &&
             timer_expired(federation, job->heard_ns + federation->inventory->lease_ns))
        lease_end_and_exclude(federation, job);
}

static gboolean lacks_backup(const ProtectedJob *job)
{
    if (job->data != NULL)
        return job->copy.number > 0 && job->lease < LEASE_STANDBY;
    return job->graph->backup != ORCA_BACKUP_NONE && !is_away(job) && !is_armed(job);
}

/* A site that the CIPs rule out is never asked, so no refusal tells of this. */
static void warn_if_unprotected(OrcaFederation *federation, ProtectedJob *job)
{
    job->unprotected_since_ns =
        lacks_backup(job) ? MIN(job->unprotected_since_ns, federation->now_ns) : NEVER_NS;
    if (job->warned || job->unprotected_since_ns == NEVER_NS ||
        !timer_expired(federation, job->unprotected_since_ns + federation->inventory->lease_ns))
        return;

    job->warned = TRUE;
    federation_warn(
        federation, "no_backup",
        "%s of site %s asks for a backup, and had none for a lease or more. Another site must be "
        "among its site's `backups`, answer within a lease, have room, and %s.",
        job->name, site_name(federation, federation->site),
        job->data != NULL ? "allow `store` for data that it may read"
                          : "allow `backup` with enough `cores` and `space` for operators that it "
                            "has installed");
}

static void reconcile(OrcaFederation *federation)
{
    const GPtrArray *all = federation->protected_jobs->all;

    add_new_jobs(federation);
    for (guint i = 0; i < all->len;) {
        ProtectedJob *job = all->pdata[i];

        if (job->excluded->len > 0 && timer_expired(federation, job->excluded_until_ns))
            g_array_set_size(job->excluded, 0);
        if (job->data != NULL) {
            reconcile_data(federation, job);
        } else if (!reconcile_job(federation, job)) {
            remove_job(federation, job);
            continue;
        }
        if (job->backup_site != ORCA_NO_INDEX && job->action == 0)
            lease_renew(federation, job);
        warn_if_unprotected(federation, job);
        i++;
    }
}

void protected_jobs_serve(OrcaFederation *federation, uint32_t orchestrator,
                          const OrcaRequest *request)
{
    uint32_t destination = orca_agreements_find_site(federation->agreements, request->text);
    const char *problem = NULL;

    add_new_jobs(federation);

    ProtectedJob *job = protected_jobs_find(federation, request->name);
    if (job == NULL || job->graph == NULL)
        problem = "the job is not running";
    else if (destination == ORCA_NO_INDEX && *request->text != '\0')
        problem = "there is no such site";
    else if (!orca_graph_is_relocatable(job->graph))
        problem = "a job that imports or exports streams cannot leave its site";
    if (problem != NULL) {
        federation_answer(federation, orchestrator, request->action, ORCA_OUTCOME_REFUSED, problem);
        return;
    }

    protected_job_answer_policy(federation, job, ORCA_OUTCOME_FAILED,
                                "a later request took its place");
    job->placed_by_policy = TRUE;
    job->destination = destination;
    job->orchestrator = orchestrator;
    job->policy_action = request->action;

    uint32_t at = job->lease == LEASE_HOSTING && is_away(job) ? job->backup_site : federation->site;
    if (destination == federation->site ? !is_away(job)
                                        : at != federation->site && job->want == WANT_RUN &&
                                              (destination == ORCA_NO_INDEX || destination == at))
        protected_job_answer_policy(federation, job, ORCA_OUTCOME_DONE, site_name(federation, at));
}

/* A job that runs nowhere is offered no tuples, so the summary shows no loss. */
static void warn_of_unplaced(OrcaFederation *federation)
{
    FOR_EACH (const ProtectedJob, job, federation->protected_jobs->all) {
        if (federation->down[SERVICE_SITE] || !is_away(job) || job->backup_site == ORCA_NO_INDEX ||
            job->heard_ns + federation->inventory->lease_ns > federation->now_ns)
            continue;

        federation_warn(
            federation, "job_stranded",
            "Job %s was not at site %s at the end, and %s had been silent since %.0f s. If that "
            "site was lost, the job ran nowhere. downtime_s counts that time, but no figure counts "
            "the input that it missed.",
            job->name, site_name(federation, federation->site),
            site_name(federation, job->backup_site), ns_to_seconds(job->heard_ns));
    }
}

static void open_protected_jobs(OrcaFederation *federation)
{
    federation->protected_jobs = FEDERATION_NEW(federation, ProtectedJobs);
    federation->protected_jobs->all = federation_new_list(federation, free_job);
    FOR_EACH_VALUE (const OrcaSource, source, federation->inventory->sources) {
        if (!source->copied)
            continue;

        ProtectedJob *job = add_job(federation, source->record.origin.name);
        job->data = source;
        job->copy.bytes = source->bytes;
    }
}

static const MessageHandler handlers[] = {
    {"guarding", lease_on_reply}, {"progress", lease_on_reply}, {0}};

const Component protected_jobs_component = {open_protected_jobs, reconcile, handlers,
                                            .finish = warn_of_unplaced};
