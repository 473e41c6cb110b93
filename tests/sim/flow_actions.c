/* The flow engine under a policy's actions, with operators' models, and what it refuses. */
#include "tests/sim/flow_run.h"

#define EXPORTER(rate)                                                                             \
    "<application name='From'>" EVEN(rate) "<operator name='give' kind='Export' input='src' "      \
                                           "stream='s'/></application>"
#define IMPORTER(attributes)                                                                       \
    "<application name='To'><operator name='get' kind='Import' stream='s' cost='1ms' " attributes  \
    "/>" SINK("get") "</application>"

/* 1,500/s into 1,000/s for 100 s, a pause of 10 s, and then room for 3,000/s. */
static void test_rescale_loses_nothing(void)
{
    g_autoptr(Trial) trial = trial_new();

    flow_run(trial, "duration='300s'",
             HOSTS "<platform rescale='10s'/>" APP(EVEN("1500") WORK("cost='1ms'") SINK("work"))
                 EVENT("100s", "rescale", "work 3"));
    assert_figure("backlog_peak", 50000 - 1000 + 15000, 0);
    assert_figure("tuples_delivered", 450000, 0);
    assert_figure("tuples_lost", 0, 0);
    assert_near(flow_total(trial, "work", "tuples_in"), 450000, 1e-5);
}

static void test_source_rescale_moves_backlog(void)
{
    g_autoptr(Trial) trial = trial_new();

    flow_run(trial, "duration='110s'",
             HOSTS APP(SOURCE("arrivals='even' rate='1500/s' cost='1ms' partitions='4'")
                           SINK("src")) EVENT("100s", "rescale", "src 4"));
    assert_figure("tuples_pending", 50000 - 10 * 2500, 0);
    assert_near(flow_total(trial, "src", "tuples_offered"), 165000, 1e-4);
}

static void test_stop_keeps_the_queue(void)
{
    g_autoptr(Trial) trial = trial_new();

    flow_run(trial, "duration='100s'",
             HOSTS APP(EVEN("1500") WORK("cost='1ms'") SINK("work")) EVENT("20s", "stop", "work")
                 EVENT("50s", "restart", "work"));
    assert_figure("tuples_delivered", 70000, 0);
    assert_figure("tuples_lost", 0, 0);

    flow_run(trial, "duration='100s'",
             HOSTS APP(EVEN("1500") WORK("cost='1ms'") SINK("work"))
                 EVENT("50s", "restart", "work"));
    assert_figure("tuples_lost", 1000, 0);
}

static void test_cancel_loses_the_backlog(void)
{
    g_autoptr(Trial) trial = trial_new();

    flow_run(trial, "duration='100s'",
             HOSTS APP(EVEN("1500") WORK("cost='1ms'") SINK("work")) EVENT("40s", "cancel", "A"));
    assert_figure("tuples_offered", 60000, 0);
    assert_figure("tuples_lost", 20000, 0);
}

static void test_imports(void)
{
    g_autoptr(Trial) trial = trial_new();

    /* The importer holds the exporter back until it is cancelled. */
    flow_run(trial, "duration='100s'",
             HOSTS IMPORTER("") EXPORTER("1500") EVENT("60s", "cancel", "To"));
    assert_figure("tuples_delivered", 60000, 0);
    assert_figure("backlog_peak", 30000 - 2 * 1000, 0);
    assert_figure("tuples_pending", 0, 0);

    flow_run(trial, "duration='100s'", HOSTS IMPORTER("overflow='drop'") EXPORTER("1500"));
    assert_figure("tuples_shed", 50000 - 1000, 0);
    assert_figure("backlog_peak", 0, 0);
}

/* Half of what goes round comes round again, so each source tuple passes twice. */
static void test_circle(void)
{
    g_autoptr(Trial) trial = trial_new();

    flow_run(trial, "duration='100s'",
             HOSTS APP(EVEN("100") "<operator name='back' kind='Import' stream='in'/>"
                                   "<operator name='give' kind='Export' input='src back' "
                                   "stream='s'/>") "<application name='B'><operator name='get' "
                                                   "kind='Import' stream='s'/>"
                                                   "<operator name='half' kind='Work' input='get' "
                                                   "selectivity='0.5'/>"
                                                   "<operator name='again' kind='Export' "
                                                   "input='half' stream='in'/></application>");
    assert_near(flow_total(trial, "half", "tuples_in"), 20000, 1e-4);
    assert_figure("tuples_filtered", 10000, 0);
}

/* The command outlives a rescale, as the operator's shared state does. */
static void test_shed(void)
{
    g_autoptr(Trial) trial = trial_new();

    flow_run(trial, "duration='100s'",
             HOSTS APP(EVEN(
                 "1000") "<operator name='shed' kind='Shed' input='src' share='0.1'/>" SINK("shed"))
                 EVENT("40s", "share", "shed 0.5") EVENT("50s", "share", "shed 7")
                     EVENT("70s", "rescale", "shed 2"));
    assert_figure("tuples_shed", 4000 + 30000, 0);
    assert_near(flow_total(trial, "shed", "shed_tuples"), 34000, 1e-4);
    g_assert_cmpstr(
        trial_rows(trial, "SELECT outcome = 'done' FROM actions WHERE kind = 'control'"), ==,
        "1\n0\n");
}

