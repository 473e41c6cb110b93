/* Compiles an expression by precedence climbing, checking types where they are known. */
#include "orca/model/expression_tree.h"

#include "base/error.h"
#include "base/quantity.h"

enum {
    MAX_TEXT_LENGTH = 65536,
    MAX_NESTING = 64,
    TALLEST_TREE = 1000,
};

enum {
    LEVEL_OR = 1,
    LEVEL_AND,
    LEVEL_COMPARE,
    LEVEL_SUM,
    LEVEL_PRODUCT,
};

typedef struct {
    const char *symbol;
    StepKind kind;
    int level;
} Infix;

/* Longer symbols first. The words "and" and "or" need no escaping in XML. */
static const Infix infixes[] = {
    {"||", STEP_OR, LEVEL_OR},           {"or", STEP_OR, LEVEL_OR},
    {"&&", STEP_AND, LEVEL_AND},         {"and", STEP_AND, LEVEL_AND},
    {"==", STEP_EQUAL, LEVEL_COMPARE},   {"!=", STEP_UNEQUAL, LEVEL_COMPARE},
    {"<=", STEP_AT_MOST, LEVEL_COMPARE}, {">=", STEP_AT_LEAST, LEVEL_COMPARE},
    {"<", STEP_LESS, LEVEL_COMPARE},     {">", STEP_GREATER, LEVEL_COMPARE},
    {"in", STEP_IN, LEVEL_COMPARE},      {"+", STEP_ADD, LEVEL_SUM},
    {"-", STEP_SUBTRACT, LEVEL_SUM},     {"*", STEP_MULTIPLY, LEVEL_PRODUCT},
    {"/", STEP_DIVIDE, LEVEL_PRODUCT},   {"%", STEP_REMAINDER, LEVEL_PRODUCT},
};

typedef struct {
    OrcaExpression *expression;
    const char *text;
    const char *cursor;
    int nesting;
    OrcaNameFinder find;
    void *data;
    GError **error;
} Parser;

static const Step *parse_level(Parser *parser, int level);

static const Step *refuse(Parser *parser, const char *cause, const char *fix)
{
    g_autofree char *start = g_strndup(parser->text, 120);
    g_autofree char *shown = g_utf8_make_valid(start, -1);

    spyhop_bad_input(parser->error, "%s at character %td of '%s'; %s", cause,
                     parser->cursor - parser->text + 1, shown, fix);
    return NULL;
}

static void *keep(Parser *parser, void *block)
{
    g_ptr_array_add(parser->expression->blocks, block);
    return block;
}

static const Step *add_step(Parser *parser, Step step)
{
    step.height = 1 + MAX(step.left != NULL ? step.left->height : 0,
                          step.right != NULL ? step.right->height : 0);
    if (step.height > TALLEST_TREE)
        return refuse(parser, "over 1000 operations in a row", "use 'in' with a list");
    return keep(parser, g_memdup2(&step, sizeof step));
}

static const Step *add_constant(Parser *parser, OrcaTerm value)
{
    return add_step(parser, (Step){.kind = STEP_CONSTANT, .value = value});
}

static gboolean is_name_character(char character)
{
    return g_ascii_isalnum(character) || character == '_' || character == '.' ||
           (guchar)character >= 0x80;
}

static gboolean sees(Parser *parser, const char *symbol)
{
    size_t length = strlen(symbol);

    while (g_ascii_isspace(*parser->cursor))
        parser->cursor++;
    return strncmp(parser->cursor, symbol, length) == 0 &&
           !(g_ascii_isalpha(*symbol) && is_name_character(parser->cursor[length]));
}

static gboolean take(Parser *parser, const char *symbol)
{
    if (!sees(parser, symbol))
        return FALSE;
    parser->cursor += strlen(symbol);
    return TRUE;
}

static gboolean may_be_number(const Step *step)
{
    return step->value.type != ORCA_TERM_TEXT && step->value.type != ORCA_TERM_LIST;
}

static gboolean comparable(OrcaTermType left, OrcaTermType right)
{
    if (left == ORCA_TERM_LIST || right == ORCA_TERM_LIST)
        return FALSE;
    return left == ORCA_TERM_MISSING || right == ORCA_TERM_MISSING ||
           (left == ORCA_TERM_TEXT) == (right == ORCA_TERM_TEXT);
}

