/* Split shares one stream among its output ports. The control command `port` moves a switch. */
#include <stdlib.h>

#include "kinds.h"
#include "own_fields.h"

/* In the order of the `by` parameter's choices. */
typedef enum {
    SPLIT_TURN,
    SPLIT_KEY,
    SPLIT_CONDITIONS,
    SPLIT_COPY,
    SPLIT_SWITCH,
} SplitMode;

typedef struct {
    SplitMode mode;
    uint32_t outputs;
    uint32_t turn;    /* the next port in turn, or where the switch stands */
    double *position; /* of the switch */
    uint32_t condition_count;
    OrcaCondition **conditions; /* one per port; the last port may lack one and take the rest */
} Split;

/* The length of `text` up to its first semicolon outside quotes. */
static size_t condition_length(const char *text)
{
    char quote = '\0';
    size_t at = 0;

    for (; text[at] != '\0' && (quote != '\0' || text[at] != ';'); at++)
        if (quote != '\0' && text[at] == '\\' && text[at + 1] != '\0')
            at++;
        else if (text[at] == quote)
            quote = '\0';
        else if (quote == '\0' && (text[at] == '"' || text[at] == '\''))
            quote = text[at];
    return at;
}

static bool add_condition(OrcaOperator *op, const char *start, size_t length)
{
    Split *split = op->state;
    const char *problem = "out of memory";
    char *text = strndup(start, length);
    OrcaCondition *condition = text != NULL ? orca_condition(op, text, &problem) : NULL;

    free(text);
    if (condition == NULL) {
        orca_fail(op, "in the condition '%.*s': %s", (int)length, start, problem);
        return false;
    }
    split->conditions[split->condition_count++] = condition;
    return true;
}

static void compile_conditions(OrcaOperator *op, const char *text)
{
    Split *split = op->state;

    split->conditions = calloc(split->outputs, sizeof *split->conditions);
    if (split->conditions == NULL) {
        orca_fail(op, "out of memory");
        return;
    }
    while (*text != '\0' && split->condition_count < split->outputs) {
        size_t length = condition_length(text);

        if (!add_condition(op, text, length))
            return;
        text += length;
        text += strspn(text, "; \t\n");
    }
    if (*text != '\0' || split->condition_count == 0 ||
        split->condition_count + 1 < split->outputs) {
        orca_fail(op,
                  "the conditions do not match its %u outputs; give one for each, separated by "
                  "';', or leave out the last, which then takes the rest",
                  split->outputs);
    }
}

static void open_split(OrcaOperator *op)
{
    Split *split = op->state;
    const OrcaValue *by = orca_operator_param(op, "by");
    const char *conditions = orca_operator_param(op, "conditions")->text;

    check_input_fields(op);
    split->outputs = orca_operator_info(op)->outputs;
    split->mode = !by->given && conditions[0] != '\0' ? SPLIT_CONDITIONS : (SplitMode)by->number;
    if (split->mode == SPLIT_SWITCH) {
        split->position = orca_metric(op, "port", ORCA_GAUGE);
        *split->position = 0;
    }
    if (split->mode == SPLIT_CONDITIONS)
        compile_conditions(op, conditions);
    else if (conditions[0] != '\0')
        orca_fail(op, "by=\"%s\" would ignore the conditions; remove one of the two", by->text);
}

static void process(OrcaOperator *op, uint32_t input, const OrcaTuple *tuple)
{
    Split *split = op->state;
    uint32_t port = 0;

    (void)input;
    switch (split->mode) {
    case SPLIT_TURN:
        port = split->turn;
        split->turn = port + 1 < split->outputs ? port + 1 : 0;
        break;
    case SPLIT_KEY:
        port = (uint32_t)(tuple->key % split->outputs);
        break;
    case SPLIT_CONDITIONS:
        while (port < split->condition_count && !orca_test(op, split->conditions[port], tuple))
            port++;
        break;
    case SPLIT_COPY:
        while (port + 1 < split->outputs)
            orca_emit(op, port++, tuple);
        break;
    case SPLIT_SWITCH:
        port = split->turn;
        break;
    }
    if (port < split->outputs)
        orca_emit(op, port, tuple);
}

static bool control(OrcaOperator *op, const char *command, const char *argument)
{
    Split *split = op->state;

    if (split->mode != SPLIT_SWITCH || strcmp(command, "port") != 0 || argument == NULL)
        return false;

    char *end = NULL;
    long port = strtol(argument, &end, 10);

    if (end == argument || *end != '\0' || port < 0 || port >= (long)split->outputs)
        return false;
    split->turn = (uint32_t)port;
    *split->position = split->turn;
    return true;
}

static void save(OrcaOperator *op)
{
    const Split *split = op->state;

    if (split->turn != 0)
        orca_save_shared(op, &split->turn, sizeof split->turn);
}

static void restore(OrcaOperator *op, const uint64_t *key, const void *data, size_t size)
{
    Split *split = op->state;

    if (key == NULL && size == sizeof split->turn) {
        memcpy(&split->turn, data, size);
        split->turn %= split->outputs;
    }
    if (split->position != NULL)
        *split->position = split->turn;
}

static void close_split(OrcaOperator *op)
{
    Split *split = op->state;

    free(split->conditions);
}

static void model_flow(OrcaOperator *op, OrcaFlow *flow)
{
    const Split *split = op->state;
    double share = split->mode == SPLIT_COPY ? 1 : 1.0 / split->outputs;

    for (uint32_t port = 0; port < split->outputs; port++)
        flow->selectivity[port] = split->mode == SPLIT_SWITCH ? port == split->turn : share;
    if (split->mode == SPLIT_KEY || split->mode == SPLIT_CONDITIONS)
        flow->try_examples(op, flow);
}

static const OrcaParam params[] = {
    {"by", ORCA_PARAM_CHOICE, "turn", "how a port is chosen",
     .choices = "turn,key,conditions,copy,switch"},
    {"conditions", ORCA_PARAM_TEXT, "", .help = "one per port, between ';'; the first met wins"},
    {0},
};

const OrcaOperatorKind split_kind = {
    .size = sizeof(OrcaOperatorKind),
    .name = "Split",
    .summary =
        "Shares its input among outputs in turn, by key, conditions or a switch, or copies it",
    .params = params,
    .outputs = 2,
    .state_size = sizeof(Split),
    .open = open_split,
    .process = process,
    .control = control,
    .save = save,
    .restore = restore,
    .close = close_split,
    .flow = model_flow,
    .flow_metrics = "port",
};
