/* The part of `spyhop run` that is for --on flink. */
#pragma once

#include "cli/resume.h"

/* As typed. */
typedef struct {
    char *url;
    char *job;
    char *token_file;
    char *ca_file;
    char *cert_file;
    char *min_parallelism;
    char *max_parallelism;
    char *rescales_per_hour;
    gboolean apply;
} FlinkSettings;

/* Refuses these settings in a run on anything else. */
gboolean on_flink_refuse(const FlinkSettings *settings, GError **error);

/* `scenario` may be NULL with a job. `patience_ns` is 0 for the default. */
Status on_flink_run(const char *scenario, const FlinkSettings *settings, int64_t patience_ns,
                    Viewing viewing, GError **error);
