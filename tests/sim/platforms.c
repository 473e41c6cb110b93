/* Consumers that come and go beside each other, as under Kubernetes and Kafka, in both engines.
 * Each expected value is worked out from the scenario's rates and times. */
#include <glib/gstdio.h>

#include "tests/sim/flow_run.h"

#define PLATFORM(pause, rest) "<platform pause='" pause "' " rest "/>"
#define POLICY(name, params) "<orchestrator policy='" name "'>" params "</orchestrator>"
#define PARAM(name, value) "<param name='" name "' value='" value "'/>"
#define PLAN(plan) POLICY("schedule", PARAM("plan", plan))
#define RULES(rules) "<orchestrator><rules>" rules "</rules></orchestrator>"
#define FAULTS(faults) "<faults>" faults "</faults>"
#define STEP(rest) "<trace name='load' shape='step' " rest "/>"

/* A Kafka consumer: it reads its partitions and does the work in one thread. */
#define CONSUMER(rest)                                                                             \
    SOURCE("pe='c' " rest) "<operator name='out' kind='Sink' input='src' pe='c'/>"
#define BUSY_CONSUMER(rest) CONSUMER("arrivals='even' rate='200/s' cost='10ms' " rest)

static void simulate(Trial *trial, const char *engine, const char *attributes, const char *body)
{
    g_autofree char *xml = g_strdup_printf("<scenario %s>%s</scenario>", attributes, body);

    g_remove(trial_path(trial, "results.db"));
    trial_sim(trial, xml, "--engine", engine, NULL);
}

static double count_running(Trial *trial, const char *pe, double at_s)
{
    return trial_number(trial,
                        "SELECT count(*) FROM pes WHERE pe = %Q AND state = 'running'"
                        " AND time_s <= %f AND %f < coalesce(until_s, 1e9)",
                        pe, at_s, at_s);
}

static double count_starts(Trial *trial, const char *pe, int below_replica)
{
    return trial_number(
        trial, "SELECT count(*) FROM pes WHERE pe = %Q AND state = 'running' AND replica < %d", pe,
        below_replica);
}

/* Of all replicas together, in the period that ends at that time. */
static double metric_at(Trial *trial, const char *name, double at_s)
{
    return trial_number(trial,
                        "SELECT sum(value) FROM metrics WHERE operator = 'src' AND name = %Q"
                        " AND time_s = %f",
                        name, at_s);
}

static double peak_lag(Trial *trial)
{
    return trial_number(trial, "SELECT max(max) FROM metrics WHERE name = 'lag'");
}

#define assert_within(value, expected, margin)                                                     \
    g_assert_cmpfloat_with_epsilon(value, expected, margin)

#define ADD_ONE_POD(pause)                                                                         \
    PLATFORM(pause, "pe-start='60s'")                                                              \
    APP(EVEN("200") WORK("cost='10ms' parallelism='4'") SINK("work")) PLAN("0s=4,5m=5,10m=4")

static void test_add_one_pod(Trial *trial, const char *engine)
{
    simulate(trial, engine, "duration='15m' warmup='3m'", ADD_ONE_POD("moved"));
    assert_figure("backlog_peak", 0, 0);
    assert_figure("downtime_s", 0, 0);
    assert_figure("rescales", 2, 0);
    assert_figure("replica_seconds", 6 * 720 + 300, 1e-4);
    g_assert_cmpfloat(count_starts(trial, "work", 4), ==, 4);
    g_assert_cmpfloat(count_running(trial, "work", 359), ==, 4);
    g_assert_cmpfloat(count_running(trial, "work", 361), ==, 5);

    simulate(trial, engine, "duration='15m' warmup='3m'", ADD_ONE_POD("operator"));
    assert_figure("backlog_peak", 200 * 60, 0.01);
}

#define FOUR_TO_FIVE(pause)                                                                        \
    PLATFORM(pause, "rescale='10s'")                                                               \
    APP(BUSY_CONSUMER("partitions='20' parallelism='4'")) PLAN("0s=4,60s=5")

