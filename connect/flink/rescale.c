/* Rescales through the adaptive scheduler, within bounds that no policy can pass. */
#include <math.h>

#include "connect/flink/state.h"

#define HOUR_NS (3600 * NS_PER_S)
#define LONGEST_UNSENT_NS (60 * NS_PER_S) /* after which the metrics behind it are out of date */

static gboolean is_open_rescale(const Order *order, const Job *job)
{
    return order->job == job && order->request.kind == ORCA_REQUEST_RESCALE && !order->answered;
}

/* A replica may always move towards its bounds. */
static gboolean keeps_bounds(const FlinkOptions *options, uint32_t from, uint32_t to)
{
    if (to < options->min_parallelism && to <= from)
        return FALSE;
    return options->max_parallelism == 0 || to <= options->max_parallelism || to < from;
}

/* One that Flink has taken stands until it takes the later one, which may yet be refused. */
static void supersede(Flink *flink, const Order *later, gboolean sent)
{
    for (guint i = 0; i < flink->orders->len; i++) {
        Order *earlier = flink->orders->pdata[i];

        if (is_open_rescale(earlier, later->job) && earlier->sent == sent &&
            earlier->request.rescale.unit == later->request.rescale.unit)
            flink_orders_answer(flink, earlier, ORCA_OUTCOME_FAILED,
                                "a later rescale took its place");
    }
}

void flink_rescale_admit(Flink *flink, Order *order)
{
    const Job *job = order->job;
    uint32_t to = order->request.rescale.parallelism;

    order->before = vertex_of_unit(job, order->request.rescale.unit)->parallelism;
    if (job->attached && !keeps_bounds(&flink->options, order->before, to))
        flink_orders_answer(flink, order, ORCA_OUTCOME_REFUSED,
                            "%u is outside --min-parallelism and --max-parallelism", to);
    else if (job->attached && !flink->options.apply)
        flink_orders_answer(flink, order, ORCA_OUTCOME_REFUSED, FLINK_WATCHING);
    else if (flink->cluster != NULL && to > flink_cluster_slots(flink->site))
        flink_orders_answer(flink, order, ORCA_OUTCOME_REFUSED, "the hosts have only %u slots",
                            flink_cluster_slots(flink->site));

    if (!order->answered)
        supersede(flink, order, FALSE);
}

/* A lower bound above the slots that there are would stop the job, so it is never raised. */
static gboolean require(JsonNode *requirements, const Job *job, uint32_t unit, uint32_t parallelism)
{
    const OrcaUnit *spec = &job->graph->units[unit];

    for (uint32_t i = 0; i < spec->vertex_count; i++) {
        const char *id = job->vertices[spec->vertices[i]].id;
        JsonNode *bounds = json_member(json_member(requirements, id), "parallelism");
        double lower = reply_number(bounds, "lowerBound");

        if (isnan(lower))
            return FALSE;
        json_object_set_int_member(json_node_get_object(bounds), "lowerBound",
                                   (gint64)fmin(lower, parallelism));
        json_object_set_int_member(json_node_get_object(bounds), "upperBound", parallelism);
    }
    return TRUE;
}

static RestReply *put_requirements(Flink *flink, const Job *job, const GPtrArray *orders)
{
    g_autoptr(RestReply) present = rest_get(flink->rest, "/jobs/%s/resource-requirements", job->id);

    if (present->problem != NULL)
        return g_steal_pointer(&present);
    for (guint i = 0; i < orders->len; i++) {
        const OrcaRequest *request = &((const Order *)orders->pdata[i])->request;

        if (!require(present->json, job, request->rescale.unit, request->rescale.parallelism)) {
            present->problem = g_strdup("the job's resource requirements leave out a vertex");
            present->worth_retrying = FALSE;
            return g_steal_pointer(&present);
        }
    }

    g_autofree char *body = json_to_string(present->json, FALSE);
    return rest_call(flink->rest, (RestCall){.method = "PUT", .json = body},
                     "/jobs/%s/resource-requirements", job->id);
}

