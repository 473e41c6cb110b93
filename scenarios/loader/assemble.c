/* Merges the files that a scenario refers to into one tree. */
#include "base/format.h"
#include "scenarios/loader/document.h"
#include "scenarios/loader/loading.h"
#include "scenarios/loader/outline.h"
#include "scenarios/loader/schema.h"

enum {
    MAX_INCLUDE_DEPTH = 16
};

/* The elements whose content can come from a `file`. */
static const char *const file_elements[] = {"application", "orchestrator", "calibration", NULL};

/* EXPLAIN and `flink info` print text around the plan. Blanks take its place, to keep the lines. */
static char *extract_plan(const char *text)
{
    const char *start = strstr(text, "\n{");
    const char *end = start != NULL ? strrchr(start, '}') : NULL;

    if (text[strspn(text, " \t\n")] == '<' || end == NULL)
        return NULL;

    char *plan = g_strndup(text, (size_t)(end + 1 - text));
    for (char *at = plan; at < plan + (start - text); at++)
        *at = *at == '\n' ? '\n' : ' ';
    return plan;
}

OrcaNode *loading_parse(const char *text, const char *path, GError **error)
{
    if (text[strspn(text, " \t\n")] == '{')
        return flink_plan_read(text, path, NULL, error);

    g_autofree char *plan = extract_plan(text);
    if (plan != NULL)
        return flink_plan_read(plan, path, NULL, error);

    g_autoptr(OrcaNode) root = document_parse(text, path, error);
    if (root != NULL && orca_node_is(root, "applicationSet"))
        return adl_read(root, error);
    return root != NULL && schema_check_names(root, error) ? g_steal_pointer(&root) : NULL;
}

void loading_name_after_file(OrcaNode *node, const char *file)
{
    g_autofree char *base = g_path_get_basename(file);
    g_autofree char *name = g_utf8_make_valid(base, -1);
    char *dot = strrchr(name, '.');

    if (dot != NULL && dot > name)
        *dot = '\0';

    g_autofree char *legal = outline_legal_name(name);
    if (orca_node_get(node, "name") == NULL)
        orca_node_set(node, "name", legal);
}

static OrcaNode *read_referred(Loading *loading, const OrcaNode *user, GError **error)
{
    g_autofree char *path = loading_path(user, "file", NULL);
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);

    if (g_ptr_array_find_with_equal_func(loading->open_files, absolute, g_str_equal, NULL)) {
        orca_node_error(user, error, "'%s' includes itself; remove this <%s>", path, user->element);
        return NULL;
    }
    if (loading->open_files->len > MAX_INCLUDE_DEPTH) {
        orca_node_error(user, error, "includes nest over %d deep; merge some files",
                        MAX_INCLUDE_DEPTH);
        return NULL;
    }

    g_autofree char *text = loading_read_text(loading, path, user->element, user, "file", error);
    if (text == NULL)
        return NULL;

    g_ptr_array_add(loading->open_files, absolute);
    OrcaNode *root = loading_parse(text, path, error);
    if (root != NULL && !loading_assemble(loading, root, error))
        g_clear_pointer(&root, orca_node_free);
    g_ptr_array_remove_index(loading->open_files, loading->open_files->len - 1);
    return root;
}

void loading_copy_attributes(OrcaNode *to, const OrcaNode *from, gboolean replaces)
{
    FOR_EACH_VALUE (const OrcaAttribute, attribute, from->attributes) {
        if (replaces || orca_node_get(to, attribute->name) == NULL)
            orca_node_set_from(to, attribute->name, attribute->value,
                               attribute->file != NULL ? attribute->file : from->file,
                               attribute->file != NULL ? attribute->line : from->line);
    }
}

static void move_children(OrcaNode *from, OrcaNode *to)
{
    for (guint i = 0; i < from->children->len; i++)
        orca_node_append(to, g_steal_pointer(&from->children->pdata[i]));
    g_ptr_array_set_size(from->children, 0);
}

/* The user's <param> or <pool> takes the place of the file's own. */
static void merge_children(OrcaNode *user, OrcaNode *file)
{
    for (guint i = 0; i < user->children->len; i++) {
        OrcaNode *child = g_steal_pointer(&user->children->pdata[i]);
        OrcaNode *replaced =
            orca_node_is(child, "param") || orca_node_is(child, "pool")
                ? orca_node_child(file, child->element, orca_node_get(child, "name"))
                : NULL;
        guint position = file->children->len;

        if (replaced != NULL && g_ptr_array_find(file->children, replaced, &position))
            g_ptr_array_remove_index(file->children, position);
        g_ptr_array_insert(file->children, (gint)position, child);
    }
    g_ptr_array_set_size(user->children, 0);
    move_children(file, user);
}

