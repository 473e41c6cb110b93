/* The owner's side of a protected job's lease: requests, renews and ends it, and reads replies. */
#include <math.h>

#include "orca/federation/backup/protected_job.h"

static void new_epoch(OrcaFederation *federation, ProtectedJob *job)
{
    job->epoch = ++federation->protected_jobs->epoch_count;
    job->want = WANT_STANDBY;
    job->lease = job->backup_site != ORCA_NO_INDEX ? LEASE_REQUESTED : LEASE_NONE;
    job->heard_ns = federation->now_ns;
    job->renew_ns = federation->now_ns;
    job->copy.send_ns = 0;
    job->replicated_number = 0;
    job->lent = job->leaving = FALSE;
    job->witness = (Witness){ORCA_NO_INDEX, .named_ns = NEVER_NS};
    g_clear_pointer(&job->shortfall, g_free);
    federation->unsettled = TRUE;
}

void lease_request(OrcaFederation *federation, ProtectedJob *job, uint32_t backup_site,
                   OrcaAsk role)
{
    ORCA_CHECK(backup_site != federation->site);
    job->backup_site = backup_site;
    job->role = role;
    new_epoch(federation, job);
}

static char *dismissal_key(const char *name)
{
    return g_strconcat("dismiss ", name, NULL);
}

gboolean lease_end_is_confirmed(const OrcaFederation *federation, const char *name, uint32_t site)
{
    g_autofree char *key = dismissal_key(name);

    return messaging_unacked_since_ns(federation, site, key) == NEVER_NS;
}

void lease_end(OrcaFederation *federation, ProtectedJob *job)
{
    g_autofree char *key = dismissal_key(job->name);

    if (job->backup_site == ORCA_NO_INDEX)
        return;
    messaging_send_reliably(federation, job->backup_site, key,
                            message_about_job("dismiss", job->name, job->epoch));
    lease_request(federation, job, ORCA_NO_INDEX, job->role);
}

/* Time in which this site could not listen does not count. */
gboolean lease_is_silent(OrcaFederation *federation, const ProtectedJob *job, double leases)
{
    return timer_expired(federation,
                         MAX(job->heard_ns, federation->resumed_ns) +
                             (int64_t)(leases * (double)federation->inventory->lease_ns));
}

void lease_note_setback(OrcaFederation *federation, ProtectedJob *job, const char *what,
                        const char *cause)
{
    g_free(job->setback);
    job->setback = g_strdup_printf("%s: %s", site_name(federation, job->backup_site), cause);
    federation_notify(federation, what, job->name, job->backup_site, "%s", cause);
}

void protected_job_answer_policy(OrcaFederation *federation, ProtectedJob *job, OrcaOutcome outcome,
                                 const char *text)
{
    federation_answer(federation, job->orchestrator, job->policy_action, outcome, text);
    job->policy_action = 0;
}

static void describe_job(const ProtectedJob *job, OrcaNode *renewal)
{
    const OrcaSubmission *submission = &job->submitted.submit.submission;
    g_autofree char *origin = g_strdup_printf("%" G_GINT64_FORMAT, job->origin_ns);

    orca_node_set(renewal, "origin", origin);
    orca_node_append(renewal, message_copy_node(submission->application));
    for (const char *const *param = submission->params; param != NULL && *param != NULL; param++)
        message_add(renewal, "param", "value", *param, NULL);
    for (const char *const *rule = submission->fusion; rule != NULL && *rule != NULL; rule++)
        message_add(renewal, "fusion", "value", *rule, NULL);
}

static void add_settings_and_actions(const OrcaFederation *federation, const ProtectedJob *job,
                                     OrcaNode *renewal)
{
    settings_write(&job->settings, renewal);
    message_put_number(renewal, "priority", job->settings.priority);
    orca_node_set(renewal, "watched", job->watched && is_away(job) ? "yes" : NULL);
    if (job->witness.named_ns < NEVER_NS) {
        orca_node_set(renewal, "witness", site_name(federation, job->witness.site));
        message_put_number(renewal, "witnessed", (double)job->witness.named_ns);
    }
    FOR_EACH (const OrcaNode, action, job->actions)
        orca_node_append(renewal, orca_node_copy(action));
}

