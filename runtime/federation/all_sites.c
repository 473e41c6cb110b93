/* Runs all sites of a scenario on this machine: gives each a process, a key and the others'
 * addresses, and assembles their logbooks as they come. It has no part in their dealings. */
#include "base/error.h"
#include "runtime/controller/federation.h"
#include "runtime/federation/merger.h"
#include "runtime/federation/peers.h"
#include "runtime/process/child.h"
#include "runtime/process/clock.h"
#include "runtime/process/scratch.h"
#include "runtime/process/worker_context.h"
#include "runtime/sites.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#define MOST_LOCAL_SITES 64
#define GLANCE_REAL_NS (100 * NS_PER_MS)

/* The last words of a process can come after the news of its end. */
#define LAST_WORDS_MS 200

typedef struct Together Together;

typedef struct {
    Together *together;
    uint32_t number;
    Keyring *keys;
    Child *process;
    GBytes *route;
} Local;

struct Together {
    const RunPlan *plan;
    const Scenario *scenario;
    double speed;
    Scratch *scratch;
    Network *network;
    void *socket;
    char *endpoint;
    GString *peers;
    Assembly *assembly;
    Local *locals;
    uint32_t count;
    uint32_t alive;
    gboolean stopping;
    GError *error;
};

gboolean sites_check_all(const Scenario *scenario, const RuntimeOptions *options, GError **error)
{
    const GArray *sites = scenario->setup->sites;

    if (options->on_slurm || options->listen || options->awaited || options->key_file)
        return spyhop_bad_input(error, "--on slurm, --listen, --await and --key are for one site's "
                                       "hosts; start each site by itself, with --site and --peers");
    if (sites->len > MOST_LOCAL_SITES)
        return spyhop_bad_input(error,
                                "the scenario has %u sites, and one machine stands in for at most "
                                "%d; simulate it, or start each with --site",
                                sites->len, MOST_LOCAL_SITES);
    for (uint32_t site = 0; site < sites->len; site++) {
        RuntimeOptions own = *options;

        own.membership = &(Membership){.site = site};
        if (!runtime_check(scenario, &own, error))
            return FALSE;
    }
    return TRUE;
}

static void dismiss(const Local *local)
{
    if (local->route)
        message_send(local->together->socket, local->route, &(Message){.kind = MESSAGE_GOODBYE});
}

static void stop_all(Together *together)
{
    for (uint32_t site = 0; !together->stopping && site < together->count; site++)
        dismiss(&together->locals[site]);
    together->stopping = TRUE;
}

static void welcome(Local *local, GBytes *route)
{
    const Together *together = local->together;
    g_autofree char *keys = keyring_format(local->keys);
    g_autofree char *folder = g_canonicalize_filename(together->plan->folder, NULL);
    Bootstrap bootstrap = {.scenario = together->scenario->root,
                           .scenario_folder = together->scenario->folder,
                           .work_folder = folder,
                           .speed = together->speed};

    local->route = g_bytes_ref(route);
    message_send(together->socket, route,
                 &(Message){MESSAGE_WELCOME, .time_ns = together->plan->setup->resolution_ns,
                            .name = keys, .text = together->peers->str, .bootstrap = &bootstrap});
    if (together->stopping)
        dismiss(local);
}

/* When one site's run is over, by `ctl stop` or because it broke, so is the whole. */
static void take_entry(Local *local, GBytes *frame)
{
    Together *together = local->together;
    const char *why = NULL;
    LogEntry *entry = log_entry_decode(frame, &why);

    if (!entry) {
        network_refuse(together->network, "an entry of a site's logbook", why);
        return;
    }
    if (entry->kind == LOG_END)
        stop_all(together);
    assembly_take(together->assembly, local->number, entry);
}

static gboolean hear_one(Together *together, int timeout_ms)
{
    g_auto(Delivery) delivery = {0};

    if (!message_receive(together->network, together->socket, timeout_ms, &delivery))
        return FALSE;
    if (!delivery.message || delivery.message->number >= together->count)
        return TRUE;

    Local *local = &together->locals[delivery.message->number];
    if (!local->route)
        welcome(local, delivery.route);
    else if (delivery.message->bytes)
        take_entry(local, delivery.message->bytes);
    return TRUE;
}

static gboolean hear(void *together)
{
    hear_one(together, 0);
    return G_SOURCE_CONTINUE;
}

/* The others are told nothing: they have to notice, as they would on machines of their own. */
static void site_ended(void *data, int wait_status)
{
    Local *local = data;
    Together *together = local->together;
    Assembly *assembly = together->assembly;
    const char *name = peers_site_name(together->plan->setup, local->number);
    g_autofree char *how = child_describe(wait_status);
    int64_t deadline_ns = clock_real_ns() + LAST_WORDS_MS * NS_PER_MS;

    local->process = NULL;
    together->alive--;
    while (!assembly_has_ended(assembly, local->number) && hear_one(together, LAST_WORDS_MS) &&
           (wait_status == 0 || clock_real_ns() < deadline_ns))
        continue;
    if (assembly_has_ended(assembly, local->number) && wait_status == 0)
        return;
    if (assembly_has_started(assembly, local->number) && WIFSIGNALED(wait_status) &&
        WTERMSIG(wait_status) == SIGKILL) {
        assembly_warn(assembly, local->number, "site_killed", "The controller of site %s %s.", name,
                      how);
        return;
    }
    if (!together->error)
        spyhop_run_broke(&together->error, "the controller of site %s %s", name, how);
    stop_all(together);
}

