/* What a controller leaves for a successor besides its news, and how the successor takes over. */
#include "runtime/controller/controller.h"

#include "runtime/resumption.h"

#include <unistd.h>

#define GROUP "run"

struct Resumption {
    Diary *diary; /* until a controller takes it */
    RuntimeOptions options;
    char *folder;
};

static void set_text(GKeyFile *heading, const char *name, const char *text)
{
    if (text)
        g_key_file_set_string(heading, GROUP, name, text);
}

static void set_list(GKeyFile *heading, const char *name, const char *const *list)
{
    if (list)
        g_key_file_set_string_list(heading, GROUP, name, list, g_strv_length((char **)list));
}

gboolean resume_open_diary(Controller *controller, GError **error)
{
    const RuntimeOptions *options = controller->options;

    if (options->resumption) {
        controller->diary = g_steal_pointer(&options->resumption->diary);
        return TRUE;
    }
    if (!options->journal)
        return TRUE;

    g_autoptr(GKeyFile) heading = g_key_file_new();
    g_autofree char *here = g_get_current_dir();
    set_text(heading, "version", SPYHOP_VERSION);
    set_text(heading, "current-folder", here);
    set_text(heading, "work-folder", controller->plan->folder);
    set_text(heading, "private-folder", controller->scratch->path);
    set_text(heading, "listen", controller->remote_endpoint ? options->listen : NULL);
    set_text(heading, "key", options->key_file);
    set_list(heading, "await", options->awaited);
    set_list(heading, "slurm-options", options->slurm_options);
    g_key_file_set_boolean(heading, GROUP, "slurm", options->on_slurm);
    g_key_file_set_boolean(heading, GROUP, "ports", controller->remote_socket != NULL);
    g_key_file_set_double(heading, GROUP, "speed", options->speed);
    g_key_file_set_int64(heading, GROUP, "wait-ns", options->patience_ns);
    g_key_file_set_int64(heading, GROUP, "grace-ns", options->grace_ns);
    controller->diary = diary_create(options->journal, heading, error);
    return controller->diary != NULL;
}

static char *text_of(const Resumption *resumption, const char *name)
{
    return g_key_file_get_string(diary_heading(resumption->diary), GROUP, name, NULL);
}

static const char *const *list_of(const Resumption *resumption, const char *name)
{
    return (const char *const *)g_key_file_get_string_list(diary_heading(resumption->diary), GROUP,
                                                           name, NULL, NULL);
}

static gboolean check_heading(const Resumption *resumption, GError **error)
{
    const char *path = diary_path(resumption->diary);
    g_autofree char *version = text_of(resumption, "version");
    g_autofree char *private_folder = text_of(resumption, "private-folder");
    g_autofree char *here = text_of(resumption, "current-folder");

    if (g_strcmp0(version, SPYHOP_VERSION) != 0)
        return spyhop_bad_input(error,
                                "%s: Spyhop %s began this run, and its agents take orders from no "
                                "other; resume with that version",
                                path, version ? version : "?");
    if (!private_folder || !resumption->folder || !here || !(resumption->options.speed > 0) ||
        !g_file_test(private_folder, G_FILE_TEST_IS_DIR))
        return spyhop_bad_input(error,
                                "%s: the run's grace period is over, or it began on another "
                                "machine; start it again, with a longer --grace",
                                path);
    if (chdir(here) != 0)
        return spyhop_bad_input(error, "%s: the run began in this folder: %s; bring it back", here,
                                g_strerror(errno));
    return TRUE;
}

Resumption *resumption_open(const char *journal, GError **error)
{
    Diary *diary = diary_open(journal, error);

    if (!diary)
        return NULL;

    GKeyFile *heading = diary_heading(diary);
    g_autoptr(Resumption) resumption = g_new0(Resumption, 1);
    resumption->diary = diary;
    resumption->folder = text_of(resumption, "work-folder");
    resumption->options = (RuntimeOptions){
        .speed = g_key_file_get_double(heading, GROUP, "speed", NULL),
        .on_slurm = g_key_file_get_boolean(heading, GROUP, "slurm", NULL),
        .slurm_options = list_of(resumption, "slurm-options"),
        .listen = text_of(resumption, "listen"),
        .key_file = text_of(resumption, "key"),
        .awaited = list_of(resumption, "await"),
        .patience_ns = g_key_file_get_int64(heading, GROUP, "wait-ns", NULL),
        .grace_ns = g_key_file_get_int64(heading, GROUP, "grace-ns", NULL),
        .resumption = resumption,
    };
    return check_heading(resumption, error) ? g_steal_pointer(&resumption) : NULL;
}

void resumption_free(Resumption *resumption)
{
    if (resumption->diary)
        diary_close(resumption->diary, FALSE);
    g_strfreev((char **)resumption->options.slurm_options);
    g_strfreev((char **)resumption->options.awaited);
    g_free((char *)resumption->options.listen);
    g_free((char *)resumption->options.key_file);
    g_free(resumption->folder);
    g_free(resumption);
}

RuntimeOptions resumption_options(const Resumption *resumption)
{
    return resumption->options;
}

const char *resumption_folder(const Resumption *resumption)
{
    return resumption->folder;
}

/* A local socket can be taken from a process that is frozen, but a port cannot. */
gboolean resumption_take_over(Resumption *resumption, const char *results, GError **error)
{
    ProcessId predecessor = diary_owner(resumption->diary);

    if (!diary_take_over(resumption->diary, results, error))
        return FALSE;
    if (predecessor.pid != getpid() &&
        g_key_file_get_boolean(diary_heading(resumption->diary), GROUP, "ports", NULL))
        process_kill(predecessor);
    return TRUE;
}

Scratch *resume_open_scratch(const Controller *controller, GError **error)
{
    const RuntimeOptions *options = controller->options;
    g_autofree char *path =
        options->resumption ? text_of(options->resumption, "private-folder") : NULL;

    if (!options->journal && !path)
        return scratch_new("run", error);
    return scratch_new_lasting("run", path, options->grace_ns, error);
}

char *resume_recall(const Controller *controller, const char *name)
{
    g_autofree char *path = g_build_filename(controller->scratch->path, name, NULL);
    char *text = NULL;

    if (controller->options->resumption)
        g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

gboolean resume_remember(const Controller *controller, const char *name, const char *text,
                         GError **error)
{
    g_autofree char *path = g_build_filename(controller->scratch->path, name, NULL);

    return !controller->options->journal ||
           g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
}

Keyring *resume_keys(const Controller *controller, const char *name, GError **error)
{
    g_autofree char *earlier = resume_recall(controller, name);
    g_autoptr(Keyring) keys = earlier ? keyring_parse(earlier, name, error) : keyring_new();
    g_autofree char *text = keys ? keyring_format(keys) : NULL;

    return keys && resume_remember(controller, name, text, error) ? g_steal_pointer(&keys) : NULL;
}

void resume_reconcile(Controller *controller, uint32_t generation)
{
    controller->resumed_real_ns = controller_real_ns(controller);
    controller_warn(controller, "controller_resumed", FALSE,
                    "The controller has resumed as generation %u, with %u PEs to adopt.",
                    generation, g_hash_table_size(controller->incarnations));
    rejoin_expect(controller);
    policies_strike(controller, NULL, 0);
    externals_reconcile(controller);
}