static void send_copy(OrcaFederation *federation, ProtectedJob *job)
{
    OrcaNode *message = message_about_job("copy", job->name, job->epoch);

    if (job->data != NULL) {
        message_put_number(message, "bytes", job->data->bytes);
        message_put_number(message, "value", job->data->value);
        message_put_number(message, "half-life", (double)job->data->half_life_ns);
        message_put_number(message, "since", (double)job->data->from_ns);
    }
    copy_send(federation, &job->copy, job->backup_site, message);
}

void lease_renew(OrcaFederation *federation, ProtectedJob *job)
{
    int64_t lease_ns = federation->inventory->lease_ns;

    if (job->lease >= LEASE_STANDBY && job->want != WANT_RETURN && job->copy.number > 0 &&
        job->lease != LEASE_HOSTING && job->replicated_number != job->copy.number &&
        job->heard_ns + lease_ns > federation->now_ns &&
        timer_expired(federation, job->copy.send_ns)) {
        send_copy(federation, job);
        timer_expired(federation, job->copy.send_ns);
    }
    if (!timer_repeat(federation, &job->renew_ns, lease_ns / RENEWALS_PER_LEASE))
        return;

    OrcaNode *renewal = message_about_job("guard", job->name, job->epoch);
    orca_node_set(renewal, "errand", orca_ask_names[job->role]);
    orca_node_set(renewal, "want", want_names[job->want]);
    orca_node_set(renewal, "armed", is_armed(job) ? "yes" : NULL);
    message_put_number(renewal, "sent", (double)federation->now_ns);
    message_put_number(renewal, "lease", (double)lease_ns);
    message_put_number(renewal, "checkpoint", job->copy.number);
    if (is_away(job))
        message_put_number(renewal, "left", (double)job->left_ns);
    if (job->graph != NULL && job->lease < LEASE_STANDBY)
        describe_job(job, renewal);
    if (job->graph != NULL)
        add_settings_and_actions(federation, job, renewal);
    else if (job->state == JOB_DATA_LOST ||
             local_jobs_capacity(federation, INT32_MAX).free_cores == 0)
        orca_node_set(renewal, "unserved", "yes");
    if (job->data != NULL && federation->withdrawn->len > 1)
        message_put_words(renewal, "withdrawn", (const char *const *)federation->withdrawn->pdata);
    messaging_send(federation, job->backup_site, renewal);
}

void lease_set_want(const OrcaFederation *federation, ProtectedJob *job, Want want)
{
    if (job->want != want)
        job->renew_ns = federation->now_ns;
    job->want = want;
    job->lent |= want == WANT_RUN;
}

static void on_ready(OrcaFederation *federation, ProtectedJob *job, const OrcaNode *node)
{
    int64_t sent_ns = (int64_t)fmin(message_amount(node, "sent"), (double)federation->now_ns);

    if (job->lease == LEASE_REQUESTED) {
        federation_notify(federation, "guarded", job->name, job->backup_site, "%s",
                          orca_ask_names[job->role]);
        job->lease = LEASE_STANDBY;
        /* A backup site takes over only after a renewal that says that it is armed. */
        if (is_armed(job))
            job->renew_ns = federation->now_ns;
    }
    if (!is_armed(job))
        return;
    job->lease_until_ns = MAX(job->lease_until_ns, sent_ns + federation->inventory->lease_ns);
    witness_on_reply(job, node);
}

