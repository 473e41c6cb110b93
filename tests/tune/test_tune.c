/* `spyhop tune`. A replica of the consumer takes 10 tuples a second. */
#include <signal.h>

#include "base/json.h"
#include "tests/support/trial.h"

#define TUNE "tune", "s.xml", "--budget", "1h"

/* Under this policy the size is a param, so the right answers are arithmetic. */
static const char fixed_rules[] =
    "<rules name='fixed'><param name='size' default='12' type='integer' min='1' max='99' "
    "range='1..20'/>"
    "<param name='unused' default='3' type='integer' range='1..4'/>"
    "<rule on='job_submitted'><rescale operator='in' to='size'/></rule></rules>";

/* Eight steps of five minutes, at one rate and then at another. */
static void write_load(Trial *trial, int earlier, int later)
{
    g_autoptr(GString) rows = g_string_new("");

    for (int i = 0; i < 8; i++)
        g_string_append_printf(rows, "%d,%d\n", 300 * i, i < 4 ? earlier : later);
    trial_write(trial, "load.csv", rows->str);
}

static Trial *consumer(const char *source, int earlier, int later)
{
    Trial *trial = trial_new();
    g_autofree char *scenario = g_strdup_printf(
        "<scenario name='s' objective='20s'><platform pause='moved' rescale='1s' pe-start='1s'/>"
        "<trace name='load' file='load.csv' values='rate'/><application name='A'>"
        "<operator name='in' kind='Source' trace='load' arrivals='even' cost='100ms' "
        "parallelism='12' %s/>"
        "<operator name='out' kind='Sink' input='in' pe='in'/></application>"
        "<orchestrator policy='fixed.xml'/></scenario>",
        source != NULL ? source : "partitions='2520' max-parallelism='20'");

    trial_write(trial, "s.xml", scenario);
    trial_write(trial, "fixed.xml", fixed_rules);
    write_load(trial, earlier, later);
    return trial;
}

static JsonNode *answer_of(const Trial *trial)
{
    JsonNode *answer = json_parse_text(trial->out, "out", NULL);

    g_assert_nonnull(answer);
    return answer;
}

static const char *best_param(JsonNode *answer, const char *name)
{
    return json_text(json_member(json_member(answer, "best"), "params"), name);
}

static double cost_of(JsonNode *answer, const char *entry)
{
    return json_number(json_member(answer, entry), "cost");
}

/* 43 a second need 5 replicas, also with a tenth more. The later 1,200 s are judged. */
static void test_it_finds_the_cheapest(void)
{
    g_autoptr(Trial) trial = consumer(NULL, 43, 43);

    trial_ok(trial, TUNE, "--json", NULL);

    g_autoptr(JsonNode) answer = answer_of(trial);
    g_assert_cmpstr(json_text(answer, "verdict"), ==, "saves");
    g_assert_cmpstr(best_param(answer, "size"), ==, "5");
    g_assert_cmpstr(best_param(answer, "unused"), ==, "");
    g_assert_cmpfloat(json_number(json_member(answer, "judged"), "from_s"), ==, 1200);
    g_assert_cmpfloat(cost_of(answer, "today"), ==, 12 * 1200);
    g_assert_cmpfloat(cost_of(answer, "best"), ==, 5 * 1200);
    g_assert_cmpfloat(json_number(answer, "saving"), ==, 7 * 1200);

    /* The work is 4.3 replicas, less that of the last 26 s and the allowance for chance. */
    g_assert_cmpfloat_with_epsilon(json_number(answer, "lower_bound") / (4.3 * 1174), 0.97, 0.03);
    g_assert_cmpfloat_with_epsilon(cost_of(answer, "hindsight") / (4.3 * 1200), 1, 0.03);
    g_assert_cmpstr(trial_rows(trial, "SELECT label FROM runs"), ==, "today\nbest\n");

    g_autofree char *plan = g_strconcat(
        "plan=", json_text(json_member(json_member(answer, "hindsight"), "params"), "plan"), NULL);
    trial_ok(trial, "sim", "s.xml", "--engine", "flow", "--set", "scenario.warmup=1200s",
             "--policy", "schedule", "--param", plan, "--param", "cycle=0", NULL);
    g_assert_cmpfloat(trial_figure(trial, "replica_seconds"), ==, cost_of(answer, "hindsight"));
    g_assert_cmpfloat(trial_figure(trial, "slo_violation_s"), <=, 6);
    trial_ok(trial, "rerun", "results.db", "2", NULL);
}