static const Step *parse_number(Parser *parser)
{
    const char *end = parser->cursor;
    gint64 whole = 0;
    double real = 0;

    while (is_name_character(*end) ||
           ((*end == '+' || *end == '-') && g_ascii_tolower(end[-1]) == 'e'))
        end++;

    g_autofree char *word = g_strndup(parser->cursor, (gsize)(end - parser->cursor));
    OrcaTerm value = {.type = ORCA_TERM_REAL};
    if (g_ascii_string_to_signed(word, 10, 0, G_MAXINT64, &whole, NULL))
        value = (OrcaTerm){.type = ORCA_TERM_INTEGER, .integer = whole};
    else if (quantity_parse_number(word, &real, NULL))
        value.real = real;
    else if (quantity_parse_duration(word, &whole, NULL))
        value.real = ns_to_seconds(whole);
    else
        return refuse(parser, "a bad number", "write it like 12, 0.5, 1e6 or 30s");
    parser->cursor = end;
    return add_constant(parser, value);
}

/* A backslash makes the next character stand for itself. */
static const char *parse_quoted(Parser *parser)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const char *end = parser->cursor + 1;

    for (; *end != *parser->cursor; end++) {
        if (*end == '\\')
            end++;
        if (*end == '\0') {
            refuse(parser, "a quote is left open", "close it");
            return NULL;
        }
        g_string_append_c(text, *end);
    }
    parser->cursor = end + 1;
    return keep(parser, g_strdup(text->str));
}

static const Step *parse_name(Parser *parser)
{
    Step step = {.kind = STEP_NAME};
    const char *name = parser->cursor;

    if (*parser->cursor == '`') {
        name = parse_quoted(parser);
    } else {
        while (is_name_character(*parser->cursor))
            parser->cursor++;
        name = keep(parser, g_strndup(name, (gsize)(parser->cursor - name)));
    }
    if (name == NULL)
        return NULL;
    if (parser->find == NULL)
        return refuse(parser, "a name", "use a number, a quoted string or a list");
    if (!parser->find(name, parser->data, &step.index, &step.value.type, parser->error))
        return NULL;
    return add_step(parser, step);
}

static const Step *parse_list(Parser *parser)
{
    g_autoptr(GArray) items = g_array_new(FALSE, FALSE, sizeof(OrcaTerm));

    while (!take(parser, "]")) {
        if (items->len > 0 && !take(parser, ","))
            return refuse(parser, "a list is left open", "add ',' or ']'");

        const Step *item = parse_level(parser, LEVEL_SUM);
        if (item == NULL)
            return NULL;
        if (item->kind != STEP_CONSTANT || item->value.type == ORCA_TERM_LIST)
            return refuse(parser, "a list item is not a constant", "list numbers or strings");
        g_array_append_vals(items, &item->value, 1);
    }

    OrcaTerm list = {.type = ORCA_TERM_LIST, .count = items->len};
    list.items = keep(parser, g_memdup2(items->data, items->len * sizeof(OrcaTerm)));
    return add_constant(parser, list);
}

static const Step *parse_closed(Parser *parser, const char *closer)
{
    const Step *inner = parse_level(parser, LEVEL_OR);

    if (inner != NULL && !take(parser, closer))
        return refuse(parser, "a bracket is left open", "close it");
    return inner;
}

static const Step *parse_atom(Parser *parser)
{
    if (take(parser, "("))
        return parse_closed(parser, ")");
    if (take(parser, "["))
        return parse_list(parser);
    if (take(parser, "true"))
        return add_constant(parser, (OrcaTerm){.type = ORCA_TERM_INTEGER, .integer = 1});
    if (take(parser, "false"))
        return add_constant(parser, (OrcaTerm){.type = ORCA_TERM_INTEGER, .integer = 0});

    char first = *parser->cursor;
    if (first == '"' || first == '\'') {
        const char *text = parse_quoted(parser);

        return text != NULL ? add_constant(parser, (OrcaTerm){.type = ORCA_TERM_TEXT, .text = text})
                            : NULL;
    }
    if (g_ascii_isdigit(first) || first == '.')
        return parse_number(parser);
    if (first == '`' || is_name_character(first))
        return parse_name(parser);
    return refuse(parser, "a value is missing", "put a name, a number or a string there");
}

static gboolean may_be_list(const Step *step)
{
    return step->value.type == ORCA_TERM_LIST || step->value.type == ORCA_TERM_MISSING;
}

static const Step *parse_item(Parser *parser)
{
    const Step *list = parse_atom(parser);

    if (list == NULL || !take(parser, "["))
        return list;
    if (!may_be_list(list))
        return refuse(parser, "an index follows what is not a list", "remove it");

    const Step *position = parse_closed(parser, "]");
    if (position == NULL)
        return NULL;
    return add_step(parser, (Step){.kind = STEP_ITEM, .left = list, .right = position});
}

