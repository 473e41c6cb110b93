/* Rescales, moves, crashes and circles of imports: what they may lose, and what they may not. */
#include "experiment/launch.h"
#include "random/stream.h"
#include "tests/support/trial.h"

#define SCENARIOS (g_test_thorough() ? 1000U : 30U)

/* In this process, because starting the program takes longer than most of these runs. */
static void simulate(Trial *trial, const char *settings, const char *elements)
{
    g_autofree char *scenario = g_strdup_printf(
        "<scenario name='changes' %s><plugin file='%s'/><orchestrator policy='%s'/>%s</scenario>",
        settings, trial_built(trial, "tests/sim/tuple_checkers.so"),
        trial_built(trial, "tests/sim/tuple_script.so"), elements);
    g_autoptr(GError) error = NULL;

    g_test_message("%s", scenario);
    g_autoptr(Launch) launch = launch_prepare_text(scenario, trial_path(trial, "scenario.xml"),
                                                   &(LaunchSettings){0}, &error);
    g_assert_no_error(error);
    g_autoptr(Store) store = store_open(trial_path(trial, LAUNCH_OUTPUT), STORE_CREATE, &error);
    g_assert_no_error(error);
    launch_simulate(launch, store, world_find("tuple"), &error);
    g_assert_no_error(error);
}

static unsigned pick(DrawStream *stream, unsigned count)
{
    return (unsigned)draw_below(stream, count);
}

#define ONE_OF(stream, ...)                                                                        \
    ((const char *[]){__VA_ARGS__})[pick(stream, G_N_ELEMENTS(((const char *[]){__VA_ARGS__})))]

static void add_site(GString *xml, DrawStream *stream, gboolean rebalances)
{
    g_string_append_printf(xml, "<hosts name='h' count='3' cores='%s'/>", ONE_OF(stream, "1", "8"));
    g_string_append_printf(xml, "<platform failure-detection='700ms' %s",
                           ONE_OF(stream, "", "latency='3ms'", "latency='1ms' bandwidth='1MB/s'"));
    g_string_append_printf(xml, " %s", ONE_OF(stream, "", "pe-start='100ms' rescale='300ms'"));
    g_string_append_printf(xml, " pause='%s'/>",
                           rebalances ? ONE_OF(stream, "moved", "moved", "group")
                                      : ONE_OF(stream, "operator", "job"));
}

/* Times are coarse, so that changes often fall in one instant. */
static void add_event(GString *xml, DrawStream *stream, const char *name, const char *target,
                      unsigned number)
{
    g_string_append_printf(xml, "<event at='%ums' name='%s' value='%s %u'/>",
                           100 * pick(stream, 80), name, target, number);
}

/* The checker sheds any tuple that is out of its key's order, or that follows a loss of state. */
static void test_hand_over_keeps_state_and_order(const void *rebalances)
{
    double rescales = 0;

    for (unsigned seed = 0; seed < SCENARIOS; seed++) {
        DrawStream stream = draw_stream(seed, "test", "hand-over");
        g_autoptr(Trial) trial = trial_new();
        g_autoptr(GString) xml = g_string_new("");

        add_site(xml, &stream, rebalances != NULL);
        g_string_append_printf(
            xml,
            "<application name='A'>"
            "<operator name='in' kind='Source' rate='500/s' count='3000' keys='zipf(40,1)'"
            " partitions='6'/>"
            "<operator name='number' kind='Sequencer' input='in' cost='exponential(2ms)' "
            "queue='30'/>"
            "<operator name='check' kind='OrderChecker' input='number' cost='exponential(3ms)' "
            "queue='%s'/>"
            "<operator name='out' kind='Sink' input='check'/></application>",
            ONE_OF(&stream, "1", "20", "1000"));
        for (unsigned i = 0; i < 12; i++) {
            const char *target = ONE_OF(&stream, "A in", "A number", "A check");

            if (pick(&stream, 4) == 0)
                add_event(xml, &stream, "move", target, 0);
            else
                add_event(xml, &stream, "rescale", target, 1 + pick(&stream, 6));
        }

        simulate(trial, "", xml->str);
        g_assert_cmpfloat(trial_figure(trial, "tuples_shed"), ==, 0);
        g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), ==, 3000);
        rescales += trial_figure(trial, "rescales");
    }
    g_assert_cmpfloat(rescales, >, 2 * SCENARIOS);
}

