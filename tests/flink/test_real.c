/* Runs on a real Flink. One run holds a private cluster, with a job from a jar, for all the tests.
 */
#include <signal.h>

#include "tests/support/trial.h"

#define PATIENCE_S 300

/* h2 is down at first, so the job starts on h1. */
#define CLUSTER_SCENARIO                                                                           \
    "<scenario duration='10m'><hosts name='h' count='2'/>"                                         \
    "<platform metric-push='1s' failure-detection='1s'/>"                                          \
    "<application name='Scores' jar='user.jar' main-class='UserJob' arguments='8'>"                \
    " <operator name='Source_ticks_even' kind='Source' rate='100/s'/>"                             \
    " <operator name='score' kind='Work' input='Source_ticks_even' route='key'/>"                  \
    " <operator name='usual_Writer' kind='Sink' input='score'/>"                                   \
    " <operator name='rare_Writer' kind='Sink' input='score'/>"                                    \
    "</application><orchestrator poll='1s'/>"                                                      \
    "<faults><host-down host='h2' at='0s' for='25s'/></faults></scenario>"

static Trial *cluster;
static GSubprocess *cluster_run;
static char *home;
static const char *url;

static char *output_of(const char *folder, const char *const *argv)
{
    char *output = NULL;
    int status = 1;

    g_assert_true(g_spawn_sync(folder, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL,
                               &output, NULL, &status, NULL));
    g_assert_cmpint(status, ==, 0);
    return g_strstrip(output);
}

static Trial *new_trial(void)
{
    Trial *trial = trial_new();

    trial->environment = g_environ_setenv(trial->environment, "FLINK_HOME", home, TRUE);
    trial->environment = g_environ_setenv(trial->environment, "no_proxy", "127.0.0.1", TRUE);

    /* So that the job for scenarios is compiled once. */
    trial->environment = g_environ_setenv(trial->environment, "XDG_CACHE_HOME",
                                          (cluster != NULL ? cluster : trial)->folder, TRUE);
    return trial;
}

/* Longer than trial_wait_for(), as Java is slow to start on a busy machine. */
static void await(Trial *trial, const char *query)
{
    int64_t deadline_us = g_get_monotonic_time() + (int64_t)PATIENCE_S * G_USEC_PER_SEC;

    trial_wait_for(trial, "SELECT count(*) FROM runs");
    while (trial_number(trial, "SELECT coalesce((%s), 0)", query) == 0) {
        if (g_get_monotonic_time() > deadline_us ||
            trial_number(trial, "SELECT count(*) FROM runs WHERE status = 'running'") == 0)
            g_error("never true: %s\n%s%s%s", query, trial_rows(trial, "SELECT error FROM runs"),
                    trial_rows(trial, "SELECT * FROM warnings"),
                    trial_rows(trial, "SELECT * FROM actions"));
        g_usleep(G_USEC_PER_SEC / 5);
    }
}

static void interrupt(Trial *trial, GSubprocess *run)
{
    g_subprocess_send_signal(run, SIGINT);
    g_assert_cmpint(trial_finish(trial, run), ==, 3);
    trial_assert_says(trial->err, "was interrupted");
}

static const char *probe(Trial *trial)
{
    return trial_built(trial, "tests/flink/probe.so");
}

static gboolean has_flink(void)
{
    if (home == NULL) {
        g_test_skip("no Flink: set FLINK_HOME to what scripts/install-flink prints");
        return FALSE;
    }
    if (cluster != NULL)
        return TRUE;

    g_autofree char *jars = g_strconcat(home, "/lib/*", NULL);
    cluster = new_trial();
    g_free(output_of(cluster->folder,
                     (const char *[]){"javac", "-proc:none", "-nowarn", "-XDsuppressNotes", "-cp",
                                      jars, "-d", "classes",
                                      trial_source(cluster, "tests/flink/UserJob.java"), NULL}));
    g_free(output_of(cluster->folder,
                     (const char *[]){"jar", "cf", "user.jar", "-C", "classes", ".", NULL}));
    trial_write(cluster, "cluster.xml", CLUSTER_SCENARIO);

    /* Flink does not start if it takes this for a plugin without jars. */
    g_assert_cmpint(g_mkdir_with_parents(trial_path(cluster, "plugins/mine"), 0700), ==, 0);
    cluster_run = trial_start(cluster, "run", "cluster.xml", "--on", "flink", "--policy",
                              probe(cluster), NULL);
    await(cluster, "SELECT count(*) FROM metrics WHERE name = 'demand score'");
    url = trial_read(cluster, "results.db.runs/1/flink/url");
    return TRUE;
}

