/* No command loses a user's file, and what a run depends on is recorded. */
#include <glib/gstdio.h>
#include <unistd.h>

#include "analysis/store.h"
#include "tests/support/trial.h"

#define NOBODY 65534
#define TRACE "time,rate\n0,5\n10,5\n"
#define SCENARIO                                                                                   \
    "<scenario duration='10s'><trace name='load' file='load.csv' values='rate'/><application "     \
    "name='A'>"                                                                                    \
    "<operator name='s' kind='Source' trace='load'/><operator name='k' kind='Sink' input='s'/>"    \
    "</application></scenario>"

static Trial *simulated(void)
{
    Trial *trial = trial_new();
    g_autofree char *leaks =
        g_strdup_printf("suppressions='%s'", trial_source(trial, "tests/report/graphviz.supp"));

    trial->environment = g_environ_setenv(trial->environment, "LSAN_OPTIONS", leaks, TRUE);
    trial_write(trial, "load.csv", TRACE);
    trial_sim(trial, SCENARIO, NULL);
    return trial;
}

static void test_only_the_like_is_replaced(void)
{
    static const char *const commands[][6] = {
        {"page.html", "report", "results.db", "-o"},
        {"rows.csv", "export", "results.db", "expectations", "-o"},
        {"rows.json", "export", "results.db", "expectations", "-o"},
        {"junit.xml", "export", "results.db", "expectations", "-o"},
        {"ranks.csv", "sweep", "scenario.xml", "--seeds=1", "--csv"},
    };
    g_autoptr(Trial) trial = simulated();

    trial_ok(trial, "sim", "scenario.xml", "-o", "other.db", NULL);
    trial_write(trial, "notes.txt", "Dear Ann, keep this\n");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        const char *const *word = commands[i];
        const char *option = word[4] != NULL ? word[4] : word[3];
        const char *extra = word[4] != NULL ? word[3] : "last";
        static const char *const kept[] = {"results.db", "other.db", "scenario.xml", "load.csv",
                                           "notes.txt"};

        for (size_t k = 0; k < G_N_ELEMENTS(kept); k++)
            trial_refused(trial, kept[k], word[1], word[2], extra, option, kept[k], NULL);
        for (int time = 0; time < 2; time++)
            trial_ok(trial, word[1], word[2], extra, option, word[0], NULL);
        trial_refused(trial, "itself", word[1], word[2], extra, option, "results.db", "--force",
                      NULL);
    }
    g_assert_cmpstr(trial_read(trial, "scenario.xml"), ==, SCENARIO);
    g_assert_cmpstr(trial_read(trial, "load.csv"), ==, TRACE);
    g_assert_cmpstr(trial_read(trial, "notes.txt"), ==, "Dear Ann, keep this\n");
    trial_ok(trial, "runs", "other.db", NULL);

    trial_refused(trial, "not a report", "report", "results.db", "-o", "rows.csv", NULL);
    trial_ok(trial, "report", "results.db", "-o", "notes.txt", "--force", NULL);
    trial_assert_says(trial_read(trial, "notes.txt"), "<html");
}

static void test_a_link_does_not_hide_a_file(void)
{
    g_autoptr(Trial) trial = simulated();

    trial_write(trial, "load.csv", "run_id,time,rate\n1,0,5\n1,10,5\n");
    g_assert_cmpint(symlink("load.csv", trial_path(trial, "link.csv")), ==, 0);
    trial_refused(trial, "is an input", "export", "results.db", "summary", "-o", "link.csv", NULL);
}

static void test_a_sweep_spares_its_trace_in_a_new_database(void)
{
    g_autoptr(Trial) trial = simulated();

    trial_refused(trial, "is an input", "sweep", "scenario.xml", "--seeds=1", "-o", "new.db",
                  "--csv", "load.csv", NULL);
    g_assert_cmpstr(trial_read(trial, "load.csv"), ==, TRACE);
}

/* Permissions mean nothing to root, which therefore reads as another user. */
static void test_a_read_only_database_opens(void)
{
    g_autoptr(Trial) trial = simulated();
    g_autoptr(GError) error = NULL;
    gboolean is_root = getuid() == 0;

    g_chmod(trial_path(trial, "results.db"), 0444);
    g_chmod(trial->folder, 0555);
    g_assert_true(!is_root || setresuid(NOBODY, NOBODY, 0) == 0);

    Store *store = store_open(trial_path(trial, "results.db"), STORE_EXISTING, &error);
    g_assert_no_error(error);

    Query *runs = store_query_text(store, "SELECT status FROM runs", NULL);
    g_assert_true(query_next(runs));
    g_assert_cmpstr(query_text(runs, 0), ==, "complete");
    query_free(runs);
    store_close(store);
    g_assert_true(!is_root || setresuid(0, 0, 0) == 0);
    g_chmod(trial->folder, 0700);
}

static void test_a_message_with_a_line_reruns(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_sim(trial,
              "<!-- The stored scenario has no comment, so its lines differ too. -->\n\n\n"
              "<scenario duration='60s'><host name='h' cores='2' slots='2'/><application name='A'>"
              "<operator name='s' kind='Source' rate='100/s'/><operator name='w' kind='Work' "
              "input='s' wait='50ms'/>"
              "<operator name='k' kind='Sink' input='w'/></application><orchestrator "
              "policy='ds2'/></scenario>",
              NULL);
    trial_assert_says(trial_rows(trial, "SELECT detail FROM events"), "scenario.xml:4: ");
    trial_ok(trial, "rerun", "results.db", "1", NULL);
}

static void test_a_policys_modules_are_inputs(void)
{
    g_autoptr(Trial) trial = simulated();

    g_mkdir(trial_path(trial, "parts"), 0700);
    trial_write(trial, "mine.py",
                "import json, spyhop, early\n"
                "class Mine(spyhop.Policy):\n"
                "    def start(self, orca):\n"
                "        from parts import late\n"
                "        orca.submit_all()\n");
    trial_write(trial, "early.py", "");
    trial_write(trial, "unused.py", "");
    trial_write(trial, "parts/late.py", "from . import deep\n");
    trial_write(trial, "parts/deep.py", "");
    for (int time = 0; time < 2; time++)
        trial_ok(trial, "sweep", "scenario.xml", "--policy", "mine.py", "--seeds=1", NULL);
    g_assert_cmpstr(
        trial_rows(trial,
                   "SELECT name FROM inputs WHERE role = 'policy' AND run_id > 1 ORDER BY name"),
        ==, "deep.py\nearly.py\nlate.py\nmine.py\n");

    trial_write(trial, "parts/deep.py", "changed = True\n");
    trial_refused(trial, "deep.py", "sweep", "scenario.xml", "--policy", "mine.py", "--seeds=1",
                  NULL);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/outputs/kinds", test_only_the_like_is_replaced);
    g_test_add_func("/outputs/link", test_a_link_does_not_hide_a_file);
    g_test_add_func("/outputs/sweep", test_a_sweep_spares_its_trace_in_a_new_database);
    g_test_add_func("/outputs/read-only", test_a_read_only_database_opens);
    g_test_add_func("/inputs/place", test_a_message_with_a_line_reruns);
    g_test_add_func("/inputs/modules", test_a_policys_modules_are_inputs);
    return g_test_run();
}
