/* Reads JSON documents and JSON Lines, making a row of each record. */
#include "traces/json.h"

#include <string.h>

#define DOCUMENT_LIMIT_BYTES ((size_t)128 << 20)
#define DEPTH_LIMIT 64
#define NAMING_LINES 10000
#define STORED_CELL_LIMIT 50000000

typedef struct {
    JsonParser *parser;
    GHashTable *column_of_name; /* to an int */
    GString *name;
    gboolean adds_columns;
} Records;

JsonNode *json_member(JsonNode *node, const char *name)
{
    JsonObjectIter members;
    const char *found = NULL;
    JsonNode *value = NULL;

    if (node == NULL || !JSON_NODE_HOLDS_OBJECT(node))
        return NULL;
    json_object_iter_init_ordered(&members, json_node_get_object(node));
    while (json_object_iter_next_ordered(&members, &found, &value)) {
        if (g_ascii_strcasecmp(found, name) == 0)
            return value;
    }
    return NULL;
}

JsonArray *json_as_array(JsonNode *node)
{
    return node != NULL && JSON_NODE_HOLDS_ARRAY(node) ? json_node_get_array(node) : NULL;
}

static GType value_type(JsonNode *node)
{
    return node != NULL && JSON_NODE_HOLDS_VALUE(node) ? json_node_get_value_type(node)
                                                       : G_TYPE_NONE;
}

const char *json_as_text(JsonNode *node)
{
    return value_type(node) == G_TYPE_STRING ? json_node_get_string(node) : NULL;
}

