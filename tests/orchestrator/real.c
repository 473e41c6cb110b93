/* Kills, freezes and swaps the policies and controllers of real runs. */
#include "tests/orchestrator/shop.h"
#include "tests/runtime/live.h"

#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>

#define PLATFORM "failure-detection='1500ms' metric-push='200ms'"
#define REAL(more) SHOP("duration='10m'", PLATFORM, more)
#define JOURNAL "results.db.runs/1.journal"
#define PATIENCE_US ((gint64)60 * G_USEC_PER_SEC)

static const char *counting(Trial *trial)
{
    return trial_built(trial, "tests/orchestrator/counting.so");
}

static void await_file(Trial *trial, const char *name, const char *text)
{
    g_autofree char *path = g_strconcat("results.db.runs/1/", name, NULL);
    gint64 deadline_us = g_get_monotonic_time() + PATIENCE_US;

    while (!trial_has(trial, path) || strlen(trial_read(trial, path)) < strlen(text)) {
        g_assert_cmpint(g_get_monotonic_time(), <, deadline_us);
        g_usleep(10000);
    }
    g_assert_cmpstr(trial_read(trial, path), ==, text);
}

static void add(Trial *trial, const char *notes)
{
    trial_ok(trial, "ctl", "event", "add", NULL);
    await_file(trial, "notes", notes);
}

/* Their incarnations and process ids. */
static const char *list_pes(Trial *trial)
{
    live_await(trial, "pes", "A in 0 * running *");
    live_await(trial, "pes", "A work 0 * running *");
    live_await(trial, "pes", "A work 1 * running *");
    live_await(trial, "pes", "A out 0 * running *");
    return trial->out;
}

static void finish(Trial *trial, GSubprocess *run)
{
    if (live_stop(trial, run) != 0)
        g_error("the run exited with %d:\n%s", trial->status, trial->err);
    g_assert_cmpstr(trial_rows(trial, "SELECT run_id, status FROM runs"), ==, "1|complete\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT count(*) FROM actions WHERE kind = 'submit'"), ==,
                    "1\n");
    g_assert_false(trial_has(trial, JOURNAL));
    live_assert_books_balance(trial);
}

static void test_policy(const void *in_python)
{
    Trial *trial = live_trial_new();
    const char *policy =
        in_python ? trial_source(trial, "tests/orchestrator/counting.py") : counting(trial);
    GSubprocess *run =
        live_start(trial, REAL("<orchestrator attempts='2'/>"), "--policy", policy, NULL);
    const char *pes = list_pes(trial);

    add(trial, "1\n");

    /* It dies with an event in hand. */
    int frozen = live_await(trial, "orchestrators", "* running *");
    kill(frozen, SIGSTOP);
    trial_ok(trial, "ctl", "event", "add", NULL);
    kill(frozen, SIGKILL);
    await_file(trial, "notes", "1\n2\n");

    trial_ok(trial, "ctl", "event", "poison", in_python ? "raise" : "kill", NULL);
    add(trial, "1\n2\n3\n");
    g_assert_cmpstr(list_pes(trial), ==, pes);

    finish(trial, run);
    g_assert_cmpstr(warnings_of(trial), ==, "event_set_aside|1\npolicy_crashed|3\n");
    assert_transactions(trial, 3);
    trial_ok(trial, "replay", "results.db", "1", NULL);
    live_trial_finish(trial);
}

static void test_swap(void)
{
    Trial *trial = live_trial_new();
    GSubprocess *run = live_start(trial, REAL(""), "--policy", counting(trial), NULL);
    const char *pes = list_pes(trial);

    add(trial, "1\n");
    trial_write(trial, "broken.py",
                "import spyhop\nclass Broken(spyhop.Policy):\n"
                "    def start(self, orca):\n        raise ValueError('not yet')\n");
    trial_refused(trial, "not yet", "ctl", "swap", "--policy", "broken.py", NULL);
    trial_refused(trial, "did you mean 'step'", "ctl", "swap", "--param", "stop=10", NULL);
    add(trial, "1\n2\n");

    trial_ok(trial, "ctl", "swap", "--param", "step=10", NULL);
    add(trial, "1\n2\n10\n");
    trial_ok(trial, "ctl", "fault", "policy-crash", NULL);
    add(trial, "1\n2\n10\n20\n");
    g_assert_cmpstr(list_pes(trial), ==, pes);

    /* A version that is swapped in for one that has given up hears what that one missed. */
    trial_ok(trial, "ctl", "event", "quit", NULL);
    live_await(trial, "orchestrators", "* ended *");
    trial_ok(trial, "ctl", "fault", "crash", "operator=out", NULL);
    trial_ok(trial, "ctl", "event", "add", NULL);
    trial_ok(trial, "ctl", "swap", "orchestrator", "--policy", "static", NULL);
    live_await(trial, "pes", "A out 0 * running 2 *");

    finish(trial, run);
    g_assert_cmpstr(warnings_of(trial), ==, "policy_failed|1\npolicy_swapped|2\n");
    assert_transactions(trial, 4);
    trial_ok(trial, "replay", "results.db", "1", NULL);
    live_trial_finish(trial);
}

