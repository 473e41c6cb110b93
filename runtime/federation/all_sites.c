/* Runs all sites of a scenario on this machine: gives each a process, a key and the others'
 * addresses, and merges their logbooks as they come. Their messages do not pass through it. */
#include "base/error.h"
#include "runtime/federation/membership.h"
#include "runtime/federation/merger.h"
#include "runtime/federation/peers.h"
#include "runtime/process/child.h"
#include "runtime/process/clock.h"
#include "runtime/process/scratch.h"
#include "runtime/sites.h"
#include "runtime/wire/message.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/each.h"

#define MAX_LOCAL_SITES 64
#define POLL_REAL_NS (100 * NS_PER_MS)

/* A process's last entries can arrive after its exit is reported. */
#define DRAIN_MS 200

typedef struct AllSites AllSites;

typedef struct {
    AllSites *all;
    uint32_t number;
    Keyring *keys;
    Child *process;
    GBytes *route;
} SiteProcess;

struct AllSites {
    const RunPlan *plan;
    const Scenario *scenario;
    const RuntimeOptions *options;
    Scratch *scratch;
    Network *network;
    void *socket;
    char *endpoint;
    GString *peers;
    Merger *merger;
    SiteProcess *children;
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
    if (sites->len > MAX_LOCAL_SITES)
        return spyhop_bad_input(error,
                                "the scenario has %u sites, and one machine stands in for at most "
                                "%d; simulate it, or start each with --site",
                                sites->len, MAX_LOCAL_SITES);
    for (uint32_t site = 0; site < sites->len; site++) {
        RuntimeOptions own = *options;

        own.membership = &(Membership){.site = site};
        if (!runtime_check(scenario, &own, error))
            return FALSE;
    }
    return TRUE;
}

static void send_goodbye(const SiteProcess *child)
{
    if (child->route)
        message_send(child->all->socket, child->route, &(Message){.kind = MESSAGE_GOODBYE});
}

static void stop_all(AllSites *all)
{
    for (uint32_t site = 0; !all->stopping && site < all->count; site++)
        send_goodbye(&all->children[site]);
    all->stopping = TRUE;
}

static char *journal_of(const SiteProcess *child)
{
    return g_strdup_printf("%s/%u.journal", child->all->scratch->path, child->number);
}

static void welcome(SiteProcess *child, GBytes *route)
{
    const AllSites *all = child->all;
    g_autofree char *keys = keyring_format(child->keys);
    g_autofree char *folder = g_canonicalize_filename(all->plan->folder, NULL);
    Bootstrap bootstrap = {.scenario = all->scenario->root,
                           .scenario_folder = all->scenario->folder,
                           .work_folder = folder,
                           .speed = all->options->speed,
                           .grace_ns = all->options->grace_ns};
    g_autofree char *journal = journal_of(child);
    gboolean resumes = child->route != NULL;

    if (resumes) {
        merger_restart(all->merger, child->number);
        g_bytes_unref(child->route);
    }
    child->route = g_bytes_ref(route);
    message_send(all->socket, route,
                 &(Message){MESSAGE_WELCOME, .time_ns = all->plan->setup->resolution_ns,
                            .name = keys, .text = all->peers->str, .flag = resumes,
                            .texts = (const char *[]){journal, NULL}, .bootstrap = &bootstrap});
    if (all->stopping)
        send_goodbye(child);
}

/* When one site's run is over, by `ctl stop` or because it broke, so is the whole. */
static void take_entry(SiteProcess *child, GBytes *frame)
{
    AllSites *all = child->all;
    const char *why = NULL;
    LogEntry *entry = log_entry_decode(frame, &why);

    if (!entry) {
        network_refuse(all->network, "an entry of a site's logbook", why);
        return;
    }
    if (entry->kind == LOG_END)
        stop_all(all);
    merger_take(all->merger, child->number, entry);
}

static gboolean receive_one(AllSites *all, int timeout_ms)
{
    g_auto(Delivery) delivery = {0};

    if (!message_receive(all->network, all->socket, timeout_ms, &delivery))
        return FALSE;
    if (!delivery.message || delivery.message->number >= all->count)
        return TRUE;

    SiteProcess *child = &all->children[delivery.message->number];
    if (delivery.message->kind == MESSAGE_AGENT_HELLO)
        welcome(child, delivery.route);
    else if (delivery.message->bytes && child->route && g_bytes_equal(child->route, delivery.route))
        take_entry(child, delivery.message->bytes);
    return TRUE;
}

