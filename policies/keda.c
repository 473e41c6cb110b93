/* KEDA, release 2.20. Its operator takes a Deployment to and from zero, and an HPA does the rest.
 */
#include "keda_triggers.h"

static const OrcaParam params[] = {
    {"minReplicaCount", ORCA_PARAM_INTEGER, "0", "the fewest replicas; 0 allows the cooldown", 0,
     HPA_MAX_COUNT, NULL},
    {"maxReplicaCount", ORCA_PARAM_INTEGER, "100", "the most replicas", 1, HPA_MAX_COUNT, NULL},
    {"idleReplicaCount", ORCA_PARAM_INTEGER, "", "0 allows the cooldown with any minimum", 0, 0,
     NULL},
    {"pollingInterval", ORCA_PARAM_INTEGER, "30", "seconds between checks for activity", 1, 1e6,
     NULL},
    {"cooldownPeriod", ORCA_PARAM_INTEGER, "300", "inactive seconds before it shrinks all the way",
     0, 1e9, NULL},
    {"initialCooldownPeriod", ORCA_PARAM_INTEGER, "0", "the same if it has never been active", 0,
     1e9, NULL},
    {"fallback.replicas", ORCA_PARAM_INTEGER, "", "what a trigger that keeps failing asks for", 0,
     HPA_MAX_COUNT, NULL},
    {"fallback.failureThreshold", ORCA_PARAM_INTEGER, "3", "the failures in a row that it bears", 0,
     HPA_MAX_COUNT, NULL},
    {"fallback.behavior", ORCA_PARAM_CHOICE, "static", "what the present size counts for", 0, 0,
     "static,currentReplicas,currentReplicasIfHigher,currentReplicasIfLower"},
    KEDA_TRIGGER_PARAMS,
    HPA_PARAMS,
    {0},
};

typedef enum {
    FALLBACK_STATIC,
    FALLBACK_CURRENT,
    FALLBACK_CURRENT_IF_HIGHER,
    FALLBACK_CURRENT_IF_LOWER,
} FallbackBehavior;

typedef struct {
    Hpa hpa;
    bool may_idle;
    int64_t sync_ns;
    int64_t polling_ns;
    int64_t cooldown_ns;
    int64_t initial_cooldown_ns;
    double fallback_replicas; /* NaN for no fallback */
    double failure_threshold;
    FallbackBehavior fallback_behavior;
    int64_t start_s;
    uint32_t trigger_count;
    KedaTrigger triggers[KEDA_MAX_TRIGGERS];
} Settings;

typedef struct {
    HpaDeployment deployment;
    int64_t synced_ns;
    int64_t polled_ns;
    int64_t active_ns; /* 0 if it never was */
    bool is_idle;      /* at zero, or as near as the operator's min-parallelism allows */
    double failures[KEDA_MAX_TRIGGERS];
    KedaPartition partitions[]; /* the job's, for each trigger */
} ScaledObject;

static int64_t seconds_param(Orca *orca, const char *name)
{
    return (int64_t)orca_param(orca, name)->number * ORCA_SECOND;
}

static void read_settings(Orca *orca)
{
    Settings *settings = orca->state;
    const OrcaValue *idle = orca_param(orca, "idleReplicaCount");
    const OrcaValue *fallback = orca_param(orca, "fallback.replicas");

    *settings = (Settings){
        .hpa = hpa_read(orca, "minReplicaCount", "maxReplicaCount"),
        .polling_ns = seconds_param(orca, "pollingInterval"),
        .cooldown_ns = seconds_param(orca, "cooldownPeriod"),
        .initial_cooldown_ns = seconds_param(orca, "initialCooldownPeriod"),
        .fallback_replicas = fallback->given ? fallback->number : NAN,
        .failure_threshold = orca_param(orca, "fallback.failureThreshold")->number,
        .fallback_behavior = (FallbackBehavior)orca_param(orca, "fallback.behavior")->number,
        .start_s = cron_read_start(orca),
    };
    settings->trigger_count = keda_parse_triggers(orca, settings->triggers);

    bool by_cpu_alone = settings->trigger_count == 1 && settings->triggers[0].type == KEDA_CPU;
    settings->may_idle =
        !by_cpu_alone && (idle->given || orca_param(orca, "minReplicaCount")->number == 0);
    if (idle->number != 0)
        orca_give_up(orca, "the HPA would undo an idleReplicaCount other than 0; use 0, or none");
}

static void start(Orca *orca)
{
    Settings *settings = orca->state;

    read_settings(orca);
    settings->sync_ns = hpa_start(orca);
    if (settings->may_idle && orca_param(orca, "pollingInterval")->given) {
        /* The poll period has to divide both the sync period and pollingInterval. */
        int64_t divisor_ns = settings->sync_ns;
        for (int64_t rest_ns = settings->polling_ns; rest_ns != 0;) {
            int64_t next_ns = divisor_ns % rest_ns;
            divisor_ns = rest_ns;
            rest_ns = next_ns;
        }
        orca_poll(orca, divisor_ns);
    }
    if (settings->triggers[settings->trigger_count - 1].type == KEDA_CRON)
        cron_warn_of_default_start(orca, settings->start_s);
}

static KedaReading read_trigger(Orca *orca, KedaTrigger *trigger, const OrcaSurvey *job,
                                const OrcaStage *stage, KedaPartition *partitions)
{
    const Settings *settings = orca->state;

    if (trigger->type == KEDA_KAFKA)
        return keda_read_kafka(orca, trigger, job, partitions);
    if (trigger->type == KEDA_CRON)
        return keda_read_cron(trigger, cron_now_s(orca, settings->start_s));
    if (trigger->type == KEDA_CPU)
        return (KedaReading){0, false};

    double value = hpa_read_external(orca, job, stage, trigger->metric.name);
    return (KedaReading){value, value > trigger->activation};
}

