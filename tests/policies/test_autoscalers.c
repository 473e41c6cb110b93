/* The autoscalers against their sources' own figures, on scripted metrics. */
#include "tests/support/rig.h"

enum {
    MINUTE = 60,
    HOUR = 3600,
};

/* Pushes are as rare as polls, so that a day is quick. */
#define JOB(source, work)                                                                          \
    "<platform metric-push='15s'/><application name='J'>"                                          \
    "<operator name='src' kind='Source' rate='1/s' " source "/>"                                   \
    "<operator name='work' kind='Work' input='src' cost='1ms' " work "/>"                          \
    "<operator name='out' kind='Sink' input='work'/></application>"
#define SIZED(replicas) JOB("", "parallelism='" #replicas "'")

static void load(Rig *rig, double rate, double capacity, double backlog)
{
    *rig_flow(rig, "src") = (RigFlow){.in = rate, .out = rate, .backlog = backlog};
    *rig_flow(rig, "work") = (RigFlow){.in = rate, .out = rate, .capacity = capacity};
    *rig_flow(rig, "out") = (RigFlow){.in = rate};
}

/* Every size that `work` is given until then, in order. */
static const char *sizes_until(Rig *rig, double until_s)
{
    rig_run(rig, until_s);
    g_string_truncate(rig->seen, 0);
    for (guint i = 0; i < rig->records->len; i++) {
        if (strstr(g_ptr_array_index(rig->records, i), "!rescale") == NULL)
            continue;
        const char *to = strstr(g_ptr_array_index(rig->details, i), "\"to\": ");
        g_string_append_printf(rig->seen, "%s%d", rig->seen->len > 0 ? " " : "",
                               (int)strtol(to + 6, NULL, 10));
    }
    return rig->seen->str;
}

static void assert_held(const Rig *rig, const char *words)
{
    g_assert_nonnull(strstr(rig_detail(rig, "~ work"), words));
}

static void test_ds2_figures(void)
{
    static const struct {
        double source, a_in, a_out, b_in;
        uint32_t sizes[2][2];
    } rows[] = {
        {100, 50, 400, 100, {{2, 8}, {4, 16}}},
        {200, 40, 700, 99, {{5, 36}, {10, 71}}},
        {200, 10, 700, 201, {{20, 70}, {40, 140}}},
    };

    for (size_t i = 0; i < 2 * G_N_ELEMENTS(rows); i++) {
        g_autoptr(Rig) rig = rig_new(
            "<application name='J'><operator name='s1' kind='Source' rate='1/s'/>"
            "<operator name='s2' kind='Source' rate='1/s'/>"
            "<operator name='a' kind='Work' input='s1 s2' cost='1ms' max-parallelism='500'/>"
            "<operator name='b' kind='Work' input='a' cost='1ms' max-parallelism='500'/>"
            "<operator name='out' kind='Sink' input='b'/></application>",
            "ds2", NULL);
        const size_t row = i / 2;
        double second = i % 2 == 1 ? rows[row].source : 0;
        *rig_flow(rig, "s1") = (RigFlow){.in = 5, .out = 5, .offered = rows[row].source};
        *rig_flow(rig, "s2") = (RigFlow){.in = second / 20, .out = second / 20, .offered = second};
        *rig_flow(rig, "a") =
            (RigFlow){rows[row].a_in, rows[row].a_out, .capacity = rows[row].a_in};
        *rig_flow(rig, "b") = (RigFlow){rows[row].b_in, 1, .capacity = rows[row].b_in};
        *rig_flow(rig, "out") = (RigFlow){.in = 1};
        rig_run(rig, 120);
        rig_expect(rig, "!rescale", "30 !rescale a\n30 !rescale b\n");
        g_assert_cmpuint(rig_parallelism(rig, "a"), ==, rows[row].sizes[i % 2][0]);
        g_assert_cmpuint(rig_parallelism(rig, "b"), ==, rows[row].sizes[i % 2][1]);
    }
}

