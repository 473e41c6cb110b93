/* The bad replies that a real Flink will not give on demand, from fake_flink.py. */
#include <signal.h>

#include "tests/support/trial.h"

#define SECRET "hunter2-c0ffee"
#define SCENARIO                                                                                   \
    "<scenario duration='1h'><platform metric-push='200ms'/><orchestrator poll='200ms'/>"          \
    "<command name='page' run='touch paged'/></scenario>"

typedef struct {
    Trial *trial;
    GSubprocess *server;
    char *address;
    char *url;
} Fixture;

static void set_up(Fixture *fixture, const void *scheme)
{
    Trial *trial = fixture->trial = trial_new();
    g_autoptr(GSubprocessLauncher) launcher =
        g_subprocess_launcher_new(G_SUBPROCESS_FLAGS_STDIN_PIPE | G_SUBPROCESS_FLAGS_STDOUT_PIPE |
                                  G_SUBPROCESS_FLAGS_STDERR_SILENCE);
    gboolean tls = g_str_equal(scheme, "https");

    /* An earlier test's budget would count if its server had the same port. */
    trial->environment =
        g_environ_setenv(trial->environment, "XDG_STATE_HOME", trial_path(trial, "state"), TRUE);
    trial->environment = g_environ_setenv(trial->environment, "no_proxy", "127.0.0.1", TRUE);
    trial_write(trial, "mode", "");
    trial_write(trial, "watch.xml", SCENARIO);
    g_subprocess_launcher_set_cwd(launcher, trial->folder);
    if (tls) {
        g_autoptr(GSubprocess) openssl = g_subprocess_launcher_spawn(
            launcher, NULL, "openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj",
            "/CN=fake", "-addext", "subjectAltName=IP:127.0.0.1", "-out", "server.pem", "-keyout",
            "server.key", NULL);
        g_assert_true(openssl != NULL && g_subprocess_wait_check(openssl, NULL, NULL));
    }

    fixture->server = g_subprocess_launcher_spawn(launcher, NULL, "python3",
                                                  trial_source(trial, "tests/flink/fake_flink.py"),
                                                  tls ? "tls" : NULL, NULL);
    g_autoptr(GDataInputStream) output =
        g_data_input_stream_new(g_subprocess_get_stdout_pipe(fixture->server));
    g_autofree char *port = g_data_input_stream_read_line(output, NULL, NULL, NULL);
    g_assert_nonnull(port);
    fixture->address = g_strconcat("127.0.0.1:", port, NULL);
    fixture->url = g_strconcat(scheme, "://", fixture->address, NULL);
}

static void tear_down(Fixture *fixture, G_GNUC_UNUSED const void *scheme)
{
    g_subprocess_force_exit(fixture->server);
    g_subprocess_wait(fixture->server, NULL, NULL);
    g_object_unref(fixture->server);
    g_free(fixture->address);
    g_free(fixture->url);
    trial_free(fixture->trial);
}

#define ATTACH(fixture)                                                                            \
    "run", "watch.xml", "--on", "flink", "--url", (fixture)->url, "--job", "Orders", "--policy",   \
        trial_built((fixture)->trial, "tests/flink/probe.so")

static void interrupt(Trial *trial, GSubprocess *run)
{
    g_subprocess_send_signal(run, SIGINT);
    g_assert_cmpint(trial_finish(trial, run), ==, 3);
    trial_assert_says(trial->err, "was interrupted");
}

/* Waits until the policy has published something, later than the last such time. */
static void await_published(Trial *trial, double *since_s, const char *condition)
{
    const char *query = "SELECT max(time_s) FROM metrics WHERE time_s > %f AND %s";

    trial_wait_for(trial, query, *since_s, condition);
    *since_s = trial_number(trial, query, *since_s, condition);
}

