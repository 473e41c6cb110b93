/* Runs a round's tasks on this machine, a set number at a time. */
#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>

#include "base/process.h"
#include "experiment/sweep/sweep.h"

typedef struct {
    GPid pid; /* 0 while it is free */
    const Task *task;
} Worker;

static gboolean start(const Sweep *sweep, Worker *worker, const Task *task, GError **error)
{
    g_autofree char *path = task_file(sweep, task, "log");
    int log = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);

    if (log < 0)
        return spyhop_run_broke(error, "%s: %s; make room on its disk", path, g_strerror(errno));

    gboolean started = g_spawn_async_with_fds(
        NULL, task->argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL,
        die_with_parent, NULL, &worker->pid, -1, -1, log, error);
    close(log);
    worker->task = task;
    return started;
}

/* Frees the next worker that ends, and gives its task. NULL if a signal came first. */
static const Task *wait_for_one(Worker *workers, guint count, int *exit_status)
{
    int status = 0;
    pid_t pid = wait(&status);

    *exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status);
    for (guint i = 0; pid > 0 && i < count; i++) {
        if (workers[i].pid == pid) {
            workers[i].pid = 0;
            return workers[i].task;
        }
    }
    return NULL;
}

static gboolean keep_busy(Round *round, Worker *workers, guint count, GError **error)
{
    const Task *ended = NULL;
    int exit_status = 0;

    for (guint next = 0; round_should_continue(round, error);) {
        guint busy = 0;
        for (Worker *worker = workers; worker < workers + count; worker++) {
            if (worker->pid == 0 && next < round->tasks->len &&
                !start(round->sweep, worker, &g_array_index(round->tasks, Task, next++), error))
                return FALSE;
            busy += worker->pid != 0;
        }

        if (ended != NULL && !round_collect(round, ended, exit_status, error))
            return FALSE;
        if (busy == 0)
            return TRUE;
        ended = wait_for_one(workers, count, &exit_status);
    }
    return FALSE;
}

gboolean round_run_here(Round *round, GError **error)
{
    guint count = round->sweep->jobs != 0 ? round->sweep->jobs : g_get_num_processors();
    g_autofree Worker *workers = g_new0(Worker, count);
    gboolean whole = keep_busy(round, workers, count, error);

    for (Worker *worker = workers; worker < workers + count; worker++) {
        if (worker->pid != 0 && kill(worker->pid, SIGKILL) == 0)
            waitpid(worker->pid, NULL, 0);
    }
    return whole;
}
