/* What a simulation takes, a real run takes unchanged, and it reports the same figures. */
#include "tests/runtime/live.h"

#define SCENARIO(attributes, head, source, work)                                                   \
    "<scenario name='same' " attributes "><hosts name='h' count='1' cores='1024'/>"                \
    "<platform failure-detection='1m'/>" head                                                      \
    "<application name='A'><operator name='in' kind='Source' " source "/>"                         \
    "<operator name='work' input='in' " work "/>"                                                  \
    "<operator name='out' kind='Sink' input='work'/></application></scenario>"

static void test_rules_in_place(void)
{
    Trial *trial = live_trial_new();

    trial_write(trial, "scenario.xml",
                SCENARIO("duration='2s'",
                         "<orchestrator><rules submit='none'><rule name='go' on='start'>"
                         "<submit application='A'/></rule></rules></orchestrator>",
                         "rate='10/s'", "kind='Work'"));
    trial_ok(trial, "run", "scenario.xml", NULL);
    trial_assert_says(trial_rows(trial, "SELECT kind, detail ->> 'reason' FROM actions"),
                      "submit|go");
    trial_ok(trial, "replay", "results.db", "last", NULL);
    live_trial_finish(trial);
}

static void test_operator_from_source(void)
{
    Trial *trial = live_trial_new();

    trial->environment =
        g_environ_setenv(trial->environment, "XDG_CACHE_HOME", trial_path(trial, "cache"), TRUE);
    trial_write(trial, "twice.c",
                "#include <orca/operator.h>\n"
                "static void process(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)\n"
                "{ orca_emit(op, port, tuple); orca_emit(op, port, tuple); }\n"
                "static const OrcaOperatorKind twice = {\n"
                "    .size = sizeof twice, .name = \"Twice\", .process = process};\n"
                "ORCA_OPERATORS(&twice);\n");
    trial_write(
        trial, "scenario.xml",
        SCENARIO("", "<plugin file='twice.c'/>", "rate='100/s' count='20'", "kind='Twice'"));
    trial_ok(trial, "run", "scenario.xml", NULL);
    g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), ==, 40);
    live_trial_finish(trial);
}

/* Two replicas take 20 a second: too few for the first second, and one too many for two more. */
static void test_provisioning(void)
{
    Trial *trial = live_trial_new();

    trial_write(trial, "load.csv", "time,rate\n0,30\n1,5\n2,5\n3,15\n");
    trial_write(trial, "scenario.xml",
                SCENARIO("", "<trace name='load' file='load.csv' values='rate'/>", "trace='load'",
                         "kind='Work' wait='100ms' parallelism='2'"));
    trial_ok(trial, "run", "scenario.xml", NULL);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "underprovisioned_s"), 1, 1e-6);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "overprovisioned_s"), 2, 1e-6);
    live_trial_finish(trial);
}

/* Each crash comes with a push, which the site then no longer takes. */
static void test_offers_across_crashes(void)
{
    Trial *trial = live_trial_new();

    trial_write(trial, "scenario.xml",
                SCENARIO("duration='30s'",
                         "<faults><crash at='6s' operator='in'/><crash at='12s' operator='in'/>"
                         "<crash at='18s' operator='in'/></faults>",
                         "rate='10/s' arrivals='even'", "kind='Work'"));
    trial_ok(trial, "run", "scenario.xml", "--speed", "10", "--set",
             "platform.failure-detection=1s", NULL);
    g_assert_cmpfloat_with_epsilon(
        trial_number(trial, "SELECT value - 10 * time_s FROM metrics WHERE name = 'tuples_offered' "
                            "ORDER BY time_s DESC"),
        0, 1.5);
    live_trial_finish(trial);
}

/* The trace's mean would fill every replica, but its rush comes after the end. */
static void test_cores_of_the_part_that_is_run(void)
{
    Trial *trial = live_trial_new();
    g_autofree char *replicas = g_strdup_printf("work.parallelism=%u", g_get_num_processors() + 1);

    trial_write(trial, "load.csv", "time,rate\n0,5\n100,1000000\n");
    trial_write(trial, "scenario.xml",
                SCENARIO("duration='3s'", "<trace name='load' file='load.csv' values='rate'/>",
                         "trace='load'", "kind='Work' cost='10ms'"));
    trial_ok(trial, "run", "scenario.xml", "--set", replicas, NULL);
    g_assert_cmpstr(trial_rows(trial, "SELECT 1 FROM warnings WHERE kind = 'too_few_cores'"), ==,
                    "");
    live_trial_finish(trial);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/unchanged/rules-in-place", test_rules_in_place);
    g_test_add_func("/unchanged/operator-from-source", test_operator_from_source);
    g_test_add_func("/unchanged/provisioning", test_provisioning);
    g_test_add_func("/unchanged/cores-of-the-part-that-is-run", test_cores_of_the_part_that_is_run);
    g_test_add_func("/unchanged/offers-across-crashes", test_offers_across_crashes);
    return g_test_run();
}
