/* An operator whose cost is its own code: it stirs each tuple's key for a number of rounds that
 * depends on the tuple. No scenario states what that takes. */
#include <orca/operator.h>

static uint64_t stir(uint64_t bits)
{
    bits = (bits ^ (bits >> 31)) * UINT64_C(0x7fb5d329728ea185) + 1;
    return bits ^ (bits >> 27);
}

static void process(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    uint64_t mean = (uint64_t)orca_operator_param(op, "rounds")->number;
    uint64_t bits = stir(stir(tuple->serial));
    OrcaTuple *result = orca_draft(op, port, tuple);

    for (uint64_t rounds = mean / 2 + bits % mean; rounds > 0; rounds--)
        bits = stir(bits);
    result->key = bits;
    orca_emit(op, 0, result);
}

static const OrcaParam params[] = {
    {"rounds", ORCA_PARAM_INTEGER, NULL, "per tuple, on average", 1, 1e9, NULL},
    {0},
};

static const OrcaOperatorKind digest_kind = {
    .size = sizeof(OrcaOperatorKind),
    .name = "Digest",
    .summary = "Hashes for a while",
    .params = params,
    .process = process,
};

ORCA_OPERATORS(&digest_kind);
