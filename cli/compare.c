/* `spyhop compare`: shows runs side by side, and how they differ. */
#include <stdio.h>

#include "analysis/figures.h"
#include "analysis/json.h"
#include "analysis/tolerance.h"
#include "base/each.h"
#include "base/quantity.h"
#include "cli/compare_view.h"
#include "cli/summary.h"
#include "cli/table.h"

#define MAX_COLUMNS 6
#define MAX_DEFAULT_DETAILS 3

#define DEFAULT_SLACK G_STRINGIFY(DECISION_SLACK_S) "s"

static char **tolerance_texts;
static char *slack;
static gboolean brief;

static const GOptionEntry options[] = {
    LIST_OPTION("tolerance", &tolerance_texts,
                "Exit with 1 if a main figure, or this one, is further off", "[FIGURE=]5%"),
    TEXT_OPTION("slack", &slack,
                "Decisions this close in time count as the same (" DEFAULT_SLACK ")", "D"),
    {"brief", 0, 0, G_OPTION_ARG_NONE, &brief, "Print only the table of runs", NULL},
    {0},
};

static const struct {
    const char *name;
    size_t offset;
} columns[] = {
    {"scenario", offsetof(Run, scenario)}, {"world", offsetof(Run, world)},
    {"policy", offsetof(Run, policy)},     {"params", offsetof(Run, params)},
    {"seed", offsetof(Run, seed)},         {"status", offsetof(Run, status)},
};

static const char *const headline_figures[] = {
    "tuples_delivered", "tuples_lost",     "latency_p99_s",
    "backlog_peak",     "replica_seconds", "rescales",
};

static void add_figure_row(Table *table, const GPtrArray *runs, const char *name)
{
    gboolean present = FALSE;
    for (guint i = 0; i < runs->len; i++)
        present = present || !isnan(run_figure(runs->pdata[i], name));
    if (!present)
        return;

    table_texts(table, STYLE_PLAIN, name, NULL);
    for (guint i = 0; i < runs->len; i++)
        table_number(table, run_figure(runs->pdata[i], name));
}

static void print_columns(const GPtrArray *runs)
{
    g_autoptr(Table) table = table_new("lr");

    table_headings(table, "run", NULL);
    FOR_EACH (const Run, run, runs)
        table_cell(table, "%" G_GINT64_FORMAT, run->id);
    for (size_t column = 0; column < G_N_ELEMENTS(columns); column++) {
        table_texts(table, STYLE_PLAIN, columns[column].name, NULL);
        for (guint i = 0; i < runs->len; i++)
            table_cell(table, "%s",
                       G_STRUCT_MEMBER(char *, runs->pdata[i], columns[column].offset));
    }
    for (const char *const *name = figure_names(); *name != NULL; name++)
        add_figure_row(table, runs, *name);
    table_print(table);
}