static void test_ds2_activation(void)
{
    g_autoptr(Rig) rig = rig_new(SIZED(4), "ds2", "warm_up_time=2", "activation_time=3",
                                 "combine=median", "target=0.5", NULL);

    /* Whole epochs end at 45 s, 60 s and so on; the advice of the third to fifth is 4, 20, 6. */
    load(rig, 200, 100, 0);
    rig_run(rig, 60);
    load(rig, 1000, 100, 0);
    rig_run(rig, 75);
    load(rig, 300, 100, 0);
    g_assert_cmpstr(sizes_until(rig, 10 * MINUTE), ==, "6");
    rig_expect(rig, "!rescale", "105 !rescale work\n");
}

static void test_lost_metrics(const void *policy)
{
    g_autoptr(Rig) rig = rig_new(SIZED(10), policy, NULL);
    double rate = g_str_equal(policy, "ds2")                ? 950
                  : g_str_equal(policy, "flink-autoscaler") ? 600
                  : g_str_equal(policy, "forecast")         ? 900
                                                            : 800;

    load(rig, rate, 100, 100);
    rig_run(rig, HOUR);
    rig_flow(rig, "src")->silent = rig_flow(rig, "work")->silent = TRUE;
    rig_run(rig, HOUR + 600);
    load(rig, rate, 100, 100);
    g_assert_cmpstr(sizes_until(rig, 3 * HOUR), ==, "");

    /* Like every shipped autoscaler, it also restarts what fails. */
    rig_crash(rig, "work", 3);
    rig_expect(rig, "!restart_pe", "10800 !restart_pe J/work[3]\n");
}

static void test_flink_formula(void)
{
    g_autoptr(Rig) plain = rig_new(SIZED(4), "flink-autoscaler", NULL);
    g_autoptr(Rig) lagging = rig_new(SIZED(4), "flink-autoscaler", NULL);

    load(plain, 1000, 200, 0);
    g_assert_cmpstr(sizes_until(plain, HOUR), ==, "8");
    rig_expect(plain, "!rescale", "1200 !rescale work\n");
    load(lagging, 1000, 200, 600000);
    g_assert_cmpstr(sizes_until(lagging, HOUR), ==, "10");
}

static size_t flip_for_a_day(Rig *rig)
{
    for (int half = 0; half < 48; half++) {
        load(rig, half % 2 == 0 ? 1000 : 300, 200, 0);
        rig_run(rig, (half + 1) * 30.0 * MINUTE);
    }
    return strlen(sizes_until(rig, 24 * HOUR));
}

static void test_flink_scale_down_interval(void)
{
    g_autoptr(Rig) patient = rig_new(SIZED(8), "flink-autoscaler", NULL);
    g_autoptr(Rig) eager =
        rig_new(SIZED(8), "flink-autoscaler", "job.autoscaler.scale-down.interval=0", NULL);

    g_assert_cmpuint(flip_for_a_day(patient), ==, 0);
    assert_held(patient, "scale-down.interval");
    g_assert_cmpuint(flip_for_a_day(eager), >, 0);
}

static void test_flink_no_input(void)
{
    g_autoptr(Rig) rig = rig_new(SIZED(20), "flink-autoscaler", NULL);

    load(rig, 0, 200, 0);
    g_assert_cmpstr(sizes_until(rig, 8 * HOUR), ==, "8 4 2 1");
}

static void test_flink_catching_up(void)
{
    g_autoptr(Rig) lagging = rig_new(SIZED(20), "flink-autoscaler", NULL);
    g_autoptr(Rig) clear = rig_new(SIZED(20), "flink-autoscaler", NULL);

    load(lagging, 1000, 200, 600000);
    g_assert_cmpstr(sizes_until(lagging, 3 * HOUR), ==, "");
    assert_held(lagging, "catching up");
    load(clear, 1000, 200, 0);
    g_assert_cmpstr(sizes_until(clear, 3 * HOUR), ==, "8");
    rig_expect(clear, "!rescale", "4800 !rescale work\n");
}

