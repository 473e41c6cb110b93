/* What a scenario's elements, its files and the command line's options become. */
#include <glib/gstdio.h>

#include "base/quantity.h"
#include "tests/support/fixture.h"
#include "tests/support/trial.h"

#define SHOP                                                                                       \
    "<application name='Shop'><param name='n' default='2'/>"                                       \
    "<operator name='orders' kind='Source' rate='10/s'/>"                                          \
    "<operator name='price' kind='Work' input='orders' cost='1ms' parallelism='${n}'/>"            \
    "<operator name='out' kind='Sink' input='price'/></application>"

#define LIST(...) ((const char *[]){__VA_ARGS__, NULL})

static const OrcaSiteSpec *site_of(const Scenario *scenario)
{
    return &g_array_index(scenario->setup->sites, OrcaSiteSpec, 0);
}

static const OrcaOrchestratorSpec *orchestrator_of(const Scenario *scenario, guint index)
{
    return &g_array_index(site_of(scenario)->orchestrators, OrcaOrchestratorSpec, index);
}

static const OrcaVertex *vertex_of(const Scenario *scenario, const char *name)
{
    return fixture_vertex(scenario->graphs->pdata[0], name);
}

/* Also checks that the resolved text, far from the scenario's files, resolves to itself. */
static Scenario *load(Trial *trial, const char *xml, const ScenarioOptions *options)
{
    ScenarioOptions plain = fixture_options(NULL);
    g_autoptr(GError) error = NULL;

    if (xml != NULL)
        trial_write(trial, "s.xml", xml);

    Scenario *scenario =
        scenario_load(trial_path(trial, "s.xml"), options != NULL ? options : &plain, &error);
    g_assert_no_error(error);

    g_autoptr(Scenario) again =
        scenario_load_text(scenario->resolved, "/nowhere/x.xml", &plain, &error);
    g_assert_no_error(error);
    g_assert_cmpstr(again->resolved, ==, scenario->resolved);
    return scenario;
}

static void test_defaults(void)
{
    g_autoptr(Scenario) scenario =
        fixture_scenario("<scenario duration='1m'>" SHOP "</scenario>", NULL);
    const OrcaPlatform *platform = &site_of(scenario)->platform;

    g_assert_cmpstr(scenario->setup->name, ==, "test");
    g_assert_cmpint(platform->detection_ns, ==, 5 * NS_PER_S);
    g_assert_cmpint(platform->push_ns, ==, 3 * NS_PER_S);
    g_assert_cmpstr(orchestrator_of(scenario, 0)->policy, ==, "static");
    g_assert_cmpint(orchestrator_of(scenario, 0)->poll_ns, ==, 15 * NS_PER_S);
    g_assert_cmpint(scenario->setup->resolution_ns, ==, 15 * NS_PER_S);

    g_ptr_array_add(scenario->ideal, NULL);
    g_assert_cmpstrv(scenario->ideal->pdata, LIST("latency", "bandwidth", "pe-start", "rescale",
                                                  "hosts", "cost (orders, out)"));
}

