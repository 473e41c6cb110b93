/* One suite for both worlds. Each scenario is simulated (run 1) and run for real (run 2), and the
 * two must give the same events and actions in the same order, the same errors and the same output.
 */
#include "tests/runtime/live.h"

#include <stdlib.h>

/* A real start takes far less than the stated one, and the steps of a script are further apart than
 * any of them takes, so no order here depends on a race. */
#define HEAD(attributes)                                                                           \
    "<scenario name='both' " attributes "><plugin file='probe.so'/>"                               \
    "<hosts name='h' count='3' cores='2'/>"                                                        \
    "<platform pe-start='1s' failure-detection='1s' metric-push='500ms'/>"                         \
    "<orchestrator policy='./scripted.so'/>"

#define MOVED "<platform pause='moved' rescale='300ms'/>"
#define SOURCE(attributes)                                                                         \
    "<operator name='in' kind='Source' rate='200/s' keys='uniform(40)' " attributes "/>"
#define NUMBER(attributes) "<operator name='number' kind='Number' input='in' " attributes "/>"
#define OUT(input) "<operator name='out' kind='FileSink' input='" input "' file='out.csv'/>"

typedef struct {
    const char *name;
    const char *scenario;
    int status;
    const char *figures; /* the summary figures that must be equal, as an SQL list */
    int rows;            /* in out.csv with its header; 0 if they depend on timing */
    const char *story;   /* a glob that the events must match, so that a case cannot be empty */
} Case;

#define ALL_COUNTS                                                                                 \
    "'tuples_offered', 'tuples_created', 'tuples_delivered', 'tuples_filtered', 'tuples_shed', "   \
    "'tuples_lost', 'tuples_pending', 'rescales', 'pe_failures'"
#define CONTROL_COUNTS "'tuples_offered', 'rescales', 'pe_failures'"

static const Case cases[] = {
    {"graph",
     HEAD("") "<application name='A'>" SOURCE(
         "count='300' parallelism='1'") "<operator name='number' kind='Number' input='in' "
                                        "pe='p' parallelism='2'/>"
                                        "<operator name='odd' kind='Filter' input='number' "
                                        "pe='p' threaded='true' parallelism='2' "
                                        "condition='place % 2 == 1'/>"
                                        "<operator name='twice' kind='Work' input='odd' "
                                        "selectivity='2' queue='5'/>" OUT(
                                            "twice") "</application></scenario>",
     0, ALL_COUNTS, 301, "start*job_submitted|A*"},
    {"rescale",
     HEAD("") "<application name='A'>" SOURCE("count='1500'") NUMBER("wait='6ms' queue='50'")
         OUT("number") "</application><event at='2500ms' name='rescale' value='number 3'/>"
                       "<event at='6s' name='rescale' value='number 2'/></scenario>",
     0, ALL_COUNTS, 1501, "*user|rescale*action_outcome*user|rescale*action_outcome*"},
    {"rebalance",
     HEAD("") MOVED "<application name='A'>" SOURCE("count='1800'") NUMBER("wait='6ms' queue='50'")
         OUT("number") "</application><event at='2500ms' name='rescale' value='number 3'/>"
                       "<event at='6s' name='rescale' value='number 2'/></scenario>",
     0, ALL_COUNTS, 1801, "*user|rescale*action_outcome*user|rescale*action_outcome*"},
    {"stop-and-move",
     HEAD("") "<application name='A'>" SOURCE("count='1500'") NUMBER("")
         OUT("number") "</application><event at='2500ms' name='stop' value='number'/>"
                       "<event at='3500ms' name='restart' value='number'/>"
                       "<event at='6s' name='move' value='in h3'/></scenario>",
     0, ALL_COUNTS, 1501, "*user|stop*user|restart*user|move*"},
    {"faults",
     HEAD("duration='10s'") "<application name='A'>" SOURCE("") NUMBER("parallelism='3'")
         OUT("number") "</application><faults><crash at='2500ms' operator='number' "
                       "replica='1'/>"
                       "<host-down at='6s' host='h1' for='1500ms'/></faults></scenario>",
     0, CONTROL_COUNTS, 0, "*pe_failure|A/number[1]|1*host_down|h1|2*pe_failure*|2*host_up|h1*"},
    {"operator-fails",
     HEAD("duration='6s'") "<application name='A'>" SOURCE(
         "arrivals='even'") "<operator name='weak' kind='Stumble' input='in' "
                            "at='500'/>" OUT("weak") "</application></scenario>",
     0, CONTROL_COUNTS, 0, "*pe_failure|A/weak|1|*tuple 500 is poisoned*"},
    {"external-requests-and-refusals",
     HEAD("") "<application name='A'>" SOURCE(
         "count='1200'") "<operator name='all' kind='Filter' input='in' condition='serial "
                         ">= 0'/>" OUT("all") "</application>"
                                              "<command name='fine' run='true' "
                                              "effect='run'/><command name='bad' "
                                              "run='false' effect='run'/>"
                                              "<event at='2500ms' name='control' "
                                              "value='all condition serial > -1'/>"
                                              "<event at='3s' name='control' value='all "
                                              "nonsense x'/>"
                                              "<event at='3500ms' name='external' "
                                              "value='fine'/><event at='4200ms' "
                                              "name='external' value='bad'/>"
                                              "<event at='4900ms' name='status' "
                                              "value='status.txt ready'/>"
                                              "<event at='5s' name='submit' "
                                              "value='Nothing'/></scenario>",
     0, ALL_COUNTS, 1201, "*user|control*user|external*user|status*"},
    {"streams",
     HEAD("duration='7s'") "<application name='A'>" SOURCE(
         "") "<operator name='feed' kind='Export' input='in' stream='s'/></application>"
             "<application name='B'><operator name='tap' kind='Import' stream='s'/>" OUT(
                 "tap") "</application>"
                        "<event at='2500ms' name='submit' value='B'/><event at='5500ms' "
                        "name='cancel' value='A'/></scenario>",
     0, "'rescales', 'pe_failures'", 0, "*job_submitted|B*connected*job_cancelled|A*"},
    {"policy-gives-up",
     HEAD("duration='3s'") "<application name='A'>" SOURCE("")
         OUT("in") "</application>"
                   "<event at='2500ms' name='quit'/></scenario>",
     3, "'rescales'", 0, "*user|quit*"},
};

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Order is promised per edge, and Number's rows show whether it was kept. */
static char *sorted_output(Trial *trial, int run_id, int rows)
{
    g_auto(GStrv) lines = g_strsplit(live_output(trial, run_id, "out.csv"), "\n", -1);

    g_assert_cmpint(g_strv_length(lines) - 1, ==, rows);
    qsort(lines, g_strv_length(lines), sizeof *lines, compare_lines);
    return g_strjoinv("\n", lines);
}

