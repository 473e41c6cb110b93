/* Reads what is expected of a run: bounds on a value, conditions over time, and invariants. */
#include <math.h>

#include "base/quantity.h"
#include "orca/model/faults.h"
#include "scenarios/loader/loading.h"

/* Besides the kinds of fault. */
static const char *const other_triggers[] = {
    "fault",   "pe_failure", "user",    "submit",  "cancel",
    "rescale", "restart_pe", "move_pe", "stop_pe",
};

/* A number, a duration for a figure in seconds, or a rate for a counter. */
static gboolean parse_bound(const char *text, double *bound, GError **error)
{
    int64_t ns = 0;

    if (quantity_parse_number(text, bound, NULL) || quantity_parse_rate(text, bound, NULL))
        return TRUE;
    if (!quantity_parse_duration(text, &ns, NULL))
        return quantity_parse_number(text, bound, error);
    *bound = ns_to_seconds(ns);
    return TRUE;
}

static gboolean check_triggers(const OrcaNode *node, char **after, GError **error)
{
    const char *known[G_N_ELEMENTS(other_triggers) + ORCA_FAULT_KIND_COUNT + 1] = {0};

    memcpy((void *)known, (const void *)other_triggers, sizeof other_triggers);
    for (size_t kind = 0; kind < ORCA_FAULT_KIND_COUNT; kind++)
        known[G_N_ELEMENTS(other_triggers) + kind] = orca_fault_types[kind].name;
    if (*after == NULL)
        return orca_node_blame(node, "after", error, "`after` is empty; write after=\"fault\"");
    for (; *after != NULL; after++) {
        if (!g_strv_contains(known, g_strdelimit(*after, "-", '_')))
            return orca_node_unknown(node, "after", "fault, event or action", *after, known, error);
    }
    return orca_require(node, "within", error);
}

static gboolean refuse_others(const OrcaNode *node, const char *const *names, const char *needs,
                              GError **error)
{
    for (; *names != NULL; names++) {
        if (orca_node_get(node, *names) != NULL)
            return orca_node_blame(node, *names, error, "`%s` goes with %s; remove it", *names,
                                   needs);
    }
    return TRUE;
}

static gboolean check_form(const ScenarioExpectation *one, GError **error)
{
    const OrcaNode *node = one->node;
    gboolean over_time = one->metric != NULL || one->signal != NULL;
    int subjects = (one->summary != NULL) + (orca_node_get(node, "sql") != NULL) +
                   (node->text != NULL) + (one->metric != NULL) + (one->signal != NULL) +
                   (one->invariant != NULL);

    if (subjects != 1)
        return orca_node_error(node, error,
                               "<expect> bounds one thing; give `summary` or `sql`, a `metric` or "
                               "a `signal` over time, or an `invariant`");
    if ((one->metric == NULL &&
         !refuse_others(node, ORCA_TEXTS("operator", "job"), "`metric`", error)) ||
        (!over_time && !refuse_others(node, ORCA_TEXTS("after"), "`metric` or `signal`", error)) ||
        (!over_time && one->invariant == NULL &&
         !refuse_others(node, ORCA_TEXTS("within"), "`metric`, `signal` or `invariant`", error)))
        return FALSE;
    if (one->invariant != NULL)
        return refuse_others(node, ORCA_TEXTS("min", "max"), "a value, not an invariant", error);
    if (isinf(one->min) && isinf(one->max))
        return orca_node_error(node, error, "<expect> has no bound; add `min` or `max`");
    if (one->min > one->max)
        return orca_node_error(node, error,
                               "`min` is above `max`, which no run can meet; swap them");
    return one->after == NULL || check_triggers(node, one->after, error);
}

static gboolean add_expectation(Loading *loading, const OrcaNode *node, GError **error)
{
    GArray *all = loading->scenario->expectations;
    const char *sql = orca_node_get(node, "sql");
    ScenarioExpectation added = {
        .summary = orca_node_get(node, "summary"),
        .sql = sql != NULL ? sql : node->text,
        .name = orca_node_get(node, "name"),
        .min = -INFINITY,
        .max = INFINITY,
        .node = node,
        .metric = orca_node_get(node, "metric"),
        .signal = orca_node_get(node, "signal"),
        .invariant = orca_node_get(node, "invariant"),
        .after = orca_split_words(orca_node_get(node, "after")),
        .within_ns = -1,
    };

    g_array_append_val(all, added);
    ScenarioExpectation *one = &g_array_index(all, ScenarioExpectation, all->len - 1);
    return orca_read_quantity(node, "min", parse_bound, &one->min, error) &&
           orca_read_quantity(node, "max", parse_bound, &one->max, error) &&
           orca_read_duration(node, "within", &one->within_ns, error) && check_form(one, error);
}

gboolean loading_read_expectations(Loading *loading, GError **error)
{
    FOR_EACH_CHILD (node, loading->scenario->root, "expect") {
        if (!add_expectation(loading, node, error))
            return FALSE;
    }
    return TRUE;
}
