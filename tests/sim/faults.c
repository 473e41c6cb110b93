/* When faults begin, when they are detected, and what ends a run. */
#include "tests/support/trial.h"

/* `in` is on h1 and `out` on h2, unless a fault moves them. */
static void simulate(Trial *trial, const char *duration, const char *faults, const char *policy)
{
    g_autofree char *scenario = g_strdup_printf(
        "<scenario name='f' %s><hosts name='h' count='3' cores='1'/><platform pe-start='2s'/>"
        "<application name='A'><operator name='in' kind='Source' rate='1/s' arrivals='even' %s/>"
        "<operator name='out' kind='Sink' input='in' cost='100ms'/></application>"
        "<faults>%s</faults></scenario>",
        duration, *duration == '\0' ? "count='100'" : "", faults);

    trial_sim(trial, scenario, "--policy", policy, NULL);
}

static const char *timeline(Trial *trial)
{
    return trial_rows(trial, "SELECT time_s, kind, subject FROM events WHERE kind IN ('host_down', "
                             "'host_up', 'pe_failure') ORDER BY seq");
}

static void test_a_short_outage_is_still_detected(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, "duration='100s'", "<host-down at='10s' host='h2' for='1s'/>", "static");
    g_assert_cmpstr(timeline(trial), ==,
                    "15.0|host_down|h2\n15.0|pe_failure|A/out\n15.0|host_up|h2\n");
    g_assert_cmpfloat(trial_figure(trial, "downtime_s"), ==, 5 + 2);
    /* Those due from 10 s until the failure was known were sent to the dead PE, and lost. */
    g_assert_cmpfloat(trial_figure(trial, "tuples_lost"), ==, 5);
}

static void test_outages_that_overlap_are_one(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, "duration='100s'",
             "<host-down at='10s' host='h3' for='30s'/><host-down at='20s' host='h3' for='10s'/>"
             "<host-down at='40s' host='h3' for='20s'/>",
             "static");
    g_assert_cmpstr(timeline(trial), ==, "15.0|host_down|h3\n60.0|host_up|h3\n");
}

static void test_a_crash_can_take_time_to_repair(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, "duration='100s'", "<crash at='10s' operator='in' for='60s'/>", "static");
    g_assert_cmpstr(
        trial_rows(trial, "SELECT time_s, ended_s FROM actions WHERE kind = 'restart_pe'"), ==,
        "15.0|70.0\n");
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "backlog_peak"), 60.5, 0.6);
}

static void test_a_slow_host_stretches_costs(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, "duration='110s' warmup='10s'",
             "<slow-host at='10s' host='h2' for='50s' factor='3'/>", "static");
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "latency_mean_s"), (0.3 + 0.1) / 2, 1e-3);
}

static void test_lost_metrics_are_absent(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, "duration='90s'", "<metrics-lost at='20s' for='30s' operator='out'/>",
             "static");
    g_assert_cmpstr(trial_rows(trial,
                               "SELECT time_s, value FROM metrics WHERE operator = 'out' AND "
                               "name = 'tuples_in' AND time_s >= 20 ORDER BY 1 LIMIT 1"),
                    ==, "51.0|51.0\n");
}

/* An alternating renewal process: 3 hosts, each with a cycle of 1,000 s, a fifth of it down. */
static void test_drawn_faults_follow_their_distributions(void)
{
    g_autoptr(Trial) trial = trial_new();
    const char *faults = "<host-down every='exponential(800s)' for='uniform(100s,300s)'/>";
    const char *listing = "SELECT time_s, subject, duration_s FROM faults WHERE run_id = %d AND "
                          "kind = 'host_down'";

    simulate(trial, "duration='300000s'", faults, "static");
    /* The count's standard deviation is 0.8 * sqrt(900) = 24. */
    g_assert_cmpfloat_with_epsilon(trial_number(trial, "SELECT count(*) FROM faults"), 900, 96);
    g_assert_cmpfloat_with_epsilon(trial_number(trial, "SELECT avg(duration_s) FROM faults"), 200,
                                   8);

    g_autofree char *more =
        g_strconcat("<crash every='exponential(1h)' operator='out'/>", faults, NULL);
    simulate(trial, "duration='300000s'", more, "ds2");
    g_assert_cmpstr(trial_rows(trial, listing, 2), ==, trial_rows(trial, listing, 1));
}

static void test_a_run_without_a_duration_ends(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, "", "", "static");
    g_assert_cmpfloat_with_epsilon(trial_number(trial, "SELECT duration_s FROM runs"), 99.1, 1e-6);
    g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), ==, 100);

    simulate(trial, "", "<crash at='10s' operator='out' for='1000d'/>", "static");
    g_assert_cmpstr(trial_rows(trial, "SELECT run_id FROM warnings WHERE kind = 'stalled'"), ==,
                    "2\n");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/faults/short-outage", test_a_short_outage_is_still_detected);
    g_test_add_func("/faults/overlap", test_outages_that_overlap_are_one);
    g_test_add_func("/faults/repair", test_a_crash_can_take_time_to_repair);
    g_test_add_func("/faults/slow-host", test_a_slow_host_stretches_costs);
    g_test_add_func("/faults/lost-metrics", test_lost_metrics_are_absent);
    g_test_add_func("/faults/drawn", test_drawn_faults_follow_their_distributions);
    g_test_add_func("/faults/open-end", test_a_run_without_a_duration_ends);
    return g_test_run();
}
