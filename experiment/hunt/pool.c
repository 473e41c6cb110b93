/* Keeps a hunt's workers busy, and replaces those that end. */
#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "experiment/hunt/hunt.h"
#include "runtime/process/child.h"
#include "runtime/process/scratch.h"

#define POLL_MS 100

typedef struct {
    GPid pid; /* 0 while there is no process */
    int scenarios;
    int replies;
    char *log;
    gboolean busy;
    guint index;
    gint64 began_us;
} Worker;

struct WorkerPool {
    Scratch *scratch;
    const Hunt *hunt;
    guint size;
    Worker workers[];
};

WorkerPool *pool_new(const Hunt *hunt, GError **error)
{
    guint size = hunt->jobs;
    Scratch *scratch = scratch_new("hunt", error);

    if (scratch == NULL)
        return NULL;

    WorkerPool *pool = g_malloc0(sizeof *pool + size * sizeof(Worker));
    *pool = (WorkerPool){scratch, hunt, size};
    for (guint i = 0; i < size; i++)
        pool->workers[i].log = g_strdup_printf("%s/%u.log", scratch->path, i);
    launch_catch_signal(SIGINT, SA_RESETHAND);
    launch_catch_signal(SIGTERM, SA_RESETHAND);
    signal(SIGPIPE, SIG_IGN);
    return pool;
}

/* Gives its wait status. One that has closed its pipe is dead already, or about to be. */
static int stop_worker(Worker *worker, gboolean by_force)
{
    int status = 0;

    if (worker->pid == 0)
        return 0;
    if (by_force)
        kill(worker->pid, SIGKILL);
    close(worker->scenarios);
    close(worker->replies);
    while (waitpid(worker->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    worker->pid = 0;
    worker->busy = FALSE;
    return status;
}

void pool_free(WorkerPool *pool)
{
    if (pool == NULL)
        return;
    for (Worker *worker = pool->workers; worker < pool->workers + pool->size; worker++) {
        stop_worker(worker, worker->busy);
        g_free(worker->log);
    }
    scratch_free(pool->scratch);
    g_free(pool);
}

/* A Ctrl-C that reached a trial would look like a run that broke. */
static void detach(G_GNUC_UNUSED void *data)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0);
    signal(SIGPIPE, SIG_DFL);
}

static gboolean start(const WorkerPool *pool, Worker *worker, GError **error)
{
    const Hunt *hunt = pool->hunt;
    const char *argv[] = {hunt->program,      HUNT_WORKER,       "--",
                          hunt->launch->path, hunt->world->name, NULL};
    g_auto(GStrv) environment =
        g_environ_setenv(g_get_environ(), "TMPDIR", pool->scratch->path, TRUE);
    int log = open(worker->log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

    if (log < 0)
        return spyhop_run_broke(error, "%s: %s; set TMPDIR to a folder with room", worker->log,
                                g_strerror(errno));

    gboolean started = g_spawn_async_with_pipes_and_fds(
        NULL, argv, (const char *const *)environment,
        G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CLOEXEC_PIPES, detach, NULL, -1, -1, log, NULL, NULL, 0,
        &worker->pid, &worker->scenarios, &worker->replies, NULL, error);
    close(log);
    return started;
}

static gboolean assign(const WorkerPool *pool, Worker *worker, const TrialBatch *batch, guint index,
                       GError **error)
{
    g_autofree char *xml = batch->scenario(batch->data, index);

    if (worker->pid == 0 && !start(pool, worker, error))
        return FALSE;
    if (truncate(worker->log, 0) != 0)
        return spyhop_run_broke(error, "%s: %s; leave it while the hunt runs", worker->log,
                                g_strerror(errno));

    /* If this fails, so will the reading, which tells how the process ended. */
    frame_put(worker->scenarios, xml, strlen(xml));
    worker->busy = TRUE;
    worker->index = index;
    worker->began_us = g_get_monotonic_time();
    return TRUE;
}

/* Only something outside, such as a lack of memory, ends a run with SIGKILL. */
static Outcome *outcome_of_death(Worker *worker)
{
    int status = stop_worker(worker, FALSE);
    g_autofree char *how = child_describe(status);
    g_autofree char *log = NULL;
    Outcome *outcome = outcome_new();

    if (!g_file_get_contents(worker->log, &log, NULL, NULL))
        log = g_strdup("");

    const char *line = strrchr(g_strchomp(log), '\n');
    g_autofree char *message = g_strdup_printf("the simulator %s%s%s", how, *log ? ": " : "",
                                               line != NULL ? line + 1 : log);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
        outcome->inconclusive_reason = g_utf8_make_valid(message, -1);
    else
        outcome_add_failure(outcome, FAILURE_BROKE, message);
    return outcome;
}

static Outcome *read_outcome(Worker *worker)
{
    g_autoptr(GBytes) frame = frame_take(worker->replies);

    if (frame == NULL)
        return outcome_of_death(worker);

    Outcome *outcome = outcome_decode(frame);
    worker->busy = FALSE;
    if (outcome->failures->len > 0 &&
        g_array_index(outcome->failures, Failure, 0).expectation == FAILURE_BROKE)
        stop_worker(worker, TRUE);
    return outcome;
}

/* NULL while it is still at work. */
static Outcome *check_on(Worker *worker, const GPollFD *watch, gint64 timeout_us)
{
    if (!worker->busy)
        return NULL;
    if (watch->revents != 0)
        return read_outcome(worker);
    if (g_get_monotonic_time() - worker->began_us < timeout_us)
        return NULL;

    Outcome *outcome = outcome_new();
    stop_worker(worker, TRUE);
    outcome->inconclusive_reason =
        g_strdup_printf("it took over %.0f s", (double)timeout_us / G_USEC_PER_SEC);
    return outcome;
}

gboolean pool_run(WorkerPool *pool, const TrialBatch *batch, GError **error)
{
    g_autofree GPollFD *watches = g_new(GPollFD, pool->size);
    guint next = 0;
    gboolean ok = TRUE;

    while (ok && !launch_interrupted && g_get_monotonic_time() < batch->deadline_us) {
        guint busy = 0;

        for (guint i = 0; i < pool->size; i++) {
            Worker *worker = &pool->workers[i];

            if (ok && !worker->busy && next < batch->count)
                ok = assign(pool, worker, batch, next++, error);
            watches[i] = (GPollFD){worker->busy ? worker->replies : -1, G_IO_IN, 0};
            busy += worker->busy ? 1 : 0;
        }
        if (busy == 0)
            break;
        g_poll(watches, pool->size, POLL_MS);
        for (guint i = 0; i < pool->size; i++) {
            Outcome *outcome = check_on(&pool->workers[i], &watches[i], batch->timeout_us);

            if (outcome != NULL && batch->on_outcome(batch->data, pool->workers[i].index, outcome))
                next = batch->count;
        }
    }
    for (Worker *worker = pool->workers; worker < pool->workers + pool->size; worker++) {
        if (worker->busy)
            stop_worker(worker, TRUE);
    }
    return ok;
}
