/* Runs the built program in a temporary folder, as a user would, and reads its results.
 *
 *     g_autoptr(Trial) trial = trial_new();
 *     trial_sim(trial, "<scenario ...>", "--policy", "ds2", NULL);
 *     g_assert_cmpfloat(trial_figure(trial, "rescales"), ==, 2);
 *     g_assert_cmpstr(trial_rows(trial, "SELECT kind FROM actions"), ==, "submit\nrescale\n");
 *
 * Anything unexpected fails the test and prints what the program said. Returned strings belong to
 * the trial. Link with `trial_dep`, and give test() `env: test_env, depends: spyhop`. */
#pragma once

#include <gio/gio.h>

typedef struct {
    char *folder;       /* the program's working folder; removed with the trial */
    char **environment; /* change it with g_environ_setenv() */
    int status;         /* of the last command; 128 plus the signal if one ended it */
    const char *out;
    const char *err;
    GPtrArray *strings;
    guint started;
} Trial;

Trial *trial_new(void);
void trial_free(Trial *trial);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trial, trial_free)

/* Files in the trial's folder. */
const char *trial_path(Trial *trial, const char *name);
void trial_write(Trial *trial, const char *name, const char *text);
const char *trial_read(Trial *trial, const char *name);
gboolean trial_has(Trial *trial, const char *name);

/* Absolute paths in the source tree and in the build folder. */
const char *trial_source(Trial *trial, const char *relative);
const char *trial_built(Trial *trial, const char *relative);

/* A file in ../shared/data. If it is absent, marks the test as skipped and gives NULL. */
const char *trial_shared(Trial *trial, const char *relative);

/* Runs spyhop with these arguments, and returns its exit status. */
int trial_run(Trial *trial, ...) G_GNUC_NULL_TERMINATED;

/* The same, and it must exit with 0. */
void trial_ok(Trial *trial, ...) G_GNUC_NULL_TERMINATED;

/* The same, and it must exit with 2 and say something that matches the glob "*pattern*". */
void trial_refused(Trial *trial, const char *pattern, ...) G_GNUC_NULL_TERMINATED;

/* Writes scenario.xml and runs `sim` on it with these further arguments. It must exit with 0. */
void trial_sim(Trial *trial, const char *scenario, ...) G_GNUC_NULL_TERMINATED;

/* Starts spyhop and returns at once. trial_finish() waits for it, and frees `process`. */
GSubprocess *trial_start(Trial *trial, ...) G_GNUC_NULL_TERMINATED;
int trial_finish(Trial *trial, GSubprocess *process);

/* Queries on results.db, with SQLite's printf (%Q quotes text, %% is a percent sign). Views hold
 * every run of the trial. Rows come as "a|b\nc|d\n", with nothing for NULL. */
const char *trial_rows(Trial *trial, const char *sql, ...);
double trial_number(Trial *trial, const char *sql, ...); /* the first cell, which must exist */

/* A summary figure of the newest run. */
double trial_figure(Trial *trial, const char *name);

/* Waits, for up to a minute, until the query's first cell is there and is not zero. */
void trial_wait_for(Trial *trial, const char *sql, ...);

/* `text` must match the glob "*pattern*". */
void trial_assert_says(const char *text, const char *pattern);
