/* `flink-autoscaler` against the figures in the tests of apache/flink-kubernetes-operator at
 * release-1.15.0, on sizing a vertex and deciding to rescale. Each comment names its source. */
#include "policies/flink_periods.h"
#include "policies/flink_scaler.h"
#include "tests/support/scripted.h"

#define ANY 2147483647

static const FlinkScaler plain = {15,
                                  .target = 1,
                                  .upper = 1.3,
                                  .lower = 0.7,
                                  .max_down_factor = 1,
                                  .max_up_factor = ANY,
                                  .min_parallelism = 1,
                                  .max_parallelism = 200,
                                  .effectiveness_threshold = 0.1,
                                  .min_scalability_observations = 3,
                                  .min_scalability = 0.5};
static const FlinkHistory no_history;

static FlinkScaler aiming_at(double target)
{
    FlinkScaler scaler = plain;

    scaler.target = target;
    scaler.upper = target + 0.3;
    scaler.lower = target - 0.3;
    return scaler;
}

static FlinkVertex vertex(uint32_t parallelism, uint32_t shards, double target_rate,
                          double true_rate)
{
    return (FlinkVertex){parallelism, 1, 720, shards, target_rate, .true_rate_per_s = true_rate};
}

static FlinkChange advise(const FlinkScaler *scaler, FlinkVertex evaluated,
                          const FlinkHistory *history)
{
    static FlinkDelay unused;

    return flink_advise(scaler, &evaluated, history, &unused, 0);
}

/* JobVertexScalerTest: testParallelismScaling, testMinParallelismLimitIsUsed,
 * testMaxParallelismLimitIsUsed, testDisableScaleDownInterval, testSendingScalingLimitedEvents. */
static void test_sizes(void)
{
    static const struct {
        double target, down, up, min, max;
        uint32_t from, shards;
        double target_rate, true_rate;
        uint32_t to;
        bool triggers;
    } rows[] = {
        {1, 1, ANY, 1, 200, 10, 720, 50, 100, 5, true},
        {0.8, 1, ANY, 1, 200, 10, 720, 50, 100, 8, false},
        {0.8, 1, ANY, 1, 200, 10, 720, 80, 100, 10, false},
        {0.8, 1, ANY, 1, 200, 10, 720, 60, 100, 8, false},
        {0.8, 1, ANY, 1, 200, 10, 720, 59, 100, 8, false},
        {0.5, 1, ANY, 1, 200, 2, 720, 100, 40, 10, true},
        {0.6, 1, ANY, 1, 200, 2, 720, 100, 100, 4, true},
        {1, 0.5, ANY, 1, 200, 10, 720, 10, 100, 5, true},
        {1, 0.6, ANY, 1, 200, 10, 720, 10, 100, 4, true},
        {1, 0.6, 0.5, 1, 200, 10, 720, 200, 10, 15, true},
        {1, 0.6, 0.6, 1, 200, 10, 720, 200, 10, 16, true},
        {0.7, 1, ANY, 5, 200, 10, 0, 100, 500, 5, true},
        {0.7, 1, ANY, 5, 200, 4, 0, 100, 500, 4, false},
        {1, 1, ANY, 1, 10, 10, 0, 500, 100, 10, false},
        {1, 1, ANY, 1, 10, 12, 0, 500, 100, 12, false},
        {1, 1, ANY, 1, 200, 10, 0, 50, 100, 5, true},
        {1, 1, ANY, 1, 200, 10, 15, 200, 100, 15, true},
        {1, 1, ANY, 1, 200, 10, 15, 199, 100, 15, true},
        /* Not a test of theirs: 1 - 0.7 is a little over 0.3 in a double. */
        {1, 0.7, ANY, 1, 200, 10, 0, 10, 100, 4, true},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        FlinkScaler scaler = aiming_at(rows[i].target);
        scaler.max_down_factor = rows[i].down;
        scaler.max_up_factor = rows[i].up;
        scaler.min_parallelism = rows[i].min;
        scaler.max_parallelism = rows[i].max;

        FlinkChange change = advise(
            &scaler, vertex(rows[i].from, rows[i].shards, rows[i].target_rate, rows[i].true_rate),
            &no_history);
        g_assert_cmpuint(change.parallelism, ==, rows[i].to);
        g_assert_cmpint(change.triggers, ==, rows[i].triggers);
    }
}

