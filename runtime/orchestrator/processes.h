/* Runs each policy in a process of its own, so that no crash of a policy can reach its world. */
#pragma once

#include "runtime/process/scratch.h"
#include "runtime/wal/wal.h"
#include "world/supervisor.h"

/* Its owner gives it the messages that come to `endpoint`. All that it points to is borrowed. */
typedef struct {
    PolicyRunner runner;
    ControlLoop *loop;
    WriteAheadLog *wal;
    const Bootstrap *bootstrap;
    const char *folder; /* private to the run */
    const char *endpoint;
    uint32_t started_count;
} PolicyProcesses;

/* Makes it the runner of its loop. */
void policy_processes_install(PolicyProcesses *processes);
void policy_processes_on_message(void *processes, const Connection *from, const Message *message);

/* Call it now and then: it kills a process that is frozen. */
void policy_processes_watch(const PolicyProcesses *processes);

/* Whether any has yet to exit. */
gboolean policy_processes_remain(const PolicyProcesses *processes);

/* NULL while it has none. */
const Child *policy_process_of(const Supervisor *supervisor);

/* `ctl` waits there to be told whether the policy starts. NULL forgets it. */
void policy_process_report_to(Supervisor *supervisor, const Connection *asker);

/* standalone.c: the same with a socket and a folder of their own, for a world with no controller.
 */
typedef struct StandalonePolicies StandalonePolicies;

/* Starts the scenario's policies, and waits until they can be attached. On failure it sets the
 * loop's error. Call standalone_policies_close() in either case. */
StandalonePolicies *standalone_policies_open(ControlLoop *loop, const Scenario *scenario);

/* Runs the default main context once, waiting no longer than until the real time. */
void standalone_policies_wait(StandalonePolicies *policies, int64_t until_real_ns);

/* Lets them take the notices that wait, and ends them. Before the last figures, and loop_close().
 */
void standalone_policies_close(StandalonePolicies *policies);
