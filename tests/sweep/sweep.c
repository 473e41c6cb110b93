/* `spyhop sweep`. Replicas serve 10 tuples a second each, and cost one replica-second a second. */
#include <signal.h>

#include "experiment/sweep/sweep.h"
#include "tests/support/trial.h"

#define SWEEP "sweep", "s.xml", "--engine", "flow"

static Trial *trial_with_load(const char *source)
{
    Trial *trial = trial_new();
    g_autofree char *scenario = g_strdup_printf(
        "<scenario name='s' duration='400s' objective='5s'><hosts name='h' count='8' cores='8'/>"
        "<trace name='load' file='a.csv' values='rate'/><application name='A'>"
        "<operator name='in' kind='Source' %s/>"
        "<operator name='w' kind='Work' input='in' cost='100ms' max-parallelism='40'/>"
        "<operator name='v' kind='Work' input='w' cost='50ms' parallelism='9'/>"
        "<operator name='out' kind='Sink' input='v'/></application></scenario>",
        source);

    trial_write(trial, "s.xml", scenario);
    trial_write(trial, "a.csv", "0,25\n100,25\n200,25\n300,25\n");
    trial_write(trial, "b.csv", "0,55\n100,55\n200,85\n300,85\n");
    return trial;
}

/* Student's sleep data: the paired differences, with the interval that textbooks print. */
static void test_intervals(void)
{
    const double differences[] = {1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4};
    Interval interval = interval_of(differences, 10, 1);

    g_assert_cmpfloat_with_epsilon(interval.mean - interval.margin, 0.7001, 1e-4);
    g_assert_cmpfloat_with_epsilon(interval.mean + interval.margin, 2.4599, 1e-4);
    /* For five at once, t grows from 2.262 to 3.250. */
    g_assert_cmpfloat_with_epsilon(interval_of(differences, 10, 5).margin / interval.margin,
                                   3.250 / 2.262, 1e-3);
    g_assert_true(isnan(interval_of(differences, 1, 1).margin));
}

static void test_it_crosses_everything(void)
{
    g_autoptr(Trial) trial = trial_with_load("trace='load'");

    trial_ok(trial, SWEEP, "--policy", "static", "--policy", "ds2", "--param",
             "target=0.5..0.7/0.2", "--set", "w.parallelism=1,9", "--trace", "load=a.csv,b.csv",
             "--windows", "2", "--seeds", "2", "--csv", "out.csv", NULL);
    g_assert_cmpstr(trial_rows(trial,
                               "SELECT count(*), count(DISTINCT candidate), min(duration_s), "
                               "max(duration_s) FROM sweep_runs JOIN runs USING (run_id) "
                               "WHERE status = 'complete'"),
                    ==, "48|6|200.0|200.0\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT DISTINCT value FROM params JOIN sweep_runs USING "
                                      "(run_id) WHERE name = 'target' AND candidate LIKE '%%=0.7'"),
                    ==, "0.7\n");
    /* Every candidate faces the same arrivals, and a window is its own part of the trace. */
    g_assert_cmpstr(trial_rows(trial,
                               "SELECT DISTINCT trace, trace_window, round(max(value) / 4000), "
                               "count(DISTINCT value) FROM sweep_runs JOIN summary USING (run_id) "
                               "WHERE name = 'tuples_offered' AND trace = 'b.csv' "
                               "GROUP BY 1, 2, seed"),
                    ==, "b.csv|1 of 2|3.0|1\nb.csv|2 of 2|4.0|1\n");
    trial_assert_says(trial->out, "a.csv*over 2 windows of one trace, each the mean of 2 seeds*"
                                  "All runs*over 4 windows of 2 traces*lost*shed");
    trial_assert_says(trial_read(trial, "out.csv"),
                      "candidate,rank,mean,*static w.parallelism=1,6,");
    g_assert_false(trial_has(trial, "results.db.sweep-1"));

    const char *digest = trial_rows(trial, "SELECT digest FROM runs WHERE run_id = 7");
    trial_ok(trial, "rerun", "results.db", "7", NULL);
    g_assert_cmpuint(strlen(digest), >, 32);
}

