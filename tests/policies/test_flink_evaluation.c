/* `flink-autoscaler` against the figures in the tests of apache/flink-kubernetes-operator at
 * release-1.15.0, on evaluating metrics and on whole runs. Each comment names its source. */
#include "policies/flink_scaler.h"
#include "policies/flink_window.h"
#include "tests/support/scripted.h"

#define AT_ONCE "stabilization.interval=0 scale-down.max-factor=1 "
#define BAND "utilization.target=0.8 utilization.min=0.7 utilization.max=0.9 "

/* A target that no vertex can meet makes each say what it has evaluated. */
#define ADVISE_ONLY                                                                                \
    AT_ONCE "metrics.window=1s scaling.enabled=false utilization.target=0.01 restart.time=0 "

#define assert_near(value, expected) g_assert_cmpfloat_with_epsilon(value, expected, 1e-6)

static void set_flow(OrcaStage *stage, double in_per_s, double out_per_s, double load)
{
    stage->in_per_s = in_per_s;
    stage->out_per_s = out_per_s;
    stage->busy = stage->busiest = load;
}

/* ScalingMetricEvaluatorTest.testLagBasedSourceScaling */
static void test_lag(void)
{
    static const struct {
        const char *params;
        double lag, growth, target_rate, catch_up_rate;
    } rows[] = {
        {ADVISE_ONLY "catch-up.duration=2s", 1000, 50, 150, 500},
        {ADVISE_ONLY "catch-up.duration=1s", 1000, 50, 150, 1000},
        {ADVISE_ONLY "catch-up.duration=1s restart.time=2s", 1000, 50, 150, 1000},
        {ADVISE_ONLY "catch-up.duration=0", 1000, 50, 150, 0},
        {ADVISE_ONLY "catch-up.duration=1m", 0, 0, 100, 0},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(Scripted) job = scripted_new("flink-autoscaler", 2, rows[i].params);

        scripted_connect(job, 0, 1);
        job->stages[0].backlog = rows[i].lag;
        job->stages[0].backlog_growth_per_s = rows[i].growth;
        for (int at_s = 1; at_s <= 2; at_s++) {
            set_flow(&job->stages[0], 100, 200, at_s == 1 ? 0.8 : 0.6);
            set_flow(&job->stages[1], 200, 0, at_s == 1 ? 0.4 : 0.3);
            scripted_epoch(job, at_s);
        }
        assert_near(scripted_note(job, "a.true_processing_rate_per_s"), 100 / 0.7);
        assert_near(scripted_note(job, "b.true_processing_rate_per_s"), 200 / 0.35);
        assert_near(scripted_note(job, "a.target_data_rate_per_s"), rows[i].target_rate);
        assert_near(scripted_note(job, "b.target_data_rate_per_s"), 2 * rows[i].target_rate);
        assert_near(scripted_note(job, "a.catch_up_rate_per_s"), rows[i].catch_up_rate);
        assert_near(scripted_note(job, "b.catch_up_rate_per_s"), 2 * rows[i].catch_up_rate);
    }
}

/* ScalingMetricEvaluatorTest: testUtilizationBoundaryComputation and ...WithRestartTimesTracking.
 * Then ScalingTrackingTest. */
