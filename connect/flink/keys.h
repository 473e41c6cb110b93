/* The job.autoscaler.* keys of Flink's configuration, as params of the policy flink-autoscaler. */
#pragma once

#include "orca/model/node.h"
#include "scenarios/manifest/flink_options.h"
#include "scenarios/manifest/manifest.h"

/* An <orchestrator> with the keys in a YAML file: Flink's own, flat or nested, or a Kubernetes
 * FlinkDeployment. A key that the policy does not model adds a sentence to `warnings`. The params
 * that are `given` as "name=value", such as `version`, come on top; it may be NULL. */
OrcaNode *flink_keys_read(const char *path, const char *const *given, GPtrArray *warnings,
                          GError **error);

/* The same from a manifest that has been read. */
OrcaNode *flink_keys_of_manifest(const Manifest *manifest, const char *const *given,
                                 GPtrArray *warnings, GError **error);

/* Lines of YAML for the params that are `given` as "name=value", as their `version` of the
 * autoscaler names them. */
char *flink_keys_write(const char *const *given, GError **error);
