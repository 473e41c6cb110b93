/* Samples a table to learn what its columns hold, asking where the content leaves a choice. */
#include "traces/layout.h"

#include "traces/condition.h"
#include "traces/number.h"

#include <math.h>
#include <string.h>

#define SAMPLE_ROWS 1000
#define DAY_NS (86400 * NS_PER_S)
#define EARLIEST_EPOCH_NS 1e17 /* 1973; smaller times count from the start of the trace */

static const char *const time_words[] = {
    "timestamp", "time", "datetime", "date",   "ts",      "t",    "epoch", "unixtime", "period",
    "at",        "when", "start",    "offset", "elapsed", "zeit", "datum", NULL,
};

static const struct {
    const char *words;
    int64_t unit_ns;
} unit_words[] = {
    {" ns nanos nanoseconds ", 1},
    {" us micros microseconds ", 1000},
    {" ms millis milliseconds ", 1000000},
    {" s sec secs second seconds ", NS_PER_S},
    {" min mins minute minutes ", 60 * NS_PER_S},
    {" h hour hours ", 3600 * NS_PER_S},
    {" day days ", DAY_NS},
};

static void profile_date(ColumnProfile *profile, const char *cell)
{
    TimestampRules day_first = {.unit_ns = 1, .order = DATES_DAY_FIRST};
    TimestampRules month_first = {.unit_ns = 1, .order = DATES_MONTH_FIRST};
    int64_t one_ns = 0;
    int64_t other_ns = 0;

    profile->dates++;
    profile->has_clock |= strchr(cell, ':') != NULL;
    profile->not_day_first |= timestamp_parse(&day_first, cell, &one_ns) == TIMESTAMP_INVALID;
    profile->not_month_first |= timestamp_parse(&month_first, cell, &other_ns) == TIMESTAMP_INVALID;
    profile->order_matters |= one_ns != other_ns;
    if (profile->dates == 1)
        profile->first_date_ns = MAX(one_ns, other_ns);
    profile->varies |= MAX(one_ns, other_ns) != profile->first_date_ns;
}