static void test_the_search_never_sees_the_later_load(void)
{
    g_autoptr(Trial) trial = consumer(NULL, 43, 85);

    trial_ok(trial, TUNE, "--json", NULL);

    g_autoptr(JsonNode) answer = answer_of(trial);
    g_assert_cmpstr(best_param(answer, "size"), ==, "5");
    g_assert_cmpstr(json_text(answer, "verdict"), ==, "as_good");
    trial_assert_says(json_text(answer, "message"), "keep them*miss it on the later");

    write_load(trial, 43, 150);
    g_assert_cmpint(trial_run(trial, TUNE, NULL), ==, 1);
    trial_assert_says(trial->out, "What binds is the later load");
}

/* 14 replicas just take 139 a second, and a tenth more needs 15.3. */
static void test_a_cliff_loses(void)
{
    g_autoptr(Trial) trial = consumer("partitions='1680' max-parallelism='20'", 139, 139);

    trial_ok(trial, TUNE, "--set", "orchestrator.size=20", "--objective", "60s", "--param",
             "unused=3", NULL);
    trial_assert_says(trial->out, "size*20*15\n*were passed over");
}

static void test_todays_settings_can_be_as_good(void)
{
    g_autoptr(Trial) trial = consumer(NULL, 43, 43);

    trial_ok(trial, TUNE, "--set", "orchestrator.size=5", NULL);
    trial_assert_says(trial->out, "Today's settings are as good*settled");
    trial_ok(trial, TUNE, "--set", "orchestrator.size=4", NULL);
    trial_assert_says(trial->out, "Today's settings miss the objective*25.0 ± 0.0% more");
}

static void test_it_says_what_binds(void)
{
    static const char *const cases[][2] = {
        {"partitions='12'", "the 12 partitions of 'in'"},
        {"partitions='64' partition-by='key' keys='hot(1000,0.3)'", "a hot key"},
        {"partitions='2520' contention='0.3'", "the contention of 'in'"},
        {"partitions='64' max-parallelism='13'", "the max-parallelism of 'in'"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Trial) trial = consumer(cases[i][0], 150, 150);

        g_assert_cmpint(
            trial_run(trial, TUNE, "--param", "size=12,20", "--param", "unused=3", NULL), ==, 1);
        trial_assert_says(trial->out, cases[i][1]);
    }

    g_autoptr(Trial) trial = consumer(NULL, 43, 43);
    trial_write(trial, "load.csv",
                "0,5\n300,150\n600,5\n900,150\n1200,5\n1500,150\n1800,5\n2100,150\n");
    g_assert_cmpint(trial_run(trial, TUNE, "--today", "ds2", "--set", "platform.pe-start=1m",
                              "--set", "orchestrator.poll=3s", "--param", "target=0.7", "--param",
                              "warm_up_time=0", "--param", "activation_time=1", "--param",
                              "min_change=1", NULL),
                    ==, 1);
    trial_assert_says(trial->out, "What binds is the restart time");

    g_assert_cmpint(trial_run(trial, TUNE, "--objective", "50ms", "--param", "size=20", "--param",
                              "unused=3", NULL),
                    ==, 1);
    trial_assert_says(trial->out, "What binds is the job's own latency");
}

