/* The compiled form of an expression, shared by its parser and its evaluator. */
#pragma once

#include "orca/model/expression.h"

typedef enum {
    STEP_CONSTANT,
    STEP_NAME,
    STEP_NOT,
    STEP_NEGATE,
    STEP_OR,
    STEP_AND,
    STEP_IN,
    STEP_ITEM,
    STEP_EQUAL,
    STEP_UNEQUAL,
    STEP_LESS,
    STEP_AT_MOST,
    STEP_GREATER,
    STEP_AT_LEAST,
    STEP_ADD,
    STEP_SUBTRACT,
    STEP_MULTIPLY,
    STEP_DIVIDE,
    STEP_REMAINDER,
} StepKind;

/* One node of the syntax tree. */
typedef struct Step {
    StepKind kind;
    uint32_t height; /* bounds the evaluator's recursion */
    uint32_t index;  /* of a name */
    OrcaTerm value;  /* of a constant; of any other step, only the type that it is known to have */
    const struct Step *left;
    const struct Step *right;
} Step;

struct OrcaExpression {
    const Step *root;
    GPtrArray *blocks; /* owns steps, strings and lists */
};