static void test_verdicts(void)
{
    g_autoptr(Trial) trial = trial_with_load("trace='load'");

    trial_ok(trial, SWEEP, "--set", "w.parallelism=1,4,8", NULL);
    trial_assert_says(trial->out, "5 seeds*1  static w.parallelism=4*Pareto front\n"
                                  "*2  static w.parallelism=8*no clear difference\n"
                                  "*3  static w.parallelism=1*Pareto front\n"
                                  "There is no clear difference in slo_violation_s");

    trial_ok(trial, SWEEP, "--set", "w.parallelism=1,4,8", "--subject-to", "slo_violation_s<=10",
             "--json", NULL);
    trial_assert_says(trial->out,
                      "\"runs_made\":0,\"runs_found\":15*static w.parallelism=4 has the "
                      "lowest replica_seconds, clearly*\"mean\":6000,*\"gap\":1600,");

    g_assert_cmpint(trial_run(trial, SWEEP, "--set", "w.parallelism=1,2", "--seeds", "1",
                              "--subject-to", "slo_violation_s<=10", NULL),
                    ==, 1);
    trial_assert_says(trial->out, "No candidate keeps slo_violation_s<=10");
}

/* 55 a second need 6 replicas of w and 3 of v. The later half of the trace needs more. */
static void test_a_search_is_checked_on_unseen_load(void)
{
    g_autoptr(Trial) trial = trial_with_load("trace='load' arrivals='even'");

    g_assert_cmpint(trial_run(trial, SWEEP, "--trace", "load=b.csv", "--set",
                              "w.parallelism=1..20/1", "--set", "v.parallelism=1..10/1", "--seeds",
                              "1", "--minimize", "replica_seconds", "--subject-to",
                              "slo_violation_s<=5", NULL),
                    ==, 1);
    g_assert_cmpstr(trial_rows(trial,
                               "SELECT candidate, trace_window FROM sweep_runs WHERE stage = "
                               "'check'"),
                    ==, "static w.parallelism=6 v.parallelism=3|2 of 2\n");
    g_assert_cmpfloat(trial_number(trial, "SELECT count(*) FROM runs"), <, 200 / 2.0);
    trial_assert_says(trial->out, "not tuned on*No candidate keeps");
}

static void test_a_search_says_that_it_was_cut_short(void)
{
    g_autoptr(Trial) trial = trial_with_load("trace='load' arrivals='even'");

    trial_ok(trial, SWEEP, "--set", "w.parallelism=1..40/1", "--set", "v.parallelism=1..10/1",
             "--seeds", "1", "--minimize", "replica_seconds", "--candidates", "4", NULL);
    g_assert_cmpfloat(trial_number(trial, "SELECT count(*) FROM sweep_runs WHERE stage = 'tuning'"),
                      ==, 4);
    trial_assert_says(trial->err, "ran out of candidates");
    g_assert_null(strstr(trial->out, "clearly"));
}

/* The baseline has 1 + 1 + 9 + 1 replicas. One of w serves 10 of the 25 a second, so tuples are
 * over 5 s old from 8.3 s on: 98% of the time. */
static void test_baseline_and_shares(void)
{
    g_autoptr(Trial) trial = trial_with_load("trace='load' arrivals='even'");

    trial_ok(trial, SWEEP, "--set", "w.parallelism=4,7", "--baseline", "scenario", "--seeds", "2",
             "--subject-to", "slo_violation_s<=97%", NULL);
    trial_assert_says(trial->out,
                      "minus the baseline*=4 *6,000 ± 0*1,200 ± 0*=7 *7,200 ± 0*2,400 ± 0*"
                      "baseline: static*out of bounds*25.0% above the baseline's");
    trial_ok(trial, SWEEP, "--set", "w.parallelism=4,7", "--baseline", "scenario", "--seeds", "2",
             "--subject-to", "slo_violation_s<=99%", NULL);
    trial_assert_says(trial->out, "1  baseline: static");
    trial_refused(trial, "no share", SWEEP, "--subject-to", "latency_p99_s<=1%", NULL);
}

