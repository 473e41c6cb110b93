/* Opens a trace by running it through its stages, and answers questions about the result. */
#include "traces/load.h"

#include <math.h>
#include <string.h>

#define IRREGULAR_SAMPLE_ROWS 500

#define FILE_OPTIONS                                                                               \
    "file", "values", "format", "column", "series", "sum", "where", "time", "time-unit",           \
        "timezone", "dates", "separator", "decimal", "per", "gaps", "key", "size", "cost",         \
        "cost-unit", "bad-rows", "year", "time-format", "exact", "run", "from", "to"
#define SHAPE_OPTIONS "shape", "base", "length", "at", "for", "period"

static const char *const value_words[] = {"count", "rate", "counter", "events", NULL};

const char *const *trace_option_names(void)
{
    static const char *const names[] = {
        FILE_OPTIONS, SHAPE_OPTIONS, "step",  "scale", "peak", "compress",
        "loop",       "smooth",      "noise", "seed",  NULL,
    };

    return names;
}

/* Samples come at a steady step, alone or several at a time; events come when they will. */
static gboolean has_irregular_times(Layout *layout)
{
    int64_t previous_ns = 0;
    int64_t previous_interval_ns = 0;
    int64_t time_ns = 0;
    unsigned intervals = 0;
    unsigned steady = 0;

    for (unsigned row = 0; row < IRREGULAR_SAMPLE_ROWS && layout_next(layout, &time_ns, NULL);
         row++) {
        int64_t interval_ns = ABS(time_ns - previous_ns);

        if (row > 0 && interval_ns > 0) {
            intervals++;
            steady += ABS(interval_ns - previous_interval_ns) <= interval_ns / 10;
            previous_interval_ns = interval_ns;
        }
        previous_ns = time_ns;
    }
    layout->rules.has_previous = FALSE;
    return intervals >= 10 && 3 * steady < intervals;
}

static gboolean has_any_option(const TraceContext *context, const char *const *names)
{
    return !context_forbid(context, names, "", NULL);
}

static gboolean choose_values(Layout *layout, int *values, GError **error)
{
    Table *table = layout->table;
    TraceContext *context = table->context;
    gboolean has_numbers = FALSE;
    gboolean has_rates = context_text(context, "per") != NULL;

    for (int column = 0; column < (int)table->names->len; column++) {
        has_numbers |= layout_is_numeric(layout, column);
        has_rates |= layout_is_numeric(layout, column) && layout->columns[column].has_rate_unit;
    }
    if (context_text(context, "values") != NULL) {
        if (!context_word(context, "values", value_words, values, error))
            return FALSE;
        if (has_rates && *values == VALUES_COUNT &&
            !has_any_option(context, WORDS("column", "series", "per")))
            return context_refuse(context, "values", error,
                                  "the cells of '%s' have units of rate; state values=\"rate\"",
                                  context->path);
        return TRUE;
    }

    for (*values = 0; table->implied_values != NULL; (*values)++) {
        if (strcmp(value_words[*values], table->implied_values) == 0)
            return TRUE;
    }
    *values = has_rates ? VALUES_RATE : VALUES_EVENTS;
    if (has_rates || has_any_option(context, WORDS("key", "size", "cost")))
        return TRUE;

    gboolean is_log =
        !has_any_option(context,
                        WORDS("column", "series", "sum", "gaps", "step", "smooth", "noise")) &&
        (!has_numbers ||
         (!table->repeats_are_copies && !table->times_are_columns && has_irregular_times(layout)));
    *values = is_log ? VALUES_EVENTS : VALUES_COUNT;
    context_ask(context,
                "whether rows are counts, rates per second, a running counter or single events",
                "values", is_log ? WORDS("events", "count", "rate", "counter") : value_words);
    return table_rewind(table, error);
}

static gboolean load_file(Trace *trace, TraceContext *context, GError **error)
{
    g_autoptr(Table) table = table_open(context, TABLE_FOR_LOAD, error);
    g_auto(Layout) layout = {0};
    int values = VALUES_COUNT;

    if (table == NULL || !layout_detect(&layout, table, -1, 0, error) ||
        !choose_values(&layout, &values, error))
        return FALSE;
    if (table->names->len == 1 && layout_has_times(&layout) && values != VALUES_EVENTS)
        return spyhop_bad_input(error,
                                "%s:1: there is only one column; a series needs times and values, "
                                "and a list of times is values=\"events\"",
                                context->path);
    layout_describe(&layout, &trace->summary);
    trace->summary.values = value_words[values];
    if (values == VALUES_EVENTS ? !load_events(trace, &layout, error)
                                : !load_series(trace, &layout, (Values)values, error))
        return FALSE;
    layout_note_rows(&layout);
    return TRUE;
}

static gboolean load(Trace *trace, TraceContext *context, GError **error)
{
    if (context->path != NULL) {
        if (!context_forbid(context, WORDS(SHAPE_OPTIONS), "a trace from a file", error) ||
            !load_file(trace, context, error))
            return FALSE;
    } else if (context_text(context, "shape") == NULL) {
        return spyhop_bad_input(error, "%s: the trace has no source; give it a file or a shape",
                                context->where);
    } else if (!context_forbid(context, WORDS(FILE_OPTIONS), "a generated shape", error) ||
               !load_shape(trace, context, error)) {
        return FALSE;
    }
    if (!load_transform(trace, context, error))
        return FALSE;

    if (context->path == NULL)
        trace->summary.hash =
            g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)trace->steps->data,
                                        trace->steps->len * sizeof(TraceStep));
    return context_finish(context, &trace->summary, error);
}

