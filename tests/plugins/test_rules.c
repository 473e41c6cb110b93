/* Policies written as rules: timelines that follow from docs/rules.md, and their errors. */
#include <libxml/xmlschemas.h>

#include "tests/support/trial.h"

/* `work` needs 2.5 replicas. Metrics are pushed each second and polled every ten. */
#define SCENARIO(rest)                                                                             \
    "<scenario name='s' duration='5m'><hosts name='h' count='2' cores='8'/>"                       \
    "<platform metric-push='1s' failure-detection='5s'/>"                                          \
    "<application name='App'><param name='keep' default='true'/>"                                  \
    "<operator name='in' kind='Source' rate='25/s' arrivals='even'/>"                              \
    "<operator name='shed' kind='Shed' input='in' host='h1'/>"                                     \
    "<operator name='work' kind='Work' input='shed' cost='100ms' queue='10'/>"                     \
    "<operator name='keep' kind='Filter' input='work' condition='${keep}'/>"                       \
    "<operator name='out' kind='Sink' input='keep'/></application>" rest "</scenario>"

static gboolean meets_schema(const char *path)
{
    xmlSchemaParserCtxt *parser = xmlSchemaNewParserCtxt(RULES_SCHEMA);
    xmlSchema *schema = xmlSchemaParse(parser);
    xmlSchemaValidCtxt *validator = xmlSchemaNewValidCtxt(schema);
    int status = xmlSchemaValidateFile(validator, path, 0);

    xmlSchemaFreeValidCtxt(validator);
    xmlSchemaFree(schema);
    xmlSchemaFreeParserCtxt(parser);
    return status == 0;
}

static void simulate(Trial *trial, const char *scenario, const char *rules)
{
    g_autofree char *file = g_strdup_printf("<rules poll='10s'>%s</rules>", rules);

    trial_write(trial, "rules.xml", file);
    g_assert_true(meets_schema(trial_path(trial, "rules.xml")));
    trial_sim(trial, scenario, "--policy", "rules.xml", NULL);
}

/* Of the newest run, after its first submission. */
static const char *timeline(Trial *trial)
{
    return trial_rows(trial, "SELECT printf('%%g %%s', time_s, kind) FROM actions "
                             "WHERE time_s > 0 AND run_id = (SELECT max(run_id) FROM runs)");
}

/* Rates are known from the second poll. After a rescale, the next complete epoch is two later. */
static void test_for_and_cooldown(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, SCENARIO(""),
             "<param name='pause' default='100s'/>"
             "<rule name='up' operator='work' when='queue_size > 5 &amp;&amp; parallelism &lt; 3'"
             " for='30s' cooldown='pause'><rescale to='parallelism + 1'/></rule>");
    g_assert_cmpstr(timeline(trial), ==, "50 rescale\n150 rescale\n");
    trial_assert_says(trial_rows(trial, "SELECT detail FROM actions WHERE time_s = 50"),
                      "up: queue_size > 5*parallelism");

    trial_ok(trial, "sim", "scenario.xml", "--policy", "rules.xml", "--param", "pause=200s", NULL);
    g_assert_cmpstr(timeline(trial), ==, "50 rescale\n250 rescale\n");
    trial_refused(trial, "pause", "sim", "scenario.xml", "--policy", "rules.xml", "--param",
                  "paws=1s", NULL);
}

static void test_gap_restarts_the_wait(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, SCENARIO("<faults><metrics-lost at='21s' for='15s'/></faults>"),
             "<rule operator='work' when='tuples_in > 0' for='30s' cooldown='1h'>"
             "<status file='s' text='x'/></rule>");
    g_assert_cmpstr(timeline(trial), ==, "70 status\n");
}

static void test_failures(void)
{
    const char *crashes = SCENARIO("<faults><crash at='10s' operator='work'/>"
                                   "<crash at='20s' operator='keep'/></faults>");
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, crashes, "");
    g_assert_cmpstr(timeline(trial), ==, "15 restart_pe\n25 restart_pe\n");

    simulate(trial, crashes, "<rule on='pe_failure' operator='work'><hold/></rule>");
    g_assert_cmpstr(timeline(trial), ==, "25 restart_pe\n");

    simulate(trial, crashes,
             "<rule on='pe_failure' kind='Work'><restart operator='work'/></rule>"
             "<rule on='pe_failure' kind='Filter'><cancel/></rule>");
    g_assert_cmpstr(timeline(trial), ==, "15 restart_pe\n25 cancel\n");
}

