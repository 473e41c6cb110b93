/* Finds what keeps every setting from the objective. */
#include "experiment/tune/tuning.h"

/* The params by which shipped policies bound an operator's replicas. */
static const char *const maximums[] = {"maxReplicas", "maxReplicaCount", "vertex.max-parallelism"};

static char *blame_maximum(const Tuning *tuning, const Setting *best, uint32_t needed)
{
    const Policy *policy = best->contender->launch->policies->pdata[0];

    for (size_t i = 0; i < G_N_ELEMENTS(maximums); i++) {
        const OrcaValue *given = orca_params_get(policy->params, maximums[i]);
        g_autofree char *key = g_strconcat(maximums[i], "=", NULL);
        double most = given != NULL ? given->number : INFINITY;

        for (char **param = tuning->answer.best.params; *param != NULL; param++)
            most =
                g_str_has_prefix(*param, key) ? g_ascii_strtod(*param + strlen(key), NULL) : most;
        if (most < needed)
            return g_strdup_printf(
                "%s, which is %.0f, where the peak needs %u replicas; try --param %s%u..%u",
                maximums[i], most, needed, key, needed, 2 * needed);
    }
    return NULL;
}

static void remove_restart_times(OrcaNode *node)
{
    if (orca_node_is(node, "platform")) {
        orca_node_set(node, "rescale", NULL);
        orca_node_set(node, "pe-start", NULL);
        orca_node_set(node, "restore", NULL);
    }
    if (orca_node_get(node, "boot") != NULL)
        orca_node_set(node, "boot", "0s");
    FOR_EACH (OrcaNode, child, node->children)
        remove_restart_times(child);
}

static void remove_faults(OrcaNode *scenario)
{
    for (guint i = scenario->children->len; i-- > 0;) {
        if (orca_node_is(scenario->children->pdata[i], "faults") ||
            orca_node_is(scenario->children->pdata[i], "failures"))
            g_ptr_array_remove_index(scenario->children, i);
    }
}

/* What the best settings would keep the objective without. */
static const struct {
    void (*remove)(OrcaNode *scenario);
    const char *limit;
} suspects[] = {
    {remove_faults, "the scenario's faults: without them the best settings would keep it"},
    {remove_restart_times,
     "the restart time: if replicas started and rescaled at once, the best settings would keep it"},
};

static gboolean try_suspects(Tuning *tuning, const Setting *best, GError **error)
{
    g_autoptr(GArray) trials = trials_new();

    for (size_t i = 0; i < G_N_ELEMENTS(suspects); i++) {
        OrcaNode *scenario = scenario_later(tuning, best->contender);

        suspects[i].remove(scenario);
        trials_add(trials, scenario, setting_changes(best));
    }
    if (!trials_run(tuning, trials, 0, error))
        return FALSE;
    for (guint i = 0; i < trials->len && tuning->answer.limit == NULL; i++) {
        if (tuning_is_kept(tuning, trials_outcome(trials, i)))
            tuning->answer.limit = g_strdup(suspects[i].limit);
    }
    return TRUE;
}

static uint32_t replicas_of(const Sizes *sizes, guint size)
{
    return sizes_at(sizes, size)->parallelism[sizes_widest(sizes, size)];
}

/* Sets `steady` to a size that is seen to keep the objective, and else the limit. */
static gboolean blame_job(Tuning *tuning, guint *steady, GError **error)
{
    const Sizes *sizes = tuning->sizes;
    guint largest = sizes->list->len - 1;
    gboolean is_kept = FALSE;

    *steady = find_fixed_size(tuning);
    if (*steady > largest && sizes->limit != NULL) {
        tuning->answer.limit = g_strdup(sizes->limit);
        return TRUE;
    }
    for (*steady = MIN(*steady, largest); try_fixed_size(tuning, *steady, &is_kept, error);
         *steady = MIN(*steady + 1 + *steady / 2, largest)) {
        if (!is_kept && *steady == largest)
            tuning->answer.limit =
                tuning_setup(tuning)->faults->len > 0
                    ? NULL
                    : g_strdup_printf("the job's own latency, from its costs, waits, windows or "
                                      "network: even a steady size of %u misses the objective",
                                      replicas_of(sizes, largest));
        if (is_kept || *steady == largest) {
            *steady = is_kept ? *steady : NO_POSITION;
            return TRUE;
        }
    }
    return FALSE;
}

gboolean find_limit(Tuning *tuning, const Setting *best, GError **error)
{
    TuneAnswer *answer = &tuning->answer;
    guint steady = NO_POSITION;

    if (tuning->sizes != NULL && !blame_job(tuning, &steady, error))
        return FALSE;
    if (answer->limit != NULL)
        return TRUE;

    uint32_t needed = steady != NO_POSITION ? replicas_of(tuning->sizes, steady) : 0;
    answer->limit = blame_maximum(tuning, best, needed);
    if (answer->limit == NULL && !try_suspects(tuning, best, error))
        return FALSE;
    if (answer->limit == NULL && best->point->score.excess == 0)
        answer->limit = g_strdup("the later load, which the settings that suit the earlier do not; "
                                 "give it more history, or a stricter --keep");
    if (answer->limit == NULL && !answer->has_settled)
        answer->limit = g_strdup("perhaps only the --budget, which ran out");
    if (answer->limit == NULL && needed > 0)
        answer->limit = g_strdup_printf("the policy, which no setting makes follow this load; a "
                                        "steady size of %u keeps the objective",
                                        needed);
    if (answer->limit == NULL)
        answer->limit = g_strdup("nothing that could be singled out; the run 'best' in the report "
                                 "shows when it is late");
    return TRUE;
}
