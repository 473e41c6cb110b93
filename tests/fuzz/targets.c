/* The targets that read text. What a parser refuses must be bad input, and what it accepts must be
 * sound. */
#include "tests/fuzz/targets.h"

#include "analysis/tolerance.h"
#include "base/distribution.h"
#include "base/each.h"
#include "connect/flink/keys.h"
#include "connect/kubernetes/state.h"
#include "experiment/launch.h"
#include "experiment/sweep/grid.h"
#include "experiment/twin/twin.h"
#include "orca/model/expression.h"
#include "orca/model/fields.h"
#include "plugins/policy.h"
#include "plugins/rules/rules.h"
#include "runtime/federation/peers.h"
#include "runtime/wire/keys.h"
#include "scenarios/manifest/manifest.h"
#include "tests/traces/sample.h"
#include "traces/arrivals.h"
#include "traces/durations.h"
#include "traces/outages.h"

#include <gio/gio.h>

#define CORPUS SOURCE_ROOT "/tests/fuzz/corpus"

static void check_refusal(const void *result, GError **error)
{
    if (result == NULL)
        g_assert_error(*error, SPYHOP_ERROR, SPYHOP_ERROR_INPUT);
    g_clear_error(error);
}

static void check_load(const Trace *trace)
{
    TraceStep previous = {0};
    TraceStep step;
    Arrivals cursor;

    for (uint64_t i = 0; trace_step(trace, i, &step); i++, previous = step)
        g_assert_true(step.start_ns == previous.end_ns && step.end_ns > step.start_ns &&
                      step.tuples >= 0);
    g_assert_cmpint(previous.end_ns, ==, trace_length_ns(trace));

    arrivals_init(&cursor, &(ArrivalPlan){.trace = trace}, 0, 1);
    for (; cursor.offset < 50 && cursor.due_ns != NEVER_NS; arrivals_advance(&cursor))
        g_assert_true(cursor.due_ns >= 0 && cursor.due_ns < previous.end_ns);
}

static void fuzz_traces(const char *data, size_t size)
{
    const char *path = sample_file(data, (gssize)size);
    const char *values = WORDS("count", "rate", "counter", "events")[size % 4];
    GError *error = NULL;
    g_autoptr(Trace) trace = trace_inspect(WORDS("file", path, "values", values), "fuzz:1", &error);
    g_autoptr(FailureTrace) failures = failure_trace_inspect(WORDS("file", path), "fuzz:1", NULL);
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    G_GNUC_UNUSED g_autoptr(GArray) durations = durations_read(path, NULL, "fuzz:1", notes, NULL);

    check_refusal(trace, &error);
    if (trace != NULL)
        check_load(trace);
    if (failures != NULL) {
        Fit between;
        Fit repair;

        g_array_unref(failure_trace_outages(failures, WORDS("a", "b", "c"), 1, NEVER_NS));
        failure_trace_fit(failures, &between, &repair);
    }
}

/* What one attribute or option can hold. */
static void fuzz_values(const char *text, G_GNUC_UNUSED size_t size)
{
    static const OrcaField fields[] = {{"price", ORCA_FIELD_REAL, 0}, {0}};
    const struct {
        OrcaTuple head;
        OrcaSlot price;
    } tuple = {{.length = sizeof tuple}, {.real = 1.5}};
    g_autoptr(GArray) axes = axes_new();
    G_GNUC_UNUSED g_autoptr(GArray) tolerances =
        tolerances_parse((char *[]){(char *)text, NULL}, NULL);
    OrcaConditions conditions = {0};
    const char *problem;
    OrcaCondition *condition = orca_conditions_add(&conditions, text, fields, &problem);
    Distribution distribution = {0};
    OrcaSchema schema = {0};
    double number = 0;
    int64_t ns = 0;

    if (condition != NULL)
        orca_condition_test(condition, &tuple.head);
    orca_conditions_clear(&conditions);

    if (distribution_parse(text, &distribution, NULL)) {
        g_autofree char *printed = distribution_format(&distribution);

        distribution_clear(&distribution);
        g_assert_true(distribution_parse(printed, &distribution, NULL));
        distribution_clear(&distribution);
    }
    g_assert_true(!quantity_parse_number(text, &number, NULL) || isfinite(number));
    g_assert_true(!quantity_parse_rate(text, &number, NULL) || isfinite(number));
    g_assert_true(!quantity_parse_bytes(text, &number, NULL) || isfinite(number));
    g_assert_true(!quantity_parse_bandwidth(text, &number, NULL) || isfinite(number));
    g_assert_true(!quantity_parse_duration(text, &ns, NULL) || ns >= 0);
    g_assert_true(!flink_parse_duration(text, &ns) || ns >= 0);
    keys_parse(text, &(Keys){0}, NULL);
    axis_add(axes, "--param", text, NULL);
    orca_schema_parse(&schema, text, NULL);
    g_free(schema.fields);
}

