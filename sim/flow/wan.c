/* Streams that cross between sites: their share of a WAN link, their delay, and their meters. */
#include "orca/federation/cip/agreements.h"
#include "sim/flow/state.h"

static FlowWanLink *wan_link_between(FlowEngine *engine, uint32_t from, uint32_t to)
{
    FOR_EACH (FlowWanLink, known, engine->wan_links) {
        if (known->from == from && known->to == to)
            return known;
    }

    OrcaWanLink link = orca_agreements_link(engine->plan->setup->agreements, from, to);
    FlowWanLink *wan_link = g_new(FlowWanLink, 1);
    *wan_link = (FlowWanLink){from, to, .latency_s = ns_to_seconds(link.latency_ns),
                              .limit.capacity = link.bytes_per_s};
    g_ptr_array_add(engine->wan_links, wan_link);
    return wan_link;
}

void flow_wan_link_free(void *data)
{
    flow_limit_clear(&((FlowWanLink *)data)->limit);
    g_free(data);
}

FlowWanStream *flow_wan_stream_open(FlowVertex *exporter, FlowVertex *importer)
{
    FlowEngine *engine = exporter->job->engine;
    FlowWanStream *wan_stream = g_new(FlowWanStream, 1);

    *wan_stream =
        (FlowWanStream){importer, .wan_link = wan_link_between(engine, exporter->job->site->number,
                                                               importer->job->site->number)};
    g_ptr_array_add(engine->wan_streams, wan_stream);
    return wan_stream;
}

double flow_wan_delay_s(const FlowLink *link)
{
    const FlowWanLink *wan_link = link->wan_stream->wan_link;
    double bytes_per_s = wan_link->limit.capacity;

    return wan_link->latency_s + (bytes_per_s > 0 ? link->use.stage->head->bytes / bytes_per_s : 0);
}

SimTraffic flow_take_traffic(SimEngine *engine, const OrcaCommand *connection)
{
    SimTraffic traffic = {0};

    FOR_EACH (FlowWanStream, wan_stream, ((FlowEngine *)engine)->wan_streams) {
        const FlowJob *job = wan_stream->importer->job;

        if (wan_stream->wan_link->to != connection->other_site ||
            job->site->jobs->pdata[connection->other_job] != job ||
            wan_stream->importer != &job->vertices[connection->other_vertex])
            continue;
        flow_region_touch(job->region);
        traffic = (SimTraffic){(uint64_t)wan_stream->tuples, (uint64_t)wan_stream->bytes};
        if (traffic.tuples == 0)
            return (SimTraffic){0};
        wan_stream->tuples -= (double)traffic.tuples;
        wan_stream->bytes -= (double)traffic.bytes;
    }
    return traffic;
}

void flow_set_cut(SimEngine *engine, uint32_t from, uint32_t to, gboolean cut)
{
    FlowWanLink *wan_link = wan_link_between((FlowEngine *)engine, from, to);

    FOR_EACH (FlowWanStream, wan_stream, ((FlowEngine *)engine)->wan_streams) {
        if (wan_stream->wan_link == wan_link && wan_link->cut != cut)
            flow_region_touch(wan_stream->importer->job->region);
    }
    wan_link->cut = cut;
}
