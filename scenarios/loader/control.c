/* Reads the orchestrators, with the commands that they may run and the events that they are sent.
 */
#include "base/format.h"
#include "base/order.h"
#include "base/quantity.h"
#include "base/strv.h"
#include "scenarios/loader/loading.h"

enum {
    MIN_POLL_NS = 1000000,
    MAX_STATUS = 255,
};

static gboolean no_such(const Loading *loading, const OrcaNode *node, const char *attribute,
                        const char *element, const char *name, GError **error)
{
    g_autoptr(GPtrArray) names = loading_child_names(loading->scenario->root, element);

    return orca_node_unknown(node, attribute, element, name, strv_of(names), error);
}

static gboolean choose_applications(const Loading *loading, OrcaOrchestratorSpec *spec,
                                    GError **error)
{
    g_auto(GStrv) names = orca_split_words(orca_node_get(spec->node, "applications"));

    FOR_EACH_CHILD (application, loading->scenario->root, "application") {
        if (names == NULL &&
            g_strcmp0(orca_node_get(application, "site"), orca_node_get(spec->node, "site")) == 0)
            g_ptr_array_add(spec->applications, application);
    }
    for (char **name = names; name != NULL && *name != NULL; name++) {
        OrcaNode *application = orca_node_child(loading->scenario->root, "application", *name);

        if (application == NULL)
            return no_such(loading, spec->node, "applications", "application", *name, error);
        if (orca_node_get(application, "site") != NULL &&
            loading_site_of(loading, application) != loading_site_of(loading, spec->node))
            return orca_node_blame(spec->node, "applications", error,
                                   "'%s' belongs to another site; move it out of its <site>",
                                   *name);
        if (!g_ptr_array_find(spec->applications, application, NULL))
            g_ptr_array_add(spec->applications, application);
    }
    return TRUE;
}

static char **list_params(const OrcaNode *node)
{
    char **params = g_new0(char *, node->children->len + 1);
    guint count = 0;

    FOR_EACH_CHILD (param, node, "param")
        params[count++] =
            g_strjoin("=", orca_node_get(param, "name"), orca_node_get(param, "value"), NULL);
    return params;
}

static gboolean has_orchestrator(const Loading *loading, const char *name)
{
    FOR_EACH_VALUE (const OrcaSiteSpec, site, loading->scenario->setup->sites) {
        FOR_EACH_VALUE (const OrcaOrchestratorSpec, orchestrator, site->orchestrators) {
            if (strcmp(orchestrator->name, name) == 0)
                return TRUE;
        }
    }
    return FALSE;
}

static gboolean add_orchestrator(Loading *loading, const OrcaNode *node, GError **error)
{
    const OrcaSiteSpec *site = loading_site(loading, loading_site_of(loading, node));
    const char *stem = site->node != NULL ? site->name : "orchestrator";
    GArray *specs = site->orchestrators;
    const char *policy = orca_node_get(node, "policy");
    g_autofree char *name = g_strdup(orca_node_get(node, "name"));

    if (name != NULL && !orca_require_name(node, "name", error))
        return FALSE;
    if (name == NULL)
        name = specs->len == 0 ? g_strdup(stem) : g_strdup_printf("%s%u", stem, specs->len + 1);
    if (has_orchestrator(loading, name))
        return orca_node_error(node, error, "there are two orchestrators named '%s'; rename one",
                               name);
    if (policy == NULL)
        policy = orca_node_child(node, "rules", NULL) != NULL ? "rules" : "static";

    OrcaOrchestratorSpec added = {
        .name = g_steal_pointer(&name),
        .policy = g_strdup(policy),
        .params = list_params(node),
        .poll_ns = LOADING_DEFAULT_POLL_S * NS_PER_S,
        .applications = g_ptr_array_new(),
        .node = node,
    };
    g_array_append_val(specs, added);

    OrcaOrchestratorSpec *spec = &g_array_index(specs, OrcaOrchestratorSpec, specs->len - 1);
    if (!orca_read_duration(node, "poll", &spec->poll_ns, error) ||
        !orca_read_count(node, "attempts", 1, 100, &spec->attempts, error))
        return FALSE;
    if (spec->poll_ns < MIN_POLL_NS)
        return orca_node_blame(node, "poll", error, "poll is too short; use 1ms or more");
    return choose_applications(loading, spec, error);
}

