/* The planner against brute force, on a case worked by hand, and when there is no plan. */
#include <math.h>

#include "tests/agreements/cip_model.h"
#include "tests/agreements/exhaustive.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char *const none[] = {NULL};

static void assert_sound(const OrcaProblem *problem, const OrcaPlan *plan)
{
    Judgement judged = judge_plan(problem, plan->steps, plan->count);

    g_assert_cmpstr(judged.fault, ==, NULL);
    g_assert_cmpuint(plan->misplaced, ==, judged.misplaced);
    g_assert_cmpfloat_with_epsilon(plan->score, judged.score, 1e-9);
    g_assert_cmpfloat_with_epsilon(plan->price_per_h, judged.price_per_h, 1e-9);
    g_assert_cmpfloat_with_epsilon(plan->wan_bytes_per_s, judged.wan_bytes_per_s, 1e-3);
}

static void test_against_brute_force(void)
{
    int planned[ORCA_MODEL_COUNT] = {0};

    for (guint32 seed = 0; seed < 400; seed++) {
        g_autoptr(RandomProblem) sample = random_problem_small(seed);
        g_autoptr(GError) error = NULL;
        g_autoptr(OrcaPlan) plan = orca_plan(&sample->problem, &error);
        Judgement best = exhaustive_best(&sample->problem);

        g_assert_cmpint(plan != NULL, ==, best.fault == NULL);
        if (plan == NULL) {
            g_assert_null(strstr(error->message, "the search found no way"));
            continue;
        }
        assert_sound(&sample->problem, plan);
        g_assert_cmpuint(plan->misplaced, ==, best.misplaced);
        g_assert_cmpfloat(plan->score, <=, 1.05 * best.score);
        planned[sample->problem.goal.model]++;
    }
    for (int model = 0; model < ORCA_MODEL_COUNT; model++)
        g_assert_cmpint(planned[model], >=, 10);
}

static void test_large_and_tight(void)
{
    g_autoptr(RandomProblem) sample = random_problem_large(1, 50, 20, 2);
    g_autoptr(OrcaPlan) plan = orca_plan(&sample->problem, NULL);
    g_autoptr(OrcaPlan) again = orca_plan(&sample->problem, NULL);

    g_assert_nonnull(plan);
    assert_sound(&sample->problem, plan);
    g_assert_cmpuint(plan->count, ==, 50 + sample->problem.source_count);
    for (uint32_t i = 0; i < plan->count; i++)
        g_assert_cmpuint(plan->steps[i].site, ==, again->steps[i].site);
}

/* A field site has 1 MB/s of video. Spotting takes 2 cores and leaves 10 kB/s. */
typedef struct {
    OrcaProblem problem;
    OrcaSourceRecord video;
    OrcaProcessor processors[2];
    OrcaCapacity capacities[2];
} Field;

static void field_init(Field *field, const char *terms)
{
    g_autofree char *xml = g_strdup_printf(
        "<site name='home'/><site name='field'><security secrecy='low high'/></site>"
        "<link latency='50ms'/><mapping from='field' to='home'><type from='Seen@1' to='Seen'/>"
        "</mapping><cip name='aid' grantor='field' grantee='home'>%s</cip>",
        terms);

    *field = (Field){
        .video = {{1, "camera", .type = "Video"}, none, 0.9, 1000, 1000},
        .processors = {{"spot", NULL, "Seen@1", none, 1, 0.01, .cost_s = 0.002},
                       {"blur", NULL, "Video", none, 1, 1, 0.001, .sanitizes = "faces"}},
    };
    static const char *const takes[] = {"Video", NULL};
    field->processors[0].takes = field->processors[1].takes = takes;
    for (uint32_t site = 0; site < 2; site++)
        field->capacities[site] = (OrcaCapacity){site, 1 + site, field->processors, 4, 2, 3};
    field->problem = (OrcaProblem){cip_model_parse(xml, NULL),
                                   .goal = {"Seen@1", none, .budget_per_h = INFINITY},
                                   1,
                                   &field->video,
                                   2,
                                   field->capacities};
}

static void field_clear(Field *field)
{
    orca_agreements_free((OrcaAgreements *)field->problem.agreements);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Field, field_clear)

