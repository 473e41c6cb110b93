/* Building graphs: composites, params, fields, fusion, lanes, replicas and constraints. */
#include "orca/model/fields.h"
#include "tests/support/fixture.h"

#define APPLICATION(body) "<application name='A'>" body "</application>"
#define SOURCE "<operator name='s' kind='Source' rate='100/s'/>"

/* Edges as "from:port>to:port", with '=' for a direct one. */
static void expect_edges(const OrcaGraph *graph, const char *expected)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (uint32_t i = 0; i < graph->edge_count; i++) {
        const OrcaEdge *edge = &graph->edges[i];

        g_assert_cmpuint(edge->from, <, edge->to);
        g_string_append_printf(text, "%s%s", i > 0 ? " " : "", graph->vertices[edge->from].name);
        if (edge->from_port > 0)
            g_string_append_printf(text, ":%u", edge->from_port);
        g_string_append_printf(text, "%c%s", edge->direct ? '=' : '>',
                               graph->vertices[edge->to].name);
        if (edge->to_port > 0)
            g_string_append_printf(text, ":%u", edge->to_port);
    }
    g_assert_cmpstr(text->str, ==, expected);
}

static const OrcaUnit *unit_of(const OrcaGraph *graph, const char *name)
{
    return &graph->units[fixture_vertex(graph, name)->unit];
}

static void expect_fields(const OrcaSchema *schema, const char *expected)
{
    g_autofree char *text = orca_schema_format(schema);

    g_assert_cmpstr(text, ==, expected);
    g_assert_null(schema->fields[schema->count].name);
}

static void test_defaults_and_order(void)
{
    g_autoptr(OrcaGraph) graph = fixture_graph(
        APPLICATION("<operator name='out' kind='Sink' input='w, s'/>"
                    "<operator name='w' kind='Work' input='s' cost='2ms' selectivity='3'/>" SOURCE),
        NULL);
    const OrcaVertex *work = fixture_vertex(graph, "w");

    expect_edges(graph, "s>w s>out w>out");
    g_assert_cmpuint(work->queue, ==, 1000);
    g_assert_cmpuint(work->key_groups, ==, 128);
    g_assert_cmpfloat_with_epsilon(work->load_cores, 0.2, 1e-12);
    g_assert_cmpfloat(orca_params_get(work->params, "selectivity")->number, ==, 3);
    g_assert_cmpfloat(fixture_vertex(graph, "out")->rate_per_s, ==, 400);
    g_assert_cmpuint(graph->unit_count, ==, 3);
    g_assert_cmpuint(unit_of(graph, "s")->max_parallelism, ==, 1);
    g_assert_cmpuint(unit_of(graph, "w")->max_parallelism, ==, 1024);
}

/* The two split-and-merge composites of the ORCA paper, in PEs that cut across them. */
static void test_composites(void)
{
    g_autoptr(OrcaGraph) graph = fixture_graph(
        APPLICATION("<composite name='composite1' inputs='in' output='op6'>"
                    "  <param name='front'/><param name='cost' default='1ms'/>"
                    "  <operator name='op3' kind='Split' input='in' pe='${front}'/>"
                    "  <operator name='op4' kind='Work' input='op3:0' pe='middle' cost='${cost}'/>"
                    "  <operator name='op5' kind='Work' input='op3:1' pe='middle'/>"
                    "  <operator name='op6' kind='Merge' input='op4; op5' pe='middle'/>"
                    "</composite>"
                    "<operator name='op1' kind='Source' rate='1/s' pe='left'/>"
                    "<operator name='op2' kind='Source' rate='1/s' pe='right'/>"
                    "<instance name='a' type='composite1' input='op1' front='left' cost='5ms'/>"
                    "<instance name='b' type='composite1' input='op2'>"
                    "  <param name='front' value='right'/></instance>"
                    "<operator name='out' kind='Sink' input='a b' pe='middle'/>"),
        NULL);

    expect_edges(graph, "op1=a.op3 op2=b.op3 a.op3>a.op4 a.op3:1>a.op5 a.op4=a.op6 a.op5=a.op6:1 "
                        "a.op6=out b.op3>b.op4 b.op3:1>b.op5 b.op4=b.op6 b.op5=b.op6:1 b.op6=out");
    g_assert_cmpuint(graph->unit_count, ==, 3);
    g_assert_cmpfloat(fixture_vertex(graph, "a.op4")->cost.a, ==, 5e6);
    g_assert_cmpfloat(fixture_vertex(graph, "b.op4")->cost.a, ==, 1e6);
    g_assert_cmpstr(graph->composites[fixture_vertex(graph, "b.op5")->composite].type, ==,
                    "composite1");
}

