/* Builds scenarios and graphs from XML in a test. */
#include "tests/support/fixture.h"

#include "base/error.h"

static const OrcaParam work_params[] = {
    {.name = "selectivity", .type = ORCA_PARAM_NUMBER, .fallback = "1"},
    {0},
};
static const OrcaParam filter_params[] = {{.name = "condition", .fallback = "true"}, {0}};
static const OrcaParam aggregate_params[] = {
    {.name = "window", .type = ORCA_PARAM_DURATION, .fallback = "1s"},
    {.name = "model", .type = ORCA_PARAM_FILE, .fallback = ""},
    {0},
};

#define KIND(...) (&(const OrcaOperatorKind){.size = sizeof(OrcaOperatorKind), __VA_ARGS__})

static const OrcaOperatorKind *const inert_kinds[] = {
    KIND(.name = "Source", .role = ORCA_ROLE_SOURCE),
    KIND(.name = "Work", .params = work_params),
    KIND(.name = "Filter", .params = filter_params),
    KIND(.name = "Split", .outputs = 2),
    KIND(.name = "Merge"),
    KIND(.name = "Aggregate", .params = aggregate_params, .flags = ORCA_KEYED | ORCA_EXTENDS,
         .fields = "count:int"),
    KIND(.name = "Reader", .role = ORCA_ROLE_READER, .fields = "line:text"),
    KIND(.name = "Import"),
    KIND(.name = "Export"),
    KIND(.name = "Sink", .role = ORCA_ROLE_SINK),
    NULL,
};

static const OrcaOperatorKind *const *find_kinds(const char *path, void *kinds, GError **error)
{
    if (path == NULL)
        return kinds;
    spyhop_bad_input(error, "%s: this test loads no plugins; pass its kinds instead", path);
    return NULL;
}

ScenarioOptions fixture_options(const OrcaOperatorKind *const *kinds)
{
    return (ScenarioOptions){
        .find_kinds = find_kinds,
        .data = (void *)(kinds != NULL ? kinds : inert_kinds),
    };
}

Scenario *fixture_scenario(const char *xml, const OrcaOperatorKind *const *kinds)
{
    ScenarioOptions options = fixture_options(kinds);
    g_autoptr(GError) error = NULL;
    Scenario *scenario = scenario_load_text(xml, "test.xml", &options, &error);

    g_assert_no_error(error);
    return scenario;
}

OrcaGraph *fixture_graph(const char *xml, const OrcaOperatorKind *const *kinds)
{
    g_autofree char *whole = g_strconcat("<scenario duration='1m'>", xml, "</scenario>", NULL);
    g_autoptr(Scenario) scenario = fixture_scenario(whole, kinds);

    g_assert_cmpuint(scenario->graphs->len, ==, 1);
    return orca_graph_ref(scenario->graphs->pdata[0]);
}

const OrcaVertex *fixture_vertex(const OrcaGraph *graph, const char *name)
{
    uint32_t index = orca_graph_find(graph, name);

    if (index == ORCA_NO_INDEX)
        g_error("there is no operator '%s'", name);
    return &graph->vertices[index];
}

void fixture_assert_refused(const GError *error, const char *pattern)
{
    g_autofree char *glob = g_strconcat("*", pattern, "*", NULL);

    if (error == NULL)
        g_error("expected an error like '%s', but there was none", pattern);
    if (!g_pattern_match_simple(glob, error->message))
        g_error("expected an error like '%s', but got: %s", pattern, error->message);
    g_assert_error(error, SPYHOP_ERROR, SPYHOP_ERROR_INPUT);
}
