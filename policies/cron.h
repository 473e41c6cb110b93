/* Cron expressions, and the calendar that a run's time is laid on. Times are
 * seconds of the wall clock that the expressions are written for, since its 1970. */
#ifndef POLICIES_CRON_H
#define POLICIES_CRON_H

#include <ctype.h>
#include <orca/policy.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

/* clang-format off */
#define CRON_CLOCK_PARAMS                                                                          \
    {"start-time", ORCA_PARAM_TEXT, "",                                                            \
     "the local date and time at which the run begins; else the trace's or the clock's", 0, 0,     \
     NULL},                                                                                        \
    {"timezone", ORCA_PARAM_TEXT, "", "of local times, such as Europe/Paris; else UTC", 0, 0, NULL}
/* clang-format on */

enum {
    CRON_DAY_S = 86400,
    CRON_DEFAULT_START_S = 1704067200, /* Monday, 1 January 2024 */
    CRON_NO_START = -1,
    CRON_MAX_DAYS_AHEAD = 5 * 366,
    CRON_LAST_WEEK = -1,
};

/* Bits by value. Sunday is weekday 0. */
typedef struct {
    uint64_t seconds;
    uint64_t minutes;
    uint64_t hours;
    uint64_t days;
    uint64_t months;
    uint64_t weekdays;
    bool either_day; /* both kinds of day are restricted, and one that matches will do */

    /* Only Quartz has these. */
    uint64_t years;
    bool counts_from_end;  /* day 1 is the month's last */
    bool moves_to_weekday; /* from a weekend to the nearest other day of the same month */
    int week;              /* which of the month's such weekdays, or CRON_LAST_WEEK; 0 for all */
} Cron;

typedef struct {
    long first;
    long last;
    const char *names; /* three letters each, from `first` on */
} CronRange;

/* Years before 2000, and those after 2063, are not told apart. */
static inline uint64_t cron_bit(long value)
{
    return UINT64_C(1) << (value < 1900 ? value : (long)fmin(fmax((double)value - 2000, 0), 63));
}

/* -1 if it is none. */
static inline long cron_parse_value(const char **text, CronRange range)
{
    char *end = NULL;

    for (size_t i = 0; range.names[3 * i] != '\0'; i++) {
        if (strncasecmp(*text, range.names + 3 * i, 3) == 0) {
            *text += 3;
            return range.first + (long)i;
        }
    }
    if (!isdigit((unsigned char)**text))
        return -1;

    long value = strtol(*text, &end, 10);
    *text = end;
    return value >= range.first && value <= range.last ? value : -1;
}

/* One of `*`, `5`, `1-5`, each perhaps with a step such as `/2`. 0 if it is none of them. */
static inline uint64_t cron_parse_item(const char **text, CronRange range, bool may_wrap)
{
    bool is_any = **text == '*' || **text == '?';
    long count = range.last - range.first + 1;
    long step = 1;
    uint64_t bits = 0;

    *text += is_any;
    long from = is_any ? range.first : cron_parse_value(text, range);
    long to = is_any || **text == '/' ? range.last : from;
    if (!is_any && **text == '-') {
        ++*text;
        to = cron_parse_value(text, range);
    }
    if (**text == '/') {
        ++*text;
        step = cron_parse_value(text, (CronRange){1, 1000, ""});
    }
    if (from < 0 || to < 0 || step < 0 || (to < from && !may_wrap))
        return 0;
    for (long value = from; value <= (to < from ? to + count : to); value += step)
        bits |= cron_bit(value > range.last ? value - count : value);
    return bits;
}

static inline bool cron_is_at_end(const char *text)
{
    return strchr(" &;", *text) != NULL;
}

static inline uint64_t cron_parse_field(const char **text, CronRange range, bool may_wrap)
{
    uint64_t bits = 0;

    for (*text += strspn(*text, " ");; ++*text) {
        uint64_t item = cron_parse_item(text, range, may_wrap);
        bits |= item;
        if (item == 0 || **text != ',')
            return item != 0 && cron_is_at_end(*text) ? bits : 0;
    }
}

static inline bool cron_skip(const char **text, char letter)
{
    bool is_there = toupper((unsigned char)**text) == letter;

    *text += is_there;
    return is_there;
}

/* Besides a list, `L` for the last, `L-2` for two before it, and either or a day followed by `W`.
 */
