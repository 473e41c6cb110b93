/* What needs no Flink: a twin from a generated Prometheus export, and job.autoscaler.* keys. */
#include "tests/support/trial.h"

#define PLAN                                                                                       \
    "{\"vertices\": [{\"id\": \"s\", \"name\": \"Source: in -> keep\", \"maxParallelism\": 128},"  \
    " {\"id\": \"w\", \"name\": \"work\", \"maxParallelism\": 120},"                               \
    " {\"id\": \"k\", \"name\": \"Sink: out\", \"maxParallelism\": 128}],"                         \
    " \"plan\": {\"name\": \"Peak\", \"nodes\": [{\"id\": \"s\", \"parallelism\": 1},"             \
    " {\"id\": \"w\", \"parallelism\": 7, \"inputs\": [{\"id\": \"s\", \"ship_strategy\": "        \
    "\"HASH\"}]},"                                                                                 \
    " {\"id\": \"k\", \"parallelism\": 1, \"inputs\": [{\"id\": \"w\"}]}]}}"

enum {
    STEP_S = 30,
    RESTART_S = 600,
    END_S = 1200,
    OFFERED = 5000 + 1200 * END_S, /* in write_export(), with the first backlog */
};

/* A counter that grows by `per_s` from `start`, in two attempts. The first lingers for five minutes
 * after its end, as in Prometheus. A NaN rate gives NaN samples. */
static void add_series(GString *json, const char *name, const char *labels, double start,
                       double per_s)
{
    for (int attempt = 0; attempt < 2; attempt++) {
        int from_s = attempt * (RESTART_S + STEP_S);

        g_string_append_printf(json,
                               "%s{\"metric\": {\"__name__\": \"flink_taskmanager_job_task_%s\", "
                               "\"task_attempt_id\": \"%d\", %s}, \"values\": [",
                               json->str[json->len - 1] == '[' ? "" : ",\n", name, attempt, labels);
        for (int at_s = from_s; at_s <= (attempt == 0 ? RESTART_S + 300 : END_S); at_s += STEP_S) {
            int age_s = attempt == 0 ? MIN(at_s, RESTART_S - 10) : at_s - from_s;

            g_string_append_printf(json, "%s[%d, \"%.0f\"]", at_s > from_s ? "," : "",
                                   1700000000 + at_s, start + per_s * age_s);
        }
        g_string_append(json, "]}");
    }
}

#define TASK(id, index) "\"task_id\": \"" id "\", \"subtask_index\": \"" index "\""
#define IN_SOURCE TASK("s", "0") ", \"operator_name\": \"Source:_in\""

/* The source reads 1,000/s while its lag grows by 200/s, and keeps 40%. The two replicas of `work`
 * take 300/s and 100/s at 2 ms each, and give out three for each. */
static void write_export(Trial *trial)
{
    g_autoptr(GString) json = g_string_new("{\"status\": \"success\", \"data\": {\"result\": [");

    add_series(json, "operator_numRecordsOut", IN_SOURCE, 0, 1000);
    add_series(json, "operator_numRecordsOut", TASK("s", "0") ", \"operator_name\": \"keep\"", 0,
               400);
    add_series(json, "operator_pendingRecords", IN_SOURCE, 5000, 200);
    add_series(json, "operator_KafkaSourceReader_topic_partition_currentOffset",
               IN_SOURCE ", \"partition\": \"0\"", 0, 1);
    add_series(json, "operator_KafkaSourceReader_topic_partition_currentOffset",
               IN_SOURCE ", \"partition\": \"1\"", 0, 1);
    add_series(json, "numRecordsOut", TASK("s", "0"), 0, 400);
    add_series(json, "accumulateBusyTimeMs", TASK("s", "0"), 0, g_ascii_strtod("NaN", NULL));
    add_series(json, "accumulateBackPressuredTimeMs", TASK("s", "0"), 0, 400);
    add_series(json, "numRecordsIn", TASK("w", "0"), 0, 300);
    add_series(json, "numRecordsIn", TASK("w", "1"), 0, 100);
    add_series(json, "numRecordsOut", TASK("w", "0"), 0, 900);
    add_series(json, "numRecordsOut", TASK("w", "1"), 0, 300);
    add_series(json, "accumulateBusyTimeMs", TASK("w", "0"), 0, 600);
    add_series(json, "accumulateBusyTimeMs", TASK("w", "1"), 0, 200);
    add_series(json, "numRecordsIn", TASK("k", "0"), 0, 1200);
    add_series(json, "busyTimeMsPerSecond", TASK("k", "0"), 120, 0);
    trial_write(trial, "peak.json", g_string_append(json, "]}}")->str);
    trial_write(trial, "job.json", PLAN);
}

