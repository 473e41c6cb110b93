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
    const char *sink;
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
        "<operator name='out' %s input='work'/></application>"
        "<orchestrator><rules>%s</rules></orchestrator></site><site name='b' lease='3s' "
        "operators='Source Work Sink FileSink'/>"
        "<cip name='c' grantor='b' grantee='a'>"
        "<allow ask='backup offload' price-per-core-hour='3600'/></cip>%s",
        parts.start_s, or_nothing(parts.link), parts.job, or_nothing(parts.source),
        or_nothing(parts.work), parts.sink != NULL ? parts.sink : "kind='Sink'",
        parts.rules != NULL ? parts.rules : OFFLOAD_AT("1h"), or_nothing(parts.rest));

    simulate(trial, engine, "40s", body);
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
    trial_assert_says(warnings_of(trial, "slow_handover"),
                      "J *site b, *site a. A copy takes 100 s");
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

/* The witness can still be reached, and does not let the backup take over a job that has ended. */
static void test_cancel_with_witness(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate_parts(trial, engine,
                   (Parts){.job = RESUMES "backup='lease'",
                           .rules = "<rule on='timer' at='11s'><cancel job='J'/></rule>",
                           .rest = "<site name='c' lease='3s' reliability='0.5'/><cip name='d' "
                                   "grantor='c' grantee='a'>"
                                   "<allow ask='backup' price-per-core-hour='3600'/></cip>"
                                   "<faults><partition site='a' from='b' at='10.5s'/></faults>"});
    trial_assert_says(warnings_of(trial, "cancel_unconfirmed"), "but site b has not");
    g_assert_cmpfloat(trial_figure(trial, "takeovers"), ==, 0);
}

/* What the last run wrote: its rows, and how many of them differ. */
typedef struct {
    double all;
    double distinct;
} Rows;

static Rows count_rows(Trial *trial, const char *path)
{
    g_auto(GStrv) lines = g_strsplit(trial_read(trial, path), "\n", -1);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    Rows rows = {0};

    for (char **line = lines; *line != NULL; line++) {
        rows.all += g_ascii_isdigit(**line) ? 1 : 0;
        rows.distinct += g_ascii_isdigit(**line) && g_hash_table_add(seen, *line) ? 1 : 0;
    }
    return rows;
}

/* The file of the tuple engine is the measure for both. */
static Rows simulate_with_file(Trial *trial, const void *engine, Parts parts)
{
    parts.sink = "kind='FileSink' file='out.csv'";
    simulate_parts(trial, "tuple", parts);
    if (!g_str_equal(engine, "tuple"))
        simulate_parts(trial, engine, parts);
    return count_rows(trial, "results.db.runs/1/out.csv");
}

static double tolerance(const void *engine)
{
    return g_str_equal(engine, "flow") ? 2.5 : 0.5;
}

/* The second copy is called back half a second after a checkpoint. */
static void test_pair_drops_rows(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();
    Rows rows = simulate_with_file(
        trial, engine,
        (Parts){.job = "backup='pair'",
                .rest = "<faults><site-down site='a' at='10.05s' for='15.5s'/></faults>"});

    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_missed"), 400 - rows.all,
                                   tolerance(engine));
}

/* One partition of four stalls at the second copy: after it has begun to write, and before. */
static void test_pair_has_a_stalled_partition(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();
    g_autoptr(Trial) earlier = trial_new();
    Parts parts = {.job = "backup='pair'",
                   .source = "partitions='4'",
                   .rest =
                       "<faults><site-down site='a' at='10.05s' for='15.5s'/>"
                       "<stall site='b' operator='in' partition='0' at='15s' for='20s'/></faults>"};
    Rows rows = simulate_with_file(trial, engine, parts);

    /* What came due after its last checkpoint and was still unread counts twice. */
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_lost"), 400 - rows.all,
                                   3 + tolerance(engine));
    g_assert_cmpstr(warnings_of(trial, "pair_behind"), ==, "");

    parts.rest = "<faults><site-down site='a' at='10.05s'/><stall site='b' operator='in' "
                 "partition='0' at='8s'/></faults>";
    simulate_parts(earlier, engine, parts);
    trial_assert_says(warnings_of(earlier, "pair_behind"),
                      "job J@a has taken over, but writes no rows");
}

