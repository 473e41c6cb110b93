/* `spyhop twin`: makes a scenario of a Flink job. */
#include "experiment/twin/twin.h"

#include <stdio.h>

#include "base/quantity.h"
#include "cli/launch.h"
#include "cli/output.h"
#include "cli/table.h"
#include "connect/flink/keys.h"

#define MAX_RESTART_NS (86400 * NS_PER_S)

static char *output;
static char *job;
static char *plan;
static char **exports;
static char *restart;
static char *config;

static const GOptionEntry options[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
     "Write the scenario here, and its loads beside it (twin.xml)", "FILE"},
    TEXT_OPTION("job", &job, "Which application, if the run has several", "NAME"),
    TEXT_OPTION("plan", &plan, "Without a run: Flink's reply to /jobs/ID", "FILE"),
    LIST_OPTION("metrics", &exports,
                "Without a run: a reply of Prometheus's query_range; may be repeated", "FILE"),
    TEXT_OPTION("restart", &restart, "How long the job stops for a rescale", "D"),
    TEXT_OPTION("config", &config,
                "Give it Flink's autoscaler, with the job.autoscaler.* keys in this YAML file",
                "FILE"),
    {0},
};

static Observed *observe(char **arguments, GError **error)
{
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

static gboolean read_restart(Observed *observed, GError **error)
{
    int64_t ns = 0;

    if (restart == NULL) {
        twin_settle_restart(observed);
        return TRUE;
    }
    if (!command_parse_duration("--restart", restart, &ns, error))
        return FALSE;
    observed->restart_s = ns_to_seconds(ns);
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
    g_autoptr(Observed) observed = observe(arguments, error);

    if (observed == NULL || !read_restart(observed, error) ||
        (config != NULL &&
         (orchestrator = flink_keys_read(config, NULL, warnings, error)) == NULL) ||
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
    .usage = "[DB [RUN]]",
    .summary = "Make a scenario of a Flink job, from a run that watched it or from Prometheus",
    .details = "The scenario has the job's graph, costs, selectivities, skew and load. What could "
               "not be measured is named, here and in every run of it.\n\nExamples:\n"
               "  spyhop twin results.db last -o shop.xml\n"
               "  spyhop twin --plan job.json --metrics peak.json --restart 40s -o peak.xml\n",
    .max_arguments = 2,
    .options = options,
    .shared_options = {output_options, trust_options},
    .run = twin,
};
