/* Reads an event log, in which each row is a tuple, and finds each tuple's time and fields. */
#include "traces/load.h"

#include "random/stream.h"
#include "traces/number.h"

#include <math.h>
#include <string.h>

#define MAX_BINS 200000
#define MAX_QUANTITY 1e18

/* The columns are -1 when not given. */
typedef struct {
    Layout *layout;
    int key_column;
    int size_column;
    int cost_column;
    int64_t cost_unit_ns;
} EventColumns;

/* Leading zeros belong to a name, such as a postal code. */
static gboolean parse_integer(const char *cell, int64_t *value)
{
    const char *first = cell + (*cell == '-');
    const char *at = first;

    for (*value = 0; g_ascii_isdigit(*at) && at - first < 18; at++)
        *value = *value * 10 + (*at - '0');
    if (*cell == '-')
        *value = -*value;
    if (at == first || (*first == '0' && at - first > 1))
        return FALSE;
    return *at == '\0' || (g_ascii_isdigit(*at) &&
                           g_ascii_string_to_signed(cell, 10, INT64_MIN, INT64_MAX, value, NULL));
}

static void widen_types(Trace *trace, char *const *cells)
{
    for (unsigned i = 0; i < trace->fields->len; i++) {
        TraceField *field = &g_array_index(trace->fields, TraceField, i);
        const char *cell = cells[i];
        int64_t integer;
        double real;

        if (field->type == TRACE_FIELD_TEXT || *cell == '\0' || parse_integer(cell, &integer))
            continue;

        NumberKind kind = number_parse(cell, trace->decimal_mark, &real);
        if (kind == NUMBER_TEXT || (cell[0] == '0' && g_ascii_isdigit(cell[1])))
            field->type = TRACE_FIELD_TEXT;
        else if (kind != NUMBER_MISSING)
            field->type = TRACE_FIELD_REAL;
    }
}

/* A missing cell gives -1, as if the column were not given. */
static gboolean read_quantity(const EventColumns *columns, int column, gboolean is_cost,
                              int64_t *quantity, GError **error)
{
    Table *table = columns->layout->table;
    const char *cell = table->cells[column];
    double unit = is_cost ? (double)columns->cost_unit_ns : 1;
    double value = 0;
    NumberKind kind = number_parse(cell, columns->layout->decimal_mark, &value);

    if (kind == NUMBER_MISSING)
        return TRUE;
    if (kind == NUMBER_VALUE && value >= 0 && value * unit < MAX_QUANTITY) {
        *quantity = llround(value * unit);
        return TRUE;
    }
    if (is_cost && quantity_parse_duration(cell, quantity, NULL))
        return TRUE;
    return table_bad_row(table, error,
                         "'%.60s' in column '%s' is not a %s; correct it or leave it empty", cell,
                         table_name(table, column), is_cost ? "cost" : "size");
}

static gboolean read_row(const EventColumns *columns, TraceRow *row, GError **error)
{
    *row = (TraceRow){.size_bytes = -1, .cost_ns = -1};
    if (columns->key_column >= 0) {
        const char *cell = columns->layout->table->cells[columns->key_column];
        int64_t integer;

        row->key =
            parse_integer(cell, &integer) ? (uint64_t)integer : hash_bytes(cell, strlen(cell));
    }
    return (columns->size_column < 0 ||
            read_quantity(columns, columns->size_column, FALSE, &row->size_bytes, error)) &&
           (columns->cost_column < 0 ||
            read_quantity(columns, columns->cost_column, TRUE, &row->cost_ns, error));
}

static gboolean choose_columns(EventColumns *columns, GError **error)
{
    const Table *table = columns->layout->table;

    if (!context_forbid(
            table->context,
            WORDS("column", "series", "sum", "gaps", "step", "per", "exact", "smooth", "noise"),
            "an event log", error) ||
        !table_option_column(table, "key", &columns->key_column, error) ||
        !table_option_column(table, "size", &columns->size_column, error) ||
        !table_option_column(table, "cost", &columns->cost_column, error) ||
        !context_period(table->context, "cost-unit", &columns->cost_unit_ns, error))
        return FALSE;
    if (columns->cost_column >= 0 && columns->cost_unit_ns == 0 &&
        columns->layout->columns[columns->cost_column].durations == 0)
        context_ask(table->context, "how long one unit of its cost column takes", "cost-unit",
                    WORDS("1ms", "1us", "1s"));
    return TRUE;
}

static void name_fields(Trace *trace, const Layout *layout)
{
    trace->decimal_mark = layout->decimal_mark;
    for (int column = 0; trace->summary.columns[column] != NULL; column++) {
        TraceField field = {trace->summary.columns[column], TRACE_FIELD_INTEGER};

        g_array_append_val(trace->fields, field);
    }
}