/* Four of twenty partitions move, or all stop. */
static void test_cooperative_and_eager(Trial *trial, const char *engine)
{
    simulate(trial, engine, "duration='2m' objective='5s'", FOUR_TO_FIVE("moved"));
    assert_within(trial_figure(trial, "backlog_peak"), 200 * 10 * 4 / 20.0, 5);
    assert_figure("downtime_s", 10, 1e-6);
    assert_figure("alerts", 1, 0);

    simulate(trial, engine, "duration='2m' objective='5s'", FOUR_TO_FIVE("group"));
    assert_within(trial_figure(trial, "backlog_peak"), 200 * 10, 5);
    g_assert_cmpfloat(count_starts(trial, "c", 4), ==, 4);
}

#define KEYED(queue)                                                                               \
    PLATFORM("moved", "rescale='10s'")                                                             \
    APP(EVEN("200") WORK("cost='5ms' parallelism='4' route='key' key-groups='20' queue='" queue    \
                         "'") SINK("work"))                                                        \
    PLAN("0s=4,60s=5")

/* A fifth of the keys wait at the sender, which stops once it holds a queue's worth of them. */
static void test_moving_key_groups(Trial *trial, const char *engine)
{
    simulate(trial, engine, "duration='69s'", KEYED("1000"));
    assert_figure("backlog_peak", 0, 0);
    assert_within(trial_figure(trial, "tuples_pending"), 9 * 40, 5);

    simulate(trial, engine, "duration='69s'", KEYED("100"));
    assert_within(trial_figure(trial, "backlog_peak"), (9 - 100 / 40.0) * 200, 15);

    simulate(trial, engine, "duration='2m'", KEYED("100"));
    assert_within(trial_figure(trial, "tuples_delivered"), 120 * 200, 5);
}

static void test_hpa_cold_start(Trial *trial, const char *engine)
{
    simulate(trial, engine, "duration='30m'",
             PLATFORM("moved", "cold='90s' cold-factor='20'")
                 APP(EVEN("30") WORK("cost='10ms' parallelism='3' min-parallelism='3'"
                                     " max-parallelism='12'") SINK("work"))
                     POLICY("hpa", PARAM("target", "0.5")));
    g_assert_cmpfloat(count_starts(trial, "work", 3), ==, 3);
    g_assert_cmpfloat(count_starts(trial, "work", 4), ==, 4);
    g_assert_cmpfloat(count_running(trial, "work", 15 * 60), ==, 3);
    g_assert_cmpfloat(count_running(trial, "work", 30 * 60 - 1), ==, 3);
}

/* What is sent to it in the 5 s until its failure is detected is lost. */
static void test_one_consumer_down(Trial *trial, const char *engine)
{
    simulate(trial, engine, "duration='20m'",
             PLATFORM("moved", "") APP(EVEN("120") WORK("cost='10ms' parallelism='6'") SINK("work"))
                 FAULTS("<crash at='5m' operator='work' replica='2' for='10m'/>"));
    assert_figure("backlog_peak", 0, 0);
    assert_within(trial_figure(trial, "tuples_lost"), 5 * 120 / 6.0, 2);
    assert_within(trial_figure(trial, "tuples_delivered"), 1200 * 120 - 100, 5);
    assert_within(trial_figure(trial, "recovery_s"), 5.5, 1);
    g_assert_cmpfloat(count_running(trial, "work", 600), ==, 5);
    g_assert_cmpfloat(count_running(trial, "work", 1199), ==, 6);
}

/* A quarter of the partitions stand still for the detection and the rebalance. */
static void test_survivors_take_partitions(Trial *trial, const char *engine)
{
    simulate(trial, engine, "duration='3m'",
             PLATFORM("moved", "rescale='3s' failure-detection='45s'")
                 APP(BUSY_CONSUMER("partitions='12' parallelism='4'"))
                     FAULTS("<crash at='1m' operator='src' replica='1' for='10m'/>"));
    assert_within(trial_figure(trial, "backlog_peak"), 50 * 48, 5);
    assert_within(trial_figure(trial, "tuples_pending"), 0, 5);
}

