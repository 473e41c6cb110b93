/* What is due when, and where each request and notice goes. */
#include "world/loop.h"

#include "base/each.h"
#include "base/error.h"
#include "base/format.h"
#include "world/supervisor.h"

void loop_init(ControlLoop *loop, const RunPlan *plan, const LoopWorld *world, void *data)
{
    const GArray *sites = plan->setup->sites;

    *loop = (ControlLoop){
        .plan = plan,
        .world = world,
        .data = data,
        .sites = g_new(LoopSite, sites->len),
        .supervisors = g_ptr_array_new_with_free_func((GDestroyNotify)supervisor_free),
        .calendar = g_sequence_new(NULL),
        .externals = g_ptr_array_new(),
    };
    for (guint i = 0; i < sites->len; i++)
        loop->sites[i] = (LoopSite){&g_array_index(sites, OrcaSiteSpec, i), g_ptr_array_new()};
}

gboolean loop_close(ControlLoop *loop, GError **error)
{
    loop->ending = TRUE;
    loop_drop_externals(loop);
    loop_drop_tasks(loop);
    g_ptr_array_unref(loop->supervisors);
    g_ptr_array_unref(loop->externals);
    g_sequence_free(loop->calendar);
    for (guint i = 0; i < loop->plan->setup->sites->len; i++)
        g_ptr_array_unref(loop->sites[i].attached);
    g_free(loop->sites);

    if (loop->error == NULL)
        loop->error = g_steal_pointer(&loop->policy_error);
    g_clear_error(&loop->policy_error);
    return error_pass_on(error, g_steal_pointer(&loop->error));
}

void loop_warn(ControlLoop *loop, uint32_t site, const char *name, const char *format, ...)
{
    g_autofree char *text = FORMATTED(format);

    OrcaRecord warning = {ORCA_RECORD_WARNING, loop_clock_ns(loop), loop->sites[site].spec->name,
                          .name = name, .detail = text};
    if (loop->world->show_warning != NULL)
        loop->world->show_warning(loop->data, text);
    loop->plan->recorder->record(loop->plan->recorder, &warning);
}

static void post_date(Supervisor *supervisor, int64_t at_ns)
{
    int64_t date_ns = supervisor->loop->date_ns;

    if (date_ns != 0)
        supervisor_post(supervisor, &(OrcaNotice){ORCA_NOTICE_DATE, .date_ns = date_ns}, at_ns);
}

void loop_set_date(ControlLoop *loop, int64_t date_ns)
{
    int64_t origin_ns = date_ns - loop_clock_ns(loop);

    if (ABS(origin_ns - loop->date_ns) < NS_PER_S)
        return;
    loop->date_ns = origin_ns;
    FOR_EACH (Supervisor, supervisor, loop->supervisors) {
        if (supervisor_is_in_charge(supervisor, NULL))
            post_date(supervisor, loop->now_ns);
    }
}

void loop_notify(ControlLoop *loop, uint32_t site, uint32_t orchestrator, const OrcaNotice *notice,
                 int64_t at_ns)
{
    const GPtrArray *attached = loop->sites[site].attached;

    ORCA_CHECK(orchestrator < attached->len);
    if (attached->pdata[orchestrator] == NULL)
        return;
    if (notice->kind == ORCA_NOTICE_START)
        post_date(attached->pdata[orchestrator], at_ns);
    supervisor_post(attached->pdata[orchestrator], notice, at_ns);
}

gboolean loop_take_command(ControlLoop *loop, const OrcaCommand *command, int64_t at_ns)
{
    if (command->kind == ORCA_COMMAND_ADD_JOB && loop->plan->job_added != NULL)
        loop->plan->job_added(loop->plan, command->graph);
    if (command->kind != ORCA_COMMAND_NOTIFY)
        return FALSE;

    if (command->notice->kind == ORCA_NOTICE_SETTINGS ||
        command->notice->kind == ORCA_NOTICE_HELD || command->notice->kind == ORCA_NOTICE_FORGOTTEN)
        return TRUE;

    /* A policy has no use for a checkpoint's state, which would only fill its step log. */
    OrcaNotice notice = *command->notice;
    if (notice.kind == ORCA_NOTICE_CHECKPOINT || notice.kind == ORCA_NOTICE_RESTORED)
        notice.checkpoint.state = NULL;
    loop_notify(loop, command->site, command->orchestrator, &notice, at_ns);
    return TRUE;
}

void loop_send_user_event(ControlLoop *loop, const OrcaUserEventSpec *event)
{
    OrcaNotice notice = {ORCA_NOTICE_USER, .name = event->name, .text = event->value};

    FOR_EACH (Supervisor, supervisor, loop->supervisors) {
        if (supervisor_is_in_charge(supervisor, event->orchestrator))
            supervisor_post(supervisor, &notice, event->at_ns);
    }
}

