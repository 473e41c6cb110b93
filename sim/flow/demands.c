/* Service demands: what one tuple leads to and costs, as selectivities, service times and
 * capacities. */
#include "sim/flow/demands.h"

#include <math.h>

#include "sim/flow/alignment.h"
#include "sim/flow/credit_windows.h"
#include "sim/flow/engine.h"
#include "sim/flow/wan.h"
#include "sim/flow/windows.h"

#define ANSWER_TOLERANCE 1e-7

static FlowTask *running_task(const FlowVertex *vertex, uint32_t replica)
{
    FlowPe *pe = flow_slot(vertex->unit, replica)->pe;

    return pe != NULL ? &pe->tasks[vertex->task] : NULL;
}

const OrcaFlow *flow_query_model(const FlowVertex *vertex, FlowTask *task)
{
    return flow_model_ask(task->model, flow_model_rate(vertex, task),
                          vertex->window.panes != NULL ? task->in_closed_windows : task->total.in);
}

static gboolean update(double *value, double to)
{
    if (fabs(to - *value) <= ANSWER_TOLERANCE * to)
        return FALSE;
    *value = to;
    return TRUE;
}

static const OrcaFlow *answer_of(const FlowTask *task)
{
    return flow_model_answer(task->model);
}

const double *flow_selectivity(const FlowVertex *vertex, const FlowTask *task)
{
    return task->model != NULL && vertex->window.panes == NULL ? answer_of(task)->selectivity
                                                               : vertex->selectivity;
}

static void check_model(const FlowVertex *vertex, const FlowTask *task)
{
    if (flow_model_failure(task->model) != NULL)
        flow_refuse(vertex->job->engine, vertex->spec, "failed in the flow engine (%s)",
                    flow_model_failure(task->model));
}

double flow_query_results(FlowVertex *vertex)
{
    double results = 0;

    for (uint32_t replica = 0; replica < vertex->unit->parallelism; replica++) {
        FlowTask *task = running_task(vertex, replica);

        if (task != NULL) {
            results += task->share * flow_query_model(vertex, task)->selectivity[0];
            check_model(vertex, task);
            task->in_closed_windows +=
                flow_model_rate(vertex, task) * ns_to_seconds(vertex->window.period_ns);
            flow_query_model(vertex, task);
        }
    }
    return results;
}

static gboolean follow_panes(FlowVertex *vertex)
{
    gboolean changed = vertex->selectivity[0] != vertex->window.gain;

    vertex->varies = TRUE;
    vertex->selectivity[0] = vertex->window.gain;
    return changed;
}

/* The mean answer of its replicas. The last answer stands while none runs. */
static gboolean query_vertex(FlowVertex *vertex)
{
    uint32_t parallelism = vertex->unit->parallelism;
    double weights = 0;
    double shed = 0;
    double delay_s = 0;

    if (vertex->window.panes != NULL)
        return follow_panes(vertex);
    vertex->varies = FALSE;
    for (uint32_t replica = 0; replica < parallelism; replica++) {
        FlowTask *task = running_task(vertex, replica);
        if (task == NULL)
            continue;
        vertex->varies |= flow_query_model(vertex, task)->aggregates;
        check_model(vertex, task);
        weights += task->share;
        shed += task->share * answer_of(task)->shed_share;
        delay_s += task->share * answer_of(task)->delay_s;
    }
    if (weights == 0)
        return FALSE;

    gboolean changed = update(&vertex->shed_share, shed / weights);
    double input_period_s = ns_to_seconds(vertex->window.input_period_ns);

    /* Behind other windows, due time moves on only when those give results. */
    vertex->delay_s = delay_s / weights;
    if (vertex->window.period_ns > 0 && input_period_s > 0)
        vertex->delay_s = (floor(vertex->delay_s / input_period_s) + 1) * input_period_s;
    for (uint32_t port = 0; port < vertex->spec->output_count; port++) {
        double sum = 0;
        for (uint32_t replica = 0; replica < parallelism; replica++) {
            const FlowTask *task = running_task(vertex, replica);
            sum += task != NULL ? task->share * answer_of(task)->selectivity[port] : 0;
        }
        changed |= update(&vertex->selectivity[port], sum / weights);
    }
    return changed;
}

gboolean flow_query_models(FlowRegion *region, gboolean all)
{
    gboolean changed = FALSE;

    if (!all && !region->varies)
        return FALSE;
    if (!all)
        flow_windows_find_rates(region);
    region->varies = FALSE;
    FOR_EACH (FlowJob, job, region->jobs) {
        for (uint32_t index = 0; index < job->graph->vertex_count; index++) {
            FlowVertex *vertex = &job->vertices[index];
            if (vertex->varies || (all && flow_kind_has_model(vertex->spec->kind)))
                changed |= query_vertex(vertex);
            region->varies |= vertex->varies;
        }
    }
    return changed;
}

static double sum_of(const double *values, uint32_t count)
{
    double sum = 0;

    for (uint32_t i = 0; i < count; i++)
        sum += values[i];
    return sum;
}

/* A tuple that leads to nothing is filtered, and each that it leads to beyond one is created. */
static void account_part(FlowStage *stage, const FlowPart *part, double connected, double copies)
{
    const FlowVertex *vertex = part->vertex;
    double kept = 1 - vertex->shed_share;
    double passed = vertex->varies ? 0 : MIN(connected, kept);

    stage->each.shed += part->visits * vertex->shed_share;
    if (vertex->spec->kind->role == ORCA_ROLE_SINK) {
        stage->each.delivered += part->visits * kept;
    } else {
        stage->each.filtered += part->visits * (kept - passed);
        stage->each.created += part->visits * (copies - passed);
    }
}

