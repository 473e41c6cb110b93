/* Chooses the column of times by its name, size, order and spacing, and asks when unsure.
 */
#include "base/strv.h"
#include "traces/layout.h"

#include <string.h>

#define DAY_NS (86400 * NS_PER_S)

/* This many numbers do not rise by chance. */
#define MIN_EVIDENCE_ROWS 8

typedef enum {
    NAME_IS_OTHER,
    NAME_MAY_BE_TIME, /* "elapsed" and "response time" may as well be what was measured */
    NAME_IS_TIME,
} Naming;

static const char *const time_words[] = {
    "timestamp", "time", "datetime", "date", "ts", "t", "epoch", "unixtime", "zeit", "datum", NULL,
};
static const char *const related_words[] = {
    "period", "at", "when", "start", "offset", "elapsed", "arrival", "created", NULL,
};
static const char *const count_words[] = {"total", "count",  "counter", "sum",
                                          "bytes", "offset", NULL};

static const struct {
    const char *words;
    int64_t unit_ns;
} unit_words[] = {
    {" ns nsec nanos nanoseconds ", 1},
    {" us usec micros microseconds ", 1000},
    {" ms msec millis milliseconds ", 1000000},
    {" s sec secs second seconds ", NS_PER_S},
    {" min mins minute minutes ", 60 * NS_PER_S},
    {" h hour hours ", 3600 * NS_PER_S},
    {" day days ", DAY_NS},
};

/* The words of a column's name in lower case: "eventTime (ms)" is event, time and ms. */
static char **words_of(const char *name)
{
    g_autoptr(GString) spaced = g_string_new(NULL);

    for (const char *at = name; *at != '\0'; at++) {
        if (at > name && g_ascii_isupper(*at) && g_ascii_islower(at[-1]))
            g_string_append_c(spaced, ' ');
        if (g_str_has_prefix(at, "\u00b5s") || g_str_has_prefix(at, "\u03bcs")) {
            g_string_append(spaced, g_str_has_suffix(spaced->str, " ") ? "u" : " u");
            at++;
        } else if (g_ascii_isalpha(*at)) {
            g_string_append_c(spaced, g_ascii_tolower(*at));
        } else if (!g_str_has_suffix(spaced->str, " ")) {
            g_string_append_c(spaced, ' ');
        }
    }
    g_string_replace(spaced, "time stamp", "timestamp", 0);
    return g_strsplit(g_strstrip(spaced->str), " ", -1);
}

/* The last unit, but for those that qualify another: "hour of day", "latency_ms_min". */
static int64_t last_unit(const char *text)
{
    g_auto(GStrv) words = words_of(text);
    int64_t unit_ns = 0;

    for (char **word = words; *word != NULL; word++) {
        g_autofree char *padded = g_strdup_printf(" %s ", *word);

        if (unit_ns != 0 && strstr(" of per since min ", padded) != NULL)
            break;
        if (word > words && g_str_equal(word[-1], "of") && g_str_equal(*word, "day"))
            continue;
        for (size_t i = 0; i < G_N_ELEMENTS(unit_words); i++) {
            if (strstr(unit_words[i].words, padded) != NULL)
                unit_ns = unit_words[i].unit_ns;
        }
    }
    return unit_ns;
}

int64_t layout_unit_in_name(const char *name)
{
    const char *bracket = name + strcspn(name, "([");
    g_autofree char *bracketed = g_strndup(bracket, strcspn(bracket, ")]"));
    int64_t bracketed_ns = last_unit(bracketed);

    return bracketed_ns != 0 ? bracketed_ns : last_unit(name);
}

static gboolean is_named_as_count(const Layout *layout, int column)
{
    g_auto(GStrv) words = words_of(table_name(layout->table, column));

    for (char **word = words; *word != NULL; word++) {
        if (g_strv_contains(count_words, *word))
            return TRUE;
    }
    return FALSE;
}

static Naming naming_of(const Layout *layout, int column)
{
    const char *name = table_name(layout->table, column);
    g_auto(GStrv) words = words_of(name);
    gboolean is_one_word = g_strv_length(words) == 1;

    if (g_strv_length(words) == 2 && g_strv_contains(time_words, words[0]) &&
        layout_unit_in_name(words[1]) != 0)
        return NAME_IS_TIME;
    for (char **word = words; *word != NULL; word++) {
        if (g_strv_contains(time_words, *word))
            return is_one_word ? NAME_IS_TIME : NAME_MAY_BE_TIME;
        if (g_strv_contains(related_words, *word))
            return NAME_MAY_BE_TIME;
    }
    return is_one_word && layout_unit_in_name(name) != 0 ? NAME_MAY_BE_TIME : NAME_IS_OTHER;
}

