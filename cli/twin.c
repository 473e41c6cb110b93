/* `spyhop twin`: makes a scenario of a Flink job, or has one made of a consumer. */
#include "experiment/twin/twin.h"

#include <stdio.h>

#include "base/folder.h"
#include "base/quantity.h"
#include "cli/launch.h"
#include "cli/output.h"
#include "cli/table.h"
#include "cli/twin_consumer.h"
#include "connect/flink/keys.h"

#define MAX_RESTART_NS (86400 * NS_PER_S)

static char *output;
static char *job;
static char *plan;
static char **exports;
static char *restart;
static char *config;
static HistorySettings history;

static const GOptionEntry options[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
     "Write the scenario here, and its loads beside it (twin.xml)", "FILE"},
    TEXT_OPTION("job", &job, "Which application, if the run has several", "NAME"),
    TEXT_OPTION("plan", &plan, "Without a run: Flink's reply to /jobs/ID", "FILE"),
    LIST_OPTION("metrics", &exports,
                "Without a run: a reply of Prometheus's query_range; may be repeated", "FILE"),
    TEXT_OPTION("restart", &restart, "How long the job stops for a rescale or a rebalance", "D"),
    TEXT_OPTION("config", &config,
                "Give it Flink's autoscaler, with the job.autoscaler.* keys in this YAML file",
                "FILE"),
    TEXT_OPTION("prometheus", &history.prometheus,
                "Read the history of a manifest's workload, or of --plan's job, here", "URL"),
    TEXT_OPTION("days", &history.days, "Of history; 7 by default", "N"),
    TEXT_OPTION("from", &history.from, "Or from this date", "DATE"),
    TEXT_OPTION("to", &history.to, "To this date; now by default", "DATE"),
    TEXT_OPTION("step", &history.step, "Between its samples; 30s by default", "D"),
    TEXT_OPTION("namespace", &history.namespace, "Of the workload, if not the manifest's", "NAME"),
    TEXT_OPTION("group", &history.group, "Its consumer group, if not the manifest's or its name",
                "NAME"),
    LIST_OPTION("query", &history.queries, "Replace one of the queries; may be repeated",
                "NAME=PROMQL"),
    TEXT_OPTION("cost", &history.cost, "The time that a consumer takes for a message", "D"),
    TEXT_OPTION("price", &history.price, "Of a consumer's pod, like 0.04/h", "PRICE"),
    PROMETHEUS_OPTIONS,
    {0},
};

static gboolean save_flink_history(const char *path, GError **error)
{
    const char *given = history.queries != NULL ? history.queries[0] : NULL;
    PrometheusRange range = {0};

    if (given != NULL && (!g_str_has_prefix(given, "metrics=") || history.queries[1] != NULL))
        return spyhop_bad_input(error, "--query: a Flink job has only one; write metrics=PROMQL");

    g_autofree char *query =
        given != NULL ? g_strdup(strchr(given, '=') + 1) : twin_query_of_plan(plan, error);
    HttpClient *http = query != NULL && twin_parse_range(&history, &range, error)
                           ? command_connect_prometheus(history.prometheus, error)
                           : NULL;
    g_autoptr(GPtrArray) series = http != NULL ? prometheus_fetch(http, query, range, error) : NULL;
    g_clear_pointer(&http, http_free);
    if (series == NULL)
        return FALSE;
    if (series->len == 0)
        return spyhop_bad_input(
            error, "--prometheus: %s gives no series in that time; give --query metrics=PROMQL",
            query);

    g_autofree char *text = prometheus_format_json(series);
    return g_file_set_contents(path, text, -1, error);
}

static Observed *observe_in_prometheus(GError **error)
{
    g_autofree char *folder = g_dir_make_tmp("spyhop-twin-XXXXXX", error);
    if (folder == NULL)
        return NULL;

    g_autofree char *path = g_build_filename(folder, "history.json", NULL);
    Observed *observed = save_flink_history(path, error)
                             ? observed_in_exports(plan, (char *[]){path, NULL}, error)
                             : NULL;
    folder_remove(folder);
    return observed;
}

/* With --prometheus, the argument is a manifest. */
static gboolean check_options(char **arguments, GError **error)
{
    gboolean is_consumer = history.prometheus != NULL && plan == NULL;

    if (history.prometheus == NULL &&
        (history.days || history.from || history.to || history.step || history.queries))
        return spyhop_bad_input(error, "twin: dates and queries need a server; add --prometheus");
    if (!is_consumer && (history.namespace || history.group || history.cost || history.price))
        return spyhop_bad_input(
            error, "twin: --namespace, --group, --cost and --price are for a consumer; give "
                   "its manifest and --prometheus, or leave them out");
    if (history.prometheus != NULL &&
        (exports || job || (arguments[0] && (arguments[1] || config)) ||
         (is_consumer && !arguments[0])))
        return spyhop_bad_input(error,
                                "twin: with --prometheus give one manifest, or --plan, or both");
    return TRUE;
}

