/* Replicas that come and go beside each other, in simulation (run 1) and for real (run 2). */
#include "tests/runtime/live.h"

enum {
    PARTITIONS = 20,
    RATE_PER_S = 200,
    PAUSE_S = 12,
};

/* Its rules publish each partition's lag. */
static char *write_scenario(void)
{
    GString *xml = g_string_new(NULL);

    g_string_printf(
        xml,
        "<scenario duration='22s' resolution='500ms'><hosts name='h' count='1' cores='8'/>"
        "<platform pause='moved' pe-start='1s' rescale='%ds' metric-push='500ms'/>"
        "<application name='A'><operator name='in' kind='Source' pe='c' rate='%d/s'"
        " arrivals='even' wait='5ms' partitions='%d' parallelism='4'/>"
        "<operator name='out' kind='Sink' input='in' pe='c'/></application>"
        "<orchestrator poll='1s'><rules>"
        "<rule on='timer' at='5s'><rescale operator='in' to='5'/></rule>",
        PAUSE_S, RATE_PER_S, PARTITIONS);
    for (int i = 0; i < PARTITIONS; i++)
        g_string_append_printf(xml,
                               "<metric name='p%d' of='lag[%d]'/>"
                               "<rule operator='in'><publish name='p%d' value='p%d'/></rule>",
                               i, i, i, i);
    g_string_append(xml, "</rules></orchestrator></scenario>");
    return g_string_free(xml, FALSE);
}

static double peak_lag(Trial *trial, int run_id)
{
    return trial_number(trial, "SELECT max(max) FROM metrics WHERE run_id = %d AND name = 'lag'",
                        run_id);
}

static void test_only_moved_partitions_stop(void)
{
    Trial *trial = live_trial_new();
    g_autofree char *scenario = write_scenario();
    int stopped_lag = RATE_PER_S / PARTITIONS * PAUSE_S;

    trial_write(trial, "scenario.xml", scenario);
    trial_ok(trial, "sim", "scenario.xml", NULL);
    trial_ok(trial, "run", "scenario.xml", NULL);

    /* Each of the four gives up its last partition. */
    for (int run_id = 1; run_id <= 2; run_id++) {
        g_assert_cmpstr(
            trial_rows(trial,
                       "SELECT name FROM metrics WHERE run_id = %d AND name GLOB 'p[0-9]*'"
                       " AND time_s > 5 GROUP BY name HAVING max(max) > %d ORDER BY name",
                       run_id, stopped_lag / 4),
            ==, "p14\np19\np4\np9\n");
        g_assert_cmpfloat(
            trial_number(trial, "SELECT count(*) FROM pes WHERE run_id = %d AND state = 'running'",
                         run_id),
            ==, 5);
    }
    g_test_message("peak lag: %g simulated, %g for real", peak_lag(trial, 1), peak_lag(trial, 2));
    g_assert_cmpfloat_with_epsilon(peak_lag(trial, 1), 4 * stopped_lag, 10);
    g_assert_cmpfloat_with_epsilon(peak_lag(trial, 1), peak_lag(trial, 2), peak_lag(trial, 2) / 10);
    live_assert_books_balance(trial);
    live_trial_finish(trial);
}

/* Rows are a serial number, a key and that key's count. No serial number comes twice, and neither
 * does a key's count. */
static void assert_exact(const char *csv, guint tuples)
{
    g_auto(GStrv) rows = g_strsplit(csv, "\n", -1);
    g_autoptr(GHashTable) serials = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);

    g_assert_cmpuint(g_strv_length(rows), ==, 1 + tuples + 1);
    for (guint i = 1; i <= tuples; i++) {
        char *rest = strchr(rows[i], ',');

        g_assert_true(g_hash_table_add(serials, g_strndup(rows[i], (size_t)(rest - rows[i]))));
        g_assert_true(g_hash_table_add(counts, rest));
    }
}

static void test_output_stays_exact(void)
{
    Trial *trial = live_trial_new();

    trial_write(
        trial, "scenario.xml",
        "<scenario><plugin file='probe.so'/><hosts name='h' count='3' cores='2'/>"
        "<platform pause='moved' rescale='300ms' failure-detection='1s' metric-push='500ms'/>"
        "<application name='A' recovery='resume' checkpoint='1s'>"
        "<operator name='in' kind='Source' rate='200/s' keys='uniform(40)' count='1800'"
        " partitions='6' partition-by='key' parallelism='2' min-parallelism='0'/>"
        "<operator name='number' kind='Number' input='in' parallelism='2'/>"
        "<operator name='out' kind='FileSink' input='number' file='out.csv'/></application>"
        "<orchestrator><rules><rule on='host_notice'><drain/></rule>"
        "<rule on='timer' at='2s'><rescale operator='in' to='0'/></rule>"
        "<rule on='timer' at='3s'><rescale operator='in' to='3'/></rule></rules></orchestrator>"
        "<faults><stall at='1s' for='3s' operator='in' partition='1'/>"
        "<crash at='5s' operator='number'/><host-down at='1m' notice='53s' host='h2'/>"
        "</faults></scenario>");
    trial_ok(trial, "sim", "scenario.xml", NULL);
    trial_ok(trial, "run", "scenario.xml", NULL);

    assert_exact(live_output(trial, 1, "out.csv"), 1800);
    assert_exact(live_output(trial, 2, "out.csv"), 1800);
    g_assert_cmpfloat(trial_figure(trial, "rollbacks"), >, 0);
    live_assert_books_balance(trial);
    live_trial_finish(trial);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/rebalance/only-moved-partitions-stop", test_only_moved_partitions_stop);
    g_test_add_func("/rebalance/output-stays-exact", test_output_stays_exact);
    return g_test_run();
}