static GSubprocess *resume(Trial *trial, int generation)
{
    GSubprocess *run = trial_start(trial, "run", "--resume", NULL);

    trial_wait_for(trial, "SELECT count(*) FROM warnings WHERE message GLOB '*generation %d,*'",
                   generation);
    return run;
}

static void kill_controller(Trial *trial, GSubprocess *run)
{
    kill(live_pid(run), SIGKILL);
    g_assert_cmpint(trial_finish(trial, run), ==, 128 + SIGKILL);
}

static void test_resume(void)
{
    Trial *trial = live_trial_new();
    GSubprocess *run =
        live_start(trial, REAL(""), "--policy", counting(trial), "--grace", "2m", NULL);
    const char *pes = list_pes(trial);

    add(trial, "1\n");
    trial_wait_for(trial,
                   "SELECT count(*) FROM actions WHERE subject = 'note' AND outcome = 'done'");
    trial_ok(trial, "ctl", "event", "slow", NULL);
    await_file(trial, "slow", "began\n");
    kill_controller(trial, run);
    run = resume(trial, 2);
    await_file(trial, "doubt", "action 3");
    g_assert_cmpstr(list_pes(trial), ==, pes);

    /* A PE dies while nobody is there to hear of it. */
    int target = live_await(trial, "pes", "A work 1 * running 1 *");
    kill_controller(trial, run);
    kill(target, SIGKILL);
    run = resume(trial, 3);
    live_await(trial, "pes", "A work 1 * running 2 *");
    add(trial, "1\n2\n");
    live_await_output(trial);

    finish(trial, run);
    await_file(trial, "slow", "began\n");
    g_assert_cmpstr(warnings_of(trial), ==, "controller_resumed|2\noutcome_unknown|1\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT subject FROM events WHERE kind = 'pe_failure'"), ==,
                    "A/work[1]\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT outcome FROM actions WHERE subject = 'slow'"), ==,
                    "unknown\n");
    trial_refused(trial, "no such run can be resumed", "run", "--resume", NULL);
    live_trial_finish(trial);
}

static gboolean is_locked(Trial *trial, const char *name)
{
    sqlite3 *database = NULL;

    sqlite3_open(trial_path(trial, name), &database);

    int code = sqlite3_exec(database, "BEGIN IMMEDIATE; ROLLBACK", NULL, NULL, NULL);
    sqlite3_close(database);
    return code != SQLITE_OK;
}

static void test_fence(void)
{
    Trial *trial = live_trial_new();
    GSubprocess *old =
        live_start(trial, REAL(""), "--policy", counting(trial), "--grace", "2m", NULL);
    const char *pes = list_pes(trial);

    /* One that is frozen with a lock is killed instead. */
    for (kill(live_pid(old), SIGSTOP);
         g_usleep(50000), is_locked(trial, JOURNAL) || is_locked(trial, "results.db");
         kill(live_pid(old), SIGSTOP)) {
        kill(live_pid(old), SIGCONT);
        g_usleep(10000);
    }

    GSubprocess *run = resume(trial, 2);
    add(trial, "1\n");
    kill(live_pid(old), SIGCONT);
    g_assert_cmpint(trial_finish(trial, old), ==, 3);
    trial_assert_says(trial->err, "generation 1, is fenced");
    add(trial, "1\n2\n");
    g_assert_cmpstr(list_pes(trial), ==, pes);

    finish(trial, run);
    g_assert_cmpfloat(trial_figure(trial, "tuples_lost"), ==, 0);
    live_trial_finish(trial);
}

/* The outage is longer than the lease that a run without a grace period has. */
static void test_faults(void)
{
    Trial *trial = live_trial_new();

    trial_write(
        trial, "scenario.xml",
        SHOP(
            "duration='5s'", PLATFORM,
            "<event name='add' at='0s'/><event name='add' at='2s'/><event name='add' at='4s'/>"
            "<faults><controller-crash at='1500ms' for='2s'/><policy-crash at='500ms'/></faults>"));
    trial_ok(trial, "run", "scenario.xml", "--policy", counting(trial), "--json", NULL);
    g_assert_true(g_str_has_prefix(trial->out, "{"));
    assert_transactions(trial, 3);
    g_assert_cmpfloat(trial_number(trial, "SELECT time_s FROM actions WHERE seq = 3"), >=, 3.5);
    g_assert_cmpstr(warnings_of(trial), ==, "controller_resumed|1\n");
    g_assert_cmpfloat(trial_figure(trial, "pe_failures"), ==, 0);
    g_assert_cmpfloat(trial_figure(trial, "tuples_lost"), ==, 0);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_offered"), 1000, 1);
    live_trial_finish(trial);
}

