/* What each class of job does about a failure, and what checkpoints cost, in both simulators. */
#include "tests/support/trial.h"

#define EVEN "kind='Source' arrivals='even' "

/* 100 tuples, one a second; `in` is on h1, `work` on h2 and `out` on h3. */
#define PIPE                                                                                       \
    "<operator name='in' " EVEN "rate='1/s' count='100'/>"                                         \
    "<operator name='work' kind='Work' input='in' state='60MB' max-parallelism='4'/>"              \
    "<operator name='out' kind='FileSink' input='work' file='out.csv' header='false'/>"

typedef struct {
    const char *scenario;
    const char *platform;
    const char *application;
    const char *operators;
    const char *rest;
    const char *policy;
} Case;

static const char *or_else(const char *text, const char *otherwise)
{
    return text != NULL ? text : otherwise;
}

static void write_case(Trial *trial, Case c)
{
    g_autofree char *text = g_strdup_printf(
        "<scenario name='r' %s><hosts name='h' count='3' cores='4'/><platform %s/>"
        "<orchestrator policy='%s'/><application name='A' %s>%s</application>%s</scenario>",
        or_else(c.scenario, ""), or_else(c.platform, ""),
        or_else(c.policy, trial_built(trial, "tests/sim/tuple_script.so")),
        or_else(c.application, "recovery='resume'"), or_else(c.operators, PIPE),
        or_else(c.rest, ""));

    trial_write(trial, "scenario.xml", text);
}

static Trial *simulate(const char *engine, Case c)
{
    Trial *trial = trial_new();

    write_case(trial, c);
    trial_ok(trial, "sim", "scenario.xml", "--engine", engine, NULL);
    return trial;
}

static const char *timeline(Trial *trial)
{
    return trial_rows(trial,
                      "SELECT printf('%%g', round(time_s, 2)), kind, epoch FROM events WHERE "
                      "kind IN ('checkpoint', 'checkpoint_failed', 'restored') ORDER BY seq");
}

/* Those before `until`, of which the ones from `from` to `to` are there `times` over. */
static void assert_serials(Trial *trial, int until, int from, int to, int times)
{
    g_auto(GStrv) lines = g_strsplit(trial_read(trial, "results.db.runs/1/out.csv"), "\n", -1);
    int seen[100] = {0};

    for (char **line = lines; *line != NULL && **line != '\0'; line++)
        seen[g_ascii_strtoull(*line, NULL, 10) % G_N_ELEMENTS(seen)]++;
    for (int serial = 0; serial < 100; serial++)
        g_assert_cmpint(seen[serial], ==,
                        serial >= until                 ? 0
                        : serial >= from && serial < to ? times
                                                        : 1);
}

#define CRASH "<faults><crash at='26.5s' operator='work'/></faults>"

static void test_terminate(const void *engine)
{
    g_autoptr(Trial) trial = simulate(
        engine, (Case){"duration='60s'", .application = "recovery='terminate'", .rest = CRASH});

    g_assert_cmpstr(trial_rows(trial, "SELECT time_s, kind FROM actions"), ==,
                    "0.0|submit\n31.5|cancel\n");
}

/* Those due from the crash until it is detected go to the dead PE. */
static void test_restart(void)
{
    g_autoptr(Trial) trial =
        simulate("tuple", (Case){.application = "recovery='restart'", .rest = CRASH});

    assert_serials(trial, 100, 27, 32, 0);
    g_assert_cmpstr(timeline(trial), ==, "");
}

/* The checkpoint at 30 s never completes. From the one at 20 s, 11.5 s of input are read again. */
static void test_resume(const void *engine)
{
    g_autoptr(Trial) trial = simulate(engine, (Case){.rest = CRASH});

    g_assert_true(g_str_has_prefix(timeline(trial), "10|checkpoint|1\n20|checkpoint|2\n"
                                                    "31.5|checkpoint_failed|3\n31.5|restored|2\n"
                                                    "41.5|checkpoint|4\n"));
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_replayed"), 11.5, 0.6);
    g_assert_cmpfloat(trial_figure(trial, "tuples_offered"), ==, 100);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_committed"), 100, 1.1);
    if (g_str_equal(engine, "tuple"))
        assert_serials(trial, 100, 0, 0, 1);
}

static void test_writing_at_once_repeats_rows(void)
{
    g_autoptr(Trial) trial = simulate(
        "tuple", (Case){.application = "recovery='resume' commit='at-once'", .rest = CRASH});

    assert_serials(trial, 100, 20, 27, 2);
}

static void test_rows_wait_for_a_checkpoint(void)
{
    g_autoptr(Trial) trial = simulate("tuple", (Case){.scenario = "duration='39s'"});

    assert_serials(trial, 30, 0, 0, 1);
    g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), ==, 39);
    g_assert_cmpfloat(trial_figure(trial, "tuples_committed"), ==, 30);
}

