/* One policy's starts, steps, crashes and swaps. */
#include "world/supervisor.h"

#include "base/each.h"
#include "base/error.h"

/* Starts that fail in a row, outside the policy's callbacks. */
#define MAX_FAILED_STARTS 10

static void end(Supervisor *supervisor, const char *problem)
{
    if (supervisor->loop->runner->end != NULL)
        supervisor->loop->runner->end(supervisor, problem);
    supervisor->state = POLICY_ENDED;
}

/* Once a real run has begun, the jobs go on without their policy. */
static void fail(Supervisor *supervisor, const char *problem)
{
    ControlLoop *loop = supervisor->loop;

    end(supervisor, problem);
    if (loop_is_simulated(loop) || (supervisor->of_scenario && !loop->started)) {
        if (loop->error == NULL)
            spyhop_run_broke(&loop->error, "%s", problem);
        return;
    }
    if (supervisor->has_started)
        loop_warn(loop, supervisor->site, "policy_failed",
                  "Orchestrator %s has ended, and its jobs go on without it: %s",
                  supervisor->spec->name, problem);
    if (supervisor->of_scenario && loop->policy_error == NULL) {
        spyhop_run_broke(&loop->policy_error, "%s", problem);
        supervisor->has_failed_run = TRUE;
    }
}

static gboolean has_instance(const Supervisor *supervisor)
{
    return supervisor->state == POLICY_STARTING || supervisor->state == POLICY_IDLE ||
           supervisor->state == POLICY_STEPPING;
}

static void kill_instance(Supervisor *supervisor)
{
    const PolicyRunner *runner = supervisor->loop->runner;

    if (has_instance(supervisor))
        supervisor->state =
            runner->kill != NULL && runner->kill(supervisor) ? POLICY_KILLED : POLICY_DOWN;
}

static gboolean start_instance(Supervisor *supervisor, GError **error)
{
    ORCA_CHECK(supervisor->state == POLICY_DOWN);
    supervisor->state = POLICY_STARTING;
    return supervisor->loop->runner->start(supervisor, error);
}

/* A step log costs time and memory, so a simulation keeps one only if it can be needed. */
static gboolean can_restart(const ControlLoop *loop, uint32_t site,
                            const OrcaOrchestratorSpec *spec)
{
    const GArray *faults = loop->plan->setup->faults;

    FOR_EACH_VALUE (const OrcaFaultSpec, fault, faults) {
        if (fault->site == site &&
            (fault->kind == ORCA_FAULT_POLICY_CRASH || fault->kind == ORCA_FAULT_CONTROLLER_CRASH))
            return TRUE;
    }
    return !loop_is_simulated(loop) || spec->attempts > 0;
}

Supervisor *supervisor_start(ControlLoop *loop, uint32_t site, const OrcaOrchestratorSpec *spec,
                             Supervisor *predecessor, GError **error)
{
    Supervisor *supervisor = g_new(Supervisor, 1);

    *supervisor = (Supervisor){loop,
                               spec,
                               site,
                               .number = ORCA_NO_INDEX,
                               .predecessor = predecessor,
                               .wake_ns = NEVER_NS,
                               .of_scenario = !loop->started};
    if (predecessor == NULL && can_restart(loop, site, spec))
        supervisor->step_log = orca_step_log_new(spec->attempts);
    if (supervisor->step_log != NULL && orca_setup_is_endless(loop->plan->setup))
        orca_step_log_shorten(supervisor->step_log);
    g_ptr_array_add(loop->supervisors, supervisor);
    if (start_instance(supervisor, error))
        return supervisor;
    supervisor->state = POLICY_ENDED;
    return NULL;
}

void supervisor_free(Supervisor *supervisor)
{
    supervisor->loop->runner->free(supervisor);
    orca_step_log_free(supervisor->step_log);
    g_free(supervisor);
}

/* `supervisor` is NULL for the site's federation. */
static void attach(ControlLoop *loop, uint32_t site, Supervisor *supervisor)
{
    GPtrArray *attached = loop->sites[site].attached;
    OrcaInput input = {ORCA_INPUT_ATTACH, loop_clock_ns(loop), .orchestrator = attached->len};

    if (supervisor != NULL)
        supervisor->number = attached->len;
    g_ptr_array_add(attached, supervisor);
    loop->world->to_site(loop->data, site, &input);
    loop_run_at_once(loop);
}

