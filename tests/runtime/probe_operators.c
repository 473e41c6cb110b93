/* Operators whose output shows whether a world kept its promises, and one that misbehaves. */
#include <orca/operator.h>
#include <stdlib.h>

#define KEYS 64

typedef struct {
    int64_t counts[KEYS];
    const OrcaField *fields;
} Counter;

static void open_counter(OrcaOperator *op)
{
    ((Counter *)op->state)->fields = orca_fields(op, ORCA_OUTPUT, 0);
}

/* Any tuple that is lost, repeated or out of order, and any state that does not move with its key,
 * changes a row. */
static void count(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    Counter *counter = op->state;
    OrcaTuple *row = orca_draft(op, port, tuple);

    orca_set_int(row, &counter->fields[0], (int64_t)tuple->serial);
    orca_set_int(row, &counter->fields[1], (int64_t)tuple->key);
    orca_set_int(row, &counter->fields[2], ++counter->counts[tuple->key % KEYS]);
    orca_emit(op, 0, row);
}

static void save_counts(OrcaOperator *op)
{
    const Counter *counter = op->state;

    for (uint64_t key = 0; key < KEYS; key++)
        if (counter->counts[key] > 0)
            orca_save(op, key, &counter->counts[key], sizeof(int64_t));
}

static void restore_count(OrcaOperator *op, const uint64_t *key, const void *data, size_t size)
{
    memcpy(&((Counter *)op->state)->counts[*key], data, size);
}

static const OrcaOperatorKind counter_kind = {
    .size = sizeof(OrcaOperatorKind),
    .name = "Number",
    .flags = ORCA_KEYED,
    .fields = "place:int,group:int,nth:int",
    .state_size = sizeof(Counter),
    .open = open_counter,
    .process = count,
    .save = save_counts,
    .restore = restore_count,
};

static void stumble(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    if ((double)tuple->serial != orca_operator_param(op, "at")->number) {
        orca_emit(op, port, tuple);
        return;
    }
    for (volatile bool spins = orca_operator_param(op, "spins")->number != 0; spins;)
        continue;
    orca_fail(op, "tuple %d is poisoned; drop it", (int)tuple->serial);
}

static const OrcaParam stumble_params[] = {
    {"at", ORCA_PARAM_INTEGER, NULL, .help = "the serial number of the tuple that it fails on"},
    {"spins", ORCA_PARAM_BOOLEAN, "false", .help = "it never returns from that one"},
    {0},
};

static const OrcaOperatorKind stumble_kind = {
    .size = sizeof(OrcaOperatorKind),
    .name = "Stumble",
    .params = stumble_params,
    .process = stumble,
};

ORCA_OPERATORS(&counter_kind, &stumble_kind);