/* The steps and the price; or the reason for no plan. */
static void assert_outcome(const Field *field, const char *expected)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(OrcaPlan) plan = orca_plan(&field->problem, &error);
    g_autoptr(GString) text = g_string_new(plan == NULL ? error->message : "");

    for (uint32_t i = 0; plan != NULL && i < plan->count; i++) {
        const OrcaPlanStep *step = &plan->steps[i];

        g_string_append_printf(text, "%s@%u ",
                               step->source ? step->source->origin.name : step->processor->name,
                               step->site);
    }
    if (plan != NULL)
        g_string_append_printf(text, "%.3f", plan->price_per_h);
    g_assert_cmpstr(text->str, ==, expected);
}

#define PRICED                                                                                     \
    "<allow ask='read' price-per-gb='1'/>"                                                         \
    "<allow ask='run' price-per-core-hour='0.5' price-per-host-hour='3'/>"

static void test_models(void)
{
    g_auto(Field) field;

    field_init(&field, PRICED);
    assert_outcome(&field, "camera@1 spot@0 3.600");
    field.problem.goal.model = ORCA_MODEL_REMOTE;
    assert_outcome(&field, "camera@1 spot@1 1.036");
    field.problem.goal.model = ORCA_MODEL_LEND;
    assert_outcome(&field, "camera@1 spot@1 3.036");
    field.capacities[1].cores_per_host = 1.5;
    assert_outcome(&field, "camera@1 spot@0 3.600");
    field.problem.goal.model = ORCA_MODEL_PLAN;
    field.problem.goal.type = "Seen";
    assert_outcome(&field, "camera@1 spot@1 1.036");
}

static void test_required_sanitizer(void)
{
    g_auto(Field) field;

    field_init(&field, "<allow ask='read' sanitized='faces'/>");
    assert_outcome(&field, "camera@1 blur@1 spot@0 0.000");
    field.video.origin.label.secrecy = 1;
    assert_outcome(&field, "home may not read camera at field (aid/default)");
    field.processors[1].relabels = TRUE;
    assert_outcome(&field, "camera@1 blur@1 spot@0 0.000");
}

static void test_diagnoses(void)
{
    g_auto(Field) field;
    OrcaGoal *goal = &field.problem.goal;

    field_init(&field, "<allow ask='read' price-per-gb='1'/>");
    OrcaGoal plain = *goal;
    goal->budget_per_h = 2;
    assert_outcome(&field, "it would cost 3.6 an hour, over the budget of 2");
    *goal = plain;
    goal->quality = 0.95;
    assert_outcome(&field, "its quality would be 0.9, below 0.95");
    *goal = plain;
    goal->tags = WORDS("night");
    assert_outcome(&field, "no way to make Seen@1 adds the tag 'night'");
    *goal = plain;
    goal->integrity = 1;
    assert_outcome(&field, "camera at field has less integrity than the inquiry asks for");
    *goal = plain;
    goal->type = "Map";
    assert_outcome(&field, "no known source or processor gives Map");
    *goal = plain;

    field.video.origin.label.secrecy = 1;
    assert_outcome(&field, "camera at field is labelled high, which has no translation at home");
    field.video.origin.label.secrecy = 0;
    field.capacities[0].free_cores = 1;
    assert_outcome(&field, "it needs 2 cores at home, which has 1 free at this priority");
    field.capacities[0].processor_count = 0;
    assert_outcome(&field, "it needs processors of other sites, such as spot at field, where the "
                           "ship model cannot use them; install them at home, or use the plan "
                           "model");
    goal->model = ORCA_MODEL_REMOTE;
    assert_outcome(&field, "home may not run spot at field by the remote model (aid/default)");
    field.problem.source_count = 0;
    assert_outcome(&field, "spot at field needs Video, which no known source gives or leads to");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/planner/against-brute-force", test_against_brute_force);
    g_test_add_func("/planner/large-and-tight", test_large_and_tight);
    g_test_add_func("/planner/models", test_models);
    g_test_add_func("/planner/required-sanitizer", test_required_sanitizer);
    g_test_add_func("/planner/diagnoses", test_diagnoses);
    return g_test_run();
}
