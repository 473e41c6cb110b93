/* What the views show of a run's records, and what users' SQL may see of them. */
#include <glib/gstdio.h>

#include "analysis/user_query.h"
#include "tests/analysis/recording.h"

static void push(Recording *recording, double time_s, double offered, double backlog)
{
    OrcaSample sample = recording_blank_sample(time_s, 0);
    sample.values[ORCA_TUPLES_OFFERED] = offered;
    sample.values[ORCA_BACKLOG] = backlog;
    recording_sample(recording, "orders", &sample);
}

static void test_roll_up(void)
{
    g_autoptr(Recording) recording = recording_new();
    recording->heading.resolution.given_ns = 30 * NS_PER_S;
    recording_begin(recording);
    push(recording, 10, 100, 4);
    push(recording, 20, 600, 10);
    push(recording, 30, 900, 1);
    push(recording, 40, 1000, NAN);
    recording_end(recording);

    g_assert_cmpstr(trial_rows(recording->trial,
                               "SELECT time_s, name, min, value, max FROM metrics "
                               "ORDER BY time_s, name"),
                    ==,
                    "30.0|backlog|1.0|5.0|10.0\n"
                    "30.0|offered_per_s|10.0|30.0|50.0\n"
                    "30.0|tuples_offered|900.0|900.0|900.0\n"
                    "40.0|offered_per_s|10.0|10.0|10.0\n"
                    "40.0|tuples_offered|1000.0|1000.0|1000.0\n");
}

static void test_own_and_port_metrics(void)
{
    g_autoptr(Recording) recording = recording_new();
    OrcaReading readings[] = {
        {"hits", -1, TRUE, 7}, {"ratio", -1, FALSE, NAN}, {"tuples_in", 1, TRUE, 2}};
    OrcaSample sample = recording_blank_sample(3, 0);
    sample.values[ORCA_TUPLES_IN] = 5;
    sample.readings = readings;
    sample.reading_count = G_N_ELEMENTS(readings);

    recording_begin(recording);
    recording_sample(recording, "it's; DROP", &sample);
    recording_record(recording, 4, (OrcaRecord){ORCA_RECORD_METRIC, .name = "mood", .value = 0.5});
    recording_figure(recording, "latency_mean_s", NAN);
    recording_end(recording);

    Trial *trial = recording->trial;
    g_assert_cmpstr(trial_rows(trial, "SELECT operator, name, value FROM metrics ORDER BY name"),
                    ==, "it's; DROP|hits|7.0\nboss|mood|0.5\nit's; DROP|tuples_in|5.0\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT port, value FROM port_metrics"), ==, "1|2.0\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT * FROM summary"), ==, "");
}

static void test_two_orchestrators(void)
{
    g_autoptr(Recording) recording = recording_new();
    recording_begin(recording);
    recording_record(recording, 0, (OrcaRecord){ORCA_RECORD_EVENT, .seq = 1, .name = "start"});
    recording_record(recording, 1,
                     (OrcaRecord){ORCA_RECORD_EVENT, .orchestrator = "b", 1, .name = "user"});
    recording_record(recording, 1,
                     (OrcaRecord){ORCA_RECORD_ACTION, .orchestrator = "b", 1, 1, "rescale",
                                  .detail = "{\"to\":5}"});
    recording_record(recording, 2, (OrcaRecord){ORCA_RECORD_ACTION, .seq = 1, 1, "submit"});
    recording_record(recording, 3,
                     (OrcaRecord){ORCA_RECORD_OUTCOME, .orchestrator = "b", 1,
                                  .outcome = ORCA_OUTCOME_FAILED, .detail = "{\"m\":1}"});
    recording_end(recording);

    g_assert_cmpstr(
        trial_rows(recording->trial,
                   "SELECT a.seq, a.kind, e.kind, outcome, ended_s, a.detail FROM actions "
                   "AS a JOIN events AS e ON e.seq = cause ORDER BY a.seq"),
        ==, "1|rescale|user|failed|3.0|{\"to\":5,\"m\":1}\n2|submit|start|pending||{}\n");
}

static void test_seed_of_64_bits(void)
{
    g_autoptr(Recording) recording = recording_new();
    recording->setup.seed = UINT64_MAX;
    recording_begin(recording);
    recording_end(recording);
    g_assert_cmpstr(trial_rows(recording->trial, "SELECT seed FROM runs"), ==,
                    "18446744073709551615\n");
}

static void test_digest(void)
{
    g_autoptr(Recording) recording = recording_new();
    for (int change = 0; change < 6; change++) {
        recording_begin(recording);
        push(recording, 3, 1, change == 2 ? 1e-9 : change == 1 ? -0.0 : 0.0);
        recording_record(recording, change == 3,
                         (OrcaRecord){ORCA_RECORD_EVENT, .seq = 1, .name = "user"});
        recording_record(recording, 2,
                         (OrcaRecord){ORCA_RECORD_ACTION, .seq = 1, .name = "cancel",
                                      .subject = change == 4 ? "a" : "b"});
        recording_figure(recording, "rescales", change == 5);
        recording_end(recording);
    }
    g_assert_cmpstr(trial_rows(recording->trial,
                               "SELECT group_concat(run_id) FROM runs GROUP BY digest "
                               "ORDER BY min(run_id)"),
                    ==, "1,2\n3\n4\n5\n6\n");
}

