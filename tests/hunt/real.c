/* The faults that a hunt writes do for real what they do in simulation. */
#include "tests/support/trial.h"

static const char *const scenario =
    "<scenario name='f' duration='150s'><hosts name='h' count='2'/>"
    "<platform failure-detection='40s' metric-push='5s'/><application name='A'>"
    "<operator name='in' kind='Source' rate='10/s' arrivals='even' count='900'/>"
    "<operator name='out' kind='Sink' input='in' queue='10'/></application>"
    "<application name='B'><operator name='idle' kind='Source' rate='0'/></application><faults>"
    "<load-spike at='10s' for='10s' factor='3' operator='in'/>"
    "<hang at='40s' for='35s' operator='out'/>"
    "<hang at='40s' operator='idle'/>"
    "<actions-fail at='70s' for='30s'/><actions-late at='110s' for='20s'/>"
    "</faults></scenario>";

static void test_faults_agree(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_sim(trial, scenario, NULL);
    trial_ok(trial, "run", "scenario.xml", "--speed", "25", NULL);
    for (int run = 1; run <= 2; run++) {
        g_assert_cmpstr(trial_rows(trial,
                                   "SELECT subject, detail ->> 'reason' FROM events "
                                   "WHERE kind = 'pe_failure' AND run_id = %d",
                                   run),
                        ==, "B/idle|hang\n");
        g_assert_cmpstr(trial_rows(trial,
                                   "SELECT outcome, ended_s >= 130 FROM actions "
                                   "WHERE kind = 'restart_pe' AND run_id = %d",
                                   run),
                        ==, "failed|0\ndone|1\n");
        g_assert_cmpstr(trial_rows(trial,
                                   "SELECT value FROM summary WHERE run_id = %d AND name IN "
                                   "('tuples_delivered', 'tuples_lost') ORDER BY name",
                                   run),
                        ==, "900.0\n0.0\n");
        /* With the spike, the last tuple is due at 70 s; those from 40 s on wait for the hang. */
        g_assert_cmpfloat(
            trial_number(trial,
                         "SELECT value FROM summary WHERE name = 'backlog_peak' AND run_id = %d",
                         run),
            >, 150);
        g_assert_cmpfloat(trial_number(trial,
                                       "SELECT max(value) FROM metrics WHERE time_s <= 75 AND "
                                       "name = 'tuples_offered' AND run_id = %d",
                                       run),
                          >, 800);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/hunt/real", test_faults_agree);
    return g_test_run();
}
