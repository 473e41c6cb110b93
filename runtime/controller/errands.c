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
} Errand;

static gboolean is_command(const Errand *errand)
{
    return errand_command(errand->controller->plan, &errand->request) != NULL;
}

static void drop(Errand *errand)
{
    g_ptr_array_remove(errand->controller->errands, errand);
    orca_request_clear(&errand->request);
    g_clear_object(&errand->abandoned);
    g_clear_object(&errand->process);
    g_free(errand);
}

static void conclude(Errand *errand, const OrcaNotice *notice)
{
    Controller *controller = errand->controller;

    if (!controller->ending)
        policy_notify(policies_find_attached(controller, errand->orchestrator), notice,
                      is_command(errand) ? controller_now_ns(controller) : errand->asked_ns);
    drop(errand);
}

void errands_conclude(Controller *controller, uint32_t number, GBytes *packed)
{
    OrcaNotice *notice = orca_unpack(&orca_notice_shape, packed);

    for (guint i = 0; notice && i < controller->errands->len; i++)
        if (((Errand *)g_ptr_array_index(controller->errands, i))->number == number)
            conclude(g_ptr_array_index(controller->errands, i), notice);
    orca_unpacked_free(notice);
}

static void report(Errand *errand, ErrandResult *result)
{
    g_autoptr(GBytes) packed = orca_pack(&orca_notice_shape, &result->notice);

    recovery_note(errand->controller->recovery, NEWS_ERRAND, errand->number, packed);
    conclude(errand, &result->notice);
    errand_result_free(result);
}

static void command_ended(GObject *source G_GNUC_UNUSED, GAsyncResult *result, void *data)
{
    Errand *errand = data;
    g_autoptr(GBytes) output = NULL;
    g_autoptr(GError) error = NULL;

    g_subprocess_communicate_finish(errand->process, result, &output, NULL, &error);
    report(errand, errand_ended(errand->request.action, errand->process, output, error));
}

static void begin(void *data)
{
    Errand *errand = data;
    const RunPlan *plan = errand->controller->plan;
    g_autoptr(GError) error = NULL;

    if (!is_command(errand)) {
        report(errand, errand_do(plan, &errand->request));
        return;
    }
    if (errand->controller->ending) {
        report(errand, errand_cut_off(errand->request.action));
        return;
    }
    errand->process = errand_spawn(plan, &errand->request, &error);
    if (!errand->process) {
        report(errand, errand_ended(errand->request.action, NULL, NULL, error));
        return;
    }
    errand->abandoned = g_cancellable_new();
    g_subprocess_communicate_async(errand->process, NULL, errand->abandoned, command_ended, errand);
}

void errands_run(PolicyProcess *policy, const OrcaRequest *request, int64_t at_ns)
{
    Controller *controller = policy->controller;
    Errand *errand = g_new(Errand, 1);

    *errand = (Errand){controller, controller->errand_count++, policy->attached_as, at_ns,
                       .request = orca_request_copy(request)};
    g_ptr_array_add(controller->errands, errand);
    recovery_later(controller->recovery, begin, errand, NULL);
}

/* Writing a status file or reading an application can be done twice. A command cannot. */
void errands_reconcile(Controller *controller)
{
    g_autoptr(GPtrArray) open = g_ptr_array_copy(controller->errands, NULL, NULL);

    for (guint i = 0; i < open->len; i++) {
        Errand *errand = g_ptr_array_index(open, i);

        if (!is_command(errand)) {
            recovery_later(controller->recovery, begin, errand, NULL);
            continue;
        }

        g_autoptr(ErrandResult) result = errand_cut_off(errand->request.action);
        g_autofree char *text = errand_describe_cut_off(&errand->request);
        controller_warn(controller, "outcome_unknown", FALSE, "%s", text);
        conclude(errand, &result->notice);
    }
}

void errands_kill(Controller *controller)
{
    for (guint i = 0; i < controller->errands->len; i++) {
        const Errand *errand = g_ptr_array_index(controller->errands, i);

        if (!errand->process)
            continue;
        g_subprocess_force_exit(errand->process);
        g_subprocess_wait(errand->process, NULL, NULL);
        g_cancellable_cancel(errand->abandoned);
    }
}

void errands_abandon(Controller *controller)
{
    errands_kill(controller);
    for (guint i = controller->errands->len; i > 0; i--)
        if (!((Errand *)g_ptr_array_index(controller->errands, i - 1))->process)
            drop(g_ptr_array_index(controller->errands, i - 1));
    while (controller->errands->len > 0)
        g_main_context_iteration(NULL, TRUE);
}
