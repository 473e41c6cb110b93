/* Turns an application's nested composites into one list of operators with paths. */
#include "orca/model/attributes.h"
#include "orca/model/build.h"

/* An instance hands these to the operators inside it that do not state their own. */
static const char *const inherited[] = {
    "parallelism", "min-parallelism", "max-parallelism", "pe",      "pool",
    "host",        "colocate",        "exlocate",        "isolate", NULL,
};

typedef struct {
    Build *build;
    GHashTable *types;  /* the application's own composites, by name */
    GArray *composites; /* of OrcaComposite */
} Expansion;

static gboolean expand_body(Expansion *expansion, const Scope *scope, const OrcaNode *body,
                            GError **error);

static Scope *add_scope(Build *build, const OrcaNode *body, const char *prefix)
{
    Scope *scope = g_new0(Scope, 1);

    scope->body = body;
    scope->prefix = g_strdup(prefix);
    scope->composite = ORCA_NO_INDEX;
    scope->params = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_ptr_array_add(build->scopes, scope);
    return scope;
}

static char *reserve_path(Build *build, const Scope *scope, const OrcaNode *node, GError **error)
{
    const char *name = orca_node_get(node, "name");

    if (!orca_require_name(node, "name", error))
        return NULL;
    if (build->operators->len + build->scopes->len > MAX_OPERATORS) {
        orca_node_error(node, error, "over %d operators and instances; split the application",
                        MAX_OPERATORS);
        return NULL;
    }

    g_autofree char *path = g_strconcat(scope->prefix, name, NULL);
    if (g_hash_table_contains(build->by_path, path) ||
        g_hash_table_contains(build->instances, path) ||
        (scope->port_names != NULL &&
         g_strv_contains((const char *const *)scope->port_names, name))) {
        orca_node_error(node, error, "the name '%s' is used twice; rename one", path);
        return NULL;
    }
    build->expanded_bytes += strlen(path);
    return g_steal_pointer(&path);
}

static void inherit(OrcaNode *node, const Scope *scope)
{
    for (size_t i = 0; scope->instance != NULL && inherited[i] != NULL; i++) {
        const OrcaAttribute *given = orca_node_find(scope->instance, inherited[i]);

        if (given != NULL && orca_node_get(node, inherited[i]) == NULL)
            orca_node_set_from(node, given->name, given->value,
                               given->file != NULL ? given->file : scope->instance->file,
                               given->file != NULL ? given->line : scope->instance->line);
    }
}

static gboolean add_operator(Build *build, const Scope *scope, const OrcaNode *written,
                             GError **error)
{
    g_autoptr(OrcaNode) node = build_fill_in(build, scope, written, error);
    char *path = node != NULL ? reserve_path(build, scope, node, error) : NULL;

    if (path == NULL)
        return FALSE;
    inherit(node, scope);

    BuildOperator *op = g_new0(BuildOperator, 1);
    op->node = g_steal_pointer(&node);
    op->path = path;
    op->scope = scope;
    op->inputs = g_array_new(FALSE, FALSE, sizeof(BuildInput));
    op->vertex = ORCA_NO_INDEX;
    g_ptr_array_add(build->operators, op);
    g_hash_table_insert(build->by_path, path, op);
    return TRUE;
}

static const OrcaNode *find_type(Expansion *expansion, const OrcaNode *instance, GError **error)
{
    const OrcaCatalog *catalog = expansion->build->catalog;
    const OrcaNode *application = expansion->build->submission->application;
    const char *type = orca_node_get(instance, "type");
    const OrcaNode *body = g_hash_table_lookup(expansion->types, type);

    if (body == NULL)
        body = orca_catalog_composite(catalog, type);
    if (body != NULL)
        return body;

    g_autoptr(GPtrArray) names = g_ptr_array_new();
    FOR_EACH (const OrcaNode, child, application->children) {
        if (orca_node_is(child, "composite"))
            g_ptr_array_add(names, (char *)orca_node_get(child, "name"));
    }
    for (const char *const *name = orca_catalog_names(catalog, ORCA_CATALOG_COMPOSITES);
         *name != NULL; name++)
        g_ptr_array_add(names, (char *)*name);
    g_ptr_array_add(names, NULL);
    orca_node_unknown(instance, "type", "composite", type, (const char *const *)names->pdata,
                      error);
    return NULL;
}

static gboolean check_nesting(const Scope *parent, const OrcaNode *body, const OrcaNode *instance,
                              GError **error)
{
    for (const Scope *outer = parent; outer != NULL; outer = outer->parent) {
        if (outer->body == body)
            return orca_node_error(instance, error,
                                   "composite '%s' contains itself; remove this instance",
                                   orca_node_get(instance, "type"));
    }
    if (parent->depth >= MAX_COMPOSITE_DEPTH)
        return orca_node_error(instance, error, "composites nest over %d deep; flatten some",
                               MAX_COMPOSITE_DEPTH);
    return TRUE;
}

/* Its <param> children, then any attribute that is not built in. */
static GStrv given_params(const OrcaNode *instance)
{
    static const char *const structural[] = {"name", "type", "input", "inputs", "output", NULL};
    g_autoptr(GStrvBuilder) given = g_strv_builder_new();

    FOR_EACH (const OrcaNode, param, instance->children) {
        g_autofree char *setting =
            g_strjoin("=", orca_node_get(param, "name"), orca_node_get(param, "value"), NULL);

        g_strv_builder_add(given, setting);
    }
    FOR_EACH_VALUE (const OrcaAttribute, attribute, instance->attributes) {
        g_autofree char *setting = g_strjoin("=", attribute->name, attribute->value, NULL);

        if (!g_strv_contains(structural, attribute->name) &&
            !g_strv_contains(inherited, attribute->name))
            g_strv_builder_add(given, setting);
    }
    return g_strv_builder_end(given);
}

