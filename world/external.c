/* Carries out external requests, the same way in every world. */
#include "world/external.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "base/format.h"
#include "base/process.h"

enum {
    MAX_OUTPUT_BYTES = 64 * 1024
};

void external_result_free(ExternalResult *result)
{
    g_clear_pointer(&result->application, orca_node_free);
    g_free(result->text);
    g_free(result);
}

/* Takes `text`. */
static ExternalResult *result_new(uint32_t action, OrcaOutcome outcome, char *text)
{
    ExternalResult *result = g_new0(ExternalResult, 1);

    result->text = text;
    result->notice = (OrcaNotice){ORCA_NOTICE_OUTCOME, .answer = {action, outcome}, .text = text};
    return result;
}

static ExternalResult *result_of_error(uint32_t action, const GError *error)
{
    if (error == NULL)
        return result_new(action, ORCA_OUTCOME_DONE, g_strdup(""));

    gboolean refused = g_error_matches(error, SPYHOP_ERROR, SPYHOP_ERROR_INPUT);
    return result_new(action, refused ? ORCA_OUTCOME_REFUSED : ORCA_OUTCOME_FAILED,
                      g_strdup(error->message));
}

static ExternalResult *result_of_exit(uint32_t action, int status, const char *output, size_t size)
{
    char *text = g_strchomp(
        g_utf8_make_valid(size > 0 ? output : "", (gssize)MIN(size, (size_t)MAX_OUTPUT_BYTES)));

    if (status == 0)
        return result_new(action, ORCA_OUTCOME_DONE, text);

    char *why = g_strdup_printf("exit status %d%s%s", status, *text != '\0' ? ": " : "", text);
    g_free(text);
    return result_new(action, ORCA_OUTCOME_FAILED, why);
}

static gboolean make_folder(const char *path, GError **error)
{
    if (g_mkdir_with_parents(path, 0777) == 0)
        return TRUE;
    return spyhop_run_broke(error, "cannot make the folder %s: %s", path, g_strerror(errno));
}

/* A simulation must not overwrite a file that something in production reads. */
static gboolean replace_file(const RunPlan *plan, const char *name, const char *text,
                             GError **error)
{
    g_auto(GStrv) parts = g_strsplit(name, "/", -1);

    if (*name == '\0' || g_path_is_absolute(name) || g_strv_contains((const char **)parts, ".."))
        return spyhop_bad_input(
            error, "'%s' is outside the run's working folder; give a plain file name", name);

    g_autofree char *path = g_build_filename(plan->folder, name, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    return make_folder(folder, error) &&
           g_file_set_contents_full(path, or_empty(text), -1, G_FILE_SET_CONTENTS_CONSISTENT, 0666,
                                    error);
}

const OrcaExternalSpec *external_command(const RunPlan *plan, const OrcaRequest *request)
{
    const GArray *commands = plan->setup->externals;

    for (guint i = 0; request->kind == ORCA_REQUEST_EXTERNAL && i < commands->len; i++) {
        if (g_str_equal(g_array_index(commands, OrcaExternalSpec, i).name, request->name))
            return &g_array_index(commands, OrcaExternalSpec, i);
    }
    return NULL;
}

GSubprocess *external_spawn(const RunPlan *plan, const OrcaRequest *request, GError **error)
{
    const OrcaExternalSpec *command = external_command(plan, request);

    if (command == NULL || command->argv == NULL || command->argv[0] == NULL) {
        spyhop_bad_input(error,
                         "the scenario has no command '%s' to run; declare it in a <command>",
                         request->name);
        return NULL;
    }
    if (!make_folder(plan->folder, error))
        return NULL;

    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)command->argv);
    if (request->arguments != NULL)
        g_strv_builder_addv(builder, (const char **)request->arguments);

    g_auto(GStrv) argv = g_strv_builder_end(builder);
    g_autoptr(GSubprocessLauncher) launcher =
        g_subprocess_launcher_new(G_SUBPROCESS_FLAGS_STDOUT_PIPE | G_SUBPROCESS_FLAGS_STDERR_MERGE);
    g_autofree char *transaction = g_strdup_printf("%" G_GUINT64_FORMAT, request->transaction);
    g_autofree char *action = g_strdup_printf("%u", request->action);
    g_subprocess_launcher_setenv(launcher, "SPYHOP_TRANSACTION", transaction, TRUE);
    g_subprocess_launcher_setenv(launcher, "SPYHOP_ACTION", action, TRUE);
    g_subprocess_launcher_set_cwd(launcher, plan->folder);
    g_subprocess_launcher_set_child_setup(launcher, die_with_parent, NULL, NULL);
    return g_subprocess_launcher_spawnv(launcher, (const char *const *)argv, error);
}

ExternalResult *external_ended(uint32_t action, GSubprocess *process, GBytes *output,
                               const GError *error)
{
    enum {
        SIGNALLED = 128
    };
    gsize size = 0;
    const char *data = output != NULL ? g_bytes_get_data(output, &size) : NULL;

    if (error != NULL)
        return result_of_error(action, error);

    int status = g_subprocess_get_if_exited(process)
                     ? g_subprocess_get_exit_status(process)
                     : SIGNALLED + g_subprocess_get_term_sig(process);
    return result_of_exit(action, status, data, size);
}

ExternalResult *external_cut_off(uint32_t action)
{
    return result_new(action, ORCA_OUTCOME_UNKNOWN,
                      g_strdup("the controller crashed while the command ran; it may have had its "
                               "effect, and was not run again"));
}

ExternalResult *external_refused(uint32_t action, const char *why)
{
    return result_new(action, ORCA_OUTCOME_REFUSED, g_strdup(why));
}

static ExternalResult *simulate_command(const RunPlan *plan, const OrcaRequest *request)
{
    const OrcaExternalSpec *command = external_command(plan, request);
    g_autoptr(GError) error = NULL;

    if (command == NULL || command->runs_in_simulation) {
        g_autoptr(GSubprocess) process = external_spawn(plan, request, &error);
        g_autoptr(GBytes) output = NULL;
        if (process != NULL)
            g_subprocess_communicate(process, NULL, NULL, &output, NULL, &error);
        return external_ended(request->action, process, output, error);
    }

    const char *output = or_empty(command->output);
    if (command->writes != NULL && !replace_file(plan, command->writes, output, &error))
        return result_of_error(request->action, error);
    return result_of_exit(request->action, command->status, output, strlen(output));
}

ExternalResult *external_simulate(const RunPlan *plan, const OrcaRequest *request)
{
    g_autoptr(GError) error = NULL;
    OrcaNode *application = NULL;

    if (request->kind == ORCA_REQUEST_EXTERNAL)
        return simulate_command(plan, request);
    if (request->kind == ORCA_REQUEST_STATUS)
        replace_file(plan, request->name, request->text, &error);
    else
        application = plan->load_application(plan, request->name, &error);

    ExternalResult *result = result_of_error(request->action, error);
    result->notice.answer.application = result->application = application;
    return result;
}
