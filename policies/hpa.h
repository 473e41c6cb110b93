/* A Horizontal Pod Autoscaler on an operator's replicas, which `hpa` and `keda` share. */
#ifndef POLICIES_HPA_H
#define POLICIES_HPA_H

#include <stdlib.h>

#include "hpa_law.h"

#define HPA_MAX_COUNT 2147483647.0

/* clang-format off */
#define HPA_RULES(direction, window, window_help, pods)                                            \
    {direction ".stabilizationWindowSeconds", ORCA_PARAM_INTEGER, window, window_help, 0, 3600,    \
     NULL},                                                                                        \
    {direction ".policies", ORCA_PARAM_TEXT, "", "limits, like Percent:50/60s,Pods:2/30s", 0, 0,   \
     NULL},                                                                                        \
    {direction ".percent", ORCA_PARAM_INTEGER, "100", "one such limit, in percent", 0, 1e6, NULL}, \
    {direction ".pods", ORCA_PARAM_INTEGER, pods, "one in replicas", 0, 1e6, NULL},                \
    {direction ".periodSeconds", ORCA_PARAM_INTEGER, "15", "the period of those two", 1, 1800,     \
     NULL},                                                                                        \
    {direction ".selectPolicy", ORCA_PARAM_CHOICE, "Max", "which limit counts", 0, 0,              \
     "Max,Min,Disabled"},                                                                          \
    {direction ".tolerance", ORCA_PARAM_NUMBER, "", "the tolerance in this direction", 0, 1e6, NULL}

#define HPA_PARAMS                                                                                 \
    {"operator", ORCA_PARAM_TEXT, "", "the operator or application to scale; else all", 0, 0,      \
     NULL},                                                                                        \
    {"tolerance", ORCA_PARAM_NUMBER, "0.1", "how far off target still counts as on it", 0, 10,     \
     NULL},                                                                                        \
    {"sync-period", ORCA_PARAM_DURATION, "", "between decisions; else the scenario's poll", 0, 0,  \
     NULL},                                                                                        \
    {"downscale-stabilization", ORCA_PARAM_DURATION, "5m", "the cluster's window for going down",  \
     0, 0, NULL},                                                                                  \
    {"behavior", ORCA_PARAM_BOOLEAN, "false", "it has one, as with any of the params below", 0, 0, \
     NULL},                                                                                        \
    HPA_RULES("scaleUp", "0", "go up to the lowest advice of this long", "4"),                     \
    HPA_RULES("scaleDown", "300", "go down to the highest advice of this long", "0")
/* clang-format on */

typedef enum {
    HPA_UTILIZATION,
    HPA_PODS,
    HPA_AVERAGE_VALUE,
    HPA_VALUE,
} HpaTargetType;

#define HPA_TARGET_TYPES "Utilization,Pods,AverageValue,Value"

/* A utilization is a share of the request. */
typedef struct {
    const char *name;
    HpaTargetType type;
    double target;
} HpaMetric;

/* What the metrics say, as they are gathered for one decision. Begin with `replicas` NaN. */
typedef struct {
    double replicas; /* the highest */
    HpaMetric metric;
    double value;        /* of that metric, in its target's terms */
    const char *failing; /* a metric that could not be read */
} HpaAdvice;

typedef struct {
    HpaHistory history;
    OrcaAction rescale; /* the last */
    uint32_t rescale_to;
} HpaDeployment;

static inline const OrcaValue *hpa_param(Orca *orca, const char *prefix, const char *suffix)
{
    char name[64];

    (void)snprintf(name, sizeof name, "%s%s", prefix, suffix);
    return orca_param(orca, name);
}

/* Reads "Percent:50/60s". Returns what follows it, or NULL. */
static inline const char *hpa_parse_policy(const char *text, HpaPolicy *policy)
{
    char *end = NULL;

    policy->is_percent = strncmp(text, "Percent:", strlen("Percent:")) == 0;
    if (!policy->is_percent && strncmp(text, "Pods:", strlen("Pods:")) != 0)
        return NULL;
    policy->value = (double)strtol(strchr(text, ':') + 1, &end, 10);

    long period_s = *end == '/' ? strtol(end + 1, &end, 10) : 0;
    if (policy->value < 1 || period_s < 1 || period_s > 1800 || *end != 's')
        return NULL;
    policy->period_ns = period_s * ORCA_SECOND;
    return end + 1 + strspn(end + 1, ", ");
}

