/* Hangs, late and failed actions, and load spikes, in each engine. */
#include <math.h>

#include "tests/support/trial.h"

/* `in` is on h1 and `out` on h2. Tuples come from time 0, and the PEs run from 2 s. */
static Trial *simulate(const void *engine, const char *source, const char *faults)
{
    Trial *trial = trial_new();
    g_autofree char *scenario = g_strdup_printf(
        "<scenario name='f' duration='100s'><hosts name='h' count='3'/><platform pe-start='2s'/>"
        "<trace name='load' shape='step' base='10/s' peak='20/s' at='50s' for='50s' length='100s'/>"
        "<application name='A'><operator name='in' kind='Source' %s/>"
        "<operator name='out' kind='Sink' input='in' queue='10'/></application>"
        "<faults>%s</faults></scenario>",
        source != NULL ? source : "rate='10/s' arrivals='even'", faults);

    trial_sim(trial, scenario, "--engine", engine, "--set", "scenario.warmup=5s", NULL);
    return trial;
}

static const char *failures(Trial *trial)
{
    return trial_rows(trial, "SELECT time_s, subject, detail ->> 'reason' FROM events "
                             "WHERE kind = 'pe_failure'");
}

static const char *restarts(Trial *trial)
{
    return trial_rows(trial,
                      "SELECT time_s, ended_s, outcome FROM actions WHERE kind = 'restart_pe'");
}

static void test_a_short_hang_loses_nothing(const void *engine)
{
    static const char *const hangs[] = {"<hang at='10s' for='4s' operator='out'/>",
                                        "<host-hang at='10s' for='4s' host='h2'/>"};

    for (size_t i = 0; i < G_N_ELEMENTS(hangs); i++) {
        g_autoptr(Trial) trial = simulate(engine, NULL, hangs[i]);

        g_assert_cmpstr(failures(trial), ==, "");
        g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), ==, 1000);
        /* Of the 40 that came meanwhile, 10 fit in the queue. */
        g_assert_cmpfloat_with_epsilon(trial_figure(trial, "backlog_peak"), 30, 1.1);
        g_assert_cmpstr(trial_rows(trial, "SELECT operator FROM metrics WHERE time_s = 12 AND "
                                          "name = 'parallelism'"),
                        ==, "in\n");
    }
}

static void test_a_long_hang_is_a_failure(const void *engine)
{
    g_autoptr(Trial) pe = simulate(engine, NULL, "<hang at='10s' for='1m' operator='out'/>");
    g_autoptr(Trial) host = simulate(engine, NULL, "<host-hang at='10s' for='1m' host='h2'/>");

    g_assert_cmpstr(failures(pe), ==, "15.0|A/out|hang\n");
    g_assert_cmpstr(restarts(pe), ==, "15.0|17.0|done\n");
    g_assert_cmpstr(failures(host), ==, "15.0|A/out|host lost\n");
    g_assert_cmpstr(trial_rows(host, "SELECT time_s FROM events WHERE kind = 'host_up'"), ==,
                    "70.0\n");
}

static void test_late_actions_wait_for_the_last_fault(const void *engine)
{
    g_autoptr(Trial) trial = simulate(engine, NULL,
                                      "<crash at='10s' operator='out'/>"
                                      "<actions-late at='12s' for='10s'/>"
                                      "<actions-late at='20s' for='20s'/>");

    g_assert_cmpstr(restarts(trial), ==, "15.0|42.0|done\n");
}

static void test_a_failed_restart_is_tried_again(const void *engine)
{
    g_autoptr(Trial) trial = simulate(
        engine, NULL, "<crash at='10s' operator='out'/><actions-fail at='12s' for='10s'/>");

    g_assert_cmpstr(restarts(trial), ==, "15.0|20.0|failed\n20.0|25.0|failed\n25.0|27.0|done\n");
}

static void test_spikes_multiply_the_load(const void *engine)
{
    /* 10 s at 3 times the load, 10 s at 4.5 times, and 20 s at 1.5 times. */
    const char *spikes = "<load-spike at='30s' for='20s' factor='3'/>"
                         "<load-spike at='40s' for='30s' factor='1.5' operator='in'/>";
    g_autoptr(Trial) even = simulate(engine, NULL, spikes);
    g_autoptr(Trial) traced = simulate(engine, "trace='load' arrivals='even'", spikes);
    g_autoptr(Trial) drawn = simulate(engine, "rate='1000/s' partitions='4'", spikes);
    g_autoptr(Trial) counted = simulate(engine, "rate='10/s' count='700'", spikes);

    g_assert_cmpfloat_with_epsilon(trial_figure(even, "tuples_offered"), 1000 + 200 + 350 + 100,
                                   1.1);
    g_assert_cmpfloat_with_epsilon(trial_figure(traced, "tuples_offered"), 1500 + 200 + 350 + 200,
                                   3);
    /* Each plain arrival counts `factor` times: the variance is the sum of rate × factor². */
    g_assert_cmpfloat_with_epsilon(trial_figure(drawn, "tuples_offered"), 165000,
                                   4 * sqrt(1000 * (60 + 90 + 202.5 + 45)));
    g_assert_cmpfloat(trial_figure(counted, "tuples_offered"), ==, 700);
}

static void test_bad_faults_are_refused(void)
{
    static const char *const cases[][2] = {
        {"<load-spike at='1s' factor='0.5'/>", "factor is out of range"},
        {"<load-spike at='1s' factor='2' operator='out'/>", "'out' is not a Source"},
        {"<load-spike at='1s' factor='2' for='exponential(1s)'/>", "cannot be drawn"},
        {"<actions-late at='1s'/>", "for"},
        {"<hang at='1s'/>", "operator"},
    };
    g_autoptr(Trial) trial = trial_new();

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *scenario = g_strdup_printf(
            "<scenario duration='9s'><application name='A'><operator name='in' kind='Source' "
            "rate='1/s'/><operator name='out' kind='Sink' input='in'/></application>\n"
            "<faults>%s</faults></scenario>",
            cases[i][0]);
        g_autofree char *pattern = g_strconcat("s.xml:2: *", cases[i][1], NULL);

        trial_write(trial, "s.xml", scenario);
        trial_refused(trial, pattern, "sim", "s.xml", NULL);
    }
}

int main(int argc, char **argv)
{
    static const char *const engines[] = {"tuple", "flow"};
    static const struct {
        const char *name;
        GTestDataFunc run;
    } tests[] = {
        {"short-hang", test_a_short_hang_loses_nothing},
        {"long-hang", test_a_long_hang_is_a_failure},
        {"late-actions", test_late_actions_wait_for_the_last_fault},
        {"failed-actions", test_a_failed_restart_is_tried_again},
        {"spikes", test_spikes_multiply_the_load},
    };

    g_test_init(&argc, &argv, NULL);
    for (size_t e = 0; e < G_N_ELEMENTS(engines); e++) {
        for (size_t i = 0; i < G_N_ELEMENTS(tests); i++) {
            g_autofree char *path =
                g_strdup_printf("/gray-faults/%s/%s", engines[e], tests[i].name);

            g_test_add_data_func(path, engines[e], tests[i].run);
        }
    }
    g_test_add_func("/gray-faults/refusals", test_bad_faults_are_refused);
    return g_test_run();
}
