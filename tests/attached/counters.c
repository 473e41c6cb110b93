/* Counters across restarts and rescales, replicas with ids, failures, and the summary. */
#include <math.h>

#include "tests/attached/timeline.h"

static Timeline *watched(void)
{
    return timeline_new((OrcaAttachedConfig){.limits = {FALSE, 1, 0, 6}});
}

/* Reports, at `seconds`, that a replica of `out` has taken so many tuples since it started. */
static void count_at(Timeline *timeline, double seconds, uint32_t replica, const char *id,
                     double tuples)
{
    OrcaRawSample sample = {OUT, replica, id, .sampled_ns = (int64_t)(seconds * NS_PER_S)};

    timeline_run_until(timeline, fmax(seconds, ns_to_seconds(timeline->now_ns)));
    for (int i = 0; i < ORCA_BUILTIN_COUNT; i++)
        sample.values[i] = i == ORCA_TUPLES_IN ? tuples : NAN;
    timeline_step(timeline,
                  (OrcaAttachedInput){ORCA_ATTACHED_SAMPLES, .count = 1, .samples.items = &sample});
}

/* What a poll shows of each replica of `out`: "tuples@seconds". */
static void expect_counts(Timeline *timeline, const char *expected)
{
    g_autoptr(GString) counts = g_string_new(NULL);

    timeline_request(timeline, (OrcaRequest){.kind = ORCA_REQUEST_POLL});
    for (uint32_t i = 0; i < timeline->polled.vertices[OUT].count; i++) {
        const OrcaSample *sample = &timeline->polled.vertices[OUT].samples[i];

        g_string_append(counts, i > 0 ? " " : "");
        if (sample->sampled_ns < 0)
            g_string_append(counts, "none");
        else
            g_string_append_printf(counts, "%g@%g", sample->values[ORCA_TUPLES_IN],
                                   ns_to_seconds(sample->sampled_ns));
    }
    g_assert_cmpstr(counts->str, ==, expected);
}

static void end(Timeline *timeline, double seconds)
{
    timeline_run_until(timeline, seconds);
    timeline_step(timeline, (OrcaAttachedInput){.kind = ORCA_ATTACHED_END});
}

static void test_history_is_not_counted(void)
{
    g_autoptr(Timeline) timeline = watched();

    count_at(timeline, 10, 0, NULL, 36100);
    expect_counts(timeline, "0@10 none");
    count_at(timeline, 20, 0, NULL, 36200);
    expect_counts(timeline, "100@20 none");
}

static void test_across_a_restart(void)
{
    g_autoptr(Timeline) timeline = watched();

    count_at(timeline, 10, 0, NULL, 1000);
    count_at(timeline, 20, 0, NULL, 1100);
    timeline_run_until(timeline, 25);
    timeline_restart(timeline);
    timeline_run_until(timeline, 30);

    /* This one is late, and of the earlier incarnation. */
    count_at(timeline, 24, 0, NULL, 1140);
    expect_counts(timeline, "100@20 none");
    count_at(timeline, 30, 0, NULL, 50);
    expect_counts(timeline, "150@30 none");

    const OrcaSample *sample = timeline->polled.vertices[OUT].samples;
    g_assert_cmpint(sample->started_ns, ==, 25 * NS_PER_S);
    g_assert_cmpstr(sample->readings[0].name, ==, "restarts");
    g_assert_cmpfloat(sample->readings[0].value, ==, 1);

    end(timeline, 40);
    g_assert_cmpfloat(timeline_figure(timeline, "tuples_delivered"), ==, 150);
    timeline_expect(timeline, "40 warning model_counts\n");
}

static void test_never_falls(void)
{
    g_autoptr(Timeline) timeline = watched();

    count_at(timeline, 10, 0, NULL, 1000);
    count_at(timeline, 20, 0, NULL, 1100);
    count_at(timeline, 20, 0, NULL, 1150);
    expect_counts(timeline, "100@20 none");
    count_at(timeline, 30, 0, NULL, 1090);
    expect_counts(timeline, "100@30 none");
    count_at(timeline, 40, 0, NULL, 1120);
    expect_counts(timeline, "120@40 none");
}

/* Three replicas for 20 s, two for 10 s, and three for 20 s. */
static void test_across_rescales(void)
{
    g_autoptr(Timeline) timeline = watched();

    count_at(timeline, 10, 1, NULL, 1000);
    count_at(timeline, 19.5, 1, NULL, 1100);
    timeline->wanted[OUT] = 1;
    count_at(timeline, 29.5, 1, NULL, 1200);
    expect_counts(timeline, "none 100@19.5");
    timeline->wanted[OUT] = 2;
    count_at(timeline, 40, 1, NULL, 70);
    expect_counts(timeline, "none 170@40");

    end(timeline, 50);
    g_assert_cmpfloat_with_epsilon(timeline_figure(timeline, "replica_seconds"), 140, 1e-9);
    g_assert_cmpfloat(timeline_figure(timeline, "rescales"), ==, 2);
    g_assert_true(isnan(timeline_figure(timeline, "backlog_peak")));
}

/* Each letter is a pod of `out`, which has run since time 0. */
static void list_pods(Timeline *timeline, const char *letters)
{
    char ids[8][2] = {{0}};
    OrcaObservedReplica pods[8];
    OrcaObservedVertex vertices[VERTICES] = {
        [OUT] = {.count = (uint32_t)strlen(letters), .replicas = pods}};

    for (int i = 0; letters[i] != '\0'; i++) {
        ids[i][0] = letters[i];
        pods[i] = (OrcaObservedReplica){ids[i], TRUE, .deployment = 1};
    }
    timeline->manual = TRUE;
    timeline_step(timeline,
                  (OrcaAttachedInput){ORCA_ATTACHED_OBSERVED, .observed.vertices = vertices});
}

