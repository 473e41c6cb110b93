/* Forecasts a job's input as its present rate times a change. For each distance ahead, a regression
 * learns how far to believe each predictor of that change, and how wrong it then is. So a new level
 * is followed at once, and a cycle counts only as far as it has come true. */
#ifndef POLICIES_FORECAST_DEMAND_H
#define POLICIES_FORECAST_DEMAND_H

#include "forecast_cycles.h"

enum {
    LEADS = 14,
    AVERAGES = 3,
    MIN_MEMORY = 20, /* forecasts */
};

/* Changes in the demand's logarithm. */
enum {
    AS_ON_LIKE_DAYS,
    AS_IN_LAST_WEEKS,
    BACK_TO_AVERAGE, /* one for each average. A weight below zero follows a trend. */
    PREDICTORS = BACK_TO_AVERAGE + AVERAGES,
};

#define WEIGHT_MEMORY_S (72 * 3600.0)
#define ERROR_MEMORY_S (6 * 3600.0)
#define FIRST_HOURLY_ERROR 0.1
#define FIRST_CYCLE_WEIGHT 0.5 /* of days, and of weeks */
#define WEIGHT_VARIANCE 0.1    /* how far a weight is expected to be from its first value */
#define MAX_CHANGE 3.0
#define FLOOR_SHARE 0.1 /* of the mean is added to the demand, so that zero has a logarithm */

/* One distance ahead. */
typedef struct {
    double ahead_s;
    double weights[PREDICTORS];
    double products[PREDICTORS][PREDICTORS]; /* these two are the regression's sums */
    double agreements[PREDICTORS];
    double variance; /* of its errors */
    double error_count;

    double due_s; /* these three are of the forecast that it checks next */
    double level;
    double predictors[PREDICTORS];
} Lead;

typedef struct {
    const Calendar *calendar;
    Cycles cycles;
    Lead leads[LEADS];
    double seen_s; /* for how long it has been measured */
    double time_s;
    double mean_per_s;
    double floor_per_s;
    double level; /* the logarithm of the latest demand */
    double averages[AVERAGES];
} Demand;

typedef struct {
    double ahead_s;
    double per_s;
    double error; /* the standard deviation of its logarithm */
} Forecast;

/* The leads grow by a constant factor, in whole multiples of the first. */
static inline void demand_init(Demand *demand, const Calendar *calendar, double first_s,
                               double last_s)
{
    demand->calendar = calendar;
    for (int i = 0; i < LEADS; i++) {
        Lead *lead = &demand->leads[i];
        lead->ahead_s = first_s * fmax(i + 1, round(pow(last_s / first_s, i / (LEADS - 1.0))));
        lead->variance = FIRST_HOURLY_ERROR * FIRST_HOURLY_ERROR * lead->ahead_s / 3600;
        lead->weights[AS_ON_LIKE_DAYS] = lead->weights[AS_IN_LAST_WEEKS] = FIRST_CYCLE_WEIGHT;
    }
}

/* What comes from `time_s` on may be in another unit. */
static inline void demand_change_unit(Demand *demand, double time_s)
{
    int64_t slot = calendar_slot(demand->calendar, time_s);

    demand->cycles.first_measured = slot;
    demand->cycles.slots[slot % KEPT_SLOTS] = (Slot){0};
    demand->seen_s = 0;
    for (int i = 0; i < LEADS; i++)
        demand->leads[i].due_s = 0;
}

static inline double bounded_change(double change)
{
    return fabs(change) > MAX_CHANGE ? copysign(MAX_CHANGE, change) : change;
}

static inline void demand_predictors(const Demand *demand, double ahead_s,
                                     double predictors[PREDICTORS])
{
    const Calendar *calendar = demand->calendar;
    int64_t from = calendar_slot(calendar, demand->time_s);
    int64_t to = calendar_slot(calendar, demand->time_s + ahead_s);
    double daily = cycles_usual_change(&demand->cycles, calendar, from, to, LIKE_DAY);
    double weekly = cycles_usual_change(&demand->cycles, calendar, from, to, SAME_WEEKDAY);

    if (isnan(daily))
        daily = cycles_usual_change(&demand->cycles, calendar, from, to, ANY_DAY);
    predictors[AS_ON_LIKE_DAYS] = isnan(daily) ? 0 : bounded_change(daily);
    predictors[AS_IN_LAST_WEEKS] =
        isnan(weekly) ? predictors[AS_ON_LIKE_DAYS] : bounded_change(weekly);
    for (int i = 0; i < AVERAGES; i++)
        predictors[BACK_TO_AVERAGE + i] = bounded_change(demand->averages[i] - demand->level);
}

