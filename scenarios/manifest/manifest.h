/* A HorizontalPodAutoscaler, a ScaledObject or a FlinkDeployment, as a shipped policy with params
 * and as what it says of the workload. */
#pragma once

#include <stdint.h>

#include "scenarios/manifest/yaml_tree.h"

typedef struct {
    char *name;
    char *value;
    const YamlNode *field;   /* that it comes from */
    gboolean names_operator; /* it holds only if the scenario has one of that name */
} ManifestParam;

typedef struct {
    char *path;
    YamlNode *documents;
    YamlNode *object; /* the autoscaler */
    const char *policy;
    GArray *params;           /* of ManifestParam */
    GPtrArray *warnings;      /* of text, each with its file and line */
    int release;              /* of Flink's autoscaler, as flink_release() gives it */
    gboolean goes_by_request; /* a target is a share of the CPU that a pod requests */

    /* Each of these is 0 unless it is stated. */
    uint32_t replicas;        /* at the start */
    double cpu_request;       /* of a pod */
    uint32_t max_parallelism; /* Flink's, which is also the number of key groups */
    uint32_t slots;           /* of a TaskManager */
    uint32_t cores;
} Manifest;

/* `name` picks one of several autoscalers, or is NULL. `given` has the user's own params, as
 * "name=value", and may be NULL. */
Manifest *manifest_read(const char *text, const char *path, const char *name,
                        const char *const *given, GError **error);

/* Only the job.autoscaler.* keys, from a FlinkDeployment or any other YAML. */
Manifest *manifest_read_flink_keys(const char *text, const char *path, const char *const *given,
                                   GError **error);

void manifest_free(Manifest *manifest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Manifest, manifest_free)

/* NULL if the manifest does not set it. */
const ManifestParam *manifest_param(const Manifest *manifest, const char *name);