static const char *events_of(Trial *trial, int run_id)
{
    return trial_rows(trial,
                      "SELECT kind, subject, epoch, json_remove(detail, '$.detected_s') "
                      "FROM events WHERE run_id = %d ORDER BY seq",
                      run_id);
}

static const char *actions_of(Trial *trial, int run_id)
{
    return trial_rows(trial,
                      "SELECT kind, subject, cause, outcome, detail FROM actions "
                      "WHERE run_id = %d ORDER BY seq",
                      run_id);
}

static const char *figures_of(Trial *trial, int run_id, const char *names)
{
    return trial_rows(trial,
                      "SELECT name, value FROM summary WHERE run_id = %d AND name IN (%s) "
                      "ORDER BY name",
                      run_id, names);
}

static void test_case(const void *data)
{
    const Case *tried = data;
    Trial *trial = live_trial_new();

    trial_write(trial, "scenario.xml", tried->scenario);
    for (const char *const *world = (const char *const[]){"sim", "run", NULL}; *world; world++) {
        if (trial_run(trial, *world, "scenario.xml", NULL) != tried->status)
            g_error("%s exited with %d: %s", *world, trial->status, trial->err);
    }

    trial_assert_says(events_of(trial, 1), tried->story);
    g_assert_cmpstr(events_of(trial, 2), ==, events_of(trial, 1));
    g_assert_cmpstr(actions_of(trial, 2), ==, actions_of(trial, 1));
    g_assert_cmpstr(figures_of(trial, 2, tried->figures), ==, figures_of(trial, 1, tried->figures));
    g_assert_cmpstr(trial_rows(trial, "SELECT status, error FROM runs WHERE run_id = 2"), ==,
                    trial_rows(trial, "SELECT status, error FROM runs WHERE run_id = 1"));
    live_assert_books_balance(trial);
    if (tried->rows > 0) {
        g_autofree char *simulated = sorted_output(trial, 1, tried->rows);
        g_autofree char *real = sorted_output(trial, 2, tried->rows);

        g_assert_cmpstr(real, ==, simulated);
    }
    if (tried->status == 0)
        trial_ok(trial, "replay", "results.db", "2", NULL);
    live_trial_finish(trial);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = g_strconcat("/conformance/", cases[i].name, NULL);

        g_test_add_data_func(path, &cases[i], test_case);
    }
    return g_test_run();
}
