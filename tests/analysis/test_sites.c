/* What the views and `compare` show of made-up exchanges between sites. */
#include <sqlite3.h>

#include "analysis/sql.h"
#include "analysis/user_query.h"
#include "tests/analysis/recording.h"

/* The writer asks only whether there is a charter. */
static Recording *federation_new(void)
{
    Recording *recording = recording_new();
    recording->setup.agreements = (struct OrcaAgreements *)recording;
    return recording;
}

static void decide(Recording *recording, double time_s, const char *subject, OrcaOutcome outcome,
                   const char *term)
{
    recording_record(recording, time_s,
                     (OrcaRecord){ORCA_RECORD_DECISION, .site = "a", .peer = "b", .name = "read",
                                  .subject = subject, .outcome = outcome, .detail = term});
}

static void ship(Recording *recording, double time_s, double bytes)
{
    recording_record(recording, time_s,
                     (OrcaRecord){ORCA_RECORD_TRAFFIC, .site = "a", .peer = "b", .name = "stream",
                                  .subject = "radar", .value = bytes, .seq = 4});
}

static void charge(Recording *recording, double time_s, const char *site, const char *payee,
                   uint64_t seq, double amount, const char *currency)
{
    recording_record(recording, time_s,
                     (OrcaRecord){ORCA_RECORD_CHARGE, .site = site, .peer = "c", .host = payee,
                                  .seq = seq, .value = amount, .name = currency,
                                  .subject = "radar"});
}

static void part(Recording *recording, const char *site, const char *name, double value)
{
    recording_record(recording, 600,
                     (OrcaRecord){ORCA_RECORD_FIGURE, .site = site, .name = name, .value = value});
}

static void test_views(void)
{
    g_autoptr(Recording) recording = federation_new();
    Trial *trial = recording->trial;

    recording_begin(recording);
    decide(recording, 1, "radar", ORCA_OUTCOME_DONE, "aid/weather");
    decide(recording, 2, "patients", ORCA_OUTCOME_FAILED, "labels");
    ship(recording, 3, 400);
    recording_record(recording, 4,
                     (OrcaRecord){ORCA_RECORD_FEDERATION, .site = "b", .peer = "a",
                                  .name = "takeover", .subject = "Alerts", .detail = "{}"});
    recording_end(recording);

    g_assert_cmpstr(trial_rows(trial, "SELECT * FROM cip_decisions"), ==,
                    "1|1.0|a|b|read|radar|allowed|aid/weather\n"
                    "1|2.0|a|b|read|patients|refused|labels\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT * FROM wan_traffic"), ==,
                    "1|3.0|a|b|stream|radar|400.0|4\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT * FROM federation"), ==,
                    "1|4.0|b|takeover|Alerts|a|{}\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT name FROM sqlite_master AS m WHERE type = 'view' AND "
                                      "'site' NOT IN (SELECT name FROM pragma_table_info(m.name))"),
                    ==, "");
}

static void test_ledger_and_parts(void)
{
    g_autoptr(Recording) recording = federation_new();
    Trial *trial = recording->trial;
    double owed = NAN;

    recording->setup.warmup_ns = 5 * NS_PER_S;
    recording_begin(recording);
    charge(recording, 1, "a", "a", 1, 100, "usd");
    charge(recording, 10, "a", "a", 2, 3, "usd");
    charge(recording, 11, "bank", "a", 2, 3, "usd");
    charge(recording, 12, "b", "b", 2, 4, "usd");
    charge(recording, 13, "b", "b", 3, 50, "barter");
    part(recording, "a", "wan_bytes", 10);
    part(recording, "b", "wan_bytes", 5);
    part(recording, "a", "takeover_s", 9);
    part(recording, "b", "takeover_s", 7);
    recording_end(recording);

    g_assert_cmpstr(trial_rows(trial, "SELECT site, payer FROM ledger WHERE amount = 3"), ==,
                    "a|c\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT site, currency, amount FROM balances ORDER BY 2, 1"),
                    ==, "b|barter|50.0\nc|barter|-50.0\na|usd|103.0\nb|usd|4.0\nc|usd|-107.0\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT name, value FROM summary ORDER BY name"), ==,
                    "federation_cost|7.0\ntakeover_s|9.0\nwan_bytes|15.0\n");
    g_assert_true(
        user_query_number(recording->store, 1, "SELECT min(amount) FROM balances", 5, &owed, NULL));
    g_assert_cmpfloat(owed, ==, -107);
    g_assert_true(user_query_number(recording->store, 1,
                                    "SELECT count(*) - count(site) FROM summary", 5, &owed, NULL));
    g_assert_cmpfloat(owed, ==, 3);
}