static const Step *apply_prefix(Parser *parser, StepKind kind, const Step *operand)
{
    if (operand == NULL)
        return NULL;
    if (!may_be_number(operand))
        return refuse(parser, "text or a list is negated", "compare it first, in brackets");

    OrcaTerm value = operand->value;
    if (kind == STEP_NEGATE && operand->kind == STEP_CONSTANT) {
        if (value.type == ORCA_TERM_INTEGER)
            value.integer = -value.integer;
        else
            value.real = -value.real;
        return add_constant(parser, value);
    }
    return add_step(parser, (Step){.kind = kind, .value.type = ORCA_TERM_REAL, .left = operand});
}

static const Step *parse_prefixed(Parser *parser)
{
    const Step *step = NULL;

    if (++parser->nesting > MAX_NESTING)
        return refuse(parser, "nesting over 64 deep", "simplify the expression");

    /* As in Python, "not a == b" negates the comparison; as in C, "!" binds to its operand. */
    if (take(parser, "not"))
        step = apply_prefix(parser, STEP_NOT, parse_level(parser, LEVEL_COMPARE));
    else if (take(parser, "!"))
        step = apply_prefix(parser, STEP_NOT, parse_prefixed(parser));
    else if (take(parser, "-"))
        step = apply_prefix(parser, STEP_NEGATE, parse_prefixed(parser));
    else
        step = parse_item(parser);
    parser->nesting--;
    return step;
}

static gboolean list_may_hold(const Step *list, const Step *item)
{
    for (uint32_t i = 0; list->kind == STEP_CONSTANT && i < list->value.count; i++) {
        if (!comparable(item->value.type, list->value.items[i].type))
            return FALSE;
    }
    return TRUE;
}

static const Step *apply_infix(Parser *parser, const Infix *infix, const Step *left,
                               const Step *right)
{
    if (infix->kind == STEP_IN) {
        if (!may_be_list(right))
            return refuse(parser, "'in' has no list", "write it like x in [1, 2]");
        if (!list_may_hold(right, left))
            return refuse(parser, "text is compared with a number", "quote all or none");
    } else if (infix->level == LEVEL_COMPARE) {
        if (!comparable(left->value.type, right->value.type))
            return refuse(parser, "unlike values are compared",
                          "compare text with text and numbers with numbers");
    } else if (!may_be_number(left) || !may_be_number(right)) {
        return refuse(parser, "text or a list stands where a number or a condition belongs",
                      "compare it with something");
    }
    return add_step(
        parser,
        (Step){.kind = infix->kind, .value.type = ORCA_TERM_REAL, .left = left, .right = right});
}

static const Infix *next_infix(Parser *parser)
{
    for (size_t i = 0; i < G_N_ELEMENTS(infixes); i++) {
        if (sees(parser, infixes[i].symbol))
            return &infixes[i];
    }
    return NULL;
}

static const Step *parse_level(Parser *parser, int level)
{
    const Step *left = parse_prefixed(parser);
    int last_level = 0;

    while (left != NULL) {
        const Infix *infix = next_infix(parser);
        if (infix == NULL || infix->level < level)
            break;
        if (infix->level == LEVEL_COMPARE && last_level == LEVEL_COMPARE)
            return refuse(parser, "comparisons are chained", "join them with &&");
        parser->cursor += strlen(infix->symbol);
        last_level = infix->level;

        const Step *right = parse_level(parser, infix->level + 1);
        left = right != NULL ? apply_infix(parser, infix, left, right) : NULL;
    }
    return left;
}

OrcaExpression *orca_expression_compile(const char *text, OrcaNameFinder find, void *data,
                                        GError **error)
{
    g_autoptr(OrcaExpression) expression = g_new0(OrcaExpression, 1);
    Parser parser = {expression, text, text, 0, find, data, error};

    expression->blocks = g_ptr_array_new_with_free_func(g_free);
    if (strlen(text) > MAX_TEXT_LENGTH) {
        spyhop_bad_input(error, "an expression is over %d bytes; shorten it", MAX_TEXT_LENGTH);
        return NULL;
    }

    expression->root = parse_level(&parser, LEVEL_OR);
    if (expression->root == NULL)
        return NULL;
    if (*parser.cursor != '\0') {
        refuse(&parser, "unexpected text",
               *parser.cursor == '=' ? "compare with ==" : "put an operator such as && before it");
        return NULL;
    }
    return g_steal_pointer(&expression);
}

void orca_expression_free(OrcaExpression *expression)
{
    if (expression == NULL)
        return;
    g_ptr_array_unref(expression->blocks);
    g_free(expression);
}
