/* A running count per key, in a hash table: the keyed state of the throughput benchmark. */
#include <orca/operator.h>
#include <stdlib.h>

#define SLOT_BITS 12
#define SLOTS (1U << SLOT_BITS)

typedef struct {
    uint64_t key;
    int64_t count;
} Slot;

typedef struct {
    const OrcaField *field;
    uint32_t used;
    Slot slots[SLOTS];
} Counts;

static void open_counts(OrcaOperator *op)
{
    ((Counts *)op->state)->field = orca_field(op, ORCA_OUTPUT, 0, "count", ORCA_FIELD_INT);
}

/* The key's slot, or the empty one where it would go. */
static inline uint64_t find(const Counts *counts, uint64_t key)
{
    uint64_t at = key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS);

    while (counts->slots[at].count > 0 && counts->slots[at].key != key)
        at = (at + 1) % SLOTS;
    return at;
}

static void process(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    Counts *counts = op->state;
    uint64_t at = find(counts, tuple->key);

    if (counts->slots[at].count == 0 && ++counts->used > SLOTS / 2) {
        orca_fail(op, "it has more than %u keys; use fewer", SLOTS / 2);
        return;
    }
    counts->slots[at].key = tuple->key;

    OrcaTuple *result = orca_draft(op, port, tuple);
    orca_set_int(result, counts->field, ++counts->slots[at].count);
    orca_emit(op, 0, result);
}

static void save(OrcaOperator *op)
{
    const Counts *counts = op->state;

    for (const Slot *slot = counts->slots; slot < counts->slots + SLOTS; slot++)
        if (slot->count > 0)
            orca_save(op, slot->key, &slot->count, sizeof slot->count);
}

static void restore(OrcaOperator *op, const uint64_t *key, const void *data, size_t size)
{
    Counts *counts = op->state;
    Slot *slot = &counts->slots[find(counts, *key)];

    if (++counts->used > SLOTS / 2) {
        orca_fail(op, "it has more than %u keys; use fewer", SLOTS / 2);
        return;
    }
    slot->key = *key;
    memcpy(&slot->count, data, size);
}

static const OrcaOperatorKind count_kind = {
    .size = sizeof(OrcaOperatorKind),
    .name = "RunningCount",
    .summary = "Emits how many tuples of each key it has seen",
    .flags = ORCA_KEYED,
    .fields = "count:int",
    .state_size = sizeof(Counts),
    .open = open_counts,
    .process = process,
    .save = save,
    .restore = restore,
};

ORCA_OPERATORS(&count_kind);
