/* Changes operators as <set> elements and a submission's fusion ask. */
#include "orca/model/draft.h"

const char *draft_short_type(const char *type)
{
    const char *colon = strrchr(type, ':');

    return colon != NULL ? colon + 1 : type;
}

gboolean draft_no_operator(const Draft *draft, const OrcaNode *node, const char *attribute,
                           const char *prefix, const char *typed, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    const OrcaGraph *graph = draft->graph;

    for (guint i = 0; i < draft->operators->len + graph->composite_count; i++) {
        char *path = i < draft->operators->len ? draft_operator(draft, i)->path
                                               : graph->composites[i - draft->operators->len].name;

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

    for (guint i = 0; i < set->attributes->len; i++) {
        const OrcaAttribute *attribute = orca_node_attribute(set, i);

        if (strcmp(attribute->name, by_kind ? "kind" : "operator") != 0)
            orca_node_set_from(node, attribute->name,
                               *attribute->value != '\0' ? attribute->value : NULL, set->file,
                               set->line);
    }
    for (guint i = 0; i < set->children->len; i++)
        orca_node_append(node, orca_node_copy(set->children->pdata[i]));
}

static const char *type_of(const DraftOperator *op)
{
    const char *type = orca_node_get(op->node, "type");

    if (type == NULL)
        type = orca_node_get(op->node, "kind");
    return type != NULL ? type : "";
}

static gboolean apply_by_kind(Draft *draft, const OrcaNode *set, GError **error)
{
    const char *pattern = orca_node_get(set, "kind");
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) types = g_ptr_array_new_with_free_func(g_free);
    gboolean matched = FALSE;

    if (pattern == NULL)
        return orca_node_error(set, error,
                               "<set> names nothing; add operator=\"...\" or kind=\"...\"");

    for (guint i = 0; i < draft->operators->len; i++) {
        DraftOperator *op = draft_operator(draft, i);
        const char *type = type_of(op);

        if (g_pattern_match_simple(pattern, type) ||
            g_pattern_match_simple(pattern, draft_short_type(type)) ||
            g_strcmp0(pattern, orca_node_get(op->node, "kind")) == 0) {
            apply(set, op->node);
            matched = TRUE;
        } else if (g_hash_table_add(seen, (char *)draft_short_type(type))) {
            g_ptr_array_add(types, g_strdup(draft_short_type(type)));
        }
    }
    g_ptr_array_add(types, NULL);
    return matched || orca_node_unknown(set, "kind", "operator of kind", pattern,
                                        (const char *const *)types->pdata, error);
}

/* The path of an instance stands for every operator inside it. */
static gboolean apply_by_name(Draft *draft, const OrcaNode *set, GError **error)
{
    const char *name = orca_node_get(set, "operator");
    DraftOperator *exact = g_hash_table_lookup(draft->by_path, name);
    gboolean matched = FALSE;

    if (orca_node_get(set, "name") != NULL)
        return orca_node_error(set, error, "an operator's name cannot be set; remove `name`");
    if (exact != NULL) {
        apply(set, exact->node);
        return TRUE;
    }

    gboolean instance = g_hash_table_contains(draft->instances, name);
    g_autofree char *pattern = g_strconcat(name, instance ? ".*" : "", NULL);
    for (guint i = 0; i < draft->operators->len; i++) {
        if (g_pattern_match_simple(pattern, draft_operator(draft, i)->path)) {
            apply(set, draft_operator(draft, i)->node);
            matched = TRUE;
        }
    }
    return matched || draft_no_operator(draft, set, "operator", "", name, error);
}

static gboolean apply_fusion(Draft *draft, const char *setting, GError **error)
{
    size_t length = strcspn(setting, "=");
    g_autofree char *name = g_strndup(setting, length);
    const char *pe = setting[length] == '=' ? setting + length + 1 : "";
    DraftOperator *op = g_hash_table_lookup(draft->by_path, name);

    if (op == NULL)
        return draft_no_operator(draft, draft->application, NULL, "", name, error);
    op->unfused = *pe == '\0';
    orca_node_set(op->node, "pe", op->unfused ? NULL : pe);
    return TRUE;
}

gboolean draft_apply_sets(Draft *draft, GError **error)
{
    const GPtrArray *children = draft->application->children;

    for (guint i = 0; i < children->len; i++) {
        const OrcaNode *set = children->pdata[i];

        if (orca_node_is(set, "set") && orca_node_get(set, "operator") == NULL &&
            !apply_by_kind(draft, set, error))
            return FALSE;
    }
    for (guint i = 0; i < children->len; i++) {
        const OrcaNode *set = children->pdata[i];

        if (orca_node_is(set, "set") && orca_node_get(set, "operator") != NULL &&
            !apply_by_name(draft, set, error))
            return FALSE;
    }
    for (const char *const *fusion = draft->submission->fusion; fusion != NULL && *fusion != NULL;
         fusion++) {
        if (!apply_fusion(draft, *fusion, error))
            return FALSE;
    }
    return TRUE;
}
