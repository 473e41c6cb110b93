/* The flow engine against answers that can be worked out by hand. */
#include "tests/sim/flow_run.h"

static void test_queueing_formulas(void)
{
    g_autoptr(Trial) trial = trial_new();

    /* M/M/1 at 0.8: the sojourn is exponential with mean 5 ms. */
    flow_run(trial, "duration='10h'",
             HOSTS APP(SOURCE("rate='800/s'") WORK("cost='exponential(1ms)'") SINK("work")));
    assert_figure("latency_mean_s", 0.005, 0.01);
    assert_figure("latency_p50_s", 0.005 * log(2), 0.03);
    assert_figure("latency_p99_s", 0.005 * log(100), 0.02);
    assert_figure("latency_is_estimate", 1, 0);

    /* M/D/1: 1 + 0.8 / (2 * 0.2) service times. */
    flow_run(trial, "duration='10h'",
             HOSTS APP(SOURCE("rate='800/s'") WORK("cost='1ms'") SINK("work")));
    assert_figure("latency_mean_s", 0.003, 0.01);

    flow_run(trial, "duration='10h'",
             HOSTS APP(SOURCE("rate='800/s'") WORK(
                 "cost='exponential(1ms)'") "<operator name='more' kind='Work' input='work' "
                                            "cost='exponential(500us)'/>" SINK("more")));
    assert_figure("latency_mean_s", 0.005 + 0.0005 / 0.6, 0.01);
}

/* 1,000/s in, 1,500/s of capacity, 60 s down: ages fall evenly from 60 s to none in 120 s. */
static void test_outage(void)
{
    g_autoptr(Trial) trial = trial_new();

    flow_run(trial, "duration='600s' objective='10s'",
             HOSTS "<platform failure-detection='60s'/>" APP(
                 SOURCE("arrivals='even' rate='1000/s' cost='666667ns'")
                     SINK("src")) "<faults><crash at='100s' operator='src'/></faults>");
    assert_figure("backlog_peak", 60000, 0);
    assert_figure("tuples_delivered", 600000, 0);
    assert_figure("latency_mean_s", 180000 * 30.0 / 600000 + 0.000667, 0.001);
    assert_figure("latency_p99_s", 60 * (1 - 6000.0 / 180000), 0.01);
    assert_figure("slo_violation_s", 50 + 100, 0.01);
    assert_figure("recovery_s", 60 + 100, 0.01);
}

static void test_back_pressure(void)
{
    g_autoptr(Trial) trial = trial_new();

    flow_run(trial, "duration='100s'",
             HOSTS APP(EVEN("1500") WORK("cost='1ms' queue='2000'") SINK("work")));
    assert_figure("tuples_delivered", 100000, 0);
    assert_figure("backlog_peak", 50000 - 2000, 0);
    assert_figure("latency_mean_s", 100.0 / 3 / 2, 0.001);
    assert_near(flow_total(trial, "src", "blocked_s"), 100 - 4, 0.001);
    assert_near(flow_total(trial, "work", "busy_s"), 100, 0.001);
}

static void test_key_groups(void)
{
    g_autoptr(Trial) trial = trial_new();

    flow_run(trial, "duration='1h'",
             HOSTS APP(EVEN("100000") WORK(
                 "cost='1ms' route='key' key-groups='128' parallelism='110'") SINK("work")));
    assert_figure("tuples_delivered", 64 * 1000 * 3600.0, 0.001);
}

/* Key 0 takes half, and its replica a further 249 of the other 999. */
static void test_hot_key(void)
{
    g_autoptr(Trial) trial = trial_new();

    flow_run(trial, "duration='1h'",
             HOSTS APP(SOURCE("rate='4000/s' keys='hot(1000,0.5)'") WORK(
                 "cost='1ms' route='key' key-groups='4' parallelism='4'") SINK("work")));
    assert_figure("tuples_delivered", 3600 * 1000 / (0.5 + 0.5 * 249 / 999), 0.001);

    /* Until the hot replica's queue is full, the other takes all of its quarter. */
    flow_run(
        trial, "duration='60s'",
        HOSTS APP(SOURCE("arrivals='even' rate='2000/s' keys='hot(2,0.75)'") WORK(
            "cost='1ms' route='key' key-groups='2' parallelism='2' queue='100000'") SINK("work")));
    assert_near(flow_total(trial, "work", "tuples_in"), 60 * (1000 + 500), 0.01);
}

