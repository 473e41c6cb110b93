/* The backup site's side: stands by for other sites' jobs, takes them over, and returns them. */
#include <math.h>

#include "orca/federation/backup/hosted_job.h"

/* A backup site waits this share of a lease longer than the owner may run, for clocks and for the
 * time that the owner takes to stop. */
#define LEASE_MARGIN 0.1

static void free_job(void *data)
{
    HostedJob *hosted = data;

    orca_node_free(hosted->renewal);
    g_clear_pointer(&hosted->application, orca_node_free);
    g_strfreev(hosted->params);
    g_strfreev(hosted->fusion);
    g_clear_pointer(&hosted->graph, orca_graph_unref);
    g_clear_pointer(&hosted->copy.state, g_bytes_unref);
    settings_clear(&hosted->settings);
    g_array_unref(hosted->actions);
    g_free(hosted->refusal);
    g_free(hosted);
}

static HostedJob *find_job(const OrcaFederation *federation, uint32_t owner,
                           const OrcaNode *message)
{
    FOR_EACH (HostedJob, hosted, federation->hosted_jobs->all) {
        if (hosted->owner == owner &&
            g_str_equal(hosted_job_name(hosted), message_text(message, "name")))
            return hosted;
    }
    return NULL;
}

static void set_present(OrcaFederation *federation, HostedJob *hosted, gboolean present)
{
    if (hosted->present != present)
        federation_record_presence(federation, hosted_job_name(hosted), hosted->owner, present,
                                   has_one_writer(hosted->graph) ? hosted->origin_ns : -1);
    hosted->present = present;
}

/* Keeps what a copy that writes has done. */
static void keep_progress(OrcaFederation *federation, HostedJob *hosted)
{
    const LocalJob *local = hosted_job_local(federation, hosted);

    if (local == NULL || hosted->muted || hosted->promotion != 0)
        return;
    if (hosted->resumes)
        copy_take(&hosted->copy, local->checkpoint);
    hosted->owes_reply |= settings_follow(&hosted->settings, local);
}

static void release(OrcaFederation *federation, HostedJob *hosted)
{
    if (hosted->managed == NULL)
        return;
    keep_progress(federation, hosted);
    hosting_accrue(federation, hosted);
    set_present(federation, hosted, FALSE);
    if (!hosted->muted && hosted->managed->refusal == NULL) {
        hosted->left_ns = federation->now_ns;
        federation_notify(federation, "handed_back", hosted_job_name(hosted), hosted->owner, "%s",
                          "");
    }
    hosted->billable = hosted->muted = FALSE;
    hosted->promotion = 0;
    g_array_set_size(hosted->actions, 0);
    managed_jobs_release(federation, g_steal_pointer(&hosted->managed), hosted->priority);
}

static void stop(OrcaFederation *federation, HostedJob *hosted, HostedState state)
{
    release(federation, hosted);
    hosted->state = state;
    hosted->owes_reply = TRUE;
    hosted->interrupted = FALSE;
    hosted->copy.send_ns = 0;
}

/* Takes `reason`, which may be NULL. */
static void refuse(OrcaFederation *federation, HostedJob *hosted, char *reason)
{
    if (reason == NULL)
        return;
    g_free(hosted->refusal);
    hosted->refusal = reason;
    stop(federation, hosted, HOSTED_REFUSED);
    orca_retention_remove(federation->storage->store, hosted->owner, hosted_job_name(hosted));
}

static void remove_job(OrcaFederation *federation, HostedJob *hosted)
{
    stop(federation, hosted, HOSTED_RETURNED);
    hosting_bill(federation, hosted);
    if (hosted->graph != NULL)
        orca_retention_remove(federation->storage->store, hosted->owner, hosted_job_name(hosted));
    g_ptr_array_remove(federation->hosted_jobs->all, hosted);
}

static void clear_action(void *action)
{
    g_free(((HostedAction *)action)->text);
}

