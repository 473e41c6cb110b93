/* What one tuple leads to, and what it costs: selectivities, service times and capacities. */
#include <math.h>

#include "sim/flow/state.h"

#define ANSWER_TOLERANCE 1e-7

static FlowCell *running_cell(const FlowVertex *vertex, uint32_t replica)
{
    FlowPe *pe = flow_seat(vertex->unit, replica)->pe;

    return pe != NULL ? &pe->cells[vertex->cell] : NULL;
}

const OrcaFlow *flow_consult_model(FlowCell *cell)
{
    return flow_model_ask(cell->model, cell->per_s.in, cell->total.in);
}

static gboolean update(double *value, double to)
{
    if (fabs(to - *value) <= ANSWER_TOLERANCE * to)
        return FALSE;
    *value = to;
    return TRUE;
}

static const OrcaFlow *answer_of(const FlowCell *cell)
{
    return flow_model_answer(cell->model);
}

/* The mean answer of its replicas. It keeps the last one while none runs. */
static gboolean consult_vertex(FlowVertex *vertex)
{
    uint32_t parallelism = vertex->unit->parallelism;
    double weights = 0;
    double shed = 0;
    double delay_s = 0;

    vertex->varies = FALSE;
    for (uint32_t replica = 0; replica < parallelism; replica++) {
        FlowCell *cell = running_cell(vertex, replica);
        if (cell == NULL)
            continue;
        vertex->varies |= flow_consult_model(cell)->aggregates;
        if (flow_model_failure(cell->model) != NULL)
            flow_refuse(vertex->job->engine, vertex->spec, "failed in the flow engine (%s)",
                        flow_model_failure(cell->model));
        weights += cell->share;
        shed += cell->share * answer_of(cell)->shed_share;
        delay_s += cell->share * answer_of(cell)->delay_s;
    }
    if (weights == 0)
        return FALSE;

    gboolean changed = update(&vertex->shed_share, shed / weights);
    vertex->delay_s = delay_s / weights;
    for (uint32_t port = 0; port < vertex->spec->output_count; port++) {
        double sum = 0;
        for (uint32_t replica = 0; replica < parallelism; replica++) {
            const FlowCell *cell = running_cell(vertex, replica);
            sum += cell != NULL ? cell->share * answer_of(cell)->selectivity[port] : 0;
        }
        changed |= update(&vertex->selectivity[port], sum / weights);
    }
    return changed;
}

