/* Binds the params of an application or a composite, and fills in each ${name}. */
#include "orca/model/attributes.h"
#include "orca/model/build.h"

/* Params and composites can multiply a small file without end. */
#define MAX_EXPANDED_BYTES ((size_t)256 << 20)

static const char *find_param(const Build *build, const Scope *scope, const char *name)
{
    const Scope *application = build->scopes->pdata[0];
    const char *value = g_hash_table_lookup(scope->params, name);

    return value != NULL ? value : g_hash_table_lookup(application->params, name);
}

static GPtrArray *declared_names(const OrcaNode *body)
{
    GPtrArray *names = g_ptr_array_new();

    FOR_EACH (const OrcaNode, child, body->children) {
        if (orca_node_is(child, "param"))
            g_ptr_array_add(names, (char *)orca_node_get(child, "name"));
    }
    g_ptr_array_add(names, NULL);
    return names;
}

static gboolean no_param(const Scope *scope, const OrcaNode *node, const char *attribute,
                         const char *name, GError **error)
{
    g_autoptr(GPtrArray) names = declared_names(scope->body);

    if (names->len == 1)
        return orca_node_blame(node, attribute, error,
                               "no param '%s'; declare it in '%s' with <param name=\"%s\"/>", name,
                               orca_node_get(scope->body, "name"), name);
    return orca_node_unknown(node, attribute, "param", name, (const char *const *)names->pdata,
                             error);
}

static gboolean check_budget(const Build *build, size_t more, const OrcaNode *node, GError **error)
{
    if (build->expanded_bytes + more <= MAX_EXPANDED_BYTES)
        return TRUE;
    return orca_node_error(node, error, "the application expands to over %zu MiB; make it smaller",
                           MAX_EXPANDED_BYTES >> 20);
}

/* "$${" stands for "${" itself. */
static char *substitute(Build *build, const Scope *scope, const OrcaNode *node,
                        const char *attribute, GError **error)
{
    g_autoptr(GString) result = g_string_new(NULL);
    const char *text = orca_node_get(node, attribute);

    for (const char *open; (open = strstr(text, "${")) != NULL;) {
        const char *close = strchr(open, '}');

        g_string_append_len(result, text, open - text);
        if (open > text && open[-1] == '$') {
            text = open + 1;
            continue;
        }
        if (close == NULL) {
            orca_node_blame(node, attribute, error, "%s: '${' is left open; add '}'", attribute);
            return NULL;
        }

        g_autofree char *name = g_strndup(open + 2, (gsize)(close - open - 2));
        const char *value = find_param(build, scope, name);
        if (value == NULL) {
            no_param(scope, node, attribute, name, error);
            return NULL;
        }
        g_string_append(result, value);
        if (!check_budget(build, result->len, node, error))
            return NULL;
        text = close + 1;
    }
    g_string_append(result, text);
    build->expanded_bytes += result->len + sizeof(OrcaAttribute);
    return check_budget(build, 0, node, error) ? g_strdup(result->str) : NULL;
}

static gboolean is_setting(const OrcaNode *parent, const OrcaNode *child)
{
    if (orca_node_is(parent, "application"))
        return orca_node_is(child, "pool") || orca_node_is(child, "set");
    return !orca_node_is(parent, "composite") &&
           (orca_node_is(child, "param") || orca_node_is(child, "property"));
}

/* Operators and composites inside `node` are left out: they have a scope of their own. */
OrcaNode *build_fill_in(Build *build, const Scope *scope, const OrcaNode *node, GError **error)
{
    g_autoptr(OrcaNode) copy = orca_node_new(node->element, node->file, node->line);

    for (guint i = 0; i < node->attributes->len; i++) {
        OrcaAttribute attribute = *orca_node_attribute(node, i);

        attribute.value = substitute(build, scope, node, attribute.name, error);
        if (attribute.value == NULL)
            return NULL;
        attribute.name = g_strdup(attribute.name);
        g_array_append_val(copy->attributes, attribute);
    }
    FOR_EACH (const OrcaNode, written, node->children) {
        if (!is_setting(node, written))
            continue;

        OrcaNode *child = build_fill_in(build, scope, written, error);
        if (child == NULL)
            return NULL;
        orca_node_append(copy, child);
    }
    return g_steal_pointer(&copy);
}

static gboolean bind_default(Build *build, Scope *scope, const OrcaNode *param, GError **error)
{
    const char *name = orca_node_get(param, "name");
    const char *attribute = orca_node_get(param, "default") != NULL ? "default" : "value";

    if (g_hash_table_contains(scope->params, name))
        return TRUE;
    if (orca_node_get(param, attribute) == NULL)
        return orca_node_error(scope->instance != NULL ? scope->instance : param, error,
                               "param '%s' of '%s' has no value; give it one, or a default", name,
                               orca_node_get(scope->body, "name"));

    char *value = substitute(build, scope, param, attribute, error);
    if (value != NULL)
        g_hash_table_insert(scope->params, g_strdup(name), value);
    return value != NULL;
}

gboolean build_bind_params(Build *build, Scope *scope, const char *const *given, GError **error)
{
    const OrcaNode *body = scope->body;
    const OrcaNode *user = scope->instance != NULL ? scope->instance : body;

    for (; given != NULL && *given != NULL; given++) {
        size_t length = strcspn(*given, "=");
        g_autofree char *name = g_strndup(*given, length);

        if ((*given)[length] == '\0')
            return orca_node_error(user, error, "param '%s' has no value; write NAME=VALUE", name);
        if (orca_node_child(body, "param", name) == NULL)
            return no_param(scope, user, name, name, error);
        g_hash_table_insert(scope->params, g_steal_pointer(&name), g_strdup(*given + length + 1));
    }

    FOR_EACH (const OrcaNode, child, body->children) {
        if (orca_node_is(child, "param") &&
            !(orca_require_name(child, "name", error) && bind_default(build, scope, child, error)))
            return FALSE;
    }
    return TRUE;
}
