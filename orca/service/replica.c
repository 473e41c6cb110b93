/* Keeps rates right across restarts, rescales and missed samples. */
#include "orca/service/replica.h"

#include "base/each.h"

static gboolean is_latency(int builtin)
{
    return builtin == ORCA_LATENCY_MEAN_S || builtin == ORCA_LATENCY_P99_S;
}

/* Counters, queue size and backlog: they are zero for a replica that does not exist. */
static gboolean is_amount(int builtin)
{
    return builtin <= ORCA_BACKLOG;
}

static Meter meter_from(int64_t since_ns, gboolean zero)
{
    return (Meter){.value = zero ? 0 : NAN, .at_ns = since_ns, .before_ns = -1};
}

static inline void meter_set(Meter *meter, double value, int64_t at_ns)
{
    if (!isnan(value))
        *meter = (Meter){value, at_ns, meter->value, meter->at_ns};
}

/* A new replica counted nothing up to the operator's last sample. */
static void grow(ReplicaSet *set, uint32_t count)
{
    set->items = g_renew(Replica, set->items, count);
    for (; set->count < count; set->count++) {
        Replica *replica = &set->items[set->count];
        *replica = (Replica){.sampled_ns = set->clock_ns, .previous_ns = -1};
        for (int i = 0; i < ORCA_BUILTIN_COUNT; i++)
            replica->meters[i] = meter_from(set->clock_ns, is_amount(i));
    }
}

/* Readings nearly always come in the same order, so `hint` spares the search. */
static OwnMeter *own_meter(Replica *replica, const OrcaReading *reading, uint32_t hint)
{
    for (uint32_t i = 0; i < replica->own_count; i++) {
        OwnMeter *own = &replica->own[(hint + i) % replica->own_count];
        if (own->name == reading->name && own->port == reading->port)
            return own;
    }
    replica->own = g_renew(OwnMeter, replica->own, replica->own_count + 1);
    replica->own[replica->own_count] =
        (OwnMeter){reading->name, reading->port, reading->counter,
                   meter_from(replica->sampled_ns, reading->counter)};
    return &replica->own[replica->own_count++];
}

__attribute__((always_inline)) static inline void
advance(Replica *replica, const OrcaSample *sample, int64_t at_ns, gboolean removed)
{
    /* The first rate of one that was pending does not reach back over that time. */
    for (int i = 0; replica->absent && i < ORCA_COUNTER_COUNT; i++) {
        if (replica->meters[i].before_ns < 0)
            replica->meters[i].at_ns = at_ns;
    }
#pragma GCC unroll 16
    for (int i = 0; i < ORCA_BUILTIN_COUNT; i++) {
        double value = sample->values[i];
        if (i >= ORCA_COUNTER_COUNT && removed)
            value = is_amount(i) && !isnan(value) ? 0 : NAN;
        meter_set(&replica->meters[i], value, at_ns);
    }
    for (uint32_t i = 0; i < sample->reading_count; i++) {
        const OrcaReading *reading = &sample->readings[i];
        if (reading->counter || !removed)
            meter_set(&own_meter(replica, reading, i)->meter, reading->value, at_ns);
    }
    replica->previous_ns = replica->sampled_ns;
    replica->sampled_ns = at_ns;
    replica->started_ns = sample->started_ns;
    replica->fresh = TRUE;
}

/* A sample from before a rescale covers another share of the keys and partitions. It stands if its
 * replica ran on. */
static gboolean is_usable(const OrcaSample *sample, const ReplicaSet *set, int64_t oldest_ns)
{
    double then = sample->values[ORCA_PARALLELISM];

    return sample->sampled_ns >= MAX(oldest_ns, 0) &&
           (set->rebalances || isnan(then) || then == set->parallelism);
}

