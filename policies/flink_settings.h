/* The params of `flink-autoscaler`, which are Flink's job.autoscaler.* options. */
#ifndef POLICIES_FLINK_SETTINGS_H
#define POLICIES_FLINK_SETTINGS_H

#include "flink_periods.h"
#include "flink_scaler.h"
#include "flink_window.h"

#define FLINK_MAX_INTEGER 2147483647.0

enum {
    FLINK_FIRST_RELEASE = 10
};

typedef enum {
    FLINK_BY_MAX,
    FLINK_BY_AVG,
    FLINK_BY_MIN,
} FlinkAggregator;

static const OrcaParam flink_params[] = {
    {"version", ORCA_PARAM_CHOICE, "1.15", "the release of the Flink Kubernetes Operator", 0, 0,
     "1.10,1.11,1.12,1.13,1.14,1.15"},
    {"enabled", ORCA_PARAM_BOOLEAN, "true", "false makes it do nothing", 0, 0, NULL},
    {"scaling.enabled", ORCA_PARAM_BOOLEAN, "true", "false makes it only advise", 0, 0, NULL},
    {"utilization.target", ORCA_PARAM_NUMBER, "0.7", "the busy share to aim for", 0, 1, NULL},
    {"target.utilization", ORCA_PARAM_NUMBER, "", "its older name", 0, 1, NULL},
    {"target.utilization.boundary", ORCA_PARAM_NUMBER, "0.3", "the band around it", 0, INFINITY,
     NULL},
    {"utilization.max", ORCA_PARAM_NUMBER, "", "the top of the band", 0, 1, NULL},
    {"utilization.min", ORCA_PARAM_NUMBER, "", "the bottom of the band", 0, 1, NULL},
    {"metrics.window", ORCA_PARAM_DURATION, "15m", "what it averages over", 0, 0, NULL},
    {"metrics.busy-time.aggregator", ORCA_PARAM_CHOICE, "MAX", "of replicas", 0, 0, "MAX,AVG,MIN"},
    {"stabilization.interval", ORCA_PARAM_DURATION, "5m", "ignored after a restart", 0, 0, NULL},
    {"catch-up.duration", ORCA_PARAM_DURATION, "30m", "to clear the backlog in", 0, 0, NULL},
    {"restart.time", ORCA_PARAM_DURATION, "5m", "the pause that it expects", 0, 0, NULL},
    {"restart.time-tracking.enabled", ORCA_PARAM_BOOLEAN, "false",
     "expect the longest recent pause instead", 0, 0, NULL},
    {"restart.time-tracking.limit", ORCA_PARAM_DURATION, "15m", "but at most this", 0, 0, NULL},
    {"backlog-processing.lag-threshold", ORCA_PARAM_DURATION, "5m",
     "the lag at which it counts as catching up", 0, 0, NULL},
    {"scale-down.interval", ORCA_PARAM_DURATION, "1h", "the wait before shrinking", 0, 0, NULL},
    {"scale-down.max-factor", ORCA_PARAM_NUMBER, "0.6", "the most to remove at once", 0, INFINITY,
     NULL},
    {"scale-up.max-factor", ORCA_PARAM_NUMBER, "100000", "the most to add at once", 0, INFINITY,
     NULL},
    {"vertex.min-parallelism", ORCA_PARAM_INTEGER, "1", "the fewest replicas", 0, FLINK_MAX_INTEGER,
     NULL},
    {"vertex.max-parallelism", ORCA_PARAM_INTEGER, "200", "the most replicas", 0, FLINK_MAX_INTEGER,
     NULL},
    {"vertex.exclude.ids", ORCA_PARAM_TEXT, "", "operators to leave alone, like a;b", 0, 0, NULL},
    {"excluded.periods", ORCA_PARAM_TEXT, "", "when not to rescale, like 09:00:00-17:00:00", 0, 0,
     NULL},
    CRON_CLOCK_PARAMS,
    {"scaling.key-group.partitions.adjust.mode", ORCA_PARAM_CHOICE, "EVENLY_SPREAD",
     "how to fit key groups and partitions", 0, 0, "EVENLY_SPREAD,MAXIMIZE_UTILISATION"},
    {"scaling.parallelism-alignment.mode", ORCA_PARAM_CHOICE, "",
     "the same by names that no release has", 0, 0, "EVENLY_SPREAD,BALANCED,OFF"},
    {"scaling.effectiveness.detection.enabled", ORCA_PARAM_BOOLEAN, "false",
     "stop growing when the last scale-up did not help", 0, 0, NULL},
    {"scaling.effectiveness.threshold", ORCA_PARAM_NUMBER, "0.1",
     "the share of the expected gain that counts as help", 0, 0, NULL},
    {"observed-true-processing-rate.lag-threshold", ORCA_PARAM_DURATION, "30s",
     "the lag at which a source is taken to read all it can", 0, 0, NULL},
    {"observed-true-processing-rate.switch-threshold", ORCA_PARAM_NUMBER, "0.15",
     "by how much its busy time may promise more", 0, 0, NULL},
    {"observed-true-processing-rate.min-observations", ORCA_PARAM_INTEGER, "2",
     "the samples that this needs", 0, 0, NULL},
    {"observed-scalability.enabled", ORCA_PARAM_BOOLEAN, "false",
     "learn how far from linear it scales", 0, 0, NULL},
    {"observed-scalability.min-observations", ORCA_PARAM_INTEGER, "3",
     "the rescales that this needs", 0, 0, NULL},
    {"observed-scalability.coefficient-min", ORCA_PARAM_NUMBER, "0.5", "the least that it believes",
     0.01, 1, NULL},
    {"history.max.count", ORCA_PARAM_INTEGER, "3", "the rescales that it remembers", 0,
     FLINK_MAX_INTEGER, NULL},
    {"history.max.age", ORCA_PARAM_DURATION, "24h", "and for how long", 0, 0, NULL},
    {0},
};

