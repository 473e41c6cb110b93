/* Finds the distribution that describes measured durations best. */
#pragma once

#include "base/distribution.h"

typedef struct {
    Distribution distribution; /* never empirical, so it owns nothing */
    double distance;           /* Kolmogorov-Smirnov: the largest gap between the two CDFs */
} Fit;

/* Tries every family and returns the closest; a simpler one wins when the difference is within
 * sampling noise. No samples give DISTRIBUTION_NONE. Leaves `samples_ns` as it is. */
Fit fit_distribution(const double *samples_ns, size_t count);

/* The probability of a draw of at most `ns`. */
double fit_cdf(const Distribution *distribution, double ns);
