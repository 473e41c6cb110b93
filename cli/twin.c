/* `spyhop twin`: has a scenario made of a Flink job or a consumer, and shows it. */
#include <math.h>
#include <stdio.h>

#include "base/each.h"
#include "base/quantity.h"
#include "cli/launch.h"
#include "cli/output.h"
#include "cli/table.h"
#include "cli/twin_make.h"
#include "traces/timestamp.h"

static char *output;
static TwinSettings settings;

static const GOptionEntry options[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
     "Write the scenario here, and its loads beside it (twin.xml)", "FILE"},
    TEXT_OPTION("job", &settings.job, "Which application, if the run has several", "NAME"),
    TEXT_OPTION("plan", &settings.plan, "Without a run: Flink's reply to /jobs/ID", "FILE"),
    LIST_OPTION("metrics", &settings.exports,
                "Without a run: a reply of Prometheus's query_range; may be repeated", "FILE"),
    TEXT_OPTION("restart", &settings.restart, "How long the job stops for a rescale or a rebalance",
                "D"),
    TEXT_OPTION("config", &settings.config,
                "Give it Flink's autoscaler, with the job.autoscaler.* keys in this YAML file",
                "FILE"),
    TEXT_OPTION("prometheus", &settings.prometheus,
                "Read the history of a manifest's workload, or of --plan's job, here", "URL"),
    TEXT_OPTION("days", &settings.days, "Of history; 7 by default", "N"),
    TEXT_OPTION("from", &settings.from, "Or from this date", "DATE"),
    TEXT_OPTION("to", &settings.to, "To this date; now by default", "DATE"),
    TEXT_OPTION("step", &settings.step, "Between its samples; 30s by default", "D"),
    TEXT_OPTION("namespace", &settings.namespace, "Of the workload, if not the manifest's", "NAME"),
    TEXT_OPTION("group", &settings.group, "Its consumer group, if not the manifest's or its name",
                "NAME"),
    LIST_OPTION("query", &settings.queries, "Replace one of the queries; may be repeated",
                "NAME=PROMQL"),
    TEXT_OPTION("cost", &settings.cost, "The time that a consumer takes for a message", "D"),
    TEXT_OPTION("price", &settings.price, "Of a pod or a TaskManager, like 0.04/h", "PRICE"),
    TEXT_OPTION("slots", &settings.slots, "Of a TaskManager", "N"),
    TEXT_OPTION("boot", &settings.boot, "How long it takes to get a new TaskManager", "D"),
    PROMETHEUS_OPTIONS,
    {0},
};

/* With --prometheus, the argument is a manifest. */
static gboolean check_options(char **arguments, GError **error)
{
    if (settings.prometheus == NULL &&
        (settings.days || settings.from || settings.to || settings.step || settings.queries))
        return spyhop_bad_input(error, "twin: dates and queries need a server; add --prometheus");
    if (settings.prometheus != NULL &&
        (settings.exports || settings.job || (arguments[0] && (arguments[1] || settings.config)) ||
         (!settings.plan && !arguments[0])))
        return spyhop_bad_input(error,
                                "twin: with --prometheus give one manifest, or --plan, or both");
    return TRUE;
}

static void show_job(const OrcaNode *scenario)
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
}

static void show_consumer(const OrcaNode *scenario)
{
    static const char *const attributes[] = {"partitions", "cost",    "wait",
                                             "commit",     "request", "keys"};
    const OrcaNode *op =
        orca_node_child(orca_node_child(scenario, "application", NULL), "operator", NULL);

    printf("%s: pe-start %s", orca_node_get(op, "name"),
           orca_node_get(orca_node_child(scenario, "platform", NULL), "pe-start"));
    for (size_t i = 0; i < G_N_ELEMENTS(attributes); i++) {
        if (orca_node_get(op, attributes[i]) != NULL)
            printf(", %s %s", attributes[i], orca_node_get(op, attributes[i]));
    }
    printf("\n");
}

static void add_figure(Table *table, const char *name, double real, double twin)
{
    if (isnan(real))
        return;
    table_row(table, STYLE_PLAIN);
    table_cell(table, "%s", name);
    table_cell(table, "%.0f", real);
    table_cell(table, "%.0f", twin);
    if (real > 0)
        table_cell(table, "%+.1f%%", 100 * (twin / real - 1));
}

static void show_replay(const Twin *twin)
{
    const TwinReplay *replay = &twin->replay;
    g_autofree char *from = timestamp_format(llround(twin->from_s) * NS_PER_S);
    g_autofree char *length = quantity_format_roughly(twin->length_s);
    g_autoptr(Table) table = table_new("lrrr");

    printf("\nReplayed for %s from %s, %s:\n", length, from,
           twin->repeats_rescales ? "with the rescales that there were" : "under its autoscaler");
    table_headings(table, "", "history", "twin", "error", NULL);
    add_figure(table, "replica-seconds", replay->history.replica_seconds,
               replay->twin.replica_seconds);
    add_figure(table, "peak lag", replay->history.peak_lag, replay->twin.peak_lag);
    table_print(table);
    printf("\n");
}

static void show(const Twin *twin, const char *path)
{
    if (twin->is_of_flink)
        show_job(twin->scenario);
    else
        show_consumer(twin->scenario);
    if (!isnan(twin->replay.twin.replica_seconds))
        show_replay(twin);
    FOR_EACH_CHILD (note, orca_node_child(twin->scenario, "application", NULL), "note")
        style_print(STYLE_WARNING, "Warning: %s\n", note->text);
    FOR_EACH (const char, warning, twin->warnings)
        style_print(STYLE_WARNING, "Warning: %s\n", warning);
    printf("Try it with: spyhop sim %s --engine flow%s\n", path,
           orca_node_child(twin->scenario, "orchestrator", NULL) == NULL ? " --policy ds2" : "");
}

static Status make_twin(char **arguments, GError **error)
{
    const char *path = output != NULL ? output : "twin.xml";

    if (!check_options(arguments, error))
        return STATUS_BAD_INPUT;

    g_autoptr(Twin) twin = settings.prometheus != NULL && arguments[0] != NULL
                               ? twin_of_manifest(arguments[0], &settings, path, error)
                               : twin_of_flink_job(arguments, &settings, path, error);
    if (twin == NULL)
        return STATUS_BAD_INPUT;
    show(twin, path);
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
    .run = make_twin,
};
