/* The one expression language: stream subscriptions, tuple conditions and rules.
 *
 *     price * volume > 1e4 && (symbol in ["A", 'B'] || !(serial % 2 == 0))
 *
 * It has || && ! == != < <= > >= in + - * / %, numbers, durations (in seconds: 500ms is 0.5),
 * strings, true, false and lists. Names become indexes when it is compiled; evaluating allocates
 * nothing, and threads may share a compiled expression.
 *
 * Arithmetic on a missing value is missing, and so is a comparison with one. Missing is not true.
 */
#pragma once

#include <glib.h>
#include <orca/operator.h>

typedef enum {
    ORCA_TERM_MISSING, /* as the type of a name: not known until it is read */
    ORCA_TERM_INTEGER, /* truth is 1 or 0 */
    ORCA_TERM_REAL,
    ORCA_TERM_TEXT,
    ORCA_TERM_LIST,
} OrcaTermType;

/* A value: of a name, a constant or a whole expression. */
typedef struct OrcaTerm {
    OrcaTermType type;
    uint32_t count; /* of a list */
    union {
        int64_t integer;
        double real;
        const char *text;
        const struct OrcaTerm *items;
    };
} OrcaTerm;

typedef struct OrcaExpression OrcaExpression;

/* Gives a name its index, and its type if that is fixed, or refuses it with "cause; fix". */
typedef gboolean (*OrcaNameFinder)(const char *name, void *data, uint32_t *index,
                                   OrcaTermType *type, GError **error);

/* Gives the value of the name with this index. Text and items are borrowed. */
typedef OrcaTerm (*OrcaNameReader)(uint32_t index, const void *data);

/* Errors read "cause; fix". */
OrcaExpression *orca_expression_compile(const char *text, OrcaNameFinder find, void *data,
                                        GError **error);
void orca_expression_free(OrcaExpression *expression);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OrcaExpression, orca_expression_free)

/* The result may borrow from the expression, or from what `read` gave. */
OrcaTerm orca_expression_evaluate(const OrcaExpression *expression, OrcaNameReader read,
                                  const void *data);

/* Whether it is a number other than zero. */
gboolean orca_term_is_true(OrcaTerm term);

/* A condition over `fields` (which end with a NULL name, and are not kept), `key` and `serial`. */
OrcaExpression *orca_expression_for_tuples(const char *text, const OrcaField *fields,
                                           GError **error);

/* The conditions that one operator has compiled with orca_condition(). All zeros is none. */
typedef struct {
    GPtrArray *compiled;
    char *problem; /* with the last one */
} OrcaConditions;

OrcaCondition *orca_conditions_add(OrcaConditions *conditions, const char *text,
                                   const OrcaField *fields, const char **problem);
void orca_conditions_clear(OrcaConditions *conditions);
bool orca_condition_test(const OrcaCondition *condition, const OrcaTuple *tuple);

/* Tests a subscription against a NULL-terminated list of "name=value". A value is a number, a
 * quoted string, a list of those, or else plain text. With NULL `properties` it only checks the
 * syntax. FALSE with no error means that it does not match. */
gboolean orca_subscription_matches(const char *subscription, const char *const *properties,
                                   GError **error);
