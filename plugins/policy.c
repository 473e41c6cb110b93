/* Picks the loader for a policy, and binds its params. */
#include "plugins/policy.h"

#include "base/error.h"
#include "base/suggest.h"
#include "orca/service/service.h"
#include "plugins/compile.h"
#include "plugins/crash_trap.h"
#include "plugins/plugins.h"
#include "plugins/policy_process.h"
#include "plugins/rules/rules.h"
#include "scenarios/loader/document.h"

static gboolean load_library(Policy *policy, const char *path, GError **error)
{
    const OrcaPlugin *plugin = plugins_open(path, error);

    if (plugin == NULL)
        return FALSE;

    const OrcaPolicy *table =
        plugin->policy != NULL
            ? plugins_pad(plugin->policy, offsetof(OrcaPolicy, close), sizeof(OrcaPolicy))
            : NULL;
    if (table == NULL || table->name == NULL || table->start == NULL)
        return spyhop_bad_input(error,
                                "%s: this library has no policy; define one with "
                                "ORCA_POLICY(.name = ..., .start = ...)",
                                path);
    policy->table = *table;
    return TRUE;
}

static gboolean load_source(Policy *policy, const char *path, GError **error)
{
    g_autofree char *library = compile_plugin(path, error);

    if (library != NULL && load_library(policy, library, error))
        return TRUE;
    if (library != NULL)
        g_prefix_error(error, "%s, built as ", path);
    return FALSE;
}

static gboolean load_rules_node(Policy *policy, const OrcaNode *rules, GError **error)
{
    policy->data = rules_compile(rules, &policy->table, error);
    if (policy->data != NULL)
        policy->free_data = rule_set_free;
    return policy->data != NULL;
}

static gboolean load_rules(Policy *policy, const char *path, GError **error)
{
    g_autoptr(GBytes) bytes = document_read(path, error);
    g_autofree char *text = bytes != NULL ? document_decode(bytes, path, error) : NULL;
    g_autoptr(OrcaNode) root = text != NULL ? document_parse(text, path, error) : NULL;

    return root != NULL && load_rules_node(policy, root, error);
}

static const OrcaPolicy *offered;

void policy_offer(const OrcaPolicy *table)
{
    offered = table;
}

static gboolean load_offered(Policy *policy, G_GNUC_UNUSED const char *path,
                             G_GNUC_UNUSED GError **error)
{
    policy->table = *offered;
    return TRUE;
}

gboolean policy_is_offered(const char *name)
{
    return offered != NULL && g_str_equal(name, offered->name);
}

static const PolicyLoader offer_loader = {"", load_offered};
static const PolicyLoader program_loader = {"", policy_load_program};
static const PolicyLoader loaders[] = {
    {".so", load_library},
    {".xml", load_rules},
    {".c", load_source},
    {".py", policy_load_python},
};

char **policy_shipped(void)
{
    char **names = plugins_shipped("policies");

    for (char **name = names; *name != NULL; name++) {
        g_autofree char *path = *name;
        *name = g_path_get_basename(path);
        *strrchr(*name, '.') = '\0';
    }
    return names;
}

static char *find_shipped(const char *name, GError **error)
{
    g_auto(GStrv) shipped = policy_shipped();

    if (!g_strv_contains((const char *const *)shipped, name)) {
        g_autofree char *fix = suggest_fix(name, (const char *const *)shipped);
        spyhop_bad_input(error, "no policy '%s'; %s", name, fix);
        return NULL;
    }

    g_autofree char *folder = plugins_folder("policies");
    return g_strdup_printf("%s/%s.so", folder, name);
}

static const PolicyLoader *find_loader(const char *path, GError **error)
{
    g_autoptr(GString) known = g_string_new("");

    if (policy_is_offered(path))
        return &offer_loader;
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        spyhop_bad_input(error, "%s: no such policy file; check the path", path);
        return NULL;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(loaders); i++) {
        if (g_str_has_suffix(path, loaders[i].extension))
            return &loaders[i];
        g_string_append_printf(known, "%s%s", i > 0 ? ", " : "", loaders[i].extension);
    }
    if (g_file_test(path, G_FILE_TEST_IS_EXECUTABLE))
        return &program_loader;
    spyhop_bad_input(
        error,
        "%s: not a kind of policy file; use a program, a manifest in a scenario, or one of: %s",
        path, known->str);
    return NULL;
}

static Policy *new_policy(void)
{
    Policy *policy = g_new0(Policy, 1);

    policy->policy = &policy->table;
    policy->files = g_ptr_array_new_with_free_func(g_free);
    return policy;
}

Policy *policy_load(const char *name, GError **error)
{
    gboolean shipped = !orca_policy_is_file(name) && !policy_is_offered(name);
    char *path = shipped ? find_shipped(name, error) : g_strdup(name);

    if (path == NULL)
        return NULL;

    g_autoptr(Policy) policy = new_policy();
    g_ptr_array_add(policy->files, path);

    const PolicyLoader *loader = find_loader(path, error);
    if (loader == NULL || !loader->load(policy, path, error))
        return NULL;
    return g_steal_pointer(&policy);
}

