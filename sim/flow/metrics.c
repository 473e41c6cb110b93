/* What PEs push: the fluid counters in whole tuples, with the noise that chance would give them.
 *
 * Arrivals are ahead of their even rate, or behind it, by a drift. That drift passes through every
 * operator that keeps up, and is absorbed by the first that has a queue. */
#include "sim/flow/metrics.h"

#include <math.h>

#include "sim/flow/alignment.h"
#include "sim/flow/demands.h"
#include "sim/flow/due_times.h"
#include "sim/flow/partitions.h"
#include "sim/flow/region.h"
#include "sim/flow/windows.h"

/* What a queue has absorbed, and what chance gave one replica, fades by this at each sample, so
 * that counters stay close to the books. */
#define FADE 0.95

/* Keeps a count that should be whole from being rounded down. */
#define WHOLE 1e-3

void flow_samples_init(FlowPe *pe)
{
    const OrcaUnit *unit = &pe->job->graph->units[pe->unit];

    for (uint32_t i = 0; i < pe->task_count; i++) {
        const FlowVertex *vertex = &pe->job->vertices[unit->vertices[i]];
        OrcaSample *sample = &pe->samples[i];

        sample->vertex = unit->vertices[i];
        sample->replica = pe->replica;
        sample->sampled_ns = pe->started_ns;
        sample->values[ORCA_PARALLELISM] = vertex->unit->parallelism;
        sample->values[ORCA_LATENCY_MEAN_S] = NAN;
        sample->values[ORCA_LATENCY_P99_S] = NAN;
        if (vertex->spec->feed == NULL) {
            sample->values[ORCA_TUPLES_OFFERED] = NAN;
            sample->values[ORCA_BACKLOG] = NAN;
        }
    }
}

/* The present values of one job, `ahead_s` after its region's clock. */
typedef struct {
    int64_t now_ns;
    double ahead_s;
    DrawStream stream;
} Instant;

static double whole(double tuples)
{
    return (double)(int64_t)(tuples + WHOLE);
}

static void raise_to(double *counter, double value)
{
    *counter = MAX(*counter, value);
}

static double taken(const FlowTask *task, const Instant *instant)
{
    return task->total.in + task->per_s.in * instant->ahead_s;
}

/* Random keys give each replica more or less than its share. Returns what that adds up to. */
static double scatter_keys(const FlowVertex *vertex, Instant *instant)
{
    double sum = 0;

    for (uint32_t replica = 0; replica < vertex->unit->parallelism; replica++) {
        FlowPe *pe = flow_slot(vertex->unit, replica)->pe;
        if (pe == NULL)
            continue;

        FlowTask *task = &pe->tasks[vertex->task];
        double fresh = taken(task, instant) - task->seen_in;
        double noise = sqrt(MAX(0, fresh)) * flow_draw_normal(&instant->stream);
        task->own_drift += noise;
        sum += noise;
    }
    return sum;
}

static void read_time(const FlowVertex *vertex, const FlowTask *task, Instant *instant,
                      double drift_s, OrcaSample *sample)
{
    double *values = sample->values;
    double busy_s = task->total.busy_s + task->per_s.busy_s * instant->ahead_s + drift_s;
    double cpu_s = task->total.cpu_s + task->per_s.cpu_s * instant->ahead_s;
    double max_s = ns_to_seconds(instant->now_ns - sample->sampled_ns);

    cpu_s += vertex->wait_s > 0 ? drift_s * task->cpu_each_s / task->busy_each_s : drift_s;
    raise_to(&values[ORCA_BUSY_S], MIN(busy_s, values[ORCA_BUSY_S] + max_s));
    raise_to(&values[ORCA_CPU_S], MIN(cpu_s, values[ORCA_CPU_S] + max_s));
}

static void read_counters(const FlowVertex *vertex, FlowTask *task, gboolean queued,
                          Instant *instant, OrcaSample *sample)
{
    double *values = sample->values;
    double in = taken(task, instant);
    double out = task->total.out + task->per_s.out * instant->ahead_s;
    double wanted = vertex->drift * task->share;
    double fresh = in - task->seen_in;

    if (queued || task->seen_in == 0)
        task->own_drift = task->drift - wanted;
    else
        task->own_drift *= task->per_s.in > 0 || vertex->drift != 0 ? FADE : 0;

    double drift = wanted + task->own_drift;
    if (task->busy_each_s > 0) {
        double variance = vertex->time_variance * fresh;
        double noise =
            !queued && variance > 0 ? sqrt(variance) * flow_draw_normal(&instant->stream) : 0;
        task->busy_drift_s += (drift - task->drift + noise) * task->busy_each_s;
        read_time(vertex, task, instant, task->busy_drift_s, sample);
    }
    task->drift = drift;
    task->seen_in = in;

    raise_to(&values[ORCA_TUPLES_IN], whole(in + drift));
    raise_to(&values[ORCA_TUPLES_OUT],
             whole(out + (vertex->varies ? 0 : drift * task->out_per_in)));
    raise_to(&values[ORCA_BYTES_IN], whole(values[ORCA_TUPLES_IN] * vertex->bytes));
    raise_to(&values[ORCA_BYTES_OUT], whole(values[ORCA_TUPLES_OUT] * vertex->bytes));
    values[ORCA_BLOCKED_S] = task->total.blocked_s + task->per_s.blocked_s * instant->ahead_s;
    raise_to(&values[ORCA_FINAL_PUNCTUATIONS], vertex->finished ? vertex->spec->input_count : 0);
}