static const OrcaOperatorKind *const *find_shipped_kinds(const char *path, void *data,
                                                         GError **error)
{
    if (path == NULL)
        return launch_find_kinds(path, data, error);
    spyhop_bad_input(error, "%s: no plugin is loaded here", path);
    return NULL;
}

static void compile_rules(const OrcaNode *node)
{
    void *rules =
        strcmp(node->element, "rules") == 0 ? rules_compile(node, &(OrcaPolicy){0}, NULL) : NULL;

    g_clear_pointer(&rules, rule_set_free);
    FOR_EACH (const OrcaNode, child, node->children)
        compile_rules(child);
}

static void fuzz_scenarios(const char *xml, G_GNUC_UNUSED size_t size)
{
    ScenarioOptions options = {.find_kinds = find_shipped_kinds};
    GError *error = NULL;
    g_autoptr(Scenario) scenario =
        scenario_load_text(xml, SOURCE_ROOT "/scenarios/fuzz.xml", &options, &error);

    check_refusal(scenario, &error);
    if (scenario != NULL)
        compile_rules(scenario->root);
}

static void add_files(GPtrArray *seeds, const char *folder, const char *suffix)
{
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);

    for (const char *name; files != NULL && (name = g_dir_read_name(files)) != NULL;) {
        g_autoptr(GFile) file = g_file_new_build_filename(folder, name, NULL);

        if (g_str_has_suffix(name, suffix))
            g_ptr_array_add(seeds, g_file_load_bytes(file, NULL, NULL, NULL));
    }
}

static void add_shipped_scenarios(GPtrArray *seeds)
{
    add_files(seeds, SOURCE_ROOT "/scenarios", ".xml");
}

