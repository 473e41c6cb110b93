/* Holds rescales to bounds and a budget that no policy can pass, and withdraws one that is late. */
#include "orca/attached/state.h"

#define HOUR_NS (3600 * NS_PER_S)
#define MAX_WAIT_NS (60 * NS_PER_S) /* after which the metrics behind it are out of date */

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

void attached_rescale_admit(OrcaAttached *attached, Action *action)
{
    const OrcaAttachedConfig *config = &attached->config;

    ORCA_CHECK(action->to > 0);
    action->from = parallelism_of(action->job, action->unit);
    if (config->job != NULL && !keeps_bounds(&config->limits, action->from, action->to))
        attached_answer(attached, action, ORCA_OUTCOME_REFUSED,
                        "%u is outside --min-parallelism and --max-parallelism", action->to);
    else if (config->job != NULL && !config->limits.apply)
        attached_answer(attached, action, ORCA_OUTCOME_REFUSED, ORCA_ONLY_WATCHING);
    else if (config->slots > 0 && action->to > config->slots)
        attached_answer(attached, action, ORCA_OUTCOME_REFUSED, "the hosts have only %u slots",
                        config->slots);
    else
        supersede(attached, action, ACTION_WAITING);
}

static gboolean spend_budget(OrcaAttached *attached)
{
    GArray *spent = attached->spent_ns;

    while (spent->len > 0 && g_array_index(spent, int64_t, 0) <= attached->now_ns - HOUR_NS)
        g_array_remove_index(spent, 0);
    if (spent->len >= attached->config.limits.rescales_per_hour)
        return FALSE;
    g_array_append_val(spent, attached->now_ns);
    return TRUE;
}

static void include(uint32_t *parallelism, const Action *action)
{
    const OrcaUnit *unit = &action->job->graph->units[action->unit];

    for (uint32_t i = 0; i < unit->vertex_count; i++)
        parallelism[unit->vertices[i]] = action->to;
}

/* All that are waiting go in one call, so the job restarts once, and that counts as one. It is
 * counted before its first attempt, since a call that timed out may have taken effect. */
gboolean attached_rescale_prepare(OrcaAttached *attached, Action *action, OrcaCall *call)
{
    const GPtrArray *actions = attached->actions;
    uint32_t *parallelism = g_new0(uint32_t, action->job->graph->vertex_count);
    gboolean is_limited = attached->config.job != NULL;

    ORCA_CHECK(!is_limited || attached->config.limits.apply);
    call->parallelism = parallelism;
    if (action->state == ACTION_WITHDRAWING) {
        attached->calls.withdrawn = action;
        include(parallelism, action);
        return TRUE;
    }

    for (guint i = 0; is_limited && i < actions->len; i++) {
        const Action *other = actions->pdata[i];

        call->spends_budget |= is_rescale(other, action->job, ACTION_WAITING) && !other->paid;
    }

    gboolean allowed = !call->spends_budget || spend_budget(attached);
    FOR_EACH (Action, other, actions) {
        if (!is_rescale(other, action->job, ACTION_WAITING))
            continue;
        other->state = ACTION_CALLING;
        other->paid = TRUE;
        include(parallelism, other);
        if (!allowed)
            attached_answer(attached, other, ORCA_OUTCOME_REFUSED,
                            "--rescales-per-hour has been reached");
    }
    return allowed;
}

void attached_rescale_accepted(OrcaAttached *attached, Action *action)
{
    supersede(attached, action, ACTION_ACCEPTED);
    action->state = ACTION_ACCEPTED;
}

int64_t attached_rescale_deadline_ns(const OrcaAttached *attached, const Action *action)
{
    return action->asked_ns +
           (action->state == ACTION_ACCEPTED ? attached->config.patience_ns : MAX_WAIT_NS);
}

/* Left as it is, a late rescale would happen whenever slots turn up. But a job that has lost slots
 * meanwhile must be free to take them back. */
static void withdraw(OrcaAttached *attached, Action *action, uint32_t reached)
{
    const OrcaAttachedConfig *config = &attached->config;

    attached_answer(attached, action, ORCA_OUTCOME_FAILED,
                    "after %.0f s %s runs %u replicas; it may lack slots",
                    ns_to_seconds(config->patience_ns), config->title, reached);
    action->to = MAX(reached, MIN(action->from, action->to));
    action->state = ACTION_WITHDRAWING;
}

void attached_rescale_reconcile(OrcaAttached *attached, Action *action)
{
    uint32_t reached = parallelism_of(action->job, action->unit);
    gboolean is_late = attached->now_ns >= attached_rescale_deadline_ns(attached, action);

    if (action->state == ACTION_ACCEPTED && reached == action->to && action->job->down_ns < 0)
        attached_answer(attached, action, ORCA_OUTCOME_DONE, NULL);
    else if (action->state == ACTION_ACCEPTED && is_late)
        withdraw(attached, action, reached);
    else if (is_late)
        attached_answer(attached, action, ORCA_OUTCOME_FAILED, "%s did not take it within %.0f s",
                        attached->config.title, ns_to_seconds(MAX_WAIT_NS));
}