static void test_world(void)
{
    g_autoptr(Scenario) scenario = fixture_scenario(
        "<scenario duration='2h' seed='18446744073709551615' objective='2s'>"
        "<faults><crash at='10m' operator='price'/>"
        "<slow-host every='exponential(1h)' for='5m' factor='3'/></faults>"
        "<hosts name='h' count='3' cores='8' slots='4' price='0.5/h' boot='1m' tags='a,b'/>"
        "<platform bandwidth='8Gbit/s' pause='job' restore='10MB/s' cold='30s' send-cost='2us'/>"
        "<event at='2m' name='late'/><event at='1m' name='early' value='7'/>"
        "<command name='c' run='echo \"a b\" c' duration='3s' status='4'/>"
        "<orchestrator policy='ds2' poll='5s'><param name='target' value='0.7'/></orchestrator>"
        "<orchestrator applications=''/><expect summary='latency_p99_s' max='500ms'/>" SHOP
        "</scenario>",
        NULL);
    const OrcaSetup *setup = scenario->setup;
    const OrcaHostSpec *host = &g_array_index(site_of(scenario)->hosts, OrcaHostSpec, 2);
    const OrcaPlatform *platform = &site_of(scenario)->platform;
    const OrcaFaultSpec *slow = &g_array_index(setup->faults, OrcaFaultSpec, 1);

    g_assert_cmpuint(setup->seed, ==, UINT64_MAX);
    g_assert_cmpint(setup->objective_ns, ==, 2 * NS_PER_S);
    g_assert_cmpstr(host->name, ==, "h3");
    g_assert_true(host->on_demand && host->slots == 4 && host->price_per_h == 0.5);
    g_assert_cmpstrv(host->tags, LIST("a", "b"));
    g_assert_cmpfloat(platform->bandwidth_bytes_per_s, ==, 1e9);
    g_assert_true(platform->pause == ORCA_PAUSE_JOB && !platform->failure_restarts_job);
    g_assert_true(platform->cold_factor == 2 && platform->send_cost_ns == 2000);
    g_assert_true(slow->kind == ORCA_FAULT_SLOW_HOST && slow->host == NULL && slow->factor == 3);
    g_assert_cmpstr(g_array_index(setup->user_events, OrcaUserEventSpec, 0).name, ==, "early");
    g_assert_cmpstrv(g_array_index(setup->externals, OrcaExternalSpec, 0).argv,
                     LIST("echo", "a b", "c"));
    g_assert_cmpstrv(orchestrator_of(scenario, 0)->params, LIST("target=0.7"));
    g_assert_cmpuint(orchestrator_of(scenario, 0)->applications->len, ==, 1);
    g_assert_cmpuint(orchestrator_of(scenario, 1)->applications->len, ==, 0);
    g_assert_cmpfloat(g_array_index(scenario->expectations, ScenarioExpectation, 0).max, ==, 0.5);
}

static void test_warnings(void)
{
    g_autoptr(Scenario) scenario = fixture_scenario(
        "<scenario duration='1m' warmup='1m'><application name='A'>\n"
        "<operator name='s' kind='Source' rate='1/s' selectivity='0.5'/>\n"
        "<operator name='t' kind='Split' input='s'/><operator name='o' kind='Sink' input='t'/>\n"
        "</application><faults><crash at='1h' operator='s'/></faults></scenario>",
        NULL);

    g_assert_cmpuint(scenario->warnings->len, ==, 4);
    trial_assert_says(scenario->warnings->pdata[0], "test.xml:2: 's' passes on every tuple");
    trial_assert_says(scenario->warnings->pdata[1], "test.xml:3: nothing reads 't:1'");
    trial_assert_says(scenario->warnings->pdata[2], "test.xml:1: the warm-up");
    trial_assert_says(scenario->warnings->pdata[3], "test.xml:4: *after the end");
}

static void test_files(void)
{
    g_autoptr(Trial) trial = trial_new();

    g_assert_cmpint(g_mkdir(trial_path(trial, "parts"), 0700), ==, 0);
    trial_write(trial, "parts/load.csv", "0,60\n60,120\n120,180\n");
    trial_write(trial, "parts/costs.txt", "seconds\n0.001\n\n3ms\n");
    trial_write(trial, "parts/shop.xml", SHOP);
    trial_write(trial, "parts/world.xml",
                "<scenario seed='9'><platform latency='1ms' rescale='5s'/>"
                "<trace name='load' file='load.csv' values='count'/>"
                "<application file='shop.xml'><param name='n' value='5'/>"
                "<set operator='orders' trace='load'/>"
                "<set operator='price' cost='empirical(costs.txt)'/></application></scenario>");

    g_autoptr(Scenario) scenario = load(
        trial, "<scenario><platform latency='2ms'/><include file='parts/world.xml'/></scenario>",
        NULL);
    const OrcaGraph *graph = scenario->graphs->pdata[0];

    g_assert_cmpuint(scenario->setup->seed, ==, 9);
    g_assert_cmpint(scenario->setup->duration_ns, ==, 180 * NS_PER_S);
    g_assert_cmpint(site_of(scenario)->platform.latency_ns, ==, 2000000);
    g_assert_cmpint(site_of(scenario)->platform.rescale_ns, ==, 5 * NS_PER_S);
    g_assert_cmpuint(graph->units[vertex_of(scenario, "price")->unit].parallelism, ==, 5);
    g_assert_cmpfloat_with_epsilon(vertex_of(scenario, "price")->load_cores, 2 * 0.002, 1e-12);
    g_assert_cmpuint(scenario->files->len, ==, 5);

    g_autoptr(OrcaNode) added = scenario_load_application(scenario, "parts/shop.xml", NULL);
    g_assert_cmpstr(orca_node_get(added, "name"), ==, "Shop");
}