/* Crashes come while PEs start, retire and hand over their queues. */
static void test_storm(void)
{
    Trial *trial = live_trial_new();

    trial_write(trial, "scenario.xml",
                SHOP("", PLATFORM,
                     "<event name='rescale' value='3' at='300ms'/><event name='rescale' value='1' "
                     "at='900ms'/>"
                     "<event name='rescale' value='4' at='1500ms'/>"
                     "<faults><controller-crash every='310ms' until='2s'/></faults>"));
    trial_ok(trial, "run", "scenario.xml", "--policy", counting(trial), "--set", "in.count=800",
             NULL);
    g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), ==, 800);
    g_assert_cmpfloat(trial_figure(trial, "pe_failures"), ==, 0);
    g_assert_cmpstr(trial_rows(trial, "SELECT detail ->> 'to' FROM actions WHERE kind = 'rescale'"),
                    ==, "3\n1\n4\n");
    trial_assert_says(warnings_of(trial), "controller_resumed|");
    live_trial_finish(trial);
}

static char *hash_of(Trial *trial, const char *name)
{
    g_autofree char *data = NULL;
    gsize size = 0;

    g_assert_true(g_file_get_contents(trial_path(trial, name), &data, &size, NULL));
    return g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)data, size);
}

static void set_format(Trial *trial, const char *sql)
{
    sqlite3 *journal = NULL;

    sqlite3_open(trial_path(trial, JOURNAL), &journal);
    g_assert_cmpint(sqlite3_exec(journal, sql, NULL, NULL, NULL), ==, SQLITE_OK);
    sqlite3_close(journal);
}

static void test_refusals(void)
{
    Trial *trial = live_trial_new();
    GSubprocess *run = live_start(trial, REAL(""), "--grace", "1s", NULL);
    int agent = live_await(trial, "hosts", "h1 up *");

    trial_refused(trial, "longer --grace", "ctl", "fault", "controller-crash", "for=5s", NULL);
    kill_controller(trial, run);
    trial_refused(trial, "keeps the options", "run", "--resume", "--speed", "2", NULL);

    set_format(trial, "PRAGMA user_version = 3");
    g_autofree char *before = hash_of(trial, JOURNAL);
    trial_refused(trial, "its format, 3, is newer", "run", "--resume", "scenario.xml", NULL);
    g_autofree char *after = hash_of(trial, JOURNAL);
    g_assert_cmpstr(after, ==, before);
    set_format(trial, "PRAGMA user_version = 1");
    trial_refused(trial, "its format, 1, is older", "run", "--resume", NULL);
    set_format(trial, "PRAGMA user_version = 2");

    live_await_death(agent);
    trial_refused(trial, "grace period is over", "run", "--resume", "1", NULL);

    /* Format 1, as its first release wrote it. Every later one has to read this far. */
    g_assert_no_errno(remove(trial_path(trial, JOURNAL)));
    remove(trial_path(trial, JOURNAL "-wal"));
    set_format(trial,
               "PRAGMA application_id = 0x5350594a; PRAGMA user_version = 1;"
               "CREATE TABLE heading (settings); CREATE TABLE generations (generation, pid, birth);"
               "INSERT INTO heading VALUES ('[run]\nversion=0.0.1'); INSERT INTO generations "
               "VALUES (1, 0, 0)");
    trial_refused(trial, "Spyhop 0.0.1 began this run", "run", "--resume", NULL);
    trial_write(trial, JOURNAL, "not a database, and long enough to have had the header of one");
    trial_refused(trial, "not a controller's journal", "run", "--resume", NULL);
    live_trial_finish(trial);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/policy/c", NULL, test_policy);
    g_test_add_data_func("/policy/python", "python", test_policy);
    g_test_add_func("/policy/swap", test_swap);
    g_test_add_func("/controller/resume", test_resume);
    g_test_add_func("/controller/fence", test_fence);
    g_test_add_func("/controller/faults", test_faults);
    g_test_add_func("/controller/storm", test_storm);
    g_test_add_func("/controller/refusals", test_refusals);
    return g_test_run();
}
