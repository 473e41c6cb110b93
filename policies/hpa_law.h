/* The control law of the Kubernetes Horizontal Pod Autoscaler, release 1.34. Counts of replicas are
 * whole numbers held in doubles, so that no metric can overflow them. */
#ifndef POLICIES_HPA_LAW_H
#define POLICIES_HPA_LAW_H

#include "recent.h"

enum {
    HPA_MAX_POLICIES = 16,
    HPA_MAX_EVENTS = 256,
};

typedef enum {
    HPA_SELECT_MAX,
    HPA_SELECT_MIN,
    HPA_SELECT_DISABLED,
} HpaSelect;

typedef struct {
    bool is_percent;
    double value;
    int64_t period_ns;
} HpaPolicy;

/* For one direction. */
typedef struct {
    int64_t window_ns;
    double tolerance;
    HpaSelect select;
    uint32_t policy_count;
    HpaPolicy policies[HPA_MAX_POLICIES];
} HpaRules;

typedef struct {
    double min_replicas;
    double max_replicas;
    bool has_max;
    bool has_behavior;
    HpaRules up;
    HpaRules down;
} Hpa;

/* One metric of a Deployment's pods. */
typedef struct {
    double ready; /* and reported */
    double unready;
    double missing;
    double total; /* of the ready ones, in thousandths */
} HpaPods;

typedef struct {
    uint32_t count;
    struct {
        int64_t at_ns;
        double replicas;
    } items[HPA_MAX_EVENTS];
} HpaEvents;

/* Of one Deployment. */
typedef struct {
    bool seen;
    Recent highest_advice;
    Recent lowest_advice;
    HpaEvents added;
    HpaEvents removed;
} HpaHistory;

static inline bool hpa_tolerates(const Hpa *hpa, double ratio)
{
    return ratio >= 1 - hpa->down.tolerance && ratio <= 1 + hpa->up.tolerance;
}

/* With a `request`, the target is a percentage of it, and without, a value per pod. Either way the
 * pods' mean is cut to a whole number first. */
static inline double hpa_ratio(double total, double pods, double request, double target)
{
    return floor(request > 0 ? total * 100 / (request * pods) : total / pods) / target;
}

/* The advice of a metric that each pod reports; NaN if none does. Pods that have none are given the
 * value that argues most against the change. */
static inline double hpa_advise_by_pods(const Hpa *hpa, double replicas, HpaPods pods,
                                        double request, double target)
{
    if (pods.ready == 0)
        return NAN;

    double first = hpa_ratio(pods.total, pods.ready, request, target);
    double counted = pods.ready + (first > 1 ? pods.unready : 0) + (first != 1 ? pods.missing : 0);
    if (counted == pods.ready)
        return hpa_tolerates(hpa, first) ? replicas : ceil(first * pods.ready);

    double assumed = request > 0 ? floor(request * fmax(100, target) / 100) : target;
    double total = pods.total + (first < 1 ? pods.missing * assumed : 0);
    double second = hpa_ratio(total, counted, request, target);
    double advice = ceil(second * counted);
    if (hpa_tolerates(hpa, second) || (first > 1) != (second > 1))
        return replicas;
    return second > 1 ? fmax(advice, replicas) : fmin(advice, replicas);
}

/* Of an external metric whose target is an AverageValue. */
static inline double hpa_advise_by_average(const Hpa *hpa, double replicas, double total,
                                           double target)
{
    return hpa_tolerates(hpa, total / (target * replicas)) ? replicas : ceil(total / target);
}

/* Of an external metric whose target is a Value. */
static inline double hpa_advise_by_value(const Hpa *hpa, double replicas, double ready,
                                         double value, double target)
{
    return hpa_tolerates(hpa, value / target) ? replicas : ceil(value / target * ready);
}

/* The controller's period runs a little over, so what is exactly a window old has left it. */
static inline double hpa_highest(Recent *recent, int64_t now_ns, double value, int64_t window_ns)
{
    return recent_highest(recent, (RecentValue){now_ns, value, false}, now_ns - window_ns).value;
}

