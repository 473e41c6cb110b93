/* What would give empty or meaningless figures does not end with exit status 0. */
#include "tests/support/trial.h"

#define PLATFORM "<platform pe-start='1s' failure-detection='1s'/>"

/* The operator fails on its first tuple in any of its first `starts` incarnations. */
static int run_failing(Trial *trial, int starts)
{
    g_autofree char *source = g_strdup_printf(
        "#include <orca/operator.h>\nstatic int failures;\n"
        "static void process(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)\n"
        "{ if (failures++ < %d) orca_fail(op, \"poison\"); else orca_emit(op, 0, tuple); }\n"
        "static const OrcaOperatorKind kind = {sizeof kind, .name = \"Frail\", .process = "
        "process};\n"
        "ORCA_OPERATORS(&kind);\n",
        starts);

    trial_write(trial, "frail.c", source);
    trial_write(
        trial, "s.xml",
        "<scenario duration='60s'><plugin file='frail.c'/>" PLATFORM "<application name='A'>"
        "<operator name='s' kind='Source' rate='5/s'/><operator name='f' kind='Frail' input='s'/>"
        "<operator name='k' kind='Sink' input='f'/></application></scenario>");
    return trial_run(trial, "sim", "s.xml", NULL);
}

static void test_a_crash_loop_breaks_the_run(void)
{
    g_autoptr(Trial) trial = trial_new();

    g_assert_cmpint(run_failing(trial, 1000), ==, 3);
    trial_assert_says(trial->err, "replica 0 of f in job A failed soon after*poison");
    g_assert_cmpstr(trial_rows(trial, "SELECT status FROM runs"), ==, "failed\n");
}

static int run_bad_row(Trial *trial, const char *duration)
{
    g_autofree char *scenario = g_strdup_printf(
        "<scenario %s><application name='A'><operator name='s' kind='FileSource' file='x.csv' "
        "fields='price:real'/><operator name='k' kind='Sink' input='s'/></application></scenario>",
        duration);

    trial_write(trial, "x.csv", "price\n1\nmuch\n3\n");
    trial_write(trial, "s.xml", scenario);
    return trial_run(trial, "sim", "s.xml", NULL);
}

static void test_a_loop_ends_a_run_without_duration(void)
{
    g_autoptr(Trial) trial = trial_new();

    g_assert_cmpint(run_bad_row(trial, ""), ==, 3);
    trial_assert_says(trial->err, "failed soon after*x.csv:3");
}

/* Failures are detected after 5 s. */
static void test_a_failure_just_before_the_end_is_told(void)
{
    g_autoptr(Trial) trial = trial_new();

    g_assert_cmpint(run_bad_row(trial, "duration='2s'"), ==, 0);
    trial_assert_says(trial_rows(trial, "SELECT message FROM warnings"), "x.csv:3");
}

static void test_a_loop_that_ends_does_not(void)
{
    g_autoptr(Trial) trial = trial_new();

    g_assert_cmpint(run_failing(trial, 8), ==, 0);
    g_assert_cmpfloat(trial_figure(trial, "pe_failures"), ==, 8);
}

static void test_nor_do_the_scenarios_own_faults(void)
{
    g_autoptr(Trial) trial = trial_new();
    g_autoptr(GString) scenario =
        g_string_new("<scenario duration='30s'>" PLATFORM
                     "<application name='A'><operator name='s' kind='Source' rate='5/s'/>"
                     "<operator name='k' kind='Sink' input='s'/></application><faults>");

    for (int at_s = 3; at_s < 30; at_s += 3)
        g_string_append_printf(scenario, "<crash operator='k' at='%ds'/>", at_s);
    trial_sim(trial, g_string_append(scenario, "</faults></scenario>")->str, NULL);
    g_assert_cmpfloat(trial_figure(trial, "pe_failures"), ==, 9);
}

static int check_fields(Trial *trial, const char *kind, const char *fields)
{
    g_autofree char *scenario =
        g_strdup_printf("<scenario duration='5s'><application name='A'><operator name='s' "
                        "kind='Source' rate='5/s' fields='name:text,price:real'/>"
                        "<operator name='m' input='s' %s fields='%s'/><operator name='k' "
                        "kind='Sink' input='m'/></application></scenario>",
                        kind, fields);

    trial_write(trial, "s.xml", scenario);
    return trial_run(trial, "check", "s.xml", NULL);
}

static void test_mistyped_fields(void)
{
    static const char *const kinds[] = {"kind='Work'", "kind='Merge'", "kind='Shed'",
                                        "kind='Split'", "kind='Filter' condition='true'"};
    g_autoptr(Trial) trial = trial_new();

    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        g_assert_cmpint(check_fields(trial, kinds[i], "name:text,price:int"), ==, 2);
        trial_assert_says(trial->err, "s.xml:1: *price:int, but its input has price:real");
        g_assert_cmpint(check_fields(trial, kinds[i], "name:text,prise:real"), ==, 2);
        trial_assert_says(trial->err, "prise:real, but its input has price:real");
        g_assert_cmpint(check_fields(trial, kinds[i], "price:real"), ==, 0);
        g_assert_cmpint(check_fields(trial, kinds[i], "symbol:text,volume:int"), ==, 0);
        g_assert_cmpint(check_fields(trial, kinds[i], "price:real,name:text,more:int"), ==, 0);
    }
    g_assert_cmpint(check_fields(trial, kinds[0], "name:text price:real"), ==, 2);
    trial_assert_says(trial->err, "put a comma");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/broken/crash-loop", test_a_crash_loop_breaks_the_run);
    g_test_add_func("/broken/crash-loop-without-duration", test_a_loop_ends_a_run_without_duration);
    g_test_add_func("/broken/failure-before-the-end", test_a_failure_just_before_the_end_is_told);
    g_test_add_func("/broken/recovered", test_a_loop_that_ends_does_not);
    g_test_add_func("/broken/injected", test_nor_do_the_scenarios_own_faults);
    g_test_add_func("/broken/fields", test_mistyped_fields);
    return g_test_run();
}
