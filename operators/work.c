/* Work stands in for code that we do not have. The host spends its `cost` and `wait`. */
#include "carry.h"
#include "kinds.h"

static void open_work(OrcaOperator *op)
{
    carry_set(op->state, orca_setting(op, "selectivity")->number);
}

static void process(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    Carry *carry = op->state;

    (void)port;
    if (carry->step == CARRY_ONE) {
        orca_emit(op, 0, tuple);
        return;
    }
    for (uint64_t left = carry_take(carry); left > 0; left--) {
        orca_emit(op, 0, tuple);
    }
}

static void save(OrcaOperator *op)
{
    const Carry *carry = op->state;

    if (carry->rest != 0) {
        orca_save_shared(op, &carry->rest, sizeof carry->rest);
    }
}

static void restore(OrcaOperator *op, const uint64_t *key, const void *data, size_t size)
{
    Carry *carry = op->state;

    if (key == NULL && size == sizeof carry->rest) {
        memcpy(&carry->rest, data, size);
    }
}

static void model_flow(OrcaOperator *op, OrcaFlow *flow)
{
    const Carry *carry = op->state;

    flow->selectivity[0] = (double)carry->step / (double)CARRY_ONE;
}

static const OrcaParam params[] = {
    {"selectivity", ORCA_PARAM_NUMBER, "1", "tuples out per tuple in", .max = CARRY_MAX_RATIO},
    {0},
};

const OrcaOperatorKind work_kind = {
    .size = sizeof(OrcaOperatorKind),
    .name = "Work",
    .summary = "Takes time per tuple, and passes on a share or a multiple of its input",
    .params = params,
    .state_size = sizeof(Carry),
    .open = open_work,
    .process = process,
    .save = save,
    .restore = restore,
    .flow = model_flow,
};
