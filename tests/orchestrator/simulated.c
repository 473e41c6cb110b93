/* Policies and controllers that crash, in both simulators. */
#include "tests/orchestrator/shop.h"

#define SIMULATED(more) SHOP("duration='2m'", "pe-start='2s' rescale='10s'", more)
#define ADD(at) "<event name='add' at='" at "'/>"

typedef struct {
    const char *engine;
    gboolean in_python;
} Variant;

static Trial *simulate(const char *scenario, const Variant *variant, int status)
{
    Trial *trial = trial_new();
    const char *policy = variant->in_python ? trial_source(trial, "tests/orchestrator/counting.py")
                                            : trial_built(trial, "tests/orchestrator/counting.so");

    trial_write(trial, "scenario.xml", scenario);
    if (trial_run(trial, "sim", "scenario.xml", "--policy", policy, "--engine", variant->engine,
                  NULL) != status)
        g_error("it exited with %d:\n%s", trial->status, trial->err);
    return trial;
}

static const char *notes(Trial *trial)
{
    return trial_read(trial, "results.db.runs/1/notes");
}

static const char *actions(Trial *trial)
{
    return trial_rows(
        trial, "SELECT time_s, kind, outcome FROM actions WHERE kind <> 'submit' ORDER BY seq");
}

static void test_policy_crash(const void *variant)
{
    g_autoptr(Trial) trial = simulate(
        SIMULATED(ADD("10s") ADD("25s") ADD("30s") ADD("50s") ADD(
            "70s") "<faults><policy-crash at='20s' for='20s'/><crash at='22s' operator='work'/>"
                   "<policy-crash at='60s'/></faults>"),
        variant, 0);

    g_assert_cmpstr(notes(trial), ==, "1\n2\n3\n4\n5\n");
    g_assert_cmpstr(actions(trial), ==,
                    "10.0|external|done\n40.0|external|done\n40.0|restart_pe|done\n"
                    "40.0|external|done\n50.0|external|done\n70.0|external|done\n");
    g_assert_cmpstr(warnings_of(trial), ==, "");
    assert_transactions(trial, 5);
}

static void test_poison(const void *variant)
{
    g_autoptr(Trial) trial = simulate(
        SIMULATED("<orchestrator attempts='2'/>" ADD("10s") "<event name='poison' at='20s'/>" ADD(
            "30s") "<faults><policy-crash at='40s'/></faults>" ADD("50s")),
        variant, 0);

    g_assert_cmpstr(notes(trial), ==, "1\n2\n3\n");
    g_assert_cmpstr(warnings_of(trial), ==, "event_set_aside|1\npolicy_crashed|2\n");
    trial_assert_says(trial_rows(trial, "SELECT time_s, message FROM warnings"),
                      "20.0|The user event of 'poison' (transaction *) kept crashing");
    g_assert_cmpstr(trial_rows(trial, "SELECT count(*) FROM events WHERE subject = 'poison'"), ==,
                    "1\n");
}

static void test_crash_ends_a_plain_simulation(const void *variant)
{
    g_autoptr(Trial) trial = simulate(
        SIMULATED("<event name='poison' at='20s'/><faults><policy-crash at='5s'/></faults>"),
        variant, 3);

    trial_assert_says(trial->err, "segmentation fault while handling the user event");
}

static void test_too_many_set_aside(const void *variant)
{
    g_autoptr(GString) events = g_string_new(NULL);

    for (int second = 1; second <= 11; second++)
        g_string_append_printf(events, "<event name='poison' at='%ds'/>", second);

    g_auto(GStrv) halves = g_strsplit(SIMULATED("<orchestrator attempts='1'/>@"), "@", 2);
    g_autofree char *scenario = g_strjoinv(events->str, halves);
    g_autoptr(Trial) trial = simulate(scenario, variant, 3);
    g_assert_cmpstr(warnings_of(trial), ==, "event_set_aside|10\npolicy_crashed|10\n");
}

/* The rescale ends at 25 s, while nobody is in charge of it. */
static void test_hidden_state(const void *variant)
{
    g_autoptr(Trial) trial =
        simulate(SIMULATED(ADD(
                     "5s") "<event name='hide' at='10s'/><event name='rescale' value='3' at='15s'/>"
                           "<faults><policy-crash at='20s' for='10s'/><crash at='40s' "
                           "operator='out'/></faults>" ADD("50s")),
                 variant, 0);

    g_assert_cmpstr(warnings_of(trial), ==, "policy_state_lost|1\n");
    g_assert_cmpstr(notes(trial), ==, "1\n1\n1\n");
    g_assert_cmpstr(
        trial_rows(trial, "SELECT kind, subject, outcome FROM actions WHERE kind <> 'external'"),
        ==, "submit|A|done\nrescale|work|done\nrestart_pe|A/out|done\n");
    assert_transactions(trial, 3);
}

