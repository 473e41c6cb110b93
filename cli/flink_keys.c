/* `spyhop flink-keys`: converts between the settings of Flink's autoscaler and params. */
#include <stdio.h>

#include "analysis/run.h"
#include "cli/command.h"
#include "connect/flink/keys.h"
#include "scenarios/loader/scenario.h"

static char **params;

static const GOptionEntry options[] = {
    LIST_OPTION("param", &params, "Add this param of flink-autoscaler, such as version",
                "KEY=VALUE"),
    {0},
};

static Status read_keys(const char *path, GError **error)
{
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(OrcaNode) orchestrator =
        flink_keys_read(path, (const char *const *)params, warnings, error);

    if (orchestrator == NULL)
        return STATUS_BAD_INPUT;

    g_autofree char *xml = scenario_format(orchestrator);
    fputs(xml, stdout);
    for (guint i = 0; i < warnings->len; i++)
        fprintf(stderr, "Warning: %s\n", (const char *)warnings->pdata[i]);
    return STATUS_DONE;
}

static gboolean add_params_of_run(GStrvBuilder *given, char **arguments, GError **error)
{
    g_autoptr(Store) store = store_open(arguments[0], STORE_EXISTING, error);
    g_autoptr(Run) run = store != NULL ? run_find(store, arguments[1], error) : NULL;

    if (run == NULL)
        return FALSE;
    if (!g_str_equal(run->policy, "flink-autoscaler") &&
        !g_regex_match_simple(
            "<orchestrator [^>]*policy=\"flink-autoscaler\"[^>]* manifest=", run->resolved, 0, 0))
        return spyhop_bad_input(error,
                                "%s: run %" G_GINT64_FORMAT " is under '%s', which Flink does not "
                                "have; steer with it by `spyhop run --on flink --apply`",
                                arguments[0], run->id, run->policy);

    g_autoptr(Query) rows = store_query(store, "given_params", CELLS(cell_int(run->id)));
    while (query_next(rows))
        g_strv_builder_add(given, query_text(rows, 0));
    return store_check(store, error);
}

static Status convert(char **arguments, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    guint count = g_strv_length(arguments);

    if (count == 0 && params == NULL)
        return command_refuse(error,
                              "flink-keys: give a YAML file to read, or else a run or --param to "
                              "write");
    if (count == 1)
        return read_keys(arguments[0], error);
    if (count == 2 && !add_params_of_run(builder, arguments, error))
        return STATUS_BAD_INPUT;
    if (params != NULL)
        g_strv_builder_addv(builder, (const char **)params);

    g_auto(GStrv) given = g_strv_builder_end(builder);
    g_autofree char *lines = flink_keys_write((const char *const *)given, error);
    if (lines == NULL)
        return STATUS_BAD_INPUT;
    fputs(lines, stdout);
    return STATUS_DONE;
}

const Command flink_keys_command = {
    .name = "flink-keys",
    .usage = "[FILE.yaml | DB RUN]",
    .summary = "Turn job.autoscaler.* keys into a policy's params, and back",
    .details = "A YAML file gives an <orchestrator> for a scenario to include. A run under "
               "flink-autoscaler, or --param, gives keys for Flink's configuration.\n\nExamples:\n"
               "  spyhop flink-keys deployment.yaml > autoscaler.xml\n"
               "  spyhop flink-keys results.db 17\n",
    .max_arguments = 2,
    .options = options,
    .run = convert,
};
