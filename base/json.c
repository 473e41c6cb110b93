/* Adds limits and tolerant accessors to json-glib. */
#include "base/json.h"

#include <math.h>

#include "base/error.h"
#include "base/format.h"
#include "base/quantity.h"

#define MAX_DEPTH 64
#define MAX_EXACT_INTEGER 9007199254740992.0 /* 2^53 */

/* Python writes these, though JSON has no such numbers. Each becomes an empty string. */
static void blank_non_finite(char *at)
{
    static const char *const words[] = {"NaN", "Infinity", "-Infinity"};

    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (*at == *words[i] && g_str_has_prefix(at, words[i])) {
            memset(at, ' ', strlen(words[i]));
            at[0] = at[1] = '"';
        }
    }
}

/* Finds where the value at `text` ends, without building it: json-glib recurses without a limit.
 * Returns NULL if it never does, with `depth` past the limit if that is why. */
static char *find_end(char *text, int *depth, uint64_t *line)
{
    gboolean in_string = FALSE;

    *depth = 0;
    for (char *at = text; *at != '\0' && *depth <= MAX_DEPTH; at++) {
        if (!in_string && (*at == 'N' || *at == 'I' || *at == '-'))
            blank_non_finite(at);
        *line += *at == '\n' && at[1] != '\0';
        if (*at == '"')
            in_string = !in_string;
        else if (in_string)
            at += *at == '\\' && at[1] != '\0';
        else if (*at == '[' || *at == '{')
            (*depth)++;
        else if (*at == '\'' || *at == '/')
            break; /* json-glib takes these for strings and comments, which would hide brackets */
        else if ((*at == ']' || *at == '}') && --*depth <= 0)
            return at + 1;
    }
    return NULL;
}

static void record_line(JsonParser *parser, G_GNUC_UNUSED GError *error, guint *line)
{
    *line = json_parser_get_current_line(parser);
}

JsonNode *json_parse_next(JsonParser *parser, char **cursor, const char *path, uint64_t *line,
                          GError **error)
{
    uint64_t first_line = *line;
    guint error_line = 1;
    int depth = 0;
    char *end = find_end(*cursor, &depth, line);
    const char *cause =
        depth > MAX_DEPTH ? "nested deeper than the limit of " G_STRINGIFY(MAX_DEPTH) "; flatten it"
                          : "the JSON is cut off or malformed; export it again";

    if (end != NULL) {
        gulong handler = g_signal_connect(parser, "error", G_CALLBACK(record_line), &error_line);
        gboolean parsed = json_parser_load_from_data(parser, *cursor, end - *cursor, NULL);

        g_signal_handler_disconnect(parser, handler);
        *cursor = end;
        if (parsed && json_parser_get_root(parser) != NULL)
            return json_parser_get_root(parser);
        *line = first_line + MAX(error_line, 1) - 1;
        cause = "the JSON is malformed; correct it or export it again";
    }
    spyhop_bad_input(error, "%s:%" G_GUINT64_FORMAT ": %s", path, *line, cause);
    return NULL;
}

JsonNode *json_parse_text(const char *text, const char *path, GError **error)
{
    g_autoptr(JsonParser) parser = json_parser_new();
    g_autofree char *copy = g_strdup(text);
    char *cursor = copy;
    uint64_t line = 1;

    if (json_parse_next(parser, &cursor, path, &line, error) == NULL)
        return NULL;
    if (*g_strchug(cursor) == '\0')
        return json_parser_steal_root(parser);
    spyhop_bad_input(error, "%s:%" G_GUINT64_FORMAT ": text follows the JSON; keep one document",
                     path, line);
    return NULL;
}

char *json_find_end(char *text)
{
    return find_end(text, &(int){0}, &(uint64_t){0});
}

JsonNode *json_member(JsonNode *object, const char *name)
{
    JsonObject *members = json_as_object(object);

    return members != NULL ? json_object_get_member(members, name) : NULL;
}

