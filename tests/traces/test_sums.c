/* Sums of series and counters, while pods come, go and restart. The true load is 100/s throughout.
 */
#include "tests/traces/sample.h"

static void assert_flat(Trace *trace, double length_s)
{
    TraceStep step;

    for (uint64_t i = 0; trace_step(trace, i, &step); i++)
        g_assert_cmpfloat_with_epsilon(step.tuples / ns_to_seconds(step.end_ns - step.start_ns),
                                       100, 2);
    g_assert_cmpfloat_with_epsilon(ns_to_seconds(trace_length_ns(trace)), length_s,
                                   0.02 * length_s);
    trace_free(trace);
}

static Trace *sum_rates(const char *content)
{
    return sample_open(content, "values", "rate", "sum", "true", NULL);
}

static void test_absent_series(void)
{
    const char *replaced = "t,a,b\n0,100,\n60,100,\n120,,100\n180,,100\n";

    assert_flat(sum_rates(replaced), 240);
    assert_flat(sum_rates("t,pod,n\n0,a,50\n0,b,50\n60,b,100\n120,b,100\n180,a,50\n180,b,50\n"),
                240);
    sample_assert_steps(
        sample_open(replaced, "values", "rate", "sum", "true", "gaps", "hold", NULL),
        "0-60:12000 60-120:12000 120-180:12000 180-240:12000");
}

static void test_gaps_in_all_series(void)
{
    assert_flat(sum_rates("t,a,b\n0,60,40\n60,60,40\n120,,\n180,60,40\n240,60,40\n"), 300);
}

static void test_late_samples(void)
{
    assert_flat(sum_rates("t,pod,n\n0,a,50\n60,a,50\n130,a,50\n180,a,50\n240,a,50\n"
                          "0,b,50\n60,b,50\n120,b,50\n180,b,50\n240,b,50\n"),
                300);
}

static void test_series_of_other_steps(void)
{
    assert_flat(sum_rates("t,a,b\n0,60,40\n30,,40\n60,60,40\n90,,40\n120,60,40\n150,,40\n"), 180);

    g_autoptr(Trace) slower = sum_rates("t,a,b\n0,6,4\n30,,4\n60,6,4\n90,,4\n120,6,4\n");
    sample_assert_noted(slower, "lasted through empty cells");
    sample_assert_steps(sum_rates("t,a,b\n0,1,9\n300,1,\n600,1,9\n900,1,\n1200,1,9\n"),
                        "0-300:3000 300-600:300 600-900:3000 900-1200:300 1200-1500:3000");
}

/* What a query with this step sees of a counter over an hour. */
static Trace *query(int scrape_s, int step_s, int first_s)
{
    g_autoptr(GString) text = g_string_new("t,n\n");

    for (int time_s = first_s; time_s <= first_s + 3600; time_s += step_s)
        g_string_append_printf(text, "%d,%d\n", time_s, time_s / scrape_s * scrape_s * 100);
    return sample_open(text->str, "values", "counter", NULL);
}

static void test_step_shorter_than_scrape(void)
{
    assert_flat(query(60, 15, 0), 3600);
    assert_flat(query(60, 15, 45), 3600);
    assert_flat(query(30, 20, 0), 3600);
    assert_flat(query(40, 15, 0), 3600);
}

static void test_pauses_are_kept(void)
{
    g_autoptr(Trace) batches = query(600, 60, 0);

    g_assert_cmpfloat(trace_peak_per_s(batches), ==, 1000);
    sample_assert_steps(
        sample_open("t,n\n0,0\n10,50\n20,50\n30,50\n40,90\n50,99\n", "values", "counter", NULL),
        "0-10:50 10-20:0 20-30:0 30-40:40 40-50:9");
}

static void test_summed_counters(void)
{
    Trace *restart = sample_open("t,n\n0,8640000\n60,8646000\n120,7788000\n180,7794000\n", "values",
                                 "counter", NULL);

    sample_assert_noted(restart, "one of its parts restarts");
    assert_flat(restart, 180);
    assert_flat(
        sample_open(
            "t,n\n0,8640000\n60,8646000\n120,7788000\n180,7794000\n240,8664000\n300,8670000\n",
            "values", "counter", NULL),
        300);
    sample_assert_steps(
        sample_open("t,n\n0,8640000\n60,8646000\n120,4000\n", "values", "counter", NULL),
        "0-60:6000 60-120:4000");
}

static void test_restarts(void)
{
    sample_assert_steps(sample_open("t,n\n0,50000\n60,50060\n120,50120\n180,6000\n240,12000\n",
                                    "values", "counter", NULL),
                        "0-60:60 60-120:60 120-180:6000 180-240:6000");
    sample_assert_steps(sample_open("t,n\n0,5000\n1,5000\n2,5000\n3,9000\n4,9000\n5,800\n6,800\n",
                                    "values", "counter", NULL),
                        "0-1:0 1-2:0 2-3:4000 3-4:0 4-5:800 5-6:0");
}

static void test_exact_counters(void)
{
    const char *falls = "t,n\n0,9000\n60,9060\n120,5000\n";
    const char *bursts = "t,n\n0,0\n10,0\n20,60\n30,60\n40,120\n50,120\n60,180\n70,180\n";
    g_autoptr(Trace) guessed = sample_open(falls, "values", "counter", NULL);
    g_autoptr(Trace) spread = sample_open(bursts, "values", "counter", NULL);

    sample_assert_noted(guessed, "exact=\"true\"");
    sample_assert_noted(spread, "exact=\"true\"");
    g_assert_cmpint(trace_length_ns(spread), ==, SECONDS(60)); /* 3 scrapes, at the true 3/s */
    sample_assert_steps(sample_open(falls, "values", "counter", "exact", "true", NULL),
                        "0-60:60 60-120:5000");
    sample_assert_steps(sample_open(bursts, "values", "counter", "exact", "true", NULL),
                        "0-10:0 10-20:60 20-30:0 30-40:60 40-50:0 50-60:60 60-70:0");
    sample_refused("exact", falls, "values", "count", "exact", "true", NULL);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/sums/absent-series", test_absent_series);
    g_test_add_func("/sums/gaps-in-all-series", test_gaps_in_all_series);
    g_test_add_func("/sums/late-samples", test_late_samples);
    g_test_add_func("/sums/series-of-other-steps", test_series_of_other_steps);
    g_test_add_func("/sums/step-shorter-than-scrape", test_step_shorter_than_scrape);
    g_test_add_func("/sums/pauses-are-kept", test_pauses_are_kept);
    g_test_add_func("/sums/summed-counters", test_summed_counters);
    g_test_add_func("/sums/restarts", test_restarts);
    g_test_add_func("/sums/exact-counters", test_exact_counters);
    return g_test_run();
}
