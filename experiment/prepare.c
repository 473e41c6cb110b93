/* Turns settings and a scenario into a launch, and refuses bad input before anything is written. */
#include "experiment/launch.h"

#include "base/each.h"
#include "base/quantity.h"
#include "experiment/expect.h"
#include "orca/pe/probe.h"
#include "orca/site/site.h"
#include "plugins/compile.h"
#include "plugins/plugins.h"
#include "plugins/policy.h"

const OrcaOperatorKind *const *launch_find_kinds(const char *path, G_GNUC_UNUSED void *data,
                                                 GError **error)
{
    static PluginKinds *shipped;

    if (path != NULL) {
        g_autofree char *library =
            g_str_has_suffix(path, ".c") ? compile_plugin(path, error) : g_strdup(path);
        const OrcaPlugin *plugin = library != NULL ? plugins_open(library, error) : NULL;
        return plugin != NULL ? plugin->operators : NULL;
    }
    if (shipped == NULL)
        shipped = plugin_kinds_new(error);
    return shipped != NULL ? plugin_kinds_list(shipped) : NULL;
}

static Scenario *load(const char *xml, const char *path, const LaunchSettings *settings,
                      GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (settings->sets != NULL)
        g_strv_builder_addv(builder, (const char **)settings->sets);
    if (settings->resolution != NULL) {
        g_autofree char *set = g_strconcat("scenario.resolution=", settings->resolution, NULL);
        g_strv_builder_add(builder, set);
    }
    g_auto(GStrv) sets = g_strv_builder_end(builder);

    ScenarioOptions options = {.seed = settings->seed,
                               .duration = settings->duration,
                               .policy = settings->policy,
                               .params = (const char *const *)settings->params,
                               .traces = (const char *const *)settings->traces,
                               .sets = (const char *const *)sets,
                               .calibration = settings->calibration,
                               .find_kinds = launch_find_kinds,
                               .amendment = settings->amendment,
                               .approval = settings->approval};
    return xml != NULL ? scenario_load_text(xml, path, &options, error)
                       : scenario_load(path, &options, error);
}

/* An application is accepted if some site has room for it alone. `sites` has those that were tried.
 */
static gboolean check_placement(const OrcaSetup *setup, GPtrArray *sites, OrcaGraph *graph,
                                GError **error)
{
    for (uint32_t site = 0; site < setup->sites->len; site++) {
        gboolean last = site + 1 == setup->sites->len;

        if (site == sites->len)
            g_ptr_array_add(sites, orca_site_new(setup, site, NULL));

        g_autoptr(GArray) hosts = orca_site_preview(sites->pdata[site], graph, last ? error : NULL);
        if (hosts != NULL)
            return TRUE;
    }
    return FALSE;
}

static gboolean check_applications(const Scenario *scenario, GError **error)
{
    g_autoptr(GPtrArray) sites = g_ptr_array_new_with_free_func((GDestroyNotify)orca_site_free);

    FOR_EACH (OrcaGraph, graph, scenario->graphs) {
        if (!orca_probe(graph, error) || !check_placement(scenario->setup, sites, graph, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean open_policies(Launch *launch, GError **error)
{
    FOR_EACH_VALUE (const OrcaSiteSpec, site, launch->scenario->setup->sites) {
        FOR_EACH_VALUE (OrcaOrchestratorSpec, spec, site->orchestrators) {
            Policy *policy = policy_open(spec, error);
            if (policy == NULL)
                return FALSE;
            g_ptr_array_add(launch->specs, spec);
            g_ptr_array_add(launch->policies, policy);
        }
    }
    return TRUE;
}

/* The scenario's resolution is that of the stored rows. Worlds are told a finer one, so that a
 * row has several samples to take its minimum and maximum from. */
static void choose_resolution(Launch *launch)
{
    const Scenario *scenario = launch->scenario;
    OrcaSetup *setup = scenario->setup;
    gboolean is_given = orca_node_get(scenario->root, "resolution") != NULL;
    Resolution *resolution = &launch->resolution;

    resolution->given_ns = is_given ? setup->resolution_ns : 0;
    resolution->is_endless = orca_setup_is_endless(setup);
    resolution->duration_ns = resolution->is_endless ? NEVER_NS : setup->duration_ns;
    resolution->push_ns = NEVER_NS;
    FOR_EACH_VALUE (const OrcaSiteSpec, site, setup->sites)
        resolution->push_ns = MIN(resolution->push_ns, site->platform.push_ns);

    uint64_t width = 0;
    FOR_EACH (const OrcaGraph, graph, scenario->graphs) {
        for (uint32_t unit = 0; unit < graph->unit_count; unit++)
            width += (uint64_t)graph->units[unit].parallelism * graph->units[unit].vertex_count;
    }
    setup->resolution_ns = resolution_sampling_ns(resolution, width);
}

static OrcaNode *load_application(const RunPlan *plan, const char *path, GError **error)
{
    return scenario_load_application(((const Launch *)plan->data)->scenario, path, error);
}

Launch *launch_prepare_text(const char *xml, const char *path, const LaunchSettings *settings,
                            GError **error)
{
    g_autoptr(Launch) launch = g_new0(Launch, 1);
    launch->path = g_canonicalize_filename(path, NULL);
    launch->specs = g_ptr_array_new();
    launch->policies = g_ptr_array_new_with_free_func((GDestroyNotify)policy_free);
    launch->output = settings->output != NULL ? settings->output : LAUNCH_OUTPUT;
    launch->label = settings->label;
    launch->speed = NAN;

    launch->scenario = load(xml, path, settings, error);
    if (launch->scenario == NULL || !check_applications(launch->scenario, error) ||
        !open_policies(launch, error) || !expect_check(launch->scenario->expectations, error))
        return NULL;

    choose_resolution(launch);
    launch->plan = (RunPlan){.setup = launch->scenario->setup,
                             .traces = launch->scenario->traces,
                             .load_application = load_application,
                             .data = launch};
    return g_steal_pointer(&launch);
}

Launch *launch_prepare(const char *path, const LaunchSettings *settings, GError **error)
{
    return launch_prepare_text(NULL, path, settings, error);
}

void launch_free(Launch *launch)
{
    g_ptr_array_unref(launch->specs);
    g_ptr_array_unref(launch->policies);
    g_clear_pointer(&launch->scenario, scenario_free);
    g_free(launch->path);
    g_free(launch);
}