static void test_torn(const void *engine)
{
    g_autoptr(Trial) trial = simulate(
        engine, (Case){.rest = "<faults><torn-checkpoint at='22s'/>"
                               "<crash at='22s' operator='out'/><torn-checkpoint at='38s'/>"
                               "<crash at='40s' operator='in'/></faults>"});

    g_assert_cmpstr(trial_rows(trial, "SELECT time_s, epoch FROM events WHERE kind = 'restored'"),
                    ==, "27.0|1\n45.0|1\n");
    g_assert_cmpfloat(trial_figure(trial, "checkpoints_torn"), ==, 2);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_committed"), 100, 1.1);
    trial_assert_says(trial->out, "A checkpoint of job A was torn");
    if (g_str_equal(engine, "tuple"))
        assert_serials(trial, 100, 0, 0, 1);
}

static void test_no_sound_checkpoint(void)
{
    g_autoptr(Trial) trial =
        simulate("tuple", (Case){.rest = "<faults><torn-checkpoint at='11s'/>"
                                         "<crash at='12s' operator='in'/></faults>"});

    g_assert_true(g_str_has_prefix(timeline(trial), "10|checkpoint|1\n17|restored|\n"));
    assert_serials(trial, 100, 0, 0, 1);
}

/* 60 MB take 1 s to copy, 2 s on the link and 3 s to store. Reading them back takes 4 s. */
static void test_costs(const void *engine)
{
    g_autoptr(Trial) trial = simulate(
        engine,
        (Case){"duration='39s'",
               "snapshot='60MB/s' bandwidth='30MB/s' checkpoint-store='20MB/s' restore='15MB/s'",
               .rest = "<faults><crash at='27s' operator='in'/></faults>"});

    g_assert_cmpstr(timeline(trial), ==,
                    "16|checkpoint|1\n26|checkpoint|2\n32|checkpoint_failed|3\n32|restored|2\n");
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "checkpoint_bytes"), 120e6, 1000);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "downtime_s"), 5 + 4, 1e-6);
}

/* Tuples take 40% of the link, so 6 MB need 6 / 0.6 s of it. */
static void test_shared_link(const void *engine)
{
    g_autoptr(Trial) trial = simulate(
        engine,
        (Case){"duration='39s'", "bandwidth='1MB/s'", "recovery='resume' checkpoint='20s'",
               .operators = "<operator name='in' " EVEN "rate='400/s' size='1000B' pe='p'/>"
                            "<operator name='work' kind='Work' input='in' state='6MB' pe='p'/>"
                            "<operator name='out' kind='Sink' input='work'/>"});

    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "checkpoint_mean_s"), 10, 0.1);
}

/* The queue is full from 20 s on, and its 200 tuples take 20 s. */
#define OVERLOADED                                                                                 \
    "<operator name='in' " EVEN "rate='20/s'/>"                                                    \
    "<operator name='out' kind='Sink' input='in' cost='100ms' queue='200'/>"

static void test_full_queue(const void *engine)
{
    g_autoptr(Trial) trial =
        simulate(engine, (Case){"duration='55s'", NULL, "recovery='resume' checkpoint='30s'",
                                .operators = OVERLOADED});

    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "checkpoint_mean_s"), 20, 0.31);
}

static void test_time_out(const void *engine)
{
    g_autoptr(Trial) trial =
        simulate(engine, (Case){"duration='80s'", NULL,
                                "recovery='resume' checkpoint='30s' checkpoint-timeout='15s'",
                                .operators = OVERLOADED});

    g_assert_cmpstr(timeline(trial), ==, "45|checkpoint_failed|1\n75|checkpoint_failed|2\n");
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_delivered"), 800, 2);
}

static void test_rescales(const void *engine)
{
    static const struct {
        const char *application;
        const char *ended;
        double replayed;
    } ways[] = {
        {"recovery='resume'", "26.5\n", 0},
        {"recovery='resume' rescale-from='next-checkpoint'", "32.0\n", 0},
        {"recovery='resume' rescale-from='last-checkpoint'", "26.5\n", 4.5},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        g_autoptr(Trial) trial =
            simulate(engine, (Case){NULL, "rescale='2s'", ways[i].application,
                                    .rest = "<event at='24.5s' name='rescale' value='A work 3'/>"});

        g_assert_cmpstr(
            trial_rows(trial, "SELECT round(ended_s, 3) FROM actions WHERE kind = 'rescale'"), ==,
            ways[i].ended);
        g_assert_cmpfloat_with_epsilon(
            trial_number(trial, "SELECT total(value) FROM summary WHERE name = 'tuples_replayed'"),
            ways[i].replayed, 1.1);
        if (g_str_equal(engine, "tuple"))
            assert_serials(trial, 100, 0, 0, 1);
    }
}

