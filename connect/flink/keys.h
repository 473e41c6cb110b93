/* The job.autoscaler.* keys of Flink's configuration, as params of the policy flink-autoscaler. */
#pragma once

#include "orca/model/node.h"

#define FLINK_OLDER_PREFIX "kubernetes.operator." /* of job.autoscaler.* keys */

/* As Flink writes it: "5 min", "30 seconds", "PT5M", or milliseconds without a unit. */
gboolean flink_parse_duration(const char *text, int64_t *ns);

/* An <orchestrator> with the keys in a YAML file: Flink's own, flat or nested, or a Kubernetes
 * FlinkDeployment. A key that the policy does not model adds a sentence to `warnings`. */
OrcaNode *flink_keys_read(const char *path, GPtrArray *warnings, GError **error);

/* Lines of YAML for the params that are `given` as "name=value". */
char *flink_keys_write(const char *const *given, GError **error);
