/* The shipped scenario, on its sample and on a real day, and replays of it. */
#include "tests/support/trial.h"

static void simulate(Trial *trial, const char *policy)
{
    trial_ok(trial, "sim", trial_source(trial, "scenarios/autoscale.xml"), "--journal", "--policy",
             policy, NULL);
}

static double replicas_during(Trial *trial, int from_h, int to_h)
{
    return trial_number(trial,
                        "SELECT avg(value) FROM metrics WHERE name = 'parallelism' AND replica = 0 "
                        "AND operator = 'price' AND time_s BETWEEN %d * 3600 AND %d * 3600",
                        from_h, to_h);
}

static double load_during(Trial *trial, int from_h, int to_h)
{
    return trial_number(trial,
                        "SELECT avg(value) FROM metrics WHERE name = 'offered_per_s' "
                        "AND time_s BETWEEN %d * 3600 AND %d * 3600",
                        from_h, to_h);
}

static void test_world_cup_day(void)
{
    g_autoptr(Trial) trial = trial_new();
    const char *day = trial_shared(trial, "load/worldcup98_day10.csv");
    if (day == NULL)
        return;

    g_autofree char *trace = g_strconcat("load=", day, NULL);
    trial_ok(trial, "sim", trial_source(trial, "scenarios/autoscale.xml"), "--trace", trace,
             "--policy", "ds2", NULL);
    g_assert_cmpfloat(trial_figure(trial, "tuples_offered"), ==, 1522111);
    g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), >, 1522111 * 0.999);
    g_assert_cmpfloat(
        trial_number(trial, "SELECT max(value) FROM metrics WHERE name = 'tuples_offered'"), ==,
        1522111);

    /* A tuple takes 0.12 s, and DS2 rounds up. */
    for (int hour = 0; hour < 24; hour += 4) {
        double needed = load_during(trial, hour, hour + 4) * 0.12;
        g_assert_cmpfloat_with_epsilon(replicas_during(trial, hour, hour + 4), needed + 0.5, 0.5);
    }
    g_assert_cmpfloat(trial_number(trial,
                                   "SELECT count(*) FROM actions JOIN events ON events.seq = "
                                   "cause WHERE actions.kind = 'rescale'"),
                      >, 2);
}

static void test_ds2_beats_static(void)
{
    g_autoptr(Trial) trial = trial_new();
    simulate(trial, "static");
    double static_s = trial_figure(trial, "latency_p99_s");
    simulate(trial, "ds2");
    g_assert_cmpfloat(trial_figure(trial, "latency_p99_s"), <, static_s / 5);

    trial_ok(trial, "compare", "results.db", NULL);
    trial_assert_says(trial->out, "static * ds2*first that differs*rescale price*run 1: nothing");
}

static void test_replay_of_the_same_policy(void)
{
    g_autoptr(Trial) trial = trial_new();
    simulate(trial, "ds2");
    trial_ok(trial, "replay", "results.db", "1", "--json", NULL);
    g_assert_cmpstr(trial_rows(trial, "SELECT %Q ->> 'same_actions'", trial->out), ==,
                    trial_rows(trial, "SELECT count(*) FROM actions"));

    /* A param at its default makes no other policy, though this one keeps its own time. */
    trial_ok(trial, "replay", "results.db", "1", "--param", "target=1", NULL);

    trial_ok(trial, "sim", trial_source(trial, "scenarios/autoscale.xml"), NULL);
    trial_refused(trial, "has no journal", "replay", "results.db", "2", NULL);
}

static void test_replay_of_another_policy(void)
{
    g_autoptr(Trial) trial = trial_new();
    simulate(trial, "ds2");

    g_assert_cmpint(
        trial_run(trial, "replay", "results.db", "1", "--policy=static", "--json", NULL), ==, 1);
    g_assert_cmpfloat(
        trial_number(trial, "SELECT %Q ->> '$.recorded.time_s'", trial->out), ==,
        trial_number(trial, "SELECT min(time_s) FROM actions WHERE kind = 'rescale'"));

    /* Until its first rescale, a simulation with that param sees the very same inputs. */
    g_assert_cmpint(
        trial_run(trial, "replay", "results.db", "1", "--param=target=0.2", "--json", NULL), ==, 1);
    const char *replayed = trial_rows(
        trial, "SELECT j ->> 'time_s', j ->> 'reason' FROM (SELECT %Q -> 'replayed' AS j)",
        trial->out);
    trial_ok(trial, "sim", trial_source(trial, "scenarios/autoscale.xml"), "--param=target=0.2",
             NULL);
    g_assert_cmpstr(replayed, ==,
                    trial_rows(trial,
                               "SELECT CAST(time_s AS INT), detail ->> 'reason' FROM actions "
                               "WHERE run_id = 2 AND kind = 'rescale' ORDER BY seq LIMIT 1"));

    simulate(trial, "static");
    trial_refused(trial, "has no metrics", "replay", "results.db", "3", "--policy=ds2", NULL);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/autoscale/world-cup-day", test_world_cup_day);
    g_test_add_func("/autoscale/ds2-beats-static", test_ds2_beats_static);
    g_test_add_func("/replay/same-policy", test_replay_of_the_same_policy);
    g_test_add_func("/replay/another-policy", test_replay_of_another_policy);
    return g_test_run();
}