static void test_twin_from_prometheus(void)
{
    g_autoptr(Trial) trial = trial_new();

    write_export(trial);
    trial_ok(trial, "twin", "--plan", "job.json", "--metrics", "peak.json", "--metrics",
             "peak.json", "--restart", "40s", NULL);
    trial_assert_says(trial->out, "cost of 'Source_in_keep' could not be measured");

    const char *twin = trial_read(trial, "twin.xml");
    trial_assert_says(twin, "pause=\"job\"*rescale=\"40s\"");
    trial_assert_says(twin, "\"work\" kind=\"Work\"*cost=\"2ms\" selectivity=\"3\" "
                            "parallelism=\"2\"*key-groups=\"120\"");
    trial_assert_says(twin, "\"Sink_out\"*cost=\"100us\"");
    trial_assert_says(twin, "selectivity=\"0.4\"");

    /* It was free for 0.6 s a second to read 1,000. And 75% = half as one key + half of the rest.
     */
    trial_assert_says(twin, "kind=\"Source\" cost=\"600us\"*partitions=\"2\"*hot(1000000,0.5000)");

    trial_ok(trial, "sim", "twin.xml", "--engine", "flow", NULL);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_offered"), OFFERED, 2);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_delivered"), OFFERED * 0.4 * 3,
                                   5000);
    g_assert_cmpfloat_with_epsilon(
        trial_number(trial,
                     "SELECT max(value) FILTER (WHERE replica = 0) / max(value) FILTER (WHERE "
                     "replica = 1) FROM metrics WHERE operator = 'work' AND name = 'tuples_in'"),
        3, 0.05);

    /* The guide's next step. */
    trial_ok(trial, "sweep", "twin.xml", "--engine", "flow", "--set", "scenario.objective=1m",
             "--set", "trace.scale=2", "--policy", "flink-autoscaler", "--param",
             "utilization.target=0.5,0.8", "--seeds", "1", NULL);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_offered"), 2 * OFFERED, 2);
}

/* A gauge that is `start` at time 0, or a counter, in one attempt from `from_s` to `to_s`. */
static void add_attempt(GString *json, const char *name, const char *labels, int from_s, int to_s,
                        int start, int per_s)
{
    g_string_append_printf(json,
                           "%s{\"metric\": {\"__name__\": \"flink_taskmanager_job_task_%s\", "
                           "\"task_attempt_id\": \"%d\", %s}, \"values\": [",
                           json->str[json->len - 1] == '[' ? "" : ",\n", name, from_s, labels);
    for (int at_s = from_s; at_s <= to_s; at_s += 10)
        g_string_append_printf(json, "%s[%d, \"%d\"]", at_s > from_s ? "," : "", 1700000000 + at_s,
                               start + per_s * (at_s - from_s));
    g_string_append(json, "]}");
}

/* 150 a second arrive on a backlog of 60,000, and a replica of `work` takes 100. At 600 s the job
 * stops for 20 s and gets three, so the lag peaks at 60,000 + 50 x 600 + 150 x 20. The table that
 * `work` joins is bounded, and is read again after the restart. */
