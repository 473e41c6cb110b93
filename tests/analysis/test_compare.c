/* `compare` on made-up runs whose differences can be worked out by hand. */
#include "tests/analysis/recording.h"

static void rescale(Recording *recording, uint64_t seq, double time_s, int to)
{
    g_autofree char *detail = g_strdup_printf(
        "{\"to\":%d,\"reason\":\"seen %g\",\"numbers\":{\"rate\":%g}}", to, time_s, time_s * 2);
    recording_record(
        recording, time_s,
        (OrcaRecord){ORCA_RECORD_EVENT, .seq = seq, .name = "epoch", .epoch = seq * 10});
    recording_record(
        recording, time_s,
        (OrcaRecord){ORCA_RECORD_ACTION, .seq = seq, seq, "rescale", "price", .detail = detail});
}

/* Two replicas share `per_s`. */
static void work(Recording *recording, double per_s, double delivered, double latency_s)
{
    for (int time_s = 3; time_s <= 600; time_s += 3) {
        for (uint32_t replica = 0; replica < 2; replica++) {
            OrcaSample sample = recording_blank_sample(time_s, replica);
            sample.values[ORCA_TUPLES_IN] = per_s / 2 * time_s;
            recording_sample(recording, "price", &sample);
        }
    }
    recording_figure(recording, "tuples_delivered", delivered);
    recording_figure(recording, "latency_mean_s", latency_s);
    recording_figure(recording, "tuples_pending", per_s);
}

/* A simulation, and real runs that deliver 990, 1,000 and 1,010: a deviation of 10, so one more
 * would fall within 4.303 * 10 * sqrt(4/3) = 49.7 of their mean. */
static Recording *four_runs(double simulated_delivered)
{
    Recording *recording = recording_new();
    recording_begin(recording);
    work(recording, 120, simulated_delivered, 0.23);
    rescale(recording, 1, 60, 3);
    rescale(recording, 2, 120, 5);
    recording_end(recording);

    for (int offset = -10; offset <= 10; offset += 10) {
        recording_begin_real(recording);
        work(recording, 100 + offset, 1000 + offset, 0.2);
        rescale(recording, 1, 60.25, 3);
        rescale(recording, 2, 120.25, 4);
        rescale(recording, 3, 300, 5);
        recording_end(recording);
    }
    return recording;
}

static void test_errors_and_noise(void)
{
    g_autoptr(Recording) recording = four_runs(1049);
    Trial *trial = recording->trial;

    trial_ok(trial, "compare", "results.db", NULL);
    trial_assert_says(trial->out, "Run 1 (tuple, static) against the mean of runs 2, 3, 4");
    trial_assert_says(trial->out, " 1,049  1,000 *+4.9% * 990  1,010  noise\n");
    trial_assert_says(trial->out, "+15.0% * 0.2\n");
    trial_assert_says(trial->out, "Shop/price  tuples_in/s  20.0%   6.7%");

    g_autoptr(Recording) further = four_runs(1050);
    trial_ok(further->trial, "compare", "results.db", NULL);
    trial_assert_says(further->trial->out, "990  1,010\n");
}

static void test_first_difference(void)
{
    g_autoptr(Recording) recording = four_runs(1000);
    Trial *trial = recording->trial;

    trial_ok(trial, "compare", "results.db", "1", "last", NULL);
    trial_assert_says(trial->out, "2 in run 1, 3 in run 4, 1 the same");
    trial_assert_says(trial->out, "run 1, at 120 s: rescale price to=5\n    on epoch epoch=20\n"
                                  "    because seen 120\n    with rate=240\n"
                                  "  run 4, at 120.25 s: rescale price to=4\n");
    trial_assert_says(trial->out, "from 105 s to 120 s:*tuples_in/s    120    110\n");

    trial_ok(trial, "compare", "results.db", "1", "2", "--slack", "100ms", "--json", NULL);
    g_assert_cmpstr(
        trial_rows(trial,
                   "SELECT c ->> 'same_decisions', c ->> '$.first_difference.run.time_s' "
                   "FROM (SELECT %Q -> '$.comparisons[0]' AS c)",
                   trial->out),
        ==, "0|60\n");
}

static void test_tolerance(void)
{
    g_autoptr(Recording) recording = four_runs(1049);
    Trial *trial = recording->trial;

    trial_ok(trial, "compare", "results.db", "--tolerance", "16%", NULL);
    g_assert_cmpint(trial_run(trial, "compare", "results.db", "--tolerance", "0.05", NULL), ==, 1);
    g_assert_cmpstr(trial->err, ==,
                    "run 1: latency_mean_s is 0.23 against 0.2, outside the tolerance of 5%\n");
    trial_ok(trial, "compare", "results.db", "--tolerance", "latency_mean_s=20%", "--tolerance=5%",
             NULL);

    trial_refused(trial, "nothing to compare", "compare", "results.db", "1", "--tolerance=5%",
                  NULL);
    trial_refused(trial, "have no cost", "compare", "results.db", "--tolerance=cost=5%", NULL);
    trial_refused(trial, "mean 'rescales'", "compare", "results.db", "--tolerance=rescale=0", NULL);
    trial_refused(trial, "cannot read", "compare", "results.db", "--tolerance=some", NULL);
    recording_begin_real(recording);
    trial_refused(trial, "run 5 is 'running'", "compare", "results.db", "--tolerance=90%", NULL);
}

static void test_pairs_by_policy(void)
{
    g_autoptr(Recording) recording = four_runs(1000);
    recording->heading.policy = "ds2";
    for (int real = 0; real < 2; real++) {
        (real ? recording_begin_real : recording_begin)(recording);
        work(recording, 10, 5, 9);
        recording_end(recording);
    }

    Trial *trial = recording->trial;
    trial_ok(trial, "compare", "results.db", "--json", NULL);
    g_assert_cmpstr(trial_rows(trial,
                               "SELECT value ->> 'run_id', value ->> 'reference_ids' "
                               "FROM json_each(%Q, '$.comparisons')",
                               trial->out),
                    ==, "1|[2,3,4]\n5|[6]\n");
    trial_refused(trial, "no run '7'; give a number from 1 to 6", "compare", "results.db", "7",
                  NULL);
    trial_refused(trial, "absent.db: No such file", "compare", "absent.db", NULL);
    g_assert_false(trial_has(trial, "absent.db"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/compare/errors-and-noise", test_errors_and_noise);
    g_test_add_func("/compare/first-difference", test_first_difference);
    g_test_add_func("/compare/tolerance", test_tolerance);
    g_test_add_func("/compare/pairs-by-policy", test_pairs_by_policy);
    return g_test_run();
}
