/* The text and the JSON of `spyhop trace`. */
#include "cli/trace_view.h"

#include "base/each.h"
#include "cli/command.h"
#include "traces/context.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define SPARK_WIDTH 64
#define NAMES_SHOWN 12

static char *format_time(const TraceSummary *summary, int64_t ns)
{
    return summary->is_calendar ? timestamp_format(ns)
                                : g_strdup_printf("%.15gs", ns_to_seconds(ns));
}

static char *format_length(int64_t ns)
{
    double seconds = ns_to_seconds(ns);

    if (seconds >= 2 * 86400)
        return g_strdup_printf("%.4gd", seconds / 86400);
    if (seconds >= 2 * 3600)
        return g_strdup_printf("%.4gh", seconds / 3600);
    return seconds >= 120 ? g_strdup_printf("%.4gm", seconds / 60)
                          : g_strdup_printf("%.4gs", seconds);
}

static void append_attribute(GString *line, const char *name, const char *value)
{
    g_autofree char *valid = g_utf8_make_valid(value, -1);
    g_autofree char *escaped = g_markup_escape_text(valid, -1);

    g_string_append_printf(line, " %s=\"%s\"", name, escaped);
}

/* An open choice shows as its answers, which no scenario accepts until one is picked. */
static char *format_element(const TraceView *view)
{
    GString *line = g_string_new(view->load != NULL ? "<trace name=\"load\"" : "<failures");
    gboolean has_values = view->load == NULL;

    for (const char *const *option = view->options; *option != NULL; option += 2) {
        append_attribute(line, option[0], option[1]);
        has_values |= strcmp(option[0], "values") == 0;
    }
    FOR_EACH (const TraceChoice, choice, view->summary->choices) {
        g_autofree char *answers = g_strjoinv("|", choice->answers);

        append_attribute(line, choice->option, strlen(answers) <= 40 ? answers : "...");
        has_values |= strcmp(choice->option, "values") == 0;
    }
    if (!has_values)
        append_attribute(line, "values", view->summary->values);
    g_string_append(line, "/>");
    return g_string_free(line, FALSE);
}

static double tuples_until(const Trace *load, int64_t time_ns)
{
    TraceStep step;

    if (time_ns >= trace_length_ns(load) ||
        !trace_step(load, trace_step_index(load, time_ns), &step))
        return trace_total(load);
    return step.tuples_before +
           step.tuples * (double)(time_ns - step.start_ns) / (double)(step.end_ns - step.start_ns);
}

static void print_sparkline(const TraceView *view)
{
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    int64_t length_ns = view->load != NULL ? trace_length_ns(view->load) : view->failures->pass_ns;
    int64_t slice_ns = length_ns / SPARK_WIDTH + 1;
    double heights[SPARK_WIDTH] = {0};
    double highest = 0;

    for (unsigned i = 0; view->failures != NULL && i < view->failures->outages->len; i++)
        heights[g_array_index(view->failures->outages, HostOutage, i).down_ns / slice_ns]++;
    for (int i = 0; i < SPARK_WIDTH; i++) {
        if (view->load != NULL)
            heights[i] = tuples_until(view->load, (i + 1) * slice_ns) -
                         tuples_until(view->load, i * slice_ns);
        highest = MAX(highest, heights[i]);
    }
    printf("\n  ");
    for (int i = 0; i < SPARK_WIDTH; i++)
        printf("%s", bars[highest > 0 ? lround(7 * MAX(heights[i], 0) / highest) : 0]);
    printf("\n");
}

static void print_names(const char *label, char *const *names)
{
    unsigned count = g_strv_length((char **)names);

    printf("  %-10s", label);
    for (unsigned i = 0; i < MIN(count, NAMES_SHOWN); i++)
        printf("%s%s", i == 0 ? "" : (strlen(names[i]) > 30 ? "\n            " : ", "), names[i]);
    if (count > NAMES_SHOWN)
        printf(" and %u more", count - NAMES_SHOWN);
    printf("\n");
}

