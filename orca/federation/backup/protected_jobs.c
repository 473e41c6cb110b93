/* Keeps the list of this site's jobs and data, and takes a job off the site or puts it back. */
#include "orca/federation/backup/protected_job.h"

typedef struct {
    char *name;
    uint32_t backup_site;
    int64_t ended_ns;
} EndedJob;

static void free_ended(void *data)
{
    g_free(((EndedJob *)data)->name);
    g_free(data);
}

static void free_job(void *data)
{
    ProtectedJob *job = data;

    g_free(job->name);
    g_clear_pointer(&job->graph, orca_graph_unref);
    g_clear_pointer(&job->copy.state, g_bytes_unref);
    orca_request_clear(&job->submitted);
    g_array_unref(job->excluded);
    g_ptr_array_unref(job->actions);
    settings_clear(&job->settings);
    g_free(job->shortfall);
    g_free(job->setback);
    g_free(job->shown);
    g_free(job);
}

static ProtectedJob *add_job(OrcaFederation *federation, const char *name)
{
    ProtectedJob *job = g_new(ProtectedJob, 1);

    *job = (ProtectedJob){.name = g_strdup(name),
                          .backup_site = ORCA_NO_INDEX,
                          .witness = {ORCA_NO_INDEX, .named_ns = NEVER_NS},
                          .unplaced_since_ns = NEVER_NS,
                          .actions = g_ptr_array_new_with_free_func((GDestroyNotify)orca_node_free),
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

static void record_presence(OrcaFederation *federation, const ProtectedJob *job, gboolean present)
{
    gboolean writes = !is_away(job) && has_one_writer(job->graph);

    federation_record_presence(federation, job->name, federation->site, present,
                               writes ? job->origin_ns : -1);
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
        job->submitter = local->orchestrator;
        settings_init(&job->settings, job->graph);
        job->origin_ns = local->origin_ns;
        copy_begin(&job->copy, job->graph, job->name, job->origin_ns);
        record_presence(federation, job, TRUE);
    }
}

/* Whether its absence counts as downtime. That of a job that ends with its site does not. */
static gboolean is_missing(const ProtectedJob *job)
{
    if (job->state == JOB_FAILING || job->state == JOB_SITE_DOWN)
        return job->graph == NULL || job->graph->recovery.kind != ORCA_RECOVERY_TERMINATE;
    return job->state != JOB_HOME && job->state != JOB_DATA_LOST;
}

void protected_job_set_state(OrcaFederation *federation, ProtectedJob *job, JobState state)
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
        record_presence(federation, job, was_missing);
}

static void remove_job(OrcaFederation *federation, ProtectedJob *job)
{
    /* It is no longer missed, and no longer a writer. */
    federation_record_presence(federation, job->name, federation->site, TRUE, -1);
    protected_job_answer_policy(federation, job, ORCA_OUTCOME_FAILED, "the job is gone");
    if (is_armed(job) || job->lent) {
        EndedJob ended = {g_strdup(job->name), job->backup_site, federation->now_ns};

        g_ptr_array_add(federation->protected_jobs->ended, g_memdup2(&ended, sizeof ended));
    }
    witness_on_end(federation, job);
    lease_end(federation, job);
    g_ptr_array_remove(federation->protected_jobs->all, job);
}

void protected_job_evict(OrcaFederation *federation, ProtectedJob *job, const char *reason)
{
    gboolean dropped =
        federation->down[SERVICE_SITE] && job->graph->recovery.kind == ORCA_RECOVERY_TERMINATE;

    if (is_away(job))
        return;
    protected_job_set_state(federation, job, JOB_EVICTING);
    job->left_ns = federation->now_ns;
    job->action =
        federation_ask_site(federation, (OrcaRequest){ORCA_REQUEST_EVICT, .name = job->name,
                                                      .text = reason, .for_good = dropped});
}

void protected_job_reinstate(OrcaFederation *federation, ProtectedJob *job)
{
    OrcaRequest request = {ORCA_REQUEST_REINSTATE, .name = job->name,
                           .submit = {job->submitted.submit.submission, .as_of_ns = job->left_ns}};

    if (!timer_expired(federation, job->retry_ns))
        return;
    settings_fill_request(federation, &job->settings, &job->copy, job->name, job->origin_ns,
                          &request);
    protected_job_set_state(federation, job, JOB_REINSTATING);
    job->action = federation_ask_site(federation, request);
}