static void test_empirical(void)
{
    static const char *const cases[][2] = {
        {"latency_ms\n12\n15\n3\n", ""},
        {"\"Latency (\u00b5s)\"\r\n\"12000\"\r\n15000\r\n3000", ""},
        {"# measured\n0.012\n15 ms\n3ms\n", ""},
        {"request;status;latency_ms\na;200;12,5\nb;200;14,5\nc;500;3\n", ""},
        {"latency_ms\nNaN\n12\n15\n3\n", ""},
        {"request,latency_ms\na,12\nb,15\nc,3\nTotal,30\n", ""},
        {"wait_ms,cost_ms\n9,12\n1,15\n4,3\n", ", cost_ms"},
    };
    g_autoptr(Trial) trial = trial_new();

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *xml =
            g_strdup_printf("<scenario duration='1m'><application name='A'><operator name='s' "
                            "kind='Source' rate='1/s'/>"
                            "<operator name='w' kind='Work' input='s' "
                            "cost='empirical(costs.csv%s)'/></application></scenario>",
                            cases[i][1]);

        trial_write(trial, "costs.csv", cases[i][0]);

        g_autoptr(Scenario) scenario = load(trial, xml, NULL);
        g_assert_cmpfloat_with_epsilon(vertex_of(scenario, "w")->load_cores, 0.01, 1e-12);
    }
}

static void test_include_cycle(void)
{
    g_autoptr(Trial) trial = trial_new();
    ScenarioOptions options = fixture_options(NULL);
    g_autoptr(GError) error = NULL;

    trial_write(trial, "a.xml", "<scenario><include file='b.xml'/></scenario>");
    trial_write(trial, "b.xml", "<scenario>\n\n<include file='a.xml'/></scenario>");
    g_assert_null(scenario_load(trial_path(trial, "a.xml"), &options, &error));
    fixture_assert_refused(error, "b.xml:3: *a.xml' includes itself");
}

static void test_options(void)
{
    g_autoptr(Trial) trial = trial_new();
    g_autofree char *trace = g_strconcat("price=", trial_path(trial, "load.csv"), NULL);
    ScenarioOptions options = fixture_options(NULL);

    trial_write(trial, "load.csv", "0,60\n60,120\n");
    options.seed = "7";
    options.duration = "30s";
    options.policy = "hpa";
    options.params = LIST("a=1");
    options.traces = LIST(trace);
    options.sets = LIST("price.cost=4ms", "price.scale=10", "Shop.orders.trace=price", "Shop.n=6",
                        "h.count=5", "platform.rescale=9s", "orchestrator.poll=1s", "crash.at=3s",
                        "orchestrator.scale-down.interval=0", "scenario.warmup=2s");

    g_autoptr(Scenario) scenario =
        load(trial,
             "<scenario duration='1h'><hosts name='h'/>" SHOP
             "<trace name='price' file='absent.csv' values='count'/>"
             "<orchestrator policy='ds2'><param name='target' value='1'/></orchestrator>"
             "<faults><crash at='1s' operator='out'/></faults></scenario>",
             &options);
    const OrcaGraph *graph = scenario->graphs->pdata[0];

    g_assert_true(scenario->setup->seed == 7 && scenario->setup->duration_ns == 30 * NS_PER_S);
    g_assert_cmpint(scenario->setup->warmup_ns, ==, 2 * NS_PER_S);
    g_assert_cmpstr(orchestrator_of(scenario, 0)->policy, ==, "hpa");
    g_assert_cmpstrv(orchestrator_of(scenario, 0)->params, LIST("a=1", "scale-down.interval=0"));
    g_assert_cmpint(orchestrator_of(scenario, 0)->poll_ns, ==, NS_PER_S);
    g_assert_cmpfloat_with_epsilon(vertex_of(scenario, "price")->load_cores, 15 * 0.004, 1e-12);
    g_assert_cmpuint(graph->units[vertex_of(scenario, "price")->unit].parallelism, ==, 6);
    g_assert_cmpuint(site_of(scenario)->hosts->len, ==, 5);
    g_assert_cmpint(site_of(scenario)->platform.rescale_ns, ==, 9 * NS_PER_S);
    g_assert_cmpint(g_array_index(scenario->setup->faults, OrcaFaultSpec, 0).at_ns, ==,
                    3 * NS_PER_S);
}

