/* Makes a private folder, and leaves a shell waiting to remove it. */
#include "runtime/process/scratch.h"

#include "base/error.h"
#include "base/quantity.h"

#include <glib-unix.h>
#include <sys/wait.h>

#define MAX_ROOT_LENGTH 48

/* The read ends when the owner does. A folder that lasts is left to any new owner that comes within
 * $2 seconds. A process that is dying with the owner may still add a file. */
#define CLEANER                                                                                    \
    "trap '' HUP INT TERM; read -r _; left=$2;"                                                    \
    "while [ \"$left\" -ge 0 ]; do"                                                                \
    " read -r owner <\"$1/owner\" || break; [ \"$owner\" = \"$3\" ] || exit;"                      \
    " [ \"$left\" = 0 ] || sleep 1; left=$((left - 1)); done;"                                     \
    "rm -rf -- \"$1\" || { sleep 1; rm -rf -- \"$1\"; }"

const char *scratch_root(void)
{
    const char *root = g_get_tmp_dir();

    return g_path_is_absolute(root) && strlen(root) <= MAX_ROOT_LENGTH ? root : "/tmp";
}

static void leave_process_group(void *data G_GNUC_UNUSED)
{
    setpgid(0, 0);
}

static char *make_folder(const char *role, GError **error)
{
    g_autofree char *path =
        g_strdup_printf("%s/spyhop-%s-%d-XXXXXX", scratch_root(), role, getpid());

    if (g_mkdtemp(path))
        return g_steal_pointer(&path);
    spyhop_run_broke(error, "%s: %s; set TMPDIR to a folder that you can write to", path,
                     g_strerror(errno));
    return NULL;
}

static Scratch *start_cleaner(const char *path, const char *seconds, const char *owner,
                              GError **error)
{
    const char *argv[] = {"/bin/sh", "-c", CLEANER, "cleaner", path, seconds, owner, NULL};
    GSpawnFlags flags = G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL |
                        G_SPAWN_STDERR_TO_DEV_NULL | G_SPAWN_CLOEXEC_PIPES;
    Scratch scratch = {.lasting = owner != NULL};

    if (!g_spawn_async_with_pipes("/", (char **)argv, NULL, flags, leave_process_group, NULL,
                                  &scratch.cleaner, &scratch.cleaner_pipe, NULL, NULL, NULL)) {
        rmdir(path);
        spyhop_run_broke(error, "cannot start /bin/sh; check the limit on processes");
        return NULL;
    }
    scratch.path = g_strdup(path);
    return g_memdup2(&scratch, sizeof scratch);
}

Scratch *scratch_new(const char *role, GError **error)
{
    g_autofree char *path = make_folder(role, error);

    return path ? start_cleaner(path, "-1", NULL, error) : NULL;
}

/* A process that has replaced its own program is a new owner too, hence the time. */
Scratch *scratch_new_lasting(const char *role, const char *path, int64_t grace_ns, GError **error)
{
    g_autofree char *folder = path ? g_strdup(path) : make_folder(role, error);
    g_autofree char *file = folder ? g_build_filename(folder, "owner", NULL) : NULL;
    g_autofree char *owner =
        g_strdup_printf("%d-%" G_GINT64_FORMAT, getpid(), g_get_monotonic_time());
    g_autofree char *line = g_strconcat(owner, "\n", NULL);
    g_autofree char *seconds =
        g_strdup_printf("%" G_GINT64_FORMAT, (grace_ns + NS_PER_S - 1) / NS_PER_S);

    if (!folder ||
        !g_file_set_contents_full(file, line, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, error))
        return NULL;
    return start_cleaner(folder, seconds, owner, error);
}

GPid scratch_owner(const char *path)
{
    g_autofree char *file = g_build_filename(path, "owner", NULL);
    g_autofree char *text = NULL;

    return g_file_get_contents(file, &text, NULL, NULL) ? (GPid)g_ascii_strtoll(text, NULL, 10) : 0;
}

void scratch_free(Scratch *scratch)
{
    if (!scratch)
        return;
    if (scratch->lasting) {
        g_autofree char *file = g_build_filename(scratch->path, "owner", NULL);

        unlink(file);
    }
    close(scratch->cleaner_pipe);
    while (waitpid(scratch->cleaner, NULL, 0) < 0 && errno == EINTR)
        continue;
    g_free(scratch->path);
    g_free(scratch);
}
