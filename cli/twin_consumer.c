/* Makes, replays, saves and shows the twin of a consumer. */
#include "cli/twin_consumer.h"

#include <math.h>
#include <stdio.h>

#include "base/each.h"
#include "base/quantity.h"
#include "cli/output.h"
#include "cli/table.h"
#include "experiment/twin/consumer.h"
#include "scenarios/loader/scenario.h"
#include "traces/input.h"
#include "traces/timestamp.h"

#define DEFAULT_DAYS 7
#define MAX_DAYS 3660
#define DEFAULT_STEP_NS (30 * NS_PER_S)
#define MAX_MANIFEST_BYTES ((size_t)16 << 20)

gboolean twin_parse_range(const HistorySettings *settings, PrometheusRange *range, GError **error)
{
    RangeSettings typed = {settings->from ? settings->from : "1970-01-01",
                           settings->to ? settings->to : "now", .step = settings->step};
    guint days = DEFAULT_DAYS;

    range->step_ns = DEFAULT_STEP_NS;
    if (settings->from != NULL && settings->days != NULL)
        return spyhop_bad_input(error, "--days: --from says when it begins; leave one out");
    if (!command_parse_uint("--days", settings->days, MAX_DAYS, &days, error) ||
        !command_parse_range(typed, range, error))
        return FALSE;
    if (settings->from == NULL)
        range->from_ns = range->to_ns - days * (86400 * NS_PER_S);
    return TRUE;
}

static gboolean parse_facts(const HistorySettings *settings, ConsumerFacts *facts, GError **error)
{
    g_autofree char *price = g_strdup(settings->price);
    int64_t cost_ns = 0;

    if (!command_parse_duration("--cost", settings->cost, &cost_ns, error))
        return FALSE;
    facts->message_s = settings->cost != NULL ? ns_to_seconds(cost_ns) : NAN;
    if (price != NULL && g_str_has_suffix(price, "/h"))
        price[strlen(price) - 2] = '\0';
    return price == NULL ||
           (quantity_parse_number(price, &facts->price, NULL) && facts->price >= 0) ||
           spyhop_bad_input(error, "--price: '%s' is no price; write it like 0.04/h",
                            settings->price);
}

/* `typed` is FILE or FILE#NAME. */
static Manifest *read_manifest(const char *typed, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(typed, g_file_test(typed, G_FILE_TEST_EXISTS) ? "\n" : "#", 2);
    g_autoptr(Input) input = input_open(parts[0] != NULL ? parts[0] : "", error);
    g_autofree char *text = input != NULL ? input_rest(input, MAX_MANIFEST_BYTES, error) : NULL;
    g_autoptr(Manifest) manifest =
        text != NULL ? manifest_read(text, parts[0], parts[1], NULL, error) : NULL;

    if (manifest == NULL || !g_str_equal(manifest->policy, "flink-autoscaler"))
        return g_steal_pointer(&manifest);
    spyhop_bad_input(error, "%s: a Flink job's graph is not in its manifest; add --plan", typed);
    return NULL;
}

/* Beside the twin, the two can be moved together. */
static char *path_from(const char *twin, const char *manifest)
{
    g_autofree char *whole = g_canonicalize_filename(manifest, NULL);
    g_autofree char *whole_twin = g_canonicalize_filename(twin, NULL);
    g_autofree char *folder = g_path_get_dirname(whole);
    g_autofree char *twin_folder = g_path_get_dirname(whole_twin);

    return g_str_equal(folder, twin_folder) ? g_path_get_basename(whole) : g_steal_pointer(&whole);
}

static void add_figure(Table *table, const char *name, double real, double twin)
{
    table_row(table, STYLE_PLAIN);
    table_cell(table, "%s", name);
    table_cell(table, "%.0f", real);
    table_cell(table, "%.0f", twin);
    if (real > 0)
        table_cell(table, "%+.1f%%", 100 * (twin / real - 1));
}

