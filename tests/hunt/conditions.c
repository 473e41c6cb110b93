/* Conditions over time and invariants, on runs whose timelines can be worked out by hand. */
#include "tests/support/trial.h"

/* Ten tuples a second. A failure is detected after 5 s, and a PE starts in 2 s. */
static void write_scenario(Trial *trial, const char *faults, const char *more)
{
    g_autofree char *scenario = g_strdup_printf(
        "<scenario duration='200s' warmup='5s'><hosts name='h' count='3'/>"
        "<platform pe-start='2s' metric-push='1s'/><application name='A'>"
        "<operator name='in' kind='Source' rate='10/s' arrivals='even'/>"
        "<operator name='out' kind='Sink' input='in' queue='10' parallelism='2'/></application>"
        "<faults>%s</faults>\n%s</scenario>",
        faults, more);

    trial_write(trial, "s.xml", scenario);
}

/* "value|passed" */
static const char *judge(Trial *trial, const char *faults, const char *more)
{
    write_scenario(trial, faults, more);
    g_assert_cmpint(trial_run(trial, "sim", "s.xml", NULL), <=, 1);
    return trial_rows(trial, "SELECT value, passed FROM expectations "
                             "WHERE run_id = (SELECT max(run_id) FROM runs)");
}

#define OUTPUT "metric='tuples_in' operator='out' min='1/s'"
#define CRASH(at, more) "<crash at='" at "' operator='in' " more "/>"

static void test_output_resumes(void)
{
    g_autoptr(Trial) trial = trial_new();
    const char *expect = "<expect " OUTPUT " after='crash' within='7s'/>";

    g_assert_cmpstr(judge(trial, "", expect), ==, "0.0|1\n");
    g_assert_cmpstr(judge(trial, CRASH("10s", ""), expect), ==, "7.0|1\n");
    /* Each failure starts the clock again, even one that comes before the first is over. */
    g_assert_cmpstr(judge(trial, CRASH("10s", "") CRASH("16s", "") CRASH("60s", ""), expect), ==,
                    "7.0|1\n");
    /* The restart is held until 30 s, by a fault that the expectation does not excuse. */
    g_assert_cmpstr(judge(trial, CRASH("10s", "") "<actions-late at='12s' for='18s'/>", expect), ==,
                    "22.0|0\n");
    trial_assert_says(trial->err, "s.xml:2: expectation failed: tuples_in (seconds taken) is 22");
    g_assert_cmpstr(judge(trial, CRASH("10s", "") "<actions-late at='12s' for='18s'/>",
                          "<expect " OUTPUT " after='fault' within='7s'/>"),
                    ==, "2.0|1\n");
    g_assert_cmpstr(judge(trial, CRASH("10s", "") CRASH("60s", ""),
                          "<expect " OUTPUT " after='pe_failure' within='1s'/>"),
                    ==, "2.0|0\n");
}

/* A dead PE sends no samples, and the burst that follows must not be spread over its silence. */
static void test_silence_is_no_output(void)
{
    g_autoptr(Trial) trial = trial_new();

    g_assert_cmpstr(judge(trial, CRASH("10s", "for='50s'"),
                          "<expect metric='tuples_out' operator='in' min='1/s' within='30s'/>"),
                    ==, "51.0|0\n");
    g_assert_cmpstr(judge(trial, "<metrics-lost at='10s' for='50s'/>", "<expect " OUTPUT "/>"), ==,
                    "0.0|1\n");
}

static void test_replicas_add_up(void)
{
    g_autoptr(Trial) trial = trial_new();

    g_assert_cmpstr(judge(trial, "<load-spike at='20s' for='30s' factor='3'/>",
                          "<expect metric='tuples_in' operator='out' min='9/s' max='31/s'/>"
                          "<expect metric='tuples_in' operator='out' max='20/s' within='1m'/>"
                          "<expect metric='parallelism' min='2' max='2'/>"
                          "<expect metric='backlog' operator='out' max='1'/>"),
                    ==, "0.0|1\n30.0|1\n0.0|1\n|0\n");
}

static void test_a_signal_holds_until_its_next_row(void)
{
    g_autoptr(Trial) trial = trial_new();

    g_assert_cmpstr(judge(trial, "",
                          "<expect max='1' within='15s' signal='VALUES (50, 0), (0, 5), (7, 1), "
                          "(30, 2), (42, NULL), (190, 9)'/>"),
                    ==, "20.0|0\n");
}