static void find_visits(FlowStage *stage)
{
    const OrcaPlatform *platform = stage->head->job->site->platform;
    FlowPart *parts = &g_array_index(stage->parts, FlowPart, 0);
    guint next = 0;

    stage->each = (FlowBooks){0};
    FOR_EACH_VALUE (FlowPart, part, stage->parts)
        *part = (FlowPart){.vertex = part->vertex, .visits = part == parts};
    FOR_EACH (FlowLink, link, stage->links)
        link->use.amount = 0;
    parts->transport_s = stage->receives ? platform->receive_cost_ns / NS_PER_S : 0;

    for (guint index = 0; index < stage->parts->len; index++) {
        FlowPart *part = &parts[index];
        uint32_t last_port = ORCA_NO_INDEX;
        double connected = 0;
        double copies = 0;

        for (; next < stage->outlets->len; next++) {
            const FlowOutlet *outlet = &g_array_index(stage->outlets, FlowOutlet, next);
            if (outlet->part != index)
                break;

            double gain = part->vertex->selectivity[outlet->port];
            *(outlet->link != NULL ? &outlet->link->use.amount : &parts[outlet->to_part].visits) +=
                part->visits * gain;
            part->transport_s += outlet->crosses ? gain * platform->send_cost_ns / NS_PER_S : 0;
            connected += outlet->port != last_port ? gain : 0;
            copies += gain;
            last_port = outlet->port;
        }
        account_part(stage, part, connected, copies);
    }
}

void flow_find_visits(FlowRegion *region)
{
    FOR_EACH (FlowStage, stage, region->stages) {
        find_visits(stage);
        flow_credits_find_windows(stage);
        flow_alignment_block(stage);
        FOR_EACH_VALUE (FlowPart, part, stage->parts) {
            const FlowVertex *vertex = part->vertex;
            FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
                FlowTask *task = flow_task(worker, part);
                task->out_per_in =
                    sum_of(flow_selectivity(vertex, task), vertex->spec->output_count);
            }
        }
    }
}

static void find_worker_demand(const FlowStage *stage, FlowWorker *worker)
{
    const FlowJob *job = worker->pe->job;
    const FlowHost *host = worker->pe->host;
    double factor =
        host->slowdown / host->speed *
        costs_cold_factor(job->site->platform, job->engine->now_ns - worker->pe->started_ns);
    double others = MAX(stage->head->unit->members, 1) - 1;

    worker->serve_s = 0;
    FOR_EACH_VALUE (FlowPart, part, stage->parts) {
        const FlowVertex *vertex = part->vertex;
        FlowTask *task = flow_task(worker, part);

        task->cpu_each_s =
            factor * (vertex->cost_s * (1 + vertex->spec->contention * others) + part->transport_s);
        task->busy_each_s =
            task->cpu_each_s * worker->lane->stretch + vertex->wait_s * task->service->stretch;
        worker->serve_s += part->visits * task->busy_each_s;
    }
}

static void clear_use(FlowUse *use)
{
    if (use != NULL)
        use->amount = use->weight = 0;
}

static void find_use_demands(const FlowStage *stage)
{
    double sent = 0;

    FOR_EACH (FlowLink, link, stage->links)
        sent += link->wan_stream == NULL ? link->use.amount : 0;
    FOR_EACH (FlowLink, feed, stage->feeds) {
        double bytes = MAX(feed->use.stage->sent_bytes, 1);

        if (feed->wan_use != NULL)
            feed->wan_use->amount = feed->wan_use->weight = bytes;
        if (feed->shaper_use != NULL)
            feed->shaper_use->amount = feed->shaper_use->weight = bytes;
    }
    FOR_EACH_VALUE (FlowWorker, worker, stage->workers)
        clear_use(worker->link_use);
    FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
        if (worker->link_use != NULL) {
            worker->link_use->amount += worker->share * worker->remote * sent * stage->sent_bytes;
            worker->link_use->weight++;
        }
        /* A thread takes from its queues in turn, so they get equal numbers of tuples. */
        if (worker->lane_use != NULL) {
            worker->lane_use->amount = worker->share * worker->serve_s;
            worker->lane_use->weight = MAX(worker->serve_s, 1 / FLOW_TOP_RATE_PER_S);
        }
    }
}

void flow_find_demands(FlowRegion *region)
{
    FOR_EACH (FlowStage, stage, region->stages) {
        /* A credit goes round: to the receiver with a tuple, and back. */
        double trip_s =
            2 * ns_to_seconds(stage->head->job->site->platform->latency_ns) / stage->room;
        gboolean cut_off = flow_wan_reachable(stage) == 0;

        stage->capacity = 0;
        FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
            find_worker_demand(stage, worker);
            worker->capacity = cut_off || worker->pe->hung || worker->pe->retiring ||
                                       worker->pe->paused || worker->pe->snapshots > 0 ||
                                       worker->is_blocked
                                   ? 0
                                   : 1 / MAX(MAX(worker->serve_s, worker->is_remote ? trip_s : 0),
                                             1 / FLOW_TOP_RATE_PER_S);
            stage->capacity += worker->capacity;
        }
        if (region->limits->len > 0)
            find_use_demands(stage);
    }
}
