/* Refuses what Flink cannot run, and gets ready what it needs. */
#include "base/error.h"
#include "connect/flink/state.h"

static gboolean check_fault(const Flink *flink, const OrcaFaultSpec *fault, GError **error)
{
    gboolean is_crash = fault->kind == ORCA_FAULT_CRASH && fault->operator_name != NULL &&
                        fault->every.kind == DISTRIBUTION_NONE &&
                        fault->duration.kind == DISTRIBUTION_NONE;

    if ((is_crash && flink->jar_path != NULL) ||
        (fault->kind == ORCA_FAULT_HOST_DOWN && flink->options.url == NULL))
        return TRUE;
    return orca_node_error(fault->node, error,
                           "Spyhop cannot bring this fault about on Flink; remove it. It can crash "
                           "an operator of the scenario at a set time, and take down a host of a "
                           "private Flink");
}

static gboolean check_jar(const OrcaNode *application, GError **error)
{
    const char *jar = orca_node_get(application, "jar");
    const char *arguments = orca_node_get(application, "arguments");

    if (!g_file_test(jar, G_FILE_TEST_IS_REGULAR) || !g_str_has_suffix(jar, ".jar"))
        return orca_node_blame(application, "jar", error, "'%s' is no jar; correct the path", jar);
    if (arguments != NULL && !g_shell_parse_argv(arguments, NULL, NULL, NULL))
        return orca_node_blame(application, "arguments", error,
                               "`arguments` is empty or has an open quote; correct it");
    return TRUE;
}

static gboolean check_applications(const Scenario *scenario, gboolean *needs_job, GError **error)
{
    for (guint i = 0; i < scenario->setup->applications->len; i++) {
        const OrcaNode *application = scenario->setup->applications->pdata[i];

        if (orca_node_get(application, "jar") != NULL) {
            if (!check_jar(application, error))
                return FALSE;
            continue;
        }
        *needs_job = TRUE;
        for (guint g = 0; g < scenario->graphs->len; g++) {
            const OrcaGraph *graph = scenario->graphs->pdata[g];

            if (g_str_equal(graph->application, orca_node_get(application, "name")) &&
                !flink_recipe_check(graph, error))
                return FALSE;
        }
    }
    return TRUE;
}

gboolean flink_check(Flink *flink, const Scenario *scenario, GError **error)
{
    const OrcaSetup *setup = scenario->setup;
    gboolean is_private = flink->options.url == NULL;
    gboolean needs_job = FALSE;

    if (setup->sites->len > 1)
        return orca_node_error(scenario->root, error, "a run on Flink has one site; keep one");
    if (flink->job_id != NULL) {
        /* They are about simulating the graph, which is not what is going to happen. */
        g_ptr_array_set_size(scenario->warnings, 0);
        return TRUE;
    }

    if (!check_applications(scenario, &needs_job, error) ||
        (is_private && !flink_cluster_check(&g_array_index(setup->sites, OrcaSiteSpec, 0), error)))
        return FALSE;
    if ((needs_job || is_private) && (flink->home = flink_find_home(error)) == NULL)
        return FALSE;
    if (needs_job && (flink->jar_path = flink_build_job(flink->home, error)) == NULL)
        return FALSE;
    for (guint i = 0; i < setup->faults->len; i++) {
        if (!check_fault(flink, &g_array_index(setup->faults, OrcaFaultSpec, i), error))
            return FALSE;
    }
    return TRUE;
}
