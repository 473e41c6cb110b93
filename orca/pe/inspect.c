/* Looks into a lane: its metrics, and the tuples that it holds. */
#include <math.h>

#include "orca/pe/state.h"

void orca_gauge_roll(LatencyGauge *gauge, int64_t now_ns, int64_t push_ns)
{
    if (now_ns < gauge->end_ns)
        return;
    if (now_ns - gauge->end_ns >= push_ns)
        orca_histogram_reset(&gauge->current);
    gauge->mean_s = orca_histogram_mean_s(&gauge->current);
    gauge->p99_s = orca_histogram_quantile_s(&gauge->current, 0.99);
    orca_histogram_reset(&gauge->current);
    gauge->end_ns = push_ns > 0 ? (now_ns / push_ns + 1) * push_ns : NEVER_NS;
}

static void add_reading(Instance *instance, const OrcaReading *reading)
{
    if (instance->readings == NULL)
        instance->readings = g_array_new(FALSE, FALSE, sizeof(OrcaReading));
    g_array_append_vals(instance->readings, reading, 1);
}

static void add_port_reading(Instance *instance, OrcaBuiltin builtin, uint32_t port, uint64_t value)
{
    add_reading(instance,
                &(OrcaReading){g_intern_static_string(orca_builtin_names[builtin]), (int32_t)port,
                               builtin < ORCA_COUNTER_COUNT, (double)value});
}

static uint32_t queued_on_port(const Instance *instance, uint32_t port)
{
    uint32_t count = instance->restored_inlets != NULL ? instance->restored_inlets[port].held : 0;

    FOR_EACH (const InputGate, gate, instance->gates) {
        for (guint replica = 0; gate->port == port && replica < gate->inlets->len; replica++)
            if (gate->inlets->pdata[replica] != NULL)
                count += ((const Inlet *)gate->inlets->pdata[replica])->held;
    }
    return count;
}

static void sample_ports(Instance *instance, double *values)
{
    uint32_t input_count = instance->vertex->input_count;

    for (uint32_t port = 0; port < input_count; port++) {
        const Traffic *traffic = &instance->inputs[port];

        values[ORCA_TUPLES_IN] += (double)traffic->tuples;
        values[ORCA_BYTES_IN] += (double)traffic->bytes;
        if (input_count > 1) {
            add_port_reading(instance, ORCA_TUPLES_IN, port, traffic->tuples);
            add_port_reading(instance, ORCA_BYTES_IN, port, traffic->bytes);
            add_port_reading(instance, ORCA_QUEUE_SIZE, port, queued_on_port(instance, port));
        }
    }

    for (uint32_t port = 0; port < instance->output_count; port++) {
        const Traffic *traffic = &instance->outputs[port].traffic;

        values[ORCA_TUPLES_OUT] += (double)traffic->tuples;
        values[ORCA_BYTES_OUT] += (double)traffic->bytes;
        if (instance->output_count > 1) {
            add_port_reading(instance, ORCA_TUPLES_OUT, port, traffic->tuples);
            add_port_reading(instance, ORCA_BYTES_OUT, port, traffic->bytes);
        }
    }
}

static uint64_t count_in_hand(const Instance *instance)
{
    const OrcaLane *lane = instance->lane;
    uint64_t count = 0;

    for (uint32_t i = 0; i < lane->delivery_count; i++)
        count += lane->deliveries[i].sink == instance ? 1 : 0;
    FOR_EACH_OUTLET (outlet, instance)
        count += outlet->outbox.count;
    return count;
}