static gboolean on_readable(void *all)
{
    receive_one(all, 0);
    return G_SOURCE_CONTINUE;
}

static gboolean start_site(SiteProcess *child, GError **error);

/* The others are told nothing: they have to notice, as they would on machines of their own. */
static void site_ended(void *data, int wait_status)
{
    SiteProcess *child = data;
    AllSites *all = child->all;
    Merger *merger = all->merger;
    const char *name = peers_site_name(all->plan->setup, child->number);
    g_autofree char *how = child_describe(wait_status);
    int64_t deadline_ns = clock_real_ns() + DRAIN_MS * NS_PER_MS;

    child->process = NULL;
    all->alive--;
    while (!merger_has_ended(merger, child->number) && receive_one(all, DRAIN_MS) &&
           (wait_status == 0 || clock_real_ns() < deadline_ns))
        continue;
    if (merger_has_ended(merger, child->number) && wait_status == 0)
        return;
    if (merger_has_started(merger, child->number) && WIFSIGNALED(wait_status) &&
        WTERMSIG(wait_status) == SIGKILL) {
        merger_warn(merger, child->number, "site_killed", "The controller of site %s %s.", name,
                    how);

        g_autofree char *journal = journal_of(child);
        if (all->stopping || all->error || !g_file_test(journal, G_FILE_TEST_EXISTS) ||
            start_site(child, &all->error))
            return;
    }
    if (!all->error)
        spyhop_run_broke(&all->error, "the controller of site %s %s", name, how);
    stop_all(all);
}

static gboolean start_site(SiteProcess *child, GError **error)
{
    AllSites *all = child->all;
    g_autofree char *number = g_strdup_printf("%u", child->number);
    const char *argv[] = {child_program(),
                          "site",
                          "--",
                          all->endpoint,
                          number,
                          peers_site_name(all->plan->setup, child->number),
                          NULL};

    child->process = child_start(&(ChildSpec){argv, .ended = site_ended, .data = child}, error);
    all->alive += child->process != NULL;
    return child->process != NULL;
}

static gboolean start_sites(AllSites *all, GError **error)
{
    for (uint32_t site = 0; site < all->count; site++) {
        SiteProcess *child = &all->children[site];

        *child = (SiteProcess){all, site, .keys = keyring_new()};
        g_string_append_printf(all->peers, "%s ipc://%s/%u %s\n",
                               peers_site_name(all->plan->setup, site), all->scratch->path, site,
                               child->keys->public_key);
    }
    for (uint32_t site = 0; site < all->count; site++) {
        if (!start_site(&all->children[site], error))
            return FALSE;
    }
    return TRUE;
}

static void report_progress(AllSites *all)
{
    const RunPlan *plan = all->plan;

    if (!all->error && !plan->progress(plan, merger_now_ns(all->merger), &all->error))
        stop_all(all);
}

static void supervise(AllSites *all)
{
    guint watch = network_watch(all->socket, on_readable, all);

    /* What a killed site had started comes to this process to be reaped. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (!start_sites(all, &all->error))
        stop_all(all);
    while (all->alive > 0) {
        clock_iterate_until(clock_real_ns() + POLL_REAL_NS);
        report_progress(all);
    }
    g_source_remove(watch);
    report_progress(all);
    merger_finish(all->merger, all->error ? NULL : &all->error);
}

gboolean sites_run_all(const RunPlan *plan, const Scenario *scenario, const RuntimeOptions *options,
                       GError **error)
{
    AllSites all = {plan, scenario, options, scratch_new("sites", error),
                    .count = plan->setup->sites->len};

    if (!all.scratch)
        return FALSE;
    all.network = network_new();
    all.endpoint = g_strdup_printf("ipc://%s/logbooks", all.scratch->path);
    all.peers = g_string_new(NULL);
    all.merger = merger_new(plan);
    all.children = g_new0(SiteProcess, all.count);
    all.socket = network_listen(all.network, ZMQ_ROUTER, all.endpoint, NULL, NULL, &all.error);
    if (all.socket)
        supervise(&all);

    FOR_EACH_IN (SiteProcess, child, all.children, all.count) {
        keyring_free(child->keys);
        g_clear_pointer(&child->route, g_bytes_unref);
    }
    network_close(all.socket, 0);
    network_free(all.network);
    scratch_free(all.scratch);
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    merger_free(all.merger);
    g_string_free(all.peers, TRUE);
    g_free(all.children);
    g_free(all.endpoint);
    if (all.error)
        g_propagate_error(error, all.error);
    return all.error == NULL;
}
