/* The metric window of Flink's autoscaler. A counter's rate runs from the window's first sample to
 * its last, and a gauge's mean is over all of them. */
#ifndef POLICIES_FLINK_WINDOW_H
#define POLICIES_FLINK_WINDOW_H

#include <orca/policy.h>

enum {
    FLINK_MAX_MARKS = 256 /* a window of more samples moves in steps of several */
};

typedef struct {
    int64_t length_ns;
    bool by_mean;          /* the aggregator is AVG */
    double observed_lag_s; /* these three are the observed-true-processing-rate.* options */
    double observed_switch;
    double min_observations;
} FlinkMetrics;

/* One vertex in one epoch. What it lacks is NaN. */
typedef struct {
    double seconds; /* since the last */
    double in_per_s;
    double out_per_s;
    double lag_growth_per_s;
    double mean_load;
    double load; /* by the aggregator */
    double observed_rate_per_s;
} FlinkSample;

typedef struct {
    double seconds;
    double in;
    double out;
    double lag;
    double busy_s;
} FlinkCounters;

typedef struct {
    double loads; /* how many samples had a load */
    double load;  /* their sum */
    double observations;
    double observed_rate_per_s;
    double idle_observations;
} FlinkGauges;

/* Running sums, so that an epoch takes the same time whatever the window's length. A mark is a
 * copy of them: the counters as of its sample, and the gauges from before it. */
typedef struct {
    int64_t at_ns;
    FlinkCounters counters;
    FlinkGauges gauges;
} FlinkMark;

typedef struct {
    FlinkMark sums;
    FlinkGauges expired; /* the sums of what has left the window */
    uint32_t first;
    uint32_t count;
    FlinkMark marks[FLINK_MAX_MARKS];
} FlinkWindow;

static inline double flink_or_zero(double value)
{
    return isnan(value) ? 0 : value;
}

/* Flink keeps three decimals of a sample, unless that leaves nothing. */
static inline double flink_round(double value)
{
    double rounded = round(value * 1000) / 1000;

    return rounded == 0 ? value : rounded;
}

static inline void flink_clear(FlinkWindow *window)
{
    window->sums = (FlinkMark){0};
    window->expired = (FlinkGauges){0};
    window->count = 0;
}

/* Until the window is full, nothing expires from its gauges. */
static inline void flink_collect(const FlinkMetrics *metrics, FlinkWindow *window,
                                 FlinkSample sample, int64_t now_ns, bool is_full)
{
    FlinkMark *sums = &window->sums;
    const FlinkMark *newest = &window->marks[(window->first + window->count - 1) % FLINK_MAX_MARKS];

    sums->at_ns = now_ns;
    sums->counters.seconds += sample.seconds;
    sums->counters.in += sample.in_per_s * sample.seconds;
    sums->counters.out += flink_or_zero(sample.out_per_s) * sample.seconds;
    sums->counters.lag += flink_or_zero(sample.lag_growth_per_s) * sample.seconds;
    sums->counters.busy_s += flink_or_zero(sample.mean_load) * sample.seconds;
    if (window->count == 0 || now_ns - newest->at_ns > metrics->length_ns / (FLINK_MAX_MARKS - 2))
        window->marks[(window->first + window->count++) % FLINK_MAX_MARKS] = *sums;

    sums->gauges.loads += !isnan(sample.load);
    sums->gauges.load += flink_round(flink_or_zero(sample.load));
    sums->gauges.idle_observations += isinf(sample.observed_rate_per_s) != 0;
    if (isfinite(sample.observed_rate_per_s)) {
        sums->gauges.observations++;
        sums->gauges.observed_rate_per_s += flink_round(sample.observed_rate_per_s);
    }

    /* Flink cannot do with one sample. Here a window shorter than an epoch has the last two. */
    while (window->count > 2 && window->marks[window->first].at_ns < now_ns - metrics->length_ns) {
        window->first = (window->first + 1) % FLINK_MAX_MARKS;
        window->count--;
    }
    if (is_full)
        window->expired = window->marks[window->first].gauges;
}

/* Sums lose their last digits, which must not add a replica where the exact answer is whole. */
static inline double flink_mean(double sum, double count)
{
    return round(sum / count * 1e9) / 1e9;
}

/* The counters' changes per second; NaN with fewer than two samples. */
static inline FlinkCounters flink_rates(const FlinkWindow *window)
{
    const FlinkCounters *first = &window->marks[window->first].counters;
    const FlinkCounters *last = &window->sums.counters;
    double seconds = last->seconds - first->seconds;

    return (FlinkCounters){1, flink_mean(last->in - first->in, seconds),
                           flink_mean(last->out - first->out, seconds),
                           flink_mean(last->lag - first->lag, seconds),
                           flink_mean(last->busy_s - first->busy_s, seconds)};
}

static inline double flink_load(const FlinkMetrics *metrics, const FlinkWindow *window)
{
    const FlinkGauges *sums = &window->sums.gauges;
    double loads = sums->loads - window->expired.loads;

    if (loads == 0)
        return NAN;
    return metrics->by_mean ? flink_rates(window).busy_s
                            : flink_mean(sums->load - window->expired.load, loads);
}

static inline double flink_observed_rate(const FlinkMetrics *metrics, const FlinkWindow *window)
{
    const FlinkGauges *sums = &window->sums.gauges;
    double count = sums->observations - window->expired.observations;

    if (count == 0)
        return sums->idle_observations > window->expired.idle_observations ? INFINITY : NAN;
    if (count < metrics->min_observations)
        return NAN;
    return flink_mean(sums->observed_rate_per_s - window->expired.observed_rate_per_s, count);
}

/* A source that is behind reads as fast as it can whenever it is not held back. At other times its
 * earlier observations stand in. */
static inline double flink_observe(const FlinkMetrics *metrics, double in_per_s, double lag,
                                   double blocked, double earlier_per_s)
{
    if (in_per_s == 0)
        return INFINITY;
    if (lag >= metrics->observed_lag_s * in_per_s && blocked < 1)
        return in_per_s / (1 - blocked);
    return earlier_per_s;
}

/* By its busy time, unless the observed rate shows that to be too hopeful. */
static inline double flink_true_rate(const FlinkMetrics *metrics, double in_per_s, double load,
                                     double observed_per_s)
{
    double by_load = in_per_s == 0 ? INFINITY : in_per_s / load;

    if (isnan(observed_per_s))
        return by_load;
    return isfinite(by_load) && by_load <= observed_per_s * (1 + metrics->observed_switch)
               ? by_load
               : observed_per_s;
}

#endif