/* Through crashes, stalls and rescales, also to zero, no key's count skips or repeats. */
static void test_rebalances_keep_checkpoints_exact(void)
{
    double rollbacks = 0;

    for (unsigned seed = 0; seed < SCENARIOS; seed++) {
        DrawStream stream = draw_stream(seed, "test", "exactly-once");
        g_autoptr(Trial) trial = trial_new();
        g_autoptr(GString) xml = g_string_new("");

        add_site(xml, &stream, TRUE);
        g_string_append_printf(
            xml,
            "<application name='A' recovery='resume' checkpoint='400ms'>"
            "<operator name='in' kind='Source' rate='200/s' count='1500' keys='zipf(40,1)'"
            " partitions='6' min-parallelism='0' partition-by='%s'/>"
            "<operator name='number' kind='Sequencer' input='in' cost='exponential(2ms)'"
            " queue='30' min-parallelism='0'/>"
            "<operator name='check' kind='OrderChecker' input='number' cost='exponential(3ms)'"
            " queue='20' min-parallelism='0'/>"
            "<operator name='out' kind='Sink' input='check'/></application>"
            "<event at='9s' name='rescale' value='A in 2'/>"
            "<event at='9s' name='rescale' value='A number 2'/>"
            "<event at='9s' name='rescale' value='A check 2'/>",
            ONE_OF(&stream, "turn", "key"));
        for (unsigned i = 0; i < 10; i++) {
            const char *target = ONE_OF(&stream, "A in", "A number", "A check");

            add_event(xml, &stream, "rescale", target, pick(&stream, 6));
        }
        g_string_append(xml, "<faults>");
        for (unsigned i = 0; i < 2; i++) {
            const char *victim = ONE_OF(&stream, "in", "number", "check", "out");

            g_string_append_printf(xml, "<crash at='%ums' operator='%s'/>", 100 * pick(&stream, 80),
                                   victim);
        }
        g_string_append_printf(xml, "<stall at='%ums' for='1s' operator='in' partition='0'/>",
                               100 * pick(&stream, 80));
        g_string_append(xml, "</faults>");

        simulate(trial, "", xml->str);
        g_assert_cmpfloat(trial_figure(trial, "tuples_shed"), ==, 0);
        g_assert_cmpfloat(trial_figure(trial, "tuples_committed"), ==, 1500);
        rollbacks += trial_figure(trial, "rollbacks");
    }
    g_assert_cmpfloat(rollbacks, >, SCENARIOS);
}

/* This also shows that the checker can detect an error. */
static void test_crash_loses_queue_and_state(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, "",
             "<hosts name='h' count='1' cores='8'/><application name='A'>"
             "<operator name='in' kind='Source' rate='200/s' count='2000' keys='uniform(4)'/>"
             "<operator name='number' kind='Sequencer' input='in' cost='10ms' queue='30'/>"
             "<operator name='check' kind='OrderChecker' input='number'/>"
             "<operator name='out' kind='Sink' input='check'/></application>"
             "<faults><crash at='5s' operator='number'/></faults>");
    g_assert_cmpfloat(trial_figure(trial, "tuples_lost"), ==, 30 + 1);
    g_assert_cmpfloat(trial_figure(trial, "tuples_shed"), ==, 4);
    g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), ==, 2000 - 31 - 4);
}

static void test_restarted_peer_gets_the_final_punctuation(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, "",
             "<hosts name='h' count='1' cores='8'/><application name='A'>"
             "<operator name='in' kind='Source' rate='1000/s' arrivals='even' count='100'/>"
             "<operator name='out' kind='Sink' input='in' cost='1s'/></application>"
             "<faults><crash at='10500ms' operator='out'/></faults>");
    g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), ==, 10);
    g_assert_cmpfloat(trial_figure(trial, "tuples_lost"), ==, 90);
    g_assert_cmpfloat(trial_figure(trial, "replica_seconds"), ==, 2 * 15.5);
}

static void test_operator_failure(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, "duration='20s'",
             "<hosts name='h' count='1' cores='8'/><application name='A'>"
             "<operator name='in' kind='Source' rate='10/s' arrivals='even' pe='p'/>"
             "<operator name='fail' kind='Failer' input='in' pe='p'/>"
             "<operator name='out' kind='Sink' input='fail'/></application>");
    g_assert_cmpfloat(trial_figure(trial, "tuples_lost"), ==, 1);
    g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), ==, 199);
    trial_assert_says(
        trial_rows(trial, "SELECT time_s, detail FROM events WHERE kind='pe_failure'"),
        "15*'fail': it fails on tuple 100");
}

#define CIRCLE(cost)                                                                               \
    "<hosts name='h' count='1' cores='8'/><application name='A'>"                                  \
    "<operator name='in' kind='Source' rate='100/s' arrivals='even'/>"                             \
    "<operator name='back' kind='Import' stream='b' queue='5'/>"                                   \
    "<operator name='work' kind='Work' input='in back' queue='5' " cost "/>"                       \
    "<operator name='away' kind='Export' stream='a' input='work' queue='5'/></application>"        \
    "<application name='B'><operator name='from' kind='Import' stream='a' queue='5'/>"             \
    "<operator name='to' kind='Export' stream='b' input='from' queue='5'/>"                        \
    "<operator name='out' kind='Sink' input='from' queue='5'/></application>"

