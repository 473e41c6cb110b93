/* Holds rescales to bounds and a budget that no policy can pass, keeps them back while another may
 * be steering, and withdraws one that is late. */
#include "orca/attached/state.h"

#define MAX_WAIT_NS (60 * NS_PER_S) /* after which the metrics behind it are out of date */
#define FRESH_READINGS 3
#define NOT_FRESH "the job has no fresh metrics"

static gboolean is_rescale(const Action *action, const Job *job, ActionState state)
{
    return action->kind == ORCA_REQUEST_RESCALE && action->job == job && action->state == state;
}

/* A vertex may always move towards its bounds. */
static gboolean keeps_bounds(const OrcaLimits *limits, uint32_t from, uint32_t to)
{
    if (to < limits->min_parallelism && to <= from)
        return FALSE;
    return limits->max_parallelism == 0 || to <= limits->max_parallelism || to < from;
}

/* One that the target has accepted stands until it accepts the later one, which may be refused. */
static void supersede(OrcaAttached *attached, const Action *later, ActionState state)
{
    FOR_EACH (Action, earlier, attached->actions) {
        if (is_rescale(earlier, later->job, state) && earlier->unit == later->unit)
            attached_answer(attached, earlier, ORCA_OUTCOME_FAILED,
                            "a later rescale took its place");
    }
}

const char *orca_attached_obstacle(const OrcaAttached *attached, const Job *job)
{
    if (was_running(job) && !attached->config.limits.apply)
        return ORCA_ONLY_WATCHING;
    if (job->obstacle == NULL && attached->now_ns < job->stands_back_ns)
        return "someone else has rescaled the job lately";
    return job->obstacle;
}

int64_t orca_attached_known_ns(const OrcaAttached *attached, const Job *job)
{
    return attached->was_polled ? job->read_ns : job->observed_ns;
}

gboolean orca_attached_is_fresh(const OrcaAttached *attached, const Job *job)
{
    int64_t known_ns = orca_attached_known_ns(attached, job);

    if (!was_running(job))
        return job->observed_ns >= 0;
    return known_ns >= 0 &&
           attached->now_ns - known_ns <= FRESH_READINGS * attached->site->platform.push_ns;
}

void attached_take_claim(OrcaAttached *attached, Job *job, const OrcaAttachedInput *input)
{
    if (input->claim.obstacle != NULL && g_strcmp0(input->claim.obstacle, job->obstacle) != 0)
        attached_warn(attached, "standby", "From %.0f s, '%s' is only watched: %s.",
                      ns_to_seconds(attached->now_ns), job->name, input->claim.obstacle);
    g_free(job->obstacle);
    job->obstacle = g_strdup(input->claim.obstacle);
    if (input->claim.items != NULL)
        g_array_append_vals(g_array_set_size(job->spent_ns, 0), input->claim.items, input->count);

    if (job->obstacle == NULL)
        return;

    /* What another holder does is no reason to stand back, even if we saw it before its claim. */
    job->stands_back_ns = 0;
    for (uint32_t i = 0; i < job->graph->vertex_count; i++)
        job->vertices[i].requested = ORCA_NO_INDEX;
}

/* Its place among what has been sent; the length of that if it is not there. */
static guint find_sent(const Vertex *vertex, uint32_t parallelism)
{
    guint place = 0;

    while (place < vertex->sent->len && g_array_index(vertex->sent, uint32_t, place) != parallelism)
        place++;
    return place;
}

static void forget_sent(Vertex *vertex, uint32_t parallelism)
{
    if (find_sent(vertex, parallelism) < vertex->sent->len)
        g_array_remove_index(vertex->sent, find_sent(vertex, parallelism));
}

void attached_take_requested(OrcaAttached *attached, Job *job, const uint32_t *requested)
{
    gboolean is_foreign = FALSE;

    if (!was_running(job) || !attached->config.limits.apply || job->obstacle != NULL)
        return;
    for (uint32_t i = 0; i < job->graph->vertex_count; i++) {
        Vertex *vertex = &job->vertices[i];
        guint place = find_sent(vertex, requested[i]);

        if (place < vertex->sent->len)
            g_array_remove_range(vertex->sent, 0, place + 1);
        else if (vertex->requested != ORCA_NO_INDEX && requested[i] != vertex->requested)
            is_foreign = TRUE;
        vertex->requested = requested[i];
    }
    if (!is_foreign)
        return;
    if (attached->now_ns >= job->stands_back_ns)
        attached_warn(attached, "standby",
                      "At %.0f s someone else rescaled '%s', so it is only watched until that has "
                      "not happened for %.0f s.",
                      ns_to_seconds(attached->now_ns), job->name,
                      ns_to_seconds(attached->config.wait_ns));
    job->stands_back_ns = attached->now_ns + attached->config.wait_ns;
}

void attached_rescale_admit(OrcaAttached *attached, Action *action)
{
    const OrcaAttachedConfig *config = &attached->config;
    const char *obstacle = orca_attached_obstacle(attached, action->job);

    ORCA_CHECK(action->to > 0 || rebalances(attached));
    action->from = parallelism_of(action->job, action->unit);
    vertex_of_unit(action->job, action->unit)->advised = action->to;
    if (was_running(action->job) && !keeps_bounds(&config->limits, action->from, action->to))
        attached_answer(attached, action, ORCA_OUTCOME_REFUSED,
                        "%u is outside --min-parallelism and --max-parallelism", action->to);
    else if (obstacle != NULL)
        attached_answer(attached, action, ORCA_OUTCOME_REFUSED, "%s", obstacle);
    else if (orca_attached_known_ns(attached, action->job) >= 0 &&
             !orca_attached_is_fresh(attached, action->job))
        attached_answer(attached, action, ORCA_OUTCOME_REFUSED, NOT_FRESH);
    else if (config->slots > 0 && action->to > config->slots)
        attached_answer(attached, action, ORCA_OUTCOME_REFUSED, "the hosts have only %u slots",
                        config->slots);
    else
        supersede(attached, action, ACTION_WAITING);
}

