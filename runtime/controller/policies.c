/* The orchestrators' processes. Each takes one step at a time, and the controller chooses which and
 * when, so the journal is exactly what the policy got. */
#include "runtime/controller/controller.h"

#include "hosting/errand.h"

/* The policy's own process stops a call that never returns. This is for one that is frozen. */
#define LONGEST_STEP_REAL_NS (120 * NS_PER_S)

typedef struct {
    int64_t at_ns;
    OrcaNotice *notice;
} Posted;

static void free_posted(void *posted)
{
    orca_unpacked_free(((Posted *)posted)->notice);
    g_free(posted);
}

void policy_process_free(void *data)
{
    PolicyProcess *policy = data;

    child_end(policy->process);
    line_set(&policy->line, NULL);
    line_set(&policy->asker, NULL);
    g_queue_clear_full(&policy->notices, free_posted);
    orca_node_free(policy->applications);
    g_strfreev(policy->params);
    g_free(policy->policy);
    g_free(policy->name);
    g_free(policy);
}

static void answer_asker(PolicyProcess *policy, const char *problem)
{
    line_send(&policy->asker, &(Message){MESSAGE_ANSWER, .text = problem, .flag = problem != NULL});
    line_set(&policy->asker, NULL);
}

static void stop(PolicyProcess *policy)
{
    policy->ended = TRUE;
    policy->stepping_since_real_ns = 0;
    g_queue_clear_full(&policy->notices, free_posted);
    line_send(&policy->line, &(Message){.kind = MESSAGE_GOODBYE});
}

/* Its jobs go on without it. */
static void fail(PolicyProcess *policy, const char *problem)
{
    Controller *controller = policy->controller;

    if (policy->ended)
        return;
    stop(policy);
    answer_asker(policy, problem);
    if (policy->of_scenario && !controller->started && !controller->error)
        spyhop_run_broke(&controller->error, "%s", problem);
    else if (policy->opened)
        controller_warn(controller, "policy_failed", FALSE,
                        "Orchestrator %s has ended, and its jobs go on without it: %s",
                        policy->name, problem);
    if (policy->of_scenario && !controller->blemish)
        spyhop_run_broke(&controller->blemish, "%s", problem);
}

static void process_ended(void *data, int wait_status)
{
    PolicyProcess *policy = data;
    g_autofree char *how = child_describe(wait_status);
    g_autofree char *problem = g_strdup_printf("policy '%s' %s", policy->policy, how);

    policy->process = NULL;
    if (policy->ended)
        return;
    doors_hear(policy->controller);
    fail(policy, problem);
}

PolicyProcess *policies_start(Controller *controller, const PolicyOrder *order, GError **error)
{
    PolicyProcess *policy = g_new(PolicyProcess, 1);
    g_autofree char *number = g_strdup_printf("%u", controller->policies->len);
    const char *argv[] = {child_program(), "orchestrator", "--", controller->local_endpoint,
                          number,          order->name,    NULL};

    *policy = (PolicyProcess){
        .controller = controller,
        .number = controller->policies->len,
        .name = g_strdup(order->name),
        .policy = g_strdup(order->policy),
        .params = order->params ? g_strdupv((char **)order->params) : g_new0(char *, 1),
        .poll_ns = order->poll_ns,
        .applications = orca_node_copy(order->applications),
        .element = controller->started ? NULL : order->element,
        .of_scenario = !controller->started,
        .attached_as = ORCA_NO_INDEX,
        .wake_ns = NEVER_NS,
    };
    g_ptr_array_add(controller->policies, policy);
    policy->process =
        child_start(&(ChildSpec){argv, .ended = process_ended, .data = policy}, error);
    policy->ended = policy->process == NULL;
    return policy->process ? policy : NULL;
}