gboolean flow_consult_models(FlowRegion *region, gboolean all)
{
    gboolean changed = FALSE;

    if (!all && !region->varies)
        return FALSE;
    region->varies = FALSE;
    FLOW_EACH_POINTER(FlowJob, job, region->jobs)
    {
        for (uint32_t index = 0; index < job->graph->vertex_count; index++) {
            FlowVertex *vertex = &job->vertices[index];
            if (vertex->varies || (all && flow_kind_has_model(vertex->spec->kind)))
                changed |= consult_vertex(vertex);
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
static void enter_part(FlowStage *stage, const FlowPart *part, double heard, double copies)
{
    const FlowVertex *vertex = part->vertex;
    double kept = 1 - vertex->shed_share;
    double passed = vertex->varies ? 0 : MIN(heard, kept);

    stage->each.shed += part->visits * vertex->shed_share;
    if (vertex->spec->kind->role == ORCA_ROLE_SINK) {
        stage->each.delivered += part->visits * kept;
    } else {
        stage->each.filtered += part->visits * (kept - passed);
        stage->each.created += part->visits * (copies - passed);
    }
}

static void weigh_stage(FlowStage *stage)
{
    const OrcaPlatform *platform = stage->head->job->site->platform;
    FlowPart *parts = &g_array_index(stage->parts, FlowPart, 0);
    guint next = 0;

    stage->each = (FlowBooks){0};
    FLOW_EACH(FlowPart, part, stage->parts)
    *part = (FlowPart){.vertex = part->vertex, .visits = part == parts};
    FLOW_EACH_POINTER(FlowLink, link, stage->links)
    link->use.amount = 0;
    parts->crossing_s = stage->receives ? platform->receive_cost_ns / NS_PER_S : 0;

    for (guint index = 0; index < stage->parts->len; index++) {
        FlowPart *part = &parts[index];
        uint32_t last_port = ORCA_NO_INDEX;
        double heard = 0;
        double copies = 0;

        for (; next < stage->outlets->len; next++) {
            const FlowOutlet *outlet = &g_array_index(stage->outlets, FlowOutlet, next);
            if (outlet->part != index)
                break;

            double gain = part->vertex->selectivity[outlet->port];
            *(outlet->link != NULL ? &outlet->link->use.amount : &parts[outlet->to_part].visits) +=
                part->visits * gain;
            part->crossing_s += outlet->crosses ? gain * platform->send_cost_ns / NS_PER_S : 0;
            heard += outlet->port != last_port ? gain : 0;
            copies += gain;
            last_port = outlet->port;
        }
        enter_part(stage, part, heard, copies);
    }
}

void flow_weigh(FlowRegion *region)
{
    FLOW_EACH_POINTER(FlowStage, stage, region->stages)
    {
        weigh_stage(stage);
        FLOW_EACH(FlowPart, part, stage->parts)
        {
            const FlowVertex *vertex = part->vertex;
            FLOW_EACH(FlowWorker, worker, stage->workers)
            {
                FlowCell *cell = flow_cell(worker, part);
                cell->out_per_in =
                    sum_of(cell->model != NULL ? answer_of(cell)->selectivity : vertex->selectivity,
                           vertex->spec->output_count);
            }
        }
    }
}

static void price_worker(const FlowStage *stage, FlowWorker *worker)
{
    const FlowJob *job = worker->pe->job;
    const FlowHost *host = worker->pe->host;
    double factor =
        host->slowdown / host->speed *
        costs_cold_factor(job->site->platform, job->engine->now_ns - worker->pe->started_ns);
    double others = stage->head->unit->parallelism - 1;

    worker->serve_s = 0;
    FLOW_EACH(FlowPart, part, stage->parts)
    {
        const FlowVertex *vertex = part->vertex;
        FlowCell *cell = flow_cell(worker, part);

        cell->cpu_each_s =
            factor * (vertex->cost_s * (1 + vertex->spec->contention * others) + part->crossing_s);
        cell->busy_each_s =
            cell->cpu_each_s * worker->lane->stretch + vertex->wait_s * cell->service.stretch;
        worker->serve_s += part->visits * cell->busy_each_s;
    }
}

/* A credit goes round: to the receiver with a tuple, through its service, and back. */
static double credit_trip_s(const FlowStage *stage)
{
    double remote = 0;

    FLOW_EACH_POINTER(FlowLink, link, stage->feeds)
    remote += link->remote / stage->feeds->len;
    return remote > 1 - 1e-9 ? 2 * ns_to_seconds(stage->head->job->site->platform->latency_ns) : 0;
}

static void clear_use(FlowUse *use)
{
    if (use != NULL)
        use->amount = use->weight = 0;
}

static void price_uses(const FlowStage *stage)
{
    double sent = 0;

    FLOW_EACH_POINTER(FlowLink, link, stage->links)
    sent += link->crossing == NULL ? link->use.amount : 0;
    FLOW_EACH_POINTER(FlowLink, feed, stage->feeds)
    {
        if (feed->line_use != NULL)
            feed->line_use->amount = feed->line_use->weight = MAX(feed->use.stage->head->bytes, 1);
    }
    FLOW_EACH(FlowWorker, worker, stage->workers)
    clear_use(worker->link_use);
    FLOW_EACH(FlowWorker, worker, stage->workers)
    {
        if (worker->link_use != NULL) {
            worker->link_use->amount += worker->share * worker->remote * sent * stage->head->bytes;
            worker->link_use->weight++;
        }
        /* A thread takes from its queues in turn, so they get equal numbers of tuples. */
        if (worker->lane_use != NULL) {
            worker->lane_use->amount = worker->share * worker->serve_s;
            worker->lane_use->weight = MAX(worker->serve_s, 1 / FLOW_TOP_RATE_PER_S);
        }
    }
}

void flow_price(FlowRegion *region)
{
    FLOW_EACH_POINTER(FlowStage, stage, region->stages)
    {
        double trip_s = credit_trip_s(stage) / stage->head->spec->queue;
        double slowest_s = 1 / FLOW_TOP_RATE_PER_S;

        FLOW_EACH(FlowWorker, worker, stage->workers)
        {
            price_worker(stage, worker);
            slowest_s = MAX(slowest_s, worker->share * MAX(worker->serve_s, trip_s));
            if ((worker->pe->hung || worker->pe->snapshots > 0) && worker->share > 0)
                slowest_s = INFINITY;
        }
        FLOW_EACH_POINTER(FlowLink, feed, stage->feeds)
        {
            if (feed->crossing != NULL && feed->crossing->line->cut)
                slowest_s = INFINITY;
        }
        stage->capacity = stage->top_share > 0 && stage->workers->len > 0 ? 1 / slowest_s : 0;
        if (region->limits->len > 0)
            price_uses(stage);
    }
}