static void read_log(const FlowVertex *source, FlowStage *stage, FlowTask *task,
                     const Instant *instant, OrcaSample *sample)
{
    double ahead = stage->inflow * instant->ahead_s;
    double drift = source->drift * stage->log_share;
    double backlog = stage->level + drift - task->drift - task->absorbed;

    task->offered += stage->unsampled + ahead + drift;
    stage->unsampled = -ahead - drift;
    raise_to(&sample->values[ORCA_TUPLES_OFFERED], whole(task->offered));
    if (stage->level == 0)
        task->absorbed = drift - task->drift;
    sample->values[ORCA_BACKLOG] = whole(stage->stalled + (stage->level > 0 ? MAX(0, backlog) : 0));
}

/* A queue that chance builds is seen at one instant, where its length is about geometric. */
static double queue_length(const FlowStage *stage, uint32_t replica, const FlowTask *task,
                           double set_aside, Instant *instant)
{
    const FlowQueue *queue = flow_queue(stage->head, replica);
    double length = queue->level + queue->share * set_aside;

    if (task->mean_queue > 0.01) {
        double load = MIN(1, task->per_s.busy_s);
        double chance = draw_uniform(&instant->stream);
        if (chance < load)
            length += task->mean_queue / load * draw_exponential(&instant->stream) + chance / load;
        length = MIN(length, stage->head->spec->queue);
    }
    return whole(length);
}

static void read_latency(const FlowVertex *sink, const FlowTask *task, Instant *instant,
                         OrcaSample *sample)
{
    const FlowStage *stage = sink->main_stage;
    double push_s = ns_to_seconds(sink->job->site->platform->push_ns);
    double tuples = task->per_s.in * push_s;

    /* Results of windows come now and then, so the present rate says nothing of them. */
    if (sink->window.behind_windows && sink->window.input_period_ns == 0) {
        const FlowDeliveries *recent = &sink->recent;
        gboolean any = recent->tuples >= 0.5;

        sample->values[ORCA_LATENCY_MEAN_S] = any ? recent->latency_sum_s / recent->tuples : NAN;
        sample->values[ORCA_LATENCY_P99_S] = any ? recent->p99_s : NAN;
        return;
    }
    if (stage == NULL || (tuples < 10 && draw_uniform(&instant->stream) >= -expm1(-tuples))) {
        sample->values[ORCA_LATENCY_MEAN_S] = NAN;
        sample->values[ORCA_LATENCY_P99_S] = NAN;
        return;
    }

    const FlowAge *age = &stage->ages[FLOW_SPAN_END];
    double groups = MAX(1, flow_delay_trials(&stage->delay, task->per_s.in, push_s));
    double noise_s = sqrt(stage->delay.variance / groups) * flow_draw_normal(&instant->stream);

    noise_s = MAX(noise_s, stage->delay.floor_s - stage->delay.mean_s);
    sample->values[ORCA_LATENCY_MEAN_S] = age->mean_s + stage->delay.mean_s + noise_s;
    sample->values[ORCA_LATENCY_P99_S] =
        flow_age_p99_s(age) + flow_delay_at(&stage->delay, FLOW_SCORE_P99) + noise_s;
}

static void add_port(const FlowVertex *vertex, GArray *readings, OrcaBuiltin metric, uint32_t port,
                     double value)
{
    OrcaReading reading = {vertex->job->engine->metric_names[metric], (int32_t)port,
                           metric < ORCA_COUNTER_COUNT, value};

    g_array_append_val(readings, reading);
}

