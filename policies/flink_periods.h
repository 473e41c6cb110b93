/* The `excluded.periods` of Flink's autoscaler: a list, with semicolons, of daily periods such as
 * 09:30:00-10:30:00, of Quartz cron expressions, and of one of each joined by &&. */
#ifndef POLICIES_FLINK_PERIODS_H
#define POLICIES_FLINK_PERIODS_H

#include "cron.h"

typedef enum {
    FLINK_ALLOWED,
    FLINK_EXCLUDED,
    FLINK_MALFORMED,
} FlinkPeriod;

/* Moves `text` past one daily period or cron expression, and the spaces after it. */
static inline FlinkPeriod flink_match_part(const char **text, bool is_daily, int64_t time_s)
{
    Cron cron;

    if (!is_daily) {
        *text = cron_parse(*text, true, &cron);
        if (*text == NULL || cron.either_day)
            return FLINK_MALFORMED;
        return cron_matches(&cron, time_s) ? FLINK_EXCLUDED : FLINK_ALLOWED;
    }

    int64_t from_s = cron_parse_clock(text);
    *text += **text == '-';
    int64_t to_s = cron_parse_clock(text);
    *text += strspn(*text, " ");
    if (from_s < 0 || to_s <= from_s)
        return FLINK_MALFORMED;
    return time_s % CRON_DAY_S >= from_s && time_s % CRON_DAY_S <= to_s ? FLINK_EXCLUDED
                                                                        : FLINK_ALLOWED;
}

static inline FlinkPeriod flink_match_periods(const char *text, int64_t time_s)
{
    bool is_excluded = false;

    for (text += strspn(text, "; "); *text != '\0'; text += strspn(text, "; ")) {
        bool is_daily = text[strspn(text, "0123456789")] == ':';
        FlinkPeriod first = flink_match_part(&text, is_daily, time_s);
        FlinkPeriod second = first;

        if (first != FLINK_MALFORMED && strncmp(text, "&&", 2) == 0) {
            text += 2 + strspn(text + 2, " ");
            second = flink_match_part(&text, !is_daily, time_s);
        }
        if (second == FLINK_MALFORMED || (*text != ';' && *text != '\0'))
            return FLINK_MALFORMED;
        is_excluded |= first == FLINK_EXCLUDED && second == FLINK_EXCLUDED;
    }
    return is_excluded ? FLINK_EXCLUDED : FLINK_ALLOWED;
}

#endif