static gboolean start_sites(Together *together, GError **error)
{
    for (uint32_t site = 0; site < together->count; site++) {
        Local *local = &together->locals[site];

        *local = (Local){together, site, .keys = keyring_new()};
        g_string_append_printf(together->peers, "%s ipc://%s/%u %s\n",
                               peers_site_name(together->plan->setup, site),
                               together->scratch->path, site, local->keys->public_key);
    }
    for (uint32_t site = 0; site < together->count; site++) {
        Local *local = &together->locals[site];
        g_autofree char *number = g_strdup_printf("%u", site);
        const char *argv[] = {child_program(),
                              "site",
                              "--",
                              together->endpoint,
                              number,
                              peers_site_name(together->plan->setup, site),
                              NULL};

        local->process = child_start(&(ChildSpec){argv, .ended = site_ended, .data = local}, error);
        if (!local->process)
            return FALSE;
        together->alive++;
    }
    return TRUE;
}

static void report_progress(Together *together)
{
    const RunPlan *plan = together->plan;

    if (!together->error &&
        !plan->progress(plan, assembly_now_ns(together->assembly), &together->error))
        stop_all(together);
}

static void oversee(Together *together)
{
    guint watch = network_watch(together->socket, hear, together);

    /* What a killed site had started comes to this process to be reaped. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (!start_sites(together, &together->error))
        stop_all(together);
    while (together->alive > 0) {
        clock_iterate_until(clock_real_ns() + GLANCE_REAL_NS);
        report_progress(together);
    }
    g_source_remove(watch);
    report_progress(together);
    assembly_finish(together->assembly, together->error ? NULL : &together->error);
}

gboolean sites_run_all(const RunPlan *plan, const Scenario *scenario, const RuntimeOptions *options,
                       GError **error)
{
    Together together = {plan, scenario, options->speed, scratch_new("sites", error),
                         .count = plan->setup->sites->len};

    if (!together.scratch)
        return FALSE;
    together.network = network_new();
    together.endpoint = g_strdup_printf("ipc://%s/logbooks", together.scratch->path);
    together.peers = g_string_new(NULL);
    together.assembly = assembly_new(plan);
    together.locals = g_new0(Local, together.count);
    together.socket = network_listen(together.network, ZMQ_ROUTER, together.endpoint, NULL, NULL,
                                     &together.error);
    if (together.socket)
        oversee(&together);

    for (Local *local = together.locals; local < together.locals + together.count; local++) {
        keyring_free(local->keys);
        g_clear_pointer(&local->route, g_bytes_unref);
    }
    network_close(together.socket, 0);
    network_free(together.network);
    scratch_free(together.scratch);
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    assembly_free(together.assembly);
    g_string_free(together.peers, TRUE);
    g_free(together.locals);
    g_free(together.endpoint);
    if (together.error)
        g_propagate_error(error, together.error);
    return together.error == NULL;
}

/* ---- In the process of one site ---- */

typedef struct {
    WorkerContext context;
    uint32_t site;
} Uplink;

static void send_entry(void *data, GBytes *frame)
{
    const Uplink *uplink = data;

    message_send(uplink->context.socket, NULL,
                 &(Message){MESSAGE_CHUNK, .number = uplink->site, .bytes = frame});
}

static gboolean heed_goodbye(void *data, GError **error)
{
    const Uplink *uplink = data;
    g_auto(Delivery) delivery = {0};

    return !message_receive(uplink->context.network, uplink->context.socket, 0, &delivery) ||
           spyhop_run_broke(error, "the run is over");
}

static OrcaNode *load_application(const RunPlan *plan, const char *path, GError **error)
{
    return scenario_load_application(plan->data, path, error);
}

static void run_site(Uplink *uplink)
{
    Scenario *scenario = uplink->context.scenario;
    const Message *welcome = uplink->context.welcome;
    RunPlan plan = {scenario->setup, scenario->traces, welcome->bootstrap->work_folder,
                    .load_application = load_application, .data = scenario};
    g_autoptr(Logbook) logbook = logbook_new(&plan, (LogSink){send_entry, heed_goodbye, uplink});
    g_autoptr(GError) failure = NULL;
    g_autoptr(Keyring) keys = keyring_parse(welcome->name, "the site's keys", &failure);
    g_autoptr(GArray) peers =
        keys ? peers_parse(welcome->text, "the run's peers", plan.setup, &failure) : NULL;
    Membership membership = {uplink->site, peers, keys, logbook, .shares_machine = TRUE};
    RuntimeOptions options = {.speed = welcome->bootstrap->speed, .membership = &membership};

    scenario->setup->resolution_ns = welcome->time_ns;
    if (peers)
        runtime_run(logbook_plan(logbook), scenario, &options, &failure);
    logbook_end(logbook, failure);
}

gboolean sites_serve(const char *endpoint, uint32_t site, GError **error)
{
    Uplink uplink = {.site = site};
    gboolean opened = worker_context_open(&uplink.context, endpoint,
                                          &(Message){MESSAGE_AGENT_HELLO, .number = site}, error);

    if (opened)
        run_site(&uplink);
    worker_context_close(&uplink.context);
    return opened;
}
