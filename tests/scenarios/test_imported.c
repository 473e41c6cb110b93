/* Application files of IBM Streams and Flink: what they hold, and that they drive a simulation. */
#include "tests/support/trial.h"

/* Every host and tag that the real files ask for. */
#define HOSTS                                                                                      \
    "<hosts name='h' count='2' cores='8' tags='source_hosts sink_hosts'/>"                         \
    "<host name='c0321.pok.hpc-ng.ibm.com'/><host name='c0323.pok.hpc-ng.ibm.com'/>"
#define LOAD "<set kind='Source' rate='10/s' arrivals='even' count='60'/>"

typedef struct {
    const char *file;
    int operators;
    int imports;
    int exports;
    int edges;
    const char *pes;
} Facts;

/* Counted independently of Spyhop; see the README beside the files. */
static const Facts real_files[] = {
    {"adl/v3_NYCTraffic.adl", 19, 0, 0, 18, "19"},
    {"adl/v3_checkpointing.example.streams_checkpointing_at_work.adl", 4, 0, 0, 3, "4"},
    {"adl/v3_importing.exporting.filter.export_with_filter.adl", 1, 0, 1, 1, "1"},
    {"adl/v3_importing.exporting.filter.import_with_filter.adl", 3, 1, 0, 3, "3"},
    {"adl/v3_my.sample.Main.adl", 7, 1, 3, 9, "7"},
    {"adl/v3_my.sample2.Main.adl", 5, 3, 1, 6, "5"},
    {"adl/v42_EventDetection.adl", 20, 0, 0, 22, "null"},
    {"adl/v42_apps.consistent.ConsistentRegion.adl", 3, 0, 0, 2, "null"},
    {"adl/v42_apps.hostplacement.HostPlacement.adl", 2, 0, 0, 1, "null"},
    {"adl/v42_apps.hostpools.HostPools.adl", 12, 0, 0, 10, "null"},
    {"adl/v42_apps.parallel.Parallel.adl", 5, 0, 0, 4, "null"},
    {"adl/v42_apps.pubsub.Exporter.adl", 4, 0, 3, 4, "null"},
    {"adl/v42_apps.pubsub.Importer.adl", 2, 3, 0, 6, "null"},
    {"flink/flink21_job.json", 2, 0, 0, 1, "null"},
    {"flink/flink21_plan.json", 2, 0, 0, 1, "null"},
    {"flink/rest_dinky_jobdetails.json", 2, 0, 0, 1, "null"},
    {"flink/rest_operator_jobdetails_a.json", 2, 0, 0, 1, "null"},
    {"flink/streamgraph_flinkdocs_explain_1.json", 4, 0, 0, 3, "null"},
};

static double tuples_into(Trial *trial, const char *job, const char *name)
{
    return trial_number(trial,
                        "SELECT max(value) FROM metrics WHERE name = 'tuples_in' AND job = %Q AND "
                        "operator = %Q",
                        job, name);
}

static void test_real_file(const void *data)
{
    const Facts *facts = data;
    g_autoptr(Trial) trial = trial_new();
    const char *path = trial_shared(trial, facts->file);

    if (path == NULL)
        return;

    g_autofree char *counts =
        g_strdup_printf("{\"operators\":%d,\"edges\":%d,\"pes\":%s,\"imports\":%d,\"exports\":%d,",
                        facts->operators, facts->edges, facts->pes, facts->imports, facts->exports);
    trial_ok(trial, "graph", path, "--json", NULL);
    trial_assert_says(trial->out, counts);

    /* An application with no source of its own is fed in the test of its pair. */
    if (strstr(path, "Importer") != NULL)
        return;

    g_autofree char *scenario =
        g_strdup_printf("<scenario duration='20s'>" HOSTS "<application file='%s'>" LOAD
                        "<set operator='*' cost='1ms'/></application></scenario>",
                        path);
    trial_sim(trial, scenario, NULL);
    g_assert_cmpfloat(trial_figure(trial, "tuples_offered"), >=, 60);
    g_assert_cmpfloat(trial_figure(trial, "tuples_pending"), ==, 0);
    if (facts->exports == 0)
        g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), >=, 60);
}

static void test_plan_not_ready(void)
{
    g_autoptr(Trial) trial = trial_new();
    const char *path = trial_shared(trial, "flink/rest_operator_jobdetails_not_ready.json");

    if (path != NULL)
        trial_refused(trial, "not_ready.json:1: the plan has no nodes yet", "graph", path, NULL);
}

static gboolean run_pair(Trial *trial, const char *first, const char *second, const char *load)
{
    const char *first_path = trial_shared(trial, first);
    const char *second_path = trial_shared(trial, second);

    if (first_path == NULL || second_path == NULL)
        return FALSE;

    g_autofree char *scenario = g_strdup_printf(
        "<scenario duration='1m'><application name='one' file='%s'>" LOAD
        "</application><application name='two' file='%s'>%s</application></scenario>",
        first_path, second_path, load);
    trial_sim(trial, scenario, NULL);
    return TRUE;
}

