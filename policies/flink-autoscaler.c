/* The autoscaler of the Flink Kubernetes Operator, as of its commit 6e9caeb. */
#include "recent.h"

enum {
    MARKS = 128, /* the metric window moves in steps of at least this fraction of itself */
    BUSY_AVERAGE = 1,
    ALIGN_BALANCED = 0,
    ALIGN_OFF = 2,
};

static const OrcaParam params[] = {
    {"enabled", ORCA_PARAM_BOOLEAN, "true", "false makes it do nothing", 0, 0, NULL},
    {"scaling.enabled", ORCA_PARAM_BOOLEAN, "true", "false makes it only advise", 0, 0, NULL},
    {"utilization.target", ORCA_PARAM_NUMBER, "0.7", "the busy share to aim for", 0.01, 1, NULL},
    {"target.utilization", ORCA_PARAM_NUMBER, "", "its older name", 0.01, 1, NULL},
    {"target.utilization.boundary", ORCA_PARAM_NUMBER, "0.3", "the band around it", 0, 1, NULL},
    {"utilization.max", ORCA_PARAM_NUMBER, "", "the top of the band", 0, 1, NULL},
    {"utilization.min", ORCA_PARAM_NUMBER, "", "the bottom of the band", 0, 1, NULL},
    {"metrics.window", ORCA_PARAM_DURATION, "15m", "what it averages over", 0, 0, NULL},
    {"metrics.busy-time.aggregator", ORCA_PARAM_CHOICE, "MAX", "of replicas", 0, 0, "MAX,AVG"},
    {"stabilization.interval", ORCA_PARAM_DURATION, "5m", "ignored after a restart", 0, 0, NULL},
    {"catch-up.duration", ORCA_PARAM_DURATION, "30m", "to clear the backlog in", 0, 0, NULL},
    {"restart.time", ORCA_PARAM_DURATION, "5m", "the pause that it expects", 0, 0, NULL},
    {"backlog-processing.lag-threshold", ORCA_PARAM_DURATION, "5m",
     "the lag at which it counts as catching up", 0, 0, NULL},
    {"scale-down.interval", ORCA_PARAM_DURATION, "1h", "the wait before shrinking", 0, 0, NULL},
    {"scale-down.max-factor", ORCA_PARAM_NUMBER, "0.6", "the most to remove at once", 0, 1, NULL},
    {"scale-up.max-factor", ORCA_PARAM_NUMBER, "100000", "the most to add at once", 0, 1e10, NULL},
    {"vertex.min-parallelism", ORCA_PARAM_INTEGER, "1", "the fewest replicas", 1, 1e6, NULL},
    {"vertex.max-parallelism", ORCA_PARAM_INTEGER, "200", "the most replicas", 1, 1e6, NULL},
    {"scaling.parallelism-alignment.mode", ORCA_PARAM_CHOICE, "BALANCED",
     "how to fit key groups and partitions", 0, 0, "BALANCED,EVENLY_SPREAD,OFF"},
    {"scaling.effectiveness.detection.enabled", ORCA_PARAM_BOOLEAN, "false",
     "stop growing when the last scale-up did not help", 0, 0, NULL},
    {"scaling.effectiveness.threshold", ORCA_PARAM_NUMBER, "0.1",
     "the share of the expected gain that counts as help", 0, 1, NULL},
    {0},
};

typedef struct {
    bool applies;
    double target;
    double upper;
    double lower;
    int64_t window_ns;
    bool by_mean;
    int64_t stabilization_ns;
    double catch_up_s;
    double restart_s;
    double lag_threshold_s;
    int64_t scale_down_ns;
    double least_factor;
    double most_factor;
    double fewest;
    double most;
    int alignment;
    double effective_share; /* -INFINITY unless detection is on */
} Settings;

/* Running sums over the epochs since the job became stable. */
typedef struct {
    int64_t at_ns;
    double epochs;
    double in_per_s;
    double demand_per_s;
    double busy;
} Sums;

typedef struct {
    Sums sums;
    Sums marks[MARKS];
    uint32_t first_mark;
    uint32_t mark_count;

    double in_per_s; /* these five are of the window that ends now */
    double demand_per_s;
    double true_rate_per_s;
    double catch_up_per_s;
    uint32_t wanted;

    Recent shrinking; /* the advice since `shrinking_ns`, while all of it is to shrink */
    int64_t shrinking_ns;
    uint32_t grown_to; /* by the last rescale; 0 if that was not up */
    double rate_before_per_s;
    double rate_expected_per_s;
} Vertex;

