/* Chooses among the settings that are nearly the cheapest, by how they bear a harder time. */
#include "base/quantity.h"
#include "experiment/tune/load.h"
#include "experiment/tune/tuning.h"

#define MORE_LOAD 1.1
#define SLOWER 1.5
#define MIN_TWIN_ERROR 0.005

/* Each doubling of the worst time outside, beyond what is allowed, is worth this share of the cost.
 */
#define DOUBLING_PRICE 0.015
#define MIN_SHARE 1e-3 /* in place of a smaller one that is allowed */

/* The safest setting that is dearer than the cheapest by up to each of these is considered. */
static const double surcharges[] = {0.015, 0.04, 0.1};

static OrcaNode *add_fault(OrcaNode *scenario, const char *kind, int64_t at_ns)
{
    OrcaNode *fault = node_add(node_add(scenario, "faults"), kind);

    node_set_duration(fault, "at", at_ns);
    return fault;
}

static void add_load(OrcaNode *scenario, double factor)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];

    orca_node_set(add_fault(scenario, "load-spike", 0), "factor",
                  g_ascii_formatd(digits, sizeof digits, "%.4f", factor));
}

/* Each changes the scenario, and gives its own name; or NULL if it does not apply. */
static char *with_more_load(G_GNUC_UNUSED const Tuning *tuning, OrcaNode *scenario)
{
    add_load(scenario, MORE_LOAD);
    return g_strdup_printf("%.0f%% more load", 100 * (MORE_LOAD - 1));
}

static gboolean slow_down(OrcaNode *node)
{
    static const char *const times[] = {"rescale", "pe-start", "boot"};
    gboolean is_changed = FALSE;

    for (size_t i = 0; i < G_N_ELEMENTS(times); i++) {
        const char *text = orca_node_get(node, times[i]);
        int64_t ns = 0;

        if (text != NULL && quantity_parse_duration(text, &ns, NULL) && ns > 0) {
            node_set_duration(node, times[i], llround((double)ns * SLOWER));
            is_changed = TRUE;
        }
    }
    FOR_EACH (OrcaNode, child, node->children) {
        if (!orca_node_is(child, "application"))
            is_changed |= slow_down(child);
    }
    return is_changed;
}

static char *with_slower_restarts(G_GNUC_UNUSED const Tuning *tuning, OrcaNode *scenario)
{
    return slow_down(scenario) ? g_strdup_printf("restarts %.0f%% slower", 100 * (SLOWER - 1))
                               : NULL;
}

static char *with_failure(const Tuning *tuning, OrcaNode *scenario)
{
    const Scenario *loaded = tuning->today.launch->scenario;
    const OrcaVertex *busiest = NULL;

    FOR_EACH (const OrcaGraph, graph, loaded->graphs) {
        FOR_EACH_IN (const OrcaVertex, vertex, graph->vertices, graph->vertex_count) {
            if (busiest == NULL || vertex->load_cores > busiest->load_cores ||
                (orca_vertex_is_free(busiest) && !orca_vertex_is_free(vertex)))
                busiest = vertex;
        }
    }
    if (busiest == NULL)
        return NULL;

    /* Of a peak that lasts, the start can be before anything runs. */
    int64_t from_ns =
        tuning->answer.searched_ns + (tuning->answer.from_ns - tuning->answer.searched_ns) / 50;
    orca_node_set(
        add_fault(scenario, "crash", load_peak(loaded, from_ns, tuning->answer.from_ns).at_ns),
        "operator", busiest->name);
    return g_strdup("a crash at the peak");
}

static char *with_twin_error(const Tuning *tuning, OrcaNode *scenario)
{
    double error = fabs(tuning->question.twin_error);

    if (!(error >= MIN_TWIN_ERROR))
        return NULL;
    add_load(scenario, 1 + fmin(error, 1));
    return g_strdup_printf("the twin's error of %.1f%%, as more load", 100 * error);
}

static char *(*const stresses[])(const Tuning *, OrcaNode *) = {
    with_more_load, with_slower_restarts, with_failure, with_twin_error};