static void test_events_and_texts(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(
        trial,
        SCENARIO("<event at='1m' name='ease' value='80'/><event at='2m' name='ease' value='x'/>"
                 "<event at='3m' name='other' value='10'/>"),
        "<rule on='user' event='ease'>"
        "<control operator='shed' command='share' argument='{event.value / 100}'/></rule>"
        "<metric name='dropped' of='shed_tuples' operator='shed' statistic='rate' window='1m'/>"
        "<rule operator='out' when='time >= 4m'><publish name='{{{job}}}' "
        "value='dropped'/></rule>");
    g_assert_cmpstr(timeline(trial), ==, "60 control\n");
    g_assert_cmpfloat_with_epsilon(
        trial_number(trial, "SELECT value FROM metrics WHERE name = '{App}'"), 20, 0.1);
}

static void test_jobs(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, SCENARIO(""),
             "<rule on='timer' at='1m' every='3m'><cancel job='App'/></rule>"
             "<rule on='job_cancelled'><submit application='App' as='mute' "
             "params='keep=false'/></rule>");
    g_assert_cmpstr(timeline(trial), ==, "60 cancel\n60 submit\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT job, max(value) > 0 FROM metrics WHERE operator = "
                                      "'out' AND name = 'tuples_in' GROUP BY job"),
                    ==, "App|1\nmute|0\n");
    trial_assert_says(trial_rows(trial, "SELECT detail FROM holds"), "no 'App' to act on");
}

static void test_checkpoints_and_outcomes(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial,
             "<scenario name='s' duration='100s'><hosts name='h' count='1' cores='4'/>"
             "<application name='App' recovery='resume' checkpoint='1h'>"
             "<operator name='in' kind='Source' rate='5/s' arrivals='even'/>"
             "<operator name='out' kind='Sink' input='in'/></application>"
             "<faults><crash at='92s' operator='out'/></faults></scenario>",
             "<rule on='timer' at='10s'><checkpoint job='App'/><offload job='App'/></rule>"
             "<rule on='checkpoint' cooldown='1h'><checkpoint-every interval='2 * 15s'/></rule>"
             "<rule on='action_outcome' event='offload'>"
             "<status file='offload' text='{event.subject} {event.outcome}'/></rule>"
             "<rule on='restored' job='App'><status file='restored' text='{job}'/></rule>");
    g_assert_cmpstr(trial_rows(trial, "SELECT round(time_s) FROM events WHERE kind = 'checkpoint' "
                                      "AND time_s < 92"),
                    ==, "10.0\n40.0\n70.0\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT subject, rtrim(detail ->> 'text', char(10)) "
                                      "FROM actions WHERE kind = 'status'"),
                    ==, "offload|App unsupported\nrestored|App\n");
}

/* `home` asks for a stream twice, and the second time `away` has stopped granting it. */
static void test_other_sites(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_sim(trial,
              "<scenario name='s' duration='1m'><link latency='10ms'/>"
              "<site name='home'><host name='h' cores='2'/><orchestrator><rules>"
              "<rule on='timer' at='10s' every='40s'>"
              "<inquire name='q{time}' attributes='type=Stock; priority=2'/></rule>"
              "<rule on='federation' event='running'><withdraw name='{event.subject}'/></rule>"
              "</rules></orchestrator></site>"
              "<site name='away'><host name='a' cores='2'/>"
              "<source name='stock' type='Stock' class='global' rate='5/s'/><orchestrator><rules>"
              "<rule on='timer' at='30s'><honour term='open' on='false'/></rule>"
              "</rules></orchestrator></site>"
              "<cip name='open' grantor='away' grantee='home' default='allow'/></scenario>",
              NULL);
    g_assert_cmpstr(trial_rows(trial, "SELECT kind, subject, outcome FROM actions "
                                      "WHERE kind != 'submit' ORDER BY time_s, seq"),
                    ==,
                    "inquire|q10|done\nwithdraw|q10|done\nhonour|open|done\ninquire|q50|failed\n");
}