static double mean_of(Trial *trial, const char *name)
{
    return trial_number(trial, "SELECT avg(value) FROM metrics WHERE name = %Q", name);
}

static double twin_says(Trial *trial, const char *column, const char *name)
{
    return trial_number(trial, "SELECT %s FROM operators WHERE run_id = 2 AND operator = %Q",
                        column, name);
}

static void test_watch_and_twin(void)
{
    if (!has_flink())
        return;

    g_autoptr(Trial) trial = new_trial();
    trial_write(trial, "watch.xml",
                "<scenario duration='1h'><platform metric-push='1s'/><orchestrator poll='1s'/>"
                "<command name='page' run='touch paged'/></scenario>");
    GSubprocess *run =
        trial_start(trial, "run", "watch.xml", "--on", "flink", "--url", url, "--job", "Scores",
                    "--policy", probe(trial), "--param", "try=score", NULL);
    await(trial, "SELECT count(*) >= 8 FROM metrics WHERE name = 'demand rare_Writer'");
    interrupt(trial, run);

    g_assert_cmpstr(
        trial_rows(trial, "SELECT kind, outcome FROM actions ORDER BY seq"), ==,
        "submit|done\nstop_pe|unsupported\nmove_pe|unsupported\nrestart_pe|unsupported\n"
        "control|unsupported\nrescale|refused\nexternal|refused\ncheckpoint|refused\ncancel|"
        "refused\n");
    g_assert_cmpfloat(trial_figure(trial, "rescales"), ==, 0);

    /* Of 100 a second, half are even, and a fifth of those are rare. */
    g_assert_cmpfloat_with_epsilon(mean_of(trial, "demand Source_ticks_even"), 100, 20);
    g_assert_cmpfloat_with_epsilon(mean_of(trial, "demand score"), 50, 10);
    g_assert_cmpfloat_with_epsilon(mean_of(trial, "demand rare_Writer"), 10, 3);
    g_assert_cmpstr(
        trial_rows(trial, "SELECT * FROM metrics WHERE name = 'busy Source_ticks_even'"), ==, "");

    trial_ok(trial, "twin", "results.db", NULL);
    trial_assert_says(trial->out, "cost of 'Source_ticks_even' could not be measured");
    trial_ok(trial, "sim", "twin.xml", NULL);
    trial_assert_says(trial->out, "cost of 'Source_ticks_even' could not be measured");
    g_assert_cmpfloat_with_epsilon(twin_says(trial, "selectivity", "Source_ticks_even_to_score"),
                                   0.5, 0.02);
    g_assert_cmpfloat_with_epsilon(twin_says(trial, "selectivity", "score_to_rare_Writer"), 0.2,
                                   0.04);

    /* A sleep of 8 ms takes longer on a busy machine, but it must fit 50 into a second. */
    double cost_s = trial_number(
        trial, "SELECT max(value) FILTER (WHERE name = 'busy_s') / max(value) FILTER (WHERE "
               "name = 'tuples_in') FROM metrics WHERE run_id = 2 AND operator = 'score'");
    g_assert_cmpfloat(cost_s, >, 0.007);
    g_assert_cmpfloat(cost_s, <, 0.025);
}

static void test_apply(void)
{
    if (!has_flink())
        return;

    g_autoptr(Trial) trial = new_trial();
    GSubprocess *run =
        trial_start(trial, "run", "--on", "flink", "--url", url, "--job", "Scores", "--duration",
                    "1h", "--set", "orchestrator.poll=1s", "--set", "platform.metric-push=1s",
                    "--policy", "schedule", "--param", "plan=0s=50", "--param", "operator=score",
                    "--apply", "--max-parallelism", "3", NULL);
    await(trial, "SELECT count(*) FROM actions WHERE kind = 'rescale' AND outcome = 'done'");
    interrupt(trial, run);
    trial_assert_says(trial->err, "own autoscaler must be off");

    /* The job lives on, and its owner sees it at the bound. */
    await(cluster, "SELECT count(*) FROM metrics WHERE operator = 'score' AND name = 'parallelism' "
                   "AND value = 3");
    g_assert_cmpfloat(trial_number(cluster, "SELECT max(replica) FROM pes"), ==, 2);
}

