/* Carries out a policy's errands. An external command runs beside the controller. */
#include "runtime/controller/controller.h"

#include "hosting/errand.h"

typedef struct {
    PolicyProcess *policy;
    uint32_t action;
    GSubprocess *process;
    GCancellable *abandoned;
} Errand;

static void conclude(PolicyProcess *policy, ErrandResult *result, int64_t at_ns)
{
    policy_notify(policy, &result->notice, at_ns);
    errand_result_free(result);
}

static void command_ended(GObject *source G_GNUC_UNUSED, GAsyncResult *result, void *data)
{
    g_autofree Errand *errand = data;
    Controller *controller = errand->policy->controller;
    g_autoptr(GBytes) output = NULL;
    g_autoptr(GError) error = NULL;

    g_subprocess_communicate_finish(errand->process, result, &output, NULL, &error);
    if (!controller->ending)
        conclude(errand->policy, errand_ended(errand->action, errand->process, output, error),
                 controller_now_ns(controller));
    g_ptr_array_remove(controller->errands, errand);
    g_object_unref(errand->abandoned);
    g_object_unref(errand->process);
}

void errands_run(PolicyProcess *policy, const OrcaRequest *request)
{
    Controller *controller = policy->controller;
    g_autoptr(GError) error = NULL;

    if (!errand_command(controller->plan, request)) {
        conclude(policy, errand_do(controller->plan, request), policy->step_ns);
        return;
    }

    GSubprocess *process = errand_spawn(controller->plan, request, &error);
    if (!process) {
        conclude(policy, errand_ended(request->action, NULL, NULL, error), policy->step_ns);
        return;
    }

    Errand *errand = g_new(Errand, 1);
    *errand = (Errand){policy, request->action, process, g_cancellable_new()};
    g_ptr_array_add(controller->errands, errand);
    g_subprocess_communicate_async(process, NULL, errand->abandoned, command_ended, errand);
}

void errands_abandon(Controller *controller)
{
    for (guint i = controller->errands->len; i > 0; i--) {
        const Errand *errand = g_ptr_array_index(controller->errands, i - 1);

        g_subprocess_force_exit(errand->process);
        g_subprocess_wait(errand->process, NULL, NULL);
        g_cancellable_cancel(errand->abandoned);
    }
    while (controller->errands->len > 0)
        g_main_context_iteration(NULL, TRUE);
}