static inline uint64_t cron_parse_quartz_days(const char **text, CronRange range, Cron *cron)
{
    const char *rest = *text + strspn(*text, " ");
    long day = 1;

    cron->counts_from_end = cron_skip(&rest, 'L');
    if (!cron->counts_from_end)
        day = cron_parse_value(&rest, range);
    else if (cron_skip(&rest, '-'))
        day += cron_parse_value(&rest, (CronRange){0, 30, ""});
    cron->moves_to_weekday = cron_skip(&rest, 'W');
    if (!cron->counts_from_end && !cron->moves_to_weekday)
        return cron_parse_field(text, range, true);
    *text = rest;
    return day > 0 && cron_is_at_end(rest) ? cron_bit(day) : 0;
}

/* Besides a list, `6L` for the last Friday, `6#3` for the third, and `L` for Saturday. */
static inline uint64_t cron_parse_quartz_weekdays(const char **text, CronRange range, Cron *cron)
{
    const char *rest = *text + strspn(*text, " ");
    long day = range.last;

    if (!cron_skip(&rest, 'L')) {
        day = cron_parse_value(&rest, range);
        if (cron_skip(&rest, 'L'))
            cron->week = CRON_LAST_WEEK;
        else if (!cron_skip(&rest, '#'))
            return cron_parse_field(text, range, true);
        else if ((cron->week = (int)cron_parse_value(&rest, (CronRange){1, 5, ""})) < 0)
            return 0;
    }
    *text = rest;
    return day > 0 && cron_is_at_end(rest) ? cron_bit(day) : 0;
}

/* Five fields, as KEDA has them. Quartz, which Flink uses, puts seconds first, counts weekdays
 * from 1, and lets a range wrap round. Returns what follows the expression, or NULL. */
