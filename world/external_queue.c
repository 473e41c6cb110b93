/* The external requests that have no outcome yet. In a simulation a command takes its given time;
 * for real it runs beside the loop. */
#include "base/each.h"
#include "world/external.h"
#include "world/loop.h"

typedef struct {
    ControlLoop *loop;
    uint32_t number;
    uint32_t site;
    uint32_t orchestrator;
    int64_t asked_ns;
    OrcaRequest request;
    const OrcaExternalSpec *command; /* NULL for another kind of request */
    gboolean interrupted;
    GSubprocess *process; /* while a command runs for real */
    GCancellable *cancellable;
} External;

static External *find(const ControlLoop *loop, uint32_t number)
{
    FOR_EACH (External, external, loop->externals) {
        if (external->number == number)
            return external;
    }
    return NULL;
}

static void drop(External *external)
{
    g_ptr_array_remove(external->loop->externals, external);
    orca_request_clear(&external->request);
    g_clear_object(&external->cancellable);
    g_clear_object(&external->process);
    g_free(external);
}

static void finish(External *external, const OrcaNotice *outcome)
{
    ControlLoop *loop = external->loop;

    if (!loop->ending)
        loop_notify(loop, external->site, external->orchestrator, outcome,
                    external->command != NULL ? loop_clock_ns(loop) : external->asked_ns);
    drop(external);
}

void loop_replay_outcome(ControlLoop *loop, uint32_t number, const OrcaNotice *outcome)
{
    External *external = find(loop, number);

    if (external != NULL)
        finish(external, outcome);
}

/* Takes `result`. */
static void report(External *external, ExternalResult *result)
{
    const ControlLoop *loop = external->loop;

    if (loop->world->log_outcome != NULL)
        loop->world->log_outcome(loop->data, external->number, &result->notice);
    if (loop->world->files_changed != NULL)
        loop->world->files_changed(loop->data);
    finish(external, &result->notice);
    external_result_free(result);
}

static void simulate(ControlLoop *loop, const Task *task)
{
    External *external = find(loop, GPOINTER_TO_UINT(task->data));

    if (external != NULL && !external->interrupted)
        report(external, external_simulate(loop->plan, &external->request));
}

static void on_command_ended(G_GNUC_UNUSED GObject *source, GAsyncResult *result, void *data)
{
    External *external = data;
    g_autoptr(GBytes) output = NULL;
    g_autoptr(GError) error = NULL;

    g_subprocess_communicate_finish(external->process, result, &output, NULL, &error);
    report(external, external_ended(external->request.action, external->process, output, error));
}

static void run(void *data)
{
    External *external = data;
    const ControlLoop *loop = external->loop;
    uint32_t action = external->request.action;
    g_autoptr(GError) error = NULL;

    if (external->request.kind == ORCA_REQUEST_EXTERNAL && loop->commands_refused != NULL) {
        report(external, external_refused(action, loop->commands_refused));
    } else if (external->command == NULL) {
        report(external, external_simulate(loop->plan, &external->request));
    } else if (loop->ending) {
        report(external, external_cut_off(action));
    } else if ((external->process = external_spawn(loop->plan, &external->request, &error))) {
        external->cancellable = g_cancellable_new();
        g_subprocess_communicate_async(external->process, NULL, external->cancellable,
                                       on_command_ended, external);
    } else {
        report(external, external_ended(action, NULL, NULL, error));
    }
}

static void begin(External *external)
{
    ControlLoop *loop = external->loop;
    int64_t duration_ns = external->command != NULL ? external->command->duration_ns : 0;
    OrcaInput when = {.now_ns = loop->now_ns + duration_ns};

    if (loop_is_simulated(loop))
        loop_add_task(loop, simulate, external->site, &when)->data =
            GUINT_TO_POINTER(external->number);
    else if (loop->world->after_commit != NULL)
        loop->world->after_commit(loop->data, run, external);
    else
        run(external);
}

void loop_begin_external(ControlLoop *loop, uint32_t site, uint32_t orchestrator, int64_t at_ns,
                         const OrcaRequest *request)
{
    External *external = g_new(External, 1);

    *external = (External){loop,
                           loop->external_count++,
                           site,
                           orchestrator,
                           at_ns,
                           orca_request_copy(request),
                           .command = external_command(loop->plan, request)};
    g_ptr_array_add(loop->externals, external);
    begin(external);
}

void loop_interrupt_externals(ControlLoop *loop, uint32_t site)
{
    FOR_EACH (External, external, loop->externals) {
        external->interrupted |= external->site == site;
    }
}

void loop_resume_externals(ControlLoop *loop, uint32_t site)
{
    g_autoptr(GPtrArray) open = g_ptr_array_copy(loop->externals, NULL, NULL);

    FOR_EACH (External, external, open) {
        if (external->site != site || !external->interrupted)
            continue;
        external->interrupted = FALSE;
        if (external->command == NULL) {
            begin(external);
            continue;
        }

        g_autoptr(ExternalResult) result = external_cut_off(external->request.action);
        loop_warn(loop, site, "outcome_unknown",
                  "The command '%s' (action %u, transaction %" G_GUINT64_FORMAT ") was running "
                  "when the controller crashed. Its outcome is unknown, and it is not run again.",
                  external->command->name, external->request.action, external->request.transaction);
        finish(external, &result->notice);
    }
}

void loop_kill_commands(ControlLoop *loop)
{
    FOR_EACH (const External, external, loop->externals) {
        if (external->process == NULL)
            continue;
        g_subprocess_force_exit(external->process);
        g_subprocess_wait(external->process, NULL, NULL);
        g_cancellable_cancel(external->cancellable);
    }
}

void loop_drop_externals(ControlLoop *loop)
{
    loop_kill_commands(loop);
    for (guint i = loop->externals->len; i-- > 0;) {
        if (((External *)loop->externals->pdata[i])->process == NULL)
            drop(loop->externals->pdata[i]);
    }
    while (loop->externals->len > 0)
        g_main_context_iteration(NULL, TRUE);
}
