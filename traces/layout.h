/* What a table's columns hold: which is the time and how it is written, and which are numbers. */
#pragma once

#include "traces/summary.h"
#include "traces/table.h"
#include "traces/timestamp.h"

/* What a sample of one column's cells holds. */
typedef struct {
    uint64_t dates;
    uint64_t clocks; /* times of day without a date */
    uint64_t durations;
    uint64_t numbers;
    uint64_t texts;
    gboolean has_rate_unit;
    gboolean has_fraction;
    gboolean has_clock; /* its dates come with a time of day */
    gboolean varies;    /* its dates are not all the same */
    int64_t first_date_ns;
    gboolean not_compact; /* one of its numbers is no date like 20240131 */
    gboolean rules_out[DATE_ORDER_COUNT];
    gboolean order_matters; /* a date reads differently in two orders */
    unsigned marks;         /* MarkEvidence, of the decimal mark */
    double smallest;
    double largest;
    double latest;
    double interval; /* from the number before that to the latest */
    uint64_t rises;
    uint64_t falls;
    uint64_t steady_intervals; /* those that equal the one before */
} ColumnProfile;

typedef struct {
    Table *table;
    ColumnProfile *columns;
    uint64_t sampled_rows;
    int time_column;     /* one past the last, with an empty profile, if there is none */
    int64_t row_step_ns; /* how far apart the rows are then */
    int clock_column;    /* the time of day, when the former has dates alone; else -1 */
    TimestampRules rules;
    gboolean is_calendar; /* times count from 1970, not from the start */
    char decimal_mark;
    GArray *conditions; /* of the `where` option */
} Layout;

/* Samples the table, and rewinds it. `time_column` is -1 unless the caller knows it, and `unit_ns`
 * 0 unless it knows the unit of numeric times. Call layout_clear() whatever it returns. */
gboolean layout_detect(Layout *layout, Table *table, int time_column, int64_t unit_ns,
                       GError **error);
void layout_clear(Layout *layout);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Layout, layout_clear)

/* Sets the columns of the time from the profiles, unless `time` names them. */
gboolean layout_choose_time(Layout *layout, GError **error);

static inline gboolean layout_has_times(const Layout *layout)
{
    return layout->time_column < (int)layout->table->names->len;
}

/* The unit of time that a name such as "elapsed (ms)" has; 0 if none. */
int64_t layout_unit_in_name(const char *name);

/* Whether it is mostly numbers, and no part of the time. */
gboolean layout_is_numeric(const Layout *layout, int column);
gboolean layout_is_text(const Layout *layout, int column);

/* Moves the table to the next row that `where` lets through, and reads its time. FALSE at the
 * end, or with `error` set. */
gboolean layout_next(Layout *layout, int64_t *time_ns, GError **error);

/* Reads a time from another column of the current row. A time of day is on the row's date. It fails
 * as table_bad_row() does. */
gboolean layout_time_in(Layout *layout, int column, int64_t *time_ns, GError **error);

/* Narrows `from_ns` and `to_ns`, which come in as the file's span, by `from` and `to`. */
gboolean layout_window(const Layout *layout, int64_t *from_ns, int64_t *to_ns, GError **error);

/* Notes the rows that the table's reader skipped or repaired. */
void layout_note_rows(const Layout *layout);

/* Starts `summary` with the format and the columns. */
void layout_describe(const Layout *layout, TraceSummary *summary);