static const char *get_or_empty(const OrcaNode *node, const char *name)
{
    const char *text = orca_node_get(node, name);

    return text != NULL ? text : "";
}

static gboolean bind_instance(Build *build, Scope *scope, gboolean in_place, GError **error)
{
    g_auto(GStrv) given = given_params(scope->instance);

    if (in_place) {
        g_hash_table_unref(scope->params);
        scope->params = g_hash_table_ref(scope->parent->params);
    } else {
        g_hash_table_insert(scope->params, g_strdup("instance"),
                            g_strndup(scope->prefix, strlen(scope->prefix) - 1));
    }
    if (!build_bind_params(build, scope, (const char *const *)given, error))
        return FALSE;

    g_autoptr(OrcaNode) head = build_fill_in(build, scope, scope->body, error);
    if (head == NULL)
        return FALSE;
    scope->port_names = orca_split_words(get_or_empty(head, "inputs"));
    scope->outputs = g_strsplit(get_or_empty(head, "output"), ";", -1);
    scope->inputs = g_strsplit(get_or_empty(scope->instance, "input"), ";", -1);

    if (g_strv_length(scope->inputs) != g_strv_length(scope->port_names))
        return orca_node_blame(scope->instance, "input", error,
                               "'%s' has %u input ports but %u are fed; in `input`, put ';' "
                               "between ports",
                               orca_node_get(scope->instance, "type"),
                               g_strv_length(scope->port_names), g_strv_length(scope->inputs));
    return TRUE;
}

/* An instance with operators of its own is a composite defined in place. */
static gboolean add_instance(Expansion *expansion, const Scope *parent, const OrcaNode *written,
                             GError **error)
{
    Build *build = expansion->build;
    g_autoptr(OrcaNode) instance = build_fill_in(build, parent, written, error);
    gboolean in_place = orca_node_child(written, "operator", NULL) != NULL ||
                        orca_node_child(written, "instance", NULL) != NULL;

    if (instance == NULL || !orca_require(instance, "type", error))
        return FALSE;

    const OrcaNode *body = in_place ? written : find_type(expansion, instance, error);
    if (body == NULL || !check_nesting(parent, body, instance, error))
        return FALSE;

    char *path = reserve_path(build, parent, instance, error);
    if (path == NULL)
        return FALSE;

    OrcaComposite composite = {path, g_strdup(orca_node_get(instance, "type")), parent->composite};
    g_autofree char *prefix = g_strconcat(path, ".", NULL);
    Scope *scope = add_scope(build, body, prefix);
    inherit(instance, parent);
    scope->parent = parent;
    scope->instance = g_steal_pointer(&instance);
    scope->composite = expansion->composites->len;
    scope->depth = parent->depth + 1;
    g_array_append_val(expansion->composites, composite);
    g_hash_table_insert(build->instances, path, scope);

    return bind_instance(build, scope, in_place, error) &&
           expand_body(expansion, scope, body, error);
}

static gboolean expand_body(Expansion *expansion, const Scope *scope, const OrcaNode *body,
                            GError **error)
{
    FOR_EACH (const OrcaNode, child, body->children) {
        if (orca_node_is(child, "operator") && !add_operator(expansion->build, scope, child, error))
            return FALSE;
        if (orca_node_is(child, "instance") && !add_instance(expansion, scope, child, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean index_types(GHashTable *types, const OrcaNode *application, GError **error)
{
    FOR_EACH (OrcaNode, child, application->children) {
        const char *name = orca_node_get(child, "name");

        if (!orca_node_is(child, "composite"))
            continue;
        if (!orca_require(child, "name", error))
            return FALSE;
        if (!g_hash_table_insert(types, (char *)name, child))
            return orca_node_error(child, error, "composite '%s' is defined twice; rename one",
                                   name);
    }
    return TRUE;
}

gboolean build_expand(Build *build, GError **error)
{
    const OrcaNode *application = build->submission->application;
    g_autoptr(GHashTable) types = g_hash_table_new(g_str_hash, g_str_equal);
    Scope *scope = add_scope(build, application, "");

    if (!orca_require_name(application, "name", error) || !index_types(types, application, error) ||
        !build_bind_params(build, scope, build->submission->params, error))
        return FALSE;
    build->graph->application = g_strdup(orca_node_get(application, "name"));
    build->graph->alias = g_strdup(orca_node_get(application, "alias"));
    build->application = build_fill_in(build, scope, application, error);
    if (build->application == NULL)
        return FALSE;

    Expansion expansion = {build, types, g_array_new(FALSE, FALSE, sizeof(OrcaComposite))};
    gboolean expanded = expand_body(&expansion, scope, application, error);
    build->graph->composite_count = expansion.composites->len;
    build->graph->composites = (OrcaComposite *)(void *)g_array_free(expansion.composites, FALSE);

    if (expanded && build->operators->len == 0)
        return orca_node_error(application, error, "application '%s' has no operator; add one",
                               build->graph->application);
    return expanded;
}
