/* Policies through the whole program: the paper's figures, order, ownership and mishaps. */
#include "tests/support/trial.h"

#define APP(name, op)                                                                              \
    "<application name='" name "'><operator name='" op "-src' kind='Source' rate='100/s'/>"        \
    "<operator name='" op "' kind='Work' input='" op "-src' cost='15ms'/>"                         \
    "<operator name='" op "-out' kind='Sink' input='" op "'/></application>"
#define SCENARIO(body)                                                                             \
    "<scenario name='t' duration='100s'><hosts name='h' count='3' cores='4'/>" body "</scenario>"
#define PROBE(trial) trial_built(trial, "tests/policies/probe.so")

static void test_dependencies_are_on_time(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_ok(trial, "sim", trial_source(trial, "scenarios/dependencies.xml"), NULL);
    g_assert_cmpstr(trial_rows(trial, "SELECT value FROM expectations WHERE max - min = 5"), ==,
                    "20.0\n80.0\n150.0\n330.0\n");
}

static void test_figure(const void *name)
{
    g_autoptr(Trial) trial = trial_new();

    trial_ok(trial, "sim", trial_source(trial, name), NULL);
    g_assert_cmpint(trial_run(trial, "sim", trial_source(trial, name), "--policy", "static", NULL),
                    ==, 1);
}

static void test_order_in_an_instant(void)
{
    static const char *const timers[] = {"timers=0", "timers=1000"};

    for (size_t i = 0; i < G_N_ELEMENTS(timers); i++) {
        g_autoptr(Trial) trial = trial_new();
        trial_sim(trial, SCENARIO(APP("A", "a") "<faults><crash at='55s' operator='a'/></faults>"),
                  "--policy", PROBE(trial), "--param", timers[i], NULL);
        g_assert_cmpstr(trial_rows(trial, "SELECT kind FROM events WHERE time_s = 60 AND kind != "
                                          "'action_outcome' AND subject NOT LIKE 'other-%%' "
                                          "ORDER BY seq"),
                        ==, "pe_failure\nepoch\ntimer\n");
        g_assert_cmpfloat(trial_number(trial, "SELECT count(*) FROM events WHERE kind = 'timer'"),
                          ==, 1 + 1000 * i);
    }
}

static void test_outside_the_tree(void)
{
    g_autoptr(Trial) trial = trial_new();
    const char *compile[] = {"cc",
                             "-std=c11",
                             "-Wall",
                             "-Wextra",
                             "-Werror",
                             "-shared",
                             "-fPIC",
                             "-I",
                             trial_source(trial, "orca/include"),
                             trial_source(trial, "tests/policies/outsider.c"),
                             "-o",
                             "mine.so",
                             NULL};
    int status = -1;

    g_assert_true(g_spawn_sync(trial->folder, (char **)compile, NULL, G_SPAWN_SEARCH_PATH, NULL,
                               NULL, NULL, NULL, &status, NULL));
    g_assert_cmpint(status, ==, 0);
    trial_sim(trial, SCENARIO(APP("A", "a")), "--policy", "mine.so", NULL);
    g_assert_cmpstr(trial_rows(trial, "SELECT a.subject, a.outcome, e.kind, a.detail ->> 'to' "
                                      "FROM actions a JOIN events e ON e.seq = a.cause "
                                      "WHERE a.kind = 'rescale' LIMIT 1"),
                    ==, "a|done|operator_metric|2\n");
    trial_refused(trial, "did you mean 'limit'", "sim", "scenario.xml", "--policy", "mine.so",
                  "--param", "limt=3", NULL);
}

static void test_two_orchestrators(void)
{
    g_autoptr(Trial) trial = trial_new();
    g_autofree char *scenario = g_strdup_printf(
        SCENARIO(APP("A", "a")
                     APP("B", "b") "<orchestrator name='one' policy='%s' applications='A'/>"
                                   "<orchestrator name='two' policy='ds2' applications='B'/>"
                                   "<event at='10s' name='cancel' value='B' orchestrator='one'/>"
                                   "<event at='11s' name='stop' value='b' orchestrator='one'/>"
                                   "<faults><crash at='70s' operator='b'/></faults>"),
        PROBE(trial));

    trial_sim(trial, scenario, NULL);
    g_assert_cmpstr(trial_rows(trial, "SELECT orchestrator, kind, outcome FROM actions "
                                      "WHERE kind != 'status' ORDER BY seq"),
                    ==,
                    "one|submit|done\ntwo|submit|done\none|cancel|refused\none|stop_pe|refused\n"
                    "two|rescale|done\ntwo|restart_pe|done\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT orchestrator FROM events WHERE kind = 'pe_failure'"),
                    ==, "two\n");
}

