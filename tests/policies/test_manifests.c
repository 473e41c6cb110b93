/* Manifests as policies. Sizes are worked out by hand, from each autoscaler's documented rule. */
#include "tests/support/trial.h"

/* A load that keeps 3 cores busy. */
#define CONSUMER                                                                                   \
    "<scenario duration='20m'><platform pause='moved'/><application name='A'>"                     \
    "<operator name='events' kind='Source' rate='15/s' arrivals='even' cost='200ms' "              \
    "partitions='60'/>"                                                                            \
    "<operator name='out' kind='Sink' input='events' pe='events'/></application></scenario>"

#define FLINK_JOB(hosts)                                                                           \
    "<scenario duration='30m'>" hosts "<platform pause='job' restart='job'/>"                      \
    "<application name='A'><operator name='in' kind='Source' rate='10/s' arrivals='even' "         \
    "keys='uniform(1200)'/><operator name='work' kind='Work' input='in' route='key' "              \
    "wait='760ms'/>"                                                                               \
    "<operator name='out' kind='Sink' input='work'/></application></scenario>"

#define HPA "kind: HorizontalPodAutoscaler\nspec:\n"

static const char *manifest(Trial *trial, const char *name)
{
    g_autofree char *relative = g_build_filename("tests/policies/manifests", name, NULL);

    return trial_source(trial, relative);
}

static const char *sizes(Trial *trial)
{
    return trial_rows(trial, "SELECT group_concat(detail ->> 'to', ' ') FROM actions WHERE kind = "
                             "'rescale' AND run_id = (SELECT max(run_id) FROM runs)");
}

static const char *given_params(Trial *trial)
{
    return trial_rows(trial, "SELECT name || '=' || value FROM params WHERE given AND run_id = "
                             "(SELECT max(run_id) FROM runs) ORDER BY name");
}

/* The minimum; then 100% of 70% gives ceil(2.9) and ceil(4.3); and 5 hold the 3 cores. */
static void test_hpa(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    trial_sim(trial, CONSUMER, "--engine", engine, "--policy", manifest(trial, "hpa.yaml"), NULL);
    g_assert_cmpstr(given_params(trial), ==,
                    "maxReplicas=24\nmetric=cpu_s\nminReplicas=2\noperator=events\ntarget=0.7\n"
                    "type=Utilization\n");
    g_assert_true(g_str_has_prefix(sizes(trial), "2 3 5"));
    g_assert_true(g_str_has_suffix(sizes(trial), " 5\n"));
    trial_assert_says(trial->out, "hpa.yaml:1: no CPU request is stated for 'events'");

    trial_sim(trial, CONSUMER, "--engine", engine, "--policy", manifest(trial, "hpa.yaml"),
              "--param", "maxReplicas=4", NULL);
    g_assert_cmpstr(sizes(trial), ==, "2 3 4\n");
}

/* The lag stays under 500 a replica, so the CPU trigger decides. */
static void test_scaled_object(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    trial_sim(trial, CONSUMER, "--engine", engine, "--policy", manifest(trial, "scaledobject.yaml"),
              "--set", "events.request=1", NULL);
    g_assert_cmpstr(given_params(trial), ==,
                    "behavior=true\ncooldownPeriod=300\ncpu.metricType=Utilization\ncpu.value=70\n"
                    "lagThreshold=500\nmaxReplicaCount=24\nminReplicaCount=2\noperator=events\n"
                    "pollingInterval=15\nscaleDown.policies=Percent:25/60s\n"
                    "scaleDown.stabilizationWindowSeconds=600\ntopic=events\n");
    g_assert_true(g_str_has_prefix(sizes(trial), "2 3 5"));
    g_assert_true(g_str_has_suffix(sizes(trial), " 5\n"));
    g_assert_null(strstr(trial->out, "scaledobject.yaml:"));
}

/* 8 replicas take 10.5/s. It wants round(10 / 0.6 + 10 x 2m / 5m) = 21/s, so 16, and the next
 * divisor of 120 key groups is 20. That is after a minute to stabilize and a window of five. */