static void print_load(const TraceView *view)
{
    const TraceSummary *summary = view->summary;
    g_autofree char *step = quantity_format_duration(summary->step_ns);
    g_autofree char *length = format_length(trace_length_ns(view->load));

    if (summary->series != NULL) {
        print_names("series", summary->series);
        printf("  step      %s\n", step);
        printf("  total     %.13g\n", summary->total);
        printf("  peak      %.13g\n", summary->peak);
        printf("  gaps      %" G_GUINT64_FORMAT "\n", summary->gaps);
        printf("  repeats   %" G_GUINT64_FORMAT "\n", summary->repeats);
    }
    printf("  replay    %.0f tuples in %s, peaking at %.6g/s, with values=\"%s\"%s\n",
           round(trace_total(view->load)), length, trace_peak_per_s(view->load), summary->values,
           view->summary->choices->len > 0 ? " (provisional)" : "");
}

static void print_fit(const char *label, const char *what, const Fit *fit)
{
    Distribution rounded = fit->distribution;
    double unit_ns = distribution_mean_ns(&rounded) > 1e11 && rounded.a > 1e11 ? 1e9 : 1e6;
    gboolean has_shape =
        rounded.kind == DISTRIBUTION_WEIBULL || rounded.kind == DISTRIBUTION_PARETO;

    if (rounded.kind == DISTRIBUTION_NONE)
        return;
    rounded.a = ceil(rounded.a / unit_ns) * unit_ns;
    rounded.b = has_shape ? ceil(rounded.b * 1e4) / 1e4 : ceil(rounded.b / unit_ns) * unit_ns;

    g_autofree char *text = distribution_format(&rounded);
    g_autofree char *mean =
        format_length((int64_t)MIN(distribution_mean_ns(&rounded), (double)NEVER_NS));
    printf("  %-10s%s %s (mean %s, KS distance %.2f)\n", label, text, what, mean, fit->distance);
}

/* Unlike the fitted time between failures, this counts the machines that never failed. */
static double faults_per_machine_day(const FailureTrace *failures)
{
    return failures->outages->len /
           (failures->machine_count * ns_to_seconds(failures->pass_ns) / 86400);
}

static void print_failures(const FailureTrace *failures)
{
    Fit between;
    Fit repair;

    failure_trace_fit(failures, &between, &repair);
    printf("  faults    %.0f, on %" G_GUINT64_FORMAT " of %u machines\n", failures->summary.total,
           failures->failed_machines, failures->machine_count);
    if (failures->crashes->len > 0)
        printf("  crashes   %u of PEs\n", failures->crashes->len);
    printf("  rate      %.3g outages for each machine and day\n", faults_per_machine_day(failures));
    print_fit("between", "on machines that failed again", &between);
    print_fit("repair", "until a machine is back", &repair);
}

void trace_view_text(const TraceView *view)
{
    const TraceSummary *summary = view->summary;
    g_autofree char *first = format_time(summary, summary->first_ns);
    g_autofree char *last = format_time(summary, summary->last_ns);
    g_autofree char *span = format_length(summary->last_ns - summary->first_ns);
    g_autofree char *element = format_element(view);

    printf("%s\n  format    %s\n", view->options[1], summary->format);
    print_names("columns", summary->columns);
    printf("  time      %s\n", summary->time_column);
    printf("  rows      %" G_GUINT64_FORMAT "\n", summary->rows);
    printf("  span      %s to %s (%s)\n", first, last, span);
    if (view->load != NULL)
        print_load(view);
    else
        print_failures(view->failures);
    for (char **note = summary->notes; *note != NULL; note++)
        printf("  %-10s%s\n", note == summary->notes ? "repairs" : "", *note);
    print_sparkline(view);

    FOR_EACH (const TraceChoice, choice, view->summary->choices) {
        printf("\nOpen choice: the file does not say %s.\n", choice->question);
        for (unsigned answer = 0; answer < NAMES_SHOWN && choice->answers[answer] != NULL;
             answer++) {
            const char *text = choice->answers[answer];
            gboolean is_plain = strpbrk(text, " \"'{}[]()$&|;<>*?\\`#!") == NULL;
            g_autofree char *quoted = is_plain ? g_strdup(text) : g_shell_quote(text);

            printf("  --%s %s\n", choice->option, quoted);
        }
    }
    printf("\n%s\n", element);
}