static void test_replicas_with_ids(void)
{
    g_autoptr(Timeline) timeline = watched();

    list_pods(timeline, "abc");
    count_at(timeline, 10, 0, "a", 1);
    count_at(timeline, 10, 0, "b", 20);
    count_at(timeline, 10, 0, "c", 300);
    list_pods(timeline, "cba");
    count_at(timeline, 20, 0, "a", 2);
    expect_counts(timeline, "2@20 20@10 300@10");

    /* `c` takes the number of `a`, and only its 100 new tuples are added there. */
    list_pods(timeline, "bc");
    count_at(timeline, 30, 0, "a", 3);
    count_at(timeline, 30, 0, "c", 400);
    expect_counts(timeline, "102@30 20@10 300@10");

    /* `d` replaces `b`, and counts from zero. */
    list_pods(timeline, "cd");
    count_at(timeline, 40, 0, "d", 5);
    expect_counts(timeline, "102@30 25@40 300@10");
}

static void list_host(Timeline *timeline, const char *name, const char *loss)
{
    timeline_step(timeline,
                  (OrcaAttachedInput){ORCA_ATTACHED_HOSTS, .count = 1,
                                      .hosts = {&(OrcaObservedHost){name, .cores = 4}, loss}});
}

static void fail_at(Timeline *timeline, double seconds, const char *host)
{
    timeline_run_until(timeline, seconds);
    timeline_step(
        timeline,
        (OrcaAttachedInput){ORCA_ATTACHED_FAILURES, .count = 1,
                            .failures = {&(OrcaObservedFailure){OUT, 1, .reason = "threw"}, host}});
}

static void test_lost_host(void)
{
    g_autoptr(Timeline) timeline = watched();

    list_host(timeline, "h1", "lost");
    timeline_run_until(timeline, 10);
    list_host(timeline, "h2", "lost");
    timeline_restart(timeline);
    fail_at(timeline, 11, "h1");
    timeline_expect(timeline, "0 h1 is up\n"
                              "10 h2 is up\n"
                              "10 h1 is down\n"
                              "10 host_down h1 epoch 1\n"
                              "10 pe_failure in/0 epoch 1: lost\n"
                              "10 pe_failure out/0 epoch 1: lost\n"
                              "10 pe_failure out/1 epoch 1: lost\n");
}

static void test_released_host(void)
{
    g_autoptr(Timeline) timeline = watched();

    list_host(timeline, "h1", NULL);
    timeline_run_until(timeline, 10);
    list_host(timeline, "h2", NULL);
    timeline_expect(timeline, "0 h1 is up\n"
                              "10 h2 is up\n"
                              "10 h1 is released\n");
}

/* One comes every 40 minutes, so only the last two to go can have been gone for under an hour. The
 * model's replicas stay on the first. */
static void test_hosts_are_forgotten(void)
{
    g_autoptr(Timeline) timeline = watched();

    for (int i = 1; i <= 8; i++) {
        g_autofree char *name = g_strdup_printf("h%d", i);

        list_host(timeline, name, NULL);
        timeline_run_until(timeline, i * 2400);
    }
    g_assert_cmpuint(timeline->host_count, ==, 4);
}

/* The target goes on listing the old incarnation as running until it restarts it. */
static void test_failure_and_restart(void)
{
    g_autoptr(Timeline) timeline = watched();

    fail_at(timeline, 10, NULL);
    timeline_request(timeline, (OrcaRequest){ORCA_REQUEST_RESTART_PE, .pe = {OUT, 1}});
    fail_at(timeline, 12, NULL);
    timeline_run_until(timeline, 17);
    timeline_restart(timeline);
    end(timeline, 30);
    timeline_expect(timeline, "10 pe_failure out/1 epoch 1: threw\n"
                              "17.25 action 2 done: Model's restart strategy restarted it\n"
                              "30 warning model_counts\n");
    g_assert_cmpfloat(timeline_figure(timeline, "pe_failures"), ==, 1);
    g_assert_cmpfloat(timeline_figure(timeline, "model_restart_s"), ==, 7);
    g_assert_cmpfloat_with_epsilon(timeline_figure(timeline, "downtime_s"), 7, 0.26);
}

static void test_false_failure(void)
{
    g_autoptr(Timeline) timeline = watched();

    fail_at(timeline, 10, NULL);
    count_at(timeline, 100, 1, NULL, 1000);
    expect_counts(timeline, "none none");
    count_at(timeline, 101, 1, NULL, 1000);
    expect_counts(timeline, "none 0@101");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/attached/history-is-not-counted", test_history_is_not_counted);
    g_test_add_func("/attached/across-a-restart", test_across_a_restart);
    g_test_add_func("/attached/never-falls", test_never_falls);
    g_test_add_func("/attached/across-rescales", test_across_rescales);
    g_test_add_func("/attached/replicas-with-ids", test_replicas_with_ids);
    g_test_add_func("/attached/lost-host", test_lost_host);
    g_test_add_func("/attached/released-host", test_released_host);
    g_test_add_func("/attached/hosts-are-forgotten", test_hosts_are_forgotten);
    g_test_add_func("/attached/failure-and-restart", test_failure_and_restart);
    g_test_add_func("/attached/false-failure", test_false_failure);
    return g_test_run();
}