void supervisor_cancel(Supervisor *supervisor)
{
    ControlLoop *loop = supervisor->loop;
    OrcaInput input = {ORCA_INPUT_DETACH, loop_clock_ns(loop), .orchestrator = supervisor->number};

    supervisor->cancelled = TRUE;
    loop->world->to_site(loop->data, supervisor->site, &input);
    end(supervisor, NULL);
}

gboolean supervisor_is_in_charge(const Supervisor *supervisor, const char *name)
{
    return supervisor->number != ORCA_NO_INDEX &&
           (name == NULL || g_str_equal(name, supervisor->spec->name));
}

static void step(Supervisor *supervisor, const OrcaStep *step)
{
    ORCA_CHECK(supervisor->state == POLICY_IDLE);
    supervisor->state = POLICY_STEPPING;
    supervisor->loop->runner->step(supervisor, step);
}

static int64_t wake_ns(const Supervisor *supervisor)
{
    if (supervisor->state == POLICY_DOWN && !supervisor->loop->ending)
        return supervisor->back_ns;
    if (supervisor->state != POLICY_IDLE)
        return NEVER_NS;
    if (supervisor->step_log == NULL)
        return supervisor->wake_ns;
    return orca_step_log_is_empty(supervisor->step_log)
               ? orca_step_log_wake_ns(supervisor->step_log)
               : G_MININT64;
}

/* Starts it again if it is down, and gives it one step. Ticks are due up to `now_ns`. */
static void work(Supervisor *supervisor, int64_t now_ns)
{
    g_autoptr(GError) error = NULL;

    while (supervisor->state == POLICY_DOWN) {
        if (!start_instance(supervisor, &error))
            fail(supervisor, error->message);
    }
    if (supervisor->state != POLICY_IDLE)
        return;

    const OrcaStep *next = supervisor->step_log != NULL
                               ? orca_step_log_take(supervisor->step_log, now_ns)
                               : &(OrcaStep){.at_ns = now_ns};
    if (next != NULL)
        step(supervisor, next);
}

/* A policy that has failed still gets notices, for a version that may be swapped in. */
void supervisor_post(Supervisor *supervisor, const OrcaNotice *notice, int64_t at_ns)
{
    const ControlLoop *loop = supervisor->loop;
    gboolean simulated = loop_is_simulated(loop);

    if (supervisor->cancelled || (simulated && loop->error != NULL))
        return;
    if (supervisor->step_log == NULL) {
        step(supervisor, &(OrcaStep){at_ns, notice});
        return;
    }

    /* What has piled up is worked off step by step, with the answers to each in between. */
    gboolean is_behind =
        supervisor->state != POLICY_IDLE || !orca_step_log_is_empty(supervisor->step_log);
    orca_step_log_post(supervisor->step_log, at_ns, notice);
    if (simulated && !is_behind)
        work(supervisor, at_ns);
}

static void forget_history(Supervisor *supervisor, const char *why)
{
    loop_warn(supervisor->loop, supervisor->site, "policy_state_lost",
              "Orchestrator %s starts afresh with the jobs that it had, and its state is lost: %s.",
              supervisor->spec->name, why);
    orca_step_log_take_over(supervisor->step_log, loop_clock_ns(supervisor->loop));
}

GBytes *supervisor_history(Supervisor *supervisor)
{
    const Supervisor *old = supervisor->predecessor;

    if (old != NULL && old->step_log != NULL)
        return orca_step_log_snapshot(old->step_log, loop_clock_ns(supervisor->loop));
    if (supervisor->step_log == NULL)
        return NULL;

    GBytes *history = orca_step_log_history(supervisor->step_log);
    if (history == NULL)
        forget_history(supervisor, "its history has grown too long to keep");
    return history;
}

