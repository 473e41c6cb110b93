/* Parses and tests the conditions that pick rows. */
#include "traces/condition.h"

#include "base/each.h"
#include "base/format.h"
#include "base/owned.h"
#include "traces/number.h"

#include <string.h>

enum {
    LESS = 1,
    EQUAL = 2,
    GREATER = 4,
};

typedef struct {
    int column;
    int accepted;
    char *text;
    gboolean is_number;
    double number;
} Condition;

static const struct {
    const char *sign;
    int accepted;
} comparisons[] = {
    {"==", EQUAL},           {"!=", LESS | GREATER}, {"<=", LESS | EQUAL},
    {">=", GREATER | EQUAL}, {"=", EQUAL},           {"<", LESS},
    {">", GREATER},
};

static void clear_condition(gpointer data)
{
    g_free(((Condition *)data)->text);
}

static gboolean parse_one(const Table *table, const char *text, Condition *condition,
                          GError **error)
{
    size_t name_length = strcspn(text, "=!<>");
    g_autofree char *name = g_strstrip(g_strndup(text, name_length));

    for (size_t i = 0; i < G_N_ELEMENTS(comparisons); i++) {
        if (!g_str_has_prefix(text + name_length, comparisons[i].sign))
            continue;
        condition->accepted = comparisons[i].accepted;
        condition->text = g_strstrip(g_strdup(text + name_length + strlen(comparisons[i].sign)));
        condition->is_number = quantity_parse_number(condition->text, &condition->number, NULL);
        return table_require(table, "where", name, &condition->column, error);
    }
    return context_refuse(table->context, "where", error,
                          "'%s' compares nothing; write it like Type=Trade, Price>0", text);
}

GArray *conditions_parse(const Table *table, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(or_empty(context_text(table->context, "where")), ",", -1);
    g_autoptr(GArray) conditions = ARRAY_OF(Condition, clear_condition);

    g_array_set_size(conditions, g_strv_length(parts));
    for (unsigned i = 0; i < conditions->len; i++) {
        if (!parse_one(table, parts[i], &g_array_index(conditions, Condition, i), error))
            return NULL;
    }
    return g_steal_pointer(&conditions);
}

static gboolean holds(const Condition *condition, const char *cell, char decimal_mark)
{
    double value = 0;
    int order;

    if (!condition->is_number)
        order = g_ascii_strcasecmp(cell, condition->text);
    else if (number_parse(cell, decimal_mark, &value) <= NUMBER_RATE)
        order = (value > condition->number) - (value < condition->number);
    else
        return condition->accepted == (LESS | GREATER);

    if (order == 0)
        return (condition->accepted & EQUAL) != 0;
    return (condition->accepted & (order < 0 ? LESS : GREATER)) != 0;
}

gboolean conditions_hold(const GArray *conditions, char *const *cells, char decimal_mark)
{
    FOR_EACH_VALUE (const Condition, condition, conditions) {
        if (!holds(condition, cells[condition->column], decimal_mark))
            return FALSE;
    }
    return TRUE;
}
