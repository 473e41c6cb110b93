/* What outlasts a controller: checkpoints on disk, a compacted journal, leases, and sites that
 * come back. bench/recovery/rejoin.py does the same to sites in network namespaces. */
#include "tests/runtime/live.h"

#include <glib/gstdio.h>
#include <signal.h>
#include <sqlite3.h>

/* Each checkpoint has a count for each of some thousand keys. */
#define COUNT(attributes, count)                                                                   \
    "<application name='Job' " attributes ">"                                                      \
    "<operator name='in' kind='Source' rate='1000/s' count='" count "' keys='uniform(3000)' "      \
    "pe='p'/><operator name='sum' kind='Aggregate' input='in' window='1h' idle='0s' pe='p'/>"      \
    "<operator name='totals' kind='FileSink' input='sum' file='totals.csv' pe='p'/>"               \
    "<operator name='out' kind='FileSink' input='in' file='rows.csv' pe='p'/></application>"
#define RESUMES "recovery='resume' checkpoint='200ms'"

static int compare_lines(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* Of a file in those runs, without its headings. */
static char *sorted_rows(Trial *trial, int first_run, int last_run, const char *name)
{
    g_autoptr(GString) all = g_string_new("");

    for (int run = first_run; run <= last_run; run++) {
        g_autofree char *path = g_strdup_printf("results.db.runs/%d/%s", run, name);
        const char *rows = trial_has(trial, path) ? strchr(trial_read(trial, path), '\n') : NULL;

        g_string_append(all, rows ? rows + 1 : "");
    }

    g_auto(GStrv) lines = g_strsplit(all->str, "\n", -1);
    qsort(lines, g_strv_length(lines), sizeof *lines, compare_lines);
    return g_strjoinv("\n", lines);
}

/* Simulates scenario.xml as the run after `last_run`, and compares the files. */
static void assert_rows_once(Trial *trial, int last_run)
{
    trial_ok(trial, "sim", "scenario.xml", NULL);
    for (const char *const *name = (const char *const[]){"rows.csv", "totals.csv", NULL}; *name;
         name++) {
        g_autofree char *found = sorted_rows(trial, 1, last_run, *name);
        g_autofree char *wanted = sorted_rows(trial, last_run + 1, last_run + 1, *name);

        g_assert_cmpuint(strlen(wanted), >, 1000);
        g_assert_cmpuint(strlen(found), ==, strlen(wanted));
        g_assert_true(g_str_equal(found, wanted));
    }
}

/* On a busy machine, fewer have to do, or the job would end first. */
static void await_checkpoints(Trial *trial, int count, double until_s)
{
    trial_wait_for(trial,
                   "SELECT count(*) >= %d OR count(*) >= 3 AND max(time_s) > %f FROM events WHERE "
                   "kind = 'checkpoint'",
                   count, until_s);
}

/* The newest is torn, so the later run takes that one's rows back and writes them itself. */
static void test_later_run(void)
{
    Trial *trial = live_trial_new();
    GSubprocess *run =
        live_start(trial,
                   "<scenario><faults><crash at='0.5s' operator='in'/></faults>"
                   "<platform failure-detection='100ms'/>" COUNT(RESUMES, "6000") "</scenario>",
                   NULL);
    const char *newest = NULL;
    guint files = 0;

    await_checkpoints(trial, 6, 3);
    g_subprocess_send_signal(run, SIGKILL);
    trial_finish(trial, run);
    for (int number = 1; number < 100; number++) {
        g_autofree char *name =
            g_strdup_printf("results.db.runs/1/checkpoints/Job.%d.checkpoint", number);

        files += trial_has(trial, name) ? 1 : 0;
        newest = trial_has(trial, name) ? trial_path(trial, name) : newest;
    }
    g_assert_true(files == 3 || files == 4);
    g_assert_no_errno(truncate(newest, 100));
    trial_refused(trial, "is torn", "run", "scenario.xml", "--from-checkpoint", newest, NULL);
    trial_refused(trial, "no sound checkpoint", "run", "scenario.xml", "--from-checkpoint=.", NULL);
    trial_refused(trial, "give a longer --duration", "run", "scenario.xml", "--duration=0.1s",
                  "--from-checkpoint=results.db.runs/1", NULL);

    trial_ok(trial, "run", "scenario.xml", "--from-checkpoint=results.db.runs/1", "--speed=4",
             NULL);
    trial_assert_says(trial->err, "is torn");
    live_assert_books_balance(trial);
    g_assert_cmpfloat(trial_figure(trial, "pe_failures"), ==, 0);
    g_assert_cmpfloat(trial_figure(trial, "tuples_offered"), <, 5500);
    assert_rows_once(trial, 2);
    trial_refused(trial, "job Job cannot go on from it", "run", "scenario.xml",
                  "--set=in.partitions=3", "--from-checkpoint=results.db.runs/1", NULL);
    live_trial_finish(trial);
}

static double journal_bytes(Trial *trial)
{
    sqlite3 *journal = NULL;
    sqlite3_stmt *query = NULL;

    sqlite3_open(trial_path(trial, "results.db.runs/1.journal"), &journal);
    sqlite3_prepare_v2(journal, "SELECT total(length(commits)) FROM segments", -1, &query, NULL);
    g_assert_cmpint(sqlite3_step(query), ==, SQLITE_ROW);

    double bytes = sqlite3_column_double(query, 0);
    sqlite3_finalize(query);
    sqlite3_close(journal);
    return bytes;
}

/* After the replay the job goes back to a checkpoint, which must be whole. */
static void test_compaction(void)
{
    Trial *trial = live_trial_new();
    GSubprocess *run = live_start(trial, "<scenario>" COUNT(RESUMES, "24000") "</scenario>",
                                  "--grace=1m", "--speed=2", NULL);
    int pe = live_await(trial, "pes", "Job p 0 * running *");

    await_checkpoints(trial, 40, 12);
    g_subprocess_send_signal(run, SIGKILL);
    trial_finish(trial, run);
    g_assert_no_errno(kill(pe, SIGKILL));

    /* Three are kept, and one may be under way. */
    g_assert_cmpfloat(journal_bytes(trial), <,
                      6 * trial_number(trial, "SELECT max(detail ->> 'bytes') FROM events WHERE "
                                              "kind = 'checkpoint'"));
    trial_ok(trial, "run", "--resume", NULL);
    g_assert_cmpfloat(trial_figure(trial, "rollbacks"), ==, 1);
    assert_rows_once(trial, 1);
    live_trial_finish(trial);
}

static int controller_of(Trial *trial, const char *site)
{
    trial_ok(trial, "ctl", "--site", site, "hosts", "--json", NULL);

    g_autofree char *path = g_strdup_printf(
        "/proc/%.0f/stat", trial_number(trial, "SELECT %Q ->> '$.hosts[0].pid'", trial->out));
    g_autofree char *status = NULL;
    g_assert_true(g_file_get_contents(path, &status, NULL, NULL));
    return (int)g_ascii_strtoll(strrchr(status, ')') + strlen(") S "), NULL, 10);
}

#define SITES(home, away)                                                                          \
    "<scenario duration='10m' resolution='1s'><platform failure-detection='2s' metric-push='1s'/>" \
    "<link latency='10ms'/><site name='home' lease='6s'><host name='h'/>" home                     \
    "</site><site name='away' lease='6s' operators='Source Aggregate FileSink Sink'>"              \
    "<host name='a'/>" away "</site>"                                                              \
    "<cip name='open' grantor='*' grantee='*' default='allow'/></scenario>"

static void await_rows(Trial *trial, const char *site, const char *name, double after_s)
{
    trial_wait_for(trial,
                   "SELECT count(*) FROM metrics WHERE site = %Q AND operator = %Q AND name = "
                   "'latency_mean_s' AND time_s > %f",
                   site, name, after_s);
}

/* The lease is 1 real second. The agent goes on for 2, or for the whole grace period. */
static void test_frozen(const void *grace)
{
    Trial *trial = live_trial_new();

    trial_write(trial, "scenario.xml",
                SITES("<application name='Job' backup='lease'>"
                      "<operator name='in' kind='Source' rate='5/s' arrivals='even' pe='p'/>"
                      "<operator name='out' kind='FileSink' input='in' file='rows.csv' pe='p'/>"
                      "</application>",
                      ""));

    GSubprocess *run = trial_start(trial, "run", "scenario.xml", "--speed=6", grace, NULL);
    trial_wait_for(trial, "SELECT count(*) FROM federation WHERE kind = 'guarded'");
    await_rows(trial, "home", "out", 4);

    int controller = controller_of(trial, "home");
    g_assert_no_errno(kill(controller, SIGSTOP));
    trial_wait_for(trial, "SELECT count(*) FROM federation WHERE kind = 'took_over'");

    double took_over_s =
        trial_number(trial, "SELECT max(time_s) FROM federation WHERE kind = 'took_over'");
    await_rows(trial, "away", "out", took_over_s + 3);
    g_assert_no_errno(kill(controller, SIGCONT));
    await_rows(trial, "home", "out", took_over_s + 5);
    trial_ok(trial, "ctl", "--site=home", "stop", NULL);
    g_assert_cmpint(trial_finish(trial, run), ==, 0);

    g_assert_cmpstr(trial_rows(trial,
                               "SELECT m.time_s FROM metrics AS m, pes AS p WHERE m.site = 'home' "
                               "AND m.operator = 'out' AND p.site = 'away' AND p.state = 'running' "
                               "AND m.time_s BETWEEN p.time_s AND p.until_s"),
                    ==, "");

    /* The backup waits a tenth of a lease longer than the PEs. */
    g_assert_cmpfloat(trial_figure(trial, "downtime_s"), >=, 0.6);
    live_assert_books_balance(trial);
    live_trial_finish(trial);
}

/* The bridge goes on after either end's controller is killed, and nothing is recorded twice. */
static void test_resumed_sites(void)
{
    static const char *const victims[] = {"home", "away"};
    Trial *trial = live_trial_new();

    trial_write(trial, "scenario.xml",
                SITES("<source name='radar' type='Radar' class='global' rate='100/s'/>",
                      "<inquiry name='q' type='Radar'/>"));

    GSubprocess *run = trial_start(trial, "run", "scenario.xml", "--speed=2", "--grace=1m", NULL);
    await_rows(trial, "away", "result", 0);
    for (size_t i = 0; i < G_N_ELEMENTS(victims); i++) {
        g_assert_no_errno(kill(controller_of(trial, victims[i]), SIGKILL));
        trial_wait_for(trial,
                       "SELECT count(*) FROM warnings WHERE kind = 'controller_resumed' AND "
                       "site = %Q",
                       victims[i]);
        await_rows(trial, "away", "result",
                   trial_number(trial, "SELECT max(time_s) + 3 FROM warnings"));
    }
    trial_ok(trial, "ctl", "--site=home", "stop", NULL);
    g_assert_cmpint(trial_finish(trial, run), ==, 0);
    live_assert_books_balance(trial);
    g_assert_cmpstr(trial_rows(trial,
                               "SELECT site, count(*) FROM federation WHERE kind = 'planned' "
                               "GROUP BY site, time_s HAVING count(*) > 1"),
                    ==, "");
    g_assert_cmpfloat(trial_figure(trial, "wan_bytes"), ==,
                      trial_number(trial, "SELECT total(bytes) FROM wan_traffic"));
    live_trial_finish(trial);
}

static void test_refused_submission(void)
{
    Trial *trial = live_trial_new();
    GSubprocess *run = live_start(trial, "<scenario>" COUNT("", "1000000") "</scenario>", NULL);

    trial_refused(trial, "", "ctl", "submit", "second", "--policy=ds2", "--param=no-such=1", NULL);
    trial_ok(trial, "ctl", "orchestrators", NULL);
    trial_assert_says(trial->out, "static");
    g_assert_null(strstr(trial->out, "second"));
    g_assert_cmpint(live_stop(trial, run), ==, 0);
    live_trial_finish(trial);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/durable/later-run", test_later_run);
    g_test_add_func("/durable/compaction", test_compaction);
    g_test_add_data_func("/durable/frozen", "--grace=0s", test_frozen);
    g_test_add_data_func("/durable/frozen-with-grace", "--grace=1m", test_frozen);
    g_test_add_func("/durable/resumed-sites", test_resumed_sites);
    g_test_add_func("/durable/refused-submission", test_refused_submission);
    return g_test_run();
}
