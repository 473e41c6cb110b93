/* Submits every application and restarts the PEs that fail. */
#include <orca/policy.h>

static void start(Orca *orca)
{
    orca_submit_all(orca);
    orca_restart_failures(orca, true);
}

ORCA_POLICY(.name = "static", .summary = "Submits every application and restarts failed PEs",
            .start = start);
