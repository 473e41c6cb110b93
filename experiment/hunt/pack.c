/* Keeps a hunt's processes busy, and replaces those that end. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "experiment/hunt/hunt.h"
#include "runtime/process/child.h"
#include "runtime/process/scratch.h"

#define LOOK_MS 100

typedef struct {
    GPid pid; /* 0 while there is no process */
    int orders;
    int replies;
    char *log;
    gboolean busy;
    guint index;
    gint64 began_us;
} Hound;

struct Pack {
    Scratch *scratch;
    const Hunt *hunt;
    guint size;
    Hound hounds[];
};

static volatile sig_atomic_t interrupted;

static void note_interruption(G_GNUC_UNUSED int number)
{
    interrupted = 1;
}

gboolean pack_interrupted(void)
{
    return interrupted;
}

Pack *pack_new(const Hunt *hunt, GError **error)
{
    struct sigaction gentle = {.sa_handler = note_interruption, .sa_flags = (int)SA_RESETHAND};
    guint size = hunt->jobs;
    Scratch *scratch = scratch_new("hunt", error);

    if (scratch == NULL)
        return NULL;

    Pack *pack = g_malloc0(sizeof *pack + size * sizeof(Hound));
    *pack = (Pack){scratch, hunt, size};
    for (guint i = 0; i < size; i++)
        pack->hounds[i].log = g_strdup_printf("%s/%u.log", scratch->path, i);
    sigaction(SIGINT, &gentle, NULL);
    sigaction(SIGTERM, &gentle, NULL);
    signal(SIGPIPE, SIG_IGN);
    return pack;
}

/* Gives its wait status. One that has closed its pipe is dead already, or about to be. */
static int dismiss(Hound *hound, gboolean by_force)
{
    int status = 0;

    if (hound->pid == 0)
        return 0;
    if (by_force)
        kill(hound->pid, SIGKILL);
    close(hound->orders);
    close(hound->replies);
    while (waitpid(hound->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    hound->pid = 0;
    hound->busy = FALSE;
    return status;
}

void pack_free(Pack *pack)
{
    if (pack == NULL)
        return;
    for (Hound *hound = pack->hounds; hound < pack->hounds + pack->size; hound++) {
        dismiss(hound, hound->busy);
        g_free(hound->log);
    }
    scratch_free(pack->scratch);
    g_free(pack);
}

/* A Ctrl-C that reached a trial would look like a run that broke. */
static void stand_apart(G_GNUC_UNUSED void *data)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0);
    signal(SIGPIPE, SIG_DFL);
}

static gboolean start(const Pack *pack, Hound *hound, GError **error)
{
    const Hunt *hunt = pack->hunt;
    const char *argv[] = {hunt->program,      HUNT_WORKER,       "--",
                          hunt->launch->path, hunt->world->name, NULL};
    g_auto(GStrv) environment =
        g_environ_setenv(g_get_environ(), "TMPDIR", pack->scratch->path, TRUE);
    int log = open(hound->log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

    if (log < 0)
        return spyhop_run_broke(error, "%s: %s; set TMPDIR to a folder with room", hound->log,
                                g_strerror(errno));

    gboolean started = g_spawn_async_with_pipes_and_fds(
        NULL, argv, (const char *const *)environment,
        G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CLOEXEC_PIPES, stand_apart, NULL, -1, -1, log, NULL,
        NULL, 0, &hound->pid, &hound->orders, &hound->replies, NULL, error);
    close(log);
    return started;
}

static gboolean send_off(const Pack *pack, Hound *hound, const Chase *chase, guint index,
                         GError **error)
{
    g_autofree char *xml = chase->scenario(chase->data, index);

    if (hound->pid == 0 && !start(pack, hound, error))
        return FALSE;
    if (truncate(hound->log, 0) != 0)
        return spyhop_run_broke(error, "%s: %s; leave it while the hunt runs", hound->log,
                                g_strerror(errno));

    /* If this fails, so will the reading, which tells how the process ended. */
    frame_put(hound->orders, xml, strlen(xml));
    hound->busy = TRUE;
    hound->index = index;
    hound->began_us = g_get_monotonic_time();
    return TRUE;
}

/* Only something outside, such as a lack of memory, ends a run with SIGKILL. */
static Outcome *outcome_of_death(Hound *hound)
{
    int status = dismiss(hound, FALSE);
    g_autofree char *how = child_describe(status);
    g_autofree char *log = NULL;
    Outcome *outcome = outcome_new();

    if (!g_file_get_contents(hound->log, &log, NULL, NULL))
        log = g_strdup("");

    const char *line = strrchr(g_strchomp(log), '\n');
    g_autofree char *message = g_strdup_printf("the simulator %s%s%s", how, *log ? ": " : "",
                                               line != NULL ? line + 1 : log);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
        outcome->excuse = g_utf8_make_valid(message, -1);
    else
        outcome_add_failure(outcome, FAILURE_BROKE, message);
    return outcome;
}

static Outcome *fetch(Hound *hound)
{
    g_autoptr(GBytes) frame = frame_take(hound->replies);

    if (frame == NULL)
        return outcome_of_death(hound);

    Outcome *outcome = outcome_decode(frame);
    hound->busy = FALSE;
    if (outcome->failures->len > 0 &&
        g_array_index(outcome->failures, Failure, 0).expectation == FAILURE_BROKE)
        dismiss(hound, TRUE);
    return outcome;
}

/* NULL while it is still at work. */
static Outcome *check_on(Hound *hound, const GPollFD *watch, gint64 patience_us)
{
    if (!hound->busy)
        return NULL;
    if (watch->revents != 0)
        return fetch(hound);
    if (g_get_monotonic_time() - hound->began_us < patience_us)
        return NULL;

    Outcome *outcome = outcome_new();
    dismiss(hound, TRUE);
    outcome->excuse = g_strdup_printf("it took over %.0f s", (double)patience_us / G_USEC_PER_SEC);
    return outcome;
}

gboolean pack_run(Pack *pack, const Chase *chase, GError **error)
{
    g_autofree GPollFD *watches = g_new(GPollFD, pack->size);
    guint next = 0;
    gboolean sound = TRUE;

    while (sound && !interrupted && g_get_monotonic_time() < chase->deadline_us) {
        guint busy = 0;

        for (guint i = 0; i < pack->size; i++) {
            Hound *hound = &pack->hounds[i];

            if (sound && !hound->busy && next < chase->count)
                sound = send_off(pack, hound, chase, next++, error);
            watches[i] = (GPollFD){hound->busy ? hound->replies : -1, G_IO_IN, 0};
            busy += hound->busy ? 1 : 0;
        }
        if (busy == 0)
            break;
        g_poll(watches, pack->size, LOOK_MS);
        for (guint i = 0; i < pack->size; i++) {
            Outcome *outcome = check_on(&pack->hounds[i], &watches[i], chase->patience_us);

            if (outcome != NULL && chase->hear(chase->data, pack->hounds[i].index, outcome))
                next = chase->count;
        }
    }
    for (Hound *hound = pack->hounds; hound < pack->hounds + pack->size; hound++) {
        if (hound->busy)
            dismiss(hound, TRUE);
    }
    return sound;
}