/* JobVertexScalerTest: testParallelismComputation, ...WithAdjustment, ...WithLimit and
 * testNumPartitionsAdjustment. */
static void test_alignment(void)
{
    static const struct {
        uint32_t from, shards, max_parallelism;
        double factor, fewest, most;
        uint32_t evenly, maximizing; /* 0 where they have no figure */
    } rows[] = {
        {1, 0, 720, 0.0001, 1, ANY, 1, 0},    {2, 0, 720, 0.1, 1, ANY, 1, 0},
        {6, 0, 720, 0.8, 1, ANY, 5, 0},       {16, 0, 128, 1.5, 1, ANY, 24, 0},
        {200, 0, 720, 2, 1, ANY, 400, 0},     {200, 0, 720, ANY, 1, ANY, 720, 0},
        {6, 36, 36, 0.8, 1, ANY, 6, 0},       {16, 128, 128, 1.5, 1, ANY, 32, 0},
        {200, 720, 720, 1.3, 1, ANY, 360, 0}, {200, 720, 720, ANY, 1, ANY, 720, 0},
        {10, 128, 128, 2.5, 1, ANY, 32, 26},  {6, 720, 720, 0.8, 1, 700, 5, 0},
        {8, 720, 720, 0.8, 8, 700, 8, 0},     {16, 128, 128, 1.5, 60, ANY, 64, 0},
        {200, 720, 720, 2, 1, 300, 240, 0},   {200, 720, 720, ANY, 1, 600, 360, 0},
        {6, 15, 128, 0.4, 1, ANY, 3, 0},      {7, 15, 128, 1.2, 1, ANY, 15, 0},
        {20, 35, 30, 0.9, 1, ANY, 18, 0},     {22, 35, 30, 1.1, 20, ANY, 22, 0},
        {80, 200, 128, 1.4, 1, ANY, 100, 0},  {24, 199, ANY, 4, 1, ANY, 199, 100},
    };
    FlinkScaler maximizing = plain;

    maximizing.alignment = FLINK_MAXIMIZE_UTILISATION;
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        FlinkVertex sized = {rows[i].from, 1, rows[i].max_parallelism, .shards = rows[i].shards};

        g_assert_cmpuint(flink_scale(&plain, &sized, rows[i].factor, rows[i].fewest, rows[i].most),
                         ==, rows[i].evenly);
        if (rows[i].maximizing > 0)
            g_assert_cmpuint(
                flink_scale(&maximizing, &sized, rows[i].factor, rows[i].fewest, rows[i].most), ==,
                rows[i].maximizing);
    }
}

/* testNumPartitionsAdjustment at release-1.14.0. Then by JobVertexScaler at release-1.10.0, which
 * does not go from under half of the partitions to all of them. */
static void test_alignment_of_older_releases(void)
{
    FlinkScaler older = plain;

    older.release = 14;
    g_assert_cmpuint(flink_scale(&older, &(FlinkVertex){22, 1, 30, .shards = 35}, 1.1, 20, ANY), ==,
                     20);
    older.release = 10;
    g_assert_cmpuint(flink_scale(&older, &(FlinkVertex){24, 1, ANY, .shards = 199}, 4, 1, ANY), ==,
                     67);
}

/* JobVertexScalerTest: testScaleDownAfterInterval, testImmediateScaleUpWithinScaleDownInterval,
 * testCancelDelayedScaleDownAfterNewParallelismIsSame, and
 * testMaxRecommendedParallelismUsedAfterScaleDownInterval. */