/* Params that older releases lack, by the beginning of their names. */
static const struct {
    const char *prefix;
    int release;
} flink_newer_params[] = {
    {"utilization.m", 11},
    {"scaling.key-group.", 11},
    {"observed-scalability.", 12},
};

typedef struct {
    FlinkScaler scaler;
    FlinkMetrics metrics;
    FlinkAggregator aggregator;
    bool applies; /* scaling.enabled: it rescales, and does not only advise */
    int64_t stabilization_ns;
    double restart_s;
    bool tracks_restarts;
    double restart_limit_s;
    double lag_threshold_s;
    const char *excluded_vertices;
    const char *excluded_periods;
    int64_t start_s;
} FlinkSettings;

static inline double flink_number(Orca *orca, const char *name)
{
    return orca_param(orca, name)->number;
}

static inline double flink_number_or(Orca *orca, const char *name, double fallback)
{
    return orca_param(orca, name)->given ? flink_number(orca, name) : fallback;
}

static inline double flink_whole_seconds(Orca *orca, const char *name)
{
    return floor(flink_number(orca, name));
}

static inline FlinkScaler flink_read_scaler(Orca *orca)
{
    double target = flink_number_or(orca, "utilization.target",
                                    flink_number_or(orca, "target.utilization", 0.7));
    double boundary = flink_number(orca, "target.utilization.boundary");

    return (FlinkScaler){
        .release = FLINK_FIRST_RELEASE + (int)flink_number(orca, "version"),
        .target = target,
        .upper = flink_number_or(orca, "utilization.max", target + boundary),
        .lower = flink_number_or(orca, "utilization.min", target - boundary),
        .catch_up_s = flink_whole_seconds(orca, "catch-up.duration"),
        .scale_down_ns = orca_param(orca, "scale-down.interval")->ns,
        .max_down_factor = flink_number(orca, "scale-down.max-factor"),
        .max_up_factor = flink_number(orca, "scale-up.max-factor"),
        .min_parallelism = flink_number(orca, "vertex.min-parallelism"),
        .max_parallelism = flink_number(orca, "vertex.max-parallelism"),
        .alignment = (FlinkAlignment)flink_number_or(
            orca, "scaling.key-group.partitions.adjust.mode",
            flink_number(orca, "scaling.parallelism-alignment.mode")),
        .blocks_ineffective = flink_number(orca, "scaling.effectiveness.detection.enabled") != 0,
        .effectiveness_threshold = flink_number(orca, "scaling.effectiveness.threshold"),
        .observes_scalability = flink_number(orca, "observed-scalability.enabled") != 0,
        .min_scalability_observations = flink_number(orca, "observed-scalability.min-observations"),
        .min_scalability = flink_number(orca, "observed-scalability.coefficient-min"),
        .history_age_ns = orca_param(orca, "history.max.age")->ns,
        .history_count = (uint32_t)flink_number(orca, "history.max.count"),
    };
}

static inline void flink_check_release(Orca *orca, int release)
{
    for (const OrcaParam *param = flink_params; param->name != NULL; param++) {
        for (size_t i = 0; i < sizeof flink_newer_params / sizeof *flink_newer_params; i++) {
            const char *prefix = flink_newer_params[i].prefix;
            if (release < flink_newer_params[i].release && orca_param(orca, param->name)->given &&
                strncmp(param->name, prefix, strlen(prefix)) == 0)
                orca_give_up(orca,
                             "release 1.%d has no %s; remove it, or use version 1.%d or later",
                             release, param->name, flink_newer_params[i].release);
        }
    }
}

static inline void flink_read_settings(Orca *orca)
{
    FlinkSettings *settings = orca->state;
    FlinkAggregator aggregator =
        (FlinkAggregator)flink_number(orca, "metrics.busy-time.aggregator");

    *settings = (FlinkSettings){
        .scaler = flink_read_scaler(orca),
        .metrics = {orca_param(orca, "metrics.window")->ns, aggregator == FLINK_BY_AVG,
                    flink_whole_seconds(orca, "observed-true-processing-rate.lag-threshold"),
                    flink_number(orca, "observed-true-processing-rate.switch-threshold"),
                    flink_number(orca, "observed-true-processing-rate.min-observations")},
        .aggregator = aggregator,
        .applies = flink_number(orca, "scaling.enabled") != 0,
        .stabilization_ns = orca_param(orca, "stabilization.interval")->ns,
        .restart_s = flink_whole_seconds(orca, "restart.time"),
        .tracks_restarts = flink_number(orca, "restart.time-tracking.enabled") != 0,
        .restart_limit_s = flink_whole_seconds(orca, "restart.time-tracking.limit"),
        .lag_threshold_s = flink_whole_seconds(orca, "backlog-processing.lag-threshold"),
        .excluded_vertices = orca_param(orca, "vertex.exclude.ids")->text,
        .excluded_periods = orca_param(orca, "excluded.periods")->text,
        .start_s = cron_read_start(orca),
    };

    const FlinkScaler *scaler = &settings->scaler;
    flink_check_release(orca, scaler->release);
    if (scaler->lower > scaler->target || scaler->upper < scaler->target)
        orca_give_up(orca, "the target is outside utilization.min and utilization.max; move it in");
    if (flink_match_periods(settings->excluded_periods, 0) == FLINK_MALFORMED)
        orca_give_up(orca,
                     "cannot use excluded.periods '%s'; write 09:30:00-10:30:00, or a Quartz cron "
                     "expression, or one of each joined by &&",
                     settings->excluded_periods);
}

#endif
