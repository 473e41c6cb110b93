/* Evaluates a compiled expression, over any names or over a tuple's fields. */
#include "orca/model/expression_tree.h"

#include <math.h>

#include "base/error.h"
#include "base/suggest.h"

typedef struct {
    OrcaNameReader read;
    const void *data;
} Names;

/* A name's index is its field's index * READ_WAYS, plus the field's type or one of these. */
enum {
    READ_KEY = ORCA_FIELD_TEXT + 1,
    READ_SERIAL,
    READ_WAYS,
};

static const OrcaTerm missing = {.type = ORCA_TERM_MISSING};

static OrcaTerm integer_term(int64_t integer)
{
    return (OrcaTerm){.type = ORCA_TERM_INTEGER, .integer = integer};
}

static OrcaTerm real_term(double real)
{
    return isnan(real) ? missing : (OrcaTerm){.type = ORCA_TERM_REAL, .real = real};
}

static gboolean is_number(OrcaTerm term)
{
    return term.type == ORCA_TERM_INTEGER || (term.type == ORCA_TERM_REAL && !isnan(term.real));
}

static double real_of(OrcaTerm term)
{
    return term.type == ORCA_TERM_INTEGER ? (double)term.integer : term.real;
}

gboolean orca_term_is_true(OrcaTerm term)
{
    return is_number(term) && real_of(term) != 0;
}

static gboolean find_order(OrcaTerm left, OrcaTerm right, int *order)
{
    if (left.type == ORCA_TERM_INTEGER && right.type == ORCA_TERM_INTEGER)
        *order = (left.integer > right.integer) - (left.integer < right.integer);
    else if (is_number(left) && is_number(right))
        *order = (real_of(left) > real_of(right)) - (real_of(left) < real_of(right));
    else if (left.type == ORCA_TERM_TEXT && right.type == ORCA_TERM_TEXT)
        *order = strcmp(left.text, right.text);
    else
        return FALSE;
    return TRUE;
}

static OrcaTerm compare(StepKind kind, OrcaTerm left, OrcaTerm right)
{
    int order = 0;

    if (!find_order(left, right, &order))
        return missing;
    switch (kind) {
    case STEP_EQUAL:
        return integer_term(order == 0);
    case STEP_UNEQUAL:
        return integer_term(order != 0);
    case STEP_LESS:
        return integer_term(order < 0);
    case STEP_AT_MOST:
        return integer_term(order <= 0);
    case STEP_GREATER:
        return integer_term(order > 0);
    default:
        return integer_term(order >= 0);
    }
}

/* A single value counts as a list of one. */
static OrcaTerm contains(OrcaTerm item, OrcaTerm list)
{
    if (list.type != ORCA_TERM_LIST || item.type == ORCA_TERM_MISSING)
        return compare(STEP_EQUAL, item, list);
    for (uint32_t i = 0; i < list.count; i++) {
        int order = 0;

        if (find_order(item, list.items[i], &order) && order == 0)
            return integer_term(1);
    }
    return integer_term(0);
}

static OrcaTerm item_of(OrcaTerm list, OrcaTerm position)
{
    if (list.type != ORCA_TERM_LIST || position.type != ORCA_TERM_INTEGER || position.integer < 0 ||
        position.integer >= list.count)
        return missing;
    return list.items[position.integer];
}

/* FALSE if the answer is not a whole number that fits. A remainder has the divisor's sign, so that
 * `key % 4` is 0 to 3 for any hash. */
static gboolean calculate_exactly(StepKind kind, int64_t left, int64_t right, int64_t *result)
{
    if (kind == STEP_ADD)
        return !__builtin_add_overflow(left, right, result);
    if (kind == STEP_SUBTRACT)
        return !__builtin_sub_overflow(left, right, result);
    if (kind == STEP_MULTIPLY)
        return !__builtin_mul_overflow(left, right, result);
    if (kind == STEP_DIVIDE || right <= 0)
        return FALSE;
    *result = left % right + (left % right < 0 ? right : 0);
    return TRUE;
}

static OrcaTerm calculate(StepKind kind, OrcaTerm left, OrcaTerm right)
{
    int64_t exact = 0;

    if (left.type == ORCA_TERM_INTEGER && right.type == ORCA_TERM_INTEGER &&
        calculate_exactly(kind, left.integer, right.integer, &exact))
        return integer_term(exact);
    if (!is_number(left) || !is_number(right))
        return missing;

    double a = real_of(left);
    double b = real_of(right);
    switch (kind) {
    case STEP_ADD:
        return real_term(a + b);
    case STEP_SUBTRACT:
        return real_term(a - b);
    case STEP_MULTIPLY:
        return real_term(a * b);
    case STEP_DIVIDE:
        return b != 0 ? real_term(a / b) : missing;
    default:
        return b != 0 ? real_term(a - b * floor(a / b)) : missing;
    }
}

static OrcaTerm evaluate(const Step *step, const Names *names);

/* One side that is `decisive` settles it, even if the other is missing. */
static OrcaTerm evaluate_logical(const Step *step, const Names *names, gboolean decisive)
{
    OrcaTerm left = evaluate(step->left, names);

    if (is_number(left) && orca_term_is_true(left) == decisive)
        return integer_term(decisive);

    OrcaTerm right = evaluate(step->right, names);
    if (is_number(right) && orca_term_is_true(right) == decisive)
        return integer_term(decisive);
    return is_number(left) && is_number(right) ? integer_term(!decisive) : missing;
}