static inline const char *cron_parse(const char *text, bool is_quartz, Cron *cron)
{
    const CronRange days = {1, 31, ""};
    const CronRange weekdays = {is_quartz, 6 + is_quartz, "sunmontuewedthufrisat"};
    const uint64_t every_day = UINT64_C(0xfffffffe);
    const uint64_t every_weekday = 0x7f;

    *cron = (Cron){.years = UINT64_MAX};
    cron->seconds = is_quartz ? cron_parse_field(&text, (CronRange){0, 59, ""}, true) : 1;
    cron->minutes = cron_parse_field(&text, (CronRange){0, 59, ""}, is_quartz);
    cron->hours = cron_parse_field(&text, (CronRange){0, 23, ""}, is_quartz);
    cron->days = is_quartz ? cron_parse_quartz_days(&text, days, cron)
                           : cron_parse_field(&text, days, false);
    cron->months = cron_parse_field(
        &text, (CronRange){1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"}, is_quartz);
    cron->weekdays = is_quartz ? cron_parse_quartz_weekdays(&text, weekdays, cron) >> 1
                               : cron_parse_field(&text, weekdays, false);
    cron->either_day = cron->days != every_day && cron->weekdays != every_weekday;

    text += strspn(text, " ");
    if (is_quartz && !cron_is_at_end(text))
        cron->years = cron_parse_field(&text, (CronRange){1970, 2199, ""}, false);
    bool is_whole = cron->seconds && cron->minutes && cron->hours && cron->days && cron->months &&
                    cron->weekdays && cron->years;
    return is_whole ? text + strspn(text, " ") : NULL;
}

static inline bool cron_has_day_of_month(const Cron *cron, const struct tm *date, int length)
{
    int day = date->tm_mday;
    uint64_t wanted = 0;

    /* Today, and the weekend days that `W` moves to today. */
    for (int other = day - 2; other <= day + 2; other++) {
        int weekday = (date->tm_wday + other - day + 7) % 7;
        int shift = 0;

        if (cron->moves_to_weekday && weekday == 6)
            shift = other == 1 ? 2 : -1;
        if (cron->moves_to_weekday && weekday == 0)
            shift = other == length ? -2 : 1;
        if (other + shift == day && other >= 1 && other <= length)
            wanted |= cron_bit(cron->counts_from_end ? length + 1 - other : other);
    }
    return (cron->days & wanted) != 0;
}

static inline bool cron_has_day(const Cron *cron, int64_t time_s)
{
    struct tm date;

    gmtime_r(&(time_t){time_s}, &date);
    struct tm last = {.tm_year = date.tm_year, .tm_mon = date.tm_mon + 1};
    (void)timegm(&last);

    bool is_last_week = date.tm_mday + 7 > last.tm_mday;
    bool by_week = cron->week == 0 || cron->week == (date.tm_mday + 6) / 7 ||
                   (cron->week == CRON_LAST_WEEK && is_last_week);
    bool by_weekday = by_week && (cron->weekdays & cron_bit(date.tm_wday));
    bool by_day = cron_has_day_of_month(cron, &date, last.tm_mday);
    return (cron->years & cron_bit(1900 + date.tm_year)) &&
           (cron->months & cron_bit(date.tm_mon + 1)) &&
           (cron->either_day ? by_day || by_weekday : by_day && by_weekday);
}

static inline bool cron_has_minute(const Cron *cron, int64_t time_s)
{
    return cron->minutes >> (time_s / 60 % 60) & cron->hours >> (time_s / 3600 % 24) & 1;
}

static inline bool cron_matches(const Cron *cron, int64_t time_s)
{
    return (cron->seconds >> (time_s % 60) & 1) && cron_has_minute(cron, time_s) &&
           cron_has_day(cron, time_s);
}

/* The first whole minute after `time_s` that matches; INT64_MAX if there is none. */
static inline int64_t cron_next(const Cron *cron, int64_t time_s)
{
    int64_t at_s = (time_s / 60 + 1) * 60;

    for (int day = 0; day < CRON_MAX_DAYS_AHEAD; day++) {
        int64_t midnight_s = (at_s / CRON_DAY_S + 1) * CRON_DAY_S;
        for (at_s = cron_has_day(cron, at_s) ? at_s : midnight_s; at_s < midnight_s; at_s += 60) {
            if (cron_has_minute(cron, at_s))
                return at_s;
        }
    }
    return INT64_MAX;
}

/* Reads "9:30" or "09:30:15" as seconds; -1 if it is neither. */
static inline int64_t cron_parse_clock(const char **text)
{
    int64_t time_s = 0;

    for (int part = 0; part < 3; part++) {
        bool is_there = part == 0 || **text == ':';
        *text += part > 0 && is_there;

        long value = is_there ? cron_parse_value(text, (CronRange){0, part ? 59 : 23, ""}) : 0;
        if (value < 0 || (part == 1 && !is_there))
            return -1;
        time_s = 60 * time_s + value;
    }
    return time_s;
}

/* Reads "2024-01-31" as the seconds since 1970 of its midnight; -1 if it is no date. */
static inline int64_t cron_parse_date(const char **text)
{
    static const CronRange ranges[] = {{1970, 9999, ""}, {1, 12, ""}, {1, 31, ""}};
    int parts[3];

    for (int i = 0; i < 3; i++) {
        *text += i > 0 && **text == '-';
        parts[i] = (int)cron_parse_value(text, ranges[i]);
    }

    struct tm date = {.tm_year = parts[0] - 1900, .tm_mon = parts[1] - 1, .tm_mday = parts[2]};
    int64_t midnight_s = timegm(&date);
    return parts[0] > 0 && parts[1] > 0 && date.tm_mday == parts[2] ? midnight_s : -1;
}

/* The same, with the time of day that may follow a T or a blank. */
static inline int64_t cron_parse_date_and_clock(const char **text)
{
    int64_t midnight_s = cron_parse_date(text);
    int64_t clock_s = 0;

    if (**text == 'T' || **text == ' ') {
        ++*text;
        clock_s = cron_parse_clock(text);
    }
    return midnight_s >= 0 && clock_s >= 0 ? midnight_s + clock_s : -1;
}

/* The param start-time, or CRON_NO_START. */
static inline int64_t cron_read_start(Orca *orca)
{
    const char *text = orca_param(orca, "start-time")->text;

    if (*text == '\0')
        return CRON_NO_START;

    int64_t start_s = cron_parse_date_and_clock(&text);
    if (start_s < 0 || *text != '\0')
        orca_give_up(orca,
                     "cannot read start-time; write it like 2024-01-01T09:30:00, with no zone");
    return start_s;
}

/* The local time now. `start_s` is from cron_read_start(). */
static inline int64_t cron_now_s(Orca *orca, int64_t start_s)
{
    if (start_s != CRON_NO_START)
        return start_s + orca_now(orca) / ORCA_SECOND;

    double date_s = orca_date(orca, orca_param(orca, "timezone")->text);
    return isnan(date_s) ? CRON_DEFAULT_START_S + orca_now(orca) / ORCA_SECOND : (int64_t)date_s;
}

static inline void cron_warn_of_default_start(Orca *orca, int64_t start_s)
{
    if (start_s == CRON_NO_START && isnan(orca_date(orca, orca_param(orca, "timezone")->text)))
        orca_warn(orca, "assumed_start_time",
                  "%s goes by the time of day, and takes the run to begin on a Monday at 00:00; "
                  "give the param start-time, or a trace with dates, if it does not",
                  orca->policy->name);
}

#endif
