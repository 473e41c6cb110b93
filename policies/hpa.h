/* The control law of the Kubernetes Horizontal Pod Autoscaler, which `hpa` and `keda` share. */
#ifndef POLICIES_HPA_H
#define POLICIES_HPA_H

#include "recent.h"

/* clang-format off */
#define HPA_PARAMS                                                                                 \
    {"tolerance", ORCA_PARAM_NUMBER, "0.1", "how far off target still counts as on it", 0, 10,    \
     NULL},                                                                                        \
    {"sync-period", ORCA_PARAM_DURATION, "", "between decisions; else the scenario's poll", 0, 0,  \
     NULL},                                                                                        \
    {"scaleUp.stabilizationWindowSeconds", ORCA_PARAM_INTEGER, "0",                                \
     "go up to the lowest advice of this long", 0, 3600, NULL},                                    \
    {"scaleUp.percent", ORCA_PARAM_INTEGER, "100", "the most to add in a period, or", 0, 1e6,      \
     NULL},                                                                                        \
    {"scaleUp.pods", ORCA_PARAM_INTEGER, "4", "this many, whichever is more", 0, 1e6, NULL},       \
    {"scaleUp.periodSeconds", ORCA_PARAM_INTEGER, "15", "that period", 1, 1800, NULL},             \
    {"scaleDown.stabilizationWindowSeconds", ORCA_PARAM_INTEGER, "300",                            \
     "go down to the highest advice of this long", 0, 3600, NULL},                                 \
    {"scaleDown.percent", ORCA_PARAM_INTEGER, "100", "the most to remove in a period, or", 0, 100, \
     NULL},                                                                                        \
    {"scaleDown.pods", ORCA_PARAM_INTEGER, "0", "this many, whichever is more", 0, 1e6, NULL},     \
    {"scaleDown.periodSeconds", ORCA_PARAM_INTEGER, "15", "that period", 1, 1800, NULL}
/* clang-format on */

typedef struct {
    int64_t window_ns;
    double share;
    double pods;
    int64_t period_ns;
} HpaRules;

typedef struct {
    double tolerance;
    double min_replicas;
    double max_replicas;
    HpaRules up;
    HpaRules down;
} Hpa;

/* Of one operator. */
typedef struct {
    bool seen;
    Recent highest_advice;
    Recent lowest_advice;
    Recent most_replicas;
    Recent fewest_replicas;
} HpaHistory;

static inline double hpa_rule(Orca *orca, const char *direction, const char *rule)
{
    char name[64];

    (void)snprintf(name, sizeof name, "%s.%s", direction, rule);
    return orca_param(orca, name)->number;
}

static inline HpaRules hpa_rules(Orca *orca, const char *direction)
{
    return (HpaRules){
        .window_ns = (int64_t)hpa_rule(orca, direction, "stabilizationWindowSeconds") * ORCA_SECOND,
        .share = hpa_rule(orca, direction, "percent") / 100,
        .pods = hpa_rule(orca, direction, "pods"),
        .period_ns = (int64_t)hpa_rule(orca, direction, "periodSeconds") * ORCA_SECOND,
    };
}

static inline void hpa_check(Orca *orca, const char *min_name, const char *max_name)
{
    if (orca_param(orca, min_name)->number > orca_param(orca, max_name)->number)
        orca_give_up(orca, "%s is above %s; lower it", min_name, max_name);
}

static inline Hpa hpa_start(Orca *orca, const char *min_name, const char *max_name)
{
    orca_submit_all(orca);
    orca_restart_failures(orca, true);
    orca_poll(orca, orca_param(orca, "sync-period")->ns);
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_EPOCH});
    return (Hpa){orca_param(orca, "tolerance")->number, orca_param(orca, min_name)->number,
                 orca_param(orca, max_name)->number, hpa_rules(orca, "scaleUp"),
                 hpa_rules(orca, "scaleDown")};
}

static inline double hpa_highest(Recent *recent, int64_t now_ns, double value, int64_t window_ns)
{
    return recent_highest(recent, (RecentValue){now_ns, value, false}, now_ns - window_ns).value;
}

/* The first advice on record is the size that the operator was found at. */
static inline double hpa_stabilize(const Hpa *hpa, HpaHistory *history, int64_t now_ns,
                                   double replicas, double advice)
{
    if (!history->seen) {
        hpa_highest(&history->highest_advice, now_ns, replicas, hpa->down.window_ns);
        hpa_highest(&history->lowest_advice, now_ns, -replicas, hpa->up.window_ns);
        history->seen = true;
    }

    double highest = hpa_highest(&history->highest_advice, now_ns, advice, hpa->down.window_ns);
    double lowest = -hpa_highest(&history->lowest_advice, now_ns, -advice, hpa->up.window_ns);
    return fmin(fmax(replicas, lowest), highest);
}

static inline double hpa_limit(const Hpa *hpa, HpaHistory *history, int64_t now_ns, double replicas,
                               double wanted)
{
    double fewest = -hpa_highest(&history->fewest_replicas, now_ns, -replicas, hpa->up.period_ns);
    double most = hpa_highest(&history->most_replicas, now_ns, replicas, hpa->down.period_ns);
    double ceiling = fmax(fewest + hpa->up.pods, ceil(fewest * (1 + hpa->up.share)));
    double bottom = fmin(most - hpa->down.pods, floor(most * (1 - hpa->down.share)));

    wanted = fmax(fmin(bottom, replicas), fmin(fmax(ceiling, replicas), wanted));
    return fmax(hpa->min_replicas, fmin(hpa->max_replicas, wanted));
}

/* Takes one decision. `value` and `target` are per replica. */
static inline void hpa_decide(Orca *orca, const Hpa *hpa, const OrcaStage *stage,
                              const char *metric, double value, double target)
{
    HpaHistory *history = orca_memory(orca, stage->id, sizeof(HpaHistory));
    double replicas = stage->parallelism;
    double ratio = value / target;
    bool tolerated = fabs(1 - ratio) <= hpa->tolerance + 1e-9;
    double advice = tolerated ? replicas : ceil(replicas * ratio - 1e-6);
    double stable = hpa_stabilize(hpa, history, orca_now(orca), replicas, advice);
    uint32_t wanted =
        orca_bounded(stage, hpa_limit(hpa, history, orca_now(orca), replicas, stable));

    if (wanted != stage->parallelism)
        orca_because(orca, "%s is %.4g per replica against a target of %.4g", metric, value,
                     target);
    else if (advice == replicas)
        orca_because(orca, tolerated ? "within the tolerance" : "the advice is its present size");
    else
        orca_because(orca, stable == replicas ? "waiting out the stabilization window"
                                              : "held by a bound or a rate limit");
    orca_note(orca, "value", value);
    orca_note(orca, "target", target);
    orca_note(orca, "ratio", ratio);
    orca_note(orca, "advice", advice);
    if (orca_rescale(orca, stage->id, wanted) == 0)
        orca_hold(orca, stage->id);
}

#endif
