/* Gives `hpa` the specs and series that the real controller was given, and counts the decisions in
 * which they differ. Usage: replay_hpa RECORDINGS.json FEWEST_DECISIONS */
#include "base/each.h"
#include "base/json.h"
#include "scenarios/manifest/manifest.h"
#include "tests/support/scripted.h"

static Scripted *start_policy(JsonNode *series)
{
    g_autofree char *spec = json_to_string(json_member(series, "spec"), FALSE);
    g_autofree char *text = g_strdup_printf("kind: HorizontalPodAutoscaler\nspec: %s", spec);
    g_autoptr(GError) error = NULL;
    g_autoptr(Manifest) manifest =
        manifest_read(text, json_text(series, "name"), NULL, NULL, &error);
    g_autoptr(GString) params = g_string_new(json_text(series, "param"));

    g_assert_no_error(error);
    g_assert_cmpuint(manifest->warnings->len, ==, 0);
    FOR_EACH_VALUE (const ManifestParam, param, manifest->params) {
        if (!param->names_operator)
            g_string_append_printf(params, " %s=%s", param->name, param->value);
    }
    return scripted_new(manifest->policy, 1, params->str);
}

/* One value for all pods, or a list. */
static double pod_value(JsonNode *step, const char *name, uint32_t pod)
{
    JsonNode *values = json_member(step, name);

    return json_as_number(json_length(values) > 0 ? json_item(values, pod) : values) / 1000;
}

static void set_pods(Scripted *scripted, JsonNode *step)
{
    static const struct {
        const char *name;
        OrcaPhase phase;
        gboolean reports;
    } kinds[] = {
        {"pending", ORCA_PHASE_WAITING, FALSE}, {"unready", ORCA_PHASE_STARTING, TRUE},
        {"crashed", ORCA_PHASE_FAILED, FALSE},  {"missing", ORCA_PHASE_RUNNING, FALSE},
        {"fresh", ORCA_PHASE_RUNNING, TRUE},    {"ready", ORCA_PHASE_RUNNING, TRUE},
    };
    OrcaStage *stage = &scripted->stages[0];
    uint32_t pod = 0;

    stage->running = 0;
    stage->cpu = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        gboolean is_rest = i + 1 == G_N_ELEMENTS(kinds);
        double count = is_rest ? INFINITY : json_number(step, kinds[i].name);

        stage->complete = pod == 0;
        for (uint32_t added = 0; added < count && pod < stage->parallelism; added++, pod++) {
            scripted->replicas[pod] =
                (ScriptedReplica){kinds[i].phase, g_str_equal(kinds[i].name, "fresh"),
                                  kinds[i].reports ? pod_value(step, "cpu_m", pod) : NAN,
                                  kinds[i].reports ? pod_value(step, "queue_size_m", pod) : NAN};
            stage->running += kinds[i].phase == ORCA_PHASE_RUNNING;
            stage->cpu += scripted->replicas[pod].cpu / stage->parallelism;
        }
    }
}

/* Returns how many decisions differ. */
static guint replay(JsonNode *series)
{
    g_autoptr(Scripted) scripted = start_policy(series);
    JsonNode *steps = json_member(series, "steps");
    OrcaStage *stage = &scripted->stages[0];
    guint different = 0;

    stage->cpu_request = fmax(0, json_number(series, "request_m") / 1000);
    for (guint i = 0; i < json_length(steps); i++) {
        JsonNode *step = json_item(steps, i);

        stage->parallelism = (uint32_t)json_number(step, "replicas_before");
        set_pods(scripted, step);
        scripted->survey.lag = json_number(step, "lag");
        scripted_epoch(scripted, json_number(step, "t"));
        if (stage->parallelism != json_number(step, "replicas_after") && different++ == 0) {
            g_autofree char *text = json_to_string(series, FALSE);
            g_print("step %u: hpa has %u, as %s; the series is %s\n", i, stage->parallelism,
                    scripted->reason, text);
        }
    }
    return different;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *text = NULL;
    guint decisions = 0;
    guint different = 0;

    g_assert_true(argc == 3 && g_file_get_contents(argv[1], &text, NULL, NULL));
    g_autoptr(JsonNode) root = json_parse_text(text, argv[1], &error);
    g_assert_no_error(error);

    JsonNode *all = json_member(root, "series");
    for (guint i = 0; i < json_length(all); i++) {
        decisions += json_length(json_member(json_item(all, i), "steps"));
        different += replay(json_item(all, i));
    }
    g_print("%u decisions, %u different\n", decisions, different);
    return different > 0 || decisions < g_ascii_strtoull(argv[2], NULL, 10);
}
