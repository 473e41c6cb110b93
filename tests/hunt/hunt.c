/* The hunt as a user meets it: what it finds, what it writes, and the bounds that it keeps. */
#include <glib/gstdio.h>

#include "experiment/hunt/hunt.h"
#include "tests/support/trial.h"

#define HUNT(trial, ...) trial_run(trial, "hunt", "s.xml", "--jobs", "2", __VA_ARGS__, NULL)

/* `in` is on h1 and `out` on h2. */
static Trial *trial_with(const char *more)
{
    Trial *trial = trial_new();
    g_autofree char *scenario = g_strdup_printf(
        "<scenario name='s' duration='10m'><hosts name='h' count='3'/>"
        "<platform pe-start='2s' metric-push='30s'/><trace name='load' file='load.csv' "
        "values='count'/><application name='A'><operator name='in' kind='Source' trace='load'/>"
        "<operator name='out' kind='Sink' input='in'/></application>%s</scenario>",
        more);

    trial_write(trial, "s.xml", scenario);
    trial_write(trial, "load.csv", "time,count\n0,300\n300,300\n");
    return trial;
}

/* A policy that does `reaction` when a PE fails. */
static Trial *trial_with_policy(const char *reaction)
{
    Trial *trial = trial_with("<orchestrator policy='p.c'/>");
    g_autofree char *source =
        g_strdup_printf("#include <orca/policy.h>\n#include <stdio.h>\n#include <stdlib.h>\n"
                        "static void start(Orca *orca) { orca_submit_all(orca);"
                        " orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_PE_FAILURE}); }\n"
                        "static void handle(Orca *orca, const OrcaEvent *event) { %s }\n"
                        "ORCA_POLICY(.name = \"p\", .start = start, .event = handle);\n",
                        reaction);

    trial_write(trial, "p.c", source);
    return trial;
}

static void test_a_finding_fails_the_same_way(void)
{
    g_autoptr(Trial) trial = trial_with("<expect name='a -- b' summary='pe_failures' max='2'/>");

    g_assert_cmpint(g_mkdir(trial_path(trial, "found"), 0700), ==, 0);
    g_assert_cmpint(HUNT(trial, "--trials", "500", "--faults", "5", "--kinds", "crash,load-spike",
                         "-o", "found/f.xml"),
                    ==, 1);
    trial_assert_says(trial->out, "FOUND: a -- b is 3; expected at most 2\nIt takes 3 faults:");
    trial_assert_says(trial_read(trial, "found/f.xml"), "file=\"../load.csv\"");

    g_assert_cmpint(trial_run(trial, "sim", "found/f.xml", NULL), ==, 1);
    trial_assert_says(trial->err, "a -- b is 3; expected at most 2");
    g_assert_cmpstr(trial_rows(trial, "SELECT kind, duration_s FROM faults"), ==,
                    "crash|0.0\ncrash|0.0\ncrash|0.0\n");
}

static void test_a_hunt_can_be_repeated(void)
{
    g_autoptr(Trial) trial = trial_with("<expect summary='downtime_s' max='20'/>");

    g_assert_cmpint(HUNT(trial, "--trials", "500", "-o", "1.xml"), ==, 1);
    g_assert_cmpint(HUNT(trial, "--trials", "500", "-o", "2.xml"), ==, 1);
    g_assert_cmpstr(trial_read(trial, "1.xml"), ==, trial_read(trial, "2.xml"));
}

/* A start takes 2 s of the 400 in which a fault may come. */
static void test_it_aims_at_transitions(void)
{
    g_autoptr(Trial) trial = trial_with(
        "<faults><crash at='100s' operator='out'/></faults><expect name='second' max='0' sql=\""
        "SELECT count(*) FROM faults WHERE subject = 'out' AND time_s BETWEEN 105 AND 107\"/>");

    g_assert_cmpint(HUNT(trial, "--trials", "60", "--faults", "1", "--kinds", "crash"), ==, 1);
}

