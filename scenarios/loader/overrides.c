/* Applies the command line's options to a scenario's tree. Their paths start from the current
 * folder, since the place that they are set from, such as "--set", has none of its own. */
#include "base/error.h"
#include "base/strv.h"
#include "base/suggest.h"
#include "scenarios/loader/loading.h"
#include "scenarios/loader/schema.h"

enum {
    MAX_SEARCH_DEPTH = 32
};

typedef struct {
    OrcaNode *root;
    const char *place;
    const char *name;
    const char *attribute;
    const char *value;
} Change;

/* The elements whose children can be set. */
static const char *const containers[] = {"faults", "application", "site", "cip", NULL};

static OrcaNode *add_child(OrcaNode *parent, const char *element, const char *place)
{
    OrcaNode *child = orca_node_new(element, place, 0);

    orca_node_append(parent, child);
    return child;
}

static OrcaNode *first_or_new(OrcaNode *parent, const char *element, const char *place)
{
    OrcaNode *child = orca_node_child(parent, element, NULL);
    const OrcaNode *application = orca_node_child(parent, "application", NULL);

    if (child != NULL)
        return child;
    child = add_child(parent, element, place);
    /* With sites, it is the one that the first application would have got by default. */
    if (orca_node_is(child, "orchestrator") && application != NULL)
        orca_node_set(child, "site", orca_node_get(application, "site"));
    return child;
}

static void remove_children(OrcaNode *parent, const char *element)
{
    for (guint i = parent->children->len; i-- > 0;) {
        if (orca_node_is(parent->children->pdata[i], element))
            g_ptr_array_remove_index(parent->children, i);
    }
}

static void set_param(OrcaNode *owner, const char *name, const char *value, const char *place)
{
    OrcaNode *param = orca_node_child(owner, "param", name);

    if (param == NULL)
        param = add_child(owner, "param", place);
    orca_node_set(param, "name", name);
    orca_node_set(param, "default", NULL);
    orca_node_set_from(param, "value", value, place, 0);
}

static const OrcaNode *body_of(const OrcaNode *root, const OrcaNode *application,
                               const OrcaNode *instance)
{
    const char *type = orca_node_get(instance, "type");
    const OrcaNode *body = orca_node_child(application, "composite", type);

    if (orca_node_child(instance, "operator", NULL) != NULL ||
        orca_node_child(instance, "instance", NULL) != NULL)
        return instance;
    return body != NULL ? body : orca_node_child(root, "composite", type);
}

static gboolean body_has(const OrcaNode *root, const OrcaNode *application, const OrcaNode *body,
                         const char *path, int depth)
{
    if (body == NULL || depth > MAX_SEARCH_DEPTH)
        return FALSE;
    if (orca_node_child(body, "operator", path) != NULL ||
        orca_node_child(body, "instance", path) != NULL)
        return TRUE;

    for (const char *dot = strchr(path, '.'); dot != NULL; dot = strchr(dot + 1, '.')) {
        g_autofree char *name = g_strndup(path, (gsize)(dot - path));
        const OrcaNode *instance = orca_node_child(body, "instance", name);

        if (instance != NULL &&
            body_has(root, application, body_of(root, application, instance), dot + 1, depth + 1))
            return TRUE;
    }
    return FALSE;
}

gboolean loading_has_operator(const OrcaNode *root, const OrcaNode *application, const char *path)
{
    return body_has(root, application, application, path, 0);
}

/* `name` without "QUALIFIER." in front; NULL if it does not begin so. */
static const char *after_qualifier(const char *name, const char *qualifier)
{
    size_t length = qualifier != NULL ? strlen(qualifier) : 0;

    return length > 0 && strncmp(name, qualifier, length) == 0 && name[length] == '.'
               ? name + length + 1
               : NULL;
}

/* A <set> at the end of the application overrides all else, and reaches into composites. */
static gboolean change_operators(const Change *change)
{
    gboolean found = FALSE;

    FOR_EACH_CHILD (application, change->root, "application") {
        const char *inner = after_qualifier(change->name, orca_node_get(application, "name"));
        const char *path = inner != NULL ? inner : change->name;

        if (strcmp(path, "*") != 0 && !loading_has_operator(change->root, application, path))
            continue;

        OrcaNode *set = add_child(application, "set", change->place);
        orca_node_set(set, "operator", path);
        orca_node_set(set, change->attribute, change->value);
        found = TRUE;
    }
    return found;
}

