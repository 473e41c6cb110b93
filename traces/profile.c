/* Samples a table to learn what its columns hold, asking where the content leaves a choice. */
#include "traces/layout.h"

#include "traces/condition.h"
#include "traces/number.h"

#include <math.h>
#include <string.h>

#define SAMPLE_ROWS 1000
#define DAY_NS (86400 * NS_PER_S)
#define EARLIEST_EPOCH_NS 1e17 /* 1973; smaller times count from the start of the trace */

static void profile_date(ColumnProfile *profile, const char *cell)
{
    int64_t ns = INT64_MIN;

    profile->dates++;
    profile->has_clock |= strchr(cell, ':') != NULL;
    for (int order = 0; order < DATE_ORDER_COUNT; order++) {
        TimestampRules rules = {.unit_ns = 1, .order = (DateOrder)order};
        int64_t other_ns = 0;

        if (timestamp_parse(&rules, cell, &other_ns) == TIMESTAMP_INVALID)
            profile->rules_out[order] = TRUE;
        else if (ns == INT64_MIN)
            ns = other_ns;
        else
            profile->order_matters |= other_ns != ns;
    }
    if (profile->dates == 1)
        profile->first_date_ns = ns;
    profile->varies |= ns != profile->first_date_ns;
}

static void profile_number(ColumnProfile *profile, const char *cell, double value)
{
    TimestampRules compact = {.unit_ns = 1, .numbers = NUMBERS_COMPACT};
    int64_t ns = 0;

    if (profile->numbers > 0 && value != profile->latest) {
        double interval = value - profile->latest;

        profile->rises += interval > 0;
        profile->falls += interval < 0;
        profile->steady_intervals += fabs(interval - profile->interval) < fabs(interval) / 100;
        profile->interval = interval;
    }
    profile->smallest = profile->numbers == 0 ? value : MIN(profile->smallest, value);
    profile->numbers++;
    profile->latest = value;
    profile->largest = MAX(profile->largest, value);
    profile->has_fraction |= value != floor(value);
    profile->marks |= number_mark_evidence(cell);
    if (!profile->not_compact)
        profile->not_compact =
            timestamp_parse(&compact, cell, &ns) != TIMESTAMP_DATE || strncmp(cell, "1980", 4) < 0;
}

static void profile_cell(ColumnProfile *profile, const char *cell)
{
    double value = 0;
    NumberKind kind = number_parse(cell, '.', &value);

    if (kind == NUMBER_TEXT)
        kind = number_parse(cell, ',', &value);
    if (kind == NUMBER_MISSING)
        return;
    if (kind != NUMBER_TEXT) {
        profile->has_rate_unit |= kind == NUMBER_RATE;
        profile_number(profile, cell, value);
        return;
    }

    TimestampKind timestamp = timestamp_kind(cell);
    if (timestamp == TIMESTAMP_DATE)
        profile_date(profile, cell);
    else if (timestamp == TIMESTAMP_CLOCK)
        profile->clocks++;
    else if (timestamp == TIMESTAMP_DURATION)
        profile->durations++;
    else
        profile->texts++;
}

static unsigned mark_evidence(const Layout *layout)
{
    unsigned marks = 0;

    for (int column = 0; column < (int)layout->table->names->len; column++) {
        if (layout->columns[column].numbers > layout->columns[column].texts)
            marks |= layout->columns[column].marks;
    }
    return marks;
}

static int count_orders(const ColumnProfile *time)
{
    return !time->rules_out[DATES_DAY_FIRST] + !time->rules_out[DATES_MONTH_FIRST] +
           !time->rules_out[DATES_YEAR_FIRST];
}

/* One mistyped day fits no other order than year first, so the user has to confirm that order. */
static gboolean order_is_open(const Layout *layout)
{
    const ColumnProfile *time = &layout->columns[layout->time_column];

    return context_text(layout->table->context, "dates") == NULL &&
           (count_orders(time) > 1 ? time->order_matters : !time->rules_out[DATES_YEAR_FIRST]);
}