/* A step that the old version is still taking is not committed, so it goes to the new one. */
static gboolean replace_predecessor(Supervisor *supervisor)
{
    ControlLoop *loop = supervisor->loop;
    Supervisor *old = g_steal_pointer(&supervisor->predecessor);

    if (old->step_log == NULL || old->cancelled || loop->ending) {
        fail(supervisor, "the orchestrator was cancelled or swapped meanwhile; try again");
        return FALSE;
    }
    end(old, NULL);
    supervisor->step_log = g_steal_pointer(&old->step_log);
    supervisor->number = old->number;
    supervisor->of_scenario = old->of_scenario;
    loop->sites[old->site].attached->pdata[old->number] = supervisor;
    old->number = ORCA_NO_INDEX;
    if (old->has_failed_run)
        g_clear_error(&loop->policy_error);
    orca_step_log_take_over(supervisor->step_log, loop_clock_ns(loop));
    loop_warn(loop, supervisor->site, "policy_swapped",
              "Orchestrator %s now runs %s, in place of %s.", supervisor->spec->name,
              supervisor->spec->policy, old->spec->policy);
    return TRUE;
}

void supervisor_started(Supervisor *supervisor, const char *problem, gboolean diverged)
{
    ControlLoop *loop = supervisor->loop;

    ORCA_CHECK(supervisor->state == POLICY_STARTING);
    if (diverged && supervisor->has_started) {
        forget_history(supervisor, problem);
        kill_instance(supervisor);
    } else if (problem != NULL) {
        fail(supervisor, problem);
    } else if (supervisor->predecessor == NULL || replace_predecessor(supervisor)) {
        supervisor->state = POLICY_IDLE;
        supervisor->failed_starts = 0;
        supervisor->has_started = TRUE;
        if (supervisor->step_log != NULL)
            orca_step_log_return(supervisor->step_log, loop_clock_ns(loop));
        if (supervisor->number == ORCA_NO_INDEX && loop->started)
            attach(loop, supervisor->site, supervisor);
    }
}

/* FALSE if it is not to be started again. A crash of the policy's own making ends a simulation,
 * unless its <orchestrator> allows for it. */
static gboolean survives_crash(Supervisor *supervisor, uint64_t callback, const char *problem)
{
    gboolean starting = supervisor->state == POLICY_STARTING;

    if (!supervisor->has_started ||
        (loop_is_simulated(supervisor->loop) && supervisor->spec->attempts == 0) ||
        (starting && callback == 0 && ++supervisor->failed_starts == MAX_FAILED_STARTS))
        return FALSE;
    if (starting && callback != 0)
        forget_history(supervisor, problem);
    else if (orca_step_log_crash(supervisor->step_log, callback, problem) == ORCA_CRASH_GIVE_UP)
        return FALSE;
    loop_warn(supervisor->loop, supervisor->site, "policy_crashed",
              "Orchestrator %s has crashed, and starts again: %s", supervisor->spec->name, problem);
    kill_instance(supervisor);
    return TRUE;
}

static void record_step(const Supervisor *supervisor, const OrcaStep *step,
                        const StepResult *result)
{
    const RunPlan *plan = supervisor->loop->plan;

    if (plan->record_input != NULL &&
        (supervisor->step_log == NULL || orca_step_log_is_for_replay(supervisor->step_log, step)))
        plan->record_input(plan, supervisor->spec->name, step->at_ns, step->notice);
    for (uint32_t i = 0; i < result->record_count; i++)
        plan->recorder->record(plan->recorder, &result->records[i]);
}

void supervisor_stepped(Supervisor *supervisor, const OrcaStep *step, const StepResult *result)
{
    int64_t at_ns = step->at_ns;

    ORCA_CHECK(supervisor->state == POLICY_STEPPING);
    if (result->error != NULL && result->callback != 0 &&
        survives_crash(supervisor, result->callback, result->error->message))
        return;
    record_step(supervisor, step, result);
    if (result->error != NULL) {
        fail(supervisor, result->error->message);
        return;
    }
    supervisor->state = POLICY_IDLE;
    supervisor->wake_ns = result->mark.wake_ns;
    if (supervisor->step_log != NULL)
        orca_step_log_commit(supervisor->step_log, &result->requests, &result->mark);
    loop_route(supervisor->loop, supervisor->site, supervisor->number, at_ns,
               result->requests.items, result->requests.count);
}

