/* DS2 (Kalavri et al., OSDI 2018; see docs/autoscalers.md): sizes every operator in one step, from
 * the rate that it would get if nothing held tuples back and the rate that one replica manages
 * while it is busy. */
#include <orca/policy.h>

enum {
    MAX_ACTIVATION = 100
};

static const OrcaParam params[] = {
    {"target", ORCA_PARAM_NUMBER, "1", "the share of its time that a replica should be busy", 0.01,
     1, NULL},
    {"warm_up_time", ORCA_PARAM_INTEGER, "0", "whole epochs to ignore after a start or a rescale",
     0, 1e6, NULL},
    {"activation_time", ORCA_PARAM_INTEGER, "1", "epochs of advice to gather before acting", 1,
     MAX_ACTIVATION, NULL},
    {"combine", ORCA_PARAM_CHOICE, "max", "which of the gathered advice to follow", 0, 0,
     "max,median"},
    {"min_change", ORCA_PARAM_INTEGER, "1", "the fewest replicas worth a rescale", 1, 1e6, NULL},
    {"ignore_fall_of_one", ORCA_PARAM_BOOLEAN, "false",
     "as DS2's controller, rescale only if some operator grows, or shrinks by two", 0, 0, NULL},
    {0},
};

typedef struct {
    double target;
    uint32_t warm_up;
    uint32_t activation;
    bool median;
    double min_change;
    bool ignores_fall_of_one;
} Settings;

typedef struct {
    int64_t changed_ns;
    int64_t sampled_ns;
    uint32_t epochs; /* since the job last changed */
} Progress;

static void start(Orca *orca)
{
    *(Settings *)orca->state = (Settings){
        .target = orca_param(orca, "target")->number,
        .warm_up = (uint32_t)orca_param(orca, "warm_up_time")->number,
        .activation = (uint32_t)orca_param(orca, "activation_time")->number,
        .median = orca_param(orca, "combine")->number == 1,
        .min_change = orca_param(orca, "min_change")->number,
        .ignores_fall_of_one = orca_param(orca, "ignore_fall_of_one")->number != 0,
    };
    orca_submit_all(orca);
    orca_restart_failures(orca, true);
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_EPOCH});
}

static double true_rate_per_s(const OrcaStage *stage)
{
    return stage->in_per_s / (stage->busy * stage->running);
}

static uint32_t advise(const OrcaStage *stage, double target)
{
    if (stage->demand_per_s == 0)
        return stage->min_parallelism;
    if (!(stage->in_per_s > 0))
        return stage->parallelism;
    return orca_bounded(stage, stage->demand_per_s / true_rate_per_s(stage) / target);
}

static void insert_sorted(uint32_t *advice, uint32_t count, uint32_t wanted)
{
    for (; count > 0 && advice[count - 1] > wanted; count--)
        advice[count] = advice[count - 1];
    advice[count] = wanted;
}

static uint32_t *advice_of(Orca *orca, const OrcaStage *stage)
{
    const Settings *settings = orca->state;

    return orca_memory(orca, stage->id, settings->activation * sizeof(uint32_t));
}

/* Once all of the advice has been gathered. */
static uint32_t combine(Orca *orca, const OrcaStage *stage)
{
    const Settings *settings = orca->state;
    uint32_t position = settings->median ? settings->activation / 2 : settings->activation - 1;
    uint32_t wanted = advice_of(orca, stage)[position];

    return fabs((double)wanted - stage->parallelism) < settings->min_change ? stage->parallelism
                                                                            : wanted;
}

static void scale(Orca *orca, const OrcaStage *stage, bool is_worthwhile)
{
    const Settings *settings = orca->state;
    uint32_t wanted = combine(orca, stage);

    if (wanted == stage->parallelism)
        return;
    if (!is_worthwhile) {
        orca_because(orca, "a fall of one replica is not worth a rescale");
        orca_hold(orca, stage->id);
        return;
    }
    orca_because(orca, "it has to take %.6g/s, and a busy replica takes %.6g/s",
                 stage->demand_per_s, true_rate_per_s(stage));
    orca_note(orca, "demand_per_s", stage->demand_per_s);
    orca_note(orca, "true_rate_per_s", true_rate_per_s(stage));
    orca_note(orca, "target", settings->target);
    orca_rescale(orca, stage->id, wanted);
}

static void review(Orca *orca, const OrcaSurvey *job)
{
    const Settings *settings = orca->state;
    Progress *progress = orca_memory(orca, job->job, sizeof(Progress));

    if (progress->changed_ns != job->changed_ns)
        *progress = (Progress){.changed_ns = job->changed_ns};
    if (!job->complete)
        orca_hold_for_metrics(orca, job->job, NULL);
    if (!job->complete || job->sampled_ns == progress->sampled_ns)
        return;
    progress->sampled_ns = job->sampled_ns;
    if (progress->epochs++ < settings->warm_up)
        return;

    uint32_t gathered = (progress->epochs - 1 - settings->warm_up) % settings->activation;
    bool is_due = gathered + 1 == settings->activation;
    bool is_worthwhile = !settings->ignores_fall_of_one;
    for (const OrcaStage *const *stage = job->stages; *stage; stage++) {
        if (!(*stage)->scalable)
            continue;
        insert_sorted(advice_of(orca, *stage), gathered, advise(*stage, settings->target));

        uint32_t wanted = combine(orca, *stage);
        is_worthwhile |= wanted > (*stage)->parallelism || wanted + 1 < (*stage)->parallelism;
    }
    for (const OrcaStage *const *stage = job->stages; is_due && *stage; stage++) {
        if ((*stage)->scalable)
            scale(orca, *stage, is_worthwhile);
    }
}

static void handle(Orca *orca, const OrcaEvent *event)
{
    (void)event;
    for (const OrcaId *job = orca_list(orca, ORCA_JOB, 0); *job; job++)
        review(orca, orca_survey(orca, *job));
}

ORCA_POLICY(.name = "ds2", .summary = "Sizes every operator in one step from its true rate",
            .params = params, .state_size = sizeof(Settings), .start = start, .event = handle,
            .ranges = "target=0.5..1 warm_up_time=0..20 activation_time=1..100 combine=max,median "
                      "min_change=1..8");