/* The load goes up and down until the policy has followed it both ways. */
static void test_scales_up_and_down(void)
{
    if (!has_flink())
        return;

    g_autoptr(Trial) trial = new_trial();
    trial_write(
        trial, "shop.xml",
        "<scenario duration='10m'><platform metric-push='1s'/>"
        "<trace name='load' shape='bursts' base='20/s' peak='250/s' period='26s' at='0s' for='14s' "
        "length='10m'/>"
        "<application name='Shop'><operator name='orders' kind='Source' trace='load'/>"
        " <operator name='price' kind='Work' input='orders' wait='10ms' max-parallelism='8'/>"
        " <operator name='out' kind='Sink' input='price' max-parallelism='1'/></application>"
        "<orchestrator policy='ds2' poll='2s'><param name='target' "
        "value='0.7'/></orchestrator></scenario>");
    GSubprocess *run = trial_start(trial, "run", "shop.xml", "--on", "flink", "--url", url, NULL);

    /* 250/s at 10 ms and 70% need 4, and 20/s need 1. */
    await(trial,
          "SELECT count(*) FROM actions AS up JOIN actions AS down ON down.seq > up.seq WHERE "
          "up.detail ->> 'to' >= 4 AND down.detail ->> 'to' = 1 AND up.outcome = 'done' AND "
          "down.outcome = 'done'");
    interrupt(trial, run);
    g_assert_cmpfloat(trial_number(trial, "SELECT max(value) FROM metrics WHERE name = 'backlog'"),
                      >, 0);
    g_assert_cmpfloat(
        trial_number(trial, "SELECT count(*) FROM pes WHERE replica = 3 AND state = 'running'"), >,
        0);
    trial_ok(trial, "replay", "results.db", "last", NULL);
    trial_refused(trial, "no running job 'Shop'", "run", "shop.xml", "--on", "flink", "--url", url,
                  "--job", "Shop", NULL);
}

/* The probe publishes only complete surveys, which a finished source must not prevent. */
static void test_sql_job(void)
{
    if (!has_flink())
        return;

    g_autoptr(Trial) trial = new_trial();
    g_autofree char *jars = g_strconcat(home, "/lib/*", NULL);
    g_free(output_of(trial->folder, (const char *[]){"java", "-XX:TieredStopAtLevel=1", "-cp", jars,
                                                     trial_source(trial, "tests/flink/SqlJob.java"),
                                                     strrchr(url, ':') + 1, NULL}));

    do {
        g_usleep(G_USEC_PER_SEC);
    } while (trial_run(trial, "run", "--on", "flink", "--url", url, "--job", "Shops", "--duration",
                       "1ms", "-o", "first.db", NULL) == 2 &&
             strstr(trial->err, "try again when it is RUNNING"));

    GSubprocess *run = trial_start(trial, "run", "--on", "flink", "--url", url, "--job", "Shops",
                                   "--duration", "1h", "--set", "platform.metric-push=1s", "--set",
                                   "orchestrator.poll=2s", "--policy", probe(trial), NULL);
    await(trial, "SELECT count(*) >= 5 FROM metrics WHERE name LIKE 'demand Join%'");
    interrupt(trial, run);

    /* The source's vertex counts what it sends to both of its readers together. */
    const char *demand = "SELECT sum(value) / (SELECT sum(value) FROM metrics WHERE name LIKE "
                         "'demand Source_orders%%') FROM metrics WHERE name LIKE 'demand %s%%'";
    g_assert_cmpfloat_with_epsilon(trial_number(trial, demand, "Join"), 0.5, 0.2);
    g_assert_cmpfloat_with_epsilon(trial_number(trial, demand, "GroupAggregate"), 1, 0.25);
    g_assert_cmpfloat(trial_figure(trial, "replica_seconds") /
                          trial_number(trial, "SELECT duration_s FROM runs"),
                      <, 3.5);
    trial_ok(trial, "twin", "results.db", NULL);
    trial_ok(trial, "sim", "twin.xml", NULL);
}