static void test_flink_skew(void)
{
    g_autoptr(Rig) rig = rig_new(SIZED(4), "flink-autoscaler", "utilization.max=0.9", NULL);

    load(rig, 1000, 500, 0);
    rig_flow(rig, "work")->hot = 0.5;
    g_assert_cmpstr(sizes_until(rig, 21 * MINUTE), ==, "7");
    g_assert_nonnull(strstr(rig_detail(rig, "!rescale"), "\"true_processing_rate_per_s\": 1000,"));
}

static void test_flink_alignment(void)
{
    static const char *const rows[][2] = {
        {"OFF", "10"}, {"BALANCED", "11"}, {"EVENLY_SPREAD", "16"}};

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *mode =
            g_strconcat("scaling.parallelism-alignment.mode=", rows[i][0], NULL);
        g_autoptr(Rig) rig = rig_new(JOB("", "parallelism='4' route='key' key-groups='128'"),
                                     "flink-autoscaler", mode, NULL);
        load(rig, 1000, 200, 600000);
        g_assert_cmpstr(sizes_until(rig, 21 * MINUTE), ==, rows[i][1]);
    }
}

static void test_hpa_limits(void)
{
    g_autoptr(Rig) rig = rig_new(SIZED(1), "hpa", "averageUtilization=50", "behavior=true", NULL);

    load(rig, 1500, 100, 0);
    g_assert_cmpstr(sizes_until(rig, 600), ==, "5 10 20 30");
    load(rig, 1400, 100, 0);
    g_assert_cmpstr(sizes_until(rig, 1200), ==, "5 10 20 30");
    assert_held(rig, "tolerance");

    /* The last advice of 30 comes at 1,215 s, from the sample of 1,200 s. */
    load(rig, 100, 100, 0);
    g_assert_cmpstr(sizes_until(rig, 1514), ==, "5 10 20 30");
    g_assert_cmpstr(sizes_until(rig, 1515), ==, "5 10 20 30 2");
}

static void test_hpa_both_windows(void)
{
    g_autoptr(Rig) rig = rig_new(SIZED(2), "hpa", "minReplicas=2", "target=0.5",
                                 "behavior.scaleUp.stabilizationWindowSeconds=300", NULL);
    static const double advice[] = {2, 3, 1};

    for (size_t i = 0; i < G_N_ELEMENTS(advice); i++) {
        load(rig, advice[i] * 50, 100, 0);
        rig_run(rig, (double)(i + 1) * MINUTE);
    }
    g_assert_cmpstr(sizes_until(rig, 4 * MINUTE), ==, "");
    assert_held(rig, "stabilization");
}

static void test_hpa_own_metric_named_lag(void)
{
    g_autoptr(Rig) rig = rig_new(SIZED(1), "hpa", "metric=lag", "target=10", NULL);

    rig_run(rig, 14);
    rig_push(rig, "work", 0, "lag", 30);
    g_assert_cmpstr(sizes_until(rig, 16), ==, "3");
}

static void test_keda_partitions(void)
{
    const char *job = JOB("partitions='64'", "parallelism='63'");
    g_autoptr(Rig) tolerant = rig_new(job, "keda", "lagThreshold=3000", NULL);
    g_autoptr(Rig) exact = rig_new(job, "keda", "lagThreshold=3000", "tolerance=0", NULL);

    load(tolerant, 1000, 200, 450000);
    g_assert_cmpstr(sizes_until(tolerant, 600), ==, "");
    assert_held(tolerant, "tolerance");
    load(exact, 1000, 200, 450000);
    g_assert_cmpstr(sizes_until(exact, 600), ==, "64");
}