static void test_invariants(void)
{
    g_autoptr(Trial) trial = trial_new();
    const char *all = "<expect invariant='pes-recover'/><expect invariant='actions-end'/>"
                      "<expect invariant='tuples-move'/>";
    g_autofree char *careless = g_strconcat(all, "<orchestrator policy='careless.c'/>", NULL);

    trial_write(trial, "careless.c",
                "#include <orca/policy.h>\nORCA_POLICY(.name = \"c\", .start = orca_submit_all);");
    g_assert_cmpstr(judge(trial, CRASH("10s", ""), all), ==, "0.0|1\n0.0|1\n0.0|1\n");
    g_assert_cmpstr(judge(trial, CRASH("10s", ""), careless), ==, "1.0|0\n0.0|1\n0.0|1\n");
    trial_assert_says(trial->err, "pes-recover (PEs left down: A/in[0] is failed)");

    /* It has had no time, or has no host. */
    g_assert_cmpstr(judge(trial, CRASH("190s", ""), careless), ==, "0.0|1\n0.0|1\n0.0|1\n");
    g_assert_cmpstr(judge(trial,
                          "<host-down at='9s' host='h1'/><host-down at='9s' host='h2'/>"
                          "<host-down at='9s' host='h3'/>",
                          all),
                    ==, "0.0|1\n0.0|1\n0.0|1\n");
}

/* Low crashes as it starts, and its restart waits for room that never comes. */
static void test_suspended_job_waits(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_sim(trial,
              "<scenario name='s' duration='200s'><platform pe-start='2s'/><host name='h' "
              "cores='1'/><application name='High' priority='1'><operator name='a' kind='Source' "
              "rate='1/s' cost='700ms'/></application><application name='Low'><operator name='b' "
              "kind='Source' rate='1/s' cost='700ms'/></application><faults><crash at='1s' "
              "operator='b'/></faults><expect invariant='pes-recover'/><expect "
              "invariant='actions-end'/></scenario>",
              NULL);
    g_assert_cmpstr(trial_rows(trial, "SELECT outcome FROM actions WHERE kind = 'restart_pe'"), ==,
                    "pending\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT value FROM expectations"), ==, "0.0\n0.0\n");
}

/* A start that takes the rest of the run, and an operator that takes nothing more. */
static void test_what_is_stuck(void)
{
    g_autoptr(Trial) trial = trial_new();

    write_scenario(trial, CRASH("110s", ""),
                   "<expect invariant='actions-end' within='20s'/><platform pe-start='100s'/>");
    g_assert_cmpint(trial_run(trial, "sim", "s.xml", NULL), ==, 1);
    trial_assert_says(trial->err, "actions-end (actions without an outcome: restart_pe of A/in");

    /* One that is busy all the while is slow, not stuck. */
    write_scenario(trial, "", "<expect invariant='tuples-move'/>");
    trial_ok(trial, "sim", "s.xml", "--set", "out.wait=1h", NULL);
    write_scenario(trial, "", "<expect invariant='tuples-move'/><platform latency='1h'/>");
    g_assert_cmpint(trial_run(trial, "sim", "s.xml", NULL), ==, 1);
    trial_assert_says(trial->err, "tuples-move (stuck operators: A/in[0])");
}

static void test_refusals(void)
{
    static const char *const cases[][2] = {
        {"<expect " OUTPUT " after='crush' within='1s'/>", "did you mean 'crash'"},
        {"<expect " OUTPUT " after='crash'/>", "within"},
        {"<expect metric='backlog'/>", "no bound"},
        {"<expect metric='backlog' summary='cost' max='1'/>", "bounds one thing"},
        {"<expect summary='cost' max='1' within='1s'/>", "`within` goes with"},
        {"<expect signal='SELECT 1' max='1'/>", "select a time and a value"},
        {"<expect invariant='pe-recover'/>", "did you mean 'pes-recover'"},
        {"<expect invariant='pes-recover' max='1'/>", "`max` goes with"},
    };
    g_autoptr(Trial) trial = trial_new();

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *pattern = g_strconcat("s.xml:2: *", cases[i][1], NULL);

        write_scenario(trial, "", cases[i][0]);
        trial_refused(trial, pattern, "sim", "s.xml", NULL);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/conditions/resumes", test_output_resumes);
    g_test_add_func("/conditions/silence", test_silence_is_no_output);
    g_test_add_func("/conditions/replicas", test_replicas_add_up);
    g_test_add_func("/conditions/signal", test_a_signal_holds_until_its_next_row);
    g_test_add_func("/conditions/invariants", test_invariants);
    g_test_add_func("/conditions/suspended-job-waits", test_suspended_job_waits);
    g_test_add_func("/conditions/stuck", test_what_is_stuck);
    g_test_add_func("/conditions/refusals", test_refusals);
    return g_test_run();
}