/* Each join gets its own job's 60 tuples and the other's; subscriptions pick one sector each. */
static void test_jobs_feed_each_other(void)
{
    g_autoptr(Trial) trial = trial_new();

    if (!run_pair(trial, "adl/v3_my.sample.Main.adl", "adl/v3_my.sample2.Main.adl", LOAD))
        return;
    g_assert_cmpfloat(tuples_into(trial, "one", "InnerJoin1"), ==, 120);
    g_assert_cmpfloat(tuples_into(trial, "two", "InnerJoin1"), ==, 120);
    g_assert_cmpfloat(tuples_into(trial, "two", "ScreenWriter2"), ==, 60);
    g_assert_cmpfloat(tuples_into(trial, "two", "ScreenWriter3"), ==, 60);
}

static void test_newer_pair(void)
{
    g_autoptr(Trial) trial = trial_new();

    if (!run_pair(trial, "adl/v42_apps.pubsub.Exporter.adl", "adl/v42_apps.pubsub.Importer.adl",
                  ""))
        return;
    g_assert_cmpfloat(tuples_into(trial, "two", "EntertainmentBargains"), ==, 60);
    g_assert_cmpfloat(tuples_into(trial, "two", "HealthCareBargains"), ==, 60);
    g_assert_cmpfloat(tuples_into(trial, "two", "TechBargains"), ==, 60);
}

static void test_pools_and_regions(void)
{
    g_autoptr(Trial) trial = trial_new();
    const char *pools = trial_shared(trial, "adl/v42_apps.hostpools.HostPools.adl");
    const char *regions = trial_shared(trial, "adl/v42_apps.parallel.Parallel.adl");

    if (pools == NULL || regions == NULL)
        return;
    trial_ok(trial, "graph", pools, "--json", NULL);
    trial_assert_says(trial->out, "\"pools\":3,*\"pool\":\"sink_hosts\"");
    trial_ok(trial, "graph", regions, "--json", "--set", "application.width1=2", "--set",
             "application.width2=3", "--set", "application.width3=4", NULL);
    trial_assert_says(trial->out, "\"Result.Region1\"*\"parallelism\":2*\"parallelism\":3*"
                                  "\"parallelism\":4");
}

#define PORT(from, port)                                                                           \
    "<port><connections><connection operIndex='" #from "' portIndex='" #port "' "                  \
    "portKind='output'/></connections></port>"
#define OPERATOR(index, name, inputs, rest)                                                        \
    "<primitiveOperInstance index='" #index "' name='" name "' definitionIndex='0'>"               \
    "<inputPorts>" inputs "</inputPorts>" rest "</primitiveOperInstance>"
#define FUSED(label) "<coLocation colocId='" label "'/>"

/* Written for this test, after IBM's schema: what the real files do not show. */
static void test_constraints_and_feedback(void)
{
    static const char *const parts[] = {
        "<applicationSet xmlns='http://www.ibm.com/xmlns/prod/streams/application/v4200'>"
        "<splApplication name='a::B'><hostpools><hostpool index='0' name='P' size='2' "
        "membershipMode='exclusive'/></hostpools><primitiveOperDefinitions>"
        "<primitiveOperDefinition index='0' kind='x::Op'/></primitiveOperDefinitions><composites>"
        "<compositeOperInstances><compositeOperInstance name='a::B' index='9'>",
        OPERATOR(0, "In", "", "<resources isolation='true'><exLocation exlocId='e'/></resources>"),
        OPERATOR(1, "Loop", PORT(0, 0) PORT(2, 1), "<partitions>" FUSED("f") "</partitions>"),
        OPERATOR(2, "Fork", PORT(1, 0), "<partitions>" FUSED("g") FUSED("f") "</partitions>"),
        OPERATOR(3, "Left", PORT(2, 0), "<resources><poolLocation poolIndex='0'/></resources>"),
        OPERATOR(4, "Right", PORT(2, 2), "<partitions>" FUSED("g") "</partitions>"),
        "</compositeOperInstance></compositeOperInstances></composites><parallelRegions>"
        "<parallelRegion><parallelOperator operIndex='3'><splitter kind='Hash'/></parallelOperator>"
        "<parallelWidth><width>3</width></parallelWidth></parallelRegion></parallelRegions>"
        "</splApplication></applicationSet>",
        NULL,
    };
    g_autoptr(Trial) trial = trial_new();
    g_autofree char *adl = g_strjoinv("\n", (char **)parts);

    trial_write(trial, "b.adl", adl);
    trial_ok(trial, "graph", "b.adl", NULL);
    trial_assert_says(trial->out, "edges 5,*In *ex-located e, isolated\n*Loop*PE g\n*Fork*PE g\n"
                                  "*Left * 3 *by key, pool P\n*Right*PE g\n");
    trial_assert_says(trial->err, "b.adl:3: the edge from 'Fork' back to 'Loop' carries no tuples");

    trial_sim(trial,
              "<scenario duration='1m'><hosts name='h' count='4'/><application file='b.adl'>" LOAD
              "<set operator='Fork' selectivity='0.5'/></application></scenario>",
              NULL);
    g_assert_cmpfloat(tuples_into(trial, "a::B", "Right"), ==, 15);
    g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), ==, 30);
}