/* The value that makes the HPA ask for the fallback's replicas. */
static KedaReading fall_back(const Settings *settings, const KedaTrigger *trigger, double replicas,
                             double ready)
{
    const double choices[] = {
        [FALLBACK_STATIC] = settings->fallback_replicas,
        [FALLBACK_CURRENT] = replicas,
        [FALLBACK_CURRENT_IF_HIGHER] = fmax(replicas, settings->fallback_replicas),
        [FALLBACK_CURRENT_IF_LOWER] = fmin(replicas, settings->fallback_replicas),
    };
    double value = trigger->metric.target * choices[settings->fallback_behavior];

    if (trigger->metric.type == HPA_VALUE)
        value = ready > 0 ? floor(1000 * value / ready) / 1000 : NAN;
    return (KedaReading){value, !isnan(value)};
}

/* The operator's check for activity. Returns whether it has woken the Deployment or let it idle. */
static bool check_activity(Orca *orca, ScaledObject *object, const OrcaStage *stage,
                           const KedaReading *readings)
{
    const Settings *settings = orca->state;
    int64_t now_ns = orca_now(orca);
    bool is_active = false;
    bool has_failed = false;

    for (uint32_t i = 0; i < settings->trigger_count; i++) {
        is_active |= readings[i].is_active;
        has_failed |= isnan(readings[i].value);
    }
    if (is_active && (object->is_idle || !has_failed))
        object->active_ns = now_ns;

    int64_t cooled_ns = object->active_ns > 0 ? object->active_ns + settings->cooldown_ns
                                              : orca_info(orca, stage->id)->submitted_ns +
                                                    settings->initial_cooldown_ns;
    if (object->is_idle && (is_active || !settings->may_idle))
        orca_because(orca, is_active ? "a trigger is active" : "it is below minReplicaCount");
    else if (!object->is_idle && settings->may_idle && !is_active && !has_failed &&
             now_ns >= cooled_ns)
        orca_because(orca, "no trigger has been active for the cooldown period");
    else
        return false;

    object->is_idle = !object->is_idle;
    hpa_rescale(orca, &object->deployment, stage,
                orca_bounded(stage, object->is_idle ? 0 : settings->hpa.min_replicas));
    return true;
}

static void sync_hpa(Orca *orca, ScaledObject *object, const OrcaStage *stage, double replicas,
                     const KedaReading *readings)
{
    const Settings *settings = orca->state;
    HpaAdvice advice = {.replicas = NAN};

    for (uint32_t i = 0; i < settings->trigger_count; i++) {
        const KedaTrigger *trigger = &settings->triggers[i];
        if (trigger->type == KEDA_CPU)
            hpa_gather_pods(orca, &settings->hpa, stage, replicas, &trigger->metric, &advice);
        else
            hpa_gather_external(&settings->hpa, stage, replicas, &trigger->metric,
                                readings[i].value, &advice);
    }
    hpa_decide(orca, &settings->hpa, &object->deployment, stage, &advice);
}

static bool is_due(int64_t *last_ns, int64_t period_ns, int64_t now_ns)
{
    if (*last_ns > 0 && now_ns - *last_ns < period_ns)
        return false;
    *last_ns = now_ns;
    return true;
}

static void review(Orca *orca, const OrcaSurvey *job, const OrcaStage *stage)
{
    Settings *settings = orca->state;
    KedaReading readings[KEDA_MAX_TRIGGERS] = {0};
    size_t partitions = 0;

    for (uint32_t i = 0; i < job->count; i++)
        partitions += job->stages[i]->partitions;

    size_t size =
        sizeof(ScaledObject) + settings->trigger_count * partitions * sizeof(KedaPartition);
    ScaledObject *object = orca_memory(orca, stage->id, size);
    double replicas = hpa_replicas(orca, &object->deployment, stage);
    object->is_idle = replicas == 0 || (object->is_idle && replicas == stage->min_parallelism);

    bool polls = is_due(&object->polled_ns, settings->polling_ns, orca_now(orca));
    bool syncs = is_due(&object->synced_ns, settings->sync_ns, orca_now(orca)) && !object->is_idle;
    for (uint32_t i = 0; (polls || syncs) && i < settings->trigger_count; i++) {
        KedaTrigger *trigger = &settings->triggers[i];
        readings[i] = read_trigger(orca, trigger, job, stage, object->partitions + i * partitions);

        /* The operator and the HPA each ask, and each failure counts. */
        object->failures[i] = isnan(readings[i].value) ? object->failures[i] + polls + syncs : 0;
        if (object->failures[i] > settings->failure_threshold &&
            !isnan(settings->fallback_replicas))
            readings[i] = fall_back(settings, trigger, replicas, stage->running);
        if (object->is_idle && isnan(readings[i].value))
            orca_hold_for_metrics(orca, stage->id, trigger->metric.name);
    }

    bool has_acted = polls && check_activity(orca, object, stage, readings);
    if (syncs && !has_acted)
        sync_hpa(orca, object, stage, replicas, readings);
}

static void handle(Orca *orca, const OrcaEvent *event)
{
    (void)event;
    hpa_each_target(orca, review);
}

ORCA_POLICY(.name = "keda", .summary = "KEDA: replicas in proportion to the lag, and to zero",
            .params = params, .param_prefix = "behavior.", .state_size = sizeof(Settings),
            .check = read_settings, .start = start, .event = handle,
            .ranges = "lagThreshold=10..1000000 kafka2.lagThreshold=10..1000000 cpu.value=x0.2..x5 "
                      "metric.threshold=x0.1..x10 metric2.threshold=x0.1..x10 "
                      "minReplicaCount=0..peak " HPA_RANGES);
