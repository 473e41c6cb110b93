/* Repairs, transformations and generated shapes, against figures worked out by hand. */
#include "tests/traces/sample.h"

#include <math.h>
#include <string.h>

#define THREE "0,100\n60,200\n120,300\n"
#define GAPPED "0,10\n10,20\n20,NaN\n40,50\n50,50\n"

static void test_sorting(void)
{
    Trace *trace = sample_open("0,100\n120,300\n60,200\n", "values", "count", NULL);

    g_assert_cmpfloat(trace_total(trace), ==, 600);
    g_assert_nonnull(strstr(trace_summary(trace)->notes[0], "sorted"));
    sample_assert_steps(trace, "0-60:100 60-120:200 120-180:300");
}

static void test_repeats(void)
{
    sample_assert_steps(sample_open("0,1\n0,3\n10,5\n", "values", "count", NULL), "0-10:4 10-20:5");
    sample_assert_steps(sample_open("0,1\n0,3\n10,5\n", "values", "rate", NULL),
                        "0-10:20 10-20:50");
}

static void test_gaps(void)
{
    sample_assert_steps(sample_open(GAPPED, "values", "count", NULL),
                        "0-10:10 10-20:20 20-40:0 40-50:50 50-60:50");
    sample_assert_steps(sample_open(GAPPED, "values", "rate", NULL),
                        "0-10:100 10-20:200 20-40:400 40-50:500 50-60:500");
    sample_assert_steps(sample_open(GAPPED, "values", "count", "gaps", "interpolate", NULL),
                        "0-10:10 10-20:20 20-30:30 30-40:40 40-50:50 50-60:50");
}

static void test_counter(void)
{
    sample_assert_steps(
        sample_open("0,1000\n10,2000\n20,300\n30,\n40,2300\n", "values", "counter", NULL),
        "0-10:1000 10-20:300 20-40:2000");
}

static void test_window(void)
{
    const char *dated = "2024-01-31 12:00,100\n2024-01-31 12:01,200\n2024-01-31 12:02,300\n";

    sample_assert_steps(sample_open(THREE, "values", "count", "from", "30s", "to", "2m", NULL),
                        "0-30:50 30-90:200");
    sample_assert_steps(sample_open(dated, "values", "count", "from", "2024-01-31T12:02Z", NULL),
                        "0-60:300");
    sample_refused("from: the window holds nothing", THREE, "values", "count", "from", "1h", NULL);
}

static void test_scaling(void)
{
    sample_assert_steps(sample_open(THREE, "values", "count", "compress", "60", NULL),
                        "0-1:100 1-2:200 2-3:300");
    sample_assert_steps(sample_open(THREE, "values", "rate", "compress", "30", NULL),
                        "0-2:200 2-4:400 4-6:600");
    sample_assert_steps(sample_open(THREE, "values", "rate", "per", "1m", NULL),
                        "0-60:100 60-120:200 120-180:300");
    sample_assert_steps(sample_open(THREE, "values", "count", "compress", "6", "peak", "3/s", NULL),
                        "0-10:10 10-20:20 20-30:30");
}

static void test_loop(void)
{
    Trace *cut = sample_open(THREE, "values", "count", "loop", "270s", NULL);
    g_autoptr(Trace) endless = sample_open(THREE, "values", "count", "loop", "true", NULL);
    TraceStep step;

    g_assert_cmpfloat(trace_total(cut), ==, 800);
    sample_assert_steps(cut, "0-60:100 60-120:200 120-180:300 180-240:100 240-270:100");
    g_assert_true(trace_step(endless, trace_step_index(endless, SECONDS(180060)), &step));
    g_assert_cmpfloat(step.tuples_before, ==, 600100);
}

static void test_smoothing_keeps_each_row(void)
{
    g_autoptr(Trace) trace =
        sample_open("0,6000\n60,12000\n120,0\n180,600\n", "values", "count", "smooth", "1s", NULL);
    TraceStep step;
    double previous = 100;

    for (uint64_t i = 0; trace_step(trace, i, &step); i++) {
        g_assert_cmpfloat(step.tuples, >=, 0);
        g_assert_cmpfloat(fabs(step.tuples - previous), <, 20);
        if (step.start_ns == SECONDS(60))
            g_assert_cmpfloat_with_epsilon(step.tuples_before, 6000, 1e-6);
        previous = step.tuples;
    }
    g_assert_cmpfloat_with_epsilon(trace_total(trace), 18600, 1e-6);
}

static void test_noise(void)
{
    g_autoptr(Trace) one = sample_open(NULL, "shape", "ramp", "base", "9/s", "peak", "9/s",
                                       "length", "24m", "noise", "0.2", NULL);
    g_autoptr(Trace) other = sample_open(NULL, "shape", "ramp", "base", "9/s", "peak", "9/s",
                                         "length", "24m", "noise", "0.2", "seed", "2", NULL);
    TraceStep step;
    double squares = 0;

    for (uint64_t i = 0; trace_step(one, i, &step); i++)
        squares += pow(step.tuples / 9 - 1, 2);
    g_assert_cmpfloat_with_epsilon(sqrt(squares / 1440), 0.2, 0.02);
    g_assert_cmpfloat_with_epsilon(trace_total(one), 9 * 1440, 1e-6);
    g_assert_cmpstr(trace_summary(one)->hash, !=, trace_summary(other)->hash);
}

static void test_shapes(void)
{
    g_autoptr(Trace) daily =
        sample_open(NULL, "shape", "daily", "base", "10/s", "peak", "30/s", "length", "2d", NULL);

    g_assert_cmpfloat_with_epsilon(trace_total(daily), 20 * 2 * 86400, 0.1);
    g_assert_cmpfloat_with_epsilon(trace_peak_per_s(daily), 30, 0.001);
    sample_assert_steps(sample_open(NULL, "shape", "step", "base", "1/s", "peak", "5/s", "at",
                                    "10s", "length", "30s", NULL),
                        "0-10:10 10-30:100");
    sample_assert_steps(sample_open(NULL, "shape", "ramp", "peak", "4/s", "for", "20s", "step",
                                    "10s", "length", "30s", NULL),
                        "0-10:10 10-20:30 20-30:40");
    sample_assert_steps(sample_open(NULL, "shape", "bursts", "peak", "9/s", "period", "10s", "for",
                                    "1s", "length", "20s", NULL),
                        "0-5:0 5-6:9 6-15:0 15-16:9 16-20:0");
    sample_refused("did you mean 'ramp'", NULL, "shape", "rampp", NULL);
    sample_refused("it has no length", NULL, "shape", "ramp", "peak", "1/s", NULL);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/steps/sorting", test_sorting);
    g_test_add_func("/steps/repeats", test_repeats);
    g_test_add_func("/steps/gaps", test_gaps);
    g_test_add_func("/steps/counter", test_counter);
    g_test_add_func("/steps/window", test_window);
    g_test_add_func("/steps/scaling", test_scaling);
    g_test_add_func("/steps/loop", test_loop);
    g_test_add_func("/steps/smoothing-keeps-each-row", test_smoothing_keeps_each_row);
    g_test_add_func("/steps/noise", test_noise);
    g_test_add_func("/steps/shapes", test_shapes);
    return g_test_run();
}