static void test_scale_down_interval(void)
{
    static const struct {
        int at_s; /* 0 begins a case */
        double target_rate;
        uint32_t to;
        bool triggers, is_delayed;
    } rows[] = {
        {0, 800, 100, false, true},  {10, 900, 100, false, true},   {40, 720, 100, false, true},
        {59, 640, 100, false, true}, {60, 700, 90, false, true},    {0, 800, 100, false, true},
        {10, 900, 100, false, true}, {12, 1700, 170, true, false},  {0, 800, 100, false, true},
        {10, 900, 100, false, true}, {12, 1000, 100, false, false}, {0, 500, 100, false, true},
        {30, 600, 100, false, true}, {65, 600, 60, true, true},
    };
    static FlinkDelay delay;
    FlinkScaler scaler = plain;

    scaler.scale_down_ns = ORCA_MINUTE;
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        FlinkVertex evaluated = vertex(100, 0, rows[i].target_rate, 1000);

        delay.advice.count *= rows[i].at_s != 0;
        FlinkChange change =
            flink_advise(&scaler, &evaluated, &no_history, &delay, rows[i].at_s * ORCA_SECOND);
        g_assert_cmpuint(change.parallelism, ==, rows[i].to);
        g_assert_cmpint(change.triggers, ==, rows[i].triggers);
        g_assert_cmpint(delay.advice.count > 0, ==, rows[i].is_delayed);
    }

    /* testMaxRecommendedParallelismEqualsCurrentParallelismReturnsNoChange */
    FlinkVertex evaluated = vertex(100, 0, 800, 1000);
    delay = (FlinkDelay){5 * ORCA_SECOND, {1, {{5 * ORCA_SECOND, 100, true}}}};
    FlinkChange change = flink_advise(&scaler, &evaluated, &no_history, &delay, 65 * ORCA_SECOND);
    g_assert_true(change.parallelism == 100 && !change.triggers);
}

/* DelayedScaleDownTest: the highest advice from a window's start on, and whether it triggers. */
static void test_highest_advice(void)
{
    static const struct {
        int at_s; /* 0 begins a case */
        RecentValue advice;
        int from_s;
        RecentValue highest;
    } rows[] = {
        {0, {0, 5, 1}, 0, {0, 5, 1}},    {1, {1, 9, 0}, 0, {1, 9, 0}}, {2, {2, 4, 1}, 0, {1, 9, 0}},
        {3, {3, 5, 1}, 0, {1, 9, 0}},    {4, {4, 6, 1}, 1, {1, 9, 0}}, {4, {4, 6, 1}, 2, {4, 6, 1}},
        {4, {4, 6, 1}, 4, {4, 6, 1}},    {0, {0, 5, 1}, 0, {0, 5, 1}}, {1, {1, 8, 0}, 0, {1, 8, 0}},
        {2, {2, 6, 1}, 0, {1, 8, 0}},    {3, {3, 4, 1}, 0, {1, 8, 0}}, {4, {4, 3, 1}, 1, {1, 8, 0}},
        {5, {5, 3, 1}, 2, {2, 6, 1}},    {6, {6, 3, 1}, 3, {3, 4, 1}}, {7, {7, 3, 1}, 4, {7, 3, 1}},
        {9, {9, 9, 0}, 7, {9, 9, 0}},    {0, {0, 5, 1}, 0, {0, 5, 1}}, {5, {5, 3, 1}, 0, {0, 5, 1}},
        {10, {10, 8, 1}, 0, {10, 8, 1}},
    };
    static Recent recent;

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        recent.count *= rows[i].at_s != 0;
        RecentValue highest = recent_highest(&recent, rows[i].advice, rows[i].from_s - 1);
        g_assert_cmpint(highest.at_ns, ==, rows[i].highest.at_ns);
        g_assert_cmpfloat(highest.value, ==, rows[i].highest.value);
        g_assert_cmpint(highest.flag, ==, rows[i].highest.flag);
    }
}