static void test_rollback_onto_survivors(Trial *trial, const char *engine)
{
    simulate(
        trial, engine, "duration='3m'",
        PLATFORM("moved", "") "<application name='A' recovery='resume' "
                              "checkpoint='20s'>" BUSY_CONSUMER(
                                  "partitions='12' parallelism='4'") "</application>" FAULTS("<cras"
                                                                                             "h "
                                                                                             "at='"
                                                                                             "70s' "
                                                                                             "opera"
                                                                                             "tor='"
                                                                                             "src' "
                                                                                             "repli"
                                                                                             "ca='"
                                                                                             "1' "
                                                                                             "for='"
                                                                                             "10m'/"
                                                                                             ">"));

    /* All four read on for 10 s after the checkpoint, and three for 5 s more. */
    assert_within(trial_figure(trial, "tuples_replayed"), 10 * 200 + 5 * 150, 15);
    assert_within(trial_figure(trial, "tuples_pending"), 0, 5);
    g_assert_cmpfloat(trial_figure(trial, "checkpoints"), >=, 7);
    g_assert_cmpfloat(count_running(trial, "c", 179), ==, 3);
}

static void test_hpa_no_room(Trial *trial, const char *engine)
{
    simulate(trial, engine, "duration='15m'",
             "<hosts name='h' count='3' cores='2' slots='2'/>" PLATFORM("moved", "")
                 STEP("base='100/s' peak='500/s' at='5m' for='10m' length='15m'")
                     APP(SOURCE("trace='load' arrivals='even'") WORK("cost='10ms' parallelism='2'")
                             SINK("work")) POLICY("hpa", PARAM("target", "0.5")));
    g_assert_cmpfloat(count_running(trial, "work", 899), ==, 6);
    g_assert_cmpfloat(trial_number(trial, "SELECT count(*) FROM pes WHERE host IS NULL"
                                          " AND state = 'waiting' AND time_s < 899"
                                          " AND coalesce(until_s, 1e9) > 899"),
                      >, 0);
}

/* 500/s at 10 ms and 65% busy need eight, however many of them find room. */
static void test_ds2_with_pending_replicas(Trial *trial, const char *engine)
{
    simulate(trial, engine, "duration='5m'",
             "<hosts name='h' count='1' cores='8' slots='6'/>" PLATFORM("moved", "pe-start='40s'")
                 APP(CONSUMER("rate='500/s' arrivals='even' cost='10ms' partitions='24'"
                              " parallelism='6'")) POLICY("ds2", PARAM("target", "0.65")));
    g_assert_cmpstr(trial_rows(trial, "SELECT detail ->> 'to' FROM actions WHERE kind = 'rescale'"),
                    ==, "8\n");
}

/* Two cores take four requests of 500m. The fifth and sixth cost nothing until a host is there. */
static void test_requests(Trial *trial, const char *engine)
{
    simulate(trial, engine, "duration='100s'",
             "<hosts name='h' count='2' cores='2'/>" PLATFORM("moved", "failure-detection='1s'")
                 APP(CONSUMER("rate='10/s' cost='1ms' partitions='6' request='500m'")) PLAN("10s=6")
                     FAULTS("<host-down at='1s' host='h2' for='59s'/>"));
    g_assert_cmpfloat(count_running(trial, "c", 59), ==, 4);
    g_assert_cmpfloat(count_running(trial, "c", 61), ==, 6);
    assert_figure("replica_seconds", 10 * 1 + 50 * 4 + 40 * 6, 1e-6);
}

/* The rule sees the lag at the poll at 135 s, and the replica runs 30 s later. */
static void test_to_and_from_zero(Trial *trial, const char *engine)
{
    simulate(trial, engine, "duration='5m'",
             PLATFORM("moved", "pe-start='30s'")
                 STEP("base='0' peak='20/s' at='125s' for='30s' length='5m'")
                     APP(CONSUMER("trace='load' arrivals='even' cost='10ms' partitions='8'"
                                  " min-parallelism='0'"))
                         RULES("<rule on='timer' at='1m'><rescale operator='src' to='0'/></rule>"
                               "<rule operator='src' when='lag > 0 &amp;&amp; parallelism == 0'>"
                               "<rescale to='1'/></rule>"));
    assert_figure("replica_seconds", 60 + (300 - 135), 1e-6);
    assert_figure("tuples_delivered", 600, 0);
    assert_figure("latency_p99_s", 165 - 125, 0.02);
}

/* The flow engine finds the filter's share by running the operators before it on examples. */
static void test_zero_before_a_filter(Trial *trial, const char *engine)
{
    simulate(trial, engine, "duration='20s'",
             PLATFORM("moved", "") APP(EVEN("100") WORK(
                 "min-parallelism='0'") "<operator name='odd' kind='Filter' input='work' "
                                        "condition='key % 2 == 1'/>" SINK("odd"))
                 RULES("<rule on='timer' at='10s'><rescale operator='work' to='0'/></rule>"
                       "<rule on='timer' at='15s'><control operator='odd' command='condition' "
                       "argument='key > 0'/></rule>"));
    assert_within(trial_figure(trial, "tuples_delivered"), 500, 2);
    assert_within(trial_figure(trial, "backlog_peak"), 1000, 2);
}