static void test_digest(void)
{
    static const OrcaRecordKind kinds[] = {ORCA_RECORD_DECISION, ORCA_RECORD_TRAFFIC,
                                           ORCA_RECORD_CHARGE, ORCA_RECORD_FEDERATION,
                                           ORCA_RECORD_FIGURE};
    g_autoptr(Recording) recording = federation_new();

    for (size_t i = 0; i < 3 * G_N_ELEMENTS(kinds); i++) {
        recording_begin(recording);
        recording_record(recording, 1,
                         (OrcaRecord){kinds[i / 3], .site = "a", .peer = "b", .host = "a",
                                      .name = i % 3 == 0 ? "one" : "other"});
        recording_end(recording);
    }
    g_assert_cmpfloat(trial_number(recording->trial, "SELECT count(DISTINCT digest) FROM runs"), ==,
                      2 * G_N_ELEMENTS(kinds));
}

static void test_compare(void)
{
    g_autoptr(Recording) recording = federation_new();
    Trial *trial = recording->trial;

    for (int run = 1; run <= 3; run++) {
        (run == 1 ? recording_begin : recording_begin_real)(recording);
        for (int again = 0; again < run; again++)
            decide(recording, run + again, "radar", ORCA_OUTCOME_DONE, "aid/weather");
        decide(recording, 20 - run, "beds", ORCA_OUTCOME_REFUSED,
               run < 3 ? "labels" : "aid/default");
        ship(recording, 30, run == 1 ? 1040 : 1000);
        part(recording, "a", "wan_bytes", run == 1 ? 1040 : 1000);
        recording_end(recording);
    }

    trial_ok(trial, "compare", "results.db", "1", "2", "--tolerance", "5%", NULL);
    trial_assert_says(trial->out, "CIP decisions: the same 2 in run 1 and run 2.");
    trial_assert_says(trial->out, "a *b *stream  1,040  1,000  +4.0%");
    g_assert_cmpint(trial_run(trial, "compare", "results.db", "1", "3", "--tolerance", "3%", NULL),
                    ==, 1);
    trial_assert_says(trial->out, "2 in run 1, 2 in run 3, 1 the same.\nThe first that differs, "
                                  "only in run 3, at 17 s:\n  a refused read of beds by b "
                                  "(aid/default)");
    trial_ok(trial, "compare", "results.db", "--json", NULL);
    g_assert_cmpstr(trial_rows(trial,
                               "SELECT c ->> 'first_cip_difference', c ->> "
                               "'$.wan_traffic[0].reference' = 1000 "
                               "FROM (SELECT %Q -> '$.comparisons[0]' AS c)",
                               trial->out),
                    ==, "|1\n");
}

static void test_older_format(void)
{
    g_autoptr(Trial) trial = trial_new();
    sqlite3 *old = NULL;

    g_assert_cmpint(sqlite3_open(trial_path(trial, "results.db"), &old), ==, SQLITE_OK);
    g_assert_cmpint(sqlite3_exec(old, sql_file("tables.sql"), NULL, NULL, NULL), ==, SQLITE_OK);
    g_assert_cmpint(sqlite3_exec(old,
                                 "PRAGMA application_id = 0x53505948; PRAGMA user_version = 1;"
                                 "CREATE VIEW summary AS SELECT * FROM stored_summary;"
                                 "CREATE VIEW mine AS SELECT value FROM stored_summary;"
                                 "INSERT INTO stored_summary VALUES (9, 'cost', 2)",
                                 NULL, NULL, NULL),
                    ==, SQLITE_OK);
    sqlite3_close(old);

    g_autoptr(Store) store = store_open(trial_path(trial, "results.db"), STORE_CREATE, NULL);
    g_assert_nonnull(store);
    g_assert_cmpstr(trial_rows(trial, "SELECT name, site, mine.value FROM summary, mine"), ==,
                    "cost||2.0\n");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/sites/views", test_views);
    g_test_add_func("/sites/ledger-and-parts", test_ledger_and_parts);
    g_test_add_func("/sites/digest", test_digest);
    g_test_add_func("/sites/compare", test_compare);
    g_test_add_func("/sites/older-format", test_older_format);
    return g_test_run();
}