static void write_rescaled_job(Trial *trial)
{
    g_autoptr(GString) json = g_string_new("{\"data\": {\"result\": [");
    const char *const replicas[] = {TASK("w", "0"), TASK("w", "1"), TASK("w", "2")};

    add_attempt(json, "numRecordsOut", TASK("s", "0"), 0, 600, 0, 100);
    add_attempt(json, "accumulateBusyTimeMs", TASK("s", "0"), 0, 600, 0, 1);
    add_attempt(json, "operator_pendingRecords", TASK("s", "0"), 0, 600, 60000, 50);
    add_attempt(json, "numRecordsOut", TASK("s", "0"), 620, END_S, 0, 300);
    add_attempt(json, "operator_pendingRecords", TASK("s", "0"), 620, END_S, 93000, -150);
    add_attempt(json, "numRecordsOut", TASK("t", "0"), 620, 650, 0, 1);
    for (int i = -1; i < 3; i++) {
        int from_s = i < 0 ? 0 : 620;
        int to_s = i < 0 ? 600 : END_S;

        add_attempt(json, "numRecordsIn", replicas[MAX(i, 0)], from_s, to_s, 0, 100);
        add_attempt(json, "accumulateBusyTimeMs", replicas[MAX(i, 0)], from_s, to_s, 0, 1000);
    }
    trial_write(trial, "peak.json", g_string_append(json, "]}}")->str);
    trial_write(trial, "job.json",
                "{\"vertices\": [{\"id\": \"s\", \"name\": \"Source: in\"}, {\"id\": \"w\", "
                "\"name\": \"work\"}, {\"id\": \"t\", \"name\": \"Source: table\", \"status\": "
                "\"FINISHED\"}], \"plan\": {\"name\": \"Join\", \"nodes\": [{\"id\": \"s\", "
                "\"parallelism\": 1}, {\"id\": \"t\", \"parallelism\": 1}, {\"id\": \"w\", "
                "\"parallelism\": 3, \"inputs\": [{\"id\": \"s\"}, {\"id\": \"t\"}]}]}}");
}

/* The twin's queue of 1,000 starts empty, and a step of 10 s hides when the job stopped. */
static void assert_repeats_peak(const Trial *trial)
{
    trial_assert_says(trial->out, "peak lag*93000");
    g_assert_cmpfloat_with_epsilon(g_ascii_strtod(strstr(trial->out, "93000") + 5, NULL), 93000,
                                   1500);
}

static void test_twin_replays_its_history(void)
{
    g_autoptr(Trial) trial = trial_new();

    write_rescaled_job(trial);
    trial_ok(trial, "twin", "--plan", "job.json", "--metrics", "peak.json", "--restart", "20s",
             NULL);
    trial_assert_says(trial->out, "from 2023-11-14T22:13:20Z, with the rescales that there were*"
                                  "replica-seconds*36?0*36?0");
    assert_repeats_peak(trial);
    trial_assert_says(trial->out, "input of 'Source_table' had ended*TaskManagers are not known");
    g_assert_null(strstr(trial->out, "does not repeat"));
    trial_ok(trial, "trace", "twin-Source_in.csv", "--values", "rate", "--from",
             "2023-11-14T22:13:20Z", NULL);

    /* An autoscaler that may not go past one replica cannot have made this history. */
    trial_write(trial, "keys.yaml",
                "job.autoscaler.enabled: true\njob.autoscaler.vertex.max-parallelism: 1\n");
    trial_ok(trial, "twin", "--plan", "job.json", "--metrics", "peak.json", "--restart", "20s",
             "--config", "keys.yaml", "--force", NULL);
    trial_assert_says(trial->out, "under its autoscaler*does not repeat its own history: 2400 ");
}

/* Three replicas need a second TaskManager of two slots. The job works on while that boots. */
static void test_twin_has_task_managers(void)
{
    g_autoptr(Trial) trial = trial_new();

    write_rescaled_job(trial);
    trial_ok(trial, "twin", "--plan", "job.json", "--metrics", "peak.json", "--restart", "20s",
             "--slots", "2", "--boot", "1m", "--price", "3.6/h", NULL);
    g_assert_null(strstr(trial->out, "TaskManager"));
    assert_repeats_peak(trial);
    trial_ok(trial, "sim", "twin.xml", "--engine", "flow", "--policy", "schedule", "--param",
             "operator=work", "--param", "plan=680s=3", NULL);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "cost"), (1200 + 600) * 0.001, 0.01);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "backlog_peak"), 93000 + 50 * 60, 1500);
    trial_refused(trial, "--slots", "twin", "--plan", "job.json", "--metrics", "peak.json",
                  "--slots", "0", NULL);
}