static void test_thresholds(void)
{
    static const FlinkHistory none;
    static const FlinkHistory tracked = {2, {{.restart_s = 180}, {.restart_s = 300}}};
    const double rows[][6] = {
        /* catch-up time, restart time, catch-up rate, catching up, up below, down above */
        {0, 1, 0, 0, 778, 1000},           {2, 1, 350, 0, 1128, 1700},
        {2, 1, 0, 0, 778, 1350},           {2, 1, 350, 1, 1050, INFINITY},
        {2, 1, 0, 1, 700, INFINITY},       {0, 300, 0, 0, 778, 1000},
        {60, 300, 350, 0, 1128, 4850},     {60, 300, 0, 0, 778, 4500},
        {60, 300, 350, 1, 1050, INFINITY}, {60, 300, 0, 1, 700, INFINITY},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        FlinkScaler scaler = {.upper = 0.9, .lower = 0.7, .catch_up_s = rows[i][0]};
        FlinkVertex vertex = {.target_rate_per_s = 700,
                              .restart_s = rows[i][1],
                              .catch_up_rate_per_s = rows[i][2],
                              .is_catching_up = rows[i][3] != 0};

        g_assert_cmpfloat(flink_scale_up_threshold(&scaler, &vertex), ==, rows[i][4]);
        g_assert_cmpfloat(flink_scale_down_threshold(&scaler, &vertex), ==, rows[i][5]);
    }
    g_assert_cmpfloat(flink_restart_s(&tracked, 600, 900), ==, 300);
    g_assert_cmpfloat(flink_restart_s(&none, 300, 900), ==, 300);
    g_assert_cmpfloat(flink_restart_s(&(FlinkHistory){1, {{.restart_s = 899}}}, 300, 900), ==, 899);
    g_assert_cmpfloat(flink_restart_s(&(FlinkHistory){1, {{.restart_s = 901}}}, 300, 900), ==, 900);
}

/* MetricsCollectionAndEvaluationTest: testTolerateAbsenceOfPendingRecordsMetric and
 * testScaleDownWithZeroProcessingRate. Then RecommendedParallelismTest.endToEnd, which only
 * advises. None decides before its window is full. */
static void test_whole_evaluations(void)
{
    static const struct {
        const char *params;
        uint32_t from;
        double rate, load, lag, growth, true_rate;
        uint32_t advice, to;
    } rows[] = {
        {"restart.time=0", 5, 500, 0.1, NAN, NAN, 5000, 1, 1},
        {"restart.time=0", 2, 0, 0.1, NAN, NAN, INFINITY, 1, 1},
        {BAND "restart.time=1s catch-up.duration=2s scaling.enabled=false", 1, 500, 0.85, 1900,
         -100 / 3.0, 500 / 0.85, 4, 1},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *params =
            g_strconcat(AT_ONCE "metrics.window=3s scale-down.interval=0 ", rows[i].params, NULL);
        g_autoptr(Scripted) job = scripted_new("flink-autoscaler", 1, params);

        job->stages[0].parallelism = rows[i].from;
        job->stages[0].backlog = rows[i].lag;
        job->stages[0].backlog_growth_per_s = rows[i].growth;
        set_flow(&job->stages[0], rows[i].rate, 0, rows[i].load);
        for (int at_s = 1; at_s <= 4; at_s++) {
            g_assert_true(isnan(scripted_note(job, "a.advice")));
            scripted_epoch(job, at_s);
        }
        assert_near(1 / scripted_note(job, "a.true_processing_rate_per_s"), 1 / rows[i].true_rate);
        g_assert_cmpfloat(scripted_note(job, "a.advice"), ==, rows[i].advice);
        g_assert_cmpuint(job->stages[0].parallelism, ==, rows[i].to);
    }

    /* The thresholds of the first. */
    FlinkScaler scaler = {.upper = 1, .lower = 0.4};
    FlinkVertex vertex = {.target_rate_per_s = 500};
    g_assert_cmpfloat(flink_scale_up_threshold(&scaler, &vertex), ==, 500);
    g_assert_cmpfloat(flink_scale_down_threshold(&scaler, &vertex), ==, 1250);
}

/* MetricsCollectionAndEvaluationTest.testObservedTprCollection. Its busy time promises 2,500/s. */
static void test_observations(void)
{
    static const double samples[][2] = {{1000000, 0.6}, {0, 0.6}, {100000, 0.5}, {0, 0.5}};
    g_autoptr(Scripted) job = scripted_new("flink-autoscaler", 1, ADVISE_ONLY "metrics.window=3s");

    set_flow(&job->stages[0], 500, 0, 0.2);
    for (size_t i = 0; i < G_N_ELEMENTS(samples); i++) {
        job->stages[0].backlog = samples[i][0];
        job->stages[0].blocked = samples[i][1];
        scripted_epoch(job, (double)i + 1);
    }
    assert_near(scripted_note(job, "a.true_processing_rate_per_s"), (500 / 0.4 + 500 / 0.5) / 2);
}

