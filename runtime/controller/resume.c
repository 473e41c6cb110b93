/* Opens a controller's journal, and takes a run over from the controller that wrote one. */
#include "runtime/controller/resume.h"

#include "runtime/controller/async_recorder.h"
#include "runtime/resumption.h"

#include <sys/stat.h>
#include <unistd.h>

#define GROUP "run"

struct Resumption {
    Journal *journal; /* until a controller takes it */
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

static char *boot_id(void)
{
    char *id = NULL;

    g_file_get_contents("/proc/sys/kernel/random/boot_id", &id, NULL, NULL);
    return id;
}

/* By the calendar, when the real clock was 0. */
static int64_t boot_ns(void)
{
    return clock_read_ns(CLOCK_REALTIME) - clock_real_ns();
}

static Journal *create_journal(const Controller *controller, GError **error)
{
    const RuntimeOptions *options = controller->options;
    g_autoptr(GKeyFile) heading = g_key_file_new();
    g_autofree char *here = g_get_current_dir();
    g_autofree char *boot = boot_id();

    set_text(heading, "boot", boot);
    g_key_file_set_int64(heading, GROUP, "boot-ns", boot_ns());
    set_text(heading, "site", options->site_name);
    set_text(heading, "peers", options->peers_file);
    set_text(heading, "from-checkpoint", options->from_checkpoint);
    set_text(heading, "version", SPYHOP_VERSION);
    set_text(heading, "current-folder", here);
    set_text(heading, "work-folder", controller->plan->folder);
    set_text(heading, "private-folder", controller->endpoints.scratch->path);
    set_text(heading, "listen", controller->endpoints.remote ? options->listen : NULL);
    set_text(heading, "key", options->key_file);
    set_list(heading, "await", options->awaited);
    set_list(heading, "slurm-options", options->slurm_options);
    g_key_file_set_boolean(heading, GROUP, "slurm", options->on_slurm);
    g_key_file_set_boolean(heading, GROUP, "ports",
                           controller->endpoints.remote || options->site_name);
    g_key_file_set_double(heading, GROUP, "speed", options->speed);
    g_key_file_set_int64(heading, GROUP, "wait-ns", options->patience_ns);
    g_key_file_set_int64(heading, GROUP, "grace-ns", options->grace_ns);
    return journal_create(options->journal, heading, error);
}

static char *text_of(const Resumption *resumption, const char *name)
{
    return g_key_file_get_string(journal_heading(resumption->journal), GROUP, name, NULL);
}

static const char *const *list_of(const Resumption *resumption, const char *name)
{
    return (const char *const *)g_key_file_get_string_list(journal_heading(resumption->journal),
                                                           GROUP, name, NULL, NULL);
}

static gboolean check_heading(const Resumption *resumption, GError **error)
{
    const char *path = journal_path(resumption->journal);
    g_autofree char *version = text_of(resumption, "version");
    g_autofree char *private_folder = text_of(resumption, "private-folder");
    g_autofree char *here = text_of(resumption, "current-folder");

    if (g_strcmp0(version, SPYHOP_VERSION) != 0)
        return spyhop_bad_input(error,
                                "%s: Spyhop %s began this run, and its agents take orders from no "
                                "other; resume with that version",
                                path, version ? version : "?");
    if (!journal_check_format(resumption->journal, error))
        return FALSE;
    if (!private_folder || !resumption->folder || !here || !(resumption->options.speed > 0) ||
        !(resumption->options.site_name || g_file_test(private_folder, G_FILE_TEST_IS_DIR)))
        return spyhop_bad_input(error,
                                "%s: the run's grace period is over, or it began on another "
                                "machine; start it again, with a longer --grace",
                                path);
    if (chdir(here) != 0)
        return spyhop_bad_input(error, "%s: the run began in this folder: %s; bring it back", here,
                                g_strerror(errno));
    return TRUE;
}

Resumption *resumption_open(const char *path, GError **error)
{
    Journal *journal = journal_open(path, error);

    if (!journal)
        return NULL;

    GKeyFile *heading = journal_heading(journal);
    g_autoptr(Resumption) resumption = g_new0(Resumption, 1);
    resumption->journal = journal;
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
        .from_checkpoint = text_of(resumption, "from-checkpoint"),
        .site_name = text_of(resumption, "site"),
        .peers_file = text_of(resumption, "peers"),
    };
    return check_heading(resumption, error) ? g_steal_pointer(&resumption) : NULL;
}

