/* Aggregate and Trend, held against SQL over the same rows. */
#include <sqlite3.h>

#include "tests/operators/job.h"

#define ROWS 1200

#define TRADES                                                                                     \
    "<operator name='in' kind='Source' trace='trades'/>"                                           \
    "<operator name='slow' kind='Work' input='in' queue='5'/>"
#define TRACE "<trace name='trades' file='trades.csv' values='events'/>"
#define OUT "<operator name='out' kind='FileSink' input='it' file='out.csv' header='no'/>"
#define RESCALES                                                                                   \
    "<orchestrator><rules>"                                                                        \
    "<rule on='timer' at='33s'><rescale operator='it' to='3'/></rule>"                             \
    "<rule on='timer' at='71s'><rescale operator='it' to='2'/></rule>"                             \
    "</rules></orchestrator>"

/* Eight trades a second in five symbols. Prices are far larger than their spread. */
static sqlite3 *make_trades(Trial *trial)
{
    g_autoptr(GString) csv = g_string_new("time,symbol,price\n");
    g_autoptr(GString) sql = g_string_new("CREATE TABLE t (time, symbol, cents);");
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    sqlite3 *db = NULL;

    for (int i = 0; i < ROWS; i++) {
        char symbol = (char)g_rand_int_range(random, 'A', 'F');
        int cents = g_rand_int_range(random, 0, 100);

        g_string_append_printf(csv, "%.3f,%c,1000000.%02d\n", i / 8.0, symbol, cents);
        g_string_append_printf(sql, "INSERT INTO t VALUES (%.3f, '%c', %d);", i / 8.0, symbol,
                               cents);
    }
    trial_write(trial, "trades.csv", csv->str);
    sqlite3_open(":memory:", &db);
    g_assert_cmpint(sqlite3_exec(db, sql->str, NULL, NULL, NULL), ==, SQLITE_OK);
    return db;
}

/* Loads the newest run's output as the table `got`. */
static void load_output(Trial *trial, sqlite3 *db, const char *columns)
{
    g_autoptr(GString) rows = g_string_new(job_output(trial, "out.csv"));

    g_string_truncate(rows, rows->len - 1);
    g_string_replace(rows, ",", "','", 0);
    g_string_replace(rows, "\n", "'),('", 0);

    g_autofree char *sql = g_strdup_printf(
        "DROP TABLE IF EXISTS got; CREATE TABLE got (%s); INSERT INTO got VALUES ('%s')", columns,
        rows->str);

    g_assert_cmpint(sqlite3_exec(db, sql, NULL, NULL, NULL), ==, SQLITE_OK);
}

static int ask(sqlite3 *db, const char *sql)
{
    sqlite3_stmt *statement = NULL;

    g_assert_cmpint(sqlite3_prepare_v2(db, sql, -1, &statement, NULL), ==, SQLITE_OK);
    g_assert_cmpint(sqlite3_step(statement), ==, SQLITE_ROW);

    int answer = sqlite3_column_int(statement, 0);

    sqlite3_finalize(statement);
    return answer;
}

static void load_windows(Trial *trial, sqlite3 *db)
{
    load_output(trial, db,
                "start REAL, stop REAL, n INT, total REAL, low REAL, high REAL, mean REAL, "
                "deviation REAL, late INT, symbol TEXT");
}

/* Every result is that of its window, and every trade is in `span` of them. */
static void check_windows(Trial *trial, sqlite3 *db, int span)
{
    load_windows(trial, db);
    g_assert_cmpint(ask(db, "SELECT sum(n) FROM got"), ==, (gint64)ROWS * span);
    g_assert_cmpint(ask(db,
                        "SELECT count(*) FROM got WHERE NOT (SELECT count(*) = n AND NOT late"
                        " AND abs(total - 1e6 * n - sum(cents) / 100.0) < 1e-5"
                        " AND abs(low - 1e6 - min(cents) / 100.0) < 1e-8"
                        " AND abs(high - 1e6 - max(cents) / 100.0) < 1e-8"
                        " AND abs(mean - 1e6 - avg(cents) / 100) < 1e-8"
                        " AND abs(deviation * deviation * 1e4 - avg(cents * cents)"
                        "         + avg(cents) * avg(cents)) < 1e-4"
                        " FROM t WHERE t.symbol = got.symbol AND time >= start AND time < stop)"),
                    ==, 0);
}

#define AGGREGATE                                                                                  \
    TRADES "<operator name='it' kind='Aggregate' input='slow' key='symbol' label='symbol' "        \
           "field='price' window='12s' idle='2s'/>" OUT

