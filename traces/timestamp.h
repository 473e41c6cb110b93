/* Times as files write them, turned into nanoseconds. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
    TIMESTAMP_INVALID,
    TIMESTAMP_DATE,     /* with or without a time of day */
    TIMESTAMP_CLOCK,    /* "14:30:09" alone */
    TIMESTAMP_DURATION, /* "90s" */
    TIMESTAMP_NUMBER,
} TimestampKind;

typedef enum {
    DATES_DAY_FIRST,
    DATES_MONTH_FIRST,
    DATES_YEAR_FIRST, /* 24/01/31; a year of four digits shows where it is */
    DATE_ORDER_COUNT,
} DateOrder;

typedef enum {
    NUMBERS_COUNT_UNITS,
    NUMBERS_SPREADSHEET, /* days since 1899-12-30 */
    NUMBERS_COMPACT,     /* 20240131, and on to the second */
} NumberStyle;

/* How one file writes its times. Parsing updates its memory of the previous one. */
typedef struct {
    DateOrder order;
    NumberStyle numbers;
    int64_t unit_ns;
    GTimeZone *zone;           /* of dates that name none; NULL for UTC; borrowed */
    gboolean times_are_unique; /* a local time that comes twice in a row is in the repeated hour */
    gboolean has_previous;
    int64_t previous_ns;
    char cached_date[10];
    int64_t cached_day;
} TimestampRules;

#define TIMESTAMP_RULES_INIT ((TimestampRules){.unit_ns = INT64_C(1000000000)})

/* Dates give nanoseconds since 1970 in UTC, from the year 1900 to 2190. */
TimestampKind timestamp_parse(TimestampRules *rules, const char *text, int64_t *ns);

/* What `text` is under any order of day, month and year. */
TimestampKind timestamp_kind(const char *text);

/* "2024-01-31T12:00:00Z", with a fraction if it has one. Free it with g_free(). */
char *timestamp_format(int64_t ns);
