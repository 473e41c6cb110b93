/* Runs the built program in a temporary folder, and reads its results. */
#include "tests/support/trial.h"

#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "base/folder.h"

#define PATIENCE_S 60
#define POLL_US 10000

static const char *keep(Trial *trial, char *text)
{
    g_ptr_array_add(trial->strings, text);
    return text;
}

Trial *trial_new(void)
{
    g_autoptr(GError) error = NULL;
    Trial *trial = g_new0(Trial, 1);
    trial->folder = g_dir_make_tmp("spyhop-test-XXXXXX", &error);
    g_assert_no_error(error);
    trial->environment = g_get_environ();
    trial->strings = g_ptr_array_new_with_free_func(g_free);
    return trial;
}

void trial_free(Trial *trial)
{
    folder_remove(trial->folder);
    g_free(trial->folder);
    g_strfreev(trial->environment);
    g_ptr_array_unref(trial->strings);
    g_free(trial);
}

const char *trial_path(Trial *trial, const char *name)
{
    return keep(trial, g_build_filename(trial->folder, name, NULL));
}

void trial_write(Trial *trial, const char *name, const char *text)
{
    const char *path = trial_path(trial, name);
    g_autofree char *parent = g_path_get_dirname(path);
    g_autoptr(GError) error = NULL;
    g_mkdir_with_parents(parent, 0700);
    g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, &error);
    g_assert_no_error(error);
}

const char *trial_read(Trial *trial, const char *name)
{
    char *text = NULL;
    g_autoptr(GError) error = NULL;
    g_file_get_contents(trial_path(trial, name), &text, NULL, &error);
    g_assert_no_error(error);
    return keep(trial, text);
}

gboolean trial_has(Trial *trial, const char *name)
{
    return g_file_test(trial_path(trial, name), G_FILE_TEST_EXISTS);
}

const char *trial_source(Trial *trial, const char *relative)
{
    return keep(trial, g_build_filename(SOURCE_ROOT, relative, NULL));
}

const char *trial_built(Trial *trial, const char *relative)
{
    return keep(trial, g_build_filename(BUILD_ROOT, relative, NULL));
}

const char *trial_shared(Trial *trial, const char *relative)
{
    const char *path = keep(trial, g_build_filename(SOURCE_ROOT, "../shared/data", relative, NULL));
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return path;
    g_test_skip_printf("../shared/data/%s is absent", relative);
    return NULL;
}

/* A failed assertion must not leave the program running. */
static void die_with_the_test(G_GNUC_UNUSED gpointer data)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static GSubprocess *start(Trial *trial, const char *const *first, va_list rest)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    g_ptr_array_add(words, (gpointer)trial_built(trial, "spyhop"));
    for (; first != NULL && *first != NULL; first++)
        g_ptr_array_add(words, (gpointer)*first);
    for (char *word; (word = va_arg(rest, char *)) != NULL;)
        g_ptr_array_add(words, word);
    g_ptr_array_add(words, NULL);

    trial->started++;
    const char *out = keep(trial, g_strdup_printf(".out-%u", trial->started));
    const char *err = keep(trial, g_strdup_printf(".err-%u", trial->started));
    g_autoptr(GSubprocessLauncher) launcher = g_subprocess_launcher_new(G_SUBPROCESS_FLAGS_NONE);
    g_subprocess_launcher_set_cwd(launcher, trial->folder);
    g_subprocess_launcher_set_environ(launcher, trial->environment);
    g_subprocess_launcher_set_stdout_file_path(launcher, trial_path(trial, out));
    g_subprocess_launcher_set_stderr_file_path(launcher, trial_path(trial, err));
    g_subprocess_launcher_set_child_setup(launcher, die_with_the_test, NULL, NULL);

    g_autoptr(GError) error = NULL;
    GSubprocess *process =
        g_subprocess_launcher_spawnv(launcher, (const char *const *)words->pdata, &error);
    g_assert_no_error(error);
    g_object_set_data(G_OBJECT(process), "out", (gpointer)out);
    g_object_set_data(G_OBJECT(process), "err", (gpointer)err);
    return process;
}

GSubprocess *trial_start(Trial *trial, ...)
{
    va_list rest;
    va_start(rest, trial);
    GSubprocess *process = start(trial, NULL, rest);
    va_end(rest);
    return process;
}

int trial_finish(Trial *trial, GSubprocess *process)
{
    g_assert_true(g_subprocess_wait(process, NULL, NULL));
    trial->status = g_subprocess_get_if_exited(process) ? g_subprocess_get_exit_status(process)
                                                        : 128 + g_subprocess_get_term_sig(process);
    trial->out = trial_read(trial, g_object_get_data(G_OBJECT(process), "out"));
    trial->err = trial_read(trial, g_object_get_data(G_OBJECT(process), "err"));
    g_object_unref(process);
    return trial->status;
}

