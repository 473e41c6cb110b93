/* A real run from start to end: gathers hosts and policies, lets time run, and closes the books. */
#include "runtime/controller/controller.h"

#include "base/warn.h"
#include "runtime/controller/scribe.h"

#include <glib/gstdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define GLANCE_REAL_NS (100 * NS_PER_MS)
#define MUSTER_REAL_NS (2 * NS_PER_MS)

#define WIND_UP_REAL_NS (10 * NS_PER_S)

int64_t controller_real_ns(const Controller *controller)
{
    return recovery_real_ns(controller->recovery);
}

static void remove_file(void *path)
{
    g_unlink(path);
}

void controller_remove_file(Controller *controller, char *path)
{
    recovery_later(controller->recovery, remove_file, path, g_free);
}

int64_t controller_now_ns(const Controller *controller)
{
    if (controller->ending)
        return controller->end_ns;
    if (!controller->started)
        return 0;

    int64_t now_ns = clock_to_scenario_ns(controller_real_ns(controller),
                                          controller->origin_real_ns, controller->options->speed);
    return MIN(now_ns, controller->plan->setup->duration_ns);
}

void controller_record(Controller *controller, OrcaRecord record)
{
    record.site = controller->spec->name;
    controller->plan->recorder->record(controller->plan->recorder, &record);
}

void controller_warn(Controller *controller, const char *name, gboolean once, const char *format,
                     ...)
{
    va_list arguments;

    if (!g_hash_table_add(controller->warned, (char *)name) && once)
        return;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!recovery_is_replaying(controller->recovery))
        warn_at_once(text);
    controller_record(controller, (OrcaRecord){.kind = ORCA_RECORD_WARNING,
                                               .time_ns = controller_now_ns(controller),
                                               .name = name,
                                               .detail = text});
}

static void wait_a_little(Controller *controller, int64_t until_real_ns)
{
    g_autoptr(GError) error = NULL;
    int64_t glance_ns = controller_real_ns(controller) + GLANCE_REAL_NS;

    recovery_wait(controller->recovery, MIN(until_real_ns, glance_ns));
    hosts_watch(controller);
    if (controller->plan->progress(controller->plan, controller_now_ns(controller), &error) ||
        recovery_is_replaying(controller->recovery))
        return;
    recovery_end(controller->recovery);
    if (!controller->error)
        controller->error = g_steal_pointer(&error);
}

/* The name of a host or an orchestrator that is not there yet; NULL if all are. */
static const char *absentee(const Controller *controller)
{
    for (guint i = 0; i < controller->spec->hosts->len; i++) {
        const Host *host = g_ptr_array_index(controller->hosts, i);

        if (!host->ready)
            return host->spec.name;
    }
    for (guint i = 0; i < controller->policies->len; i++) {
        const PolicyProcess *policy = g_ptr_array_index(controller->policies, i);

        if (!policy->opened && !policy->ended)
            return policy->name;
    }
    return NULL;
}

static void gather(Controller *controller)
{
    int64_t patience_ns = controller->options->patience_ns;
    int64_t deadline_ns =
        controller_real_ns(controller) + (patience_ns > 0 ? patience_ns : NEVER_NS);

    while (!controller->error && absentee(controller)) {
        if (controller_real_ns(controller) > deadline_ns)
            spyhop_run_broke(&controller->error,
                             "'%s' did not join in time; start its agent, or "
                             "allow longer with --wait",
                             absentee(controller));
        wait_a_little(controller, deadline_ns);
    }
}

/* The clock stands at 0 until the policies have answered their start, as it does in simulation. */
static void start(Controller *controller)
{
    for (guint i = 0; i < controller->policies->len; i++)
        policy_attach(g_ptr_array_index(controller->policies, i));
    federated_attach(controller->federated);
    for (policies_work(controller, -1); !controller->error && !policies_are_idle(controller);
         policies_work(controller, -1))
        wait_a_little(controller, NEVER_NS);

    controller->origin_real_ns = controller_real_ns(controller);
    while (!controller->error &&
           !federated_muster(controller->federated, &controller->origin_real_ns))
        wait_a_little(controller, controller_real_ns(controller) + MUSTER_REAL_NS);
    controller->started = TRUE;
    for (guint i = 0; i < controller->hosts->len; i++)
        host_send_clock(g_ptr_array_index(controller->hosts, i));
}

static gboolean is_over(const Controller *controller, int64_t now_ns)
{
    int64_t duration_ns = controller->plan->setup->duration_ns;

    if (controller->error || controller->stop_wanted || now_ns >= duration_ns)
        return TRUE;
    if (duration_ns < NEVER_NS || !policies_are_idle(controller))
        return FALSE;

    /* Without a policy, a job that has lost a PE would never end. */
    return orca_site_drained(controller->site) || controller->blemish != NULL;
}

static void run(Controller *controller)
{
    for (;;) {
        while (!controller->error && rejoin_is_awaited(controller))
            wait_a_little(controller, NEVER_NS);

        int64_t now_ns = controller_now_ns(controller);
        int64_t next_ns = agenda_work(controller);

        if (is_over(controller, now_ns))
            return;
        orders_flush(controller);

        int64_t next_real_ns =
            clock_to_real_ns(next_ns, controller->origin_real_ns, controller->options->speed);
        int64_t orders_real_ns = orders_due_real_ns(controller);
        wait_a_little(controller, MIN(next_real_ns, orders_real_ns));
    }
}