static gboolean has_budget(const Flink *flink)
{
    guint most = flink->options.rescales_per_hour;
    const GArray *times = flink->rescaled_ns;

    return times->len < most ||
           g_array_index(times, int64_t, times->len - most) <= flink_now_ns(flink) - HOUR_NS;
}

static void answer_all(Flink *flink, const GPtrArray *orders, OrcaOutcome outcome, const char *text)
{
    for (guint i = 0; i < orders->len; i++) {
        if (!((Order *)orders->pdata[i])->answered)
            flink_orders_answer(flink, orders->pdata[i], outcome, "%s", text);
    }
}

/* All that are waiting go in one request, so the job restarts once, and that counts as one. It is
 * counted before its first attempt, since a call that timed out may have taken effect. */
void flink_rescale_send(Flink *flink, Job *job)
{
    g_autoptr(GPtrArray) orders = g_ptr_array_new();
    int64_t now_ns = flink_now_ns(flink);
    gboolean counted = TRUE;

    for (guint i = 0; i < flink->orders->len; i++) {
        Order *order = flink->orders->pdata[i];

        if (is_open_rescale(order, job) && !order->sent &&
            now_ns - order->asked_ns <= LONGEST_UNSENT_NS) {
            g_ptr_array_add(orders, order);
            counted &= order->attempted;
            order->attempted = TRUE;
        }
    }
    if (orders->len == 0)
        return;
    if (job->attached && !counted && !has_budget(flink)) {
        answer_all(flink, orders, ORCA_OUTCOME_REFUSED, "--rescales-per-hour has been reached");
        return;
    }
    if (job->attached && !counted)
        g_array_append_val(flink->rescaled_ns, now_ns);

    g_autoptr(RestReply) reply = put_requirements(flink, job, orders);
    if (reply->problem == NULL) {
        for (guint i = 0; i < orders->len; i++) {
            supersede(flink, orders->pdata[i], TRUE);
            ((Order *)orders->pdata[i])->sent = TRUE;
        }
    } else if (strstr(reply->problem, "UnsupportedOperationException") != NULL) {
        answer_all(flink, orders, ORCA_OUTCOME_UNSUPPORTED,
                   "the job does not use the adaptive scheduler; set jobmanager.scheduler to "
                   "adaptive");
    } else if (!reply->worth_retrying) {
        answer_all(flink, orders, ORCA_OUTCOME_FAILED, reply->problem);
    } else {
        flink_heard(flink, reply);
    }
}

/* Left as it is, a requirement would rescale the job whenever slots turn up. But a job that has
 * lost slots meanwhile must be free to take them back. */
static void withdraw(Flink *flink, Order *order, uint32_t reached)
{
    uint32_t kept = MAX(reached, MIN(order->before, order->request.rescale.parallelism));
    Order back = {.request.rescale = {order->request.rescale.unit, kept}};
    g_autoptr(GPtrArray) orders = g_ptr_array_new();

    flink_orders_answer(flink, order, ORCA_OUTCOME_FAILED,
                        "after %.0f s Flink runs %u replicas; it may lack slots",
                        ns_to_seconds(flink->options.patience_ns), reached);
    g_ptr_array_add(orders, &back);

    g_autoptr(RestReply) reply = put_requirements(flink, order->job, orders);
    if (reply->problem != NULL)
        flink_warn(flink, "flink_rescale",
                   "A rescale that timed out could not be withdrawn (%s), and may yet happen.",
                   reply->problem);
}

void flink_rescale_review(Flink *flink, Order *order)
{
    const Job *job = order->job;
    uint32_t reached = vertex_of_unit(job, order->request.rescale.unit)->parallelism;
    int64_t waited_ns = flink_now_ns(flink) - order->asked_ns;

    if (order->sent && reached == order->request.rescale.parallelism && job->down_ns < 0)
        flink_orders_answer(flink, order, ORCA_OUTCOME_DONE, NULL);
    else if (order->sent && waited_ns > flink->options.patience_ns)
        withdraw(flink, order, reached);
    else if (!order->sent && waited_ns > LONGEST_UNSENT_NS)
        flink_orders_answer(flink, order, ORCA_OUTCOME_FAILED,
                            "Flink did not take it within %.0f s",
                            ns_to_seconds(LONGEST_UNSENT_NS));
}