static inline double lead_weigh(const Lead *lead, const double predictors[PREDICTORS])
{
    double sum = 0;

    for (int i = 0; i < PREDICTORS; i++)
        sum += lead->weights[i] * predictors[i];
    return sum;
}

/* A ridge regression that forgets. Each call takes the weights one Gauss-Seidel step further. */
static inline void lead_learn(Lead *lead, double change)
{
    double error = change - bounded_change(lead_weigh(lead, lead->predictors));
    double kept = 1 - 1 / fmax(MIN_MEMORY, WEIGHT_MEMORY_S / lead->ahead_s);

    if (lead->error_count < MIN_MEMORY || lead->error_count < ERROR_MEMORY_S / lead->ahead_s)
        lead->error_count++;
    lead->variance += (error * error - lead->variance) / (lead->error_count + 1);
    for (int i = 0; i < PREDICTORS; i++) {
        lead->agreements[i] = kept * lead->agreements[i] + lead->predictors[i] * change;
        for (int j = 0; j < PREDICTORS; j++)
            lead->products[i][j] =
                kept * lead->products[i][j] + lead->predictors[i] * lead->predictors[j];
    }

    double ridge = lead->variance / WEIGHT_VARIANCE + 1e-9;
    for (int i = 0; i < PREDICTORS; i++) {
        double first = i < BACK_TO_AVERAGE ? FIRST_CYCLE_WEIGHT : 0;
        double unexplained = lead->agreements[i] - lead_weigh(lead, lead->products[i]);
        lead->weights[i] +=
            (unexplained + ridge * (first - lead->weights[i])) / (lead->products[i][i] + ridge);
    }
}

/* The weight of the last `elapsed_s` in an average over `span_s`, or over all if that is less. */
static inline double demand_weight(const Demand *demand, double elapsed_s, double span_s)
{
    double over_s = demand->seen_s < span_s ? demand->seen_s : span_s;

    return elapsed_s < over_s ? elapsed_s / over_s : 1;
}

static inline void demand_add(Demand *demand, double time_s, double per_s)
{
    static const double spans_s[AVERAGES] = {60, 900, 7200};
    double first_s = demand->leads[0].ahead_s;
    double elapsed_s = demand->seen_s > 0 ? fmax(0, time_s - demand->time_s) : first_s;

    demand->seen_s += elapsed_s;
    demand->time_s = time_s;
    demand->mean_per_s +=
        demand_weight(demand, elapsed_s, WEIGHT_MEMORY_S) * (per_s - demand->mean_per_s);
    demand->floor_per_s = FLOOR_SHARE * demand->mean_per_s + 1e-6;
    demand->level = log(per_s + demand->floor_per_s);
    for (int i = 0; i < AVERAGES; i++)
        demand->averages[i] +=
            demand_weight(demand, elapsed_s, spans_s[i]) * (demand->level - demand->averages[i]);
    cycles_add(&demand->cycles, calendar_slot(demand->calendar, time_s), demand->level);

    for (Lead *lead = demand->leads; lead < demand->leads + LEADS; lead++) {
        if (time_s < lead->due_s - first_s / 2)
            continue;
        /* After a long gap, what came is no test of what was forecast. */
        if (lead->due_s > 0 && time_s < lead->due_s + lead->ahead_s + spans_s[0])
            lead_learn(lead, bounded_change(demand->level - lead->level));
        demand_predictors(demand, lead->ahead_s, lead->predictors);
        lead->level = demand->level;
        lead->due_s = time_s + lead->ahead_s;
    }
}

static inline Forecast demand_forecast(const Demand *demand, int lead_index)
{
    const Lead *lead = &demand->leads[lead_index];
    double predictors[PREDICTORS];

    demand_predictors(demand, lead->ahead_s, predictors);

    double level = demand->level + bounded_change(lead_weigh(lead, predictors));
    return (Forecast){lead->ahead_s, fmax(0, exp(level) - demand->floor_per_s),
                      sqrt(lead->variance)};
}

#endif
