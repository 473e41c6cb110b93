/* The autoscaler of the Flink Kubernetes Operator, releases 1.10 to 1.15. */
#include "flink_settings.h"

typedef struct {
    FlinkWindow window;
    FlinkCounters rates;
    FlinkVertex evaluated;
    FlinkChange change;
    FlinkDelay delay;
    FlinkHistory history;
    uint32_t consumers;
} Vertex;

typedef struct {
    int64_t changed_ns;
    int64_t sampled_ns; /* 0 until it has a sample since it changed */
    int64_t stable_ns;  /* of its first sample after stabilization, or 0 */
    FlinkHistory restarts;
} Job;

static void start(Orca *orca)
{
    const FlinkSettings *settings = orca->state;

    flink_read_settings(orca);
    orca_submit_all(orca);
    orca_restart_failures(orca, true);
    if (flink_number(orca, "enabled") != 0)
        orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_EPOCH});
    if (*settings->excluded_periods != '\0')
        cron_warn_of_default_start(orca, settings->start_s);
}

static Vertex *vertex_of(Orca *orca, const OrcaStage *stage)
{
    return orca_memory(orca, stage->id, sizeof(Vertex));
}

static double least_busy(Orca *orca, const OrcaStage *stage)
{
    double least = NAN;

    for (const OrcaId *pe = orca_list(orca, ORCA_PE, stage->id); *pe; pe++)
        least = fmin(least, orca_rate(orca, *pe, "busy_s"));
    return fmin(least, stage->busiest);
}

static void collect(Orca *orca, const OrcaStage *stage, double seconds, bool is_full)
{
    const FlinkSettings *settings = orca->state;
    const FlinkMetrics *metrics = &settings->metrics;
    FlinkWindow *window = &vertex_of(orca, stage)->window;
    double load = settings->aggregator == FLINK_BY_MIN ? least_busy(orca, stage) : stage->busiest;
    FlinkSample sample = {
        seconds, stage->in_per_s, stage->out_per_s, stage->backlog_growth_per_s, stage->busy, load,
        NAN};

    if (stage->inflow_count == 0)
        sample.observed_rate_per_s =
            flink_observe(metrics, stage->in_per_s, flink_or_zero(stage->backlog), stage->blocked,
                          flink_observed_rate(metrics, window));
    flink_collect(metrics, window, sample, orca_now(orca), is_full);
}

/* Flink counts tuples by vertex, so an edge has what the other edges leave unexplained, or failing
 * that, all that its sender gives out. */
static double edge_rate(Orca *orca, const OrcaSurvey *job, const OrcaStage *to, uint32_t edge)
{
    double rate_per_s = vertex_of(orca, to)->rates.in;

    for (uint32_t i = 0; i < to->inflow_count; i++) {
        const Vertex *other = vertex_of(orca, job->stages[to->inflows[i].from]);
        if (i != edge && other->consumers > 1)
            return vertex_of(orca, job->stages[to->inflows[edge].from])->rates.out;
        rate_per_s -= i != edge ? other->rates.out : 0;
    }
    return rate_per_s;
}

/* Its senders have been evaluated. */
static void evaluate(Orca *orca, const OrcaSurvey *job, const OrcaStage *stage)
{
    const FlinkSettings *settings = orca->state;
    const FlinkMetrics *metrics = &settings->metrics;
    Vertex *vertex = vertex_of(orca, stage);
    FlinkVertex *evaluated = &vertex->evaluated;

    *evaluated = (FlinkVertex){stage->parallelism, stage->min_parallelism, stage->max_parallelism,
                               stage->partitions > 0 ? stage->partitions : stage->key_groups,
                               .true_rate_per_s = flink_true_rate(
                                   metrics, vertex->rates.in, flink_load(metrics, &vertex->window),
                                   flink_observed_rate(metrics, &vertex->window))};
    if (stage->inflow_count == 0)
        evaluated->target_rate_per_s = fmax(0, vertex->rates.in + vertex->rates.lag);
    if (settings->scaler.catch_up_s > 0)
        evaluated->catch_up_rate_per_s =
            flink_or_zero(stage->backlog) / settings->scaler.catch_up_s;

    for (uint32_t i = 0; i < stage->inflow_count; i++) {
        const Vertex *sender = vertex_of(orca, job->stages[stage->inflows[i].from]);
        double ratio =
            sender->rates.in > 0 ? fmax(0, edge_rate(orca, job, stage, i)) / sender->rates.in : 0;
        evaluated->target_rate_per_s += sender->evaluated.target_rate_per_s * ratio;
        evaluated->catch_up_rate_per_s += sender->evaluated.catch_up_rate_per_s * ratio;
    }
}

