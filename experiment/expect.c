/* Checks a scenario's expectations before a run, and evaluates them after it. */
#include "experiment/expect.h"

#include "analysis/condition.h"
#include "analysis/figures.h"
#include "analysis/user_query.h"
#include "base/each.h"
#include "base/error.h"
#include "base/format.h"
#include "base/quantity.h"
#include "experiment/invariants/invariant.h"

#define MAX_NAME_LENGTH 90

/* An expectation as it is stored: one number and its bounds. */
typedef struct {
    char *name;
    double value;
    double min;
    double max;
    GError *problem;
} Measurement;

static gboolean check_name(const OrcaNode *node, const char *attribute, const char *what,
                           const char *const *names, GError **error)
{
    const char *typed = orca_node_get(node, attribute);

    return typed == NULL || g_strv_contains(names, typed) ||
           orca_node_unknown(node, attribute, what, typed, names, error);
}

static gboolean check_one(const ScenarioExpectation *one, GError **error)
{
    g_autoptr(GError) cause = NULL;

    if ((one->sql != NULL && !user_query_check(one->sql, 1, &cause)) ||
        (one->signal != NULL && !user_query_check(one->signal, 2, &cause)))
        return orca_node_error(one->node, error, "%s", cause->message);
    return check_name(one->node, "summary", "summary figure", figure_names(), error) &&
           check_name(one->node, "invariant", "invariant", invariant_names(), error);
}

gboolean expect_check(const GArray *expectations, GError **error)
{
    FOR_EACH_VALUE (const ScenarioExpectation, expectation, expectations) {
        if (!check_one(expectation, error))
            return FALSE;
    }
    return TRUE;
}

const char *expect_name(const ScenarioExpectation *expectation)
{
    const char *names[] = {expectation->name,   expectation->summary, expectation->sql,
                           expectation->metric, expectation->signal,  expectation->invariant};
    const char **name = names;

    while (*name == NULL)
        name++;
    return *name;
}

static Measurement measure_value(const ScenarioExpectation *one, Store *store, int64_t run_id)
{
    Measurement result = {g_strdup(expect_name(one)), NAN, one->min, one->max, NULL};

    if (one->sql != NULL) {
        user_query_number(store, run_id, one->sql, USER_QUERY_TIMEOUT_S, &result.value,
                          &result.problem);
        return result;
    }
    result.value = store_number(store, "figure", CELLS(cell_int(run_id), cell_text(one->summary)));
    if (isnan(result.value))
        spyhop_bad_input(&result.problem, "this run has no such figure");
    return result;
}

static Measurement measure_condition(const ScenarioExpectation *one, const OrcaSetup *setup,
                                     Store *store, int64_t run_id)
{
    Condition condition = {
        .metric = one->metric,
        .signal = one->signal,
        .operator_name = orca_node_get(one->node, "operator"),
        .job = orca_node_get(one->node, "job"),
        .after = (const char *const *)one->after,
        .min = one->min,
        .max = one->max,
    };
    Measurement result = {
        g_strconcat(expect_name(one),
                    one->after != NULL ? " (seconds taken)" : " (seconds out of bounds)", NULL),
        NAN, -INFINITY, ns_to_seconds(MAX(one->within_ns, 0)), NULL};

    condition_measure(&condition, setup, store, run_id, &result.value, &result.problem);
    return result;
}

static gboolean commits_all_output(const OrcaGraph *graph)
{
    FOR_EACH_IN (const OrcaVertex, vertex, graph->vertices, graph->vertex_count) {
        if (g_str_equal(vertex->kind->name, "TcpSink") ||
            g_str_equal(vertex->kind->name, "StoreSink"))
            return FALSE;
    }
    return graph->recovery.kind == ORCA_RECOVERY_RESUME && !graph->recovery.writes_at_once;
}