static void require_status(Trial *trial, int status)
{
    if (trial->status != status)
        g_error("spyhop exited with %d, not %d:\n%s%s", trial->status, status, trial->out,
                trial->err);
}

int trial_run(Trial *trial, ...)
{
    va_list rest;
    va_start(rest, trial);
    int status = trial_finish(trial, start(trial, NULL, rest));
    va_end(rest);
    return status;
}

void trial_ok(Trial *trial, ...)
{
    va_list rest;
    va_start(rest, trial);
    trial_finish(trial, start(trial, NULL, rest));
    va_end(rest);
    require_status(trial, 0);
}

void trial_refused(Trial *trial, const char *pattern, ...)
{
    va_list rest;
    va_start(rest, pattern);
    trial_finish(trial, start(trial, NULL, rest));
    va_end(rest);
    require_status(trial, 2);
    trial_assert_says(trial->err, pattern);
}

void trial_sim(Trial *trial, const char *scenario, ...)
{
    trial_write(trial, "scenario.xml", scenario);
    va_list rest;
    va_start(rest, scenario);
    trial_finish(trial, start(trial, (const char *[]){"sim", "scenario.xml", NULL}, rest));
    va_end(rest);
    require_status(trial, 0);
}

void trial_assert_says(const char *text, const char *pattern)
{
    g_autofree char *glob = g_strconcat("*", pattern, "*", NULL);
    if (!g_pattern_match_simple(glob, text))
        g_error("expected \"%s\" in:\n%s", pattern, text);
}

static const char *format_sql(Trial *trial, const char *format, va_list rest)
{
    char *sql = sqlite3_vmprintf(format, rest);
    const char *kept = keep(trial, g_strdup(sql));
    sqlite3_free(sql);
    return kept;
}

/* Appends the rows, and gives the first cell in full precision. Returns SQLite's complaint. */
static const char *query(Trial *trial, const char *sql, GString *rows, double *first)
{
    sqlite3 *database = NULL;
    sqlite3_stmt *statement = NULL;
    int code =
        sqlite3_open_v2(trial_path(trial, "results.db"), &database, SQLITE_OPEN_READWRITE, NULL);
    sqlite3_busy_timeout(database, PATIENCE_S * 1000);
    if (code == SQLITE_OK)
        code = sqlite3_prepare_v2(database, sql, -1, &statement, NULL);
    while (statement != NULL && (code = sqlite3_step(statement)) == SQLITE_ROW) {
        if (rows->len == 0)
            *first = sqlite3_column_double(statement, 0);
        for (int column = 0; column < sqlite3_column_count(statement); column++) {
            const char *cell = (const char *)sqlite3_column_text(statement, column);
            g_string_append_printf(rows, "%s%s", column > 0 ? "|" : "", cell != NULL ? cell : "");
        }
        g_string_append_c(rows, '\n');
    }
    char *complaint = code == SQLITE_DONE ? NULL : g_strdup(sqlite3_errmsg(database));
    sqlite3_finalize(statement);
    sqlite3_close(database);
    return keep(trial, complaint);
}

static const char *require_rows(Trial *trial, const char *sql, double *first)
{
    GString *rows = g_string_new(NULL);
    const char *complaint = query(trial, sql, rows, first);
    if (complaint != NULL)
        g_error("%s: %s", sql, complaint);
    return keep(trial, g_string_free(rows, FALSE));
}

const char *trial_rows(Trial *trial, const char *sql, ...)
{
    va_list rest;
    va_start(rest, sql);
    const char *text = format_sql(trial, sql, rest);
    va_end(rest);
    double first = 0;
    return require_rows(trial, text, &first);
}

double trial_number(Trial *trial, const char *sql, ...)
{
    va_list rest;
    va_start(rest, sql);
    const char *text = format_sql(trial, sql, rest);
    va_end(rest);
    double first = 0;
    const char *rows = require_rows(trial, text, &first);
    if (rows[0] == '\0' || rows[0] == '\n' || rows[0] == '|')
        g_error("%s: no value", text);
    return first;
}

double trial_figure(Trial *trial, const char *name)
{
    return trial_number(trial,
                        "SELECT value FROM summary "
                        "WHERE name = %Q AND run_id = (SELECT max(run_id) FROM runs)",
                        name);
}

void trial_wait_for(Trial *trial, const char *sql, ...)
{
    va_list rest;
    va_start(rest, sql);
    const char *text = format_sql(trial, sql, rest);
    va_end(rest);

    gint64 deadline_us = g_get_monotonic_time() + (gint64)PATIENCE_S * G_USEC_PER_SEC;
    for (;;) {
        g_autoptr(GString) rows = g_string_new(NULL);
        double first = 0;
        const char *complaint = query(trial, text, rows, &first);
        if (first != 0)
            return;
        if (g_get_monotonic_time() > deadline_us)
            g_error("%s: %s", text, complaint != NULL ? complaint : "never came true");
        g_usleep(POLL_US);
    }
}