static void sample_instance(Instance *instance, int64_t now_ns, OrcaSample *sample)
{
    const OrcaLaneConfig *config = &instance->lane->config;
    int64_t blocking_ns = instance->blockers > 0 ? now_ns - instance->blocked_since_ns : 0;
    double *values = sample->values;

    *sample =
        (OrcaSample){.vertex = instance->index, .replica = config->replica, .sampled_ns = now_ns};
    sample->in_hand = (double)count_in_hand(instance);
    if (instance->is_sink)
        orca_gauge_roll(&instance->gauge, now_ns, config->push_ns);
    values[ORCA_TUPLES_OFFERED] = NAN;
    values[ORCA_BACKLOG] = NAN;
    values[ORCA_BLOCKED_S] = ns_to_seconds(instance->blocked_ns + blocking_ns);
    values[ORCA_FINAL_PUNCTUATIONS] =
        instance->finished ? MAX(1, instance->vertex->input_count) : 0;
    values[ORCA_QUEUE_SIZE] = instance->queue.count + instance->aligning.count;
    values[ORCA_PARALLELISM] = config->parallelism;
    values[ORCA_LATENCY_MEAN_S] = instance->gauge.mean_s;
    values[ORCA_LATENCY_P99_S] = instance->gauge.p99_s;

    if (instance->readings != NULL)
        g_array_set_size(instance->readings, 0);
    sample_ports(instance, values);
    for (guint i = 0; instance->metrics != NULL && i < instance->metrics->len; i++) {
        const Metric *metric = instance->metrics->pdata[i];

        if (isfinite(metric->value))
            add_reading(instance, &(OrcaReading){metric->name, -1, metric->type == ORCA_COUNTER,
                                                 metric->value});
    }
    if (instance->readings != NULL) {
        sample->reading_count = instance->readings->len;
        sample->readings = (OrcaReading *)instance->readings->data;
    }
}

uint32_t orca_lane_sample(OrcaLane *lane, int64_t now_ns, OrcaSample **samples)
{
    if (lane->samples == NULL)
        lane->samples = g_new(OrcaSample, lane->count);
    for (uint32_t i = 0; i < lane->count; i++)
        sample_instance(&lane->instances[i], now_ns, &lane->samples[i]);
    *samples = lane->samples;
    return lane->count;
}

uint64_t orca_lane_pending(const OrcaLane *lane)
{
    uint64_t count = lane->delivery_count - lane->written_count;

    FOR_EACH_IN (const Instance, instance, lane->instances, lane->count) {
        count += instance->queue.count + instance->aligning.count;
        FOR_EACH_OUTLET (outlet, instance)
            count += outlet->outbox.count;
    }
    return count;
}

uint64_t orca_lane_sink_tuples(const OrcaLane *lane)
{
    uint64_t count = 0;

    FOR_EACH_IN (const Instance, instance, lane->instances, lane->count) {
        for (uint32_t port = 0; instance->is_sink && port < instance->vertex->input_count; port++)
            count += instance->inputs[port].tuples;
    }
    return count;
}

static int64_t oldest_queued(const Fifo *queue, int64_t oldest_ns)
{
    const Queued *queued = (const Queued *)queue->head;

    for (uint32_t i = 0; i < queue->count; i++, queued = queued_after(queued))
        oldest_ns = MIN(oldest_ns, queued->tuple.due_ns);
    return oldest_ns;
}

static int64_t oldest_in(const Instance *instance)
{
    int64_t oldest_ns =
        oldest_queued(&instance->queue, oldest_queued(&instance->aligning, NEVER_NS));

    FOR_EACH_OUTLET (outlet, instance) {
        const OrcaTuple *tuple = (const OrcaTuple *)outlet->outbox.head;

        for (uint32_t i = 0; i < outlet->outbox.count; i++, tuple = tuple_after(tuple))
            oldest_ns = MIN(oldest_ns, tuple->due_ns);
    }
    return oldest_ns;
}

int64_t orca_lane_oldest_ns(const OrcaLane *lane)
{
    int64_t oldest_ns = NEVER_NS;

    for (uint32_t i = 0; i < lane->delivery_count; i++)
        oldest_ns = MIN(oldest_ns, lane->deliveries[i].due_ns);
    for (uint32_t i = 0; i < lane->count; i++) {
        int64_t own_ns = oldest_in(&lane->instances[i]);

        oldest_ns = MIN(oldest_ns, own_ns);
    }
    return oldest_ns;
}
