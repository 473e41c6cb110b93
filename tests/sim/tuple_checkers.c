/* Operators for tests, which can tell if the engine has lost, repeated or reordered a tuple. */
#include <orca/operator.h>

#define KEYS 64

typedef struct {
    int64_t counts[KEYS];
    const OrcaField *number;
} Counts;

static void save(OrcaOperator *op)
{
    Counts *self = op->state;

    for (uint64_t key = 0; key < KEYS; key++)
        if (self->counts[key] > 0)
            orca_save(op, key, &self->counts[key], sizeof self->counts[key]);
}

static void restore(OrcaOperator *op, const uint64_t *key, const void *data, size_t size)
{
    memcpy(&((Counts *)op->state)->counts[*key], data, size);
}

static void open_sequencer(OrcaOperator *op)
{
    ((Counts *)op->state)->number = orca_field(op, ORCA_OUTPUT, 0, "number", ORCA_FIELD_INT);
}

static void number(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    Counts *self = op->state;
    OrcaTuple *numbered = orca_draft(op, port, tuple);

    orca_set_int(numbered, self->number, ++self->counts[tuple->key % KEYS]);
    orca_emit(op, port, numbered);
}

static void open_checker(OrcaOperator *op)
{
    Counts *self = op->state;

    self->number = orca_field(op, ORCA_INPUT, 0, "number", ORCA_FIELD_INT);
}

static void check(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    Counts *self = op->state;
    int64_t seen = orca_get_int(tuple, self->number);

    if (seen == self->counts[tuple->key % KEYS] + 1)
        orca_emit(op, port, tuple);
    else
        orca_shed(op);
    self->counts[tuple->key % KEYS] = seen;
}

static void fail(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    if (tuple->serial == 100)
        orca_fail(op, "it fails on tuple 100");
    else
        orca_emit(op, port, tuple);
}

/* Numbers the tuples of each key. */
static const OrcaOperatorKind sequencer = {
    .size = sizeof sequencer,
    .name = "Sequencer",
    .flags = ORCA_KEYED | ORCA_EXTENDS,
    .fields = "number:int",
    .state_size = sizeof(Counts),
    .open = open_sequencer,
    .process = number,
    .save = save,
    .restore = restore,
};

/* Sheds any tuple whose number does not follow its key's last. */
static const OrcaOperatorKind checker = {
    .size = sizeof checker,
    .name = "OrderChecker",
    .flags = ORCA_KEYED,
    .state_size = sizeof(Counts),
    .open = open_checker,
    .process = check,
    .save = save,
    .restore = restore,
};

static const OrcaOperatorKind failer = {.size = sizeof failer, .name = "Failer", .process = fail};

ORCA_OPERATORS(&sequencer, &checker, &failer);
