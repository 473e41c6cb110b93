/* Solves a region: rates, the crowding of cores and services, and operators' models, until they
 * agree. Then it works out what follows for queues, replicas and the books. */
#include "sim/flow/solve.h"

#include <math.h>

#include "sim/flow/barriers.h"
#include "sim/flow/credits.h"
#include "sim/flow/delay.h"
#include "sim/flow/demands.h"
#include "sim/flow/due_times.h"
#include "sim/flow/example_tuples.h"
#include "sim/flow/integrate.h"
#include "sim/flow/panes.h"
#include "sim/flow/queues.h"
#include "sim/flow/rates.h"
#include "sim/flow/region.h"

#define MAX_ROUNDS 300
#define STRETCH_TOLERANCE 1e-5

/* A neighbour is solved again only for a larger change than this, so that changes die out. */
#define NEIGHBOUR_TOLERANCE 5e-4

static gboolean differ(double a, double b, double tolerance)
{
    return fabs(a - b) > tolerance * MIN(a, b);
}

static void find_activity(const FlowRegion *region)
{
    FOR_EACH (FlowPool, pool, region->pools) {
        FOR_EACH (FlowClaim, claim, pool->claims) {
            if (claim->job->region == region)
                claim->active = 0;
        }
    }
    FOR_EACH (FlowStage, stage, region->stages) {
        FOR_EACH_VALUE (FlowPart, part, stage->parts) {
            FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
                FlowTask *task = flow_task(worker, part);
                double rate = worker->rate * part->visits;

                worker->lane->active += rate * task->cpu_each_s * worker->lane->stretch;
                if (task->service->pool != NULL)
                    task->service->active += rate * part->vertex->wait_s * task->service->stretch;
            }
        }
    }
}

static void move_stretches(const FlowRegion *region, FlowPool *pool)
{
    double move = 0;

    FOR_EACH (FlowClaim, claim, pool->claims)
        move += claim->job->region == region ? claim->fair - claim->stretch : 0;

    double share = flow_damping(&pool->damping, move);
    FOR_EACH (FlowClaim, claim, pool->claims) {
        if (claim->job->region == region)
            claim->stretch += share * (claim->fair - claim->stretch);
    }
}

/* TRUE if a stretch of this region has changed. */
static gboolean share_pools(const FlowRegion *region)
{
    gboolean changed = FALSE;

    FOR_EACH (FlowPool, pool, region->pools) {
        flow_pool_find_stretches(pool);
        FOR_EACH (FlowClaim, claim, pool->claims) {
            if (claim->job->region == region)
                changed |= differ(claim->fair, claim->stretch, STRETCH_TOLERANCE);
        }
    }
    if (!changed)
        return FALSE;

    FOR_EACH (FlowPool, pool, region->pools)
        move_stretches(region, pool);
    return TRUE;
}

static void notify_neighbours(const FlowRegion *region)
{
    FOR_EACH (FlowPool, pool, region->pools) {
        FOR_EACH (FlowClaim, claim, pool->claims) {
            if (claim->job->region != region &&
                differ(claim->fair, claim->stretch, NEIGHBOUR_TOLERANCE))
                flow_region_invalidate(claim->job->region);
        }
    }
    FOR_EACH (FlowLimit, limit, region->limits) {
        FOR_EACH (FlowUse, use, limit->uses) {
            FlowRegion *owner = use->stage->head->job->region;
            if (owner != region && differ(MIN(use->demand, flow_limit_fair_rate(use)),
                                          MIN(use->demand, use->allowed), NEIGHBOUR_TOLERANCE))
                flow_region_invalidate(owner);
        }
    }
}

static void find_task_rates(const FlowRegion *region)
{
    FOR_EACH (FlowPe, pe, region->pes) {
        for (uint32_t i = 0; i < pe->task_count; i++)
            pe->tasks[i].per_s.in = 0;
    }
    FOR_EACH (FlowStage, stage, region->stages) {
        FOR_EACH_VALUE (FlowPart, part, stage->parts) {
            FOR_EACH_VALUE (FlowWorker, worker, stage->workers)
                flow_task(worker, part)->per_s.in += worker->rate * part->visits;
        }
    }
}

