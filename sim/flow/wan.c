/* Streams that cross between sites: their share of a WAN link, their delay, and their meters. */
#include <math.h>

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
    wan_stream->cut_at = importer->stages->entered;
    g_ptr_array_add(engine->wan_streams, wan_stream);
    return wan_stream;
}

void flow_wan_stream_close(FlowWanStream *wan_stream)
{
    FlowStage *stage = wan_stream->importer->stages;

    if (wan_stream->wan_link->cut && stage->level > 0) {
        double share = (stage->entered - wan_stream->cut_at) / (stage->level + stage->parked);
        double stranded = flow_stage_remove(stage, CLAMP(share, 0, 1));

        stage->entered -= stranded;
        wan_stream->wan_link->stranded += stranded;
        while (stage->marks->len > stage->first_mark + 1 &&
               g_array_index(stage->marks, FlowMark, stage->marks->len - 2).position >=
                   stage->entered)
            stage->marks->len--;
    }
    g_ptr_array_remove(stage->head->job->engine->wan_streams, wan_stream);
}

double flow_wan_reachable(const FlowStage *stage)
{
    const double rounding = 1e-3;

    FOR_EACH (FlowLink, feed, stage->feeds) {
        if (feed->wan_stream == NULL || !feed->wan_stream->wan_link->cut)
            continue;

        double left = feed->wan_stream->cut_at - (stage->entered - stage->level);
        return left > rounding ? left : 0;
    }
    return INFINITY;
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
        if (wan_stream->wan_link != wan_link || wan_link->cut == cut)
            continue;

        /* Where the link is what holds a queue back, the queue is on the link. */
        const FlowStage *stage = wan_stream->importer->stages;
        flow_region_refresh(wan_stream->importer->job->region);

        gboolean on_link = stage->tightest != NULL && stage->tightest->limit == &wan_link->limit;

        flow_region_touch(wan_stream->importer->job->region);
        wan_stream->cut_at = stage->entered - (on_link ? stage->level : 0);
    }
    wan_link->cut = cut;
    if (!cut) {
        ((FlowEngine *)engine)->stats->books.lost += wan_link->stranded;
        wan_link->stranded = 0;
    }
}
