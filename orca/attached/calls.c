/* Decides when the target is called and for what, and backs off from one that does not answer.
 *
 * Actions come first. Metrics are read a little before each multiple of `metric-push`, so that a
 * poll at that time finds them fresh, and are prefetched halfway through that lead. They are also
 * read as soon as a job runs again, when its backlog is at its peak. */
#include "orca/attached/state.h"

#define OBSERVE_NS NS_PER_S
#define EAGER_OBSERVE_NS (NS_PER_S / 4) /* while something is changing */
#define MAX_LEAD_NS (2 * NS_PER_S)
#define FIRST_BACK_OFF_NS (NS_PER_S / 4)
#define MAX_BACK_OFF_NS (30 * NS_PER_S)
#define MAX_RETRY_AFTER_NS (300 * NS_PER_S)
#define SLOW_READINGS 3

int64_t orca_back_off_ns(guint failures)
{
    ORCA_CHECK(failures > 0);
    return MIN(FIRST_BACK_OFF_NS << MIN(failures - 1, 10), MAX_BACK_OFF_NS);
}

static int64_t observe_ns(const OrcaAttached *attached)
{
    gboolean is_changing = attached->actions->len > 0;

    for (const Job *job = NULL; (job = orca_attached_next_job(attached, job)) != NULL;)
        is_changing |= job->unsettled || job->down_ns >= 0;
    return attached->calls.observed_ns + (is_changing ? EAGER_OBSERVE_NS : OBSERVE_NS);
}

static int64_t next_routine_call_ns(const OrcaAttached *attached)
{
    const Calls *calls = &attached->calls;
    int64_t due_ns = observe_ns(attached);

    return MAX(calls->retry_ns, MIN(due_ns, MIN(calls->prefetch_ns, calls->read_ns)));
}

int64_t orca_attached_wake_ns(const OrcaAttached *attached)
{
    int64_t wake_ns = next_routine_call_ns(attached);

    FOR_EACH (const Action, action, attached->actions) {
        wake_ns = MIN(wake_ns, attached_action_due_ns(attached, action));
        if (action->kind == ORCA_REQUEST_RESCALE)
            wake_ns = MIN(wake_ns, attached_rescale_deadline_ns(attached, action));
    }
    return attached->calls.calling ? NEVER_NS : MAX(wake_ns, attached->now_ns);
}

static gboolean prepare_action(OrcaAttached *attached, Action *action, OrcaCall *call)
{
    g_free((uint32_t *)call->parallelism);
    *call = (OrcaCall){ORCA_CALL_SCALE, action->job, .operation = action->operation};
    if (action->kind == ORCA_REQUEST_RESCALE)
        return attached_rescale_prepare(attached, action, call);
    call->kind = action->kind == ORCA_REQUEST_SUBMIT   ? ORCA_CALL_SUBMIT
                 : action->kind == ORCA_REQUEST_CANCEL ? ORCA_CALL_CANCEL
                                                       : ORCA_CALL_CHECKPOINT;
    action->state = ACTION_CALLING;
    return TRUE;
}

/* FALSE if nothing is due. */
static gboolean prepare(OrcaAttached *attached, OrcaCall *call)
{
    int64_t now_ns = attached->now_ns;

    FOR_EACH (Action, action, attached->actions) {
        if (attached_action_due_ns(attached, action) <= now_ns &&
            prepare_action(attached, action, call))
            return TRUE;
    }
    attached_reconcile_actions(attached);
    g_free((uint32_t *)call->parallelism);
    *call = (OrcaCall){.kind = now_ns >= attached->calls.read_ns       ? ORCA_CALL_READ
                               : now_ns >= attached->calls.prefetch_ns ? ORCA_CALL_PREFETCH
                                                                       : ORCA_CALL_OBSERVE};
    return now_ns >= next_routine_call_ns(attached);
}

void attached_call_if_due(OrcaAttached *attached)
{
    Calls *calls = &attached->calls;

    if (calls->calling)
        return;
    attached_reconcile_actions(attached);
    calls->calling = prepare(attached, &calls->call);
    calls->called_ns = attached->now_ns;
    if (calls->calling)
        attached_command(attached, (OrcaAttachedCommand){ORCA_ATTACHED_CALL, .call = &calls->call});
}