void resumption_free(Resumption *resumption)
{
    if (resumption->journal)
        journal_close(resumption->journal, FALSE);
    g_strfreev((char **)resumption->options.slurm_options);
    g_strfreev((char **)resumption->options.awaited);
    g_free((char *)resumption->options.listen);
    g_free((char *)resumption->options.key_file);
    g_free((char *)resumption->options.from_checkpoint);
    g_free((char *)resumption->options.site_name);
    g_free((char *)resumption->options.peers_file);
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

/* A site may come back when its private folder has gone, and after its machine has booted. */
static gboolean restore_surroundings(const Resumption *resumption, GError **error)
{
    g_autofree char *folder = text_of(resumption, "private-folder");
    g_autofree char *earlier_boot = text_of(resumption, "boot");
    g_autofree char *boot = boot_id();
    struct stat status;

    if (g_strcmp0(boot, earlier_boot) != 0)
        clock_shift_ns = boot_ns() - g_key_file_get_int64(journal_heading(resumption->journal),
                                                          GROUP, "boot-ns", NULL);
    if (mkdir(folder, 0700) == 0)
        journal_kill_children(resumption->journal);
    else if (lstat(folder, &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return spyhop_bad_input(error,
                                "%s: the run had this folder, and cannot have it again; remove "
                                "what is there",
                                folder);
    return TRUE;
}

/* A local socket can be taken from a process that is frozen, but a port cannot. */
gboolean resumption_take_over(Resumption *resumption, const char *results, GError **error)
{
    ProcessId predecessor = journal_owner(resumption->journal);

    if (!journal_take_over(resumption->journal, results, error))
        return FALSE;
    if (predecessor.pid != getpid() &&
        g_key_file_get_boolean(journal_heading(resumption->journal), GROUP, "ports", NULL))
        process_kill(predecessor);
    return restore_surroundings(resumption, error);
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

char *resume_load(const Controller *controller, const char *name)
{
    g_autofree char *path = g_build_filename(controller->endpoints.scratch->path, name, NULL);
    char *text = NULL;

    if (controller->options->resumption)
        g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

gboolean resume_save(const Controller *controller, const char *name, const char *text,
                     GError **error)
{
    g_autofree char *path = g_build_filename(controller->endpoints.scratch->path, name, NULL);

    return !controller->options->journal ||
           g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
}

Keyring *resume_keys(const Controller *controller, const char *name, GError **error)
{
    g_autofree char *earlier = resume_load(controller, name);
    g_autoptr(Keyring) keys = earlier ? keyring_parse(earlier, name, error) : keyring_new();
    g_autofree char *text = keys ? keyring_format(keys) : NULL;

    return keys && resume_save(controller, name, text, error) ? g_steal_pointer(&keys) : NULL;
}

static void replay_outcome(void *controller, uint32_t number, GBytes *packed)
{
    OrcaNotice *outcome = orca_unpack(&orca_notice_shape, packed);

    if (outcome)
        loop_replay_outcome(&((Controller *)controller)->loop, number, outcome);
    orca_unpacked_free(outcome);
}

static void resume(void *data, uint32_t generation)
{
    Controller *controller = data;

    controller_warn(controller, "controller_resumed", FALSE,
                    "The controller has resumed as generation %u, with %u PEs to adopt.",
                    generation, g_hash_table_size(controller->incarnations));
    rejoin_expect(controller);
    federated_resume(controller->federated);
    loop_kill_policies(&controller->loop, controller->number, NULL, 0);
    loop_interrupt_externals(&controller->loop, controller->number);
    loop_resume_externals(&controller->loop, controller->number);
}

static uint64_t check(void *data)
{
    const Controller *controller = data;

    return (uint64_t)controller->clock.site_ns ^ controller->loop.task_count << 40;
}

static gboolean keeps_waiting(void *data)
{
    const Controller *controller = data;

    return controller->plan->progress(controller->plan, controller_now_ns(controller), NULL);
}

static void crash(void *data)
{
    Controller *controller = data;

    loop_kill_commands(&controller->loop);
    controller->options->restart(controller->options->restart_data);
}

/* A successor records the same as this controller has, and only that. */
static void committed(void *controller, gboolean last)
{
    async_recorder_hold(((Controller *)controller)->plan, !last);
}

gboolean resume_begin(Controller *controller, GError **error)
{
    static const WalHooks hooks = {replay_outcome, resume, check, keeps_waiting, crash, committed};
    Resumption *resumption = controller->options->resumption;

    if (!resumption && !controller->options->journal)
        return TRUE;

    Journal *journal =
        resumption ? g_steal_pointer(&resumption->journal) : create_journal(controller, error);
    if (journal)
        wal_begin(controller->wal, journal, &hooks, controller);
    return journal != NULL;
}
