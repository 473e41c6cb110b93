/* Signals, a full disk and other processes leave a database whole, and a digest the same. */
#include <signal.h>
#include <sys/resource.h>

#include "tests/support/trial.h"

#define PROCESSES 20

static const char scenario[] =
    "<scenario name='shop' duration='3m' seed='7'><hosts name='h' count='2' cores='2'/>"
    "<trace name='load' file='load.csv' values='count' loop='true'/><application name='Shop'>"
    "<operator name='orders' kind='Source' trace='load'/>"
    "<operator name='price' kind='Work' input='orders' cost='exponential(12.5ms)'/>"
    "<operator name='out' kind='Sink' input='price'/></application>"
    "<orchestrator policy='ds2'><param name='target' value='0.7'/></orchestrator>"
    "<faults><crash every='exponential(30s)' operator='price'/></faults></scenario>";

static const char load[] = "2024-03-31 01:59,3000\n2024-03-31 02:00,9000\n2024-03-31 02:01,1500\n";

static Trial *with_one_run(void)
{
    Trial *trial = trial_new();
    trial_write(trial, "load.csv", load);
    trial_sim(trial, scenario, NULL);
    return trial;
}

static void assert_first_run_is_whole(Trial *trial)
{
    g_assert_cmpstr(trial_rows(trial, "PRAGMA integrity_check"), ==, "ok\n");
    trial_sim(trial, scenario, NULL);
    g_assert_cmpstr(trial_rows(trial,
                               "SELECT count(*), count(DISTINCT n) FROM (SELECT count(*) AS n "
                               "FROM metrics WHERE run_id <> 2 GROUP BY run_id)"),
                    ==, "2|1\n");
}

static void test_signal(gconstpointer data)
{
    int number = GPOINTER_TO_INT(data);
    g_autoptr(Trial) trial = with_one_run();

    GSubprocess *process = trial_start(trial, "sim", "scenario.xml", "--duration", "10000d",
                                       "--resolution", "1m", NULL);
    trial_wait_for(trial, "SELECT count(*) FROM metrics WHERE run_id = 2");
    g_subprocess_send_signal(process, number);
    trial_finish(trial, process);

    g_assert_cmpint(trial->status, ==, number == SIGKILL ? 128 + SIGKILL : 3);
    g_assert_cmpstr(trial_rows(trial, "SELECT status FROM runs"), ==,
                    number == SIGKILL ? "complete\nrunning\n" : "complete\ninterrupted\n");
    if (number != SIGKILL)
        g_assert_cmpfloat(trial_figure(trial, "tuples_offered"), >, 0);
    trial_refused(trial, "has no digest", "rerun", "results.db", "2", NULL);

    assert_first_run_is_whole(trial);
    g_assert_cmpstr(trial_rows(trial, "SELECT status FROM runs"), ==,
                    "complete\ninterrupted\ncomplete\n");
}

/* A limit on the size of files fails a write as a full disk does, and needs no root. */
static void test_full_disk(void)
{
    g_autoptr(Trial) trial = with_one_run();
    struct rlimit usual;
    g_assert_cmpint(getrlimit(RLIMIT_FSIZE, &usual), ==, 0);

    g_assert_cmpint(setrlimit(RLIMIT_FSIZE, &(struct rlimit){400000, usual.rlim_max}), ==, 0);
    GSubprocess *process = trial_start(trial, "sim", "scenario.xml", "--duration", "10000d",
                                       "--resolution", "3s", NULL);
    g_assert_cmpint(setrlimit(RLIMIT_FSIZE, &usual), ==, 0);

    g_assert_cmpint(trial_finish(trial, process), ==, 3);
    trial_assert_says(trial->err, "results.db: *make room");
    g_assert_cmpstr(trial_rows(trial, "SELECT status = 'complete' FROM runs"), ==, "1\n0\n");
    assert_first_run_is_whole(trial);
}

/* One whose decimal mark is a comma, built here because few machines have any. */
static gboolean build_german_locale(Trial *trial)
{
    const char *words[] = {
        "localedef", "-i", "de_DE", "-f", "ISO-8859-1", trial_path(trial, "de_DE"), NULL};
    int status = -1;
    g_spawn_sync(NULL, (char **)words, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL,
                 NULL, NULL, NULL, &status, NULL);
    return status == 0;
}

static void set_variable(Trial *trial, const char *name, const char *value)
{
    trial->environment = g_environ_setenv(trial->environment, name, value, TRUE);
}

/* They all race to create the one database, too. */
static void test_one_digest(void)
{
    static const char *const zones[] = {"UTC0", "CET-1CEST,M3.5.0,M10.5.0/3", "NPT-5:45"};
    static const char *const locales[] = {"C", "de_DE", "C.UTF-8", "POSIX"};
    g_autoptr(Trial) trial = trial_new();
    if (!build_german_locale(trial)) {
        g_test_skip("localedef, or its German source, is absent");
        return;
    }

    GSubprocess *processes[PROCESSES];
    set_variable(trial, "LOCPATH", trial->folder);
    /* glibc's newlocale() leaks its copy of LOCPATH, and p11-kit calls it before main(). */
    trial_write(trial, "locale.supp", "leak:__argz_add_sep\n");
    set_variable(trial, "LSAN_OPTIONS", "suppressions=locale.supp:print_suppressions=0");
    for (size_t i = 0; i < PROCESSES; i++) {
        g_autofree char *path = g_strdup_printf("földer %zu/s%zu.xml", i, i);
        g_autofree char *trace = g_strdup_printf("földer %zu/load.csv", i);
        trial_write(trial, path, scenario);
        trial_write(trial, trace, load);
        set_variable(trial, "TZ", zones[i % G_N_ELEMENTS(zones)]);
        set_variable(trial, "LC_ALL", locales[i % G_N_ELEMENTS(locales)]);
        processes[i] = trial_start(trial, "sim", path, NULL);
    }
    for (size_t i = 0; i < PROCESSES; i++) {
        trial_finish(trial, processes[i]);
        g_assert_cmpstr(trial->err, ==, "");
        g_assert_cmpint(trial->status, ==, 0);
    }

    const char *digests = "SELECT count(digest), count(DISTINCT digest) FROM runs";
    g_assert_cmpstr(trial_rows(trial, digests), ==, "20|1\n");
    g_assert_cmpfloat(trial_figure(trial, "rescales"), >, 0);
    g_assert_cmpfloat(trial_figure(trial, "pe_failures"), >, 0);

    /* 7 + 2^32 */
    trial_ok(trial, "sim", "földer 0/s0.xml", "--seed", "4294967303", NULL);
    g_assert_cmpstr(trial_rows(trial, digests), ==, "21|2\n");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/interference/ctrl-c", GINT_TO_POINTER(SIGINT), test_signal);
    g_test_add_data_func("/interference/kill-9", GINT_TO_POINTER(SIGKILL), test_signal);
    g_test_add_func("/interference/full-disk", test_full_disk);
    g_test_add_func("/interference/one-digest", test_one_digest);
    return g_test_run();
}