static gboolean has_steady_spacing(const ColumnProfile *profile)
{
    return profile->steady_intervals > 0 &&
           2 * (profile->steady_intervals + 1) > profile->rises + profile->falls;
}

/* Logs are written when a request ends, and each series of a file starts over. */
static gboolean is_ordered(const ColumnProfile *profile)
{
    return profile->numbers < 2 || has_steady_spacing(profile) ||
           (profile->rises > 0 && 10 * profile->falls <= profile->rises);
}

/* Dates from 1985 on, in seconds or a thousandth, millionth or billionth of one; or like 20240131.
 */
static gboolean looks_like_dates(const Layout *layout, int column)
{
    const ColumnProfile *profile = &layout->columns[column];
    double seconds = profile->largest;

    if (is_named_as_count(layout, column))
        return FALSE;
    while (seconds > 1e11)
        seconds /= 1000;
    return (profile->numbers > 0 && !profile->not_compact) ||
           (seconds > 5e8 && seconds < 7e9 && profile->largest < 1.5 * profile->smallest);
}

static gboolean holds_numbers(const Layout *layout, int column)
{
    return layout->columns[column].numbers > layout->sampled_rows / 2;
}

static gboolean has_named_and_ordered_column(const Layout *layout)
{
    for (int column = 0; column < (int)layout->table->names->len; column++) {
        if (holds_numbers(layout, column) && is_ordered(&layout->columns[column]) &&
            naming_of(layout, column) != NAME_IS_OTHER)
            return TRUE;
    }
    return FALSE;
}

static int score_column(const Layout *layout, int column)
{
    static const int for_name[] = {[NAME_MAY_BE_TIME] = 2, [NAME_IS_TIME] = 7};
    const ColumnProfile *profile = &layout->columns[column];
    int named = (int)naming_of(layout, column);
    uint64_t half = layout->sampled_rows / 2;

    /* One instant on every row is when the export was made, or where its range begins. */
    if (profile->dates > half || (profile->dates > 0 && named > 0))
        return (profile->has_clock && !profile->varies ? 28 : 31) + named;
    if (profile->clocks > half)
        return 25 + named;
    if (profile->numbers + profile->durations <= half)
        return named;

    /* A counter may be as large as a date, so size alone does not beat a name and order. */
    gboolean size_counts = looks_like_dates(layout, column) &&
                           (named != NAME_IS_OTHER || !has_named_and_ordered_column(layout));
    return 3 + for_name[named] + (size_counts ? 5 : 0) + (is_ordered(profile) ? 3 : 0);
}

/* Adds the other columns of numbers that could be the time. Any earlier column could, unless the
 * chosen one is named like a time. */
static void list_other_candidates(const Layout *layout, gboolean is_named, GPtrArray *names)
{
    const ColumnProfile *time = &layout->columns[layout->time_column];
    gboolean is_count = is_named_as_count(layout, layout->time_column);

    for (int column = 0; column < (int)layout->table->names->len; column++) {
        const ColumnProfile *profile = &layout->columns[column];

        if (column != layout->time_column && holds_numbers(layout, column) &&
            (looks_like_dates(layout, column) || (!is_named && column < layout->time_column) ||
             (!is_named && is_count && has_steady_spacing(profile)) ||
             (!is_ordered(time) && is_ordered(profile) &&
              naming_of(layout, column) != NAME_IS_OTHER)))
            g_ptr_array_add(names, layout->table->names->pdata[column]);
    }
}

static gboolean follows_evenly_rising_column(const Layout *layout)
{
    for (int column = 0; column < layout->time_column; column++) {
        const ColumnProfile *profile = &layout->columns[column];

        if (holds_numbers(layout, column) && profile->rises > 0 && profile->falls == 0 &&
            has_steady_spacing(profile))
            return TRUE;
    }
    return FALSE;
}

