/* Prints a run's summary, warnings and expectations, for people or as JSON. */
#include "cli/summary.h"

#include <stdio.h>

#include "analysis/figures.h"
#include "analysis/json.h"
#include "base/each.h"
#include "base/quantity.h"
#include "base/warn.h"
#include "cli/table.h"
#include "experiment/expect.h"

#define MAX_WARNINGS 12

static void print_heading(const Store *store, const Run *run)
{
    g_autofree char *duration = quantity_format_roughly(run->duration_s);
    g_autofree char *wall = quantity_format_roughly(run->wall_s);

    style_print(STYLE_HEADING, "%s under %s%s%s\n", run->scenario, run->policy,
                run->params[0] != '\0' ? " " : "", run->params);
    printf("Run %" G_GINT64_FORMAT " in %s: %s %s in %s (%s, seed %s)\n\n", run->id,
           store_path(store), duration, run_is_simulated(run) ? "simulated" : "run", wall,
           run->world, run->seed);
}

static void print_figures(const Run *run)
{
    g_autoptr(Table) table = table_new("lrl");
    FOR_EACH_VALUE (const Figure, figure, run->summary) {
        table_texts(table, STYLE_PLAIN, figure->name, NULL);
        table_number(table, figure->value);
        table_cell(table, "%s", figure_meaning(figure->name));
    }
    table_print(table);
    putchar('\n');
}

static void print_actions(Store *store, const Run *run)
{
    g_autoptr(Query) kinds = store_query(store, "action_counts", CELLS(cell_int(run->id)));
    guint count = 0;

    for (; query_next(kinds); count++) {
        printf("%s%s %s", count == 0 ? "Actions: " : ", ", query_text(kinds, 1),
               query_text(kinds, 0));
        if (query_int(kinds, 2) > 0)
            style_print(STYLE_WARNING, " (%s refused or failed)", query_text(kinds, 2));
    }
    puts(count > 0 ? "." : "The policy took no action.");
}

static void print_ideal(Store *store, const Run *run)
{
    g_auto(GStrv) costs = store_texts(store, "ideal", CELLS(cell_int(run->id)));
    g_autofree char *list = g_strjoinv(", ", costs);

    if (costs[0] != NULL)
        printf("Left ideal, because not stated: %s.\n", list);
}

void summary_print_warnings(Store *store, const Run *run, gboolean several)
{
    g_autofree char *prefix =
        several ? g_strdup_printf("Warning, run %" G_GINT64_FORMAT, run->id) : g_strdup("Warning");
    g_autoptr(Query) warnings = store_query(store, "warnings", CELLS(cell_int(run->id)));
    guint count = 0;

    for (; query_next(warnings); count++) {
        if (warn_was_shown(query_text(warnings, 0), fileno(command_wants_json() ? stderr : stdout)))
            continue;
        if (count < MAX_WARNINGS && command_wants_json())
            fprintf(stderr, "%s: %s\n", prefix, query_text(warnings, 0));
        else if (count < MAX_WARNINGS)
            style_print(STYLE_WARNING, "%s: %s\n", prefix, query_text(warnings, 0));
    }
    if (count > MAX_WARNINGS && !command_wants_json())
        printf("The `warnings` view has %u more.\n", count - MAX_WARNINGS);
}

/* Those that failed go to standard error as well, like any reason for a status that is not 0. */
static Status print_expectations(Store *store, const Run *run)
{
    g_autoptr(Query) row = store_query(store, "expectations", CELLS(cell_int(run->id)));
    g_autoptr(GString) failures = g_string_new(NULL);

    while (query_next(row)) {
        g_autofree char *text = expect_describe(row);
        gboolean passed = query_int(row, EXPECT_PASSED) != 0;
        if (!passed)
            g_string_append_printf(failures, "%s: expectation failed: %s\n",
                                   query_text(row, EXPECT_PLACE), text);
        if (!command_wants_json())
            style_print(passed ? STYLE_GOOD : STYLE_BAD, "%s: %s\n", passed ? "Met" : "FAILED",
                        text);
    }
    fflush(stdout);
    fputs(failures->str, stderr);
    return failures->len == 0 ? STATUS_DONE : STATUS_UNMET;
}

static void print_json(const Run *run)
{
    g_autoptr(JsonBuilder) builder = json_builder_begin_object(json_builder_new());
    json_add_run(builder, run);
    command_print_json(json_builder_end_object(builder));
}

Status summary_print(Store *store, int64_t run_id, GError **error)
{
    g_autoptr(Run) run = run_load(store, run_id, error);
    if (run == NULL)
        return STATUS_BROKE;

    if (command_wants_json()) {
        print_json(run);
    } else {
        print_heading(store, run);
        print_figures(run);
        print_actions(store, run);
        print_ideal(store, run);
        if (run->folder != NULL)
            printf("Its files are in %s.\n", run->folder);
    }
    summary_print_warnings(store, run, FALSE);
    Status status = print_expectations(store, run);
    return store_check(store, error) ? status : STATUS_BROKE;
}
