/* The failover use case on real stock trades, and under the real failures of 400 machines. */
#include "tests/operators/job.h"

/* Writes failover.xml with each pair of `changes` made, and simulates it. */
static void simulate_changed(Trial *trial, const char *const *changes, gboolean keeps_expectations)
{
    g_autofree char *text = NULL;

    g_assert_true(
        g_file_get_contents(trial_source(trial, "scenarios/failover.xml"), &text, NULL, NULL));

    g_autoptr(GString) scenario = g_string_new(text);

    for (; *changes != NULL; changes += 2) {
        g_assert_cmpint(g_string_replace(scenario, changes[0], changes[1], 0), >, 0);
    }
    if (!keeps_expectations) {
        g_string_truncate(scenario, (gsize)(strstr(scenario->str, "<expect") - scenario->str));
        g_string_append(scenario, "</scenario>");
    }
    trial_sim(trial, scenario->str, NULL);
}

/* The file has 6,571 priced trades in 122.7 s. The scenario's own expectations hold. */
static void test_trades(void)
{
    g_autoptr(Trial) trial = trial_new();
    const char *file = trial_shared(trial, "events/ibm_TradesAndQuotes.csv.gz");

    if (file == NULL) {
        return;
    }

    g_autofree char *trace = g_markup_printf_escaped(
        "<trace name='day' file='%s' values='events' where='Type=Trade,Price>0' loop='30m'/>"
        "<faults>",
        file);
    const char *changes[] = {
        "duration=\"26m\"",
        "duration='30m'",
        "<faults>",
        trace,
        "rate=\"5/s\" arrivals=\"even\"",
        "trace='day'",
        "kind=\"TradeGenerator\"",
        "kind='Merge'",
        "symbol:text,price:real",
        "RIC:text,Price:real",
        "key=\"symbol\"",
        "key='RIC' symbol='RIC' price='Price'",
        NULL,
    };

    simulate_changed(trial, changes, TRUE);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_offered"), 6571 * 1800 / 122.7,
                                   1000);
    g_assert_cmpfloat(job_metric(trial, "view", "shown_right"), >, 50000);
    g_assert_cmpfloat(job_metric(trial, "view", "wrong.replica-0"), >, 20000);
}

/* A year of failures in three and a half days, at five times their real rate per host. */
static void test_cluster_failures(void)
{
    g_autoptr(Trial) trial = trial_new();
    const char *file = trial_shared(trial, "failures/infinitehbd_fault_trace.json");

    if (file == NULL) {
        return;
    }

    g_autofree char *failures =
        g_markup_printf_escaped("<failures file='%s' compress='100' intensity='5'/>", file);
    const char *changes[] = {
        "duration=\"26m\"",
        "duration='83h'",
        "count=\"4\"",
        "count='400'",
        "rate=\"5/s\"",
        "rate='3/m'",
        "<crash at=\"13m\" operator=\"trend\"/>",
        failures,
        NULL,
    };

    simulate_changed(trial, changes, FALSE);

    /* Each replica's host fails 584 / 400 x 5 = 7.3 times on average. */
    g_assert_cmpfloat(trial_number(trial, "SELECT count(*) FROM actions WHERE kind = 'status'"), >,
                      3);
    g_assert_cmpfloat(job_metric(trial, "view", "wrong.replica-0"), >, 0);
    g_assert_cmpfloat(job_metric(trial, "view", "shown_right"), >,
                      0.98 * trial_figure(trial, "tuples_offered"));

    /* The viewer's host fails too, and then its own reference is wrong for a window. */
    g_assert_cmpstr(
        trial_rows(trial,
                   "SELECT time_s FROM (SELECT time_s, value - lag(value) OVER (ORDER BY time_s)"
                   "  AS wrong FROM metrics WHERE name = 'shown_wrong') AS m, runs "
                   "WHERE wrong > 0 AND NOT EXISTS (SELECT 1 FROM actions a"
                   "  WHERE subject = 'Viewer/viewer'"
                   "  AND m.time_s - a.ended_s BETWEEN 0 AND 600 + 2 * resolution_s)"),
        ==, "");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/real-data/trades", test_trades);
    g_test_add_func("/real-data/cluster-failures", test_cluster_failures);
    return g_test_run();
}