/* Its partition gets the hot key's 240/s and an eighth of the rest, and is read at 100/s. */
static void test_hot_partition(Trial *trial, const char *engine)
{
    simulate(trial, engine, "duration='5m'",
             APP(CONSUMER("rate='400/s' arrivals='even' keys='hot(1000,0.6)' partition-by='key'"
                          " cost='10ms' partitions='8' parallelism='8'")));
    assert_figure("backlog_peak", (260 - 100) * 300, 0.02);
    assert_figure("tuples_delivered", (100 + 140) * 300, 0.02);
}

#define STALL(pause)                                                                               \
    PLATFORM(pause, "")                                                                            \
    APP(BUSY_CONSUMER("partitions='8' parallelism='4'"))                                           \
    FAULTS("<stall operator='src' partition='3' at='60s' for='60s'/>")

/* Afterwards its reader takes the oldest first, at 100/s, so the first 1% of all tuples have waited
 * for 60 s less 3 s for each 100 of them. */
static void test_stalled_partition(Trial *trial, const char *engine)
{
    for (int i = 0; i < 2; i++) {
        simulate(trial, engine, "duration='200s' resolution='3s'",
                 i == 0 ? STALL("moved") : STALL("operator"));
        assert_within(trial_figure(trial, "backlog_peak"), 25 * 60, 5);
        assert_within(metric_at(trial, "lag", 90), 25 * 30, 5);
        assert_within(metric_at(trial, "backlog", 90), 25 * 30, 5);
        assert_within(metric_at(trial, "tuples_offered", 90), 200 * 90, 5);
        assert_figure("latency_p99_s", 60 - 3 * 4, 0.02);
        assert_within(trial_figure(trial, "tuples_pending"), 0, 5);
    }
}

#define COMMITS(recovery, commit)                                                                  \
    "<platform metric-push='1s'/><application name='A' " recovery                                  \
    ">" BUSY_CONSUMER("partitions='4' parallelism='4' " commit) "</application>"

/* The push comes before a checkpoint of the same instant. */
static void test_commits(Trial *trial, const char *engine)
{
    simulate(trial, engine, "duration='2m'", COMMITS("", ""));
    assert_within(peak_lag(trial), 0, 5);
    simulate(trial, engine, "duration='2m'", COMMITS("recovery='resume' checkpoint='30s'", ""));
    assert_within(peak_lag(trial), 200 * 30, 10);
}

/* Seen at any fixed period, a sawtooth of its own rhythm averages half of its height. */
static void test_mean_lag(Trial *trial, const char *engine)
{
    static const double periods_s[] = {1, 3, 5, 5.1};

    for (size_t i = 0; i < G_N_ELEMENTS(periods_s); i++) {
        g_autofree char *body = g_strdup_printf(
            APP(CONSUMER("rate='16/s' arrivals='even' partitions='8' parallelism='8'"
                         " commit='%.0fms'")),
            periods_s[i] * 1000);
        double expected = 16 * periods_s[i] / 2;

        simulate(trial, engine, "duration='20m' resolution='15s'", body);
        assert_within(trial_number(trial, "SELECT avg(value) FROM metrics WHERE name = 'lag'"),
                      expected, 0.15 * expected);
    }
}

static double lag_at(Trial *trial, const char *engine, int at_s, const char *body)
{
    g_autofree char *attributes = g_strdup_printf("duration='%ds' resolution='3s'", at_s + 1);

    simulate(trial, engine, attributes, body);
    return metric_at(trial, "lag", at_s);
}

/* No timer of theirs is due within these runs. */
#define RARE_COMMITS(pause, rest)                                                                  \
    PLATFORM(pause, "rescale='10s'")                                                               \
    APP(CONSUMER("rate='100/s' arrivals='even' partitions='20' parallelism='4' "                   \
                 "commit='1h' cost='1ms' " rest))