static void profile_number(ColumnProfile *profile, const char *cell, double value)
{
    TimestampRules compact = {.unit_ns = 1, .numbers = NUMBERS_COMPACT};
    int64_t ns = 0;

    profile->is_unordered |= profile->numbers > 0 && value < profile->latest;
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

/* The words of a column's name in lower case: "eventTime (ms)" is event, time and ms. */
static char **words_of(const char *name)
{
    g_autoptr(GString) spaced = g_string_new(NULL);

    for (const char *at = name; *at != '\0'; at++) {
        if (at > name && g_ascii_isupper(*at) && g_ascii_islower(at[-1]))
            g_string_append_c(spaced, ' ');
        g_string_append_c(spaced, g_ascii_isalpha(*at) ? g_ascii_tolower(*at) : ' ');
    }
    return g_strsplit(g_strstrip(spaced->str), " ", -1);
}

int64_t layout_unit_in_name(const char *name)
{
    g_auto(GStrv) words = words_of(name);

    for (char **word = words; *word != NULL; word++) {
        g_autofree char *padded = g_strdup_printf(" %s ", *word);

        for (size_t i = 0; i < G_N_ELEMENTS(unit_words); i++) {
            if (strstr(unit_words[i].words, padded) != NULL)
                return unit_words[i].unit_ns;
        }
    }
    return 0;
}

/* 2 for a name that is a word for time, 1 for one that has such a word, else 0. */
static int time_in_name(const char *name)
{
    g_auto(GStrv) words = words_of(name);
    gboolean is_one_word = g_strv_length(words) == 1;

    for (char **word = words; *word != NULL; word++) {
        if (g_strv_contains(time_words, *word))
            return 1 + is_one_word;
    }
    return is_one_word && layout_unit_in_name(name) != 0;
}

static gboolean is_like_epoch(const ColumnProfile *profile)
{
    return profile->largest > 5e8 &&
           (!profile->is_unordered || profile->largest < 1.5 * profile->smallest);
}

static int score_time_column(const Layout *layout, int column)
{
    const ColumnProfile *profile = &layout->columns[column];
    int named = time_in_name(table_name(layout->table, column));
    uint64_t half = layout->sampled_rows / 2;

    /* One instant on every row is when the export was made, or where its range begins. */
    if (profile->dates > half || (profile->dates > 0 && named > 0))
        return (profile->has_clock && !profile->varies ? 18 : 21) + named;
    if (profile->clocks > half)
        return 15 + named;
    if (profile->numbers + profile->durations <= half)
        return named;
    return 3 + 4 * named + (profile->is_unordered ? 0 : 1) + (is_like_epoch(profile) ? 2 : 0);
}

/* Rising numbers are weak evidence against the custom that times come first. */
static void ask_time(const Layout *layout)
{
    const Table *table = layout->table;
    const ColumnProfile *time = &layout->columns[layout->time_column];
    const char *name = table_name(table, layout->time_column);

    if (layout->time_column > 0 && layout->columns[0].numbers > layout->sampled_rows / 2 &&
        time->numbers > 0 && !is_like_epoch(time) && time_in_name(name) == 0)
        reading_ask(table->reading, "which column holds the times", "time",
                    WORDS(name, table_name(table, 0)));
}

/* Pairs a column of dates with one of times of day, or of hours, whichever was found first. */
static void pair_date_and_clock(Layout *layout)
{
    const ColumnProfile *time = &layout->columns[layout->time_column];
    int hours = table_find_any(layout->table, WORDS("hour", "hr", "hour of day"));
    uint64_t half = layout->sampled_rows / 2;
    gboolean is_date = time->dates > 0 && !time->has_clock;

    for (int column = 0; column < (int)layout->table->names->len; column++) {
        const ColumnProfile *other = &layout->columns[column];

        if (is_date && other->clocks > half) {
            layout->clock_column = column;
            return;
        }
        if (time->clocks > half && other->dates > half && !other->has_clock) {
            layout->clock_column = layout->time_column;
            layout->time_column = column;
            return;
        }
    }
    if (is_date && hours >= 0 && layout->columns[hours].numbers > half &&
        layout->columns[hours].largest <= 24)
        layout->clock_column = hours;
}

static gboolean choose_time(Layout *layout, GError **error)
{
    Table *table = layout->table;
    const char *stated = reading_text(table->reading, "time");
    int best_score = 0;

    if (stated != NULL) {
        g_auto(GStrv) names = g_strsplit(stated, table_find(table, stated) >= 0 ? "\n" : ",", 2);

        return table_require(table, "time", *stated != '\0' ? names[0] : "", &layout->time_column,
                             error) &&
               (names[1] == NULL ||
                table_require(table, "time", names[1], &layout->clock_column, error));
    }

    gboolean is_known = layout->time_column >= 0;
    for (int column = 0; !is_known && column < (int)table->names->len; column++) {
        int score = score_time_column(layout, column);

        if (score > best_score) {
            best_score = score;
            layout->time_column = column;
        }
    }
    if (layout->time_column < 0)
        return table_refuse(table, error, "no column holds times; name one with time=\"...\"");

    if (layout->columns[layout->time_column].dates == 0 &&
        layout->columns[layout->time_column].largest < 3000 && table_find(table, "year") >= 0 &&
        table_find(table, "month") >= 0)
        return table_refuse(table, error,
                            "the year and the month are in columns of their own; join the date "
                            "into one, like 2024-01-31");
    if (!is_known)
        ask_time(layout);
    pair_date_and_clock(layout);
    return TRUE;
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

static gboolean order_is_open(const Layout *layout)
{
    const ColumnProfile *time = &layout->columns[layout->time_column];

    return reading_text(layout->table->reading, "dates") == NULL && time->order_matters &&
           !time->not_day_first && !time->not_month_first;
}

static gboolean mark_is_open(const Layout *layout)
{
    unsigned marks = mark_evidence(layout);

    return reading_text(layout->table->reading, "decimal") == NULL &&
           layout->table->separator != '\0' && marks != 0 &&
           (marks & (MARK_IS_POINT | MARK_IS_COMMA)) == 0;
}

/* Reads on past the sample while later rows could settle a choice, as a 13th day does. */
static gboolean sample(Layout *layout, GError **error)
{
    Table *table = layout->table;
    GError *fault = NULL;
    uint64_t rows = 0;

    for (; table_next(table, &fault); rows++) {
        for (unsigned column = 0; column < table->names->len; column++)
            profile_cell(&layout->columns[column], table->cells[column]);
        layout->sampled_rows = rows + 1;
        if (layout->sampled_rows % SAMPLE_ROWS != 0)
            continue;
        if (layout->sampled_rows == SAMPLE_ROWS && !choose_time(layout, error))
            return FALSE;

        /* The first of January reads the same both ways, so it settles nothing. */
        const ColumnProfile *time = &layout->columns[layout->time_column];
        const char *cell = table->cells[layout->time_column];
        gboolean may_open = time->dates > 0 && !time->order_matters && g_ascii_isdigit(*cell) &&
                            strspn(cell, "0123456789") < 4 && strpbrk(cell, "JFMASOND") == NULL;
        gboolean mark_may_close =
            mark_is_open(layout) && (table->separator != ',' || rows < (uint64_t)10 * SAMPLE_ROWS);
        if (!may_open && !order_is_open(layout) && !mark_may_close)
            return TRUE;
    }
    if (fault != NULL) {
        g_propagate_error(error, fault);
        return FALSE;
    }
    if (rows == 0)
        return table_refuse(table, error, "there are no rows; export a period that has data");
    return rows >= SAMPLE_ROWS || choose_time(layout, error);
}

static gboolean choose_mark(Layout *layout, GError **error)
{
    Reading *reading = layout->table->reading;
    char separator = layout->table->separator;
    unsigned marks = separator != '\0' ? mark_evidence(layout) : 0;
    int is_comma = (marks & MARK_IS_COMMA) != 0 && (marks & MARK_IS_POINT) == 0;

    if (mark_is_open(layout)) {
        is_comma = separator == ';' && marks == MARK_LONE_COMMA;
        if (is_comma || (separator == ',' && marks == MARK_LONE_COMMA) ||
            (separator != ';' && marks == MARK_LONE_POINT))
            reading_note(reading,
                         "numbers like %s were read with a decimal %s; decimal=\"%s\" reads them "
                         "the other way",
                         marks == MARK_LONE_POINT ? "1.234" : "1,234", is_comma ? "comma" : "point",
                         is_comma ? "point" : "comma");
        else
            reading_ask(reading, "whether 1.234 and 1,234 are thousands or fractions", "decimal",
                        WORDS("point", "comma"));
    }
    if (!reading_word(reading, "decimal", WORDS("point", "comma"), &is_comma, error))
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

    /* These are the days of 1982 to 2064 in a spreadsheet. */
    if (time->largest < 60000 && time->smallest > 30000 &&
        (time->has_fraction || strstr(name, "date") != NULL))
        reading_ask(layout->table->reading, "whether its times are seconds or a spreadsheet's days",
                    "time-unit", WORDS("s", "spreadsheet"));
}

static gboolean choose_unit(Layout *layout, int64_t unit_ns, GError **error)
{
    static const int64_t units_ns[] = {
        1, 1000, 1000000, NS_PER_S, 60 * NS_PER_S, 3600 * NS_PER_S, DAY_NS, 0};
    const ColumnProfile *time = &layout->columns[layout->time_column];
    TimestampRules *rules = &layout->rules;
    int stated = -1;

    if (!reading_word(layout->table->reading, "time-unit",
                      WORDS("ns", "us", "ms", "s", "m", "h", "d", "spreadsheet"), &stated, error))
        return FALSE;
    if (stated >= 0 && units_ns[stated] == 0)
        rules->numbers = NUMBERS_SPREADSHEET;
    else if (stated >= 0 || unit_ns > 0)
        rules->unit_ns = stated >= 0 ? units_ns[stated] : unit_ns;
    else
        guess_unit(layout);

    layout->is_calendar = time->dates > 0 || rules->numbers != NUMBERS_COUNT_UNITS ||
                          time->largest * (double)rules->unit_ns > EARLIEST_EPOCH_NS;
    return TRUE;
}

static gboolean choose_calendar(Layout *layout, GError **error)
{
    const char *const *orders = WORDS("day-first", "month-first");
    Reading *reading = layout->table->reading;
    const char *zone = reading_text(reading, "timezone");
    const ColumnProfile *time = &layout->columns[layout->time_column];
    int order = time->not_day_first && !time->not_month_first ? DATES_MONTH_FIRST : DATES_DAY_FIRST;

    if (order_is_open(layout))
        reading_ask(reading, "whether the day or the month comes first", "dates", orders);
    if (!reading_word(reading, "dates", orders, &order, error))
        return FALSE;
    layout->rules.order = (DateOrder)order;

    if (zone != NULL && *zone != '\0')
        layout->rules.zone = g_time_zone_new_identifier(zone);
    if (zone != NULL && layout->rules.zone == NULL)
        return reading_refuse(reading, "timezone", error,
                              "unknown zone '%s'; write it like Europe/Berlin or +01:00", zone);
    return TRUE;
}

gboolean layout_detect(Layout *layout, Table *table, int time_column, int64_t unit_ns,
                       GError **error)
{
    *layout = (Layout){
        .table = table,
        .columns = g_new0(ColumnProfile, table->names->len + 1),
        .time_column = time_column,
        .clock_column = -1,
        .rules = TIMESTAMP_RULES_INIT,
        .conditions = conditions_parse(table, error),
    };
    return layout->conditions != NULL && sample(layout, error) && choose_mark(layout, error) &&
           choose_unit(layout, unit_ns, error) && choose_calendar(layout, error) &&
           table_rewind(table, error);
}
