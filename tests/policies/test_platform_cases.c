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
#define PARAM(name, value) "<param name='" name "' value='" value "'/>"
#define POLICY(name, params) "<orchestrator policy='" name "'>" params "</orchestrator>"

#define SIZES "SELECT group_concat(detail ->> 'to', ' ') FROM actions WHERE kind = 'rescale'"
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
