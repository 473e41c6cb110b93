/* Makes a twin, replays it against its history, and saves it. Nothing here prints. */
#pragma once

#include "cli/prometheus.h"
#include "experiment/twin/replay.h"
#include "scenarios/manifest/manifest.h"

/* As typed. Any may be NULL. */
typedef struct {
    char *prometheus; /* its token and certificates are in `prometheus_access` */
    char *from;
    char *to;
    char *days;
    char *step;
    char **queries;
    char *restart;
    char *price;

    /* Of a consumer. */
    char *namespace;
    char *group;
    char *cost;

    /* Of a Flink job. */
    char *plan;
    char *slots;
    char *boot;
    char *job;
    char **exports;
    char *config;
} TwinSettings;

typedef struct {
    OrcaNode *scenario; /* as saved; its application's <note>s say what history could not show */
    gboolean is_of_flink;
    double from_s; /* the history's start, since 1970 */
    double length_s;
    TwinReplay replay; /* the twin's figures are NaN if a Flink job's could not be simulated */
    gboolean repeats_rescales; /* the replay was given history's rescales, and not an autoscaler */
    GPtrArray *warnings;       /* of text, about the autoscaler's settings */
} Twin;

/* The twin of what an HPA, a ScaledObject or a FlinkDeployment (FILE or FILE#NAME) scales, from
 * `settings->prometheus`. A FlinkDeployment needs `settings->plan`. The scenario is saved at
 * `path`, with its loads beside it, and has that autoscaler as its policy. */
Twin *twin_of_manifest(const char *typed, const TwinSettings *settings, const char *path,
                       GError **error);

/* The same for a Flink job without a manifest. `run` is a database and perhaps a run; or empty. */
Twin *twin_of_flink_job(char *const *run, const TwinSettings *settings, const char *path,
                        GError **error);

void twin_free(Twin *twin);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Twin, twin_free)

/* The rest is shared by twin_make.c, twin_consumer.c and twin_flink.c. */

Twin *twin_of_consumer(const Manifest *manifest, const char *typed, const TwinSettings *settings,
                       const char *path, GError **error);
Twin *twin_of_flink_deployment(const Manifest *manifest, const TwinSettings *settings,
                               const char *path, GError **error);

Twin *twin_new(void);

/* `typed` is FILE or FILE#NAME. */
Manifest *twin_read_manifest(const char *typed, GError **error);

/* The last --days before --to, unless there is a --from. */
gboolean twin_parse_range(const TwinSettings *settings, PrometheusRange *range, GError **error);

/* These two give NaN if `text` is NULL. */
gboolean twin_parse_seconds(const char *option, const char *text, double *seconds, GError **error);
gboolean twin_parse_price(const char *text, double *price, GError **error);