static void test_the_patch_gives_the_promised_figures(void)
{
    g_autoptr(Trial) trial = consumer("partitions='120' request='1'", 43, 43);

    trial_write(trial, "hpa.yaml",
                "apiVersion: autoscaling/v1\nkind: HorizontalPodAutoscaler\nmetadata: {name: a}\n"
                "spec: {scaleTargetRef: {name: in}, maxReplicas: 30, "
                "targetCPUUtilizationPercentage: 30}\n");
    trial_refused(trial, "is an input", TUNE, "--today", "hpa.yaml", "--patch", "hpa.yaml", NULL);
    trial_refused(trial, "no field for it", TUNE, "--today", "hpa.yaml", "--param", "tolerance=0.2",
                  NULL);
    trial_ok(trial, TUNE, "--today", "hpa.yaml", "--patch", "new.yaml", "--json", NULL);

    g_autoptr(JsonNode) answer = answer_of(trial);
    trial_ok(trial, "sim", "s.xml", "--engine", "flow", "--set", "scenario.warmup=1200s",
             "--policy", "new.yaml", NULL);
    g_assert_cmpfloat(trial_figure(trial, "replica_seconds"), ==, cost_of(answer, "best"));
    g_assert_cmpfloat(cost_of(answer, "best"), <=, 6 * 1200);

    /* Another manifest is searched as itself. Its budget leaves trials unstarted, but no stress. */
    trial_write(trial, "big.yaml",
                "apiVersion: autoscaling/v1\nkind: HorizontalPodAutoscaler\nmetadata: {name: a}\n"
                "spec: {scaleTargetRef: {name: in}, minReplicas: 9, maxReplicas: 9}\n");
    trial_ok(trial, "tune", "s.xml", "--set", "orchestrator.policy=hpa.yaml", "--policy",
             "big.yaml", "--param", "minReplicas=9", "--budget", "0s", NULL);
    trial_assert_says(trial->out, "best*big.yaml*10,800");
    g_assert_null(strstr(trial->out, "broke"));

    /* What overrides the manifest is part of what was judged. */
    trial_ok(trial, TUNE, "--today", "hpa.yaml", "--set", "orchestrator.maxReplicas=40", "--set",
             "orchestrator.tolerance=0.05", "--param", "target=0.8", "--param", "minReplicas=1",
             "--patch", "wider.yaml", NULL);
    trial_assert_says(trial_read(trial, "wider.yaml"), "maxReplicas: 40\n*Percentage: 80\n");
    trial_assert_says(trial->err, "maxReplicas is 30 here*assume tolerance=0.05");

    g_assert_cmpint(
        trial_run(trial, TUNE, "--today", "hpa.yaml", "--set", "orchestrator.maxReplicas=3", NULL),
        ==, 1);
    trial_assert_says(trial->out, "What binds is maxReplicas, which is 3, where the peak needs 5");
}

/* In the later half 5 replicas shed 10 of 60 a second, and in the earlier nothing. */
static void test_shedding_is_of_the_later_load(void)
{
    g_autoptr(Trial) trial = consumer("partitions='60' overflow='drop' queue='5'", 43, 60);

    trial_ok(trial, TUNE, "--param", "size=5", "--param", "unused=3", NULL);
    trial_assert_says(trial->out, "shed or lost*best*16.*%\n*no lower bound");
}

/* With an hour between samples, one step of the simulation spans all parts. */
static void test_an_even_saving_has_no_margin(void)
{
    g_autoptr(Trial) trial = consumer(NULL, 43, 43);

    trial_ok(trial, TUNE, "--param", "size=6", "--param", "unused=3", "--set",
             "scenario.resolution=1h", NULL);
    trial_assert_says(trial->out, "cost 50.0 ± 0.0% less");
}