#define KEYED(input, cost)                                                                         \
    "<operator name='last' kind='Work' route='key' key-groups='4' parallelism='4' queue='10' "     \
    "input='" input "' cost='" cost "'/>" SINK("last")
#define AGGREGATE(attributes) "<operator name='count' kind='Aggregate' input='src' " attributes "/>"

static void test_keys_downstream(void)
{
    g_autoptr(Trial) trial = trial_new();

    /* Each of 20 keys has a result a second, hot or not: 5 for each replica, which can take 6.7. */
    flow_run(trial, "duration='1000s'",
             HOSTS APP(SOURCE("rate='5000/s' keys='hot(20,0.9)'") AGGREGATE("window='1s'")
                           KEYED("count", "150ms")));
    assert_figure("tuples_delivered", 20 * 1000, 0.01);

    /* One result for all keys goes to one replica. */
    flow_run(trial, "duration='1000s'",
             HOSTS APP(SOURCE("rate='100/s' keys='uniform(20)'") AGGREGATE("window='1s' by='all'")
                           KEYED("count", "2s")));
    assert_figure("tuples_delivered", 1000 / 2.0, 0.01);

    /* The hot key goes the other way. Four odd keys of 2.5 a second are left, two to a replica. */
    flow_run(trial, "duration='1000s'",
             HOSTS APP(SOURCE(
                 "arrivals='even' rate='175/s' keys='hot(8,0.9)'") "<operator name='split' "
                                                                   "kind='Split' input='src' "
                                                                   "by='key'/>" KEYED("split:1",
                                                                                      "150ms")));
    assert_figure("tuples_delivered", 4 * 2.5 * 1000, 0.04);
}

/* Of three partitions on two replicas, one has two: it falls behind while the other keeps up. */
static void test_partitions(void)
{
    g_autoptr(Trial) trial = trial_new();

    flow_run(
        trial, "duration='100s'",
        HOSTS APP(SOURCE("arrivals='even' rate='1800/s' cost='1ms' partitions='3' parallelism='2'")
                      SINK("src")));
    assert_figure("tuples_delivered", 100 * (1000 + 600), 0);
    assert_figure("backlog_peak", 100 * 200, 0);
}

static void test_shared_cores(void)
{
    g_autoptr(Trial) trial = trial_new();

    flow_run(trial, "duration='100s'",
             "<hosts name='h' count='1' cores='2'/>" APP(
                 EVEN("9000") WORK("cost='1ms' parallelism='6'") SINK("work")));
    assert_figure("tuples_delivered", 2000 * 100, 0.001);
    assert_near(flow_total(trial, "work", "busy_s"), 600, 0.001);
    assert_near(flow_total(trial, "work", "cpu_s"), 200, 0.001);

    /* A job that needs a quarter of the core gets it, and another job the rest. */
    flow_run(
        trial, "duration='100s'",
        "<hosts name='h' count='1' cores='1'/>" APP(EVEN("9000") WORK("cost='1ms'") SINK(
            "work")) "<application name='B'>" EVEN("250") "<operator name='light' kind='Sink' "
                                                          "input='src' cost='1ms'/></application>");
    assert_near(flow_total(trial, "work", "tuples_in"), 75000, 0.002);
    assert_near(flow_total(trial, "light", "tuples_in"), 25000, 0.002);
}

/* Six threads that compute for 1 ms and wait for 2 ms, on two cores: the machine repairman model.
 * The chance of k at the cores goes as C(6, k) / 2^k, times k! / (2 * 2^(k - 2)) above two. */
