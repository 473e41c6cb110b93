/* Adds up what a scenario's traces and rates offer. */
#include "experiment/tune/load.h"

#include <math.h>

#include "base/quantity.h"
#include "traces/trace.h"

#define MAX_STEPS 20000
#define MIN_STEP_NS (10 * NS_PER_S)

static double trace_until(const Trace *trace, int64_t time_ns)
{
    TraceStep step = {0};

    if (!trace_step(trace,
                    trace_step_index(trace, MIN(time_ns, trace_is_endless(trace)
                                                             ? time_ns
                                                             : trace_length_ns(trace) - 1)),
                    &step))
        return 0;
    return step.tuples_before + step.tuples * fmin(1, (double)(time_ns - step.start_ns) /
                                                          (double)(step.end_ns - step.start_ns));
}

double load_of_source(const Scenario *scenario, const OrcaVertex *source, int64_t time_ns)
{
    const OrcaFeed *feed = source->feed;

    if (feed == NULL || time_ns <= 0)
        return 0;

    double tuples = feed->trace != NULL
                        ? trace_until(g_hash_table_lookup(scenario->traces, feed->trace), time_ns)
                        : feed->rate_per_s * ns_to_seconds(time_ns);
    return feed->counted ? fmin(tuples, (double)feed->count) : tuples;
}

double load_until(const Scenario *scenario, int64_t time_ns)
{
    double tuples = 0;

    FOR_EACH (const OrcaGraph, graph, scenario->graphs) {
        FOR_EACH_IN (const OrcaVertex, vertex, graph->vertices, graph->vertex_count)
            tuples += load_of_source(scenario, vertex, time_ns);
    }
    return tuples;
}

LoadPeak load_peak(const Scenario *scenario, int64_t from_ns, int64_t to_ns)
{
    int64_t step_ns = MIN(MAX(MIN_STEP_NS, (to_ns - from_ns) / MAX_STEPS), to_ns - from_ns);
    LoadPeak peak = {from_ns, 0};

    for (int64_t at_ns = from_ns; step_ns > 0 && at_ns + step_ns <= to_ns; at_ns += step_ns) {
        double per_s = (load_until(scenario, at_ns + step_ns) - load_until(scenario, at_ns)) /
                       ns_to_seconds(step_ns);

        if (per_s > peak.per_s * (1 + 1e-6))
            peak = (LoadPeak){at_ns, per_s};
    }
    return peak;
}
