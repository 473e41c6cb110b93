/* The part of `spyhop twin` that is for a Kafka consumer. */
#pragma once

#include "cli/prometheus.h"

/* As typed. */
typedef struct {
    char *prometheus;
    char *from;
    char *to;
    char *days;
    char *step;
    char *namespace;
    char *group;
    char **queries;
    char *cost;
    char *price;
} HistorySettings;

/* The last --days before --to, unless there is a --from. */
gboolean twin_parse_range(const HistorySettings *settings, PrometheusRange *range, GError **error);

/* `typed` names the manifest. `restart_s` is NaN unless it is given. */
Status twin_consumer(const char *typed, const HistorySettings *settings, double restart_s,
                     const char *path, GError **error);
