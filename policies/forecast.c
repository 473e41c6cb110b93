/* Learns each job's days and weeks, and sizes it for what is coming. The forecast chooses the size.
 * What is measured can always force a rescale: lag that nears the objective, or idle replicas. */
#include "forecast_plan.h"
#include "forecast_settings.h"

#define FIRST_RESCALE_S 30.0            /* until it has measured one */
#define MAX_START_NS (10 * ORCA_MINUTE) /* a job that runs by then shows how long a start takes */
#define MIN_SLACK_S 1.0
#define SLACK_SHARE 0.75 /* of the lag that the objective has room for */
#define IDLE_SHARE 0.3   /* of a rescale's price must have been wasted before it shrinks */
#define REPLAN_S 300.0
#define REPLAN_CHANGE 0.05 /* of the demand */

typedef struct {
    bool has_begun;
    Demand demand;
    Outlook outlook;
    Plan plan;
    double replan_s;      /* when the plan is out of date, */
    double planned_per_s; /* and the demand that it was made at */

    bool stands_still; /* during a rescale */
    double grow_s;     /* how long one takes; 0 until that has been measured */
    double shrink_s;
    bool is_growing;
    int64_t asked_ns; /* for the rescale that is under way; 0 if none is */
    int64_t seen_ns;
    double excess; /* the backlog that it would have if replicas worked no more than `target` */
    double idle;   /* the replica-seconds for which it has been larger than the plan */
    Operator ops[];
} Job;

static void finish(Orca *orca)
{
    free(((Settings *)orca->state)->history.rows);
}

static void check(Orca *orca)
{
    read_settings(orca);
    finish(orca);
}

static void start(Orca *orca)
{
    Settings *settings = orca->state;

    read_settings(orca);
    settings->poll_s = (double)orca_poll(orca, 0) / ORCA_SECOND;
    settings->calendar.has_weekdays =
        orca_param(orca, "cycle")->number == CRON_DAY_S &&
        (orca_date(orca, settings->zone) >= 0 || history_has_dates(&settings->history));
    if (settings->calendar.holiday_count > 0 && !settings->calendar.has_weekdays)
        orca_warn(orca, "no_date",
                  "forecast ignores its holidays, which need a trace with dates "
                  "and a cycle of a day");
    orca_submit_all(orca);
    orca_restart_failures(orca, true);
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_EPOCH});
}

static void begin(Orca *orca, Job *job, const OrcaSurvey *survey)
{
    const Settings *settings = orca->state;
    const History *history = &settings->history;
    const OrcaInfo *info = orca_info(orca, survey->job);
    double start_s = calendar_s(orca, 0);
    double shift_s = history_has_dates(history) && orca_date(orca, NULL) >= 0
                         ? orca_date(orca, settings->zone) - orca_date(orca, NULL)
                         : start_s - history_end_s(history);

    job->has_begun = true;
    job->outlook.objective_s = (double)info->objective_ns / ORCA_SECOND;
    job->stands_still = info->pause != ORCA_PAUSE_MOVED;
    if (!job->stands_still && orca_now(orca) - info->submitted_ns < MAX_START_NS)
        job->grow_s = (double)(survey->changed_ns - info->submitted_ns) / ORCA_SECOND;
    demand_init(&job->demand, &settings->calendar, settings->poll_s,
                (double)settings->look_ns / ORCA_SECOND);
    if (history->count > 0 && !history_teach(history, &job->demand, shift_s, start_s))
        orca_warn(orca, "history_unused",
                  "forecast starts with no history: the file has no row in the %d cycles before "
                  "the run",
                  LEARNED_DAYS);
}

/* A longer rescale counts at once, and a shorter one by degrees. Only growing waits for hosts to
 * boot, so shrinking shows the pause. */
static void measure_rescale(const Settings *settings, Job *job, const OrcaSurvey *survey)
{
    Outlook *outlook = &job->outlook;

    if (job->asked_ns > 0 && survey->changed_ns >= job->asked_ns) {
        double took_s = fmax(1e-3, (double)(survey->changed_ns - job->asked_ns) / ORCA_SECOND);
        double *known_s = job->is_growing ? &job->grow_s : &job->shrink_s;
        *known_s = fmax(took_s, (3 * *known_s + took_s) / 4);
    }
    job->asked_ns = 0;

    double grow_s = job->grow_s > 0     ? job->grow_s
                    : job->shrink_s > 0 ? job->shrink_s
                                        : FIRST_RESCALE_S;
    double shrink_s = job->shrink_s > 0 ? job->shrink_s : grow_s;
    outlook->pause_s = job->stands_still ? shrink_s : 0;
    outlook->delay_s = fmax(0, grow_s - outlook->pause_s);
    outlook->rescale_s = fmax(outlook->pause_s, settings->poll_s);
}

/* The most lag from which a rescale still keeps the objective. If none does, it is the most that
 * keeps it without one. */
