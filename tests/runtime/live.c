/* Starts and watches real runs. */
#include "tests/runtime/live.h"

#include <glib/gstdio.h>
#include <unistd.h>

#define PATIENCE_US (60 * G_TIME_SPAN_SECOND)
#define PAUSE_US 50000
#define MAX_ARGUMENTS 8

static void pause_until(gint64 deadline_us, const char *what, const char *detail)
{
    if (g_get_monotonic_time() > deadline_us)
        g_error("gave up waiting for %s:\n%s", what, detail);
    g_usleep(PAUSE_US);
}

static const char *temporary_folder(const Trial *trial)
{
    return g_environ_getenv(trial->environment, "TMPDIR");
}

Trial *live_trial_new(void)
{
    Trial *trial = trial_new();
    char folder[] = "/tmp/live-XXXXXX";

    g_assert_nonnull(g_mkdtemp(folder));
    trial->environment = g_environ_setenv(trial->environment, "TMPDIR", folder, TRUE);
    g_assert_no_errno(
        symlink(trial_built(trial, "tests/runtime/probe.so"), trial_path(trial, "probe.so")));
    g_assert_no_errno(
        symlink(trial_built(trial, "tests/runtime/scripted.so"), trial_path(trial, "scripted.so")));
    return trial;
}

/* Every process of a run inherits its TMPDIR. Gives the command line of one, or NULL. */
static char *find_survivor(const Trial *trial)
{
    g_autofree char *mark = g_strconcat("TMPDIR=", temporary_folder(trial), NULL);
    g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);

    for (const char *pid; (pid = g_dir_read_name(processes));) {
        g_autofree char *path = g_strdup_printf("/proc/%s/environ", pid);
        g_autofree char *command_path = g_strdup_printf("/proc/%s/cmdline", pid);
        g_autofree char *environment = NULL;
        char *command = NULL;
        gsize size = 0;

        if (g_ascii_isdigit(pid[0]) && g_file_get_contents(path, &environment, &size, NULL) &&
            memmem(environment, size, mark, strlen(mark)) &&
            g_file_get_contents(command_path, &command, NULL, NULL))
            return command;
    }
    return NULL;
}

void live_trial_finish(Trial *trial)
{
    gint64 deadline_us = g_get_monotonic_time() + 10 * (gint64)G_USEC_PER_SEC;

    for (char *survivor; (survivor = find_survivor(trial)); g_free(survivor))
        pause_until(deadline_us, "a process to end", survivor);
    g_assert_no_errno(g_rmdir(temporary_folder(trial)));
    trial_free(trial);
}

static gboolean find_row(const char *table, const char *pattern, int *last_cell)
{
    g_autoptr(GRegex) gaps = g_regex_new(" +", 0, 0, NULL);
    g_autofree char *tight = g_regex_replace_literal(gaps, table, -1, 0, " ", 0, NULL);
    g_auto(GStrv) rows = g_strsplit(tight, "\n", -1);

    for (char **row = rows; *row; row++) {
        if (g_pattern_match_simple(pattern, g_strstrip(*row))) {
            *last_cell = (int)g_ascii_strtoll(strrchr(*row, ' '), NULL, 10);
            return TRUE;
        }
    }
    return FALSE;
}

int live_await(Trial *trial, const char *listing, const char *pattern)
{
    gint64 deadline_us = g_get_monotonic_time() + PATIENCE_US;
    int last_cell;

    while (trial_run(trial, "ctl", listing, NULL) != 0 ||
           !find_row(trial->out, pattern, &last_cell))
        pause_until(deadline_us, pattern, trial->status == 0 ? trial->out : trial->err);
    return last_cell;
}

GSubprocess *live_start(Trial *trial, const char *scenario, ...)
{
    const char *more[MAX_ARGUMENTS + 1] = {0};
    va_list arguments;

    va_start(arguments, scenario);
    for (int i = 0; (more[i] = va_arg(arguments, const char *)); i++)
        g_assert_cmpint(i, <, MAX_ARGUMENTS);
    va_end(arguments);

    trial_write(trial, "scenario.xml", scenario);
    GSubprocess *run = trial_start(trial, "run", "scenario.xml", more[0], more[1], more[2], more[3],
                                   more[4], more[5], more[6], more[7], NULL);
    live_await(trial, "pes", "* running *");
    return run;
}

int live_stop(Trial *trial, GSubprocess *run)
{
    trial_ok(trial, "ctl", "stop", NULL);
    return trial_finish(trial, run);
}

void live_await_output(Trial *trial)
{
    gint64 deadline_us = g_get_monotonic_time() + PATIENCE_US;
    int seen = -1;

    /* The first two changes may be pushes that were under way, or those of a new incarnation. */
    for (int changes = 0; changes < 3;) {
        int taken = live_await(trial, "metrics", "* out 0 tuples_in *");

        changes += taken != seen;
        seen = taken;
        pause_until(deadline_us, "output", trial->out);
    }
}

void live_assert_books_balance(Trial *trial)
{
    static const char *const ends[] = {"tuples_delivered", "tuples_filtered", "tuples_shed",
                                       "tuples_lost", "tuples_pending"};
    double offered = trial_figure(trial, "tuples_offered");
    double left = offered + trial_figure(trial, "tuples_created");

    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
        g_assert_cmpfloat(trial_figure(trial, ends[i]), <=, left);
        left -= trial_figure(trial, ends[i]);
    }
    g_assert_cmpfloat(left, ==, 0);
}

const char *live_output(Trial *trial, int run_id, const char *name)
{
    g_autofree char *path = g_strdup_printf("results.db.runs/%d/%s", run_id, name);

    return trial_read(trial, path);
}

int live_pid(GSubprocess *process)
{
    return (int)g_ascii_strtoll(g_subprocess_get_identifier(process), NULL, 10);
}

void live_await_death(int pid)
{
    gint64 deadline_us = g_get_monotonic_time() + PATIENCE_US;
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", pid);

    for (;;) {
        g_autofree char *status = NULL;

        if (!g_file_get_contents(path, &status, NULL, NULL) || strstr(status, ") Z "))
            return;
        pause_until(deadline_us, "a process to die", status);
    }
}
