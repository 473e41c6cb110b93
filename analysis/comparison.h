/* Compares one run with another, or with the mean of repeated real runs. */
#pragma once

#include "analysis/curve.h"
#include "analysis/decision.h"
#include "analysis/federation_diff.h"
#include "analysis/run.h"

typedef struct {
    const char *name;
    double value;     /* NaN if the run lacks it */
    double reference; /* the mean; NaN if they all lack it */
    double error; /* relative and signed; infinite from a reference of 0; NaN if one is missing */

    /* Of the reference runs; NaN unless at least two have the figure. */
    double min;
    double max;
    double deviation;

    /* The value is in the 95% prediction interval of one more reference run. */
    gboolean within_noise;
} FigureError;

typedef struct {
    const Run *run;
    GPtrArray *references; /* of borrowed Run */
    GArray *figures;       /* of FigureError */

    /* The rest is there after comparison_add_details(). */
    Grid grid;
    GPtrArray *curves;       /* of Curve */
    GPtrArray *decisions[2]; /* of the run, and of the first reference */
    GArray *pairs;           /* of DecisionPair */
    guint same_count;
    const DecisionPair *first_difference; /* or NULL */
    Grid input_grid;                      /* one bin, that ends at the first difference */
    GPtrArray *inputs;                    /* of Curve, on that grid; or NULL */
    FederationDiff *federation;           /* NULL unless both sides have sites */
} Comparison;

/* Decides what to compare with what, among the complete runs. Each simulation is compared with the
 * repeated real runs of its scenario, traces and policy. If none has any, every run is compared
 * with the first real one, or else the first. Gives Comparison, which borrow from `runs`. */
GPtrArray *comparisons_choose(Store *store, const GPtrArray *runs);

/* Adds metrics over time, and decisions. Those within `slack_s` count as simultaneous. */
void comparison_add_details(Comparison *comparison, Store *store, double slack_s);

/* NULL if no run of the comparison has it. */
const FigureError *comparison_figure(const Comparison *comparison, const char *name);
