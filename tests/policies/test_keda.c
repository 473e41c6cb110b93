/* `keda` against kedacore/keda at v2.20.2: the figures of its tests, and the rules of its source.
 */
#include "policies/cron.h"
#include "policies/keda_lag.h"
#include "tests/support/scripted.h"

/* The HPA follows the advice at once. */
#define UNLIMITED "scaleUp.pods=1000 scaleDown.stabilizationWindowSeconds=0 tolerance=0 "

static Scripted *consumer_new(const char *params, uint32_t replicas, uint32_t partitions)
{
    Scripted *consumer = scripted_new("keda", 1, params);

    consumer->stages[0].parallelism = consumer->stages[0].running = replicas;
    consumer->stages[0].min_parallelism = 0;
    consumer->stages[0].partitions = partitions;
    return consumer;
}

/* Decides every 15 s until then, and gives the replicas. */
static uint32_t run_until(Scripted *consumer, double lag, int until_s)
{
    consumer->stages[0].lag = consumer->survey.lag = lag;
    for (int at_s = (int)(consumer->now_ns / ORCA_SECOND) + 15; at_s <= until_s; at_s += 15)
        scripted_epoch(consumer, at_s);
    return consumer->stages[0].parallelism;
}

/* TestGetNextFactor and TestFindFactors, of pkg/scalers/kafka_scaler_test.go. */
static void test_even_distribution(void)
{
    static const uint32_t next[][2] = {{10, 1},  {20, 2},   {40, 4},  {50, 5},
                                       {99, 10}, {100, 10}, {101, 20}};
    static const uint32_t factors[][10] = {{1, 2, 5, 10},
                                           {1, 13},
                                           {1, 17},
                                           {1, 5, 25},
                                           {1, 2, 5, 10, 25, 50},
                                           {1, 2, 4, 5, 10, 20, 25, 50, 100}};

    for (size_t i = 0; i < G_N_ELEMENTS(next); i++) {
        g_autoptr(Scripted) consumer =
            consumer_new(UNLIMITED "ensureEvenDistributionOfPartitions=true", 3, 100);
        g_assert_cmpuint(run_until(consumer, next[i][0], 15), ==, next[i][1]);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(factors); i++) {
        size_t last = 0;
        while (factors[i][last + 1] != 0)
            last++;
        for (size_t j = 0; j < last; j++)
            g_assert_cmpuint(keda_even_consumers(factors[i][j] + 1, factors[i][last], 1), ==,
                             factors[i][j + 1]);
    }
}

/* The first is the valid case of TestGetLagForPartition_MissingPartition: offset 100 of 150. */
static void test_partitions(void)
{
    static const struct {
        const char *params;
        double lags[3];
        uint32_t first, second; /* by then only partition 0 has committed */
    } rows[] = {
        {UNLIMITED "allowIdleConsumers=true lagThreshold=1", {50}, 50, 50},
        {UNLIMITED "", {900, 900}, 12, 12},
        {UNLIMITED "limitToPartitionsWithLag=true", {900, 900}, 2, 2},
        {UNLIMITED "excludePersistentLag=true", {20, 50, 10}, 8, 2},
        {UNLIMITED "excludePersistentLag=true", {0, 50}, 5, 1},
        {UNLIMITED "metricType=Value allowIdleConsumers=true", {20}, 6, 12},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(Scripted) consumer = consumer_new(rows[i].params, 3, 12);
        double lag = rows[i].lags[0] + rows[i].lags[1] + rows[i].lags[2];

        memcpy(consumer->partition_lags, rows[i].lags, sizeof rows[i].lags);
        g_assert_cmpuint(run_until(consumer, lag, 15), ==, rows[i].first);
        consumer->committed_offsets[0] = 100;
        g_assert_cmpuint(run_until(consumer, lag, 30), ==, rows[i].second);

        /* Persistent lag still counts as activity. */
        g_assert_cmpuint(run_until(consumer, lag, 900), >, 0);
    }
}

/* pkg/scaling/executor/scale_scaledobjects.go. It polls at 15 s, 45 s and so on. */
static void test_zero(void)
{
    g_autoptr(Scripted) consumer =
        consumer_new("activationLagThreshold=5 cooldownPeriod=60", 2, 12);
    g_autoptr(Scripted) patient = consumer_new("initialCooldownPeriod=100", 1, 12);
    g_autoptr(Scripted) idling = consumer_new("idleReplicaCount=0 minReplicaCount=3", 3, 12);
    g_autoptr(Scripted) by_cpu = consumer_new("kafka=false cpu.value=50", 1, 12);

    g_assert_cmpuint(run_until(consumer, 5, 15), ==, 0);
    g_assert_cmpuint(run_until(consumer, 100, 30), ==, 0);
    g_assert_cmpuint(run_until(consumer, 100, 45), ==, 1);
    g_assert_cmpuint(run_until(consumer, 100, 60), ==, 4);
    g_assert_cmpuint(run_until(consumer, 100, 75), ==, 8);
    g_assert_cmpuint(run_until(consumer, 0, 120), ==, 10);
    g_assert_cmpuint(run_until(consumer, 0, 135), ==, 0);

    g_assert_cmpuint(run_until(patient, 0, 90), ==, 1);
    g_assert_cmpuint(run_until(patient, 0, 105), ==, 0);
    g_assert_cmpuint(run_until(idling, 0, 30), ==, 0);
    g_assert_cmpuint(run_until(idling, 1, 45), ==, 3);
    g_assert_cmpuint(run_until(by_cpu, 0, 900), ==, 1);
}

