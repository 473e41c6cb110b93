/* Lets a policy see and steer its job while another site runs it: its actions go out with the
 * renewals, and outcomes, layouts, checkpoints and metrics are relayed to it through its own site.
 * reporting.c has the other site's side. */
#include "orca/federation/backup/protected_job.h"
#include "orca/model/checkpoint.h"
#include "orca/site/codec.h"

static void relay_packed(OrcaFederation *federation, const ProtectedJob *job, GBytes *packed)
{
    federation_ask_site(
        federation, (OrcaRequest){ORCA_REQUEST_RELAY, .name = job->name, .submit.state = packed});
}

static void relay(OrcaFederation *federation, const ProtectedJob *job, OrcaNotice notice)
{
    g_autoptr(GBytes) packed = orca_pack(&orca_notice_shape, &notice);

    relay_packed(federation, job, packed);
}

void steering_queue(OrcaFederation *federation, ProtectedJob *job, const OrcaRequest *request)
{
    /* It is about a PE that the job has left behind, and would only restart a healthy one. */
    if (request->kind == ORCA_REQUEST_RESTART_PE && job->shown == NULL) {
        relay(federation, job,
              (OrcaNotice){ORCA_NOTICE_OUTCOME, .text = "it starts wherever the job goes",
                           .answer = {request->action, ORCA_OUTCOME_DONE}});
        return;
    }

    OrcaNode *action = message_new("action", "name", request->name, "text", request->text, NULL);

    if (request->kind == ORCA_REQUEST_RESCALE) {
        message_put_number(action, "unit", request->rescale.unit);
        message_put_number(action, "replicas", request->rescale.parallelism);
    } else if (request->kind == ORCA_REQUEST_RESTART_PE) {
        message_put_number(action, "unit", request->pe.unit);
        message_put_number(action, "replica", request->pe.replica);
    } else if (request->kind == ORCA_REQUEST_CONTROL) {
        message_put_number(action, "vertex", request->control.vertex);
        if (request->control.replica != ORCA_NO_INDEX)
            message_put_number(action, "replica", request->control.replica);
    } else if (request->kind == ORCA_REQUEST_CHECKPOINT_EVERY) {
        message_put_number(action, "interval", (double)request->interval_ns);
    }
    message_put_number(action, "kind", request->kind);
    g_ptr_array_add(job->actions, message_put_number(action, "number", request->action));
    job->renew_ns = federation->now_ns;
}

static void relay_outcomes(OrcaFederation *federation, ProtectedJob *job, const OrcaNode *reply)
{
    FOR_EACH_CHILD (outcome, reply, "outcome") {
        uint32_t number = message_count(outcome, "number");
        uint32_t result = message_count(outcome, "outcome");

        for (guint i = job->actions->len; i-- > 0;) {
            if (message_count(job->actions->pdata[i], "number") != number)
                continue;
            g_ptr_array_remove_index(job->actions, i);
            relay(federation, job,
                  (OrcaNotice){ORCA_NOTICE_OUTCOME, .text = message_text(outcome, "text"),
                               .answer = {number, result == ORCA_OUTCOME_DONE ||
                                                          result == ORCA_OUTCOME_REFUSED
                                                      ? (OrcaOutcome)result
                                                      : ORCA_OUTCOME_FAILED}});
        }
    }
}

/* The hosts are the other site's, so the policy sees none. */
static void relay_layout(OrcaFederation *federation, ProtectedJob *job, const OrcaNode *reply,
                         OrcaPhase phase)
{
    g_autofree char *layout =
        g_strdup_printf("%u %d %s", job->epoch, phase, message_text(reply, "replicas"));

    if (g_strcmp0(layout, job->shown) == 0)
        return;
    g_free(job->shown);
    job->shown = g_steal_pointer(&layout);
    for (uint32_t unit = 0; unit < job->graph->unit_count; unit++) {
        uint32_t count = g_array_index(job->settings.replicas, uint32_t, unit);
        g_autofree OrcaPeStatus *pes = g_new(OrcaPeStatus, count);

        FOR_EACH_IN (OrcaPeStatus, pe, pes, count)
            *pe = (OrcaPeStatus){.pe = ORCA_NO_INDEX,
                                 .incarnation = job->epoch,
                                 .host = ORCA_NO_INDEX,
                                 .phase = phase};
        relay(federation, job, (OrcaNotice){ORCA_NOTICE_LAYOUT, .layout = {unit, count, pes}});
    }
}

void steering_on_reply(OrcaFederation *federation, ProtectedJob *job, const OrcaNode *reply,
                       HostedState state)
{
    if (job->graph == NULL || !is_away(job) || orca_node_get(reply, "replicas") == NULL)
        return;
    settings_read(&job->settings, job->graph, reply);
    relay_layout(federation, job, reply,
                 state > HOSTED_RUNNING                 ? ORCA_PHASE_STOPPED
                 : orca_node_get(reply, "down") != NULL ? ORCA_PHASE_STARTING
                                                        : ORCA_PHASE_RUNNING);
    relay_outcomes(federation, job, reply);
}

void steering_on_metrics(OrcaFederation *federation, const Envelope *message)
{
    const ProtectedJob *job = protected_jobs_find(federation, message_text(message->node, "name"));
    OrcaNotice *notice =
        message->payload != NULL ? orca_unpack(&orca_notice_shape, message->payload) : NULL;

    if (notice != NULL && notice->kind == ORCA_NOTICE_METRICS && job != NULL && is_away(job) &&
        job->backup_site == message->from && job->epoch == message_count(message->node, "epoch"))
        relay_packed(federation, job, message->payload);
    orca_unpacked_free(notice);
}

void steering_show_checkpoint(OrcaFederation *federation, const ProtectedJob *job)
{
    g_autoptr(OrcaCheckpoint) checkpoint = orca_checkpoint_open(job->copy.state, NULL);

    relay(federation, job,
          (OrcaNotice){ORCA_NOTICE_CHECKPOINT, .text = "",
                       .checkpoint = {checkpoint->number, ORCA_OUTCOME_DONE,
                                      CLAMP(checkpoint->taken_ns, 0, federation->now_ns),
                                      .bytes = checkpoint->bytes}});
}