/* An element is found by its name, by "element.name", or by "element" alone. */
static void find_elements(const Change *change, const OrcaNode *parent, GPtrArray *found)
{
    static const char *const inside_applications[] = {"pool", "composite", NULL};

    FOR_EACH (OrcaNode, child, parent->children) {
        const char *name = orca_node_get(child, "name");

        if (orca_node_is(parent, "application") &&
            !g_strv_contains(inside_applications, child->element))
            continue;
        if (orca_node_is(child, change->name) || g_strcmp0(name, change->name) == 0 ||
            (name != NULL && g_strcmp0(name, after_qualifier(change->name, child->element)) == 0))
            g_ptr_array_add(found, child);
        if (g_strv_contains(containers, child->element))
            find_elements(change, child, found);
    }
}

static gboolean takes_as_param(const OrcaNode *node, const char *attribute)
{
    return orca_node_child(node, "param", attribute) != NULL ||
           (orca_node_is(node, "orchestrator") && !schema_declares("orchestrator", attribute));
}

static gboolean takes_attribute(const OrcaNode *node, const char *attribute)
{
    return orca_node_get(node, attribute) != NULL || takes_as_param(node, attribute) ||
           schema_declares(node->element, attribute) ||
           ((orca_node_is(node, "source") || orca_node_is(node, "processor")) &&
            schema_declares("operator", attribute)) ||
           ((orca_node_is(node, "trace") || orca_node_is(node, "failures")) &&
            !schema_declares("operator", attribute));
}

static gboolean change_elements(const Change *change, gboolean only_if_taken)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    gboolean changed = FALSE;

    if (strcmp(change->name, "platform") == 0 || strcmp(change->name, "orchestrator") == 0)
        first_or_new(change->root, change->name, change->place);
    if (strcmp(change->name, "scenario") == 0 ||
        g_strcmp0(change->name, orca_node_get(change->root, "name")) == 0)
        g_ptr_array_add(found, change->root);
    find_elements(change, change->root, found);

    FOR_EACH (OrcaNode, node, found) {
        if (only_if_taken && !takes_attribute(node, change->attribute))
            continue;
        if (takes_as_param(node, change->attribute))
            set_param(node, change->attribute, change->value, change->place);
        else
            orca_node_set_from(node, change->attribute,
                               *change->value != '\0' ? change->value : NULL, change->place, 0);
        changed = TRUE;
    }
    return changed;
}

static void list_names(const OrcaNode *parent, GPtrArray *names)
{
    FOR_EACH (const OrcaNode, child, parent->children) {
        if (orca_node_get(child, "name") != NULL && !orca_node_is(child, "param"))
            g_ptr_array_add(names, (char *)orca_node_get(child, "name"));
        if (g_strv_contains(containers, child->element))
            list_names(child, names);
    }
}

static gboolean refuse_name(const OrcaNode *root, const char *place, const char *name,
                            GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    g_ptr_array_add(names, "scenario");
    g_ptr_array_add(names, "platform");
    g_ptr_array_add(names, "orchestrator");
    list_names(root, names);

    g_autofree char *fix = suggest_fix(name, strv_of(names));
    return spyhop_bad_input(error, "%s: nothing in %s is named '%s'; %s", place, root->file, name,
                            fix);
}

static gboolean is_attribute_name(const char *name)
{
    return g_ascii_isalpha(*name) &&
           name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.")] == '\0';
}

/* Names and attributes may both hold dots, so the longest name that is known wins. */
static gboolean apply_set(OrcaNode *root, const char *setting, GError **error)
{
    size_t length = strcspn(setting, "=");
    g_autofree char *target = g_strndup(setting, length);
    g_autofree char *place = g_strdelimit(g_strconcat("--set ", target, NULL), "/", '?');
    char *last_dot = strrchr(target, '.');

    if (setting[length] == '\0' || last_dot == NULL || !is_attribute_name(last_dot + 1))
        return spyhop_bad_input(error, "%s: cannot read '%s'; write NAME.ATTRIBUTE=VALUE", place,
                                setting);

    for (char *dot = last_dot; dot != NULL; dot = memrchr(target, '.', (size_t)(dot - target))) {
        g_autofree char *name = g_strndup(target, (gsize)(dot - target));
        Change change = {root, place, name, dot + 1, setting + length + 1};

        if (dot != last_dot && !is_attribute_name(dot + 1))
            break;
        if (change_elements(&change, TRUE) ||
            (dot == last_dot && (change_operators(&change) || change_elements(&change, FALSE))))
            return TRUE;
    }
    *last_dot = '\0';
    return refuse_name(root, place, target, error);
}

