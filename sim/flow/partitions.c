/* How far each partition of a source has been read. */
#include <math.h>

#include "sim/flow/state.h"

/* Keeps a count that should be whole from being rounded down. */
#define WHOLE 1e-3

/* Partitions reach their next whole tuple one after another, so that even ones add up. */
static double whole(double tuples, uint32_t partition, uint32_t partitions)
{
    return floor(MAX(tuples, 0) + (partitions - 1.0 - partition + WHOLE) / partitions);
}

double flow_read_log(const FlowVertex *vertex, OrcaOffsets *offsets)
{
    const FlowJob *job = vertex->job;

    if (vertex->spec->feed == NULL)
        return vertex->stage_count > 0 ? vertex->stages->parked : 0;

    uint32_t partitions = vertex->spec->feed->partitions;
    double ahead_s = ns_to_seconds(job->engine->now_ns - job->region->clock_ns);
    double arrived = flow_arrivals_total(&vertex->arrivals, job->engine->now_ns);

    for (uint32_t i = 0; i < partitions; i++) {
        const FlowStage *stage = &vertex->stages[orca_owner(i, partitions, vertex->stage_count)];
        double level = MAX(0, stage->level + (stage->queued ? stage->growth * ahead_s : 0));

        offsets[i].end = whole(arrived / partitions, i, partitions);
        offsets[i].committed =
            whole((arrived - level / stage->log_share) / partitions, i, partitions);
    }
    return 0;
}
