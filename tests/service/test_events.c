/* Events and actions as timelines: order, ownership, outcomes, timers and application sets. */
#include <json-glib/json-glib.h>

#include "tests/support/rig.h"

#define APP(name)                                                                                  \
    "<application name='" name "'><operator name='src' kind='Source' rate='1/s'/>"                 \
    "<operator name='work' kind='Work' input='src' cost='1ms' max-parallelism='4'/>"               \
    "<operator name='out' kind='Sink' input='work'/></application>"
#define SETS "!submit !cancel"

static void log_event(G_GNUC_UNUSED Orca *orca, const OrcaEvent *event, Rig *rig)
{
    g_autofree char *keys = g_strjoinv(",", (char **)event->keys);

    g_string_append_printf(rig->seen, "%s %s %d [%s]\n", orca_event_name(event->kind),
                           event->subject, (int)event->epoch, keys);
}

static void watch_failures(Orca *orca, G_GNUC_UNUSED Rig *rig)
{
    orca_submit_all(orca);
    orca_subscribe(orca, (OrcaScope){ORCA_EVENT_PE_FAILURE | ORCA_EVENT_HOST_DOWN, .key = "all"});
    orca_subscribe(orca, (OrcaScope){ORCA_EVENT_PE_FAILURE, "sinks", .operator_type = "Sink"});
    orca_subscribe(orca, (OrcaScope){ORCA_EVENT_PE_FAILURE, "other", .application = "Other"});
}

static void test_failure_epochs(void)
{
    g_autoptr(Rig) rig = rig_new("<hosts name='h' count='1' cores='4'/>" APP("J"), NULL, NULL);

    rig->start = watch_failures;
    rig->event = log_event;
    rig_run(rig, 10);
    rig_crash(rig, "src", 0);
    rig_input(rig, (OrcaInput){ORCA_INPUT_HOST_LOST, .host = 0});
    g_assert_cmpstr(rig->seen->str, ==,
                    "pe_failure J/src 1 [all]\n"
                    "host_down h1 2 [all]\n"
                    "pe_failure J/work 2 [all]\n"
                    "pe_failure J/out 2 [all,sinks]\n");
    rig_expect(rig, "!restart_pe", "");
}

static void remember_h1(Orca *orca, Rig *rig)
{
    rig->ids[0] = orca_find(orca, ORCA_HOST, 0, "h1");
    *(int *)orca_memory(orca, rig->ids[0], sizeof(int)) = 7;
}

static void expect_successor(Orca *orca, Rig *rig)
{
    g_assert_cmpuint(orca_find(orca, ORCA_HOST, 0, "h1"), ==, 0);
    g_assert_cmpuint(orca_find(orca, ORCA_HOST, 0, "next"), ==, rig->ids[0]);
    g_assert_cmpint(*(int *)orca_memory(orca, rig->ids[0], sizeof(int)), ==, 0);
}

static void test_host_number_is_used_again(void)
{
    g_autoptr(Rig) rig = rig_new(APP("J"), NULL, NULL);

    rig->start = remember_h1;
    rig_run(rig, 10);
    rig_notify(rig, (OrcaNotice){ORCA_NOTICE_HOST, .name = "next", .host = {0, 2, TRUE}});
    rig_call(rig, expect_successor);
}

static void tick_tenths(Orca *orca, G_GNUC_UNUSED Rig *rig)
{
    orca_timer(orca, "t", ORCA_SECOND / 10, ORCA_SECOND / 10);
}

static void count_ticks(G_GNUC_UNUSED Orca *orca, const OrcaEvent *event, Rig *rig)
{
    g_ptr_array_set_size(rig->records, 0);
    g_ptr_array_set_size(rig->details, 0);
    if (++rig->ids[0] == 864000)
        g_assert_cmpint(event->time_ns, ==, 86400 * ORCA_SECOND);
}

static void test_timer_does_not_drift(void)
{
    g_autoptr(Rig) rig = rig_new(APP("J"), NULL, NULL);

    rig->start = tick_tenths;
    rig->event = count_ticks;
    rig_run(rig, 86400);
    g_assert_cmpuint(rig->ids[0], ==, 864000);
}