gboolean policies_start_scenario(Controller *controller, GError **error)
{
    const GArray *specs = controller->spec->orchestrators;

    for (guint i = 0; i < specs->len; i++) {
        const OrcaOrchestratorSpec *spec = &g_array_index(specs, OrcaOrchestratorSpec, i);
        const OrcaNode *origin = spec->node ? spec->node : controller->scenario->root;
        g_autoptr(OrcaNode) applications =
            orca_node_new("orchestrator", origin->file, origin->line);
        PolicyOrder order = {spec->name,    spec->policy, (const char *const *)spec->params,
                             spec->poll_ns, applications, (OrcaNode *)spec->node};

        for (guint at = 0; at < spec->applications->len; at++)
            orca_node_append(applications, orca_node_copy(spec->applications->pdata[at]));
        if (!policies_start(controller, &order, error))
            return FALSE;
    }
    return TRUE;
}

/* The newest of that name. */
PolicyProcess *policies_find(const Controller *controller, const char *name)
{
    for (guint i = controller->policies->len; i > 0; i--) {
        PolicyProcess *policy = g_ptr_array_index(controller->policies, i - 1);

        if (policy->attached_as != ORCA_NO_INDEX && g_str_equal(policy->name, name))
            return policy;
    }
    return NULL;
}

PolicyProcess *policies_find_attached(const Controller *controller, uint32_t number)
{
    for (guint i = 0;; i++) {
        ORCA_CHECK(i < controller->policies->len);
        if (((PolicyProcess *)g_ptr_array_index(controller->policies, i))->attached_as == number)
            return g_ptr_array_index(controller->policies, i);
    }
}

static void tell_site(const PolicyProcess *policy, OrcaInputKind kind)
{
    agenda_step_site(policy->controller, &(OrcaInput){kind, controller_now_ns(policy->controller),
                                                      .orchestrator = policy->attached_as});
}

void policy_attach(PolicyProcess *policy)
{
    policy->attached_as = policy->controller->attached_count++;
    tell_site(policy, ORCA_INPUT_ATTACH);
}

void policy_cancel(PolicyProcess *policy)
{
    tell_site(policy, ORCA_INPUT_DETACH);
    stop(policy);
}

void policy_notify(PolicyProcess *policy, const OrcaNotice *notice, int64_t at_ns)
{
    if (policy->ended)
        return;

    g_autoptr(GBytes) packed = orca_pack(&orca_notice_shape, notice);
    Posted *posted = g_new(Posted, 1);
    *posted = (Posted){at_ns, orca_unpack(&orca_notice_shape, packed)};
    g_queue_push_tail(&policy->notices, posted);

    /* The answer to a poll comes before the timers of the poll's instant. */
    if (notice->kind == ORCA_NOTICE_METRICS) {
        posted->at_ns = policy->step_ns;
        policy->polls_answered++;
    }
}

void policies_send_event(Controller *controller, const OrcaUserEventSpec *event)
{
    OrcaNotice notice = {.kind = ORCA_NOTICE_USER, .name = event->name, .text = event->value};

    for (guint i = 0; i < controller->policies->len; i++) {
        PolicyProcess *policy = g_ptr_array_index(controller->policies, i);

        if (policy->attached_as != ORCA_NO_INDEX &&
            (!event->orchestrator || g_str_equal(event->orchestrator, policy->name)))
            policy_notify(policy, &notice, event->at_ns);
    }
}

static void step(PolicyProcess *policy, int64_t at_ns, const OrcaNotice *notice)
{
    const RunPlan *plan = policy->controller->plan;

    policy->step_ns = MAX(policy->step_ns, at_ns);
    policy->stepping_since_real_ns = clock_real_ns();
    line_send(&policy->line,
              &(Message){MESSAGE_STEP, .time_ns = policy->step_ns, .notice = notice});
    if (plan->journal)
        plan->journal(plan, policy->name, policy->step_ns, notice);
}

static void work(PolicyProcess *policy, int64_t now_ns)
{
    Posted *posted = g_queue_peek_head(&policy->notices);

    if (policy->wake_ns <= now_ns && policy->polls_answered == 0 &&
        (!posted || policy->wake_ns < posted->at_ns)) {
        step(policy, policy->wake_ns, NULL);
    } else if (posted) {
        policy->polls_answered -= posted->notice->kind == ORCA_NOTICE_METRICS;
        step(policy, posted->at_ns, posted->notice);
        free_posted(g_queue_pop_head(&policy->notices));
    }
}

