/* Integrates a region's levels, counters and books over time, at their present rates. */
#include "sim/flow/integrate.h"

#include <math.h>

#include "sim/flow/alignment.h"
#include "sim/flow/credits.h"
#include "sim/flow/deliveries.h"
#include "sim/flow/demands.h"
#include "sim/flow/due_times.h"
#include "sim/flow/panes.h"
#include "sim/flow/partitions.h"
#include "sim/flow/queues.h"
#include "sim/flow/wan.h"
#include "sim/flow/warnings.h"

/* A level this close to its goal, as a share of the way there, has reached it. */
#define ARRIVAL_TOLERANCE 1e-9

/* The level at which a queue that grows or shrinks changes its own rate or its senders'; NAN if
 * there is none. */
static double goal_of(double level, double growth, double room)
{
    const double over_full = 1 + 1e-9;

    if (growth < 0)
        return level > room * over_full ? room : 0;
    if (growth == 0 || room == INFINITY)
        return NAN;

    /* A full queue grows only if its rates were not found exactly. */
    return level * over_full < room ? room : level * 1.1;
}

static double time_to_goal_s(double level, double growth, double room)
{
    return growth != 0 ? (goal_of(level, growth, room) - level) / growth : NAN;
}

/* The queue of a dead replica that is still sent to or, after the last replica, that of the key
 * groups without an owner. NULL if it is neither, or gets nothing. */
static FlowQueue *spending_queue(const FlowStage *stage, uint32_t replica)
{
    FlowVertex *head = stage->head;
    gboolean unowned = replica == head->unit->parallelism;
    FlowQueue *queue = unowned ? &head->unowned : flow_queue(head, replica);

    if (!unowned && (flow_slot(head->unit, replica)->pe || !flow_slot(head->unit, replica)->routed))
        return NULL;
    return stage->sent * queue->share > 0 ? queue : NULL;
}

static gboolean feeds_dead_replica(const FlowStage *stage)
{
    return stage->dead_share > 0 && stage->sent > 0;
}

double flow_next_change_s(const FlowRegion *region)
{
    double soonest_s = INFINITY;

    FOR_EACH (FlowStage, stage, region->stages) {
        if (stage->queued && stage->replica != ORCA_NO_INDEX) {
            soonest_s = fmin(soonest_s, time_to_goal_s(stage->level, stage->growth, stage->room));
        } else if (stage->queued) {
            FOR_EACH_VALUE (FlowWorker, worker, stage->workers)
                soonest_s =
                    fmin(soonest_s, time_to_goal_s(*worker->level, worker->growth, stage->room));
        }
        soonest_s = MIN(soonest_s, flow_credits_next_change_s(stage));
        soonest_s = fmin(soonest_s, flow_alignment_next_change_s(stage));
        if (stage->queued)
            soonest_s = fmin(soonest_s, flow_ages_next_change_s(stage));
        if (stage->sent > 0 && region->lossy && flow_wan_credits(stage) > 0)
            soonest_s = MIN(soonest_s, flow_wan_credits(stage) / stage->sent);
        if (stage->rate > 0 && region->lossy)
            soonest_s = MIN(soonest_s, flow_wan_reachable(stage) / stage->rate);
        for (uint32_t i = 0; feeds_dead_replica(stage) && i <= stage->head->unit->parallelism;
             i++) {
            const FlowQueue *queue = spending_queue(stage, i);
            if (queue != NULL)
                soonest_s = MIN(soonest_s, queue->credit / (stage->sent * queue->share));
        }
    }
    return soonest_s;
}

/* TRUE if one has none left. */
static gboolean spend_credits(FlowStage *stage, double span_s)
{
    gboolean spent = FALSE;

    for (uint32_t i = 0; span_s > 0 && i <= stage->head->unit->parallelism; i++) {
        FlowQueue *queue = spending_queue(stage, i);

        if (queue == NULL)
            continue;

        double step = stage->sent * queue->share * span_s;
        queue->credit = queue->credit <= step * (1 + ARRIVAL_TOLERANCE) ? 0 : queue->credit - step;
        spent |= queue->credit == 0;
        if (queue == &stage->head->unowned) {
            queue->level += step;
            stage->offline_level += step;
        }
    }
    return spent;
}

static void integrate_level(double *level, double growth, double room, double span_s)
{
    double goal = goal_of(*level, growth, room);
    double step = growth * span_s;

    *level = fabs(goal - *level) <= fabs(step) * (1 + ARRIVAL_TOLERANCE) ? goal : *level + step;
}

static void integrate_levels(FlowStage *stage, double span_s)
{
    if (stage->replica != ORCA_NO_INDEX) {
        integrate_level(&stage->level, stage->growth, stage->room, span_s);
        return;
    }
    FOR_EACH_VALUE (FlowWorker, worker, stage->workers)
        integrate_level(worker->level, worker->growth, stage->room, span_s);
    flow_stage_add_up(stage);
}