static void watch_epochs(Orca *orca, G_GNUC_UNUSED Rig *rig)
{
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_EPOCH});
}

static void log_time(Orca *orca, const OrcaEvent *event, Rig *rig)
{
    g_assert_cmpint(orca_now(orca), ==, event->time_ns);
    g_string_append_printf(rig->seen, "%g ", (double)event->time_ns / 1e9);
}

/* The world's clock is late by a little, by more, and by over a period. */
static void test_epochs_keep_their_time(void)
{
    static const double clock_s[] = {15.002, 30.9, 62};
    g_autoptr(Rig) rig = rig_new(APP("J"), NULL, NULL);

    rig->start = watch_epochs;
    rig->event = log_time;
    rig_run(rig, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(clock_s); i++) {
        rig->now_ns = llround(clock_s[i] * 1e9);
        rig_run(rig, clock_s[i]);
    }
    g_assert_cmpstr(rig->seen->str, ==, "15 30 60 ");
}

static void set_timers(Orca *orca, G_GNUC_UNUSED Rig *rig)
{
    orca_timer(orca, "moved", ORCA_SECOND, 0);
    orca_timer(orca, "z", 5 * ORCA_SECOND, 0);
    orca_timer(orca, "cancelled", 2 * ORCA_SECOND, ORCA_SECOND);
    orca_timer(orca, "moved", 5 * ORCA_SECOND, 0);
    orca_timer(orca, "cancelled", -1, 0);
    orca_subscribe(orca, (OrcaScope){ORCA_EVENT_EPOCH, .key = "polls"});
    orca_poll(orca, 5 * ORCA_SECOND);
}

static void stop_polls(Orca *orca, G_GNUC_UNUSED Rig *rig)
{
    g_assert_true(orca_unsubscribe(orca, "polls"));
    g_assert_false(orca_unsubscribe(orca, "polls"));
}

static void test_timers_and_polls(void)
{
    g_autoptr(Rig) rig = rig_new(APP("J") "<orchestrator name='o' policy='static'/>", NULL, NULL);

    rig->start = set_timers;
    rig->event = log_event;
    rig_run(rig, 11);
    rig_call(rig, stop_polls);
    rig_run(rig, 60);
    g_assert_cmpstr(rig->seen->str, ==,
                    "epoch o 1 [polls]\ntimer z 0 []\ntimer moved 0 []\nepoch o 2 [polls]\n");
}

static void act_wrongly(Orca *orca, Rig *rig)
{
    OrcaId op = orca_find(orca, ORCA_OPERATOR, 0, "work");
    OrcaAction actions[] = {
        orca_cancel(orca, 9999),         orca_restart(orca, op),
        orca_rescale(orca, op, NAN),     orca_move(orca, orca_list(orca, ORCA_PE, op)[0], op),
        orca_control(orca, 0, "a", "b"),
    };

    for (size_t i = 0; i < G_N_ELEMENTS(actions); i++)
        g_assert_cmpint(orca_outcome(orca, actions[i]), ==, ORCA_OUTCOME_REFUSED);
    g_assert_cmpuint(orca_submit(orca, "K"), ==, 0);
    g_assert_nonnull(strstr(orca_problem(orca), "no application 'K'"));
    g_assert_cmpint(orca_info(orca, 9999)->kind, ==, ORCA_NOTHING);
    g_assert_cmpuint(orca_list(orca, ORCA_PE, 9999)[0], ==, 0);
    g_assert_true(isnan(orca_value(orca, 9999, "tuples_in")));
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_ACTION_OUTCOME});
    rig->event = log_event;
}

static void test_refusals(void)
{
    g_autoptr(Rig) rig = rig_new(APP("J"), NULL, NULL);

    rig_run(rig, 1);
    rig_call(rig, act_wrongly);
    g_assert_cmpstr(rig->seen->str, ==,
                    "action_outcome  0 []\naction_outcome work 0 []\naction_outcome work 0 []\n"
                    "action_outcome J/work 0 []\naction_outcome  0 []\naction_outcome K 0 []\n");
    g_assert_nonnull(strstr(rig_detail(rig, "action_outcome K"), "refused"));
}

