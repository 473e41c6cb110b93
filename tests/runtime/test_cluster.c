/* Three hosts in network namespaces, joined by hand and through Slurm. cluster.sh plays the story,
 * and this judges the results. */
#include "tests/runtime/live.h"

#include <glib/gstdio.h>

#define CANNOT_HERE 77

static const char scenario[] =
    "<scenario name='cluster' duration='5m'><plugin file='shipped.so'/>"
    "<hosts name='h' count='3' cores='1'/>"
    "<platform failure-detection='2s' metric-push='200ms'/>"
    "<trace name='load' file='load.csv' values='rate'/>"
    "<application name='A'>"
    "<operator name='in' kind='Source' trace='load' keys='uniform(40)' host='h1'/>"
    "<operator name='number' kind='Number' input='in' parallelism='4'/>"
    "<operator name='out' kind='Sink' input='number' host='h1'/>"
    "</application></scenario>";

/* FALSE if the test was skipped. */
static gboolean play(Trial *trial, const char *story)
{
    g_autoptr(GFile) built = g_file_new_for_path(trial_built(trial, "tests/runtime/probe.so"));
    g_autoptr(GFile) copy = g_file_new_for_path(trial_path(trial, "shipped.so"));
    const char *argv[] = {"bash", trial_source(trial, "tests/runtime/cluster.sh"),
                          trial_built(trial, "spyhop"), story, NULL};
    g_autofree char *out = NULL;
    g_autofree char *err = NULL;
    int status;

    g_assert_true(g_file_copy(built, copy, G_FILE_COPY_NONE, NULL, NULL, NULL, NULL));
    trial_write(trial, "scenario.xml", scenario);
    trial_write(trial, "load.csv", "time,rate\n0,500\n150,400\n");
    g_assert_true(g_spawn_sync(trial->folder, (char **)argv, trial->environment,
                               G_SPAWN_SEARCH_PATH, NULL, NULL, &out, &err, &status, NULL));
    if (WEXITSTATUS(status) == CANNOT_HERE) {
        g_test_skip(g_strstrip(out));
        return FALSE;
    }
    if (status != 0)
        g_error("cluster.sh %s failed:\n%s%s", story, out, err);
    return TRUE;
}

static const char *host_story(Trial *trial, int run_id)
{
    return trial_rows(trial,
                      "SELECT kind, subject, epoch FROM events WHERE run_id = %d AND kind LIKE "
                      "'host%%' ORDER BY seq",
                      run_id);
}

static void test_partition(void)
{
    Trial *trial = live_trial_new();

    if (play(trial, "partition")) {
        g_assert_cmpstr(host_story(trial, 1), ==, "host_down|h2|1\nhost_up|h2|\nhost_down|h3|2\n");
        g_assert_cmpstr(trial_rows(trial, "SELECT DISTINCT epoch, detail ->> 'reason' FROM events "
                                          "WHERE kind = 'pe_failure'"),
                        ==, "1|host lost\n2|host lost\n");
        g_assert_cmpstr(trial_rows(trial, "SELECT status FROM runs"), ==, "complete\n");
        g_assert_cmpfloat(trial_figure(trial, "tuples_lost"), >, 0);
        live_assert_books_balance(trial);

        /* Each hop is between machines whose clocks are days apart. */
        g_assert_cmpfloat(
            trial_number(trial, "SELECT min(value) FROM metrics WHERE name = 'latency_mean_s'"), <,
            0.1);
        g_assert_cmpfloat(
            trial_number(trial, "SELECT avg(value) FROM measurements WHERE name = 'latency_s'"), >,
            0);
    }
    live_trial_finish(trial);
}

static void test_slurm(void)
{
    Trial *trial = live_trial_new();

    if (play(trial, "slurm")) {
        g_assert_cmpstr(trial_rows(trial, "SELECT status FROM runs"), ==, "complete\ncomplete\n");
        g_assert_cmpstr(host_story(trial, 1), ==, "");
        trial_assert_says(host_story(trial, 2), "host_down|h?|1\n");
        g_assert_cmpfloat(trial_figure(trial, "pe_failures"), ==, 2);
        live_assert_books_balance(trial);
    }
    live_trial_finish(trial);
}

static void test_sweep(void)
{
    Trial *trial = live_trial_new();

    if (play(trial, "sweep")) {
        g_assert_cmpstr(trial_rows(trial,
                                   "SELECT count(*), count(DISTINCT value) FROM sweep_runs JOIN "
                                   "summary USING (run_id) WHERE name = 'tuples_delivered' "
                                   "GROUP BY candidate, seed"),
                        ==, "2|1\n2|1\n2|1\n2|1\n");
        g_assert_false(trial_has(trial, "results.db.sweep-1"));
    }
    live_trial_finish(trial);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/cluster/partition-and-host-kill", test_partition);
    g_test_add_func("/cluster/slurm", test_slurm);
    g_test_add_func("/cluster/sweep-on-slurm", test_sweep);
    return g_test_run();
}