/* After its own site's outage the backup starts the job afresh at 22 s, and loses a PE before its
 * first checkpoint. It has to go back to 22 s, not to the beginning of the log, and leave the rows
 * of its earlier stay alone. */
static void test_pair_fails_at_once(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();
    Rows rows =
        simulate_with_file(trial, engine,
                           (Parts){.job = "backup='pair'",
                                   .rest = "<faults><site-down site='a' at='10.05s'/><site-down "
                                           "site='b' at='20.05s' for='2s'/>"
                                           "<crash site='b' operator='out' at='22.5s'/></faults>"});

    g_assert_cmpfloat(trial_figure(trial, "pe_failures"), >, 0);
    g_assert_cmpfloat(rows.all, ==, rows.distinct);

    /* The rows of the last second may still wait for a checkpoint. */
    g_assert_cmpfloat(rows.all + trial_figure(trial, "tuples_missed"), >=,
                      400 - 10 - tolerance(engine));

    /* Both copies take what comes in the first 10 s. */
    g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), <=, 400 + 100);
}

/* The second copy fails while the first still writes. It runs again only as it takes over, with a
 * backlog from before the failure. */
static void test_pair_is_behind(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();
    Rows rows =
        simulate_with_file(trial, engine,
                           (Parts){.job = "backup='pair'",
                                   .rest = "<faults><crash site='b' operator='out' "
                                           "at='9.55s'/><site-down site='a' at='10.05s'/></faults>",
                                   .start_s = 1});

    g_assert_cmpfloat(rows.all, ==, rows.distinct);

    /* The rows of the last second may still wait for a checkpoint. */
    g_assert_cmpfloat(400 - rows.all - trial_figure(trial, "tuples_missed"), >=,
                      -tolerance(engine));
    g_assert_cmpfloat(400 - rows.all - trial_figure(trial, "tuples_missed"), <=,
                      10 + tolerance(engine));
}

/* A crash at home and then a takeover each repeat the rows since a checkpoint. */
static void test_rows_written_at_once(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();
    Rows rows =
        simulate_with_file(trial, engine,
                           (Parts){.job = RESUMES "backup='lease' commit='at-once'",
                                   .rest = "<faults><crash operator='out' at='5.55s'/><site-down "
                                           "site='a' at='14.75s'/></faults>"
                                           "<expect invariant='rows-once'/>"});

    trial_assert_says(trial->out, "rows-once (*not judged: J)");
    g_assert_cmpfloat(rows.all - rows.distinct, >, 20);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_duplicated"),
                                   rows.all - rows.distinct, tolerance(engine));
}

/* Each tuple is in the sink for 60 ms, so the crash and the end of the run each meet one. */
static void test_written_is_delivered(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(
        trial, "tuple", "9950ms",
        "<application name='J'><operator name='in' kind='Source' rate='10/s' arrivals='even' "
        "pe='p'/>"
        "<operator name='out' kind='FileSink' input='in' file='out.csv' cost='60ms' "
        "pe='p'/></application>"
        "<platform failure-detection='10ms'/><faults><crash operator='out' at='2030ms'/></faults>");
    g_assert_cmpfloat(count_rows(trial, "results.db.runs/1/out.csv").all, ==, 100);
    g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), ==, 100);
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
    add_for_both_engines("pair-fails-at-once", test_pair_fails_at_once);
    add_for_both_engines("pair-stalled-partition", test_pair_has_a_stalled_partition);
    add_for_both_engines("pair-is-behind", test_pair_is_behind);
    add_for_both_engines("cancel-with-witness", test_cancel_with_witness);
    add_for_both_engines("rows-written-at-once", test_rows_written_at_once);
    g_test_add_func("/written-is-delivered", test_written_is_delivered);
    g_test_add_func("/rescale-as-it-returns", test_rescale_as_it_returns);
    g_test_add_func("/pair-with-two-writers", test_pair_with_two_writers);
    g_test_add_func("/no-exchange-rate", test_no_exchange_rate);
    g_test_add_func("/lease-of-a-message", test_lease_of_a_message);
    return g_test_run();
}
