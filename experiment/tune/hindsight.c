/* Plans the later load as if it had been known, and simulates the plan under `schedule`. */
#include "base/quantity.h"
#include "experiment/tune/load.h"
#include "experiment/tune/planner.h"
#include "experiment/tune/tuning.h"

#define MAX_STEPS 30000
#define SHORT_NS (NS_PER_S * 6 * 3600) /* a longer plan does not hold without any caution */
#define MIN_STEP_NS (5 * NS_PER_S)
/* Steps planned before the later load, beside the time that hosts stay idle. */
#define LEAD_STEPS 30
#define FIRST_RESERVE 1.1

/* The planner's model leaves out much, so its plan can miss the objective in simulation. Each next
 * one counts on a smaller share of these. */
typedef struct {
    double capacity;
    double objective;
    double allowed;
    double stopped; /* but on more of the job standing still, where a pause stops only what moves */
} Caution;

static const Caution cautions[] = {
    {1, 1, 1, 0},         {1, 1, 1, 0.2},      {1, 1, 1, 0.4},           {1, 1, 1, 0.6},
    {1, 1, 1, 0.8},       {1, 1, 1, 1},        {0.999, 0.97, 0.95, 0.3}, {0.995, 0.9, 0.8, 0.6},
    {0.985, 0.8, 0.6, 1}, {0.96, 0.7, 0.3, 1}, {0.9, 0.5, 0, 1},
};

/* What a rescale takes on the platform. */
typedef struct {
    int64_t pause_ns;
    int64_t start_ns; /* of a replica that joins the others, before the pause */
    int64_t boot_ns;  /* before that, if it needs another host */
    int64_t idle_ns;
    int64_t step_ns;
    int64_t origin_ns; /* of the first step */
} Timing;

static Timing find_timing(const Tuning *tuning, int64_t from_ns)
{
    const OrcaPlatform *platform = &tuning_site(tuning)->platform;
    const OrcaGraph *graph = tuning->today.launch->scenario->graphs->pdata[0];
    const Size *middle = sizes_at(tuning->sizes, tuning->sizes->list->len / 3);
    gboolean rebalances = orca_platform_rebalances(platform);
    double bytes = 0;
    Timing timing = {.start_ns = rebalances ? platform->pe_start_ns : 0};

    FOR_EACH_IN (const OrcaVertex, vertex, graph->vertices, graph->vertex_count)
        bytes = fmax(bytes, vertex->state_bytes / MAX(middle->parallelism[vertex->unit], 1));
    timing.pause_ns = MAX(platform->rescale_ns, rebalances ? 0 : platform->pe_start_ns);
    if (platform->restore_bytes_per_s > 0)
        timing.pause_ns += llround(fmin(bytes / platform->restore_bytes_per_s, 1e6) * NS_PER_S);
    FOR_EACH_VALUE (const OrcaHostSpec, host, tuning_site(tuning)->hosts) {
        timing.boot_ns = MAX(timing.boot_ns, host->on_demand ? host->boot_ns : 0);
        timing.idle_ns = MAX(timing.idle_ns, host->on_demand ? host->idle_ns : 0);
    }

    /* One rescale is over before the next is asked for. */
    timing.step_ns = MAX(timing.pause_ns + timing.start_ns + timing.boot_ns, MIN_STEP_NS);
    timing.step_ns = MAX(timing.step_ns, (tuning->answer.to_ns - from_ns) / MAX_STEPS);
    timing.step_ns = (timing.step_ns + MIN_STEP_NS - 1) / MIN_STEP_NS * MIN_STEP_NS;
    timing.origin_ns = from_ns - CLAMP(from_ns / timing.step_ns * 3 / 4, 0,
                                       LEAD_STEPS + timing.idle_ns / timing.step_ns) *
                                     timing.step_ns;
    return timing;
}

static void problem_clear(PlanProblem *problem)
{
    g_free((PlanStep *)problem->steps);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PlanProblem, problem_clear)

