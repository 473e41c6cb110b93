/* Gets an agent running for each host: on this machine, or through Slurm. */
#include "runtime/controller/pes.h"

#include "base/suggest.h"

#include <glib/gstdio.h>

#define MAX_LOCAL_HOSTS 512
#define RELEASE_REAL_NS (3 * NS_PER_S)

/* The PEs of an agent that has died get their SIGKILL with it, but may take a moment to stop. */
#define KILL_DELAY_US 20000

static gboolean is_awaited(const RuntimeOptions *options, const char *name)
{
    return options->on_slurm || (options->awaited && (g_strv_contains(options->awaited, "all") ||
                                                      g_strv_contains(options->awaited, name)));
}

static gboolean check_awaited(const GArray *hosts, const RuntimeOptions *options, GError **error)
{
    g_autofree const char **names = g_new0(const char *, hosts->len + 2);
    guint local = 0;

    names[hosts->len] = "all";
    for (guint i = 0; i < hosts->len; i++) {
        names[i] = g_array_index(hosts, OrcaHostSpec, i).name;
        local += !is_awaited(options, names[i]);
    }
    for (const char *const *name = options->awaited; name && *name; name++) {
        if (!g_strv_contains(names, *name)) {
            g_autofree char *fix = suggest_fix(*name, names);

            return spyhop_bad_input(error, "--await: no host '%s'; %s", *name, fix);
        }
    }
    if (local > MAX_LOCAL_HOSTS)
        return spyhop_bad_input(error,
                                "the scenario has %u hosts, and one machine stands in for at "
                                "most %d; use fewer, or --on slurm",
                                local, MAX_LOCAL_HOSTS);
    return TRUE;
}

gboolean runtime_check(const Scenario *scenario, const RuntimeOptions *options, GError **error)
{
    const GArray *sites = scenario->setup->sites;
    uint32_t site = options->membership ? options->membership->site : 0;
    g_autofree char *srun = g_find_program_in_path("srun");
    g_autoptr(Keyring) keys = NULL;

    if (options->membership && !federated_check(scenario->setup, options, error))
        return FALSE;
    if (options->on_slurm && !srun)
        return spyhop_bad_input(error,
                                "--on slurm: srun is not on the PATH; run this where Slurm's "
                                "commands are installed");
    if (options->listen && !options->key_file && !options->on_slurm)
        return spyhop_bad_input(error,
                                "--listen needs a key; make one with 'spyhop ctl keygen FILE' "
                                "and give it with --key FILE");
    if (options->key_file && !(keys = keyring_load(options->key_file, error)))
        return FALSE;
    if (keys && !g_str_equal(keys->public_key, keys->site_key))
        return spyhop_bad_input(error, "%s: this is a member's key; give the site's own file",
                                options->key_file);
    return check_awaited(g_array_index(sites, OrcaSiteSpec, site).hosts, options, error);
}

static void local_agent_ended(void *data, int wait_status)
{
    Host *host = data;
    Controller *controller = host->controller;
    g_autofree char *how = child_describe(wait_status);
    gboolean starts_again = host->killed_by_fault || host->inherited;

    host->agent = NULL;
    host->killed_by_fault = host->inherited = FALSE;
    if (((!controller->loop.started && !starts_again) || child_hit_limit(wait_status)) &&
        !controller->loop.ending && !controller->loop.error)
        spyhop_run_broke(&controller->loop.error, "the agent of host %s %s", host->spec.name, how);
    if (!starts_again && !controller->loop.ending)
        controller_warn(controller, "host_silent", FALSE, "The agent of host %s %s.",
                        host->spec.name, how);
    if (controller->hosts.released)
        return;
    host_hang_up(host);
    host_fail(host, controller_now_ns(controller));
    if (!wal_is_replaying(controller->wal))
        g_usleep(KILL_DELAY_US);
    incarnations_abandon(controller, host);
    if (starts_again && !host->down && !controller->loop.ending && !controller->loop.error)
        launch_local_agent(host, &controller->loop.error);
}

gboolean launch_local_agent(Host *host, GError **error)
{
    const char *argv[] = {child_program(),
                          "agent",
                          "--join",
                          host->controller->endpoints.local,
                          "--name",
                          host->spec.name,
                          "--shared-folder",
                          host->folder,
                          "--grace",
                          "36500d",
                          "--wait",
                          "36500d",
                          NULL};
    ChildSpec spec = {argv, .cpus = host->pinned ? &host->cpus : NULL, .ended = local_agent_ended,
                      .data = host, .outlives = host->controller->options->grace_ns > 0};

    host->agent = wal_start_child(host->controller->wal, &spec, error);
    return host->agent != NULL;
}

/* The cores of the other sites among the first `count`, if all run on this machine. */
static uint64_t cores_of_sites(const Controller *controller, uint32_t count)
{
    const Membership *membership = controller->options->membership;
    uint64_t cores = 0;

    for (uint32_t site = 0; membership && membership->shares_machine && site < count; site++) {
        const GArray *hosts =
            g_array_index(controller->plan->setup->sites, OrcaSiteSpec, site).hosts;

        for (guint i = 0; site != controller->number && i < hosts->len; i++)
            cores += g_array_index(hosts, OrcaHostSpec, i).cores;
    }
    return cores;
}

