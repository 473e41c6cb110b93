/* Passes on one tuple in every `every`, and counts the others. In a scenario:
 *
 *     <plugin file="Sample.c"/>
 *     <operator name="sample" kind="Sample" input="orders" every="10"/>
 *
 * orca/operator.h describes all that an operator can do. */
#include <orca/operator.h>

typedef struct {
    uint64_t every;
    double *skipped;
} State;

static void open_operator(OrcaOperator *op)
{
    State *state = op->state;

    state->every = (uint64_t)orca_operator_param(op, "every")->number;
    state->skipped = orca_metric(op, "tuples_skipped", ORCA_COUNTER);
}

static void process(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    const State *state = op->state;

    (void)port;
    if (tuple->serial % state->every == 0)
        orca_emit(op, 0, tuple);
    else
        *state->skipped += 1;
}

static const OrcaParam params[] = {
    {"every", ORCA_PARAM_INTEGER, "2", "pass one tuple in this many", .min = 1, .max = 1e9},
    {0},
};

static const OrcaOperatorKind kind = {
    .size = sizeof(OrcaOperatorKind),
    .name = "Sample",
    .summary = "Passes on a sample of its input",
    .params = params,
    .state_size = sizeof(State),
    .open = open_operator,
    .process = process,
};

ORCA_OPERATORS(&kind);