static void test_outages(Fixture *fixture, G_GNUC_UNUSED const void *scheme)
{
    static const char *const modes[] = {"503", "hang", "drop", "404", "html", "stale"};
    Trial *trial = fixture->trial;
    GSubprocess *run = trial_start(trial, ATTACH(fixture), NULL);
    double since_s = 0;

    await_published(trial, &since_s, "name = 'demand Sink_out'");
    for (size_t i = 0; i < G_N_ELEMENTS(modes); i++) {
        trial_write(trial, "mode", modes[i]);
        await_published(trial, &since_s, "name = 'missing' AND value = 1");
        trial_write(trial, "mode", "");
        await_published(trial, &since_s, "name = 'demand Sink_out'");
    }
    interrupt(trial, run);

    /* No outage shows as a zero or a spike: 100/s are read, and 20/s more are left waiting. */
    g_assert_cmpfloat_with_epsilon(
        trial_number(trial, "SELECT avg(value) FROM metrics WHERE name = 'demand Sink_out'"), 120,
        6);
    g_assert_cmpfloat(
        trial_number(trial, "SELECT min(min) FROM metrics WHERE name LIKE 'demand%%'"), >, 80);
    g_assert_cmpfloat(
        trial_number(trial, "SELECT max(max) FROM metrics WHERE name LIKE 'demand%%'"), <, 180);
    g_assert_cmpfloat_with_epsilon(
        trial_number(trial, "SELECT avg(value) FROM metrics WHERE name = 'busy Sink_out'"), 0.5,
        0.03);

    /* The hour before the attachment is not counted. */
    g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), <=,
                      100 * trial_number(trial, "SELECT duration_s + 1 FROM runs"));
    trial_assert_says(trial_rows(trial, "SELECT message FROM warnings"),
                      "HTTP 503*leader election");
    trial_ok(trial, "replay", "results.db", "last", NULL);

    trial_refused(trial, "is of Flink*`spyhop twin`", "calibrate", "results.db", "1", NULL);
    trial_ok(trial, "twin", "results.db", "--restart", "2s", NULL);
    trial_assert_says(trial_read(trial, "twin.xml"), "recovery=\"resume\" checkpoint=\"1m\"");
    trial_ok(trial, "sim", "twin.xml", NULL);

    /* The first backlog comes during the warm-up. */
    g_assert_cmpfloat_with_epsilon(
        trial_number(trial,
                     "SELECT (max(value) - min(value)) / (max(time_s) - min(time_s)) FROM metrics "
                     "WHERE run_id = 2 AND name = 'tuples_offered' AND time_s >= 2"),
        120, 6);
}

/* In 3 s there are at most 5 readings, and nothing else may ask about a job that does not change.
 */
static void test_few_requests(Fixture *fixture, G_GNUC_UNUSED const void *scheme)
{
    Trial *trial = fixture->trial;

    trial_ok(trial, ATTACH(fixture), "--duration", "3s", "--set", "platform.metric-push=1s", NULL);

    g_auto(GStrv) parts = g_strsplit(trial_read(trial, "requests"), "/vertices/cccc", -1);
    g_assert_cmpuint(g_strv_length(parts) - 1, <=, 5);
    trial_assert_says(trial_read(trial, "requests"), "/vertices/cccc");
    g_assert_null(strstr(trial_read(trial, "requests"), "\nP"));
}

static void test_giving_up(Fixture *fixture, G_GNUC_UNUSED const void *scheme)
{
    Trial *trial = fixture->trial;
    GSubprocess *run = trial_start(trial, ATTACH(fixture), "--wait", "3s", NULL);

    trial_wait_for(trial, "SELECT count(*) FROM metrics WHERE name = 'tuples_in'");
    trial_write(trial, "requests", "");
    trial_write(trial, "mode", "503");
    g_assert_cmpint(trial_finish(trial, run), ==, 3);
    trial_assert_says(trial->err, "no good answer*--wait");

    /* Waits of 0.25, 0.5, 1 and 2 s pass the 3 s. Without back-off there would be 60 calls. */
    g_auto(GStrv) requests = g_strsplit(trial_read(trial, "requests"), "\n", -1);
    g_assert_cmpuint(g_strv_length(requests), <, 25);
}