static gboolean open_file(Loading *loading, OrcaNode *user, GError **error)
{
    g_autoptr(OrcaNode) file = read_referred(loading, user, error);

    if (file == NULL)
        return FALSE;
    if (!orca_node_is(file, user->element))
        return orca_node_blame(user, "file", error,
                               "'%s' holds <%s> rather than <%s>; check that it is the right file",
                               file->file, file->element, user->element);
    orca_node_set(user, "file", NULL);
    loading_copy_attributes(user, file, FALSE);
    merge_children(user, file);
    if (orca_node_is(user, "application"))
        loading_name_after_file(user, file->file);
    return TRUE;
}

/* A descriptor lists its applications itself. The scenario's <application> of the same name, if it
 * has one, adds to it. */
static void move_applications_up(OrcaNode *scenario, OrcaNode *orchestrator)
{
    g_autoptr(GString) names = g_string_new(NULL);
    const OrcaAttribute *library = orca_node_find(orchestrator, "library");

    if (library != NULL && orca_node_get(orchestrator, "policy") == NULL) {
        g_autofree char *absolute = loading_absolute_path(orchestrator, "library", NULL);

        orca_node_set_from(orchestrator, "policy", absolute, library->file, library->line);
    }
    orca_node_set(orchestrator, "library", NULL);

    for (OrcaNode *found; (found = orca_node_child(orchestrator, "application", NULL)) != NULL;) {
        guint position = 0;

        g_ptr_array_find(orchestrator->children, found, &position);
        g_autoptr(OrcaNode) listed = g_ptr_array_steal_index(orchestrator->children, position);
        const char *name = orca_node_get(listed, "name");
        OrcaNode *own = name != NULL ? orca_node_child(scenario, "application", name) : NULL;

        g_string_append_printf(names, "%s%s", names->len > 0 ? " " : "", or_empty(name));
        if (own != NULL) {
            loading_copy_attributes(own, listed, FALSE);
            merge_children(own, listed);
        } else {
            orca_node_append(scenario, g_steal_pointer(&listed));
        }
    }
    if (names->len > 0 && orca_node_get(orchestrator, "applications") == NULL)
        orca_node_set(orchestrator, "applications", names->str);
}

static gboolean include(Loading *loading, OrcaNode *parent, const OrcaNode *user, GError **error)
{
    g_autoptr(OrcaNode) file = read_referred(loading, user, error);

    if (file == NULL)
        return FALSE;
    if (orca_node_is(file, parent->element) && !orca_node_is(file, "composite"))
        loading_copy_attributes(parent, file, FALSE);
    else if (!orca_node_is(file, "scenario"))
        orca_node_append(parent, g_steal_pointer(&file));
    if (file != NULL)
        move_children(file, parent);
    return TRUE;
}

/* A later <platform> changes an earlier one, so a file's own go after those that it includes. */
static void put_own_platform_last(OrcaNode *node)
{
    for (guint i = 0, left = node->children->len; left > 0; left--) {
        const OrcaNode *child = node->children->pdata[i];

        if (orca_node_is(child, "platform") && child->file == node->file)
            orca_node_append(node, g_ptr_array_steal_index(node->children, i));
        else
            i++;
    }
}

gboolean loading_assemble(Loading *loading, OrcaNode *node, GError **error)
{
    if (orca_node_is(node, "rules") || orca_node_is(node, "operator"))
        return TRUE;

    g_autoptr(OrcaNode) waiting = orca_node_new(node->element, node->file, node->line);
    gboolean includes = orca_node_child(node, "include", NULL) != NULL;
    move_children(node, waiting);
    for (guint i = 0; i < waiting->children->len; i++) {
        OrcaNode *child = waiting->children->pdata[i];

        if (orca_node_is(child, "include")) {
            if (!include(loading, node, child, error))
                return FALSE;
            continue;
        }
        orca_node_append(node, g_steal_pointer(&waiting->children->pdata[i]));
        if (!loading_assemble(loading, child, error))
            return FALSE;
    }

    if (includes)
        put_own_platform_last(node);
    for (guint i = 0;
         (orca_node_is(node, "scenario") || orca_node_is(node, "site")) && i < node->children->len;
         i++) {
        if (orca_node_is(node->children->pdata[i], "orchestrator"))
            move_applications_up(node, node->children->pdata[i]);
    }
    if (g_strv_contains(file_elements, node->element) && orca_node_get(node, "file") != NULL)
        return open_file(loading, node, error);
    return TRUE;
}
