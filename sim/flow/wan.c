/* Streams that cross between sites: their share of a WAN link, their delay, and their meters. */
#include "sim/flow/wan.h"

#include <math.h>

#include "orca/federation/cip/agreements.h"
#include "sim/flow/queues.h"
#include "sim/flow/region.h"

/* A link's share is left as it is for a smaller change than this. */
#define SHARE_TOLERANCE 1e-3

/* In tuples. */
#define ROUNDING 1e-3

static FlowWanLink *wan_link_between(FlowEngine *engine, uint32_t from, uint32_t to)
{
    FOR_EACH (FlowWanLink, known, engine->wan_links) {
        if (known->from == from && known->to == to)
            return known;
    }

    OrcaWanLink link = orca_agreements_link(engine->plan->setup->agreements, from, to);
    FlowWanLink *wan_link = g_new(FlowWanLink, 1);
    *wan_link = (FlowWanLink){from, to, .latency_s = ns_to_seconds(link.latency_ns),
                              .bytes_per_s = link.bytes_per_s, .limit.capacity = link.bytes_per_s};
    g_ptr_array_add(engine->wan_links, wan_link);
    return wan_link;
}

void flow_wan_link_free(void *data)
{
    flow_limit_clear(&((FlowWanLink *)data)->limit);
    g_free(data);
}

static void note_cut(FlowWanStream *wan_stream, double uncrossed)
{
    const FlowStage *stage = wan_stream->importer->stages;
    double room = stage->room * wan_stream->importer->unit->members;

    wan_stream->cut_at = stage->entered - uncrossed;
    wan_stream->max_entered = stage->entered + MAX(0, room - stage->level - stage->offline_level);
}

void flow_wan_add_undeliverable(FlowWanLink *wan_link, double tuples, double due_s, double now_s)
{
    if (wan_link->undeliverable == 0) {
        wan_link->undeliverable_since_s = now_s;
        wan_link->undeliverable_due_s = MIN(due_s, now_s);
    }
    wan_link->undeliverable += tuples;
}

double flow_wan_credits(const FlowStage *stage)
{
    FOR_EACH (FlowLink, feed, stage->feeds) {
        if (feed->wan_stream != NULL && feed->wan_stream->wan_link->cut) {
            double left = feed->wan_stream->max_entered - stage->entered;

            return left > ROUNDING ? left : 0;
        }
    }
    return INFINITY;
}

FlowWanStream *flow_wan_stream_open(FlowVertex *exporter, FlowVertex *importer)
{
    FlowEngine *engine = exporter->job->engine;
    FlowWanStream *wan_stream = g_new(FlowWanStream, 1);

    *wan_stream =
        (FlowWanStream){importer, .wan_link = wan_link_between(engine, exporter->job->site->number,
                                                               importer->job->site->number)};
    note_cut(wan_stream, 0);
    g_ptr_array_add(engine->wan_streams, wan_stream);
    return wan_stream;
}

void flow_wan_stream_close(FlowWanStream *wan_stream)
{
    FlowStage *stage = wan_stream->importer->stages;
    FlowWanLink *wan_link = wan_stream->wan_link;

    if (wan_link->cut && stage->level > 0) {
        double share =
            (stage->entered - wan_stream->cut_at) / (stage->level + stage->offline_level);
        double undeliverable = flow_stage_remove(stage, CLAMP(share, 0, 1));

        stage->entered -= undeliverable;
        flow_wan_add_undeliverable(wan_link, undeliverable, stage->due.oldest_s,
                                   ns_to_seconds(stage->head->job->engine->now_ns));
        while (stage->marks->len > stage->first_mark + 1 &&
               g_array_index(stage->marks, FlowMark, stage->marks->len - 2).position >=
                   stage->entered)
            stage->marks->len--;
    }
    g_ptr_array_remove(stage->head->job->engine->wan_streams, wan_stream);
}

double flow_wan_reachable(const FlowStage *stage)
{
    FOR_EACH (FlowLink, feed, stage->feeds) {
        if (feed->wan_stream == NULL || !feed->wan_stream->wan_link->cut)
            continue;

        double left = feed->wan_stream->cut_at - (stage->entered - stage->level);
        return left > ROUNDING ? left : 0;
    }
    return INFINITY;
}

double flow_wan_delay_s(const FlowLink *link)
{
    const FlowWanLink *wan_link = link->wan_stream->wan_link;
    double bytes_per_s = wan_link->limit.capacity;

    return wan_link->latency_s + (bytes_per_s > 0 ? link->use.stage->sent_bytes / bytes_per_s : 0);
}

/* NULL if there is none. */
static FlowWanStream *stream_of(const FlowEngine *engine, const OrcaCommand *connection)
{
    FOR_EACH (FlowWanStream, wan_stream, engine->wan_streams) {
        const FlowJob *job = wan_stream->importer->job;

        if (wan_stream->wan_link->to == connection->other_site &&
            job->site->jobs->pdata[connection->other_job] == job &&
            wan_stream->importer == &job->vertices[connection->other_vertex])
            return wan_stream;
    }
    return NULL;
}

