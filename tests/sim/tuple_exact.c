/* Scenarios without randomness, whose every figure can be worked out by hand. */
#include "tests/support/trial.h"

#define HOSTS "<hosts name='h' count='1' cores='256'/>"

/* Even arrivals from `in`, through `work`, to `out`. The arguments are attributes or elements. */
static Trial *simulate(const char *settings, const char *source, const char *work,
                       const char *elements)
{
    Trial *trial = trial_new();
    g_autofree char *scenario =
        g_strdup_printf("<scenario name='exact' resolution='1s' %s>%s<application name='A'>"
                        "<operator name='in' kind='Source' arrivals='even' %s/>"
                        "<operator name='work' kind='Work' input='in' %s/>"
                        "<operator name='out' kind='Sink' input='work'/>"
                        "</application></scenario>",
                        settings, elements, source, work);

    trial_sim(trial, scenario, NULL);
    return trial;
}

static double metric(Trial *trial, const char *op, const char *name, int time_s)
{
    return trial_number(trial,
                        "SELECT sum(value) FROM metrics WHERE operator = %Q AND name = %Q AND "
                        "time_s = %d",
                        op, name, time_s);
}

#define assert_figure(trial, name, value, margin)                                                  \
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, name), value, (margin) + 1e-9)

#define assert_metric(trial, op, name, time_s, value, margin)                                      \
    g_assert_cmpfloat_with_epsilon(metric(trial, op, name, time_s), value, (margin) + 1e-9)

/* 1,000/s in, room for 1,500/s, down from 30 s to 90 s. Two tuples go into the dead PE's queue. */
static void test_outage(void)
{
    g_autoptr(Trial) trial =
        simulate("duration='300s' objective='500ms'", "rate='1000/s'", "cost='666667ns' queue='2'",
                 HOSTS "<platform failure-detection='60s'/>"
                       "<faults><crash at='30s' operator='work'/></faults>");

    assert_figure(trial, "backlog_peak", 60000, 4);
    assert_figure(trial, "tuples_lost", 2, 0);
    assert_metric(trial, "in", "backlog", 150, 30000, 5);
    assert_metric(trial, "in", "backlog", 207, 1500, 5);
    assert_metric(trial, "in", "backlog", 213, 0, 0);
    assert_metric(trial, "in", "blocked_s", 90, 60, 0.01);
    assert_figure(trial, "recovery_s", 180, 1);
    assert_figure(trial, "slo_violation_s", 179, 1);
}

/* Some of 110 replicas own two of the 128 groups, as all of 64 do. */
static void test_key_groups(void)
{
    const char *parallelisms[] = {"64", "110", "128"};
    const double expected_per_s[] = {6400, 6400, 12800};

    for (size_t i = 0; i < G_N_ELEMENTS(parallelisms); i++) {
        g_autofree char *work =
            g_strdup_printf("cost='10ms' route='key' key-groups='128' queue='10' parallelism='%s'",
                            parallelisms[i]);
        g_autoptr(Trial) trial = simulate("duration='7s'", "rate='20000/s'", work, HOSTS);
        double done = metric(trial, "out", "tuples_in", 6) - metric(trial, "out", "tuples_in", 3);

        g_assert_cmpfloat_with_epsilon(done / 3, expected_per_s[i], 0.005 * expected_per_s[i]);
    }
}

/* There are fewer keys than groups, and the second case's commonest keys are neighbours. */
static void test_few_keys_reach_every_replica(void)
{
    const char *sources[] = {"rate='1000/s' keys='uniform(32)'",
                             "rate='1000/s' keys='zipf(100,0.5)'"};

    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        g_autoptr(Trial) trial =
            simulate("duration='4s'", sources[i], "route='key' parallelism='4'", HOSTS);
        double most = trial_number(
            trial, "SELECT max(value) FROM metrics WHERE operator = 'work' AND name = 'tuples_in'");

        g_assert_cmpfloat(most / 4000, <, 1.0 / 3);
    }
}

