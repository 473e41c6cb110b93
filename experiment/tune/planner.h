/* Finds the cheapest sizes over time for a load that is known, in a fluid model of one queue. */
#pragma once

#include "experiment/tune/sizes.h"

/* The load at the start of a step, as running totals of tuples. */
typedef struct {
    double arrived;
    double due;             /* what has to be done by then, to be within the objective */
    double due_after_pause; /* and by the end of a pause that begins then */
} PlanStep;

typedef struct {
    const PlanStep *steps; /* one more than `step_count`, for the end */
    guint step_count;
    guint free_steps; /* at the start, which only lead up to the time that counts */
    double step_s;
    double pause_s; /* of each rescale, at the start of a step; no longer than one */
    double stopped; /* the share of the capacity that stands still for it */
    double lead_s;  /* what a rescale adds is paid for this long before it works */
    double idle_s;  /* and what it removes, this long after */
    const Size *sizes;
    guint size_count;
    guint first_size;
    double efficiency; /* the share of its capacity that a size is counted on for */
} PlanProblem;

typedef struct {
    guint step;
    guint size;
} PlanRescale;

typedef struct {
    GArray *rescales; /* of PlanRescale, in order */
    double cost;
    double outside_s;
} Plan;

void plan_clear(Plan *plan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Plan, plan_clear)

/* Minimises the cost plus `outside_price` for each second outside the objective. */
Plan plan_at_price(const PlanProblem *problem, double outside_price);

/* Searches for the price at which just that many seconds are outside. If even the highest leaves
 * more, that plan is given. `price` is a guess or 0, and is set to the price found. */
Plan plan_within(const PlanProblem *problem, double allowed_s, double *price);
