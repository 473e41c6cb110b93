/* KEDA's Kafka scaler: the job's backlog is the consumer lag, which drives an HPA. */
#include "hpa.h"

static const OrcaParam params[] = {
    {"lagThreshold", ORCA_PARAM_INTEGER, "10", "the lag to aim for, per replica", 1, 1e15, NULL},
    {"activationLagThreshold", ORCA_PARAM_INTEGER, "0", "the lag above which the job is active", 0,
     1e15, NULL},
    {"allowIdleConsumers", ORCA_PARAM_BOOLEAN, "false", "go past the number of partitions", 0, 0,
     NULL},
    {"pollingInterval", ORCA_PARAM_INTEGER, "30", "seconds between checks for activity", 1, 1e6,
     NULL},
    {"cooldownPeriod", ORCA_PARAM_INTEGER, "300", "inactive seconds before it shrinks all the way",
     0, 1e9, NULL},
    {"minReplicaCount", ORCA_PARAM_INTEGER, "0", "the fewest replicas; 0 allows the cooldown", 0,
     1e6, NULL},
    {"maxReplicaCount", ORCA_PARAM_INTEGER, "100", "the most replicas", 1, 1e6, NULL},
    HPA_PARAMS,
    {0},
};

typedef struct {
    Hpa hpa;
    double threshold;
    double activation;
    bool capped;
    int64_t polling_ns;
    int64_t cooldown_ns;
} Settings;

typedef struct {
    int64_t checked_ns;
    int64_t active_ns;
    bool idle;
} Activity;

static void check(Orca *orca)
{
    hpa_check(orca, "minReplicaCount", "maxReplicaCount");
}

static void start(Orca *orca)
{
    *(Settings *)orca->state = (Settings){
        .hpa = hpa_start(orca, "minReplicaCount", "maxReplicaCount"),
        .threshold = orca_param(orca, "lagThreshold")->number,
        .activation = orca_param(orca, "activationLagThreshold")->number,
        .capped = orca_param(orca, "allowIdleConsumers")->number == 0,
        .polling_ns = (int64_t)orca_param(orca, "pollingInterval")->number * ORCA_SECOND,
        .cooldown_ns = (int64_t)orca_param(orca, "cooldownPeriod")->number * ORCA_SECOND,
    };
}

static double reported_lag(const Settings *settings, const OrcaSurvey *job)
{
    double partitions = 0;

    for (uint32_t i = 0; i < job->count; i++)
        partitions += job->stages[i]->partitions;
    if (settings->capped && partitions > 0 &&
        floor(job->backlog / settings->threshold) > partitions)
        return partitions * settings->threshold;
    return job->backlog;
}

/* Where KEDA would have scaled to zero, and so switched the HPA off. */
static bool is_idle(Orca *orca, const OrcaSurvey *job)
{
    const Settings *settings = orca->state;
    Activity *activity = orca_memory(orca, job->job, sizeof(Activity));
    int64_t now_ns = orca_now(orca);

    if (activity->checked_ns > 0 && now_ns - activity->checked_ns < settings->polling_ns)
        return activity->idle;
    if (activity->checked_ns == 0 || job->backlog > settings->activation)
        activity->active_ns = now_ns;
    activity->checked_ns = now_ns;
    activity->idle =
        settings->hpa.min_replicas == 0 && now_ns - activity->active_ns > settings->cooldown_ns;
    return activity->idle;
}

static void review(Orca *orca, const OrcaSurvey *job)
{
    const Settings *settings = orca->state;

    if (isnan(job->backlog) || orca_info(orca, job->job)->phase != ORCA_PHASE_RUNNING)
        return;

    bool idle = is_idle(orca, job);
    double lag = reported_lag(settings, job);
    for (uint32_t i = 0; i < job->count; i++) {
        const OrcaStage *stage = job->stages[i];
        if (stage->scalable && idle) {
            orca_because(orca, "there has been no lag for the cooldown period");
            orca_note(orca, "lag", job->backlog);
            orca_rescale(orca, stage->id, stage->min_parallelism);
        } else if (stage->scalable) {
            hpa_decide(orca, &settings->hpa, stage, "lag", lag / stage->parallelism,
                       settings->threshold);
        }
    }
}

static void handle(Orca *orca, const OrcaEvent *event)
{
    (void)event;
    for (const OrcaId *job = orca_list(orca, ORCA_JOB, 0); *job; job++)
        review(orca, orca_survey(orca, *job));
}

ORCA_POLICY(.name = "keda", .summary = "KEDA's Kafka scaler: replicas in proportion to the lag",
            .params = params, .param_prefix = "behavior.", .state_size = sizeof(Settings),
            .check = check, .start = start, .event = handle);