static void test_failed_job(Fixture *fixture, G_GNUC_UNUSED const void *scheme)
{
    Trial *trial = fixture->trial;
    GSubprocess *run = trial_start(trial, ATTACH(fixture), NULL);

    trial_wait_for(trial, "SELECT count(*) FROM metrics WHERE name = 'tuples_in'");
    trial_write(trial, "mode", "failed");
    g_assert_cmpint(trial_finish(trial, run), ==, 3);
    trial_assert_says(trial->err, "is FAILED");
}

/* It has three attempts, as in every real world. Then that event is set aside. */
static void test_policy_that_throws(Fixture *fixture, G_GNUC_UNUSED const void *scheme)
{
    Trial *trial = fixture->trial;
    GSubprocess *run = trial_start(trial, ATTACH(fixture), "--policy",
                                   trial_source(trial, "tests/flink/throws.py"), NULL);

    trial_wait_for(trial, "SELECT count(*) FROM metrics WHERE name = 'missed' AND min > 0");
    interrupt(trial, run);
    g_assert_cmpstr(trial_rows(trial, "SELECT kind, count(*) FROM warnings WHERE kind NOT LIKE "
                                      "'flink%%' GROUP BY kind ORDER BY kind"),
                    ==, "event_set_aside|1\npolicy_crashed|3\n");

    /* Its state outlived the crashes, and it took up the job only once. */
    g_assert_cmpfloat(trial_number(trial, "SELECT max(max) FROM metrics WHERE name = 'missed'"), ==,
                      1);
    g_assert_cmpstr(trial_rows(trial, "SELECT kind, outcome FROM actions"), ==, "submit|done\n");
    trial_ok(trial, "replay", "results.db", "last", NULL);
}

static void test_refusals(Fixture *fixture, G_GNUC_UNUSED const void *scheme)
{
    Trial *trial = fixture->trial;

    trial_refused(trial, "no running job 'Order'*aaaa  Orders", ATTACH(fixture), "--job", "Order",
                  NULL);
    trial_refused(trial, "no HTTP address", ATTACH(fixture), "--url", "file:///tmp", NULL);
    trial_refused(trial, "name it with --job", "run", "watch.xml", "--on", "flink", "--apply",
                  NULL);
    trial_refused(trial, "add --on flink", "run", "watch.xml", "--url", fixture->url, NULL);
    trial_refused(trial, "real time", ATTACH(fixture), "--speed", "2", NULL);
    trial_write(trial, "moved.xml",
                "<scenario duration='9s'><platform pause='moved'/><application name='A'>"
                "<operator name='in' kind='Source' rate='1/s'/></application></scenario>");
    trial_refused(trial, "Flink restarts a job", "run", "moved.xml", "--on", "flink", NULL);
    trial_write(trial, "mode", "old");
    trial_refused(trial, "Flink 1.17.2 is too old", ATTACH(fixture), NULL);
    trial_write(trial, "mode", "job.autoscaler.enabled");
    trial_refused(trial, "own autoscaler is on", ATTACH(fixture), "--apply", NULL);
    trial_write(trial, "mode", "kubernetes.operator.job.autoscaler.enabled");
    trial_refused(trial, "own autoscaler is on", ATTACH(fixture), "--apply", NULL);
    g_assert_false(trial_has(trial, "results.db"));
}

static void test_static_scheduler(Fixture *fixture, G_GNUC_UNUSED const void *scheme)
{
    Trial *trial = fixture->trial;

    trial_write(trial, "mode", "static");
    GSubprocess *run =
        trial_start(trial, ATTACH(fixture), "--apply", "--param", "grow=Sink_out", NULL);
    trial_wait_for(trial, "SELECT count(*) FROM actions WHERE outcome = 'unsupported' AND "
                          "detail LIKE '%%adaptive scheduler%%'");
    interrupt(trial, run);
}