gboolean json_next_member(JsonMember *member)
{
    if (json_as_object(member->of) == NULL)
        return FALSE;
    if (member->name == NULL)
        json_object_iter_init_ordered(&member->iterator, json_as_object(member->of));
    return json_object_iter_next_ordered(&member->iterator, &member->name, &member->value);
}

JsonNode *json_member_any_case(JsonNode *object, const char *name)
{
    for (JsonMember member = {.of = object}; json_next_member(&member);) {
        if (g_ascii_strcasecmp(member.name, name) == 0)
            return member.value;
    }
    return NULL;
}

guint json_length(JsonNode *array)
{
    return json_as_array(array) != NULL ? json_array_get_length(json_as_array(array)) : 0;
}

JsonNode *json_item(JsonNode *array, guint index)
{
    return index < json_length(array) ? json_array_get_element(json_as_array(array), index) : NULL;
}

GType json_scalar_type(JsonNode *node)
{
    return node != NULL && JSON_NODE_HOLDS_VALUE(node) ? json_node_get_value_type(node) : 0;
}

JsonObject *json_as_object(JsonNode *node)
{
    return node != NULL && JSON_NODE_HOLDS_OBJECT(node) ? json_node_get_object(node) : NULL;
}

JsonArray *json_as_array(JsonNode *node)
{
    return node != NULL && JSON_NODE_HOLDS_ARRAY(node) ? json_node_get_array(node) : NULL;
}

const char *json_as_text(JsonNode *node)
{
    return json_scalar_type(node) == G_TYPE_STRING ? json_node_get_string(node) : NULL;
}

double json_as_number(JsonNode *node)
{
    const char *text = json_as_text(node);
    double number = NAN;

    if (text != NULL)
        return quantity_parse_number(text, &number, NULL) ? number : NAN;
    return json_scalar_type(node) != 0 ? json_node_get_double(node) : NAN;
}

const char *json_text(JsonNode *object, const char *name)
{
    return or_empty(json_as_text(json_member(object, name)));
}

void json_add_text(JsonBuilder *builder, const char *name, const char *text)
{
    g_autofree char *valid = text != NULL ? g_utf8_make_valid(text, -1) : NULL;

    json_builder_set_member_name(builder, name);
    if (valid != NULL)
        json_builder_add_string_value(builder, valid);
    else
        json_builder_add_null_value(builder);
}

/* json-glib writes 6e-09 as "6e-09.0", which is not JSON. The next double has more digits. */
static double with_decimal_point(double number)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];

    g_ascii_dtostr(text, sizeof text, number);
    return strchr(text, 'e') != NULL && strchr(text, '.') == NULL ? nextafter(number, 0) : number;
}

void json_add_number_item(JsonBuilder *builder, double number)
{
    if (!isfinite(number))
        json_builder_add_null_value(builder);
    else if (number == floor(number) && fabs(number) < MAX_EXACT_INTEGER)
        json_builder_add_int_value(builder, (gint64)number);
    else
        json_builder_add_double_value(builder, with_decimal_point(number));
}

void json_add_number(JsonBuilder *builder, const char *name, double number)
{
    json_add_number_item(json_builder_set_member_name(builder, name), number);
}

void json_add_boolean(JsonBuilder *builder, const char *name, gboolean value)
{
    json_builder_add_boolean_value(json_builder_set_member_name(builder, name), value);
}

void json_open_array(JsonBuilder *builder, const char *name)
{
    json_builder_begin_array(json_builder_set_member_name(builder, name));
}

void json_open_object(JsonBuilder *builder, const char *name)
{
    json_builder_begin_object(json_builder_set_member_name(builder, name));
}

void json_add_texts(JsonBuilder *builder, const char *name, const char *const *texts)
{
    json_open_array(builder, name);
    for (; texts != NULL && *texts != NULL; texts++)
        json_builder_add_string_value(builder, *texts);
    json_builder_end_array(builder);
}
