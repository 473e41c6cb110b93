/* The standard operators, run by the PE engine. */

#include "tests/operators/job.h"

#define SOURCE(count)                                                                              \
    "<operator name='in' kind='Source' rate='10/s' arrivals='even' count='" #count "'/>"
#define WRITER(name, input)                                                                        \
    "<operator name='" name "' kind='FileSink' input='" input "' file='" name "' header='no'/>"
#define AT(time, action) "<rule on='timer' at='" time "'>" action "</rule>"
#define RULES(rules) "<orchestrator><rules>" rules "</rules></orchestrator>"

/* The first column of a sink's file. */
static const char *serials(Trial *trial, const char *name)
{
    g_autoptr(GRegex) rest = g_regex_new(",.*\n", 0, 0, NULL);
    char *text = g_regex_replace_literal(rest, job_output(trial, name), -1, 0, " ", 0, NULL);

    g_ptr_array_add(trial->strings, text);
    return text;
}

static void test_selectivity(void)
{
    static const struct {
        const char *setting;
        int delivered;
    } cases[] = {
        {"work.selectivity=0.29", 29}, {"work.selectivity=2.5", 250}, {"work.selectivity=0", 0}};
    g_autoptr(Trial) trial = trial_new();

    job_write(trial, "1m",
              SOURCE(100) "<operator name='work' kind='Work' input='in'/>"
                          "<operator name='out' kind='Sink' input='work'/>",
              "");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        trial_ok(trial, "sim", "scenario.xml", "--set", cases[i].setting, NULL);
        g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), ==, cases[i].delivered);
    }
}

static void test_split(void)
{
    static const char *const cases[][3] = {
        {"by='turn'", "0 2 4 ", "1 3 5 "},
        {"by='copy'", "0 1 2 3 4 5 ", "0 1 2 3 4 5 "},
        {"by='switch'", "0 1 2 3 4 5 ", ""},
        {"conditions='serial in [1, 4] || \";\" == \"\"'", "1 4 ", "0 2 3 5 "},
        {"conditions='serial > 3; serial > 1'", "4 5 ", "2 3 "},
    };
    g_autoptr(Trial) trial = trial_new();

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *operators = g_strdup_printf(
            SOURCE(6) "<operator name='split' kind='Split' input='in' %s/>" WRITER("a", "split:0")
                WRITER("b", "split:1"),
            cases[i][0]);

        job_sim(trial, "1m", operators, "");
        g_assert_cmpstr(serials(trial, "a"), ==, cases[i][1]);
        g_assert_cmpstr(serials(trial, "b"), ==, cases[i][2]);
    }
}

static void test_split_by_key(void)
{
    g_autoptr(Trial) trial = trial_new();

    job_sim(trial, "1m",
            "<operator name='in' kind='Source' rate='10/s' count='200' keys='uniform(7)'/>"
            "<operator name='split' kind='Split' input='in' by='key'/>"
            "<operator name='even' kind='Filter' input='split:0' condition='key % 2 == 0'/>"
            "<operator name='odd' kind='Filter' input='split:1' condition='key % 2 == 1'/>"
            "<operator name='both' kind='Merge' input='even odd'/>"
            "<operator name='out' kind='Sink' input='both'/>",
            "");
    g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), ==, 200);
    g_assert_cmpfloat(job_metric(trial, "odd", "tuples_out"), >, 0);
}

