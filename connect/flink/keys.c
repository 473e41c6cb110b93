/* Reads and writes the settings of Flink's autoscaler. */
#include "connect/flink/keys.h"

#include "base/error.h"
#include "plugins/policy.h"
#include "scenarios/loader/document.h"

#define POLICY "flink-autoscaler"
/* No release of Flink has the first option, so it is written as the second. */
#define UNRELEASED_MODE "scaling.parallelism-alignment.mode"
#define ADJUST_MODE "scaling.key-group.partitions.adjust.mode"

static void add_param(OrcaNode *orchestrator, const char *name, const char *value, long line)
{
    OrcaNode *node = orca_node_child(orchestrator, "param", name);

    if (node == NULL)
        orca_node_append(orchestrator, node = orca_node_new("param", orchestrator->file, line));
    orca_node_set(node, "name", name);
    orca_node_set(node, "value", value);
}

OrcaNode *flink_keys_of_manifest(const Manifest *manifest, const char *const *given,
                                 GPtrArray *warnings, GError **error)
{
    g_autoptr(Policy) policy = policy_load(POLICY, error);
    g_autoptr(OrcaNode) orchestrator = orca_node_new("orchestrator", manifest->path, 1);

    if (policy == NULL || (given != NULL && !policy_bind(policy, given, NULL, error)))
        return NULL;
    orca_node_set(orchestrator, "policy", POLICY);
    FOR_EACH_VALUE (const ManifestParam, param, manifest->params)
        add_param(orchestrator, param->name, param->value, param->field->line);
    if (!policy_check_param_nodes(policy, orchestrator, error))
        return NULL;

    for (const OrcaParam *param = policy->policy->params; given != NULL && param->name != NULL;
         param++) {
        const OrcaValue *value = orca_params_get(policy->params, param->name);
        if (value->given)
            add_param(orchestrator, param->name, value->text, 0);
    }
    FOR_EACH (const char, warning, manifest->warnings)
        g_ptr_array_add(warnings, g_strdup(warning));
    return g_steal_pointer(&orchestrator);
}

OrcaNode *flink_keys_read(const char *path, const char *const *given, GPtrArray *warnings,
                          GError **error)
{
    g_autoptr(GBytes) bytes = document_read(path, error);
    g_autofree char *text = bytes != NULL ? document_decode(bytes, path, error) : NULL;
    g_autoptr(Manifest) manifest =
        text != NULL ? manifest_read_flink_keys(text, path, given, error) : NULL;

    return manifest != NULL ? flink_keys_of_manifest(manifest, given, warnings, error) : NULL;
}

static char *format_value(const OrcaParam *param, const OrcaValue *value)
{
    if (param->type == ORCA_PARAM_DURATION)
        return flink_format_duration(value->ns);
    if (param->type == ORCA_PARAM_BOOLEAN)
        return g_strdup(value->number != 0 ? "true" : "false");
    if (param->type == ORCA_PARAM_INTEGER)
        return g_strdup_printf("%" G_GINT64_FORMAT, (int64_t)value->number);
    return g_strdup(value->text);
}

/* Of two params for one option, the one with the option's own name counts. */
static gboolean write_key(GString *lines, const Policy *policy, const OrcaParam *param,
                          GError **error)
{
    const OrcaValue *value = orca_params_get(policy->params, param->name);
    int release = flink_release(orca_params_get(policy->params, "version")->text);
    gboolean is_unreleased = g_str_equal(param->name, UNRELEASED_MODE);
    const FlinkOption *option = flink_option(is_unreleased ? ADJUST_MODE : param->name);
    g_autofree char *text = format_value(param, value);

    if (option == NULL || (!g_str_equal(option->name, param->name) &&
                           orca_params_get(policy->params, option->name)->given))
        return TRUE;
    if (is_unreleased && (g_str_equal(text, "OFF") || release < option->since))
        return spyhop_bad_input(error,
                                "release 1.%d has nothing like " UNRELEASED_MODE "=%s; remove it",
                                release, text);
    if (g_str_equal(option->name, "vertex.exclude.ids") &&
        !g_regex_match_simple("^[0-9a-f]{32}(;[0-9a-f]{32})*$", text, 0, 0))
        return spyhop_bad_input(error,
                                "Flink knows vertices by id, not as '%s'; give them with --param "
                                "vertex.exclude.ids=ID;ID",
                                text);

    g_string_append_printf(lines, FLINK_PREFIX "%s: \"%s\"\n",
                           release < option->since ? option->older_name : option->name,
                           is_unreleased && g_str_equal(text, "BALANCED") ? "MAXIMIZE_UTILISATION"
                                                                          : text);
    return TRUE;
}

char *flink_keys_write(const char *const *given, GError **error)
{
    g_autoptr(Policy) policy = policy_load(POLICY, error);
    g_autoptr(GString) lines = g_string_new(NULL);

    if (policy == NULL || !policy_bind(policy, given, NULL, error))
        return NULL;

    /* Flink's default for `enabled` is not ours, so it is always written. */
    for (const OrcaParam *param = policy->policy->params; param->name != NULL; param++) {
        if ((orca_params_get(policy->params, param->name)->given ||
             g_str_equal(param->name, "enabled")) &&
            !write_key(lines, policy, param, error))
            return NULL;
    }
    return g_string_free(g_steal_pointer(&lines), FALSE);
}
