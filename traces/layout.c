/* Reads rows and their times once a table's layout is known. */
#include "traces/layout.h"

#include "base/strv.h"
#include "traces/condition.h"

#include <string.h>

#define MAX_SPAN_NS (INT64_C(36525) * 86400 * NS_PER_S)
#define MAX_TIME_LENGTH 100

void layout_clear(Layout *layout)
{
    g_clear_pointer(&layout->columns, g_free);
    g_clear_pointer(&layout->conditions, g_array_unref);
    g_clear_pointer(&layout->rules.zone, g_time_zone_unref);
}

gboolean layout_is_numeric(const Layout *layout, int column)
{
    const ColumnProfile *profile = &layout->columns[column];

    return column != layout->time_column && column != layout->clock_column &&
           profile->numbers > 0 &&
           profile->numbers >= profile->texts + profile->dates + profile->clocks;
}

gboolean layout_is_text(const Layout *layout, int column)
{
    return column != layout->time_column &&
           layout->columns[column].texts > layout->columns[column].numbers;
}

static gboolean parse_time(Layout *layout, const char *text, int64_t *time_ns, GError **error)
{
    TimestampKind kind = timestamp_parse(&layout->rules, text, time_ns);
    gboolean expects_date = layout->columns[layout->time_column].dates > 0;

    /* Among dates, "2024" is one that was cut short, not a count of seconds. */
    if (G_LIKELY(kind == TIMESTAMP_DATE || (kind != TIMESTAMP_INVALID && !expects_date)))
        return TRUE;
    return table_bad_row(layout->table, error,
                         "cannot read the time '%.60s'; write it like 2024-01-31 12:00:00 or in "
                         "seconds, or export the file again if it is cut off",
                         text);
}

/* Reads a time of day, or an hour, on the current row's date. */
static gboolean parse_clock(Layout *layout, const char *clock, int64_t *time_ns, GError **error)
{
    const char *date = layout->table->cells[layout->time_column];
    char joined[2 * MAX_TIME_LENGTH + 2];
    size_t length = strnlen(clock, MAX_TIME_LENGTH);
    char *end = mempcpy(joined, date, strnlen(date, MAX_TIME_LENGTH));

    *end++ = ' ';
    end = mempcpy(end, clock, length);
    g_strlcpy(end, length == 1 || length == 2 ? ":00" : "", sizeof ":00");
    return parse_time(layout, joined, time_ns, error);
}

gboolean layout_time_in(Layout *layout, int column, int64_t *time_ns, GError **error)
{
    const char *text = layout->table->cells[column];

    if (layout->clock_column >= 0 && timestamp_kind(text) == TIMESTAMP_CLOCK)
        return parse_clock(layout, text, time_ns, error);
    return parse_time(layout, text, time_ns, error);
}

static gboolean read_time(Layout *layout, int64_t *time_ns, GError **error)
{
    char *const *cells = layout->table->cells;
    TimestampRules *rules = &layout->rules;

    if (layout->clock_column >= 0)
        return parse_clock(layout, cells[layout->clock_column], time_ns, error);
    if (layout_has_times(layout))
        return parse_time(layout, cells[layout->time_column], time_ns, error);

    /* layout_window() refuses what is too long. */
    *time_ns = rules->has_previous ? MIN(rules->previous_ns + layout->row_step_ns, NEVER_NS) : 0;
    rules->previous_ns = *time_ns;
    rules->has_previous = TRUE;
    return TRUE;
}

gboolean layout_next(Layout *layout, int64_t *time_ns, GError **error)
{
    Table *table = layout->table;

    while (table_next(table, error)) {
        if (layout->conditions->len > 0 &&
            !conditions_hold(layout->conditions, table->cells, layout->decimal_mark))
            continue;
        if (read_time(layout, time_ns, error))
            return TRUE;
        if (!table_skips_row(table))
            break;
    }
    return FALSE;
}

/* A bound is a time after the first row, or one written as the file writes them. */
static gboolean read_bound(const Layout *layout, const char *option, int64_t first_ns,
                           int64_t *bound_ns, GError **error)
{
    const int64_t day_ns = 86400 * NS_PER_S;
    const char *text = context_text(layout->table->context, option);
    TimestampRules rules = layout->rules;

    if (text == NULL)
        return TRUE;
    if (quantity_parse_duration(text, bound_ns, NULL)) {
        *bound_ns = first_ns + MIN(*bound_ns, INT64_MAX - MAX(first_ns, 0));
        return TRUE;
    }

    rules.has_previous = FALSE;
    TimestampKind kind = timestamp_parse(&rules, text, bound_ns);
    if (kind == TIMESTAMP_CLOCK && layout->is_calendar && rules.zone == NULL)
        *bound_ns += first_ns / day_ns * day_ns;
    else if (kind == TIMESTAMP_INVALID || (kind == TIMESTAMP_CLOCK && layout->is_calendar))
        return context_refuse(layout->table->context, option, error,
                              "cannot read '%s'; give a time after the first row, like 2h, or a "
                              "date, like 2024-01-31 12:00",
                              text);
    return TRUE;
}

gboolean layout_window(const Layout *layout, int64_t *from_ns, int64_t *to_ns, GError **error)
{
    const TraceContext *context = layout->table->context;
    int64_t first_ns = *from_ns;
    int64_t end_ns = *to_ns;

    if (!read_bound(layout, "from", first_ns, from_ns, error) ||
        !read_bound(layout, "to", first_ns, to_ns, error))
        return FALSE;
    *from_ns = MAX(*from_ns, first_ns);
    *to_ns = MIN(*to_ns, end_ns);
    if (*from_ns >= *to_ns)
        return context_refuse(context, context_text(context, "from") != NULL ? "from" : "to", error,
                              "the window holds nothing of '%s'; `spyhop trace` shows its span",
                              context->path);
    if ((double)*to_ns - (double)*from_ns > (double)MAX_SPAN_NS)
        return spyhop_bad_input(error,
                                "%s:1: the times span over 100 years; state their time-unit, or "
                                "look for a stray one",
                                context->path);
    return TRUE;
}

void layout_note_rows(const Layout *layout)
{
    const Table *table = layout->table;

    if (table->lacks_page)
        context_note(table->context,
                     "the reply announces a further page that is missing, so it is partial");
    context_note_count(table->context, table->skipped_rows,
                       "total or repeated header row was skipped",
                       "total or repeated header rows were skipped");
    context_note_count(table->context, table->commented_rows, "row behind a # was skipped",
                       "rows behind a # were skipped");
    context_note_count(table->context, table->repaired_rows, "line lacked a closing quote",
                       "lines lacked a closing quote");
    context_note_count(table->context, table->untimed_lines,
                       "line without a time was taken as part of the entry before",
                       "lines without a time were taken as parts of the entries before");
    if (table->bad_rows > 0)
        context_note(table->context, "%" G_GUINT64_FORMAT " bad %s %s", table->bad_rows,
                     table->bad_rows == 1 ? "row was skipped:" : "rows were skipped; the first:",
                     table->first_problem);
}

void layout_describe(const Layout *layout, TraceSummary *summary)
{
    const Table *table = layout->table;
    const char *clock = layout->clock_column >= 0 ? table_name(table, layout->clock_column) : NULL;

    summary->format = table->format;
    summary->is_calendar = layout->is_calendar;
    summary->time_column =
        g_strjoin(",", layout_has_times(layout) ? table_name(table, layout->time_column) : "none",
                  clock, NULL);
    summary->columns = strv_copy(table->names);
    summary->first_ns = INT64_MAX;
    summary->last_ns = INT64_MIN;
}
