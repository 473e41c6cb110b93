/* Publishes the rates at the borders of the composite "part" and of the PE "fused". */
#include <orca/policy.h>

static void start(Orca *orca)
{
    orca_submit_all(orca);
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_EPOCH});
}

static void handle(Orca *orca, const OrcaEvent *event)
{
    OrcaId composite = orca_find(orca, ORCA_COMPOSITE, 0, "part");
    OrcaId pe = orca_find(orca, ORCA_PE, 0, "A/fused");

    (void)event;
    orca_publish(orca, "composite_in", orca_rate(orca, composite, "tuples_in"));
    orca_publish(orca, "composite_out", orca_rate(orca, composite, "tuples_out"));
    orca_publish(orca, "pe_in", orca_rate(orca, pe, "tuples_in"));
    orca_publish(orca, "pe_out", orca_rate(orca, pe, "tuples_out"));
}

ORCA_POLICY(.name = "borders", .start = start, .event = handle);
