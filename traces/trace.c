/* Reads a CSV file of times and counts or rates into steps of constant rate. */
#include "traces/trace.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/quantity.h"
#include "base/suggest.h"
#include "traces/failures.h"

struct Trace {
    TraceKind kind;
    GArray *steps;
    const char *files[2];
    char *hash;
};

typedef struct {
    int64_t time_ns;
    double value;
} Row;

static const char *const no_names[] = {NULL};

const char *const *trace_option_names(void)
{
    static const char *const names[] = {"file", "values", "scale", NULL};

    return names;
}

static const char *option(const char *const *options, const char *name, const char *fallback)
{
    for (; *options != NULL; options += 2) {
        if (g_str_equal(*options, name))
            return options[1];
    }
    return fallback;
}

static gboolean parse_time(const char *text, int64_t *time_ns)
{
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autofree char *with_seconds = g_strconcat(text, strlen(text) == 16 ? ":00" : "", NULL);
    double seconds = 0;

    if (quantity_parse_number(text, &seconds, NULL)) {
        *time_ns = llround(seconds * 1e9);
        return TRUE;
    }

    g_autoptr(GDateTime) date = g_date_time_new_from_iso8601(with_seconds, utc);
    if (date != NULL)
        *time_ns = g_date_time_to_unix(date) * NS_PER_S;
    return date != NULL;
}

static gboolean read_rows(const char *path, const char *text, GArray *rows, GError **error)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

    for (guint i = 0; lines[i] != NULL; i++) {
        g_auto(GStrv) cells = g_strsplit(g_strstrip(lines[i]), ",", -1);
        Row row;
        if (g_strv_length(cells) == 2 && parse_time(cells[0], &row.time_ns) &&
            quantity_parse_number(cells[1], &row.value, NULL) && row.value >= 0 &&
            (rows->len == 0 || row.time_ns > g_array_index(rows, Row, rows->len - 1).time_ns))
            g_array_append_val(rows, row);
        else if (i > 0 && *lines[i] != '\0')
            return spyhop_bad_input(error, "%s:%u: not a later time and a load; write 'time,value'",
                                    path, i + 1);
    }
    return rows->len > 1 || spyhop_bad_input(error, "%s:1: under two rows; add rows", path);
}

Trace *trace_open(const char *const *options, const char *folder, const char *where, GError **error)
{
    for (const char *const *name = options; *name != NULL; name += 2) {
        if (!g_str_equal(*name, "name") && !g_strv_contains(trace_option_names(), *name)) {
            g_autofree char *fix = suggest_fix(*name, trace_option_names());
            spyhop_bad_input(error, "%s: a trace has no attribute '%s'; %s", where, *name, fix);
            return NULL;
        }
    }

    g_autofree char *path = g_canonicalize_filename(option(options, "file", ""), folder);
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(Row));
    g_autofree char *text = NULL;
    double scale = 1;
    if (!g_file_get_contents(path, &text, NULL, NULL)) {
        spyhop_bad_input(error, "%s: cannot read %s; check the path", where, path);
        return NULL;
    }
    if (!quantity_parse_number(option(options, "scale", "1"), &scale, error) ||
        !read_rows(path, text, rows, error))
        return NULL;

    Trace *trace = g_new0(Trace, 1);
    TraceStep step = {0};
    const Row *row = (const Row *)rows->data;
    trace->kind = g_str_equal(option(options, "values", ""), "rate") ? TRACE_RATES : TRACE_COUNTS;
    trace->steps = g_array_new(FALSE, FALSE, sizeof(TraceStep));
    trace->hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    trace->files[0] = g_steal_pointer(&path);
    for (guint i = 0; i < rows->len; i++) {
        guint next = MIN(i + 1, rows->len - 1);
        int64_t length_ns = row[next].time_ns - row[next - 1].time_ns;
        step.tuples_before += step.tuples;
        step.start_ns = step.end_ns;
        step.end_ns += length_ns;
        step.tuples =
            row[i].value * scale * (trace->kind == TRACE_RATES ? ns_to_seconds(length_ns) : 1);
        g_array_append_val(trace->steps, step);
    }
    return trace;
}

