/* The latencies of what reaches sinks in a span of time. */
#include "sim/flow/deliveries.h"

/* A stream is not followed further back once it is less than this share of what is delivered. */
#define MIN_SHARE 0.005

/* More replicas than this are taken together. */
#define MAX_REPLICAS 16

typedef struct {
    FlowStats *stats;
    FlowSpan span;
    const FlowDelay *delay;
    double min_per_s;
} Delivery;

static gboolean is_mixed(const FlowStage *stage)
{
    const FlowAge *ages = stage->ages;

    return ages[0].oldest_s > ages[0].newest_s || ages[1].oldest_s > ages[1].newest_s;
}

static gboolean closes_circle(const FlowStage *stage)
{
    FOR_EACH (FlowLink, link, stage->feeds) {
        if (stage->head->spec->imports != NULL && link->use.stage->order >= stage->order)
            return TRUE;
    }
    return FALSE;
}

/* Streams that have merged keep their own ages, as far back as the last queue of each. */
static void add_by_origin(const Delivery *delivery, const FlowStage *stage, double per_s)
{
    if (!is_mixed(stage) || per_s < delivery->min_per_s || closes_circle(stage) ||
        (stage->queued ? stage->workers->len > MAX_REPLICAS || stage->rate == 0
                       : stage->sent == 0)) {
        flow_stats_add_latencies(delivery->stats, delivery->span, per_s, stage->ages,
                                 delivery->delay);
    } else if (stage->queued) {
        FOR_EACH_VALUE (FlowWorker, worker, stage->workers)
            flow_stats_add_latencies(delivery->stats, delivery->span,
                                     per_s * worker->rate / stage->rate, worker->ages,
                                     delivery->delay);
    } else {
        FOR_EACH (FlowLink, link, stage->feeds) {
            if (link->rate > 0)
                add_by_origin(delivery, link->use.stage, per_s * link->rate / stage->sent);
        }
    }
}

static void add_recent(FlowDeliveries *recent, const FlowStage *stage, double tuples)
{
    const FlowAge *ages = stage->ages;

    recent->tuples += tuples;
    recent->latency_sum_s += tuples * ((ages[0].mean_s + ages[1].mean_s) / 2 + stage->delay.mean_s);
    recent->p99_s = MAX(recent->p99_s, MAX(flow_age_p99_s(&ages[0]), flow_age_p99_s(&ages[1])) +
                                           flow_delay_at(&stage->delay, FLOW_SCORE_P99));
}

void flow_add_deliveries(const FlowRegion *region, FlowSpan span)
{
    FlowStats *stats = region->engine->stats;

    FOR_EACH (FlowStage, stage, region->stages) {
        double per_s = stage->rate * stage->each.delivered;

        if (per_s == 0)
            continue;
        add_by_origin(&(Delivery){stats, span, &stage->delay, per_s * MIN_SHARE}, stage, per_s);
        flow_stats_deliver(stats, span, per_s, stage->ages, &stage->delay);
        FOR_EACH_VALUE (FlowPart, part, stage->parts) {
            if (part->vertex->window.behind_windows)
                add_recent(&part->vertex->recent, stage,
                           stage->rate * part->visits * span.length_s);
        }
    }
    if (region->queued || region->broken)
        flow_stats_wait(stats, span, region->oldest_s, region->broken);
}
