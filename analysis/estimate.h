/* The statistics behind a calibration. Arrays of samples hold doubles, and get sorted. */
#pragma once

#include "analysis/activity.h"
#include "base/distribution.h"

typedef struct {
    Distribution distribution; /* owned; DISTRIBUTION_NONE without samples */
    double distance;           /* Kolmogorov-Smirnov, of the best family; NaN if none was tried */
    size_t count;
} Estimate;

/* Its mean is always that of the samples, because the mean decides how loaded an operator is. If
 * no family fits, it is the samples' own quantiles. */
Estimate estimate_durations(GArray *samples_ns);

/* NaN for no samples. */
double estimate_quantile(GArray *samples, double share);

/* By how much of a lone replica's cost each further replica raises it, from an array of Period.
 * 0 if that is within noise; NaN if the periods have only one parallelism. */
double estimate_contention(const GArray *periods);

/* Tuples out per tuple in, or `declared` if the periods agree with it; NaN from too few tuples. */
double estimate_selectivity(const GArray *periods, double declared);
