/* Bounds, the budget of rescales, and withdrawal, as docs/flink.md promises them. */
#include "tests/attached/timeline.h"

#define OUTSIDE " is outside --min-parallelism and --max-parallelism\n"
#define OVER_BUDGET " refused: --rescales-per-hour has been reached\n"

static Timeline *steered(uint32_t least, uint32_t most, uint32_t per_hour)
{
    return timeline_new((OrcaAttachedConfig){.limits = {TRUE, least, most, per_hour}});
}

static void rescale_at(Timeline *timeline, double seconds, uint32_t parallelism)
{
    timeline_run_until(timeline, seconds);
    timeline_rescale(timeline, OUT, parallelism);
}

static void test_only_watching(void)
{
    g_autoptr(Timeline) timeline = timeline_new((OrcaAttachedConfig){.limits = {FALSE, 1, 0, 6}});

    rescale_at(timeline, 10, 3);
    timeline_request(timeline, (OrcaRequest){.kind = ORCA_REQUEST_CHECKPOINT});
    timeline_request(timeline, (OrcaRequest){.kind = ORCA_REQUEST_CANCEL});
    timeline_submit(timeline);
    timeline_run_until(timeline, 1000);
    timeline_expect(timeline,
                    "10 action 2 refused: " ORCA_ONLY_WATCHING "\n"
                    "10 action 3 refused: " ORCA_ONLY_WATCHING "\n"
                    "10 action 4 refused: Spyhop never cancels a job that it did not start\n"
                    "10 action 5 refused: a run with --job has those jobs, and starts no other\n");
}

static void test_bounds(void)
{
    g_autoptr(Timeline) timeline = steered(2, 4, 6);

    rescale_at(timeline, 10, 1);
    rescale_at(timeline, 20, 5);
    rescale_at(timeline, 30, 4);
    timeline_run_until(timeline, 40);
    timeline_expect(timeline, "10 action 2 refused: 1" OUTSIDE "20 action 3 refused: 5" OUTSIDE
                              "30 scale in=0 out=4\n"
                              "35 action 4 done\n");
}

/* Someone else has put `out` above its bounds, and `in` is below them. */
static void test_towards_bounds(void)
{
    g_autoptr(Timeline) timeline = steered(3, 4, 6);

    timeline->wanted[OUT] = 8;
    rescale_at(timeline, 10, 9);
    rescale_at(timeline, 10, 6);
    timeline_rescale(timeline, IN, 2);
    timeline_run_until(timeline, 20);
    timeline_expect(timeline, "10 action 2 refused: 9" OUTSIDE "10 scale in=2 out=6\n"
                              "15 action 3 done\n"
                              "15 action 4 done\n");
}

/* A policy may rescale in the very step that submits, before the job has been seen. */
static void test_bounds_at_the_start(void)
{
    g_autoptr(Timeline) timeline = steered(2, 4, 6);

    timeline_rescale(timeline, OUT, 1);
    timeline_run_until(timeline, 10);
    timeline_expect(timeline, "0 action 2 refused: 1" OUTSIDE);
}

static void test_budget_in_any_hour(void)
{
    g_autoptr(Timeline) timeline = steered(1, 0, 2);

    rescale_at(timeline, 10, 3);
    rescale_at(timeline, 1000, 4);
    rescale_at(timeline, 3609, 5);
    rescale_at(timeline, 3610, 5);
    rescale_at(timeline, 4599, 6);
    rescale_at(timeline, 4600, 6);
    timeline_run_until(timeline, 4600);
    timeline_expect(timeline, "10 scale in=0 out=3\n"
                              "15 action 2 done\n"
                              "1000 scale in=0 out=4\n"
                              "1005 action 3 done\n"
                              "3609 action 4" OVER_BUDGET "3610 scale in=0 out=5\n"
                              "3615 action 5 done\n"
                              "4599 action 6" OVER_BUDGET "4600 scale in=0 out=6\n");
}

