/* Estimates distributions, contention and selectivity from measurements. */
#include "analysis/estimate.h"

#include <gsl/gsl_fit.h>
#include <gsl/gsl_sort_double.h>
#include <gsl/gsl_statistics_double.h>

#include "base/each.h"
#include "random/fit.h"

/* A spread this small changes a queue's wait by a quarter of a percent. */
#define CONSTANT_VARIATION 0.05

/* A family of distributions is rejected if the Kolmogorov-Smirnov test fails at 1%, and the
 * distance is large enough to matter. */
#define KOLMOGOROV_1_PERCENT 1.63
#define TOLERABLE_DISTANCE 0.05
#define QUANTILES 50

#define SIGNIFICANT_ERRORS 3
#define MIN_TUPLES 100
#define MIN_PERIODS 4

static double *sorted(GArray *samples)
{
    double *values = &g_array_index(samples, double, 0);
    gsl_sort(values, 1, samples->len);
    return values;
}

double estimate_quantile(GArray *samples, double share)
{
    if (samples->len == 0)
        return NAN;
    return gsl_stats_quantile_from_sorted_data(sorted(samples), 1, samples->len, share);
}

/* Four digits are more than was measured, and can be read. */
static double round_to_4_digits(double value)
{
    if (!(value > 0))
        return 0;
    double unit = pow(10, floor(log10(value)) - 3);
    return round(value / unit) * unit;
}

static double rounded_ns(double ns)
{
    return round(round_to_4_digits(ns));
}

static void scale_to_mean(Distribution *distribution, double mean_ns)
{
    gboolean has_shape =
        distribution->kind == DISTRIBUTION_WEIBULL || distribution->kind == DISTRIBUTION_PARETO;
    double factor = mean_ns / distribution_mean_ns(distribution);

    distribution->a = rounded_ns(distribution->a * factor);
    distribution->b =
        has_shape ? round_to_4_digits(distribution->b) : rounded_ns(distribution->b * factor);
}

/* The means of equally likely slices, so that the tail keeps its weight. */
static Distribution slice(const double *sorted_ns, size_t count)
{
    Distribution slices = {DISTRIBUTION_EMPIRICAL, .samples_ns = g_array_new(0, 0, sizeof(double))};
    size_t slice_count = MIN(count, QUANTILES);

    for (size_t i = 0; i < slice_count; i++) {
        size_t from = i * count / slice_count;
        size_t to = (i + 1) * count / slice_count;
        double mean_ns = rounded_ns(gsl_stats_mean(sorted_ns + from, 1, to - from));
        g_array_append_val(slices.samples_ns, mean_ns);
    }
    return slices;
}

Estimate estimate_durations(GArray *samples_ns)
{
    Estimate estimate = {.distance = NAN, .count = samples_ns->len};
    if (estimate.count == 0)
        return estimate;

    const double *values = sorted(samples_ns);
    double mean_ns = gsl_stats_mean(values, 1, estimate.count);
    if (estimate.count == 1 ||
        gsl_stats_sd(values, 1, estimate.count) <= CONSTANT_VARIATION * mean_ns) {
        estimate.distribution = (Distribution){DISTRIBUTION_CONSTANT, .a = rounded_ns(mean_ns)};
        return estimate;
    }

    Fit fit = fit_distribution(values, estimate.count);
    double critical_distance = KOLMOGOROV_1_PERCENT / sqrt((double)estimate.count);
    double fitted_mean_ns = distribution_mean_ns(&fit.distribution);
    estimate.distance = fit.distance;

    /* A fit that matches the body but not the mean has missed a tail. */
    gboolean has_tail = !(fabs(fitted_mean_ns - mean_ns) <= TOLERABLE_DISTANCE * mean_ns);
    if (has_tail || fit.distance > MAX(critical_distance, TOLERABLE_DISTANCE)) {
        estimate.distribution = slice(values, estimate.count);
    } else {
        estimate.distribution = fit.distribution;
        scale_to_mean(&estimate.distribution, mean_ns);
    }
    return estimate;
}

double estimate_contention(const GArray *periods)
{
    g_autofree double *others = g_new(double, periods->len);
    g_autofree double *costs = g_new(double, periods->len);
    g_autofree double *weights = g_new(double, periods->len);
    gboolean varied = FALSE;
    size_t count = 0;

    FOR_EACH_VALUE (const Period, period, periods) {
        if (!period->whole || period->tuples_in <= 0)
            continue;
        others[count] = period->max_parallelism - 1;
        costs[count] = period->cpu_s / period->tuples_in;
        weights[count] = period->tuples_in;
        varied = varied || others[count] != others[0];
        count++;
    }
    if (!varied || count < MIN_PERIODS)
        return NAN;

    double alone = 0;
    double slope = 0;
    double covariance[3];
    double squares = 0;
    gsl_fit_wlinear(others, 1, weights, 1, costs, 1, count, &alone, &slope, &covariance[0],
                    &covariance[1], &covariance[2], &squares);

    /* The weights are only relative, so the residuals give the scale of the error. */
    double slope_error = sqrt(covariance[2] * squares / (double)(count - 2));
    return alone > 0 && slope > SIGNIFICANT_ERRORS * slope_error ? round_to_4_digits(slope / alone)
                                                                 : 0;
}

double estimate_selectivity(const GArray *periods, double declared)
{
    double in = 0;
    double out = 0;
    FOR_EACH_VALUE (const Period, period, periods) {
        in += period->tuples_in;
        out += period->tuples_out;
    }
    if (in < MIN_TUPLES)
        return NAN;

    /* The fraction is a coin toss for each tuple, and a few tuples are in flight at either end. */
    const double in_flight = 2;
    double chance = declared - floor(declared);
    double noise =
        SIGNIFICANT_ERRORS * sqrt(in * chance * (1 - chance)) + in_flight * ceil(declared);
    return fabs(out - declared * in) <= noise ? declared : round_to_4_digits(out / in);
}