static OrcaTerm evaluate(const Step *step, const Names *names)
{
    if (step->kind == STEP_CONSTANT)
        return step->value;
    if (step->kind == STEP_NAME)
        return names->read(step->index, names->data);
    if (step->kind == STEP_OR || step->kind == STEP_AND)
        return evaluate_logical(step, names, step->kind == STEP_OR);

    OrcaTerm left = evaluate(step->left, names);
    if (step->kind == STEP_NOT)
        return is_number(left) ? integer_term(!orca_term_is_true(left)) : missing;
    if (step->kind == STEP_NEGATE)
        return calculate(STEP_SUBTRACT, integer_term(0), left);

    OrcaTerm right = evaluate(step->right, names);
    if (step->kind == STEP_IN)
        return contains(left, right);
    if (step->kind == STEP_ITEM)
        return item_of(left, right);
    if (step->kind <= STEP_AT_LEAST)
        return compare(step->kind, left, right);
    return calculate(step->kind, left, right);
}

OrcaTerm orca_expression_evaluate(const OrcaExpression *expression, OrcaNameReader read,
                                  const void *data)
{
    return evaluate(expression->root, &(Names){read, data});
}

static gboolean find_field(const char *name, void *data, uint32_t *index, OrcaTermType *type,
                           GError **error)
{
    static const OrcaTermType types[] = {
        [ORCA_FIELD_INT] = ORCA_TERM_INTEGER,
        [ORCA_FIELD_REAL] = ORCA_TERM_REAL,
        [ORCA_FIELD_TEXT] = ORCA_TERM_TEXT,
    };
    g_autoptr(GPtrArray) known = g_ptr_array_new();

    for (const OrcaField *field = data; field != NULL && field->name != NULL; field++) {
        if (strcmp(field->name, name) == 0) {
            *index = field->index * READ_WAYS + field->type;
            *type = types[field->type];
            return TRUE;
        }
        g_ptr_array_add(known, (char *)field->name);
    }
    if (strcmp(name, "key") == 0 || strcmp(name, "serial") == 0) {
        *index = strcmp(name, "key") == 0 ? READ_KEY : READ_SERIAL;
        *type = ORCA_TERM_INTEGER;
        return TRUE;
    }

    g_ptr_array_add(known, "key");
    g_ptr_array_add(known, "serial");
    g_ptr_array_add(known, NULL);
    g_autofree char *fix = suggest_fix(name, (const char *const *)known->pdata);
    return spyhop_bad_input(error, "no field '%s' (text needs quotes); %s", name, fix);
}

static OrcaTerm read_field(uint32_t index, const void *data)
{
    const OrcaTuple *tuple = data;
    const OrcaField field = {.index = index / READ_WAYS};

    switch (index % READ_WAYS) {
    case ORCA_FIELD_INT:
        return integer_term(orca_slot(tuple, &field)->integer);
    case ORCA_FIELD_REAL:
        return real_term(orca_slot(tuple, &field)->real);
    case ORCA_FIELD_TEXT:
        return (OrcaTerm){
            .type = ORCA_TERM_TEXT,
            .text = orca_slot(tuple, &field)->text.length > 0 ? orca_get_text(tuple, &field) : "",
        };
    case READ_KEY:
        return integer_term((int64_t)tuple->key);
    default:
        return integer_term((int64_t)tuple->serial);
    }
}

OrcaExpression *orca_expression_for_tuples(const char *text, const OrcaField *fields,
                                           GError **error)
{
    g_autoptr(OrcaExpression) expression =
        orca_expression_compile(text, find_field, (void *)fields, error);

    if (expression == NULL)
        return NULL;
    if (expression->root->value.type == ORCA_TERM_TEXT ||
        expression->root->value.type == ORCA_TERM_LIST) {
        spyhop_bad_input(error, "'%s' is not a condition; compare it with something", text);
        return NULL;
    }
    return g_steal_pointer(&expression);
}

OrcaCondition *orca_conditions_add(OrcaConditions *conditions, const char *text,
                                   const OrcaField *fields, const char **problem)
{
    g_autoptr(GError) error = NULL;
    OrcaExpression *expression = orca_expression_for_tuples(text, fields, &error);

    if (expression == NULL) {
        g_free(conditions->problem);
        conditions->problem = g_strdup(error->message);
        if (problem != NULL)
            *problem = conditions->problem;
        return NULL;
    }
    if (conditions->compiled == NULL)
        conditions->compiled = g_ptr_array_new_with_free_func((GDestroyNotify)orca_expression_free);
    g_ptr_array_add(conditions->compiled, expression);
    return (OrcaCondition *)expression;
}

void orca_conditions_clear(OrcaConditions *conditions)
{
    g_clear_pointer(&conditions->compiled, g_ptr_array_unref);
    g_clear_pointer(&conditions->problem, g_free);
}

bool orca_condition_test(const OrcaCondition *condition, const OrcaTuple *tuple)
{
    return orca_term_is_true(
        orca_expression_evaluate((const OrcaExpression *)condition, read_field, tuple));
}
