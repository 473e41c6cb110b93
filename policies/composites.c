/* Figure 5 of the ORCA paper (cited in docs/use-cases.md): watches the queues of the Splits and
 * Merges in any `composite1`, and the failures of one application. */
#include <orca/policy.h>

static void start(Orca *orca)
{
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_OPERATOR_METRIC,
                                     .key = "opMetricScope",
                                     .composite_type = "composite1",
                                     .operator_type = "Split,Merge",
                                     .metric = "queue_size"});
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_PE_FAILURE,
                                     .key = "failureScope",
                                     .application = "Figure2"});
    orca_submit_all(orca);
}

static void handle(Orca *orca, const OrcaEvent *event)
{
    if (orca_matched(event, "failureScope")) {
        orca_because(orca, "it failed: %s", event->text);
        orca_restart(orca, event->pe);
        return;
    }

    const OrcaInfo *pe = orca_info(orca, orca_list(orca, ORCA_PE, event->op)[0]);
    orca_status(orca, event->subject, "epoch %d: %g queued in %s on %s\n", (int)event->epoch,
                event->value, pe->name, orca_info(orca, pe->host)->name);
}

ORCA_POLICY(.name = "composites", .summary = "Example: scopes over nested composites",
            .start = start, .event = handle);