static void test_commit_on_leaving(Trial *trial, const char *engine)
{
    const char *to_zero = RARE_COMMITS("moved", "min-parallelism='0'") PLAN("31s=0");
    const char *cooperative = RARE_COMMITS("moved", "") PLAN("31s=5");
    const char *eager = RARE_COMMITS("group", "") PLAN("31s=5");
    const char *restart = RARE_COMMITS("operator", "") PLAN("31s=5");
    const char *crash =
        RARE_COMMITS("moved", "") FAULTS("<crash at='31s' operator='src' replica='1' for='1h'/>");

    assert_within(lag_at(trial, engine, 39, to_zero), 100 * 8, 10);
    assert_within(lag_at(trial, engine, 60, cooperative), 20 * 29 + 80 * 60, 10);
    assert_within(lag_at(trial, engine, 60, eager), 100 * 29, 10);
    assert_within(lag_at(trial, engine, 60, restart), 100 * 29, 10);
    assert_within(lag_at(trial, engine, 60, crash), 100 * 60, 10);
}

#define TWENTY_A_SECOND(commit)                                                                    \
    APP(CONSUMER("rate='20/s' arrivals='even' cost='10us' partitions='4' "                         \
                 "parallelism='4' " commit))

/* Each backlog is read just before a push, and after the last commit. */
static void test_no_commit_before_reading(Trial *trial, const char *engine)
{
    const char *late = PLATFORM("moved", "pe-start='10s'") TWENTY_A_SECOND("commit='5s'");
    const char *stalled = APP(CONSUMER("rate='20/s' arrivals='even' cost='1us' commit='2s'"))
        FAULTS("<stall operator='src' partition='0' at='30s' for='29990ms'/>");

    assert_within(lag_at(trial, engine, 12, late), 20 * 12, 4);
    assert_within(lag_at(trial, engine, 60, stalled), 20 * 30, 4);
}

#define NOTICE(policy)                                                                             \
    "<hosts name='h' count='2' cores='4'/>" PLATFORM("moved", "failure-detection='0s'")            \
        TWENTY_A_SECOND("") policy FAULTS("<host-down at='20s' host='h2' notice='10s'/>")
#define IGNORED "SELECT round(time_s), message FROM warnings WHERE kind = 'notice_ignored'"

static void test_ignored_notice(Trial *trial, const char *engine)
{
    simulate(trial, engine, "duration='30s'", NOTICE(POLICY("hpa", "")));
    trial_assert_says(trial_rows(trial, IGNORED), "20.0|No policy drained host h2");
    simulate(trial, engine, "duration='30s'",
             NOTICE(RULES("<rule on='host_notice'><drain/></rule>")));
    g_assert_cmpstr(trial_rows(trial, IGNORED), ==, "");
}

#define SPOT(notice)                                                                               \
    "<hosts name='h' count='3' cores='4'/>" PLATFORM("moved", "pe-start='10s'")                    \
        APP(SOURCE("rate='200/s' arrivals='even' host='h1'")                                       \
                WORK("cost='10ms' parallelism='4'") "<operator name='out' kind='Sink' "            \
                                                    "input='work' host='h1'/>")                    \
            RULES("<rule on='host_notice'><drain/></rule>")                                        \
                FAULTS("<host-down at='4m' host='h2' " notice "/>")

static void test_spot_notice(Trial *trial, const char *engine)
{
    simulate(trial, engine, "duration='5m' warmup='1m'", SPOT("notice='2m'"));
    g_assert_cmpstr(trial_rows(trial, "SELECT time_s, subject, outcome FROM actions"
                                      " WHERE kind = 'drain'"),
                    ==, "120.0|h2|done\n");
    assert_figure("tuples_lost", 0, 0);
    assert_figure("pe_failures", 0, 0);
    assert_figure("backlog_peak", 0, 0);
    g_assert_cmpfloat(count_running(trial, "work", 299), ==, 4);

    double drained = trial_number(trial, "SELECT count(*) FROM pes WHERE state = 'running'"
                                         " AND host = 'h2'");
    g_assert_cmpfloat(drained, >, 0);
    g_assert_cmpfloat(count_starts(trial, "work", 4), ==, 4 + drained);

    simulate(trial, engine, "duration='5m' warmup='1m'", SPOT(""));
    g_assert_cmpfloat(trial_figure(trial, "tuples_lost"), >, 0);
}