static PlanProblem state_problem(const Tuning *tuning, const Timing *timing, const Caution *caution)
{
    const Scenario *scenario = tuning->today.launch->scenario;
    gboolean stops_all = tuning_site(tuning)->platform.pause != ORCA_PAUSE_MOVED;
    int64_t pause_ns = timing->pause_ns;
    int64_t objective_ns = llround((double)tuning->answer.objective_ns * caution->objective);
    guint count =
        (guint)((tuning->answer.to_ns - timing->origin_ns + timing->step_ns - 1) / timing->step_ns);
    PlanStep *steps = g_new(PlanStep, count + 1);

    for (guint i = 0; i <= count; i++) {
        int64_t at_ns = timing->origin_ns + i * timing->step_ns;

        steps[i] =
            (PlanStep){load_until(scenario, at_ns), load_until(scenario, at_ns - objective_ns),
                       load_until(scenario, at_ns + pause_ns - objective_ns)};
    }
    return (PlanProblem){
        .steps = steps,
        .step_count = count,
        .step_s = ns_to_seconds(timing->step_ns),
        .pause_s = ns_to_seconds(pause_ns),
        .stopped = stops_all ? 1 : caution->stopped,
        .lead_s = ns_to_seconds(timing->start_ns + timing->boot_ns),
        .idle_s = tuning->answer.cost_kind == COST_MONEY ? ns_to_seconds(timing->idle_ns) : 0,
        .sizes = sizes_at(tuning->sizes, 0),
        .size_count = tuning->sizes->list->len,
        .first_size = sizes_find(
            tuning->sizes,
            FIRST_RESERVE * load_peak(scenario, 0, timing->origin_ns + timing->step_ns).per_s),
        .efficiency = caution->capacity,
    };
}

/* As `schedule` reads it: "parse:0s=2,7h=8;score:0s=4". */
static char *format_plan(const Tuning *tuning, const Timing *timing, guint first_size,
                         const Plan *plan)
{
    const OrcaGraph *graph = tuning->today.launch->scenario->graphs->pdata[0];
    GString *text = g_string_new("plan=");

    for (uint32_t unit = 0; unit < graph->unit_count; unit++) {
        const Size *before = sizes_at(tuning->sizes, first_size);

        g_string_append_printf(text, "%s%s:0s=%u", unit > 0 ? ";" : "",
                               graph->vertices[graph->units[unit].vertices[0]].name,
                               before->parallelism[unit]);
        FOR_EACH_VALUE (const PlanRescale, rescale, plan->rescales) {
            const Size *size = sizes_at(tuning->sizes, rescale->size);
            int64_t at_ns = timing->origin_ns + rescale->step * timing->step_ns -
                            (size > before ? timing->start_ns : 0) -
                            (size->hosts > before->hosts ? timing->boot_ns : 0);
            g_autofree char *time = quantity_format_duration(MAX(at_ns, NS_PER_MS));

            if (size->parallelism[unit] != before->parallelism[unit])
                g_string_append_printf(text, ",%s=%u", time, size->parallelism[unit]);
            before = size;
        }
    }
    return g_string_free(text, FALSE);
}

/* Today's scenario, so that what its manifest says of the job still holds. */
static gboolean simulate(Tuning *tuning, char **params, TrialOutcome *outcome, GError **error)
{
    g_autoptr(GArray) trials = trials_new();
    OrcaNode *scenario = scenario_later(tuning, &tuning->today);
    OrcaNode *orchestrator = orca_node_child(scenario, "orchestrator", NULL);

    if (orchestrator == NULL)
        orchestrator = node_add(scenario, "orchestrator");
    orca_node_set(orchestrator, "policy", "schedule");
    orca_node_set(orchestrator, "manifest", NULL);
    g_ptr_array_set_size(orchestrator->children, 0);
    trials_add(trials, scenario, g_strdupv(params));
    if (!trials_run(tuning, trials, 0, error))
        return FALSE;
    *outcome = *trials_outcome(trials, 0);
    return TRUE;
}