/* Flink gives 200 replicas 512 key groups: the power of two at or above 300. */
static void test_plan_as_xml(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "p.json",
                "{\"nodes\": [{\"id\": 2, \"type\": \"Sum[2]\", \"parallelism\": \"200\", "
                "\"predecessors\": [{\"id\": 1, \"ship_strategy\": \"HASH\"}]}, "
                "{\"id\": 1, \"type\": \"Source: ${x}\", \"parallelism\": 3}]}");
    trial_ok(trial, "graph", "p.json", "--format", "xml", NULL);
    trial_assert_says(trial->out, "name=\"Sum_2\" type=\"Sum\" parallelism=\"200\" route=\"key\" "
                                  "key-groups=\"512\" kind=\"Sink\" input=\"/Source_x\"");

    trial_write(trial, "p.xml", trial->out);
    trial_ok(trial, "graph", "p.xml", "--json", NULL);
    trial_assert_says(trial->out, "{\"operators\":2,\"edges\":1,");
}

static void test_framed_plan(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "p.txt",
                "---- Execution Plan ----\n{\"nodes\": [{\"id\": 1},\n"
                "{\"id\": 2, \"predecessors\": [{\"id\": 1}]}]}\n----\n\nNo description.\n");
    trial_ok(trial, "graph", "p.txt", "--json", NULL);
    trial_assert_says(trial->out, "{\"operators\":2,\"edges\":1,");
}

static void test_compiled_plan(void)
{
    g_autoptr(Trial) trial = trial_new();
    g_autofree char *plan = g_strdelimit(
        g_strdup(
            "{'flinkVersion': '1.20', 'nodes': ["
            "{'id': 1, 'type': 'stream-exec-table-source-scan_1', 'description': "
            "'Scan(table=[a])'},"
            "{'id': 2, 'type': 'stream-exec-exchange_1', 'description': 'Exchange(hash[region])',"
            " 'inputProperties': [{'requiredDistribution': {'type': 'HASH', 'keys': [0]}}]},"
            "{'id': 3, 'type': 'stream-exec-group-aggregate_1', 'description': "
            "'Group(by=[region])'},"
            "{'id': 4, 'type': 'stream-exec-sink_1', 'description': 'Sink(table=[b])'}], 'edges': ["
            "{'source': 1, 'target': 2, 'shuffle': {'type': 'FORWARD'}},"
            "{'source': 2, 'target': 3, 'shuffle': {'type': 'FORWARD'}},"
            "{'source': 3, 'target': 4, 'shuffle': {'type': 'FORWARD'}}]}"),
        "'", '"');

    trial_write(trial, "p.json", plan);
    trial_ok(trial, "graph", "p.json", NULL);
    trial_assert_says(trial->out, "edges 3");
    g_assert_true(g_regex_match_simple("^ +Group .* by key$", trial->out, G_REGEX_MULTILINE, 0));
    g_assert_true(strstr(trial->out, "by key") == g_strrstr(trial->out, "by key"));
}

static void test_broken_plans(void)
{
    static const char *const cases[][2] = {
        {"{\"nodes\": [\n{\"id\": 1", "p.json:2: the JSON is cut off"},
        {"{\"nodes\":\n [1 2]}", "p.json:2:"},
        {"{\"errors\": [\"Not found\"]}", "no Flink plan"},
        {"{\"nodes\": [7]}", "has no id"},
        {"== Plan ==\n{\"nodes\":\n [1 2]}", "p.json:3:"},
        {"{\"nodes\": [{\"id\": 1}, {\"id\": 1}]}", "two nodes have one id"},
        {"{\"nodes\": [{\"id\": 1, \"predecessors\": [{\"id\": 5}]}]}", "node 5, which is not in"},
    };
    g_autoptr(Trial) trial = trial_new();

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        trial_write(trial, "p.json", cases[i][0]);
        trial_refused(trial, cases[i][1], "graph", "p.json", NULL);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(real_files); i++) {
        g_autofree char *name = g_strconcat("/imported/", real_files[i].file, NULL);

        g_test_add_data_func(name, &real_files[i], test_real_file);
    }
    g_test_add_func("/imported/plan-not-ready", test_plan_not_ready);
    g_test_add_func("/imported/jobs-feed-each-other", test_jobs_feed_each_other);
    g_test_add_func("/imported/newer-pair", test_newer_pair);
    g_test_add_func("/imported/pools-and-regions", test_pools_and_regions);
    g_test_add_func("/imported/constraints-and-feedback", test_constraints_and_feedback);
    g_test_add_func("/imported/plan-as-xml", test_plan_as_xml);
    g_test_add_func("/imported/framed-plan", test_framed_plan);
    g_test_add_func("/imported/compiled-plan", test_compiled_plan);
    g_test_add_func("/imported/broken-plans", test_broken_plans);
    return g_test_run();
}