/* Of TuneStress. */
static GArray *try_stresses(Tuning *tuning, const Setting *setting, GError **error)
{
    g_autoptr(GArray) results = g_array_new(FALSE, FALSE, sizeof(TuneStress));
    g_autoptr(GArray) trials = trials_new();

    for (size_t i = 0; i < G_N_ELEMENTS(stresses); i++) {
        g_autoptr(OrcaNode) scenario = scenario_earlier(tuning, setting->contender);
        g_autofree char *name = stresses[i](tuning, scenario);

        if (name != NULL) {
            trials_add(trials, g_steal_pointer(&scenario), setting_changes(setting));
            g_array_append_vals(results, &(TuneStress){.name = g_intern_string(name)}, 1);
        }
    }
    if (!trials_run(tuning, trials, 0, error))
        return NULL;
    for (guint i = 0; i < trials->len; i++) {
        const TrialOutcome *outcome = trials_outcome(trials, i);

        g_array_index(results, TuneStress, i).outside =
            outcome->status == 0 ? outcome_outside(outcome) : NAN;
    }
    return g_steal_pointer(&results);
}

static double price_with(const Tuning *tuning, const Setting *setting, const GArray *results)
{
    double allowed = fmax(tuning->answer.allowed, MIN_SHARE);
    double worst = allowed;

    FOR_EACH_VALUE (const TuneStress, stress, results)
        worst = fmax(worst, isnan(stress->outside) ? 1 : stress->outside);
    return setting->point->score.value * (1 + DOUBLING_PRICE * log2(worst / allowed));
}

static const Setting *find_cheapest(const Tuning *tuning)
{
    const Setting *best = NULL;

    FOR_EACH (const Setting, setting, tuning->settings) {
        if (outcome_is_whole(&setting->outcome) &&
            (best == NULL || score_compare(setting->point->score, best->point->score) < 0))
            best = setting;
    }
    return best;
}

/* Of two that are equally safe on the load as it was, the dearer has more in reserve. */
static const Setting *find_safest(const Tuning *tuning, const Setting *safest, double max_value)
{
    FOR_EACH (const Setting, setting, tuning->settings) {
        if (outcome_is_whole(&setting->outcome) && setting->point->score.value <= max_value &&
            (setting->risk < safest->risk ||
             (setting->risk == safest->risk &&
              outcome_cost(&setting->outcome) > outcome_cost(&safest->outcome))))
            safest = setting;
    }
    return safest;
}

/* Makes `rival` the chosen one if it has the lower price under stress. */
static gboolean challenge(Tuning *tuning, const Setting **chosen, const Setting *rival,
                          GError **error)
{
    TuneAnswer *answer = &tuning->answer;
    g_autoptr(GArray) results = rival != NULL ? try_stresses(tuning, rival, error) : NULL;

    if (results == NULL)
        return FALSE;
    if (*chosen == NULL ||
        price_with(tuning, rival, results) < price_with(tuning, *chosen, answer->stresses)) {
        *chosen = rival;
        g_clear_pointer(&answer->stresses, g_array_unref);
        answer->stresses = g_steal_pointer(&results);
    }
    return TRUE;
}

const Setting *choose_setting(Tuning *tuning, GError **error)
{
    TuneAnswer *answer = &tuning->answer;
    const Setting *cheapest = find_cheapest(tuning);
    const Setting *chosen = NULL;

    if (cheapest == NULL) {
        spyhop_run_broke(error, "no setting can be simulated: %s",
                         ((const Setting *)tuning->settings->pdata[0])->outcome.failure);
        return NULL;
    }
    tuning_report(tuning, "checking the best settings under stress");
    cheapest = search_simplify(tuning, cheapest, error);
    if (!challenge(tuning, &chosen, cheapest, error))
        return NULL;

    const Setting *rival = cheapest;
    for (size_t i = 0; i < G_N_ELEMENTS(surcharges) && cheapest->point->score.excess == 0; i++) {
        double price = price_with(tuning, chosen, answer->stresses) * (1 - 1e-9);

        rival = find_safest(tuning, rival,
                            fmin(price, cheapest->point->score.value * (1 + surcharges[i])));
        if (!challenge(tuning, &chosen, rival, error))
            return NULL;
    }
    if (chosen != cheapest &&
        !challenge(tuning, &chosen, search_simplify(tuning, chosen, error), error))
        return NULL;
    answer->earlier_outside = outcome_outside(&chosen->outcome);
    answer->safety_price =
        outcome_cost(&chosen->outcome) / fmax(outcome_cost(&cheapest->outcome), 1e-9) - 1;
    return chosen;
}