/* NULL if the planner finds none that keeps nearly the true objective. */
static char **make_plan(const Tuning *tuning, const Caution *caution, double *price)
{
    const TuneAnswer *answer = &tuning->answer;
    Timing timing = find_timing(tuning, answer->from_ns);
    g_auto(PlanProblem) problem = state_problem(tuning, &timing, caution);
    double allowed_s = answer->allowed * ns_to_seconds(answer->to_ns - answer->from_ns);

    problem.free_steps = (guint)((answer->from_ns - timing.origin_ns) / timing.step_ns);

    g_auto(Plan) plan = plan_within(&problem, allowed_s * caution->allowed, price);
    g_autofree char *text = format_plan(tuning, &timing, problem.first_size, &plan);
    return caution->objective < 0.95 || plan.outside_s <= allowed_s
               ? g_strdupv((char *[]){text, "cycle=0", NULL})
               : NULL;
}

gboolean find_hindsight(Tuning *tuning, GError **error)
{
    TuneAnswer *answer = &tuning->answer;
    TrialOutcome *outcome = &answer->hindsight.outcome;
    double price = 0;

    FOR_EACH_IN (const Caution, caution, cautions,
                 tuning->sizes != NULL ? G_N_ELEMENTS(cautions) : 0) {
        if (caution->capacity == 1 && answer->to_ns - answer->from_ns > SHORT_NS)
            continue;
        tuning_report(tuning, "planning the later load in hindsight");

        g_auto(GStrv) params = make_plan(tuning, caution, &price);
        if (params == NULL)
            break;
        if (!simulate(tuning, params, outcome, error))
            return FALSE;
        if (outcome->status != 0)
            break;
        if (tuning_is_kept(tuning, outcome)) {
            answer->hindsight.policy = g_strdup("schedule");
            answer->hindsight.params = g_steal_pointer(&params);
            return TRUE;
        }
    }
    answer->hindsight_omission =
        g_strdup(tuning->sizes == NULL
                     ? "it is only planned for one application that has a load and fits the hosts"
                 : outcome->status != 0 ? outcome->failure
                                        : "no plan that was found keeps the objective");
    return TRUE;
}

gboolean try_fixed_size(Tuning *tuning, guint size, gboolean *is_kept, GError **error)
{
    g_auto(Plan) plan = {.rescales = g_array_new(FALSE, FALSE, sizeof(PlanRescale))};
    g_autofree char *text = format_plan(tuning, &(Timing){0}, size, &plan);
    TrialOutcome outcome;

    if (!simulate(tuning, (char *[]){text, "cycle=0", NULL}, &outcome, error))
        return FALSE;
    *is_kept = tuning_is_kept(tuning, &outcome);
    return TRUE;
}

guint find_fixed_size(const Tuning *tuning)
{
    const TuneAnswer *answer = &tuning->answer;
    guint fixed = 0;

    for (int half = 0; half < 2; half++) {
        int64_t from_ns = half == 0 ? answer->searched_ns : answer->from_ns;
        int64_t length_ns = (half == 0 ? answer->from_ns : answer->to_ns) - from_ns;
        Timing timing = {.step_ns = MAX(MIN_STEP_NS, length_ns / MAX_STEPS), .origin_ns = from_ns};
        g_auto(PlanProblem) problem =
            state_problem(tuning, &timing, &(Caution){.capacity = 1, .objective = 1});

        problem.step_count = (guint)(length_ns / timing.step_ns);
        problem.size_count = 1;
        problem.first_size = 0;
        for (; fixed < tuning->sizes->list->len; fixed++) {
            problem.sizes = sizes_at(tuning->sizes, fixed);

            g_auto(Plan) plan = plan_at_price(&problem, 1);
            if (plan.outside_s <= answer->allowed * ns_to_seconds(length_ns))
                break;
        }
    }
    return fixed;
}