/* ScalingMetricEvaluatorTest.testBacklogProcessingEvaluation. An idle job shrinks unless it is
 * catching up. */
static void test_catching_up(void)
{
    static const double rows[][3] = {
        {100, 0, 0}, {100, NAN, 0}, {200, 250 * 300, 1}, {200, 180 * 300, 0}};

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(Scripted) job =
            scripted_new("flink-autoscaler", 1,
                         AT_ONCE "metrics.window=1s scale-down.interval=0 "
                                 "observed-true-processing-rate.min-observations=9");

        job->stages[0].parallelism = 10;
        job->stages[0].backlog = rows[i][1];
        set_flow(&job->stages[0], rows[i][0], 0, 0.1);
        scripted_epoch(job, 1);
        scripted_epoch(job, 2);
        g_assert_cmpuint(job->rescales, ==, rows[i][2] == 0);
    }
}

/* ScalingMetricEvaluatorTest: testObservedTprEvaluation, testMissingObservedTpr,
 * testMissingBusyTimeTpr, testZeroValuesForRatesOrBusyness, testBusyTimeEvaluation, getRateTest. */
static void test_true_rate(void)
{
    static FlinkWindow window;
    FlinkMetrics metrics = {ORCA_MINUTE, false, 30, 0.2, 2};

    flink_collect(&metrics, &window, (FlinkSample){0, 0, 0, 0, 0.1, 0.2, 200}, ORCA_SECOND, false);
    g_assert_true(isnan(flink_rates(&window).in));
    flink_collect(&metrics, &window, (FlinkSample){1, 0, 10, 0, 0.1, 0.3, 400}, 2 * ORCA_SECOND,
                  false);
    flink_collect(&metrics, &window, (FlinkSample){1, 4, 10, 0, 0.1, 0.4, NAN}, 3 * ORCA_SECOND,
                  false);
    assert_near(flink_rates(&window).in, 2);
    assert_near(flink_rates(&window).out, 10);
    assert_near(flink_load(&metrics, &window), 0.3);
    metrics.by_mean = true;
    assert_near(flink_load(&metrics, &window), 0.1);

    assert_near(flink_true_rate(&metrics, 35, 0.1, flink_observed_rate(&metrics, &window)), 350);
    metrics.observed_switch = 0.1;
    assert_near(flink_true_rate(&metrics, 35, 0.1, flink_observed_rate(&metrics, &window)), 300);
    assert_near(flink_true_rate(&metrics, 1, NAN, flink_observed_rate(&metrics, &window)), 300);
    metrics.min_observations = 3;
    assert_near(flink_true_rate(&metrics, 35, 0.1, flink_observed_rate(&metrics, &window)), 350);

    static const double endless[][2] = {{100, 0}, {0, 0}, {1, 0}, {0, 0.001}, {0, NAN}};
    for (size_t i = 0; i < G_N_ELEMENTS(endless); i++)
        g_assert_cmpfloat(flink_true_rate(&metrics, endless[i][0], endless[i][1], NAN), ==,
                          INFINITY);
    g_assert_true(isnan(flink_true_rate(&metrics, NAN, NAN, NAN)));
}

