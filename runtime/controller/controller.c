/* A real run from start to end: gathers hosts and policies, lets time run, and closes the books. */
#include "runtime/controller/controller.h"

#include "runtime/controller/async_recorder.h"
#include "runtime/controller/books.h"
#include "runtime/controller/checkpoints.h"
#include "runtime/controller/logs.h"
#include "runtime/controller/resume.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#define MAX_WAIT_REAL_NS (100 * NS_PER_MS)
#define START_SYNC_REAL_NS (2 * NS_PER_MS)

#define WIND_UP_REAL_NS (10 * NS_PER_S)

/* Below this, an ordinary stall of a loaded machine would pass for a failure. --speed shortens
 * the detection time only so far, and a scenario that states less a little further. */
#define MIN_SCALED_LIVENESS_REAL_NS (3 * NS_PER_S)
#define MIN_LIVENESS_REAL_NS NS_PER_S

static void wait_a_little(Controller *controller, int64_t until_real_ns)
{
    g_autoptr(GError) error = NULL;
    int64_t limit_ns = controller_real_ns(controller) + MAX_WAIT_REAL_NS;

    wal_wait(controller->wal, MIN(until_real_ns, limit_ns));
    hosts_watch(controller);
    policy_processes_watch(&controller->policies);
    if (controller->plan->progress(controller->plan, controller_now_ns(controller), &error) ||
        wal_is_replaying(controller->wal))
        return;
    wal_end(controller->wal);
    if (!controller->loop.error)
        controller->loop.error = g_steal_pointer(&error);
}

/* The name of a host or an orchestrator that is not there yet; NULL if all are. */
static const char *first_missing(const Controller *controller)
{
    for (guint i = 0; i < controller->spec->hosts->len; i++) {
        const Host *host = g_ptr_array_index(controller->hosts.all, i);

        if (!host->ready)
            return host->spec.name;
    }
    return loop_awaited_policy(&controller->loop);
}

static void gather(Controller *controller)
{
    int64_t patience_ns = controller->options->patience_ns;
    int64_t deadline_ns =
        controller_real_ns(controller) + (patience_ns > 0 ? patience_ns : NEVER_NS);

    while (!controller->loop.error && first_missing(controller)) {
        if (controller_real_ns(controller) > deadline_ns)
            spyhop_run_broke(&controller->loop.error,
                             "'%s' did not join in time; start its agent, or "
                             "allow longer with --wait",
                             first_missing(controller));
        wait_a_little(controller, deadline_ns);
    }
}

static void set_date(Controller *controller)
{
    loop_set_date(&controller->loop,
                  wal_read_number(controller->wal, clock_read_ns(CLOCK_REALTIME)));
}

/* The clock stands at 0 until the policies have answered their start, as it does in simulation. */
static void start(Controller *controller)
{
    set_date(controller);
    loop_attach_policies(&controller->loop, controller->number);
    while (!controller->loop.error && !loop_finish_notices(&controller->loop))
        wait_a_little(controller, NEVER_NS);

    controller->clock.origin_real_ns =
        controller_real_ns(controller) -
        (int64_t)((double)controller->clock.start_ns / controller->options->speed);
    while (!controller->loop.error &&
           !federated_sync_start(controller->federated, &controller->clock.origin_real_ns))
        wait_a_little(controller, controller_real_ns(controller) + START_SYNC_REAL_NS);
    controller->loop.started = TRUE;
    set_date(controller);
    FOR_EACH (Host, host, controller->hosts.all)
        host_send_clock(host);
}

static gboolean is_over(const Controller *controller, int64_t now_ns)
{
    int64_t duration_ns = controller->plan->setup->duration_ns;

    if (controller->loop.error || controller->console.stop_wanted || now_ns >= duration_ns)
        return TRUE;
    if (duration_ns < NEVER_NS || !loop_policies_are_idle(&controller->loop))
        return FALSE;

    /* Without a policy, a job that has lost a PE would never end. */
    return orca_site_drained(controller->site) || controller->loop.policy_error != NULL;
}

static void run(Controller *controller)
{
    for (;;) {
        while (!controller->loop.error && rejoin_is_awaited(controller))
            wait_a_little(controller, NEVER_NS);

        int64_t now_ns = controller_now_ns(controller);
        int64_t next_ns = loop_catch_up(&controller->loop);

        if (is_over(controller, now_ns))
            return;
        broadcast_flush(controller);

        int64_t next_real_ns =
            clock_to_real_ns(next_ns, controller->clock.origin_real_ns, controller->options->speed);
        int64_t broadcast_real_ns = broadcast_due_real_ns(controller);
        wait_a_little(controller, MIN(next_real_ns, broadcast_real_ns));
    }
}

static void wind_up(Controller *controller)
{
    int64_t deadline_ns =
        controller_real_ns(controller) + controller->bootstrap.liveness_ns + WIND_UP_REAL_NS;

    controller->clock.end_ns = controller_now_ns(controller);
    controller->loop.ending = TRUE;
    loop_kill_commands(&controller->loop);
    incarnations_halt(controller);
    while (controller_real_ns(controller) < deadline_ns &&
           (!loop_finish_notices(&controller->loop) ||
            g_hash_table_size(controller->incarnations) > 0))
        wait_a_little(controller, deadline_ns);
    FOR_EACH (Host, host, controller->hosts.all)
        incarnations_abandon(controller, host);
}

