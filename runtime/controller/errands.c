/* Carries out a policy's errands, once the step that asked for them is committed. An external
 * command runs beside the controller. */
#include "runtime/controller/controller.h"

#include "orca/site/request.h"
#include "world/external.h"

typedef struct {
    Controller *controller;
    uint32_t number;
    uint32_t orchestrator;
    int64_t asked_ns;
    OrcaRequest request;
    GSubprocess *process; /* while a command runs */
    GCancellable *abandoned;
} External;

static gboolean is_command(const External *external)
{
    return external_command(external->controller->plan, &external->request) != NULL;
}

static void drop(External *external)
{
    g_ptr_array_remove(external->controller->externals, external);
    orca_request_clear(&external->request);
    g_clear_object(&external->abandoned);
    g_clear_object(&external->process);
    g_free(external);
}

static void conclude(External *external, const OrcaNotice *notice)
{
    Controller *controller = external->controller;

    if (!controller->ending)
        policy_notify(policies_find_attached(controller, external->orchestrator), notice,
                      is_command(external) ? controller_now_ns(controller) : external->asked_ns);
    drop(external);
}

void externals_conclude(Controller *controller, uint32_t number, GBytes *packed)
{
    OrcaNotice *notice = orca_unpack(&orca_notice_shape, packed);

    for (guint i = 0; notice && i < controller->externals->len; i++)
        if (((External *)g_ptr_array_index(controller->externals, i))->number == number)
            conclude(g_ptr_array_index(controller->externals, i), notice);
    orca_unpacked_free(notice);
}

static void report(External *external, ExternalResult *result)
{
    g_autoptr(GBytes) packed = orca_pack(&orca_notice_shape, &result->notice);

    recovery_note(external->controller->recovery, NEWS_EXTERNAL, external->number, packed);
    conclude(external, &result->notice);
    external_result_free(result);
}

static void command_ended(GObject *source G_GNUC_UNUSED, GAsyncResult *result, void *data)
{
    External *external = data;
    g_autoptr(GBytes) output = NULL;
    g_autoptr(GError) error = NULL;

    g_subprocess_communicate_finish(external->process, result, &output, NULL, &error);
    report(external, external_ended(external->request.action, external->process, output, error));
}

static void begin(void *data)
{
    External *external = data;
    const RunPlan *plan = external->controller->plan;
    g_autoptr(GError) error = NULL;

    if (!is_command(external)) {
        report(external, external_simulate(plan, &external->request));
        return;
    }
    if (external->controller->ending) {
        report(external, external_cut_off(external->request.action));
        return;
    }
    external->process = external_spawn(plan, &external->request, &error);
    if (!external->process) {
        report(external, external_ended(external->request.action, NULL, NULL, error));
        return;
    }
    external->abandoned = g_cancellable_new();
    g_subprocess_communicate_async(external->process, NULL, external->abandoned, command_ended,
                                   external);
}

void externals_run(PolicyProcess *policy, const OrcaRequest *request, int64_t at_ns)
{
    Controller *controller = policy->controller;
    External *external = g_new(External, 1);

    *external = (External){controller, controller->external_count++, policy->attached_as, at_ns,
                           .request = orca_request_copy(request)};
    g_ptr_array_add(controller->externals, external);
    recovery_later(controller->recovery, begin, external, NULL);
}

/* Writing a status file or reading an application can be done twice. A command cannot. */
void externals_reconcile(Controller *controller)
{
    g_autoptr(GPtrArray) open = g_ptr_array_copy(controller->externals, NULL, NULL);

    for (guint i = 0; i < open->len; i++) {
        External *external = g_ptr_array_index(open, i);

        if (!is_command(external)) {
            recovery_later(controller->recovery, begin, external, NULL);
            continue;
        }

        g_autoptr(ExternalResult) result = external_cut_off(external->request.action);
        g_autofree char *text = external_describe_cut_off(&external->request);
        controller_warn(controller, "outcome_unknown", FALSE, "%s", text);
        conclude(external, &result->notice);
    }
}

void externals_kill(Controller *controller)
{
    for (guint i = 0; i < controller->externals->len; i++) {
        const External *external = g_ptr_array_index(controller->externals, i);

        if (!external->process)
            continue;
        g_subprocess_force_exit(external->process);
        g_subprocess_wait(external->process, NULL, NULL);
        g_cancellable_cancel(external->abandoned);
    }
}

void externals_abandon(Controller *controller)
{
    externals_kill(controller);
    for (guint i = controller->externals->len; i > 0; i--)
        if (!((External *)g_ptr_array_index(controller->externals, i - 1))->process)
            drop(g_ptr_array_index(controller->externals, i - 1));
    while (controller->externals->len > 0)
        g_main_context_iteration(NULL, TRUE);
}