/* tests/kubernetes/steering.py runs it in the fourth. One replica takes half of the load. */
static void test_one_policy_file(void)
{
    if (!has_flink())
        return;

    g_autoptr(Trial) trial = new_trial();
    const char *policy = trial_source(trial, "tests/kubernetes/by_backlog.py");
    const char *const commands[][5] = {{"sim"}, {"run"}, {"run", "--on", "flink", "--url", url}};

    trial_write(trial, "one.xml",
                "<scenario duration='10m'><platform metric-push='1s'/><orchestrator poll='1s'/>"
                "<application name='One'><operator name='work' kind='Source' rate='200/s' "
                "partitions='6' wait='10ms'/>"
                "<operator name='out' kind='Sink' input='work'/></application></scenario>");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        const char *const *words = commands[i];
        g_autofree char *scaled = g_strdup_printf("SELECT count(*) FROM actions WHERE run_id = %zu "
                                                  "AND detail ->> 'to' = 3 AND outcome = 'done'",
                                                  i + 1);
        GSubprocess *run = trial_start(trial, words[0], "one.xml", "--policy", policy, words[1],
                                       words[2], words[3], words[4], NULL);

        if (i == 0) {
            g_assert_cmpint(trial_finish(trial, run), ==, 0);
        } else {
            trial_wait_for(trial, "SELECT count(*) > %d FROM runs", (int)i);
            await(trial, scaled);
            interrupt(trial, run);
        }
        g_assert_cmpfloat(trial_number(trial, scaled), ==, 1);
    }
}

/* 600 tuples in 6 s. The filter keeps 2 in 3 and the work doubles those, which makes 800; and each
 * of 5 keys is in each of 3 windows, which makes 15. */
static void test_counts(void)
{
    if (!has_flink())
        return;

    g_autoptr(Trial) trial = new_trial();
    trial_write(trial, "count.xml",
                "<scenario><platform metric-push='1s'/><application name='Count'>"
                " <operator name='in' kind='Source' rate='100/s' count='600' arrivals='even' "
                "keys='uniform(5)' partitions='2' parallelism='2'/>"
                " <operator name='some' kind='Filter' input='in' condition='not (serial % 3 in "
                "[0]) and key &lt; 5'/>"
                " <operator name='twice' kind='Work' input='some' selectivity='2' cost='100us' "
                "parallelism='2'/>"
                " <operator name='out' kind='Sink' input='twice'/>"
                " <operator name='sums' kind='Aggregate' input='in' window='2500ms' route='key' "
                "parallelism='2'/>"
                " <operator name='totals' kind='Sink' input='sums'/>"
                "</application></scenario>");
    trial_ok(trial, "sim", "count.xml", NULL);
    g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), ==, 815);
    trial_ok(trial, "run", "count.xml", "--on", "flink", "--url", url, NULL);
    g_assert_cmpfloat(trial_figure(trial, "tuples_offered"), ==, 600);
    g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), ==, 815);
    g_assert_cmpfloat(trial_figure(trial, "latency_p50_s"), >, 0);
}

static void test_checkpoint(void)
{
    if (!has_flink())
        return;

    g_autoptr(Trial) trial = new_trial();
    trial_write(trial, "safe.xml",
                "<scenario duration='10m'><platform metric-push='1s'/><orchestrator poll='1s'/>"
                "<application name='Safe' recovery='resume' checkpoint='1h'>"
                " <operator name='in' kind='Source' rate='20/s'/>"
                " <operator name='out' kind='Sink' input='in'/></application></scenario>");
    GSubprocess *run = trial_start(trial, "run", "safe.xml", "--on", "flink", "--url", url,
                                   "--policy", probe(trial), "--param", "checkpoint=true", NULL);
    await(trial, "SELECT count(*) FROM actions WHERE kind = 'checkpoint' AND outcome = 'done'");
    interrupt(trial, run);
    g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), >, 0);
    g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), <=,
                      trial_figure(trial, "tuples_offered") + 2);
}

