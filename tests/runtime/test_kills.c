/* Kills and freezes each kind of process of a real run, from outside. */
#include "tests/runtime/live.h"

#include <signal.h>

#define SHOP(middle)                                                                               \
    "<scenario name='kills' duration='10m'><plugin file='probe.so'/>"                              \
    "<hosts name='h' count='2' cores='2'/>"                                                        \
    "<platform failure-detection='1500ms' metric-push='200ms'/>"                                   \
    "<orchestrator policy='./scripted.so'/><application name='A'>"                                 \
    "<operator name='in' kind='Source' rate='500/s' arrivals='even' host='h1'/>"                   \
    "<operator name='work' input='in' " middle "/>"                                                \
    "<operator name='out' kind='FileSink' input='work' file='out.csv' header='false' host='h1'/>"  \
    "</application></scenario>"

static const char *const shop = SHOP("kind='Work' parallelism='4'");

static const char *failures(Trial *trial)
{
    return trial_rows(trial, "SELECT subject, epoch, detail ->> 'reason' FROM events "
                             "WHERE kind = 'pe_failure' ORDER BY seq");
}

/* No tuple comes twice, and the books know of every one that did not come. */
static void assert_output_matches_books(Trial *trial)
{
    g_auto(GStrv) lines = g_strsplit(live_output(trial, 1, "out.csv"), "\n", -1);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

    for (char **line = lines; **line; line++)
        g_assert_true(g_hash_table_add(seen, *line));
    g_assert_cmpfloat(g_hash_table_size(seen), ==, trial_figure(trial, "tuples_delivered"));
    live_assert_books_balance(trial);

    /* Even arrivals begin at time 0. */
    double duration_s = trial_number(trial, "SELECT duration_s FROM runs");
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_offered"), 500 * duration_s, 500);
    g_assert_cmpfloat(trial_figure(trial, "tuples_created"), ==, 0);
}

static void test_pe(void)
{
    Trial *trial = live_trial_new();
    GSubprocess *run = live_start(trial, shop, NULL);

    live_await_output(trial);
    kill(live_await(trial, "pes", "A in 0 * running 1 *"), SIGKILL);
    live_await(trial, "pes", "A in 0 * running 2 *");

    int frozen = live_await(trial, "pes", "A work 2 * running 1 *");
    kill(frozen, SIGSTOP);
    live_await(trial, "pes", "A work 2 * running 2 *");
    live_await_death(frozen);
    live_await_output(trial);

    g_assert_cmpint(live_stop(trial, run), ==, 0);
    g_assert_cmpstr(failures(trial), ==, "A/in|1|crash\nA/work[2]|2|hang\n");
    g_assert_cmpfloat(trial_figure(trial, "tuples_lost"), >, 0);
    g_assert_cmpfloat(trial_figure(trial, "backlog_peak"), >=, 500 * 1.5);
    assert_output_matches_books(trial);
    live_trial_finish(trial);
}

static void test_operator_never_returns(void)
{
    Trial *trial = live_trial_new();
    GSubprocess *run = live_start(trial, SHOP("kind='Stumble' at='100' spins='true'"), NULL);

    live_await(trial, "pes", "A work 0 * running 2 *");
    g_assert_cmpint(live_stop(trial, run), ==, 0);
    g_assert_cmpstr(failures(trial), ==, "A/work|1|hang\n");
    live_assert_books_balance(trial);
    live_trial_finish(trial);
}

static void test_agent(const void *signal)
{
    Trial *trial = live_trial_new();
    GSubprocess *run = live_start(trial, shop, NULL);
    int agent = live_await(trial, "hosts", "h2 up 2 3 *");
    int pe = live_await(trial, "pes", "A work 0 h2 running 1 *");

    live_await_output(trial);
    kill(agent, GPOINTER_TO_INT(signal));
    live_await_death(pe);
    live_await(trial, "pes", "A work 0 h1 running 2 *");
    if (GPOINTER_TO_INT(signal) == SIGSTOP) {
        kill(agent, SIGCONT);
        live_await(trial, "hosts", "h2 up 2 0 *");
    }
    live_await_output(trial);

    g_assert_cmpint(live_stop(trial, run), ==, 0);
    g_assert_cmpstr(trial_rows(trial, "SELECT count(*), epoch, detail ->> 'reason' FROM events "
                                      "WHERE kind = 'pe_failure' GROUP BY 2, 3"),
                    ==, "3|1|host lost\n");
    g_assert_cmpstr(
        trial_rows(trial, "SELECT kind, subject FROM events WHERE kind LIKE 'host%%'"), ==,
        GPOINTER_TO_INT(signal) == SIGSTOP ? "host_down|h2\nhost_up|h2\n" : "host_down|h2\n");
    assert_output_matches_books(trial);
    live_trial_finish(trial);
}

static void test_policy(void)
{
    Trial *trial = live_trial_new();
    GSubprocess *run = live_start(trial, shop, NULL);

    kill(live_await(trial, "orchestrators", "* running *"), SIGKILL);
    live_await_output(trial);
    live_await(trial, "orchestrators", "* running *");
    g_assert_cmpint(live_stop(trial, run), ==, 0);
    trial_assert_says(trial->err, "scripted.so' was killed by signal 9");
    g_assert_cmpstr(failures(trial), ==, "");
    assert_output_matches_books(trial);
    live_trial_finish(trial);
}

static void test_controller(const void *signal)
{
    Trial *trial = live_trial_new();
    GSubprocess *run = live_start(trial, shop, NULL);

    trial_wait_for(trial,
                   "SELECT max(value) FROM metrics WHERE operator = 'out' AND name = 'tuples_in'");
    if (GPOINTER_TO_INT(signal) == SIGKILL)
        kill(live_await(trial, "pes", "A work 0 * running 1 *"), SIGSTOP);
    kill(live_pid(run), GPOINTER_TO_INT(signal));
    g_assert_cmpint(trial_finish(trial, run), !=, 0);

    g_assert_cmpstr(trial_rows(trial, "PRAGMA integrity_check"), ==, "ok\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT kind FROM actions"), ==, "submit\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT status FROM runs"), !=, "complete\n");
    if (GPOINTER_TO_INT(signal) == SIGINT)
        assert_output_matches_books(trial);
    live_trial_finish(trial);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/kills/pe", test_pe);
    g_test_add_func("/kills/operator-never-returns", test_operator_never_returns);
    g_test_add_data_func("/kills/agent-killed", GINT_TO_POINTER(SIGKILL), test_agent);
    g_test_add_data_func("/kills/agent-frozen", GINT_TO_POINTER(SIGSTOP), test_agent);
    g_test_add_func("/kills/policy", test_policy);
    g_test_add_data_func("/kills/controller-killed", GINT_TO_POINTER(SIGKILL), test_controller);
    g_test_add_data_func("/kills/controller-interrupted", GINT_TO_POINTER(SIGINT), test_controller);
    return g_test_run();
}