static void test_inline(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_sim(trial,
              SCENARIO("<orchestrator><param name='n' value='4'/><rules><param name='n'/>"
                       "<rule on='timer' at='7s'><rescale operator='work' to='n'/></rule>"
                       "</rules></orchestrator>"),
              NULL);
    g_assert_cmpstr(timeline(trial), ==, "7 rescale\n");
    g_assert_cmpfloat(trial_number(trial, "SELECT detail ->> 'to' FROM actions WHERE time_s = 7"),
                      ==, 4);
    trial_ok(trial, "rerun", "results.db", "1", NULL);
    trial_ok(trial, "sim", "scenario.xml", "--policy", "static", NULL);
    g_assert_cmpstr(timeline(trial), ==, "");
}

static void test_errors(void)
{
    static const char *const cases[][2] = {
        {"<rul/>", "did you mean 'rule'"},
        {"<rule when='bussy > 1'><hold/></rule>", "when: *did you mean 'busy'"},
        {"<rule when='unheard_of > 1'><hold/></rule>", "declare it with <metric>"},
        {"<rule when='busy >'><hold/></rule>", "when: "},
        {"<rule on='pe_fail'><hold/></rule>", "pe_failure"},
        {"<rule on='user' for='1m'><hold/></rule>", "'for'"},
        {"<rule on='timer'><hold/></rule>", "add `at` or `every`"},
        {"<rule/>", "does nothing"},
        {"<rule><rescal to='1'/></rule>", "did you mean 'rescale'"},
        {"<rule><rescale/></rule>", "to"},
        {"<rule on='start'><rescale to='2'/></rule>", "nothing for <rescale> to act on"},
        {"<rule><status file='f' text='{busy'/></rule>", "never closed"},
        {"<rule cooldown='2 minutes'><hold/></rule>", "cooldown: "},
        {"<param name='busy' default='1'/>", "is taken"},
        {"<param name='p' default='2' max='1'/>", "out of range"},
        {"<metric name='m' window='1m'/>", "needs a statistic"},
    };
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "scenario.xml", SCENARIO(""));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *rules = g_strdup_printf("<rules>\n\n%s\n</rules>\n", cases[i][0]);
        g_autofree char *pattern = g_strdup_printf("rules.xml:3: *%s", cases[i][1]);

        trial_write(trial, "rules.xml", rules);
        trial_refused(trial, pattern, "sim", "scenario.xml", "--policy", "rules.xml", NULL);
    }
    g_assert_false(trial_has(trial, "results.db"));

    trial_write(trial, "rules.xml", "<rules>\n<rule operator='wrok'><hold/></rule></rules>");
    g_assert_cmpint(trial_run(trial, "sim", "scenario.xml", "--policy", "rules.xml", NULL), >=, 2);
    trial_assert_says(trial->err, "rules.xml:2: no operator 'wrok'; did you mean 'work'");
}

/* The manual's first example settles where 2.5 replicas' worth of load is under 80% busy. */
static void test_manual(void)
{
    g_autoptr(Trial) trial = trial_new();
    g_autofree char *manual = NULL;

    g_assert_true(g_file_get_contents(trial_source(trial, "docs/rules.md"), &manual, NULL, NULL));

    char *rules = strstr(manual, "<rules ");

    *strstr(rules, "```") = '\0';
    trial_write(trial, "rules.xml", rules);
    g_assert_true(meets_schema(trial_path(trial, "rules.xml")));
    trial_sim(trial, SCENARIO(""), "--policy", "rules.xml", "--duration", "30m", NULL);
    g_assert_cmpfloat(trial_figure(trial, "rescales"), >=, 3);
    g_assert_cmpfloat(trial_figure(trial, "tuples_pending"), <, 10);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/rules/for-and-cooldown", test_for_and_cooldown);
    g_test_add_func("/rules/gap-restarts-the-wait", test_gap_restarts_the_wait);
    g_test_add_func("/rules/failures", test_failures);
    g_test_add_func("/rules/events-and-texts", test_events_and_texts);
    g_test_add_func("/rules/jobs", test_jobs);
    g_test_add_func("/rules/checkpoints-and-outcomes", test_checkpoints_and_outcomes);
    g_test_add_func("/rules/other-sites", test_other_sites);
    g_test_add_func("/rules/inline", test_inline);
    g_test_add_func("/rules/errors", test_errors);
    g_test_add_func("/rules/manual", test_manual);
    return g_test_run();
}
