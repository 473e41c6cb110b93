/* Starts a policy's process with a socket as descriptor 3, and ends it with the policy. */
#include "plugins/policy_process.h"

#include <errno.h>
#include <gio/gio.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/each.h"
#include "base/error.h"
#include "base/process.h"
#include "plugins/crash_trap.h"
#include "plugins/plugins.h"
#include "plugins/remote/remote.h"

enum {
    POLICY_SOCKET = 3,
    GOODBYE_MS = 2000,
};

typedef struct {
    GSubprocess *process;
    Remote *remote;
    int socket;
} Child;

static gboolean allows_debuggers;

void policy_allow_debuggers(void)
{
    allows_debuggers = TRUE;
}

static GSubprocessLauncher *new_launcher(void)
{
    return g_subprocess_launcher_new(allows_debuggers ? G_SUBPROCESS_FLAGS_STDIN_INHERIT
                                                      : G_SUBPROCESS_FLAGS_NONE);
}

/* It may still have files to save, so it gets a moment to go by itself. */
static void end_child(void *data)
{
    Child *child = data;

    shutdown(child->socket, SHUT_WR);
    if (poll(&(struct pollfd){child->socket, POLLRDHUP, 0}, 1, GOODBYE_MS) <= 0)
        g_subprocess_force_exit(child->process);
    remote_free(child->remote);
    g_subprocess_wait(child->process, NULL, NULL);
    g_object_unref(child->process);
    g_free(child);
}

static gboolean start(Policy *policy, const char *path, GSubprocessLauncher *launcher,
                      const char *const *argv, GError **error)
{
    g_autoptr(GError) problem = NULL;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return spyhop_run_broke(error, "%s: cannot make a socket: %s", path, g_strerror(errno));
    g_subprocess_launcher_take_fd(launcher, ends[1], POLICY_SOCKET);
    g_subprocess_launcher_set_child_setup(launcher, die_with_parent, NULL, NULL);

    GSubprocess *process = g_subprocess_launcher_spawnv(launcher, argv, &problem);
    g_subprocess_launcher_close(launcher);
    if (process == NULL) {
        close(ends[0]);
        return spyhop_bad_input(error, "%s: %s; install it, or name a Python in SPYHOP_PYTHON",
                                path, problem->message);
    }

    Child child = {process, remote_new(ends[0]), ends[0]};
    policy->data = g_memdup2(&child, sizeof child);
    policy->free_data = end_child;
    if (!remote_greet(child.remote, &policy->table, &problem))
        return spyhop_bad_input(error, "%s: %s", path, problem->message);
    if (allows_debuggers)
        remote_set_debug_hook(child.remote, crash_trap_lift_limits);
    policy->interpreter = remote_interpreter(child.remote);
    FOR_EACH (const char, module, remote_modules(child.remote))
        g_ptr_array_add(policy->files, g_strdup(module));
    policy->module_count = remote_modules(child.remote)->len;
    return TRUE;
}

gboolean policy_load_python(Policy *policy, const char *path, GError **error)
{
    g_autoptr(GSubprocessLauncher) launcher = new_launcher();
    g_autofree char *module = plugins_data_path("python");
    g_autofree char *search = g_strjoin(":", module, g_getenv("PYTHONPATH"), NULL);
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    const char *python = g_getenv("SPYHOP_PYTHON");
    const char *argv[] = {
        python != NULL ? python : "python3", "-u", "-m", "spyhop", absolute, NULL};

    g_subprocess_launcher_setenv(launcher, "PYTHONPATH", search, TRUE);
    /* Otherwise the order of a set of names, and so the run, would change from run to run. */
    g_subprocess_launcher_setenv(launcher, "PYTHONHASHSEED", "0", FALSE);
    /* One that was left in must not stop a real job's policy. */
    if (!allows_debuggers)
        g_subprocess_launcher_setenv(launcher, "PYTHONBREAKPOINT", "0", FALSE);
    return start(policy, path, launcher, argv, error);
}

gboolean policy_load_program(Policy *policy, const char *path, GError **error)
{
    g_autoptr(GSubprocessLauncher) launcher = new_launcher();
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);

    return start(policy, path, launcher, (const char *[]){absolute, NULL}, error);
}