static gboolean spend_budget(OrcaAttached *attached, const Job *job)
{
    GArray *spent = job->spent_ns;

    while (spent->len > 0 &&
           g_array_index(spent, int64_t, 0) <= attached->now_ns - ORCA_BUDGET_PERIOD_NS)
        g_array_remove_index(spent, 0);
    if (spent->len >= attached->config.limits.rescales_per_hour)
        return FALSE;
    g_array_append_val(spent, attached->now_ns);
    return TRUE;
}

static void include(uint32_t *parallelism, const Action *action)
{
    const OrcaUnit *unit = &action->job->graph->units[action->unit];

    for (uint32_t i = 0; i < unit->vertex_count; i++) {
        Vertex *vertex = &action->job->vertices[unit->vertices[i]];

        parallelism[unit->vertices[i]] = action->to;
        forget_sent(vertex, action->to);
        g_array_append_val(vertex->sent, action->to);
    }
}

/* All that are waiting go in one call, so the job restarts once, and that counts as one. It is
 * counted before its first attempt, since a call that timed out may have taken effect. */
gboolean attached_rescale_prepare(OrcaAttached *attached, Action *action, OrcaCall *call)
{
    Job *job = action->job;
    uint32_t *parallelism = g_new(uint32_t, job->graph->vertex_count);
    const char *refusal = orca_attached_obstacle(attached, job);
    gboolean is_unpaid = FALSE;

    for (uint32_t i = 0; i < job->graph->vertex_count; i++)
        parallelism[i] = ORCA_NO_INDEX;
    call->parallelism = parallelism;
    if (action->state == ACTION_WITHDRAWING) {
        attached->calls.withdrawn = action;
        include(parallelism, action);
        return TRUE;
    }

    FOR_EACH (const Action, other, attached->actions)
        is_unpaid |= is_rescale(other, job, ACTION_WAITING) && !other->paid;
    if (refusal == NULL && was_running(job) && is_unpaid && !spend_budget(attached, job))
        refusal = "--rescales-per-hour has been reached";
    FOR_EACH (Action, other, attached->actions) {
        if (is_rescale(other, job, ACTION_WAITING) && refusal != NULL) {
            attached_rescale_rejected(other);
            attached_answer(attached, other, ORCA_OUTCOME_REFUSED, "%s", refusal);
        } else if (is_rescale(other, job, ACTION_WAITING)) {
            other->state = ACTION_CALLING;
            other->paid = TRUE;
            include(parallelism, other);
        }
    }
    return refusal == NULL;
}

void attached_rescale_rejected(const Action *action)
{
    const OrcaUnit *unit = &action->job->graph->units[action->unit];

    for (uint32_t i = 0; action->paid && i < unit->vertex_count; i++)
        forget_sent(&action->job->vertices[unit->vertices[i]], action->to);
}

void attached_rescale_accepted(OrcaAttached *attached, Action *action)
{
    supersede(attached, action, ACTION_ACCEPTED);
    action->state = ACTION_ACCEPTED;
}

int64_t attached_rescale_deadline_ns(const OrcaAttached *attached, const Action *action)
{
    return action->asked_ns +
           (action->state == ACTION_ACCEPTED ? attached->config.wait_ns : MAX_WAIT_NS);
}

/* Left as it is, a late rescale would happen whenever slots turn up. But a job that has lost slots
 * meanwhile must be free to take them back. */
static void withdraw(Action *action, uint32_t reached)
{
    action->to = MAX(reached, MIN(action->from, action->to));
    action->state = ACTION_WITHDRAWING;
}

/* One whose call had no answer may have been taken all the same. */
void attached_rescale_reconcile(OrcaAttached *attached, Action *action)
{
    const char *title = attached->config.title;
    uint32_t reached = parallelism_of(action->job, action->unit);
    gboolean is_late = attached->now_ns >= attached_rescale_deadline_ns(attached, action);
    gboolean is_accepted = action->state == ACTION_ACCEPTED;

    if ((is_accepted || (action->paid && action->to != action->from)) && reached == action->to &&
        (action->job->down_ns < 0 || rebalances(attached))) {
        attached_answer(attached, action, ORCA_OUTCOME_DONE, NULL);
    } else if (attached->now_ns < action->job->stands_back_ns && is_accepted) {
        attached_answer(attached, action, ORCA_OUTCOME_FAILED, "someone else rescaled the job");
    } else if (is_late && is_accepted) {
        attached_answer(attached, action, ORCA_OUTCOME_FAILED,
                        "after %.0f s %s runs %u replicas; it may lack slots",
                        ns_to_seconds(attached->config.wait_ns), title, reached);
        withdraw(action, reached);
    } else if (is_late && !action->paid && was_running(action->job) &&
               !orca_attached_is_fresh(attached, action->job)) {
        attached_answer(attached, action, ORCA_OUTCOME_REFUSED, NOT_FRESH);
    } else if (is_late) {
        attached_answer(attached, action, ORCA_OUTCOME_FAILED, "%s did not take it within %.0f s",
                        title, ns_to_seconds(MAX_WAIT_NS));
        if (action->paid && !rebalances(attached))
            withdraw(action, reached);
    }
}
