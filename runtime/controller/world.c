/* Real processes as a world of the control loop: its clock, its site, and its faults. */
#include "base/format.h"
#include "base/warn.h"
#include "runtime/controller/books.h"
#include "runtime/controller/checkpoints.h"

#define SLACK_REAL_NS (20 * NS_PER_MS)

int64_t controller_real_ns(const Controller *controller)
{
    return wal_real_ns(controller->wal);
}

int64_t controller_now_ns(const Controller *controller)
{
    if (controller->loop.ending)
        return controller->clock.end_ns;
    if (!controller->loop.started)
        return controller->clock.start_ns;

    int64_t now_ns =
        clock_to_scenario_ns(controller_real_ns(controller), controller->clock.origin_real_ns,
                             controller->options->speed);
    return MIN(now_ns, controller->plan->setup->duration_ns);
}

int64_t controller_step_ns(const Controller *controller, int64_t last_ns, int64_t at_ns)
{
    int64_t slack_ns = (int64_t)((double)SLACK_REAL_NS * controller->options->speed);
    int64_t earliest_ns = controller_now_ns(controller) - slack_ns;

    return MAX(last_ns, MAX(at_ns, earliest_ns));
}

void controller_warn(Controller *controller, const char *name, gboolean once, const char *format,
                     ...)
{
    if (!g_hash_table_add(controller->warned, (char *)name) && once)
        return;
    g_autofree char *text = FORMATTED(format);
    loop_warn(&controller->loop, controller->number, name, "%s", text);
}

void controller_step_site(Controller *controller, const OrcaInput *given)
{
    OrcaInput input = *given;
    OrcaCommands commands;

    if (controller->loop.ending)
        return;
    federated_notice_absence(controller->federated);

    g_autofree OrcaRequest *requests = NULL;
    if (controller->options->start && input.kind == ORCA_INPUT_REQUESTS) {
        requests = start_point_apply(controller, given);
        input.requests = requests;
    }
    input.now_ns = controller_step_ns(controller, controller->clock.site_ns, input.now_ns);
    controller->clock.site_ns = input.now_ns;
    orca_site_step(controller->site, &input, &commands);
    FOR_EACH_IN (const OrcaCommand, command, commands.items, commands.count) {
        checkpoint_files_on_command(controller, command);
        provisioning_on_command(controller->provisioning, input.now_ns, command);
        if (!loop_take_command(&controller->loop, command, input.now_ns))
            broadcast_add(controller, command);
        federated_on_command(controller->federated, command, input.now_ns);
    }
}

static void step_site(ControlLoop *loop, const Task *task)
{
    controller_step_site(loop->data, &task->input);
}

void controller_queue_input(Controller *controller, const OrcaInput *input)
{
    loop_add_task(&controller->loop, step_site, controller->number, input);
}

static int64_t clock_ns(void *controller)
{
    return controller_now_ns(controller);
}

static void to_site(void *controller, G_GNUC_UNUSED uint32_t site, const OrcaInput *input)
{
    controller_step_site(controller, input);
}

static void to_federation(void *controller, G_GNUC_UNUSED uint32_t site, uint32_t orchestrator,
                          const OrcaRequest *request, int64_t at_ns)
{
    federated_serve(((Controller *)controller)->federated, orchestrator, request, at_ns);
}

static gboolean do_due_timeout(void *data, Due *due)
{
    Controller *controller = data;

    if (is_due(due, orca_site_wake_ns(controller->site)))
        controller_step_site(controller, &(OrcaInput){ORCA_INPUT_TICK, .now_ns = due->now_ns});
    else if (is_due(due, federated_next_ns(controller)))
        federated_work(controller, due->now_ns);
    else if (is_due(due, books_next_second_ns(controller)))
        books_inspect(controller, due->now_ns);
    else
        return FALSE;
    return TRUE;
}

static void inject(void *data, const FaultEffect *effect)
{
    Controller *controller = data;
    int64_t at_ns = controller->loop.now_ns;

    if (effect->kind == FAULT_EFFECT_HOST) {
        host_inject(hosts_find(controller, effect->host), effect, at_ns);
    } else if (effect->kind == FAULT_EFFECT_CRASH) {
        Incarnation *target =
            incarnations_find(controller, effect->peer.pe, effect->peer.incarnation);

        if (target)
            incarnation_crash(controller, target, at_ns, effect->reason);
    } else if (effect->kind == FAULT_EFFECT_CONTROLLER) {
        wal_crash(controller->wal,
                  clock_to_real_ns(effect->until_ns, controller->clock.origin_real_ns,
                                   controller->options->speed));
    } else if (effect->kind == FAULT_EFFECT_HANGS) {
        incarnations_update_hangs(controller);
    } else {
        federated_inject(controller->federated, effect, at_ns);
    }
}

static void show_warning(void *controller, const char *text)
{
    if (!wal_is_replaying(((Controller *)controller)->wal))
        warn_at_once(text);
}

static void after_commit(void *controller, void (*effect)(void *data), void *data)
{
    wal_at_most_once(((Controller *)controller)->wal, effect, data, NULL);
}

static void log_outcome(void *controller, uint32_t number, const OrcaNotice *outcome)
{
    g_autoptr(GBytes) packed = orca_pack(&orca_notice_shape, outcome);

    wal_append(((Controller *)controller)->wal, WAL_OUTCOME, number, packed);
}

const LoopWorld controller_world = {
    .clock_ns = clock_ns,
    .to_site = to_site,
    .to_federation = to_federation,
    .timeouts = do_due_timeout,
    .inject = inject,
    .show_warning = show_warning,
    .after_commit = after_commit,
    .log_outcome = log_outcome,
};