/* Returns whether the job is catching up. */
static bool evaluate_job(Orca *orca, const OrcaSurvey *job)
{
    const FlinkSettings *settings = orca->state;
    bool is_catching_up = false;

    for (const OrcaStage *const *stage = job->stages; *stage; stage++) {
        Vertex *vertex = vertex_of(orca, *stage);
        vertex->rates = flink_rates(&vertex->window);
        vertex->consumers = 0;
        for (uint32_t i = 0; i < (*stage)->inflow_count; i++)
            vertex_of(orca, job->stages[(*stage)->inflows[i].from])->consumers++;
        is_catching_up |= (*stage)->backlog > settings->lag_threshold_s * vertex->rates.in;
    }
    for (const OrcaStage *const *stage = job->stages; *stage; stage++)
        evaluate(orca, job, *stage);
    return is_catching_up;
}

/* Copies the next name of a list with semicolons. Returns false at its end. */
static bool next_name(const char **list, char *name)
{
    *list += strspn(*list, "; ");

    size_t length = strcspn(*list, "; ");
    (void)snprintf(name, ORCA_TEXT_LIMIT, "%.*s", (int)length, *list);
    *list += length;
    return length > 0;
}

/* Excluding an operator excludes those fused with it, as they are one vertex. */
static bool is_excluded(Orca *orca, const OrcaSurvey *job, const OrcaStage *stage)
{
    const char *list = ((const FlinkSettings *)orca->state)->excluded_vertices;
    char name[ORCA_TEXT_LIMIT];

    while (next_name(&list, name)) {
        OrcaId op = orca_find(orca, ORCA_OPERATOR, job->job, name);
        if (op != 0 && *orca_list(orca, ORCA_PE, op) == *orca_list(orca, ORCA_PE, stage->id))
            return true;
        if (op == 0 && orca_find(orca, ORCA_OPERATOR, 0, name) == 0)
            orca_warn(orca, "no_such_operator",
                      "vertex.exclude.ids has '%s', which is no operator, so it excludes nothing; "
                      "give the operator's name in place of Flink's id",
                      name);
    }
    return false;
}

static void explain(Orca *orca, const Vertex *vertex, const char *words)
{
    const FlinkScaler *scaler = &((const FlinkSettings *)orca->state)->scaler;
    const FlinkVertex *evaluated = &vertex->evaluated;

    orca_because(orca, "%s", words);
    orca_note(orca, "target_data_rate_per_s", evaluated->target_rate_per_s);
    orca_note(orca, "catch_up_rate_per_s", evaluated->catch_up_rate_per_s);
    orca_note(orca, "true_processing_rate_per_s", evaluated->true_rate_per_s);
    orca_note(orca, "target_capacity_per_s",
              flink_capacity(scaler, evaluated, scaler->target, true));
    orca_note(orca, "advice", vertex->change.advice);
}

static void rescale(Orca *orca, const OrcaStage *stage, Vertex *vertex)
{
    const FlinkChange *change = &vertex->change;

    flink_remember(&vertex->history,
                   (FlinkScaling){orca_now(orca), stage->parallelism, change->parallelism,
                                  vertex->evaluated.true_rate_per_s, change->expected_rate_per_s,
                                  NAN});
    explain(orca, vertex,
            change->parallelism > stage->parallelism
                ? "its true processing rate is below the target capacity"
                : "its true processing rate is above the target capacity");
    orca_rescale(orca, stage->id, change->parallelism);
}

/* Returns whether some vertex is reason enough to rescale the job. */
static bool advise(Orca *orca, const OrcaSurvey *job, double restart_s, bool is_catching_up)
{
    const FlinkScaler *scaler = &((const FlinkSettings *)orca->state)->scaler;
    int64_t now_ns = orca_now(orca);
    bool triggered = false;

    for (const OrcaStage *const *stage = job->stages; *stage; stage++) {
        Vertex *vertex = vertex_of(orca, *stage);
        vertex->change = (FlinkChange){(*stage)->parallelism, .parallelism = (*stage)->parallelism};
        if (!(*stage)->scalable || is_excluded(orca, job, *stage))
            continue;
        if (isnan(vertex->evaluated.true_rate_per_s))
            orca_hold_for_metrics(orca, (*stage)->id, "busy_s");
        vertex->evaluated.restart_s = restart_s;
        vertex->evaluated.is_catching_up = is_catching_up;
        flink_trim(&vertex->history, now_ns - scaler->history_age_ns, scaler->history_count, 0);
        vertex->change =
            flink_advise(scaler, &vertex->evaluated, &vertex->history, &vertex->delay, now_ns);
        triggered |= vertex->change.triggers;
    }
    return triggered;
}

