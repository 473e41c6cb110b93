/* Learns each operator's daily cycle and scales ahead of it. A rescale has to be worth its pause,
 * and one that adds replicas but no capacity is undone. */
#include "recent.h"

enum {
    SLOTS = 144,       /* equal stretches of time that make up the cycle */
    CYCLES = 3,        /* that it remembers */
    CHECK_SLOTS = 6,   /* the stretch over which its forecasts are checked */
    TRIAL_EPOCHS = 3,  /* to judge a scale-up by */
    LOOK_HORIZONS = 4, /* how far ahead the gain of shrinking is counted */
};

#define LEVEL_S 90.0     /* the demand is smoothed over this, */
#define SLOW_S 1800.0    /* and its noise, its trend and a replica's speed over this */
#define MAX_GROWTH 2.0   /* that it expects when it has seen only one cycle */
#define SATURATED 0.9    /* the busy share from which a rate shows a capacity */
#define FIRST_TRUST 0.01 /* the weight of its first belief, that the cycle holds */
#define HELPFUL_SHARE 0.1

static const OrcaParam params[] = {
    {"target", ORCA_PARAM_NUMBER, "0.95", "the busy share at the highest demand that it expects",
     0.01, 1, NULL},
    {"margin", ORCA_PARAM_NUMBER, "2", "headroom, in standard deviations of the demand's noise", 0,
     100, NULL},
    {"horizon", ORCA_PARAM_DURATION, "1h", "how long a new size should last", 1, 864000, NULL},
    {"cycle", ORCA_PARAM_DURATION, "1d", "the period to learn", 1, 1e9, NULL},
    {"pause-price", ORCA_PARAM_NUMBER, "5",
     "what a second of pause or catching up costs, in seconds of running the operator", 0, 1e6,
     NULL},
    {"catch-up", ORCA_PARAM_DURATION, "10m", "the time to clear a backlog in", 1, 864000, NULL},
    {0},
};

typedef struct {
    double target;
    double margin;
    int64_t horizon_ns;
    int64_t slot_ns;
    double pause_price;
    double catch_up_s;
    double pause_s;   /* of the last rescale */
    int64_t asked_ns; /* when it asked for that rescale */
} Settings;

typedef struct {
    double past[SLOTS][CYCLES]; /* the mean demand in each slot of the last cycles */
    double profile[SLOTS];      /* the usual demand; 0 until it has been seen */
    double expected[SLOTS];     /* the same, as it was before the slot last came */
    double agreement; /* these two are the sums of a regression of real on expected change */
    double expectation;
    int64_t slot; /* the one being summed, counted from the start */
    double slot_sum;
    double slot_epochs;

    int64_t seen_ns;
    double level_per_s; /* the demand, smoothed over LEVEL_S */
    double slow_per_s;  /* and over SLOW_S */
    double variance;    /* of the demand around its level, relative to it */
    double taken;       /* these two decay together; their ratio is one replica's speed */
    double busy_replicas;
    Recent levels; /* the replicas that its demand has needed lately */

    int64_t resized_ns;
    uint32_t grown_from; /* while a scale-up is on trial */
    uint32_t trial_epochs;
    double capacity_before_per_s;
    double trial_capacity_per_s;
    uint32_t ceiling; /* since one was undone */
    int64_t ceiling_until_ns;
} Model;

static void start(Orca *orca)
{
    *(Settings *)orca->state = (Settings){
        .target = orca_param(orca, "target")->number,
        .margin = orca_param(orca, "margin")->number,
        .horizon_ns = orca_param(orca, "horizon")->ns,
        .slot_ns = orca_param(orca, "cycle")->ns / SLOTS,
        .pause_price = orca_param(orca, "pause-price")->number,
        .catch_up_s = orca_param(orca, "catch-up")->number,
    };
    orca_submit_all(orca);
    orca_restart_failures(orca, true);
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_EPOCH | ORCA_EVENT_ACTION_OUTCOME,
                                     .name = "rescale"});
}

/* The median, so that a burst that came once is not expected again. Unseen cycles are zero. */
static double usual_of(const double past[CYCLES])
{
    double median = fmax(fmin(past[0], past[1]), fmin(fmax(past[0], past[1]), past[2]));

    return median > 0 ? median : fmax(past[0], fmax(past[1], past[2]));
}

static void check_forecast(Model *model)
{
    int64_t slot = model->slot;
    int64_t earlier = slot > CHECK_SLOTS ? slot - CHECK_SLOTS : slot;
    double expected = log(model->expected[slot % SLOTS] / model->expected[earlier % SLOTS]);
    double real = log(model->past[slot % SLOTS][slot / SLOTS % CYCLES] /
                      model->past[earlier % SLOTS][earlier / SLOTS % CYCLES]);

    if (isfinite(expected) && isfinite(real)) {
        model->agreement += expected * real - model->agreement / SLOTS;
        model->expectation += expected * expected - model->expectation / SLOTS;
    }
}

