/* Reads the plans of `schedule`: "0s=2, 7h=8", or one for each operator: "a: 0s=2; b: 0s=4". */
#ifndef POLICIES_SCHEDULE_PLAN_H
#define POLICIES_SCHEDULE_PLAN_H

#include <orca/policy.h>
#include <stdlib.h>

#define PLAN_SEPARATORS ",; \t\r\n"
#define PLAN_DAY_NS (24 * ORCA_HOUR)
#define PLAN_MAX_NS 9e18

typedef struct {
    int64_t at_ns;
    long replicas;
} Step;

typedef struct {
    const char *name; /* of its operator; "" for all that cost something */
    const Step *steps;
    size_t count;
} Plan;

typedef struct {
    char *text; /* which the plans' names point into */
    Step *steps;
    size_t step_count;
    Plan *plans;
    size_t plan_count;
    int64_t cycle_ns; /* 0: the plans do not repeat */
} Schedule;

static inline void schedule_clear(Schedule *schedule)
{
    free(schedule->text);
    free(schedule->steps);
    free(schedule->plans);
    *schedule = (Schedule){0};
}

/* How many of the plan's steps are at or before `clock_ns`. */
static inline size_t plan_steps_until(const Plan *plan, int64_t clock_ns)
{
    size_t low = 0;

    for (size_t high = plan->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (plan->steps[middle].at_ns <= clock_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Reads "22h30m=2" and moves past it. */
static inline bool plan_read_step(char **text, Step *step)
{
    static const char letters[] = "smhd";
    static const int64_t units_ns[] = {ORCA_SECOND, ORCA_MINUTE, ORCA_HOUR, PLAN_DAY_NS};
    char *end = NULL;

    do {
        double count = strtod(*text, &end);
        const char *unit = *end != '\0' ? strchr(letters, *end) : NULL;
        double part_ns = unit != NULL ? count * (double)units_ns[unit - letters] : 0;
        if (end == *text || !(count >= 0) || (unit == NULL && (count > 0 || *end != '=')) ||
            (double)step->at_ns + part_ns > PLAN_MAX_NS)
            return false;
        step->at_ns += llround(part_ns);
        *text = end + (unit != NULL);
    } while (**text != '=');

    step->replicas = strtol(*text + 1, &end, 10);
    bool has_digits = end > *text + 1;
    *text = end;
    return has_digits && step->replicas >= 0 && *end != '.';
}

/* These two give what is wrong, or NULL. */
static inline const char *schedule_add_plan(Schedule *schedule, const char *name)
{
    for (size_t i = 0; i < schedule->plan_count; i++) {
        if (*schedule->plans[i].name == '\0' || strcmp(schedule->plans[i].name, name) == 0)
            return "give one plan for all operators, or one after each operator's name";
    }
    schedule->plans[schedule->plan_count++] =
        (Plan){name, schedule->steps + schedule->step_count, 0};
    return NULL;
}

static inline const char *schedule_add_step(Schedule *schedule, char **text)
{
    Plan *plan = &schedule->plans[schedule->plan_count - 1];
    Step step = {0};

    if (!plan_read_step(text, &step))
        return "write times and replicas as in 0s=2,7h=8,22h30m=2";
    if (plan->count > 0 && step.at_ns <= plan->steps[plan->count - 1].at_ns)
        return "give an operator's times in rising order";
    if (schedule->cycle_ns > 0 && step.at_ns >= schedule->cycle_ns)
        return "give times within the cycle, or cycle=0";
    schedule->steps[schedule->step_count++] = step;
    plan->count++;
    return NULL;
}

/* Leaves `*text` at what is wrong. `only` is the param `operator`. */
static inline const char *schedule_parse(Schedule *schedule, char **text, const char *only)
{
    while (*(*text += strspn(*text, PLAN_SEPARATORS)) != '\0') {
        char *next = *text;
        char *mark = next + strcspn(next, "=:\n");
        const char *problem = NULL;

        if (*next == '#') {
            next += strcspn(next, "\n");
        } else if (*mark == ':' && *only != '\0') {
            problem = "name operators in the plan or in the param 'operator', not in both";
        } else if (*mark == ':' && mark > next) {
            *mark = '\0';
            problem = schedule_add_plan(schedule, next);
            next = mark + 1;
        } else {
            if (schedule->plan_count == 0)
                schedule_add_plan(schedule, only);
            problem = schedule_add_step(schedule, &next);
        }
        if (problem != NULL)
            return problem;
        *text = next;
    }
    return NULL;
}

static inline char *plan_read_file(const char *path)
{
    FILE *file = fopen(path, "re");
    long size = file != NULL && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    char *text = size >= 0 && fseek(file, 0, SEEK_SET) == 0 ? calloc((size_t)size + 1, 1) : NULL;

    if (text != NULL && (fread(text, 1, (size_t)size, file) != (size_t)size ||
                         memchr(text, '\0', (size_t)size) != NULL)) {
        free(text);
        text = NULL;
    }
    if (file != NULL)
        (void)fclose(file);
    return text;
}

static inline size_t plan_count_of(char wanted, const char *text, size_t length)
{
    size_t count = 0;

    for (size_t i = 0; i < length; i++)
        count += text[i] == wanted;
    return count;
}

static inline bool schedule_allocate(Schedule *schedule)
{
    size_t length = strlen(schedule->text);

    schedule->steps = calloc(plan_count_of('=', schedule->text, length) + 1, sizeof(Step));
    schedule->plans = calloc(plan_count_of(':', schedule->text, length) + 1, sizeof(Plan));
    return schedule->steps != NULL && schedule->plans != NULL;
}

/* From the params. Unless a cycle is given, plans that fit in a day repeat daily. */
static inline void schedule_read(Orca *orca, Schedule *schedule)
{
    const char *plan = orca_param(orca, "plan")->text;
    const char *path = orca_param(orca, "file")->text;
    const OrcaValue *cycle = orca_param(orca, "cycle");

    *schedule = (Schedule){0};
    if (*plan != '\0' && *path != '\0') {
        orca_give_up(orca, "it has both a plan and a file; leave one out");
        return;
    }
    schedule->text = *path != '\0' ? plan_read_file(path) : strdup(plan);
    if (schedule->text == NULL || !schedule_allocate(schedule)) {
        orca_give_up(orca, "cannot read '%s' as text; check the param 'file'", path);
        return;
    }

    char *at = schedule->text;
    schedule->cycle_ns = cycle->given ? cycle->ns : 0;
    const char *problem = schedule_parse(schedule, &at, orca_param(orca, "operator")->text);
    int shown = (int)fmin(40, (double)strcspn(at, "\r\n"));
    size_t line = 1 + plan_count_of('\n', schedule->text, (size_t)(at - schedule->text));
    if (problem != NULL && *path != '\0')
        orca_give_up(orca, "%s:%zu: cannot follow the plan from '%.*s'; %s", path, line, shown, at,
                     problem);
    else if (problem != NULL)
        orca_give_up(orca, "cannot follow the plan from '%.*s'; %s", shown, at, problem);

    bool fits = true;
    for (size_t i = 0; i < schedule->step_count; i++)
        fits = fits && schedule->steps[i].at_ns < cycle->ns;
    schedule->cycle_ns = fits ? cycle->ns : 0;
}

#endif