static void summarize(Controller *controller)
{
    OrcaSiteFigures figures = {0};
    guint refusals = network_refusals(controller->endpoints.network);

    if (refusals > 0)
        controller_warn(controller, "refused", TRUE, "%u frames or peers were refused.", refusals);
    start_point_finish(controller);
    federated_finish(controller->federated);
    orca_site_add_figures(controller->site, controller->clock.end_ns, &figures);
    books_record(controller, figures.blob_tuples,
                 controller->loop.error ? NULL : &controller->loop.error);
    orca_site_figures_record(&figures, controller->clock.end_ns, controller->plan->recorder);
    provisioning_record(controller->provisioning, controller->clock.end_ns);
    if (controller->federated)
        federated_write_snapshot(controller->federated, controller->clock.end_ns, TRUE);
    if (!controller->loop.error)
        orca_site_check_crash_loops(controller->site, controller->clock.end_ns,
                                    &controller->loop.error);
}

static gboolean prepare_bootstrap(Controller *controller, const Scenario *scenario, GError **error)
{
    const RuntimeOptions *options = controller->options;
    Bootstrap *bootstrap = &controller->bootstrap;
    int64_t detection_ns = controller->spec->platform.detection_ns;
    int64_t min_ns = CLAMP(detection_ns, MIN_LIVENESS_REAL_NS, MIN_SCALED_LIVENESS_REAL_NS);

    if (!bootstrap_init(bootstrap, scenario, controller->plan->folder, error))
        return FALSE;
    bootstrap->speed = options->speed;
    bootstrap->site = controller->number;
    bootstrap->grace_ns = options->journal ? options->grace_ns : 0;
    bootstrap->liveness_ns = MAX((int64_t)((double)detection_ns / options->speed), min_ns);
    return TRUE;
}

static gboolean start_policies(Controller *controller)
{
    controller->policies = (PolicyProcesses){.loop = &controller->loop,
                                             .wal = controller->wal,
                                             .bootstrap = &controller->bootstrap,
                                             .folder = controller->endpoints.scratch->path,
                                             .endpoint = controller->endpoints.local};
    policy_processes_install(&controller->policies);
    return loop_start_policies(&controller->loop, controller->number);
}

static gboolean open_controller(Controller *controller, const Scenario *scenario, GError **error)
{
    const OrcaSetup *setup = controller->plan->setup;
    const Membership *membership = controller->options->membership;

    controller->wal = wal_new();
    controller->warned = g_hash_table_new(g_str_hash, g_str_equal);
    controller->number = membership ? membership->site : 0;
    controller->spec = &g_array_index(setup->sites, OrcaSiteSpec, controller->number);
    controller->site = orca_site_new(setup, controller->number, controller->plan->recorder);
    controller->sites = g_new0(OrcaSite *, setup->sites->len);
    controller->sites[controller->number] = controller->site;
    loop_init(&controller->loop, controller->plan, &controller_world, controller);
    controller->loop.faults = fault_schedule_new(controller->plan, controller->sites);
    console_init(&controller->console);
    controller->hosts.all = g_ptr_array_new_with_free_func(host_process_free);
    controller->incarnations = incarnations_new();
    controller->broadcast = broadcast_new();
    controller->books = books_new(setup);
    controller->provisioning = provisioning_new(controller->plan);
    controller->checkpoints = checkpoint_files_new();
    controller->compaction = compaction_new();
    controller->logs = logs_new();
    for (guint i = 0; i < controller->spec->hosts->len; i++)
        host_new(controller, &g_array_index(controller->spec->hosts, OrcaHostSpec, i))->number = i;

    /* The PEs of an agent that is killed come to this process to be reaped. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    child_raise_limits();
    return prepare_bootstrap(controller, scenario, error) && endpoints_open(controller, error) &&
           (!membership ||
            (controller->federated = federated_open(controller, membership, error))) &&
           resume_begin(controller, error) && start_point_begin(controller, error) &&
           launch_hosts(controller, error) && start_policies(controller);
}

static gboolean close_controller(Controller *controller, GError **error)
{
    controller->loop.ending = TRUE;
    wal_end(controller->wal);
    loop_drop_externals(&controller->loop);
    loop_end_policies(&controller->loop);
    launch_release(controller);
    g_clear_pointer(&controller->federated, federated_close);
    fault_schedule_free(controller->loop.faults);

    gboolean complete = loop_close(&controller->loop, error);
    g_hash_table_unref(controller->incarnations);
    g_ptr_array_unref(controller->hosts.all);
    endpoints_close(controller);
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;

    g_ptr_array_unref(controller->logs);
    provisioning_free(controller->provisioning);
    checkpoint_files_free(controller->checkpoints);
    compaction_free(controller->compaction);
    books_free(controller->books);
    broadcast_free(controller->broadcast);
    console_clear(&controller->console);
    orca_site_free(controller->site);
    g_free(controller->sites);
    bootstrap_clear(&controller->bootstrap);
    g_hash_table_unref(controller->warned);
    wal_free(controller->wal);
    return complete;
}

gboolean runtime_run(const RunPlan *plan, const Scenario *scenario, const RuntimeOptions *options,
                     GError **error)
{
    AsyncRecorder *async = async_recorder_new(plan);
    Controller controller = {.plan = async_recorder_plan(async), .options = options};

    if (open_controller(&controller, scenario, &controller.loop.error))
        gather(&controller);
    if (!controller.loop.error) {
        start(&controller);
        run(&controller);
        wind_up(&controller);
        summarize(&controller);
    }

    gboolean complete = close_controller(&controller, error);
    async_recorder_free(async);
    return complete;
}