/* Stated policies take the place of the default ones. A limit of 0 is no policy. */
static inline void hpa_read_policies(Orca *orca, const char *direction, HpaRules *rules)
{
    const char *text = hpa_param(orca, direction, ".policies")->text;
    const OrcaValue *limits[] = {hpa_param(orca, direction, ".pods"),
                                 hpa_param(orca, direction, ".percent")};
    int64_t period_ns = (int64_t)hpa_param(orca, direction, ".periodSeconds")->number * ORCA_SECOND;
    bool stated = *text != '\0';

    for (int i = 0; i < 2; i++)
        stated |= limits[i]->given && limits[i]->number > 0;
    for (int i = 0; i < 2; i++) {
        if (limits[i]->number > 0 && (limits[i]->given || !stated))
            rules->policies[rules->policy_count++] =
                (HpaPolicy){i == 1, limits[i]->number, period_ns};
    }
    while (text != NULL && *text != '\0' && rules->policy_count < HPA_MAX_POLICIES)
        text = hpa_parse_policy(text, &rules->policies[rules->policy_count++]);
    if (text == NULL || *text != '\0')
        orca_give_up(orca,
                     "cannot use %s.policies; write up to %d like Percent:50/60s,Pods:2/30s, with "
                     "values from 1 and periods from 1s to 1800s",
                     direction, HPA_MAX_POLICIES);
}

static inline HpaRules hpa_read_rules(Orca *orca, const char *direction, int64_t default_window_ns)
{
    const OrcaValue *window = hpa_param(orca, direction, ".stabilizationWindowSeconds");
    const OrcaValue *tolerance = hpa_param(orca, direction, ".tolerance");
    HpaRules rules = {
        .window_ns = window->given ? (int64_t)window->number * ORCA_SECOND : default_window_ns,
        .tolerance = (tolerance->given ? tolerance : orca_param(orca, "tolerance"))->number,
        .select = (HpaSelect)hpa_param(orca, direction, ".selectPolicy")->number,
    };

    hpa_read_policies(orca, direction, &rules);
    return rules;
}

/* Gives up on params that Kubernetes would refuse. */
static inline Hpa hpa_read(Orca *orca, const char *min_name, const char *max_name)
{
    Hpa hpa = {
        .min_replicas = fmax(1, orca_param(orca, min_name)->number),
        .max_replicas = orca_param(orca, max_name)->number,
        .states_max = orca_param(orca, max_name)->given,
        .has_behavior = orca_param(orca, "behavior")->number != 0,
        .up = hpa_read_rules(orca, "scaleUp", 0),
        .down = hpa_read_rules(orca, "scaleDown", orca_param(orca, "downscale-stabilization")->ns),
    };

    for (const OrcaParam *param = orca->policy->params; param->name != NULL; param++) {
        if (strncmp(param->name, "scale", strlen("scale")) == 0)
            hpa.has_behavior |= orca_param(orca, param->name)->given;
    }
    if (hpa.min_replicas > hpa.max_replicas)
        orca_give_up(orca, "%s is above %s; lower it", min_name, max_name);
    return hpa;
}

/* Returns the time between decisions. */
static inline int64_t hpa_start(Orca *orca)
{
    orca_submit_all(orca);
    orca_restart_failures(orca, true);
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_EPOCH});
    return orca_poll(orca, orca_param(orca, "sync-period")->ns);
}

static inline bool hpa_is_target(Orca *orca, const OrcaSurvey *job, const OrcaStage *stage,
                                 const char *name)
{
    if (*name == '\0' || strcmp(name, orca_info(orca, job->job)->type) == 0)
        return stage->scalable;
    return strcmp(name, stage->name) == 0;
}

static inline void hpa_warn_of_platform(Orca *orca, OrcaId job)
{
    bool *is_checked = orca_memory(orca, job, sizeof(bool));

    if (!*is_checked && orca_restarts_replicas(orca_info(orca, job)))
        orca_warn(orca, "restarting_platform",
                  "%s is made for replicas that join and leave while the others work, but on this "
                  "platform each rescale restarts them all; for a Deployment, write <platform "
                  "pause=\"moved\">, or \"group\" for eager rebalancing",
                  orca->policy->name);
    *is_checked = true;
}

typedef void HpaReview(Orca *orca, const OrcaSurvey *job, const OrcaStage *stage);