static void settle_rates(FlowRegion *region)
{
    FOR_EACH (FlowPool, pool, region->pools)
        pool->damping = (FlowDamping){0};
    for (int round = 0;; round++) {
        flow_find_rates(region);
        find_task_rates(region);
        if (round == MAX_ROUNDS)
            return;

        gboolean crowding = FALSE;
        if (region->pools->len > 0) {
            find_activity(region);
            crowding = share_pools(region);
        }
        if (flow_query_models(region, FALSE))
            flow_find_visits(region);
        else if (!crowding)
            return;
        flow_find_demands(region);
    }
}

/* A source that drops keeps nothing while it is down or held back, and a queue's worth while it is
 * only busy. */
static double room_of(const FlowStage *source)
{
    gboolean busy = source->workers->len > 0 &&
                    (source->tightest == NULL ||
                     source->tightest == g_array_index(source->workers, FlowWorker, 0).lane_use);

    return busy ? source->head->spec->queue : 0;
}

static void shed_overflow(FlowRegion *region, FlowStage *stage)
{
    if (stage->growth < 0)
        return;
    stage->room = room_of(stage);
    flow_shed_beyond(stage, stage->room);
    if (stage->level == stage->room) {
        region->per_s.shed += stage->growth;
        stage->growth = 0;
    }
}

/* A source that drops has no backlog while it is blocked, but one tuple waits in its outbox. */
static void note_blocking(FlowRegion *region, FlowStage *source)
{
    gboolean blocked = source->workers->len > 0 && source->tightest != NULL && source->rate == 0 &&
                       source->inflow > 0;

    if (blocked && !source->is_blocked)
        source->blocked_since_s = region->clock_s;
    source->is_blocked = blocked;
    region->queued |= blocked;
}

static void find_growth(FlowRegion *region, FlowStage *stage)
{
    const OrcaFeed *feed = stage->head->spec->feed;

    flow_stage_find_growth(stage);
    if (feed != NULL && feed->drops)
        shed_overflow(region, stage);
    if (feed != NULL && feed->drops)
        note_blocking(region, stage);
    if (feed != NULL)
        stage->queued = stage->level > 0 || stage->growth > 0;
    region->queued |= stage->queued || stage->set_aside->len > 0;

    flow_books_add(&region->per_s, &stage->each, stage->rate);
    region->per_s.lost += stage->sent * (1 - stage->head->unowned.share) - stage->inflow;
    FOR_EACH (FlowLink, link, stage->links) {
        if (link->lossy)
            region->per_s.shed += stage->rate * link->use.amount - link->rate;
    }
}

/* The blocked time of a thread goes to the operator whose output waits, and to those before it. */
static void charge_blocking(const FlowStage *stage)
{
    FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
        if (worker->is_blocked && *worker->level + worker->growth > 0)
            worker->pe->tasks[stage->head->task].per_s.blocked_s = 1;
    }
    if (stage->tightest == NULL || stage->rate < stage->bound || stage->inflow + stage->level == 0)
        return;

    const FlowPart *blocked = NULL;
    FOR_EACH_VALUE (FlowOutlet, outlet, stage->outlets) {
        gboolean on_link = stage->tightest->limit->capacity > 0 && blocked == NULL;
        if (outlet->link != NULL && (&outlet->link->use == stage->tightest || on_link))
            blocked = &g_array_index(stage->parts, FlowPart, outlet->part);
    }
    if (blocked == NULL)
        return;

    FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
        double busy = worker->rate * worker->serve_s;
        if (worker->lane_use != NULL && stage->tightest->limit == worker->lane_use->limit)
            continue;
        FOR_EACH_VALUE (FlowPart, part, stage->parts) {
            if (part <= blocked && worker->rate < flow_worker_demand(stage, worker))
                flow_task(worker, part)->per_s.blocked_s = MAX(0, 1 - busy);
        }
    }
}

