/* Runs the stages that load a scenario. */
#include "scenarios/loader/loading.h"
#include "scenarios/loader/schema.h"
#include "traces/failures.h"

typedef gboolean (*Stage)(Loading *loading, GError **error);

static Loading start_loading(Scenario *scenario, const ScenarioOptions *options)
{
    return (Loading){
        .scenario = scenario,
        .options = options,
        .open_files = g_ptr_array_new(),
        .hosts = g_hash_table_new(g_str_hash, g_str_equal),
        .failures = g_ptr_array_new_with_free_func((GDestroyNotify)failure_trace_free),
        .failure_nodes = g_ptr_array_new(),
    };
}

static void end_loading(Loading *loading)
{
    g_ptr_array_unref(loading->open_files);
    g_hash_table_unref(loading->hosts);
    g_ptr_array_unref(loading->failures);
    g_ptr_array_unref(loading->failure_nodes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Loading, end_loading)

/* An orchestrator's descriptor is wrapped in a <scenario>. So is a lone application that is only to
 * be shown. */
static gboolean assemble(Loading *loading, GError **error)
{
    OrcaNode *root = loading->scenario->root;

    if (orca_node_is(root, "application"))
        loading_name_after_file(root, root->file);
    if (orca_node_is(root, "orchestrator") ||
        (orca_node_is(root, "application") && loading->graphs_only)) {
        loading->scenario->root = orca_node_new("scenario", root->file, root->line);
        orca_node_append(loading->scenario->root, root);
        root = loading->scenario->root;
    }
    if (!orca_node_is(root, "scenario"))
        return orca_node_error(root, error,
                               "the file holds <%s> rather than <scenario>; give a scenario, which "
                               "can refer to an application with <application file=\"...\">",
                               root->element);
    loading_name_after_file(root, root->file);
    if (!loading_assemble(loading, root, error))
        return FALSE;
    loading_flatten_sites(root);
    return TRUE;
}

static gboolean amend(Loading *loading, G_GNUC_UNUSED GError **error)
{
    const ScenarioAmendment *amendment = loading->options->amendment;

    if (amendment != NULL)
        amendment->apply(loading->scenario->root, amendment->data);
    return TRUE;
}

static gboolean resolve(Loading *loading, GError **error)
{
    Scenario *scenario = loading->scenario;
    const ScenarioApproval *approval = loading->options->approval;

    if (!schema_validate(scenario->root, error) ||
        (approval != NULL && !approval->check(scenario->root, approval->data, error)) ||
        !loading_read_kinds(loading, error) ||
        !loading_resolve_paths(loading, scenario->root, error))
        return FALSE;
    scenario->resolved = scenario_format(scenario->root);
    if (!g_utf8_validate(scenario->resolved, -1, NULL))
        return orca_node_error(scenario->root, error,
                               "a path or an option is not UTF-8; rename the file or its folder");
    return TRUE;
}

static gboolean load(Loading *loading, const char *text, const char *path, GError **error)
{
    static const Stage stages[] = {
        assemble,
        amend,
        loading_apply_options,
        resolve,
        loading_read_catalog,
        loading_bind_manifests,
        loading_read_agreements,
        loading_read_site,
        loading_read_applications,
        loading_read_orchestrators,
        loading_check_inventory,
        loading_open_failures,
        loading_read_times,
        loading_read_faults,
        loading_read_expectations,
    };
    Scenario *scenario = loading->scenario;
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);

    scenario->folder = g_path_get_dirname(absolute);
    scenario->root = loading_parse(text, path, error);
    g_ptr_array_add(loading->open_files, absolute);

    gboolean loaded = scenario->root != NULL;
    for (size_t i = 0; loaded && i < G_N_ELEMENTS(stages); i++) {
        loaded = stages[i](loading, error);
        if (loading->graphs_only && stages[i] == loading_read_applications)
            break;
    }
    g_ptr_array_set_size(loading->open_files, 0);
    return loaded;
}

Scenario *scenario_load_text(const char *xml, const char *path, const ScenarioOptions *options,
                             GError **error)
{
    g_autoptr(Scenario) scenario = scenario_new();
    g_auto(Loading) loading = start_loading(scenario, options);

    return load(&loading, xml, path, error) ? g_steal_pointer(&scenario) : NULL;
}

static Scenario *load_file(const char *path, const ScenarioOptions *options, gboolean graphs_only,
                           GError **error)
{
    g_autoptr(Scenario) scenario = scenario_new();
    g_auto(Loading) loading = start_loading(scenario, options);
    g_autofree char *text = loading_read_text(&loading, path, "scenario", NULL, NULL, error);

    loading.graphs_only = graphs_only;
    return text != NULL && load(&loading, text, path, error) ? g_steal_pointer(&scenario) : NULL;
}

Scenario *scenario_load(const char *path, const ScenarioOptions *options, GError **error)
{
    return load_file(path, options, FALSE, error);
}

Scenario *scenario_load_graphs(const char *path, const ScenarioOptions *options, GError **error)
{
    return load_file(path, options, TRUE, error);
}

OrcaNode *scenario_load_application(const Scenario *scenario, const char *path, GError **error)
{
    /* Files are noted on a scenario of its own, because the run's may be shared and is stored. */
    g_autoptr(Scenario) scratch = scenario_new();
    g_auto(Loading) loading = start_loading(scratch, NULL);
    g_autofree char *absolute = g_canonicalize_filename(path, scenario->folder);
    g_autofree char *text = loading_read_text(&loading, absolute, "application", NULL, NULL, error);
    g_autoptr(OrcaNode) application = text != NULL ? loading_parse(text, absolute, error) : NULL;
    const OrcaCatalog *catalog = scenario->setup->catalog;

    if (application == NULL || !loading_assemble(&loading, application, error))
        return NULL;
    if (!orca_node_is(application, "application")) {
        orca_node_error(application, error, "this is <%s>; give a file that holds an <application>",
                        application->element);
        return NULL;
    }

    for (const char *const *name = orca_catalog_names(catalog, ORCA_CATALOG_KINDS); *name != NULL;
         name++)
        orca_catalog_add_kind(scratch->setup->catalog, orca_catalog_kind(catalog, *name));
    loading_name_after_file(application, absolute);
    if (!schema_validate(application, error) ||
        !loading_resolve_paths(&loading, application, error))
        return NULL;
    return g_steal_pointer(&application);
}