static void test_keda_cooldown(void)
{
    g_autoptr(Rig) rig = rig_new(SIZED(6), "keda", "cooldownPeriod=60", NULL);

    load(rig, 1000, 200, 0);
    g_assert_cmpstr(sizes_until(rig, 200), ==, "1");
    g_assert_nonnull(strstr(rig_detail(rig, "!rescale"), "cooldown"));
}

static void test_dhalion(void)
{
    static const struct {
        double blocked;
        const char *sizes;
    } rows[] = {{0, ""}, {0.01, ""}, {0.2, "5"}, {0.5, "8"}, {1, "20"}};

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(Rig) rig = rig_new(SIZED(4), "dhalion", NULL);
        load(rig, 800, 200, 0);
        rig_flow(rig, "src")->blocked = rows[i].blocked;
        g_assert_cmpstr(sizes_until(rig, 120), ==, rows[i].sizes);
        load(rig, 1, 200, 0);
        g_assert_cmpstr(sizes_until(rig, HOUR), ==, rows[i].sizes);
    }
}

static void test_schedule(void)
{
    g_autoptr(Rig) rig = rig_new(SIZED(3), "schedule", "plan=1m=8, 1h30m=2", "cycle=2h", NULL);

    g_assert_cmpstr(sizes_until(rig, 3 * HOUR), ==, "8 2 8");
    rig_expect(rig, "!rescale", "60 !rescale work\n5400 !rescale work\n7260 !rescale work\n");
}

/* It is longer than a day, so it does not repeat; and no step falls on a poll. */
static void test_schedule_long_plan(void)
{
    g_autoptr(GString) plan = g_string_new("plan=");
    g_autoptr(GString) expected = g_string_new("");

    for (int i = 1; i <= 1100; i++) {
        g_string_append_printf(plan, "%ds=%d,", 91 * i + 1, 1 + i % 2);
        g_string_append_printf(expected, "%d !rescale work\n", 91 * i + 1);
    }

    g_autoptr(Rig) rig = rig_new(SIZED(3), "schedule", plan->str, NULL);
    rig_run(rig, 49 * HOUR);
    rig_expect(rig, "!rescale", expected->str);
}

static void test_schedule_by_operator(void)
{
    g_autoptr(Rig) rig = rig_new(JOB("", ""), "schedule", "cycle=1m",
                                 "plan=work: 7s=2, 30.5s=4\n# a comment\nout: 20s=3; 40s=1", NULL);

    rig_run(rig, 70);
    rig_expect(rig, "!rescale",
               "7 !rescale work\n20 !rescale out\n30.5 !rescale work\n40 !rescale out\n"
               "67 !rescale work\n");
}

static void test_schedule_waits_for_costs(void)
{
    g_autoptr(Rig) rig =
        rig_new("<application name='J'><operator name='src' kind='Source' rate='1/s'/>"
                "<operator name='work' kind='Work' input='src'/></application>",
                "schedule", "plan=0s=4", NULL);

    *rig_flow(rig, "work") = (RigFlow){.in = 50, .capacity = 100};
    g_assert_cmpstr(sizes_until(rig, MINUTE), ==, "4");
}

static void test_forecast_scales_ahead(void)
{
    g_autoptr(Rig) rig = rig_new(SIZED(3), "forecast", "cycle=4h", "horizon=10m", "margin=0", NULL);

    for (int cycle = 0; cycle < 3; cycle++) {
        load(rig, 250, 100, 0);
        rig_run(rig, (4 * cycle + 2) * HOUR - 1);

        /* At 95/s a replica, 250/s need 3 and 1,000/s need 11. The first rise is not foreseen. */
        g_assert_cmpuint(rig_parallelism(rig, "work"), >=, cycle > 0 ? 11 : 3);
        g_assert_cmpuint(rig_parallelism(rig, "work"), <=, cycle > 0 ? 13 : 3);
        load(rig, 1000, 100, 0);
        rig_run(rig, (4 * cycle + 3) * HOUR);
        g_assert_cmpuint(rig_parallelism(rig, "work"), >=, 10);
        load(rig, 250, 100, 0);
        rig_run(rig, (4 * cycle + 4) * HOUR);
        g_assert_cmpuint(rig_parallelism(rig, "work"), <=, 5);
    }
}

