/* The public names of the built-in metrics. */
#include "orca/model/sample.h"

const char *const orca_builtin_names[ORCA_BUILTIN_COUNT + 1] = {
    [ORCA_TUPLES_OFFERED] = "tuples_offered",
    [ORCA_TUPLES_IN] = "tuples_in",
    [ORCA_TUPLES_OUT] = "tuples_out",
    [ORCA_BYTES_IN] = "bytes_in",
    [ORCA_BYTES_OUT] = "bytes_out",
    [ORCA_BUSY_S] = "busy_s",
    [ORCA_CPU_S] = "cpu_s",
    [ORCA_BLOCKED_S] = "blocked_s",
    [ORCA_FINAL_PUNCTUATIONS] = "final_punctuations",
    [ORCA_QUEUE_SIZE] = "queue_size",
    [ORCA_BACKLOG] = "backlog",
    [ORCA_PARALLELISM] = "parallelism",
    [ORCA_LATENCY_MEAN_S] = "latency_mean_s",
    [ORCA_LATENCY_P99_S] = "latency_p99_s",
};