static void test_machine_repairman(void)
{
    const double weights[] = {1, 3, 3.75, 3.75, 2.8125, 1.40625, 0.3515625};
    g_autoptr(Trial) trial = trial_new();
    double sum = 0;
    double cores = 0;

    for (size_t k = 0; k < G_N_ELEMENTS(weights); k++) {
        sum += weights[k];
        cores += weights[k] * (double)MIN(k, 2);
    }
    flow_run(trial, "duration='100s'",
             "<hosts name='h' count='1' cores='2'/>" APP(
                 EVEN("9000") WORK("cost='1ms' wait='2ms' parallelism='6'") SINK("work")));
    assert_figure("tuples_delivered", 100 * 1000 * cores / sum, 0.001);
}

static void test_other_bottlenecks(void)
{
    static const struct {
        const char *body;
        double per_s;
    } cases[] = {
        {"<hosts name='h' count='1' cores='1'/>" APP(EVEN("9000") WORK("wait='2ms' parallelism='8'")
                                                         SINK("work")),
         4000},
        {HOSTS "<service name='db' capacity='3'/>" APP(
             EVEN("9000") WORK("wait='2ms' calls='db' parallelism='8'") SINK("work")),
         1500},
        {HOSTS APP(EVEN("9000") WORK("cost='1ms' contention='0.25' parallelism='5'") SINK("work")),
         2500},
        {HOSTS APP(EVEN("9000") WORK("cost='1ms' pe='both'") "<operator name='out' kind='Sink' "
                                                             "input='work' cost='3ms' pe='both'/>"),
         250},
        {HOSTS
         "<platform bandwidth='1MB/s'/>" APP(SOURCE("arrivals='even' rate='9000/s' size='500B' "
                                                    "host='h1'") "<operator name='out' kind='Sink' "
                                                                 "input='src' host='h2'/>"),
         2000},
        {HOSTS APP(EVEN("9000") WORK("cost='1ms' host='h1'")
                       SINK("work")) "<faults><slow-host at='0' host='h1' factor='4'/></faults>",
         250},
        {HOSTS
         "<platform cold='50s' cold-factor='2'/>" APP(EVEN("9000") WORK("cost='1ms'") SINK("work")),
         750},
    };
    g_autoptr(Trial) trial = trial_new();

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].body);
        flow_run(trial, "duration='100s'", cases[i].body);
        assert_figure("tuples_delivered", cases[i].per_s * 100, 0.001);
    }
}

/* One branch of a diamond is slow, so the split holds the other back as well. */
static void test_diamond(void)
{
    g_autoptr(Trial) trial = trial_new();

    flow_run(
        trial, "duration='1h'",
        HOSTS APP(EVEN("9000") "<operator name='split' kind='Split' input='src'/>"
                               "<operator name='a' kind='Work' input='split:0' selectivity='3'/>"
                               "<operator name='b' kind='Work' input='split:1' selectivity='0.5' "
                               "parallelism='8'/>"
                               "<operator name='out' kind='Sink' input='a b' cost='1ms'/>"));
    assert_figure("tuples_delivered", 3600 * 1000, 0);
    assert_near(flow_total(trial, "a", "tuples_in"), 3600 * 1000 / 3.5, 0.002);
    assert_figure("tuples_created", 2 * flow_total(trial, "a", "tuples_in"), 0.001);
    assert_figure("tuples_filtered", flow_total(trial, "b", "tuples_in") / 2, 0.001);
}

static void test_overflow(void)
{
    g_autoptr(Trial) trial = trial_new();

    flow_run(trial, "duration='100s'",
             HOSTS APP(SOURCE("arrivals='even' rate='1500/s' overflow='drop'") WORK("cost='1ms'")
                           SINK("work")));
    assert_figure("tuples_shed", 50000 - 1000, 0);
    assert_figure("backlog_peak", 0, 0);

    flow_run(
        trial, "duration='1000s'",
        HOSTS APP(SOURCE("arrivals='even' rate='1500/s' retention='20s' cost='1ms'") SINK("src")));
    assert_figure("backlog_peak", 30000, 0.001);
    assert_figure("tuples_lost", 500000 - 30000, 0.001);
    assert_figure("latency_p50_s", 20, 0.01);
}

