/* Writes the scenario of each trial, and that of the finding. */
#include <gio/gio.h>

#include "base/each.h"
#include "experiment/expect.h"
#include "experiment/hunt/hunt.h"
#include "experiment/invariants/invariant.h"
#include "plugins/policy.h"

/* A trial runs in a folder of its own, and the finding may be put anywhere. */
static void make_file_params_absolute(const OrcaOrchestratorSpec *spec, const Policy *policy)
{
    for (const OrcaParam *param = policy->policy->params;
         spec->node != NULL && param != NULL && param->name != NULL; param++) {
        OrcaNode *given = orca_node_child(spec->node, "param", param->name);
        const char *path = orca_params_get(policy->params, param->name)->text;

        if (given != NULL && param->type == ORCA_PARAM_FILE && *path != '\0') {
            g_autofree char *absolute = g_canonicalize_filename(path, NULL);

            orca_node_set(given, "value", absolute);
        }
    }
}

static gboolean is_among(char **names, const char *name)
{
    return names != NULL && g_strv_contains((const char *const *)names, name);
}

static void remove_expectation(OrcaNode *root, guint number)
{
    for (guint i = 0; i < root->children->len; i++) {
        if (orca_node_is(root->children->pdata[i], "expect") && number-- == 0) {
            g_ptr_array_remove_index(root->children, i);
            return;
        }
    }
}

void hunt_drop_expectation(Hunt *hunt, guint number)
{
    remove_expectation(hunt->root, number);
    hunt->own_count -= number < hunt->own_count ? 1 : 0;
}

static gboolean states_invariant(const GArray *expectations, const char *name)
{
    FOR_EACH_VALUE (const ScenarioExpectation, expectation, expectations) {
        if (g_strcmp0(expectation->invariant, name) == 0)
            return TRUE;
    }
    return FALSE;
}

void hunt_choose_expectations(Hunt *hunt)
{
    const GArray *own = hunt->launch->scenario->expectations;

    for (guint i = 0; i < hunt->launch->specs->len; i++)
        make_file_params_absolute(hunt->launch->specs->pdata[i], hunt->launch->policies->pdata[i]);
    hunt->root = orca_node_copy(hunt->launch->scenario->root);
    hunt->own_count = own->len;
    for (guint i = own->len; i-- > 0;) {
        const ScenarioExpectation *one = &g_array_index(own, ScenarioExpectation, i);

        if (is_among(hunt->skipped, expect_name(one)) ||
            (hunt->invariants_only && one->invariant == NULL))
            hunt_drop_expectation(hunt, i);
    }
    for (const char *const *name = invariant_names(); *name != NULL; name++) {
        if (is_among(hunt->skipped, *name) || states_invariant(own, *name))
            continue;

        OrcaNode *node = orca_node_new("expect", hunt->root->file, hunt->root->line);
        orca_node_set(node, "invariant", *name);
        orca_node_append(hunt->root, node);
    }
}

static OrcaNode *with_faults(const Hunt *hunt, const GArray *schedule)
{
    OrcaNode *root = orca_node_copy(hunt->root);
    OrcaNode *faults = NULL;

    FOR_EACH_VALUE (const HuntFault, fault, schedule) {
        OrcaNode *node = hunt_fault_to_node(fault, hunt->launch->scenario->setup);

        if (fault->kind->action != NULL) {
            hunt_add_action(root, fault, node);
            continue;
        }
        if (faults == NULL) {
            faults = orca_node_new("faults", root->file, root->line);
            orca_node_append(root, faults);
        }
        orca_node_append(faults, node);
    }
    return root;
}

char *hunt_scenario(const Hunt *hunt, const GArray *schedule)
{
    g_autoptr(OrcaNode) root = with_faults(hunt, schedule);

    return scenario_format(root);
}

/* NULL unless the two have more than the root in common. */
static char *path_from(const char *folder, const char *path)
{
    g_autoptr(GFile) target = g_file_new_for_path(path);
    g_autoptr(GFile) base = g_file_new_for_path(folder);
    g_autoptr(GString) ups = g_string_new(NULL);

    while (g_file_has_parent(base, NULL)) {
        g_autofree char *rest = g_file_get_relative_path(base, target);
        GFile *parent = NULL;

        if (rest != NULL)
            return g_strconcat(ups->str, rest, NULL);
        parent = g_file_get_parent(base);
        g_object_unref(base);
        base = parent;
        g_string_append(ups, "../");
    }
    return NULL;
}

/* So that a finding can be committed beside the scenario that it came from. */
static void make_paths_relative(OrcaNode *node, const char *folder)
{
    const char *attribute = orca_node_is(node, "orchestrator") ? "policy" : "file";
    const char *path = orca_node_get(node, attribute);

    if (orca_node_is(node, "application"))
        return;
    if (path != NULL && g_path_is_absolute(path)) {
        g_autofree char *relative = path_from(folder, path);

        /* Without a dot or a slash, it would be the name of a shipped policy. */
        if (relative != NULL && orca_policy_is_file(relative))
            orca_node_set(node, attribute, relative);
    }
    for (guint i = 0; !orca_node_is(node, "orchestrator") && i < node->children->len; i++)
        make_paths_relative(node->children->pdata[i], folder);
}

static char *heading(const Hunt *hunt)
{
    g_autofree char *source = g_filename_display_basename(hunt->launch->path);
    GString *text = g_string_new(NULL);
    gboolean has_actions = FALSE;

    FOR_EACH_VALUE (const HuntFault, fault, hunt->finding)
        has_actions |= fault->kind->action != NULL;
    g_string_printf(text, FINDING_MARK " in %s, with the %s engine%s.\n     It fails: %s", source,
                    hunt->world->name,
                    has_actions              ? "; it added the last faults, rules or events"
                    : hunt->finding->len > 0 ? "; the last <faults> are its own"
                                             : "",
                    hunt->failure.message);
    while (g_string_replace(text, "--", "- -", 0) > 0)
        continue;
    for (char *at = text->str; *at != '\0'; at++) {
        if (g_ascii_iscntrl(*at) && *at != '\n')
            *at = ' ';
    }
    g_string_prepend(text, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!-- ");
    return g_string_free(g_string_append(text, " -->\n"), FALSE);
}

gboolean hunt_write_finding(const Hunt *hunt, const char *path, GError **error)
{
    g_autoptr(OrcaNode) root = with_faults(hunt, hunt->finding);
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *folder = g_path_get_dirname(absolute);
    g_autoptr(GError) cause = NULL;

    for (guint i = hunt->own_count + g_strv_length((char **)invariant_names());
         i-- > hunt->own_count;) {
        if (i != hunt->failure.expectation)
            remove_expectation(root, i);
    }
    make_paths_relative(root, folder);

    g_autofree char *top = heading(hunt);
    g_autofree char *body = scenario_format(root);
    g_autofree char *text = g_strconcat(top, body, NULL);
    return g_file_set_contents(path, text, -1, &cause) ||
           spyhop_run_broke(error, "%s: %s; add the faults above by hand", path, cause->message);
}