static void on_reinstated(OrcaFederation *federation, ProtectedJob *job, gboolean done)
{
    gboolean asked = job->placed_by_policy && job->destination == federation->site;

    protected_job_set_state(federation, job, done ? JOB_RESTARTING : JOB_AWAY);
    job->unfit_version = done ? 0 : federation->local_jobs->room_version;
    if (done) {
        g_ptr_array_set_size(job->actions, 0);
        g_clear_pointer(&job->shown, g_free);
        federation_notify(federation, "returned", job->name, ORCA_NO_INDEX, "from checkpoint %u",
                          job->copy.number);
    } else {
        job->retry_ns = federation->now_ns + federation->inventory->lease_ns / RENEWALS_PER_LEASE;
        job->placed_by_policy &= !asked;
    }
    if (asked)
        protected_job_answer_policy(federation, job, done ? ORCA_OUTCOME_DONE : ORCA_OUTCOME_FAILED,
                                    done ? site_name(federation, federation->site)
                                         : "its own site has no place for it");
}

static void on_outcome(OrcaFederation *federation, ProtectedJob *job, OrcaOutcome outcome)
{
    job->action = 0;
    if (outcome == ORCA_OUTCOME_REFUSED)
        remove_job(federation, job);
    else if (job->state == JOB_REINSTATING)
        on_reinstated(federation, job, outcome == ORCA_OUTCOME_DONE);
    else
        protected_job_set_state(federation, job,
                                job->state == JOB_FAILING ? JOB_SITE_DOWN : JOB_AWAY);
}

/* A rollback can go past a checkpoint, whose rows are then taken back. */
static void follow_checkpoint(ProtectedJob *job, const LocalJob *local, const OrcaNotice *notice)
{
    if (local == NULL || local->handle != notice->job)
        return;
    if (notice->kind == ORCA_NOTICE_RESTORED && local->checkpoint == NULL) {
        g_clear_pointer(&job->copy.state, g_bytes_unref);
        job->copy = (Copy){0};
        copy_begin(&job->copy, job->graph, job->name, job->origin_ns);
    }
    copy_take(&job->copy, local->checkpoint);
}

static void on_own_notice(OrcaFederation *federation, ProtectedJob *job, const OrcaNotice *notice)
{
    gboolean is_named = g_strcmp0(notice->subject, job->name) == 0;
    const LocalJob *local = local_jobs_find(federation, job->name);

    job->watched |= notice->kind == ORCA_NOTICE_METRICS;
    if (notice->kind == ORCA_NOTICE_CHECKPOINT || notice->kind == ORCA_NOTICE_RESTORED) {
        follow_checkpoint(job, local, notice);
    } else if (notice->kind == ORCA_NOTICE_SUSPENSION && local != NULL) {
        settings_follow(&job->settings, local);
    } else if (notice->kind == ORCA_NOTICE_SETTINGS && is_named) {
        if (job->settings.priority != notice->settings.priority)
            message_put_number((OrcaNode *)job->submitted.submit.submission.application, "priority",
                               notice->settings.priority);
        job->settings.priority = notice->settings.priority;
    } else if (notice->kind == ORCA_NOTICE_HELD && is_named) {
        steering_queue(federation, job, notice->inherited.request);
    } else if (notice->kind == ORCA_NOTICE_FORGOTTEN && is_named) {
        remove_job(federation, job);
    }
}

void protected_jobs_on_notice(OrcaFederation *federation, const OrcaCommand *notify)
{
    const OrcaNotice *notice = notify->notice;

    add_new_jobs(federation);
    for (guint i = federation->protected_jobs->all->len; i-- > 0;) {
        ProtectedJob *job = federation->protected_jobs->all->pdata[i];

        if (job->graph == NULL)
            continue;
        if (notify->orchestrator == job->submitter)
            on_own_notice(federation, job, notice);
        else if (notice->kind == ORCA_NOTICE_OUTCOME &&
                 notify->orchestrator == federation->orchestrator && job->action != 0 &&
                 notice->answer.action == job->action)
            on_outcome(federation, job, notice->answer.outcome);
    }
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
        protected_job_set_state(federation, job, JOB_HOME);
    if (!is_away(job) && settings_follow(&job->settings, local))
        job->renew_ns = federation->now_ns;

    if (federation->down[SERVICE_SITE]) {
        protected_job_evict(federation, job, "its site is lost");
        protected_job_set_state(federation, job,
                                job->state == JOB_EVICTING ? JOB_FAILING : JOB_SITE_DOWN);
        return TRUE;
    }
    if (job->state == JOB_SITE_DOWN) {
        if (job->graph->recovery.kind == ORCA_RECOVERY_TERMINATE)
            return FALSE;
        job->renew_ns = federation->now_ns;
        protected_job_set_state(federation, job, JOB_AWAY);
    }
    relocation_reconcile(federation, job, is_away(job) ? NULL : local);
    return TRUE;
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
        "among its site's `backups`, answer within a lease, have room, and %s.%s%s",
        job->name, site_name(federation, federation->site),
        job->data != NULL ? "allow `store` for data that it may read"
                          : "allow `backup` with enough `cores` and `space` for operators that it "
                            "has installed",
        job->setback != NULL ? " The last to be tried was " : "",
        job->setback != NULL ? job->setback : "");
}

