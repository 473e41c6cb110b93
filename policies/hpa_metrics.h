/* Reads an operator's metrics as Kubernetes reports them, and gathers their advice. */
#ifndef POLICIES_HPA_METRICS_H
#define POLICIES_HPA_METRICS_H

#include "hpa_law.h"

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
    if (strcmp(name, "lag") == 0) {
        double own = orca_value(orca, stage->id, name);
        return isnan(own) || own == stage->lag ? job->lag : own;
    }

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

#endif
