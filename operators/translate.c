/* Translate turns tuples of one type into another: it renames, retypes, scales, cuts and pads.
 *
 * `fields` states its output. Those that no rule makes are copied by name, and the rest of the
 * input is dropped. A tuple with a value that its new type cannot hold is not passed on. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "kinds.h"
#include "text.h"

enum {
    MAX_FIELD_WIDTH = 4096,
    NUMBER_CHARS = 40
};

typedef struct {
    const OrcaField *to;
    const OrcaField *from; /* NULL for a constant */
    const char *value;
    double scale;
    size_t prefix; /* these three in characters; 0 if not stated */
    size_t pad_left;
    size_t pad;
    char fill;
} Rule;

typedef struct {
    char *source; /* the text of `rules`, cut into the pieces that they point to */
    Rule *rules;
    size_t count;
    Text text;
    double *rejected_tuples;
} Translate;

static const OrcaField *find_field(OrcaOperator *op, OrcaSide side, const char *name)
{
    for (const OrcaField *field = orca_fields(op, side, 0); field->name != NULL; field++)
        if (strcmp(field->name, name) == 0)
            return field;
    return NULL;
}

/* %20 and the like, in place. */
static char *unescape(char *text)
{
    char *to = text;

    for (const char *at = text; *at != '\0'; at++) {
        if (*at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            *to++ = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        } else {
            *to++ = *at;
        }
    }
    *to = '\0';
    return text;
}

static bool only_spaces(const char *text)
{
    return text[strspn(text, " \t\r\n")] == '\0';
}

static bool parse_real(const char *text, double *value)
{
    char *end = NULL;

    *value = strtod(text, &end);
    return end != text && only_spaces(end) && isfinite(*value);
}

static bool parse_int(const char *text, int64_t *value)
{
    char *end = NULL;

    errno = 0;
    *value = strtoll(text, &end, 10);
    return end != text && only_spaces(end) && errno == 0;
}

static bool parse_width(const char *text, size_t *width)
{
    int64_t value = 0;

    if (!parse_int(text, &value) || value < 1 || value > MAX_FIELD_WIDTH)
        return false;
    *width = (size_t)value;
    return true;
}

static bool parse_step(Rule *rule, const char *name, const char *value, const char **from)
{
    if (strcmp(name, "from") == 0) {
        *from = value;
        return true;
    }
    if (strcmp(name, "value") == 0) {
        rule->value = value;
        return true;
    }
    if (strcmp(name, "fill") == 0) {
        rule->fill = value[0];
        return strlen(value) == 1;
    }
    return (strcmp(name, "scale") == 0 && parse_real(value, &rule->scale)) ||
           (strcmp(name, "prefix") == 0 && parse_width(value, &rule->prefix)) ||
           (strcmp(name, "pad-left") == 0 && parse_width(value, &rule->pad_left)) ||
           (strcmp(name, "pad") == 0 && parse_width(value, &rule->pad));
}

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

/* The shortest that reads back as the same number. */
static void format_real(double value, char *digits)
{
    for (int precision = 15; precision <= 17; precision++) {
        snprintf(digits, NUMBER_CHARS, "%.*g", precision, value);
        if (strtod(digits, NULL) == value)
            return;
    }
}

/* The value after scaling, as text; NULL if it is to be scaled but is not a number. */
static const char *read_value(const Rule *rule, const OrcaTuple *tuple, char *digits)
{
    const char *text = rule->value;
    double number = 0;

    if (rule->from != NULL && rule->from->type == ORCA_FIELD_TEXT) {
        text = orca_get_text(tuple, rule->from);
    } else if (rule->from != NULL && rule->from->type == ORCA_FIELD_INT) {
        snprintf(digits, NUMBER_CHARS, "%" PRId64, orca_get_int(tuple, rule->from));
        text = digits;
    } else if (rule->from != NULL) {
        format_real(orca_get_real(tuple, rule->from), digits);
        text = digits;
    }
    if (rule->scale == 1)
        return text;
    if (text == NULL || !parse_real(text, &number))
        return NULL;
    format_real(number * rule->scale, digits);
    return digits;
}

static void shape(const Rule *rule, const char *value, Text *text)
{
    size_t bytes = 0;
    size_t characters = 0;

    while (value[bytes] != '\0' &&
           (is_continuation(value[bytes]) || rule->prefix == 0 || characters < rule->prefix))
        characters += !is_continuation(value[bytes++]);
    text->length = 0;
    for (; characters < rule->pad_left; characters++)
        text_add(text, &rule->fill, 1);
    text_add(text, value, bytes);
    for (; characters < rule->pad; characters++)
        text_add(text, &rule->fill, 1);
}

/* For a real or an int field. An int is rounded to the nearest. */
static bool parse_slot(const char *text, OrcaFieldType type, OrcaSlot *slot)
{
    double number = 0;

    if (type == ORCA_FIELD_REAL)
        return parse_real(text, &slot->real);
    if (parse_int(text, &slot->integer))
        return true;
    if (!parse_real(text, &number) || fabs(number) >= 0x1p63)
        return false;
    slot->integer = llround(number);
    return true;
}