/* Calls `review` for each operator that stands for a Deployment. */
static inline void hpa_each_target(Orca *orca, HpaReview *review)
{
    const char *name = orca_param(orca, "operator")->text;
    const OrcaId *jobs = orca_list(orca, ORCA_JOB, 0);
    bool found = *name == '\0' || *jobs == 0;

    for (; *jobs; jobs++) {
        const OrcaSurvey *job = orca_survey(orca, *jobs);

        hpa_warn_of_platform(orca, *jobs);
        for (uint32_t i = 0; i < job->count; i++) {
            if (hpa_is_target(orca, job, job->stages[i], name)) {
                review(orca, job, job->stages[i]);
                found = true;
            }
        }
    }
    if (!found)
        orca_warn(orca, "no_such_operator",
                  "%s found no operator or application '%s' to scale; correct the param 'operator'",
                  orca->policy->name, name);
}

/* The Deployment's `spec.replicas`, which changes as soon as it is asked to. */
static inline uint32_t hpa_replicas(Orca *orca, const HpaDeployment *deployment,
                                    const OrcaStage *stage)
{
    bool under_way =
        deployment->rescale != 0 && orca_outcome(orca, deployment->rescale) == ORCA_OUTCOME_PENDING;

    return under_way ? deployment->rescale_to : stage->parallelism;
}

static inline void hpa_rescale(Orca *orca, HpaDeployment *deployment, const OrcaStage *stage,
                               uint32_t replicas)
{
    OrcaAction rescale = orca_rescale(orca, stage->id, replicas);

    if (rescale == 0) {
        orca_hold(orca, stage->id);
        return;
    }
    deployment->rescale = rescale;
    deployment->rescale_to = replicas;
}

/* Kubernetes rounds a quantity up to thousandths. A finer target than that is taken as it is. */
static inline double hpa_quantity(const HpaMetric *metric, double value)
{
    double thousandths = metric->target * 1000;
    bool is_fine = metric->type != HPA_UTILIZATION && fabs(thousandths - round(thousandths)) > 1e-7;

    /* Adding zero turns -0 into 0. */
    return ceil(value * (is_fine ? 1e12 : 1e3) - 1e-5) + 0.0;
}

static inline double hpa_pod_value(Orca *orca, const OrcaStage *stage, const OrcaInfo *pod,
                                   const char *name)
{
    bool is_of_pod = strcmp(name, "cpu_s") == 0 || strcmp(name, "busy_s") == 0;
    double value =
        is_of_pod ? NAN : orca_measure(orca, stage->id, pod->replica, name, ORCA_MEAN, 0);

    return isnan(value) ? orca_window(orca, pod->id, name, ORCA_MEAN, 0) : value;
}

/* A pod's CPU does not count until a whole sample lies after it became ready. */
static inline HpaPods hpa_read_pods(Orca *orca, const OrcaStage *stage, const HpaMetric *metric)
{
    bool is_cpu = strcmp(metric->name, "cpu_s") == 0;
    HpaPods pods = {0};

    if (is_cpu && stage->complete && stage->running == stage->parallelism && !isnan(stage->cpu))
        return (HpaPods){stage->running,
                         .total = hpa_quantity(metric, stage->cpu * stage->running)};

    for (const OrcaId *id = orca_list(orca, ORCA_PE, stage->id); *id; id++) {
        const OrcaInfo *pod = orca_info(orca, *id);
        double value =
            pod->phase == ORCA_PHASE_RUNNING ? hpa_pod_value(orca, stage, pod, metric->name) : NAN;
        double span_s = is_cpu ? orca_window(orca, *id, "cpu_s", ORCA_SPAN, 0) : 0;
        bool is_new = is_cpu && pod->sampled_ns - llround(span_s * 1e9) < pod->changed_ns;

        if (pod->phase == ORCA_PHASE_RETIRING)
            continue;
        if (pod->phase < ORCA_PHASE_RUNNING || (!isnan(value) && is_new)) {
            pods.unready++;
        } else if (isnan(value)) {
            pods.missing++;
        } else {
            pods.ready++;
            pods.total += hpa_quantity(metric, value);
        }
    }
    return pods;
}

/* The operator's own metric of that name, or else its job's. */
static inline double hpa_read_external(Orca *orca, const OrcaSurvey *job, const OrcaStage *stage,
                                       const char *name)
{
    if (strcmp(name, "lag") == 0)
        return job->lag;

    double value = orca_window(orca, stage->id, name, ORCA_MEAN, 0);
    return isnan(value) ? orca_window(orca, job->job, name, ORCA_MEAN, 0) : value;
}

