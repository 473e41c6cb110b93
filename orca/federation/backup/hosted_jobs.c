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
    g_free(hosted->refusal);
    g_free(hosted);
}

static HostedJob *find_job(const OrcaFederation *federation, const Envelope *message)
{
    FOR_EACH (HostedJob, hosted, federation->hosted_jobs->all) {
        if (hosted->owner == message->from &&
            g_str_equal(hosted_job_name(hosted), message_text(message->node, "name")))
            return hosted;
    }
    return NULL;
}

static void stop(OrcaFederation *federation, HostedJob *hosted, HostedState state)
{
    hosted->state = state;
    hosted->owes_reply = TRUE;
    hosted->copy.send_ns = 0;
    if (hosted->managed == NULL)
        return;
    hosting_accrue(federation, hosted);
    federation_record_presence(federation, hosted_job_name(hosted), hosted->owner, FALSE);
    hosted->running = FALSE;
    hosted->left_ns = federation->now_ns;
    managed_jobs_release(federation, g_steal_pointer(&hosted->managed), hosted->priority);
    federation_notify(federation, "handed_back", hosted_job_name(hosted), hosted->owner, "%s", "");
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
    federation->hosted_jobs->duplicated += hosted->duplicated;
    if (hosted->graph != NULL)
        orca_retention_remove(federation->storage->store, hosted->owner, hosted_job_name(hosted));
    g_ptr_array_remove(federation->hosted_jobs->all, hosted);
}

static void on_renewal(OrcaFederation *federation, const Envelope *message)
{
    const OrcaNode *node = message->node;
    HostedJob *hosted = find_job(federation, message);
    uint32_t epoch = message_count(node, "epoch");
    OrcaAsk role = message_choice(node, "errand", orca_ask_names, ORCA_ASK_READ);

    if ((hosted != NULL && epoch < hosted->epoch) || role < ORCA_ASK_OFFLOAD)
        return;
    if (hosted != NULL && epoch > hosted->epoch)
        remove_job(federation, g_steal_pointer(&hosted));
    if (hosted == NULL) {
        hosted = g_new(HostedJob, 1);
        *hosted = (HostedJob){
            message->from, orca_node_copy(node),        epoch,
            role,          .silent_since_ns = NEVER_NS, .accrued_ns = federation->now_ns};
        g_ptr_array_add(federation->hosted_jobs->all, hosted);
        refuse(federation, hosted, hosting_prepare(federation, hosted));
    }
    orca_node_free(hosted->renewal);
    hosted->renewal = orca_node_copy(node);
    hosted->heard_ns = federation->now_ns;
    hosted->owes_reply = TRUE;
    hosted->orphaned = hosted->interrupted = hosted->pair_interrupted = FALSE;

    /* The owner's copy ran while this one did. */
    if (orca_node_get(node, "active") != NULL)
        hosted->duplicated += hosted->delivered;
    hosted->delivered = 0;
    if (hosted->graph != NULL && hosted->graph->backup == ORCA_BACKUP_PAIR)
        hosted->silent_since_ns = NEVER_NS;
}

static void on_copy(OrcaFederation *federation, const Envelope *message)
{
    HostedJob *hosted = find_job(federation, message);

    if (hosted == NULL || hosted->epoch != message_count(message->node, "epoch") ||
        hosted->state > HOSTED_RUNNING)
        return;
    refuse(federation, hosted, hosting_store(federation, hosted, message));
    hosted->owes_reply = TRUE;
}

static void on_dismissal(OrcaFederation *federation, const Envelope *message)
{
    HostedJob *hosted = find_job(federation, message);

    if (hosted == NULL || hosted->epoch > message_count(message->node, "epoch"))
        return;
    hosting_accrue(federation, hosted);
    orca_retention_remove(federation->storage->store, hosted->owner, hosted_job_name(hosted));
    remove_job(federation, hosted);
}

void hosted_jobs_on_metrics(OrcaFederation *federation, const OrcaNotice *notice)
{
    FOR_EACH (HostedJob, hosted, federation->hosted_jobs->all) {
        FOR_EACH_IN (const OrcaJobSamples, job, notice->metrics.jobs, notice->metrics.count) {
            double reading = 0;

            if (hosted->managed == NULL || job->job != hosted->managed->handle)
                continue;
            for (uint32_t v = 0; v < job->vertex_count; v++) {
                for (uint32_t r = 0;
                     hosted->graph->vertices[v].output_count == 0 && r < job->vertices[v].count;
                     r++)
                    reading += fmax(job->vertices[v].samples[r].values[ORCA_TUPLES_IN], 0);
            }
            hosted->delivered +=
                reading >= hosted->last_reading ? reading - hosted->last_reading : reading;
            hosted->last_reading = reading;
        }
    }
}