static void test_flink_deployment(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();
    const char *path = manifest(trial, "flinkdeployment.yaml");

    trial_sim(trial, FLINK_JOB(""), "--engine", engine, "--policy", path, NULL);
    g_assert_cmpstr(trial_rows(trial, "SELECT time_s, detail ->> 'from', detail ->> 'to' FROM "
                                      "actions WHERE kind = 'rescale'"),
                    ==, "360.0|8|20\n");
    g_assert_cmpfloat(trial_number(trial, "SELECT count(*) FROM hosts WHERE state = 'up' AND "
                                          "time_s < 1000 AND coalesce(until_s, 1800) > 1000"),
                      ==, 20.0 / 4);
    trial_assert_says(trial->out, "flinkdeployment.yaml:19: job.autoscaler.memory.tuning.enabled");
    trial_assert_says(trial->out, "flinkdeployment.yaml:9: jobmanager.scheduler is ignored");

    trial_ok(trial, "flink-keys", "results.db", "last", "--param", "version=1.10", NULL);
    trial_assert_says(trial->out, "job.autoscaler.target.utilization: \"0.6\"");
    g_assert_null(strstr(trial->out, "utilization.target"));

    trial_sim(trial, FLINK_JOB("<hosts name='h' count='9' cores='8'/>"), "--engine", engine,
              "--policy", path, "--duration", "1s", "--set", "platform.pause=operator", NULL);
    trial_assert_says(trial->out, "so it has 4 cores rather than 8");
    trial_assert_says(trial->out, "Flink restarts the whole job");
}

/* Pods request half a core, so 3 cores at 50% take 12, or 11 at the edge of the tolerance. */
static void test_exported(void)
{
    g_autoptr(Trial) trial = trial_new();
    static const char *const warnings[] = {
        ":16: the CPU limit of 100m is not modelled",
        ":23: autoscaling.keda.sh/paused-replicas is not modelled",
        ":29: items*spec.advanced.scalingModifiers is not modelled",
        ":43: the metric 'sum(rate(http_requests_total?2m?))' is left out",
        ":45: the rabbitmq trigger is not modelled",
        "takes the run to begin on a Monday",
    };

    trial_sim(trial, CONSUMER, "--policy", manifest(trial, "exported.yaml"), NULL);
    g_assert_cmpstr(trial_rows(trial,
                               "SELECT detail ->> 'from' IN (11, 12), detail ->> 'to', time_s FROM "
                               "actions WHERE kind = 'rescale' AND time_s >= 600 LIMIT 1"),
                    ==, "1|20|600.0\n");
    g_assert_cmpfloat(trial_number(trial, "SELECT parallelism FROM operators LIMIT 1"), ==, 3);
    for (size_t i = 0; i < G_N_ELEMENTS(warnings); i++)
        trial_assert_says(trial->out, warnings[i]);

    /* 15 a second, at 1 for each replica. */
    trial_sim(trial, CONSUMER, "--policy", manifest(trial, "exported.yaml"), "--duration", "9m",
              "--param", "metric.name=tuples_offered", "--param", "metric.threshold=1", NULL);
    g_assert_true(g_str_has_suffix(sizes(trial), " 15\n"));
    g_assert_null(strstr(trial->out, "http_requests_total"));
}

static void test_several(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "scenario.xml", CONSUMER);
    trial_refused(trial, "several.yaml:9: it has several autoscalers (old, new)", "sim",
                  "scenario.xml", "--policy", manifest(trial, "several.yaml"), NULL);
    trial_ok(trial, "sim", "scenario.xml", "--policy", manifest(trial, "several.yaml#old"), NULL);
    g_assert_cmpstr(given_params(trial), ==, "maxReplicas=24\noperator=events\ntarget=0.3\n");

    trial_ok(trial, "sim", "scenario.xml", "--policy", manifest(trial, "several.yaml#new"), NULL);
    g_assert_cmpstr(sizes(trial), ==, "4 7 10 12\n");
    trial_assert_says(given_params(trial),
                      "metric2=lag*scaleDown.policies=Pods:3/60s*target2=10000");
    trial_assert_says(trial->out, ":17: the metric 'memory' is left out");
    trial_assert_says(trial->out, ":22: 'kafka_consumergroup_lag' is taken to be the job's lag");
}

#define POD(pod)                                                                                   \
    "kind: Deployment\nmetadata: {name: events}\nspec: {replicas: 2, template: {spec: {" pod       \
    "}}}\n---\n" HPA "  scaleTargetRef: {name: events}\n  maxReplicas: 12\n"
#define REQUEST(name, cpu) "{name: " name ", resources: {requests: {cpu: " cpu "}}"
#define AT_HALF "target: {type: Utilization, averageUtilization: 50}"

static double count_running(Trial *trial)
{
    return trial_number(trial, "SELECT count(*) FROM pes WHERE run_id = (SELECT max(run_id) FROM "
                               "runs) AND state = 'running' AND time_s < 1100 AND "
                               "coalesce(until_s, 1200) > 1100");
}