static void test_rows_fit_120_columns(void)
{
    g_autoptr(Trial) trial = trial_with_load("trace='load'");

    trial_ok(trial, SWEEP, "--policy", "flink-autoscaler", "--param", "utilization.target=0.6,0.7",
             "--param", "scaling.key-group.partitions.adjust.mode=MAXIMIZE_UTILISATION", "--param",
             "metrics.window=1m", "--rank-by", "latency_mean_s", "--seeds", "2", NULL);

    g_auto(GStrv) lines = g_strsplit(trial->out, "\n", -1);
    for (char **line = lines; *line != NULL; line++)
        g_assert_true(**line != ' ' || g_utf8_strlen(*line, -1) <= 120);
    trial_assert_says(trial->out, "2  flink-autoscaler*metrics.window");
}

static void test_it_resumes_after_a_kill(void)
{
    g_autoptr(Trial) trial = trial_with_load("rate='20/s'");
    GSubprocess *process = trial_start(trial, SWEEP, "--seeds", "40", "-j", "2", NULL);

    trial_wait_for(trial, "SELECT count(*) >= 3 FROM runs");
    g_subprocess_send_signal(process, SIGKILL);
    trial_finish(trial, process);

    trial_write(trial, "a.csv", "0,26\n100,25\n200,25\n300,25\n");
    trial_refused(trial, "a.csv has changed", SWEEP, "--seeds", "40", NULL);
    trial_write(trial, "a.csv", "0,25\n100,25\n200,25\n300,25\n");
    trial_ok(trial, SWEEP, "--seeds", "40", NULL);
    g_assert_cmpstr(trial_rows(trial, "SELECT count(*), count(DISTINCT seed), min(status), "
                                      "max(status) FROM runs"),
                    ==, "40|40|complete|complete\n");
}

static void test_a_crash_is_recorded_and_the_rest_go_on(void)
{
    g_autoptr(Trial) trial = trial_with_load("rate='5/s'");

    trial->environment =
        g_environ_setenv(trial->environment, "XDG_CACHE_HOME", trial_path(trial, "cache"), TRUE);
    trial_write(trial, "bad.c",
                "#include <orca/policy.h>\n#include <signal.h>\n"
                "static void start(Orca *orca) { raise(SIGKILL); }\n"
                "ORCA_POLICY(.name = \"bad\", .start = start);\n");
    g_assert_cmpint(trial_run(trial, SWEEP, "--policy", "bad.c,static", "--seeds", "2", NULL), ==,
                    3);
    trial_assert_says(trial->out, "1  static*2  bad.c*no result in 2 of 2 runs");
    g_assert_cmpstr(trial_rows(trial,
                               "SELECT candidate, status, s.error IS NOT NULL, count(*) FROM "
                               "sweep_runs AS s JOIN runs USING (run_id) GROUP BY 1"),
                    ==, "bad.c|failed|1|2\nstatic|complete|0|2\n");
}

static void test_what_is_named_twice_is_run_once(void)
{
    g_autoptr(Trial) trial = trial_with_load("rate='5/s'");

    trial_ok(trial, SWEEP, "--policy", "static,static", "--seed", "1..2,2", NULL);
    g_assert_cmpstr(trial_rows(trial, "SELECT seed, error IS NULL FROM sweep_runs ORDER BY 1"), ==,
                    "1|1\n2|1\n");
}

static void assert_values(const char *text, const char *expected)
{
    g_autoptr(GArray) axes = axes_new();

    g_assert_true(axis_add(axes, "--set", text, NULL));

    g_autofree char *values = g_strjoinv(" ", g_array_index(axes, Axis, 0).values);
    g_assert_cmpstr(values, ==, expected);
}

static void test_a_range_has_both_ends(void)
{
    assert_values("w.parallelism=1..10", "1 2 3 4 5 6 7 8 9 10");
    assert_values("w.cost=30ms..90ms", "30ms 38ms 46ms 54ms 62ms 70ms 78ms 86ms 90ms");
    assert_values("w.cost=uniform(1ms,3ms),2ms", "uniform(1ms,3ms) 2ms");
}

