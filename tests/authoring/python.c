/* Python policies and spyhop.Env. */
#include "tests/support/trial.h"

#define POLICY(body) "import spyhop\nclass Mine(spyhop.Policy):\n  def start(self, orca):\n" body

static void test_every_call(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_ok(trial, "sim", trial_source(trial, "tests/authoring/tour.xml"), "--policy",
             trial_source(trial, "tests/authoring/tour.py"), NULL);
    trial_assert_says(trial->out, "the tour is over");
    g_assert_cmpstr(trial_rows(trial, "SELECT time_s, kind, outcome FROM actions ORDER BY seq"), ==,
                    "0.0|submit|done\n40.0|rescale|done\n40.0|rescale|refused\n40.0|control|done\n"
                    "40.0|move_pe|done\n40.0|stop_pe|done\n40.0|restart_pe|done\n"
                    "40.0|external|done\n40.0|status|done\n40.0|add_application|refused\n"
                    "75.0|restart_pe|done\n95.0|cancel|done\n");
    trial_assert_says(trial_rows(trial, "SELECT detail FROM actions WHERE seq = 2"),
                      "asked to*asked*1.5");
    g_assert_cmpfloat(trial_number(trial, "SELECT value FROM metrics WHERE name = 'kinds'"), ==, 5);
    g_assert_cmpstr(trial_read(trial, "results.db.runs/1/note.txt"), ==, "é\n");
    trial_assert_says(trial_rows(trial, "SELECT name FROM inputs WHERE role = 'interpreter'"),
                      "Python 3.");
}

static int run_policy(Trial *trial, const char *text)
{
    trial_write(trial, "mine.py", text);
    return trial_run(trial, "sim", trial_source(trial, "tests/authoring/tour.xml"), "--policy",
                     "mine.py", "--json", NULL);
}

static void test_mistakes_are_the_users_to_see(void)
{
    g_autoptr(Trial) trial = trial_new();

    g_assert_cmpint(run_policy(trial, "import spyhop\ndef (:\n"), ==, 2);
    trial_assert_says(trial->err, "mine.py\", line 2*SyntaxError");
    g_assert_cmpint(run_policy(trial, "import spyhop\n"), ==, 2);
    trial_assert_says(trial->err, "defines 0 subclasses");
    g_assert_false(trial_has(trial, "results.db"));

    g_assert_cmpint(run_policy(trial, POLICY("    1 / 0\n")), ==, 3);
    trial_assert_says(trial->err, "mine*mine.py\", line 4, in start*ZeroDivisionError");
    g_assert_null(strstr(trial->err, "__main__"));
    g_assert_cmpint(run_policy(trial, POLICY("    import os; os._exit(0)\n")), ==, 3);
    trial_assert_says(trial->err, "mine*ended without an answer");

    trial->environment = g_environ_setenv(trial->environment, "SPYHOP_POLICY_TIMEOUT", "2s", TRUE);
    g_assert_cmpint(run_policy(trial, POLICY("    while True: pass\n")), ==, 3);
    trial_assert_says(trial->err, "mine.py");
    g_assert_cmpstr(trial_rows(trial, "SELECT DISTINCT status FROM runs"), ==, "failed\n");
}

static void test_printing_stays_out_of_json(void)
{
    g_autoptr(Trial) trial = trial_new();

    g_assert_cmpint(run_policy(trial, "print('loading')\n" POLICY("    print('hello')\n")), ==, 0);
    trial_assert_says(trial->err, "loading*hello");
    g_assert_true(g_str_has_prefix(trial->out, "{\"run_id\""));
}

static void test_random_follows_the_seed(void)
{
    g_autoptr(Trial) trial = trial_new();
    const char *scenario = trial_source(trial, "tests/authoring/tour.xml");

    trial_write(trial, "mine.py",
                POLICY("    import random; orca.publish('x', random.random())\n"));
    for (const char *seed = "112"; *seed != '\0'; seed++)
        trial_ok(trial, "sim", scenario, "--policy", "mine.py", "--seed", (char[]){*seed, 0}, NULL);
    g_assert_cmpstr(trial_rows(trial,
                               "SELECT count(*) FROM metrics WHERE name = 'x' GROUP BY value "
                               "ORDER BY min(run_id)"),
                    ==, "2\n1\n");
}

static void test_an_agent_runs_as_it_trained(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();
    const char *learner = trial_source(trial, "tests/authoring/learner.py");
    g_auto(GStrv) environment = g_strdupv(trial->environment);
    g_autofree char *printed = NULL;
    int status = 0;

    trial_ok(trial, "new", "scenario", "shop", NULL);
    environment = g_environ_setenv(environment, "SPYHOP", trial_built(trial, "spyhop"), TRUE);
    environment = g_environ_setenv(environment, "PYTHONPATH", trial_source(trial, "python"), TRUE);
    g_assert_true(
        g_spawn_sync(trial->folder, (char *[]){"python3", (char *)learner, (char *)engine, NULL},
                     environment, G_SPAWN_SEARCH_PATH, NULL, NULL, &printed, NULL, &status, NULL));
    g_assert_cmpint(status, ==, 0);

    trial_ok(trial, "sim", "shop.xml", "--policy", learner, "--seed", "5", "--duration", "30m",
             "--engine", engine, NULL);
    g_assert_cmpfloat(trial_figure(trial, "rescales"), >, 3);
    g_assert_cmpfloat(trial_figure(trial, "latency_mean_s"), ==, g_ascii_strtod(printed, NULL));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/python/api", test_every_call);
    g_test_add_func("/python/mistakes", test_mistakes_are_the_users_to_see);
    g_test_add_func("/python/print", test_printing_stays_out_of_json);
    g_test_add_func("/python/random", test_random_follows_the_seed);
    g_test_add_data_func("/python/env/tuple", "tuple", test_an_agent_runs_as_it_trained);
    g_test_add_data_func("/python/env/flow", "flow", test_an_agent_runs_as_it_trained);
    return g_test_run();
}