static void on_renewal(OrcaFederation *federation, const Envelope *message)
{
    const OrcaNode *node = message->node;
    HostedJob *hosted = find_job(federation, message->from, message->node);
    uint32_t epoch = message_count(node, "epoch");
    OrcaAsk role = message_choice(node, "errand", orca_ask_names, ORCA_ASK_READ);

    if ((hosted != NULL && epoch < hosted->epoch) || role < ORCA_ASK_OFFLOAD)
        return;
    if (hosted != NULL && epoch == hosted->epoch &&
        message_amount(node, "sent") < message_amount(hosted->renewal, "sent"))
        return;
    if (hosted != NULL && epoch > hosted->epoch)
        remove_job(federation, g_steal_pointer(&hosted));
    if (hosted == NULL) {
        hosted = g_new(HostedJob, 1);
        *hosted = (HostedJob){message->from,
                              orca_node_copy(node),
                              epoch,
                              role,
                              .silent_since_ns = NEVER_NS,
                              .accrued_ns = federation->now_ns,
                              .actions = g_array_new(FALSE, FALSE, sizeof(HostedAction))};
        g_array_set_clear_func(hosted->actions, clear_action);
        g_ptr_array_add(federation->hosted_jobs->all, hosted);
        refuse(federation, hosted, hosting_prepare(federation, hosted));
    }
    hosted->has_vote &=
        g_str_equal(message_text(node, "witnessed"), message_text(hosted->renewal, "witnessed"));
    orca_node_free(hosted->renewal);
    hosted->renewal = orca_node_copy(node);
    hosted->heard_ns = federation->now_ns;
    hosted->owes_reply = TRUE;
    hosted->orphaned = FALSE;
    if (hosted->interrupted)
        stop(federation, hosted, HOSTED_RETURNED);
    if (hosted->state == HOSTED_READY && hosted->graph != NULL)
        settings_read(&hosted->settings, hosted->graph, node);
}

static void on_vote(OrcaFederation *federation, const Envelope *message)
{
    const OrcaNode *node = message->node;
    HostedJob *hosted = find_job(federation, site_in(federation, node, "owner"), node);

    if (hosted != NULL && hosted->epoch == message_count(node, "epoch") &&
        message->from == site_in(federation, hosted->renewal, "witness")) {
        hosted->has_vote = site_in(federation, node, "for") == federation->site;
        hosted->outvoted = !hosted->has_vote;
    }
}

static void on_copy(OrcaFederation *federation, const Envelope *message)
{
    HostedJob *hosted = find_job(federation, message->from, message->node);

    if (hosted == NULL || hosted->epoch != message_count(message->node, "epoch") ||
        hosted->state > HOSTED_RUNNING)
        return;
    refuse(federation, hosted, hosting_store(federation, hosted, message));
    hosted->owes_reply = TRUE;
}

static void on_dismissal(OrcaFederation *federation, const Envelope *message)
{
    HostedJob *hosted = find_job(federation, message->from, message->node);

    if (hosted == NULL || hosted->epoch > message_count(message->node, "epoch"))
        return;
    hosting_accrue(federation, hosted);
    orca_retention_remove(federation->storage->store, hosted->owner, hosted_job_name(hosted));
    remove_job(federation, hosted);
}

static gboolean is_asked_to_run(const HostedJob *hosted)
{
    return message_choice(hosted->renewal, "want", want_names, WANT_STANDBY) == WANT_RUN;
}

/* The owner's last, unless the job has gone on here since, or the owner has gone back past it. */
static void choose_checkpoint(const OrcaFederation *federation, HostedJob *hosted)
{
    const OrcaRetained *item = NULL;

    if (hosted->left_ns == 0 && hosting_copy(federation, hosted, &item) > 0 &&
        (!is_asked_to_run(hosted) ||
         hosted->stored_number <= message_count(hosted->renewal, "checkpoint")))
        copy_take(&hosted->copy, item->content);
    if (hosted->resumes)
        copy_begin(&hosted->copy, hosted->graph, hosted_job_name(hosted), hosted->origin_ns);
    hosted->sent_number = hosted->copy.number;
}

