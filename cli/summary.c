/* Prints a run's summary, warnings and expectations, for people or as JSON. */
#include "cli/summary.h"

#include <stdio.h>

#include "analysis/figures.h"
#include "base/warn.h"
#include "cli/progress.h"
#include "cli/table.h"

#define MOST_WARNINGS 12
#define LONGEST_NAME 90

/* Columns of the statement "expectations". */
enum {
    NAME,
    VALUE,
    MINIMUM,
    MAXIMUM,
    PASSED,
    PROBLEM,
    PLACE,
};

static void print_heading(const Store *store, const Run *run)
{
    g_autofree char *duration = progress_format_seconds(run->duration_s);
    g_autofree char *wall = progress_format_seconds(run->wall_s);

    style_print(STYLE_HEADING, "%s under %s%s%s\n", run->scenario, run->policy,
                run->params[0] != '\0' ? " " : "", run->params);
    printf("Run %" G_GINT64_FORMAT " in %s: %s %s in %s (%s, seed %s)\n\n", run->id,
           store_path(store), duration, run_is_simulated(run) ? "simulated" : "run", wall,
           run->world, run->seed);
}

static void print_figures(const Run *run)
{
    g_autoptr(Table) table = table_new("lrl");
    for (guint i = 0; i < run->summary->len; i++) {
        const Figure *figure = &g_array_index(run->summary, Figure, i);
        table_row(table, STYLE_PLAIN);
        table_cell(table, "%s", figure->name);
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
    g_autoptr(Query) costs = store_query(store, "ideal", CELLS(cell_int(run->id)));
    guint count = 0;

    for (; query_next(costs); count++)
        printf("%s%s", count == 0 ? "Left ideal, because not stated: " : ", ",
               query_text(costs, 0));
    if (count > 0)
        puts(".");
}

void summary_print_warnings(Store *store, const Run *run, const char *prefix)
{
    g_autoptr(Query) warnings = store_query(store, "warnings", CELLS(cell_int(run->id)));
    guint count = 0;

    for (; query_next(warnings); count++) {
        if (warn_was_shown(query_text(warnings, 0), fileno(command_wants_json() ? stderr : stdout)))
            continue;
        if (count < MOST_WARNINGS && command_wants_json())
            fprintf(stderr, "%s: %s\n", prefix, query_text(warnings, 0));
        else if (count < MOST_WARNINGS)
            style_print(STYLE_WARNING, "%s: %s\n", prefix, query_text(warnings, 0));
    }
    if (count > MOST_WARNINGS && !command_wants_json())
        printf("The `warnings` view has %u more.\n", count - MOST_WARNINGS);
}

/* On one line, and not too long: the name may be a whole query. */
static char *shorten(const char *name)
{
    g_auto(GStrv) words = g_regex_split_simple("\\s+", name, 0, 0);
    g_autofree char *line = g_strstrip(g_strjoinv(" ", words));
    if (g_utf8_strlen(line, -1) <= LONGEST_NAME)
        return g_steal_pointer(&line);
    g_autofree char *start = g_utf8_substring(line, 0, LONGEST_NAME);
    return g_strconcat(start, "...", NULL);
}

char *summary_describe_expectation(Query *row)
{
    g_autofree char *name = shorten(query_text(row, NAME));
    double min = query_real(row, MINIMUM);
    double max = query_real(row, MAXIMUM);
    GString *text = g_string_new(name);

    if (query_text(row, PROBLEM) != NULL)
        g_string_append_printf(text, " has no value: %s", query_text(row, PROBLEM));
    else
        g_string_append_printf(text, " is %.10g", query_real(row, VALUE));

    if (min == max)
        g_string_append_printf(text, "; expected %.10g", min);
    else if (!isnan(min) && !isnan(max))
        g_string_append_printf(text, "; expected from %.10g to %.10g", min, max);
    else if (!isnan(min))
        g_string_append_printf(text, "; expected at least %.10g", min);
    else if (!isnan(max))
        g_string_append_printf(text, "; expected at most %.10g", max);
    return g_string_free(text, FALSE);
}

char *summary_expectation_failure(Query *row, double *value)
{
    *value = query_real(row, VALUE);
    return query_int(row, PASSED) != 0 ? NULL : summary_describe_expectation(row);
}

/* Those that failed go to standard error as well, like any reason for a status that is not 0. */
static Status print_expectations(Store *store, const Run *run)
{
    g_autoptr(Query) row = store_query(store, "expectations", CELLS(cell_int(run->id)));
    g_autoptr(GString) failures = g_string_new(NULL);

    while (query_next(row)) {
        g_autofree char *text = summary_describe_expectation(row);
        gboolean passed = query_int(row, PASSED) != 0;
        if (!passed)
            g_string_append_printf(failures, "%s: expectation failed: %s\n", query_text(row, PLACE),
                                   text);
        if (!command_wants_json())
            style_print(passed ? STYLE_GOOD : STYLE_BAD, "%s: %s\n", passed ? "Met" : "FAILED",
                        text);
    }
    fflush(stdout);
    fputs(failures->str, stderr);
    return failures->len == 0 ? STATUS_DONE : STATUS_UNMET;
}

void summary_add_json(JsonBuilder *builder, const Run *run)
{
    command_json_number(builder, "run_id", (double)run->id);
    command_json_text(builder, "scenario", run->scenario);
    command_json_text(builder, "world", run->world);
    command_json_text(builder, "policy", run->policy);
    command_json_text(builder, "status", run->status);
    command_json_text(builder, "digest", run->digest);
    json_builder_set_member_name(builder, "summary");
    json_builder_begin_object(builder);
    for (guint i = 0; i < run->summary->len; i++) {
        const Figure *figure = &g_array_index(run->summary, Figure, i);
        command_json_number(builder, figure->name, figure->value);
    }
    json_builder_end_object(builder);
}

static void print_json(const Run *run)
{
    g_autoptr(JsonBuilder) builder = json_builder_new();
    json_builder_begin_object(builder);
    summary_add_json(builder, run);
    json_builder_end_object(builder);
    command_print_json(builder);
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
    summary_print_warnings(store, run, "Warning");
    Status status = print_expectations(store, run);
    return store_check(store, error) ? status : STATUS_BROKE;
}
