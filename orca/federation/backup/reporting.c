/* Tells the owner of a hosted job how it is doing here, and carries out its policy's actions.
 * steering.c has the owner's side. */
#include <math.h>

#include "orca/federation/backup/hosted_job.h"
#include "orca/site/codec.h"

/* Each start here counts from zero, so the owner is told which one this is. */
#define STARTS_PER_EPOCH 256

static gboolean is_watched(const OrcaFederation *federation, const HostedJob *hosted)
{
    return hosted->state == HOSTED_RUNNING && orca_node_get(hosted->renewal, "watched") != NULL &&
           owner_is_in_touch(federation, hosted);
}

static void send_metrics(OrcaFederation *federation, const HostedJob *hosted,
                         const OrcaJobSamples *samples)
{
    OrcaNotice notice = {ORCA_NOTICE_METRICS,
                         hosted->epoch * STARTS_PER_EPOCH + hosted->starts % STARTS_PER_EPOCH,
                         .metrics = {1, samples}};
    g_autoptr(GBytes) packed = orca_pack(&orca_notice_shape, &notice);

    messaging_send_with(federation, hosted->owner,
                        message_about_job("metrics", hosted_job_name(hosted), hosted->epoch),
                        packed);
}

/* What it saved as a second copy was never committed, so nothing may go on from that. */
static void on_promoted(const OrcaFederation *federation, HostedJob *hosted)
{
    LocalJob *local = hosted_job_local(federation, hosted);

    hosted->promotion = 0;
    if (local != NULL)
        g_clear_pointer(&local->checkpoint, g_bytes_unref);
}

static void on_outcome(const OrcaFederation *federation, HostedJob *hosted,
                       const OrcaNotice *notice)
{
    if (hosted->promotion != 0 && hosted->promotion == notice->answer.action)
        on_promoted(federation, hosted);
    FOR_EACH_VALUE (HostedAction, action, hosted->actions) {
        if (action->action != notice->answer.action)
            continue;
        action->outcome = notice->answer.outcome;
        action->text = g_strdup(notice->text);
        hosted->owes_reply = TRUE;
    }
}

void reporting_on_notice(OrcaFederation *federation, const OrcaNotice *notice)
{
    FOR_EACH (HostedJob, hosted, federation->hosted_jobs->all) {
        if (notice->kind == ORCA_NOTICE_OUTCOME)
            on_outcome(federation, hosted, notice);
        if (notice->kind != ORCA_NOTICE_METRICS || !is_watched(federation, hosted))
            continue;
        FOR_EACH_IN (const OrcaJobSamples, samples, notice->metrics.jobs, notice->metrics.count) {
            if (samples->job == hosted->managed->handle)
                send_metrics(federation, hosted, samples);
        }
    }
}

/* Returns why it is refused, to free with g_free(), or NULL. A replica can keep a core busy, so the
 * CIP's `cores` bound their number. */
static char *read_action(OrcaFederation *federation, const HostedJob *hosted, const OrcaNode *node,
                         OrcaRequest *request)
{
    uint32_t unit = message_count(node, "unit");

    *request =
        (OrcaRequest){message_count(node, "kind"), .job = hosted->managed->handle,
                      .name = message_text(node, "name"), .text = message_text(node, "text")};
    switch (request->kind) {
    case ORCA_REQUEST_RESCALE:
        request->rescale.unit = unit;
        request->rescale.parallelism = message_count(node, "replicas");
        if (request->rescale.parallelism <=
            fmax(ceil(hosted->to_run.cores), settings_slots(&hosted->settings)))
            return NULL;
        access_log(federation, site_name(federation, hosted->owner), "capacity",
                   hosted_job_name(hosted), FALSE, hosted->to_run.term);
        return g_strdup_printf("site %s grants too few cores for that many replicas (%s)",
                               site_name(federation, federation->site), hosted->to_run.term);
    case ORCA_REQUEST_RESTART_PE:
        request->pe.unit = unit;
        request->pe.replica = message_count(node, "replica");
        return NULL;
    case ORCA_REQUEST_CONTROL:
        request->control.vertex = message_count(node, "vertex");
        request->control.replica =
            orca_node_get(node, "replica") != NULL ? message_count(node, "replica") : ORCA_NO_INDEX;
        return NULL;
    case ORCA_REQUEST_CHECKPOINT_EVERY:
        request->interval_ns = (int64_t)fmin(message_amount(node, "interval"), (double)NEVER_NS);
        G_GNUC_FALLTHROUGH;
    case ORCA_REQUEST_CHECKPOINT:
        return hosted->resumes
                   ? NULL
                   : g_strdup(
                         "the job takes no checkpoints; give its application recovery=\"resume\"");
    default:
        return g_strdup("that cannot be done at another site");
    }
}

static gboolean has_action(const HostedJob *hosted, uint32_t number)
{
    FOR_EACH_VALUE (const HostedAction, action, hosted->actions) {
        if (action->number == number)
            return TRUE;
    }
    return FALSE;
}

static gboolean lists_action(const OrcaNode *renewal, uint32_t number)
{
    FOR_EACH_CHILD (node, renewal, "action") {
        if (message_count(node, "number") == number)
            return TRUE;
    }
    return FALSE;
}

/* A second copy follows the first's replicas. Each renewal is a new try. */
static void follow_first_copy(OrcaFederation *federation, const HostedJob *hosted,
                              const LocalJob *local)
{
    for (uint32_t unit = 0;
         hosted->owes_reply && local->running && unit < hosted->graph->unit_count; unit++) {
        uint32_t wanted = g_array_index(hosted->settings.replicas, uint32_t, unit);

        if (wanted != local->peers[unit]->len)
            federation_ask_site(federation,
                                (OrcaRequest){ORCA_REQUEST_RESCALE, .job = hosted->managed->handle,
                                              .rescale = {unit, wanted}});
    }
}