static void on_running(OrcaFederation *federation, ProtectedJob *job)
{
    if (job->role == ORCA_ASK_OFFLOAD && job->want == WANT_RUN && job->lease != LEASE_HOSTING) {
        federation_notify(federation, "offloaded", job->name, job->backup_site, "%s", "");
        protected_job_answer_policy(federation, job, ORCA_OUTCOME_DONE,
                                    site_name(federation, job->backup_site));
    }
    if (job->lease == LEASE_STANDBY)
        job->lease = LEASE_HOSTING;
    if (job->want == WANT_STANDBY && !is_away(job))
        lease_set_want(federation, job, WANT_RETURN);
}

/* The backup site's checkpoint is taken only if the job has not run here all along. */
static void take_back(OrcaFederation *federation, ProtectedJob *job, const Envelope *message)
{
    if (job->data != NULL && orca_node_get(message->node, "whole") != NULL) {
        OrcaRetained item = storage_item(federation, job->data);

        if (storage_put(federation, &item))
            federation_notify(federation, "restored", job->name, job->backup_site, "%s", "");
    }
    if (is_away(job) && orca_node_get(message->node, "left") != NULL) {
        uint32_t known = job->copy.number;

        if (copy_take(&job->copy, message->payload) && job->copy.number > known)
            steering_show_checkpoint(federation, job);
        job->left_ns =
            (int64_t)fmin(message_amount(message->node, "left"), (double)federation->now_ns);
    }
}

void lease_end_and_exclude(OrcaFederation *federation, ProtectedJob *job)
{
    ORCA_CHECK(job->lease != LEASE_NONE);
    g_array_append_val(job->excluded, job->backup_site);
    job->excluded_until_ns = federation->now_ns + 2 * federation->inventory->refresh_ns;
    lease_end(federation, job);
}

static void on_refusal(OrcaFederation *federation, ProtectedJob *job, const char *reason)
{
    lease_note_setback(federation, job, "refused", reason);
    if (job->placed_by_policy && job->destination == job->backup_site)
        protected_job_answer_policy(federation, job, ORCA_OUTCOME_REFUSED, reason);
    lease_end_and_exclude(federation, job);
}

static void note_shortfall(const OrcaFederation *federation, ProtectedJob *job, const char *cause)
{
    if (job->shortfall == NULL) {
        job->short_since_ns = federation->now_ns;
        job->short_told = FALSE;
    }
    g_free(job->shortfall);
    job->shortfall = g_strdup(cause);
}

void lease_on_reply(OrcaFederation *federation, const Envelope *message)
{
    const OrcaNode *node = message->node;
    ProtectedJob *job = protected_jobs_find(federation, message_text(node, "name"));
    HostedState state = message_choice(node, "state", hosted_state_names, HOSTED_REFUSED);

    if (job == NULL || job->backup_site != message->from ||
        job->epoch != message_count(node, "epoch"))
        return;
    job->heard_ns = federation->now_ns;
    if (orca_node_is(node, "progress")) {
        if (is_armed(job))
            job->lease = LEASE_HOSTING;
        take_back(federation, job, message);
        return;
    }
    if (message_count(node, "has") != job->replicated_number && message_count(node, "has") > 0)
        job->copy.send_ns = 0;
    job->replicated_number = message_count(node, "has");

    note_shortfall(federation, job, orca_node_get(node, "shortfall"));
    steering_on_reply(federation, job, node, state);
    if (state == HOSTED_READY) {
        on_ready(federation, job, node);
    } else if (state == HOSTED_STARTING) {
        if (is_armed(job))
            job->lease = LEASE_HOSTING;
    } else if (state == HOSTED_RUNNING) {
        on_running(federation, job);
    } else {
        take_back(federation, job, message);
        if (state == HOSTED_REFUSED)
            on_refusal(federation, job, message_text(node, "reason"));
        else if (job->leaving)
            lease_end_and_exclude(federation, job);
        else if (job->role == ORCA_ASK_OFFLOAD)
            lease_end(federation, job);
        else
            new_epoch(federation, job);
    }
}