static double slack_s(double objective_s, double pause_s)
{
    double room_s = objective_s > 1.1 * pause_s ? objective_s - pause_s : objective_s;

    return fmax(MIN_SLACK_S, SLACK_SHARE * room_s);
}

/* Returns whether it may rescale. A backlog counts only if more replicas would clear it. */
static bool observe(Orca *orca, Job *job, const OrcaSurvey *survey, double weight)
{
    const Settings *settings = orca->state;
    Outlook *outlook = &job->outlook;
    double waiting = fmax(0, isnan(survey->backlog) ? survey->lag : survey->backlog);
    bool is_saturated = false;
    bool is_ready = true;

    outlook->work_s = 0;
    for (const OrcaStage *const *at = survey->stages; *at; at++) {
        const OrcaStage *stage = *at;
        Operator *op = &job->ops[stage->index];
        if (!stage->scalable)
            continue;

        operator_learn(op, stage, outlook->demand_per_s, weight, settings->target);
        if (operator_judge(orca, op, stage, settings->look_ns) ||
            (op->taken_per_s == 0 && stage->parallelism > 0 && stage->demand_per_s != 0))
            is_ready = false;
        outlook->work_s += op->work_s;
        is_saturated = is_saturated || stage->busiest >= SATURATED || stage->parallelism == 0;
        if (stage->queue_size > 0 && stage->demand_per_s > 0)
            waiting += stage->queue_size * outlook->demand_per_s / stage->demand_per_s;
    }

    outlook->backlog = is_saturated ? waiting : 0;
    outlook->slack_s = slack_s(outlook->objective_s, outlook->pause_s);
    outlook->catch_up_s = settings->catch_up_s;
    outlook->price = settings->pause_price *
                     (fmax(outlook->demand_per_s, job->demand.mean_per_s) * outlook->work_s + 1);
    return is_ready && outlook->work_s > 0;
}

/* Why the job cannot wait for the next epoch to grow; NULL if it can. */
static const char *why_grow(const Settings *settings, const Job *job, double capacity_per_s)
{
    const Outlook *outlook = &job->outlook;
    double demand_per_s = outlook->demand_per_s;
    double growth_per_s = demand_per_s - capacity_per_s;
    double backlog = fmax(outlook->backlog, job->excess);
    double wait_s = settings->poll_s + outlook->delay_s;
    double allowed_s = fmax(outlook->objective_s, outlook->slack_s);

    if (growth_per_s > 0 && backlog + growth_per_s * wait_s > demand_per_s * outlook->slack_s)
        return "it is falling behind";
    if (outlook->backlog + growth_per_s * outlook->catch_up_s > demand_per_s * allowed_s &&
        outlook->backlog > demand_per_s * allowed_s)
        return "it is catching up too slowly";

    /* Up to the end of a rescale that is asked for in the next epoch. */
    int lead = 0;
    while (lead < LEADS - 1 && job->demand.leads[lead].ahead_s < wait_s + outlook->pause_s)
        lead++;

    Forecast soon = demand_forecast(&job->demand, lead);
    double coming = (soon.per_s - capacity_per_s) * soon.ahead_s;
    return soon.per_s > demand_per_s && coming > soon.per_s * outlook->slack_s
               ? "the demand that it expects would put it behind"
               : NULL;
}

static void explain(Orca *orca, const Job *job, const char *why)
{
    orca_because(orca, "%s", why);
    orca_note(orca, "demand_per_s", job->outlook.demand_per_s);
    orca_note(orca, "backlog", job->outlook.backlog);
    orca_note(orca, "capacity_per_s", job->plan.size.capacity_per_s);
    orca_note(orca, "lasts_s", job->plan.lasts_s);
    orca_note(orca, "price_replica_s", job->plan.price);
}

/* All operators change in one step, so that they share the pause. */
static void follow_plan(Orca *orca, Job *job, const OrcaSurvey *survey, const char *why)
{
    bool is_growing = job->plan.size.replicas > job_size_for(job->ops, survey, NAN).replicas;

    explain(orca, job, why);
    for (uint32_t i = 0; i < survey->count; i++) {
        const OrcaStage *stage = survey->stages[i];
        if (stage->scalable)
            operator_rescale(orca, &job->ops[i], stage,
                             operator_size_for(&job->ops[i], stage, job->plan.sized_for_per_s));
    }
    job->asked_ns = orca_now(orca);
    job->is_growing = is_growing;
    job->excess = job->idle = job->replan_s = 0;
}

static void hold(Orca *orca, const Job *job, const OrcaSurvey *survey, const char *why)
{
    explain(orca, job, why);
    for (uint32_t i = 0; i < survey->count; i++) {
        if (survey->stages[i]->scalable)
            orca_hold(orca, survey->stages[i]->id);
    }
}

static void replan(Orca *orca, Job *job, const OrcaSurvey *survey, double least_per_s)
{
    const Settings *settings = orca->state;

    outlook_forecast(&job->outlook, &job->demand, settings->margin);
    job->plan = plan_best(&job->outlook, job->ops, survey, least_per_s);
    job->planned_per_s = job->outlook.demand_per_s;
    job->replan_s = (double)orca_now(orca) / ORCA_SECOND + REPLAN_S;
}

