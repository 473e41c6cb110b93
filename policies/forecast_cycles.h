/* How the demand usually changes from one time to another: on the last days like this one, and on
 * this day of the last weeks. A cycle is called a day here, whatever its length. */
#ifndef POLICIES_FORECAST_CYCLES_H
#define POLICIES_FORECAST_CYCLES_H

#include "cron.h"

enum {
    SLOTS = 288, /* equal stretches of time that make up a day */
    WEEK = 7,
    LIKE_DAYS = 3, /* it takes their median, so that a burst that came once is not expected again */
    KEPT_DAYS = LIKE_DAYS * WEEK + 1,
    KEPT_SLOTS = KEPT_DAYS * SLOTS,
    MAX_HOLIDAYS = 256,
};

/* Its times are seconds since 1970 on the local clock, or since the start if there is no date. */
typedef struct {
    double slot_s;
    bool has_weekdays;
    uint32_t holiday_count;
    int64_t holidays[MAX_HOLIDAYS]; /* days since 1970 */
} Calendar;

typedef struct {
    int64_t number; /* counted from time 0 */
    float level;    /* the mean of the demand's logarithm */
    uint32_t count;
} Slot;

typedef struct {
    Slot slots[KEPT_SLOTS];
    int64_t first_measured; /* earlier slots are from a file, whose unit is not known */
} Cycles;

typedef enum {
    ANY_DAY,
    LIKE_DAY, /* both are working days, or both are days off */
    SAME_WEEKDAY,
} Likeness;

static inline void calendar_read_holidays(Orca *orca, Calendar *calendar)
{
    for (const char *text = orca_param(orca, "holidays")->text; *text != '\0';) {
        const char *from = text;
        int64_t midnight_s = cron_parse_date(&text);
        if (midnight_s < 0 || calendar->holiday_count == MAX_HOLIDAYS) {
            orca_give_up(orca,
                         "cannot read the holidays from '%.20s'; give up to %d dates, as in "
                         "2025-12-25,2026-01-01",
                         from, MAX_HOLIDAYS);
            return;
        }
        calendar->holidays[calendar->holiday_count++] = midnight_s / CRON_DAY_S;
        text += strspn(text, ", ");
    }
}

static inline bool calendar_is_day_off(const Calendar *calendar, int64_t day)
{
    bool is_off = (day + 3) % WEEK >= 5; /* day 0 was a Thursday */

    for (uint32_t i = 0; i < calendar->holiday_count; i++)
        is_off = is_off || calendar->holidays[i] == day;
    return is_off && calendar->has_weekdays;
}

static inline int64_t calendar_slot(const Calendar *calendar, double time_s)
{
    return (int64_t)(time_s / calendar->slot_s);
}

static inline void cycles_add(Cycles *cycles, int64_t number, double level)
{
    Slot *slot = &cycles->slots[number % KEPT_SLOTS];

    if (slot->number != number)
        *slot = (Slot){.number = number};
    slot->level += ((float)level - slot->level) / (float)++slot->count;
}

/* NaN unless both slots have been seen, and in one unit. */
static inline double cycles_change(const Cycles *cycles, int64_t from, int64_t to)
{
    if (from < 0 || (from < cycles->first_measured && to >= cycles->first_measured))
        return NAN;

    const Slot *first = &cycles->slots[from % KEPT_SLOTS];
    const Slot *last = &cycles->slots[to % KEPT_SLOTS];
    bool seen = first->number == from && first->count > 0 && last->number == to && last->count > 0;
    return seen ? last->level - first->level : NAN;
}

/* Between two slots, in the demand's logarithm. NaN if no such day has been seen. */
static inline double cycles_usual_change(const Cycles *cycles, const Calendar *calendar,
                                         int64_t from, int64_t to, Likeness likeness)
{
    int64_t step = likeness == SAME_WEEKDAY ? WEEK : 1;
    bool is_off = calendar_is_day_off(calendar, to / SLOTS);
    double seen[LIKE_DAYS];
    int count = 0;

    if (from == to)
        return 0;
    for (int64_t back = step; back < KEPT_DAYS && count < LIKE_DAYS; back += step) {
        double change = cycles_change(cycles, from - back * SLOTS, to - back * SLOTS);
        if (!isnan(change) &&
            (likeness == ANY_DAY || calendar_is_day_off(calendar, to / SLOTS - back) == is_off))
            seen[count++] = change;
    }
    if (count < LIKE_DAYS)
        return count > 0 ? (seen[0] + seen[count - 1]) / 2 : NAN;
    return fmax(fmin(seen[0], seen[1]), fmin(fmax(seen[0], seen[1]), seen[2]));
}

#endif
