/* The job.autoscaler.* options of the Flink Kubernetes Operator, releases 1.10 to 1.15. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define FLINK_PREFIX "job.autoscaler."
#define FLINK_OLDER_PREFIX "kubernetes.operator." /* of job.autoscaler.* keys */

typedef enum {
    FLINK_OPTION_PLAIN,
    FLINK_OPTION_DURATION,
    FLINK_OPTION_LIST,
    FLINK_OPTION_UNMODELLED,
    FLINK_OPTION_UNRELATED, /* to what it decides */
} FlinkOptionType;

/* One that is modelled is the param of `flink-autoscaler` with the same name. */
typedef struct {
    const char *name;
    FlinkOptionType type;
    int since;              /* the first release with this name, such as 11; 0 for all */
    const char *older_name; /* which every release takes, if `name` is not set; or NULL */
} FlinkOption;

/* By either name, without the prefix. NULL if no release has it. */
const FlinkOption *flink_option(const char *name);

/* 12 for "1.12". The newest for NULL, and for text that the policy will refuse. */
int flink_release(const char *version);

/* As Flink writes it: "5 min", "30 seconds", "PT5M", or milliseconds without a unit. */
gboolean flink_parse_duration(const char *text, int64_t *ns);
char *flink_format_duration(int64_t ns);