/* Leaves a text in `translate->text`, and a number in `slot`. */
static bool convert(Translate *translate, const Rule *rule, const OrcaTuple *tuple, OrcaSlot *slot)
{
    char digits[NUMBER_CHARS];

    if (rule->from != NULL && rule->from->type != ORCA_FIELD_TEXT &&
        rule->to->type == ORCA_FIELD_REAL && rule->prefix + rule->pad_left + rule->pad == 0) {
        slot->real = orca_get_real(tuple, rule->from) * rule->scale;
        return true;
    }

    const char *value = read_value(rule, tuple, digits);
    if (value == NULL)
        return false;
    shape(rule, value, &translate->text);
    return rule->to->type == ORCA_FIELD_TEXT ||
           parse_slot(translate->text.chars, rule->to->type, slot);
}

static bool parse_rule(OrcaOperator *op, char *text, Rule *rule)
{
    char *rest = NULL;
    const char *name = unescape(strtok_r(text, " \t\r\n", &rest));
    const char *from = name;
    OrcaSlot slot;

    *rule = (Rule){.to = find_field(op, ORCA_OUTPUT, name), .scale = 1, .fill = '0'};
    for (char *word; (word = strtok_r(NULL, " \t\r\n", &rest)) != NULL;) {
        char *equals = strchr(word, '=');

        if (equals != NULL)
            *equals = '\0';
        if (equals == NULL || !parse_step(rule, word, unescape(equals + 1), &from)) {
            orca_fail(op,
                      "cannot use '%s' in the rule for '%s'; write from=FIELD, value=TEXT, "
                      "scale=NUMBER, prefix=N, pad-left=N, pad=N or fill=CHARACTER",
                      word, name);
            return false;
        }
    }
    rule->from = rule->value == NULL ? find_field(op, ORCA_INPUT, from) : NULL;
    if (rule->to == NULL)
        orca_fail(op, "its output has no field '%s'; add it to `fields`", name);
    else if (rule->value == NULL && rule->from == NULL)
        orca_fail(op, "its input has no field '%s'; name one that it has", from);
    else if (rule->value != NULL && !convert(op->state, rule, NULL, &slot))
        orca_fail(op, "'%s' cannot be the value of '%s'; give a number", rule->value, name);
    else
        return true;
    return false;
}

/* So that no field is silently left empty. */
static void check_copied_fields(OrcaOperator *op)
{
    const Translate *translate = op->state;

    for (const OrcaField *field = orca_fields(op, ORCA_OUTPUT, 0); field->name != NULL; field++) {
        const OrcaField *source = find_field(op, ORCA_INPUT, field->name);
        bool made = source != NULL && source->type == field->type;

        for (size_t i = 0; i < translate->count; i++)
            made |= translate->rules[i].to == field;
        if (!made) {
            orca_fail(op, "its input has no field '%s' of that type; add a rule that makes it",
                      field->name);
            return;
        }
    }
}

static void open_translate(OrcaOperator *op)
{
    Translate *translate = op->state;
    const char *text = orca_operator_param(op, "rules")->text;
    size_t most = 1;
    char *rest = NULL;

    for (const char *at = text; *at != '\0'; at++)
        most += *at == ';';
    translate->rejected_tuples = orca_metric(op, "rejected_tuples", ORCA_COUNTER);
    translate->source = strdup(text);
    translate->rules = calloc(most, sizeof(Rule));
    if (translate->source == NULL || translate->rules == NULL)
        abort();
    for (char *rule = strtok_r(translate->source, ";", &rest); rule != NULL;
         rule = strtok_r(NULL, ";", &rest)) {
        if (only_spaces(rule))
            continue;
        if (!parse_rule(op, rule, &translate->rules[translate->count]))
            return;
        translate->count++;
    }
    check_copied_fields(op);
}

static void process(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    Translate *translate = op->state;
    OrcaTuple *draft = orca_draft(op, 0, tuple);

    (void)port;
    for (const Rule *rule = translate->rules; rule < translate->rules + translate->count; rule++) {
        OrcaSlot slot = {0};

        if (!convert(translate, rule, tuple, &slot)) {
            *translate->rejected_tuples += 1;
            return;
        }
        if (rule->to->type == ORCA_FIELD_TEXT)
            orca_set_text(op, draft, rule->to, translate->text.chars);
        else if (rule->to->type == ORCA_FIELD_REAL)
            orca_set_real(draft, rule->to, slot.real);
        else
            orca_set_int(draft, rule->to, slot.integer);
    }
    orca_emit(op, 0, draft);
}

static void close_translate(OrcaOperator *op)
{
    Translate *translate = op->state;

    free(translate->source);
    free(translate->rules);
    free(translate->text.chars);
}

static void model_flow(OrcaOperator *op, OrcaFlow *flow)
{
    Translate *translate = op->state;

    flow->try_examples(op, flow);
    *translate->rejected_tuples += flow->taken * (1 - flow->selectivity[0]);
}

static const OrcaParam params[] = {
    {"rules", ORCA_PARAM_TEXT, "",
     .help = "how to make fields, as in: zip from=zip9 prefix=5; ..."},
    {0},
};

const OrcaOperatorKind translate_kind = {
    .size = sizeof(OrcaOperatorKind),
    .name = "Translate",
    .summary = "Renames, retypes, scales, cuts and pads fields, as a mapping of types asks",
    .params = params,
    .state_size = sizeof(Translate),
    .open = open_translate,
    .process = process,
    .close = close_translate,
    .flow = model_flow,
    .flow_metrics = "rejected_tuples",
};
