/* A ranking of policies must not turn on an accident of the world. These run in closed loop. */
#include "tests/support/trial.h"

static void simulate(Trial *trial, const char *engine, const char *world, const char *source,
                     const char *work, const char *policy)
{
    g_autofree char *scenario = g_strdup_printf(
        "<scenario name='fair' duration='300s' objective='10s'>%s<application name='A'>"
        "<operator name='src' kind='Source' rate='20/s' arrivals='even' %s/>"
        "<operator name='work' kind='Work' input='src' %s/>"
        "<operator name='out' kind='Sink' input='work'/></application></scenario>",
        world, source, work);

    trial_sim(trial, scenario, "--engine", engine, "--policy", policy, NULL);
}

/* Nothing is delivered from 100 s on, and nothing pending grows old. */
static void test_dropping_everything_does_not_win(const void *engine)
{
    static const char *const sources[] = {"overflow='drop'", "retention='1s'"};
    g_autoptr(Trial) trial = trial_new();

    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        simulate(trial, engine, "<faults><crash at='100s' operator='src' for='1h'/></faults>",
                 sources[i], "", "static");
        g_assert_cmpfloat_with_epsilon(trial_figure(trial, "slo_violation_s"), 200 - 10, 1.5);
    }
}

static void test_shedding_a_part_keeps_the_objective(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, engine, "", "overflow='drop' queue='10'", "wait='100ms' queue='10'", "static");
    g_assert_cmpfloat(trial_figure(trial, "tuples_shed"), >, 2900);
    g_assert_cmpfloat(trial_figure(trial, "slo_violation_s"), ==, 0);
}

/* For real, only the busy share says that such an operator costs something. */
static void test_calibration_does_not_decide_what_scales(void)
{
    g_autoptr(Trial) trial = trial_new();
    const char *world = "<calibration file='measured.xml'/>";

    trial_write(trial, "measured.xml",
                "<calibration><operator name='work' cost='1ms'/></calibration>");
    simulate(trial, "tuple", world, "", "parallelism='2'", "ds2");
    g_assert_cmpfloat(trial_figure(trial, "rescales"), ==, 0);

    trial_write(trial, "measured.xml",
                "<calibration><operator name='work' cost='20ms'/></calibration>");
    simulate(trial, "tuple", world, "", "parallelism='2'", "ds2");
    g_assert_cmpfloat(trial_figure(trial, "rescales"), ==, 1);
}

static void test_a_rescale_that_does_not_fit_is_a_warning(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, "flow", "<hosts name='h' count='2' slots='2'/>", "", "wait='300ms'", "ds2");
    g_assert_cmpfloat(trial_number(trial, "SELECT count(*) FROM actions WHERE outcome = 'refused'"),
                      >, 1);
    g_assert_cmpfloat(trial_number(trial, "SELECT count(*) FROM warnings WHERE kind = 'no_room'"),
                      ==, 1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/tuple/drop-all", "tuple", test_dropping_everything_does_not_win);
    g_test_add_data_func("/flow/drop-all", "flow", test_dropping_everything_does_not_win);
    g_test_add_data_func("/tuple/shed-part", "tuple", test_shedding_a_part_keeps_the_objective);
    g_test_add_data_func("/flow/shed-part", "flow", test_shedding_a_part_keeps_the_objective);
    g_test_add_func("/scalable/calibration", test_calibration_does_not_decide_what_scales);
    g_test_add_func("/slots/no-room", test_a_rescale_that_does_not_fit_is_a_warning);
    return g_test_run();
}
