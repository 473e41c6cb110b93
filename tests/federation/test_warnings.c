/* What a run bills and warns of when a job's end, its checkpoint or its rows go astray. */
#include "base/quantity.h"
#include "orca/federation/message/message.h"
#include "tests/federation/sites.h"

#define RESUMES "recovery='resume' checkpoint='2s' "
#define OFFLOAD_AT(time) "<rule on='timer' at='" time "'><offload job='J' site='b'/></rule>"

/* Job J of site a has a load of 0.1 cores, and site b charges 1 for a core-second. */
typedef struct {
    const char *link;
    const char *job;
    const char *source;
    const char *work;
    const char *rules;
    const char *rest;
    int start_s;
} Parts;

static const char *or_nothing(const char *text)
{
    return text != NULL ? text : "";
}

static void simulate_parts(Trial *trial, const void *engine, Parts parts)
{
    g_autofree char *body = g_strdup_printf(
        "<platform pe-start='%ds' failure-detection='2s' metric-push='1s'/><link latency='10ms' "
        "%s/>"
        "<site name='a' lease='3s'><application name='J' %s>"
        "<operator name='in' kind='Source' rate='10/s' arrivals='even' %s/>"
        "<operator name='work' kind='Work' input='in' cost='10ms' %s/>"
        "<operator name='out' kind='Sink' input='work'/></application>"
        "<orchestrator><rules>%s</rules></orchestrator></site><site name='b' lease='3s'/>"
        "<cip name='c' grantor='b' grantee='a'>"
        "<allow ask='backup offload' price-per-core-hour='3600'/></cip>%s",
        parts.start_s, or_nothing(parts.link), parts.job, or_nothing(parts.source),
        or_nothing(parts.work), parts.rules != NULL ? parts.rules : OFFLOAD_AT("1h"),
        or_nothing(parts.rest));

    simulate(trial, engine, "40s", body);
}

static const char *warnings_of(Trial *trial, const char *kind)
{
    return trial_rows(trial,
                      "SELECT message FROM warnings WHERE kind = %Q AND run_id = (SELECT "
                      "max(run_id) FROM runs)",
                      kind);
}

/* It works abroad from 2 s to 9.5 s, and the poll of 10.1 s shows that it has finished. */
static void test_finished_job_is_not_billed(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate_parts(trial, engine,
                   (Parts){.job = RESUMES, .source = "count='95'", .rules = OFFLOAD_AT("2s")});
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "federation_cost"), 0.1 * (10.1 - 2), 0.01);
}

/* 1 MB at 10 kB/s takes 100 s. */
static void test_slow_handover(void)
{
    g_autoptr(Trial) trial = trial_new();
    Parts parts = {"bandwidth='80kbit/s'", RESUMES, .work = "state='1MB'",
                   .rules = OFFLOAD_AT("9s")};

    simulate_parts(trial, "flow", parts);
    trial_assert_says(warnings_of(trial, "slow_handover"), "J *site b. A copy takes 100 s");
    parts.link = "bandwidth='8Mbit/s'";
    simulate_parts(trial, "flow", parts);
    g_assert_cmpstr(warnings_of(trial, "slow_handover"), ==, "");
}

static void test_slow_return(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate_parts(trial, "flow",
                   (Parts){"bandwidth='80kbit/s'", RESUMES "backup='lease'", .work = "state='1MB'",
                           .rest = "<faults><site-down site='a' at='10s' for='15s'/></faults>"});
    trial_assert_says(warnings_of(trial, "job_stranded"), "checkpoint that takes about 100 s");
}

static void test_cancel_in_partition(void)
{
    g_autoptr(Trial) trial = trial_new();
    Parts parts = {.job = RESUMES "backup='lease'",
                   .rules = "<rule on='timer' at='11s'><cancel job='J'/></rule>"};

    simulate_parts(trial, "flow", parts);
    g_assert_cmpstr(warnings_of(trial, "cancel_unconfirmed"), ==, "");
    parts.rest = "<faults><partition site='a' at='10.5s'/></faults>";
    simulate_parts(trial, "flow", parts);
    trial_assert_says(warnings_of(trial, "cancel_unconfirmed"),
                      "site a at 11 s, but site b has not");
}

