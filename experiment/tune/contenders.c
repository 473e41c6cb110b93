/* Loads the scenario under today's policy, and under each that is to be searched. */
#include "base/strv.h"
#include "base/suggest.h"
#include "experiment/tune/load.h"
#include "experiment/tune/tuning.h"
#include "scenarios/loader/manifests.h"
#include "scenarios/manifest/patch.h"

#define DEFAULT_OBJECTIVE "1m"

static void state_objective(OrcaNode *root, void *objective)
{
    if (objective != NULL || orca_node_get(root, "objective") == NULL)
        orca_node_set_from(root, "objective", objective != NULL ? objective : DEFAULT_OBJECTIVE,
                           "--objective", 0);
}

static const Policy *policy_of(const Contender *contender)
{
    return contender->launch->policies->pdata[0];
}

/* A scenario can also have a manifest's params written out, and only name it. */
static gboolean has_read_manifest(const Contender *contender)
{
    const OrcaOrchestratorSpec *spec = contender->launch->specs->pdata[0];
    const OrcaAttribute *manifest =
        spec->node != NULL ? orca_node_find(spec->node, "manifest") : NULL;

    return manifest != NULL && manifest->file != NULL;
}

/* What --set says of today's policy and its params is not for another. */
static char **pick_sets(char **sets, gboolean is_today)
{
    g_autoptr(GStrvBuilder) picked = g_strv_builder_new();

    for (; sets != NULL && *sets != NULL; sets++) {
        if (is_today ||
            !g_regex_match_simple("^orchestrator\\.(?!(poll|attempts|applications)=)", *sets, 0, 0))
            g_strv_builder_add(picked, *sets);
    }
    return g_strv_builder_end(picked);
}

/* `policy` is NULL for today's. */
static gboolean contender_load(Contender *contender, const Tuning *tuning, const char *policy,
                               char **params, GError **error)
{
    LaunchSettings settings = tuning->question.settings;
    g_auto(GStrv) sets = pick_sets(settings.sets, policy == NULL);

    policy = policy != NULL ? policy : tuning->question.today;
    settings.sets = sets;
    settings.policy = (char *)policy;
    settings.params = params != NULL && *params != NULL ? params : NULL;
    settings.amendment = &(ScenarioAmendment){state_objective, (void *)tuning->question.objective};
    contender->launch = launch_prepare(tuning->question.path, &settings, error);
    if (contender->launch == NULL)
        return FALSE;
    if (contender->launch->plan.setup->agreements != NULL || contender->launch->specs->len == 0)
        return orca_node_error(
            contender->launch->scenario->root, error,
            "tune takes a scenario without <site>s; search this one with `sweep --minimize`");

    const OrcaOrchestratorSpec *spec = contender->launch->specs->pdata[0];
    const char *manifest = spec->node != NULL ? orca_node_get(spec->node, "manifest") : NULL;
    contender->policy = g_strdup(policy != NULL                 ? policy
                                 : has_read_manifest(contender) ? manifest
                                                                : spec->policy);
    if (manifest == NULL)
        return TRUE;

    g_autoptr(GPtrArray) described = g_ptr_array_new();
    for (char **param = spec->params; *param != NULL; param++) {
        if (patch_describes_job(*param))
            g_ptr_array_add(described, *param);
    }
    contender->manifest = scenario_read_manifest(manifest, strv_of(described), error);
    return contender->manifest != NULL;
}

void contender_clear(void *data)
{
    Contender *contender = data;

    g_clear_pointer(&contender->optimizer, optimizer_free);
    g_clear_pointer(&contender->ranges, ranges_free);
    g_clear_pointer(&contender->manifest, manifest_free);
    g_clear_pointer(&contender->launch, launch_free);
    g_free(contender->policy);
}

/* The typed params that have to be there when it loads: those with one value that `policy` has or,
 * for NULL, those that say how a manifest is to be read. */
static char **pick_params(const Tuning *tuning, const OrcaPolicy *policy)
{
    g_autoptr(GStrvBuilder) picked = g_strv_builder_new();

    for (char **entry = tuning->question.settings.params; entry != NULL && *entry != NULL;
         entry++) {
        if (policy != NULL ? ranges_is_single(*entry) && ranges_find_param(policy, *entry) != NULL
                           : patch_describes_job(*entry))
            g_strv_builder_add(picked, *entry);
    }
    return g_strv_builder_end(picked);
}

gboolean contender_load_today(Tuning *tuning, GError **error)
{
    g_auto(GStrv) params =
        tuning->question.settings.policy == NULL ? pick_params(tuning, NULL) : NULL;

    return contender_load(&tuning->today, tuning, NULL, params, error);
}

/* Today's policy keeps today's params, also if it is named. */
static gboolean load_named(Contender *contender, const Tuning *tuning, const char *name,
                           GError **error)
{
    if (name == NULL || g_str_equal(name, policy_of(&tuning->today)->policy->name)) {
        g_auto(GStrv) params = name == NULL ? pick_params(tuning, NULL) : NULL;
        return contender_load(contender, tuning, NULL, params, error);
    }

    g_autoptr(Policy) policy = scenario_is_manifest(name) ? NULL : policy_load(name, error);
    if (policy == NULL && !scenario_is_manifest(name)) {
        g_prefix_error(error, "--policy: ");
        return FALSE;
    }

    g_auto(GStrv) params = pick_params(tuning, policy != NULL ? policy->policy : NULL);
    return contender_load(contender, tuning, name, params, error);
}

