/* Chooses the size that a job would be rescaled to now, and for how long. Each size is played
 * through the pause, the catching up and the forecast. The plan is the size and the time with the
 * least waste per second, since the next rescale will have its price again. */
#ifndef POLICIES_FORECAST_PLAN_H
#define POLICIES_FORECAST_PLAN_H

#include "forecast_demand.h"
#include "forecast_sizes.h"

#define HEADROOM_STEP 0.15 /* from one size that it tries to the next */
#define MIN_HEADROOM 0.1
#define LATE_PRICES 5 /* what a second outside the objective adds, in seconds of being behind */

enum {
    MAX_WORSE_SIZES = 12, /* in a row, after which no larger one is tried */
};

/* One stretch of the future. */
typedef struct {
    double until_s;
    double expected_per_s;
    double high_per_s; /* with the margin, and never below the present demand */
} Stretch;

typedef struct {
    double demand_per_s;
    double backlog;
    double work_s;      /* replica-seconds for each tuple */
    double delay_s;     /* for which a job that grows still runs at its old size, */
    double pause_s;     /* and for which a rescale then stops it */
    double rescale_s;   /* what a rescale is charged for */
    double slack_s;     /* with more lag than this, the job is behind */
    double objective_s; /* 0 for none */
    double catch_up_s;
    double price; /* of a second of rescaling or of being behind, in replica-seconds */
    Stretch stretches[LEADS];
} Outlook;

typedef struct {
    Size size;
    double sized_for_per_s;
    double lasts_s;
    double price;       /* of the rescale and of catching up after it, in replica-seconds */
    double waste_per_s; /* that price, and idle replicas */
} Plan;

static inline void outlook_forecast(Outlook *outlook, const Demand *demand, double margin)
{
    Forecast from = {0, outlook->demand_per_s, 0};

    for (int i = 0; i < LEADS; i++) {
        Forecast to = demand_forecast(demand, i);
        double expected_per_s = (from.per_s + to.per_s) / 2;
        double high_per_s = expected_per_s * exp(bounded_change(margin * from.error));

        outlook->stretches[i] =
            (Stretch){to.ahead_s, expected_per_s, fmax(high_per_s, outlook->demand_per_s)};
        from = to;
    }
}

/* Lets the backlog grow or fall for `length_s`, and gives the time for which it is over `limit`. */
static inline double backlog_advance(double *backlog, double growth_per_s, double length_s,
                                     double limit)
{
    double before = *backlog;
    double after = before + growth_per_s * length_s;

    *backlog = after > 0 ? after : 0;
    if ((before > limit) == (after > limit))
        return before > limit ? length_s : 0;
    return ((before > limit ? before : after) - limit) / fabs(growth_per_s);
}

/* The same for a stretch whose first `paused_s` are a pause. Gives the price of its lag. */
static inline double stretch_price(const Outlook *outlook, double *backlog, double load_per_s,
                                   double capacity_per_s, double paused_s, double length_s)
{
    double growth_per_s = load_per_s - capacity_per_s;
    double allowed = outlook->objective_s > 0 ? load_per_s * outlook->objective_s : INFINITY;
    double late_s = backlog_advance(backlog, load_per_s, paused_s, allowed);
    double after_pause = *backlog;
    double behind_s = backlog_advance(&after_pause, growth_per_s, length_s - paused_s,
                                      load_per_s * outlook->slack_s);

    late_s += backlog_advance(backlog, growth_per_s, length_s - paused_s, allowed);
    return outlook->price * (behind_s + LATE_PRICES * late_s);
}

/* A plan ends only where the job is not behind, or where the forecast does. */
static inline Plan plan_for_size(const Outlook *outlook, Size size)
{
    Plan best = {.size = size, .waste_per_s = INFINITY};
    double backlog = outlook->backlog;
    double price = outlook->rescale_s * outlook->price;
    double offered = outlook->backlog;
    double time_s = 0;

    for (const Stretch *next = outlook->stretches; next < outlook->stretches + LEADS; next++) {
        double length_s = next->until_s - time_s;
        double paused_s = time_s < outlook->pause_s ? fmin(outlook->pause_s - time_s, length_s) : 0;
        double limit = next->high_per_s * outlook->slack_s;

        offered += next->expected_per_s * length_s;
        price += stretch_price(outlook, &backlog, next->high_per_s, size.capacity_per_s, paused_s,
                               length_s);
        time_s = next->until_s;

        double idle = size.replicas * time_s - (offered - backlog) * outlook->work_s;
        bool may_end = time_s >= outlook->delay_s + 2 * outlook->rescale_s && backlog <= limit;
        if ((may_end || next == &outlook->stretches[LEADS - 1]) &&
            (idle + price) / time_s < best.waste_per_s) {
            best.lasts_s = time_s;
            best.price = price + size.replicas * outlook->pause_s;
            best.waste_per_s = (idle + price) / time_s;
        }
    }
    return best;
}

/* Whatever the forecast says, the size takes `least_per_s`, and clears the backlog in time at the
 * present demand. Where one operator's bound is in the way, the others get little more than
 * the demand needs. */
static inline Plan plan_best(const Outlook *outlook, const Operator *ops, const OrcaSurvey *job,
                             double least_per_s)
{
    double demand_per_s = outlook->demand_per_s;
    double backlog = outlook->backlog + demand_per_s * outlook->pause_s;
    double most_per_s =
        fmax(job_size_for(ops, job, INFINITY).capacity_per_s, (1 + MIN_HEADROOM) * demand_per_s);
    double per_s = fmax(least_per_s, demand_per_s + backlog / outlook->catch_up_s);
    Plan best = {.waste_per_s = INFINITY};

    for (int worse = 0; worse < MAX_WORSE_SIZES; worse++) {
        per_s = fmin(per_s, most_per_s);

        Plan plan = plan_for_size(outlook, job_size_for(ops, job, per_s));
        if (plan.waste_per_s < best.waste_per_s) {
            best = plan;
            best.sized_for_per_s = per_s;
            worse = -1;
        }
        if (per_s == most_per_s)
            break;
        per_s = 1.0001 * plan.size.capacity_per_s +
                HEADROOM_STEP *
                    fmax(MIN_HEADROOM * demand_per_s, plan.size.capacity_per_s - demand_per_s);
    }
    return best;
}

#endif
