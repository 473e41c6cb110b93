/* The control loop as a real world runs it, with a clock and a policy's process that the test moves
 * by hand. */
#include "base/error.h"
#include "tests/support/fixture.h"
#include "world/supervisor.h"

typedef struct {
    PolicyRunner runner;
    OrcaRecorder recorder;
    Scenario *scenario;
    RunPlan plan;
    ControlLoop loop;
    Supervisor *policy;
    const OrcaStep *step; /* in hand */
    int64_t clock_ns;
    int64_t timeout_ns;
    GString *timeline;
} Fake;

static Fake fake;

G_GNUC_PRINTF(2, 3) static void note(int64_t at_ns, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_string_append_printf(fake.timeline, "%g ", ns_to_seconds(at_ns));
    g_string_append_vprintf(fake.timeline, format, arguments);
    g_string_append_c(fake.timeline, '\n');
    va_end(arguments);
}

static void expect(const char *timeline)
{
    g_assert_cmpstr(fake.timeline->str, ==, timeline);
    g_string_truncate(fake.timeline, 0);
}

static gboolean start(G_GNUC_UNUSED Supervisor *supervisor, G_GNUC_UNUSED GError **error)
{
    note(fake.clock_ns, "start");
    return TRUE;
}

static void step(G_GNUC_UNUSED Supervisor *supervisor, const OrcaStep *given)
{
    fake.step = given;
    note(given->at_ns, "step %s",
         given->notice == NULL                          ? "tick"
         : given->notice->kind == ORCA_NOTICE_USER      ? "user"
         : given->notice->kind == ORCA_NOTICE_OUTCOME   ? "outcome"
         : given->notice->kind == ORCA_NOTICE_SET_ASIDE ? "set aside"
                                                        : "other");
}

static gboolean kill_process(G_GNUC_UNUSED Supervisor *supervisor)
{
    note(fake.clock_ns, "kill");
    return TRUE;
}

static void free_process(G_GNUC_UNUSED Supervisor *supervisor)
{
}

static void record(G_GNUC_UNUSED OrcaRecorder *recorder, const OrcaRecord *entry)
{
    note(entry->time_ns, "%s", entry->name);
}

static int64_t clock_ns(G_GNUC_UNUSED void *world)
{
    return fake.clock_ns;
}

static void to_site(G_GNUC_UNUSED void *world, G_GNUC_UNUSED uint32_t site, const OrcaInput *input)
{
    if (input->kind == ORCA_INPUT_REQUESTS)
        note(input->now_ns, "site gets %u", input->request_count);
}

static gboolean do_due_timeout(G_GNUC_UNUSED void *world, Due *due)
{
    if (!is_due(due, fake.timeout_ns))
        return FALSE;
    note(due->now_ns, "timeout");
    fake.timeout_ns = NEVER_NS;
    return TRUE;
}

static void follow_up(G_GNUC_UNUSED ControlLoop *loop, const Task *task)
{
    note(task->input.now_ns, "follow-up");
}

static void run_task(ControlLoop *loop, const Task *task)
{
    note(task->input.now_ns, "task");
    loop_add_task(loop, follow_up, 0, &task->input);
}

/* A scenario with a user event at 5 s, whose policy has started. */
static void set_up(void)
{
    static const LoopWorld world = {clock_ns, to_site, .timeouts = do_due_timeout};

    fake = (Fake){{start, step, kill_process, .free = free_process},
                  {.record = record},
                  fixture_scenario("<scenario duration='1m'><application name='A'>"
                                   "<operator name='in' kind='Source' rate='1/s'/></application>"
                                   "<orchestrator policy='static' attempts='2'/>"
                                   "<event at='5s' name='hello'/></scenario>",
                                   NULL),
                  .timeout_ns = NEVER_NS,
                  .timeline = g_string_new(NULL)};
    fake.plan = (RunPlan){fake.scenario->setup, .recorder = &fake.recorder};
    loop_init(&fake.loop, &fake.plan, &world, NULL);
    fake.loop.runner = &fake.runner;
    g_assert_true(loop_start_policies(&fake.loop, 0));
    g_assert_nonnull(loop_awaited_policy(&fake.loop));
    fake.policy = fake.loop.supervisors->pdata[0];
    supervisor_started(fake.policy, NULL, FALSE);
    loop_attach_policies(&fake.loop, 0);
    fake.loop.started = TRUE;
    expect("0 start\n");
}