/* `rows-once` sees only commits, and counts them only among sites. Empty if it sees all. */
static char *describe_unjudged(const Scenario *scenario)
{
    GString *text = g_string_new(NULL);

    FOR_EACH (const OrcaGraph, graph, scenario->graphs) {
        if (!commits_all_output(graph))
            g_string_append_printf(text, "%s%s", text->len == 0 ? "; not judged: " : ", ",
                                   graph->application);
    }
    if (text->len == 0 && scenario->setup->agreements == NULL)
        g_string_append(text, "; rows are not counted without sites");
    return g_string_free(text, FALSE);
}

static Measurement measure_invariant(const ScenarioExpectation *one, const Scenario *scenario,
                                     Store *store, int64_t run_id)
{
    g_autofree char *first = NULL;
    int64_t count =
        invariant_count(one->invariant, scenario, one->within_ns, store, run_id, &first);
    g_autofree char *unjudged =
        count == 0 && g_str_equal(one->invariant, "rows-once") ? describe_unjudged(scenario) : NULL;
    char *name =
        g_strdup_printf("%s (%s%s%s%s)", expect_name(one), invariant_meaning(one->invariant),
                        first != NULL ? ": " : "", or_empty(first), or_empty(unjudged));

    return (Measurement){name, (double)count, 0, 0, NULL};
}

static Measurement measure(const ScenarioExpectation *one, const Scenario *scenario, Store *store,
                           int64_t run_id)
{
    if (one->invariant != NULL)
        return measure_invariant(one, scenario, store, run_id);
    if (one->metric != NULL || one->signal != NULL)
        return measure_condition(one, scenario->setup, store, run_id);
    return measure_value(one, store, run_id);
}

void expect_evaluate(const Scenario *scenario, Store *store, int64_t run_id, Batch *batch)
{
    FOR_EACH_VALUE (const ScenarioExpectation, one, scenario->expectations) {
        g_autofree char *place = g_strdup_printf("%s:%ld", one->node->file, one->node->line);
        Measurement result = measure(one, scenario, store, run_id);
        gboolean found = result.problem == NULL;

        batch_add(batch, "add_expectation",
                  CELLS(cell_text(result.name), cell_real(found ? result.value : NAN),
                        cell_real(result.min), cell_real(result.max),
                        cell_int(found && result.value >= result.min && result.value <= result.max),
                        cell_text(found ? NULL : result.problem->message), cell_text(place)));
        g_clear_error(&result.problem);
        g_free(result.name);
    }
}

/* On one line, and not too long: the name may be a whole query. */
static char *shorten(const char *name)
{
    g_auto(GStrv) words = g_regex_split_simple("\\s+", name, 0, 0);
    g_autofree char *line = g_strstrip(g_strjoinv(" ", words));
    if (g_utf8_strlen(line, -1) <= MAX_NAME_LENGTH)
        return g_steal_pointer(&line);
    g_autofree char *start = g_utf8_substring(line, 0, MAX_NAME_LENGTH);
    return g_strconcat(start, "...", NULL);
}

char *expect_describe(Query *row)
{
    g_autofree char *name = shorten(query_text(row, EXPECT_NAME));
    double min = query_real(row, EXPECT_MINIMUM);
    double max = query_real(row, EXPECT_MAXIMUM);
    GString *text = g_string_new(name);

    if (query_text(row, EXPECT_PROBLEM) != NULL)
        g_string_append_printf(text, " has no value: %s", query_text(row, EXPECT_PROBLEM));
    else
        g_string_append_printf(text, " is %.10g", query_real(row, EXPECT_VALUE));

    if (min == max)
        g_string_append_printf(text, "; expected %.10g", min);
    else if (!isnan(min) && !isnan(max))
        g_string_append_printf(text, "; expected from %.10g to %.10g", min, max);
    else if (!isnan(min))
        g_string_append_printf(text, "; expected at least %.10g", min);
    else if (!isnan(max))
        g_string_append_printf(text, "; expected at most %.10g", max);
    return g_string_free(text, FALSE);
}