static void warn_of_unconfirmed_ends(OrcaFederation *federation)
{
    GPtrArray *all = federation->protected_jobs->ended;

    for (guint i = all->len; i-- > 0;) {
        const EndedJob *job = all->pdata[i];

        if (lease_end_is_confirmed(federation, job->name, job->backup_site)) {
            g_ptr_array_remove_index(all, i);
        } else if (timer_expired(federation, job->ended_ns + federation->inventory->lease_ns)) {
            federation_warn(federation, "cancel_unconfirmed",
                            "Job %s ended at site %s at %.0f s, but site %s has not confirmed that "
                            "for a lease. Until it hears of it, it may run the job, write its "
                            "output and bill for it.",
                            job->name, site_name(federation, federation->site),
                            ns_to_seconds(job->ended_ns), site_name(federation, job->backup_site));
            g_ptr_array_remove_index(all, i);
        }
    }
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
            relocation_reconcile_data(federation, job);
        } else if (!reconcile_job(federation, job)) {
            remove_job(federation, job);
            continue;
        }
        if (job->backup_site != ORCA_NO_INDEX && job->action == 0)
            lease_renew(federation, job);
        warn_if_unprotected(federation, job);
        i++;
    }
    warn_of_unconfirmed_ends(federation);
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
    else if (destination == federation->site && is_away(job) &&
             local_jobs_free_slots(federation, job->settings.priority) <
                 settings_slots(&job->settings))
        problem = "its own site has no place for it";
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

static void warn_of_unplaced(OrcaFederation *federation)
{
    FOR_EACH (const ProtectedJob, job, federation->protected_jobs->all) {
        if (federation->down[SERVICE_SITE] || !is_away(job) || job->backup_site == ORCA_NO_INDEX ||
            job->heard_ns + federation->inventory->lease_ns > federation->now_ns)
            continue;

        double crossing_s =
            copy_crossing_s(federation, &job->copy, job->backup_site, federation->site);
        if (job->want == WANT_RETURN &&
            crossing_s > ns_to_seconds(federation->now_ns - job->heard_ns)) {
            federation_warn(federation, "job_stranded",
                            "Job %s was not at site %s at the end. Site %s was asked to hand it "
                            "back, with a checkpoint that takes about %.0f s on their link. It "
                            "runs nowhere until that has arrived.",
                            job->name, site_name(federation, federation->site),
                            site_name(federation, job->backup_site), crossing_s);
            continue;
        }
        federation_warn(
            federation, "job_stranded",
            "Job %s was not at site %s at the end, and %s had been silent since %.0f s. If that "
            "site was lost, the job ran nowhere. downtime_s counts that time, and tuples_missed "
            "the input.",
            job->name, site_name(federation, federation->site),
            site_name(federation, job->backup_site), ns_to_seconds(job->heard_ns));
    }
}

static void open_protected_jobs(OrcaFederation *federation)
{
    federation->protected_jobs = FEDERATION_NEW(federation, ProtectedJobs);
    federation->protected_jobs->all = federation_new_list(federation, free_job);
    federation->protected_jobs->ended = federation_new_list(federation, free_ended);
    FOR_EACH_VALUE (const OrcaSource, source, federation->inventory->sources) {
        if (!source->copied)
            continue;

        ProtectedJob *job = add_job(federation, source->record.origin.name);
        job->data = source;
        job->copy.bytes = source->bytes;
    }
}

static const MessageHandler handlers[] = {{"guarding", lease_on_reply},
                                          {"progress", lease_on_reply},
                                          {"metrics", steering_on_metrics},
                                          {0}};

const Component protected_jobs_component = {open_protected_jobs, reconcile, handlers,
                                            .finish = warn_of_unplaced};