static void test_aggregate(void)
{
    g_autoptr(Trial) trial = trial_new();
    sqlite3 *db = make_trades(trial);

    job_sim(trial, "20m", AGGREGATE, TRACE);
    check_windows(trial, db, 1);

    trial_ok(trial, "sim", "scenario.xml", "--set", "it.slide=3s", NULL);
    check_windows(trial, db, 4);

    job_write(trial, "20m", AGGREGATE, TRACE RESCALES);
    trial_ok(trial, "sim", "scenario.xml", "--set", "it.slide=3s", NULL);
    g_assert_cmpfloat(trial_figure(trial, "rescales"), ==, 2);
    check_windows(trial, db, 4);
    sqlite3_close(db);
}

/* Minutes of backlog, and a sink that blocks it for far longer than `idle`, change nothing. */
static void test_aggregate_under_backlog(void)
{
    g_autoptr(Trial) trial = trial_new();
    sqlite3 *db = make_trades(trial);

    job_write(trial, "30m", AGGREGATE, TRACE);
    trial_ok(trial, "sim", "scenario.xml", "--set", "slow.cost=500ms", NULL);
    check_windows(trial, db, 1);

    trial_ok(trial, "sim", "scenario.xml", "--set", "out.cost=20s", "--set", "out.queue=1", "--set",
             "it.queue=5", NULL);
    g_assert_cmpfloat(job_metric(trial, "it", "blocked_s"), >, 100);
    check_windows(trial, db, 1);
    sqlite3_close(db);
}

static void test_late_tuples_count(void)
{
    g_autoptr(Trial) trial = trial_new();
    sqlite3 *db = make_trades(trial);

    job_write(trial, "30m", AGGREGATE, TRACE);
    trial_ok(trial, "sim", "scenario.xml", "--set", "slow.parallelism=4", "--set",
             "slow.wait=exponential(1s)", "--set", "it.slide=6s", NULL);
    load_windows(trial, db);
    g_assert_cmpint(ask(db, "SELECT sum(late) FROM got"), >, 0);
    g_assert_cmpint(ask(db, "SELECT sum(n) FROM got"), ==, (gint64)ROWS * 2);
    g_assert_cmpint(ask(db, "SELECT count(*) FROM (SELECT 1 FROM got GROUP BY start, symbol HAVING"
                            " sum(n) != (SELECT count(*) FROM t WHERE t.symbol = got.symbol"
                            "            AND time >= start AND time < stop))"),
                    ==, 0);
    sqlite3_close(db);
}

/* The second source never ends and never sends, so only the clock can close the window. */
static void test_idle_window(void)
{
    g_autoptr(Trial) trial = trial_new();

    job_sim(trial, "3m",
            "<operator name='few' kind='Source' rate='1/s' arrivals='even' count='5'/>"
            "<operator name='none' kind='Source' rate='0'/>"
            "<operator name='it' kind='Aggregate' input='few none' window='1m' by='all'/>" OUT,
            "");
    g_assert_cmpstr(job_output(trial, "out.csv"), ==, "0,60,5,,,,,,0,\n");
    g_assert_cmpfloat(trial_number(trial, "SELECT min(time_s) FROM metrics "
                                          "WHERE name = 'results' AND value > 0"),
                      >=, 60);
}

static void test_trend(void)
{
    g_autoptr(Trial) trial = trial_new();
    sqlite3 *db = make_trades(trial);

    job_sim(trial, "5m",
            TRADES "<operator name='it' kind='Trend' input='slow' key='symbol' window='20s'/>" OUT,
            TRACE RESCALES);
    load_output(trial, db,
                "job, symbol, n INT, low REAL, high REAL, mean REAL, lower REAL, upper REAL");
    g_assert_cmpint(
        ask(db,
            "WITH wanted AS (SELECT symbol, count(*) OVER w n, min(cents) OVER w low,"
            "  max(cents) OVER w high, avg(cents) OVER w mean, avg(cents * cents) OVER w square,"
            "  row_number() OVER w nth FROM t"
            "  WINDOW w AS (PARTITION BY symbol ORDER BY time RANGE 19.99 PRECEDING)),"
            " g AS (SELECT *, row_number() OVER (PARTITION BY symbol ORDER BY rowid) nth FROM got)"
            "SELECT count(*) FROM wanted w JOIN g USING (symbol, nth, n)"
            " WHERE abs(g.low - 1e6 - w.low / 100.0) < 1e-8"
            " AND abs(g.high - 1e6 - w.high / 100.0) < 1e-8"
            " AND abs(g.mean - 1e6 - w.mean / 100) < 1e-8"
            " AND abs(upper + lower - 2 * g.mean) < 1e-8"
            " AND abs((upper - lower) * (upper - lower) * 1e4 / 16"
            "         - square + w.mean * w.mean) < 1e-4"),
        ==, ROWS);
    sqlite3_close(db);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/windows/aggregate", test_aggregate);
    g_test_add_func("/windows/aggregate-under-backlog", test_aggregate_under_backlog);
    g_test_add_func("/windows/late-tuples-count", test_late_tuples_count);
    g_test_add_func("/windows/idle", test_idle_window);
    g_test_add_func("/windows/trend", test_trend);
    return g_test_run();
}
