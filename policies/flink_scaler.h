/* How the Flink Kubernetes Operator's autoscaler, releases 1.10 to 1.15, sizes one vertex. */
#ifndef POLICIES_FLINK_SCALER_H
#define POLICIES_FLINK_SCALER_H

#include "recent.h"

enum {
    FLINK_MAX_HISTORY = 64
};

typedef enum {
    FLINK_EVENLY_SPREAD,
    FLINK_MAXIMIZE_UTILISATION,
    FLINK_UNALIGNED, /* in no release */
} FlinkAlignment;

typedef struct {
    int release; /* 15 for 1.15 */
    double target;
    double upper;
    double lower;
    double catch_up_s;
    int64_t scale_down_ns;
    double max_down_factor;
    double max_up_factor;
    double min_parallelism;
    double max_parallelism;
    FlinkAlignment alignment;
    bool blocks_ineffective;
    double effectiveness_threshold;
    bool observes_scalability;
    double min_scalability_observations;
    double min_scalability;
    int64_t history_age_ns;
    uint32_t history_count;
} FlinkScaler;

/* A vertex over the metric window. */
typedef struct {
    uint32_t parallelism;
    uint32_t min_parallelism;
    uint32_t max_parallelism;
    uint32_t shards; /* its partitions or key groups; 0 if it has neither */
    double target_rate_per_s;
    double catch_up_rate_per_s;
    double true_rate_per_s;
    double restart_s; /* these two are the job's */
    bool is_catching_up;
} FlinkVertex;

/* A rescale of a vertex, or for `to` 0, of a job, whose restart then took `restart_s`. */
typedef struct {
    int64_t at_ns;
    uint32_t from;
    uint32_t to;
    double true_rate_per_s;
    double expected_rate_per_s;
    double restart_s;
} FlinkScaling;

typedef struct {
    uint32_t count;
    FlinkScaling items[FLINK_MAX_HISTORY]; /* oldest first */
} FlinkHistory;

/* The advice since `since_ns`, while all of it is to shrink. */
typedef struct {
    int64_t since_ns;
    Recent advice;
} FlinkDelay;

typedef struct {
    uint32_t advice;
    uint32_t parallelism; /* what it gets if the job is rescaled now */
    bool triggers;        /* it is reason enough to rescale the job */
    double expected_rate_per_s;
    const char *held; /* why it is not to follow the advice, or NULL */
} FlinkChange;

/* Keeps the newest `count` of those since `oldest_ns`, and always the newest `kept`. */
static inline void flink_trim(FlinkHistory *history, int64_t oldest_ns, uint32_t count,
                              uint32_t kept)
{
    uint32_t gone = 0;

    while (gone + kept < history->count &&
           (history->items[gone].at_ns < oldest_ns || history->count - gone > count))
        gone++;
    history->count -= gone;
    memmove(history->items, history->items + gone, history->count * sizeof(FlinkScaling));
}

static inline void flink_remember(FlinkHistory *history, FlinkScaling scaling)
{
    flink_trim(history, INT64_MIN, FLINK_MAX_HISTORY - 1, 0);
    history->items[history->count++] = scaling;
}

/* The longest tracked restart, up to `limit_s`; `stated_s` until there is one. */
static inline double flink_restart_s(const FlinkHistory *restarts, double stated_s, double limit_s)
{
    double longest_s = NAN;

    for (uint32_t i = 0; i < restarts->count; i++)
        longest_s = fmax(longest_s, floor(restarts->items[i].restart_s));
    return isnan(longest_s) ? stated_s : fmin(longest_s, limit_s);
}

/* The true processing rate at which it would be that busy, and clear its backlog in time. */
static inline double flink_capacity(const FlinkScaler *scaler, const FlinkVertex *vertex,
                                    double utilization, bool with_restart)
{
    double rate_per_s = vertex->target_rate_per_s;
    double restart_per_s = with_restart && scaler->catch_up_s > 0
                               ? rate_per_s * vertex->restart_s / scaler->catch_up_s
                               : 0;

    if (utilization <= 0)
        return INFINITY;
    return round(vertex->catch_up_rate_per_s + restart_per_s + rate_per_s / fmin(1, utilization));
}

static inline double flink_scale_up_threshold(const FlinkScaler *scaler, const FlinkVertex *vertex)
{
    return flink_capacity(scaler, vertex, vertex->is_catching_up ? 1 : scaler->upper, false);
}

static inline double flink_scale_down_threshold(const FlinkScaler *scaler,
                                                const FlinkVertex *vertex)
{
    return flink_capacity(scaler, vertex, vertex->is_catching_up ? 0 : scaler->lower, true);
}

/* The first size from `wanted` to `last` that suits the shards; 0 if there is none. */
static inline uint32_t flink_align_up(const FlinkScaler *scaler, uint32_t shards, uint32_t wanted,
                                      double last)
{
    bool any_gain_suits = scaler->alignment == FLINK_MAXIMIZE_UTILISATION;

    for (uint32_t size = wanted; size <= last && size <= shards; size++) {
        if (shards % size == 0 || (any_gain_suits && shards / size < shards / wanted))
            return size;
    }
    return 0;
}