static void learn_cycle(Model *model, int64_t slot, double demand_per_s)
{
    if (slot != model->slot && model->slot_epochs > 0) {
        double *past = model->past[model->slot % SLOTS];
        past[model->slot / SLOTS % CYCLES] = model->slot_sum / model->slot_epochs;
        model->expected[model->slot % SLOTS] = model->profile[model->slot % SLOTS];
        model->profile[model->slot % SLOTS] = usual_of(past);
        check_forecast(model);
        model->slot_sum = model->slot_epochs = 0;
    }
    model->slot = slot;
    model->slot_sum += demand_per_s;
    model->slot_epochs++;
}

static void learn(const Settings *settings, Model *model, const OrcaStage *stage, int64_t now_ns)
{
    double elapsed_s = model->seen_ns > 0 ? (double)(now_ns - model->seen_ns) / 1e9 : INFINITY;
    double quick = -expm1(-elapsed_s / LEVEL_S);
    double slow = -expm1(-elapsed_s / SLOW_S);

    if (model->level_per_s > 0) {
        double error = fmin(1, stage->demand_per_s / model->level_per_s - 1);
        model->variance += slow * (error * error - model->variance);
    }
    model->level_per_s += quick * (stage->demand_per_s - model->level_per_s);
    model->slow_per_s += slow * (stage->demand_per_s - model->slow_per_s);
    model->taken += quick * (stage->in_per_s - model->taken);
    model->busy_replicas += quick * (stage->busiest * stage->running - model->busy_replicas);
    model->seen_ns = now_ns;
    learn_cycle(model, now_ns / settings->slot_ns, stage->demand_per_s);
}

/* The usual demand `ahead` slots from now, as a multiple of the usual demand now. Until a cycle has
 * been seen, a rise is taken to go on for one more stretch like the last. */
static double growth(const Model *model, int64_t ahead)
{
    double now = model->profile[model->slot % SLOTS];
    double then = model->profile[(model->slot + ahead) % SLOTS];

    if (ahead == 0)
        return 1;
    if (now <= 0 || then <= 0)
        return model->slow_per_s > 0 ? fmin(1.5, fmax(1, model->level_per_s / model->slow_per_s))
                                     : 1;

    /* A cycle counts as far as it has come true lately, so that noise is not taken for one. */
    double trust = (model->agreement + FIRST_TRUST) / (model->expectation + FIRST_TRUST);
    double ratio = pow(then / now, fmax(0, fmin(1, trust)));
    return model->slot + ahead >= 2 * (int64_t)SLOTS ? ratio : fmin(ratio, MAX_GROWTH);
}

static double peak_growth(const Model *model, int64_t slots)
{
    double peak = 1;

    for (int64_t ahead = 1; ahead <= slots && ahead < SLOTS; ahead++)
        peak = fmax(peak, growth(model, ahead));
    return peak;
}

/* With key groups, only some sizes lighten the busiest replica. */
static uint32_t fit(const OrcaStage *stage, double replicas)
{
    double shards = stage->partitions > 0 ? stage->partitions : stage->key_groups;

    if (shards > 0 && replicas > 1 && replicas < shards)
        replicas = shards / floor(shards / replicas);
    return orca_bounded(stage, replicas);
}

static void resize(Orca *orca, const OrcaStage *stage, Model *model, uint32_t wanted)
{
    bool on_trial = wanted > stage->parallelism && stage->busiest >= SATURATED;

    model->grown_from = on_trial ? stage->parallelism : 0;
    model->capacity_before_per_s = stage->in_per_s / stage->busiest;
    model->trial_capacity_per_s = 0;
    model->trial_epochs = 0;
    model->resized_ns = ((Settings *)orca->state)->asked_ns = orca_now(orca);
    orca_note(orca, "demand_per_s", model->level_per_s);
    orca_note(orca, "replica_per_s", model->taken / model->busy_replicas);
    orca_note(orca, "noise", sqrt(model->variance));
    orca_rescale(orca, stage->id, wanted);
}

/* Returns whether the verdict on the last scale-up is still out, or has just undone it. */
static bool judge(Orca *orca, const OrcaStage *stage, Model *model)
{
    const Settings *settings = orca->state;

    if (model->grown_from == 0 || stage->parallelism <= model->grown_from || !(stage->busiest > 0))
        return false;

    double before = model->capacity_before_per_s;
    double expected = before * stage->parallelism / model->grown_from;
    model->trial_capacity_per_s =
        fmax(model->trial_capacity_per_s, stage->in_per_s / stage->busiest);
    if (model->trial_capacity_per_s - before >= HELPFUL_SHARE * (expected - before)) {
        model->grown_from = 0;
        return false;
    }
    if (++model->trial_epochs < TRIAL_EPOCHS)
        return true;

    model->ceiling = model->grown_from;
    model->ceiling_until_ns = orca_now(orca) + LOOK_HORIZONS * settings->horizon_ns;
    orca_because(orca, "the last scale-up did not help");
    orca_note(orca, "capacity_before_per_s", before);
    orca_note(orca, "capacity_after_per_s", model->trial_capacity_per_s);
    resize(orca, stage, model, model->ceiling);
    return true;
}

