/* Scales by the clock: plan="0s=2, 7h=8, 22h30m=2", again in each cycle. */
#include "schedule_plan.h"

static const OrcaParam params[] = {
    {"plan", ORCA_PARAM_TEXT, "",
     "times and their replicas: 0s=2,7h=8,22h30m=2; by operator: parse:0s=2,7h=8,score:0s=4", 0, 0,
     NULL},
    {"file", ORCA_PARAM_FILE, "", "holds the plan, in place of that param", 0, 0, NULL},
    {"cycle", ORCA_PARAM_DURATION, "1d",
     "the plan repeats after this; 0 for never, as when it is longer than the default", 0, 0, NULL},
    {"operator", ORCA_PARAM_TEXT, "", "the one to scale; else all that cost something", 0, 0, NULL},
    {0},
};

static void finish(Orca *orca)
{
    schedule_clear(orca->state);
}

static void check(Orca *orca)
{
    schedule_read(orca, orca->state);
    finish(orca);
}

static void start(Orca *orca)
{
    Schedule *schedule = orca->state;
    const char *only = orca_param(orca, "operator")->text;

    schedule_read(orca, schedule);
    orca_submit_all(orca);
    orca_restart_failures(orca, true);
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_JOB_SUBMITTED});
    if (*only != '\0' && orca_find(orca, ORCA_OPERATOR, 0, only) == 0)
        orca_give_up(orca, "there is no operator '%s'; correct the param 'operator'", only);
    for (size_t i = 0; i < schedule->plan_count; i++) {
        const char *name = schedule->plans[i].name;
        if (*name != '\0' && orca_find(orca, ORCA_OPERATOR, 0, name) == 0)
            orca_give_up(orca, "there is no operator '%s'; correct the plan", name);
    }
}

/* Where no costs are stated, it takes metrics to tell what to scale. So a step that finds nothing
 * is tried again in each epoch. */
static void apply(Orca *orca, const char *name, const Step *step)
{
    bool has_found = false;

    orca_because(orca, "the plan says %ld", step->replicas);
    orca_note(orca, "step_s", (double)step->at_ns / ORCA_SECOND);
    for (const OrcaId *id = orca_list(orca, ORCA_JOB, 0); *id; id++) {
        const OrcaSurvey *job = orca_survey(orca, *id);
        for (const OrcaStage *const *stage = job->stages; *stage; stage++) {
            if (*name != '\0' ? strcmp((*stage)->name, name) == 0 : (*stage)->scalable) {
                orca_rescale(orca, (*stage)->id, (double)step->replicas);
                has_found = true;
            }
        }
    }
    if (has_found)
        orca_unsubscribe(orca, "again");
    else if (*name == '\0')
        orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_EPOCH, .key = "again"});
}

/* Before its first step, an operator keeps the size that it was submitted with. */
static void handle(Orca *orca, const OrcaEvent *event)
{
    const Schedule *schedule = orca->state;
    int64_t cycle_ns = schedule->cycle_ns;
    int64_t clock_ns = cycle_ns > 0 ? event->time_ns % cycle_ns : event->time_ns;
    int64_t next_ns = INT64_MAX;

    for (size_t i = 0; i < schedule->plan_count; i++) {
        const Plan *plan = &schedule->plans[i];
        size_t past = plan_steps_until(plan, clock_ns);
        int64_t due_ns = INT64_MAX;

        if (past > 0)
            apply(orca, plan->name, &plan->steps[past - 1]);
        if (past < plan->count)
            due_ns = plan->steps[past].at_ns;
        else if (past > 0 && cycle_ns > 0)
            due_ns = cycle_ns + plan->steps[0].at_ns;
        next_ns = due_ns < next_ns ? due_ns : next_ns;
    }
    if (next_ns < INT64_MAX)
        orca_timer(orca, "step", next_ns - clock_ns, 0);
}

ORCA_POLICY(.name = "schedule", .summary = "Scales by the clock", .params = params,
            .state_size = sizeof(Schedule), .check = check, .start = start, .event = handle,
            .close = finish);
