/* Holds a latency target by telling Shed operators what share to drop, and stops when the job can
 * keep up again. */
#include <orca/policy.h>

/* Aim a little below capacity, or queues would never empty. */
#define HEADROOM 0.95

/* What waits is to be gone in this many polls. Fewer would overshoot, since metrics are stale. */
#define POLLS_TO_DRAIN 2

static void start(Orca *orca)
{
    orca_submit_all(orca);
    orca_restart_failures(orca, true);
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_EPOCH});
}

/* Marks the stages that tuples from `shed` come to. Producers come before their consumers. */
static void mark_downstream(const OrcaSurvey *survey, const OrcaStage *shed, bool *reached)
{
    for (uint32_t i = 0; i < survey->count; i++) {
        const OrcaStage *stage = survey->stages[i];

        reached[i] = false;
        for (uint32_t k = 0; k < stage->inflow_count; k++) {
            uint32_t from = stage->inflows[k].from;

            reached[i] = reached[i] || from == shed->index || reached[from];
        }
    }
}

/* How many tuples, counted where they leave `shed`, the operators after it can take in `span_s`
 * and be left with empty queues. */
static double room_after(const OrcaSurvey *survey, const OrcaStage *shed, double span_s)
{
    bool reached[survey->count];
    double room = INFINITY;

    mark_downstream(survey, shed, reached);
    for (uint32_t i = 0; i < survey->count; i++) {
        const OrcaStage *stage = survey->stages[i];

        if (reached[i] && stage->in_per_s > 0 && stage->busiest > 0) {
            double own = HEADROOM * span_s * stage->in_per_s / stage->busiest - stage->queue_size;
            double reach_per_s = stage->demand_per_s / shed->demand_per_s * shed->in_per_s;

            room = fmin(room, own * shed->out_per_s / reach_per_s);
        }
    }
    return fmax(room, 0);
}

static void adjust(Orca *orca, const OrcaSurvey *survey, const OrcaStage *stage)
{
    double present = orca_measure(orca, stage->id, 0, "share", ORCA_LATEST, 0);
    double target_s = orca_param(orca, "latency")->number;
    double span_s = POLLS_TO_DRAIN * (double)orca_poll(orca, 0) / ORCA_SECOND;
    double coming = stage->demand_per_s * span_s + survey->backlog + fmax(0, stage->queue_size);
    double room = room_after(survey, stage, span_s);

    if (isnan(coming) || (present == 0 && !(survey->latency_p99_s > target_s)))
        return;

    /* Whole percents, so that noise causes fewer commands. */
    double needed = ceil(100 * (1 - room / fmax(coming, 1))) / 100;
    double share = fmin(fmax(needed, 0), orca_param(orca, "max-share")->number);

    if (share != present) {
        orca_because(orca,
                     "p99 is %.3g s against %.3g s; %.0f tuples are due in %.0f s, and %.0f fit",
                     survey->latency_p99_s, target_s, coming, span_s, fmin(room, coming));
        orca_control(orca, stage->id, "share", "%g", share);
    }
}

static void handle(Orca *orca, const OrcaEvent *event)
{
    (void)event;
    for (const OrcaId *job = orca_list(orca, ORCA_JOB, 0); *job; job++) {
        const OrcaSurvey *survey = orca_survey(orca, *job);

        if (!survey->complete)
            orca_hold_for_metrics(orca, *job, NULL);
        for (uint32_t i = 0; survey->complete && i < survey->count; i++) {
            if (strcmp(orca_info(orca, survey->stages[i]->id)->type, "Shed") == 0)
                adjust(orca, survey, survey->stages[i]);
        }
    }
}

static const OrcaParam params[] = {
    {"latency", ORCA_PARAM_DURATION, "2s", .help = "the p99 above which it begins to shed"},
    {"max-share", ORCA_PARAM_NUMBER, "0.95", "the most that it sheds", .max = 0.99},
    {0},
};

ORCA_POLICY(.name = "shed", .summary = "Drops just enough tuples to hold a latency target",
            .params = params, .start = start, .event = handle);
