/* Scales by the clock: plan="0s=2, 7h=8, 22h30m=2", again in each cycle. */
#include <stdlib.h>

#include <orca/policy.h>

enum {
    MAX_STEPS = 1000
};

static const OrcaParam params[] = {
    {"plan", ORCA_PARAM_TEXT, "", "times in the cycle and their replicas: 0s=2,7h=8,22h30m=2", 0, 0,
     NULL},
    {"cycle", ORCA_PARAM_DURATION, "1d", "the plan repeats after this; 0 for never", 0, 0, NULL},
    {"operator", ORCA_PARAM_TEXT, "", "the one to scale; else all that cost something", 0, 0, NULL},
    {0},
};

static const struct {
    char letter;
    int64_t ns;
} units[] = {{'s', ORCA_SECOND}, {'m', ORCA_MINUTE}, {'h', ORCA_HOUR}, {'d', 24 * ORCA_HOUR}};

typedef struct {
    int64_t at_ns;
    long replicas;
} Step;

typedef struct {
    uint32_t count;
    Step steps[MAX_STEPS];
} Plan;

/* Reads "22h30m=2" and moves past it. */
static bool read_step(const char **text, Step *step)
{
    const long most = 100000;
    char *end = NULL;

    do {
        long count = strtol(*text, &end, 10);
        size_t unit = 0;
        while (unit < sizeof units / sizeof *units && units[unit].letter != *end)
            unit++;
        bool known = unit < sizeof units / sizeof *units;
        if (end == *text || count < 0 || count > most || (!known && (count > 0 || *end != '=')) ||
            (known && __builtin_add_overflow(step->at_ns, count * units[unit].ns, &step->at_ns)))
            return false;
        *text = end + known;
    } while (**text != '=');

    step->replicas = strtol(*text + 1, &end, 10);
    bool has_digits = end > *text + 1;
    *text = end + strspn(end, ", ");
    return has_digits && step->replicas >= 0;
}

static void read_plan(Orca *orca)
{
    Plan *plan = orca->state;
    const char *text = orca_param(orca, "plan")->text;
    int64_t cycle_ns = orca_param(orca, "cycle")->ns;

    while (*text != '\0') {
        const char *from = text;
        Step step = {0};
        if (plan->count == MAX_STEPS || !read_step(&text, &step) ||
            (plan->count > 0 && step.at_ns <= plan->steps[plan->count - 1].at_ns) ||
            (cycle_ns > 0 && step.at_ns >= cycle_ns)) {
            orca_give_up(orca,
                         "cannot follow the plan from '%.40s'; give up to %d rising times "
                         "within the cycle, as in 0s=2,7h=8,22h30m=2",
                         from, MAX_STEPS);
            return;
        }
        plan->steps[plan->count++] = step;
    }
}

static void start(Orca *orca)
{
    const char *name = orca_param(orca, "operator")->text;

    read_plan(orca);
    orca_submit_all(orca);
    orca_restart_failures(orca, true);
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_JOB_SUBMITTED});
    if (*name != '\0' && orca_find(orca, ORCA_OPERATOR, 0, name) == 0)
        orca_give_up(orca, "there is no operator '%s'; correct the param 'operator'", name);
}

static void apply(Orca *orca, const Step *step)
{
    const char *name = orca_param(orca, "operator")->text;

    orca_because(orca, "the plan says %ld", step->replicas);
    orca_note(orca, "step_s", (double)step->at_ns / ORCA_SECOND);
    for (const OrcaId *id = orca_list(orca, ORCA_JOB, 0); *id; id++) {
        const OrcaSurvey *job = orca_survey(orca, *id);
        for (const OrcaStage *const *stage = job->stages; *stage; stage++) {
            if (*name != '\0' ? strcmp((*stage)->name, name) == 0 : (*stage)->scalable)
                orca_rescale(orca, (*stage)->id, (double)step->replicas);
        }
    }
}

/* Before the first step, the job keeps the size that it was submitted with. */
static void handle(Orca *orca, const OrcaEvent *event)
{
    const Plan *plan = orca->state;
    int64_t cycle_ns = orca_param(orca, "cycle")->ns;
    int64_t clock_ns = cycle_ns > 0 ? event->time_ns % cycle_ns : event->time_ns;
    uint32_t next = 0;

    while (next < plan->count && plan->steps[next].at_ns <= clock_ns)
        next++;
    if (next > 0)
        apply(orca, &plan->steps[next - 1]);
    if (next < plan->count)
        orca_timer(orca, "step", plan->steps[next].at_ns - clock_ns, 0);
    else if (next > 0 && cycle_ns > 0)
        orca_timer(orca, "step", cycle_ns - clock_ns + plan->steps[0].at_ns, 0);
}

ORCA_POLICY(.name = "schedule", .summary = "Scales by the clock", .params = params,
            .state_size = sizeof(Plan), .check = read_plan, .start = start, .event = handle);