static Trace *open_trace(const char *const *options, const char *folder, const char *where,
                         gboolean inspects, GError **error)
{
    g_autoptr(Trace) trace = g_new0(Trace, 1);
    g_auto(TraceContext) context = {0};

    /* The stages read this to tell a failure from the end of a file, and `error` may be NULL. */
    GError *failure = NULL;

    trace->steps = g_array_new(FALSE, FALSE, sizeof(TraceStep));
    trace->fields = g_array_new(FALSE, FALSE, sizeof(TraceField));
    if (context_init(&context, options, trace_option_names(), folder, where, &failure)) {
        context.inspects = inspects;
        if (load(trace, &context, &failure))
            return g_steal_pointer(&trace);
    }
    g_propagate_error(error, failure);
    return NULL;
}

Trace *trace_open(const char *const *options, const char *folder, const char *where, GError **error)
{
    return open_trace(options, folder, where, FALSE, error);
}

Trace *trace_inspect(const char *const *options, const char *where, GError **error)
{
    return open_trace(options, NULL, where, TRUE, error);
}

void trace_summary_clear(TraceSummary *summary)
{
    g_strfreev(summary->columns);
    g_strfreev(summary->series);
    g_free(summary->time_column);
    g_free(summary->path);
    g_free(summary->hash);
    g_strfreev(summary->notes);
    g_clear_pointer(&summary->choices, g_ptr_array_unref);
}

void trace_free(Trace *trace)
{
    if (trace == NULL)
        return;
    g_array_unref(trace->steps);
    g_array_unref(trace->fields);
    spool_free(trace->spool);
    trace_summary_clear(&trace->summary);
    g_free(trace);
}

gboolean trace_is_endless(const Trace *trace)
{
    return trace->end_ns == NEVER_NS;
}

int64_t trace_length_ns(const Trace *trace)
{
    return trace_is_endless(trace) ? trace->pass_ns : trace->end_ns;
}

double trace_total(const Trace *trace)
{
    TraceStep last = {0};

    if (trace_length_ns(trace) == trace->pass_ns)
        return trace->pass_total;
    trace_step(trace, trace_step_index(trace, trace->end_ns - 1), &last);
    return last.tuples_before + last.tuples;
}

double trace_peak_per_s(const Trace *trace)
{
    return trace->peak_per_s;
}

int64_t trace_date_ns(const Trace *trace)
{
    return trace->summary.is_calendar && trace->compression == 1 ? trace->origin_ns : 0;
}

TraceKind trace_kind(const Trace *trace)
{
    return trace->kind;
}

const TraceSummary *trace_summary(const Trace *trace)
{
    return &trace->summary;
}

gboolean trace_step(const Trace *trace, uint64_t index, TraceStep *step)
{
    uint64_t pass = index / trace->steps->len;

    if (pass > (uint64_t)(trace->end_ns / trace->pass_ns))
        return FALSE;

    TraceStep found = g_array_index(trace->steps, TraceStep, index % trace->steps->len);
    found.start_ns += (int64_t)pass * trace->pass_ns;
    found.end_ns += (int64_t)pass * trace->pass_ns;
    found.tuples_before += (double)pass * trace->pass_total;
    if (found.start_ns >= trace->end_ns)
        return FALSE;
    if (found.end_ns > trace->end_ns) {
        found.tuples *=
            (double)(trace->end_ns - found.start_ns) / (double)(found.end_ns - found.start_ns);
        found.end_ns = trace->end_ns;
    }
    *step = found;
    return TRUE;
}

Trace *trace_slice(const Trace *trace, int64_t from_ns, int64_t length_ns)
{
    Trace slice = {.kind = trace->kind,
                   .steps = g_array_new(FALSE, FALSE, sizeof(TraceStep)),
                   .pass_ns = length_ns,
                   .end_ns = length_ns,
                   .fields = g_array_new(FALSE, FALSE, sizeof(TraceField))};
    uint64_t index = trace_step_index(trace, from_ns);

    for (TraceStep part = {0}; part.end_ns < length_ns; index++) {
        TraceStep step = {from_ns, .end_ns = from_ns + length_ns};

        trace_step(trace, index, &step);

        double per_s = step.tuples / ns_to_seconds(step.end_ns - step.start_ns);
        part = (TraceStep){part.end_ns, MIN(step.end_ns - from_ns, length_ns),
                           .tuples_before = slice.pass_total};
        part.tuples = per_s * ns_to_seconds(part.end_ns - part.start_ns);
        slice.pass_total += part.tuples;
        slice.peak_per_s = MAX(slice.peak_per_s, per_s);
        g_array_append_val(slice.steps, part);
    }
    return g_memdup2(&slice, sizeof slice);
}

uint64_t trace_step_index(const Trace *trace, int64_t time_ns)
{
    int64_t clamped_ns = CLAMP(time_ns, 0, trace->end_ns - 1);
    int64_t within_ns = clamped_ns % trace->pass_ns;
    unsigned low = 0;
    unsigned high = trace->steps->len - 1;

    while (low < high) {
        unsigned middle = low + (high - low) / 2;

        if (g_array_index(trace->steps, TraceStep, middle).end_ns <= within_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return (uint64_t)(clamped_ns / trace->pass_ns) * trace->steps->len + low +
           (time_ns >= trace->end_ns);
}