void flow_shed_beyond(FlowStage *stage, double room)
{
    stage->head->job->engine->stats->books.shed += MAX(0, stage->level - room);
    stage->level = MIN(stage->level, room);
}

double flow_expire(FlowVertex *source, double now_s)
{
    if (source->spec->feed->retention_ns == NEVER_NS)
        return 0;

    int64_t now_ns = llround(now_s * NS_PER_S);
    int64_t cut_ns = now_ns - source->spec->feed->retention_ns;
    double lost = 0;

    flow_arrivals_seek(&source->expired, MIN(cut_ns, source->arrivals.end_ns - 1));
    double arrived = flow_arrivals_total(&source->arrivals, now_ns);
    double kept = arrived - flow_arrivals_total(&source->expired, cut_ns);

    for (uint32_t i = 0; i < source->stage_count; i++) {
        FlowStage *stage = &source->stages[i];
        double most = flow_log_unread(stage, arrived, MAX(0, kept));

        stage->expiring = stage->level > most;
        if (stage->expiring) {
            lost += stage->level - most;
            stage->level = most;
        }
    }
    return lost;
}

static void integrate_ports(const FlowVertex *vertex, FlowTask *task, double tuples)
{
    const OrcaVertex *spec = vertex->spec;
    const double *selectivity = flow_selectivity(vertex, task);

    for (uint32_t port = 0; port < spec->input_count; port++)
        task->port_totals[port] += tuples * vertex->port_shares[port];
    for (uint32_t port = 0; port < spec->output_count; port++)
        task->port_totals[spec->input_count + port] += tuples * selectivity[port];
}

static void integrate_counters(FlowPe *pe, double span_s)
{
    for (uint32_t i = 0; i < pe->task_count; i++) {
        FlowTask *task = &pe->tasks[i];

        task->total.in += task->per_s.in * span_s;
        task->total.out += task->per_s.out * span_s;
        task->total.busy_s += task->per_s.busy_s * span_s;
        task->total.cpu_s += task->per_s.cpu_s * span_s;
        task->total.blocked_s += task->per_s.blocked_s * span_s;
        if (task->port_totals != NULL)
            integrate_ports(&pe->job->vertices[pe->samples[i].vertex], task,
                            task->per_s.in * span_s);
    }
}

gboolean flow_integrate(FlowRegion *region, double from_s, double span_s)
{
    FlowStats *stats = region->engine->stats;
    const double rounding_per_s = 1e-6;
    double expired = 0;
    gboolean rewire = FALSE;

    flow_find_ages(region, from_s, FLOW_SPAN_START);
    FOR_EACH (FlowStage, stage, region->stages) {
        FOR_EACH (FlowLink, link, stage->feeds) {
            if (link->wan_stream == NULL)
                continue;
            if (link->wan_stream->wan_link->cut && link->rate * stage->dead_share > 0) {
                double tuples = link->rate * stage->dead_share * span_s;

                flow_wan_add_undeliverable(link->wan_stream->wan_link, tuples, from_s, from_s);
                stats->books.lost -= tuples;
            }
            link->wan_stream->tuples += link->rate * span_s;
            link->wan_stream->bytes += link->rate * span_s * link->use.stage->sent_bytes;
            link->wan_stream->wan_link->carried +=
                stage->rate * span_s * link->use.stage->sent_bytes;
        }
        stage->entered += stage->sent * span_s;
        stage->unsampled += stage->inflow * span_s;
        if (stage->queued)
            integrate_levels(stage, span_s);
        if (stage->has_credits)
            flow_credits_integrate(stage, span_s);
        rewire |= flow_alignment_integrate(stage, span_s);
        if (feeds_dead_replica(stage))
            rewire |= spend_credits(stage, span_s);
        rewire |= stage->rate > 0 && region->lossy && flow_wan_reachable(stage) == 0;
    }
    FOR_EACH (FlowVertex, source, region->sources) {
        if (region->queued)
            expired += flow_expire(source, from_s + span_s);
    }
    stats->books.lost += expired;
    if (expired > 0 || region->per_s.shed + region->per_s.lost > rounding_per_s)
        flow_stats_drop(stats, (FlowSpan){from_s, span_s});
    FOR_EACH (FlowPe, pe, region->pes)
        integrate_counters(pe, span_s);
    flow_books_add(&stats->books, &region->per_s, span_s);

    flow_find_ages(region, from_s + span_s, FLOW_SPAN_END);
    flow_add_deliveries(region, (FlowSpan){from_s, span_s});
    FOR_EACH (FlowVertex, vertex, region->windowed)
        flow_panes_integrate(vertex, (FlowSpan){from_s, span_s});
    flow_check_warnings(region, span_s);
    return rewire;
}
