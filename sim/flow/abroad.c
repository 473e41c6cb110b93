/* Streams that cross between sites: their share of a line, their delay, and their meters. */
#include "orca/federation/cip/agreements.h"
#include "sim/flow/state.h"

static FlowLine *line_between(FlowEngine *engine, uint32_t from, uint32_t to)
{
    FLOW_EACH_POINTER(FlowLine, known, engine->lines)
    {
        if (known->from == from && known->to == to)
            return known;
    }

    OrcaWanLink link = orca_agreements_link(engine->plan->setup->agreements, from, to);
    FlowLine *line = g_new(FlowLine, 1);
    *line = (FlowLine){from, to, .latency_s = ns_to_seconds(link.latency_ns),
                       .limit.capacity = link.bytes_per_s};
    g_ptr_array_add(engine->lines, line);
    return line;
}

void flow_line_free(void *data)
{
    flow_limit_clear(&((FlowLine *)data)->limit);
    g_free(data);
}

FlowCrossing *flow_crossing_open(FlowVertex *exporter, FlowVertex *importer)
{
    FlowEngine *engine = exporter->job->engine;
    FlowCrossing *crossing = g_new(FlowCrossing, 1);

    *crossing = (FlowCrossing){importer, .line = line_between(engine, exporter->job->site->number,
                                                              importer->job->site->number)};
    g_ptr_array_add(engine->crossings, crossing);
    return crossing;
}

double flow_crossing_delay_s(const FlowLink *link)
{
    const FlowLine *line = link->crossing->line;
    double bytes_per_s = line->limit.capacity;

    return line->latency_s + (bytes_per_s > 0 ? link->use.stage->head->bytes / bytes_per_s : 0);
}

SimTraffic flow_take_traffic(SimEngine *engine, const OrcaCommand *connection)
{
    SimTraffic traffic = {0};

    FLOW_EACH_POINTER(FlowCrossing, crossing, ((FlowEngine *)engine)->crossings)
    {
        const FlowJob *job = crossing->importer->job;

        if (crossing->line->to != connection->other_site ||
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
    FlowLine *line = line_between((FlowEngine *)engine, from, to);

    FLOW_EACH_POINTER(FlowCrossing, crossing, ((FlowEngine *)engine)->crossings)
    {
        if (crossing->line == line && line->cut != cut)
            flow_region_touch(crossing->importer->job->region);
    }
    line->cut = cut;
}