static gboolean is_clear(const Layout *layout)
{
    const Table *table = layout->table;
    const ColumnProfile *time = &layout->columns[layout->time_column];
    Naming naming = naming_of(layout, layout->time_column);
    const char *values = context_text(table->context, "values");
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();

    if (!holds_numbers(layout, layout->time_column) || (naming == NAME_IS_TIME && is_ordered(time)))
        return TRUE;
    if (looks_like_dates(layout, layout->time_column))
        return naming != NAME_IS_OTHER || !follows_evenly_rising_column(layout);

    /* Without a name, rising numbers are weak evidence against the custom that times come first. */
    list_other_candidates(layout, naming != NAME_IS_OTHER, candidates);
    if (candidates->len > 0)
        return FALSE;
    if (table->names->len == 1 && values != NULL)
        return strcmp(values, "events") == 0;
    if (table->names->len == 1 && context_text(table->context, "step") != NULL)
        return FALSE;
    return naming == NAME_IS_TIME ||
           (!table->has_header && layout->time_column == 0 && time->smallest == 0) ||
           (is_ordered(time) && (naming == NAME_MAY_BE_TIME || !table->has_header ||
                                 has_steady_spacing(time) || time->numbers >= MIN_EVIDENCE_ROWS));
}

/* The rows follow one another, a `step` apart. */
static gboolean choose_row_order(Layout *layout, GError **error)
{
    TraceContext *context = layout->table->context;

    layout->time_column = (int)layout->table->names->len;
    layout->row_step_ns = NS_PER_S;
    if (context_text(context, "step") == NULL)
        context_ask(context, "how far apart its rows are, having no times", "step",
                    WORDS("1s", "1m", "5m", "1h"));
    return context_period(context, "step", &layout->row_step_ns, error);
}

static gboolean ask(Layout *layout, GError **error)
{
    const Table *table = layout->table;
    const char *name = table_name(table, layout->time_column);
    gboolean may_lack = table->purpose == TABLE_FOR_LOAD &&
                        g_strcmp0(context_text(table->context, "values"), "events") != 0;
    gboolean seems_to_lack =
        may_lack && (table->names->len == 1 || !is_ordered(&layout->columns[layout->time_column]));
    g_autoptr(GPtrArray) answers = g_ptr_array_new();

    if (seems_to_lack && (table->names->len == 1 || context_text(table->context, "step") != NULL)) {
        context_note(table->context, "no column holds times, so the rows were taken in order");
        return choose_row_order(layout, error);
    }
    g_ptr_array_add(answers, (char *)name);
    list_other_candidates(layout, FALSE, answers);
    if (may_lack)
        g_ptr_array_insert(answers, seems_to_lack ? 0 : -1, "none");
    context_ask(table->context, "which column holds the times", "time", strv_of(answers));
    return !seems_to_lack || choose_row_order(layout, error);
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

/* Without headings, a date further along a line that has begun with a time of day may be part of
 * what the line says. */
static void ask_of_distant_date(Layout *layout)
{
    const Table *table = layout->table;

    for (int column = 0; !table->has_header && column < layout->time_column - 1; column++) {
        const char *clock = table_name(table, column);
        const char *date = table_name(table, layout->time_column);
        g_autofree char *both = g_strjoin(",", date, clock, NULL);

        if (layout->columns[column].clocks <= layout->sampled_rows / 2)
            continue;
        context_ask(table->context, "which column holds the times", "time",
                    WORDS(clock, layout->clock_column == column ? both : date));
        return;
    }
}

static gboolean take_given(Layout *layout, const char *given, GError **error)
{
    Table *table = layout->table;
    gboolean is_column = table_find(table, given) >= 0;
    g_auto(GStrv) names = g_strsplit(given, is_column ? "\n" : ",", 2);

    if (!is_column && table->purpose == TABLE_FOR_LOAD && strcmp(given, "none") == 0)
        return choose_row_order(layout, error);
    return table_require(table, "time", *given != '\0' ? names[0] : "", &layout->time_column,
                         error) &&
           (names[1] == NULL ||
            table_require(table, "time", names[1], &layout->clock_column, error));
}

gboolean layout_choose_time(Layout *layout, GError **error)
{
    Table *table = layout->table;
    const char *given = context_text(table->context, "time");
    gboolean is_known = layout->time_column >= 0;
    int best_score = 0;

    if (given != NULL)
        return take_given(layout, given, error);
    for (int column = 0; !is_known && column < (int)table->names->len; column++) {
        int score = score_column(layout, column);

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
    pair_date_and_clock(layout);
    if (!is_known)
        ask_of_distant_date(layout);
    return is_known || is_clear(layout) || ask(layout, error);
}