void policy_free(Policy *policy)
{
    if (policy == NULL)
        return;
    if (policy->free_data != NULL)
        policy->free_data(policy->data);
    g_clear_pointer(&policy->params, orca_params_free);
    g_ptr_array_unref(policy->files);
    g_free(policy);
}

/* Drops the prefix from the name in "name=value", and finds a relative file in `folder`. */
static char *resolve_param(const OrcaPolicy *table, const char *setting, const char *folder)
{
    if (table->param_prefix != NULL && g_str_has_prefix(setting, table->param_prefix))
        setting += strlen(table->param_prefix);

    g_auto(GStrv) parts = g_strsplit(setting, "=", 2);
    if (folder == NULL || g_strv_length(parts) < 2 || g_path_is_absolute(parts[1]))
        return g_strdup(setting);

    for (const OrcaParam *param = table->params; param != NULL && param->name != NULL; param++) {
        if (param->type != ORCA_PARAM_FILE || !g_str_equal(param->name, parts[0]))
            continue;
        g_autofree char *path = g_build_filename(folder, parts[1], NULL);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return g_strconcat(parts[0], "=", path, NULL);
    }
    return g_strdup(setting);
}

static gboolean add_param_files(Policy *policy, GError **error)
{
    const OrcaParam *param = policy->table.params;

    for (; param != NULL && param->name != NULL; param++) {
        const char *path = orca_params_get(policy->params, param->name)->text;
        if (param->type != ORCA_PARAM_FILE || *path == '\0')
            continue;
        if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return spyhop_bad_input(error, "policy '%s': no file '%s' for '%s'; check the path",
                                    policy->table.name, path, param->name);
        g_ptr_array_add(policy->files, g_strdup(path));
    }
    return TRUE;
}

typedef struct {
    const Policy *policy;
    GError **error;
    gboolean passed;
} Check;

static void make_check(void *data)
{
    Check *check = data;

    check->passed = orca_policy_check(check->policy->policy, check->policy->params, check->error);
}

static gboolean run_check(const Policy *policy, const char *owner, GError **error)
{
    if (policy->table.check == NULL)
        return TRUE;

    g_autoptr(CrashTrap) trap = crash_trap_new(owner, error);
    Check check = {policy, error, FALSE};
    const char *cause = trap != NULL ? crash_trap_call(trap, make_check, &check) : NULL;
    if (cause != NULL)
        return spyhop_run_broke(error, "%s %s in check(), which may only read params and give up",
                                owner, cause);
    return check.passed;
}

gboolean policy_bind(Policy *policy, const char *const *given, const char *folder, GError **error)
{
    g_autoptr(GPtrArray) resolved = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *owner = g_strdup_printf("policy '%s'", policy->table.name);

    ORCA_CHECK(policy->params == NULL);
    for (; given != NULL && *given != NULL; given++)
        g_ptr_array_add(resolved, resolve_param(&policy->table, *given, folder));
    g_ptr_array_add(resolved, NULL);

    policy->params =
        orca_params_new(policy->table.params, (const char *const *)resolved->pdata, owner, error);
    return policy->params != NULL && add_param_files(policy, error) &&
           run_check(policy, owner, error);
}

gboolean policy_check_param_nodes(const Policy *policy, const OrcaNode *orchestrator,
                                  GError **error)
{
    g_autofree char *owner = g_strdup_printf("policy '%s'", policy->table.name);

    FOR_EACH_CHILD (node, orchestrator, "param") {
        const char *name = orca_node_get(node, "name");
        const OrcaParam *param = orca_params_declared(policy->table.params, name);
        g_autofree char *setting = g_strjoin("=", name, orca_node_get(node, "value"), NULL);
        g_autoptr(GError) problem = NULL;

        if (param != NULL)
            orca_params_free(orca_params_new((const OrcaParam[]){*param, {0}}, ORCA_TEXTS(setting),
                                             owner, &problem));
        if (problem != NULL)
            return orca_node_blame(node, "value", error, "%s", problem->message);
    }
    return TRUE;
}

Policy *policy_open(const OrcaOrchestratorSpec *spec, GError **error)
{
    const char *file = spec->node != NULL ? spec->node->file : NULL;
    g_autofree char *folder = file != NULL ? g_path_get_dirname(file) : NULL;
    const OrcaNode *rules = spec->node != NULL ? orca_node_child(spec->node, "rules", NULL) : NULL;
    g_autoptr(Policy) policy = rules != NULL ? new_policy() : policy_load(spec->policy, error);

    if (rules != NULL && !g_str_equal(spec->policy, "rules")) {
        orca_node_error(rules, error, "the orchestrator has both rules and a policy; remove one");
        return NULL;
    }
    if (rules != NULL && !load_rules_node(policy, rules, error))
        return NULL;
    if (policy != NULL && file != NULL && orca_node_get(spec->node, "manifest") != NULL &&
        !policy_check_param_nodes(policy, spec->node, error))
        return NULL;
    if (policy != NULL && policy_bind(policy, (const char *const *)spec->params, folder, error))
        return g_steal_pointer(&policy);
    if (file != NULL) {
        g_autofree char *place = orca_node_place(spec->node, "manifest");

        g_prefix_error(error, "%s: ", place);
    }
    return NULL;
}