/* Alone, the job is down for detection, start and restore; in pairs, only for the first. */
static void test_pairs(const void *engine)
{
    Case c = {
        "duration='60s'", "pe-start='3s' restore='15MB/s'",
        .rest = "<host name='spare' cores='4'/><faults><host-down at='26.5s' host='h2'/></faults>"};
    g_autoptr(Trial) alone = simulate(engine, c);

    c.application = "recovery='resume' pairs='true'";

    g_autoptr(Trial) paired = simulate(engine, c);
    g_assert_cmpfloat_with_epsilon(trial_figure(alone, "downtime_s"), 5 + 3 + 4, 1e-6);
    g_assert_cmpfloat_with_epsilon(trial_figure(alone, "replica_seconds"), 3 * 60, 1e-6);
    g_assert_cmpfloat_with_epsilon(trial_figure(paired, "downtime_s"), 5, 1e-6);
    g_assert_cmpfloat_with_epsilon(trial_figure(paired, "replica_seconds"), 3 * 60 + 3 * 57, 1e-6);
    g_assert_cmpfloat(trial_figure(paired, "recovery_s"), <, 7);
}

static void test_policy_calls(void)
{
    g_autoptr(Trial) trial = trial_new();

    write_case(trial, (Case){"duration='50s'",
                             .policy = trial_source(trial, "tests/recovery/checkpointing.py")});
    trial_ok(trial, "sim", "scenario.xml", NULL);
    g_assert_cmpstr(timeline(trial), ==, "23|checkpoint|1\n30|checkpoint|2\n37|checkpoint|3\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT time_s, kind, outcome FROM actions WHERE seq > 1"),
                    ==,
                    "0.0|checkpoint_every|done\n23.0|checkpoint|done\n23.0|checkpoint_every|done\n"
                    "37.0|checkpoint_every|done\n");

    trial_ok(trial, "sim", "scenario.xml", "--set", "A.recovery=restart", NULL);
    trial_assert_says(trial_rows(trial, "SELECT outcome, detail FROM actions WHERE run_id = 2"),
                      "refused*"
                      "takes no checkpoints; give its application recovery=");
}

static void test_a_file_is_read_once(void)
{
    g_autoptr(Trial) trial = trial_new();
    g_autoptr(GString) lines = g_string_new("");

    for (int i = 0; i < 100; i++)
        g_string_append_printf(lines, "%d\n", i);
    trial_write(trial, "in.txt", lines->str);

    g_autofree char *operators =
        g_strdup_printf("<operator name='in' kind='FileSource' file='%s' cost='1s'/>"
                        "<operator name='work' kind='Work' input='in'/>"
                        "<operator name='out' kind='FileSink' input='work' file='out.csv'/>",
                        trial_path(trial, "in.txt"));
    write_case(trial, (Case){.operators = operators, .rest = CRASH});
    trial_ok(trial, "sim", "scenario.xml", NULL);
    g_assert_cmpfloat(trial_figure(trial, "rollbacks"), ==, 1);
    g_assert_cmpstr(trial_read(trial, "results.db.runs/1/out.csv"), ==, lines->str);
}

static void test_bad_input(void)
{
    static const char *const cases[][2] = {
        {"recovery='resum'", "scenario.xml:1: *did you mean 'resume'"},
        {"checkpoint='5s'", "scenario.xml:1: *add recovery=\"resume\""},
        {"recovery='resume' checkpoint='0s'", "`checkpoint` is too short"},
        {"recovery='resume' rescale-from='last'", "rescale-from*'last'"},
    };
    g_autoptr(Trial) trial = trial_new();

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        write_case(trial, (Case){.application = cases[i][0]});
        trial_refused(trial, cases[i][1], "sim", "scenario.xml", NULL);
    }

    g_autofree char *unwritable =
        g_strconcat("out.file=", trial_path(trial, "scenario.xml/x"), NULL);
    write_case(trial, (Case){0});
    g_assert_cmpint(trial_run(trial, "sim", "scenario.xml", "--set", unwritable, NULL), ==, 3);
    trial_assert_says(trial->err, "scenario.xml/x: cannot commit a sink's output");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        GTestDataFunc run;
    } in_both[] = {
        {"terminate", test_terminate}, {"resume", test_resume},     {"torn", test_torn},
        {"costs", test_costs},         {"link", test_shared_link},  {"full-queue", test_full_queue},
        {"time-out", test_time_out},   {"rescales", test_rescales}, {"pairs", test_pairs},
    };
    static const char *const engines[] = {"tuple", "flow"};

    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(in_both) * 2; i++) {
        g_autofree char *path = g_strdup_printf("/%s/%s", engines[i % 2], in_both[i / 2].name);

        g_test_add_data_func(path, engines[i % 2], in_both[i / 2].run);
    }
    g_test_add_func("/tuple/restart", test_restart);
    g_test_add_func("/tuple/at-once", test_writing_at_once_repeats_rows);
    g_test_add_func("/tuple/rows-wait", test_rows_wait_for_a_checkpoint);
    g_test_add_func("/tuple/no-sound-checkpoint", test_no_sound_checkpoint);
    g_test_add_func("/tuple/policy-calls", test_policy_calls);
    g_test_add_func("/tuple/file-source", test_a_file_is_read_once);
    g_test_add_func("/tuple/bad-input", test_bad_input);
    return g_test_run();
}
