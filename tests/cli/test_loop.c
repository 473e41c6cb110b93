/* A real run, replayed, calibrated and compared. Nothing here depends on the machine's pace. */
#include "tests/support/trial.h"

static const char scenario[] =
    "<scenario name='loop' duration='8s'><hosts name='h' count='1' cores='2'/>"
    "<platform metric-push='500ms' failure-detection='1m'/><application name='Shop'>"
    "<operator name='orders' kind='Source' rate='100/s' arrivals='even'/>"
    "<operator name='price' kind='Work' input='orders' wait='uniform(10ms,20ms)' "
    "max-parallelism='3'/><operator name='out' kind='Sink' input='price'/></application>"
    "<orchestrator policy='ds2' poll='1s'/></scenario>";

static void test_loop(void)
{
    g_autoptr(Trial) trial = trial_new();
    trial_write(trial, "loop.xml", scenario);
    trial_ok(trial, "run", "loop.xml", NULL);
    g_assert_cmpfloat(trial_number(trial, "SELECT count(*) FROM actions WHERE kind = 'rescale'"), >,
                      0);

    trial_ok(trial, "replay", "results.db", "1", "--json", NULL);
    g_assert_cmpstr(trial_rows(trial, "SELECT %Q ->> 'same_actions'", trial->out), ==,
                    trial_rows(trial, "SELECT count(*) FROM actions"));
    g_assert_cmpint(trial_run(trial, "replay", "results.db", "1", "--policy", "static", NULL), ==,
                    1);
    trial_assert_says(trial->out, "recorded*rescale price*replayed: nothing");
    trial_refused(trial, "not a simulation", "rerun", "results.db", "1", NULL);

    /* The calibration undoes a wrong guess: a wait of 15 ms, and never less for real. */
    trial_ok(trial, "calibrate", "results.db", "1", "-o", "fit.xml", NULL);
    trial_ok(trial, "sim", "loop.xml", "--set", "price.wait=1us", "--calibration", "fit.xml", NULL);
    g_assert_cmpfloat(trial_number(trial,
                                   "SELECT sum(iif(name = 'busy_s', last, 0)) / "
                                   "sum(iif(name = 'tuples_in', last, 0)) FROM ("
                                   "SELECT name, max(value) AS last FROM metrics WHERE "
                                   "run_id = 2 AND operator = 'price' GROUP BY name, replica)"),
                      >, 0.013);

    trial_ok(trial, "compare", "results.db", "--tolerance", "tuples_offered=1%", NULL);
    trial_assert_says(trial->out, "Run 2 (tuple, ds2) against run 1 (real, ds2)");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/loop/run-replay-calibrate-compare", test_loop);
    return g_test_run();
}
