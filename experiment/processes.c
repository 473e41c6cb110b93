/* Keeps a number of child processes busy until a batch is done. */
#include "experiment/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>

#include "base/owned.h"
#include "base/process.h"
#include "experiment/launch.h"

#define MAX_BYTES 2000 /* of a failed process's messages */

typedef struct {
    GPid pid; /* 0 while it is free */
    guint index;
} Worker;

static void clear_process(void *process)
{
    g_strfreev(((Process *)process)->argv);
    g_free(((Process *)process)->log);
}

GArray *processes_new(void)
{
    return ARRAY_OF(Process, clear_process);
}

static gboolean start(const ProcessBatch *batch, Worker *worker, guint index, GError **error)
{
    const Process *process = &g_array_index(batch->processes, Process, index);
    int log = open(process->log, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);

    if (log < 0)
        return spyhop_run_broke(error, "%s: %s; make room on its disk", process->log,
                                g_strerror(errno));

    gboolean started = g_spawn_async_with_fds(
        NULL, process->argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL,
        die_with_parent, NULL, &worker->pid, -1, -1, log, error);
    close(log);
    worker->index = index;
    return started;
}

/* Frees the next worker that ends, and gives its index. -1 if a signal came first. */
static gint64 wait_for_one(Worker *workers, guint count, int *exit_status)
{
    int status = 0;
    pid_t pid = wait(&status);

    *exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status);
    for (guint i = 0; pid > 0 && i < count; i++) {
        if (workers[i].pid == pid) {
            workers[i].pid = 0;
            return workers[i].index;
        }
    }
    return -1;
}

static gboolean keep_busy(const ProcessBatch *batch, Worker *workers, guint count, GError **error)
{
    gint64 ended = -1;
    int exit_status = 0;

    for (guint next = 0; !launch_interrupted;) {
        guint busy = 0;

        if (batch->deadline_us != 0 && g_get_monotonic_time() > batch->deadline_us)
            next = batch->processes->len;
        for (Worker *worker = workers; worker < workers + count; worker++) {
            if (worker->pid == 0 && next < batch->processes->len &&
                !start(batch, worker, next++, error))
                return FALSE;
            busy += worker->pid != 0;
        }

        if (ended >= 0 && !batch->ended(batch->data, (guint)ended, exit_status, error))
            return FALSE;
        if (busy == 0)
            break;
        ended = wait_for_one(workers, count, &exit_status);
    }
    return TRUE;
}

gboolean processes_run(const ProcessBatch *batch, GError **error)
{
    guint count = batch->jobs != 0 ? batch->jobs : g_get_num_processors();
    g_autofree Worker *workers = g_new0(Worker, count);
    gboolean whole = keep_busy(batch, workers, count, error);

    for (Worker *worker = workers; worker < workers + count; worker++) {
        if (worker->pid != 0 && kill(worker->pid, SIGKILL) == 0)
            waitpid(worker->pid, NULL, 0);
    }
    return whole;
}

char *process_describe_failure(const char *log_path, int exit_status)
{
    g_autofree char *log = NULL;
    gsize size = 0;

    if (exit_status > SIGNALLED)
        return g_strdup_printf("its process was ended by a signal: %s",
                               g_strsignal(exit_status - SIGNALLED));
    if (!g_file_get_contents(log_path, &log, &size, NULL) || size == 0)
        return g_strdup_printf("its process ended with status %d", exit_status);
    return g_strchomp(g_utf8_make_valid(log + size - MIN(size, MAX_BYTES), -1));
}