static void start(OrcaFederation *federation, HostedJob *hosted, gboolean muted)
{
    const char *since = orca_node_get(hosted->renewal, "left") != NULL ? "left" : "sent";
    g_autofree char *name =
        g_strjoin("@", hosted_job_name(hosted), site_name(federation, hosted->owner), NULL);
    OrcaRequest request = {
        .name = name,
        .submit.submission = {hosted->application, (const char *const *)hosted->params,
                              .fusion = (const char *const *)hosted->fusion},
        .submit.as_of_ns =
            hosted->left_ns > 0
                ? hosted->left_ns
                : (int64_t)fmin(message_amount(hosted->renewal, since), (double)federation->now_ns),
        .submit.home = hosted->owner + 1,
        .submit.muted = muted,
    };

    ORCA_CHECK(hosted->graph != NULL && hosted->managed == NULL);
    choose_checkpoint(federation, hosted);
    settings_fill_request(federation, &hosted->settings, &hosted->copy, hosted_job_name(hosted),
                          hosted->origin_ns, &request);
    hosted->interrupted = FALSE;
    hosted->muted = muted;
    hosted->starts++;
    hosted->priority = hosting_priority(hosted);
    hosted->managed = managed_jobs_use(federation, request, hosted->priority, NULL);
    hosted->state = muted ? HOSTED_READY : HOSTED_RUNNING;
    if (hosted->managed == NULL)
        refuse(federation, hosted, g_strdup("the job cannot be built there"));
}

/* Starts the job here or, if it is here as a second copy, lets that write. */
static void take_over(OrcaFederation *federation, HostedJob *hosted, int64_t since_ns)
{
    hosted->silent_since_ns = hosted->role == ORCA_ASK_BACKUP ? since_ns : NEVER_NS;
    if (hosted_job_local(federation, hosted) == NULL) {
        release(federation, hosted);
        start(federation, hosted, FALSE);
        return;
    }

    /* An owner that has gone silent may have written until its lease ended. */
    int64_t stopped_ns =
        since_ns + (is_asked_to_run(hosted) ? 0 : message_lease_ns(hosted->renewal));

    choose_checkpoint(federation, hosted);
    hosted->promotion = federation_ask_site(
        federation,
        (OrcaRequest){ORCA_REQUEST_PROMOTE, .job = hosted->managed->handle,
                      .submit.state = hosted->copy.state, .submit.as_of_ns = stopped_ns});
    hosted->muted = FALSE;
    hosted->state = HOSTED_RUNNING;
}

static int64_t silence_deadline_ns(const OrcaFederation *federation, const HostedJob *hosted,
                                   double leases)
{
    return MAX(hosted->heard_ns, federation->resumed_ns) +
           (int64_t)(leases * (double)message_lease_ns(hosted->renewal));
}

/* It asks the witness a little early, so that the answer does not delay the takeover. */
static gboolean may_take_over(OrcaFederation *federation, HostedJob *hosted)
{
    uint32_t witness = site_in(federation, hosted->renewal, "witness");
    gboolean needs_vote = witness != ORCA_NO_INDEX && has_one_writer(hosted->graph) &&
                          !hosted->has_vote && !is_asked_to_run(hosted);

    if (needs_vote && timer_expired(federation, silence_deadline_ns(federation, hosted, 1)) &&
        timer_repeat(federation, &hosted->ballot_ns,
                     message_lease_ns(hosted->renewal) / RENEWALS_PER_LEASE))
        witness_ask(federation, witness, hosted->owner, hosted_job_name(hosted), hosted->epoch);
    return timer_expired(federation, silence_deadline_ns(federation, hosted, 1 + LEASE_MARGIN)) &&
           !needs_vote;
}

/* A job that is handed over waits for the checkpoint at which it left, and a second copy for any.
 */
static void reconcile_ready(OrcaFederation *federation, HostedJob *hosted)
{
    const OrcaRetained *item = NULL;
    uint32_t stored = hosting_copy(federation, hosted, &item);
    uint32_t needed = message_count(hosted->renewal, "checkpoint");
    gboolean armed =
        hosted->role == ORCA_ASK_BACKUP && orca_node_get(hosted->renewal, "armed") != NULL;

    if (is_asked_to_run(hosted) && (needed == 0 || stored == needed)) {
        take_over(
            federation, hosted,
            (int64_t)fmin(message_amount(hosted->renewal, "left"), (double)federation->now_ns));
    } else if ((armed || is_asked_to_run(hosted)) && may_take_over(federation, hosted)) {
        hosted->orphaned = TRUE;
        take_over(federation, hosted, MAX(hosted->heard_ns, federation->resumed_ns));
    } else if (armed && hosted->graph->backup == ORCA_BACKUP_PAIR && hosted->managed == NULL &&
               (stored > 0 || !hosted->resumes) && timer_expired(federation, hosted->retry_ns)) {
        start(federation, hosted, TRUE);
    }
}