/* JobVertexScalerTest: testIneffectiveScalingDetection, testSendingIneffectiveScalingEvents. */
static void test_ineffective(void)
{
    static const struct {
        bool blocks;
        uint32_t from;
        double target_rate, true_rate;
        uint32_t to;
    } rows[] = {
        {true, 5, 100, 50, 10},   {true, 10, 180, 90, 20},  {true, 20, 180, 94, 20},
        {true, 20, 180, 95, 20},  {true, 20, 180, 98, 20},  {true, 10, 180, 90, 20},
        {true, 20, 180, 100, 36}, {false, 20, 180, 90, 40}, {true, 20, 45, 90, 10},
    };
    static FlinkHistory history;
    FlinkScaler scaler = plain;

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        scaler.blocks_ineffective = rows[i].blocks;
        FlinkChange change = advise(
            &scaler, vertex(rows[i].from, 0, rows[i].target_rate, rows[i].true_rate), &history);
        g_assert_cmpuint(change.parallelism, ==, rows[i].to);
        g_assert_cmpfloat_with_epsilon(change.expected_rate_per_s, rows[i].target_rate, 1e-9);
        if (i < 2)
            flink_remember(&history, (FlinkScaling){0, rows[i].from, rows[i].to, rows[i].true_rate,
                                                    change.expected_rate_per_s, NAN});
    }
}

/* JobVertexScalerTest: testCalculateScalingCoefficient and
 * testParallelismScalingWithObservedScalingCoefficient. */
static void test_scalability(void)
{
    static const struct {
        uint32_t sizes[3];
        double rates[3];
        double above, below;
        uint32_t to;
    } rows[] = {
        {{4, 2, 8}, {200, 100, 400}, 0.999, 1.001, 10},
        {{4, 2, 8}, {196, 99, 390}, 0.9, 1, 0},
        {{4, 2, 8}, {160, 96, 240}, 0.4, 0.9, 15},
        {{1, 2, 4}, {50, 80, 100}, 0.4, 0.9, 0},
        {{4}, {100}, 0.999, 1.001, 0},
        {{2, 4}, {80, 100}, 0.4, 0.9, 0},
        {{2, 4}, {80, 160}, 0.999, 1.001, 0},
    };
    FlinkScaler scaler = aiming_at(0.5);

    scaler.observes_scalability = true;
    scaler.min_scalability_observations = 1;
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        FlinkHistory history = {0};
        for (int j = 0; j < 3 && rows[i].sizes[j] > 0; j++)
            flink_remember(
                &history, (FlinkScaling){j, rows[i].sizes[j], .true_rate_per_s = rows[i].rates[j]});
        g_assert_cmpfloat(flink_scalability(&scaler, &history), >, rows[i].above);
        g_assert_cmpfloat(flink_scalability(&scaler, &history), <, rows[i].below);
        if (rows[i].to > 0)
            g_assert_cmpuint(advise(&scaler, vertex(2, 720, 100, 40), &history).parallelism, ==,
                             rows[i].to);
    }
}