static void test_pods(void)
{
    g_autoptr(Trial) trial = trial_new();

    /* A sidecar counts, and another init container does not: 3 cores at half of 1.2 each. */
    trial_write(
        trial, "pod.yaml",
        POD("nodeSelector: {disk: ssd}, containers: [" REQUEST(
            "app",
            "400m") "}], "
                    "initContainers: [" REQUEST(
                        "side",
                        "800m") ", restartPolicy: Always}, " REQUEST("setup",
                                                                     "4") "}]") "  metrics: "
                                                                                "[{type: Resource, "
                                                                                "resource: {name: "
                                                                                "cpu, " AT_HALF
                                                                                "}}]\n");
    trial_sim(trial, CONSUMER, "--policy", "pod.yaml", NULL);
    g_assert_cmpfloat(count_running(trial), ==, 5);
    trial_assert_says(trial->out, "pod.yaml:3: nodeSelector is ignored");
    trial_sim(trial, CONSUMER, "--policy", "pod.yaml", "--set", "events.parallelism=1", NULL);
    trial_sim(trial, CONSUMER, "--policy", "pod.yaml", "--set", "events.parallelism=7", NULL);
    trial_assert_says(trial->out, "'events' starts with 7 replicas rather than 2");

    /* Half of one container's request asks for all 12, and the whole pod's lets 4 fit. */
    trial_write(
        trial, "pod.yaml",
        POD("containers: [" REQUEST("app", "200m") "}, " REQUEST(
            "side",
            "800m") "}]") "  metrics: [{type: ContainerResource, containerResource: {name: cpu, "
                          "container: app, " AT_HALF "}}]\n");
    g_autoptr(GString) small = g_string_new(CONSUMER);
    g_string_replace(small, "<platform", "<hosts name='h' count='1' cores='4'/><platform", 1);
    trial_sim(trial, small->str, "--policy", "pod.yaml", NULL);
    g_assert_true(g_str_has_suffix(sizes(trial), " 12\n"));
    g_assert_cmpfloat(count_running(trial), ==, 4);
}

/* 3 cores at 25% are 12 replicas, whichever metric comes first. */
static void test_params_go_on_top(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "two.yaml",
                HPA "  maxReplicas: 40\n  metrics:\n  - {type: External, external: {metric: {name: "
                    "lag}, target: {type: AverageValue, averageValue: 5k}}}\n"
                    "  - {type: Resource, resource: {name: cpu, " AT_HALF "}}\n");
    trial_sim(trial, CONSUMER, "--policy", "two.yaml", "--param", "averageUtilization=25", NULL);
    g_assert_true(g_str_has_suffix(sizes(trial), " 12\n"));

    trial_sim(trial, FLINK_JOB(""), "--duration", "1s", "--policy",
              manifest(trial, "flinkdeployment.yaml"), "--param",
              "job.autoscaler.target.utilization=0.3", NULL);
    trial_assert_says(given_params(trial), "target.utilization=0.3");
    g_assert_null(strstr(given_params(trial), "utilization.target"));
}

/* Unless it is stated, Flink takes the power of two from 1.5 times the parallelism, and from 128.
 */
static void test_max_parallelism(void)
{
    static const char *const rows[][4] = {
        {"{pipeline.max-parallelism: 720}", "180", "work.route=key", "key-groups=\"720\""},
        {"{}", "180", "work.route=key", "key-groups=\"512\""},
        {"{}", "8", "work.route=turn", "operator=\"work\" max-parallelism=\"128\""},
    };
    g_autoptr(Trial) trial = trial_new();

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *text = g_strdup_printf(
            "kind: FlinkDeployment\nspec: {flinkConfiguration: %s, job: {parallelism: %s}}\n",
            rows[i][0], rows[i][1]);

        trial_write(trial, "job.yaml", text);
        trial_sim(trial, FLINK_JOB(""), "--duration", "1s", "--policy", "job.yaml", "--set",
                  rows[i][2], NULL);
        trial_assert_says(
            trial_rows(trial, "SELECT xml FROM scenarios WHERE run_id = %d", (int)i + 1),
            rows[i][3]);
        g_assert_cmpfloat(trial_figure(trial, "slot_seconds"), ==,
                          g_ascii_strtod(rows[i][1], NULL));
    }
}

/* The stored scenario has all that the manifest said. */
static void test_rerun_and_sweep(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "mine.yml", HPA "  maxReplicas: 2\n");
    trial_sim(trial, CONSUMER, "--set", "orchestrator.policy=mine.yml", NULL);
    g_assert_cmpstr(trial_rows(trial, "SELECT policy FROM runs"), ==, "mine.yml\n");
    trial_ok(trial, "sweep", "scenario.xml", "--engine", "flow", "--seeds", "1", "--policy", "ds2",
             "--policy", "mine.yml", "--param", "maxReplicas=3,9", "-o", "sweep.db", NULL);
    trial_assert_says(trial->out, "mine.yml maxReplicas=9");
    trial_ok(trial, "rerun", "results.db", "last", NULL);
}

