/* The expressions of rules, alone or in braces inside text. */
#include "base/error.h"
#include "plugins/rules/ruleset.h"

#include "base/quantity.h"
#include "orca/model/attributes.h"

#define MAX_S (100 * 365 * 86400.0)

static void free_expression(void *expression)
{
    orca_expression_free(expression);
}

void rule_text_free(RuleText *text)
{
    if (text != NULL) {
        g_ptr_array_unref(text->literals);
        g_ptr_array_unref(text->expressions);
        g_free(text);
    }
}

static gboolean add_expression(RuleText *text, RuleSet *set, const char *source, GError **error)
{
    OrcaExpression *expression = orca_expression_compile(source, rule_name_find, set, error);

    if (expression != NULL)
        g_ptr_array_add(text->expressions, expression);
    return expression != NULL;
}

static gboolean add_template(RuleText *text, RuleSet *set, const char *at, GError **error)
{
    g_autoptr(GString) literal = g_string_new(NULL);

    while (*at != '\0') {
        if (*at != '{' || at[1] == '{') {
            g_string_append_c(literal, *at);
            at += (*at == '{' || *at == '}') && at[1] == *at ? 2 : 1;
            continue;
        }

        const char *end = strchr(at, '}');

        if (end == NULL)
            return spyhop_bad_input(error, "a '{' is never closed; write '{{' for a brace itself");

        g_autofree char *source = g_strndup(at + 1, (size_t)(end - at - 1));

        if (!add_expression(text, set, source, error))
            return FALSE;
        g_ptr_array_add(text->literals, g_strdup(literal->str));
        g_string_truncate(literal, 0);
        at = end + 1;
    }
    g_ptr_array_add(text->literals, g_strdup(literal->str));
    return TRUE;
}

gboolean rule_text_read(RuleSet *set, const OrcaNode *node, const char *attribute,
                        gboolean computed, RuleText **text, GError **error)
{
    const char *source = orca_node_get(node, attribute);

    if (source == NULL)
        return TRUE;
    *text = g_new(RuleText, 1);
    (*text)->literals = g_ptr_array_new_with_free_func(g_free);
    (*text)->expressions = g_ptr_array_new_with_free_func(free_expression);
    return (computed ? add_expression : add_template)(*text, set, source, error) ||
           orca_attribute_failed(node, attribute, error);
}

static double number_of(OrcaTerm term)
{
    if (term.type == ORCA_TERM_INTEGER)
        return (double)term.integer;
    return term.type == ORCA_TERM_REAL ? term.real : NAN;
}

double rule_text_number(const RuleText *text, const RuleContext *context)
{
    if (text == NULL)
        return NAN;
    return number_of(
        orca_expression_evaluate(text->expressions->pdata[0], rule_name_read, context));
}

char *rule_text_format(const RuleText *text, const RuleContext *context)
{
    if (text == NULL)
        return NULL;

    g_autoptr(GString) result = g_string_new(text->literals->pdata[0]);

    for (guint i = 0; i < text->expressions->len; i++) {
        OrcaTerm term =
            orca_expression_evaluate(text->expressions->pdata[i], rule_name_read, context);
        char digits[G_ASCII_DTOSTR_BUF_SIZE];

        if (term.type == ORCA_TERM_TEXT) {
            g_string_append(result, term.text);
        } else if (isfinite(number_of(term))) {
            g_string_append(result,
                            g_ascii_formatd(digits, sizeof digits, "%.15g", number_of(term)));
        } else {
            return NULL;
        }
        g_string_append(result, text->literals->pdata[i + 1]);
    }
    return g_string_free(g_steal_pointer(&result), FALSE);
}

int64_t rule_text_duration(const RuleText *text, const RuleContext *context)
{
    double seconds = rule_text_number(text, context);

    return seconds > 0 ? llround(fmin(seconds, MAX_S) * (double)NS_PER_S) : 0;
}