static void back_off(OrcaAttached *attached, const char *problem, int64_t retry_after_ns)
{
    Calls *calls = &attached->calls;
    int64_t now_ns = attached->now_ns;

    if (calls->failures++ == 0) {
        calls->silent_ns = now_ns;
        attached_warn(attached, "unreachable",
                      "At %.0f s, %s. Spyhop tries again; meanwhile the policy has no metrics.",
                      ns_to_seconds(now_ns), problem);
    }
    calls->retry_ns =
        now_ns + MAX(orca_back_off_ns(calls->failures), MIN(retry_after_ns, MAX_RETRY_AFTER_NS));
    if (now_ns - calls->silent_ns <= attached->config.max_silence_ns)
        return;

    char *text =
        g_strdup_printf("no good answer for %.0f s (%s); see to %s, or allow more with --wait",
                        ns_to_seconds(now_ns - calls->silent_ns), problem, attached->config.title);
    attached_command(attached, (OrcaAttachedCommand){ORCA_ATTACHED_GIVE_UP,
                                                     .text = attached_keep(attached, text)});
}

/* A sample that is two periods old is missing, and the policy would do nothing without a word. */
static void check_pace(OrcaAttached *attached)
{
    Calls *calls = &attached->calls;
    int64_t reading_ns = attached->now_ns - calls->called_ns;

    if (calls->failures == 0 && reading_ns > attached->site->platform.push_ns &&
        ++calls->slow_readings == SLOW_READINGS)
        attached_warn(
            attached, "slow",
            "Reading the metrics took longer than metric-push (%.1f s), so the policy may "
            "have found them missing. Raise it with --set platform.metric-push=D.",
            ns_to_seconds(reading_ns));
}

static void schedule(OrcaAttached *attached, gboolean answered)
{
    Calls *calls = &attached->calls;
    int64_t now_ns = attached->now_ns;
    int64_t push_ns = attached->site->platform.push_ns;
    int64_t lead_ns = MIN(push_ns / 2, MAX_LEAD_NS);

    if (calls->call.kind == ORCA_CALL_READ) {
        attached_note_backlog(attached);
        check_pace(attached);
        calls->failures = answered ? 0 : calls->failures;
        calls->read_ns = NEVER_NS;
        calls->prefetch_ns = (now_ns + lead_ns) / push_ns * push_ns + push_ns - lead_ns;
    } else if (calls->call.kind == ORCA_CALL_PREFETCH) {
        calls->prefetch_ns = NEVER_NS;
        calls->read_ns = now_ns + lead_ns / 2;
    } else if (calls->call.kind == ORCA_CALL_OBSERVE) {
        calls->observed_ns = now_ns;
        if (calls->resumed && calls->read_ns == NEVER_NS)
            calls->prefetch_ns = now_ns;
        calls->resumed = FALSE;
    }

    /* Only a whole reading ends an outage, so one is tried as soon as the back-off allows. */
    if (calls->failures > 0 && calls->read_ns == NEVER_NS)
        calls->prefetch_ns = 0;
}

void attached_call_ended(OrcaAttached *attached, const OrcaAttachedInput *input)
{
    OrcaCallResult result = input->ended.result;
    const char *text = input->ended.text;
    Calls *calls = &attached->calls;
    Action *withdrawn = g_steal_pointer(&calls->withdrawn);

    ORCA_CHECK(calls->calling && (result == ORCA_RESULT_DONE || text != NULL));
    calls->calling = FALSE;
    if (withdrawn != NULL)
        withdrawn->state = ACTION_CLOSED;
    if (withdrawn != NULL && result != ORCA_RESULT_DONE)
        attached_warn(attached, "rescale",
                      "A rescale that timed out could not be withdrawn (%s), and may yet happen.",
                      text);
    else if (result == ORCA_RESULT_UNANSWERED)
        back_off(attached, text, input->ended.retry_after_ns);

    FOR_EACH (Action, action, attached->actions) {
        if (action->state == ACTION_CALLING)
            attached_action_ended(attached, action, result, text);
    }
    schedule(attached, result != ORCA_RESULT_UNANSWERED);
    attached_reconcile_actions(attached);
}