static void test_bad_yaml(void)
{
    static const char *const rows[][2] = {
        {HPA "  maxReplicas: 2\n minReplicas: 1\n", "bad.yaml:4: did not find expected key"},
        {HPA "\tmaxReplicas: 2\n", "bad.yaml:3: *replace its tabs"},
        {HPA "  maxReplicas: {{ .Values.max }}\n", "bad.yaml:3: *render the template"},
        {HPA "  maxReplicas: *most\n", "bad.yaml:3: this alias has no anchor"},
        {HPA "  minReplicas: 2\n", "bad.yaml:2: spec.maxReplicas is missing"},
        {HPA "  minReplicas: 1\n  maxReplicas: many\n", "bad.yaml:4: *many"},
        {HPA "  minReplicas: 3\n  maxReplicas: 2\n", "bad.yaml:1: *minReplicas is above"},
        {HPA "  maxReplicas: 2\n  metrics: cpu\n", "bad.yaml:4: spec.metrics is a single value"},
        {HPA "  maxReplicas: 2\n  metrics:\n  - type: Cpu\n", "bad.yaml:5: this is no metric"},
        {HPA "  maxReplicas: 2\n  behavior: {scaleUp: {policies: [{type: Pods, value: 0, "
             "periodSeconds: 15}]}}\n",
         "bad.yaml:4: Kubernetes would refuse this policy"},
        {"kind: ScaledObject\nspec:\n  triggers: [{type: redis}]\n", "bad.yaml:1: *no trigger"},
        {"kind: Service\n", "bad.yaml:1: it has no HorizontalPodAutoscaler*the kind 'Service'"},
        {"kind:\u00a0ScaledObject\nspec: {}\n", "bad.yaml:2: *no-break spaces"},
        {"", "bad.yaml:1: it has no HorizontalPodAutoscaler"},
    };
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "scenario.xml", CONSUMER);
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        trial_write(trial, "bad.yaml", rows[i][0]);
        trial_refused(trial, rows[i][1], "sim", "scenario.xml", "--policy", "bad.yaml", NULL);
    }
    trial_refused(trial, "absent.yaml", "sim", "scenario.xml", "--policy", "absent.yaml", NULL);
    g_assert_false(trial_has(trial, "results.db"));
}

#define PLATFORM_WARNINGS "SELECT message FROM warnings WHERE kind LIKE '%platform%'"

/* Neither of them warns of its platform, under its own policy or under a manifest. */
static void test_new_scenarios(void)
{
    static const char *const rows[][3] = {{"consumer", "consumer.xml", "scaledobject.yaml"},
                                          {"flink", "flink.xml", "flinkdeployment.yaml"}};
    g_autoptr(Trial) trial = trial_new();

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        trial_ok(trial, "new", "scenario", rows[i][1], "--for", rows[i][0], NULL);
        trial_ok(trial, "sim", rows[i][1], "--engine", "flow", NULL);
        g_assert_cmpstr(trial_rows(trial, "%s", PLATFORM_WARNINGS), ==, "");
        g_assert_cmpfloat(trial_figure(trial, "rescales"), >, 0);
        g_assert_cmpfloat(trial_figure(trial, "cost"), >, 0);
        trial_ok(trial, "sim", rows[i][1], "--engine", "flow", "--policy",
                 manifest(trial, rows[i][2]), NULL);
        g_assert_cmpstr(trial_rows(trial, "%s", PLATFORM_WARNINGS), ==, "");
        g_assert_cmpfloat(trial_figure(trial, "rescales"), >, 0);
    }
    trial_refused(trial, "did you mean 'flink'", "new", "scenario", "--for", "flnik", NULL);
    trial_refused(trial, "only a scenario", "new", "policy", "--for", "flink", NULL);
}

int main(int argc, char **argv)
{
    static const char *const engines[] = {"tuple", "flow"};

    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(engines); i++) {
        g_autofree char *hpa = g_strdup_printf("/%s/hpa", engines[i]);
        g_autofree char *keda = g_strdup_printf("/%s/scaled-object", engines[i]);
        g_autofree char *flink = g_strdup_printf("/%s/flink-deployment", engines[i]);

        g_test_add_data_func(hpa, engines[i], test_hpa);
        g_test_add_data_func(keda, engines[i], test_scaled_object);
        g_test_add_data_func(flink, engines[i], test_flink_deployment);
    }
    g_test_add_func("/manifests/exported", test_exported);
    g_test_add_func("/manifests/pods", test_pods);
    g_test_add_func("/manifests/params-go-on-top", test_params_go_on_top);
    g_test_add_func("/manifests/max-parallelism", test_max_parallelism);
    g_test_add_func("/manifests/several", test_several);
    g_test_add_func("/manifests/rerun-and-sweep", test_rerun_and_sweep);
    g_test_add_func("/manifests/bad-yaml", test_bad_yaml);
    g_test_add_func("/new/scenarios", test_new_scenarios);
    return g_test_run();
}
