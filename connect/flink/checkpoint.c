/* Takes a checkpoint when a policy asks, and tells how a job that is attached to recovers. */
#include <math.h>

#include "connect/flink/state.h"

#define INQUIRY_NS (500 * NS_PER_MS)
#define NO_INTERVAL_MS 1e12 /* Flink writes the largest number there is */

/* Below this, waiting for the next unaligned checkpoint takes less than a simulated barrier would
 * spend in full queues. */
#define BRIEF_INTERVAL_MS 10000

void flink_checkpoint_send(Flink *flink, Order *order)
{
    g_autoptr(RestReply) reply = rest_call(flink->rest, (RestCall){.method = "POST", .json = "{}"},
                                           "/jobs/%s/checkpoints", order->job->id);

    order->sent = TRUE;
    if (reply->problem != NULL)
        flink_orders_answer(flink, order, ORCA_OUTCOME_FAILED, "%s", reply->problem);
    else
        g_strlcpy(order->trigger, reply_text(reply->json, "request-id"), sizeof order->trigger);
}

void flink_checkpoint_review(Flink *flink, Order *order)
{
    if (!order->sent || flink_now_ns(flink) < MAX(order->asked_ns + INQUIRY_NS, flink->retry_ns))
        return;

    g_autoptr(RestReply) reply =
        rest_get(flink->rest, "/jobs/%s/checkpoints/%s", order->job->id, order->trigger);
    JsonNode *operation = json_member(reply->json, "operation");
    const char *cause = reply_text(json_member(operation, "failureCause"), "stack-trace");

    order->asked_ns = flink_now_ns(flink);
    if (reply->problem != NULL && !reply->worth_retrying)
        flink_orders_answer(flink, order, ORCA_OUTCOME_FAILED, "%s", reply->problem);
    else if (!flink_heard(flink, reply) ||
             !reply_says(json_member(reply->json, "status"), "id", "COMPLETED"))
        return;
    else if (isnan(reply_number(operation, "checkpointId")))
        flink_orders_answer(flink, order, ORCA_OUTCOME_FAILED, "%.*s", (int)strcspn(cause, "\n"),
                            cause);
    else
        flink_orders_answer(flink, order, ORCA_OUTCOME_DONE, NULL);
}

/* Flink answers 404 for a job without checkpoints, which keeps our default: it comes back empty. */
void flink_checkpoint_describe(Flink *flink, OrcaNode *application)
{
    g_autoptr(RestReply) reply =
        rest_get(flink->rest, "/jobs/%s/checkpoints/config", flink->job_id);
    double interval_ms = reply_number(reply->json, "interval");
    gboolean is_brief =
        reply_number(reply->json, "unaligned_checkpoints") == 1 && interval_ms < BRIEF_INTERVAL_MS;

    if (!(interval_ms >= 1 && interval_ms < NO_INTERVAL_MS))
        return;

    g_autofree char *interval = quantity_format_duration((int64_t)interval_ms * NS_PER_MS);
    orca_node_set(application, "recovery", "resume");
    orca_node_set(application, "checkpoint", interval);
    orca_node_set(application, "rescale-from",
                  flink->is_flink_1 ? "last-checkpoint"
                  : is_brief        ? "handover"
                                    : "next-checkpoint");
}