static void start(OrcaFederation *federation, HostedJob *hosted)
{
    const OrcaRetained *item = NULL;

    ORCA_CHECK(hosted->graph != NULL && hosted->managed == NULL);
    if (!hosted->interrupted && hosting_copy(federation, hosted, &item) > 0)
        copy_take(&hosted->copy, item->content);
    copy_begin(&hosted->copy, hosted->graph, hosted_job_name(hosted), hosted->origin_ns);

    gboolean has_left = orca_node_get(hosted->renewal, "left") != NULL;
    g_autofree char *name =
        g_strjoin("@", hosted_job_name(hosted), site_name(federation, hosted->owner), NULL);
    OrcaRequest request = {
        .name = name,
        .submit.submission = {hosted->application, (const char *const *)hosted->params,
                              .fusion = (const char *const *)hosted->fusion},
        .submit.state = hosted->copy.state,
        .submit.as_of_ns =
            (int64_t)fmin(message_amount(hosted->renewal, has_left ? "left" : "sent"),
                          (double)federation->now_ns),
    };

    if (hosted->interrupted)
        request.submit.as_of_ns = hosted->left_ns;
    hosted->interrupted = hosted->pair_interrupted = FALSE;
    hosted->priority = (int32_t)fmin(hosted->graph->priority, hosted->to_run.priority);
    hosted->managed = managed_jobs_use(federation, request, hosted->priority, NULL);
    hosted->state = HOSTED_RUNNING;
    hosted->sent_number = hosted->copy.number;
    if (hosted->managed == NULL)
        refuse(federation, hosted, g_strdup("the job cannot be built there"));
}

/* An offloaded job waits for the checkpoint at which it left. A pair waits for the first. */
static gboolean is_wanted(const OrcaFederation *federation, const HostedJob *hosted)
{
    const OrcaRetained *item = NULL;
    uint32_t needed = message_count(hosted->renewal, "checkpoint");

    if (hosted->role == ORCA_ASK_BACKUP)
        needed = hosted->graph->recovery.kind == ORCA_RECOVERY_RESUME ? 1 : 0;
    return message_choice(hosted->renewal, "want", want_names, WANT_STANDBY) == WANT_RUN &&
           hosting_copy(federation, hosted, &item) >= needed;
}

static void watch_owner(OrcaFederation *federation, HostedJob *hosted)
{
    double lease_ns = (double)message_lease_ns(hosted->renewal);

    if (orca_node_get(hosted->renewal, "armed") == NULL || hosted->role != ORCA_ASK_BACKUP ||
        hosted->silent_since_ns < NEVER_NS ||
        !timer_expired(federation, hosted->heard_ns + (int64_t)(lease_ns * (1 + LEASE_MARGIN))))
        return;
    hosted->silent_since_ns = hosted->heard_ns;
    hosted->taking_over = hosted->orphaned = TRUE;
    if (hosted->managed == NULL)
        start(federation, hosted);
}

/* To its owner the job has been here all along, so it may go on without waiting for a lease. */
static void take_over_again(OrcaFederation *federation, HostedJob *hosted)
{
    hosted->silent_since_ns = federation->now_ns;
    hosted->taking_over = TRUE;
    start(federation, hosted);
}

static void reconcile_running(OrcaFederation *federation, HostedJob *hosted)
{
    const LocalJob *local = managed_job_local(federation, hosted->managed);
    int64_t push_ns =
        g_array_index(federation->setup->sites, OrcaSiteSpec, federation->site).platform.push_ns;

    if (hosted->managed->refusal != NULL) {
        refuse(federation, hosted, g_strdup("it has no place for the job"));
        return;
    }
    if (!local_job_is_running(local))
        return;
    if (!hosted->running) {
        hosting_accrue(federation, hosted);
        hosted->running = hosted->owes_reply = TRUE;
        federation_record_presence(federation, hosted_job_name(hosted), hosted->owner, TRUE);
    }
    if (hosted->taking_over) {
        HostedJobs *hosted_jobs = federation->hosted_jobs;

        hosted->taking_over = FALSE;
        hosted_jobs->takeovers++;
        hosted_jobs->takeover_s = fmax(hosted_jobs->takeover_s,
                                       ns_to_seconds(federation->now_ns - hosted->silent_since_ns));
        federation_notify(federation, "took_over", hosted_job_name(hosted), hosted->owner,
                          hosted->copy.number > 0 ? "from checkpoint %u" : "afresh",
                          hosted->copy.number);
    }
    /* Just after each push. */
    if (timer_repeat(federation, &hosted->poll_ns,
                     push_ns - federation->now_ns % push_ns + push_ns / 10))
        federation_ask_site(federation,
                            (OrcaRequest){ORCA_REQUEST_POLL, .before_ns = federation->now_ns});
    if (hosted->sent_number < hosted->copy.number &&
        hosted->heard_ns + message_lease_ns(hosted->renewal) > federation->now_ns &&
        timer_expired(federation, hosted->copy.send_ns) &&
        !messaging_is_copying(federation, hosted->owner, hosted_job_name(hosted))) {
        hosted->sent_number = hosted->copy.number;
        copy_send(federation, &hosted->copy, hosted->owner,
                  message_put_number(
                      message_about_job("progress", hosted_job_name(hosted), hosted->epoch), "left",
                      (double)federation->now_ns));
    }
}