/* Every queue of the circle fills, and the worker still never rests. */
static void test_circle_cannot_deadlock(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, "duration='20s'", CIRCLE("cost='10ms'"));
    g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), ==, 1999);
    g_assert_cmpfloat(trial_figure(trial, "tuples_shed"), >, 0);
}

static void test_free_circle_is_stopped(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, "duration='1500ms'",
             "<platform failure-detection='1s' pe-start='400ms'/>" CIRCLE(""));
    trial_assert_says(trial_rows(trial, "SELECT detail FROM events WHERE kind = 'pe_failure'"),
                      "time stands still");
}

/* PEs that feed each other have queues in both directions. */
static void test_crossed_pes_cannot_deadlock(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, "",
             "<hosts name='h' count='1' cores='8'/><application name='A'>"
             "<operator name='in' kind='Source' rate='1000/s' count='500' pe='p'/>"
             "<operator name='a' kind='Work' input='in' selectivity='3' queue='1' pe='q'/>"
             "<operator name='b' kind='Work' input='a' cost='5ms' queue='1' pe='p'/>"
             "<operator name='out' kind='Sink' input='b' cost='7ms' queue='1' pe='q'/>"
             "</application>");
    g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), ==, 1500);
}

static const char *run_pipelines(Trial *trial, const char *count)
{
    g_autoptr(GString) xml = g_string_new(
        "<hosts name='h' count='8' cores='64'/><platform failure-detection='300ms'/>"
        "<event at='4321ms' name='rescale' value='A work3 2'/>"
        "<faults><crash at='2100ms' operator='work1'/><slow-host at='6s' host='h2' factor='2'/>"
        "</faults><application name='A'>");

    for (unsigned i = 0; i < 30; i++)
        g_string_append_printf(
            xml,
            "<operator name='in%u' kind='Source' rate='100/s' %s/>"
            "<operator name='work%u' kind='%s' input='in%u' cost='exponential(7ms)' queue='2'/>"
            "<operator name='out%u' kind='Sink' input='work%u'/>",
            i, count, i, i % 10 == 0 ? "Failer" : "Work", i, i, i);
    g_string_append(xml, "</application>");
    simulate(trial, "duration='8s' warmup='1100ms' objective='300ms' resolution='1s'", xml->str);
    return trial_rows(trial,
                      "WITH newest AS (SELECT max(run_id) FROM runs) "
                      "SELECT name, round(value, 9) FROM summary WHERE run_id IN newest UNION "
                      "SELECT subject, time_s FROM events WHERE run_id IN newest UNION "
                      "SELECT name || time_s || operator, round(sum(value), 6) FROM metrics "
                      "WHERE run_id IN newest GROUP BY 1 ORDER BY 1, 2");
}

/* A count, even one that is never reached, keeps a pipeline in the main calendar. */
static void test_islands_change_nothing(void)
{
    g_autoptr(Trial) trial = trial_new();
    const char *apart = run_pipelines(trial, "");
    const char *together = run_pipelines(trial, "count='1000000'");

    g_assert_cmpstr(apart, ==, together);
    g_assert_cmpfloat(trial_figure(trial, "pe_failures"), ==, 4);
    g_assert_cmpfloat(trial_figure(trial, "backlog_peak"), >, 30);
}

static void add_random_operator(GString *xml, DrawStream *stream, unsigned number)
{
    unsigned first = pick(stream, number);
    unsigned second = pick(stream, number);

    g_string_append_printf(xml, "<operator name='o%u' input='o%u", number, first);
    if (second != first && pick(stream, 3) == 0)
        g_string_append_printf(xml, " o%u", second);
    g_string_append_printf(xml, "' %s",
                           ONE_OF(stream, "kind='Work' selectivity='0.7'", "kind='Work'",
                                  "kind='Work' selectivity='2.5'", "kind='Shed' share='0.2'"));
    g_string_append_printf(xml, " %s",
                           ONE_OF(stream, "", "cost='exponential(3ms)'", "wait='2ms' calls='db'"));
    g_string_append_printf(xml, " queue='%s'", ONE_OF(stream, "1", "7", "100"));
    g_string_append_printf(xml, " %s/>",
                           ONE_OF(stream, "", "parallelism='3'", "route='key' parallelism='2'",
                                  "pe='p'", "pe='q'", "pe='q' threaded='true'"));
}

