/* A twin of a Kafka consumer on Kubernetes, from its history in Prometheus. */
#pragma once

#include "connect/prometheus.h"
#include "experiment/twin/replay.h"
#include "scenarios/manifest/manifest.h"

/* What is asked of Prometheus. --query replaces one by its name in history.c. */
typedef enum {
    SERIES_LAG,
    SERIES_COMMITTED,
    SERIES_REPLICAS,
    SERIES_READY,
    SERIES_CPU,
    SERIES_REQUEST,
    SERIES_LEAST_LAG,  /* of any partition */
    SERIES_PARTITIONS, /* that have a committed offset */
    SERIES_SCRAPED,    /* the time of the exporter's sample that a step has */
    SERIES_COUNT,
} Series;

/* Texts are borrowed. */
typedef struct {
    const Manifest *manifest;
    const char *namespace; /* NULL for the manifest's */
    const char *group;     /* as --job has one; NULL for the manifest's, else the workload's name */
    const char *const *queries;
    PrometheusRange range;
} ConsumerQuestion;

typedef struct {
    char *name; /* of the workload */
    double from_s;
    double step_s;
    guint count;
    double *series[SERIES_COUNT]; /* by step; NaN where there is nothing */
    uint32_t partitions;          /* 0 if they are not known */
    double hottest;               /* the busiest partition's share of the load; or NaN */
} ConsumerHistory;

/* It begins and ends with the group's samples. */
ConsumerHistory *consumer_history_fetch(HttpClient *prometheus, const ConsumerQuestion *question,
                                        GError **error);
void consumer_history_free(ConsumerHistory *history);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ConsumerHistory, consumer_history_free)

/* What the user states. Each is NaN unless given. */
typedef struct {
    double message_s; /* that one pod takes for a message */
    double rebalance_s;
    double price; /* of a pod for an hour */
} ConsumerFacts;

/* The scenario, whose <note>s say what history could not show. It reads the trace `load_file`,
 * whose text `load` is set to. Its orchestrator has no policy yet. */
OrcaNode *consumer_fit(const ConsumerHistory *history, const Manifest *manifest,
                       ConsumerFacts stated, const char *load_file, char **load, GError **error);

/* A gap counts as the mean. */
TwinFigures consumer_history_figures(const ConsumerHistory *history);
