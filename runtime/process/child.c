/* Starts, watches and ends child processes. */
#include "runtime/process/child.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define ADOPTED_POLL_MS 20

struct Child {
    GPid pid;
    ChildEnded ended;
    void *data;
    int owed_signal;
    ProcessId adopted;
    guint watch; /* of one that is adopted, for which no SIGCHLD comes */
};

typedef struct {
    const ChildSpec *spec;
    pid_t parent;
} ChildSetup;

/* Children are reaped here and not by GLib, so a process id is never used after it is free. */
static GPtrArray *children;
static int alarm_pipe[2];

static void note_signal(int signal G_GNUC_UNUSED)
{
    int saved = errno;
    ssize_t written G_GNUC_UNUSED = write(alarm_pipe[1], "", 1);

    errno = saved;
}

void child_conclude(Child *child, int wait_status)
{
    child->pid = 0;
    child->ended(child->data, wait_status);
    g_free(child);
}

static gboolean reap_one(void)
{
    for (guint i = 0; i < children->len; i++) {
        Child *child = g_ptr_array_index(children, i);
        int status;

        if (waitpid(child->pid, &status, WNOHANG) != child->pid)
            continue;
        g_ptr_array_remove_index_fast(children, i);
        child_conclude(child, status);
        return TRUE;
    }
    return FALSE;
}

static gboolean reap(int descriptor, GIOCondition condition G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
    char signals[256];

    while (read(descriptor, signals, sizeof signals) > 0)
        continue;
    while (reap_one())
        continue;
    return G_SOURCE_CONTINUE;
}

static void watch_children(void)
{
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART | SA_NOCLDSTOP};

    children = g_ptr_array_new();
    ORCA_CHECK(pipe2(alarm_pipe, O_CLOEXEC | O_NONBLOCK) == 0);
    sigaction(SIGCHLD, &action, NULL);
    g_unix_fd_add(alarm_pipe[0], G_IO_IN, reap, NULL);
}

static void prepare_child(void *data)
{
    const ChildSetup *setup = data;
    const ChildSpec *spec = setup->spec;

    if (!spec->outlives)
        prctl(PR_SET_PDEATHSIG, spec->death_signal ? spec->death_signal : SIGKILL);
    if (getppid() != setup->parent)
        _exit(1);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    setpgid(0, 0);
    signal(SIGTTOU, SIG_IGN);
    if (spec->cpus)
        sched_setaffinity(0, sizeof *spec->cpus, spec->cpus);
}

static int pipe_with(const char *text)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    ORCA_CHECK(write(ends[1], text, strlen(text)) == (ssize_t)strlen(text));
    close(ends[1]);
    return ends[0];
}

Child *child_reserve(ChildEnded ended, void *data)
{
    Child *child = g_new0(Child, 1);

    child->ended = ended;
    child->data = data;
    return child;
}

gboolean child_launch(Child *child, const ChildSpec *spec, GError **error)
{
    ChildSetup setup = {spec, getpid()};
    g_autoptr(GError) cause = NULL;
    int input = pipe_with(spec->input ? spec->input : "");
    GPid pid;

    if (!children)
        watch_children();
    g_spawn_async_with_pipes_and_fds(
        NULL, spec->argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH, prepare_child,
        &setup, input, -1, -1, NULL, NULL, 0, &pid, NULL, NULL, NULL, &cause);
    close(input);
    if (cause)
        return spyhop_run_broke(error, "cannot start %s: %s", spec->argv[0], cause->message);
    child->pid = pid;
    g_ptr_array_add(children, child);
    child_signal(child, child->owed_signal);
    return TRUE;
}

Child *child_start(const ChildSpec *spec, GError **error)
{
    g_autofree Child *child = child_reserve(spec->ended, spec->data);

    return child_launch(child, spec, error) ? g_steal_pointer(&child) : NULL;
}

static gboolean watch_adopted(void *data)
{
    Child *child = data;

    if (process_is_alive(child->adopted))
        return G_SOURCE_CONTINUE;
    child_conclude(child, CHILD_STATUS_UNKNOWN);
    return G_SOURCE_REMOVE;
}

void child_adopt(Child *child, ProcessId process)
{
    child->pid = process.pid;
    child->adopted = process;
    child->watch = g_timeout_add(ADOPTED_POLL_MS, watch_adopted, child);
    child_signal(child, child->owed_signal);
}

GPid child_pid(const Child *child)
{
    return child->pid;
}

void child_signal(Child *child, int signal)
{
    if (!child || signal == 0)
        return;
    if (child->pid == 0)
        child->owed_signal = signal;
    else if (!child->watch || process_is_alive(child->adopted))
        kill(child->pid, signal);
}

void child_end(Child *child)
{
    if (!child)
        return;
    child_signal(child, SIGKILL);
    if (child->watch) {
        g_source_remove(child->watch);
        process_kill(child->adopted);
    } else if (child->pid > 0) {
        while (waitpid(child->pid, NULL, 0) < 0 && errno == EINTR)
            continue;
        g_ptr_array_remove_fast(children, child);
    }
    g_free(child);
}

const char *child_program(void)
{
    static char *path;

    if (!path)
        path = g_file_read_link("/proc/self/exe", NULL);
    ORCA_CHECK(path);
    return path;
}

const char *child_worker_program(void)
{
    static char *path;

    if (!path) {
        g_autofree char *folder = g_path_get_dirname(child_program());

        path = g_build_filename(folder, "spyhop-worker", NULL);
    }
    return path;
}

#define OUT_OF_FILES_STATUS (100 + EMFILE)

static gboolean ran_out_of_files(int wait_status)
{
    return wait_status != CHILD_STATUS_UNKNOWN && WIFEXITED(wait_status) &&
           WEXITSTATUS(wait_status) == OUT_OF_FILES_STATUS;
}

gboolean child_hit_limit(int wait_status)
{
    return ran_out_of_files(wait_status) ||
           (wait_status != CHILD_STATUS_UNKNOWN && WIFSIGNALED(wait_status) &&
            (WTERMSIG(wait_status) == SIGXFSZ || WTERMSIG(wait_status) == SIGXCPU));
}

void child_check_open_files(void)
{
    int spare = open("/", O_PATH | O_CLOEXEC);

    if (spare >= 0)
        close(spare);
    else if (errno == EMFILE)
        _exit(OUT_OF_FILES_STATUS);
}

static void before_abort(G_GNUC_UNUSED int number)
{
    if (errno == EMFILE)
        _exit(OUT_OF_FILES_STATUS);
    child_check_open_files();
}

void child_watch_open_files(void)
{
    sigaction(SIGABRT,
              &(struct sigaction){.sa_handler = before_abort, .sa_flags = (int)SA_RESETHAND}, NULL);
}

char *child_describe(int wait_status)
{
    if (ran_out_of_files(wait_status))
        return g_strdup("reached its limit on open files (ulimit -n)");
    if (wait_status == CHILD_STATUS_UNKNOWN)
        return g_strdup("has ended");
    if (WIFSIGNALED(wait_status))
        return g_strdup_printf("was killed by signal %d (%s)", WTERMSIG(wait_status),
                               g_strsignal(WTERMSIG(wait_status)));
    return g_strdup_printf("exited with status %d", WEXITSTATUS(wait_status));
}

void child_raise_limits(void)
{
    const rlim_t enough = 65536;
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < enough) {
        limit.rlim_cur = MIN(limit.rlim_max, enough);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}
