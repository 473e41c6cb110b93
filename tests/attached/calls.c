/* When the target is called: the pace of readings, back-off, and the life of a policy's own job. */
#include "tests/attached/timeline.h"

static Timeline *steered(void)
{
    return timeline_new((OrcaAttachedConfig){.limits = {TRUE, 1, 0, 6}});
}

static void test_readings_lead_each_push(void)
{
    g_autoptr(Timeline) timeline = steered();

    timeline->shows_readings = TRUE;
    timeline_run_until(timeline, 22.5);
    timeline_expect(timeline, "0 prefetch\n1 read\n"
                              "8 prefetch\n9 read\n"
                              "18 prefetch\n19 read\n");

    /* The backlog is at its peak when the job runs again. */
    timeline_restart(timeline);
    timeline_run_until(timeline, 30);
    timeline_expect(timeline, "23 prefetch\n24 read\n"
                              "28 prefetch\n29 read\n");
}

/* Waits of 0.25 s double up to 30 s, until the patience of 100 s has passed. Nothing is due
 * before 11 s, a second after the last observation. */
static void test_back_off(void)
{
    g_autoptr(Timeline) timeline = steered();

    timeline_run_until(timeline, 9.5);
    timeline->silent = timeline->shows_readings = TRUE;
    timeline_run_until(timeline, 140);
    timeline_expect(timeline, "10 observe\n"
                              "10 warning model_unreachable\n"
                              "10.25 prefetch\n"
                              "11 observe\n"
                              "12 read\n"
                              "14 prefetch\n"
                              "18 read\n"
                              "26 prefetch\n"
                              "42 read\n"
                              "72 prefetch\n"
                              "102 read\n"
                              "132 prefetch\n"
                              "132 gives up: no good answer for 122 s (reply); see to Model, or "
                              "allow more with --wait\n");
}

static void test_each_outage_is_new(void)
{
    g_autoptr(Timeline) timeline = steered();

    for (int seconds = 0; seconds < 400; seconds += 200) {
        timeline_run_until(timeline, seconds + 7.5);
        timeline->silent = TRUE;
        timeline_run_until(timeline, seconds + 80);
        timeline->silent = FALSE;
    }
    timeline_run_until(timeline, 400);
    g_assert_true(g_pattern_match_simple(
        "8 warning model_unreachable\n20* warning model_unreachable\n", timeline->lines->str));
    g_assert_null(strstr(timeline->lines->str, "gives up"));
}

static void test_checkpoint(void)
{
    g_autoptr(Timeline) timeline = steered();

    timeline_run_until(timeline, 10);
    timeline->action_result = ORCA_RESULT_PENDING;
    timeline_request(timeline, (OrcaRequest){.kind = ORCA_REQUEST_CHECKPOINT});
    timeline_run_until(timeline, 10.5);
    timeline->action_result = ORCA_RESULT_DONE;
    timeline_run_until(timeline, 20);
    timeline_expect(timeline, "10 checkpoint\n"
                              "10.5 checkpoint again\n"
                              "11 checkpoint again\n"
                              "11 action 2 done\n");
}

static void test_own_job(void)
{
    g_autoptr(Timeline) timeline = timeline_new_own_job();

    timeline_submit(timeline);
    timeline_rescale(timeline, OUT, 17);
    timeline_rescale(timeline, OUT, 16);
    timeline_run_until(timeline, 2);
    timeline_request(timeline, (OrcaRequest){.kind = ORCA_REQUEST_CANCEL});
    timeline_run_until(timeline, 200);
    timeline_expect(timeline, "0 action 2 refused: the hosts have only 16 slots\n"
                              "0 submit\n"
                              "0 action 1 done: Model's job reply\n"
                              "0 scale in=0 out=16\n"
                              "2 cancel\n"
                              "2 action 4 done\n"
                              "2 action 3 failed: the job has ended\n");
    g_assert_false(orca_attached_drained(timeline->core));
}

static void test_submission_is_not_repeated(void)
{
    g_autoptr(Timeline) timeline = timeline_new_own_job();

    timeline->action_result = ORCA_RESULT_UNANSWERED;
    timeline_submit(timeline);
    timeline_run_until(timeline, 200);
    timeline_expect(timeline, "0 submit\n"
                              "0 warning model_unreachable\n"
                              "0 warning model_job\n"
                              "0 action 1 failed: reply\n");
}

/* Of 100 tuples, 60 took 1 s and 40 took 3 s. */
static void test_finished_job(void)
{
    g_autoptr(Timeline) timeline = steered();
    const OrcaLatencyBucket buckets[] = {{3, 40}, {1, 60}};

    timeline_run_until(timeline, 10);
    g_assert_false(orca_attached_drained(timeline->core));
    timeline_step(timeline, (OrcaAttachedInput){ORCA_ATTACHED_TOTALS, .count = 2,
                                                .totals = {105, 100, 180, buckets}});
    timeline_step(timeline, (OrcaAttachedInput){.kind = ORCA_ATTACHED_FINISHED});
    g_assert_true(orca_attached_drained(timeline->core));

    timeline_run_until(timeline, 20);
    timeline_step(timeline, (OrcaAttachedInput){.kind = ORCA_ATTACHED_END});
    g_assert_cmpfloat(timeline_figure(timeline, "tuples_offered"), ==, 105);
    g_assert_cmpfloat(timeline_figure(timeline, "latency_mean_s"), ==, 1.8);
    g_assert_cmpfloat(timeline_figure(timeline, "latency_p50_s"), ==, 1);
    g_assert_cmpfloat(timeline_figure(timeline, "latency_p99_s"), ==, 3);
    g_assert_cmpfloat(timeline_figure(timeline, "replica_seconds"), ==, 30);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/attached/readings-lead-each-push", test_readings_lead_each_push);
    g_test_add_func("/attached/back-off", test_back_off);
    g_test_add_func("/attached/each-outage-is-new", test_each_outage_is_new);
    g_test_add_func("/attached/checkpoint", test_checkpoint);
    g_test_add_func("/attached/own-job", test_own_job);
    g_test_add_func("/attached/submission-is-not-repeated", test_submission_is_not_repeated);
    g_test_add_func("/attached/finished-job", test_finished_job);
    return g_test_run();
}