static inline void hpa_gather(HpaAdvice *advice, const HpaMetric *metric, double value,
                              double replicas)
{
    if (isnan(replicas))
        advice->failing = metric->name;
    else if (!(replicas <= advice->replicas))
        *advice = (HpaAdvice){replicas, *metric, value, advice->failing};
}

static inline void hpa_gather_pods(Orca *orca, const Hpa *hpa, const OrcaStage *stage,
                                   double replicas, const HpaMetric *metric, HpaAdvice *advice)
{
    HpaPods pods = hpa_read_pods(orca, stage, metric);
    double request = 0;
    double target = hpa_quantity(metric, metric->target);

    if (metric->type == HPA_UTILIZATION) {
        request = hpa_quantity(metric, stage->cpu_request > 0 ? stage->cpu_request : 1);
        target = round(metric->target * 1e12) / 1e10;
    }
    hpa_gather(advice, metric, hpa_ratio(pods.total, pods.ready, request, target) * metric->target,
               hpa_advise_by_pods(hpa, replicas, pods, request, target));
}

static inline void hpa_gather_external(const Hpa *hpa, const OrcaStage *stage, double replicas,
                                       const HpaMetric *metric, double value, HpaAdvice *advice)
{
    double total = hpa_quantity(metric, value);
    double target = hpa_quantity(metric, metric->target);

    if (metric->type == HPA_VALUE)
        hpa_gather(advice, metric, value,
                   hpa_advise_by_value(hpa, replicas, stage->running, total, target));
    else
        hpa_gather(advice, metric, value / replicas,
                   hpa_advise_by_average(hpa, replicas, total, target));
}

/* The size that the advice leads to, with its reason given. */
static inline uint32_t hpa_follow(Orca *orca, const Hpa *hpa, HpaHistory *history,
                                  const OrcaStage *stage, double replicas, const HpaAdvice *advice)
{
    const HpaMetric *metric = &advice->metric;
    double ratio = advice->value / metric->target;
    double stable = hpa_stabilize(hpa, history, orca_now(orca), replicas, advice->replicas);
    double limited = hpa_limit(hpa, history, orca_now(orca), replicas, stable);
    uint32_t wanted = orca_bounded(stage, limited);

    if (limited > wanted && hpa->states_max)
        orca_warn(
            orca, "held_by_operator",
            "%s would give '%s' more than the %u replicas that its max-parallelism, partitions "
            "or key groups allow; a cluster would run the rest too, and they are not counted",
            orca->policy->name, stage->name, wanted);
    if (wanted != replicas)
        orca_because(orca, "%s is %.4g%s against a target of %.4g", metric->name, advice->value,
                     metric->type == HPA_VALUE ? "" : " per replica", metric->target);
    else if (advice->replicas == replicas && hpa_tolerates(hpa, round(ratio * 1e9) / 1e9))
        orca_because(orca, "within the tolerance");
    else if (advice->replicas == replicas)
        orca_because(orca, "the advice is its present size");
    else
        orca_because(orca, stable == replicas ? "waiting out the stabilization window"
                                              : "held by a bound or a rate limit");
    orca_note(orca, "value", advice->value);
    orca_note(orca, "target", metric->target);
    orca_note(orca, "ratio", ratio);
    orca_note(orca, "advice", advice->replicas);
    return wanted;
}

/* Takes one decision. A metric that fails lets the others add replicas, but remove none. */
static inline void hpa_decide(Orca *orca, const Hpa *hpa, HpaDeployment *deployment,
                              const OrcaStage *stage, const HpaAdvice *advice)
{
    uint32_t replicas = hpa_replicas(orca, deployment, stage);
    uint32_t wanted = orca_bounded(stage, hpa_bound(hpa, replicas));

    hpa_observe(hpa, &deployment->history, orca_now(orca), replicas);
    if (replicas == 0) {
        orca_because(orca, "an HPA leaves a Deployment of no replicas alone");
        orca_hold(orca, stage->id);
        return;
    }
    if (wanted != replicas) {
        orca_because(orca, "it is outside the autoscaler's bounds");
    } else if (advice->failing != NULL && !(advice->replicas >= replicas)) {
        orca_hold_for_metrics(orca, stage->id, advice->failing);
        return;
    } else {
        wanted = hpa_follow(orca, hpa, &deployment->history, stage, replicas, advice);
    }

    if (wanted != replicas)
        hpa_record(hpa, &deployment->history, orca_now(orca), (double)wanted - replicas);
    hpa_rescale(orca, deployment, stage, wanted);
}

#endif