static const char *why_blocked(Orca *orca)
{
    const FlinkSettings *settings = orca->state;
    int64_t time_s = cron_now_s(orca, settings->start_s);

    if (!settings->applies)
        return "scaling.enabled is false";
    if (flink_match_periods(settings->excluded_periods, time_s) == FLINK_EXCLUDED)
        return "it is in one of the excluded.periods";
    return NULL;
}

static void decide(Orca *orca, const OrcaSurvey *job, FlinkHistory *restarts)
{
    const FlinkSettings *settings = orca->state;
    bool is_catching_up = evaluate_job(orca, job);
    double restart_s = flink_restart_s(restarts, settings->restart_s, settings->restart_limit_s);
    const char *why_not = is_catching_up ? "the job is catching up" : "within the utilization band";

    if (advise(orca, job, restart_s, is_catching_up))
        why_not = why_blocked(orca);
    if (why_not == NULL && settings->tracks_restarts)
        flink_remember(restarts, (FlinkScaling){orca_now(orca), .restart_s = NAN});

    for (const OrcaStage *const *stage = job->stages; *stage; stage++) {
        Vertex *vertex = vertex_of(orca, *stage);
        const char *held = vertex->change.held != NULL ? vertex->change.held : why_not;
        if (why_not == NULL)
            vertex->delay.advice.count = 0;
        if (why_not == NULL && vertex->change.parallelism != (*stage)->parallelism) {
            rescale(orca, *stage, vertex);
        } else if (vertex->change.advice != (*stage)->parallelism && held != NULL) {
            explain(orca, vertex, held);
            orca_hold(orca, (*stage)->id);
        }
    }
}

/* A restart lasts from the decision until the job is running again. */
static void track_restart(const FlinkScaler *scaler, FlinkHistory *restarts, int64_t running_ns,
                          int64_t now_ns)
{
    flink_trim(restarts, now_ns - scaler->history_age_ns, scaler->history_count, 1);
    if (restarts->count == 0)
        return;

    FlinkScaling *last = &restarts->items[restarts->count - 1];
    if (isnan(last->restart_s) && running_ns >= last->at_ns)
        last->restart_s = (double)(running_ns - last->at_ns) / 1e9;
}

static void review(Orca *orca, const OrcaSurvey *survey)
{
    const FlinkSettings *settings = orca->state;
    Job *job = orca_memory(orca, survey->job, sizeof(Job));
    int64_t now_ns = orca_now(orca);
    bool is_stable = now_ns >= survey->changed_ns + settings->stabilization_ns;

    if (job->changed_ns != survey->changed_ns) {
        job->changed_ns = survey->changed_ns;
        job->sampled_ns = job->stable_ns = 0;
    }
    if (!survey->complete) {
        orca_hold_for_metrics(orca, survey->job, NULL);
        return;
    }
    track_restart(&settings->scaler, &job->restarts, survey->changed_ns, now_ns);
    if (survey->sampled_ns == job->sampled_ns || (!is_stable && settings->scaler.release == 10))
        return;

    if (is_stable && job->stable_ns == 0)
        job->stable_ns = now_ns;
    double seconds = job->sampled_ns > 0 ? (double)(survey->sampled_ns - job->sampled_ns) / 1e9 : 0;
    bool is_full =
        is_stable && seconds > 0 && now_ns >= job->stable_ns + settings->metrics.length_ns;
    for (const OrcaStage *const *stage = survey->stages; *stage; stage++) {
        if (job->sampled_ns == 0)
            flink_clear(&vertex_of(orca, *stage)->window);
        collect(orca, *stage, seconds, is_full);
    }
    job->sampled_ns = survey->sampled_ns;
    if (is_full)
        decide(orca, survey, &job->restarts);
}

static void handle(Orca *orca, const OrcaEvent *event)
{
    (void)event;
    for (const OrcaId *job = orca_list(orca, ORCA_JOB, 0); *job; job++)
        review(orca, orca_survey(orca, *job));
}

ORCA_POLICY(.name = "flink-autoscaler", .summary = "The Flink Kubernetes Operator's autoscaler",
            .params = flink_params, .param_prefix = "job.autoscaler.",
            .state_size = sizeof(FlinkSettings), .check = flink_read_settings, .start = start,
            .event = handle,
            .ranges =
                "enabled=true scaling.enabled=true utilization.target=0.4..1 "
                "target.utilization.boundary=0..0.5 "
                "utilization.max=0.5..1 utilization.min=0..0.9 metrics.window=30s..30m "
                "stabilization.interval=30s..10m catch-up.duration=1m..2h restart.time=10s..10m "
                "scale-down.interval=1m..6h scale-down.max-factor=0.1,0.2,0.4,0.6,0.8,1 "
                "vertex.min-parallelism=1..peak "
                "scaling.key-group.partitions.adjust.mode=EVENLY_SPREAD,MAXIMIZE_UTILISATION");