void supervisor_exited(Supervisor *supervisor, uint64_t callback, const char *problem)
{
    if (has_instance(supervisor) && !survives_crash(supervisor, callback, problem))
        fail(supervisor, problem);
    if (supervisor->state == POLICY_KILLED)
        supervisor->state = POLICY_DOWN;
}

gboolean loop_start_policies(ControlLoop *loop, uint32_t site)
{
    const GArray *specs = loop->sites[site].spec->orchestrators;

    for (guint i = 0; i < specs->len && loop->error == NULL; i++)
        supervisor_start(loop, site, &g_array_index(specs, OrcaOrchestratorSpec, i), NULL,
                         &loop->error);
    return loop->error == NULL;
}

const char *loop_awaited_policy(const ControlLoop *loop)
{
    FOR_EACH (const Supervisor, supervisor, loop->supervisors) {
        if (!supervisor->has_started && supervisor->state != POLICY_ENDED)
            return supervisor->spec->name;
    }
    return NULL;
}

void loop_attach_policies(ControlLoop *loop, uint32_t site)
{
    FOR_EACH (Supervisor, supervisor, loop->supervisors) {
        if (supervisor->site == site)
            attach(loop, site, supervisor);
    }
    if (loop->plan->setup->agreements != NULL)
        attach(loop, site, NULL);
}

Supervisor *loop_find_policy(const ControlLoop *loop, const char *name)
{
    for (guint i = loop->supervisors->len; i-- > 0;) {
        if (supervisor_is_in_charge(loop->supervisors->pdata[i], name))
            return loop->supervisors->pdata[i];
    }
    return NULL;
}

void loop_kill_policies(ControlLoop *loop, uint32_t site, const char *name, int64_t until_ns)
{
    FOR_EACH (Supervisor, supervisor, loop->supervisors) {
        if (supervisor->site != site ||
            (name != NULL && !g_str_equal(name, supervisor->spec->name)))
            continue;
        supervisor->back_ns = MAX(supervisor->back_ns, until_ns);
        kill_instance(supervisor);
    }
}

gboolean loop_do_due_policy(ControlLoop *loop, Due *due)
{
    for (guint i = 0; i < loop->supervisors->len; i++) {
        if (is_due(due, wake_ns(loop->supervisors->pdata[i]))) {
            work(loop->supervisors->pdata[i], due->now_ns);
            return TRUE;
        }
    }
    return FALSE;
}

int64_t loop_step_policies(ControlLoop *loop, int64_t now_ns)
{
    int64_t next_ns = NEVER_NS;

    FOR_EACH (Supervisor, supervisor, loop->supervisors) {
        if (wake_ns(supervisor) <=
            (supervisor->state == POLICY_DOWN ? loop_clock_ns(loop) : now_ns))
            work(supervisor, now_ns);

        int64_t at_ns = wake_ns(supervisor);
        next_ns = MIN(next_ns, at_ns);
    }
    return next_ns;
}

gboolean loop_policies_are_idle(const ControlLoop *loop)
{
    FOR_EACH (const Supervisor, supervisor, loop->supervisors) {
        gboolean is_up = supervisor->state == POLICY_IDLE || supervisor->state == POLICY_STEPPING;
        gboolean comes_back = supervisor->state != POLICY_ENDED && !loop->ending;

        if ((is_up || comes_back) && supervisor->step_log != NULL &&
            !orca_step_log_is_empty(supervisor->step_log))
            return FALSE;
    }
    return TRUE;
}

gboolean loop_finish_notices(ControlLoop *loop)
{
    loop_step_policies(loop, -1);
    return loop_policies_are_idle(loop);
}

void loop_end_policies(ControlLoop *loop)
{
    FOR_EACH (Supervisor, supervisor, loop->supervisors) {
        g_autofree char *problem =
            g_strdup_printf("policy '%s' stopped answering", supervisor->spec->policy);

        if (supervisor->state == POLICY_STEPPING)
            fail(supervisor, problem);
        else
            end(supervisor, NULL);
    }
}