static void test_full_queue(void)
{
    g_autoptr(Trial) trial =
        simulate("duration='10s'", "rate='200/s'", "cost='10ms' queue='50'", HOSTS);

    /* 900 have begun by 9 s, 50 are queued, and one waits in the source's outbox. */
    assert_metric(trial, "work", "queue_size", 9, 50, 0);
    assert_metric(trial, "work", "busy_s", 9, 9, 0);
    assert_metric(trial, "in", "tuples_offered", 9, 1800, 0);
    assert_metric(trial, "in", "backlog", 9, 1800 - 900 - 50 - 1, 0);
    assert_figure(trial, "tuples_delivered", 999, 0);
    assert_figure(trial, "tuples_pending", 1001, 0);
    assert_figure(trial, "underprovisioned_s", 10, 0);
    assert_figure(trial, "overprovisioned_s", 0, 0);
}

static void test_overflow_and_retention(void)
{
    g_autoptr(Trial) dropping =
        simulate("duration='10s'", "rate='200/s' overflow='drop'", "cost='10ms' queue='50'", HOSTS);
    g_autoptr(Trial) expiring =
        simulate("duration='10s'", "rate='200/s' retention='1s'", "cost='10ms' queue='50'", HOSTS);

    assert_figure(dropping, "backlog_peak", 0, 0);
    assert_figure(dropping, "tuples_shed", 2000 - 1000 - 51, 1);
    assert_figure(expiring, "backlog_peak", 200, 1);
    assert_figure(expiring, "tuples_lost", 2000 - 1000 - 51 - 200, 1);
}

/* The first tuple is halfway through its wait at 3 s. */
static void test_time_in_progress(void)
{
    g_autoptr(Trial) trial = simulate("duration='9s'", "rate='1/m'", "cost='2s' wait='2s'", HOSTS);

    assert_metric(trial, "work", "busy_s", 3, 3, 0);
    assert_metric(trial, "work", "cpu_s", 3, 2, 0);
    assert_metric(trial, "work", "busy_s", 6, 4, 0);
    assert_metric(trial, "out", "latency_mean_s", 6, 4, 0);
}

/* A fused chain is one server, and each operator is charged its own part. */
static void test_fusion(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_sim(trial,
              "<scenario name='fused' duration='10s' resolution='1s'>" HOSTS
              "<application name='A'>"
              "<operator name='in' kind='Source' arrivals='even' rate='10/s'/>"
              "<operator name='a' kind='Work' input='in' cost='10ms' selectivity='3' pe='p'/>"
              "<operator name='b' kind='Work' input='a' cost='20ms' pe='p'/>"
              "<operator name='out' kind='Sink' input='b' pe='p'/>"
              "</application></scenario>",
              NULL);
    assert_figure(trial, "latency_mean_s", 0.07, 0);
    assert_figure(trial, "tuples_created", 200, 0);
    assert_metric(trial, "a", "busy_s", 9, 0.9, 0);
    assert_metric(trial, "b", "busy_s", 9, 5.4, 0);
}

static void test_speed_and_slowdown(void)
{
    g_autoptr(Trial) trial =
        simulate("duration='9s'", "rate='1/m'", "cost='4s'",
                 "<hosts name='h' count='1' cores='4' speed='2'/>"
                 "<faults><slow-host at='1s' for='2s' host='h1' factor='4'/></faults>");

    /* Of 2 s of work, 1 s is done before, 0.5 s during and 0.5 s after the slow time. */
    assert_figure(trial, "latency_mean_s", 3.5, 0);
    assert_metric(trial, "work", "cpu_s", 6, 3.5, 0);
}

static void test_shared_cores(void)
{
    g_autoptr(Trial) trial =
        simulate("duration='9s'", "rate='1000/s'", "cost='10ms' parallelism='5'",
                 "<hosts name='h' count='1' cores='2'/>");

    assert_metric(trial, "work", "cpu_s", 6, 12, 0.002);
    assert_metric(trial, "work", "busy_s", 6, 30, 0.011);
    assert_figure(trial, "tuples_delivered", 1800, 5);
}