static void pin_if_possible(Controller *controller)
{
    uint64_t wanted = cores_of_sites(controller, controller->plan->setup->sites->len);
    cpu_set_t allowed;
    size_t cpu = 0;

    FOR_EACH (const Host, host, controller->hosts.all) {
        wanted += host->local ? host->spec.cores : 0;
    }
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 ||
        wanted > (uint64_t)CPU_COUNT(&allowed))
        return;
    for (uint64_t taken = cores_of_sites(controller, controller->number); taken > 0; cpu++)
        taken -= CPU_ISSET(cpu, &allowed) ? 1 : 0;
    FOR_EACH (Host, host, controller->hosts.all) {
        host->pinned = host->local;
        for (; host->local && (uint32_t)CPU_COUNT(&host->cpus) < host->spec.cores; cpu++)
            if (CPU_ISSET(cpu, &allowed))
                CPU_SET(cpu, &host->cpus);
    }
}

static void srun_ended(void *data, int wait_status)
{
    Controller *controller = data;
    g_autofree char *how = child_describe(wait_status);

    controller->hosts.srun = NULL;
    if (!controller->loop.ending && !controller->loop.error)
        spyhop_run_broke(&controller->loop.error,
                         "srun %s before the end of the run; see its messages "
                         "above, and --slurm-option",
                         how);
}

/* The key goes through srun's standard input, so it is in no file, argument or environment. */
static gboolean launch_srun(Controller *controller, GError **error)
{
    const RuntimeOptions *options = controller->options;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autoptr(Keyring) member = keyring_admit(controller->endpoints.keys);
    g_autofree char *key = keyring_format(member);
    g_autofree char *grace = quantity_format_duration(options->grace_ns);
    uint32_t cores = 1;

    FOR_EACH (Host, host, controller->hosts.all)
        cores = MAX(cores, host->spec.cores);

    g_autofree char *node_count = g_strdup_printf("%u", controller->hosts.all->len);
    g_autofree char *core_count = g_strdup_printf("%u", cores);
    g_strv_builder_add_many(builder, "srun", "--job-name=spyhop", "--nodes", node_count, "--ntasks",
                            node_count, "--ntasks-per-node=1", "--cpus-per-task", core_count,
                            "--no-kill", "--kill-on-bad-exit=0", "--wait=0", "--input=all", NULL);
    if (options->slurm_options)
        g_strv_builder_addv(builder, (const char **)options->slurm_options);
    g_strv_builder_add_many(builder, child_program(), "agent", "--join",
                            controller->endpoints.remote, "--key", "-", "--grace", grace, NULL);

    g_auto(GStrv) argv = g_strv_builder_end(builder);
    ChildSpec spec = {(const char *const *)argv, key,
                      .death_signal = SIGTERM,   .ended = srun_ended,
                      .data = controller,        .outlives = options->grace_ns > 0};
    controller->hosts.srun = wal_start_child(controller->wal, &spec, error);
    return controller->hosts.srun != NULL;
}

gboolean launch_hosts(Controller *controller, GError **error)
{
    FOR_EACH (Host, host, controller->hosts.all) {
        host->local = !is_awaited(controller->options, host->spec.name);
    }
    pin_if_possible(controller);
    for (guint i = 0; i < controller->hosts.all->len; i++) {
        Host *host = g_ptr_array_index(controller->hosts.all, i);

        if (!host->local)
            continue;
        host->folder = g_strdup_printf("%s/%u", controller->endpoints.scratch->path, i);
        g_mkdir(host->folder, 0700);
        if (!launch_local_agent(host, error))
            return FALSE;
    }
    return !controller->options->on_slurm || launch_srun(controller, error);
}

static gboolean has_children(const Controller *controller)
{
    FOR_EACH (Host, host, controller->hosts.all)
        if (host->agent)
            return TRUE;
    return controller->hosts.srun ||
           (controller->policies.loop && policy_processes_remain(&controller->policies));
}

static void await_children(const Controller *controller)
{
    int64_t deadline_ns = clock_real_ns() + RELEASE_REAL_NS;

    while (has_children(controller) && clock_real_ns() < deadline_ns)
        clock_iterate_until(deadline_ns);
}

void launch_release(Controller *controller)
{
    controller->hosts.released = TRUE;
    FOR_EACH (Host, host, controller->hosts.all) {
        connection_send(&host->connection, &(Message){.kind = MESSAGE_GOODBYE});
        if (!host->connection.route)
            child_signal(host->agent, SIGKILL);
    }
    await_children(controller);

    /* It may still be in the queue, or waiting for a node that is gone. */
    if (controller->hosts.srun) {
        child_signal(controller->hosts.srun, SIGTERM);
        await_children(controller);
        child_end(g_steal_pointer(&controller->hosts.srun));
    }
}
