/* Dhalion, Heron's health manager (see docs/autoscalers.md): grows the one operator that causes
 * back-pressure, and never shrinks. */
#include <orca/policy.h>

#define MAX_GROWTH 4.0

static const OrcaParam params[] = {
    {"health.policy.interval.ms", ORCA_PARAM_INTEGER, "120000", "between diagnoses", 1, 1e9, NULL},
    {"noiseFilterMillis", ORCA_PARAM_INTEGER, "20", "back-pressure to ignore, in each second", 0,
     1000, NULL},
    {0},
};

/* Since the last diagnosis. */
typedef struct {
    double sum_ms;
    uint32_t epochs;
} Pressure;

static void start(Orca *orca)
{
    int64_t interval_ns =
        (int64_t)orca_param(orca, "health.policy.interval.ms")->number * ORCA_MILLISECOND;

    orca_submit_all(orca);
    orca_restart_failures(orca, true);
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_EPOCH});
    orca_timer(orca, "diagnose", interval_ns, interval_ns);
}

/* The time that its senders wait, less what it merely passes on from further down. */
static double pressure_ms(const OrcaSurvey *job, const OrcaStage *stage)
{
    double waited = 0;

    for (uint32_t i = 0; i < stage->inflow_count; i++)
        waited = fmax(waited, job->stages[stage->inflows[i].from]->blocked);
    return 1000 * fmax(0, fmin(waited - stage->blocked, stage->busiest));
}

static void sense(Orca *orca, const OrcaSurvey *job)
{
    if (!job->complete)
        orca_hold_for_metrics(orca, job->job, NULL);
    for (uint32_t i = 0; job->complete && i < job->count; i++) {
        Pressure *pressure = orca_memory(orca, job->stages[i]->id, sizeof(Pressure));
        pressure->sum_ms += isnan(job->stages[i]->blocked) ? 0 : pressure_ms(job, job->stages[i]);
        pressure->epochs++;
    }
}

static void diagnose(Orca *orca, const OrcaSurvey *job)
{
    const OrcaStage *culprit = NULL;
    double worst_ms = orca_param(orca, "noiseFilterMillis")->number;

    for (uint32_t i = 0; i < job->count; i++) {
        Pressure *pressure = orca_memory(orca, job->stages[i]->id, sizeof(Pressure));
        if (job->stages[i]->scalable && pressure->sum_ms > worst_ms * pressure->epochs) {
            culprit = job->stages[i];
            worst_ms = pressure->sum_ms / pressure->epochs;
        }
        *pressure = (Pressure){0};
    }
    if (culprit == NULL)
        return;

    double growth = fmin(MAX_GROWTH, worst_ms / fmax(1, 1000 - worst_ms));
    orca_because(orca, "it holds its senders back for %.0f ms of each second", worst_ms);
    orca_note(orca, "back_pressure_ms", worst_ms);
    if (orca_rescale(orca, culprit->id, culprit->parallelism * (1 + growth)) == 0) {
        orca_because(orca, "it holds its senders back, but is at its max-parallelism");
        orca_hold(orca, culprit->id);
    }
}

static void handle(Orca *orca, const OrcaEvent *event)
{
    for (const OrcaId *job = orca_list(orca, ORCA_JOB, 0); *job; job++)
        (event->kind == ORCA_EVENT_TIMER ? diagnose : sense)(orca, orca_survey(orca, *job));
}

ORCA_POLICY(.name = "dhalion", .summary = "Heron's Dhalion: grows what causes back-pressure",
            .params = params, .param_prefix = "BackPressureDetector.", .start = start,
            .event = handle);
