/* Estimates the latency that rates alone do not show: service, the network, and the short queues
 * that chance builds below capacity. Each replica is a G/G/1 queue (Kingman's formula, with the
 * correction of Kraemer and Langenbach-Belz for smooth arrivals). */
#include "sim/flow/delay.h"

#include <math.h>

#include "sim/flow/engine.h"
#include "sim/flow/wan.h"

/* Closer to capacity than this, no queue reaches its steady state within a run. */
#define TOP_LOAD 0.9999

/* Below this, a queue reaches it soon. */
#define HIGH_LOAD 0.9

/* Sums of weighted delays, whose mean and variance are those of the mixture. */
typedef struct {
    double weight;
    double floor_s;
    double mean_s;
    double square;
    double memory_s;
} Mixture;

static void mix_in(Mixture *mixture, FlowDelay delay, double weight)
{
    mixture->weight += weight;
    mixture->floor_s += weight * delay.floor_s;
    mixture->mean_s += weight * delay.mean_s;
    mixture->memory_s += weight * delay.memory_s;
    mixture->square += weight * (delay.variance + delay.mean_s * delay.mean_s);
}

static FlowDelay mixed(const Mixture *mixture)
{
    if (mixture->weight == 0)
        return (FlowDelay){0};

    double scale = 1 / mixture->weight;
    double mean_s = mixture->mean_s * scale;
    return (FlowDelay){mixture->floor_s * scale, mean_s,
                       MAX(0, mixture->square * scale - mean_s * mean_s),
                       mixture->memory_s * scale};
}

static FlowDelay service_of(const FlowStage *stage, const FlowWorker *worker)
{
    FlowDelay service = {.mean_s = worker->serve_s};

    FOR_EACH_VALUE (FlowPart, part, stage->parts) {
        const FlowVertex *vertex = part->vertex;
        const FlowTask *task = flow_task(worker, part);
        double cpu_s = task->cpu_each_s * worker->lane->stretch;
        double wait_s = task->busy_each_s - cpu_s;
        double skipped = part->visits < 1 ? 1 - part->visits : 0;

        service.variance += part->visits * (cpu_s * cpu_s * vertex->cost_variance +
                                            wait_s * wait_s * vertex->wait_variance +
                                            task->busy_each_s * task->busy_each_s * skipped);
        service.floor_s += part->visits * ((vertex->cost_variance == 0 ? cpu_s : 0) +
                                           (vertex->wait_variance == 0 ? wait_s : 0));
    }
    return service;
}

/* Each burstiness is a squared coefficient of variation. */
static double mean_wait_s(double load, double serve_s, double arrivals, double service)
{
    double wait_s = load / (1 - load) * (arrivals + service) / 2 * serve_s;

    if (arrivals >= 1 || wait_s == 0)
        return wait_s;
    return wait_s * exp(-2 * (1 - load) * (1 - arrivals) * (1 - arrivals) /
                        (3 * load * (arrivals + service)));
}

static double burstiness_at(const FlowStage *stage, const FlowWorker *worker, double whole)
{
    const FlowVertex *head = stage->head;
    double share = worker->pe->tasks[head->task].share;

    return share * whole + (head->spec->keyed && head->keys.kind != KEYS_SERIAL ? 1 - share : 0);
}

/* Close to capacity, the load changes before the steady state. A queue is then a reflected random
 * walk from the time that the load began, and this is its mean length until the next change. */
static double longest_walk(const FlowStage *stage, const FlowWorker *worker, double variance)
{
    const FlowRegion *region = stage->head->job->region;
    double left_s = ns_to_seconds(region->engine->plan->setup->duration_ns) - region->clock_s;

    FOR_EACH (FlowVertex, source, region->sources)
        left_s = MIN(left_s, ns_to_seconds(source->arrivals.end_ns) - region->clock_s);

    double first = worker->rate * (region->clock_s - stage->loaded_since_s);
    double last = first + MAX(1, worker->rate * MIN(left_s, region->change_in_s));
    return 2.0 / 3 * sqrt(2 / G_PI * variance) * (last * sqrt(last) - first * sqrt(first)) /
           (last - first);
}

static gboolean keeps_up(const FlowWorker *worker)
{
    return *worker->level == 0 && worker->growth == 0;
}

/* With the other queues that its thread takes from. */
static double thread_load(const FlowStage *stage, const FlowWorker *worker)
{
    const FlowPe *pe = worker->pe;
    double load = 0;

    for (uint32_t i = 0; i < pe->task_count; i++) {
        if (pe->job->graph->vertices[pe->samples[i].vertex].lane == stage->head->spec->lane)
            load += pe->tasks[i].per_s.busy_s;
    }
    return load;
}

/* Adds the wait to a worker's service, and returns the burstiness of what leaves it. */
static double add_wait(const FlowStage *stage, const FlowWorker *worker, double whole,
                       FlowDelay *delay)
{
    double serve_s = worker->serve_s;
    double load = MIN(worker->rate * serve_s, TOP_LOAD);
    double service = delay->variance / (serve_s * serve_s);
    FlowTask *task = &worker->pe->tasks[stage->head->task];

    if (load > 0 && keeps_up(worker)) {
        double arrivals = burstiness_at(stage, worker, whole);
        double shared = worker->lane_use != NULL ? thread_load(stage, worker) : load;
        double wait_s = mean_wait_s(shared < TOP_LOAD ? shared : load, serve_s, arrivals, service);

        if (MAX(load, shared) > HIGH_LOAD)
            wait_s = fmin(wait_s, serve_s * longest_walk(stage, worker, arrivals + service));
        if (stage->replica == ORCA_NO_INDEX)
            wait_s = MIN(wait_s, serve_s * stage->head->spec->queue / 2);
        delay->mean_s += wait_s;
        delay->variance += wait_s * wait_s * (2 / load - 1);
        delay->memory_s = wait_s / (1 - load) / stage->workers->len;
        task->mean_queue = wait_s * worker->rate;
    }

    double own = 1 + (service - 1) / sqrt(stage->workers->len);
    return load * load * own + (1 - load * load) * whole;
}