static void test_bad_options(void)
{
    static const char *const cases[][2] = {
        {"prise.cost=1ms", "--set prise.cost: *did you mean 'price'?"},
        {"price.csot=1ms", "--set price.csot: *did you mean 'cost'?"},
        {"price.cost=1", "--set price.cost: cost: '1' has no unit"},
        {"platform.latncy=1ms", "--set platform.latncy: *did you mean 'latency'?"},
        {"price=1", "NAME.ATTRIBUTE=VALUE"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        ScenarioOptions options = fixture_options(NULL);
        g_autoptr(GError) error = NULL;

        options.sets = LIST(cases[i][0]);
        g_assert_null(scenario_load_text("<scenario duration='1m'>" SHOP "</scenario>", "t.xml",
                                         &options, &error));
        fixture_assert_refused(error, cases[i][1]);
    }
}

static void test_calibration(void)
{
    g_autoptr(Trial) trial = trial_new();
    ScenarioOptions options = fixture_options(NULL);

    trial_write(trial, "c.xml",
                "<calibration><platform latency='7us'/><service name='db' capacity='3'/>"
                "<operator name='price' cost='5ms' selectivity='0.5' max-rate='90/s'/>"
                "<operator kind='Work' cost='8ms' contention='0.1'/>"
                "<operator name='gone' cost='1ms'/></calibration>");
    options.calibration = trial_path(trial, "c.xml");

    g_autoptr(Scenario) scenario = load(
        trial,
        "<scenario duration='1m'><platform latency='1ms'/><service name='db' capacity='9'/>" SHOP
        "</scenario>",
        &options);
    const OrcaVertex *price = vertex_of(scenario, "price");

    g_assert_true(price->cost.a == 5e6 && price->contention == 0.1);
    g_assert_cmpfloat(orca_params_get(price->params, "selectivity")->number, ==, 0.5);
    g_assert_cmpfloat(price->calibrated.max_rate_per_s, ==, 90);
    g_assert_cmpint(site_of(scenario)->platform.latency_ns, ==, 7000);
    g_assert_cmpuint(g_array_index(scenario->setup->services, OrcaServiceSpec, 0).capacity, ==, 3);
    trial_assert_says(scenario->warnings->pdata[0], "no operator 'gone' to calibrate");

    /* Placement is the same in every world, so it goes by the declared cost. */
    g_assert_cmpfloat_with_epsilon(price->load_cores, 10 * 0.001, 1e-12);
}

static void test_warns_of_missing_load(void)
{
    g_autoptr(Trial) trial = trial_new();
    g_autoptr(Scenario) scenario = load(
        trial,
        "<scenario duration='4m'><trace name='t' shape='ramp' base='1/s' peak='2/s' length='1m'/>"
        "<application name='A'><operator name='s' kind='Source' trace='t'/>"
        "<operator name='e' kind='Export' input='s' stream='quotes'/></application>"
        "<application name='B'><operator name='right' kind='Import' stream='quotes'/>"
        "<operator name='wrong' kind='Import' stream='qoutes'/>"
        "<operator name='out' kind='Sink' input='right wrong'/></application></scenario>",
        NULL);

    g_assert_cmpuint(scenario->warnings->len, ==, 2);
    trial_assert_says(scenario->warnings->pdata[0], "no Export in the scenario matches 'wrong'");
    trial_assert_says(scenario->warnings->pdata[1], "trace 't' ends 25% of the way");
}

static void test_event_log(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "log.csv",
                "time,user,tokens\n2024-01-01T00:00:00,a,10\n2024-01-01T00:00:01,b,30\n");

    g_autoptr(Scenario) scenario =
        load(trial,
             "<scenario><trace name='log' file='log.csv' values='events'/><application name='A'>"
             "<operator name='s' kind='Source' trace='log'/>"
             "<operator name='w' kind='Work' input='s' key='user' cost='field(tokens, 2ms)'/>"
             "</application></scenario>",
             NULL);
    const OrcaVertex *work = vertex_of(scenario, "w");

    g_assert_cmpstr(work->inputs[0].fields[work->cost_field].name, ==, "tokens");
    g_assert_cmpfloat(work->cost_field_ns, ==, 2e6);
    g_assert_cmpfloat_with_epsilon(work->cost.a, 40e6, 1e-3);
}