/* One attempt, whose odd samples are too high by `jitter`. */
static void add_steady(GString *json, const char *name, const char *labels, int per_s, int jitter)
{
    g_string_append_printf(
        json, "%s{\"metric\": {\"__name__\": \"flink_taskmanager_job_task_%s\", %s}, \"values\": [",
        json->str[json->len - 1] == '[' ? "" : ",\n", name, labels);
    for (int at_s = 0; at_s <= END_S; at_s += STEP_S)
        g_string_append_printf(json, "%s[%d, \"%d\"]", at_s > 0 ? "," : "", 1700000000 + at_s,
                               per_s * at_s + at_s / STEP_S % 2 * jitter);
    g_string_append(json, "]}");
}

/* Of the source's three replicas one reads 1,000/s. The others have no partition, and so no lag;
 * nothing of the first ever changes. `work` lacks its output, and its busy time rises and falls. */
static void test_twin_of_incomplete_export(void)
{
    g_autoptr(Trial) trial = trial_new();
    g_autoptr(GString) json = g_string_new("{\"data\": {\"result\": [");

    add_steady(json, "numRecordsOut", TASK("s", "0"), 0, 0);
    add_steady(json, "numRecordsOut", TASK("s", "1"), 1000, 0);
    add_steady(json, "operator_pendingRecords", TASK("s", "1"), 0, 0);
    add_steady(json, "numRecordsOut", TASK("s", "2"), 0, 0);
    add_steady(json, "accumulateBusyTimeMs", TASK("s", "2"), 1, 0);
    add_steady(json, "numRecordsIn", TASK("w", "0"), 1000, 0);
    add_steady(json, "accumulateBusyTimeMs", TASK("w", "0"), 10, 4000);
    add_steady(json, "numRecordsIn", TASK("k", "0"), 1000, 0);
    add_steady(json, "accumulateBusyTimeMs", TASK("k", "0"), 100, 0);
    trial_write(trial, "peak.json", g_string_append(json, "]}}")->str);
    trial_write(trial, "job.json", PLAN);

    trial_ok(trial, "twin", "--plan", "job.json", "--metrics", "peak.json", "--restart", "30s",
             NULL);
    trial_assert_says(trial->out, "selectivity of 'work' could not be measured");
    trial_assert_says(trial_read(trial, "twin.xml"), "\"work\" kind=\"Work\"*cost=\"10us\"");
    trial_ok(trial, "sim", "twin.xml", "--engine", "flow", NULL);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_offered"), 1000.0 * END_S, 2);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_delivered"), 1000.0 * END_S, 5000);
}

/* A run on Flink counts what such a job reads as delivered, and so must its twin. */
static void test_twin_of_one_chain(void)
{
    g_autoptr(Trial) trial = trial_new();

    write_export(trial);
    trial_write(trial, "job.json",
                "{\"plan\": {\"name\": \"Chain\", \"nodes\": [{\"id\": \"s\", \"parallelism\": 1, "
                "\"description\": \"Source: in\"}]}}");
    trial_ok(trial, "twin", "--plan", "job.json", "--metrics", "peak.json", "--restart", "30s",
             NULL);
    trial_ok(trial, "sim", "twin.xml", "--engine", "flow", NULL);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_delivered"), OFFERED, 5000);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "replica_seconds"), END_S, 1);
}

/* 1,000 records a second, scraped each minute and exported at `step_s`. The chained operator's name
 * begins like a source's. */
static void assert_flat_load(int step_s)
{
    g_autoptr(Trial) trial = trial_new();
    g_autoptr(GString) json = g_string_new("{\"data\": {\"result\": [");
    const char *const names[] = {"Source:_in", "SourceConversion_2_"};

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_string_append_printf(
            json,
            "%s{\"metric\": {\"__name__\": \"flink_operator_numRecordsOut\", " TASK(
                "s", "0") ", \"operator_name\": \"%s\"}, \"values\": [",
            i > 0 ? "," : "", names[i]);
        for (int at_s = 0; at_s <= 1800; at_s += step_s)
            g_string_append_printf(json, "%s[%d, \"%d\"]", at_s > 0 ? "," : "", 1700000000 + at_s,
                                   (at_s + 20) / 60 * 60000);
        g_string_append(json, "]}");
    }
    trial_write(trial, "peak.json", g_string_append(json, "]}}")->str);
    trial_write(trial, "job.json",
                "{\"plan\": {\"name\": \"Chain\", \"nodes\": [{\"id\": \"s\", \"parallelism\": 1, "
                "\"description\": \"Source: in\"}]}}");
    trial_ok(trial, "twin", "--plan", "job.json", "--metrics", "peak.json", "--restart", "0s",
             NULL);
    trial_ok(trial, "trace", "twin-Source_in.csv", "--values", "rate", "--json", NULL);
    trial_assert_says(trial->out, "\"peak_per_s\":1000,");
}

