/* Shed drops an evenly spread share of its input. The control command `share` changes it. */
#include <stdlib.h>

#include "carry.h"
#include "kinds.h"
#include "own_fields.h"

typedef struct {
    Carry carry;
    double *share;
    double *shed_tuples;
} Shed;

static void set_share(Shed *shed, double share)
{
    carry_set(&shed->carry, share);
    *shed->share = share;
}

static void open_shed(OrcaOperator *op)
{
    Shed *shed = op->state;

    check_input_fields(op);
    shed->share = orca_metric(op, "share", ORCA_GAUGE);
    shed->shed_tuples = orca_metric(op, "shed_tuples", ORCA_COUNTER);
    set_share(shed, orca_operator_param(op, "share")->number);
}

static void process(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    Shed *shed = op->state;

    (void)port;
    if (carry_take(&shed->carry) == 0) {
        orca_emit(op, 0, tuple);
        return;
    }
    *shed->shed_tuples += 1;
    orca_shed(op);
}

static bool control(OrcaOperator *op, const char *command, const char *argument)
{
    if (strcmp(command, "share") != 0 || argument == NULL)
        return false;

    char *end = NULL;
    double share = strtod(argument, &end);

    if (end == argument || *end != '\0' || !(share >= 0 && share <= 1))
        return false;
    set_share(op->state, share);
    return true;
}

static void save(OrcaOperator *op)
{
    const Shed *shed = op->state;

    orca_save_shared(op, &shed->carry, sizeof shed->carry);
}

static void restore(OrcaOperator *op, const uint64_t *key, const void *data, size_t size)
{
    Shed *shed = op->state;

    if (key == NULL && size == sizeof shed->carry) {
        memcpy(&shed->carry, data, size);
        *shed->share = (double)shed->carry.step / (double)CARRY_ONE;
    }
}

static void model_flow(OrcaOperator *op, OrcaFlow *flow)
{
    Shed *shed = op->state;

    flow->shed_share = *shed->share;
    flow->selectivity[0] = 1 - *shed->share;
    *shed->shed_tuples += flow->taken * *shed->share;
}

static const OrcaParam params[] = {
    {"share", ORCA_PARAM_NUMBER, "0", "the share of tuples to drop", .max = 1},
    {0},
};

const OrcaOperatorKind shed_kind = {
    .size = sizeof(OrcaOperatorKind),
    .name = "Shed",
    .summary = "Drops a share of its input, which a policy can change",
    .params = params,
    .state_size = sizeof(Shed),
    .open = open_shed,
    .process = process,
    .control = control,
    .save = save,
    .restore = restore,
    .flow = model_flow,
    .flow_metrics = "share,shed_tuples",
};
