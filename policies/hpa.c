/* The Kubernetes Horizontal Pod Autoscaler, with each operator as a Deployment of its own. */
#include "hpa.h"

/* clang-format off */
#define FURTHER_METRIC(number)                                                                     \
    {"metric" number, ORCA_PARAM_TEXT, "", "a further metric; the highest advice wins", 0, 0, NULL},\
    {"target" number, ORCA_PARAM_NUMBER, "", "its target", 1e-9, 1e15, NULL},                      \
    {"type" number, ORCA_PARAM_CHOICE, "", "its type", 0, 0, HPA_TARGET_TYPES}
/* clang-format on */

static const char *const metric_numbers[] = {"", "2", "3", "4"};

enum {
    MAX_METRICS = sizeof metric_numbers / sizeof *metric_numbers
};

static const OrcaParam params[] = {
    {"metric", ORCA_PARAM_TEXT, "cpu_s", "a counter, read as a rate, or a gauge", 0, 0, NULL},
    {"target", ORCA_PARAM_NUMBER, "0.8", "its value per replica; for CPU, of the request", 1e-9,
     1e15, NULL},
    {"averageUtilization", ORCA_PARAM_INTEGER, "", "the CPU target, in percent", 1, 1e6, NULL},
    {"type", ORCA_PARAM_CHOICE, "",
     "of the target; else Utilization, AverageValue for lag, or Pods", 0, 0, HPA_TARGET_TYPES},
    {"minReplicas", ORCA_PARAM_INTEGER, "1", "the fewest replicas", 1, HPA_MAX_COUNT, NULL},
    {"maxReplicas", ORCA_PARAM_INTEGER, "1000000", "the most replicas", 1, HPA_MAX_COUNT, NULL},
    HPA_PARAMS,
    FURTHER_METRIC("2"),
    FURTHER_METRIC("3"),
    FURTHER_METRIC("4"),
    {0},
};

typedef struct {
    Hpa hpa;
    uint32_t metric_count;
    HpaMetric metrics[MAX_METRICS];
} Settings;

static HpaTargetType usual_type(const char *metric)
{
    if (strcmp(metric, "cpu_s") == 0)
        return HPA_UTILIZATION;
    return strcmp(metric, "lag") == 0 ? HPA_AVERAGE_VALUE : HPA_PODS;
}

/* A lone metric of no stated type, such as busy_s, can be a share too. */
static void set_utilization(Orca *orca, Settings *settings, double share)
{
    bool is_lone = settings->metric_count == 1 && !orca_param(orca, "type")->given;

    for (uint32_t i = 0; i < settings->metric_count; i++) {
        if (is_lone || settings->metrics[i].type == HPA_UTILIZATION) {
            settings->metrics[i].target = share;
            return;
        }
    }
    orca_give_up(orca, "no metric's type is Utilization; give `target` for averageUtilization");
}

static void read_settings(Orca *orca)
{
    Settings *settings = orca->state;
    const OrcaValue *percent = orca_param(orca, "averageUtilization");

    *settings = (Settings){.hpa = hpa_read(orca, "minReplicas", "maxReplicas")};
    for (size_t i = 0; i < MAX_METRICS; i++) {
        const char *name = hpa_param(orca, "metric", metric_numbers[i])->text;
        const OrcaValue *type = hpa_param(orca, "type", metric_numbers[i]);
        double target = hpa_param(orca, "target", metric_numbers[i])->number;

        if (*name != '\0' && target == 0)
            orca_give_up(orca, "metric%s has no target; give target%s", metric_numbers[i],
                         metric_numbers[i]);
        if (*name != '\0')
            settings->metrics[settings->metric_count++] = (HpaMetric){
                name, type->given ? (HpaTargetType)type->number : usual_type(name), target};
    }
    if (settings->metric_count == 0)
        orca_give_up(orca,
                     "it has no metric that a scenario has; name one with the param 'metric', "
                     "such as cpu_s, lag or tuples_offered");
    if (percent->given)
        set_utilization(orca, settings, percent->number / 100);
}

static void start(Orca *orca)
{
    read_settings(orca);
    hpa_start(orca);
}

static void review(Orca *orca, const OrcaSurvey *job, const OrcaStage *stage)
{
    const Settings *settings = orca->state;
    HpaDeployment *deployment = orca_memory(orca, stage->id, sizeof(HpaDeployment));
    double replicas = hpa_replicas(orca, deployment, stage);
    HpaAdvice advice = {.replicas = NAN};

    for (uint32_t i = 0; i < settings->metric_count; i++) {
        const HpaMetric *metric = &settings->metrics[i];
        if (metric->type == HPA_UTILIZATION || metric->type == HPA_PODS)
            hpa_gather_pods(orca, &settings->hpa, stage, replicas, metric, &advice);
        else
            hpa_gather_external(&settings->hpa, stage, replicas, metric,
                                hpa_read_external(orca, job, stage, metric->name), &advice);
    }
    hpa_decide(orca, &settings->hpa, deployment, stage, &advice);
}

static void handle(Orca *orca, const OrcaEvent *event)
{
    (void)event;
    hpa_each_target(orca, review);
}

ORCA_POLICY(.name = "hpa", .summary = "Kubernetes' Horizontal Pod Autoscaler, on CPU by default",
            .params = params, .param_prefix = "behavior.", .state_size = sizeof(Settings),
            .check = read_settings, .start = start, .event = handle,
            .ranges = "target=x0.2..x5 target2=x0.2..x5 target3=x0.2..x5 target4=x0.2..x5 "
                      "averageUtilization=x0.2..x5 minReplicas=1..peak " HPA_RANGES);