/* The first advice in its history is the size that the Deployment was found at. */
static inline void hpa_observe(const Hpa *hpa, HpaHistory *history, int64_t now_ns, double replicas)
{
    if (history->seen)
        return;
    hpa_highest(&history->highest_advice, now_ns, replicas, hpa->down.window_ns);
    hpa_highest(&history->lowest_advice, now_ns, -replicas, hpa->up.window_ns);
    history->seen = true;
}

/* Without a behavior it heads for the window's highest advice, even if that means growing. */
static inline double hpa_stabilize(const Hpa *hpa, HpaHistory *history, int64_t now_ns,
                                   double replicas, double advice)
{
    double highest = hpa_highest(&history->highest_advice, now_ns, advice, hpa->down.window_ns);
    double lowest = -hpa_highest(&history->lowest_advice, now_ns, -advice, hpa->up.window_ns);

    return hpa->has_behavior ? fmin(fmax(replicas, lowest), highest) : highest;
}

static inline double hpa_changed_since(const HpaEvents *events, int64_t since_ns)
{
    double replicas = 0;

    for (uint32_t i = 0; i < events->count; i++)
        replicas += events->items[i].at_ns > since_ns ? events->items[i].replicas : 0;
    return replicas;
}

/* How many replicas the policies let it add, for `sign` 1, or remove, for -1. */
static inline double hpa_allowance(const HpaRules *rules, const HpaHistory *history, int64_t now_ns,
                                   double replicas, double sign)
{
    double allowed = NAN;

    for (uint32_t i = 0; rules->select != HPA_SELECT_DISABLED && i < rules->policy_count; i++) {
        const HpaPolicy *policy = &rules->policies[i];
        double start = replicas - hpa_changed_since(&history->added, now_ns - policy->period_ns) +
                       hpa_changed_since(&history->removed, now_ns - policy->period_ns);
        double scaled = start * (1 + sign * policy->value / 100);
        double limit = start + sign * policy->value;

        if (policy->is_percent)
            limit = sign > 0 ? ceil(scaled) : trunc(scaled);
        allowed =
            (rules->select == HPA_SELECT_MIN ? fmin : fmax)(allowed, sign * (limit - replicas));
    }
    return fmax(allowed, 0);
}

static inline double hpa_bound(const Hpa *hpa, double replicas)
{
    return fmax(hpa->min_replicas, fmin(hpa->max_replicas, replicas));
}

static inline double hpa_limit(const Hpa *hpa, const HpaHistory *history, int64_t now_ns,
                               double replicas, double wanted)
{
    if (!hpa->has_behavior)
        wanted = fmin(wanted, fmax(2 * replicas, 4));
    else if (wanted > replicas)
        wanted = fmin(wanted, replicas + hpa_allowance(&hpa->up, history, now_ns, replicas, 1));
    else
        wanted = fmax(wanted, replicas - hpa_allowance(&hpa->down, history, now_ns, replicas, -1));
    return hpa_bound(hpa, wanted);
}

/* An event takes the place of the last one that its own direction's policies no longer count, even
 * if the other direction's still do. */
static inline void hpa_remember_change(const Hpa *hpa, HpaHistory *history, int64_t now_ns,
                                       double change)
{
    const HpaRules *rules = change > 0 ? &hpa->up : &hpa->down;
    HpaEvents *events = change > 0 ? &history->added : &history->removed;
    int64_t longest_ns = 0;
    uint32_t place = events->count;

    for (uint32_t i = 0; i < rules->policy_count; i++) {
        if (rules->policies[i].period_ns > longest_ns)
            longest_ns = rules->policies[i].period_ns;
    }
    for (uint32_t i = 0; i < events->count; i++) {
        if (events->items[i].at_ns <= now_ns - longest_ns)
            place = i;
    }

    /* With no room, two events are counted as one, at the later time. */
    double earlier = place == HPA_MAX_EVENTS ? events->items[--place].replicas : 0;
    events->count += place == events->count;
    events->items[place].at_ns = now_ns;
    events->items[place].replicas = earlier + fabs(change);
}

#endif