static void test_together_counts_once(void)
{
    g_autoptr(Timeline) timeline = steered(1, 0, 1);

    rescale_at(timeline, 10, 3);
    timeline_rescale(timeline, IN, 2);
    timeline_rescale(timeline, OUT, 4);
    timeline_run_until(timeline, 20);
    timeline_expect(timeline, "10 action 2 failed: a later rescale took its place\n"
                              "10 scale in=2 out=4\n"
                              "15 action 3 done\n"
                              "15 action 4 done\n");
}

static void test_budget_of_an_earlier_run(void)
{
    const int64_t spent_ns[] = {-3500 * NS_PER_S};
    g_autoptr(Timeline) timeline = steered(1, 0, 1);

    timeline_step(timeline,
                  (OrcaAttachedInput){ORCA_ATTACHED_CLAIM, .count = 1, .claim.items = spent_ns});
    rescale_at(timeline, 99, 3);
    rescale_at(timeline, 100, 3);
    timeline_run_until(timeline, 100);
    timeline_expect(timeline, "99 action 2" OVER_BUDGET "100 scale in=0 out=3\n");
}

/* A call that timed out may have taken effect, so it counts; but only once for all attempts. */
static void test_retries_count_once(void)
{
    g_autoptr(Timeline) timeline = steered(1, 0, 1);

    timeline->action_result = ORCA_RESULT_UNANSWERED;
    rescale_at(timeline, 10, 3);
    timeline_run_until(timeline, 10.5);
    timeline->action_result = ORCA_RESULT_DONE;
    rescale_at(timeline, 20, 4);
    timeline_run_until(timeline, 30);
    timeline_expect(timeline, "10 scale in=0 out=3\n"
                              "10 warning model_unreachable\n"
                              "10.25 scale in=0 out=3\n"
                              "10.75 scale in=0 out=3\n"
                              "15.75 action 2 done\n"
                              "20 action 3" OVER_BUDGET);
}

static void test_out_of_date(void)
{
    g_autoptr(Timeline) timeline = steered(1, 0, 6);

    timeline->manual = TRUE;
    rescale_at(timeline, 10, 3);
    timeline_run_until(timeline, 80);
    timeline->manual = FALSE;
    timeline_run_until(timeline, 200);
    timeline_expect(timeline, "70 action 2 refused: the job has no fresh metrics\n");
}

/* It keeps what it reached, and slots that turn up later change nothing. */
static void test_withdrawal(void)
{
    g_autoptr(Timeline) timeline = steered(1, 0, 1);

    timeline->slots = 3;
    rescale_at(timeline, 10, 5);
    timeline_run_until(timeline, 120);
    timeline->slots = 64;
    timeline_run_until(timeline, 200);
    timeline_expect(timeline,
                    "10 scale in=0 out=5\n"
                    "110 action 2 failed: after 100 s Model runs 3 replicas; it may lack slots\n"
                    "110 scale in=0 out=3\n");
    g_assert_cmpuint(timeline->running[OUT], ==, 3);
}

static void test_withdrawal_after_losing_slots(void)
{
    g_autoptr(Timeline) timeline = steered(1, 0, 1);

    rescale_at(timeline, 10, 5);
    timeline->slots = 1;
    timeline_run_until(timeline, 120);
    timeline_expect(timeline,
                    "10 scale in=0 out=5\n"
                    "110 action 2 failed: after 100 s Model runs 1 replicas; it may lack slots\n"
                    "110 scale in=0 out=2\n");
}

static void test_withdrawal_fails(void)
{
    g_autoptr(Timeline) timeline = steered(1, 0, 1);

    timeline->slots = 2;
    rescale_at(timeline, 10, 5);
    timeline_run_until(timeline, 20);
    timeline->action_result = ORCA_RESULT_UNANSWERED;
    timeline_run_until(timeline, 200);
    timeline_expect(timeline,
                    "10 scale in=0 out=5\n"
                    "110 action 2 failed: after 100 s Model runs 2 replicas; it may lack slots\n"
                    "110 scale in=0 out=2\n"
                    "110 warning model_rescale\n");
}