/* One of the children of the run that holds the cluster. */
static pid_t find_task_manager(const char *name)
{
    const char *parent = g_subprocess_get_identifier(cluster_run);
    g_autofree char *list = g_strdup_printf("/proc/%s/task/%s/children", parent, parent);
    g_autofree char *mark = g_strconcat("resource-id=", name, NULL);
    g_autofree char *children = NULL;

    g_assert_true(g_file_get_contents(list, &children, NULL, NULL));

    g_auto(GStrv) ids = g_strsplit(g_strstrip(children), " ", -1);
    for (char **id = ids; *id != NULL; id++) {
        g_autofree char *path = g_strdup_printf("/proc/%s/cmdline", *id);
        g_autofree char *line = NULL;
        gsize size = 0;

        if (g_file_get_contents(path, &line, &size, NULL) && memmem(line, size, mark, strlen(mark)))
            return (pid_t)g_ascii_strtoll(*id, NULL, 10);
    }
    g_assert_not_reached();
}

static void test_lost_task_manager(void)
{
    if (!has_flink())
        return;

    /* The scenario's fault took h2 down, and brought it back. */
    await(cluster, "SELECT count(*) FROM events WHERE kind = 'host_up' AND subject = 'h2'");
    g_assert_cmpstr(trial_read(cluster, "results.db.runs/1/lost"), ==, "h2");

    kill(find_task_manager("h1"), SIGKILL);
    await(cluster, "SELECT count(*) FROM actions JOIN events ON cause = events.seq WHERE "
                   "events.kind = 'pe_failure' AND events.detail ->> 'host' = 'h1' AND "
                   "actions.kind = 'restart_pe' AND outcome = 'done'");
    await(cluster,
          "SELECT count(*) FROM pes WHERE pe = 'score' AND host = 'h2' AND state = 'running'");
    await(cluster, "SELECT count(*) FROM events WHERE kind = 'host_down' AND subject = 'h1'");
    g_assert_cmpstr(trial_read(cluster, "results.db.runs/1/lost"), ==, "h1");

    pid_t survivor = find_task_manager("h2");
    interrupt(cluster, g_steal_pointer(&cluster_run));
    g_assert_cmpint(kill(survivor, 0), ==, -1);
    g_clear_pointer(&cluster, trial_free); /* a later test starts another */
}

static void test_crash_and_cancel(void)
{
    if (!has_flink())
        return;

    g_autoptr(Trial) trial = new_trial();
    g_autoptr(GString) scenario = g_string_new(
        "<scenario duration='10m'><platform metric-push='1s'/><application name='Crashing'>"
        " <operator name='in' kind='Source' rate='20/s'/><operator name='out' kind='Sink' "
        "input='in'/>"
        "</application><orchestrator><rules><rule "
        "on='pe_failure'><cancel/></rule></rules></orchestrator><faults>");

    /* Only a crash after the operator has started can hit it. */
    for (int at_s = 2; at_s < PATIENCE_S; at_s += 2)
        g_string_append_printf(scenario, "<crash operator='out' at='%ds'/>", at_s);
    trial_write(trial, "crashing.xml", g_string_append(scenario, "</faults></scenario>")->str);

    GSubprocess *run =
        trial_start(trial, "run", "crashing.xml", "--on", "flink", "--url", url, NULL);
    await(trial, "SELECT count(*) FROM actions WHERE kind = 'cancel' AND outcome = 'done'");
    trial_assert_says(
        trial_rows(trial, "SELECT subject, detail FROM events WHERE kind = 'pe_failure'"),
        "Crashing/out*crashed by the scenario");
    interrupt(trial, run);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    home = g_strdup(g_getenv("FLINK_HOME"));
    g_test_add_func("/flink/watch-and-twin", test_watch_and_twin);
    g_test_add_func("/flink/apply", test_apply);
    g_test_add_func("/flink/one-policy-file", test_one_policy_file);
    g_test_add_func("/flink/counts", test_counts);
    g_test_add_func("/flink/crash-and-cancel", test_crash_and_cancel);
    g_test_add_func("/flink/checkpoint", test_checkpoint);
    g_test_add_func("/flink/scales-up-and-down", test_scales_up_and_down);
    g_test_add_func("/flink/lost-task-manager", test_lost_task_manager);
    g_test_add_func("/flink/sql-job", test_sql_job);

    int status = g_test_run();
    if (cluster_run != NULL)
        interrupt(cluster, cluster_run);
    g_clear_pointer(&cluster, trial_free);
    g_free(home);
    return status;
}