static void test_forecast_undoes(void)
{
    g_autoptr(Rig) rig = rig_new(SIZED(4), "forecast", NULL);

    /* Something that they share lets the replicas take 400/s together, however many they are. */
    for (int at_s = 15; at_s <= HOUR; at_s += 15) {
        load(rig, 400, 400.0 / MAX(rig_parallelism(rig, "work"), 4), 0);
        rig_flow(rig, "src")->offered = 600;
        rig_run(rig, at_s);
    }
    g_assert_true(g_regex_match_simple("^[7-9] 4$", sizes_until(rig, HOUR), 0, 0));
    assert_held(rig, "did not help");
}

static void test_forecast_weighs_the_pause(void)
{
    static const struct {
        const char *price;
        uint32_t replicas; /* 700/s at 95/s each; or those that it began with */
    } rows[] = {{"pause-price=0", 8}, {"pause-price=1000", 12}};

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *job = g_strconcat("<platform metric-push='15s' rescale='60s'/>",
                                           strstr(SIZED(12), "<application"), NULL);
        g_autoptr(Rig) rig = rig_new(job, "forecast", rows[i].price, "margin=0", NULL);
        load(rig, 1000, 100, 0);
        rig_run(rig, HOUR);
        load(rig, 700, 100, 0);
        rig_run(rig, 3 * HOUR);
        g_assert_cmpuint(rig_parallelism(rig, "work"), ==, rows[i].replicas);
    }
}

int main(int argc, char **argv)
{
    static const char *const all[] = {"ds2",  "flink-autoscaler", "hpa",
                                      "keda", "dhalion",          "forecast"};

    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++) {
        g_autofree char *name = g_strdup_printf("/%s/lost-metrics", all[i]);
        g_test_add_data_func(name, all[i], test_lost_metrics);
    }
    g_test_add_func("/ds2/figures", test_ds2_figures);
    g_test_add_func("/ds2/activation", test_ds2_activation);
    g_test_add_func("/flink-autoscaler/formula", test_flink_formula);
    g_test_add_func("/flink-autoscaler/scale-down-interval", test_flink_scale_down_interval);
    g_test_add_func("/flink-autoscaler/no-input", test_flink_no_input);
    g_test_add_func("/flink-autoscaler/catching-up", test_flink_catching_up);
    g_test_add_func("/flink-autoscaler/skew", test_flink_skew);
    g_test_add_func("/flink-autoscaler/alignment", test_flink_alignment);
    g_test_add_func("/hpa/limits", test_hpa_limits);
    g_test_add_func("/hpa/both-windows", test_hpa_both_windows);
    g_test_add_func("/hpa/own-metric-named-lag", test_hpa_own_metric_named_lag);
    g_test_add_func("/keda/partitions", test_keda_partitions);
    g_test_add_func("/keda/cooldown", test_keda_cooldown);
    g_test_add_func("/dhalion/growth", test_dhalion);
    g_test_add_func("/schedule/plan", test_schedule);
    g_test_add_func("/schedule/long-plan", test_schedule_long_plan);
    g_test_add_func("/schedule/by-operator", test_schedule_by_operator);
    g_test_add_func("/schedule/waits-for-costs", test_schedule_waits_for_costs);
    g_test_add_func("/forecast/scales-ahead", test_forecast_scales_ahead);
    g_test_add_func("/forecast/undoes", test_forecast_undoes);
    g_test_add_func("/forecast/weighs-the-pause", test_forecast_weighs_the_pause);
    return g_test_run();
}