/* Without other sites there is no federation, and the site refuses what is meant for one. */
static OrcaRequestRoute route_of(const ControlLoop *loop, const OrcaRequest *request)
{
    OrcaRequestRoute route = orca_request_route(request);

    return route == ORCA_ROUTE_FEDERATION && loop->plan->setup->agreements == NULL ? ORCA_ROUTE_SITE
                                                                                   : route;
}

void loop_route(ControlLoop *loop, uint32_t site, uint32_t orchestrator, int64_t at_ns,
                const OrcaRequest *requests, uint32_t count)
{
    if (count == 0 || loop->ending)
        return;

    /* Nearly every step that asks for anything asks for one poll. */
    OrcaRequest few[2];
    g_autofree OrcaRequest *many = count > 1 ? g_new(OrcaRequest, 2 * (size_t)count) : NULL;
    OrcaRequest *passed = many != NULL ? many : few;
    OrcaRequest *batch = passed + count;
    OrcaInput input = {ORCA_INPUT_REQUESTS, at_ns, orchestrator, .requests = batch};

    if (loop->faults != NULL) {
        count = fault_schedule_intercept(loop->faults, site, orchestrator, at_ns, requests, count,
                                         passed);
        requests = passed;
    }
    for (const OrcaRequest *request = requests; request < requests + count; request++) {
        if (route_of(loop, request) == ORCA_ROUTE_FEDERATION)
            loop->world->to_federation(loop->data, site, orchestrator, request, at_ns);
        else if (route_of(loop, request) == ORCA_ROUTE_SITE)
            batch[input.request_count++] = *request;
    }
    if (input.request_count > 0)
        loop->world->to_site(loop->data, site, &input);
    for (const OrcaRequest *request = requests; request < requests + count; request++) {
        if (route_of(loop, request) == ORCA_ROUTE_EXTERNAL)
            loop_begin_external(loop, site, orchestrator, at_ns, request);
    }
}

static gboolean do_due_fault(ControlLoop *loop, Due *due)
{
    if (loop->faults == NULL || !is_due(due, fault_schedule_next_ns(loop->faults)))
        return FALSE;

    FaultEffect effect = fault_schedule_pop(loop->faults);
    switch (effect.kind) {
    case FAULT_EFFECT_NONE:
        break;
    case FAULT_EFFECT_REQUESTS:
        loop_route(loop, effect.site, effect.orchestrator, due->now_ns, effect.requests,
                   effect.request_count);
        break;
    case FAULT_EFFECT_NOTICE:
        loop_notify(loop, effect.site, effect.orchestrator, effect.notice, due->now_ns);
        break;
    case FAULT_EFFECT_INPUT:
        effect.input.now_ns = due->now_ns;
        loop->world->to_site(loop->data, effect.site, &effect.input);
        break;
    case FAULT_EFFECT_POLICY:
        loop_kill_policies(loop, effect.site, effect.name, effect.until_ns);
        break;
    default:
        loop->world->inject(loop->data, &effect);
    }
    return TRUE;
}

static gboolean do_due_user_event(ControlLoop *loop, Due *due)
{
    const GArray *events = loop->plan->setup->user_events;

    if (loop->user_events_sent == events->len ||
        !is_due(due, g_array_index(events, OrcaUserEventSpec, loop->user_events_sent).at_ns))
        return FALSE;
    loop_send_user_event(loop, &g_array_index(events, OrcaUserEventSpec, loop->user_events_sent++));
    return TRUE;
}

/* All but the policies' steps. */
static gboolean do_due(ControlLoop *loop, Due *due)
{
    const LoopWorld *world = loop->world;

    return do_due_fault(loop, due) || (world->metrics != NULL && world->metrics(loop->data, due)) ||
           loop_do_due_task(loop, due) ||
           (world->timeouts != NULL && world->timeouts(loop->data, due)) ||
           do_due_user_event(loop, due);
}

int64_t loop_step(ControlLoop *loop)
{
    Due due = {loop->now_ns, loop->plan->setup->duration_ns};

    return do_due(loop, &due) || loop_do_due_policy(loop, &due) ? loop->now_ns : due.next_ns;
}

int64_t loop_catch_up(ControlLoop *loop)
{
    int64_t end_ns = loop->plan->setup->duration_ns;
    int64_t now_ns = loop_clock_ns(loop);

    /* Nothing happens at the end itself. */
    now_ns = MIN(now_ns, end_ns - 1);
    for (;;) {
        Due oldest = {G_MININT64, end_ns};

        loop_run_at_once(loop);
        do_due(loop, &oldest);
        if (oldest.next_ns > now_ns || loop->error != NULL) {
            int64_t wake_ns = loop_step_policies(loop, now_ns);

            return MIN(oldest.next_ns, wake_ns);
        }
        loop->now_ns = oldest.next_ns;
        do_due(loop, &(Due){loop->now_ns, end_ns});
    }
}