static void test_filter(void)
{
    g_autoptr(Trial) trial = trial_new();

    flow_run(
        trial, "duration='100s'",
        HOSTS APP(EVEN(
            "1000") "<operator name='a' kind='Filter' input='src' condition='serial % 2 == 0'/>"
                    "<operator name='b' kind='Filter' input='a' condition='serial % 4 == 0'/>" SINK(
                        "b")) EVENT("60s", "condition", "b serial % 10 == 0"));
    assert_figure("tuples_delivered", 60 * 250 + 40 * 100, 0);
    assert_near(flow_total(trial, "a", "rejected_tuples"), 50000, 0);
}

/* A window of 100 tuples sees 1 - 1/e of 100 even keys. */
static void test_aggregate(void)
{
    g_autoptr(Trial) trial = trial_new();

    flow_run(trial, "duration='1000s'",
             HOSTS APP(SOURCE(
                 "arrivals='even' rate='10/s' keys='uniform(100)'") "<operator name='sum' "
                                                                    "kind='Aggregate' input='src' "
                                                                    "window='10s'/>" SINK("sum")));
    assert_figure("tuples_delivered", 99 * 100 * (1 - exp(-1)), 0.005);
    assert_figure("tuples_filtered", 10000 - 99, 0); /* one that closes a window is passed on */
    assert_near(flow_total(trial, "sum", "results"), trial_figure(trial, "tuples_delivered"),
                0.001);
}

static void test_refusals(void)
{
    g_autoptr(Trial) trial = trial_new();
    const char *policy = trial_built(trial, "tests/sim/flow_script.so");

    trial_write(
        trial, "s.xml",
        "<scenario name='t' duration='100s'>" HOSTS APP(
            EVEN("10") "<operator name='sum' kind='Aggregate' input='src' window='10s'/>" SINK(
                "sum")) "</scenario>");
    trial_ok(trial, "sim", "s.xml", "--engine", "flow", "--policy", policy, "--param",
             "watch=results,queue_size", NULL);
    trial_refused(trial, "'late_tuples'*no model*--engine tuple", "sim", "s.xml", "--engine",
                  "flow", "--policy", policy, "--param", "watch=results,late_tuples", NULL);
    trial_ok(trial, "sim", "s.xml", "--policy", policy, "--param", "watch=late_tuples", NULL);

    trial_write(
        trial, "s.xml",
        "<scenario name='t' duration='100s'>" HOSTS APP(EVEN(
            "10") "<operator name='sum' kind='Aggregate' input='src' window='10s'/>" SINK("sum"))
            EVENT("50s", "read", "sum late_tuples") "</scenario>");
    trial_refused(trial, "'late_tuples'*no model", "sim", "s.xml", "--engine", "flow", "--policy",
                  policy, NULL);

    trial_write(trial, "lines.txt", "a\n");
    trial_write(
        trial, "s.xml",
        "<scenario name='t' duration='100s'>" HOSTS APP(
            "<operator name='src' kind='FileSource' file='lines.txt'/>" SINK("src")) "</scenario>");
    trial_refused(trial, "s.xml:1: operator 'src'*--engine tuple", "sim", "s.xml", "--engine",
                  "flow", NULL);
}

/* The note comes before the output is opened, so a bad one ends the run just after it. */
static void test_slow_tuple_run_is_flagged(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "notes.txt", "This is not a database, and is long enough to show it.\n");
    trial_write(
        trial, "s.xml",
        "<scenario name='t' duration='30d'>" HOSTS APP(EVEN("100000") SINK("src")) "</scenario>");
    trial_refused(trial, "hours; --engine flow", "sim", "s.xml", "-o", "notes.txt", NULL);
    trial_ok(trial, "sim", "s.xml", "--duration", "1s", NULL);
    g_assert_null(strstr(trial->err, "--engine flow"));
}

static void test_seeds(void)
{
    const char *body = HOSTS APP(SOURCE("rate='1000/s'") WORK("cost='1ms'") SINK("work"));
    g_autoptr(Trial) trial = trial_new();

    flow_run(trial, "duration='1h' seed='1'", body);
    flow_run(trial, "duration='1h' seed='1'", body);
    flow_run(trial, "duration='1h' seed='2'", body);
    g_assert_cmpstr(
        trial_rows(trial, "SELECT count(*) FROM runs GROUP BY digest ORDER BY min(run_id)"), ==,
        "2\n1\n");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/flow/actions/rescale", test_rescale_loses_nothing);
    g_test_add_func("/flow/actions/source-rescale", test_source_rescale_moves_backlog);
    g_test_add_func("/flow/actions/stop", test_stop_keeps_the_queue);
    g_test_add_func("/flow/actions/cancel", test_cancel_loses_the_backlog);
    g_test_add_func("/flow/actions/imports", test_imports);
    g_test_add_func("/flow/actions/circle", test_circle);
    g_test_add_func("/flow/models/shed", test_shed);
    g_test_add_func("/flow/models/filter", test_filter);
    g_test_add_func("/flow/models/aggregate", test_aggregate);
    g_test_add_func("/flow/models/refusals", test_refusals);
    g_test_add_func("/flow/slow-tuple-run", test_slow_tuple_run_is_flagged);
    g_test_add_func("/flow/seeds", test_seeds);
    return g_test_run();
}