static void grow(Orca *orca, const OrcaStage *stage, Model *model, double replicas)
{
    uint32_t wanted = fit(stage, replicas);

    if (orca_now(orca) < model->ceiling_until_ns && wanted > model->ceiling)
        wanted = model->ceiling;
    if (wanted <= stage->parallelism) {
        orca_because(orca, "it needs more, but is at its bound or more did not help");
        orca_hold(orca, stage->id);
        return;
    }
    orca_because(orca, "the demand that it expects needs %.1f replicas", replicas);
    resize(orca, stage, model, wanted);
}

/* `replicas` is what the present demand needs. */
static void shrink(Orca *orca, const OrcaStage *stage, Model *model, double replicas)
{
    const Settings *settings = orca->state;
    int64_t slots = settings->horizon_ns / settings->slot_ns + 1;
    uint32_t wanted = fit(stage, replicas * peak_growth(model, slots));

    if (wanted >= stage->parallelism ||
        orca_now(orca) < model->resized_ns + settings->horizon_ns / 2)
        return;

    int64_t lasts = slots;
    while (lasts < LOOK_HORIZONS * slots && lasts < SLOTS &&
           replicas * growth(model, lasts) <= wanted)
        lasts++;

    double gain = (stage->parallelism - wanted) * (double)(lasts * settings->slot_ns) / 1e9;
    double busy = model->level_per_s * model->busy_replicas / fmax(model->taken, 1e-9) / wanted;
    double behind_s = settings->pause_s / fmax(1 - busy, 0.01);
    double price = settings->pause_price * behind_s * stage->parallelism;
    orca_because(orca, gain > price ? "fewer replicas will do, for long enough to pay for the pause"
                                    : "fewer replicas would not pay for the pause");
    orca_note(orca, "gain_replica_s", gain);
    orca_note(orca, "price_replica_s", price);
    if (gain > price)
        resize(orca, stage, model, wanted);
    else
        orca_hold(orca, stage->id);
}

/* `lag_s` is the job's backlog, in seconds of its input. */
static void size_operator(Orca *orca, const OrcaStage *stage, double lag_s)
{
    const Settings *settings = orca->state;
    Model *model = orca_memory(orca, stage->id, sizeof(Model));
    int64_t now_ns = orca_now(orca);

    if (isnan(stage->demand_per_s) || isnan(stage->busiest))
        return;
    learn(settings, model, stage, now_ns);
    if (judge(orca, stage, model))
        return;

    double per_tuple =
        model->taken > 0 ? model->busy_replicas / model->taken / settings->target : 0;
    double headroom = 1 + settings->margin * sqrt(model->variance);
    double expected = model->level_per_s * headroom * per_tuple;
    double urgent = stage->demand_per_s * (1 + lag_s / settings->catch_up_s) * per_tuple;
    double lately = recent_highest(&model->levels, (RecentValue){now_ns, expected, false},
                                   now_ns - settings->horizon_ns / 2)
                        .value;

    /* Half of the headroom may be used up before it grows, so that noise does not make it. */
    double soon = model->level_per_s * (1 + headroom) / 2 * per_tuple * peak_growth(model, 1);
    bool overrun = urgent * settings->target > stage->parallelism && stage->busiest >= SATURATED;
    if (soon > stage->parallelism || overrun) {
        double peak = peak_growth(model, settings->horizon_ns / settings->slot_ns + 1);
        grow(orca, stage, model, fmax(expected * peak, overrun ? urgent * (1 + headroom) / 2 : 0));
    } else if (lag_s < 1 && (model->taken > 0 || stage->demand_per_s == 0)) {
        shrink(orca, stage, model, fmax(lately, urgent));
    }
}

static void review(Orca *orca, const OrcaSurvey *job)
{
    double input_per_s = 0;

    if (!job->complete)
        orca_hold_for_metrics(orca, job->job, NULL);
    for (uint32_t i = 0; job->complete && i < job->count; i++)
        input_per_s += job->stages[i]->inflow_count == 0 ? job->stages[i]->demand_per_s : 0;

    double lag_s = job->backlog > 0 ? job->backlog / fmax(input_per_s, 1e-9) : 0;
    for (uint32_t i = 0; job->complete && i < job->count; i++) {
        if (job->stages[i]->scalable)
            size_operator(orca, job->stages[i], lag_s);
    }
}

static void handle(Orca *orca, const OrcaEvent *event)
{
    Settings *settings = orca->state;

    if (event->kind == ORCA_EVENT_ACTION_OUTCOME) {
        if (event->outcome == ORCA_OUTCOME_DONE)
            settings->pause_s = (double)(event->time_ns - settings->asked_ns) / 1e9;
        return;
    }
    for (const OrcaId *job = orca_list(orca, ORCA_JOB, 0); *job; job++)
        review(orca, orca_survey(orca, *job));
}

ORCA_POLICY(.name = "forecast", .summary = "Learns the daily cycle and scales ahead of it",
            .params = params, .state_size = sizeof(Settings), .start = start, .event = handle);
