/* A tuple counts once on its way into a PE or a composite, and once on its way out. */
#include "tests/support/trial.h"

/* Of 100/s, half leaves the PE at the Split, and the other half is doubled first. */
static void test_borders(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_sim(trial,
              "<scenario duration='31s'><composite name='C' inputs='in' output='merge'>"
              "<operator name='split' kind='Split' input='in' outputs='2' pe='fused'/>"
              "<operator name='twice' kind='Work' input='split:0' selectivity='2' pe='fused'/>"
              "<operator name='merge' kind='Merge' input='twice split:1'/></composite>"
              "<application name='A'>"
              "<operator name='feed' kind='Source' rate='100/s' arrivals='even'/>"
              "<instance name='part' type='C' input='feed'/>"
              "<operator name='out' kind='Sink' input='part'/></application></scenario>",
              "--policy", trial_built(trial, "tests/policies/borders.so"), NULL);
    g_assert_cmpstr(trial_rows(trial,
                               "SELECT name, CAST(round(max(value)) AS INTEGER) FROM metrics "
                               "WHERE operator = 'orchestrator' GROUP BY 1 ORDER BY 1"),
                    ==, "composite_in|100\ncomposite_out|150\npe_in|100\npe_out|150\n");
}

static void test_place_of_a_bad_option(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "s.xml",
                "<scenario duration='1s'><application name='A'>"
                "<operator name='feed' kind='Source' rate='1/s'/></application></scenario>");
    trial_refused(trial, "--policy: no policy 'ds3'", "sim", "s.xml", "--policy", "ds3", NULL);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/policies/borders", test_borders);
    g_test_add_func("/policies/place-of-a-bad-option", test_place_of_a_bad_option);
    return g_test_run();
}
