/* The metrics that a source's log reports, whether or not a replica runs. */
#pragma once

#include "orca/service/replica.h"

/* The last two reports. A zeroed one has had none. */
typedef struct {
    uint32_t partitions;
    OrcaOffsets *newest;
    OrcaOffsets *before; /* or NULL */
    int64_t newest_ns;
    int64_t before_ns;
} LogOffsets;

/* "lag" and "committed_offset", then NULL. */
extern const char *const log_metric_names[];

void log_offsets_take(LogOffsets *log, const OrcaVertexSamples *samples);
void log_offsets_clear(LogOffsets *log);

/* `key` is one of those metrics, and its port is a partition. Where a world reports no offsets, the
 * backlog of the source's `replicas` stands for its lag. */
void log_offsets_add(Total *total, const LogOffsets *log, const ReplicaSet *replicas,
                     const MetricKey *key);