typedef struct {
    int64_t changed_ns;
    int64_t collecting_ns; /* 0 until it is stable */
} Progress;

static double number(Orca *orca, const char *name)
{
    return orca_param(orca, name)->number;
}

static double number_or(Orca *orca, const char *name, double fallback)
{
    return orca_param(orca, name)->given ? number(orca, name) : fallback;
}

static void read_settings(Orca *orca)
{
    Settings *settings = orca->state;
    double target =
        number_or(orca, "utilization.target", number_or(orca, "target.utilization", 0.7));
    double boundary = number(orca, "target.utilization.boundary");
    bool detects = number(orca, "scaling.effectiveness.detection.enabled") != 0;

    *settings = (Settings){
        .applies = number(orca, "scaling.enabled") != 0,
        .target = target,
        .upper = number_or(orca, "utilization.max", target + boundary),
        .lower = number_or(orca, "utilization.min", target - boundary),
        .window_ns = orca_param(orca, "metrics.window")->ns,
        .by_mean = number(orca, "metrics.busy-time.aggregator") == BUSY_AVERAGE,
        .stabilization_ns = orca_param(orca, "stabilization.interval")->ns,
        .catch_up_s = number(orca, "catch-up.duration"),
        .restart_s = number(orca, "restart.time"),
        .lag_threshold_s = number(orca, "backlog-processing.lag-threshold"),
        .scale_down_ns = orca_param(orca, "scale-down.interval")->ns,
        .least_factor = 1 - number(orca, "scale-down.max-factor"),
        .most_factor = 1 + number(orca, "scale-up.max-factor"),
        .fewest = number(orca, "vertex.min-parallelism"),
        .most = number(orca, "vertex.max-parallelism"),
        .alignment = (int)number(orca, "scaling.parallelism-alignment.mode"),
        .effective_share = detects ? number(orca, "scaling.effectiveness.threshold") : -INFINITY,
    };
    if (settings->lower > target || settings->upper < target)
        orca_give_up(orca, "the target is outside utilization.min and utilization.max; move it in");
    if (settings->fewest > settings->most)
        orca_give_up(orca, "vertex.min-parallelism is above vertex.max-parallelism; lower it");
}

static void start(Orca *orca)
{
    read_settings(orca);
    orca_submit_all(orca);
    orca_restart_failures(orca, true);
    if (number(orca, "enabled") != 0)
        orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_EPOCH});
}

static Vertex *vertex_of(Orca *orca, const OrcaStage *stage)
{
    return orca_memory(orca, stage->id, sizeof(Vertex));
}

static double or_zero(double value)
{
    return isnan(value) ? 0 : value;
}

/* A mark holds the sums from before its epoch, so the window has the epochs from its first on. */
static void collect(const Settings *settings, Vertex *vertex, const OrcaStage *stage,
                    int64_t now_ns)
{
    int64_t step_ns = settings->window_ns / (MARKS - 2) + 1;
    const Sums *newest = &vertex->marks[(vertex->first_mark + vertex->mark_count - 1) % MARKS];
    bool due = vertex->mark_count == 0 || now_ns - newest->at_ns >= step_ns;

    vertex->sums.at_ns = now_ns;
    if (due)
        vertex->marks[(vertex->first_mark + vertex->mark_count++) % MARKS] = vertex->sums;
    while (vertex->mark_count > 1 &&
           vertex->marks[vertex->first_mark].at_ns <= now_ns - settings->window_ns) {
        vertex->first_mark = (vertex->first_mark + 1) % MARKS;
        vertex->mark_count--;
    }

    vertex->sums.epochs++;
    vertex->sums.in_per_s += stage->in_per_s;
    vertex->sums.demand_per_s += or_zero(stage->demand_per_s);
    vertex->sums.busy += or_zero(settings->by_mean ? stage->busy : stage->busiest);

    const Sums *base = &vertex->marks[vertex->first_mark];
    double epochs = vertex->sums.epochs - base->epochs;
    double busy = (vertex->sums.busy - base->busy) / epochs;
    vertex->in_per_s = (vertex->sums.in_per_s - base->in_per_s) / epochs;
    vertex->demand_per_s = (vertex->sums.demand_per_s - base->demand_per_s) / epochs;
    vertex->true_rate_per_s = vertex->in_per_s == 0 ? INFINITY : vertex->in_per_s / busy;
    if (isnan(stage->busy))
        vertex->true_rate_per_s = NAN;
}