/* Ten operators that grow to 20 replicas each, sampled as a world would for that length. */
static void test_long_and_wide(void)
{
    g_autoptr(Recording) recording = recording_new();
    const int64_t days = 87;
    recording->heading.resolution.duration_ns = days * 86400 * NS_PER_S;
    g_assert_cmpint(resolution_sampling_ns(&recording->heading.resolution, 10), ==, 60 * NS_PER_S);

    recording_begin(recording);
    for (int64_t minute = 30; minute <= days * 1440; minute += 30) {
        for (uint32_t replica = 0; replica < (minute < 1440 ? 10 : 200); replica++) {
            OrcaSample sample = recording_blank_sample((double)minute * 60, replica);
            for (int i = 0; i < ORCA_BUILTIN_COUNT; i++)
                sample.values[i] = (double)minute * G_PI + replica;
            sample.values[ORCA_BACKLOG] = minute == 60030 && replica == 7 ? 1e9 : 0;
            recording_sample(recording, "price", &sample);
        }
    }
    recording_end(recording);
    g_clear_pointer(&recording->store, store_close);

    GStatBuf status;
    g_assert_cmpint(g_stat(trial_path(recording->trial, "results.db"), &status), ==, 0);
    g_assert_cmpint(status.st_size, <, 50 << 20);
    g_assert_cmpfloat(
        trial_number(recording->trial, "SELECT max(max) FROM metrics WHERE name = 'backlog'"), ==,
        1e9);
}

static void test_restless_pes(void)
{
    g_autoptr(Recording) recording = recording_new();
    recording_begin(recording);
    for (int i = 0; i < 200000; i++) {
        const char *state = i == 190000 ? "failed" : i % 2 == 0 ? "starting" : "running";
        recording_record(recording, i * 1e-3,
                         (OrcaRecord){ORCA_RECORD_PE, .name = state, .subject = "a"});
    }
    recording_end(recording);

    g_assert_cmpstr(
        trial_rows(recording->trial, "SELECT time_s, state FROM pes WHERE time_s > 151"), ==,
        "190.0|failed\n190.001|running\n");
    g_assert_cmpstr(trial_rows(recording->trial, "SELECT kind FROM warnings"), ==, "pes_thinned\n");
}

static Recording *two_runs(void)
{
    Recording *recording = recording_new();
    for (int run = 1; run <= 2; run++) {
        recording_begin(recording);
        recording_figure(recording, "rescales", 10 * run);
        recording_record(recording, 0,
                         (OrcaRecord){ORCA_RECORD_HOST, .subject = "h1", .name = "up"});
        recording_record(
            recording, 0,
            (OrcaRecord){ORCA_RECORD_EVENT, .seq = 1, .name = "user", .detail = "{\"a\":[1,2]}"});
        push(recording, 3, run, 0);
        recording_end(recording);
    }
    return recording;
}

static void test_inquiry_sees_one_run(void)
{
    static const struct {
        const char *sql;
        double value;
    } cases[] = {
        {"SELECT sum(value) FROM summary;  -- all", 20},
        {"SELECT count(*) FROM Runs", 1},
        {"SELECT count(*) FROM events", 1},
        {"SELECT count(*) FROM metrics", 3},
        {"SELECT sum(value) FROM metrics WHERE name = 'tuples_offered'", 2},
        {"SELECT sum(until_s - time_s) FROM hosts", 600},
        {"WITH x AS (SELECT detail FROM events) SELECT sum(value) FROM x, json_each(detail, '$.a')",
         3},
    };
    g_autoptr(Recording) recording = two_runs();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        double value = NAN;
        g_assert_true(user_query_check(cases[i].sql, 1, NULL));
        user_query_number(recording->store, 2, cases[i].sql, 10, &value, &error);
        g_assert_no_error(error);
        g_assert_cmpfloat(value, ==, cases[i].value);
    }
}

static void test_inquiry_refusals(void)
{
    static const char *const cases[][2] = {
        {"DELETE FROM stored_summary", "only read"},
        {"DELETE FROM summary", "only read"},
        {"PRAGMA user_version = 7", "only read"},
        {"ATTACH ':memory:' AS other", "only read"},
        {"SELECT count(*) FROM main.summary", "only read"},
        {"SELECT max(value) FROM main.summary", "only read"},
        {"SELECT count(*) FROM stored_runs", "only read"},
        {"SELECT 1; DELETE FROM stored_runs", "more than one statement"},
        {"SELECT 1, 2", "2 columns"},
        {"SELECT value FROM sumary", "did you mean 'summary'"},
        {"SELECT valeu FROM summary", "no such column"},
        {"SELECT value FROM summary WHERE 0", "no row"},
        {"SELECT max(time_s) FROM actions", "NULL"},
        {"SELECT name FROM summary", "not a number"},
        {"SELECT value FROM metrics", "more than one row"},
        {"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n",
         "stopped after"},
    };
    g_autoptr(Recording) recording = two_runs();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        double value = NAN;
        g_test_message("%s", cases[i][0]);
        g_assert_false(user_query_number(recording->store, 2, cases[i][0], 0.05, &value, &error));
        trial_assert_says(error->message, cases[i][1]);
    }
    g_assert_cmpstr(trial_rows(recording->trial, "SELECT count(*) FROM summary"), ==, "2\n");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/store/roll-up", test_roll_up);
    g_test_add_func("/store/own-and-port-metrics", test_own_and_port_metrics);
    g_test_add_func("/store/two-orchestrators", test_two_orchestrators);
    g_test_add_func("/store/seed-of-64-bits", test_seed_of_64_bits);
    g_test_add_func("/store/digest", test_digest);
    g_test_add_func("/store/long-and-wide", test_long_and_wide);
    g_test_add_func("/store/restless-pes", test_restless_pes);
    g_test_add_func("/inquiry/sees-one-run", test_inquiry_sees_one_run);
    g_test_add_func("/inquiry/refusals", test_inquiry_refusals);
    return g_test_run();
}
