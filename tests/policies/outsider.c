/* A user's policy: it doubles an operator whose queue stays long, and restarts what fails. */
#include <orca/policy.h>

static const OrcaParam params[] = {
    {"limit", ORCA_PARAM_NUMBER, "100", "the longest queue to accept", 0, 0, NULL},
    {0},
};

static void start(Orca *orca)
{
    orca_submit_all(orca);
    orca_restart_failures(orca, true);
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_OPERATOR_METRIC,
                                     .operator_type = "Work",
                                     .metric = "queue_size"});
}

static void handle(Orca *orca, const OrcaEvent *event)
{
    double queued = orca_window(orca, event->op, "queue_size", ORCA_MIN, ORCA_MINUTE);

    if (queued > orca_param(orca, "limit")->number) {
        orca_because(orca, "its queue has been long for a minute");
        orca_note(orca, "queue_size", queued);
        orca_rescale(orca, event->op, 2 * orca_info(orca, event->op)->parallelism);
    }
}

ORCA_POLICY(.name = "outsider", .params = params, .start = start, .event = handle);
