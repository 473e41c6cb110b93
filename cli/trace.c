/* `spyhop trace FILE`: says how a load or failure trace was understood. With a URL, it first
 * fetches one from Prometheus. */
#include "base/strv.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/trace_fetch.h"
#include "cli/trace_view.h"

#include <string.h>

static GPtrArray *given; /* name, value, ... */
static gboolean as_failures;

static gboolean take_option(const char *option, const char *value, G_GNUC_UNUSED gpointer data,
                            G_GNUC_UNUSED GError **error)
{
    if (given == NULL)
        given = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(given, g_strdup(option + strlen("--")));
    g_ptr_array_add(given, g_strdup(value != NULL ? value : "true"));
    return TRUE;
}

/* Each is the attribute of <trace> or <failures> with that name. */
#define ATTRIBUTE(name, value, help)                                                               \
    {                                                                                              \
        name, 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, take_option, help, value           \
    }

static const GOptionEntry options[] = {
    ATTRIBUTE("values", "KIND", "Rows are a count, rate, counter or events"),
    ATTRIBUTE("column", "NAME", "The column of values, by name or number"),
    ATTRIBUTE("series", "NAME", "The series, by name or labels: job=api,code=200"),
    {"sum", 0, G_OPTION_FLAG_NO_ARG, G_OPTION_ARG_CALLBACK, take_option,
     "Add up the series that match", NULL},
    ATTRIBUTE("where", "TESTS", "Keep some rows: Type=Trade,Price>0"),
    ATTRIBUTE("bad-rows", "RULE", "fail, or skip and count them (fail)"),
    ATTRIBUTE("format", "NAME", "csv, json, jsonl, weblog or log, if detection errs"),
    ATTRIBUTE("separator", "CHAR", "One character, tab or space"),
    ATTRIBUTE("decimal", "MARK", "point or comma"),
    ATTRIBUTE("time", "NAME", "The column of times, DATE,TIME for two, or none"),
    ATTRIBUTE("time-unit", "UNIT", "ns, us, ms, s, m, h, d or spreadsheet"),
    ATTRIBUTE("timezone", "ZONE", "Of times that name none (UTC)"),
    ATTRIBUTE("dates", "ORDER", "day-first, month-first or year-first"),
    ATTRIBUTE("time-format", "FORMAT", "Of a log's times, as strptime(3) reads them"),
    ATTRIBUTE("year", "N", "Of the first entry of a log whose times have none"),
    ATTRIBUTE("step", "D", "How long a row lasts (the commonest interval)"),
    ATTRIBUTE("per", "D", "The period of a rate (1s)"),
    ATTRIBUTE("gaps", "FILL", "zero, hold or interpolate"),
    {"exact", 0, G_OPTION_FLAG_NO_ARG, G_OPTION_ARG_CALLBACK, take_option,
     "A counter is no sum, and each row a new reading", NULL},
    ATTRIBUTE("key", "NAME", "Events: the column of keys"),
    ATTRIBUTE("size", "NAME", "Events: the column of sizes in bytes"),
    ATTRIBUTE("cost", "NAME", "Events: the column of costs"),
    ATTRIBUTE("cost-unit", "D", "Events: what one unit of cost takes"),
    ATTRIBUTE("run", "ID", "The run, in a results database"),
    ATTRIBUTE("from", "TIME", "Start here: a date, or a time after the first row"),
    ATTRIBUTE("to", "TIME", "End here"),
    ATTRIBUTE("smooth", "D", "Round off steps, in parts of this length or true"),
    ATTRIBUTE("noise", "SHARE", "Vary each step by this relative deviation"),
    ATTRIBUTE("seed", "N", "Of the noise, or of the mapping onto hosts"),
    ATTRIBUTE("compress", "X", "Play it this many times as fast"),
    ATTRIBUTE("peak", "RATE", "Scale it to this peak: 5000/s"),
    ATTRIBUTE("scale", "X", "Multiply the load"),
    ATTRIBUTE("loop", "LENGTH", "Repeat it to a length, some passes, or true"),
    {"failures", 0, 0, G_OPTION_ARG_NONE, &as_failures, "Read it as machine failures", NULL},
    ATTRIBUTE("preset", "NAME", "Failures: google or infinitehbd"),
    ATTRIBUTE("host", "NAME", "Failures: the column of machines, or several"),
    ATTRIBUTE("event", "NAME", "Failures: the column that says down or up"),
    ATTRIBUTE("down", "WORDS", "Failures: its words for down"),
    ATTRIBUTE("up", "WORDS", "Failures: its words for up"),
    ATTRIBUTE("start", "NAME", "Failures: the column of outages' starts"),
    ATTRIBUTE("end", "NAME", "Failures: the column of their ends"),
    ATTRIBUTE("duration", "NAME", "Failures: or of their lengths"),
    ATTRIBUTE("duration-unit", "D", "Failures: what a length of 1 is"),
    ATTRIBUTE("intensity", "X", "Failures: machines to each host (1)"),
    ATTRIBUTE("machines", "N", "Failures: how many were watched"),
    ATTRIBUTE("map", "RULE", "Failures: shuffle or name"),
    {0},
};

static gboolean means_failures(const char *const *pairs)
{
    for (const char *const *name = pairs; *name != NULL; name += 2) {
        if (!g_strv_contains(trace_option_names(), *name))
            return TRUE;
    }
    return as_failures || failure_trace_recognize(pairs);
}

static Status run_trace(char **arguments, GError **error)
{
    g_autoptr(GPtrArray) pairs = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(FailureTrace) failures = NULL;
    g_autoptr(Trace) load = NULL;

    if (given != NULL)
        g_ptr_array_extend_and_steal(pairs, g_steal_pointer(&given));

    const char *path = trace_fetch(arguments[0], pairs, error);
    if (path == NULL)
        return STATUS_BAD_INPUT;
    g_ptr_array_insert(pairs, 0, g_strdup("file"));
    g_ptr_array_insert(pairs, 1, g_strdup(path));

    TraceView view = {.options = strv_of(pairs)};
    if (means_failures(view.options))
        view.failures = failures = failure_trace_inspect(view.options, "command line", error);
    else
        view.load = load = trace_inspect(view.options, "command line", error);
    if (failures == NULL && load == NULL)
        return STATUS_BAD_INPUT;

    view.summary = load != NULL ? trace_summary(load) : &failures->summary;
    (command_wants_json() ? trace_view_json : trace_view_text)(&view);
    return STATUS_DONE;
}

const Command trace_command = {
    .name = "trace",
    .usage = "FILE|URL",
    .summary = "Say how a load or failure trace was understood",
    .details =
        "Reads CSV and its kin, JSON, the replies of monitoring systems, logs, failure traces\n"
        "and results databases, plain or packed. It lists what the file leaves open, and ends\n"
        "with the line to paste into a scenario.\n\n"
        "Examples:\n  spyhop trace orders.csv --values count --from 8h --to 20h --peak 5000/s\n"
        "  spyhop trace http://localhost:9090 --query 'sum(rate(orders_total[1m]))' \\\n"
        "      --from 2026-01-01 --to 2026-02-01 -o january.csv",
    .min_arguments = 1,
    .max_arguments = 1,
    .options = options,
    .shared_options = {trace_fetch_options, output_options},
    .offers_json = TRUE,
    .run = run_trace,
};