int64_t policies_work(Controller *controller, int64_t now_ns)
{
    int64_t next_ns = NEVER_NS;

    for (guint i = 0; i < controller->policies->len; i++) {
        PolicyProcess *policy = g_ptr_array_index(controller->policies, i);

        if (policy->ended || !policy->opened)
            continue;
        if (policy->stepping_since_real_ns == 0)
            work(policy, now_ns);
        if (policy->stepping_since_real_ns == 0)
            next_ns = MIN(next_ns, policy->wake_ns);
        else if (clock_real_ns() - policy->stepping_since_real_ns > LONGEST_STEP_REAL_NS)
            child_signal(policy->process, SIGKILL);
    }
    return next_ns;
}

gboolean policies_are_idle(const Controller *controller)
{
    for (guint i = 0; i < controller->policies->len; i++) {
        const PolicyProcess *policy = g_ptr_array_index(controller->policies, i);

        if (policy->stepping_since_real_ns != 0 || policy->notices.length > 0)
            return FALSE;
    }
    return TRUE;
}

/* The site gets its requests as one batch, so that rescales can share a pause. */
void policy_serve(PolicyProcess *policy, int64_t at_ns, const OrcaRequest *requests, uint32_t count)
{
    g_autofree OrcaRequest *passed = g_new(OrcaRequest, count);
    g_autofree OrcaRequest *for_site = g_new(OrcaRequest, count);
    OrcaInput input = {ORCA_INPUT_REQUESTS, at_ns, policy->attached_as, .requests = for_site};

    if (count > 0)
        count = fault_schedule_intercept(policy->controller->faults, 0, policy->attached_as, at_ns,
                                         requests, count, passed);
    requests = passed;
    policy->step_ns = MAX(policy->step_ns, at_ns);
    for (uint32_t i = 0; i < count; i++)
        if (!errand_is_one(&requests[i]))
            for_site[input.request_count++] = requests[i];
    if (input.request_count > 0)
        agenda_step_site(policy->controller, &input);
    for (uint32_t i = 0; i < count && !policy->controller->ending; i++)
        if (errand_is_one(&requests[i]))
            errands_run(policy, &requests[i]);
}

static void take_step(PolicyProcess *policy, const Message *stepped)
{
    Controller *controller = policy->controller;

    for (uint32_t i = 0; i < stepped->record_count; i++)
        controller_record(controller, stepped->records[i]);
    if (stepped->text) {
        fail(policy, stepped->text);
        return;
    }
    policy->stepping_since_real_ns = 0;
    policy->wake_ns = stepped->time_ns;
    if (!policy->opened && controller->started) {
        policy_attach(policy);
        answer_asker(policy, NULL);
    }
    policy->opened = TRUE;
    policy_serve(policy, policy->step_ns, stepped->requests, stepped->request_count);
}

void policies_hear(Controller *controller, const Line *line, const Message *message)
{
    if (message->number >= controller->policies->len)
        return;

    PolicyProcess *policy = g_ptr_array_index(controller->policies, message->number);
    PolicyOrder order = {policy->name,    policy->policy,       (const char *const *)policy->params,
                         policy->poll_ns, policy->applications, policy->element};

    if (policy->ended)
        return;
    if (message->kind == MESSAGE_POLICY_HELLO && !policy->line.route) {
        line_set(&policy->line, line);
        line_send(line,
                  &(Message){MESSAGE_WELCOME, .briefing = &controller->briefing, .order = &order});
    } else if (policy->line.route && g_bytes_equal(policy->line.route, line->route)) {
        take_step(policy, message);
    }
}

void policies_dismiss(Controller *controller)
{
    for (guint i = 0; i < controller->policies->len; i++) {
        PolicyProcess *policy = g_ptr_array_index(controller->policies, i);
        g_autofree char *problem = g_strdup_printf("policy '%s' stopped answering", policy->policy);

        if (policy->stepping_since_real_ns != 0)
            fail(policy, problem);
        stop(policy);
        if (!policy->opened)
            child_signal(policy->process, SIGKILL);
    }
}