/* ScalingMetricsTest: computeObservedTpr and testComputeTprWithBackpressure. */
static void test_observed_rate(void)
{
    static const FlinkMetrics metrics = {.observed_lag_s = 30};
    static const double earlier = 123;
    const double rows[][4] = {
        {500, 1000, 0.5, earlier},    {0, 1000, 0.5, earlier},      {1e7, 900, 0.1, 900 / 0.9},
        {1e7, 900, 0.09, 900 / 0.91}, {1e7, 1000, 0.2, 1000 / 0.8}, {1e7, 1000, 0.19, 1000 / 0.81},
        {1e7, 100, 1, earlier},       {1e7, 500, 0, 500},           {1e7, 250, 0.75, 1000},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        assert_near(flink_observe(&metrics, rows[i][1], rows[i][0], rows[i][2], earlier),
                    rows[i][3]);
    g_assert_cmpfloat(flink_observe(&metrics, 0, 500, 0.1, earlier), ==, INFINITY);
}

/* ScalingMetricEvaluatorTest: testComputableOutputRatios, where the ratios are 2, 0.5 and then 0.2,
 * and testOutputRatioFallbackToOutPerSecond, where both sources feed both of the others. */
static void test_output_ratios(void)
{
    for (int crossed = 0; crossed < 2; crossed++) {
        g_autoptr(Scripted) job = scripted_new("flink-autoscaler", 4, ADVISE_ONLY);

        scripted_connect(job, 0, 2);
        scripted_connect(job, 1, 2);
        scripted_connect(job, crossed ? 0 : 2, 3);
        if (crossed)
            scripted_connect(job, 1, 3);
        set_flow(&job->stages[0], 100, 200, 1);
        set_flow(&job->stages[1], 100, 50, 1);
        set_flow(&job->stages[2], crossed ? 1 : 250, 0, 1);
        set_flow(&job->stages[3], 50, 0, 1);
        job->stages[1].backlog_growth_per_s = 900;
        scripted_epoch(job, 1);
        scripted_epoch(job, 2);
        assert_near(scripted_note(job, "c.target_data_rate_per_s"), 100 * 2 + 1000 * 0.5);
        assert_near(scripted_note(job, "d.target_data_rate_per_s"), crossed ? 700 : 700 * 0.2);
    }
}

/* BacklogBasedScalingTest.test */
static void test_backlog(void)
{
    static const struct {
        gboolean is_restarted;
        double rate, load, lag;
        uint32_t size;
    } steps[] = {
        {TRUE, 500, 0.85, 2000, 1}, {FALSE, 500, 0.85, 2000, 4}, {TRUE, 1800, 1, 6000, 4},
        {FALSE, 1800, 1, 3600, 4},  {FALSE, 1800, 1, 2000, 4},   {FALSE, 1800, 1, 400, 2},
        {TRUE, 900, 1, 2000, 2},    {FALSE, 900, 1, 1400, 2},    {FALSE, 900, 1, 800, 2},
        {FALSE, 900, 1, 300, 2},
    };
    g_autoptr(Scripted) job = NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        /* Its window is 1 s at first, and 2 s from the first rescale on. */
        if (i == 0 || i == 2) {
            g_autofree char *params = g_strdup_printf(
                AT_ONCE BAND "restart.time=1s catch-up.duration=2s scale-down.interval=0 "
                             "backlog-processing.lag-threshold=1s metrics.window=%ds",
                i == 0 ? 1 : 2);
            g_clear_pointer(&job, scripted_free);
            job = scripted_new("flink-autoscaler", 2, params);
            scripted_connect(job, 0, 1);
            job->stages[0].parallelism = job->stages[1].parallelism = steps[i].size;
        }
        if (steps[i].is_restarted)
            job->survey.changed_ns = (int64_t)i * ORCA_SECOND;
        set_flow(&job->stages[0], steps[i].rate, steps[i].rate, steps[i].load);
        set_flow(&job->stages[1], steps[i].rate, 0, steps[i].load);
        job->stages[0].backlog_growth_per_s = steps[i].lag - job->stages[0].backlog;
        job->stages[0].backlog = steps[i].lag;
        scripted_epoch(job, (double)i + 1);
        g_assert_cmpuint(job->stages[0].parallelism, ==, steps[i].size);
        g_assert_cmpuint(job->stages[1].parallelism, ==, steps[i].size);
    }
}