/* Until the crash is known, the dead replica is sent its half, for as long as it has credit. */
static void test_crash_loses_credit(void)
{
    g_autoptr(Trial) trial = trial_new();

    flow_run(trial, "duration='100s'",
             HOSTS APP(EVEN("100") WORK("cost='1ms' parallelism='2'")
                           SINK("work")) "<faults><crash at='10s' operator='work'/></faults>");
    assert_figure("tuples_lost", 5 * 50, 0);

    flow_run(trial, "duration='100s'",
             HOSTS APP(EVEN("1000") WORK("cost='1ms' parallelism='2'")
                           SINK("work")) "<faults><crash at='10s' operator='work'/></faults>");
    assert_figure("tuples_lost", 1000, 0);
    assert_figure("backlog_peak", (5 - 2) * 1000, 0);
}

static void test_counts_are_exact(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "load.csv", "time,count\n0,101\n60,0\n120,30001\n180,7\n");
    flow_run(trial, "duration='1h'",
             HOSTS "<trace name='load' file='load.csv' values='count' scale='3'/>" APP(
                 SOURCE("trace='load'") WORK("cost='1ms'") SINK("work")));
    assert_figure("tuples_offered", 3 * 30109, 0);
    assert_figure("tuples_delivered", 3 * 30109, 0);
    assert_near(flow_total(trial, "out", "tuples_in"), 3 * 30109, 0);

    /* With no duration, the run ends when the last tuple is through: at 5 s. */
    flow_run(trial, "",
             HOSTS APP(SOURCE("rate='2000/s' count='5000'") WORK("cost='1ms'") SINK("work")));
    assert_figure("tuples_delivered", 5000, 0);
    assert_figure("replica_seconds", 3 * 5, 0.001);
}

/* Poisson counts have a variance equal to their mean, and even ones have none. */
static void test_sampling_noise(void)
{
    const char *variance =
        "SELECT avg((step - 6000) * (step - 6000)) FROM (SELECT value - lag(value) OVER (ORDER BY"
        " time_s) AS step FROM metrics WHERE run_id = %d AND operator = 'work' AND name = "
        "'tuples_in')";
    g_autoptr(Trial) trial = trial_new();

    flow_run(trial, "duration='6h' resolution='30s'",
             HOSTS APP(SOURCE("rate='200/s'") WORK("cost='1ms'") SINK("work")));
    assert_near(trial_number(trial, variance, 1), 6000, 0.15);
    flow_run(trial, "duration='6h' resolution='30s'",
             HOSTS APP(EVEN("200") WORK("cost='1ms'") SINK("work")));
    g_assert_cmpfloat(trial_number(trial, variance, 2), ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/flow/theory/queueing-formulas", test_queueing_formulas);
    g_test_add_func("/flow/theory/outage", test_outage);
    g_test_add_func("/flow/theory/back-pressure", test_back_pressure);
    g_test_add_func("/flow/theory/key-groups", test_key_groups);
    g_test_add_func("/flow/theory/hot-key", test_hot_key);
    g_test_add_func("/flow/theory/keys-downstream", test_keys_downstream);
    g_test_add_func("/flow/theory/partitions", test_partitions);
    g_test_add_func("/flow/theory/shared-cores", test_shared_cores);
    g_test_add_func("/flow/theory/machine-repairman", test_machine_repairman);
    g_test_add_func("/flow/theory/other-bottlenecks", test_other_bottlenecks);
    g_test_add_func("/flow/theory/diamond", test_diamond);
    g_test_add_func("/flow/theory/overflow", test_overflow);
    g_test_add_func("/flow/theory/crash-loses-credit", test_crash_loses_credit);
    g_test_add_func("/flow/theory/counts-are-exact", test_counts_are_exact);
    g_test_add_func("/flow/theory/sampling-noise", test_sampling_noise);
    return g_test_run();
}