/* To its owner the job has been here all along, so it may go on without a lease. An owner that was
 * in touch gets the time to say otherwise. */
static void reconcile_interrupted(OrcaFederation *federation, HostedJob *hosted)
{
    if (timer_expired(federation, hosted->retry_ns) &&
        (hosted->orphaned ||
         timer_expired(federation, silence_deadline_ns(federation, hosted, 1 + LEASE_MARGIN)))) {
        hosted->orphaned = TRUE;
        take_over(federation, hosted,
                  MIN(hosted->silent_since_ns, federation->resumed_ns > hosted->left_ns
                                                   ? federation->resumed_ns
                                                   : federation->now_ns));
    }
}

/* A refusal that its owner would not hear leaves the job nowhere, so it tries again instead. */
static void on_no_place(OrcaFederation *federation, HostedJob *hosted)
{
    if (!hosted->orphaned && !hosted->muted) {
        refuse(federation, hosted, g_strdup("it has no place for the job"));
        return;
    }
    hosted->interrupted = !hosted->muted;
    hosted->state = hosted->muted ? HOSTED_READY : HOSTED_RETURNED;
    hosted->retry_ns = federation->now_ns + message_lease_ns(hosted->renewal) / RENEWALS_PER_LEASE;
    timer_expired(federation, hosted->retry_ns);
    release(federation, hosted);
}

static void offer_data(OrcaFederation *federation, const HostedJob *hosted)
{
    gboolean offered = timer_expired(federation, silence_deadline_ns(federation, hosted, 1)) ||
                       orca_node_get(hosted->renewal, "unserved") != NULL;

    if (hosted->owes_reply) {
        g_strfreev(hosted->data->withdrawn);
        hosted->data->withdrawn = message_words(hosted->renewal, "withdrawn");
    }
    if (offered == hosted->data->offered)
        return;
    hosted->data->offered = offered;
    federation->terms_version++;
}

static void announce_takeover(OrcaFederation *federation, HostedJob *hosted)
{
    HostedJobs *hosted_jobs = federation->hosted_jobs;

    hosted_jobs->takeovers++;
    hosted_jobs->takeover_s =
        fmax(hosted_jobs->takeover_s, ns_to_seconds(federation->now_ns - hosted->silent_since_ns));
    hosted->silent_since_ns = NEVER_NS;
    if (hosted->copy.number > 0)
        federation_notify(federation, "took_over", hosted_job_name(hosted), hosted->owner,
                          "from checkpoint %u", hosted->copy.number);
    else
        federation_notify(federation, "took_over", hosted_job_name(hosted), hosted->owner, "%s",
                          hosted->graph->backup == ORCA_BACKUP_PAIR && hosted->starts == 1
                              ? "as the second copy"
                              : "afresh");
}

static void reconcile_running(OrcaFederation *federation, HostedJob *hosted, const LocalJob *local)
{
    if (hosted->priority != hosting_priority(hosted))
        hosted->priority = g_array_index(hosted->managed->priorities, int32_t, 0) =
            hosting_priority(hosted);
    reporting_steer(federation, hosted, local);
    if (hosted->muted || hosted->promotion != 0 || !local_job_is_running(local))
        return;

    hosted->owes_reply |= !hosted->present;
    set_present(federation, hosted, TRUE);
    if (hosted->silent_since_ns < NEVER_NS)
        announce_takeover(federation, hosted);
}