/* pkg/fallback/fallback_test.go has the first four: threshold 3, 10 replicas. */
static void test_fallback(void)
{
    static const struct {
        const char *behavior;
        uint32_t from, to;
    } rows[] = {{"static", 5, 10},
                {"static", 15, 10},
                {"currentReplicas", 6, 6},
                {"currentReplicasIfHigher", 4, 10},
                {"currentReplicasIfHigher", 15, 15},
                {"currentReplicasIfLower", 4, 4},
                {"currentReplicasIfLower", 15, 10}};
    g_autoptr(Scripted) without = consumer_new("", 5, 20);

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *params = g_strconcat(
            UNLIMITED "fallback.replicas=10 fallback.behavior=", rows[i].behavior, NULL);
        g_autoptr(Scripted) consumer = consumer_new(params, rows[i].from, 20);

        /* By 30 s the HPA has asked twice and the operator once. */
        g_assert_cmpuint(run_until(consumer, NAN, 30), ==, rows[i].from);
        g_assert_cmpuint(run_until(consumer, NAN, 45), ==, rows[i].to);
        g_assert_cmpuint(run_until(consumer, NAN, 900), ==, rows[i].to);
        g_assert_cmpuint(run_until(consumer, 20, 915), ==, 2);
    }
    g_assert_cmpuint(run_until(without, NAN, 900), ==, 5);
}

static void test_several_triggers(void)
{
    g_autoptr(Scripted) consumer =
        consumer_new(UNLIMITED "cpu.value=50 metric.name=queue_size metric.threshold=100", 4, 12);

    consumer->stages[0].cpu_request = 0.5;
    consumer->stages[0].cpu = 0.5;
    g_assert_cmpuint(run_until(consumer, 30, 15), ==, 8);
    consumer->stages[0].cpu = 0.01;
    g_assert_cmpuint(run_until(consumer, 30, 30), ==, 3);
    consumer->stages[0].queue_size = 650;
    g_assert_cmpuint(run_until(consumer, 0, 900), ==, 7);
}

/* It begins on Friday 2024-03-01 at 21:00. By pkg/scalers/cron_scaler.go, it is active while the
 * next end comes before the next start, so all weekend until Monday at 06:00. */
static void test_cron(void)
{
    g_autoptr(Scripted) consumer = consumer_new(
        "kafka=false\ncooldownPeriod=0\nstart-time=2024-03-01T21:00\ncron.desiredReplicas=3\n"
        "cron.start=30 22 * * mon-fri\ncron.end=0 6 * * *",
        1, 0);
    static const int rows[][2] = {
        {89, 0},           {91, 3}, {57 * 60 - 1, 3}, {57 * 60 + 1, 0}, {3 * 1440 + 89, 0},
        {3 * 1440 + 91, 3}};
    Cron cron;

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        g_assert_cmpuint(run_until(consumer, 0, 60 * rows[i][0]), ==, rows[i][1]);

    /* From Thursday 1970-01-01. With both kinds of day stated, either will do. */
    g_assert_cmpstr(cron_parse("*/20 9-17/4 15 * 0", false, &cron), ==, "");
    g_assert_cmpint(cron_next(&cron, 0), ==, 3 * CRON_DAY_S + 9 * 3600);
    g_assert_cmpint(cron_next(&cron, 14 * CRON_DAY_S + 9 * 3600 + 2400), ==,
                    14 * CRON_DAY_S + 13 * 3600);
    for (const char *const *bad =
             ORCA_TEXTS("", "* * * *", "60 * * * *", "5-1 * * * *", "*/0 * * * *", "* * * * 7");
         *bad; bad++)
        g_assert_null(cron_parse(*bad, false, &cron));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/keda/even-distribution", test_even_distribution);
    g_test_add_func("/keda/partitions", test_partitions);
    g_test_add_func("/keda/zero", test_zero);
    g_test_add_func("/keda/fallback", test_fallback);
    g_test_add_func("/keda/several-triggers", test_several_triggers);
    g_test_add_func("/keda/cron", test_cron);
    return g_test_run();
}