static void test_bounds_are_kept(void)
{
    g_autoptr(Trial) trial = trial_with(
        "<expect name='outside' max='0' sql=\"SELECT count(*) FROM faults WHERE time_s NOT BETWEEN "
        "60 AND 120 OR duration_s > 20 OR subject = 'in' OR detail ->> 'factor' > 2 OR "
        "kind NOT IN ('crash', 'load_spike') OR (SELECT count(*) FROM faults) > 2\"/>"
        "<expect name='spared' max='0' sql=\"SELECT count(*) FROM events WHERE subject = "
        "'A/in'\"/>");

    g_assert_cmpint(HUNT(trial, "--trials", "48", "--from", "1m", "--until", "2m", "--longest",
                         "20s", "--spare", "in", "--factor", "2", "--kinds", "crash load-spike",
                         "--faults", "2", "--json"),
                    ==, 0);
    trial_assert_says(trial->out, "\"trials\":48,*\"finding\":null");
    g_assert_cmpint(HUNT(trial, "--trials", "32", "--spare", "in", "--kinds", "host-down",
                         "--faults", "1", "--skip", "outside"),
                    ==, 0);
    g_assert_false(trial_has(trial, "finding.xml"));
}

static void test_an_invariant_goes_into_the_finding(void)
{
    g_autoptr(Trial) trial = trial_with_policy(
        "if (strcmp(event->text, \"crash\") == 0) orca_restart(orca, event->pe);");

    g_assert_cmpint(HUNT(trial, "--trials", "200", "--kinds", "crash,host-down"), ==, 1);
    trial_assert_says(trial->out, "FOUND: pes-recover*1 fault:\n  <host-down * for=\"1s\"");
    g_assert_cmpint(trial_run(trial, "sim", "finding.xml", NULL), ==, 1);
    g_assert_cmpstr(trial_rows(trial, "SELECT count(*), sum(passed) FROM expectations"), ==,
                    "1|0\n");
    g_assert_cmpint(HUNT(trial, "--trials", "16", "--skip", "pes-recover"), ==, 0);
}

static void test_a_run_that_breaks_is_a_finding(void)
{
    g_autoptr(Trial) gives_up =
        trial_with_policy("orca_give_up(orca, \"at %g\", 1.0 * event->time_ns);");
    g_autoptr(Trial) dies = trial_with_policy("(void)orca; (void)event; _Exit(7);");

    g_assert_cmpint(HUNT(gives_up, "--trials", "50", "--kinds", "crash"), ==, 1);
    trial_assert_says(gives_up->out, "FOUND: *at *It takes 1 fault");
    g_assert_cmpint(trial_run(gives_up, "sim", "finding.xml", NULL), ==, 3);
    g_assert_cmpint(HUNT(dies, "--trials", "50", "--kinds", "crash"), ==, 1);
    trial_assert_says(dies->out, "FOUND: the simulator *7*It takes 1 fault");
}

static void test_a_scenario_that_fails_by_itself(void)
{
    g_autoptr(Trial) trial = trial_with("<expect summary='tuples_offered' max='1'/>");

    g_assert_cmpint(HUNT(trial, "--trials", "8"), ==, 1);
    trial_assert_says(trial->out, "FOUND: tuples_offered is 600*fails as it is");
    g_assert_cmpint(HUNT(trial, "--trials", "8", "--invariants-only", "--engine", "flow"), ==, 0);
}

static void test_a_tally_counts_every_run(void)
{
    g_autoptr(Trial) trial = trial_with("<expect summary='pe_failures' max='0'/>");

    g_assert_cmpint(HUNT(trial, "--trials", "20", "--blind", "--tally", "--faults", "1", "--kinds",
                         "crash", "--json"),
                    ==, 1);
    trial_assert_says(trial->out, "\"trials\":20,\"failed\":20,");
}

/* Without the command. Any crash breaks the expectation, so two faults shrink to one. */
static void test_the_library(void)
{
    g_autoptr(Trial) trial = trial_with("<expect summary='pe_failures' max='0'/>");
    Launch *launch = launch_prepare(trial_path(trial, "s.xml"), &(LaunchSettings){0}, NULL);
    g_autoptr(Hunt) hunt =
        hunt_new(launch, world_of_engine(NULL, NULL), trial_built(trial, "spyhop"));

    hunt->kind_names = "crash";
    hunt->blind = TRUE;
    hunt->bounds.max_faults = 2;
    hunt->jobs = 1;
    g_assert_true(hunt_run(hunt, NULL));
    g_assert_cmpuint(hunt->found_with, ==, 2);
    g_assert_cmpuint(hunt->finding->len, ==, 1);
}