/* The later one comes while the first is on its way, and is over the budget. */
static void test_refusal_orphans_nothing(void)
{
    g_autoptr(Timeline) timeline = steered(1, 0, 1);

    timeline->slots = 2;
    timeline->holds_scale = TRUE;
    rescale_at(timeline, 10, 5);
    rescale_at(timeline, 11, 9);
    timeline->holds_scale = FALSE;
    timeline_step(timeline, (OrcaAttachedInput){.kind = ORCA_ATTACHED_CALL_ENDED});
    timeline_run_until(timeline, 200);
    timeline_expect(timeline,
                    "10 scale in=0 out=5\n"
                    "11 action 3" OVER_BUDGET
                    "110 action 2 failed: after 100 s Model runs 2 replicas; it may lack slots\n"
                    "110 scale in=0 out=2\n");
}

static void test_later_one_is_accepted(void)
{
    g_autoptr(Timeline) timeline = steered(1, 0, 6);

    timeline->slots = 4;
    rescale_at(timeline, 10, 9);
    rescale_at(timeline, 20, 3);
    timeline_run_until(timeline, 200);
    timeline_expect(timeline, "10 scale in=0 out=9\n"
                              "20 scale in=0 out=3\n"
                              "20 action 2 failed: a later rescale took its place\n"
                              "25 action 3 done\n");
}

static void claim(Timeline *timeline, const char *obstacle)
{
    timeline_step(timeline, (OrcaAttachedInput){ORCA_ATTACHED_CLAIM, .claim.obstacle = obstacle});
}

static void test_standby(void)
{
    g_autoptr(Timeline) timeline = steered(1, 0, 6);

    claim(timeline, "b has it");
    rescale_at(timeline, 10, 3);
    claim(timeline, "b has it");
    claim(timeline, NULL);
    rescale_at(timeline, 20, 3);
    claim(timeline, "c has it");
    rescale_at(timeline, 30, 3);
    timeline_expect(timeline, "0 warning model_standby\n"
                              "10 action 2 refused: b has it\n"
                              "20 warning model_standby\n"
                              "20 action 3 refused: c has it\n"
                              "30 action 4 refused: c has it\n");
}

static void see_requested(Timeline *timeline, double seconds, uint32_t parallelism)
{
    timeline_run_until(timeline, seconds);
    timeline_step(timeline, (OrcaAttachedInput){ORCA_ATTACHED_REQUESTED,
                                                .requested = (uint32_t[]){1, parallelism}});
}

static void test_stands_back(void)
{
    g_autoptr(Timeline) timeline = steered(1, 0, 6);

    see_requested(timeline, 5, 2);
    rescale_at(timeline, 10, 3);
    see_requested(timeline, 20, 3);
    see_requested(timeline, 30, 7);
    rescale_at(timeline, 129, 4);
    rescale_at(timeline, 130, 4);
    timeline_run_until(timeline, 131);
    timeline_expect(timeline, "10 scale in=0 out=3\n"
                              "15 action 2 done\n"
                              "30 warning model_standby\n"
                              "129 action 3 refused: someone else has rescaled the job lately\n"
                              "130 scale in=0 out=4\n");
}

/* The first is seen only once the second has been sent. */
static void test_own_rescales_are_not_foreign(void)
{
    g_autoptr(Timeline) timeline = steered(1, 0, 6);

    see_requested(timeline, 5, 2);
    rescale_at(timeline, 10, 3);
    rescale_at(timeline, 20, 4);
    see_requested(timeline, 21, 3);
    see_requested(timeline, 30, 4);
    see_requested(timeline, 40, 3);
    timeline_expect(timeline, "10 scale in=0 out=3\n"
                              "15 action 2 done\n"
                              "20 scale in=0 out=4\n"
                              "25 action 3 done\n"
                              "40 warning model_standby\n");
}

/* Three pushes are 30 s. The replicas are seen all the while. */
static void test_needs_fresh_metrics(void)
{
    g_autoptr(Timeline) timeline = steered(1, 0, 6);
    OrcaRawSample sample = {OUT, .sampled_ns = 10 * NS_PER_S};

    timeline_run_until(timeline, 10);
    timeline_step(timeline,
                  (OrcaAttachedInput){ORCA_ATTACHED_SAMPLES, .count = 1, .samples.items = &sample});
    timeline_request(timeline, (OrcaRequest){.kind = ORCA_REQUEST_POLL});
    rescale_at(timeline, 40, 3);
    rescale_at(timeline, 50, 4);
    timeline_expect(timeline, "40 scale in=0 out=3\n"
                              "45 action 2 done\n"
                              "50 action 3 refused: the job has no fresh metrics\n");
}

