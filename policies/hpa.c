/* The Kubernetes Horizontal Pod Autoscaler, with each operator as a Deployment of its own. */
#include "hpa.h"

static const OrcaParam params[] = {
    {"metric", ORCA_PARAM_TEXT, "cpu_s", "a counter, read as a rate, or a gauge", 0, 0, NULL},
    {"target", ORCA_PARAM_NUMBER, "0.8", "the metric's value per replica", 1e-9, 1e15, NULL},
    {"averageUtilization", ORCA_PARAM_INTEGER, "", "the target, in percent", 1, 1e6, NULL},
    {"minReplicas", ORCA_PARAM_INTEGER, "1", "the fewest replicas", 1, 1e6, NULL},
    {"maxReplicas", ORCA_PARAM_INTEGER, "1000000", "the most replicas", 1, 1e6, NULL},
    HPA_PARAMS,
    {0},
};

typedef struct {
    Hpa hpa;
    const char *metric;
    double target;
} Settings;

static void check(Orca *orca)
{
    hpa_check(orca, "minReplicas", "maxReplicas");
}

static void start(Orca *orca)
{
    const OrcaValue *percent = orca_param(orca, "averageUtilization");

    *(Settings *)orca->state = (Settings){
        .hpa = hpa_start(orca, "minReplicas", "maxReplicas"),
        .metric = orca_param(orca, "metric")->text,
        .target = percent->given ? percent->number / 100 : orca_param(orca, "target")->number,
    };
}

static double per_replica(Orca *orca, const OrcaStage *stage, const char *metric)
{
    if (strcmp(metric, "cpu_s") == 0)
        return stage->cpu;
    if (strcmp(metric, "busy_s") == 0)
        return stage->busy;
    return orca_window(orca, stage->id, metric, ORCA_MEAN, 0) / stage->parallelism;
}

static void review(Orca *orca, const OrcaStage *stage, bool complete)
{
    const Settings *settings = orca->state;
    double value = per_replica(orca, stage, settings->metric);

    if (complete && !isnan(value)) {
        hpa_decide(orca, &settings->hpa, stage, settings->metric, value, settings->target);
    } else if (complete) {
        orca_because(orca, "it has no metric '%s'", settings->metric);
        orca_hold(orca, stage->id);
    }
}

static void handle(Orca *orca, const OrcaEvent *event)
{
    (void)event;
    for (const OrcaId *id = orca_list(orca, ORCA_JOB, 0); *id; id++) {
        const OrcaSurvey *job = orca_survey(orca, *id);
        for (uint32_t i = 0; i < job->count; i++) {
            if (job->stages[i]->scalable)
                review(orca, job->stages[i], job->stages[i]->complete);
        }
    }
}

ORCA_POLICY(.name = "hpa", .summary = "Kubernetes' Horizontal Pod Autoscaler, on CPU by default",
            .params = params, .param_prefix = "behavior.", .state_size = sizeof(Settings),
            .check = check, .start = start, .event = handle);