static void find_port_shares(FlowJob *job)
{
    const OrcaGraph *graph = job->graph;

    for (uint32_t index = 0; index < graph->vertex_count; index++) {
        FlowVertex *vertex = &job->vertices[index];
        for (uint32_t port = 0; port < vertex->spec->input_count; port++)
            vertex->port_shares[port] = 0;
    }
    for (uint32_t index = 0; index < graph->edge_count; index++) {
        const OrcaEdge *edge = &graph->edges[index];
        const FlowVertex *from = &job->vertices[edge->from];
        job->vertices[edge->to].port_shares[edge->to_port] +=
            from->rate * from->selectivity[edge->from_port];
    }
    for (uint32_t index = 0; index < graph->vertex_count; index++) {
        FlowVertex *vertex = &job->vertices[index];
        uint32_t ports = vertex->spec->input_count;
        double sum = 0;

        for (uint32_t port = 0; port < ports; port++)
            sum += vertex->port_shares[port];
        for (uint32_t port = 0; port < ports; port++)
            vertex->port_shares[port] = sum > 0 ? vertex->port_shares[port] / sum : 1.0 / ports;
    }
}

static void find_counter_rates(const FlowRegion *region)
{
    FOR_EACH (FlowJob, job, region->jobs) {
        for (uint32_t index = 0; index < job->graph->vertex_count; index++)
            job->vertices[index].rate = 0;
    }
    FOR_EACH (FlowPe, pe, region->pes) {
        for (uint32_t i = 0; i < pe->task_count; i++) {
            FlowTask *task = &pe->tasks[i];
            task->per_s.out = task->per_s.in * task->out_per_in;
            task->per_s.busy_s = task->per_s.in * task->busy_each_s;
            task->per_s.cpu_s = task->per_s.in * task->cpu_each_s;
            task->per_s.blocked_s = 0;
            pe->job->vertices[pe->samples[i].vertex].rate += task->per_s.in;
        }
    }
    FOR_EACH (FlowJob, job, region->jobs) {
        find_port_shares(job);
        flow_examples_warn(job);
    }
}

static void find_main_stages(const FlowRegion *region)
{
    FOR_EACH (FlowStage, stage, region->stages) {
        if (stage->each.delivered == 0)
            continue;
        FOR_EACH_VALUE (FlowPart, part, stage->parts) {
            const FlowStage *main = part->vertex->main_stage;
            if (main == NULL || stage->rate > main->rate)
                part->vertex->main_stage = stage;
        }
    }
}

static void solve_rates(FlowRegion *region)
{
    FOR_EACH (FlowStage, stage, region->stages)
        flow_credits_prepare(stage);
    settle_rates(region);
    notify_neighbours(region);
    find_counter_rates(region);

    region->per_s = (FlowBooks){0};
    region->queued = FALSE;
    FOR_EACH (FlowStage, stage, region->stages) {
        find_growth(region, stage);
        flow_credits_find_growth(stage);
        charge_blocking(stage);
    }
    FOR_EACH (FlowVertex, vertex, region->windowed)
        region->queued |= vertex->window.is_closing;
}

/* TRUE if results begin or cease to go out. */
static gboolean close_windows(FlowRegion *region)
{
    gboolean changed = FALSE;

    if (region->windowed->len > 0)
        flow_find_ages(region, region->clock_s, FLOW_SPAN_START);
    FOR_EACH (FlowVertex, vertex, region->windowed)
        changed |= flow_panes_close(vertex, region->clock_s);
    return changed;
}

void flow_solve(FlowRegion *region)
{
    solve_rates(region);
    while (close_windows(region)) {
        flow_query_models(region, FALSE);
        flow_find_visits(region);
        flow_find_demands(region);
        solve_rates(region);
    }
    find_main_stages(region);
    flow_barriers_notice(region);
    if (region->queued)
        flow_find_ages(region, region->clock_s, FLOW_SPAN_START);
    region->change_in_s = flow_next_change_s(region);
    FOR_EACH (FlowVertex, vertex, region->windowed)
        region->change_in_s =
            MIN(region->change_in_s, flow_panes_next_change_s(vertex, region->clock_s));
    flow_estimate_delays(region);
}
