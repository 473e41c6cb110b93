/* The orchestrators: what each is told, and what comes of its steps. Each takes one step at a time,
 * and the controller chooses which and when, so the journal is exactly what the policy got. */
#include "runtime/controller/controller.h"

#include "world/external.h"

void policy_process_free(void *data)
{
    PolicyProcess *policy = data;

    child_end(policy->process);
    line_set(&policy->line, NULL);
    line_set(&policy->asker, NULL);
    orca_step_log_free(policy->step_log);
    orca_node_free(policy->applications);
    g_strfreev(policy->params);
    g_free(policy->policy);
    g_free(policy->name);
    g_free(policy);
}

PolicyProcess *policies_start(Controller *controller, const PolicyOrder *order,
                              PolicyProcess *predecessor, GError **error)
{
    PolicyProcess *policy = g_new(PolicyProcess, 1);

    *policy = (PolicyProcess){
        .controller = controller,
        .name = g_strdup(order->name),
        .policy = g_strdup(order->policy),
        .params = order->params ? g_strdupv((char **)order->params) : g_new0(char *, 1),
        .poll_ns = order->poll_ns,
        .applications = orca_node_copy(order->applications),
        .element = controller->started ? NULL : order->element,
        .of_scenario = !controller->started,
        .attached_as = ORCA_NO_INDEX,
        .predecessor = predecessor,
        .step_log = predecessor ? NULL : orca_step_log_new(order->attempts),
    };
    g_ptr_array_add(controller->policies, policy);
    policy->ended = !life_begin(policy, error);
    return policy->ended ? NULL : policy;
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
                             spec->poll_ns, applications, (OrcaNode *)spec->node,
                             spec->attempts};

        for (guint at = 0; at < spec->applications->len; at++)
            orca_node_append(applications, orca_node_copy(spec->applications->pdata[at]));
        if (!policies_start(controller, &order, NULL, error))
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
    policy->cancelled = TRUE;
    tell_site(policy, ORCA_INPUT_DETACH);
    life_end(policy);
}

/* One that has failed is still told, for the sake of a version that may be swapped in. */
void policy_notify(PolicyProcess *policy, const OrcaNotice *notice, int64_t at_ns)
{
    if (!policy->cancelled)
        orca_step_log_post(policy->step_log, at_ns, notice);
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

static void work(PolicyProcess *policy, int64_t now_ns)
{
    const OrcaStep *step = orca_step_log_take(policy->step_log, now_ns);

    if (!step)
        return;
    life_enter(policy, LIFE_STEPPING);
    line_send(&policy->line,
              &(Message){MESSAGE_STEP, .time_ns = step->at_ns, .notice = step->notice});
}

int64_t policies_work(Controller *controller, int64_t now_ns)
{
    int64_t next_ns = NEVER_NS;

    for (guint i = 0; i < controller->policies->len; i++) {
        PolicyProcess *policy = g_ptr_array_index(controller->policies, i);

        if (policy->ended)
            continue;
        if (policy->life == LIFE_IDLE)
            work(policy, now_ns);
        if (policy->life == LIFE_IDLE)
            next_ns = MIN(next_ns, orca_step_log_wake_ns(policy->step_log));

        int64_t watch_ns = life_watch(policy);
        next_ns = MIN(next_ns, watch_ns);
    }
    return next_ns;
}

gboolean policies_are_idle(const Controller *controller)
{
    for (guint i = 0; i < controller->policies->len; i++) {
        const PolicyProcess *policy = g_ptr_array_index(controller->policies, i);
        gboolean is_up = policy->life == LIFE_IDLE || policy->life == LIFE_STEPPING;

        if (!policy->ended && policy->step_log && !orca_step_log_is_empty(policy->step_log) &&
            (is_up || !controller->ending))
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
        count = fault_schedule_intercept(policy->controller->faults, policy->controller->number,
                                         policy->attached_as, at_ns, requests, count, passed);
    for (uint32_t i = 0; i < count; i++)
        if (!external_is_request(&passed[i]) &&
            !federated_serves(policy->controller->federated, &passed[i]))
            for_site[input.request_count++] = passed[i];
    if (input.request_count > 0)
        agenda_step_site(policy->controller, &input);
    for (uint32_t i = 0; i < count && !policy->controller->ending; i++) {
        if (external_is_request(&passed[i]))
            externals_run(policy, &passed[i], at_ns);
        else if (federated_serves(policy->controller->federated, &passed[i]))
            federated_serve(policy->controller->federated, policy->attached_as, &passed[i], at_ns);
    }
}

void policy_record_step(PolicyProcess *policy, const Message *stepped)
{
    const RunPlan *plan = policy->controller->plan;
    const OrcaStep *step = orca_step_log_take(policy->step_log, -1);

    if (plan->journal && orca_step_log_journals(policy->step_log, step))
        plan->journal(plan, policy->name, step->at_ns, step->notice);
    for (uint32_t i = 0; i < stepped->record_count; i++)
        controller_record(policy->controller, stepped->records[i]);
}

void policy_commit_step(PolicyProcess *policy, const Message *stepped)
{
    OrcaRequests requests = {stepped->request_count, stepped->requests};

    policy_record_step(policy, stepped);
    orca_step_log_commit(policy->step_log, &requests, stepped->mark);
    policy_serve(policy, orca_step_log_time_ns(policy->step_log), requests.items, requests.count);
}

void policies_dismiss(Controller *controller)
{
    for (guint i = 0; i < controller->policies->len; i++) {
        PolicyProcess *policy = g_ptr_array_index(controller->policies, i);
        g_autofree char *problem = g_strdup_printf("policy '%s' stopped answering", policy->policy);

        if (policy->life == LIFE_STEPPING)
            life_fail(policy, problem);
        life_end(policy);
    }
}