/* Shrinking waits until staying has cost a share of its price, so a short dip does not cause it. */
static void consider_shrinking(Orca *orca, Job *job, const OrcaSurvey *survey, Size present)
{
    const Settings *settings = orca->state;
    const Outlook *outlook = &job->outlook;
    const Plan *plan = &job->plan;
    bool is_behind = outlook->backlog > outlook->demand_per_s * outlook->slack_s;
    double idle = job->idle + (present.replicas - plan->size.replicas) * settings->poll_s;
    bool is_due = idle > IDLE_SHARE * plan->price && !is_behind;

    if (is_due || (double)orca_now(orca) / ORCA_SECOND >= job->replan_s ||
        fabs(outlook->demand_per_s - job->planned_per_s) > REPLAN_CHANGE * job->planned_per_s)
        replan(orca, job, survey, 0);

    double spare = present.replicas - plan->size.replicas;
    if (spare > 0 && job->idle == 0)
        hold(orca, job, survey, "fewer replicas would not yet pay for the pause");
    job->idle = spare > 0 ? job->idle + spare * settings->poll_s : 0;
    if (job->idle > IDLE_SHARE * plan->price && !is_behind)
        follow_plan(orca, job, survey, "fewer replicas will do, and will pay for the pause");
}

/* An operator at its bound limits the job's capacity, but need not hold up another branch. */
static bool plan_helps(const Job *job, const OrcaSurvey *survey, Size present)
{
    bool helps = job->plan.size.capacity_per_s > present.capacity_per_s;

    for (uint32_t i = 0; i < survey->count; i++) {
        const OrcaStage *stage = survey->stages[i];
        helps = helps || (stage->scalable && stage->busiest >= SATURATED &&
                          operator_size_for(&job->ops[i], stage, job->outlook.demand_per_s) >
                              stage->parallelism);
    }
    return helps;
}

static void decide(Orca *orca, Job *job, const OrcaSurvey *survey)
{
    const Settings *settings = orca->state;
    Outlook *outlook = &job->outlook;
    Size present = job_size_for(job->ops, survey, NAN);
    double added = (outlook->demand_per_s - present.capacity_per_s) * settings->poll_s;

    job->excess = fmax(0, fmin(job->excess + added, outlook->demand_per_s * outlook->slack_s));

    const char *why = why_grow(settings, job, present.capacity_per_s);
    if (why == NULL) {
        consider_shrinking(orca, job, survey, present);
        return;
    }
    job->idle = 0;
    outlook->backlog += fmax(0, outlook->demand_per_s - present.capacity_per_s) * outlook->delay_s;
    replan(orca, job, survey, 1.0001 * present.capacity_per_s + 1e-9);
    if (plan_helps(job, survey, present))
        follow_plan(orca, job, survey, why);
    else
        hold(orca, job, survey, "it needs more, but is at its bound or more did not help");
}

static void review(Orca *orca, const OrcaSurvey *survey)
{
    const Settings *settings = orca->state;
    Job *job = orca_memory(orca, survey->job, sizeof(Job) + survey->count * sizeof(Operator));
    double input_per_s = 0;

    if (!survey->complete) {
        orca_hold_for_metrics(orca, survey->job, NULL);
        return;
    }
    for (uint32_t i = 0; i < survey->count; i++)
        input_per_s += survey->stages[i]->inflow_count == 0 ? survey->stages[i]->demand_per_s : 0;
    if (!isfinite(input_per_s)) {
        orca_hold_for_metrics(orca, survey->job, "tuples_offered");
        return;
    }
    if (!job->has_begun)
        begin(orca, job, survey);

    /* A rate is that of the middle of its epoch. */
    int64_t middle_ns = orca_now(orca) - (int64_t)(settings->poll_s * ORCA_SECOND / 2);
    double elapsed_s = (double)(orca_now(orca) - job->seen_ns) / ORCA_SECOND;
    job->seen_ns = orca_now(orca);
    job->outlook.demand_per_s = fmax(0, input_per_s);
    demand_add(&job->demand, calendar_s(orca, middle_ns), job->outlook.demand_per_s);
    measure_rescale(settings, job, survey);
    if (observe(orca, job, survey, elapsed_s / (elapsed_s + SMOOTHING_S)))
        decide(orca, job, survey);
}

static void handle(Orca *orca, const OrcaEvent *event)
{
    (void)event;
    for (const OrcaId *job = orca_list(orca, ORCA_JOB, 0); *job; job++)
        review(orca, orca_survey(orca, *job));
}

ORCA_POLICY(.name = "forecast", .summary = "Learns the days and weeks, and scales ahead of them",
            .params = params, .state_size = sizeof(Settings), .check = check, .start = start,
            .event = handle, .close = finish,
            .ranges = "target=0.8..1 margin=0..3 pause-price=0.01..100 catch-up=1m..2h");