/* The fewest replicas that leave each with no more shards than `wanted` would. */
static inline uint32_t flink_align_down(uint32_t shards, uint32_t wanted)
{
    uint32_t size = shards / (shards / wanted + 1);

    return size > 0 && shards % size != 0 ? size + 1 : size;
}

static inline uint32_t flink_scale(const FlinkScaler *scaler, const FlinkVertex *vertex,
                                   double factor, double fewest, double most)
{
    uint32_t present = vertex->parallelism;
    uint32_t shards = vertex->shards;
    double last = fmin(vertex->max_parallelism, most);
    uint32_t wanted = (uint32_t)fmin(fmax(fewest, ceil(factor * present)), last);
    bool keeps_direction = scaler->release >= 15;

    if (shards == 0 || scaler->alignment == FLINK_UNALIGNED ||
        (keeps_direction && wanted == present))
        return wanted;
    if (keeps_direction && wanted < present)
        last = fmin(last, present);
    if (scaler->release == 10 && wanted <= shards / 2)
        last = fmin(last, floor(shards / 2.0));

    uint32_t size = flink_align_up(scaler, shards, wanted, last);
    if (size > 0)
        return size;
    size = (uint32_t)fmax(flink_align_down(shards, wanted), fewest);
    return keeps_direction && (wanted > present ? size <= present : size >= present) ? present
                                                                                     : size;
}

/* How near to linear its past rescales were: a least-squares slope, over the rate of one replica
 * at its smallest size. */
static inline double flink_scalability(const FlinkScaler *scaler, const FlinkHistory *history)
{
    const FlinkScaling *smallest = history->items;
    double products = 0;
    double squares = 0;

    if (history->count == 0 || history->count < scaler->min_scalability_observations)
        return 1;
    for (const FlinkScaling *past = history->items; past < history->items + history->count;
         past++) {
        smallest = past->from <= smallest->from ? past : smallest;
        products += past->from * past->true_rate_per_s;
        squares += (double)past->from * past->from;
    }

    double slope = products / (squares * (smallest->true_rate_per_s / smallest->from));
    return ceil(100 * fmax(scaler->min_scalability, fmin(1, slope)) - 1e-12) / 100;
}

static inline bool flink_was_ineffective(const FlinkScaler *scaler, const FlinkVertex *vertex,
                                         const FlinkHistory *history)
{
    if (history->count == 0)
        return false;

    const FlinkScaling *last = &history->items[history->count - 1];
    double gain = vertex->true_rate_per_s - last->true_rate_per_s;
    double expected_gain = last->expected_rate_per_s - last->true_rate_per_s;
    return last->to == vertex->parallelism && last->to > last->from &&
           !(gain / expected_gain >= scaler->effectiveness_threshold);
}

/* From 1.11, it waits and then takes the interval's highest advice. In 1.10 it takes the latest,
 * and does so before its time if another vertex has the job rescaled. */
static inline void flink_delay(const FlinkScaler *scaler, const FlinkVertex *vertex,
                               FlinkDelay *delay, int64_t now_ns, FlinkChange *change)
{
    if (delay->advice.count == 0)
        delay->since_ns = now_ns;

    RecentValue highest =
        recent_highest(&delay->advice, (RecentValue){now_ns, change->advice, change->triggers},
                       now_ns - scaler->scale_down_ns - 1);
    if (now_ns - delay->since_ns < scaler->scale_down_ns) {
        change->parallelism = scaler->release == 10 ? change->advice : vertex->parallelism;
        change->triggers = false;
        change->held = "waiting out scale-down.interval";
    } else if (scaler->release > 10) {
        change->parallelism = (uint32_t)highest.value;
        change->triggers = highest.flag && change->parallelism != vertex->parallelism;
    }
}

static inline FlinkChange flink_advise(const FlinkScaler *scaler, const FlinkVertex *vertex,
                                       const FlinkHistory *history, FlinkDelay *delay,
                                       int64_t now_ns)
{
    uint32_t present = vertex->parallelism;
    double rate_per_s = vertex->true_rate_per_s;
    double factor = flink_capacity(scaler, vertex, scaler->target, true) / rate_per_s;
    FlinkChange change = {.advice = present, .parallelism = present};

    if (isnan(factor))
        return change;
    if (scaler->observes_scalability)
        factor /= flink_scalability(scaler, history);
    factor = fmax(1 - scaler->max_down_factor, fmin(1 + scaler->max_up_factor, factor));

    double fewest = fmax(vertex->min_parallelism, fmin(present, scaler->min_parallelism));
    change.advice = flink_scale(scaler, vertex, factor, fmax(1, fewest),
                                fmax(present, scaler->max_parallelism));
    change.expected_rate_per_s = rate_per_s * factor;
    if (change.advice >= present)
        delay->advice.count = 0;
    if (change.advice > present && scaler->blocks_ineffective &&
        flink_was_ineffective(scaler, vertex, history))
        change.held = "the last scale-up did not help";
    if (change.advice == present || change.held != NULL)
        return change;

    change.parallelism = change.advice;
    change.triggers = rate_per_s < flink_scale_up_threshold(scaler, vertex) ||
                      rate_per_s > flink_scale_down_threshold(scaler, vertex);
    if (change.advice < present && scaler->scale_down_ns > 0)
        flink_delay(scaler, vertex, delay, now_ns, &change);
    return change;
}

#endif