/* As BacklogBasedScalingTest.shouldTrackRestartDurationCorrectly has it, a restart lasts from the
 * decision until the job runs. The capacity is 1000 / 0.5 + 1000 x restart / 100 s. */
static void test_restart_tracking(void)
{
    g_autoptr(Scripted) job =
        scripted_new("flink-autoscaler", 1,
                     AT_ONCE "metrics.window=1s utilization.target=0.5 catch-up.duration=100s "
                             "restart.time=10s restart.time-tracking.enabled=true");

    set_flow(&job->stages[0], 1000, 0, 1);
    scripted_epoch(job, 1);
    scripted_epoch(job, 2);
    assert_near(scripted_note(job, "a.target_capacity_per_s"), 2100);
    job->survey.changed_ns = 42 * ORCA_SECOND;
    scripted_epoch(job, 50);
    scripted_epoch(job, 51);
    assert_near(scripted_note(job, "a.target_capacity_per_s"), 2400);
}

/* Each figure is the ms of a second that a vertex is busy for ten minutes, or as "900x9", for nine.
 * Gives a share for each minute, after one for the moment of the start. */
static GArray *by_minute(const char *text)
{
    GArray *shares = g_array_new(FALSE, FALSE, sizeof(double));

    g_array_append_vals(shares, &(double){0.8}, 1);
    for (char *end = (char *)text; *end != '\0';) {
        double share = (double)strtol(end, &end, 10) / 1000;
        for (long left = *end == 'x' ? strtol(end + 1, &end, 10) : 10; left > 0; left--)
            g_array_append_val(shares, share);
    }
    return shares;
}

/* A source of 200 replicas, whose last figure goes on, and a sink of 1,000. Gives
 * "MINUTE:SOURCE,SINK" of the first rescale, or else why the sink was last held. */
static char *run_windows(const char *version, const char *source_text, const char *sink_text)
{
    g_autofree char *params =
        g_strconcat(AT_ONCE "target.utilization=0.8 target.utilization.boundary=0.1 "
                            "restart.time=0 catch-up.duration=0 vertex.max-parallelism=10000 "
                            "scale-down.interval=3599s metrics.window=599s version=",
                    version, NULL);
    g_autoptr(Scripted) job = scripted_new("flink-autoscaler", 2, params);
    g_autoptr(GArray) source = by_minute(source_text);
    g_autoptr(GArray) sink = by_minute(sink_text);

    scripted_connect(job, 0, 1);
    job->stages[0].parallelism = 200;
    job->stages[1].parallelism = 1000;
    job->stages[0].max_parallelism = job->stages[1].max_parallelism = 4000;
    for (guint minute = 0; minute < sink->len; minute++) {
        set_flow(&job->stages[0], 80000, 80000,
                 g_array_index(source, double, MIN(minute, source->len - 1)));
        set_flow(&job->stages[1], 80000, 0, g_array_index(sink, double, minute));
        scripted_epoch(job, 60.0 * (minute + 1));
        if (job->rescales > 0)
            return g_strdup_printf("%u:%u,%u", minute, job->stages[0].parallelism,
                                   job->stages[1].parallelism);
    }
    return g_strdup(job->reason);
}

/* DelayedScaleDownEndToEndTest. Where it states a rule rather than a figure, the figure is worked
 * out from that: a size is ceil(replicas x busy / 800), by the highest mean of ten minutes among
 * the last 60, and shrinking waits until the sink's has been under 700 for all of those. */