/* Each action is in every renewal until its outcome has arrived, and is carried out once. */
void reporting_steer(OrcaFederation *federation, HostedJob *hosted, const LocalJob *local)
{
    if (hosted->muted) {
        follow_first_copy(federation, hosted, local);
        return;
    }
    federation->managed_jobs->watched |= is_watched(federation, hosted);
    for (guint i = hosted->actions->len; i-- > 0;) {
        if (!lists_action(hosted->renewal, g_array_index(hosted->actions, HostedAction, i).number))
            g_array_remove_index(hosted->actions, i);
    }
    FOR_EACH_CHILD (node, hosted->renewal, "action") {
        HostedAction action = {.number = message_count(node, "number")};
        OrcaRequest request;

        if (has_action(hosted, action.number))
            continue;
        action.text = read_action(federation, hosted, node, &request);
        action.outcome = action.text != NULL ? ORCA_OUTCOME_REFUSED : ORCA_OUTCOME_PENDING;
        action.action = action.text != NULL ? 0 : federation_ask_site(federation, request);
        hosted->owes_reply |= action.text != NULL;
        g_array_append_val(hosted->actions, action);
    }
}

static const char *find_shortfall(OrcaFederation *federation, const HostedJob *hosted,
                                  guint position)
{
    if (hosted->state > HOSTED_RUNNING)
        return NULL;
    if (hosted->state == HOSTED_READY && federation->down[SERVICE_STORE] &&
        (hosted->graph == NULL || hosted->resumes))
        return "its store is down";
    if (hosted->graph == NULL)
        return NULL;

    const char *shortfall = local_job_shortfall(federation, hosted_job_local(federation, hosted));
    if (shortfall != NULL || (hosted->managed != NULL && !hosted->muted))
        return shortfall;
    return hosting_lack_of_room(federation, hosted, position);
}

static void add_progress(const HostedJob *hosted, OrcaNode *message)
{
    settings_write(&hosted->settings, message);
    orca_node_set(message, "down", hosted->running ? NULL : "yes");
    FOR_EACH_VALUE (const HostedAction, action, hosted->actions) {
        if (action->outcome == ORCA_OUTCOME_PENDING)
            continue;

        OrcaNode *outcome = message_add(message, "outcome", "text", action->text, NULL);
        message_put_number(message_put_number(outcome, "number", action->number), "outcome",
                           action->outcome);
    }
}

static void reply(OrcaFederation *federation, HostedJob *hosted)
{
    const OrcaRetained *item = NULL;
    OrcaNode *message = message_about_job("guarding", hosted_job_name(hosted), hosted->epoch);
    uint32_t number = hosting_copy(federation, hosted, &item);
    gboolean starting = hosted->state == HOSTED_RUNNING && !hosted->present;
    gboolean has_copy = hosted->left_ns > 0 && hosted->copy.state != NULL;

    hosted->owes_reply = FALSE;
    orca_node_set(message, "state", hosted_state_names[starting ? HOSTED_STARTING : hosted->state]);
    orca_node_set(message, "sent", message_text(hosted->renewal, "sent"));
    orca_node_set(message, "witnessed", orca_node_get(hosted->renewal, "witnessed"));
    orca_node_set(message, "reason", hosted->refusal);
    orca_node_set(message, "shortfall", hosted->shortfall);
    message_put_number(message, "has", number);
    if (hosted->left_ns > 0)
        message_put_number(message, "left", (double)hosted->left_ns);
    if (hosted->state == HOSTED_RUNNING || hosted->left_ns > 0)
        add_progress(hosted, message);
    if (hosted->state == HOSTED_RETURNED && hosted->graph == NULL && number > 0) {
        orca_node_set(message, "whole", "yes");
        hosted->copy.bytes = (double)item->bytes;
        has_copy = TRUE;
    }

    if (hosted->state > HOSTED_RUNNING && has_copy)
        copy_send(federation, &hosted->copy, hosted->owner, message);
    else
        messaging_send(federation, hosted->owner, message);
}

static void send_checkpoint(OrcaFederation *federation, HostedJob *hosted)
{
    if (hosted->state != HOSTED_RUNNING || hosted->sent_number >= hosted->copy.number ||
        !owner_is_in_touch(federation, hosted) ||
        !timer_expired(federation, hosted->copy.send_ns) ||
        messaging_is_copying(federation, hosted->owner, hosted_job_name(hosted)))
        return;

    OrcaNode *progress = message_about_job("progress", hosted_job_name(hosted), hosted->epoch);
    hosted->sent_number = hosted->copy.number;
    copy_send(federation, &hosted->copy, hosted->owner,
              message_put_number(progress, "left", (double)federation->now_ns));
}

void reporting_reconcile(OrcaFederation *federation, HostedJob *hosted, guint position)
{
    const char *shortfall = find_shortfall(federation, hosted, position);
    gboolean running = local_job_is_running(hosted_job_local(federation, hosted));

    hosted->owes_reply |=
        owner_is_in_touch(federation, hosted) &&
        (shortfall != hosted->shortfall || (running != hosted->running && !hosted->muted));
    hosted->shortfall = shortfall;
    hosted->running = running;
    send_checkpoint(federation, hosted);
    if (hosted->owes_reply)
        reply(federation, hosted);
}