static void test_it_resumes(void)
{
    g_autoptr(Trial) trial = consumer(NULL, 43, 43);

    trial_ok(trial, "tune", "s.xml", "--budget", "0s", NULL);
    trial_assert_says(trial->out, "no time to try others*The budget ran out");

    GSubprocess *process = trial_start(trial, TUNE, NULL);
    trial_wait_for(trial, "SELECT count(*) >= 12 FROM stored_trials");
    g_subprocess_send_signal(process, SIGINT);
    trial_finish(trial, process);

    trial_ok(trial, TUNE, NULL);
    const char *first = trial->out;
    double trials = trial_number(trial, "SELECT count(*) FROM stored_trials");
    trial_ok(trial, TUNE, NULL);
    g_assert_cmpstr(trial->out, ==, first);
    g_assert_cmpfloat(trial_number(trial, "SELECT count(*) FROM stored_trials"), ==, trials);
    g_assert_cmpfloat(trial_number(trial, "SELECT count(*) FROM runs WHERE label = 'today'"), ==,
                      1);
}

static void test_a_python_policy_and_a_ranking(void)
{
    g_autoptr(Trial) trial = consumer(NULL, 43, 43);

    trial_write(trial, "mine.py",
                "import spyhop\n"
                "class Mine(spyhop.Policy):\n"
                "    params = [spyhop.Param('size', 9, range='4..6')]\n"
                "    def start(self, orca):\n"
                "        orca.submit_all()\n"
                "        orca.subscribe('job_submitted')\n"
                "    def event(self, orca, event):\n"
                "        orca.rescale(orca.find('operator', 'in'), orca.params['size'])\n");
    trial_write(
        trial, "t.xml",
        "<scenario name='t' objective='20s' duration='1200s'><include file='s.xml'/></scenario>");
    trial_ok(trial, TUNE, "t.xml", "--policy", "mine.py", "--set", "orchestrator.size=10", NULL);
    trial_assert_says(trial->out, "mine.py*size*9*5\n*Where the savings are*432,000*50.0%");
}

static void test_bad_input_writes_nothing(void)
{
    g_autoptr(Trial) trial = consumer(NULL, 43, 43);

    trial_refused(trial, "write it like 99.5%", TUNE, "--keep", "0.995", NULL);
    trial_refused(trial, "did you mean 'size'", TUNE, "--param", "sise=1..4", NULL);
    trial_refused(trial, "lower end first", TUNE, "--param", "size=9..4", NULL);
    trial_refused(trial, "too large", TUNE, "--param", "unused=1..x1e308", NULL);
    trial_refused(trial, "--param size=0,4", TUNE, "--param", "size=0,4", NULL);
    trial_refused(trial, "declares no range", TUNE, "--today", "static", NULL);
    trial_refused(trial, "no policy 'dss'", TUNE, "--policy", "dss", NULL);
    trial_refused(trial, "is a manifest", TUNE, "--patch", "p.yaml", NULL);
    trial_refused(trial, "add --prometheus", "tune", "hpa.yaml", NULL);
    trial_refused(trial, "add --prometheus", TUNE, "--days", "3", NULL);
    trial_refused(trial, "under a minute", TUNE, "--duration", "30s", NULL);
    g_assert_false(trial_has(trial, "results.db"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/tune/cheapest", test_it_finds_the_cheapest);
    g_test_add_func("/tune/unseen", test_the_search_never_sees_the_later_load);
    g_test_add_func("/tune/cliff", test_a_cliff_loses);
    g_test_add_func("/tune/as-good", test_todays_settings_can_be_as_good);
    g_test_add_func("/tune/binds", test_it_says_what_binds);
    g_test_add_func("/tune/patch", test_the_patch_gives_the_promised_figures);
    g_test_add_func("/tune/shedding", test_shedding_is_of_the_later_load);
    g_test_add_func("/tune/margin", test_an_even_saving_has_no_margin);
    g_test_add_func("/tune/resume", test_it_resumes);
    g_test_add_func("/tune/python", test_a_python_policy_and_a_ranking);
    g_test_add_func("/tune/bad-input", test_bad_input_writes_nothing);
    return g_test_run();
}