static void test_delayed_scale_down(void)
{
#define SIX(first, rest) #first " " #rest " " #rest " " #rest " " #rest " " #rest " "
#define WITHIN "within the utilization band"
#define FALLING "800 790 780 770 760 750 740 730 720 710 700 "
#define FLIPS(high, low)                                                                           \
    G_STRINGIFY(high low high low high low high low high low high low high low high)
    static const char *const rows[][3] = {
        /* testDelayedScaleDownHappenInLastMetricWindow */
        {"800", "350 300 150 200 400 250 100", "70:200,500"},
        /* testScaleDownNeverHappenWhenMaxRecommendedParallelismWithinUtilizationBoundary */
        {"800", SIX(700, 690) SIX(700, 690) SIX(700, 690) SIX(700, 690) SIX(700, 690) "700",
         WITHIN},
        {"800", FLIPS(700, 690), WITHIN},
        {"800", SIX(790, 200) SIX(790, 200) SIX(790, 200) SIX(790, 200) SIX(790, 200) "790",
         WITHIN},
        {"800", FLIPS(790, 200), WITHIN},
        /* testScaleDownUtilizationBoundaryFromWithinToOutside */
        {"780", FALLING "690 680 670 660 660 660", "170:195,874"},
        {"780", SIX(700, 700) "700 700 700 700 700 690 680 670 660 660 660", "170:195,874"},
        {"780", SIX(800, 790) "790 790 790 790 790 690 680 670 660 660 660 660", "179:195,863"},
        {"780", FALLING "100 100 100 100 100 100", "170:195,800"},
        {"780", FALLING "200 200 200 200 200 700 100 100 100 100 100 100", "230:195,800"},
        /* testDelayedScaleDownIsResetWhenAnotherTaskScaleUp, and ...ScaleDown */
        {"800 800 800 800 950", "200 200 200 200 200", "47:227,1000"},
        {"200", "800 800 200 200 200 200 200", "70:50,1000"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *rescale = run_windows("1.15", rows[i][0], rows[i][1]);
        g_assert_cmpstr(rescale, ==, rows[i][2]);
    }

    /* testDelayedScaleDownIsCanceledWhenRecommendedParallelismIsGreaterOrEqual, which ends when the
     * mean reaches 800. The wait begins again, so it is not over after another idle hour. */
    static const int before[][2] = {{200, 40}, {700, 40}, {780, 40}, {790, 10},
                                    {760, 10}, {750, 10}, {350, 10}};
    for (size_t i = 0; i < 3 * G_N_ELEMENTS(before); i++) {
        int low = before[i / 3][0];
        int high = 800 + (int)(i % 3) * 50;
        g_autofree char *sink = g_strdup_printf("%dx%d %dx%.0f 200x60", low, before[i / 3][1], high,
                                                ceil(10.0 * (800 - low) / (high - low)));
        g_autofree char *outcome = run_windows("1.15", "800", sink);
        g_assert_cmpstr(outcome, ==, "waiting out scale-down.interval");
    }

    /* By JobVertexScaler at release-1.10.0, a vertex that is waiting shrinks when another grows,
     * and takes the latest advice. */
    g_autofree char *along = run_windows("1.10", "800 800 800 800 950", "200 200 200 200 200");
    g_autofree char *latest = run_windows("1.10", "800", "350 300 150 200 400 250 100");
    g_assert_cmpstr(along, ==, "47:227,250");
    g_assert_cmpstr(latest, ==, "70:200,125");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/flink-evaluation/lag", test_lag);
    g_test_add_func("/flink-evaluation/thresholds", test_thresholds);
    g_test_add_func("/flink-evaluation/whole", test_whole_evaluations);
    g_test_add_func("/flink-evaluation/observations", test_observations);
    g_test_add_func("/flink-evaluation/catching-up", test_catching_up);
    g_test_add_func("/flink-evaluation/true-rate", test_true_rate);
    g_test_add_func("/flink-evaluation/observed-rate", test_observed_rate);
    g_test_add_func("/flink-evaluation/output-ratios", test_output_ratios);
    g_test_add_func("/flink-evaluation/backlog", test_backlog);
    g_test_add_func("/flink-evaluation/restart-tracking", test_restart_tracking);
    g_test_add_func("/flink-evaluation/delayed-scale-down", test_delayed_scale_down);
    return g_test_run();
}
