/* What policies see: rates, windows and surveys, across restarts, rescales and lost pushes. */
#include "tests/support/rig.h"

#define JOB(work)                                                                                  \
    "<application name='J'><operator name='src' kind='Source' rate='1/s'/>"                        \
    "<operator name='work' kind='Work' input='src' cost='1ms' " work "/>"                          \
    "<operator name='out' kind='Sink' input='work'/></application>"
#define BY_HAND "<orchestrator policy='static' poll='10s'/>"

static OrcaId work(Orca *orca)
{
    return orca_find(orca, ORCA_OPERATOR, 0, "work");
}

static void watch(Orca *orca, Rig *rig)
{
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_EPOCH});
    orca_submit_all(orca);
    orca_restart_failures(orca, true);
    rig->ids[0] = orca_find(orca, ORCA_JOB, 0, "J");
}

static void log_rate(Orca *orca, const OrcaEvent *event, Rig *rig)
{
    double rate = orca_rate(orca, work(orca), "tuples_in");

    (void)event;
    orca_window(orca, work(orca), "tuples_in", ORCA_RATE, ORCA_HOUR);
    g_string_append_printf(rig->seen, isnan(rate) ? "- " : "%g ", rate);
}

static Rig *watching(const char *body)
{
    Rig *rig = rig_new(body, NULL, NULL);

    rig->start = watch;
    rig->event = log_rate;
    return rig;
}

static void push_at(Rig *rig, double at_s, double value)
{
    rig_run(rig, at_s);
    rig_push(rig, "work", 0, "tuples_in", value);
    rig_run(rig, at_s + 1);
}

static void test_restart(void)
{
    g_autoptr(Rig) rig = watching(JOB("") BY_HAND);

    push_at(rig, 9, 1000);
    g_string_truncate(rig->seen, 0);
    push_at(rig, 19, 2000);
    rig_crash(rig, "work", 0);
    push_at(rig, 29, 300);
    g_assert_cmpstr(rig->seen->str, ==, "100 30 ");
}

static void test_falling_counter(void)
{
    g_autoptr(Rig) rig = watching(JOB("") BY_HAND);

    push_at(rig, 9, 900);
    push_at(rig, 19, 1900);
    push_at(rig, 29, 1890);
    push_at(rig, 39, 2890);
    g_assert_cmpstr(rig->seen->str, ==, "100 100 - 100 ");
}

static void test_missed_sample(void)
{
    g_autoptr(Rig) rig = watching(JOB("") BY_HAND);

    push_at(rig, 9, 100000);
    g_string_truncate(rig->seen, 0);
    push_at(rig, 29, 102000);
    push_at(rig, 39, NAN);
    push_at(rig, 49, 104000);
    g_assert_cmpstr(rig->seen->str, ==, "- 100 - 100 ");
}

static void test_poll_faster_than_push(void)
{
    g_autoptr(Rig) rig = watching(JOB("") "<orchestrator policy='static' poll='1s'/>");

    rig_flow(rig, "work")->in = 50;
    rig_run(rig, 8);
    g_assert_cmpstr(rig->seen->str, ==, "- - - 50 50 50 50 50 ");
}

static void to_five(Orca *orca, G_GNUC_UNUSED Rig *rig)
{
    orca_rescale(orca, work(orca), 5);
}

static void to_one(Orca *orca, G_GNUC_UNUSED Rig *rig)
{
    orca_rescale(orca, work(orca), 1);
}

static void check_total(Orca *orca, G_GNUC_UNUSED Rig *rig)
{
    g_assert_cmpfloat_with_epsilon(orca_value(orca, work(orca), "tuples_in"), 600 * 117, 1e-6);
    g_assert_cmpfloat(orca_value(orca, work(orca), "parallelism"), ==, 5);
    g_assert_cmpfloat_with_epsilon(orca_value(orca, work(orca), "queue_size"), 10, 1e-9);
}

static void test_rescales(void)
{
    g_autoptr(Rig) rig = watching(JOB("parallelism='2'"));

    *rig_flow(rig, "work") = (RigFlow){.in = 600, .queue = 10};
    rig_run(rig, 31);
    rig_call(rig, to_five);
    rig_run(rig, 61);
    rig_call(rig, to_one);
    rig_run(rig, 91);
    rig_call(rig, to_five);
    rig_run(rig, 120);
    g_assert_cmpstr(rig->seen->str, ==, "600 600 600 600 600 600 600 600 ");
    rig_call(rig, check_total);
}

static void check_windows(Orca *orca, G_GNUC_UNUSED Rig *rig)
{
    OrcaId op = work(orca);

    /* The last three samples close 10 s at 300/s and, past a missed one, 20 s at 50/s. */
    g_assert_cmpfloat(orca_window(orca, op, "tuples_in", ORCA_INCREASE, 30 * ORCA_SECOND), ==,
                      4000);
    g_assert_cmpfloat(orca_window(orca, op, "tuples_in", ORCA_SPAN, 30 * ORCA_SECOND), ==, 30);
    g_assert_cmpfloat(orca_window(orca, op, "tuples_in", ORCA_MIN, ORCA_HOUR), ==, 50);
    g_assert_cmpfloat(orca_window(orca, op, "tuples_in", ORCA_MAX, ORCA_HOUR), ==, 300);
    g_assert_cmpfloat(orca_window(orca, op, "tuples_in", ORCA_RATE, ORCA_HOUR), ==, 4900.0 / 39);
    g_assert_true(isnan(orca_window(orca, op, "no_such", ORCA_MEAN, ORCA_HOUR)));
}

