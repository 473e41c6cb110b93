/* Gives policies' processes what a controller would: a private folder, a socket and a bootstrap. */
#include "runtime/orchestrator/processes.h"
#include "runtime/process/clock.h"

#define PROGRESS_REAL_NS (100 * NS_PER_MS)
#define WIND_UP_REAL_NS (10 * NS_PER_S)
#define EXIT_REAL_NS (3 * NS_PER_S)

struct StandalonePolicies {
    PolicyProcesses processes;
    Bootstrap bootstrap;
    Scratch *scratch;
    Network *network;
    char *endpoint;
};

static gboolean listen_for_policies(StandalonePolicies *policies, GError **error)
{
    PolicyProcesses *processes = &policies->processes;

    policies->scratch = scratch_new("policies", error);
    if (!policies->scratch)
        return FALSE;
    processes->folder = policies->scratch->path;
    processes->endpoint = policies->endpoint =
        g_strdup_printf("ipc://%s/policies", processes->folder);

    void *socket =
        network_listen(policies->network, ZMQ_ROUTER, policies->endpoint, NULL, NULL, error);
    return socket && wal_listen(processes->wal, policies->network, socket,
                                policy_processes_on_message, processes);
}

StandalonePolicies *standalone_policies_open(ControlLoop *loop, const Scenario *scenario)
{
    StandalonePolicies *policies = g_new0(StandalonePolicies, 1);

    policies->network = network_new();
    policies->processes =
        (PolicyProcesses){.loop = loop, .wal = wal_new(), .bootstrap = &policies->bootstrap};
    policy_processes_install(&policies->processes);
    if (bootstrap_init(&policies->bootstrap, scenario, loop->plan->folder, &loop->error) &&
        listen_for_policies(policies, &loop->error))
        loop_start_policies(loop, 0);
    while (!loop->error && loop_awaited_policy(loop) &&
           loop->plan->progress(loop->plan, 0, &loop->error))
        standalone_policies_wait(policies, clock_real_ns() + PROGRESS_REAL_NS);
    return policies;
}

void standalone_policies_wait(StandalonePolicies *policies, int64_t until_real_ns)
{
    wal_wait(policies->processes.wal, until_real_ns);
    policy_processes_watch(&policies->processes);
}

void standalone_policies_close(StandalonePolicies *policies)
{
    PolicyProcesses *processes = &policies->processes;
    ControlLoop *loop = processes->loop;
    int64_t deadline_ns = clock_real_ns() + WIND_UP_REAL_NS;

    loop->ending = TRUE;
    loop_drop_externals(loop);
    while (!loop_finish_notices(loop) && clock_real_ns() < deadline_ns)
        standalone_policies_wait(policies, deadline_ns);
    loop_end_policies(loop);

    deadline_ns = clock_real_ns() + EXIT_REAL_NS;
    while (policy_processes_remain(processes) && clock_real_ns() < deadline_ns)
        standalone_policies_wait(policies, deadline_ns);
    g_ptr_array_set_size(loop->supervisors, 0);

    wal_close_listeners(processes->wal);
    wal_free(processes->wal);
    network_free(policies->network);
    scratch_free(policies->scratch);
    bootstrap_clear(&policies->bootstrap);
    g_free(policies->endpoint);
    g_free(policies);
}