/* Each port has its share of the operator's counter, so that ports have the same noise. */
static void read_ports(const FlowVertex *vertex, FlowTask *task, const Instant *instant,
                       const OrcaSample *sample)
{
    const OrcaVertex *spec = vertex->spec;
    const double *selectivity = flow_selectivity(vertex, task);
    double ahead = task->per_s.in * instant->ahead_s + task->drift;
    double *shown = task->port_totals + spec->input_count + spec->output_count;

    for (uint32_t port = 0; spec->input_count > 1 && port < spec->input_count; port++) {
        double share = vertex->port_shares[port];
        raise_to(&shown[port], whole(task->port_totals[port] + ahead * share));
        add_port(vertex, task->readings, ORCA_TUPLES_IN, port, shown[port]);
        add_port(vertex, task->readings, ORCA_BYTES_IN, port, whole(shown[port] * vertex->bytes));
        add_port(vertex, task->readings, ORCA_QUEUE_SIZE, port,
                 whole(sample->values[ORCA_QUEUE_SIZE] * share));
    }
    for (uint32_t port = 0; spec->output_count > 1 && port < spec->output_count; port++) {
        uint32_t at = spec->input_count + port;
        raise_to(&shown[at], whole(task->port_totals[at] + ahead * selectivity[port]));
        add_port(vertex, task->readings, ORCA_TUPLES_OUT, port, shown[at]);
        add_port(vertex, task->readings, ORCA_BYTES_OUT, port, whole(shown[at] * vertex->bytes));
    }
}

static void read_own(const FlowVertex *vertex, FlowTask *task, const Instant *instant,
                     OrcaSample *sample)
{
    g_array_set_size(task->readings, 0);
    if (task->port_totals != NULL)
        read_ports(vertex, task, instant, sample);
    if (task->model != NULL && flow_model_has_metrics(task->model)) {
        if (vertex->window.panes == NULL)
            flow_model_ask(task->model, flow_model_rate(vertex, task),
                           sample->values[ORCA_TUPLES_IN]);
        flow_model_read(task->model, task->readings);
    }
    sample->reading_count = task->readings->len;
    sample->readings = (OrcaReading *)(void *)task->readings->data;
}

/* Returns the drift of what its replicas have taken. */
static double sample_vertex(const FlowVertex *vertex, Instant *instant)
{
    const OrcaVertex *spec = vertex->spec;
    gboolean random_keys = spec->keyed && vertex->keys.kind != KEYS_SERIAL &&
                           vertex->unit->parallelism > 1 && vertex->stage_count > 0;
    double noise = random_keys ? scatter_keys(vertex, instant) : 0;
    double set_aside = vertex->stage_count > 0 ? flow_alignment_tuples(vertex->stages) : 0;
    double drift = 0;

    for (uint32_t replica = 0; replica < vertex->unit->parallelism; replica++) {
        FlowPe *pe = flow_slot(vertex->unit, replica)->pe;
        if (pe == NULL)
            continue;

        FlowTask *task = &pe->tasks[vertex->task];
        OrcaSample *sample = &pe->samples[vertex->task];
        FlowStage *stage = flow_stage_of(vertex, replica);

        task->own_drift -= noise * task->share;
        read_counters(vertex, task, stage != NULL && (stage->queued || stage->rate < stage->inflow),
                      instant, sample);
        if (spec->feed != NULL)
            read_log(vertex, stage, task, instant, sample);
        else if (stage != NULL)
            sample->values[ORCA_QUEUE_SIZE] =
                queue_length(stage, replica, task, set_aside, instant);
        if (spec->kind->role == ORCA_ROLE_SINK)
            read_latency(vertex, task, instant, sample);
        if (task->readings != NULL)
            read_own(vertex, task, instant, sample);
        sample->sampled_ns = instant->now_ns;
        drift += task->drift;
    }
    return vertex->varies ? 0 : drift;
}

static void pass_on(const FlowVertex *vertex, double drift)
{
    FlowJob *job = vertex->job;
    const OrcaEdge *edges = &job->graph->edges[vertex->spec->first_edge];

    for (uint32_t i = 0; i < vertex->spec->edge_count; i++)
        job->vertices[edges[i].to].drift += drift * vertex->selectivity[edges[i].from_port];
    if (vertex->connections == NULL)
        return;
    FOR_EACH_VALUE (FlowConnection, connection, vertex->connections)
        connection->importer->drift += drift;
}

void flow_sample_job(FlowJob *job)
{
    FlowRegion *region = job->region;
    Instant instant = {.now_ns = job->engine->now_ns};

    if (job->sampled_ns == instant.now_ns)
        return;
    job->sampled_ns = instant.now_ns;
    if (region->queued || region->stale || region->windowed->len > 0 ||
        region->wake_ns <= instant.now_ns)
        flow_region_refresh(region);
    instant.ahead_s = ns_to_seconds(instant.now_ns - region->clock_ns);
    instant.stream = draw_fork(job->noise, (uint64_t)instant.now_ns);

    for (uint32_t index = 0; index < job->graph->vertex_count; index++) {
        FlowVertex *vertex = &job->vertices[index];

        if (vertex->spec->feed != NULL) {
            vertex->drift =
                flow_arrivals_scatter(&vertex->arrivals, &vertex->scatter, instant.now_ns);
            flow_log_show_stalls(vertex);
        }
        pass_on(vertex, sample_vertex(vertex, &instant));
        vertex->drift = 0;
        vertex->recent = (FlowDeliveries){0};
    }
}