static gboolean tear_down(void)
{
    gboolean complete = loop_close(&fake.loop, NULL);

    scenario_free(fake.scenario);
    g_string_free(fake.timeline, TRUE);
    return complete;
}

static int64_t catch_up(int64_t second)
{
    fake.clock_ns = second * NS_PER_S;
    return loop_catch_up(&fake.loop);
}

static void commit(const OrcaRequest *requests, uint32_t count)
{
    supervisor_stepped(fake.policy, fake.step,
                       &(StepResult){{count, requests}, .mark.wake_ns = NEVER_NS});
}

static void test_late_loop_keeps_order(void)
{
    set_up();
    loop_add_task(&fake.loop, run_task, 0, &(OrcaInput){.now_ns = 7 * NS_PER_S});
    loop_add_task(&fake.loop, run_task, 0, &(OrcaInput){.now_ns = 5 * NS_PER_S});
    loop_add_task(&fake.loop, run_task, 0, &(OrcaInput){.now_ns = 20 * NS_PER_S});
    fake.timeout_ns = 5 * NS_PER_S;
    g_assert_cmpint(catch_up(1), ==, 5 * NS_PER_S);
    expect("");
    g_assert_cmpint(catch_up(9), ==, 20 * NS_PER_S);
    expect("5 task\n5 follow-up\n5 timeout\n7 task\n7 follow-up\n5 step user\n");
    g_assert_true(tear_down());
}

static void test_requests_are_routed(void)
{
    const OrcaRequest requests[] = {
        {ORCA_REQUEST_CANCEL, .action = 1},
        {ORCA_REQUEST_EXTERNAL, .action = 2, .name = "page"},
        {ORCA_REQUEST_CANCEL, .action = 3},
    };

    set_up();
    fake.loop.commands_refused = "only watching";
    catch_up(5);
    commit(requests, G_N_ELEMENTS(requests));
    catch_up(6);
    expect("5 step user\n5 site gets 2\n5 step outcome\n");
    g_assert_cmpint(fake.step->notice->answer.outcome, ==, ORCA_OUTCOME_REFUSED);
    g_assert_true(tear_down());
}

static void test_event_that_crashes_is_set_aside(void)
{
    const uint64_t callback = ORCA_START_CALLBACK + 1;

    set_up();
    for (int second = 5; second < 9; second += 2) {
        catch_up(second);
        supervisor_exited(fake.policy, callback, "it crashed");
        catch_up(second + 1);
        supervisor_started(fake.policy, NULL, FALSE);
    }
    catch_up(9);
    commit(NULL, 0);
    catch_up(9);
    expect("5 step user\n5 policy_crashed\n5 kill\n6 start\n"
           "5 step user\n7 policy_crashed\n7 kill\n8 start\n"
           "5 step set aside\n5 step user\n");
    g_assert_true(tear_down());
}

static void test_killed_policy_waits_for_its_process(void)
{
    set_up();
    loop_kill_policies(&fake.loop, 0, NULL, 10 * NS_PER_S);
    catch_up(6);
    supervisor_exited(fake.policy, 0, "it was killed");
    g_assert_cmpint(catch_up(7), ==, 10 * NS_PER_S);
    catch_up(10);
    supervisor_started(fake.policy, NULL, FALSE);
    catch_up(11);
    expect("0 kill\n10 start\n10 step user\n");
    g_assert_true(tear_down());
}

static void test_run_outlives_policy_that_gives_up(void)
{
    g_autoptr(GError) error = NULL;

    set_up();
    catch_up(5);
    spyhop_run_broke(&error, "it gave up");
    supervisor_stepped(fake.policy, fake.step, &(StepResult){.error = error});
    g_assert_no_error(fake.loop.error);
    g_assert_cmpint(catch_up(6), ==, 60 * NS_PER_S);
    expect("5 step user\n5 policy_failed\n");
    g_assert_false(tear_down());
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/loop/late-loop-keeps-order", test_late_loop_keeps_order);
    g_test_add_func("/loop/requests-are-routed", test_requests_are_routed);
    g_test_add_func("/loop/event-that-crashes-is-set-aside", test_event_that_crashes_is_set_aside);
    g_test_add_func("/loop/killed-policy-waits", test_killed_policy_waits_for_its_process);
    g_test_add_func("/loop/run-outlives-policy", test_run_outlives_policy_that_gives_up);
    return g_test_run();
}