static void test_contention_and_cold_start(void)
{
    g_autoptr(Trial) crowded = simulate("duration='10s'", "rate='10/s'",
                                        "cost='10ms' contention='0.25' parallelism='5'", HOSTS);
    g_autoptr(Trial) cold = simulate("duration='10s'", "rate='10/s'", "cost='10ms'",
                                     HOSTS "<platform cold='2s' cold-factor='6'/>");

    assert_figure(crowded, "latency_mean_s", 0.02, 0);
    assert_figure(crowded, "overprovisioned_s", 10, 0);
    assert_figure(cold, "latency_mean_s", 0.2 * 0.06 + 0.8 * 0.01, 0);
}

/* 100/s at the calibrated selectivity of 3 is 300/s, which needs 1.5 replicas of 5 ms. */
static void test_provisioning_is_calibrated(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_sim(trial,
              "<scenario name='s' duration='4s'>" HOSTS
              "<calibration><operator name='a' selectivity='3'/></calibration>"
              "<application name='A'><operator name='in' kind='Source' rate='100/s'/>"
              "<operator name='a' kind='Work' input='in'/>"
              "<operator name='b' kind='Sink' input='a' cost='5ms'/></application></scenario>",
              NULL);
    assert_figure(trial, "underprovisioned_s", 4, 0);
}

/* An Import's 150/s need 1.5 replicas of 10 ms, so two are neither too few nor too many. */
static void test_provisioning_counts_imports(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_sim(trial,
              "<scenario name='s' duration='4s'>" HOSTS
              "<application name='A'><operator name='in' kind='Source' rate='150/s'/>"
              "<operator name='give' kind='Export' input='in' stream='s'/></application>"
              "<application name='B'><operator name='get' kind='Import' stream='s' rate='150/s'/>"
              "<operator name='b' kind='Sink' input='get' cost='10ms' parallelism='2'/>"
              "</application></scenario>",
              NULL);
    assert_figure(trial, "underprovisioned_s", 0, 0);
    assert_figure(trial, "overprovisioned_s", 0, 0);
}

/* `b` gets half of 100/s, and 50/s that end after 2 s. At 18 ms, its two replicas are one too
 * many from then on: 0.9 replicas suffice. */
static void test_provisioning_divides_among_ports(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_sim(trial,
              "<scenario name='s' duration='5s'>" HOSTS
              "<application name='A'><operator name='in' kind='Source' rate='100/s'/>"
              "<operator name='brief' kind='Source' rate='50/s' count='100'/>"
              "<operator name='split' kind='Work' input='in' outputs='2'/>"
              "<operator name='a' kind='Sink' input='split:0'/>"
              "<operator name='b' kind='Sink' input='split:1 brief' cost='18ms' parallelism='2'/>"
              "</application></scenario>",
              NULL);
    assert_figure(trial, "overprovisioned_s", 3, 1e-6);
}

static void test_transport_cost(void)
{
    g_autoptr(Trial) trial = simulate("duration='10s'", "rate='10/s'", "",
                                      HOSTS "<platform send-cost='1ms' receive-cost='2ms'/>");

    assert_figure(trial, "latency_mean_s", 0.006, 0);
    assert_metric(trial, "work", "cpu_s", 9, 0.27, 0);
}