/* The site is back at 25.5 s. Its renewal and its request for the job take three trips of 10 ms. */
static void test_pair_drops_rows(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate_parts(trial, engine,
                   (Parts){.job = "backup='pair'",
                           .rest = "<faults><site-down site='a' at='10s' for='15.5s'/></faults>"});
    trial_assert_says(warnings_of(trial, "output_dropped"), "job J stopped at 25.5 s");
}

static void test_rows_written_at_once(void)
{
    g_autoptr(Trial) trial = trial_new();
    Parts parts = {.job = RESUMES "backup='lease'",
                   .rest = "<faults><site-down site='a' at='11s'/></faults>"
                           "<expect invariant='rows-once'/>"};

    simulate_parts(trial, "tuple", parts);
    g_assert_null(strstr(trial->out, "not judged"));
    g_assert_cmpstr(warnings_of(trial, "duplicates_uncounted"), ==, "");
    parts.job = RESUMES "backup='lease' commit='at-once'";
    simulate_parts(trial, "tuple", parts);
    trial_assert_says(trial->out, "rows-once (*not judged: J)");
    trial_assert_says(warnings_of(trial, "duplicates_uncounted"), "Job J *are written again");
}

/* The new replicas take 1 s to start, and the job is called home after 0.1 s. */
static void test_rescale_as_it_returns(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate_parts(trial, "flow",
                   (Parts){.job = RESUMES,
                           .start_s = 1,
                           .rules =
                               OFFLOAD_AT("5s") "<rule on='timer' at='11s'><rescale "
                                                "operator='work' to='3'/></rule><rule on='timer' "
                                                "at='11100ms'><offload job='J' site='a'/></rule>"});
    trial_assert_says(
        trial_rows(trial, "SELECT outcome, detail FROM actions WHERE kind = 'rescale'"),
        "done|*come back with that many replicas");
}

static void test_pair_with_two_writers(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "s.xml",
                "<scenario duration='9s'><site name='a'><application name='J' backup='pair'>"
                "<operator name='in' kind='Source' rate='1/s'/>"
                "<operator name='out' kind='TcpSink' input='in' connect='localhost:9'/>"
                "</application></site><site name='b'/>" OPEN_CIP "</scenario>");
    trial_ok(trial, "check", "s.xml", NULL);
    trial_assert_says(trial->out,
                      "s.xml:1: both copies of the pair write through the TcpSink 'out'");
}

static void test_no_exchange_rate(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_ok(trial, "sim", trial_source(trial, "tests/federation/cases/currencies.xml"), NULL);
    trial_assert_says(warnings_of(trial, "no_exchange_rate"),
                      "JPY, USD, so there is no federation_cost");
}

/* A backup site's timers repeat at a third of it, which must not be 0. */
static void test_lease_of_a_message(void)
{
    g_autoptr(OrcaNode) renewal = message_new("guard", "name", "J", NULL);

    g_assert_cmpint(message_lease_ns(renewal), ==, NS_PER_S / 10);
    g_assert_cmpint(message_lease_ns(message_put_number(renewal, "lease", 2)), ==, NS_PER_S / 10);
    g_assert_cmpint(message_lease_ns(message_put_number(renewal, "lease", 1e9)), ==, NS_PER_S);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_for_both_engines("finished-job-is-not-billed", test_finished_job_is_not_billed);
    add_for_both_engines("pair-drops-rows", test_pair_drops_rows);
    g_test_add_func("/slow-handover", test_slow_handover);
    g_test_add_func("/slow-return", test_slow_return);
    g_test_add_func("/cancel-in-partition", test_cancel_in_partition);
    g_test_add_func("/rows-written-at-once", test_rows_written_at_once);
    g_test_add_func("/rescale-as-it-returns", test_rescale_as_it_returns);
    g_test_add_func("/pair-with-two-writers", test_pair_with_two_writers);
    g_test_add_func("/no-exchange-rate", test_no_exchange_rate);
    g_test_add_func("/lease-of-a-message", test_lease_of_a_message);
    return g_test_run();
}