static void add_time(JsonBuilder *json, const char *name, const TraceSummary *summary, int64_t ns)
{
    g_autofree char *seconds_name = g_strconcat(name, "_s", NULL);
    g_autofree char *date = summary->is_calendar ? timestamp_format(ns) : NULL;

    if (date != NULL)
        json_add_text(json, name, date);
    else
        json_add_number(json, name, ns_to_seconds(ns));
    json_add_number(json, seconds_name, ns_to_seconds(ns));
}

static void add_load(JsonBuilder *json, const TraceView *view)
{
    const TraceSummary *summary = view->summary;

    json_add_texts(json, "series", (const char *const *)summary->series);
    json_add_number(json, "step_s", summary->step_ns > 0 ? ns_to_seconds(summary->step_ns) : NAN);
    json_add_number(json, "peak", summary->series != NULL ? summary->peak : NAN);
    json_add_number(json, "gaps", (double)summary->gaps);
    json_add_number(json, "missing", (double)summary->missing_cells);
    json_add_number(json, "repeats", (double)summary->repeats);
    json_add_number(json, "steps_back", (double)summary->steps_back);
    json_add_number(json, "length_s", ns_to_seconds(trace_length_ns(view->load)));
    json_add_number(json, "tuples", round(trace_total(view->load)));
    json_add_number(json, "peak_per_s", trace_peak_per_s(view->load));
}

static void add_failures(JsonBuilder *json, const FailureTrace *failures)
{
    static const char *const names[][2] = {{"between", "between_distance"},
                                           {"repair", "repair_distance"}};
    Fit fits[2];

    failure_trace_fit(failures, &fits[0], &fits[1]);
    json_add_number(json, "faults", failures->summary.total);
    json_add_number(json, "crashes", (double)failures->crashes->len);
    json_add_number(json, "machines", (double)failures->machines->len);
    json_add_number(json, "failed_machines", (double)failures->failed_machines);
    json_add_number(json, "overlaps", (double)failures->overlaps);
    json_add_number(json, "length_s", ns_to_seconds(failure_trace_length_ns(failures)));
    json_add_number(json, "outages_per_machine_day", faults_per_machine_day(failures));
    for (size_t i = 0; i < G_N_ELEMENTS(fits); i++) {
        gboolean has_fit = fits[i].distribution.kind != DISTRIBUTION_NONE;
        g_autofree char *text = has_fit ? distribution_format(&fits[i].distribution) : NULL;

        json_add_text(json, names[i][0], text);
        json_add_number(json, names[i][1], has_fit ? fits[i].distance : NAN);
    }
}

void trace_view_json(const TraceView *view)
{
    g_autoptr(JsonBuilder) json = json_builder_begin_object(json_builder_new());
    g_autofree char *element = format_element(view);
    const TraceSummary *summary = view->summary;
    const char *values = summary->values;

    json_add_text(json, "format", summary->format);
    json_add_number(json, "rows", (double)summary->rows);
    add_time(json, "first", summary, summary->first_ns);
    add_time(json, "last", summary, summary->last_ns);
    json_add_number(json, "total", summary->total);
    json_add_texts(json, "columns", (const char *const *)summary->columns);
    json_add_text(json, "time", summary->time_column);
    if (view->load != NULL)
        add_load(json, view);
    else
        add_failures(json, view->failures);
    json_add_texts(json, "repairs", (const char *const *)summary->notes);

    json_open_array(json, "choices");
    FOR_EACH (const TraceChoice, choice, view->summary->choices) {
        if (strcmp(choice->option, "values") == 0)
            values = NULL;
        json_builder_begin_object(json);
        json_add_text(json, "option", choice->option);
        json_add_text(json, "question", choice->question);
        json_add_texts(json, "answers", (const char *const *)choice->answers);
        json_builder_end_object(json);
    }
    json_builder_end_array(json);
    json_add_text(json, "values", values);
    json_add_text(json, "element", element);
    command_print_json(json_builder_end_object(json));
}