static void wind_up(Controller *controller)
{
    int64_t deadline_ns =
        controller_real_ns(controller) + controller->briefing.liveness_ns + WIND_UP_REAL_NS;

    controller->end_ns = controller_now_ns(controller);
    controller->ending = TRUE;
    externals_kill(controller);
    incarnations_freeze(controller);
    for (policies_work(controller, -1);
         controller_real_ns(controller) < deadline_ns &&
         (g_hash_table_size(controller->incarnations) > 0 || !policies_are_idle(controller));
         policies_work(controller, -1))
        wait_a_little(controller, deadline_ns);
    for (guint i = 0; i < controller->hosts->len; i++)
        incarnations_abandon(controller, g_ptr_array_index(controller->hosts, i));
}

static void summarize(Controller *controller)
{
    OrcaSiteFigures figures = {0};
    guint refusals = network_refusals(controller->network);

    if (refusals > 0)
        controller_warn(controller, "refused", TRUE, "%u frames or peers were refused.", refusals);
    federated_finish(controller->federated);
    orca_site_add_figures(controller->site, controller->end_ns, &figures);
    books_record(controller, figures.blob_tuples, controller->error ? NULL : &controller->error);
    orca_site_figures_record(&figures, controller->end_ns, controller->plan->recorder);
    provisioning_record(controller->provisioning, controller->end_ns);
    federated_account(controller->federated);
}

static gboolean open_controller(Controller *controller, GError **error)
{
    const OrcaSetup *setup = controller->plan->setup;
    const Membership *membership = controller->options->membership;

    controller->recovery = recovery_new(controller);
    controller->offspring = g_ptr_array_new_with_free_func(offspring_free);
    controller->number = membership ? membership->site : 0;
    controller->spec = &g_array_index(setup->sites, OrcaSiteSpec, controller->number);
    controller->site = orca_site_new(setup, controller->number, controller->plan->recorder);
    controller->sites = g_new0(OrcaSite *, setup->sites->len);
    controller->sites[controller->number] = controller->site;
    controller->faults = fault_schedule_new(controller->plan, controller->sites);
    controller->injected = g_ptr_array_new_with_free_func(console_free_fault);
    controller->agenda = g_sequence_new(agenda_free_item);
    controller->hosts = g_ptr_array_new_with_free_func(host_process_free);
    controller->policies = g_ptr_array_new_with_free_func(policy_process_free);
    controller->incarnations = incarnations_new();
    controller->orders = orders_new();
    controller->books = books_new(setup);
    controller->provisioning = provisioning_new(controller->plan);
    controller->committer = committer_new(controller->plan);
    controller->logs = logs_new(controller);
    controller->externals = g_ptr_array_new();
    controller->warned = g_hash_table_new(g_str_hash, g_str_equal);
    controller->newest =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, (GDestroyNotify)g_bytes_unref);
    for (guint i = 0; i < controller->spec->hosts->len; i++)
        host_new(controller, &g_array_index(controller->spec->hosts, OrcaHostSpec, i))->number = i;

    /* The PEs of an agent that is killed come to this process to be reaped. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    child_raise_limits();
    return briefing_prepare(controller, error) && doors_open(controller, error) &&
           (!membership ||
            (controller->federated = federated_open(controller, membership, error))) &&
           recovery_begin(controller->recovery, error) && launch_hosts(controller, error) &&
           policies_start_scenario(controller, error);
}

static void close_controller(Controller *controller)
{
    controller->ending = TRUE;
    recovery_end(controller->recovery);
    externals_abandon(controller);
    policies_dismiss(controller);
    launch_release(controller);
    g_clear_pointer(&controller->federated, federated_close);
    g_ptr_array_unref(controller->policies);
    g_hash_table_unref(controller->incarnations);
    g_ptr_array_unref(controller->hosts);
    doors_close(controller);
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;

    g_hash_table_unref(controller->newest);
    g_hash_table_unref(controller->warned);
    g_ptr_array_unref(controller->externals);
    logs_free(controller->logs);
    provisioning_free(controller->provisioning);
    committer_free(controller->committer);
    books_free(controller->books);
    orders_free(controller->orders);
    g_sequence_free(controller->agenda);
    fault_schedule_free(controller->faults);
    g_ptr_array_unref(controller->injected);
    orca_site_free(controller->site);
    g_free(controller->sites);
    briefing_clear(controller);
    g_ptr_array_unref(controller->offspring);
    recovery_free(controller->recovery);
}

gboolean runtime_run(const RunPlan *plan, const Scenario *scenario, const RuntimeOptions *options,
                     GError **error)
{
    Scribe *scribe = scribe_new(plan);
    Controller controller = {.plan = scribe_plan(scribe), .scenario = scenario, .options = options};

    if (open_controller(&controller, &controller.error))
        gather(&controller);
    if (!controller.error) {
        start(&controller);
        run(&controller);
        wind_up(&controller);
        summarize(&controller);
    }
    close_controller(&controller);
    scribe_free(scribe);

    if (!controller.error)
        controller.error = g_steal_pointer(&controller.blemish);
    g_clear_error(&controller.blemish);
    if (controller.error)
        g_propagate_error(error, controller.error);
    return controller.error == NULL;
}