static gboolean refuse_trace(const OrcaNode *root, const char *name, GError **error)
{
    g_autoptr(GPtrArray) names = loading_child_names(root, "trace");
    g_autofree char *fix = suggest_fix(name, strv_of(names));

    return spyhop_bad_input(error, "--trace: %s has no trace '%s'; %s", root->file, name, fix);
}

/* A file in place of a generated shape keeps only what applies to both. */
static void drop_shape(OrcaNode *trace)
{
    static const char *const kept[] = {"name", "values", "scale", "loop", NULL};

    for (guint i = trace->attributes->len; i-- > 0;) {
        if (!g_strv_contains(kept, orca_node_attribute(trace, i)->name))
            g_array_remove_index(trace->attributes, i);
    }
}

static gboolean apply_trace(OrcaNode *root, const char *setting, GError **error)
{
    size_t length = strcspn(setting, "=");
    g_autofree char *name = g_strndup(setting, length);
    OrcaNode *trace = orca_node_child(root, "trace", name);

    if (setting[length] == '\0' || setting[length + 1] == '\0')
        return spyhop_bad_input(error, "--trace: cannot read '%s'; write NAME=FILE", setting);
    if (trace == NULL)
        trace = orca_node_child(root, "failures", name);
    FOR_EACH_CHILD (faults, root, "faults") {
        if (trace == NULL)
            trace = orca_node_child(faults, "failures", name);
    }
    if (trace == NULL)
        return refuse_trace(root, name, error);

    if (orca_node_get(trace, "file") == NULL)
        drop_shape(trace);
    orca_node_set_from(trace, "file", setting + length + 1, "--trace", 0);
    return TRUE;
}

static gboolean apply_policy(OrcaNode *root, const ScenarioOptions *options, GError **error)
{
    if (options->policy != NULL) {
        OrcaNode *orchestrator = first_or_new(root, "orchestrator", "--policy");

        orca_node_set_from(orchestrator, "policy", options->policy, "--policy", 0);
        orca_node_set(orchestrator, "manifest", NULL);
        remove_children(orchestrator, "param");
        remove_children(orchestrator, "rules");
    }

    for (const char *const *param = options->params; param != NULL && *param != NULL; param++) {
        size_t length = strcspn(*param, "=");
        g_autofree char *name = g_strndup(*param, length);

        if (length == 0 || (*param)[length] == '\0')
            return spyhop_bad_input(error, "--param: cannot read '%s'; write KEY=VALUE", *param);
        set_param(first_or_new(root, "orchestrator", "--param"), name, *param + length + 1,
                  "--param");
    }
    return TRUE;
}

gboolean loading_apply_options(Loading *loading, GError **error)
{
    const ScenarioOptions *options = loading->options;
    OrcaNode *root = loading->scenario->root;

    if (options->seed != NULL)
        orca_node_set_from(root, "seed", options->seed, "--seed", 0);
    if (options->duration != NULL)
        orca_node_set_from(root, "duration", options->duration, "--duration", 0);
    if (!apply_policy(root, options, error))
        return FALSE;

    for (const char *const *trace = options->traces; trace != NULL && *trace != NULL; trace++) {
        if (!apply_trace(root, *trace, error))
            return FALSE;
    }
    for (const char *const *set = options->sets; set != NULL && *set != NULL; set++) {
        if (!apply_set(root, *set, error))
            return FALSE;
    }
    if (options->calibration == NULL)
        return TRUE;

    remove_children(root, "calibration");
    OrcaNode *calibration = add_child(root, "calibration", "--calibration");
    orca_node_set(calibration, "file", options->calibration);
    return loading_assemble(loading, calibration, error);
}