void json_store(Table *table, JsonNode *node)
{
    GType type = value_type(node);
    char digits[24];

    if (type == G_TYPE_DOUBLE) {
        table_store_number(table, json_node_get_double(node));
    } else if (type == G_TYPE_INT64) {
        g_snprintf(digits, sizeof digits, "%" G_GINT64_FORMAT, json_node_get_int(node));
        table_store(table, digits);
    } else if (type == G_TYPE_BOOLEAN) {
        table_store(table, json_node_get_boolean(node) ? "true" : "false");
    } else {
        g_autofree char *text =
            g_utf8_make_valid(type == G_TYPE_STRING ? json_node_get_string(node) : "", -1);

        table_store(table, g_strstrip(text));
    }
}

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
    for (char *at = text; *at != '\0' && *depth <= DEPTH_LIMIT; at++) {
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

static void record_line(JsonParser *parser, G_GNUC_UNUSED GError *fault, guint *line)
{
    *line = json_parser_get_current_line(parser);
}

/* Parses the value at `*cursor` and moves past it, counting lines in the table. */
static JsonNode *parse_next(Table *table, JsonParser *parser, char **cursor, GError **error)
{
    uint64_t first_line = table->line;
    guint fault_line = 1;
    int depth = 0;
    char *end = find_end(*cursor, &depth, &table->line);

    if (end == NULL) {
        if (depth > DEPTH_LIMIT)
            table_refuse(table, error, "nested deeper than the limit of %d; flatten it",
                         DEPTH_LIMIT);
        else
            table_refuse(table, error, "the JSON is cut off or malformed; export it again");
        return NULL;
    }

    gulong handler = g_signal_connect(parser, "error", G_CALLBACK(record_line), &fault_line);
    gboolean parsed = json_parser_load_from_data(parser, *cursor, end - *cursor, NULL);

    g_signal_handler_disconnect(parser, handler);
    *cursor = end;
    if (parsed && json_parser_get_root(parser) != NULL)
        return json_parser_get_root(parser);
    table->line = first_line + MAX(fault_line, 1) - 1;
    table_refuse(table, error, "the JSON is malformed; correct it or export it again");
    return NULL;
}

static void free_records(gpointer data)
{
    Records *records = data;

    g_object_unref(records->parser);
    g_hash_table_unref(records->column_of_name);
    g_string_free(records->name, TRUE);
    g_free(records);
}

static Records *start_records(Table *table)
{
    Records *records = g_new(Records, 1);

    *records = (Records){
        .parser = json_parser_new(),
        .column_of_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .name = g_string_new(NULL),
        .adds_columns = TRUE,
    };
    table->state = records;
    table->free_state = free_records;
    return records;
}

static void take_value(Table *table, JsonNode *node)
{
    Records *records = table->state;
    const char *name = records->name->str;
    const int *column = g_hash_table_lookup(records->column_of_name, name);
    int next = (int)table->names->len;

    if (column == NULL && records->adds_columns && next < TABLE_COLUMN_LIMIT) {
        g_hash_table_insert(records->column_of_name, g_strdup(name), g_memdup2(&next, sizeof next));
        g_ptr_array_add(table->names, g_utf8_make_valid(name, -1));
    } else if (column != NULL && !records->adds_columns) {
        json_store(table, node);
        table->cells[*column] =
            g_ptr_array_steal_index(table->stored_cells, table->stored_cells->len - 1);
    }
}

/* Members of members get names like "fault_type.Class". The depth is within DEPTH_LIMIT. */
static void flatten(Table *table, JsonNode *node)
{
    GString *name = ((Records *)table->state)->name;
    size_t length = name->len;
    JsonArray *array = length == 0 ? json_as_array(node) : NULL;
    JsonObjectIter members;
    const char *member = NULL;
    JsonNode *value = NULL;

    for (unsigned i = 0; array != NULL && i < json_array_get_length(array); i++) {
        g_string_printf(name, "column%u", i + 1);
        take_value(table, json_array_get_element(array, i));
    }
    if (JSON_NODE_HOLDS_OBJECT(node)) {
        json_object_iter_init_ordered(&members, json_node_get_object(node));
        while (json_object_iter_next_ordered(&members, &member, &value)) {
            g_string_append(g_string_truncate(name, length), length > 0 ? "." : "");
            g_string_append(name, *member != '\0' ? member : "_");
            flatten(table, value);
        }
    } else if (length > 0 && !JSON_NODE_HOLDS_ARRAY(node)) {
        take_value(table, node);
    }
    g_string_truncate(name, length);
}

static void fill_row(Table *table, JsonNode *record)
{
    for (unsigned column = 0; column < table->names->len; column++)
        table->cells[column] = "";
    flatten(table, record);
}

/* The records are the document itself, or its longest member that is an array. */
static JsonArray *find_records(JsonNode *root)
{
    JsonArray *longest = json_as_array(root);
    const char *name = NULL; /* json-glib 1.6 crashes if it is not asked for */
    JsonObjectIter members;
    JsonNode *value = NULL;

    if (!JSON_NODE_HOLDS_OBJECT(root))
        return longest;
    json_object_iter_init_ordered(&members, json_node_get_object(root));
    while (json_object_iter_next_ordered(&members, &name, &value)) {
        JsonArray *array = json_as_array(value);

        if (array != NULL &&
            (longest == NULL || json_array_get_length(array) > json_array_get_length(longest)))
            longest = array;
    }
    return longest;
}

static gboolean store_records(Table *table, JsonNode *root, GError **error)
{
    JsonArray *array = find_records(root);
    unsigned count = array != NULL ? json_array_get_length(array) : 0;

    table->format = "json";
    for (unsigned i = 0; i < count; i++)
        flatten(table, json_array_get_element(array, i));
    if ((uint64_t)count * table->names->len > STORED_CELL_LIMIT)
        return table_refuse(table, error, "over the limit of %d cells; use JSON Lines",
                            STORED_CELL_LIMIT);

    ((Records *)table->state)->adds_columns = FALSE;
    for (unsigned i = 0; i < count; i++) {
        fill_row(table, json_array_get_element(array, i));
        for (unsigned column = 0; column < table->names->len; column++)
            g_ptr_array_add(table->stored_cells, table->cells[column]);
    }
    return TRUE;
}

/* The pages of a reply may follow one another in the file. */
gboolean table_open_json(Table *table, GError **error)
{
    g_autofree char *text = input_rest(table->input, DOCUMENT_LIMIT_BYTES, error);
    const Records *records = start_records(table);
    char *cursor = text;

    if (text == NULL)
        return FALSE;
    while (cursor[strspn(cursor, " \t\n")] != '\0') {
        gboolean had_records = !records->adds_columns;
        JsonNode *root = parse_next(table, records->parser, &cursor, error);

        if (root != NULL && had_records)
            return table_refuse(table, error, "a second document follows the first; keep one");
        if (root == NULL || !exports_store(table, root, error) ||
            (table->format == NULL && !store_records(table, root, error)))
            return FALSE;
    }
    table->line = 1;
    if (table->stored_cells->len == 0)
        return table_refuse(
            table, error,
            "the reply is empty, with no series or samples; check the query and its period");
    return TRUE;
}

static gboolean next_line(Table *table, GError **error)
{
    const Records *records = table->state;
    size_t length = 0;
    char *line;

    while ((line = input_line(table->input, &length, error)) != NULL) {
        table->line = input_line_number(table->input);
        line += strspn(line, " \t");
        if (*line == '\0' || *line == '#')
            continue;

        JsonNode *record = parse_next(table, records->parser, &line, error);
        if (record == NULL)
            return FALSE;
        if (line[strspn(line, " \t,")] != '\0')
            return table_refuse(table, error, "text follows the record; put one on each line");
        g_string_chunk_clear(table->stored_text);
        fill_row(table, record);
        return TRUE;
    }
    return FALSE;
}

gboolean table_open_json_lines(Table *table, GError **error)
{
    Records *records = start_records(table);
    GError *fault = NULL;
    int lines = 0;

    table->format = "jsonl";
    table->next = next_line;
    while (lines < NAMING_LINES && next_line(table, &fault))
        lines++;
    records->adds_columns = FALSE;
    if (fault != NULL)
        g_propagate_error(error, fault);
    return fault == NULL;
}

gboolean table_is_json(const char *start)
{
    return *start == '{' ||
           (*start == '[' && strchr("[{]\"", start[1 + strspn(start + 1, " \t\n")]) != NULL);
}

gboolean table_is_json_lines(const char *start)
{
    g_autofree char *first = g_strndup(start, strcspn(start, "\n"));
    const char *rest = start + strlen(first);
    uint64_t line = 0;
    int depth = 0;

    if (*start != '{' || find_end(first, &depth, &line) == NULL)
        return FALSE;
    if (strstr(first, "\"MetricDataResults\"") != NULL || strstr(first, "\"resultType\"") != NULL ||
        (strstr(first, "\"metric\"") != NULL && strstr(first, "\"values\"") != NULL) ||
        strstr(first, "\"errorType\"") != NULL)
        return FALSE;
    return rest[strspn(rest, " \t\n")] != '\0' || strchr(first, '[') == NULL;
}
