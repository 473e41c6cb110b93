/* Changes operators as <set> elements and a submission's fusion ask. */
#include "orca/model/build.h"

const char *build_short_type(const char *type)
{
    const char *colon = strrchr(type, ':');

    return colon != NULL ? colon + 1 : type;
}

gboolean build_no_operator(const Build *build, const OrcaNode *node, const char *attribute,
                           const char *prefix, const char *typed, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    const OrcaGraph *graph = build->graph;

    for (guint i = 0; i < build->operators->len + graph->composite_count; i++) {
        char *path = i < build->operators->len ? build_operator(build, i)->path
                                               : graph->composites[i - build->operators->len].name;

        if (g_str_has_prefix(path, prefix))
            g_ptr_array_add(names, path + strlen(prefix));
    }
    g_ptr_array_add(names, NULL);
    return orca_node_unknown(node, attribute, "operator", typed, (const char *const *)names->pdata,
                             error);
}

/* An empty value takes the attribute away. */
static void apply(const OrcaNode *set, OrcaNode *node)
{
    gboolean by_kind = orca_node_get(set, "operator") == NULL;

    if (orca_node_get(set, "rate") != NULL)
        orca_node_set(node, "trace", NULL);
    if (orca_node_get(set, "trace") != NULL)
        orca_node_set(node, "rate", NULL);

    FOR_EACH_VALUE (const OrcaAttribute, attribute, set->attributes) {
        if (strcmp(attribute->name, by_kind ? "kind" : "operator") != 0)
            orca_node_set_from(node, attribute->name,
                               *attribute->value != '\0' ? attribute->value : NULL, set->file,
                               set->line);
    }
    FOR_EACH (const OrcaNode, child, set->children)
        orca_node_append(node, orca_node_copy(child));
}

static const char *type_of(const BuildOperator *op)
{
    const char *type = orca_node_get(op->node, "type");

    if (type == NULL)
        type = orca_node_get(op->node, "kind");
    return type != NULL ? type : "";
}

static gboolean apply_by_kind(Build *build, const OrcaNode *set, GError **error)
{
    const char *pattern = orca_node_get(set, "kind");
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) types = g_ptr_array_new_with_free_func(g_free);
    gboolean matched = FALSE;

    if (pattern == NULL)
        return orca_node_error(set, error,
                               "<set> names nothing; add operator=\"...\" or kind=\"...\"");

    FOR_EACH (BuildOperator, op, build->operators) {
        const char *type = type_of(op);

        if (g_pattern_match_simple(pattern, type) ||
            g_pattern_match_simple(pattern, build_short_type(type)) ||
            g_strcmp0(pattern, orca_node_get(op->node, "kind")) == 0) {
            apply(set, op->node);
            matched = TRUE;
        } else if (g_hash_table_add(seen, (char *)build_short_type(type))) {
            g_ptr_array_add(types, g_strdup(build_short_type(type)));
        }
    }
    g_ptr_array_add(types, NULL);
    return matched || orca_node_unknown(set, "kind", "operator of kind", pattern,
                                        (const char *const *)types->pdata, error);
}

/* The path of an instance stands for every operator inside it. */
static gboolean apply_by_name(Build *build, const OrcaNode *set, GError **error)
{
    const char *name = orca_node_get(set, "operator");
    BuildOperator *exact = g_hash_table_lookup(build->by_path, name);
    gboolean matched = FALSE;

    if (orca_node_get(set, "name") != NULL)
        return orca_node_error(set, error, "an operator's name cannot be set; remove `name`");
    if (exact != NULL) {
        apply(set, exact->node);
        return TRUE;
    }

    gboolean instance = g_hash_table_contains(build->instances, name);
    g_autofree char *pattern = g_strconcat(name, instance ? ".*" : "", NULL);
    FOR_EACH (BuildOperator, op, build->operators) {
        if (g_pattern_match_simple(pattern, op->path)) {
            apply(set, op->node);
            matched = TRUE;
        }
    }
    return matched || build_no_operator(build, set, "operator", "", name, error);
}

static gboolean apply_fusion(Build *build, const char *setting, GError **error)
{
    size_t length = strcspn(setting, "=");
    g_autofree char *name = g_strndup(setting, length);
    const char *pe = setting[length] == '=' ? setting + length + 1 : "";
    BuildOperator *op = g_hash_table_lookup(build->by_path, name);

    if (op == NULL)
        return build_no_operator(build, build->application, NULL, "", name, error);
    op->unfused = *pe == '\0';
    orca_node_set(op->node, "pe", op->unfused ? NULL : pe);
    return TRUE;
}

gboolean build_apply_sets(Build *build, GError **error)
{
    const GPtrArray *children = build->application->children;

    FOR_EACH (const OrcaNode, set, children) {
        if (orca_node_is(set, "set") && orca_node_get(set, "operator") == NULL &&
            !apply_by_kind(build, set, error))
            return FALSE;
    }
    FOR_EACH (const OrcaNode, set, children) {
        if (orca_node_is(set, "set") && orca_node_get(set, "operator") != NULL &&
            !apply_by_name(build, set, error))
            return FALSE;
    }
    for (const char *const *fusion = build->submission->fusion; fusion != NULL && *fusion != NULL;
         fusion++) {
        if (!apply_fusion(build, *fusion, error))
            return FALSE;
    }
    return TRUE;
}