/* The policy ends its process in the words of ORCA_CHECK. */
static void test_a_failed_assertion_is_a_finding(void)
{
    g_autoptr(Trial) trial = trial_with_policy("(void)orca; (void)event; fputs(\"a.c:1: internal "
                                               "check failed: x\\n\", stderr); _Exit(134);");

    g_assert_cmpint(HUNT(trial, "--trials", "50", "--kinds", "crash"), ==, 1);
    trial_assert_says(trial->out, "FOUND: the simulator *a.c:1: internal check failed: x*"
                                  "To see it: SPYHOP_CHECK_INVARIANTS=1 spyhop sim finding.xml");
}

static void test_the_budget_ends_it(void)
{
    g_autoptr(Trial) trial = trial_with("");

    g_assert_cmpint(HUNT(trial, "--budget", "1ms"), ==, 3);
    trial_assert_says(trial->err, "raise --budget");
}

/* Each of these breaks the expectation all by itself, so it is tried only on request. */
static void test_actions_and_lasting_faults(void)
{
    g_autoptr(Trial) trial =
        trial_with("<expect name='ended' max='0'>SELECT (SELECT count(*) FROM actions WHERE kind = "
                   "'cancel') + "
                   "(SELECT count(*) FROM hosts WHERE state = 'down' AND until_s = 600)</expect>");

    g_assert_cmpint(HUNT(trial, "--trials", "16", "--kinds", "host-down"), ==, 0);
    g_assert_cmpint(HUNT(trial, "--trials", "16", "--kinds", "host-down", "--longest", "forever"),
                    ==, 1);
    g_assert_null(strstr(trial->out, "for=\""));
    g_assert_cmpint(HUNT(trial, "--trials", "16", "--kinds", "cancel"), ==, 1);
    trial_assert_says(trial->out, "<rule at=* on=\"timer\"><cancel job=\"A\"/></rule>");
    g_assert_cmpint(trial_run(trial, "sim", "finding.xml", NULL), ==, 1);
}

static void test_refusals(void)
{
    static const char *const cases[][3] = {
        {"--kinds", "crush", "did you mean 'crash'"},
        {"--kinds", "torn-checkpoint", "no kind of fault for this scenario"},
        {"--spare", "h7", "no job, operator, host or site 'h7'"},
        {"--skip", "nothing", "no expectation or invariant"},
        {"--budget", "0", "too short"},
        {"--faults", "0", "--faults"},
        {"--factor", "1", "out of range"},
        {"--from", "1h", "after the run's end"},
        {"-o", "s.xml", "this file is an input"},
        {"-o", "mine.txt", "is not a finding"},
        {"-o", "no/such.xml", "cannot write there"},
    };
    g_autoptr(Trial) trial = trial_with("");

    trial_write(trial, "mine.txt", "precious");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        trial_refused(trial, cases[i][2], "hunt", "s.xml", cases[i][0], cases[i][1], NULL);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/hunt/finding", test_a_finding_fails_the_same_way);
    g_test_add_func("/hunt/repeatable", test_a_hunt_can_be_repeated);
    g_test_add_func("/hunt/aim", test_it_aims_at_transitions);
    g_test_add_func("/hunt/bounds", test_bounds_are_kept);
    g_test_add_func("/hunt/invariant", test_an_invariant_goes_into_the_finding);
    g_test_add_func("/hunt/broken-run", test_a_run_that_breaks_is_a_finding);
    g_test_add_func("/hunt/fails-by-itself", test_a_scenario_that_fails_by_itself);
    g_test_add_func("/hunt/tally", test_a_tally_counts_every_run);
    g_test_add_func("/hunt/library", test_the_library);
    g_test_add_func("/hunt/failed-assertion", test_a_failed_assertion_is_a_finding);
    g_test_add_func("/hunt/budget", test_the_budget_ends_it);
    g_test_add_func("/hunt/actions-and-lasting-faults", test_actions_and_lasting_faults);
    g_test_add_func("/hunt/refusals", test_refusals);
    return g_test_run();
}