/* Of 300 tuples, 100 come before the commands, and the rescale must not undo them. */
static void test_commands_survive_rescale(void)
{
    g_autoptr(Trial) trial = trial_new();

    job_sim(trial, "1m",
            SOURCE(300) "<operator name='filter' kind='Filter' input='in' condition='false'/>"
                        "<operator name='shed' kind='Shed' input='filter'/>"
                        "<operator name='out' kind='Sink' input='shed'/>",
            RULES(AT("10s", "<control operator='filter' command='condition' argument='true'/>"
                            "<control operator='shed' command='share' argument='0.2'/>"
                            "<control operator='filter' command='condition' argument='nil > 1'/>"
                            "<control operator='shed' command='share' argument='1.5'/>")
                      AT("20s", "<rescale operator='filter' to='2'/>")
                          AT("25s", "<rescale operator='shed' to='2'/>")));
    g_assert_cmpfloat(trial_figure(trial, "tuples_filtered"), ==, 100);
    g_assert_cmpfloat(trial_figure(trial, "tuples_shed"), ==, 40);
    g_assert_cmpfloat(trial_figure(trial, "rescales"), ==, 2);
    g_assert_cmpstr(trial_rows(trial, "SELECT outcome = 'done' FROM actions "
                                      "WHERE kind = 'control' ORDER BY seq"),
                    ==, "1\n1\n0\n0\n");
}

static void test_bad_settings(void)
{
    static const char *const cases[][2] = {
        {"kind='Filter' condition='prize > 1'", "prize"},
        {"kind='Split' outputs='3' conditions='true'", "do not match its 3 outputs"},
        {"kind='Split' by='copy' conditions='true'", "would ignore the conditions"},
        {"kind='Shed' share='2'", "out of range"},
        {"kind='Aggregate' window='10s' slide='3s'", "whole number of slides"},
        {"kind='Aggregate' window='10s' field='price'", "price"},
        {"kind='Aggregate' window='10s' fields='count:int'", "fields of its own"},
        {"kind='FileSink' file='x' separator='ab'", "cannot separate columns"},
    };
    g_autoptr(Trial) trial = trial_new();

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *operators =
            g_strdup_printf(SOURCE(1) "<operator name='it' input='in' %s/>", cases[i][0]);
        g_autofree char *pattern = g_strdup_printf("scenario.xml:3: *%s", cases[i][1]);

        job_write(trial, "1m", operators, "");
        trial_refused(trial, pattern, "sim", "scenario.xml", NULL);
    }
}

/* The example in the manual, built as the manual says. */
static void test_own_library(void)
{
    g_autoptr(Trial) trial = trial_new();
    g_autofree char *manual = NULL;
    int status = 1;

    g_assert_true(
        g_file_get_contents(trial_source(trial, "docs/operators.md"), &manual, NULL, NULL));

    char *code = strstr(manual, "```c\n") + strlen("```c\n");
    const char *command[] = {
        "cc",      "-shared", "-fPIC",    "-I", trial_source(trial, "orca/include"),
        "alarm.c", "-o",      "alarm.so", NULL};

    *strstr(code, "```") = '\0';
    trial_write(trial, "alarm.c", code);
    g_assert_true(g_spawn_sync(trial->folder, (char **)command, NULL, G_SPAWN_SEARCH_PATH, NULL,
                               NULL, NULL, NULL, &status, NULL));
    g_assert_cmpint(status, ==, 0);

    trial_write(trial, "prices.csv", "price\n4\n5.5\n5\n70\n");
    job_sim(trial, "1m",
            "<operator name='in' kind='FileSource' file='prices.csv' fields='price:real'/>"
            "<operator name='alarm' kind='Alarm' input='in' limit='5'/>" WRITER("out", "alarm"),
            "<plugin file='alarm.so'/>");
    g_assert_cmpstr(job_output(trial, "out"), ==, "5.5\n70\n");
    g_assert_cmpfloat(job_metric(trial, "alarm", "alarms"), ==, 2);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/operators/selectivity", test_selectivity);
    g_test_add_func("/operators/split", test_split);
    g_test_add_func("/operators/split-by-key", test_split_by_key);
    g_test_add_func("/operators/commands-survive-rescale", test_commands_survive_rescale);
    g_test_add_func("/operators/bad-settings", test_bad_settings);
    g_test_add_func("/operators/own-library", test_own_library);
    return g_test_run();
}