static void reconcile_job(OrcaFederation *federation, HostedJob *hosted, guint position)
{
    keep_progress(federation, hosted);
    hosting_accrue(federation, hosted);
    if (federation->down[SERVICE_SITE]) {
        hosted->interrupted |= hosted->state == HOSTED_RUNNING;
        hosted->state = hosted->interrupted ? HOSTED_RETURNED : hosted->state;
        release(federation, hosted);
        return;
    }

    if (hosted->state <= HOSTED_RUNNING &&
        message_choice(hosted->renewal, "want", want_names, WANT_STANDBY) == WANT_RETURN) {
        if (hosted->state == HOSTED_RUNNING && orca_node_get(hosted->renewal, "left") != NULL)
            copy_warn_if_slow(federation, &hosted->copy, hosted_job_name(hosted), hosted->owner,
                              message_lease_ns(hosted->renewal));
        stop(federation, hosted, HOSTED_RETURNED);
    }
    if (hosted->managed != NULL && hosted->managed->refusal != NULL)
        on_no_place(federation, hosted);
    if (hosted->state <= HOSTED_RUNNING || hosted->interrupted)
        refuse(federation, hosted,
               hosting_admit(federation, hosted, federation->hosted_jobs->all, position));

    if (hosted->data != NULL)
        offer_data(federation, hosted);
    else if (hosted->interrupted)
        reconcile_interrupted(federation, hosted);
    else if (hosted->state == HOSTED_READY && hosted->graph != NULL)
        reconcile_ready(federation, hosted);
    if (hosted_job_local(federation, hosted) != NULL)
        reconcile_running(federation, hosted, hosted_job_local(federation, hosted));
    if (!hosted->interrupted)
        reporting_reconcile(federation, hosted, position);
}

static void reconcile(OrcaFederation *federation)
{
    HostedJobs *hosted_jobs = federation->hosted_jobs;
    gboolean bills =
        hosted_jobs->all->len > 0 &&
        timer_repeat_measured(federation, &hosted_jobs->bill_ns, federation->inventory->refresh_ns);

    for (guint i = 0; i < hosted_jobs->all->len; i++) {
        reconcile_job(federation, hosted_jobs->all->pdata[i], i);
        if (bills)
            hosting_bill(federation, hosted_jobs->all->pdata[i]);
    }
}

static void warn_if_stranded(OrcaFederation *federation, const HostedJob *hosted)
{
    uint32_t witness = site_in(federation, hosted->renewal, "witness");

    if (hosted->graph == NULL || federation->down[SERVICE_SITE] ||
        owner_is_in_touch(federation, hosted) || hosted->role == ORCA_ASK_STORE)
        return;

    const char *cause = hosted->interrupted && hosted->orphaned ? "it has no place for it"
                        : hosted->orphaned && hosted->state == HOSTED_REFUSED ? hosted->refusal
                        : hosted->state == HOSTED_RUNNING                     ? hosted->shortfall
                        : hosted->state == HOSTED_READY && witness != ORCA_NO_INDEX &&
                                hosted->ballot_ns > 0 && !hosted->outvoted
                            ? "their witness does not answer either"
                            : NULL;
    if (cause != NULL)
        federation_warn(federation, "job_stranded",
                        "Site %s had been silent since %.0f s, and site %s could not run its job "
                        "%s at the end: %s.",
                        site_name(federation, hosted->owner), ns_to_seconds(hosted->heard_ns),
                        site_name(federation, federation->site), hosted_job_name(hosted), cause);
}

static void finish(OrcaFederation *federation)
{
    HostedJobs *hosted_jobs = federation->hosted_jobs;

    FOR_EACH (HostedJob, hosted, hosted_jobs->all) {
        hosting_bill(federation, hosted);
        warn_if_stranded(federation, hosted);
    }
    if (hosted_jobs->takeovers == 0 && hosted_jobs->all->len == 0)
        return;
    federation_figure(federation, "takeovers", hosted_jobs->takeovers);
    if (hosted_jobs->takeovers > 0)
        federation_figure(federation, "takeover_s", hosted_jobs->takeover_s);
}

static void open_hosted_jobs(OrcaFederation *federation)
{
    federation->hosted_jobs = FEDERATION_NEW(federation, HostedJobs);
    federation->hosted_jobs->all = federation_new_list(federation, free_job);
}

static const MessageHandler handlers[] = {
    {"guard", on_renewal}, {"copy", on_copy}, {"dismiss", on_dismissal}, {"vote", on_vote}, {0}};

const Component hosted_jobs_component = {open_hosted_jobs, reconcile, handlers, .finish = finish};
