/* Parses dates, clock times and counts of time units. GDateTime reads ISO 8601 alone, and
 * allocates for each. */
#include "traces/timestamp.h"

#include "base/quantity.h"

#include <math.h>
#include <string.h>

#define SECONDS_PER_DAY INT64_C(86400)
#define EARLIEST_NS (-2.21e18)
#define LATEST_NS 6.98e18
#define JULIAN_DAY_OF_1970 719163
#define SPREADSHEET_DAY_OF_1970 25569
#define ISO_DATE_LENGTH 10

typedef struct {
    int64_t day; /* since 1970 */
    int64_t time_ns;
    gboolean has_offset;
    int64_t offset_s;
} LocalTime;

static const char *const months[] = {
    "january", "february",  "march",   "april",    "may",      "june", "july",
    "august",  "september", "october", "november", "december", NULL,
};
static const char *const weekdays[] = {
    "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday", NULL,
};

/* Abbreviations with one meaning; CST, IST and BST each have several. */
static const struct {
    const char *name;
    int hours;
} zones[] = {
    {"UTC", 0},  {"GMT", 0},  {"Z", 0},    {"CEST", 2}, {"CET", 1},  {"EEST", 3}, {"EET", 2},
    {"EST", -5}, {"EDT", -4}, {"MST", -7}, {"MDT", -6}, {"PST", -8}, {"PDT", -7}, {"JST", 9},
};

static inline gboolean is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Returns how many digits it read, `max_count` at most. */
static inline int read_digits(const char **cursor, int max_count, int64_t *value)
{
    int count = 0;

    for (*value = 0; count < max_count && is_digit(**cursor); count++)
        *value = *value * 10 + (*(*cursor)++ - '0');
    return count;
}

/* The digits after a decimal mark, in billionths. */
static int64_t read_fraction(const char **cursor)
{
    int64_t billionths = 0;

    for (int count = read_digits(cursor, 9, &billionths); count < 9; count++)
        billionths *= 10;
    while (is_digit(**cursor))
        (*cursor)++;
    return billionths;
}

/* The number, from 1, of the name that the next word is the start of; 0 if none. */
static int read_name(const char **cursor, const char *const *names)
{
    size_t length = 0;

    while (g_ascii_isalpha((*cursor)[length]))
        length++;
    for (int i = 0; length >= 3 && names[i] != NULL; i++) {
        if (g_ascii_strncasecmp(*cursor, names[i], length) == 0) {
            *cursor += length;
            return i + 1;
        }
    }
    return 0;
}

static gboolean set_day(LocalTime *local, int64_t year, int64_t month, int64_t day)
{
    GDate date;

    if (year < 1900 || year > 2190 || month < 1 || month > 12 || day < 1 || day > 31 ||
        !g_date_valid_dmy((GDateDay)day, (GDateMonth)month, (GDateYear)year))
        return FALSE;
    g_date_clear(&date, 1);
    g_date_set_dmy(&date, (GDateDay)day, (GDateMonth)month, (GDateYear)year);
    local->day = (int64_t)g_date_get_julian(&date) - JULIAN_DAY_OF_1970;
    return TRUE;
}

static gboolean read_clock(const char **cursor, int64_t max_hours, LocalTime *local)
{
    int64_t hour = 0;
    int64_t minute = 0;
    int64_t second = 0;
    int64_t fraction_ns = 0;
    const char *at = *cursor;

    if (read_digits(&at, 5, &hour) == 0 || *at++ != ':' || read_digits(&at, 2, &minute) != 2)
        return FALSE;
    if (*at == ':') {
        at++;
        if (read_digits(&at, 2, &second) != 2)
            return FALSE;
        if ((*at == '.' || *at == ',') && is_digit(at[1])) {
            at++;
            fraction_ns = read_fraction(&at);
        }
    }
    if (*at != '\0') {
        const char *half = g_str_has_prefix(at, "\u202f") ? at + 3 : at + (*at == ' ');
        gboolean is_afternoon = g_ascii_strncasecmp(half, "pm", 2) == 0;

        if (hour <= 12 && (is_afternoon || g_ascii_strncasecmp(half, "am", 2) == 0)) {
            hour = hour % 12 + (is_afternoon ? 12 : 0);
            at = half + 2;
        }
    }
    local->time_ns = ((hour * 60 + minute) * 60 + second) * NS_PER_S + fraction_ns;
    *cursor = at;
    return hour <= max_hours && minute < 60 && second <= 60;
}

static void read_zone(const char **cursor, LocalTime *local)
{
    const char *at = *cursor + (**cursor == ' ');
    int64_t hours = 0;
    int64_t minutes = 0;

    for (size_t i = 0; g_ascii_isalpha(*at) && i < G_N_ELEMENTS(zones); i++) {
        size_t length = strlen(zones[i].name);

        if (g_ascii_strncasecmp(at, zones[i].name, length) == 0) {
            local->has_offset = TRUE;
            local->offset_s = (int64_t)zones[i].hours * 3600;
            *cursor = at += length;
        }
    }
    if ((*at != '+' && *at != '-') || !is_digit(at[1]))
        return;

    int64_t sign = *at++ == '-' ? -1 : 1;
    read_digits(&at, 2, &hours);
    at += *at == ':';
    read_digits(&at, 2, &minutes);
    if (hours <= 14 && minutes < 60) {
        local->has_offset = TRUE;
        local->offset_s = sign * (hours * 3600 + minutes * 60);
        *cursor = at;
    }
}