static void add_random_application(GString *xml, DrawStream *stream, const char *name,
                                   gboolean endless)
{
    g_string_append_printf(xml, "<application name='%s'>", name);
    g_string_append_printf(xml, "<operator name='o0' kind='Source' rate='150/s' partitions='4' %s",
                           endless ? "" : "count='900'");
    g_string_append_printf(xml, " %s/>", ONE_OF(stream, "", "overflow='drop'", "retention='1s'"));
    for (unsigned i = 1; i < 6; i++)
        add_random_operator(xml, stream, i);
    g_string_append_printf(xml, "<operator name='away' kind='Export' input='o3' stream='%s'/>",
                           name);
    if (endless)
        g_string_append_printf(xml, "<operator name='o6' kind='Import' stream='%s' queue='9'/>",
                               g_str_equal(name, "A") ? "B" : "A");
    g_string_append_printf(xml, "<operator name='out' kind='Sink' input='o5 o4 %s' cost='1ms'/>",
                           endless ? "o6" : "");
    g_string_append(xml, "</application>");
}

static void add_random_changes(GString *xml, DrawStream *stream, gboolean endless)
{
    for (unsigned i = 0; i < 12; i++) {
        const char *job = ONE_OF(stream, "A", "B");
        g_autofree char *target = g_strdup_printf("%s o%u", job, pick(stream, 6));
        const char *action = endless ? ONE_OF(stream, "rescale", "rescale", "rescale", "move",
                                              "stop", "restart", "cancel", "submit")
                                     : ONE_OF(stream, "rescale", "rescale", "move", "restart");

        add_event(xml, stream, action, target,
                  g_str_equal(action, "rescale") ? 1 + pick(stream, 4) : 0);
    }
    g_string_append(xml, "<faults>");
    for (unsigned i = 0; i < 3; i++) {
        unsigned at_ms = 100 * pick(stream, 80);

        g_string_append_printf(xml, "<crash at='%ums' operator='o%u'/>", at_ms, pick(stream, 6));
    }
    g_string_append_printf(xml, "<host-down at='%ums' host='h2' for='1s'/>",
                           100 * pick(stream, 80));
    g_string_append_printf(xml, "<slow-host at='%ums' host='h1' for='1s' factor='3'/></faults>",
                           100 * pick(stream, 80));
}

/* Half of the runs are cut off in full flow. The others must end by themselves, with nothing left:
 * a lost credit or punctuation would stall them. */
static void test_books_balance(const void *rebalances)
{
    double lost = 0;

    for (unsigned seed = 0; seed < 2 * SCENARIOS; seed++) {
        DrawStream stream = draw_stream(seed, "test", "books");
        gboolean endless = seed % 2 == 0;
        g_autoptr(Trial) trial = trial_new();
        g_autoptr(GString) xml = g_string_new("<service name='db' capacity='3'/>");

        add_site(xml, &stream, rebalances != NULL);
        add_random_application(xml, &stream, "A", endless);
        add_random_application(xml, &stream, "B", endless);
        add_random_changes(xml, &stream, endless);
        simulate(trial, endless ? "duration='8s' objective='1s'" : "resolution='1h'", xml->str);

        g_assert_cmpfloat(trial_number(trial, "SELECT sum(iif(name IN ('tuples_offered', "
                                              "'tuples_created'), value, -value)) FROM summary "
                                              "WHERE name GLOB 'tuples_*'"),
                          ==, 0);
        if (!endless) {
            g_assert_cmpfloat(trial_figure(trial, "tuples_offered"), ==, 1800);
            g_assert_cmpfloat(trial_figure(trial, "tuples_pending"), ==, 0);
            g_assert_cmpfloat(trial_figure(trial, "host_seconds"), <, 3600);
        }
        lost += trial_figure(trial, "tuples_lost");
    }
    g_assert_cmpfloat(lost, >, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/tuple/changes/hand-over", NULL, test_hand_over_keeps_state_and_order);
    g_test_add_data_func("/tuple/rebalance/hand-over", "", test_hand_over_keeps_state_and_order);
    g_test_add_func("/tuple/rebalance/exactly-once", test_rebalances_keep_checkpoints_exact);
    g_test_add_func("/tuple/changes/crash", test_crash_loses_queue_and_state);
    g_test_add_func("/tuple/changes/final-again", test_restarted_peer_gets_the_final_punctuation);
    g_test_add_func("/tuple/changes/operator-failure", test_operator_failure);
    g_test_add_func("/tuple/changes/circle", test_circle_cannot_deadlock);
    g_test_add_func("/tuple/changes/free-circle", test_free_circle_is_stopped);
    g_test_add_func("/tuple/changes/crossed-pes", test_crossed_pes_cannot_deadlock);
    g_test_add_func("/tuple/changes/islands", test_islands_change_nothing);
    g_test_add_data_func("/tuple/changes/books", NULL, test_books_balance);
    g_test_add_data_func("/tuple/rebalance/books", "", test_books_balance);
    return g_test_run();
}
