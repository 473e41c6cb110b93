/* What the views and `compare` show of made-up dealings between sites. */
#include <sqlite3.h>

#include "analysis/inquiry.h"
#include "analysis/sql.h"
#include "tests/analysis/ledger.h"

/* The writer asks only whether there is a charter. */
static Ledger *federation_new(void)
{
    Ledger *ledger = ledger_new();
    ledger->setup.agreements = (struct OrcaAgreements *)ledger;
    return ledger;
}

static void decide(Ledger *ledger, double time_s, const char *subject, OrcaOutcome outcome,
                   const char *term)
{
    ledger_record(ledger, time_s,
                  (OrcaRecord){ORCA_RECORD_DECISION, .site = "a", .peer = "b", .name = "read",
                               .subject = subject, .outcome = outcome, .detail = term});
}

static void ship(Ledger *ledger, double time_s, double bytes)
{
    ledger_record(ledger, time_s,
                  (OrcaRecord){ORCA_RECORD_TRAFFIC, .site = "a", .peer = "b", .name = "stream",
                               .subject = "radar", .value = bytes, .seq = 4});
}

static void charge(Ledger *ledger, double time_s, const char *site, const char *payee, uint64_t seq,
                   double amount, const char *currency)
{
    ledger_record(ledger, time_s,
                  (OrcaRecord){ORCA_RECORD_CHARGE, .site = site, .peer = "c", .host = payee,
                               .seq = seq, .value = amount, .name = currency, .subject = "radar"});
}

static void part(Ledger *ledger, const char *site, const char *name, double value)
{
    ledger_record(ledger, 600,
                  (OrcaRecord){ORCA_RECORD_FIGURE, .site = site, .name = name, .value = value});
}

static void test_views(void)
{
    g_autoptr(Ledger) ledger = federation_new();
    Trial *trial = ledger->trial;

    ledger_begin(ledger);
    decide(ledger, 1, "radar", ORCA_OUTCOME_DONE, "aid/weather");
    decide(ledger, 2, "patients", ORCA_OUTCOME_FAILED, "labels");
    ship(ledger, 3, 400);
    ledger_record(ledger, 4,
                  (OrcaRecord){ORCA_RECORD_FEDERATION, .site = "b", .peer = "a", .name = "takeover",
                               .subject = "Alerts", .detail = "{}"});
    ledger_end(ledger);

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
    g_autoptr(Ledger) ledger = federation_new();
    Trial *trial = ledger->trial;
    double owed = NAN;

    ledger->setup.warmup_ns = 5 * NS_PER_S;
    ledger_begin(ledger);
    charge(ledger, 1, "a", "a", 1, 100, "usd");
    charge(ledger, 10, "a", "a", 2, 3, "usd");
    charge(ledger, 11, "bank", "a", 2, 3, "usd");
    charge(ledger, 12, "b", "b", 2, 4, "usd");
    charge(ledger, 13, "b", "b", 3, 50, "barter");
    part(ledger, "a", "wan_bytes", 10);
    part(ledger, "b", "wan_bytes", 5);
    part(ledger, "a", "takeover_s", 9);
    part(ledger, "b", "takeover_s", 7);
    ledger_end(ledger);

    g_assert_cmpstr(trial_rows(trial, "SELECT site, payer FROM ledger WHERE amount = 3"), ==,
                    "a|c\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT site, currency, amount FROM balances ORDER BY 2, 1"),
                    ==, "b|barter|50.0\nc|barter|-50.0\na|usd|103.0\nb|usd|4.0\nc|usd|-107.0\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT name, value FROM summary ORDER BY name"), ==,
                    "federation_cost|7.0\ntakeover_s|9.0\nwan_bytes|15.0\n");
    g_assert_true(
        inquiry_ask(ledger->store, 1, "SELECT min(amount) FROM balances", 5, &owed, NULL));
    g_assert_cmpfloat(owed, ==, -107);
    g_assert_true(inquiry_ask(ledger->store, 1, "SELECT count(*) - count(site) FROM summary", 5,
                              &owed, NULL));
    g_assert_cmpfloat(owed, ==, 3);
}

static void test_digest(void)
{
    static const OrcaRecordKind kinds[] = {ORCA_RECORD_DECISION, ORCA_RECORD_TRAFFIC,
                                           ORCA_RECORD_CHARGE, ORCA_RECORD_FEDERATION,
                                           ORCA_RECORD_FIGURE};
    g_autoptr(Ledger) ledger = federation_new();

    for (size_t i = 0; i < 3 * G_N_ELEMENTS(kinds); i++) {
        ledger_begin(ledger);
        ledger_record(ledger, 1,
                      (OrcaRecord){kinds[i / 3], .site = "a", .peer = "b", .host = "a",
                                   .name = i % 3 == 0 ? "one" : "other"});
        ledger_end(ledger);
    }
    g_assert_cmpfloat(trial_number(ledger->trial, "SELECT count(DISTINCT digest) FROM runs"), ==,
                      2 * G_N_ELEMENTS(kinds));
}

static void test_compare(void)
{
    g_autoptr(Ledger) ledger = federation_new();
    Trial *trial = ledger->trial;

    for (int run = 1; run <= 3; run++) {
        (run == 1 ? ledger_begin : ledger_begin_real)(ledger);
        for (int again = 0; again < run; again++)
            decide(ledger, run + again, "radar", ORCA_OUTCOME_DONE, "aid/weather");
        decide(ledger, 20 - run, "beds", ORCA_OUTCOME_REFUSED, run < 3 ? "labels" : "aid/default");
        ship(ledger, 30, run == 1 ? 1040 : 1000);
        part(ledger, "a", "wan_bytes", run == 1 ? 1040 : 1000);
        ledger_end(ledger);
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
