/* The last two samples of each replica of an operator, and the totals and rates that follow. */
#pragma once

#include "orca/site/message.h"

/* A metric's last two values, with times of their own, since a sample may lack one metric. */
typedef struct {
    double value;
    int64_t at_ns;
    double before;
    int64_t before_ns; /* negative until it has been seen */
} Meter;

/* Of a metric that the operator defines, or of a port's. */
typedef struct {
    const char *name;
    int32_t port;
    gboolean counter;
    Meter meter;
} OwnMeter;

typedef struct {
    int64_t sampled_ns;
    int64_t previous_ns; /* negative until it has been sampled */
    int64_t started_ns;
    int64_t pushed_ns; /* of its own newest sample, usable or not */
    gboolean fresh;    /* its newest sample is recent and usable */
    gboolean absent;   /* it does not run, and the others have its share */
    uint32_t own_count;
    OwnMeter *own;
    Meter meters[ORCA_BUILTIN_COUNT];
} Replica;

typedef struct {
    uint32_t parallelism;
    uint32_t count;   /* with those that a rescale removed, whose counters still add to the total */
    int64_t clock_ns; /* of the newest sample */
    gboolean rebalances; /* its platform does */
    Replica *items;
} ReplicaSet;

typedef struct {
    const char *name;
    int builtin;  /* an OrcaBuiltin, or -1 */
    int32_t port; /* -1 for the operator */
} MetricKey;

/* A metric over any number of replicas. Start from zero, add, and then finish. */
typedef struct {
    double value;
    double rate_per_s;
    int64_t at_ns;
    int64_t span_ns;
    gboolean counter;

    uint32_t present; /* how many replicas or logs have given a value */
    gboolean missing;
    double weight; /* of a mean latency: the sum of the input rates */
} Total;

/* Samples from before `oldest_ns` are stale. `running` says, by replica, whether one that has
 * pushed nothing new may still stand by its last sample. */
void orca_replicas_take(ReplicaSet *set, const OrcaVertexSamples *samples, int64_t oldest_ns,
                        gboolean (*running)(const void *data, uint32_t replica), const void *data);
void orca_replicas_clear(ReplicaSet *set);

/* Whether some replica has reported a metric of the operator's own by this name. */
gboolean orca_replicas_have_metric(const ReplicaSet *set, const char *name);

/* `replica` may be ORCA_ALL_REPLICAS. */
void orca_total_add(Total *total, const ReplicaSet *set, uint32_t replica, const MetricKey *key);
void orca_total_finish(Total *total, const MetricKey *key);

/* NaN unless the replica is fresh and has the metric. A counter that falls was reset, or is an
 * estimate that overshot; either way, what it counted meanwhile is unknown. */
static inline double meter_rate(const Replica *replica, const Meter *meter, gboolean counter)
{
    double change = meter->value - meter->before;

    if (!replica->fresh || meter->at_ns != replica->sampled_ns || (counter && change < 0))
        return NAN;
    return change * 1e9 / (double)(meter->at_ns - meter->before_ns);
}

static inline gboolean replica_is_away(const ReplicaSet *set, uint32_t replica)
{
    return replica >= set->parallelism || set->items[replica].absent;
}

/* Whether `meter`, which may be NULL, has a value to add to `total`. If it has none, the total may
 * be missing it. A metric that is `optional` may have nothing to say in a sample. */
static inline gboolean total_admits(Total *total, const Replica *replica, const Meter *meter,
                                    gboolean away, gboolean optional)
{
    if (meter == NULL || meter->before_ns < 0) {
        total->missing |= !away && replica->previous_ns < 0;
        return FALSE;
    }
    if (!replica->fresh || meter->at_ns != replica->sampled_ns) {
        total->missing |= !away && !(optional && replica->fresh);
        return FALSE;
    }
    total->at_ns = MAX(total->at_ns, meter->at_ns);
    total->span_ns = MAX(total->span_ns, meter->at_ns - meter->before_ns);
    total->present += !away;
    return TRUE;
}

/* What orca_total_add() and orca_total_finish() give for all replicas and for a counter, the queue
 * size or the backlog. Every poll asks for several, and inline it finds only what is used. */
__attribute__((always_inline)) static inline Total replicas_total(const ReplicaSet *set,
                                                                  OrcaBuiltin amount)
{
    Total total = {.counter = amount < ORCA_COUNTER_COUNT};

    for (uint32_t i = 0; i < set->count; i++) {
        const Replica *replica = &set->items[i];
        const Meter *meter = &replica->meters[amount];

        if (total_admits(&total, replica, meter, replica_is_away(set, i), FALSE)) {
            total.value += meter->value;
            total.rate_per_s += meter_rate(replica, meter, total.counter);
        }
    }
    return total.missing || total.present == 0 ? (Total){.value = NAN, .rate_per_s = NAN} : total;
}
