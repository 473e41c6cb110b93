/* The autoscalers in closed loop, in both engines. Each answer is worked out by hand from the real
 * system's source. */
#include "tests/support/trial.h"

#define WORKERS(source, work)                                                                      \
    "<application name='A'><operator name='in' kind='Source' arrivals='even' " source "/>"         \
    "<operator name='work' kind='Work' input='in' " work "/>"                                      \
    "<operator name='out' kind='Sink' input='work'/></application>"
#define CONSUMERS(source)                                                                          \
    "<application name='A'><operator name='in' kind='Source' arrivals='even' " source "/>"         \
    "<operator name='out' kind='Sink' input='in' pe='in'/></application>"
#define IDLE_CONSUMER                                                                              \
    "<platform pause='moved' pe-start='30s'/>"                                                     \
    "<trace name='load' shape='step' base='0' peak='20/s' at='1h' for='1m' "                       \
    "length='2h'/>" CONSUMERS("trace='load' cost='10ms' partitions='8' min-parallelism='0'")
#define PARAM(name, value) "<param name='" name "' value='" value "'/>"
#define POLICY(name, params) "<orchestrator policy='" name "'>" params "</orchestrator>"

#define SIZES "SELECT group_concat(detail ->> 'to', ' ') FROM actions WHERE kind = 'rescale'"
#define TIMED_SIZES "SELECT time_s, detail ->> 'to' FROM actions WHERE kind = 'rescale'"
#define FIGURE(name) "SELECT CAST(round(value) AS INTEGER) FROM summary WHERE name = '" name "'"
#define WARNINGS(kind) "SELECT message FROM warnings WHERE kind = '" kind "'"

typedef struct {
    const char *name;
    const char *duration;
    const char *body;
    const char *answers[3][2]; /* a query, and a glob for its rows */
} Case;