static void reply(OrcaFederation *federation, HostedJob *hosted)
{
    const OrcaRetained *item = NULL;
    OrcaNode *message = message_about_job("guarding", hosted_job_name(hosted), hosted->epoch);
    uint32_t number = hosting_copy(federation, hosted, &item);
    gboolean starting = hosted->state == HOSTED_RUNNING && !hosted->running;

    hosted->owes_reply = FALSE;
    orca_node_set(message, "state", hosted_state_names[starting ? HOSTED_STARTING : hosted->state]);
    orca_node_set(message, "sent", message_text(hosted->renewal, "sent"));
    orca_node_set(message, "reason", hosted->refusal);
    message_put_number(message, "has", number);
    if (hosted->left_ns > 0)
        message_put_number(message, "left", (double)hosted->left_ns);
    if (hosted->state == HOSTED_RETURNED && hosted->graph == NULL && number > 0) {
        orca_node_set(message, "whole", "yes");
        hosted->copy.bytes = (double)item->bytes;
    }
    if (hosted->state <= HOSTED_RUNNING || (hosted->copy.state == NULL && hosted->copy.bytes == 0))
        messaging_send(federation, hosted->owner, message);
    else
        copy_send(federation, &hosted->copy, hosted->owner, message);
}

static void reconcile_job(OrcaFederation *federation, HostedJob *hosted, guint position)
{
    const LocalJob *local =
        hosted->managed != NULL ? managed_job_local(federation, hosted->managed) : NULL;

    if (local != NULL)
        copy_take(&hosted->copy, local->checkpoint);
    if (federation->down[SERVICE_SITE] || federation->hosted_jobs->was_down)
        hosted->heard_ns = federation->now_ns;
    hosted->interrupted |=
        federation->down[SERVICE_SITE] && hosted->managed != NULL && hosted->orphaned;
    hosted->pair_interrupted |= federation->down[SERVICE_SITE] && hosted->managed != NULL &&
                                hosted->graph->backup == ORCA_BACKUP_PAIR;
    if (hosted->state <= HOSTED_RUNNING &&
        ((federation->down[SERVICE_SITE] && hosted->managed != NULL) ||
         message_choice(hosted->renewal, "want", want_names, WANT_STANDBY) == WANT_RETURN))
        stop(federation, hosted, HOSTED_RETURNED);
    if (federation->down[SERVICE_SITE])
        return;

    if (hosted->interrupted)
        take_over_again(federation, hosted);
    if (hosted->state <= HOSTED_RUNNING)
        refuse(federation, hosted,
               hosting_admit(federation, hosted, federation->hosted_jobs->all, position));
    if (hosted->state == HOSTED_READY && hosted->graph != NULL && is_wanted(federation, hosted))
        start(federation, hosted);
    if (hosted->state <= HOSTED_RUNNING || hosted->pair_interrupted)
        watch_owner(federation, hosted);
    if (hosted->managed != NULL)
        reconcile_running(federation, hosted);
    if (hosted->owes_reply)
        reply(federation, hosted);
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
    hosted_jobs->was_down = federation->down[SERVICE_SITE];
}

static void warn_of_unknown_duplicates(OrcaFederation *federation, const HostedJob *hosted)
{
    federation_warn(
        federation, "duplicates_unknown",
        "Site %s ran %s to the end with no word from %s. If that site was only cut off, up to %.0f "
        "more tuples were delivered twice than tuples_duplicated says.",
        site_name(federation, federation->site), hosted_job_name(hosted),
        site_name(federation, hosted->owner), hosted->delivered);
}

static void finish(OrcaFederation *federation)
{
    HostedJobs *hosted_jobs = federation->hosted_jobs;

    FOR_EACH (HostedJob, hosted, hosted_jobs->all) {
        hosting_bill(federation, hosted);
        hosted_jobs->duplicated += hosted->duplicated;
        if (!hosted->orphaned && orca_node_get(hosted->renewal, "active") != NULL)
            hosted_jobs->duplicated += hosted->delivered;
        if (hosted->orphaned && hosted->managed != NULL &&
            hosted->graph->backup != ORCA_BACKUP_LEASE)
            warn_of_unknown_duplicates(federation, hosted);
    }
    if (hosted_jobs->takeovers == 0 && hosted_jobs->duplicated == 0 && hosted_jobs->all->len == 0)
        return;
    federation_figure(federation, "takeovers", hosted_jobs->takeovers);
    federation_figure(federation, "tuples_duplicated", hosted_jobs->duplicated);
    if (hosted_jobs->takeovers > 0)
        federation_figure(federation, "takeover_s", hosted_jobs->takeover_s);
}

static void open_hosted_jobs(OrcaFederation *federation)
{
    federation->hosted_jobs = FEDERATION_NEW(federation, HostedJobs);
    federation->hosted_jobs->all = federation_new_list(federation, free_job);
}

static const MessageHandler handlers[] = {
    {"guard", on_renewal}, {"copy", on_copy}, {"dismiss", on_dismissal}, {0}};

const Component hosted_jobs_component = {open_hosted_jobs, reconcile, handlers, .finish = finish};
