/* Cron expressions, and the calendar that a run's time is laid on. It has no zones: times are
 * seconds of the wall clock that the expressions are written for, since its 1970. */
#ifndef POLICIES_CRON_H
#define POLICIES_CRON_H

#include <ctype.h>
#include <orca/policy.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

/* clang-format off */
#define CRON_START_PARAM                                                                           \
    {"start-time", ORCA_PARAM_TEXT, "2024-01-01T00:00:00",                                         \
     "the local date and time at which the run begins", 0, 0, NULL}
/* clang-format on */

enum {
    CRON_DAY_S = 86400,
    CRON_MAX_DAYS_AHEAD = 5 * 366,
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
} Cron;

typedef struct {
    long first;
    long last;
    const char *names; /* three letters each, from `first` on */
} CronRange;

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
        bits |= UINT64_C(1) << (value > range.last ? value - count : value);
    return bits;
}

static inline uint64_t cron_parse_field(const char **text, CronRange range, bool may_wrap)
{
    uint64_t bits = 0;

    for (*text += strspn(*text, " ");; ++*text) {
        uint64_t item = cron_parse_item(text, range, may_wrap);
        bits |= item;
        if (item == 0 || **text != ',')
            return item != 0 && strchr(" &;", **text) != NULL ? bits : 0;
    }
}

/* Five fields, as KEDA has them. Quartz, which Flink uses, puts seconds first, counts weekdays
 * from 1, and lets a range wrap round. Returns what follows the expression, or NULL. */
static inline const char *cron_parse(const char *text, bool is_quartz, Cron *cron)
{
    const uint64_t every_day = UINT64_C(0xfffffffe);
    const uint64_t every_weekday = 0x7f;

    cron->seconds = is_quartz ? cron_parse_field(&text, (CronRange){0, 59, ""}, true) : 1;
    cron->minutes = cron_parse_field(&text, (CronRange){0, 59, ""}, is_quartz);
    cron->hours = cron_parse_field(&text, (CronRange){0, 23, ""}, is_quartz);
    cron->days = cron_parse_field(&text, (CronRange){1, 31, ""}, is_quartz);
    cron->months = cron_parse_field(
        &text, (CronRange){1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"}, is_quartz);
    cron->weekdays =
        cron_parse_field(&text, (CronRange){is_quartz, 6 + is_quartz, "sunmontuewedthufrisat"},
                         is_quartz) >>
        is_quartz;
    cron->either_day = cron->days != every_day && cron->weekdays != every_weekday;

    text += strspn(text, " ");
    if (is_quartz && *text == '*') /* any year */
        text += strspn(text, "* ");
    bool is_whole = cron->seconds && cron->minutes && cron->hours && cron->days && cron->months &&
                    cron->weekdays;
    return is_whole ? text : NULL;
}

static inline bool cron_has_day(const Cron *cron, int64_t time_s)
{
    struct tm date;

    gmtime_r(&(time_t){time_s}, &date);
    bool by_day = cron->days >> date.tm_mday & 1;
    bool by_weekday = cron->weekdays >> date.tm_wday & 1;
    return (cron->months >> (date.tm_mon + 1) & 1) &&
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

/* The param of CRON_START_PARAM. */
static inline int64_t cron_read_start(Orca *orca)
{
    static const CronRange ranges[] = {{1970, 9999, ""}, {1, 12, ""}, {1, 31, ""}};
    const char *text = orca_param(orca, "start-time")->text;
    int parts[3];

    for (int i = 0; i < 3; i++) {
        text += i > 0 && *text == '-';
        parts[i] = (int)cron_parse_value(&text, ranges[i]);
    }

    struct tm date = {.tm_year = parts[0] - 1900, .tm_mon = parts[1] - 1, .tm_mday = parts[2]};
    int64_t midnight_s = timegm(&date);
    int64_t clock_s = 0;
    if (*text == 'T' || *text == ' ') {
        text++;
        clock_s = cron_parse_clock(&text);
    }
    if (parts[0] > 0 && parts[1] > 0 && date.tm_mday == parts[2] && clock_s >= 0 && *text == '\0')
        return midnight_s + clock_s;
    orca_give_up(orca, "cannot read start-time; write it like 2024-01-01T09:30:00, with no zone");
    return 0;
}

static inline void cron_warn_of_default_start(Orca *orca)
{
    if (!orca_param(orca, "start-time")->given)
        orca_warn(orca, "assumed_start_time",
                  "%s goes by the time of day, and takes the run to begin on a Monday at 00:00; "
                  "give the param start-time if it does not",
                  orca->policy->name);
}

#endif
