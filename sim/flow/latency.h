/* The latency of a stream: its age on leaving backlogs and full queues, plus an estimated delay. */
#pragma once

#include <glib.h>

/* The spread of ages at one instant, where streams that lag by different amounts have merged. */
typedef struct {
    double oldest_s;
    double mean_s;
    double newest_s;
} FlowAge;

/* Taken to be a gamma distribution on top of a floor. The mean includes the floor. */
typedef struct {
    double floor_s;
    double mean_s;
    double variance;
    double memory_s; /* tuples this close together have correlated delays */
} FlowDelay;

/* The standard normal's 99th percentile. */
#define FLOW_SCORE_P99 2.3263478740408408

/* The delay at the quantile where the standard normal has `score`. */
double flow_delay_at(const FlowDelay *delay, double score);

/* The share of delays that are longer than `limit_s`. */
double flow_delay_beyond(const FlowDelay *delay, double limit_s);

/* Ages are taken to be at either extreme. This is the share of the oldest. */
double flow_age_old_share(const FlowAge *age);

/* How many independent draws of the delay there are among the tuples of `length_s`. */
double flow_delay_trials(const FlowDelay *delay, double per_s, double length_s);

double flow_age_p99_s(const FlowAge *age);