static void test_nesting_and_sets(void)
{
    g_autoptr(OrcaGraph) graph = fixture_graph(
        APPLICATION("<composite name='Inner' inputs='x' output='w; x'>"
                    "  <operator name='w' kind='Work' input='x' pe='${instance}'/></composite>"
                    "<composite name='Outer' inputs='y' output='i:1 i'>"
                    "  <instance name='i' type='Inner' input='y'/></composite>" SOURCE
                    "<instance name='o' type='Outer' input='s' parallelism='3'/>"
                    "<operator name='out' kind='Sink' input='o'/>"
                    "<set operator='o' cost='2ms'/><set kind='Work' cost='9ms' wait='1ms'/>"),
        NULL);
    const OrcaVertex *work = fixture_vertex(graph, "o.i.w");

    expect_edges(graph, "s>o.i.w s>out o.i.w>out");
    g_assert_cmpstr(graph->composites[graph->composites[work->composite].parent].name, ==, "o");
    g_assert_cmpstr(unit_of(graph, "o.i.w")->name, ==, "o.i");
    g_assert_cmpuint(unit_of(graph, "o.i.w")->parallelism, ==, 3);
    g_assert_cmpfloat(work->cost.a, ==, 2e6);
    g_assert_cmpfloat(work->wait.a, ==, 1e6);
}

static void test_fields(void)
{
    g_autoptr(OrcaGraph) graph = fixture_graph(
        APPLICATION("<operator name='a' kind='Source' rate='0' fields='id:int, name:text'/>"
                    "<operator name='r' kind='Reader'/>"
                    "<operator name='b' kind='Reader' fields='id:int,price:real'/>"
                    "<operator name='sum' kind='Aggregate' input='a' key='name'/>"
                    "<operator name='m' kind='Merge' input='sum b'/>"),
        NULL);

    expect_fields(&fixture_vertex(graph, "r")->outputs[0], "line:text");
    expect_fields(&fixture_vertex(graph, "sum")->outputs[0], "id:int,name:text,count:int");
    expect_fields(&fixture_vertex(graph, "m")->inputs[0], "id:int");
    expect_fields(&fixture_vertex(graph, "m")->outputs[0], "id:int");
    g_assert_true(fixture_vertex(graph, "sum")->keyed);
}

static void test_lanes(void)
{
    g_autoptr(OrcaGraph) graph = fixture_graph(
        APPLICATION(SOURCE "<operator name='a' kind='Work' input='s' pe='p' parallelism='2'/>"
                           "<operator name='b' kind='Work' input='a' pe='p' threaded='true'/>"
                           "<operator name='c' kind='Work' input='b a' pe='p'/>"
                           "<operator name='d' kind='Work' input='c' pe='p' key-groups='8'/>"),
        NULL);

    expect_edges(graph, "s>a a>b a>c b=c c>d");
    g_assert_cmpuint(unit_of(graph, "a")->lane_count, ==, 2);
    g_assert_cmpuint(unit_of(graph, "d")->parallelism, ==, 2);
    g_assert_cmpuint(unit_of(graph, "a")->max_parallelism, ==, 8);
}

/* At 100/s, each 3 ms is 0.3 of a thread: two fit under 0.7 and a third does not. */
static void test_automatic_fusion(void)
{
    g_autoptr(OrcaGraph) graph =
        fixture_graph("<application name='A' fusion='auto'>" SOURCE
                      "<operator name='a' kind='Work' input='s' cost='3ms'/>"
                      "<operator name='b' kind='Work' input='a' cost='3ms'/>"
                      "<operator name='c' kind='Work' input='b' wait='3ms'/>"
                      "<operator name='d' kind='Work' input='c' parallelism='2'/>"
                      "<operator name='e' kind='Work' input='c' isolate='true'/>"
                      "<operator name='out' kind='Sink' input='c'/></application>",
                      NULL);

    expect_edges(graph, "s=a a=b b>c c>d c>e c=out");
}

static void test_constraints(void)
{
    g_autoptr(OrcaGraph) graph = fixture_graph(
        APPLICATION("<pool name='fast' tags='ssd, gpu' size='2' exclusive='true'/>" SOURCE
                    "<operator name='a' kind='Work' input='s' colocate='x' pool='fast'/>"
                    "<operator name='b' kind='Work' input='s' colocate='z' exlocate='e'/>"
                    "<operator name='c' kind='Work' input='s' colocate='y'/>"
                    "<operator name='d' kind='Work' input='s' colocate='y x'/>"),
        NULL);
    const OrcaPool *pool = &graph->pools[unit_of(graph, "a")->pool];

    g_assert_cmpstrv(pool->tags, ((const char *[]){"ssd", "gpu", NULL}));
    g_assert_true(pool->exclusive && pool->size == 2);
    g_assert_cmpuint(unit_of(graph, "s")->colocation_group, ==, ORCA_NO_INDEX);
    g_assert_cmpuint(unit_of(graph, "a")->colocation_group, ==,
                     unit_of(graph, "c")->colocation_group);
    g_assert_cmpuint(unit_of(graph, "a")->colocation_group, ==,
                     unit_of(graph, "d")->colocation_group);
    g_assert_cmpuint(unit_of(graph, "a")->colocation_group, !=,
                     unit_of(graph, "b")->colocation_group);
    g_assert_cmpstr(unit_of(graph, "b")->exlocate[0], ==, "e");
}