static void add_values(GPtrArray *seeds)
{
    static const char *const values[] = {
        "1h30m",
        "2.5k/s",
        "64 KiB",
        "1 Gbit/s",
        "PT1H30M",
        "lognormal(1ms, 0.5)",
        "uniform(1ms,3ms)",
        "field(size,1ms,3)",
        "zipf(1000, 1.1)",
        "symbol:text,price:real",
        "target=0.5,0.6..0.9/0.1,1s..1m",
        "latency_mean_s=10%",
        "not (price * 2 > 1e3 || key % 7 in [1, 2]) && 'a' != \"b\"",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        g_ptr_array_add(seeds, g_bytes_new_static(values[i], strlen(values[i])));
}

/* Other systems' descriptions of a job: Flink's plans, IBM's ADL, and Prometheus's samples. */
static void fuzz_graphs(const char *data, size_t size)
{
    const char *path = sample_file(data, (gssize)size);
    ScenarioOptions options = {.find_kinds = find_shipped_kinds};
    GError *error = NULL;
    g_autoptr(Scenario) scenario = scenario_load_graphs(path, &options, &error);

    check_refusal(scenario, &error);
    if (strstr(data, "values") == NULL)
        return;

    g_autoptr(Observed) observed =
        observed_in_exports(CORPUS "/graphs/job.json", (char *[]){(char *)path, NULL}, &error);
    check_refusal(observed, &error);
    if (observed == NULL)
        return;

    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    twin_settle(observed);
    if (!twin_loads(observed, "twin.xml", names, files, NULL))
        return;
    orca_node_free(twin_fit(observed, (char **)names->pdata));
    orca_node_free(twin_rescales(observed, &(double){0}));
}

/* Files of settings: Flink's, a federation's peers, and keys. */
static void fuzz_settings(const char *text, size_t size)
{
    static Scenario *federation;
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    GError *error = NULL;

    if (federation == NULL)
        federation = scenario_load(SOURCE_ROOT "/scenarios/federation.xml",
                                   &(ScenarioOptions){.find_kinds = find_shipped_kinds}, NULL);

    g_autoptr(OrcaNode) keys =
        flink_keys_read(sample_file(text, (gssize)size), NULL, warnings, &error);
    check_refusal(keys, &error);
    g_autoptr(GArray) peers = peers_parse(text, "fuzz", federation->setup, &error);
    check_refusal(peers, &error);
    g_autoptr(Keyring) keyring = keyring_parse(text, "fuzz", &error);
    check_refusal(keyring, &error);
}

/* A manifest, and then its params, such as cron expressions, in the policy that it stands for. */
static void fuzz_manifests(const char *text, G_GNUC_UNUSED size_t size)
{
    GError *error = NULL;
    g_autoptr(Manifest) manifest = manifest_read(text, "fuzz.yaml", NULL, NULL, &error);

    check_refusal(manifest, &error);
    if (manifest == NULL)
        return;

    g_autoptr(Policy) policy = policy_load(manifest->policy, NULL);
    g_autoptr(GPtrArray) given = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH_VALUE (const ManifestParam, param, manifest->params)
        g_ptr_array_add(given, g_strjoin("=", param->name, param->value, NULL));
    g_ptr_array_add(given, NULL);
    if (!policy_bind(policy, (const char *const *)given->pdata, NULL, &error))
        check_refusal(NULL, &error);
}

/* A kubeconfig, or what the API server and Prometheus reply. No plugin is run. */
static void fuzz_clusters(const char *text, size_t size)
{
    GError *error = NULL;
    g_autoptr(Kubeconfig) config = kubeconfig_read(sample_file(text, (gssize)size), NULL, &error);
    g_autoptr(JsonNode) reply = json_parse_text(text, "fuzz", NULL);
    ConsumerGroup *group = consumer_group_new("g");

    check_refusal(config, &error);
    g_array_unref(pods_parse(json_member(reply, "items")));
    g_assert_cmpuint(replicas_in_scale(reply), <=, MAX_REPLICAS);
    consumer_group_take(group, reply, 15, 1000);
    g_assert_false(group->lag < 0 || group->arrived_per_s < 0);
    consumer_group_free(group);
}

static void add_manifests(GPtrArray *seeds)
{
    add_files(seeds, SOURCE_ROOT "/tests/policies/manifests", ".yaml");
}

static void add_keyring(GPtrArray *seeds)
{
    g_autoptr(Keyring) keyring = keyring_new();
    char *text = keyring_format(keyring);

    g_ptr_array_add(seeds, g_bytes_new_take(text, strlen(text)));
}

const FuzzTarget fuzz_targets[] = {
    {"traces", fuzz_traces, NULL},
    {"rows", fuzz_rows, NULL},
    {"values", fuzz_values, add_values},
    {"scenarios", fuzz_scenarios, add_shipped_scenarios},
    {"graphs", fuzz_graphs, NULL},
    {"settings", fuzz_settings, add_keyring},
    {"manifests", fuzz_manifests, add_manifests},
    {"clusters", fuzz_clusters, NULL},
    {"frames", fuzz_frames, fuzz_add_frames},
    {0},
};

GPtrArray *fuzz_seeds(const FuzzTarget *target)
{
    GPtrArray *seeds = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_autofree char *folder = g_build_filename(CORPUS, target->name, NULL);

    add_files(seeds, folder, "");
    if (target->add_seeds != NULL)
        target->add_seeds(seeds);
    g_assert_cmpuint(seeds->len, >, 0);
    return seeds;
}
