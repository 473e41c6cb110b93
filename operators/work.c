/* Work stands in for code that we do not have. The world spends its `cost` and `wait`. */
#include "carry.h"
#include "kinds.h"
#include "own_fields.h"

typedef struct {
    Carry carry;
    uint32_t outputs; /* which share what it passes on, in turn */
    uint32_t turn;
} Work;

static void open_work(OrcaOperator *op)
{
    Work *work = op->state;

    check_input_fields(op);
    carry_set(&work->carry, orca_operator_param(op, "selectivity")->number);
    work->outputs = orca_operator_info(op)->outputs;
}

static void process(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    Work *work = op->state;

    (void)port;
    if (work->carry.step == CARRY_ONE && work->outputs == 1) {
        orca_emit(op, 0, tuple);
        return;
    }
    for (uint64_t left = carry_take(&work->carry); left > 0; left--) {
        orca_emit(op, work->turn, tuple);
        work->turn = work->turn + 1 < work->outputs ? work->turn + 1 : 0;
    }
}

static void save(OrcaOperator *op)
{
    const Carry *carry = &((const Work *)op->state)->carry;

    if (carry->rest != 0)
        orca_save_shared(op, &carry->rest, sizeof carry->rest);
}

static void restore(OrcaOperator *op, const uint64_t *key, const void *data, size_t size)
{
    Carry *carry = &((Work *)op->state)->carry;

    if (key == NULL && size == sizeof carry->rest)
        memcpy(&carry->rest, data, size);
}

static void model_flow(OrcaOperator *op, OrcaFlow *flow)
{
    const Work *work = op->state;

    for (uint32_t port = 0; port < work->outputs; port++)
        flow->selectivity[port] = (double)work->carry.step / (double)CARRY_ONE / work->outputs;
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
    .state_size = sizeof(Work),
    .open = open_work,
    .process = process,
    .save = save,
    .restore = restore,
    .flow = model_flow,
};