static void test_controller_crash(const void *variant)
{
    g_autoptr(Trial) trial =
        simulate(SIMULATED(ADD("5s") "<event name='slow' at='10s'/>" ADD(
                     "30s") "<faults><controller-crash at='20s' for='30s'/><crash at='35s' "
                            "operator='work'/></faults>"),
                 variant, 0);

    g_assert_cmpstr(notes(trial), ==, "1\n2\n");
    g_assert_cmpstr(warnings_of(trial), ==, "controller_resumed|1\noutcome_unknown|1\n");
    g_assert_cmpstr(trial_read(trial, "results.db.runs/1/doubt"), ==, "action 3");
    g_assert_cmpstr(
        trial_rows(
            trial,
            "SELECT time_s, ended_s, outcome FROM actions WHERE subject IN ('slow', 'A/work')"),
        ==, "10.0|50.0|unknown\n50.0|52.0|done\n");

    /* The PEs ran on from 20 s until one of them died at 35 s. */
    g_assert_cmpfloat_with_epsilon(
        trial_number(trial, "SELECT value FROM metrics WHERE operator = 'out' AND name = "
                            "'tuples_in' AND time_s = 33"),
        200 * 33, 10);
}

/* A state blob that waits for the controller at the end of the run is still in the books, or the
 * run would fail. */
static void test_controller_never_back(const void *variant)
{
    g_autoptr(Trial) trial =
        simulate(SIMULATED("<event name='rescale' value='3' at='15s'/><faults><controller-crash "
                           "at='16s' for='1h'/></faults>"),
                 variant, 0);

    g_assert_cmpstr(actions(trial), ==, "15.0|rescale|pending\n");
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_pending"), 200 * (120 - 15), 10);
}

/* Crashes that cost no time must change nothing at all, whatever the policy keeps. */
static void test_shipped_are_unmoved(void)
{
    static const char *const policies[] = {"ds2", "hpa", "dhalion", "rules.xml"};
    static const char *const scenario =
        "<scenario duration='20m'><hosts name='h' count='4' cores='4'/><platform rescale='5s'/>"
        "<application name='A'><operator name='in' kind='Source' rate='300/s'/>"
        "<operator name='work' kind='Work' input='in' cost='10ms'/>"
        "<operator name='out' kind='Sink' input='work'/></application><faults>"
        "<crash every='exponential(4m)'/><policy-crash name='p' at='1h' every='exponential(2m)'/>"
        "<controller-crash name='c' at='1h' every='exponential(3m)'/></faults></scenario>";
    g_autoptr(Trial) trial = trial_new();

    trial_write(
        trial, "rules.xml",
        "<rules><rule name='up' when='scalable &amp;&amp; busy > 0.6' for='45s' cooldown='3m'>"
        "<rescale to='parallelism + 1'/></rule></rules>");
    for (size_t i = 0; i < G_N_ELEMENTS(policies); i++) {
        const char *query =
            "SELECT time_s, kind, subject, cause, outcome, detail FROM actions WHERE run_id = %d";
        int calm = 2 * (int)i + 1;

        trial_sim(trial, scenario, "--engine", "flow", "--policy", policies[i], NULL);
        trial_sim(trial, scenario, "--engine", "flow", "--policy", policies[i], "--set", "p.at=0s",
                  "--set", "c.at=0s", NULL);
        g_assert_cmpfloat(trial_figure(trial, "rescales"), >, 0);
        g_assert_cmpfloat(
            trial_number(trial,
                         "SELECT count(*) FROM faults WHERE kind GLOB '*_crash' AND run_id = %d",
                         calm + 1),
            >, 5);
        g_assert_cmpstr(trial_rows(trial, query, calm + 1), ==, trial_rows(trial, query, calm));
    }
    g_assert_cmpstr(trial_rows(trial, "SELECT * FROM warnings WHERE kind GLOB 'policy_*'"), ==, "");
}

static void test_unknown_orchestrator(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "scenario.xml",
                SIMULATED("<faults><policy-crash at='1s' orchestrator='orchestrater'/></faults>"));
    trial_refused(trial, "scenario.xml:1: *did you mean 'orchestrator'", "check", "scenario.xml",
                  NULL);
}

int main(int argc, char **argv)
{
    static const Variant tuple = {"tuple", FALSE};
    static const Variant flow = {"flow", FALSE};
    static const Variant python = {"flow", TRUE};

    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/policy-crash/tuple", &tuple, test_policy_crash);
    g_test_add_data_func("/policy-crash/flow", &flow, test_policy_crash);
    g_test_add_data_func("/policy-crash/python", &python, test_policy_crash);
    g_test_add_data_func("/policy-crash/hidden-state", &tuple, test_hidden_state);
    g_test_add_func("/policy-crash/shipped", test_shipped_are_unmoved);
    g_test_add_func("/policy-crash/unknown-orchestrator", test_unknown_orchestrator);
    g_test_add_data_func("/poison/c", &tuple, test_poison);
    g_test_add_data_func("/poison/python", &python, test_poison);
    g_test_add_data_func("/poison/plain", &flow, test_crash_ends_a_plain_simulation);
    g_test_add_data_func("/poison/too-many", &flow, test_too_many_set_aside);
    g_test_add_data_func("/controller-crash/tuple", &tuple, test_controller_crash);
    g_test_add_data_func("/controller-crash/flow", &flow, test_controller_crash);
    g_test_add_data_func("/controller-crash/never-back", &tuple, test_controller_never_back);
    return g_test_run();
}