static void test_windows(void)
{
    g_autoptr(Rig) rig = watching(JOB("") BY_HAND);

    push_at(rig, 9, 900);
    push_at(rig, 19, 3900);
    push_at(rig, 39, 4900);
    rig_call(rig, check_windows);
}

static void check_skew(Orca *orca, Rig *rig)
{
    const OrcaSurvey *job = orca_survey(orca, rig->ids[0]);
    const OrcaStage *stage = job->stages[1];

    g_assert_true(job->complete);
    g_assert_false(job->stages[0]->scalable);
    g_assert_true(stage->scalable);
    g_assert_cmpfloat_with_epsilon(stage->busiest, 1, 1e-9);
    g_assert_cmpfloat_with_epsilon(stage->busy, 0.5, 1e-9);
    g_assert_cmpfloat_with_epsilon(stage->in_per_s / stage->busiest, 1000, 1e-6);
    g_assert_cmpfloat_with_epsilon(job->stages[2]->demand_per_s, 300, 1e-6);
    g_assert_cmpfloat(orca_measure(orca, stage->id, 0, "tuples_in", ORCA_RATE, 0), ==, 500);
    g_assert_cmpfloat_with_epsilon(orca_rate(orca, job->job, "tuples_in"), 1000, 1e-6);
    g_assert_cmpfloat_with_epsilon(orca_rate(orca, job->job, "tuples_out"), 250, 1e-6);
    g_assert_cmpfloat(orca_rate(orca, orca_list(orca, ORCA_PE, stage->id)[0], "busy_s"), ==, 1);
}

static void check_missing(Orca *orca, Rig *rig)
{
    const OrcaSurvey *job = orca_survey(orca, rig->ids[0]);

    g_assert_false(job->complete);
    g_assert_true(job->stages[0]->complete);
    g_assert_true(isnan(job->stages[1]->in_per_s) && isnan(job->stages[1]->busiest));
    g_assert_true(isnan(orca_value(orca, job->job, "queue_size")));
    g_assert_cmpfloat(orca_value(orca, job->job, "backlog"), ==, 7);
}

static void test_survey(void)
{
    g_autoptr(Rig) rig = watching(JOB("parallelism='4'"));

    *rig_flow(rig, "src") = (RigFlow){.in = 1000, .out = 1000, .offered = 1200, .backlog = 7};
    *rig_flow(rig, "work") = (RigFlow){.in = 1000, .out = 250, .capacity = 500, .hot = 0.5};
    *rig_flow(rig, "out") = (RigFlow){.in = 250};
    rig_run(rig, 30);
    rig_call(rig, check_skew);
    rig_flow(rig, "work")->silent = TRUE;
    rig_run(rig, 45);
    rig_call(rig, check_missing);
}

static void watch_own(Orca *orca, G_GNUC_UNUSED Rig *rig)
{
    orca_submit_all(orca);
    orca_subscribe(orca, (OrcaScope){ORCA_EVENT_OPERATOR_METRIC, .metric = "late"});
}

static void log_metric(Orca *orca, const OrcaEvent *event, Rig *rig)
{
    g_string_append_printf(rig->seen, "%s=%g,%g@%d ", event->name, event->value, event->rate_per_s,
                           (int)event->epoch);
    if (event->value > 100)
        orca_control(orca, event->op, "slow", "down");
}

static void test_own_metric(void)
{
    g_autoptr(Rig) rig = rig_new(JOB("parallelism='2'") BY_HAND, NULL, NULL);

    rig->start = watch_own;
    rig->event = log_metric;
    for (int epoch = 1; epoch <= 3; epoch++) {
        rig_run(rig, epoch * 10 - 1);
        rig_push(rig, "work", 0, "tuples_in", 1);
        rig_push(rig, "work", 1, epoch == 1 ? "tuples_in" : "late", (epoch - 1) * 80);
    }
    rig_run(rig, 30);
    g_assert_cmpstr(rig->seen->str, ==, "late=80,8@2 late=160,8@3 ");
    rig_expect(rig, "operator_metric epoch !control",
               "30 operator_metric work\n30 !control work\n");
}

static void test_no_readers_no_polls(void)
{
    g_autoptr(Rig) rig = rig_new(JOB(""), "static", NULL);

    rig_run(rig, 600);
    g_assert_cmpuint(rig->polls, ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/metrics/restart", test_restart);
    g_test_add_func("/metrics/falling-counter", test_falling_counter);
    g_test_add_func("/metrics/missed-sample", test_missed_sample);
    g_test_add_func("/metrics/poll-faster-than-push", test_poll_faster_than_push);
    g_test_add_func("/metrics/rescales", test_rescales);
    g_test_add_func("/metrics/windows", test_windows);
    g_test_add_func("/metrics/survey", test_survey);
    g_test_add_func("/metrics/own-metric", test_own_metric);
    g_test_add_func("/metrics/no-readers-no-polls", test_no_readers_no_polls);
    return g_test_run();
}
