/* Makes a private folder, and leaves a shell waiting to remove it. */
#include "runtime/process/scratch.h"

#include "base/error.h"

#include <glib-unix.h>
#include <sys/wait.h>

#define LONGEST_ROOT 48

/* The read ends when the owner does. A process that is dying with it may still add a file. */
#define JANITOR                                                                                    \
    "trap '' HUP INT TERM; read -r _; rm -rf -- \"$1\" || { sleep 1; rm -rf -- \"$1\"; }"

const char *scratch_root(void)
{
    const char *root = g_get_tmp_dir();

    return g_path_is_absolute(root) && strlen(root) <= LONGEST_ROOT ? root : "/tmp";
}

static void leave_process_group(void *data G_GNUC_UNUSED)
{
    setpgid(0, 0);
}

Scratch *scratch_new(const char *role, GError **error)
{
    g_autofree char *path =
        g_strdup_printf("%s/spyhop-%s-%d-XXXXXX", scratch_root(), role, getpid());
    const char *argv[] = {"/bin/sh", "-c", JANITOR, "janitor", path, NULL};
    GSpawnFlags flags = G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL |
                        G_SPAWN_STDERR_TO_DEV_NULL | G_SPAWN_CLOEXEC_PIPES;
    Scratch scratch = {0};

    if (!g_mkdtemp(path)) {
        spyhop_run_broke(error, "%s: %s; set TMPDIR to a folder that you can write to", path,
                         g_strerror(errno));
        return NULL;
    }
    if (!g_spawn_async_with_pipes("/", (char **)argv, NULL, flags, leave_process_group, NULL,
                                  &scratch.janitor, &scratch.leash, NULL, NULL, NULL)) {
        rmdir(path);
        spyhop_run_broke(error, "cannot start /bin/sh; check the limit on processes");
        return NULL;
    }
    scratch.path = g_steal_pointer(&path);
    return g_memdup2(&scratch, sizeof scratch);
}

void scratch_free(Scratch *scratch)
{
    if (!scratch)
        return;
    close(scratch->leash);
    while (waitpid(scratch->janitor, NULL, 0) < 0 && errno == EINTR)
        continue;
    g_free(scratch->path);
    g_free(scratch);
}