static void test_submission(void)
{
    g_autoptr(Scenario) scenario = fixture_scenario(
        "<scenario duration='1m'>" APPLICATION(
            "<param name='n'/>" SOURCE "<operator name='a' kind='Work' input='s' pe='a'/>"
            "<operator name='b' kind='Work' input='a' pe='a'/>"
            "<operator name='c' kind='Work' input='b' parallelism='${n}'/>") "</scenario>",
        NULL);
    OrcaSubmission submission = {
        .application = scenario->setup->applications->pdata[0],
        .params = (const char *[]){"n=4", NULL},
        .fusion = (const char *[]){"a=", "c=a", NULL},
        .exclusive = TRUE,
        .exclusive_size = 2,
    };
    g_autoptr(OrcaGraph) graph = orca_graph_build(scenario->setup->catalog, &submission, NULL);
    g_autoptr(GError) error = NULL;

    g_assert_cmpuint(scenario->graphs->len, ==, 0);
    expect_edges(graph, "s>a a>b b=c");
    g_assert_cmpuint(unit_of(graph, "b")->parallelism, ==, 4);
    g_assert_true(graph->pools[0].exclusive && graph->pools[0].size == 2);

    submission.params = NULL;
    g_assert_null(orca_graph_build(scenario->setup->catalog, &submission, &error));
    fixture_assert_refused(error, "test.xml:1: param 'n' of 'A' has no value");
}

static void test_streams(void)
{
    g_autoptr(OrcaGraph) exporter = fixture_graph(
        APPLICATION("<operator name='s' kind='Source' rate='0' fields='id:int,name:text'/>"
                    "<operator name='e' kind='Export' input='s' stream='posts'>"
                    "<property name='topic' value='cars'/></operator>"),
        NULL);
    g_autoptr(OrcaGraph) importer = fixture_graph(
        "<application name='B'>"
        "<operator name='yes1' kind='Import' stream='posts' application='A' fields='name:text'/>"
        "<operator name='yes2' kind='Import' subscription='topic in [\"cars\"]'/>"
        "<operator name='no1' kind='Import' stream='other'/>"
        "<operator name='no2' kind='Import' stream='posts' application='C'/>"
        "<operator name='no3' kind='Import' stream='posts' fields='id:text'/>"
        "<operator name='no4' kind='Import' subscription='topic == \"pets\"'/></application>",
        NULL);

    for (uint32_t i = 0; i < importer->vertex_count; i++)
        g_assert_cmpint(orca_streams_match(exporter, orca_graph_find(exporter, "e"), importer, i),
                        ==, g_str_has_prefix(importer->vertices[i].name, "yes"));
}

/* Declared last to first, so that ordering them goes as deep as the chain is long. */
static void test_long_chain(void)
{
    g_autoptr(GString) xml = g_string_new("<application name='A'>");

    for (int i = 59999; i > 0; i--)
        g_string_append_printf(xml, "<operator name='o%d' kind='Work' input='o%d'/>", i, i - 1);
    g_string_append(xml, "<operator name='o0' kind='Source' rate='1/s'/></application>");

    g_autoptr(OrcaGraph) graph = fixture_graph(xml->str, NULL);
    g_assert_cmpuint(graph->edge_count, ==, 59999);
    g_assert_cmpuint(orca_graph_find(graph, "o31337"), ==, 31337);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/graph/defaults-and-order", test_defaults_and_order);
    g_test_add_func("/graph/composites", test_composites);
    g_test_add_func("/graph/nesting-and-sets", test_nesting_and_sets);
    g_test_add_func("/graph/fields", test_fields);
    g_test_add_func("/graph/lanes", test_lanes);
    g_test_add_func("/graph/automatic-fusion", test_automatic_fusion);
    g_test_add_func("/graph/constraints", test_constraints);
    g_test_add_func("/graph/submission", test_submission);
    g_test_add_func("/graph/streams", test_streams);
    g_test_add_func("/graph/long-chain", test_long_chain);
    return g_test_run();
}