static const Case cases[] = {
    /* Without a behavior it at most doubles, from 4, and goes on to the highest advice of 5 m. */
    {"hpa-first-step",
     "3m",
     CONSUMERS("rate='300/s' partitions='64' cost='100ms'") POLICY("keda", ""),
     {{SIZES, "4 8 16 32 64"},
      {WARNINGS("restarting_platform"), "keda is made for*pause=\"moved\"*"}}},

    /* 88.5% is cut to 88%, which is within a tenth of 80%. */
    {"hpa-steady",
     "10m",
     WORKERS("rate='88.5/s'", "cost='100ms' parallelism='10'") POLICY("hpa", ""),
     {{SIZES, ""}, {WARNINGS("restarting_platform"), "hpa is made for*"}}},

    {"hpa-one-pod-policy",
     "30m",
     WORKERS("rate='5/s'", "cost='100ms' parallelism='12'")
         POLICY("hpa", PARAM("behavior.scaleDown.pods", "1")
                           PARAM("behavior.scaleDown.periodSeconds", "600")),
     {{SIZES, "11 10 9"}}},

    /* The silent pod counts as idle: 9.5 cores, less its share, at 50% each. */
    {"hpa-one-silent-pod",
     "15m",
     "<trace name='load' shape='step' base='40/s' peak='95/s' at='5m' length='15m'/>" WORKERS(
         "trace='load'", "cost='100ms' parallelism='10' min-parallelism='10'")
         POLICY(
             "hpa",
             PARAM("target",
                   "0.5")) "<faults><metrics-lost at='4m' operator='work' replica='3'/></faults>",
     {{"SELECT max(detail ->> 'to') IN (17, 18) FROM actions WHERE kind = 'rescale'", "1"}}},

    /* 95 messages wait in a queue, not in the log, and 10 are allowed for each replica. */
    {"keda-lag-in-queue",
     "5m",
     "<trace name='load' shape='step' base='0' peak='95/s' at='1m' for='1s' length='5m'/>" WORKERS(
         "trace='load' partitions='12'", "wait='5s'") POLICY("keda", ""),
     {{"SELECT max(detail ->> 'to') BETWEEN 8 AND 10 FROM actions WHERE kind = 'rescale'", "1"}}},

    /* It keeps up easily, but commits once a minute, so its lag reaches 60 thresholds. */
    {"keda-commit",
     "10m",
     "<application name='A' recovery='resume' checkpoint='60s'>"
     "<operator name='in' kind='Source' rate='100/s' arrivals='even' partitions='12' cost='3ms'/>"
     "<operator name='out' kind='Sink' input='in'/></application>" POLICY(
         "keda", PARAM("lagThreshold", "100")),
     {{SIZES, "4 8 12"}}},

    /* It commits as often as metrics are pushed. Its lag averages 20 x 3 / 2, which is 15
     * thresholds, so it gets a replica for each partition and keeps them. */
    {"keda-commit-at-push-period",
     "10m",
     "<platform pause='moved'/>" CONSUMERS(
         "rate='20/s' partitions='4' parallelism='2' cost='1ms' commit='3s'")
         POLICY("keda", PARAM("lagThreshold", "2")),
     {{SIZES, "4"}}},

    /* The brokers report the lag of the dead consumer's partitions, which grows by 40 a second. */
    {"keda-consumer-down",
     "10m",
     CONSUMERS("rate='120/s' cost='10ms' partitions='12' parallelism='3'") POLICY(
         "keda", PARAM("lagThreshold", "100") PARAM(
                     "minReplicaCount",
                     "3")) "<faults><crash at='5m' operator='in' replica='1' for='20m'/></faults>",
     {{"SELECT time_s BETWEEN 300 AND 360 FROM actions WHERE detail ->> 'to' = 12", "1"}}},

    /* It has never been active, so it goes to zero without a cooldown. The poll at 3,615 s wakes
     * it, and the first message waits 30 s more. The last poll that sees lag is at 3,645 s, 300 s
     * before the end. */
    {"scale-to-zero",
     "2h",
     IDLE_CONSUMER POLICY("keda",
                          PARAM("lagThreshold", "1000") PARAM("initialCooldownPeriod", "45")),
     {{TIMED_SIZES, "45.0|0\n3615.0|1\n3945.0|0"},
      {FIGURE("replica_seconds"), "375"},
      {"SELECT value BETWEEN 44 AND 46 FROM summary WHERE name = 'latency_p99_s'", "1"}}},

    /* At 10 a replica, the HPA adds pods for the lag while the first is still starting, up to the
     * partitions, and its window keeps them until the cooldown ends: 45 + 15 + 4 x 15 + 8 x 300. */
    {"scale-from-zero",
     "2h",
     IDLE_CONSUMER POLICY("keda", PARAM("initialCooldownPeriod", "45")),
     {{TIMED_SIZES, "45.0|0\n3615.0|1\n3630.0|4\n3645.0|8\n3945.0|0"},
      {FIGURE("replica_seconds"), "2520"},
      {WARNINGS("restarting_platform"), ""}}},

    {"idle-consumers-are-named",
     "2m",
     CONSUMERS("rate='10/s' partitions='4' cost='1s'")
         POLICY("keda", PARAM("allowIdleConsumers", "true")),
     {{SIZES, "4"}, {WARNINGS("held_by_operator"), "keda would give 'in' more than the 4*"}}},

    {"schedule-goes-to-zero",
     "2h",
     IDLE_CONSUMER POLICY("schedule", PARAM("plan", "1m=0,1h=2")),
     {{SIZES, "0 2"}}},

    /* The results of a window come at once, but over the metric window `post` needs 22 of its 40
     * a second. */
    {"window-ratio",
     "30m",
     "<application name='A'>"
     "<operator name='in' kind='Source' rate='200/s' arrivals='even' keys='uniform(2000)'/>"
     "<operator name='pre' kind='Work' input='in' cost='10ms' max-parallelism='1'/>"
     "<operator name='win' kind='Aggregate' input='pre' window='2m' lateness='0s' queue='100000'/>"
     "<operator name='post' kind='Work' input='win' cost='50ms' parallelism='2' queue='100000'/>"
     "<operator name='out' kind='Sink' input='post'/></application>" POLICY("flink-autoscaler", ""),
     {{SIZES, ""}, {WARNINGS("metrics_missing"), ""}}},

    /* A shared service makes growing useless. Flink forgets that after history.max.age. */
    {"ineffective",
     "27h",
     "<platform metric-push='1m'/><service name='db' capacity='2'/>" WORKERS(
         "rate='2.1/s'",
         "wait='1s' calls='db' parallelism='2' queue='10'") "<orchestrator "
                                                            "policy='flink-autoscaler' "
                                                            "poll='1m'>" PARAM("scaling."
                                                                               "effectiveness."
                                                                               "detection.enabled",
                                                                               "true") "</"
                                                                                       "orchestrato"
                                                                                       "r>",
     {{"SELECT count(*), round((max(time_s) - min(time_s)) / 3600) FROM actions WHERE kind = "
       "'rescale'",
       "2|24.0"}}},

    {"ds2-minus-one",
     "2m",
     WORKERS("rate='38/s'", "cost='100ms' parallelism='5'")
         POLICY("ds2", PARAM("ignore_fall_of_one", "true")),
     {{SIZES, ""}, {"SELECT detail FROM holds", "*a fall of one*"}}},

    {"ds2-minus-two",
     "2m",
     WORKERS("rate='38/s'", "cost='100ms' parallelism='6'")
         POLICY("ds2", PARAM("ignore_fall_of_one", "true")),
     {{SIZES, "4"}}},

    {"silent-replica-is-named",
     "8m",
     WORKERS("rate='4/s'", "cost='1s' parallelism='4'")
         POLICY("ds2", "") "<faults><metrics-lost at='1m' operator='work' replica='3'/></faults>",
     {{"SELECT time_s < 100, subject, detail ->> 'reason' FROM holds",
       "1|work|replica 3 reports no metrics"},
      {WARNINGS("metrics_missing"), "ds2 did nothing for 5 minutes*'work' in A: replica 3*"}}},

    {"rules-name-it-too",
     "8m",
     WORKERS("rate='4/s'",
             "cost='1s' parallelism='4'") "<orchestrator><rules><rule operator='work' when='busy > "
                                          "2'><rescale to='1'/></rule></rules>"
                                          "</orchestrator><faults><metrics-lost at='1m' "
                                          "operator='work'/></faults>",
     {{WARNINGS("metrics_missing"), "*'work' in A: replica 0 reports no metrics"}}},

    {"short-silence-is-no-warning",
     "12m",
     WORKERS("rate='4/s'", "cost='1s' parallelism='4'") POLICY(
         "flink-autoscaler",
         "") "<faults><metrics-lost at='1m' for='4m'/><metrics-lost at='7m' for='4m'/></faults>",
     {{"SELECT count(*) FROM holds WHERE subject = 'work'", "2"},
      {WARNINGS("metrics_missing"), ""}}},

    {"endless-start-is-named",
     "8m",
     WORKERS("rate='4/s'", "cost='1s' parallelism='4'")
         POLICY("forecast", "") "<faults><crash at='1m' operator='work' for='1h'/></faults>",
     {{WARNINGS("metrics_missing"), "forecast did nothing*'work' in A*"}}},

    {"unknown-metric-is-named",
     "7m",
     WORKERS("rate='4/s'", "cost='1s' parallelism='4'") POLICY("hpa", PARAM("metric", "backlog")),
     {{WARNINGS("metrics_missing"), "*'work' in A: it has no metric 'backlog'"}}},
};

static void test_case(const void *data)
{
    const Case *tested = data;
    g_autoptr(Trial) trial = trial_new();
    g_autofree char *scenario =
        g_strdup_printf("<scenario duration='%s'>%s</scenario>", tested->duration, tested->body);

    trial_sim(trial, scenario, "--engine",
              g_str_has_prefix(g_test_get_path(), "/flow") ? "flow" : "tuple", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(tested->answers) && tested->answers[i][0] != NULL; i++) {
        g_autofree char *rows =
            g_strchomp(g_strdup(trial_rows(trial, "%s", tested->answers[i][0])));

        if (!g_pattern_match_simple(tested->answers[i][1], rows))
            g_assert_cmpstr(rows, ==, tested->answers[i][1]);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(cases); i++) {
        g_autofree char *path =
            g_strdup_printf("/%s/%s", i % 2 == 0 ? "tuple" : "flow", cases[i / 2].name);

        g_test_add_data_func(path, &cases[i / 2], test_case);
    }
    return g_test_run();
}