/* Passes the rate that clears the backlog downstream. Returns whether the job is catching up. */
static bool follow_backlog(Orca *orca, const OrcaSurvey *job)
{
    const Settings *settings = orca->state;
    bool catching_up = false;

    for (uint32_t i = 0; i < job->count; i++) {
        const OrcaStage *stage = job->stages[i];
        Vertex *vertex = vertex_of(orca, stage);
        double lag = or_zero(stage->backlog);
        catching_up |= lag > settings->lag_threshold_s * vertex->in_per_s;
        vertex->catch_up_per_s = settings->catch_up_s > 0 ? lag / settings->catch_up_s : 0;
        for (uint32_t j = 0; j < stage->inflow_count; j++) {
            const Vertex *sender = vertex_of(orca, job->stages[stage->inflows[j].from]);
            vertex->catch_up_per_s += sender->catch_up_per_s * or_zero(stage->inflows[j].ratio);
        }
    }
    return catching_up;
}

static double capacity_for(const Settings *settings, const Vertex *vertex, double utilization,
                           bool with_restart)
{
    double restart_share =
        with_restart && settings->catch_up_s > 0 ? settings->restart_s / settings->catch_up_s : 0;

    if (utilization <= 0)
        return INFINITY;
    return round(vertex->catch_up_per_s + vertex->demand_per_s * restart_share +
                 vertex->demand_per_s / fmin(1, utilization));
}

static uint32_t align(const Settings *settings, const OrcaStage *stage, uint32_t wanted,
                      double most)
{
    uint32_t slots = stage->partitions > 0 ? stage->partitions : stage->key_groups;
    double last = fmin(fmin(slots, stage->max_parallelism), most);

    if (wanted <= stage->parallelism)
        last = fmin(last, stage->parallelism);
    for (uint32_t size = wanted; settings->alignment != ALIGN_OFF && size <= last; size++) {
        if (slots % size == 0 ||
            (settings->alignment == ALIGN_BALANCED && slots / size < slots / wanted))
            return size;
    }
    return wanted;
}

static uint32_t advise(const Settings *settings, const Vertex *vertex, const OrcaStage *stage)
{
    double factor =
        capacity_for(settings, vertex, settings->target, true) / vertex->true_rate_per_s;
    double fewest = fmin(stage->parallelism, settings->fewest);
    double most = fmax(stage->parallelism, settings->most);

    if (isnan(factor))
        return stage->parallelism;
    factor = fmax(settings->least_factor, fmin(settings->most_factor, factor));
    return align(settings, stage,
                 orca_bounded(stage, fmax(fewest, fmin(most, factor * stage->parallelism))), most);
}

static bool was_ineffective(const Settings *settings, const Vertex *vertex, const OrcaStage *stage)
{
    double gain = vertex->true_rate_per_s - vertex->rate_before_per_s;
    double expected = vertex->rate_expected_per_s - vertex->rate_before_per_s;

    return vertex->grown_to == stage->parallelism && gain / expected < settings->effective_share;
}

static void explain(Orca *orca, const Vertex *vertex, const char *words)
{
    const Settings *settings = orca->state;

    orca_because(orca, "%s", words);
    orca_note(orca, "target_data_rate_per_s", vertex->demand_per_s);
    orca_note(orca, "catch_up_rate_per_s", vertex->catch_up_per_s);
    orca_note(orca, "true_processing_rate_per_s", vertex->true_rate_per_s);
    orca_note(orca, "target_capacity_per_s",
              capacity_for(settings, vertex, settings->target, true));
    orca_note(orca, "advice", vertex->wanted);
}

static bool hold(Orca *orca, const OrcaStage *stage, const char *words)
{
    explain(orca, vertex_of(orca, stage), words);
    orca_hold(orca, stage->id);
    vertex_of(orca, stage)->wanted = stage->parallelism;
    return false;
}