static gboolean mark_is_open(const Layout *layout)
{
    unsigned marks = mark_evidence(layout);

    return context_text(layout->table->context, "decimal") == NULL &&
           layout->table->separator != '\0' && marks != 0 &&
           (marks & (MARK_IS_POINT | MARK_IS_COMMA)) == 0;
}

/* Reads on past the sample while later rows could decide a choice, as a 13th day does. */
static gboolean sample(Layout *layout, GError **error)
{
    Table *table = layout->table;
    GError *failure = NULL;
    gboolean needs_time = table->purpose != TABLE_FOR_DURATIONS;
    uint64_t rows = 0;

    for (; table_next(table, &failure); rows++) {
        for (unsigned column = 0; column < table->names->len; column++)
            profile_cell(&layout->columns[column], table->cells[column]);
        layout->sampled_rows = rows + 1;
        if (layout->sampled_rows % SAMPLE_ROWS != 0)
            continue;
        if (layout->sampled_rows == SAMPLE_ROWS && needs_time && !layout_choose_time(layout, error))
            return FALSE;

        /* The first of January reads the same both ways, so it decides nothing. */
        const ColumnProfile *time = &layout->columns[layout->time_column];
        const char *cell = table->cells[layout->time_column];
        gboolean may_open = time->dates > 0 && count_orders(time) > 1 && !time->order_matters &&
                            g_ascii_isdigit(*cell) && strspn(cell, "0123456789") < 4 &&
                            strpbrk(cell, "JFMASOND") == NULL;
        gboolean mark_may_close =
            mark_is_open(layout) && (table->separator != ',' || rows < (uint64_t)10 * SAMPLE_ROWS);
        if (!may_open && !order_is_open(layout) && !mark_may_close)
            return TRUE;
    }
    if (!error_pass_on(error, failure))
        return FALSE;
    if (rows == 0)
        return table_refuse(table, error, "there are no rows; export a period that has data");
    return rows >= SAMPLE_ROWS || !needs_time || layout_choose_time(layout, error);
}

static gboolean choose_mark(Layout *layout, GError **error)
{
    TraceContext *context = layout->table->context;
    char separator = layout->table->separator;
    unsigned marks = separator != '\0' ? mark_evidence(layout) : 0;
    int is_comma = (marks & MARK_IS_COMMA) != 0 && (marks & MARK_IS_POINT) == 0;

    if (mark_is_open(layout)) {
        is_comma = separator == ';' && marks == MARK_LONE_COMMA;
        if (is_comma || (separator == ',' && marks == MARK_LONE_COMMA) ||
            (separator != ';' && marks == MARK_LONE_POINT))
            context_note(context,
                         "numbers like %s were read with a decimal %s; decimal=\"%s\" reads them "
                         "the other way",
                         marks == MARK_LONE_POINT ? "1.234" : "1,234", is_comma ? "comma" : "point",
                         is_comma ? "point" : "comma");
        else
            context_ask(context, "whether 1.234 and 1,234 are thousands or fractions", "decimal",
                        WORDS("point", "comma"));
    }
    if (!context_word(context, "decimal", WORDS("point", "comma"), &is_comma, error))
        return FALSE;
    layout->decimal_mark = is_comma ? ',' : '.';
    return TRUE;
}

