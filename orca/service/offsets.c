/* Keeps the offsets of a source's partitions, and makes metrics of them. */
#include "orca/service/offsets.h"

#include "base/quantity.h"

const char *const log_metric_names[] = {"lag", "committed_offset", NULL};

void log_offsets_take(LogOffsets *log, const OrcaVertexSamples *samples)
{
    if (samples->partitions == 0 ||
        (log->newest != NULL &&
         (samples->offsets_ns <= log->newest_ns || samples->partitions != log->partitions)))
        return;

    OrcaOffsets *spare =
        log->before != NULL ? log->before : g_new(OrcaOffsets, samples->partitions);
    *log = (LogOffsets){
        .partitions = samples->partitions,
        .newest = memcpy(spare, samples->offsets, samples->partitions * sizeof(OrcaOffsets)),
        .before = log->newest,
        .newest_ns = samples->offsets_ns,
        .before_ns = log->newest_ns,
    };
}

void log_offsets_clear(LogOffsets *log)
{
    g_free(log->newest);
    g_free(log->before);
    *log = (LogOffsets){0};
}

static double sum_of(const OrcaOffsets *offsets, uint32_t count, gboolean lag)
{
    double sum = 0;

    for (uint32_t i = 0; i < count; i++)
        sum += lag ? orca_offsets_lag(&offsets[i]) : offsets[i].committed;
    return sum;
}

void log_offsets_add(Total *total, const LogOffsets *log, const ReplicaSet *replicas,
                     const MetricKey *key)
{
    gboolean lag = g_str_equal(key->name, "lag");
    uint32_t first = (uint32_t)MAX(key->port, 0);
    uint32_t count = key->port < 0 ? log->partitions : 1;

    if (log->newest == NULL && lag && key->port < 0)
        orca_total_add(total, replicas, ORCA_ALL_REPLICAS,
                       &(MetricKey){orca_builtin_names[ORCA_BACKLOG], ORCA_BACKLOG, -1});
    if (log->newest == NULL || first >= log->partitions)
        return;

    double value = sum_of(log->newest + first, count, lag);
    double before = log->before != NULL ? sum_of(log->before + first, count, lag) : NAN;
    int64_t span_ns = log->newest_ns - log->before_ns;

    total->value += value;
    total->rate_per_s += (value - before) / ns_to_seconds(span_ns);
    total->at_ns = MAX(total->at_ns, log->newest_ns);
    total->span_ns = MAX(total->span_ns, span_ns);
    total->counter = !lag;
    total->present++;
}