/* Only the earlier load counts, since the search may not see the later. */
static double find_peak_replicas(const Tuning *tuning)
{
    if (tuning->sizes == NULL)
        return NAN;

    double peak_per_s = load_peak(tuning->today.launch->scenario, 0, tuning->answer.from_ns).per_s;
    guint size = sizes_find(tuning->sizes, 1.1 * peak_per_s);
    return sizes_at(tuning->sizes, size)->parallelism[sizes_widest(tuning->sizes, size)];
}

/* The lowest of all units that compute. */
static double find_full_utilization(const Contender *contender)
{
    double lowest = INFINITY;

    FOR_EACH (const OrcaGraph, graph, contender->launch->scenario->graphs) {
        FOR_EACH_IN (const OrcaUnit, unit, graph->units, graph->unit_count) {
            double request = unit->request_millicores > 0 ? unit->request_millicores / 1000.0 : 1;
            double computing = 0;
            double waiting = 0;

            for (uint32_t i = 0; i < unit->vertex_count; i++) {
                const OrcaVertex *vertex = &graph->vertices[unit->vertices[i]];

                computing += vertex->rate_per_s * distribution_mean_ns(&vertex->cost);
                waiting += vertex->rate_per_s * distribution_mean_ns(&vertex->wait);
            }
            if (computing > 0)
                lowest =
                    fmin(lowest, unit->lane_count * computing / (computing + waiting) / request);
        }
    }
    return lowest;
}

static gboolean check_typed(const Tuning *tuning, const char *entry, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autofree char *name = g_strndup(entry, strcspn(entry, "="));

    FOR_EACH_VALUE (const Contender, contender, tuning->contenders) {
        const OrcaPolicy *policy = policy_of(contender)->policy;

        if (ranges_find_param(policy, entry) != NULL)
            return TRUE;
        for (const OrcaParam *param = policy->params; param != NULL && param->name != NULL; param++)
            g_ptr_array_add(names, (char *)param->name);
    }
    return suggest_check("--param: no policy that is searched has the param", name, strv_of(names),
                         error);
}

static void start_optimizer(Contender *contender)
{
    const GArray *axes = contender->ranges->axes;
    g_autofree guint *start = g_new0(guint, axes->len + 1);

    for (guint i = 0; i < axes->len; i++) {
        guint current = ranges_current(contender->ranges, i);
        start[i] = current != NO_POSITION ? current : g_array_index(axes, Axis, i).count / 2;
    }
    contender->optimizer = optimizer_new(axes, start);
}

gboolean contenders_load(Tuning *tuning, GError **error)
{
    const LaunchSettings *settings = &tuning->question.settings;
    g_auto(GStrv) names = settings->policy != NULL ? g_strsplit(settings->policy, ",", -1) : NULL;
    double peak = find_peak_replicas(tuning);

    g_array_set_size(tuning->contenders, names != NULL ? MAX(g_strv_length(names), 1) : 1);
    for (guint i = 0; i < tuning->contenders->len; i++) {
        Contender *contender = &g_array_index(tuning->contenders, Contender, i);

        if (!load_named(contender, tuning, names != NULL ? names[i] : NULL, error))
            return FALSE;
        contender->ranges =
            ranges_new(&(RangeSources){policy_of(contender), contender->manifest, settings->params,
                                       peak, find_full_utilization(contender)},
                       error);
        if (contender->ranges == NULL)
            return FALSE;
        start_optimizer(contender);
    }
    for (char **entry = settings->params; entry != NULL && *entry != NULL; entry++) {
        if (!check_typed(tuning, *entry, error))
            return FALSE;
    }
    if (names == NULL && g_array_index(tuning->contenders, Contender, 0).ranges->axes->len == 0)
        return orca_node_error(
            tuning->today.launch->scenario->root, error,
            "the policy '%s' declares no range to search; give one with --param KEY=LOW..HIGH, "
            "or other policies with --policy",
            policy_of(&tuning->today)->policy->name);
    return TRUE;
}

char **contender_params(const Contender *contender, char **changes)
{
    const Policy *policy = policy_of(contender);
    g_autoptr(GStrvBuilder) params = g_strv_builder_new();

    for (const OrcaParam *param = policy->policy->params; param != NULL && param->name != NULL;
         param++) {
        const OrcaValue *value = orca_params_get(policy->params, param->name);
        g_autofree char *given =
            value->given ? g_strconcat(param->name, "=", value->text, NULL) : NULL;
        const char *entry = given;

        for (char **change = changes; change != NULL && *change != NULL; change++)
            entry = ranges_find_param(policy->policy, *change) == param ? *change : entry;
        if (entry != NULL)
            g_strv_builder_add(params, entry);
    }
    return g_strv_builder_end(params);
}