static void guess_unit(Layout *layout)
{
    const ColumnProfile *time = &layout->columns[layout->time_column];
    g_autofree char *name = g_ascii_strdown(table_name(layout->table, layout->time_column), -1);
    TimestampRules *rules = &layout->rules;

    if (time->numbers > 0 && !time->not_compact) {
        rules->numbers = NUMBERS_COMPACT;
        return;
    }
    if (time->largest < 1e8 && layout_unit_in_name(name) != 0) {
        rules->unit_ns = layout_unit_in_name(name);
        return;
    }
    if (time->largest < 1e11 && layout_unit_in_name(name) != 0 &&
        layout_unit_in_name(name) < NS_PER_S)
        rules->unit_ns = layout_unit_in_name(name);
    while (rules->unit_ns > 1 && time->largest * (double)rules->unit_ns > 1e20)
        rules->unit_ns /= 1000;

    if (layout->table->times_are_columns && time->numbers > 0 && time->largest < 5e8) {
        context_ask(layout->table->context, "what unit the times in its header are in", "time-unit",
                    WORDS("s", "m", "h", "d"));
        return;
    }

    /* These are the days of 1982 to 2064 in a spreadsheet. */
    if (time->largest < 60000 && time->smallest > 30000 &&
        (time->has_fraction || strstr(name, "date") != NULL))
        context_ask(layout->table->context, "whether its times are seconds or a spreadsheet's days",
                    "time-unit", WORDS("s", "spreadsheet"));
}

static gboolean choose_unit(Layout *layout, int64_t unit_ns, GError **error)
{
    static const int64_t units_ns[] = {
        1, 1000, 1000000, NS_PER_S, 60 * NS_PER_S, 3600 * NS_PER_S, DAY_NS, 0};
    const ColumnProfile *time = &layout->columns[layout->time_column];
    TimestampRules *rules = &layout->rules;
    int given = -1;

    if (!context_word(layout->table->context, "time-unit",
                      WORDS("ns", "us", "ms", "s", "m", "h", "d", "spreadsheet"), &given, error))
        return FALSE;
    if (given >= 0 && units_ns[given] == 0)
        rules->numbers = NUMBERS_SPREADSHEET;
    else if (given >= 0 || unit_ns > 0)
        rules->unit_ns = given >= 0 ? units_ns[given] : unit_ns;
    else if (layout_has_times(layout))
        guess_unit(layout);

    layout->is_calendar = time->dates > 0 || rules->numbers != NUMBERS_COUNT_UNITS ||
                          time->largest * (double)rules->unit_ns > EARLIEST_EPOCH_NS;
    return TRUE;
}

static gboolean choose_calendar(Layout *layout, GError **error)
{
    const char *const *orders = WORDS("day-first", "month-first", "year-first");
    TraceContext *context = layout->table->context;
    const char *zone = context_text(context, "timezone");
    const ColumnProfile *time = &layout->columns[layout->time_column];
    const char *possible[DATE_ORDER_COUNT + 1] = {0};
    int order = DATES_DAY_FIRST;

    for (int i = 0, count = 0; i < DATE_ORDER_COUNT; i++) {
        if (time->rules_out[i])
            continue;
        order = count == 0 ? i : order;
        possible[count++] = orders[i];
    }
    if (order_is_open(layout))
        context_ask(context, "in which order its dates are written", "dates", possible);
    if (!context_word(context, "dates", orders, &order, error))
        return FALSE;
    layout->rules.order = (DateOrder)order;

    if (zone != NULL && *zone != '\0')
        layout->rules.zone = g_time_zone_new_identifier(zone);
    if (zone != NULL && layout->rules.zone == NULL)
        return context_refuse(context, "timezone", error,
                              "unknown zone '%s'; write it like Europe/Berlin or +01:00", zone);
    return TRUE;
}

gboolean layout_detect(Layout *layout, Table *table, int time_column, int64_t unit_ns,
                       GError **error)
{
    *layout = (Layout){
        .table = table,
        .columns = g_new0(ColumnProfile, table->names->len + 1),
        .time_column = table->purpose == TABLE_FOR_DURATIONS ? (int)table->names->len : time_column,
        .clock_column = -1,
        .rules = TIMESTAMP_RULES_INIT,
        .conditions = conditions_parse(table, error),
    };
    return layout->conditions != NULL && sample(layout, error) && choose_mark(layout, error) &&
           choose_unit(layout, unit_ns, error) && choose_calendar(layout, error) &&
           table_rewind(table, error);
}
