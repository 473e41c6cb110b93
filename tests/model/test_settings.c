/* Plugins' params, and trees on their way between processes. */
#include "tests/support/fixture.h"

static const OrcaParam declared[] = {
    {"target", ORCA_PARAM_NUMBER, "0.7", "share of capacity", .min = 0.1, .max = 1},
    {"window", ORCA_PARAM_DURATION, "1m", "how far to look back", .max = 3600},
    {"steps", ORCA_PARAM_INTEGER, "", "at most", .max = 10},
    {"eager", ORCA_PARAM_BOOLEAN, "false", "act at once", .min = 0},
    {"mode", ORCA_PARAM_CHOICE, NULL, "which way", .choices = "up,down"},
    {0},
};

static void test_values(void)
{
    const char *const given[] = {"mode=up", "eager=Yes", "window=90s", "mode=DOWN", NULL};
    g_autoptr(OrcaParams) params = orca_params_new(declared, given, "policy 'p'", NULL);

    g_assert_cmpfloat(orca_params_get(params, "target")->number, ==, 0.7);
    g_assert_false(orca_params_get(params, "target")->given);
    g_assert_cmpint(orca_params_get(params, "window")->ns, ==, 90 * ORCA_SECOND);
    g_assert_cmpfloat(orca_params_get(params, "window")->number, ==, 90);
    g_assert_cmpstr(orca_params_get(params, "steps")->text, ==, "");
    g_assert_cmpfloat(orca_params_get(params, "eager")->number, ==, 1);
    g_assert_cmpstr(orca_params_get(params, "mode")->text, ==, "down");
    g_assert_cmpfloat(orca_params_get(params, "mode")->number, ==, 1);
    g_assert_null(orca_params_get(params, "other"));
}

static void test_refusals(void)
{
    static const char *const cases[][2] = {
        {"targte=1", "policy 'p' has no param 'targte'; did you mean 'target'?"},
        {"target=2", "param 'target' of policy 'p': 2 is out of range; use 0.1 to 1"},
        {"window=5", "has no unit"},
        {"window=2h", "use 0s to 3600s"},
        {"steps=1.5", "whole number"},
        {"eager=maybe", "neither true nor false"},
        {"mode=dwon", "did you mean 'down'?"},
        {"target", "NAME=VALUE"},
        {"target=1", "needs the param 'mode'"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;

        g_assert_null(
            orca_params_new(declared, (const char *[]){cases[i][0], NULL}, "policy 'p'", &error));
        fixture_assert_refused(error, cases[i][1]);
    }
}

static void test_packing(void)
{
    g_autoptr(Scenario) scenario =
        fixture_scenario("<scenario duration='1m'><application name='A'><operator name='s' "
                         "kind='Source' rate='0'/>\n"
                         "</application><expect max='1'>SELECT 1 &lt; 2</expect></scenario>",
                         NULL);
    g_autoptr(GVariant) packed = g_variant_ref_sink(orca_node_pack(scenario->root));
    g_autoptr(OrcaNode) copy = orca_node_unpack(packed);
    g_autofree char *before = scenario_format(scenario->root);
    g_autofree char *after = scenario_format(copy);

    g_assert_cmpstr(after, ==, before);
    g_assert_cmpint(orca_node_child(copy, "expect", NULL)->line, ==, 2);

    g_autoptr(GVariant) orphan = g_variant_ref_sink(
        g_variant_new_parsed("[(uint32 1, 'a', 'f', int64 1, @ms nothing, @a(ss) [])]"));
    g_autoptr(GVariant) other = g_variant_ref_sink(g_variant_new_string("text"));
    g_assert_null(orca_node_unpack(orphan));
    g_assert_null(orca_node_unpack(other));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/params/values", test_values);
    g_test_add_func("/params/refusals", test_refusals);
    g_test_add_func("/node/packing", test_packing);
    return g_test_run();
}