/* The fake takes a requirement, and never has the slots for it. */
static void test_lacking_slots(Fixture *fixture, G_GNUC_UNUSED const void *scheme)
{
    Trial *trial = fixture->trial;
    GSubprocess *run = trial_start(trial, ATTACH(fixture), "--apply", "--wait", "1s",
                                   "--rescales-per-hour", "1", "--param", "grow=Sink_out", NULL);

    trial_wait_for(trial, "SELECT count(*) FROM actions WHERE outcome = 'refused'");
    interrupt(trial, run);
    trial_assert_says(trial_rows(trial, "SELECT detail FROM actions WHERE outcome = 'failed'"),
                      "may lack slots");
    trial_assert_says(trial_read(trial, "requests"),
                      "PUT*\"upperBound\":2}}}\n*PUT*\"upperBound\":1}}}\n");
}

/* A rescale that is over the budget must not orphan the one that Flink has taken. */
static void test_refused_second_rescale(Fixture *fixture, G_GNUC_UNUSED const void *scheme)
{
    Trial *trial = fixture->trial;
    GSubprocess *run =
        trial_start(trial, ATTACH(fixture), "--apply", "--wait", "1s", "--rescales-per-hour", "1",
                    "--param", "grow=Sink_out", "--param", "override=true", NULL);

    trial_wait_for(trial, "SELECT count(*) FROM actions WHERE detail LIKE '%%may lack slots%%'");
    trial_wait_for(trial, "SELECT count(*) FROM actions WHERE outcome = 'refused' AND "
                          "time_s > (SELECT min(time_s) + 2 FROM actions WHERE kind = 'rescale')");
    interrupt(trial, run);
    trial_assert_says(trial_read(trial, "requests"), "PUT*PUT*\"upperBound\":1}}}\n");
}

/* From 2, asked for 3, it falls to 1. Withdrawing must not hold it there. */
static void test_losing_slots(Fixture *fixture, G_GNUC_UNUSED const void *scheme)
{
    Trial *trial = fixture->trial;

    trial_write(trial, "mode", "shrinking");
    GSubprocess *run = trial_start(trial, ATTACH(fixture), "--apply", "--wait", "1s",
                                   "--rescales-per-hour", "1", "--param", "grow=Sink_out", NULL);
    trial_wait_for(trial, "SELECT count(*) FROM actions WHERE outcome = 'refused'");
    interrupt(trial, run);
    trial_assert_says(trial_read(trial, "requests"),
                      "PUT*\"upperBound\":3}}}\n*PUT*\"upperBound\":2}}}\n");
}

static void assert_no_secret(Trial *trial)
{
    g_autofree char *basic = g_base64_encode((const guchar *)"me:" SECRET, strlen("me:" SECRET));
    const char *secrets[] = {SECRET, basic};
    g_autofree char *database = NULL;
    gsize size = 0;

    g_assert_true(g_file_get_contents(trial_path(trial, "results.db"), &database, &size, NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(secrets); i++) {
        g_assert_null(strstr(trial->out, secrets[i]));
        g_assert_null(strstr(trial->err, secrets[i]));
        g_assert_null(memmem(database, size, secrets[i], strlen(secrets[i])));
    }
}

static void test_idle_time_counted_twice(Fixture *fixture, G_GNUC_UNUSED const void *scheme)
{
    Trial *trial = fixture->trial;
    double since_s = 0;

    trial_write(trial, "mode", "idle");

    GSubprocess *run = trial_start(trial, ATTACH(fixture), NULL);
    await_published(trial, &since_s, "name = 'demand Sink_out'");
    interrupt(trial, run);
}

/* Ten operators have an hour's 20 a second pending. */
static void test_long_names(Fixture *fixture, G_GNUC_UNUSED const void *scheme)
{
    Trial *trial = fixture->trial;

    trial_write(trial, "mode", "long");

    GSubprocess *run = trial_start(trial, ATTACH(fixture), NULL);
    trial_wait_for(trial, "SELECT count(*) FROM metrics WHERE name = 'backlog'");
    interrupt(trial, run);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "backlog_peak"), 720000, 36000);
}