void orca_replicas_take(ReplicaSet *set, const OrcaVertexSamples *samples, int64_t oldest_ns,
                        gboolean (*running)(const void *data, uint32_t replica), const void *data)
{
    set->parallelism = samples->parallelism;
    if (set->count < MAX(samples->count, samples->parallelism))
        grow(set, MAX(samples->count, samples->parallelism));

    for (uint32_t i = 0; i < set->parallelism; i++) {
        Replica *replica = &set->items[i];
        const OrcaSample *sample = i < samples->count ? &samples->samples[i] : NULL;
        replica->pushed_ns = MAX(replica->pushed_ns, sample != NULL ? sample->sampled_ns : 0);
        replica->absent = set->rebalances && !running(data, i);
        if (replica->absent || sample == NULL || !is_usable(sample, set, oldest_ns)) {
            replica->fresh = FALSE;
        } else if (sample->sampled_ns > replica->sampled_ns) {
            advance(replica, sample, sample->sampled_ns, FALSE);
            set->clock_ns = MAX(set->clock_ns, sample->sampled_ns);
        } else {
            replica->fresh &= sample->sampled_ns == replica->sampled_ns && running(data, i);
        }
    }

    for (uint32_t i = 0; i < samples->count; i++) {
        if (replica_is_away(set, i) && set->clock_ns > set->items[i].sampled_ns)
            advance(&set->items[i], &samples->samples[i], set->clock_ns, TRUE);
    }
}

void orca_replicas_clear(ReplicaSet *set)
{
    for (uint32_t i = 0; i < set->count; i++)
        g_free(set->items[i].own);
    g_free(set->items);
    *set = (ReplicaSet){0};
}

gboolean orca_replicas_have_metric(const ReplicaSet *set, const char *name)
{
    FOR_EACH_IN (const Replica, replica, set->items, set->count) {
        FOR_EACH_IN (const OwnMeter, own, replica->own, replica->own_count) {
            if (g_str_equal(own->name, name))
                return TRUE;
        }
    }
    return FALSE;
}

static const Meter *find_meter(const Replica *replica, const MetricKey *key, gboolean *counter)
{
    if (key->builtin >= 0 && key->port < 0) {
        *counter = key->builtin < ORCA_COUNTER_COUNT;
        return &replica->meters[key->builtin];
    }
    for (uint32_t i = 0; i < replica->own_count; i++) {
        const OwnMeter *own = &replica->own[i];
        if (own->port == key->port && own->meter.before_ns >= 0 &&
            g_str_equal(own->name, key->name)) {
            *counter = own->counter;
            return &own->meter;
        }
    }
    return NULL;
}

static void add_latency(Total *total, const Replica *replica, const Meter *meter, int builtin)
{
    if (builtin == ORCA_LATENCY_P99_S) {
        total->value = MAX(total->value, meter->value);
        return;
    }

    double weight = meter_rate(replica, &replica->meters[ORCA_TUPLES_IN], TRUE);
    weight = weight > 0 ? weight : G_MINFLOAT;
    total->value += weight * meter->value;
    total->weight += weight;
}

static inline void add_replica(Total *total, const Replica *replica, gboolean removed,
                               const MetricKey *key)
{
    gboolean counter = FALSE;
    const Meter *meter = find_meter(replica, key, &counter);

    /* A gauge may have nothing to say, as a sink that took no tuple has no latency. */
    if (!total_admits(total, replica, meter, removed,
                      !counter && (key->builtin < 0 || is_latency(key->builtin))))
        return;
    if (is_latency(key->builtin))
        add_latency(total, replica, meter, key->builtin);
    else
        total->value += meter->value;
    total->rate_per_s += meter_rate(replica, meter, counter);
    total->counter = counter;
}

void orca_total_add(Total *total, const ReplicaSet *set, uint32_t replica, const MetricKey *key)
{
    if (replica != ORCA_ALL_REPLICAS) {
        if (replica < set->parallelism)
            add_replica(total, &set->items[replica], replica_is_away(set, replica), key);
        return;
    }
    for (uint32_t i = 0; i < set->count; i++)
        add_replica(total, &set->items[i], replica_is_away(set, i), key);
}

void orca_total_finish(Total *total, const MetricKey *key)
{
    if (total->missing || total->present == 0) {
        total->value = NAN;
        total->rate_per_s = NAN;
        total->span_ns = 0;
        return;
    }
    if (key->builtin == ORCA_LATENCY_MEAN_S)
        total->value /= total->weight;
    if (is_latency(key->builtin))
        total->rate_per_s = NAN;
}