static void rescale_with_reason(Orca *orca, G_GNUC_UNUSED Rig *rig)
{
    OrcaId op = orca_find(orca, ORCA_OPERATOR, 0, "work");

    orca_because(orca, "a \"quote\", a \\, a\nline and a bad \xff");
    orca_note(orca, "share", 0.25);
    orca_note(orca, "missing", NAN);
    g_assert_cmpuint(orca_rescale(orca, op, 1), ==, 0);
    g_assert_cmpint(orca_outcome(orca, orca_rescale(orca, op, 99)), ==, ORCA_OUTCOME_PENDING);
    g_assert_cmpuint(orca_rescale(orca, op, 4), ==, 0);
    orca_hold(orca, op);
    orca_hold(orca, op);
}

static void test_reasons(void)
{
    g_autoptr(Rig) rig = rig_new("<platform rescale='10s'/>" APP("J"), NULL, NULL);

    rig_run(rig, 1);
    rig_call(rig, rescale_with_reason);
    rig_run(rig, 20);
    rig_expect(rig, "!rescale ~ action_outcome",
               "0 action_outcome J\n1 !rescale work\n1 ~ work\n11 action_outcome work\n");

    g_autoptr(JsonNode) root = json_from_string(rig_detail(rig, "!rescale"), NULL);
    JsonObject *detail = json_node_get_object(root);
    JsonObject *numbers = json_object_get_object_member(detail, "numbers");
    g_assert_cmpint(json_object_get_int_member(detail, "from"), ==, 1);
    g_assert_cmpint(json_object_get_int_member(detail, "to"), ==, 4);
    g_assert_cmpint(json_object_get_int_member(detail, "asked"), ==, 99);
    g_assert_cmpstr(json_object_get_string_member(detail, "reason"), ==,
                    "a \"quote\", a \\, a\nline and a bad \xef\xbf\xbd");
    g_assert_cmpfloat(json_object_get_double_member(numbers, "share"), ==, 0.25);
    g_assert_true(json_object_get_null_member(numbers, "missing"));
}

static void retry_for_ever(Orca *orca, G_GNUC_UNUSED const OrcaEvent *event, Rig *rig)
{
    g_ptr_array_set_size(rig->records, 0);
    orca_timer(orca, "again", 0, 0);
}

static void test_stopped_time(void)
{
    g_autoptr(Rig) rig = rig_new(APP("J"), NULL, NULL);

    rig->start = tick_tenths;
    rig->event = retry_for_ever;
    rig->may_fail = TRUE;
    rig_run(rig, 1);
    g_assert_nonnull(strstr(rig->error->message, "without letting time pass"));
}

/* top needs middle after 10 s, which needs base after 5 s; side needs base too. */
static void configure_chain(Orca *orca, G_GNUC_UNUSED Rig *rig)
{
    static const char *const ids[] = {"base", "middle", "top", "side"};

    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        g_assert_true(orca_configure(orca, (OrcaConfig){ids[i], "J", .collectable = true,
                                                        .gc_timeout_ns = 30 * ORCA_SECOND}));
    g_assert_true(orca_depend(orca, "top", "middle", 10 * ORCA_SECOND));
    g_assert_true(orca_depend(orca, "middle", "base", 5 * ORCA_SECOND));
    g_assert_true(orca_depend(orca, "side", "base", 0));
    g_assert_false(orca_depend(orca, "base", "top", 0));
    g_assert_nonnull(strstr(orca_problem(orca), "cycle"));
    g_assert_false(orca_depend(orca, "top", "top", 0));
    g_assert_false(orca_configure(orca, (OrcaConfig){"bad", "J", .params = ORCA_TEXTS("no=1")}));
    orca_submit(orca, "top");
}

static void submit_named(Orca *orca, Rig *rig)
{
    orca_submit(orca, rig->seen->str);
}

static void cancel_named(Orca *orca, Rig *rig)
{
    orca_cancel(orca, orca_find(orca, ORCA_JOB, 0, rig->seen->str));
}