/* ScalingExecutorTest, whose vertices have a target rate and a true one. Here each is a source. */
static void test_job_decisions(void)
{
#define BAND(min, max) "utilization.target=0.6 utilization.min=" #min " utilization.max=" #max
#define WIDE "utilization.target=0.5 target.utilization.boundary=1 "
    static const struct {
        const char *params;
        uint32_t from;
        double rates[3][2];
        const char *changes; /* the sizes, or for each whether it changes (+) or not (=) */
    } rows[] = {
        /* testUtilizationBoundaries */
        {BAND(0.6, 0.6), 10, {{70, 100}, {60, 100}}, "+="},
        {BAND(0.4, 0.8), 10, {{70, 100}, {60, 100}}, "=="},
        {BAND(0.4, 0.8), 10, {{70, 100}, {85, 100}}, "++"},
        {BAND(0.4, 0.8), 10, {{70, 100}, {70, 100}}, "=="},
        /* testNoScaleDownOnZeroLowerUtilizationBoundary */
        {BAND(0, 1), 100, {{1000, INFINITY}}, "="},
        /* testUtilizationBoundariesAndUtilizationMinMaxCompatibility */
        {"utilization.target=0.6 target.utilization.boundary=0.1",
         10,
         {{70, 100}, {85, 100}},
         "++"},
        {BAND(0.5, 0.7), 10, {{70, 100}, {85, 100}}, "++"},
        {BAND(0.3, 0.7) " target.utilization.boundary=1", 10, {{60, 100}, {85, 100}}, "=+"},
        {WIDE "utilization.max=0.6", 10, {{100, 99999}, {80, 99999}}, "=="},
        {WIDE "utilization.max=0.6", 10, {{50, 100}, {85, 100}}, "=+"},
        {WIDE "utilization.min=0.3", 10, {{80, 81}, {100, 101}}, "=="},
        {WIDE "utilization.min=0.3", 10, {{80, 79}, {100, 101}}, "++"},
        /* testVertexesExclusionForScaling */
        {"utilization.target=0.8 vertex.exclude.ids=b",
         10,
         {{80, 100}, {30, 100}, {80, 100}},
         "==="},
        {"utilization.target=0.8", 10, {{80, 100}, {30, 100}, {80, 100}}, "=+="},
        /* testExcludedPeriodsForScaling, with the decision at 00:00:02 */
        {"excluded.periods=00:00:02-00:05:02", 10, {{110, 100}, {110, 100}}, "=="},
        {"excluded.periods=00:01:42-00:05:02", 10, {{110, 100}, {110, 100}}, "++"},
        /* testAdjustByMaxParallelism, whose third vertex is keyed */
        {"utilization.target=1", 2, {{70, 20}, {70, 20}, {70, 20}}, "778"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        uint32_t count = (uint32_t)strlen(rows[i].changes);
        g_autofree char *params =
            g_strconcat("stabilization.interval=0 metrics.window=1s scale-down.interval=0 "
                        "catch-up.duration=0 scale-down.max-factor=1 ",
                        rows[i].params, NULL);
        g_autoptr(Scripted) job = scripted_new("flink-autoscaler", count, params);
        char changes[4] = "";

        job->stages[2].key_groups = 720;
        for (uint32_t j = 0; j < count; j++) {
            job->stages[j].parallelism = rows[i].from;
            job->stages[j].in_per_s = rows[i].rates[j][0];
            job->stages[j].busiest = rows[i].rates[j][0] / rows[i].rates[j][1];
        }
        scripted_epoch(job, 1);
        scripted_epoch(job, 2);
        for (uint32_t j = 0; j < count; j++) {
            uint32_t size = job->stages[j].parallelism;
            changes[j] = (char)(g_ascii_isdigit(rows[i].changes[j]) ? '0' + (int)size
                                : size == rows[i].from              ? '='
                                                                    : '+');
        }
        g_assert_cmpstr(changes, ==, rows[i].changes);
    }

    /* The last of testUtilizationBoundaries: 15/s to catch up take it out of the band. */
    FlinkScaler scaler = aiming_at(0.6);
    FlinkVertex behind = vertex(10, 0, 70, 100);
    scaler.upper = 0.8;
    behind.catch_up_rate_per_s = 15;
    g_assert_true(advise(&scaler, behind, &no_history).triggers);
}

/* CalendarUtilsTest, about Thursday 2023-12-14 14:01:30. */
static void test_excluded_periods(void)
{
    static const int64_t instant_s = 1702562490;
    static const struct {
        const char *periods;
        int before_s;
        FlinkPeriod expected;
    } rows[] = {
        {"09:13:17-08:15:18", 0, FLINK_MALFORMED},
        {"09:13:17-25:15:18", 0, FLINK_MALFORMED},
        {"09:13:17-11:15:18;18:01:20-16:00:00", 0, FLINK_MALFORMED},
        {"09:13:17-11:15:18 && 12:01:20-16:00:00", 0, FLINK_MALFORMED},
        {"* * * ? * 2,5555", 0, FLINK_MALFORMED},
        {"* * * ? * 2,5 && 18:01:20-16:00:00", 0, FLINK_MALFORMED},
        {"* * * ? * 2,5 && * * 11-13 * * ?", 0, FLINK_MALFORMED},
        {"09:13:17-11:15:18;14:01:20-16:00:00", 0, FLINK_EXCLUDED},
        {"09:13:17-11:15:18;14:01:20-16:00:00", 20, FLINK_ALLOWED},
        {"09:13:17-11:15:18;14:01:20-16:00:00", 4 * 3600, FLINK_EXCLUDED},
        {"* * 14-16 * * ?", 0, FLINK_EXCLUDED},
        {"* * 14-16 * * ?", 100, FLINK_ALLOWED},
        {"* * * ? * 2,5 && 14:01:20-16:00:00", 0, FLINK_EXCLUDED},
        {"* * * ? * 2,5 && 14:01:20-16:00:00", CRON_DAY_S, FLINK_ALLOWED},
        {"* * * ? * 2,5 && 14:01:20-16:00:00", 3 * CRON_DAY_S, FLINK_EXCLUDED},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        g_assert_cmpint(flink_match_periods(rows[i].periods, instant_s - rows[i].before_s), ==,
                        rows[i].expected);
}

/* By the rules that Quartz documents. June 2024 runs from a Saturday to a Sunday. */
static void test_excluded_days(void)
{
    static const int64_t june_s = 1717200000;
    static const char *const rows[][2] = {
        {"L * ?", "30"},           {"L-2 * ?", "28"},          {"LW * ?", "28"},
        {"1W * ?", "3"},           {"15W * ?", "14"},          {"16W * ?", "17"},
        {"12W * ?", "12"},         {"? * 6L", "28"},           {"? * FRI#3", "21"},
        {"? * L", "1 8 15 22 29"}, {"5 JUN ? 2020-2024", "5"}, {"5 JUN ? 2025,2030", ""},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *periods = g_strconcat("* * * ", rows[i][0], NULL);
        g_autoptr(GString) days = g_string_new("");

        for (int64_t day = 0; day < 30; day++) {
            if (flink_match_periods(periods, june_s + day * CRON_DAY_S) != FLINK_ALLOWED)
                g_string_append_printf(days, "%d ", (int)day + 1);
        }
        g_assert_cmpstr(g_strchomp(days->str), ==, rows[i][1]);
    }
    for (const char *const *bad = ORCA_TEXTS("* * * L-31 * ?", "* * * W * ?", "* * * ? * 6#6");
         *bad; bad++)
        g_assert_cmpint(flink_match_periods(*bad, june_s), ==, FLINK_MALFORMED);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/flink-scaler/sizes", test_sizes);
    g_test_add_func("/flink-scaler/alignment", test_alignment);
    g_test_add_func("/flink-scaler/alignment-of-older-releases", test_alignment_of_older_releases);
    g_test_add_func("/flink-scaler/scale-down-interval", test_scale_down_interval);
    g_test_add_func("/flink-scaler/highest-advice", test_highest_advice);
    g_test_add_func("/flink-scaler/ineffective", test_ineffective);
    g_test_add_func("/flink-scaler/scalability", test_scalability);
    g_test_add_func("/flink-scaler/job-decisions", test_job_decisions);
    g_test_add_func("/flink-scaler/excluded-periods", test_excluded_periods);
    g_test_add_func("/flink-scaler/excluded-days", test_excluded_days);
    return g_test_run();
}