static void test_actions(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "late.xml", APP("Late", "l"));
    trial_sim(
        trial,
        SCENARIO(
            APP("A", "a") "<platform pe-start='2s'/><command name='mail' run='true' duration='7s'/>"
                          "<event at='10s' name='stop' value='a'/>"
                          "<event at='20s' name='restart' value='a'/>"
                          "<event at='30s' name='move' value='a'/>"
                          "<event at='40s' name='external' value='mail'/>"
                          "<event at='50s' name='add' value='late.xml'/>"
                          "<event at='51s' name='add' value='late.xml'/>"),
        "--policy", PROBE(trial), NULL);
    g_assert_cmpstr(trial_rows(trial, "SELECT kind, subject, outcome, CAST(ended_s AS INTEGER) "
                                      "FROM actions ORDER BY seq"),
                    ==,
                    "submit|A|done|0\nstop_pe|A/a|done|10\nrestart_pe|A/a|done|22\n"
                    "move_pe|A/a|done|32\nexternal|mail|done|47\nadd_application|late.xml|done|50\n"
                    "submit|Late|done|50\nadd_application|late.xml|refused|51\n"
                    "status|polled|done|60\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT DISTINCT application FROM operators ORDER BY 1"), ==,
                    "A\nLate\n");
    g_assert_cmpfloat(trial_figure(trial, "tuples_lost"), ==, 0);
}

static void test_mishaps(void)
{
    static const char *const rows[][2] = {
        {"crash", "segmentation fault"},   {"abort", "aborted"},          {"exit", "called exit"},
        {"hang", "did not return within"}, {"give-up", "it is too hard"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(Trial) trial = trial_new();
        g_autofree char *scenario =
            g_strdup_printf(SCENARIO(APP("A", "a") "<event at='7s' name='%s'/>"), rows[i][0]);
        trial->environment =
            g_environ_setenv(trial->environment, "SPYHOP_POLICY_TIMEOUT", "2s", TRUE);
        trial_write(trial, "scenario.xml", scenario);
        g_assert_cmpint(trial_run(trial, "sim", "scenario.xml", "--policy", PROBE(trial), NULL), ==,
                        3);
        trial_assert_says(trial->err, "policy 'probe' at 7s");
        trial_assert_says(trial->err, rows[i][1]);
        g_assert_cmpstr(trial_rows(trial, "SELECT status FROM runs"), ==, "failed\n");
    }
}

static void test_bad_policies(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "s.xml", SCENARIO(APP("A", "a")));
    trial_refused(trial, "did you mean 'ds2'", "sim", "s.xml", "--policy", "ds3", NULL);
    trial_refused(trial, "no such policy file", "sim", "s.xml", "--policy", "absent.so", NULL);
    trial_refused(trial, "has no policy", "sim", "s.xml", "--policy",
                  trial_built(trial, "operators/standard.so"), NULL);
    trial_refused(trial, "target", "sim", "s.xml", "--policy", "ds2", "--param", "target=7", NULL);
    trial_refused(trial, "cannot follow the plan from '1h=4'", "sim", "s.xml", "--policy",
                  "schedule", "--param", "plan=2h=3,1h=4", NULL);
    trial_write(trial, "plan.txt", "a: 0s=2\n  30d=3\n  31d=x\n");
    trial_refused(trial, "plan.txt:3: cannot follow the plan from '31d=x'", "sim", "s.xml",
                  "--policy", "schedule", "--param", "file=plan.txt", NULL);
    trial_refused(trial, "within the cycle", "sim", "s.xml", "--policy", "schedule", "--param",
                  "file=plan.txt", "--param", "cycle=7d", NULL);
    trial_refused(trial, "one plan for all operators", "sim", "s.xml", "--policy", "schedule",
                  "--param", "plan=0s=2,a:1h=4", NULL);
    g_assert_false(trial_has(trial, "results.db"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/figures/composites", "scenarios/composites.xml", test_figure);
    g_test_add_data_func("/figures/dependencies", "scenarios/dependencies.xml", test_figure);
    g_test_add_func("/orchestrators/order-in-an-instant", test_order_in_an_instant);
    g_test_add_func("/orchestrators/outside-the-tree", test_outside_the_tree);
    g_test_add_func("/orchestrators/two-on-a-site", test_two_orchestrators);
    g_test_add_func("/orchestrators/actions", test_actions);
    g_test_add_func("/orchestrators/mishaps", test_mishaps);
    g_test_add_func("/orchestrators/bad-policies", test_bad_policies);
    g_test_add_func("/figures/dependencies-on-time", test_dependencies_are_on_time);
    return g_test_run();
}