/* As with a twin, whose operators have the job's names. */
static void test_scenario_and_bounds(Fixture *fixture, G_GNUC_UNUSED const void *scheme)
{
    trial_write(fixture->trial, "watch.xml",
                "<scenario duration='10ms'><application name='A'>"
                "<operator name='Source_in' kind='Source' rate='1/s'/>"
                "<operator name='Sink_out' kind='Sink' input='Source_in' max-parallelism='9'/>"
                "</application></scenario>");
    trial_ok(fixture->trial, ATTACH(fixture), "--max-parallelism", "4", NULL);
    trial_assert_says(trial_rows(fixture->trial, "SELECT resolved FROM stored_runs"),
                      "Sink_out*max-parallelism=\"4\"");
}

static void test_released_task_manager(Fixture *fixture, G_GNUC_UNUSED const void *scheme)
{
    Trial *trial = fixture->trial;

    trial_write(trial, "mode", "spare");

    GSubprocess *run = trial_start(trial, ATTACH(fixture), NULL);
    trial_wait_for(trial, "SELECT count(*) FROM metrics");
    trial_write(trial, "mode", "");
    trial_wait_for(trial, "SELECT count(*) = 2 FROM hosts WHERE host = 'spare'");
    interrupt(trial, run);
    g_assert_cmpstr(trial_rows(trial, "SELECT state FROM hosts WHERE host = 'spare'"), ==,
                    "up\nreleased\n");
}

#define WITHOUT_END(fixture)                                                                       \
    "run", "--on", "flink", "--url", (fixture)->url, "--job", "Orders", "--set",                   \
        "platform.metric-push=200ms", "--set", "orchestrator.poll=200ms", "--policy"

static void stop(Trial *trial, GSubprocess *run)
{
    g_subprocess_send_signal(run, SIGTERM);
    g_assert_cmpint(trial_finish(trial, run), ==, 0);
}

static void test_upgrades(Fixture *fixture, G_GNUC_UNUSED const void *scheme)
{
    Trial *trial = fixture->trial;
    GSubprocess *run =
        trial_start(trial, WITHOUT_END(fixture), trial_built(trial, "tests/flink/probe.so"), NULL);
    double since_s = 0;

    await_published(trial, &since_s, "name = 'demand Sink_out'");
    trial_write(trial, "mode", "cancelled");
    await_published(trial, &since_s, "name = 'missing' AND value = 1");
    trial_write(trial, "mode", "upgraded");
    await_published(trial, &since_s, "name = 'demand Sink_out'");
    trial_write(trial, "mode", "upgraded-graph");
    trial_wait_for(trial,
                   "SELECT count(*) FROM metrics WHERE run_id = 2 AND name = 'demand Sink_out'");
    stop(trial, run);
    g_assert_cmpstr(trial_rows(trial, "SELECT status FROM runs"), ==, "complete\ncomplete\n");
}

static GSubprocess *steer(Fixture *fixture, const char *plan)
{
    return trial_start(fixture->trial, WITHOUT_END(fixture), "schedule", "--param", plan, "--param",
                       "operator=Sink_out", "--apply", "--rescales-per-hour", "1", NULL);
}

static void await_refusal(Trial *trial, int run, const char *words)
{
    trial_wait_for(trial,
                   "SELECT count(*) FROM actions WHERE run_id = %d AND outcome = 'refused' AND "
                   "detail LIKE '%%%s%%'",
                   run, words);
}