static void test_messy_files(void)
{
    static const char clean[] = "<scenario name='café' duration='1m'>" SHOP "</scenario>";
    static const char messy[] =
        "\r\n<?xml version='1.0' encoding='UTF-8'?>\r<!-- a title -->\r\n"
        "<Scenario xmlns:xsi='http://www.w3.org/2001/XMLSchema-instance' NAME = \" café \"\r\n"
        " xsi:noNamespaceSchemaLocation='scenario.xsd' Duration='1m\t'>\r\n" SHOP "</Scenario>\r\n";
    static const char *const encodings[] = {"UTF-8", "UTF-16", "UTF-16BE", "ISO-8859-1"};
    g_autoptr(Trial) trial = trial_new();
    g_autoptr(Scenario) expected = load(trial, clean, NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(encodings); i++) {
        gsize size = 0;
        g_autofree char *bytes = g_convert(messy, -1, encodings[i], "UTF-8", NULL, &size, NULL);

        g_assert_true(g_file_set_contents(trial_path(trial, "s.xml"), bytes, (gssize)size, NULL));

        g_autoptr(Scenario) scenario = load(trial, NULL, NULL);
        g_assert_cmpstr(scenario->resolved, ==, expected->resolved);
        g_assert_cmpint(scenario->root->line, ==, 4);
    }
}

static void test_descriptor(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "shop.xml", SHOP);
    trial_write(trial, "MyORCA.xml",
                "<orchestrator name='MyORCA' library='MyORCA.so'>"
                "<application name='Store' file='shop.xml'/></orchestrator>");

    g_autoptr(Scenario) scenario =
        load(trial,
             "<scenario duration='1m'><orchestrator file='MyORCA.xml'/>"
             "<application name='Store'><set operator='price' cost='6ms'/></application>" SHOP
             "</scenario>",
             NULL);
    const OrcaOrchestratorSpec *spec = orchestrator_of(scenario, 0);

    g_assert_cmpstr(spec->name, ==, "MyORCA");
    g_assert_cmpstr(spec->policy, ==, trial_path(trial, "MyORCA.so"));
    g_assert_cmpuint(spec->applications->len, ==, 1);
    g_assert_cmpstr(orca_node_get(spec->applications->pdata[0], "name"), ==, "Store");
    g_assert_cmpfloat(vertex_of(scenario, "price")->cost.a, ==, 6e6);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/loader/defaults", test_defaults);
    g_test_add_func("/loader/world", test_world);
    g_test_add_func("/loader/warnings", test_warnings);
    g_test_add_func("/loader/files", test_files);
    g_test_add_func("/loader/empirical", test_empirical);
    g_test_add_func("/loader/include-cycle", test_include_cycle);
    g_test_add_func("/loader/options", test_options);
    g_test_add_func("/loader/bad-options", test_bad_options);
    g_test_add_func("/loader/calibration", test_calibration);
    g_test_add_func("/loader/missing-load", test_warns_of_missing_load);
    g_test_add_func("/loader/event-log", test_event_log);
    g_test_add_func("/loader/messy-files", test_messy_files);
    g_test_add_func("/loader/descriptor", test_descriptor);
    return g_test_run();
}
