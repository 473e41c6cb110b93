/* Warns when a simulation leaves the calibrated range of rate or parallelism. */
#include "analysis/calibrated_range.h"

#include "analysis/activity.h"
#include "base/each.h"

/* The highest of many noisy rates is above the highest of a few, at the same load. */
#define RATE_SLACK 1.25

static void warn(OrcaRecorder *recorder, const OrcaGraph *graph, const OrcaVertex *vertex,
                 const char *quantity, double reached, double min, double max)
{
    g_autofree char *text = g_strdup_printf(
        "%s/%s reached %s of %.6g, outside the calibrated range of %.6g to %.6g. Its costs there "
        "are a guess; calibrate on a run that covers it.",
        graph->application, vertex->name, quantity, reached, min, max);
    OrcaRecord record = {.kind = ORCA_RECORD_WARNING, .name = "uncalibrated", .detail = text};
    recorder->record(recorder, &record);
}

static void check_vertex(Store *store, int64_t run_id, const OrcaGraph *graph,
                         const OrcaVertex *vertex, OrcaRecorder *recorder)
{
    const OrcaCalibrated *known = &vertex->calibrated;
    g_autoptr(GArray) periods = g_array_new(FALSE, FALSE, sizeof(Period));
    activity_load(store, run_id, graph->application, vertex->name, periods);
    ObservedRange seen = activity_range(periods);

    gboolean faster = seen.max_rate_per_s > known->max_rate_per_s * RATE_SLACK;
    gboolean slower = seen.min_rate_per_s < known->min_rate_per_s / RATE_SLACK;
    if (known->max_rate_per_s > 0 && seen.max_rate_per_s > 0 && (faster || slower))
        warn(recorder, graph, vertex, "a rate per second",
             round(faster ? seen.max_rate_per_s : seen.min_rate_per_s), known->min_rate_per_s,
             known->max_rate_per_s);

    gboolean wider = seen.max_parallelism > known->max_parallelism;
    gboolean narrower = seen.min_parallelism < known->min_parallelism;
    if (known->max_parallelism > 0 && seen.max_parallelism > 0 && (wider || narrower))
        warn(recorder, graph, vertex, "a parallelism",
             wider ? seen.max_parallelism : seen.min_parallelism, known->min_parallelism,
             known->max_parallelism);
}

void calibrated_range_warn(Store *store, int64_t run_id, const GPtrArray *graphs,
                           OrcaRecorder *recorder)
{
    FOR_EACH (const OrcaGraph, graph, graphs) {
        FOR_EACH_IN (const OrcaVertex, vertex, graph->vertices, graph->vertex_count) {
            if (vertex->calibrated.max_rate_per_s > 0 || vertex->calibrated.max_parallelism > 0)
                check_vertex(store, run_id, graph, vertex, recorder);
        }
    }
}