/* The reply was lost, but the target took it, and has no slots for it. */
static void test_unanswered_is_withdrawn(void)
{
    g_autoptr(Timeline) timeline = steered(1, 0, 6);

    timeline->action_result = ORCA_RESULT_UNANSWERED;
    rescale_at(timeline, 10, 5);
    timeline_run_until(timeline, 69);
    g_string_truncate(timeline->lines, 0);
    timeline->action_result = ORCA_RESULT_DONE;
    timeline_run_until(timeline, 70);
    timeline_expect(timeline, "70 action 2 failed: Model did not take it within 60 s\n"
                              "70 scale in=0 out=2\n");
}

static void run_at_random(Timeline *timeline, guint32 seed)
{
    static const OrcaCallResult results[] = {ORCA_RESULT_DONE, ORCA_RESULT_DONE, ORCA_RESULT_FAILED,
                                             ORCA_RESULT_UNANSWERED};
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    double seconds = 0;

    for (int i = 0; i < 200; i++) {
        seconds += g_rand_int_range(random, 0, 120);
        rescale_at(timeline, seconds, (uint32_t)g_rand_int_range(random, 1, 9));
        timeline->slots = (uint32_t)g_rand_int_range(random, 2, 9);
        timeline->action_result = results[g_rand_int_range(random, 0, 4)];
        timeline->silent = g_rand_int_range(random, 0, 10) == 0;
        g_assert_cmpuint(timeline->wanted[OUT], >=, 2);
        g_assert_cmpuint(timeline->wanted[OUT], <=, 6);
    }
    timeline_run_until(timeline, seconds + 200);
}

static void test_any_policy(void)
{
    for (guint32 seed = 1; seed <= 10; seed++) {
        g_autoptr(Timeline) timeline = steered(2, 6, 10);

        run_at_random(timeline, seed);

        const int64_t *spent_ns = (const int64_t *)(void *)timeline->spent_ns->data;
        g_assert_cmpuint(timeline->spent_ns->len, >, 20);
        for (guint i = 10; i < timeline->spent_ns->len; i++)
            g_assert_cmpint(spent_ns[i] - spent_ns[i - 10], >=, 3600 * NS_PER_S);
        for (guint action = 1; action < timeline->outcomes->len; action++)
            g_assert_cmpint(g_array_index(timeline->outcomes, int, action), ==, 1);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/attached/only-watching", test_only_watching);
    g_test_add_func("/attached/bounds", test_bounds);
    g_test_add_func("/attached/towards-bounds", test_towards_bounds);
    g_test_add_func("/attached/bounds-at-the-start", test_bounds_at_the_start);
    g_test_add_func("/attached/budget-in-any-hour", test_budget_in_any_hour);
    g_test_add_func("/attached/together-counts-once", test_together_counts_once);
    g_test_add_func("/attached/budget-of-an-earlier-run", test_budget_of_an_earlier_run);
    g_test_add_func("/attached/retries-count-once", test_retries_count_once);
    g_test_add_func("/attached/out-of-date", test_out_of_date);
    g_test_add_func("/attached/withdrawal", test_withdrawal);
    g_test_add_func("/attached/withdrawal-after-losing-slots", test_withdrawal_after_losing_slots);
    g_test_add_func("/attached/withdrawal-fails", test_withdrawal_fails);
    g_test_add_func("/attached/refusal-orphans-nothing", test_refusal_orphans_nothing);
    g_test_add_func("/attached/later-one-is-accepted", test_later_one_is_accepted);
    g_test_add_func("/attached/standby", test_standby);
    g_test_add_func("/attached/stands-back", test_stands_back);
    g_test_add_func("/attached/needs-fresh-metrics", test_needs_fresh_metrics);
    g_test_add_func("/attached/unanswered-is-withdrawn", test_unanswered_is_withdrawn);
    g_test_add_func("/attached/own-rescales-are-not-foreign", test_own_rescales_are_not_foreign);
    g_test_add_func("/attached/any-policy", test_any_policy);
    return g_test_run();
}
