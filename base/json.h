/* Parses JSON from outside, reads it without trusting its shape, and builds documents.
 * Its users depend on json_dep. To write JSON with GLib alone, see base/json_text.h. */
#pragma once

#include <json-glib/json-glib.h>
#include <stdint.h>

/* One object or array, and nothing after it. Errors name `path` and a line. Nesting is limited,
 * and Python's NaN and Infinity become empty strings. */
JsonNode *json_parse_text(const char *text, const char *path, GError **error);

/* The same for the next of several documents. It moves `cursor` and `line` past it, and may change
 * the text. The result belongs to `parser`. */
JsonNode *json_parse_next(JsonParser *parser, char **cursor, const char *path, uint64_t *line,
                          GError **error);

/* Where the object or array at `text` ends; NULL if it never does. It may change the text. */
char *json_find_end(char *text);

/* All of these take NULL or a node of any type, and give NULL or 0 for what is not there. */
JsonNode *json_member(JsonNode *object, const char *name);
JsonNode *json_member_any_case(JsonNode *object, const char *name);
guint json_length(JsonNode *array);
JsonNode *json_item(JsonNode *array, guint index);
GType json_scalar_type(JsonNode *node); /* G_TYPE_STRING, _INT64, _DOUBLE or _BOOLEAN */
JsonObject *json_as_object(JsonNode *node);
JsonArray *json_as_array(JsonNode *node);
const char *json_as_text(JsonNode *node);

/* NaN for what is no number. One may be written as text, as Flink and Prometheus do. */
double json_as_number(JsonNode *node);

/* A cursor: for (JsonMember member = {.of = node}; json_next_member(&member);) */
typedef struct {
    JsonNode *of;
    const char *name;
    JsonNode *value;
    JsonObjectIter iterator;
} JsonMember;

/* In the order written. FALSE at the end, and at once for what is no object. */
gboolean json_next_member(JsonMember *member);

/* A member's text, or "". */
const char *json_text(JsonNode *object, const char *name);

static inline double json_number(JsonNode *object, const char *name)
{
    return json_as_number(json_member(object, name));
}

static inline gboolean json_text_is(JsonNode *object, const char *name, const char *text)
{
    return g_str_equal(json_text(object, name), text);
}

/* These add a member. NULL and numbers that are not finite become null, a whole number has no
 * fraction, and invalid UTF-8 is replaced. */
void json_add_text(JsonBuilder *builder, const char *name, const char *text);
void json_add_number(JsonBuilder *builder, const char *name, double number);
void json_add_boolean(JsonBuilder *builder, const char *name, gboolean value);
void json_add_texts(JsonBuilder *builder, const char *name, const char *const *texts);

void json_add_number_item(JsonBuilder *builder, double number); /* to an array */

/* Ends with json_builder_end_array() or json_builder_end_object(). */
void json_open_array(JsonBuilder *builder, const char *name);
void json_open_object(JsonBuilder *builder, const char *name);