/* The first is killed, so that nothing but its lock file tells the third of its rescale. */
static void test_one_steerer(Fixture *fixture, G_GNUC_UNUSED const void *scheme)
{
    Trial *trial = fixture->trial;
    GSubprocess *first = steer(fixture, "plan=0s=2");

    while (!trial_has(trial, "requests") || strstr(trial_read(trial, "requests"), "PUT") == NULL)
        g_usleep(G_USEC_PER_SEC / 10);

    GSubprocess *second = steer(fixture, "plan=0s=3");
    await_refusal(trial, 2, "another steerer has locked");
    stop(trial, second);
    g_subprocess_force_exit(first);
    trial_finish(trial, first);

    GSubprocess *third = steer(fixture, "plan=0s=4");
    await_refusal(trial, 3, "--rescales-per-hour has been reached");
    trial_write(trial, "mode", "foreign");
    trial_wait_for(trial,
                   "SELECT count(*) FROM warnings WHERE message LIKE '%%someone else rescaled%%'");
    stop(trial, third);
    g_assert_null(strstr(strstr(trial_read(trial, "requests"), "PUT") + 1, "PUT"));
}

static void test_credentials(Fixture *fixture, G_GNUC_UNUSED const void *scheme)
{
    Trial *trial = fixture->trial;
    g_autofree char *with_password = g_strconcat("https://me:" SECRET "@", fixture->address, NULL);

    trial_refused(trial, "certificate*--ca", ATTACH(fixture), NULL);
    g_assert_false(trial_has(trial, "requests"));

    /* The server quotes the token back in its refusal, which becomes a warning. */
    trial_write(trial, "token", SECRET "\n");
    GSubprocess *run =
        trial_start(trial, ATTACH(fixture), "--ca", "server.pem", "--token-file", "token", NULL);
    trial_wait_for(trial, "SELECT count(*) FROM metrics WHERE name = 'tuples_in'");
    trial_write(trial, "mode", "401");
    trial_wait_for(trial, "SELECT count(*) FROM warnings WHERE message LIKE '%%Bearer ***%%'");
    interrupt(trial, run);
    trial_assert_says(trial_read(trial, "requests"), "GET /config Bearer " SECRET);
    assert_no_secret(trial);

    trial_refused(trial, "HTTP 401*Basic", ATTACH(fixture), "--ca", "server.pem", "--url",
                  with_password, NULL);
    assert_no_secret(trial);
    trial_write(trial, "mode", "");
    trial_ok(trial, ATTACH(fixture), "--ca", "server.pem", "--url", with_password, "--duration",
             "300ms", NULL);
    assert_no_secret(trial);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add("/flink/outages", Fixture, "http", set_up, test_outages, tear_down);
    g_test_add("/flink/few-requests", Fixture, "http", set_up, test_few_requests, tear_down);
    g_test_add("/flink/giving-up", Fixture, "http", set_up, test_giving_up, tear_down);
    g_test_add("/flink/failed-job", Fixture, "http", set_up, test_failed_job, tear_down);
    g_test_add("/flink/policy-that-throws", Fixture, "http", set_up, test_policy_that_throws,
               tear_down);
    g_test_add("/flink/refusals", Fixture, "http", set_up, test_refusals, tear_down);
    g_test_add("/flink/static-scheduler", Fixture, "http", set_up, test_static_scheduler,
               tear_down);
    g_test_add("/flink/lacking-slots", Fixture, "http", set_up, test_lacking_slots, tear_down);
    g_test_add("/flink/refused-second-rescale", Fixture, "http", set_up,
               test_refused_second_rescale, tear_down);
    g_test_add("/flink/losing-slots", Fixture, "http", set_up, test_losing_slots, tear_down);
    g_test_add("/flink/idle-time-counted-twice", Fixture, "http", set_up,
               test_idle_time_counted_twice, tear_down);
    g_test_add("/flink/long-names", Fixture, "http", set_up, test_long_names, tear_down);
    g_test_add("/flink/released-task-manager", Fixture, "http", set_up, test_released_task_manager,
               tear_down);
    g_test_add("/flink/upgrades", Fixture, "http", set_up, test_upgrades, tear_down);
    g_test_add("/flink/one-steerer", Fixture, "http", set_up, test_one_steerer, tear_down);
    g_test_add("/flink/scenario-and-bounds", Fixture, "http", set_up, test_scenario_and_bounds,
               tear_down);
    g_test_add("/flink/credentials", Fixture, "https", set_up, test_credentials, tear_down);
    return g_test_run();
}
