/* `sim` and `rerun` from end to end: what they print, store and refuse. */
#include <sqlite3.h>

#include "tests/support/trial.h"

#define SHOP                                                                                       \
    "<hosts name='h' count='2' cores='4'/>\n"                                                      \
    "<application name='Shop'>\n"                                                                  \
    "  <operator name='orders' kind='Source' rate='100/s' arrivals='even'/>\n"                     \
    "  <operator name='price' kind='Work' input='orders' cost='exponential(2ms)'/>\n"              \
    "  <operator name='out' kind='Sink' input='price'/>\n"                                         \
    "</application>\n"

/* What is added begins on line 8. */
#define SCENARIO(more) "<scenario name='shop' duration='1m'>\n" SHOP more "</scenario>\n"

#define TRACED                                                                                     \
    "<scenario name='traced'><hosts name='h' count='1' cores='4'/>"                                \
    "<trace name='load' file='load.csv' values='count'/><application name='Shop'>"                 \
    "<operator name='orders' kind='Source' trace='load'/>"                                         \
    "<operator name='out' kind='Sink' input='orders'/></application></scenario>"

static void test_summary(void)
{
    g_autoptr(Trial) trial = trial_new();
    trial_sim(trial, SCENARIO(""), NULL);

    trial_assert_says(trial->out, "shop under static*tuples_offered * 6,000 *Left ideal*latency");
    g_assert_null(strchr(trial->out, '\033'));
    g_assert_cmpstr(trial->err, ==, "");
    g_assert_cmpstr(trial_rows(trial, "SELECT run_id, scenario, world, policy, status, duration_s, "
                                      "length(digest), folder FROM runs"),
                    ==, "1|shop|tuple|static|complete|60.0|64|\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT from_operator, to_operator FROM edges ORDER BY 1"),
                    ==, "orders|price\nprice|out\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT DISTINCT role FROM inputs ORDER BY 1"), ==,
                    "operators\npolicy\nprogram\nscenario\n");
    g_assert_false(trial_has(trial, "results.db.runs"));
    g_assert_false(trial_has(trial, "results.db-wal"));
}

static void test_json_and_options(void)
{
    g_autoptr(Trial) trial = trial_new();
    trial_sim(trial, SCENARIO(""), "--json", "--policy", "ds2", "--param", "target=0.5", "--seed",
              "18446744073709551615", "--duration", "2m", "--set", "orders.rate=10/s",
              "--resolution", "1m", "--label", "größe", NULL);

    g_assert_cmpstr(trial_rows(trial,
                               "SELECT j ->> 'run_id', j ->> 'digest' = digest, seed, label, "
                               "j ->> '$.summary.tuples_offered' FROM runs, (SELECT %Q AS j)",
                               trial->out),
                    ==, "1|1|18446744073709551615|größe|1200\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT name, value FROM params WHERE given"), ==,
                    "target|0.5\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT DISTINCT time_s FROM metrics WHERE time_s > 0"), ==,
                    "60.0\n120.0\n");
    trial_ok(trial, "rerun", "results.db", "1", NULL);
}

static void test_expectations(void)
{
    g_autoptr(Trial) trial = trial_new();
    const char *met = SCENARIO("<expect summary='tuples_offered' min='6000' max='6000'/>"
                               "<expect sql='SELECT count(*) FROM actions' min='1' max='1'/>");
    trial_sim(trial, met, NULL);
    trial_sim(trial, met, NULL);

    trial_write(trial, "unmet.xml",
                SCENARIO("<expect summary='tuples_offered' max='5999'/>\n"
                         "<expect sql='SELECT max(time_s) FROM faults' min='0'/>\n"));
    g_assert_cmpint(trial_run(trial, "sim", "unmet.xml", NULL), ==, 1);
    trial_assert_says(trial->err, "unmet.xml:8: *is 6000; expected at most 5999\n"
                                  "*unmet.xml:9: *has no value");
    g_assert_cmpstr(trial_rows(trial, "SELECT status, sum(passed) FROM runs JOIN expectations "
                                      "USING (run_id) GROUP BY run_id"),
                    ==, "complete|2\ncomplete|2\ncomplete|0\n");
}

