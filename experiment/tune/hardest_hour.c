/* Runs the best settings in both engines, around the moment of their largest backlog. */
#include "base/quantity.h"
#include "experiment/tune/load.h"
#include "experiment/tune/tuning.h"
#include "traces/trace.h"

#define HOUR_NS (3600 * NS_PER_S)
#define MINUTE_NS (60 * NS_PER_S)
#define MIN_LENGTH_NS (4 * MINUTE_NS)
#define LEAD_SHARE 5 /* the job starts so much of the length earlier, unmeasured */

/* The engines agree if they are this share of the length, or of flow's figure, apart. */
#define LENGTH_TOLERANCE 0.03
#define FIGURE_TOLERANCE 0.25

static const char *find_omission(const Scenario *scenario)
{
    FOR_EACH_IN_TABLE (const Trace, trace, scenario->traces) {
        if (trace_kind(trace) == TRACE_EVENTS)
            return "an event log is only played from its start";
    }
    return NULL;
}

/* What was to happen at some other time is left out. */
static OrcaNode *cut_scenario(const Tuning *tuning, const Setting *best, int64_t start_ns,
                              int64_t length_ns)
{
    static const char *const timed[] = {"faults", "failures", "event", "expect", NULL};
    OrcaNode *scenario = scenario_later(tuning, best->contender);
    g_autoptr(Query) sizes = store_query(
        tuning->store, "parallelism_at",
        CELLS(cell_int(tuning->answer.best.outcome.run_id), cell_real(ns_to_seconds(start_ns))));

    node_set_duration(scenario, "warmup", length_ns / LEAD_SHARE);
    node_set_duration(scenario, "duration", length_ns / LEAD_SHARE + length_ns);
    for (guint i = scenario->children->len; i-- > 0;) {
        if (g_strv_contains(timed, ((const OrcaNode *)scenario->children->pdata[i])->element))
            g_ptr_array_remove_index(scenario->children, i);
    }
    while (query_next(sizes)) {
        OrcaNode *application = orca_node_child(scenario, "application", query_text(sizes, 0));
        OrcaNode *set = application != NULL ? node_add(application, "set") : NULL;

        if (set != NULL) {
            orca_node_set(set, "operator", query_text(sizes, 1));
            orca_node_set(set, "parallelism", query_text(sizes, 2));
        }
    }
    return scenario;
}

gboolean check_hardest_hour(Tuning *tuning, const Setting *best, double max_tuples, GError **error)
{
    const Scenario *scenario = tuning->today.launch->scenario;
    const TuneAnswer *answer = &tuning->answer;
    TuneHour *hour = &tuning->answer.hour;
    double worst_s = store_number(
        tuning->store, "time_of_peak_backlog",
        CELLS(cell_int(answer->best.outcome.run_id), cell_real(ns_to_seconds(answer->from_ns))));
    int64_t worst_ns = isnan(worst_s) ? load_peak(scenario, answer->from_ns, answer->to_ns).at_ns
                                      : llround(worst_s) * NS_PER_S;
    int64_t length_ns = MIN(HOUR_NS, answer->to_ns - answer->from_ns);
    int64_t from_ns = 0;
    int64_t start_ns = 0;

    for (;; length_ns -= MINUTE_NS) {
        from_ns = CLAMP(worst_ns - length_ns / 2, answer->from_ns, answer->to_ns - length_ns);
        start_ns = MAX(from_ns - length_ns / LEAD_SHARE, 0);
        if (load_until(scenario, from_ns + length_ns) - load_until(scenario, start_ns) <=
            max_tuples)
            break;
        if (length_ns - MINUTE_NS < MIN_LENGTH_NS) {
            hour->omission = g_strdup("the --budget is too short for so many tuples");
            return TRUE;
        }
    }
    hour->omission = g_strdup(find_omission(scenario));
    if (hour->omission != NULL)
        return TRUE;

    g_autoptr(GArray) trials = trials_new();
    tuning_report(tuning, "simulating the hardest stretch tuple by tuple");
    for (int i = 0; i < 2; i++) {
        TrialTask *task = trials_add(trials, cut_scenario(tuning, best, start_ns, length_ns),
                                     setting_changes(best));

        task->engine = i == 0 ? "tuple" : "flow";
        task->skip_ns = start_ns;
    }
    if (!trials_run(tuning, trials, 0, error))
        return FALSE;

    const TrialOutcome *tuple = trials_outcome(trials, 0);
    const TrialOutcome *flow = trials_outcome(trials, 1);
    if (tuple->status != 0 || flow->status != 0) {
        hour->omission = g_strdup((tuple->status != 0 ? tuple : flow)->failure);
        return TRUE;
    }

    double length_s = ns_to_seconds(length_ns);
    *hour = (TuneHour){ns_to_seconds(from_ns), length_s, outcome_outside(flow) * length_s,
                       .tuple_outside_s = outcome_outside(tuple) * length_s};
    hour->agrees = fabs(hour->tuple_outside_s - hour->flow_outside_s) <=
                   fmax(LENGTH_TOLERANCE * length_s, FIGURE_TOLERANCE * hour->flow_outside_s);
    return TRUE;
}
