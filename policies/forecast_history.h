/* The demand before the run, from a file with rows of "time,value". */
#ifndef POLICIES_FORECAST_HISTORY_H
#define POLICIES_FORECAST_HISTORY_H

#include "forecast_demand.h"

#define MIN_DATE_S 1e8   /* smaller times count from the file's start, */
#define MIN_DATE_MS 1e11 /* and larger ones are in milliseconds */

enum {
    LEARNED_DAYS = KEPT_DAYS + WEEK,
    MAX_STEPS_PER_SLOT = 20,
    MAX_HELD_SLOTS = SLOTS / 24, /* a row lasts until the next, but no longer than this */
};

typedef struct {
    double time_s;
    double value; /* NaN for a gap */
} Row;

typedef struct {
    Row *rows;
    size_t count;
} History;

/* Seconds, or a date like 2025-01-31T09:30:00+01:00, which is in UTC if it names no zone. */
static inline double history_parse_time(const char **text)
{
    const char *from = *text;
    char *end = NULL;
    double number = strtod(from, &end);

    if (end == from || *end != '-') {
        *text = end;
        return end == from ? NAN : number >= MIN_DATE_MS ? number / 1000 : number;
    }

    int64_t time_s = cron_parse_date_and_clock(text);
    *text += **text == '.' ? 1 + strspn(*text + 1, "0123456789") : 0;
    int sign = (**text == '+') - (**text == '-');
    *text += sign != 0 || **text == 'Z';
    int64_t offset_s = sign != 0 ? cron_parse_clock(text) : 0;
    return time_s < 0 || offset_s < 0 ? NAN : (double)(time_s - sign * offset_s);
}

static inline bool history_parse_row(const char *text, Row *row)
{
    char *end = NULL;

    text += strspn(text, "\" ");
    row->time_s = history_parse_time(&text);
    text += strspn(text, "\" ");
    if (!(row->time_s >= 0 && row->time_s < MIN_DATE_MS) || strspn(text, ",;|\t") != 1)
        return false;
    text += 1 + strspn(text + 1, "\" ");
    row->value = strtod(text, &end);
    if (end == text || isinf(row->value))
        row->value = NAN;
    return !(row->value < 0) && end[strspn(end, "\" \r\n")] == '\0';
}

/* Gives what is wrong, or NULL. The first line may be a header. */
static inline const char *history_add_line(History *history, const char *line, bool is_first)
{
    Row row = {0};

    if (*line == '#' || line[strspn(line, " \r\n")] == '\0')
        return NULL;
    if (!history_parse_row(line, &row))
        return is_first ? NULL : "this is not a time and a rate; write 2025-01-31T09:30:00Z,250";
    if (history->count > 0 && row.time_s < history->rows[history->count - 1].time_s)
        return "this row is earlier than the one before; sort the rows by time";

    /* It has room up to the next power of two. */
    if ((history->count & (history->count - 1)) == 0) {
        Row *rows = realloc(history->rows, (2 * history->count + 1) * sizeof(Row));
        if (rows == NULL)
            return "there is no memory for more rows; keep the last month of them";
        history->rows = rows;
    }
    history->rows[history->count++] = row;
    return NULL;
}

/* From the param `history`. The caller frees `rows`. */
static inline void history_read(Orca *orca, History *history)
{
    const char *path = orca_param(orca, "history")->text;
    FILE *file = *path != '\0' ? fopen(path, "re") : NULL;
    const char *problem = NULL;
    char *line = NULL;
    size_t room = 0;
    size_t number = 0;

    while (file != NULL && problem == NULL && getline(&line, &room, file) >= 0)
        problem = history_add_line(history, line, ++number == 1);
    free(line);
    if (file != NULL)
        (void)fclose(file);
    if (problem != NULL)
        orca_give_up(orca, "%s:%zu: %s", path, number, problem);
    else if (*path != '\0' && history->count < 2)
        orca_give_up(orca, "cannot read two rows of time,value in '%s'; give a CSV file", path);
}

static inline bool history_has_dates(const History *history)
{
    return history->count > 1 && history->rows[0].time_s >= MIN_DATE_S;
}

/* The last row lasts as long as the one before. */
static inline double history_end_s(const History *history)
{
    const Row *rows = history->rows;

    return history->count > 1
               ? 2 * rows[history->count - 1].time_s - rows[history->count - 2].time_s
               : 0;
}

/* Lives through the weeks before `now_s`, and never a later row. `shift_s` takes the file's times
 * to the calendar's. False if it has nothing of those weeks. */
static inline bool history_teach(const History *history, Demand *demand, double shift_s,
                                 double now_s)
{
    double slot_s = demand->calendar->slot_s;
    double step_s = fmax(demand->leads[0].ahead_s, slot_s / MAX_STEPS_PER_SLOT);
    double span_s = fmin(now_s, LEARNED_DAYS * SLOTS * slot_s);
    size_t at = 0;

    for (int64_t back = (int64_t)(span_s / step_s); back > 0; back--) {
        double time_s = now_s - (double)back * step_s;
        while (at + 1 < history->count && history->rows[at + 1].time_s + shift_s <= time_s)
            at++;

        const Row *row = &history->rows[at];
        double age_s = time_s - (row->time_s + shift_s);
        if (age_s >= 0 && age_s < MAX_HELD_SLOTS * slot_s && !isnan(row->value))
            demand_add(demand, time_s, row->value);
    }

    bool has_taught = demand->seen_s > 0;
    demand_change_unit(demand, now_s);
    return has_taught;
}

#endif
