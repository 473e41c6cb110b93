/* Filter passes tuples that meet a condition. The control command `condition` replaces it. */
#include <stdlib.h>

#include "kinds.h"
#include "own_fields.h"

typedef struct {
    OrcaCondition *condition;
    char *replacement; /* the text of `condition`, once a command has changed it */
    double *rejected_tuples;
} Filter;

static void open_filter(OrcaOperator *op)
{
    Filter *filter = op->state;
    const char *text = orca_operator_param(op, "condition")->text;
    const char *problem = NULL;

    check_input_fields(op);
    filter->rejected_tuples = orca_metric(op, "rejected_tuples", ORCA_COUNTER);
    filter->condition = orca_condition(op, text, &problem);
    if (filter->condition == NULL)
        orca_fail(op, "in the condition '%s': %s", text, problem);
}

static void process(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    Filter *filter = op->state;

    (void)port;
    if (orca_test(op, filter->condition, tuple))
        orca_emit(op, 0, tuple);
    else
        *filter->rejected_tuples += 1;
}

static bool replace(OrcaOperator *op, const char *text, size_t length)
{
    Filter *filter = op->state;
    const char *problem = NULL;
    char *copy = strndup(text, length);
    OrcaCondition *condition = copy != NULL ? orca_condition(op, copy, &problem) : NULL;

    if (condition == NULL) {
        free(copy);
        return false;
    }
    free(filter->replacement);
    filter->replacement = copy;
    filter->condition = condition;
    return true;
}

static bool control(OrcaOperator *op, const char *command, const char *argument)
{
    return strcmp(command, "condition") == 0 && argument != NULL &&
           replace(op, argument, strlen(argument));
}

static void save(OrcaOperator *op)
{
    const Filter *filter = op->state;

    if (filter->replacement != NULL)
        orca_save_shared(op, filter->replacement, strlen(filter->replacement));
}

static void restore(OrcaOperator *op, const uint64_t *key, const void *data, size_t size)
{
    if (key == NULL && !replace(op, data, size))
        orca_fail(op, "its saved condition no longer compiles; submit the job afresh");
}

static void close_filter(OrcaOperator *op)
{
    Filter *filter = op->state;

    free(filter->replacement);
}

static void model_flow(OrcaOperator *op, OrcaFlow *flow)
{
    Filter *filter = op->state;

    flow->try_examples(op, flow);
    *filter->rejected_tuples += flow->taken * (1 - flow->selectivity[0]);
}

static const OrcaParam params[] = {
    {"condition", ORCA_PARAM_TEXT, NULL, .help = "what a tuple must meet, such as price > 10"},
    {0},
};

const OrcaOperatorKind filter_kind = {
    .size = sizeof(OrcaOperatorKind),
    .name = "Filter",
    .summary = "Passes the tuples that meet a condition, which a policy can change",
    .params = params,
    .state_size = sizeof(Filter),
    .open = open_filter,
    .process = process,
    .control = control,
    .save = save,
    .restore = restore,
    .close = close_filter,
    .flow = model_flow,
    .flow_metrics = "rejected_tuples",
};