static void test_bad_input_writes_nothing(void)
{
    static const char *const cases[][3] = {
        {SCENARIO("<expect summary='latency_p99' max='1'/>"), NULL, "s.xml:8: *'latency_p99_s'"},
        {SCENARIO("<expect sql='DROP VIEW runs' max='1'/>"), NULL, "s.xml:8: *only read"},
        {SCENARIO("<expect sql='SELECT x FROM runs' max='1'/>"), NULL, "s.xml:8: *no such column"},
        {SCENARIO("<orchestrator policy='ds3'/>"), NULL, "s.xml:8: *'ds2'"},
        {SCENARIO("<orchestrator policy='ds2'/>"), "--param=target=7", "target"},
        {SCENARIO("<application name='B'><operator name='s' kind='Source' rate='1/s' "
                  "parallelism='3' isolate='true'/></application>"),
         NULL, "s.xml:8: "},
        {SCENARIO("<application name='B'><operator name='s' kind='Source' rate='1/s'/>\n"
                  "<operator name='f' kind='Filter' input='s' condition='a =='/></application>"),
         NULL, "s.xml:9: "},
        {SCENARIO(""), "--engine=tupel", "did you mean 'tuple'"},
        {SCENARIO(""), "--polcy=ds2", "did you mean '--policy'"},
        {SCENARIO(""), "--seed=-1", "seed"},
        {SCENARIO(""), "--output=absent/results.db", "absent/results.db: *folder"},
        {SCENARIO(""), "extra.xml", "too many arguments"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Trial) trial = trial_new();
        trial_write(trial, "s.xml", cases[i][0]);
        trial_refused(trial, cases[i][2], "sim", "s.xml", cases[i][1], NULL);
        g_assert_cmpstr(trial->out, ==, "");
        g_assert_false(trial_has(trial, "results.db"));
    }
}

static void alter(Trial *trial, const char *name, const char *sql)
{
    sqlite3 *database = NULL;
    g_assert_cmpint(sqlite3_open(trial_path(trial, name), &database), ==, SQLITE_OK);
    g_assert_cmpint(sqlite3_exec(database, sql, NULL, NULL, NULL), ==, SQLITE_OK);
    sqlite3_close(database);
}

static GBytes *bytes_of(Trial *trial, const char *name)
{
    g_autoptr(GFile) file = g_file_new_for_path(trial_path(trial, name));
    return g_file_load_bytes(file, NULL, NULL, NULL);
}

static void test_foreign_outputs_are_untouched(void)
{
    static const char *const cases[][2] = {
        {"scenario.xml", "not a Spyhop"},
        {"tiny", "not a Spyhop"},
        {"other.db", "not a Spyhop"},
        {"results.db", "newer"},
    };
    g_autoptr(Trial) trial = trial_new();
    trial_sim(trial, SCENARIO(""), NULL);
    trial_write(trial, "tiny", "x");
    alter(trial, "other.db", "CREATE TABLE runs (id)");
    alter(trial, "results.db", "PRAGMA user_version = 1000");

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GBytes) before = bytes_of(trial, cases[i][0]);
        trial_refused(trial, cases[i][1], "sim", "scenario.xml", "-o", cases[i][0], NULL);
        trial_refused(trial, cases[i][1], "compare", cases[i][0], NULL);
        g_autoptr(GBytes) after = bytes_of(trial, cases[i][0]);
        g_assert_true(g_bytes_equal(before, after));
    }
}

static void test_rerun(void)
{
    g_autoptr(Trial) trial = trial_new();
    trial_write(trial, "load.csv", "0,100\n120,300\n60,200\n");
    trial_sim(trial, TRACED, NULL);
    trial_assert_says(trial->out, "Warning: *sorted");

    trial_write(trial, "scenario.xml", "no longer needed");
    trial_ok(trial, "rerun", "results.db", "last", NULL);
    trial_assert_says(trial->out, "repeats exactly");

    trial_write(trial, "load.csv", "0,100\n60,200\n120,301\n");
    g_assert_cmpint(trial_run(trial, "rerun", "results.db", "1", NULL), ==, 1);
    trial_assert_says(trial->out, "tuples_offered * 600 * 601*Changed since: trace *load.csv");
    g_assert_cmpfloat(trial_number(trial, "SELECT count(*) FROM runs"), ==, 1);
}

static void test_help(void)
{
    g_autoptr(Trial) trial = trial_new();
    trial_ok(trial, "--help", NULL);
    trial_assert_says(trial->out, "  sim *  compare ");
    trial_ok(trial, "help", "sim", NULL);
    trial_assert_says(trial->out, "spyhop sim*--policy*Example");
    trial_ok(trial, "--version", NULL);
    g_assert_cmpstr(trial->out, ==, "spyhop " SPYHOP_VERSION "\n");
    trial_refused(trial, "did you mean 'compare'", "compar", NULL);
    trial_refused(trial, "Usage", NULL);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/sim/summary", test_summary);
    g_test_add_func("/sim/json-and-options", test_json_and_options);
    g_test_add_func("/sim/expectations", test_expectations);
    g_test_add_func("/sim/bad-input-writes-nothing", test_bad_input_writes_nothing);
    g_test_add_func("/sim/foreign-outputs-are-untouched", test_foreign_outputs_are_untouched);
    g_test_add_func("/sim/rerun", test_rerun);
    g_test_add_func("/sim/help", test_help);
    return g_test_run();
}