static int64_t with_century(int64_t year)
{
    return year + (year < 70 ? 2000 : 1900);
}

/* Three parts in any common order: 2024-01-31, 31.01.2024, 27-DEC-2005, "Jan 31, 2024". In the
 * form of date(1), "Jan 31 12:00:00 UTC 2024", the clock comes before the year. */
static gboolean read_date(const char **cursor, DateOrder order, LocalTime *local)
{
    const char *at = *cursor;
    int64_t part[3];
    int digits[3];

    read_name(&at, weekdays);
    for (int i = 0; i < 3; i++) {
        size_t marks = strspn(at, " ,-/.");

        if (marks > 2 || (marks > 0 && at == *cursor))
            return FALSE;
        at += marks;
        if (i == 2 && digits[0] == 0 && read_clock(&at, 24, local)) {
            read_zone(&at, local);
            at += *at == ' ';
        }
        digits[i] = read_digits(&at, 4, &part[i]);
        if (digits[i] == 0)
            part[i] = read_name(&at, months);
        if (is_digit(*at) && digits[i] > 0)
            return FALSE;
    }
    *cursor = at;
    if (digits[0] == 4)
        return digits[2] > 0 && set_day(local, part[0], part[1], part[2]);
    if (order == DATES_YEAR_FIRST)
        return digits[0] == 2 && digits[2] > 0 && digits[2] <= 2 &&
               set_day(local, with_century(part[0]), part[1], part[2]);
    if ((digits[2] != 2 && digits[2] != 4) || (digits[0] == 0 && digits[1] == 0))
        return FALSE;

    int64_t year = digits[2] == 2 ? with_century(part[2]) : part[2];
    if (digits[0] == 0 || (digits[1] > 0 && order == DATES_MONTH_FIRST))
        return set_day(local, year, part[0], part[1]);
    return set_day(local, year, part[1], part[0]);
}

static int64_t local_offset_s(GTimeZone *zone, GTimeType type, int64_t local_s)
{
    gint64 adjusted_s = local_s;

    return g_time_zone_get_offset(zone, g_time_zone_adjust_time(zone, type, &adjusted_s));
}

static int64_t to_universal(const TimestampRules *rules, const LocalTime *local)
{
    int64_t local_ns = local->day * SECONDS_PER_DAY * NS_PER_S + local->time_ns;

    if (local->has_offset || rules->zone == NULL)
        return local_ns - local->offset_s * NS_PER_S;

    /* When clocks go back an hour comes twice: the second time, the first would be a step back. */
    int64_t daylight_s = local_offset_s(rules->zone, G_TIME_TYPE_DAYLIGHT, local_ns / NS_PER_S);
    int64_t winter_s = local_offset_s(rules->zone, G_TIME_TYPE_STANDARD, local_ns / NS_PER_S);
    int64_t early_ns = local_ns - MAX(daylight_s, winter_s) * NS_PER_S;
    int64_t disorder_ns = rules->times_are_unique ? 0 : 600 * NS_PER_S;

    if (rules->has_previous && early_ns + disorder_ns <= rules->previous_ns)
        return local_ns - MIN(daylight_s, winter_s) * NS_PER_S;
    return early_ns;
}

