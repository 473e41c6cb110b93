/* An operator that adds a line to taken.txt for each tuple that it passes on. Fused with a sink, it
 * shows all that the sink takes, also what is never committed. */
#include <orca/operator.h>

static void open_file(OrcaOperator *op)
{
    *(uint32_t *)op->state = orca_io_open(op, ORCA_IO_APPEND, "taken.txt");
}

static void add_line(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    orca_io_write(op, *(const uint32_t *)op->state, "\n", 1);
    orca_emit(op, port, tuple);
}

static const OrcaOperatorKind tap_kind = {
    .size = sizeof(OrcaOperatorKind),
    .name = "Tap",
    .state_size = sizeof(uint32_t),
    .open = open_file,
    .process = add_line,
};

ORCA_OPERATORS(&tap_kind);