static void test_twin_of_repeated_readings(void)
{
    assert_flat_load(60);
    assert_flat_load(15);
    assert_flat_load(25);
}

static void test_twin_refusals(void)
{
    g_autoptr(Trial) trial = trial_new();

    write_export(trial);
    trial_ok(trial, "twin", "--plan", "job.json", "--metrics", "peak.json", NULL);
    trial_assert_says(trial->out, "restart time could not be measured");
    trial_refused(trial, "exists*--force", "twin", "--plan", "job.json", "--metrics", "peak.json",
                  NULL);
    trial_write(trial, "cut.json", "{\"data\": {\"result\": [\n{");
    trial_refused(trial, "cut.json:2:*cut off", "twin", "--plan", "job.json", "--metrics",
                  "cut.json", NULL);
    trial_write(trial, "none.json", "{\"data\": {\"result\": []}}");
    trial_refused(trial, "none.json:1:*no numRecordsIn", "twin", "--plan", "job.json", "--metrics",
                  "none.json", NULL);
    trial_ok(trial, "sim", "twin.xml", "--duration", "1s", NULL);
    trial_refused(trial, "was not on Flink", "twin", "results.db", NULL);
}

static void test_keys_in_and_out(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "deployment.yaml",
                "kind: FlinkDeployment\n"
                "spec:\n"
                "  flinkConfiguration:\n"
                "    job.autoscaler.enabled: \"true\"\n"
                "    job.autoscaler.metrics.window: 3 minutes\n"
                "    kubernetes.operator.job.autoscaler.restart.time: \"90000\"\n"
                "    job.autoscaler.quota.cpu: 40\n"
                "    job:\n"
                "      autoscaler:\n"
                "        utilization: {target: 0.6}\n"
                "        scale-up.grace-period: PT1H30M\n"
                "    taskmanager.numberOfTaskSlots: \"4\"\n");
    trial_ok(trial, "flink-keys", "deployment.yaml", NULL);
    trial_assert_says(trial->err, "deployment.yaml:7: job.autoscaler.quota.cpu is not modelled");
    trial_write(trial, "autoscaler.xml", trial->out);
    trial_sim(trial,
              "<scenario duration='1s'><include file='autoscaler.xml'/><application name='A'>"
              "<operator name='in' kind='Source' rate='1/s'/><operator name='out' kind='Sink' "
              "input='in'/>"
              "</application></scenario>",
              "--param", "job.autoscaler.catch-up.duration=5 min", NULL);

    trial_ok(trial, "flink-keys", "results.db", "last", NULL);
    g_assert_cmpstr(trial->out, ==,
                    "job.autoscaler.enabled: \"true\"\n"
                    "job.autoscaler.utilization.target: \"0.6\"\n"
                    "job.autoscaler.metrics.window: \"3 min\"\n"
                    "job.autoscaler.catch-up.duration: \"5 min\"\n"
                    "job.autoscaler.restart.time: \"90 s\"\n"
                    "job.autoscaler.scale-down.interval: \"90 min\"\n");

    trial_ok(trial, "sim", "scenario.xml", "--policy", "ds2", NULL);
    trial_refused(trial, "'ds2', which Flink does not have", "flink-keys", "results.db", "last",
                  NULL);
    trial_write(trial, "both.yaml",
                "job.autoscaler.metrics.window: 3 min\n"
                "kubernetes.operator.job.autoscaler.metrics.window: 9 min\n"
                "job.autoscaler.scale-down.interval: 4 min\n"
                "job.autoscaler.scale-up.grace-period: 9 min\n");
    trial_ok(trial, "flink-keys", "both.yaml", NULL);
    trial_assert_says(trial->out, "value=\"3m\"*value=\"4m\"");
    trial_write(trial, "alias.yaml", "a: &x 3 min\njob.autoscaler.metrics.window: *x\n");
    trial_ok(trial, "flink-keys", "alias.yaml", NULL);
    trial_assert_says(trial->out, "value=\"3m\"");
    trial_write(trial, "bad.yaml", "a: 1\njob.autoscaler.restart.time: soon\n");
    trial_refused(trial, "bad.yaml:2: 'soon' is no duration", "flink-keys", "bad.yaml", NULL);
    trial_write(trial, "bad.yaml", "job.autoscaler.restart.time: P1M\n");
    trial_refused(trial, "bad.yaml:1: 'P1M' is no duration", "flink-keys", "bad.yaml", NULL);
    trial_write(trial, "bad.yaml",
                "job.autoscaler.restart.time: PT1M\n---\njob.autoscaler.restart.time: PT2M\n");
    trial_refused(trial, "bad.yaml:3: a second YAML document", "flink-keys", "bad.yaml", NULL);
    trial_write(trial, "bad.yaml", "job.autoscaler.utilization.target: 70\n");
    trial_refused(trial, "bad.yaml:1:*out of range", "flink-keys", "bad.yaml", NULL);
}