void trace_free(Trace *trace)
{
    g_array_unref(trace->steps);
    g_free((char *)trace->files[0]);
    g_free(trace->hash);
    g_free(trace);
}

static const TraceStep *last_step(const Trace *trace)
{
    return &g_array_index(trace->steps, TraceStep, trace->steps->len - 1);
}

gboolean trace_is_endless(G_GNUC_UNUSED const Trace *trace)
{
    return FALSE;
}
int64_t trace_length_ns(const Trace *trace)
{
    return last_step(trace)->end_ns;
}
double trace_total(const Trace *trace)
{
    return last_step(trace)->tuples_before + last_step(trace)->tuples;
}
const char *const *trace_notes(G_GNUC_UNUSED const Trace *trace)
{
    return no_names;
}
const char *const *trace_files(const Trace *trace)
{
    return trace->files;
}
const char *trace_hash(const Trace *trace)
{
    return trace->hash;
}
TraceKind trace_kind(const Trace *trace)
{
    return trace->kind;
}

double trace_peak_per_s(const Trace *trace)
{
    double peak = 0;
    TraceStep step;

    for (uint64_t i = 0; trace_step(trace, i, &step); i++)
        peak = MAX(peak, step.tuples / ns_to_seconds(step.end_ns - step.start_ns));
    return peak;
}

gboolean trace_step(const Trace *trace, uint64_t index, TraceStep *step)
{
    if (index < trace->steps->len)
        *step = g_array_index(trace->steps, TraceStep, index);
    return index < trace->steps->len;
}

uint64_t trace_step_index(const Trace *trace, int64_t time_ns)
{
    uint64_t low = 0;

    for (uint64_t high = trace->steps->len; low < high;) {
        uint64_t middle = (low + high) / 2;
        if (g_array_index(trace->steps, TraceStep, middle).end_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const TraceField *trace_fields(G_GNUC_UNUSED const Trace *trace, uint32_t *count)
{
    *count = 0;
    return NULL;
}

void trace_row_values(G_GNUC_UNUSED const Trace *trace, G_GNUC_UNUSED const TraceRow *row,
                      G_GNUC_UNUSED TraceValue *values)
{
    g_assert_not_reached();
}

/* Failure traces are not read yet, so none can be opened. */
const char *const *failure_trace_option_names(void)
{
    return no_names;
}
FailureTrace *failure_trace_open(G_GNUC_UNUSED const char *const *options,
                                 G_GNUC_UNUSED const char *folder, const char *where,
                                 GError **error)
{
    spyhop_bad_input(error, "%s: failure traces cannot be read yet; use <host-down>", where);
    return NULL;
}
void failure_trace_free(G_GNUC_UNUSED FailureTrace *trace)
{
    g_assert_not_reached();
}
int64_t failure_trace_length_ns(G_GNUC_UNUSED const FailureTrace *trace)
{
    g_assert_not_reached();
}
const char *const *failure_trace_notes(G_GNUC_UNUSED const FailureTrace *trace)
{
    g_assert_not_reached();
}
const char *const *failure_trace_files(G_GNUC_UNUSED const FailureTrace *trace)
{
    g_assert_not_reached();
}
const char *failure_trace_hash(G_GNUC_UNUSED const FailureTrace *trace)
{
    g_assert_not_reached();
}
GArray *failure_trace_outages(G_GNUC_UNUSED const FailureTrace *trace,
                              G_GNUC_UNUSED const char *const *hosts, G_GNUC_UNUSED uint64_t seed,
                              G_GNUC_UNUSED int64_t until_ns)
{
    g_assert_not_reached();
}
