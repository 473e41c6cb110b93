/* The part of `spyhop run` that is for an attached world, such as --on flink. */
#pragma once

#include "cli/launch.h"

/* As typed. */
typedef struct {
    char *url;
    char **jobs;
    char *kubeconfig;
    char *context;
    char *namespace;
    char *prometheus;
    char **queries;
    char *token_file;
    char *ca_file;
    char *cert_file;
    char *min_parallelism;
    char *max_parallelism;
    char *rescales_per_hour;
    gboolean apply;
} AttachSettings;

/* Refuses these settings in a run on anything else. */
gboolean attach_refuse(const AttachSettings *settings, GError **error);

/* `scenario` may be NULL with a job. `wait_ns` is 0 for the default. */
Status attach_run(const World *world, const char *scenario, const AttachSettings *settings,
                  int64_t wait_ns, GError **error);