static FlowWanLink *shaper_of(FlowEngine *engine, uint32_t from, WanShaper shaper)
{
    FOR_EACH (FlowWanLink, known, engine->wan_links) {
        if (known->from == from && known->shaper.grantee == shaper.grantee &&
            known->shaper.bytes_per_s == shaper.bytes_per_s)
            return known;
    }

    FlowWanLink *added = g_new(FlowWanLink, 1);
    *added =
        (FlowWanLink){from, ORCA_NO_INDEX, .limit.capacity = shaper.bytes_per_s, .shaper = shaper};
    g_ptr_array_add(engine->wan_links, added);
    return added;
}

void flow_join_wan(SimEngine *engine, const OrcaCommand *connection, G_GNUC_UNUSED Wan *wan,
                   WanShaper shaper)
{
    FlowWanStream *wan_stream = stream_of((FlowEngine *)engine, connection);

    if (wan_stream == NULL || shaper.bytes_per_s == 0)
        return;
    flow_region_touch(wan_stream->importer->job->region);
    wan_stream->shaper = shaper_of((FlowEngine *)engine, connection->site, shaper);
}

double flow_share_link(SimEngine *engine, WanRoute route, double share)
{
    FlowWanLink *wan_link = wan_link_between((FlowEngine *)engine, route.from, route.to);
    double capacity = wan_link->bytes_per_s * share;
    gboolean changes = fabs(capacity - wan_link->limit.capacity) > SHARE_TOLERANCE * capacity;

    FOR_EACH (FlowWanStream, wan_stream, ((FlowEngine *)engine)->wan_streams) {
        if (wan_stream->wan_link == wan_link && capacity > 0)
            (changes ? flow_region_touch : flow_region_refresh)(wan_stream->importer->job->region);
    }
    if (changes)
        wan_link->limit.capacity = capacity;

    double carried = wan_link->carried;
    wan_link->carried = 0;
    return carried;
}

/* Where a link or a shaper is what holds the receiver's queue back, the queue has not crossed. */
static double queued_before(const FlowWanStream *wan_stream, const FlowWanLink *bottleneck)
{
    const FlowStage *stage = wan_stream->importer->stages;

    flow_region_refresh(wan_stream->importer->job->region);
    return bottleneck != NULL && stage->tightest != NULL &&
                   stage->tightest->limit == &bottleneck->limit
               ? stage->level
               : 0;
}

static double uncrossed(const FlowWanStream *wan_stream)
{
    return queued_before(wan_stream, wan_stream->shaper) +
           queued_before(wan_stream, wan_stream->wan_link);
}

WanTraffic flow_take_traffic(SimEngine *engine, const OrcaCommand *connection)
{
    FlowWanStream *wan_stream = stream_of((FlowEngine *)engine, connection);

    if (wan_stream == NULL)
        return (WanTraffic){0};

    gboolean closes = connection->kind == ORCA_COMMAND_DISCONNECT;
    double held = closes ? queued_before(wan_stream, wan_stream->shaper) : uncrossed(wan_stream);
    double crossed = wan_stream->tuples - held;

    /* What a shaper holds when its bridge closes never crosses. */
    flow_region_touch(wan_stream->importer->job->region);
    if (closes && held > 0)
        ((FlowEngine *)engine)->stats->books.lost +=
            flow_stage_remove(wan_stream->importer->stages, 1);
    if (crossed < 1)
        return (WanTraffic){0};

    WanTraffic traffic = {(uint64_t)crossed, (uint64_t)llround(wan_stream->bytes * floor(crossed) /
                                                               wan_stream->tuples)};
    wan_stream->tuples -= (double)traffic.tuples;
    wan_stream->bytes -= (double)traffic.bytes;
    return traffic;
}

double flow_wan_take_undeliverable(FlowEngine *engine, FlowWanLink *wan_link)
{
    double now_s = ns_to_seconds(engine->now_ns);
    double tuples = wan_link->undeliverable;
    double ages_s[] = {wan_link->undeliverable_since_s - wan_link->undeliverable_due_s,
                       now_s - wan_link->undeliverable_due_s};

    if (tuples > 0)
        flow_stats_wait(
            engine->stats,
            (FlowSpan){wan_link->undeliverable_since_s, now_s - wan_link->undeliverable_since_s},
            ages_s, FALSE);
    wan_link->undeliverable = 0;
    return tuples;
}

void flow_set_cut(SimEngine *engine, uint32_t from, uint32_t to, gboolean cut)
{
    FlowWanLink *wan_link = wan_link_between((FlowEngine *)engine, from, to);

    FOR_EACH (FlowWanStream, wan_stream, ((FlowEngine *)engine)->wan_streams) {
        if (wan_stream->wan_link != wan_link || wan_link->cut == cut)
            continue;

        double held = uncrossed(wan_stream);
        double in_flight = cut ? wan_stream->importer->stages->sent * wan_link->latency_s : 0;
        double now_s = ns_to_seconds(((FlowEngine *)engine)->now_ns);

        flow_region_touch(wan_stream->importer->job->region);
        note_cut(wan_stream, held);

        /* Too few to count, but they grow old. */
        if (in_flight >= 0.5)
            flow_wan_add_undeliverable(wan_link, G_MINDOUBLE, now_s, now_s);
    }
    wan_link->cut = cut;
    if (!cut)
        ((FlowEngine *)engine)->stats->books.lost +=
            flow_wan_take_undeliverable((FlowEngine *)engine, wan_link);
}
