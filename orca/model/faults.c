/* Lists the kinds of fault. */
#include "orca/model/faults.h"

const OrcaFaultType orca_fault_types[ORCA_FAULT_KIND_COUNT] = {
    [ORCA_FAULT_CRASH] = {"crash", "crash", ORCA_TARGET_PE},
    [ORCA_FAULT_HOST_DOWN] = {"host-down", "host_down", ORCA_TARGET_HOST},
    [ORCA_FAULT_SLOW_HOST] = {"slow-host", "slow_host", ORCA_TARGET_HOST, .needs_factor = TRUE},
    [ORCA_FAULT_METRICS_LOST] = {"metrics-lost", "metrics_lost", ORCA_TARGET_PES},
    [ORCA_FAULT_HANG] = {"hang", "hang", ORCA_TARGET_PE},
    [ORCA_FAULT_HOST_HANG] = {"host-hang", "host_hang", ORCA_TARGET_HOST},
    [ORCA_FAULT_ACTIONS_LATE] = {"actions-late", "actions_late", ORCA_TARGET_SITE,
                                 .needs_length = TRUE},
    [ORCA_FAULT_ACTIONS_FAIL] = {"actions-fail", "actions_fail", ORCA_TARGET_SITE},
    [ORCA_FAULT_LOAD_SPIKE] = {"load-spike", "load_spike", ORCA_TARGET_LOAD, .needs_factor = TRUE},
    [ORCA_FAULT_TORN_CHECKPOINT] = {"torn-checkpoint", "torn_checkpoint", ORCA_TARGET_SITE},
    [ORCA_FAULT_POLICY_CRASH] = {"policy-crash", "policy_crash", .target = ORCA_TARGET_SITE},
    [ORCA_FAULT_CONTROLLER_CRASH] = {"controller-crash", "controller_crash",
                                     .target = ORCA_TARGET_SITE},
    [ORCA_FAULT_PARTITION] = {"partition", "partition", ORCA_TARGET_SITE},
    [ORCA_FAULT_SERVICE_DOWN] = {"service-down", "service_down", ORCA_TARGET_SITE},
    [ORCA_FAULT_SITE_DOWN] = {"site-down", "site_down", ORCA_TARGET_SITE},
    [ORCA_FAULT_STALL] = {"stall", "stall", ORCA_TARGET_PARTITION},
};

void orca_fault_elements(const char *elements[ORCA_FAULT_KIND_COUNT + 1])
{
    for (int kind = 0; kind < ORCA_FAULT_KIND_COUNT; kind++)
        elements[kind] = orca_fault_types[kind].element;
    elements[ORCA_FAULT_KIND_COUNT] = NULL;
}

gboolean orca_spike_reaches(const OrcaFaultSpec *fault, const char *job, const char *source)
{
    return fault->kind == ORCA_FAULT_LOAD_SPIKE &&
           (fault->job == NULL || g_str_equal(fault->job, job)) &&
           (fault->operator_name == NULL || g_str_equal(fault->operator_name, source));
}