static gboolean is_like(const FlowWorker *worker, const FlowWorker *other)
{
    return worker->share == other->share && worker->serve_s == other->serve_s &&
           worker->rate == other->rate && keeps_up(worker) == keeps_up(other);
}

static FlowDelay own_delay(FlowStage *stage, double burstiness)
{
    Mixture mixture = {0};
    FlowDelay delay = {0};
    const FlowWorker *last = NULL;
    double leaving = burstiness;

    stage->burstiness = 0;
    FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
        FlowTask *task = &worker->pe->tasks[stage->head->task];

        if (last != NULL && is_like(worker, last)) {
            task->mean_queue = last->pe->tasks[stage->head->task].mean_queue;
        } else {
            task->mean_queue = 0;
            delay = service_of(stage, worker);
            leaving =
                worker->serve_s > 0 ? add_wait(stage, worker, burstiness, &delay) : burstiness;
        }
        last = worker;
        mix_in(&mixture, delay, worker->share);
        stage->burstiness += worker->share * leaving;
    }
    return mixed(&mixture);
}

/* The delay of what reaches a stage, and how bursty that is. */
static FlowDelay delay_before(const FlowStage *stage, double *burstiness)
{
    const OrcaPlatform *platform = stage->head->job->site->platform;
    Mixture mixture = {0};
    double sum = 0;

    FOR_EACH (FlowLink, link, stage->feeds) {
        const FlowStage *from = link->use.stage;
        FlowDelay delay = from->delay;
        double hop_s = ns_to_seconds(platform->latency_ns);

        if (platform->bandwidth_bytes_per_s > 0)
            hop_s += from->sent_bytes / platform->bandwidth_bytes_per_s;
        hop_s = link->wan_stream != NULL ? flow_wan_delay_s(link) : hop_s * link->remote;
        delay.floor_s += hop_s;
        delay.mean_s += hop_s;
        mix_in(&mixture, delay, link->rate);
        sum += link->rate * from->burstiness * link->use.amount;
    }

    if (stage->head->spec->feed != NULL)
        *burstiness = stage->head->spec->feed->even ? 0 : 1;
    else
        *burstiness = mixture.weight > 0 ? sum / mixture.weight : 1;
    return mixed(&mixture);
}

/* The results of a window come all at once, and so wait for each other at the slowest stage. */
static void add_burst_wait(FlowStage *stage, FlowDelay *delay)
{
    const double long_s = 1;
    double before_s = 0;

    FOR_EACH (FlowLink, link, stage->feeds)
        before_s = MAX(before_s, link->use.stage->burst_s);
    stage->burst_s = before_s;
    FOR_EACH_VALUE (FlowWorker, worker, stage->workers) {
        double burst_s = 0;

        FOR_EACH_VALUE (FlowPart, part, stage->parts)
            burst_s += flow_task(worker, part)->per_s.in * flow_task(worker, part)->busy_each_s *
                       ns_to_seconds(part->vertex->window.input_period_ns);
        stage->burst_s = MAX(stage->burst_s, stage->level > 0 ? 0 : burst_s);
    }
    delay->mean_s += (stage->burst_s - before_s) / 2;
    delay->variance += (stage->burst_s * stage->burst_s - before_s * before_s) / 12;
    if (stage->burst_s > MAX(before_s, long_s))
        flow_warn(stage->head->job->engine, "flow_bursts",
                  "'%s' takes over a second for the results of one window, which come all at once. "
                  "The flow engine spreads them, so use the tuple engine for queues and latencies.",
                  stage->head->spec->name);
}

static void follow_load(FlowStage *stage, double now_s)
{
    gboolean is_loaded = FALSE;

    FOR_EACH_VALUE (FlowWorker, worker, stage->workers)
        is_loaded |= keeps_up(worker) &&
                     (worker->lane_use != NULL ? thread_load(stage, worker)
                                               : worker->rate * worker->serve_s) > HIGH_LOAD;
    if (!stage->is_loaded)
        stage->loaded_since_s = now_s;
    stage->is_loaded = is_loaded;
}

void flow_estimate_delays(FlowRegion *region)
{
    FOR_EACH (FlowStage, stage, region->stages) {
        double burstiness = 1;
        FlowDelay before = delay_before(stage, &burstiness);

        follow_load(stage, region->clock_s);

        FlowDelay own = own_delay(stage, burstiness);
        double held_s = 0;

        add_burst_wait(stage, &own);
        FOR_EACH_VALUE (FlowPart, part, stage->parts) {
            held_s += part->vertex->delay_s;

            /* The time that a window's results take is in their ages. */
            if (part->vertex->window.gain > 0) {
                own = (FlowDelay){0};
                stage->burstiness = 0;
            }
        }
        stage->delay = (FlowDelay){
            .floor_s = before.floor_s + own.floor_s + held_s,
            .mean_s = before.mean_s + own.mean_s + held_s,
            .variance = before.variance + own.variance,
            .memory_s = MAX(before.memory_s, own.memory_s),
        };
    }
}