static gboolean spool_rows(Trace *trace, const EventColumns *columns, GError **error)
{
    Layout *layout = columns->layout;
    const Table *table = layout->table;
    gboolean keeps_rows = !table->context->inspects;
    TraceSummary *summary = &trace->summary;
    int64_t previous_ns = INT64_MIN;
    int64_t time_ns = 0;
    TraceRow row;

    while (layout_next(layout, &time_ns, error)) {
        if (!read_row(columns, &row, error)) {
            if (table_skips_row(layout->table))
                continue;
            return FALSE;
        }
        if (keeps_rows)
            widen_types(trace, table->cells);
        spool_add(trace->spool, time_ns, keeps_rows ? &row : NULL, table->cells, table->names->len);
        summary->rows++;
        summary->steps_back += time_ns < previous_ns;
        summary->first_ns = MIN(summary->first_ns, time_ns);
        summary->last_ns = MAX(summary->last_ns, time_ns);
        previous_ns = time_ns;
    }
    if (*error != NULL)
        return FALSE;
    if (summary->rows == 0)
        return context_refuse(table->context, "where", error, "no row of '%s' meets it; loosen it",
                              table->context->path);
    if (summary->steps_back > 0)
        context_note(table->context, "rows were sorted by time (steps back: %" G_GUINT64_FORMAT ")",
                     summary->steps_back);
    summary->total = (double)summary->rows;
    return spool_finish(trace->spool, error);
}

/* Bins are a second wide, or wider in a long log. The last takes in what is left over, since a
 * sliver would show a false peak. */
static void bin_rows(Trace *trace, int64_t length_ns)
{
    int64_t bin_ns = (length_ns / MAX_BINS / NS_PER_S + 1) * NS_PER_S;
    int64_t bins = MAX(1, length_ns / bin_ns);
    uint64_t row = trace->first_row;
    uint64_t end = row + trace->row_count;

    for (int64_t bin = 0; bin < bins; bin++) {
        int64_t end_ns = bin + 1 == bins ? length_ns : (bin + 1) * bin_ns;
        uint64_t first = row;

        for (; row < end && spool_time_ns(trace->spool, row) - trace->origin_ns < end_ns; row++) {
            if (row % 4096 == 0 && row > 0)
                spool_moved(trace->spool, row - 4096, row);
        }
        steps_add(trace->steps, bin * bin_ns, end_ns, (double)(row - first));
        trace->summary.peak = MAX(trace->summary.peak, (double)(row - first));
    }
}

gboolean load_events(Trace *trace, Layout *layout, GError **error)
{
    EventColumns columns = {
        .layout = layout, .key_column = -1, .size_column = -1, .cost_column = -1};
    const TraceSummary *summary = &trace->summary;

    if (!choose_columns(&columns, error))
        return FALSE;
    trace->kind = TRACE_EVENTS;
    trace->has_key = columns.key_column >= 0;
    name_fields(trace, layout);
    trace->spool = spool_new(error);
    if (trace->spool == NULL || !spool_rows(trace, &columns, error))
        return FALSE;

    /* The log ends one mean interval after its last row, so that a loop keeps its rate. */
    int64_t span_ns = summary->last_ns - summary->first_ns;
    int64_t tail_ns = span_ns > 0 ? MAX(1, span_ns / (int64_t)(summary->rows - 1)) : NS_PER_S;
    int64_t to_ns = summary->last_ns + MIN(tail_ns, INT64_MAX - MAX(summary->last_ns, 0));

    trace->origin_ns = summary->first_ns;
    if (!layout_window(layout, &trace->origin_ns, &to_ns, error))
        return FALSE;
    trace->first_row = spool_find(trace->spool, trace->origin_ns);
    trace->row_count = spool_find(trace->spool, to_ns) - trace->first_row;
    bin_rows(trace, to_ns - trace->origin_ns);
    return TRUE;
}

int64_t load_event_due_ns(const Trace *trace, uint64_t serial, uint64_t *row)
{
    /* A scale above 1 repeats rows, and one below 1 takes them at even intervals. */
    double position = ceil(((double)serial + 0.5) / trace->scale) - 1;

    if (trace->row_count == 0 || !(position < MAX_TRACE_TUPLES))
        return NEVER_NS;

    uint64_t pass = (uint64_t)position / trace->row_count;
    if (pass > (uint64_t)(trace->end_ns / trace->pass_ns))
        return NEVER_NS;
    *row = trace->first_row + (uint64_t)position % trace->row_count;

    int64_t due_ns = spool_time_ns(trace->spool, *row) - trace->origin_ns;
    if (trace->compression != 1)
        due_ns = MIN((int64_t)((double)due_ns / trace->compression), trace->pass_ns - 1);
    due_ns += (int64_t)pass * trace->pass_ns;
    return due_ns < trace->end_ns ? due_ns : NEVER_NS;
}

const TraceField *trace_fields(const Trace *trace, uint32_t *count)
{
    *count = trace->fields->len;
    return (const TraceField *)(const void *)trace->fields->data;
}

void trace_row_values(const Trace *trace, const TraceRow *row, TraceValue *values)
{
    const char *cell = row->cells;

    for (unsigned i = 0; i < trace->fields->len; i++) {
        TraceFieldType type = g_array_index(trace->fields, TraceField, i).type;
        int64_t integer = 0;
        double real = 0;

        values[i] = (TraceValue){.text = cell};
        if (type == TRACE_FIELD_INTEGER && parse_integer(cell, &integer))
            values[i] = (TraceValue){cell, integer, (double)integer};
        if (type == TRACE_FIELD_REAL &&
            number_parse(cell, trace->decimal_mark, &real) <= NUMBER_RATE)
            values[i].real = real;
        cell += strlen(cell) + 1;
    }
}