#define SLOTS(group)                                                                               \
    APP(SOURCE("rate='10/s' parallelism='2'") WORK("parallelism='5' " group) SINK("work"))

static void test_slot_seconds(Trial *trial, const char *engine)
{
    simulate(trial, engine, "duration='100s'", SLOTS(""));
    assert_figure("slot_seconds", 5 * 100, 1e-9);
    simulate(trial, engine, "duration='100s'", SLOTS("slot-sharing-group='heavy'"));
    assert_figure("slot_seconds", (5 + 2) * 100, 1e-9);
    assert_figure("replica_seconds", 8 * 100, 1e-9);
}

static void test_alerts(Trial *trial, const char *engine)
{
    simulate(trial, engine, "duration='200s' objective='2s'",
             APP(BUSY_CONSUMER("partitions='4' parallelism='4'"))
                 FAULTS("<stall operator='src' partition='0' at='20s' for='10s'/>"
                        "<stall operator='src' partition='1' at='25s' for='10s'/>"
                        "<stall operator='src' partition='2' at='80s' for='1s'/>"
                        "<stall operator='src' partition='3' at='120s' for='10s'/>"));
    assert_figure("alerts", 2, 0);
}

static void test_refusals(Trial *trial, const char *engine)
{
    static const struct {
        const char *body;
        const char *message;
    } cases[] = {
        {APP(CONSUMER("rate='1/s' min-parallelism='0'")), "cannot scale to zero"},
        {PLATFORM("moved", "restart='job'") APP(CONSUMER("rate='1/s'")), "survivors take over"},
        {PLATFORM("group", "") "<application name='A' recovery='resume' pairs='true'>" CONSUMER(
             "rate='1/s'") "</application>",
         "has standbys"},
        {APP(CONSUMER("rate='1/s'")) FAULTS("<stall operator='src' partition='1' at='1s'/>"),
         "no such partition"},
        {APP(CONSUMER("rate='1/s' request='2Gi'")), "no CPU request"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *xml =
            g_strdup_printf("<scenario duration='5s'>%s</scenario>", cases[i].body);

        trial_write(trial, "bad.xml", xml);
        trial_refused(trial, cases[i].message, "sim", "bad.xml", "--engine", engine, NULL);
    }
}

typedef struct {
    const char *name;
    void (*run)(Trial *trial, const char *engine);
} Test;

static void run_in(const Test *test, const char *engine)
{
    g_autoptr(Trial) trial = trial_new();

    test->run(trial, engine);
}

static void run_in_tuple(const void *test)
{
    run_in(test, "tuple");
}

static void run_in_flow(const void *test)
{
    run_in(test, "flow");
}

int main(int argc, char **argv)
{
    static const Test tests[] = {
        {"add-one-pod", test_add_one_pod},
        {"cooperative-and-eager", test_cooperative_and_eager},
        {"moving-key-groups", test_moving_key_groups},
        {"hpa-cold-start", test_hpa_cold_start},
        {"one-consumer-down", test_one_consumer_down},
        {"survivors-take-partitions", test_survivors_take_partitions},
        {"rollback-onto-survivors", test_rollback_onto_survivors},
        {"hpa-no-room", test_hpa_no_room},
        {"ds2-with-pending-replicas", test_ds2_with_pending_replicas},
        {"requests", test_requests},
        {"to-and-from-zero", test_to_and_from_zero},
        {"zero-before-a-filter", test_zero_before_a_filter},
        {"hot-partition", test_hot_partition},
        {"stalled-partition", test_stalled_partition},
        {"commits", test_commits},
        {"mean-lag", test_mean_lag},
        {"commit-on-leaving", test_commit_on_leaving},
        {"no-commit-before-reading", test_no_commit_before_reading},
        {"ignored-notice", test_ignored_notice},
        {"spot-notice", test_spot_notice},
        {"slot-seconds", test_slot_seconds},
        {"alerts", test_alerts},
        {"refusals", test_refusals},
    };

    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(tests); i++) {
        g_autofree char *in_tuple = g_strconcat("/tuple/", tests[i].name, NULL);
        g_autofree char *in_flow = g_strconcat("/flow/", tests[i].name, NULL);

        g_test_add_data_func(in_tuple, &tests[i], run_in_tuple);
        g_test_add_data_func(in_flow, &tests[i], run_in_flow);
    }
    return g_test_run();
}