static gboolean parse_date(TimestampRules *rules, const char *text, int64_t *ns)
{
    const char *at = text;
    LocalTime local = {0};

    if (rules->cached_date[0] != '\0' && strncmp(text, rules->cached_date, ISO_DATE_LENGTH) == 0) {
        local.day = rules->cached_day;
        at += ISO_DATE_LENGTH;
    } else if (!read_date(&at, rules->order, &local)) {
        return FALSE;
    } else if (at - text == ISO_DATE_LENGTH) {
        memcpy(rules->cached_date, text, ISO_DATE_LENGTH);
        rules->cached_day = local.day;
    }

    if (*at != '\0') {
        const char *date_end = at;

        while (*at == ' ' || *at == 'T' || *at == ':' || *at == ',' || *at == '@' || *at == '_')
            at++;
        if (at == date_end || !read_clock(&at, 24, &local))
            return FALSE;
        if (*at != '\0')
            read_zone(&at, &local);
        if (*at == ' ' && local.has_offset)
            at += 1 + strspn(at + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    }
    *ns = to_universal(rules, &local);
    return *at == '\0';
}

static gboolean parse_compact(const TimestampRules *rules, const char *text, int64_t *ns)
{
    int64_t part[6] = {0};
    LocalTime local = {0};

    for (int i = 0; i < 6 && (i < 3 || is_digit(text[*text == 'T'])); i++) {
        int width = i == 0 ? 4 : 2;

        text += i == 3 && (*text == 'T' || *text == ' ');
        if (read_digits(&text, width, &part[i]) != width)
            return FALSE;
    }
    read_zone(&text, &local);
    local.time_ns = ((part[3] * 60 + part[4]) * 60 + part[5]) * NS_PER_S;
    if (*text != '\0' || part[3] > 23 || part[4] > 59 || part[5] > 59 ||
        !set_day(&local, part[0], part[1], part[2]))
        return FALSE;
    *ns = to_universal(rules, &local);
    return TRUE;
}

static gboolean parse_number(const TimestampRules *rules, const char *text, int64_t *ns)
{
    const char *at = text + (*text == '-');
    double unit_ns = (double)rules->unit_ns;
    int64_t whole = 0;
    int64_t billionths = 0;

    if (read_digits(&at, 18, &whole) == 0)
        return FALSE;
    if (is_digit(*at) && (double)whole < LATEST_NS / 10)
        whole = whole * 10 + (*at++ - '0');
    if (*at == '.' || *at == ',') {
        at++;
        billionths = read_fraction(&at);
    }

    double value = ((double)whole + (double)billionths / 1e9) * (*text == '-' ? -1 : 1);
    gboolean has_exponent = *at == 'e' || *at == 'E';
    if (has_exponent ? !quantity_parse_number(text, &value, NULL) : *at != '\0')
        return FALSE;

    if (rules->numbers == NUMBERS_SPREADSHEET) {
        /* Five decimals of a day, as sheets save them, are good to the second. */
        double seconds = round((value - SPREADSHEET_DAY_OF_1970) * SECONDS_PER_DAY);

        if (seconds * 1e9 < EARLIEST_NS || seconds * 1e9 > LATEST_NS)
            return FALSE;
        *ns = to_universal(rules, &(LocalTime){.time_ns = (int64_t)seconds * NS_PER_S});
        return TRUE;
    }
    if (value * unit_ns < EARLIEST_NS || value * unit_ns > LATEST_NS)
        return FALSE;
    if (has_exponent)
        *ns = llround(value * unit_ns);
    else
        *ns = (whole * rules->unit_ns + (int64_t)((double)billionths * (unit_ns / 1e9) + 0.5)) *
              (*text == '-' ? -1 : 1);
    return TRUE;
}

/* A time of day far before the previous one is on the next day. */
static gboolean parse_clock(const TimestampRules *rules, const char *text, int64_t *ns)
{
    const int64_t day_ns = SECONDS_PER_DAY * NS_PER_S;
    LocalTime local = {0};

    if (!read_clock(&text, 99999, &local) || *text != '\0')
        return FALSE;
    *ns = local.time_ns;
    if (rules->has_previous && *ns < day_ns && rules->previous_ns > *ns)
        *ns += (rules->previous_ns - *ns + day_ns / 2 - 1) / day_ns * day_ns;
    return (double)*ns < LATEST_NS;
}

static TimestampKind parse_any(TimestampRules *rules, const char *text, int64_t *ns)
{
    gboolean expects_date = rules->cached_date[0] != '\0';

    if (expects_date && parse_date(rules, text, ns))
        return TIMESTAMP_DATE;
    if (rules->numbers != NUMBERS_COMPACT && parse_number(rules, text, ns))
        return TIMESTAMP_NUMBER;
    if (parse_date(rules, text, ns) || parse_compact(rules, text, ns))
        return TIMESTAMP_DATE;
    if (parse_clock(rules, text, ns))
        return TIMESTAMP_CLOCK;
    if (is_digit(*text) && quantity_parse_duration(text, ns, NULL))
        return TIMESTAMP_DURATION;
    return TIMESTAMP_INVALID;
}

TimestampKind timestamp_parse(TimestampRules *rules, const char *text, int64_t *ns)
{
    TimestampKind kind = parse_any(rules, text, ns);

    if (kind != TIMESTAMP_INVALID) {
        rules->has_previous = TRUE;
        rules->previous_ns = *ns;
    }
    return kind;
}

TimestampKind timestamp_kind(const char *text)
{
    TimestampKind kind = TIMESTAMP_INVALID;
    int64_t ns;

    for (int order = 0; kind == TIMESTAMP_INVALID && order < DATE_ORDER_COUNT; order++)
        kind = parse_any(&(TimestampRules){.unit_ns = 1, .order = (DateOrder)order}, text, &ns);
    return kind;
}

char *timestamp_format(int64_t ns)
{
    int64_t fraction_ns = (ns % NS_PER_S + NS_PER_S) % NS_PER_S;
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc((ns - fraction_ns) / NS_PER_S);
    g_autofree char *whole = g_date_time_format(time, "%Y-%m-%dT%H:%M:%S");
    GString *text = g_string_new(whole);

    if (fraction_ns > 0) {
        g_string_append_printf(text, ".%09d", (int)fraction_ns);
        while (text->str[text->len - 1] == '0')
            g_string_truncate(text, text->len - 1);
    }
    g_string_append_c(text, 'Z');
    return g_string_free(text, FALSE);
}