/* Without the command. The fewest replicas cost the least. */
static void test_the_library(void)
{
    g_autoptr(Trial) trial = trial_with_load("rate='5/s'");
    g_autoptr(Sweep) sweep = sweep_new(trial_built(trial, "spyhop"));
    g_autoptr(Store) store = store_open(trial_path(trial, "results.db"), STORE_CREATE, NULL);
    Space space = {trial_path(trial, "s.xml"), .axes = axes_new()};

    g_assert_true(axis_add(space.axes, "--set", "w.parallelism=3,1", NULL));
    g_array_append_val(sweep->spaces, space);
    choice_add(sweep->common, "--engine", "flow");
    sweep->seed_count = 1;
    sweep->figure = "replica_seconds";
    sweep->bounds = g_strdup("");
    g_assert_true(sweep_plan(sweep, NULL) && sweep_execute(sweep, store, NULL));

    g_autoptr(Ranking) ranking = ranking_new(store, sweep->id, "grid", NULL);
    g_assert_cmpuint(sweep->runs_made, ==, 2);
    g_assert_cmpstr(g_array_index(ranking->ranks, Rank, 0).candidate, ==, "static w.parallelism=1");
    g_assert_cmpfloat_with_epsilon(g_array_index(ranking->ranks, Rank, 1).gap.mean, 2 * 400, 1e-6);
}

static void test_cost_without_prices_and_warnings(void)
{
    g_autoptr(Trial) trial = trial_with_load("rate='25/s' arrivals='even'");

    trial_ok(trial, SWEEP, "--set", "w.parallelism=1,4,8", "--seeds", "2", "--rank-by", "cost",
             "--subject-to", "slo_violation_s <= 1m", NULL);
    trial_assert_says(trial->out, "w.parallelism=4 has the lowest replica_seconds, clearly");
    trial_assert_says(trial->err, "Warning, in 6 runs: Latencies are estimates");
}

static void test_bad_input_writes_nothing(void)
{
    g_autoptr(Trial) trial = trial_with_load("rate='5/s'");

    trial_refused(trial, "target", SWEEP, "--policy", "ds2", "--param", "target=0.5,-1", NULL);
    trial_refused(trial, "did you mean 'hpa'", SWEEP, "--policy", "ds2,hap", NULL);
    trial_refused(trial, "c.csv", SWEEP, "--trace", "load=a.csv,c.csv", NULL);
    trial_refused(trial, "not a range", SWEEP, "--set", "w.cost=30s..5m", NULL);
    trial_refused(trial, "did you mean 'cost'", SWEEP, "--minimize", "cots", NULL);
    trial_refused(trial, "not a bound", SWEEP, "--subject-to", "cost=3", NULL);
    trial_refused(trial, "before any --policy", SWEEP, "--param", "a=1", "--policy", "ds2", NULL);
    trial_refused(trial, "given twice", SWEEP, "--set", "w.queue=5", "--set", "w.queue=9", NULL);
    trial_refused(trial, "same seeds", SWEEP, "--set", "scenario.seed=1,2", NULL);
    trial_refused(trial, "same windows", SWEEP, "--set", "load.compress=1,2", "--windows", "2",
                  NULL);
    g_assert_false(trial_has(trial, "results.db"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/sweep/intervals", test_intervals);
    g_test_add_func("/sweep/crosses", test_it_crosses_everything);
    g_test_add_func("/sweep/verdicts", test_verdicts);
    g_test_add_func("/sweep/search", test_a_search_is_checked_on_unseen_load);
    g_test_add_func("/sweep/cut-short", test_a_search_says_that_it_was_cut_short);
    g_test_add_func("/sweep/baseline", test_baseline_and_shares);
    g_test_add_func("/sweep/width", test_rows_fit_120_columns);
    g_test_add_func("/sweep/resume", test_it_resumes_after_a_kill);
    g_test_add_func("/sweep/crash", test_a_crash_is_recorded_and_the_rest_go_on);
    g_test_add_func("/sweep/named-twice", test_what_is_named_twice_is_run_once);
    g_test_add_func("/sweep/ranges", test_a_range_has_both_ends);
    g_test_add_func("/sweep/library", test_the_library);
    g_test_add_func("/sweep/unpriced", test_cost_without_prices_and_warnings);
    g_test_add_func("/sweep/bad-input", test_bad_input_writes_nothing);
    return g_test_run();
}
