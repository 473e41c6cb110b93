/* Apache Flink as a world: a cluster that is there already, or a private one. docs/flink.md is the
 * guide. */
#pragma once

#include "scenarios/loader/scenario.h"
#include "world/plan.h"

/* Texts are borrowed, and any may be NULL. */
typedef struct {
    const char *url; /* NULL starts a private Flink */
    const char *job; /* the id or the name of a job to attach to */
    const char *token_file;
    const char *ca_file;
    const char *cert_file;

    /* These four are for the job that is attached to. */
    gboolean apply;
    uint32_t min_parallelism;
    uint32_t max_parallelism; /* 0 for Flink's own */
    uint32_t rescales_per_hour;

    int64_t patience_ns; /* for a cluster that does not answer */
} FlinkOptions;

typedef struct Flink Flink;

/* Asks the cluster, if there is a URL, about itself and the job. It changes nothing there. */
Flink *flink_open(const FlinkOptions *options, GError **error);
void flink_free(Flink *flink);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Flink, flink_free)

/* Puts the job's graph, and the pace of the cluster's metrics, into the scenario. */
const ScenarioAmendment *flink_amendment(Flink *flink);

/* Refuses a scenario that Flink cannot run, before anything is written. */
gboolean flink_check(Flink *flink, const Scenario *scenario, GError **error);

/* A WorldRun, whose `data` is the Flink. */
gboolean flink_run(const RunPlan *plan, void *data, GError **error);

/* What a run leaves for a twin. These are in the `measurements` view: the seconds from leaving
 * RUNNING until all tasks ran, and those of the deployment that the job was found in. */
#define FLINK_MEASURE_RESTART "flink_restart_s"
#define FLINK_MEASURE_DEPLOY "flink_deploy_s"

/* These are counters, which are stored exactly; a gauge such as the backlog is stored as a mean. */
#define FLINK_METRIC_RESTARTS "restarts"
#define FLINK_METRIC_ARRIVED "read_or_pending"
