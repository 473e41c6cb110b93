/* What is due when, in the simulator's order, and the step of the site. */
#include "runtime/controller/controller.h"

/* An input keeps its own time if it is served within this, so that what follows from a timer or a
 * fault happens at the same instant as in simulation. */
#define SLACK_REAL_NS (20 * NS_PER_MS)

typedef struct {
    Task task;
    OrcaInput *input;
    uint64_t serial;
} Item;

static int compare_items(const void *left, const void *right, void *data G_GNUC_UNUSED)
{
    const Item *a = left;
    const Item *b = right;

    if (a->input->now_ns != b->input->now_ns)
        return a->input->now_ns < b->input->now_ns ? -1 : 1;
    return a->serial < b->serial ? -1 : 1;
}

void agenda_add(Controller *controller, Task task, const OrcaInput *input)
{
    g_autoptr(GBytes) packed = orca_pack(&orca_input_shape, input);
    Item *item = g_new(Item, 1);

    *item = (Item){task, orca_unpack(&orca_input_shape, packed), controller->task_count++};
    g_sequence_insert_sorted(controller->agenda, item, compare_items, NULL);
}

void agenda_free_item(void *data)
{
    Item *item = data;

    orca_unpacked_free(item->input);
    g_free(item);
}

/* A policy has no use for a checkpoint's state, which would only fill its journal. */
static void notify(Controller *controller, const OrcaCommand *command, int64_t at_ns)
{
    OrcaNotice notice = *command->notice;

    notice.state = NULL;
    policy_notify(policies_find_attached(controller, command->orchestrator), &notice, at_ns);
}

void agenda_step_site(Controller *controller, const OrcaInput *given)
{
    int64_t slack_ns = (int64_t)((double)SLACK_REAL_NS * controller->options->speed);
    int64_t earliest_ns = controller_now_ns(controller) - slack_ns;
    OrcaInput input = *given;
    OrcaCommands commands;

    if (controller->ending)
        return;
    controller->site_ns = MAX(controller->site_ns, MAX(input.now_ns, earliest_ns));
    input.now_ns = controller->site_ns;
    orca_site_step(controller->site, &input, &commands);
    for (const OrcaCommand *command = commands.items; command < commands.items + commands.count;
         command++) {
        provisioning_on_command(controller->provisioning, input.now_ns, command);
        if (command->kind == ORCA_COMMAND_ADD_JOB && controller->plan->job_added != NULL)
            controller->plan->job_added(controller->plan, command->graph);
        if (command->kind != ORCA_COMMAND_NOTIFY)
            orders_add(controller, command);
        else if (!federated_is_own_orchestrator(controller->federated, command->orchestrator))
            notify(controller, command, input.now_ns);
        federated_follow(controller->federated, command, input.now_ns);
    }
}

static void strike(Controller *controller, int64_t at_ns)
{
    FaultEffect effect = fault_schedule_pop(controller->faults);

    if (effect.kind == FAULT_EFFECT_HOST) {
        host_strike(hosts_find(controller, effect.host), &effect, at_ns);
    } else if (effect.kind == FAULT_EFFECT_CRASH) {
        Incarnation *victim =
            incarnations_find(controller, effect.peer.pe, effect.peer.incarnation);

        if (victim)
            incarnation_crash(controller, victim, at_ns, effect.reason);
    } else if (effect.kind == FAULT_EFFECT_INPUT) {
        effect.input.now_ns = at_ns;
        agenda_step_site(controller, &effect.input);
    } else if (effect.kind == FAULT_EFFECT_POLICY) {
        policies_strike(controller, effect.name, effect.until_ns);
    } else if (effect.kind == FAULT_EFFECT_CONTROLLER) {
        recovery_crash(controller->recovery,
                       clock_to_real_ns(effect.until_ns, controller->origin_real_ns,
                                        controller->options->speed));
    } else if (effect.kind == FAULT_EFFECT_HANGS) {
        incarnations_update_hangs(controller);
    } else if (effect.kind == FAULT_EFFECT_REQUESTS) {
        policy_serve(policies_find_attached(controller, effect.orchestrator), at_ns,
                     effect.requests, effect.request_count);
    } else if (effect.kind == FAULT_EFFECT_NOTICE) {
        policy_notify(policies_find_attached(controller, effect.orchestrator), effect.notice,
                      at_ns);
    } else {
        federated_strike(controller->federated, &effect, at_ns);
    }
}

static int64_t next_fault_ns(const Controller *controller)
{
    return fault_schedule_next_ns(controller->faults);
}

static int64_t next_task_ns(const Controller *controller)
{
    if (g_sequence_is_empty(controller->agenda))
        return NEVER_NS;
    return ((Item *)g_sequence_get(g_sequence_get_begin_iter(controller->agenda)))->input->now_ns;
}

static void run_task(Controller *controller, int64_t at_ns G_GNUC_UNUSED)
{
    GSequenceIter *first = g_sequence_get_begin_iter(controller->agenda);
    const Item *item = g_sequence_get(first);

    item->task(controller, item->input);
    g_sequence_remove(first);
}

static int64_t next_tick_ns(const Controller *controller)
{
    return orca_site_wake_ns(controller->site);
}

static void tick(Controller *controller, int64_t at_ns)
{
    agenda_step_site(controller, &(OrcaInput){.kind = ORCA_INPUT_TICK, .now_ns = at_ns});
}

static const OrcaUserEventSpec *next_event(const Controller *controller)
{
    const GArray *events = controller->plan->setup->user_events;

    if (controller->user_events_sent == events->len)
        return NULL;
    return &g_array_index(events, OrcaUserEventSpec, controller->user_events_sent);
}

static int64_t next_event_ns(const Controller *controller)
{
    return next_event(controller) ? next_event(controller)->at_ns : NEVER_NS;
}

static void send_event(Controller *controller, int64_t at_ns G_GNUC_UNUSED)
{
    policies_send_event(controller, next_event(controller));
    controller->user_events_sent++;
}

/* Of those that are due at one instant, the first here goes first. */
static const struct {
    int64_t (*next_ns)(const Controller *controller);
    void (*run)(Controller *controller, int64_t at_ns);
} duties[] = {
    {next_fault_ns, strike},     {next_task_ns, run_task},
    {next_tick_ns, tick},        {federated_next_ns, federated_work},
    {next_event_ns, send_event}, {books_next_second_ns, books_inspect},
};

int64_t agenda_work(Controller *controller)
{
    int64_t duration_ns = controller->plan->setup->duration_ns;
    int64_t now_ns = controller_now_ns(controller);

    now_ns = MIN(now_ns, duration_ns - 1);
    for (;;) {
        int64_t next_ns = duration_ns;
        size_t first = 0;

        for (size_t i = 0; i < G_N_ELEMENTS(duties); i++) {
            int64_t at_ns = duties[i].next_ns(controller);

            if (at_ns < next_ns) {
                next_ns = at_ns;
                first = i;
            }
        }
        if (next_ns > now_ns) {
            int64_t wake_ns = policies_work(controller, now_ns);

            return MIN(next_ns, wake_ns);
        }
        duties[first].run(controller, next_ns);
    }
}