static gboolean add_command(Loading *loading, const OrcaNode *node, GError **error)
{
    const char *run = orca_node_get(node, "run");
    OrcaExternalSpec spec = {0};
    uint32_t status = 0;

    if (!orca_read_duration(node, "duration", &spec.duration_ns, error) ||
        !orca_read_either(node, "effect", "declared", "run", &spec.runs_in_simulation, error) ||
        !orca_read_count(node, "status", 0, MAX_STATUS, &status, error) ||
        !orca_require(node, "run", error))
        return FALSE;

    g_shell_parse_argv(run, NULL, &spec.argv, NULL);
    spec.name = g_strdup(orca_node_get(node, "name"));
    spec.status = (int)status;
    spec.output = g_strdup(or_empty(orca_node_get(node, "output")));
    spec.writes = g_strdup(orca_node_get(node, "writes"));
    g_array_append_val(loading->scenario->setup->externals, spec);
    return TRUE;
}

static gboolean add_event(Loading *loading, const OrcaNode *node, GError **error)
{
    const char *orchestrator = orca_node_get(node, "orchestrator");
    const char *value = orca_node_get(node, "value");
    OrcaUserEventSpec event = {0};

    if (!orca_require(node, "name", error) || !orca_read_duration(node, "at", &event.at_ns, error))
        return FALSE;
    if (orchestrator != NULL && !has_orchestrator(loading, orchestrator))
        return no_such(loading, node, "orchestrator", "orchestrator", orchestrator, error);

    event.name = g_strdup(orca_node_get(node, "name"));
    event.value = g_strdup(or_empty(value));
    event.orchestrator = g_strdup(orchestrator);
    g_array_append_val(loading->scenario->setup->user_events, event);
    return TRUE;
}

static int compare_events(const void *first, const void *second)
{
    int64_t a = ((const OrcaUserEventSpec *)first)->at_ns;
    int64_t b = ((const OrcaUserEventSpec *)second)->at_ns;

    return COMPARE(a, b);
}

/* A site that has applications and no orchestrator gets the policy `static`. */
static void add_default_orchestrators(OrcaNode *root)
{
    g_autoptr(GHashTable) served = g_hash_table_new(g_str_hash, g_str_equal);
    guint count = root->children->len;

    FOR_EACH_CHILD (node, root, "orchestrator")
        g_hash_table_add(served, (char *)orca_node_get(node, "site"));
    for (guint i = 0; i < count; i++) {
        const OrcaNode *node = root->children->pdata[i];
        const char *site = orca_node_get(node, "site");

        if (!orca_node_is(node, "application") || site == NULL ||
            !g_hash_table_add(served, (char *)site))
            continue;

        OrcaNode *added = orca_node_new("orchestrator", node->file, node->line);
        orca_node_set(added, "site", site);
        orca_node_append(root, added);
    }
}

gboolean loading_read_orchestrators(Loading *loading, GError **error)
{
    OrcaNode *root = loading->scenario->root;
    g_autoptr(GHashTable) commands = g_hash_table_new(g_str_hash, g_str_equal);

    if (loading->scenario->setup->agreements != NULL) {
        add_default_orchestrators(root);
    } else if (orca_node_child(root, "orchestrator", NULL) == NULL) {
        if (loading->scenario->setup->applications->len == 0)
            return orca_node_error(root, error, "there is nothing to run; add an <application>");
        orca_node_append(root, orca_node_new("orchestrator", root->file, root->line));
    }

    FOR_EACH_CHILD (node, root, "orchestrator") {
        if (!add_orchestrator(loading, node, error))
            return FALSE;
    }
    FOR_EACH_CHILD (node, root, "command") {
        if (!loading_check_unique(commands, node, error) || !add_command(loading, node, error))
            return FALSE;
    }
    FOR_EACH_CHILD (node, root, "event") {
        if (!add_event(loading, node, error))
            return FALSE;
    }

    /* The sort is stable, so events of one instant stay in the order written. */
    g_array_sort(loading->scenario->setup->user_events, compare_events);
    return TRUE;
}
