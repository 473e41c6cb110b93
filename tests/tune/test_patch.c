/* Params written back into manifests, in the fields that Kubernetes, KEDA and Flink document. */
#include "scenarios/manifest/patch.h"
#include "tests/support/trial.h"

#define HPA_V2                                                                                     \
    "apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\n"                                  \
    "metadata: {name: a, uid: u1, resourceVersion: '7', labels: {'on': 'true'}}\n"                 \
    "spec: {scaleTargetRef: {name: a}, maxReplicas: 9, metrics: [%s]}\nstatus: {desiredReplicas: " \
    "3}\n"

/* `changes` is name, value, ..., NULL. Each must read back as it was set. */
static char *patch(const char *text, const char *version, const char *const *changes)
{
    const char *given[] = {version, NULL};
    g_autoptr(Manifest) manifest = manifest_read(text, "a.yaml", NULL, given, NULL);

    for (const char *const *change = changes; *change != NULL; change += 2) {
        g_autofree char *nearest = patch_nearest(manifest, change[0], change[1]);

        g_assert_cmpstr(nearest, ==, change[1]);
        g_free(patch_set(manifest, change[0], change[1]));
    }

    char *patched = patch_format(manifest);
    g_autoptr(Manifest) again = manifest_read(patched, "b.yaml", NULL, given, NULL);
    for (const char *const *change = changes; *change != NULL; change += 2)
        g_assert_cmpstr(manifest_param(again, change[0])->value, ==, change[1]);
    return patched;
}

static void test_hpa(void)
{
    g_autofree char *text =
        g_strdup_printf(HPA_V2, "{type: Resource, resource: {name: cpu, target: {type: "
                                "Utilization, averageUtilization: 50}}},"
                                "{type: External, external: {metric: {name: lag}, target: {type: "
                                "AverageValue, averageValue: 2k}}}");
    g_autofree char *patched =
        patch(text, NULL,
              (const char *[]){"target", "0.85", "target2", "3500", "minReplicas", "2",
                               "scaleDown.policies", "Percent:10/60s",
                               "scaleDown.stabilizationWindowSeconds", "600", NULL});

    trial_assert_says(
        patched,
        "\"on\": \"true\"\n*averageUtilization: 85\n*averageValue: 3500\n*minReplicas: 2\n"
        "  behavior:\n    scaleDown:\n      policies:\n      - type: Percent\n        value: 10\n"
        "        periodSeconds: 60\n      stabilizationWindowSeconds: 600\n");
    g_assert_false(g_regex_match_simple("status|uid|resourceVersion", patched, 0, 0));

    g_autoptr(Manifest) manifest = manifest_read(text, "a.yaml", NULL, NULL, NULL);
    g_autofree char *whole_percent = patch_nearest(manifest, "target", "0.554");
    g_assert_cmpstr(whole_percent, ==, "0.55");
    g_assert_null(patch_nearest(manifest, "tolerance", "0.2"));
}

static void test_the_first_version_has_no_behavior(void)
{
    const char *text =
        "apiVersion: autoscaling/v1\nkind: HorizontalPodAutoscaler\nmetadata: {name: a}\n"
        "spec: {scaleTargetRef: {name: a}, maxReplicas: 9}\n";
    g_autofree char *patched = patch(text, NULL, (const char *[]){"target", "0.6", NULL});
    g_autoptr(Manifest) manifest = manifest_read(text, "a.yaml", NULL, NULL, NULL);

    trial_assert_says(patched, "autoscaling/v1*targetCPUUtilizationPercentage: 60\n");
    g_assert_null(patch_nearest(manifest, "scaleDown.stabilizationWindowSeconds", "60"));
}

/* A trigger's metadata is a map of strings. */
static void test_scaled_object(void)
{
    g_autofree char *patched =
        patch("apiVersion: keda.sh/v1alpha1\nkind: ScaledObject\nmetadata: {name: a}\nspec:\n  "
              "scaleTargetRef: {name: a}\n"
              "  triggers:\n  - {type: cpu, metadata: {value: '60'}}\n  - {type: kafka, metadata: "
              "{topic: t}}\n",
              NULL,
              (const char *[]){"lagThreshold", "4000", "cpu.value", "75", "minReplicaCount", "3",
                               "scaleUp.stabilizationWindowSeconds", "30", NULL});

    trial_assert_says(patched,
                      "value: \"75\"\n*topic: t\n      lagThreshold: \"4000\"\n  minReplicaCount: "
                      "3\n  advanced:\n"
                      "    horizontalPodAutoscalerConfig:\n      behavior:\n        scaleUp:\n");
}

static void test_a_cpu_trigger_alone_never_goes_to_zero(void)
{
    g_autoptr(Manifest) manifest =
        manifest_read("kind: ScaledObject\nspec: {minReplicaCount: 2, triggers: [{type: cpu, "
                      "metadata: {value: '60'}}]}",
                      "a.yaml", NULL, NULL, NULL);
    g_autofree char *nearest = patch_nearest(manifest, "minReplicaCount", "0");

    g_assert_cmpstr(nearest, ==, "1");
}

static void test_flink_deployment(void)
{
    const char *text =
        "apiVersion: flink.apache.org/v1beta1\nkind: FlinkDeployment\nmetadata: {name: a}\nspec:\n"
        "  flinkConfiguration:\n    kubernetes.operator.job.autoscaler.metrics.window: 3 min\n"
        "  job: {args: ['--limit', '010'], jarURI: 'local:///a.jar'}\n";
    const char *changes[] = {"enabled", "true", "metrics.window", "90s", "utilization.target",
                             "0.8",     NULL};
    g_autofree char *newest = patch(text, NULL, changes);
    g_autofree char *oldest = patch(text, "version=1.10", changes);

    trial_assert_says(newest, "kubernetes.operator.job.autoscaler.metrics.window: \"90*s\"\n    "
                              "job.autoscaler.enabled: \"true\"\n"
                              "    job.autoscaler.utilization.target: \"0.8\"\n*- \"010\"\n");
    trial_assert_says(oldest, "job.autoscaler.target.utilization: \"0.8\"");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/patch/hpa", test_hpa);
    g_test_add_func("/patch/hpa-v1", test_the_first_version_has_no_behavior);
    g_test_add_func("/patch/scaled-object", test_scaled_object);
    g_test_add_func("/patch/cpu-alone", test_a_cpu_trigger_alone_never_goes_to_zero);
    g_test_add_func("/patch/flink-deployment", test_flink_deployment);
    return g_test_run();
}
