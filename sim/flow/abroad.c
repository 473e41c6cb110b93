/* Streams that cross between sites: their share of a line, their delay, and their meters. */
#include <math.h>

#include "orca/federation/charter.h"
#include "sim/flow/state.h"

static gboolean share_a_line(const FlowCrossing *a, const FlowCrossing *b)
{
    return a->from == b->from && a->to == b->to;
}

/* All that share a line are solved together. */
FlowCrossing *flow_crossing_open(FlowVertex *exporter, FlowVertex *importer)
{
    FlowEngine *engine = exporter->job->engine;
    FlowCrossing *crossing = g_new(FlowCrossing, 1);

    *crossing = (FlowCrossing){importer, .from = exporter->job->site->number,
                               .to = importer->job->site->number};
    FLOW_EACH_POINTER(FlowCrossing, other, engine->crossings)
    {
        if (share_a_line(other, crossing))
            flow_region_merge(other->importer->job->region, importer->job->region);
    }
    g_ptr_array_add(engine->crossings, crossing);
    return crossing;
}

static OrcaWanLink line_of(const FlowCrossing *crossing)
{
    return orca_charter_link(crossing->importer->job->engine->plan->setup->charter, crossing->from,
                             crossing->to);
}

double flow_crossing_admit(FlowCrossing *crossing, double per_s, double tuple_bytes)
{
    double bytes_per_s = line_of(crossing).bytes_per_s;
    double demand = 0;

    crossing->tuple_bytes = tuple_bytes;
    crossing->demand_bytes_per_s = per_s * tuple_bytes;
    FLOW_EACH_POINTER(FlowCrossing, other, crossing->importer->job->engine->crossings)
    demand += share_a_line(other, crossing) ? other->demand_bytes_per_s : 0;
    crossing->share = bytes_per_s > 0 && demand > bytes_per_s ? bytes_per_s / demand : 1;
    return crossing->cut ? 0 : per_s * crossing->share;
}

/* On a line that is full, a stream has as many tuples under way as it has credits. */
double flow_crossing_delay_s(const FlowCrossing *crossing, double per_s)
{
    OrcaWanLink line = line_of(crossing);
    double latency_s = ns_to_seconds(line.latency_ns);
    double sending_s = line.bytes_per_s > 0 ? crossing->tuple_bytes / line.bytes_per_s : 0;

    if (crossing->share < 1 && per_s > 0)
        return fmax(crossing->importer->spec->queue / per_s - latency_s, latency_s + sending_s);
    return latency_s + sending_s;
}

SimTraffic flow_take_traffic(SimEngine *engine, const OrcaCommand *connection)
{
    SimTraffic traffic = {0};

    FLOW_EACH_POINTER(FlowCrossing, crossing, ((FlowEngine *)engine)->crossings)
    {
        const FlowJob *job = crossing->importer->job;

        if (crossing->to != connection->other_site ||
            job->site->jobs->pdata[connection->other_job] != job ||
            crossing->importer != &job->vertices[connection->other_vertex])
            continue;
        flow_region_touch(job->region);
        traffic = (SimTraffic){(uint64_t)crossing->tuples, (uint64_t)crossing->bytes};
        if (traffic.tuples == 0)
            return (SimTraffic){0};
        crossing->tuples -= (double)traffic.tuples;
        crossing->bytes -= (double)traffic.bytes;
    }
    return traffic;
}

void flow_set_cut(SimEngine *engine, uint32_t from, uint32_t to, gboolean cut)
{
    FLOW_EACH_POINTER(FlowCrossing, crossing, ((FlowEngine *)engine)->crossings)
    {
        if (crossing->from != from || crossing->to != to || crossing->cut == cut)
            continue;
        flow_region_touch(crossing->importer->job->region);
        crossing->cut = cut;
    }
}
