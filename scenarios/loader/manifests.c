/* Works a manifest that is given as a policy into the scenario's tree: the shipped policy, its
 * params, and what it says of the operators and hosts. So the resolved scenario stands without it.
 */
#include "base/error.h"
#include "orca/model/graph.h"
#include "scenarios/loader/loading.h"
#include "scenarios/manifest/manifest.h"

enum {
    DEFAULT_VERTEX_MAX_PARALLELISM = 200,
    MAX_TASK_MANAGERS = 4096,
};

typedef struct {
    Loading *loading;
    OrcaNode *orchestrator;
    Manifest *manifest;
    GPtrArray *applications;
    GPtrArray *graphs; /* of each of those */
} Binding;

static gboolean is_from_command_line(const OrcaAttribute *attribute)
{
    return attribute != NULL && attribute->file != NULL && attribute->line == 0;
}

static OrcaNode *new_node(const Binding *binding, const char *element)
{
    return orca_node_new(element, binding->manifest->path, binding->manifest->object->line);
}

static void set_count(const Binding *binding, OrcaNode *node, const char *attribute, uint32_t count)
{
    g_autofree char *text = g_strdup_printf("%u", count);

    orca_node_set_from(node, attribute, text, binding->manifest->path,
                       binding->manifest->object->line);
}

static gboolean is_of_site(const Binding *binding, const OrcaNode *node)
{
    const char *site = orca_node_get(node, "site");

    return site == NULL || g_strcmp0(site, orca_node_get(binding->orchestrator, "site")) == 0;
}

static const char *platform_pause(const Binding *binding)
{
    const char *pause = "operator";

    FOR_EACH_CHILD (platform, binding->loading->scenario->root, "platform") {
        if (is_of_site(binding, platform) && orca_node_get(platform, "pause") != NULL)
            pause = orca_node_get(platform, "pause");
    }
    return pause;
}

/* One that cannot be built is refused later, or waits for its params. */
static void build_graphs(Binding *binding)
{
    const Scenario *scenario = binding->loading->scenario;
    g_auto(GStrv) names = orca_split_words(orca_node_get(binding->orchestrator, "applications"));

    FOR_EACH_CHILD (application, scenario->root, "application") {
        const char *name = orca_node_get(application, "name");
        if (names != NULL ? name == NULL || !g_strv_contains((const char *const *)names, name)
                          : !is_of_site(binding, application))
            continue;

        OrcaGraph *graph = orca_graph_build(scenario->setup->catalog,
                                            &(OrcaSubmission){.application = application}, NULL);
        if (graph != NULL) {
            g_ptr_array_add(binding->applications, application);
            g_ptr_array_add(binding->graphs, graph);
        }
    }
}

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

static gboolean is_target(const OrcaGraph *graph, const OrcaUnit *unit, const char *name)
{
    gboolean is_any = name == NULL || *name == '\0' || g_str_equal(name, graph->application);

    for (uint32_t i = 0; i < unit->vertex_count; i++) {
        const OrcaVertex *vertex = &graph->vertices[unit->vertices[i]];
        if (is_any ? vertex->states_cost && unit->max_parallelism > 1
                   : g_str_equal(name, vertex->name))
            return TRUE;
    }
    return FALSE;
}

/* Fused operators have to agree on their replicas, and their requests add up. */
static OrcaNode *bind_operator(const Binding *binding, const OrcaGraph *graph, uint32_t index,
                               gboolean is_scaled)
{
    const Manifest *manifest = binding->manifest;
    const OrcaVertex *vertex = &graph->vertices[index];
    const OrcaUnit *unit = &graph->units[vertex->unit];
    const char *pause = platform_pause(binding);
    uint32_t most = unit->max_parallelism;
    OrcaNode *set = new_node(binding, "set");

    orca_node_set(set, "operator", vertex->name);
    if (manifest->max_parallelism > 0 && vertex->keyed)
        set_count(binding, set, "key-groups", manifest->max_parallelism);
    if (manifest->max_parallelism > 0 && manifest->max_parallelism < most)
        set_count(binding, set, "max-parallelism", most = manifest->max_parallelism);
    if (!is_scaled)
        return set;

    if (manifest->replicas > 1 && unit->parallelism == 1)
        set_count(binding, set, "parallelism", MIN(manifest->replicas, most));
    if (g_str_equal(manifest->policy, "keda") && unit->min_parallelism == 1 &&
        (g_ascii_strcasecmp(pause, "moved") == 0 || g_ascii_strcasecmp(pause, "group") == 0))
        set_count(binding, set, "min-parallelism", 0);
    if (manifest->cpu_request > 0) {
        g_autofree char *request = g_strdup_printf("%.0fm", manifest->cpu_request * 1000);
        orca_node_set(set, "request", unit->vertices[0] == index ? request : "");
    } else if (manifest->goes_by_request && unit->request_millicores == 0 &&
               unit->vertices[0] == index) {
        loading_warn(binding->loading, set,
                     "no CPU request is stated for '%s', so 100%% is one core; add its Deployment "
                     "to this file, or give the operator a `request`",
                     vertex->name);
    }
    return set;
}