static void show(const OrcaNode *scenario, const char *path, const ConsumerHistory *history,
                 ConsumerFigures twin, ConsumerFigures real)
{
    static const char *const attributes[] = {"partitions", "cost",    "wait",
                                             "commit",     "request", "keys"};
    const OrcaNode *application = orca_node_child(scenario, "application", NULL);
    const OrcaNode *op = orca_node_child(application, "operator", NULL);
    g_autofree char *from = timestamp_format(llround(history->from_s) * NS_PER_S);
    g_autofree char *length = quantity_format_roughly((history->count - 1) * history->step_s);
    g_autoptr(Table) table = table_new("lrrr");

    printf("%s, for %s from %s: pe-start %s", history->name, length, from,
           orca_node_get(orca_node_child(scenario, "platform", NULL), "pe-start"));
    for (size_t i = 0; i < G_N_ELEMENTS(attributes); i++) {
        if (orca_node_get(op, attributes[i]) != NULL)
            printf(", %s %s", attributes[i], orca_node_get(op, attributes[i]));
    }
    printf("\n\n");
    table_row(table, STYLE_HEADING);
    for (const char *const *heading =
             (const char *[]){"replayed", "history", "twin", "error", NULL};
         *heading; heading++)
        table_cell(table, "%s", *heading);
    add_figure(table, "replica-seconds", real.replica_seconds, twin.replica_seconds);
    add_figure(table, "peak lag", real.peak_lag, twin.peak_lag);
    table_print(table);
    printf("\n");
    FOR_EACH_CHILD (note, application, "note")
        style_print(STYLE_WARNING, "Warning: %s\n", note->text);
    printf("Try it with: spyhop sim %s --engine flow\n", path);
}

static ConsumerHistory *fetch(const Manifest *manifest, const HistorySettings *settings,
                              GError **error)
{
    ConsumerQuestion question = {manifest, settings->namespace, settings->group,
                                 .queries = (const char *const *)settings->queries};
    HttpClient *http = twin_parse_range(settings, &question.range, error)
                           ? command_connect_prometheus(settings->prometheus, error)
                           : NULL;
    ConsumerHistory *history = http != NULL ? consumer_history_fetch(http, &question, error) : NULL;

    g_clear_pointer(&http, http_free);
    return history;
}

Status twin_consumer(const char *typed, const HistorySettings *settings, double restart_s,
                     const char *path, GError **error)
{
    g_autofree char *stem =
        g_strndup(path, strlen(path) - (g_str_has_suffix(path, ".xml") ? 4 : 0));
    g_autofree char *load_path = g_strconcat(stem, "-load.csv", NULL);
    g_autofree char *load_name = g_path_get_basename(load_path);
    g_autofree char *policy = path_from(path, typed);
    g_autofree char *load = NULL;
    ConsumerFacts facts = {NAN, restart_s, NAN};
    ConsumerFigures twin = {0};
    ConsumerFigures real = {0};

    if (!parse_facts(settings, &facts, error) || !output_check(path, OUTPUT_NEW, NULL, error) ||
        !output_check(load_path, OUTPUT_NEW, NULL, error))
        return STATUS_BAD_INPUT;

    g_autoptr(Manifest) manifest = read_manifest(typed, error);
    g_autoptr(ConsumerHistory) history = manifest != NULL ? fetch(manifest, settings, error) : NULL;
    g_autoptr(OrcaNode) scenario =
        history != NULL ? consumer_fit(history, manifest, facts, load_name, &load, error) : NULL;
    if (scenario == NULL || !output_save(load_path, OUTPUT_NEW, NULL, load, error))
        return STATUS_BAD_INPUT;
    orca_node_set(orca_node_child(scenario, "orchestrator", NULL), "policy", policy);

    /* A twin that cannot be simulated is saved all the same, to be corrected. */
    g_autoptr(GError) failure = NULL;
    consumer_replay(scenario, path, history, &twin, &real, &failure);

    g_autofree char *xml = scenario_format(scenario);
    if (!output_save(path, OUTPUT_NEW, NULL, xml, error) ||
        !error_pass_on(error, g_steal_pointer(&failure)))
        return STATUS_BAD_INPUT;
    show(scenario, path, history, twin, real);
    return STATUS_DONE;
}
