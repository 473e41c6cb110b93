/* Works a manifest that is given as a policy into the scenario's tree, as a shipped policy with
 * params. So the resolved scenario stands without it. */
#include "scenarios/loader/manifests.h"
#include "base/error.h"
#include "scenarios/loader/binding.h"
#include "scenarios/loader/document.h"

/* A topic is a source, and a Deployment an application or an operator that costs something. */
static gboolean scenario_has(const Binding *binding, const ManifestParam *param)
{
    gboolean is_topic = g_str_has_suffix(param->name, "topic");

    FOR_EACH (const OrcaGraph, graph, binding->graphs) {
        uint32_t index = orca_graph_find(graph, param->value);

        if (!is_topic && g_str_equal(graph->application, param->value))
            return TRUE;
        if (index != ORCA_NO_INDEX &&
            (is_topic ? graph->vertices[index].feed != NULL : graph->vertices[index].states_cost))
            return TRUE;
    }
    return FALSE;
}

static guint count_sources(const Binding *binding)
{
    guint count = 0;

    FOR_EACH (const OrcaGraph, graph, binding->graphs) {
        for (uint32_t i = 0; i < graph->vertex_count; i++)
            count += graph->vertices[i].feed != NULL;
    }
    return count;
}

/* They go first, as a later param wins, even if it is written with the policy's prefix. */
static void add_params(const Binding *binding)
{
    const Manifest *manifest = binding->manifest;
    int position = 0;

    FOR_EACH_VALUE (const ManifestParam, param, manifest->params) {
        if (orca_node_child(binding->orchestrator, "param", param->name) != NULL)
            continue;

        g_autoptr(OrcaNode) node = orca_node_new("param", manifest->path, param->field->line);
        orca_node_set(node, "name", param->name);
        orca_node_set(node, "value", param->value);
        if (!param->names_operator || scenario_has(binding, param))
            g_ptr_array_insert(binding->orchestrator->children, position++, g_steal_pointer(&node));
        else if (g_str_has_suffix(param->name, "topic") && count_sources(binding) > 1)
            loading_warn(
                binding->loading, node,
                "no source is named '%s', so the lag of all counts; give --param %s=SOURCE",
                param->value, param->name);
    }
}

static void bind_manifest(Loading *loading, OrcaNode *orchestrator, Manifest *manifest)
{
    g_autoptr(GPtrArray) applications = g_ptr_array_new();
    g_autoptr(GPtrArray) graphs = g_ptr_array_new_with_free_func((GDestroyNotify)orca_graph_unref);
    Binding binding = {loading, orchestrator, manifest, applications, graphs};
    const OrcaAttribute *policy = orca_node_find(orchestrator, "policy");
    g_autofree char *reference = g_strdup(policy->value);

    /* A poll that was stated for the scenario's own policy is not this one's. The default is the
     * HPA's sync period, and the reconcile interval in the Helm chart of Flink's operator. */
    if (is_from_command_line(policy) && !is_from_command_line(orca_node_find(orchestrator, "poll")))
        orca_node_set(orchestrator, "poll", NULL);
    orca_node_set(orchestrator, "policy", manifest->policy);
    orca_node_set_from(orchestrator, "manifest", reference, manifest->path, manifest->object->line);
    FOR_EACH (const char, warning, manifest->warnings)
        g_ptr_array_add(loading->scenario->warnings, g_strdup(warning));

    binding_build_graphs(&binding);
    add_params(&binding);
    binding_apply_sizes(&binding);
}

static Manifest *read_manifest(Loading *loading, const OrcaNode *orchestrator, const char *path,
                               const char *name, GError **error)
{
    g_autofree char *text =
        loading_read_text(loading, path, "manifest", orchestrator, "policy", error);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    FOR_EACH_CHILD (param, orchestrator, "param") {
        g_autofree char *setting =
            g_strjoin("=", orca_node_get(param, "name"), orca_node_get(param, "value"), NULL);
        g_strv_builder_add(builder, setting);
    }

    g_auto(GStrv) given = g_strv_builder_end(builder);
    return text != NULL ? manifest_read(text, path, name, (const char *const *)given, error) : NULL;
}

gboolean scenario_is_manifest(const char *policy)
{
    return g_regex_match_simple("\\.(ya?ml|json)(#[^/]*)?$", policy, G_REGEX_CASELESS, 0);
}

/* Gives the FILE of "FILE#NAME", and sets `name` to the NAME or to NULL. */
static char *split_reference(const char *reference, const char **name)
{
    const char *slash = strrchr(reference, '/');
    const char *mark = strchr(slash != NULL ? slash : reference, '#');

    *name = mark != NULL ? mark + 1 : NULL;
    return mark != NULL ? g_strndup(reference, (gsize)(mark - reference)) : g_strdup(reference);
}

Manifest *scenario_read_manifest(const char *reference, const char *const *given, GError **error)
{
    const char *name = NULL;
    g_autofree char *path = split_reference(reference, &name);
    g_autoptr(GBytes) bytes = document_read(path, error);
    g_autofree char *text = bytes != NULL ? document_decode(bytes, path, error) : NULL;

    return text != NULL ? manifest_read(text, path, name, given, error) : NULL;
}

gboolean loading_bind_manifests(Loading *loading, GError **error)
{
    Scenario *scenario = loading->scenario;

    for (guint i = 0; i < scenario->root->children->len; i++) {
        OrcaNode *node = scenario->root->children->pdata[i];
        const char *policy =
            orca_node_is(node, "orchestrator") ? orca_node_get(node, "policy") : NULL;

        if (policy == NULL || !scenario_is_manifest(policy))
            continue;

        const char *name = NULL;
        g_autofree char *path = split_reference(policy, &name);
        g_autoptr(Manifest) manifest = read_manifest(loading, node, path, name, error);
        if (manifest == NULL)
            return FALSE;
        bind_manifest(loading, node, manifest);
        g_free(scenario->resolved);
        scenario->resolved = scenario_format(scenario->root);
    }
    return TRUE;
}
