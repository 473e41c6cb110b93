/* The operators that leave tuples as they are. What sets them apart is how the world wires them. */
#include "kinds.h"
#include "own_fields.h"

static void pass_on(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    (void)port;
    orca_emit(op, 0, tuple);
}

static void flow_on(OrcaOperator *op, OrcaFlow *flow)
{
    (void)op;
    flow->selectivity[0] = 1;
}

const OrcaOperatorKind source_kind = {
    .size = sizeof(OrcaOperatorKind),
    .role = ORCA_ROLE_SOURCE,
    .name = "Source",
    .summary = "Offers tuples at a rate or from a trace, as a log topic does",
    .process = pass_on,
    .flow = flow_on,
};

static void open_merge(OrcaOperator *op)
{
    check_input_fields(op);
}

const OrcaOperatorKind merge_kind = {
    .size = sizeof(OrcaOperatorKind),
    .name = "Merge",
    .summary = "Joins streams into one, in order of arrival",
    .open = open_merge,
    .process = pass_on,
    .flow = flow_on,
};

const OrcaOperatorKind import_kind = {
    .size = sizeof(OrcaOperatorKind),
    .name = "Import",
    .summary = "Receives streams that other jobs export",
    .process = pass_on,
    .flow = flow_on,
};

const OrcaOperatorKind export_kind = {
    .size = sizeof(OrcaOperatorKind),
    .name = "Export",
    .summary = "Offers a stream to other jobs",
    .process = pass_on,
    .flow = flow_on,
};

const OrcaOperatorKind sink_kind = {
    .size = sizeof(OrcaOperatorKind),
    .role = ORCA_ROLE_SINK,
    .name = "Sink",
    .summary = "Takes delivery of tuples, which ends their latency",
};