static void test_links(void)
{
    const char *site = "<hosts name='h' count='2' cores='4'/>"
                       "<platform latency='10ms' bandwidth='1MB/s'/>";
    const char *scenario = "<scenario name='links' duration='11s' warmup='1s' resolution='1s'>%s"
                           "<application name='A'>"
                           "<operator name='in' kind='Source' arrivals='even' host='h1' %s/>"
                           "<operator name='out' kind='Sink' input='in' host='h2' %s/>"
                           "</application></scenario>";
    g_autoptr(Trial) trial = trial_new();
    g_autofree char *light = g_strdup_printf(scenario, site, "rate='10/s' size='2000B'", "");
    g_autofree char *thick = g_strdup_printf(scenario, site, "rate='1000/s' size='2000B'", "");
    g_autofree char *tight =
        g_strdup_printf(scenario, site, "rate='1000/s' size='1B'", "queue='4'");

    trial_sim(trial, light, NULL);
    assert_figure(trial, "latency_mean_s", 0.012, 0);
    trial_sim(trial, thick, NULL);
    assert_figure(trial, "tuples_delivered", 11 * 500, 20);

    /* A window of four goes round once in 20 ms. */
    trial_sim(trial, tight, NULL);
    assert_figure(trial, "tuples_delivered", 11 * 200, 5);
}

static void test_count_ends_the_run(void)
{
    g_autoptr(Trial) trial =
        simulate("", "rate='100/s' count='1001' partitions='5' parallelism='2'",
                 "cost='50ms' parallelism='3' queue='4'", HOSTS);

    assert_figure(trial, "tuples_delivered", 1001, 0);
    assert_figure(trial, "tuples_pending", 0, 0);
    g_assert_cmpfloat(trial_number(trial, "SELECT max(value) FROM metrics WHERE operator = 'out' "
                                          "AND name = 'final_punctuations'"),
                      ==, 1);
}

/* Nothing is ever delivered, so no second has a p99. */
static void test_silence_violates_the_objective(void)
{
    g_autoptr(Trial) trial =
        simulate("duration='20s' objective='4500ms'", "rate='1/s'", "wait='1h'", HOSTS);

    assert_figure(trial, "slo_violation_s", 16, 0);
}

static void test_cost_from_a_field(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "log.csv", "time,tokens\n0,10\n1,30\n2,80\n");
    trial_sim(trial,
              "<scenario name='field' duration='5s'>" HOSTS
              "<trace name='log' file='log.csv' values='events'/><application name='A'>"
              "<operator name='in' kind='Source' trace='log'/>"
              "<operator name='work' kind='Work' input='in' cost='field(tokens,1ms)'/>"
              "<operator name='out' kind='Sink' input='work'/></application></scenario>",
              NULL);
    assert_figure(trial, "latency_mean_s", 0.04, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/tuple/exact/outage", test_outage);
    g_test_add_func("/tuple/exact/key-groups", test_key_groups);
    g_test_add_func("/tuple/exact/few-keys", test_few_keys_reach_every_replica);
    g_test_add_func("/tuple/exact/full-queue", test_full_queue);
    g_test_add_func("/tuple/exact/overflow-and-retention", test_overflow_and_retention);
    g_test_add_func("/tuple/exact/time-in-progress", test_time_in_progress);
    g_test_add_func("/tuple/exact/fusion", test_fusion);
    g_test_add_func("/tuple/exact/speed-and-slowdown", test_speed_and_slowdown);
    g_test_add_func("/tuple/exact/shared-cores", test_shared_cores);
    g_test_add_func("/tuple/exact/contention-and-cold-start", test_contention_and_cold_start);
    g_test_add_func("/tuple/exact/provisioning/calibrated", test_provisioning_is_calibrated);
    g_test_add_func("/tuple/exact/provisioning/imports", test_provisioning_counts_imports);
    g_test_add_func("/tuple/exact/provisioning/ports", test_provisioning_divides_among_ports);
    g_test_add_func("/tuple/exact/transport-cost", test_transport_cost);
    g_test_add_func("/tuple/exact/links", test_links);
    g_test_add_func("/tuple/exact/count", test_count_ends_the_run);
    g_test_add_func("/tuple/exact/silence", test_silence_violates_the_objective);
    g_test_add_func("/tuple/exact/cost-from-a-field", test_cost_from_a_field);
    return g_test_run();
}