static void print_rows(const GPtrArray *runs)
{
    g_autoptr(Table) table = table_new("rllllrlr");

    table_headings(table, "run", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        table_cell(table, "%s", columns[i].name);
    for (size_t i = 0; i < G_N_ELEMENTS(headline_figures); i++)
        table_cell(table, "%s", headline_figures[i]);

    FOR_EACH (const Run, run, runs) {
        table_row(table, run_is_complete(run) ? STYLE_PLAIN : STYLE_WARNING);
        table_cell(table, "%" G_GINT64_FORMAT, run->id);
        for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
            table_cell(table, "%s", G_STRUCT_MEMBER(char *, run, columns[i].offset));
        for (size_t i = 0; i < G_N_ELEMENTS(headline_figures); i++)
            table_number(table, run_figure(run, headline_figures[i]));
    }
    table_print(table);
}

static void print_text(Store *store, const GPtrArray *runs, const GPtrArray *comparisons,
                       gboolean detailed)
{
    if (runs->len <= MAX_COLUMNS)
        print_columns(runs);
    else
        print_rows(runs);
    FOR_EACH (const Run, run, runs) {
        if (!run_is_simulated(run))
            summary_print_warnings(store, run, TRUE);
    }

    for (guint i = 0; detailed && i < comparisons->len; i++)
        compare_view_print(comparisons->pdata[i]);
    if (!detailed && !brief)
        puts("\nName the runs to see how they differ.");
}

static void print_json(const GPtrArray *runs, const GPtrArray *comparisons, gboolean detailed)
{
    g_autoptr(JsonBuilder) builder = json_builder_begin_object(json_builder_new());
    json_open_array(builder, "runs");
    for (guint i = 0; i < runs->len; i++) {
        json_builder_begin_object(builder);
        json_add_run(builder, runs->pdata[i]);
        json_builder_end_object(builder);
    }
    json_builder_end_array(builder);

    json_open_array(builder, "comparisons");
    for (guint i = 0; detailed && i < comparisons->len; i++)
        json_add_comparison(builder, comparisons->pdata[i]);
    command_print_json(json_builder_end_object(json_builder_end_array(builder)));
}

/* A tolerance must not pass just because the run that it was meant for broke. */
static gboolean check_complete(const Store *store, const GPtrArray *runs, GError **error)
{
    FOR_EACH (const Run, run, runs) {
        if (!run_is_complete(run))
            return run_refuse(store, run->id, error,
                              "is '%s', so no tolerance can be put on it; name only complete runs",
                              run->status);
    }
    return TRUE;
}

static gboolean check_whole(const Store *store, const GPtrArray *runs, GError **error)
{
    FOR_EACH (const Run, run, runs) {
        if (run_figure(run, "pruned_s") > 0)
            return run_refuse(store, run->id, error,
                              "was endless, and its beginning has been deleted; name other runs");
    }
    return TRUE;
}

static Status compare(char **arguments, GError **error)
{
    int64_t slack_ns = DECISION_SLACK_S * NS_PER_S;
    if (!command_parse_duration("--slack", slack, &slack_ns, error))
        return STATUS_BAD_INPUT;
    g_autoptr(GArray) tolerances = tolerances_parse(tolerance_texts, error);
    g_autoptr(Store) store = tolerances ? store_open(arguments[0], STORE_EXISTING, error) : NULL;
    g_autoptr(GPtrArray) runs = store != NULL ? runs_find(store, arguments + 1, error) : NULL;
    if (runs == NULL || !check_whole(store, runs, error) ||
        (tolerances->len > 0 && !check_complete(store, runs, error)))
        return STATUS_BAD_INPUT;

    g_autoptr(GPtrArray) comparisons = comparisons_choose(store, runs);
    g_autoptr(GString) misses = g_string_new(NULL);
    gboolean asked = arguments[1] != NULL || command_wants_json();
    gboolean detailed = !brief && (asked || comparisons->len <= MAX_DEFAULT_DETAILS);
    for (guint i = 0; detailed && i < comparisons->len; i++)
        comparison_add_details(comparisons->pdata[i], store, ns_to_seconds(slack_ns));
    if (!store_check(store, error) || !tolerances_check(tolerances, comparisons, misses, error))
        return STATUS_BAD_INPUT;

    if (command_wants_json())
        print_json(runs, comparisons, detailed);
    else
        print_text(store, runs, comparisons, detailed);
    if (tolerances->len > 0 && misses->len == 0 && !command_wants_json())
        style_print(STYLE_GOOD, "\nWithin tolerance.\n");
    fflush(stdout);
    fputs(misses->str, stderr);
    return misses->len == 0 ? STATUS_DONE : STATUS_UNMET;
}

const Command compare_command = {
    .name = "compare",
    .usage = "DB [RUN...]",
    .summary = "Show runs side by side, with errors and the first decision that differs",
    .details =
        "A RUN is a number, or 'last'; without any, all runs are shown. A simulation is held\n"
        "against the mean of the real runs of its scenario, traces and policy. If there are\n"
        "none, each run is held against the first.\n\nExample:\n"
        "  spyhop compare results.db --tolerance 10% --tolerance latency_p99_s=20%\n",
    .min_arguments = 1,
    .max_arguments = ANY_COUNT,
    .options = options,
    .offers_json = TRUE,
    .run = compare,
};