/* Sets `wanted`. Returns whether this operator is reason enough to rescale the job. */
static bool evaluate(Orca *orca, const OrcaStage *stage, bool catching_up)
{
    const Settings *settings = orca->state;
    Vertex *vertex = vertex_of(orca, stage);
    int64_t now_ns = orca_now(orca);
    double least = capacity_for(settings, vertex, catching_up ? 1 : settings->upper, false);
    double most = capacity_for(settings, vertex, catching_up ? 0 : settings->lower, true);
    bool outside = vertex->true_rate_per_s < least || vertex->true_rate_per_s > most;

    vertex->wanted = advise(settings, vertex, stage);
    if (vertex->wanted >= stage->parallelism)
        vertex->shrinking.count = 0;
    if (vertex->wanted == stage->parallelism)
        return false;
    if (vertex->wanted > stage->parallelism && was_ineffective(settings, vertex, stage))
        return hold(orca, stage, "the last scale-up did not help");

    if (vertex->wanted < stage->parallelism && settings->scale_down_ns > 0) {
        if (vertex->shrinking.count == 0)
            vertex->shrinking_ns = now_ns;
        RecentValue highest =
            recent_highest(&vertex->shrinking, (RecentValue){now_ns, vertex->wanted, outside},
                           now_ns - settings->scale_down_ns - 1);
        if (now_ns - vertex->shrinking_ns < settings->scale_down_ns)
            return hold(orca, stage, "waiting out scale-down.interval");
        vertex->wanted = (uint32_t)highest.value;
        outside = highest.flag;
    }
    return outside;
}

static void rescale(Orca *orca, const OrcaStage *stage)
{
    Vertex *vertex = vertex_of(orca, stage);
    bool up = vertex->wanted > stage->parallelism;

    vertex->shrinking.count = 0;
    if (vertex->wanted == stage->parallelism)
        return;
    vertex->grown_to = up ? vertex->wanted : 0;
    vertex->rate_before_per_s = vertex->true_rate_per_s;
    vertex->rate_expected_per_s = vertex->true_rate_per_s / stage->parallelism * vertex->wanted;
    explain(orca, vertex,
            up ? "its true processing rate is below the target capacity"
               : "its true processing rate is above the target capacity");
    orca_rescale(orca, stage->id, vertex->wanted);
}

static void decide(Orca *orca, const OrcaSurvey *job)
{
    const Settings *settings = orca->state;
    bool catching_up = follow_backlog(orca, job);
    bool triggered = false;

    for (const OrcaStage *const *stage = job->stages; *stage; stage++)
        triggered |= (*stage)->scalable && evaluate(orca, *stage, catching_up);

    const char *why_not = catching_up ? "the job is catching up" : "within the utilization band";
    for (const OrcaStage *const *stage = job->stages; *stage; stage++) {
        if (!(*stage)->scalable)
            continue;
        if (triggered && settings->applies)
            rescale(orca, *stage);
        else if (vertex_of(orca, *stage)->wanted != (*stage)->parallelism)
            hold(orca, *stage, triggered ? "scaling.enabled is false" : why_not);
    }
}

static void review(Orca *orca, const OrcaSurvey *job)
{
    const Settings *settings = orca->state;
    Progress *progress = orca_memory(orca, job->job, sizeof(Progress));
    int64_t now_ns = orca_now(orca);

    if (progress->changed_ns != job->changed_ns)
        *progress = (Progress){.changed_ns = job->changed_ns};
    if (!job->complete || now_ns < job->changed_ns + settings->stabilization_ns)
        return;

    for (uint32_t i = 0; i < job->count; i++) {
        Vertex *vertex = vertex_of(orca, job->stages[i]);
        if (progress->collecting_ns == 0)
            vertex->mark_count = 0;
        collect(settings, vertex, job->stages[i], now_ns);
    }
    if (progress->collecting_ns == 0)
        progress->collecting_ns = now_ns;
    if (now_ns >= progress->collecting_ns + settings->window_ns)
        decide(orca, job);
}

static void handle(Orca *orca, const OrcaEvent *event)
{
    (void)event;
    for (const OrcaId *job = orca_list(orca, ORCA_JOB, 0); *job; job++)
        review(orca, orca_survey(orca, *job));
}

ORCA_POLICY(.name = "flink-autoscaler", .summary = "The Flink Kubernetes Operator's autoscaler",
            .params = params, .param_prefix = "job.autoscaler.", .state_size = sizeof(Settings),
            .check = read_settings, .start = start, .event = handle);