static Observed *observe(char **arguments, GError **error)
{
    if (history.prometheus != NULL)
        return observe_in_prometheus(error);
    if (arguments[0] == NULL && plan != NULL && exports != NULL)
        return observed_in_exports(plan, exports, error);
    if (arguments[0] == NULL || plan != NULL || exports != NULL) {
        spyhop_bad_input(error,
                         "twin: give a database with a run on Flink, or else both --plan and "
                         "--metrics");
        return NULL;
    }

    g_autoptr(Store) store = store_open(arguments[0], STORE_EXISTING, error);
    g_autoptr(Run) run =
        store != NULL ? run_find(store, arguments[1] != NULL ? arguments[1] : "last", error) : NULL;
    return run != NULL ? observed_in_run(store, run, job, command_trust_need(TRUST_TO_READ), error)
                       : NULL;
}

/* NaN unless it is given. */
static gboolean read_restart(double *restart_s, GError **error)
{
    int64_t ns = 0;

    if (!command_parse_duration("--restart", restart, &ns, error))
        return FALSE;
    *restart_s = restart != NULL ? ns_to_seconds(ns) : NAN;
    return ns <= MAX_RESTART_NS ||
           spyhop_bad_input(error, "--restart: '%s' is over a day; give a shorter time", restart);
}

static gboolean write_files(const GPtrArray *files, GError **error)
{
    for (guint i = 0; i < files->len; i += 2) {
        if (!output_check(files->pdata[i], OUTPUT_NEW, NULL, error))
            return FALSE;
    }
    for (guint i = 0; i < files->len; i += 2) {
        if (!output_save(files->pdata[i], OUTPUT_NEW, NULL, files->pdata[i + 1], error))
            return FALSE;
    }
    return TRUE;
}

static void show(const OrcaNode *scenario, const char *path, const GPtrArray *gaps,
                 const GPtrArray *warnings)
{
    static const char *const columns[] = {"name",       "parallelism", "cost", "selectivity",
                                          "key-groups", "partitions",  "keys"};
    const OrcaNode *application = orca_node_child(scenario, "application", NULL);
    g_autoptr(Table) table = table_new("lrrrrrl");

    table_row(table, STYLE_HEADING);
    for (size_t k = 0; k < G_N_ELEMENTS(columns); k++)
        table_cell(table, "%s", columns[k]);
    FOR_EACH_CHILD (op, application, "operator") {
        table_row(table, STYLE_PLAIN);
        for (size_t k = 0; k < G_N_ELEMENTS(columns); k++) {
            const char *value = orca_node_get(op, columns[k]);
            table_cell(table, "%s", value != NULL ? value : "");
        }
    }
    table_print(table);
    printf("\nA rescale stops the job for %s.\n",
           orca_node_get(orca_node_child(scenario, "platform", NULL), "rescale"));
    for (guint i = 0; i < gaps->len; i++)
        style_print(STYLE_WARNING, "Warning: %s\n", (const char *)gaps->pdata[i]);
    for (guint i = 0; i < warnings->len; i++)
        style_print(STYLE_WARNING, "Warning: %s\n", (const char *)warnings->pdata[i]);
    printf("Try it with: spyhop sim %s --engine flow --policy ds2\n", path);
}

static Status twin(char **arguments, GError **error)
{
    const char *path = output != NULL ? output : "twin.xml";
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(OrcaNode) orchestrator = NULL;
    const char *settings =
        history.prometheus != NULL && arguments[0] != NULL ? arguments[0] : config;
    double restart_s = NAN;

    if (!check_options(arguments, error) || !read_restart(&restart_s, error))
        return STATUS_BAD_INPUT;
    if (history.prometheus != NULL && plan == NULL)
        return twin_consumer(arguments[0], &history, restart_s, path, error);

    g_autoptr(Observed) observed = observe(arguments, error);
    if (observed == NULL)
        return STATUS_BAD_INPUT;
    if (isnan(restart_s))
        twin_settle_restart(observed);
    else
        observed->restart_s = restart_s;
    if ((settings != NULL &&
         (orchestrator = flink_keys_read(settings, NULL, warnings, error)) == NULL) ||
        !twin_loads(observed, path, names, files, error))
        return STATUS_BAD_INPUT;

    g_autoptr(OrcaNode) scenario = twin_fit(observed, (char *const *)names->pdata);
    if (orchestrator != NULL)
        orca_node_append(scenario, g_steal_pointer(&orchestrator));
    g_ptr_array_add(files, g_strdup(path));
    g_ptr_array_add(files, scenario_format(scenario));
    if (!write_files(files, error))
        return STATUS_BAD_INPUT;
    show(scenario, path, observed->gaps, warnings);
    return STATUS_DONE;
}

const Command twin_command = {
    .name = "twin",
    .usage = "[DB [RUN] | MANIFEST]",
    .summary = "Make a scenario of a Flink job or a Kafka consumer, from a run or from Prometheus",
    .details = "The scenario has the job's graph, costs, selectivities, skew and load. What could "
               "not be measured is named, here and in every run of it.\n\nExamples:\n"
               "  spyhop twin results.db last -o shop.xml\n"
               "  spyhop twin --plan job.json --metrics peak.json --restart 40s -o peak.xml\n"
               "  spyhop twin scaledobject.yaml --prometheus http://localhost:9090 --days 14\n",
    .max_arguments = 2,
    .options = options,
    .shared_options = {output_options, trust_options},
    .run = twin,
};
