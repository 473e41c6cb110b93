/* Gives a scenario's operators and hosts the sizes that a manifest states. */
#include "scenarios/loader/binding.h"

enum {
    DEFAULT_VERTEX_MAX_PARALLELISM = 200,
    FLINK_LOWEST_DERIVED_MAX = 128, /* and our default key-groups */
    FLINK_HIGHEST_DERIVED_MAX = 32768,
    UNBOUNDED_REPLICAS = 1024, /* our default max-parallelism */
    MAX_TASK_MANAGERS = 4096,
};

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

void binding_build_graphs(Binding *binding)
{
    const Scenario *scenario = binding->loading->scenario;
    g_auto(GStrv) names = orca_split_words(orca_node_get(binding->orchestrator, "applications"));

    g_ptr_array_set_size(binding->applications, 0);
    g_ptr_array_set_size(binding->graphs, 0);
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

/* Flink's computeDefaultMaxParallelism(). */
static uint32_t derive_max_parallelism(uint32_t parallelism)
{
    uint32_t most = FLINK_LOWEST_DERIVED_MAX;

    while (most < parallelism + parallelism / 2 && most < FLINK_HIGHEST_DERIVED_MAX)
        most *= 2;
    return most;
}

/* Where the manifest states no maximum, a bound of the scenario's stands for one in the job's code.
 */
static OrcaNode *bind_max_parallelism(const Binding *binding, const OrcaGraph *graph,
                                      uint32_t index)
{
    const Manifest *manifest = binding->manifest;
    const OrcaVertex *vertex = &graph->vertices[index];
    const OrcaUnit *unit = &graph->units[vertex->unit];
    gboolean is_unbounded = vertex->keyed ? vertex->key_groups == FLINK_LOWEST_DERIVED_MAX
                                          : unit->max_parallelism >= UNBOUNDED_REPLICAS;
    uint32_t most = manifest->max_parallelism;
    OrcaNode *set = new_node(binding, "set");

    orca_node_set(set, "operator", vertex->name);
    if (most == 0 && is_unbounded)
        most =
            derive_max_parallelism(unit->parallelism > 1 ? unit->parallelism : manifest->replicas);
    if (most > 0 && vertex->keyed)
        set_count(binding, set, "key-groups", most);
    if (most > 0 && most < unit->max_parallelism)
        set_count(binding, set, "max-parallelism", most);
    return set;
}

static void bind_size(const Binding *binding, OrcaNode *set, const OrcaUnit *unit,
                      gboolean is_first)
{
    uint32_t wanted = binding->manifest->replicas;
    uint32_t size = unit->parallelism > 1 ? unit->parallelism : MIN(wanted, unit->max_parallelism);

    if (size != unit->parallelism && is_first)
        set_count(binding, set, "parallelism", size);
    else if (size != unit->parallelism)
        orca_node_set(set, "parallelism", "");
    if (size != wanted && is_first)
        loading_warn(binding->loading, set, "'%s' starts with %u replicas rather than %u, as %s",
                     orca_node_get(set, "operator"), size, wanted,
                     unit->parallelism > 1 ? "the scenario says; remove its `parallelism` there"
                                           : "its bounds allow no more; raise them");
}

/* The first of the fused operators speaks for all of them. */
static OrcaNode *bind_target(const Binding *binding, const OrcaGraph *graph, uint32_t index)
{
    const Manifest *manifest = binding->manifest;
    const OrcaVertex *vertex = &graph->vertices[index];
    const OrcaUnit *unit = &graph->units[vertex->unit];
    const char *pause = platform_pause(binding);
    OrcaNode *set = new_node(binding, "set");

    orca_node_set(set, "operator", vertex->name);
    if (manifest->replicas > 0)
        bind_size(binding, set, unit, unit->vertices[0] == index);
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

/* Key groups change what the operators can be split into, so the graphs are built again. */
static void bind_max_parallelisms(Binding *binding)
{
    for (guint at = 0; at < binding->graphs->len; at++) {
        const OrcaGraph *graph = binding->graphs->pdata[at];

        for (uint32_t i = 0; i < graph->vertex_count; i++)
            insert_set(binding->applications->pdata[at], bind_max_parallelism(binding, graph, i));
    }
    binding_build_graphs(binding);
}

static void bind_targets(const Binding *binding)
{
    const OrcaNode *param = orca_node_child(binding->orchestrator, "param", "operator");
    const char *name = param != NULL ? orca_node_get(param, "value") : NULL;
    const ManifestParam *target = manifest_param(binding->manifest, "operator");
    guint targets = 0;

    for (guint at = 0; at < binding->graphs->len; at++) {
        const OrcaGraph *graph = binding->graphs->pdata[at];

        for (uint32_t i = 0; i < graph->vertex_count; i++) {
            const OrcaUnit *unit = &graph->units[graph->vertices[i].unit];

            if (!is_target(graph, unit, name))
                continue;
            targets += unit->vertices[0] == i;
            insert_set(binding->applications->pdata[at], bind_target(binding, graph, i));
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

void binding_apply_sizes(Binding *binding)
{
    const Manifest *manifest = binding->manifest;
    gboolean is_flink = g_str_equal(manifest->policy, "flink-autoscaler");

    if (is_flink)
        bind_max_parallelisms(binding);
    bind_targets(binding);
    if (!is_flink || binding->graphs->len == 0)
        return;
    if (manifest->slots > 0 || manifest->cores > 0)
        bind_hosts(binding);
    if (g_ascii_strcasecmp(platform_pause(binding), "job") != 0) {
        g_autoptr(OrcaNode) place = new_node(binding, "set");
        loading_warn(
            binding->loading, place,
            "Flink restarts the whole job to rescale it, and this platform does not; write "
            "<platform pause=\"job\" restart=\"job\" rescale=\"...\">");
    }
}
