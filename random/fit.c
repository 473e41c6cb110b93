/* Fits each family of distributions to samples, and ranks them by Kolmogorov-Smirnov distance. */
#include "random/fit.h"

#include "random/sampler.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_sort_double.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>

/* Samples that vary by less than this share of their mean are a constant. */
#define CONSTANT_SPREAD 0.01

/* GSL's incomplete gamma function aborts on larger shapes, where a lognormal fits as well. */
#define MAX_GAMMA_SHAPE 1e4

/* The CDFs are compared at this many samples at most, evenly spaced in rank. */
#define MAX_COMPARISONS 4000

double fit_cdf(const Distribution *distribution, double ns)
{
    Sampler sampler = sampler_of(distribution);
    unsigned below = 0;

    if (ns < 0)
        return 0;
    switch (sampler.kind) {
    case DISTRIBUTION_EXPONENTIAL:
        return gsl_cdf_exponential_P(ns, sampler.a);
    case DISTRIBUTION_UNIFORM:
        return gsl_cdf_flat_P(ns, distribution->a, distribution->b);
    case DISTRIBUTION_LOGNORMAL:
        return ns > 0 ? gsl_cdf_lognormal_P(ns, sampler.a, sampler.b) : 0;
    case DISTRIBUTION_GAMMA:
        if (sampler.a > MAX_GAMMA_SHAPE)
            return gsl_cdf_gaussian_P(ns - distribution->a, distribution->b);
        return gsl_cdf_gamma_P(ns, sampler.a, sampler.b);
    case DISTRIBUTION_WEIBULL:
        return gsl_cdf_weibull_P(ns, sampler.a, sampler.b);
    case DISTRIBUTION_PARETO:
        return gsl_cdf_pareto_P(ns, sampler.b, sampler.a);
    case DISTRIBUTION_EMPIRICAL:
        for (unsigned i = 0; i < sampler.samples_ns->len; i++)
            below += g_array_index(sampler.samples_ns, double, i) <= ns;
        return (double)below / sampler.samples_ns->len;
    default:
        return ns >= sampler.a;
    }
}

static double distance_of(const Distribution *distribution, const double *sorted_ns, size_t count)
{
    double distance = 0;

    for (size_t i = 0; i < count; i += count / MAX_COMPARISONS + 1) {
        double expected = fit_cdf(distribution, sorted_ns[i]) * (double)count;

        distance = MAX(distance, MAX(expected - (double)i, (double)i + 1 - expected));
    }
    return distance / (double)count;
}

/* The deviation of the logarithms, which a long tail disturbs less than that of the samples. */
static double log_deviation(const double *samples_ns, size_t count)
{
    g_autofree double *logs = g_new(double, count);

    for (size_t i = 0; i < count; i++)
        logs[i] = log(MAX(samples_ns[i], 1));
    return gsl_stats_sd(logs, 1, count);
}

/* Every candidate has the samples' mean, since capacity and availability depend on it. */
Fit fit_distribution(const double *samples_ns, size_t count)
{
    if (count == 0)
        return (Fit){0};

    double mean = gsl_stats_mean(samples_ns, 1, count);
    double deviation = count > 1 ? gsl_stats_sd_m(samples_ns, 1, count, mean) : 0;
    if (mean <= 0 || deviation < CONSTANT_SPREAD * mean)
        return (Fit){.distribution = {.kind = DISTRIBUTION_CONSTANT, .a = MAX(mean, 0)}};

    g_autofree double *sorted_ns = g_memdup2(samples_ns, count * sizeof *samples_ns);
    gsl_sort(sorted_ns, 1, count);

    double spread = CLAMP(log_deviation(sorted_ns, count), 1e-3, 10);
    double weibull_shape = G_PI / sqrt(6) / spread;
    double half_width = MIN(sqrt(3) * deviation, mean);
    double min_ns = MAX(sorted_ns[0], mean * 1e-3);
    const Distribution candidates[] = {
        {.kind = DISTRIBUTION_EXPONENTIAL, .a = mean},
        {.kind = DISTRIBUTION_GAMMA, .a = mean, .b = deviation},
        {.kind = DISTRIBUTION_LOGNORMAL, .a = mean, .b = deviation},
        {.kind = DISTRIBUTION_UNIFORM, .a = mean - half_width, .b = mean + half_width},
        {.kind = DISTRIBUTION_WEIBULL,
         .a = mean / tgamma(1 + 1 / weibull_shape),
         .b = weibull_shape},
        {.kind = DISTRIBUTION_LOGNORMAL,
         .a = mean,
         .b = mean * sqrt(expm1(MIN(spread * spread, 9)))},
        {.kind = DISTRIBUTION_PARETO, .a = min_ns, .b = mean / (mean - min_ns)},
    };

    /* The exponential is simplest, so another must beat it by more than the sampling noise. */
    double noise = 0.7 / sqrt((double)count);
    Fit best = {.distance = INFINITY};
    for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++) {
        double distance = distance_of(&candidates[i], sorted_ns, count);

        if (distance + (best.distribution.kind == DISTRIBUTION_EXPONENTIAL ? noise : 0) <
            best.distance)
            best = (Fit){candidates[i], distance};
    }
    return best;
}