static void at(Rig *rig, double time_s, void (*function)(Orca *, Rig *), const char *name)
{
    rig->start = configure_chain;
    rig_run(rig, time_s);
    g_string_assign(rig->seen, name);
    rig_call(rig, function);
}

#define STARTED "0 !submit base\n5 !submit middle\n15 !submit top\n"

static void test_collection(void)
{
    g_autoptr(Rig) rig = rig_new(APP("J"), NULL, NULL);

    at(rig, 100, cancel_named, "top");
    at(rig, 300, submit_named, "side");
    rig_expect(rig, SETS,
               STARTED "100 !cancel top\n130 !cancel middle\n160 !cancel base\n"
                       "300 !submit base-2\n300 !submit side\n");
}

static void test_rescue(void)
{
    g_autoptr(Rig) rig = rig_new(APP("J"), NULL, NULL);

    at(rig, 100, cancel_named, "top");
    at(rig, 129, submit_named, "top");
    rig_run(rig, 1000);
    rig_expect(rig, SETS, STARTED "100 !cancel top\n129 !submit top-2\n");
}

static void test_kept_when_used_or_asked_for(void)
{
    g_autoptr(Rig) used = rig_new(APP("J"), NULL, NULL);
    g_autoptr(Rig) asked = rig_new(APP("J"), NULL, NULL);

    at(used, 50, submit_named, "side");
    at(used, 100, cancel_named, "top");
    rig_run(used, 1000);
    rig_expect(used, SETS, STARTED "50 !submit side\n100 !cancel top\n130 !cancel middle\n");
    at(asked, 50, submit_named, "middle");
    at(asked, 100, cancel_named, "top");
    rig_run(asked, 1000);
    rig_expect(asked, SETS, STARTED "100 !cancel top\n");
}

static void test_cancel_while_waiting(void)
{
    g_autoptr(Rig) rig = rig_new(APP("J"), NULL, NULL);

    at(rig, 1, cancel_named, "base");
    g_assert_nonnull(strstr(rig_detail(rig, "action_outcome base"), "starve"));
    at(rig, 2, cancel_named, "top");
    rig_run(rig, 1000);
    rig_expect(rig, "job_submitted job_cancelled", "0 job_submitted base\n32 job_cancelled base\n");
}

static void need_the_impossible(Orca *orca, G_GNUC_UNUSED Rig *rig)
{
    orca_depend(orca, "J", "huge", 0);
    orca_submit(orca, "J");
}

static void test_refused_producer(void)
{
    g_autoptr(Rig) rig =
        rig_new(APP("J") "<application name='huge'><operator name='s' kind='Source' rate='1/s'/>"
                         "<operator name='w' kind='Sink' input='s' parallelism='9' "
                         "isolate='true'/></application>",
                NULL, NULL);

    rig->start = need_the_impossible;
    rig_run(rig, 10);
    rig_expect(rig, "!submit job_submitted", "0 !submit huge\n0 !submit J\n");
    g_assert_nonnull(strstr(rig_detail(rig, "action_outcome J"), "depends on 'huge'"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/events/failure-epochs", test_failure_epochs);
    g_test_add_func("/events/host-number-is-used-again", test_host_number_is_used_again);
    g_test_add_func("/events/timer-does-not-drift", test_timer_does_not_drift);
    g_test_add_func("/epochs/keep-their-time", test_epochs_keep_their_time);
    g_test_add_func("/events/timers-and-polls", test_timers_and_polls);
    g_test_add_func("/events/stopped-time", test_stopped_time);
    g_test_add_func("/actions/refusals", test_refusals);
    g_test_add_func("/actions/reasons", test_reasons);
    g_test_add_func("/sets/collection", test_collection);
    g_test_add_func("/sets/rescue", test_rescue);
    g_test_add_func("/sets/kept-when-used-or-asked-for", test_kept_when_used_or_asked_for);
    g_test_add_func("/sets/cancel-while-waiting", test_cancel_while_waiting);
    g_test_add_func("/sets/refused-producer", test_refused_producer);
    return g_test_run();
}