/* After the scenario's own <set>s, and before those of the command line. */
static void insert_set(OrcaNode *application, OrcaNode *set)
{
    guint position = application->children->len;

    while (position > 0 &&
           ((const OrcaNode *)application->children->pdata[position - 1])->line == 0)
        position--;
    if (set->attributes->len > 1)
        g_ptr_array_insert(application->children, (int)position, set);
    else
        orca_node_free(set);
}

static void bind_operators(const Binding *binding)
{
    const OrcaNode *param = orca_node_child(binding->orchestrator, "param", "operator");
    const char *name = param != NULL ? orca_node_get(param, "value") : NULL;
    const ManifestParam *target = manifest_param(binding->manifest, "operator");
    guint targets = 0;

    for (guint at = 0; at < binding->graphs->len; at++) {
        const OrcaGraph *graph = binding->graphs->pdata[at];

        for (uint32_t i = 0; i < graph->vertex_count; i++) {
            const OrcaUnit *unit = &graph->units[graph->vertices[i].unit];
            gboolean is_scaled = is_target(graph, unit, name);

            targets += is_scaled && unit->vertices[0] == i;
            insert_set(binding->applications->pdata[at],
                       bind_operator(binding, graph, i, is_scaled));
        }
    }
    if (target != NULL && targets > 1) {
        g_autoptr(OrcaNode) place = new_node(binding, "set");
        loading_warn(
            binding->loading, place,
            "each of %u operators is scaled as a Deployment '%s' of its own; fuse them with "
            "pe=\"...\", or name one with --param operator=NAME",
            targets, target->value);
    }
}

static void bind_host(const Binding *binding, OrcaNode *host, const char *attribute, uint32_t count)
{
    const OrcaAttribute *stated = orca_node_find(host, attribute);

    if (count == 0 || is_from_command_line(stated))
        return;
    if (stated != NULL && g_ascii_strtoull(stated->value, NULL, 10) != count)
        loading_warn(
            binding->loading, host,
            "a host is a TaskManager of %s, so it has %u %s rather than %s; check its price",
            binding->manifest->path, count, attribute, stated->value);
    set_count(binding, host, attribute, count);
}

/* A scenario without hosts gets TaskManagers on demand, enough for two slot sharing groups. */
static void bind_hosts(const Binding *binding)
{
    const Manifest *manifest = binding->manifest;
    OrcaNode *root = binding->loading->scenario->root;
    uint32_t slots = MAX(manifest->slots, 1);
    uint32_t most = MAX(manifest->max_parallelism, DEFAULT_VERTEX_MAX_PARALLELISM);
    gboolean found = FALSE;

    FOR_EACH (OrcaNode, host, root->children) {
        if ((orca_node_is(host, "host") || orca_node_is(host, "hosts")) &&
            is_of_site(binding, host)) {
            bind_host(binding, host, "slots", slots);
            bind_host(binding, host, "cores", manifest->cores);
            found = TRUE;
        }
    }
    if (found)
        return;

    OrcaNode *hosts = new_node(binding, "hosts");
    orca_node_set(hosts, "name", "taskmanager");
    orca_node_set(hosts, "site", orca_node_get(binding->orchestrator, "site"));
    orca_node_set(hosts, "boot", "0");
    set_count(binding, hosts, "count", MIN(2 * (most / slots + 1), MAX_TASK_MANAGERS));
    set_count(binding, hosts, "slots", slots);
    set_count(binding, hosts, "cores", manifest->cores > 0 ? manifest->cores : slots);
    orca_node_append(root, hosts);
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

    build_graphs(&binding);
    add_params(&binding);
    bind_operators(&binding);
    if (!g_str_equal(manifest->policy, "flink-autoscaler") || graphs->len == 0)
        return;
    if (manifest->slots > 0 || manifest->cores > 0)
        bind_hosts(&binding);
    if (g_ascii_strcasecmp(platform_pause(&binding), "job") != 0) {
        g_autoptr(OrcaNode) place = new_node(&binding, "set");
        loading_warn(
            loading, place,
            "Flink restarts the whole job to rescale it, and this platform does not; write "
            "<platform pause=\"job\" restart=\"job\" rescale=\"...\">");
    }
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

gboolean loading_bind_manifests(Loading *loading, GError **error)
{
    Scenario *scenario = loading->scenario;

    for (guint i = 0; i < scenario->root->children->len; i++) {
        OrcaNode *node = scenario->root->children->pdata[i];
        const char *policy =
            orca_node_is(node, "orchestrator") ? orca_node_get(node, "policy") : NULL;

        if (policy == NULL ||
            !g_regex_match_simple("\\.(ya?ml|json)(#[^/]*)?$", policy, G_REGEX_CASELESS, 0))
            continue;

        const char *name = strchr(strrchr(policy, '/'), '#');
        g_autofree char *path =
            name != NULL ? g_strndup(policy, (gsize)(name - policy)) : g_strdup(policy);
        g_autoptr(Manifest) manifest =
            read_manifest(loading, node, path, name != NULL ? name + 1 : NULL, error);
        if (manifest == NULL)
            return FALSE;
        bind_manifest(loading, node, manifest);
        g_free(scenario->resolved);
        scenario->resolved = scenario_format(scenario->root);
    }
    return TRUE;
}