/* By AutoScalerOptions at each release's tag. */
static void test_keys_by_release(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "keys.yaml",
                "job.autoscaler.enabled: true\n"
                "job.autoscaler.utilization.target: 0.5\n"
                "job.autoscaler.metrics.busy-time.aggregator: min\n"
                "job.autoscaler.vertex.max-parallelism: 2147483647\n"
                "job.autoscaler.excluded.periods: ['* * * L * ?', '9:30:00-10:30:00']\n");
    trial_ok(trial, "flink-keys", "keys.yaml", NULL);
    trial_assert_says(trial->out, "\"0.5\"*\"min\"*\"2147483647\"*L * ?;9:30:00-10:30:00\"");
    g_assert_cmpstr(trial->err, ==, "");
    trial_ok(trial, "flink-keys", "keys.yaml", "--param", "version=1.10", NULL);
    trial_assert_says(trial->err, "keys.yaml:2: release 1.10*has no job.autoscaler.utilization");
    g_assert_null(strstr(trial->out, "0.5"));

    trial_ok(trial, "flink-keys", "--param", "scaling.parallelism-alignment.mode=BALANCED", NULL);
    g_assert_cmpstr(trial->out, ==,
                    "job.autoscaler.enabled: \"true\"\n"
                    "job.autoscaler.scaling.key-group.partitions.adjust.mode: "
                    "\"MAXIMIZE_UTILISATION\"\n");
    trial_refused(trial, "release 1.11 has no observed-scalability.enabled", "flink-keys",
                  "--param", "version=1.11", "--param", "observed-scalability.enabled=true", NULL);
}

static void test_scenarios_that_cannot_run(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial->environment = g_environ_unsetenv(trial->environment, "FLINK_HOME");
    trial_write(
        trial, "a.xml",
        "<scenario duration='1s'><application name='A'>\n<operator name='in' kind='Source' "
        "rate='1/s'/>\n<operator name='out' kind='Sink' input='in'/></application></scenario>");
    trial_refused(trial, "FLINK_HOME: it is not set", "run", "a.xml", "--on", "flink", NULL);
    trial_refused(trial, "a.xml:2: 'in' drops tuples", "run", "a.xml", "--on", "flink", "--set",
                  "in.overflow=drop", NULL);
    g_assert_false(trial_has(trial, "results.db"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/flink/twin-from-prometheus", test_twin_from_prometheus);
    g_test_add_func("/flink/twin-replays-its-history", test_twin_replays_its_history);
    g_test_add_func("/flink/twin-has-task-managers", test_twin_has_task_managers);
    g_test_add_func("/flink/twin-of-incomplete-export", test_twin_of_incomplete_export);
    g_test_add_func("/flink/twin-of-one-chain", test_twin_of_one_chain);
    g_test_add_func("/flink/twin-of-repeated-readings", test_twin_of_repeated_readings);
    g_test_add_func("/flink/twin-refusals", test_twin_refusals);
    g_test_add_func("/flink/keys-in-and-out", test_keys_in_and_out);
    g_test_add_func("/flink/keys-by-release", test_keys_by_release);
    g_test_add_func("/flink/scenarios-that-cannot-run", test_scenarios_that_cannot_run);
    return g_test_run();
}
