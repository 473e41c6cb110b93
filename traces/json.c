/* Reads JSON documents and JSON Lines, making a row of each record. */
#include "traces/json.h"

#include "base/each.h"

#include <string.h>

#define MAX_DOCUMENT_BYTES ((size_t)128 << 20)
#define LINES_READ_FOR_NAMES 10000
#define UNREAD_NAMES_SHOWN 10
#define MAX_STORED_CELLS 50000000

typedef struct {
    JsonParser *parser;
    GHashTable *column_of_name; /* to an int */
    GHashTable *unread_names;
    GString *name;
    gboolean adds_columns;
    GHashTable *line_of_element; /* of the document being parsed; where each element ends */
    unsigned lines_before;       /* that document */
} Records;

void json_store(Table *table, JsonNode *node)
{
    GType type = json_scalar_type(node);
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

static JsonNode *parse_next(Table *table, char **cursor, GError **error)
{
    return json_parse_next(((Records *)table->state)->parser, cursor, table->context->path,
                           &table->line, error);
}

static void free_records(gpointer data)
{
    Records *records = data;

    g_object_unref(records->parser);
    g_hash_table_unref(records->column_of_name);
    g_hash_table_unref(records->unread_names);
    g_hash_table_unref(records->line_of_element);
    g_string_free(records->name, TRUE);
    g_free(records);
}

static Records *start_records(Table *table)
{
    Records *records = g_new(Records, 1);

    *records = (Records){
        .parser = json_parser_new(),
        .column_of_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .unread_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .name = g_string_new(NULL),
        .adds_columns = TRUE,
        .line_of_element = g_hash_table_new(NULL, NULL),
    };
    table->state = records;
    table->free_state = free_records;
    return records;
}

static void remember_line(JsonParser *parser, JsonArray *array, int index, Records *records)
{
    unsigned line = json_parser_get_current_line(parser);

    if (line > 1)
        g_hash_table_insert(records->line_of_element, json_array_get_element(array, (guint)index),
                            GUINT_TO_POINTER(line)); /* NOLINT(performance-no-int-to-ptr) */
}

void json_store_line(Table *table, JsonNode *element)
{
    const Records *records = table->state;
    unsigned line = GPOINTER_TO_UINT(g_hash_table_lookup(records->line_of_element, element));

    line = records->lines_before + MAX(line, 1);
    g_array_append_val(table->stored_lines, line);
}

void json_note_unread(Table *table, const char *name, JsonNode *array)
{
    GHashTable *names = ((Records *)table->state)->unread_names;

    if (json_length(array) < 2 || g_hash_table_size(names) == UNREAD_NAMES_SHOWN ||
        g_hash_table_contains(names, name) || !json_holds_number(array))
        return;

    g_autofree char *valid = g_utf8_make_valid(name, -1);
    g_hash_table_add(names, g_strdup(name));
    context_note(table->context,
                 "the array '%s' was not read; if it holds the samples, save it on its own", valid);
}

static void take_value(Table *table, JsonNode *node)
{
    Records *records = table->state;
    const char *name = records->name->str;
    const int *column = g_hash_table_lookup(records->column_of_name, name);
    int next = (int)table->names->len;

    if (column == NULL && records->adds_columns && next < MAX_TABLE_COLUMNS) {
        g_hash_table_insert(records->column_of_name, g_strdup(name), g_memdup2(&next, sizeof next));
        g_ptr_array_add(table->names, g_utf8_make_valid(name, -1));
    } else if (column != NULL && !records->adds_columns) {
        json_store(table, node);
        table->cells[*column] =
            g_ptr_array_steal_index(table->stored_cells, table->stored_cells->len - 1);
    }
}

/* Members of members get names like "fault_type.Class". The parser limits the depth. */
static void flatten(Table *table, JsonNode *node)
{
    GString *name = ((Records *)table->state)->name;
    size_t length = name->len;

    for (unsigned i = 0; length == 0 && i < json_length(node); i++) {
        g_string_printf(name, "column%u", i + 1);
        take_value(table, json_item(node, i));
    }
    if (JSON_NODE_HOLDS_OBJECT(node)) {
        for (JsonMember member = {.of = node}; json_next_member(&member);) {
            g_string_append(g_string_truncate(name, length), length > 0 ? "." : "");
            g_string_append(name, *member.name != '\0' ? member.name : "_");
            flatten(table, member.value);
        }
    } else if (length > 0 && JSON_NODE_HOLDS_ARRAY(node)) {
        json_note_unread(table, name->str, node);
    } else if (length > 0) {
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

/* Of several lists, each is a series. */
static void store_list(Table *table, const JsonList *list, gboolean is_series)
{
    for (unsigned i = 0; i < json_length(list->array); i++) {
        fill_row(table, json_item(list->array, i));
        if (is_series)
            table->cells[table->names->len - 1] =
                g_string_chunk_insert_const(table->stored_text, list->path);
        for (unsigned column = 0; column < table->names->len; column++)
            g_ptr_array_add(table->stored_cells, table->cells[column]);
        json_store_line(table, json_item(list->array, i));
    }
}

static gboolean store_columns(Table *table, const GArray *lists, GError **error)
{
    JsonNode *first = g_array_index(lists, JsonList, 0).array;

    if (lists->len > MAX_TABLE_COLUMNS)
        return table_refuse(table, error, "over the limit of %d columns; export fewer",
                            MAX_TABLE_COLUMNS);
    FOR_EACH_VALUE (const JsonList, list, lists)
        g_ptr_array_add(table->names, g_strdup(*list->path != '\0' ? list->path : list->name));
    for (unsigned row = 0; row < json_length(first); row++) {
        FOR_EACH_VALUE (const JsonList, list, lists)
            json_store(table, json_item(list->array, row));
        json_store_line(table, json_item(first, row));
    }
    ((Records *)table->state)->adds_columns = FALSE;
    return TRUE;
}

static gboolean store_records(Table *table, JsonNode *root, GError **error)
{
    gboolean are_columns = FALSE;
    g_autoptr(GArray) lists = json_find_samples(table, root, &are_columns);
    uint64_t count = 0;

    table->format = "json";
    if (are_columns)
        return store_columns(table, lists, error);
    FOR_EACH_VALUE (const JsonList, list, lists) {
        for (unsigned i = 0; i < json_length(list->array); i++, count++)
            flatten(table, json_item(list->array, i));
    }
    if (lists->len > 1)
        g_ptr_array_add(table->names, g_strdup("series"));
    if (count * table->names->len > MAX_STORED_CELLS)
        return table_refuse(table, error, "over the limit of %d cells; use JSON Lines",
                            MAX_STORED_CELLS);

    ((Records *)table->state)->adds_columns = FALSE;
    FOR_EACH_VALUE (const JsonList, list, lists)
        store_list(table, list, lists->len > 1);
    return TRUE;
}

/* Moves to the next document, if there is one. */
static gboolean find_document(Table *table, char **cursor)
{
    Records *records = table->state;
    const char *start = table_skip_comments(*cursor);

    for (; *cursor < start; (*cursor)++)
        table->line += **cursor == '\n';
    records->lines_before = (unsigned)table->line - 1;
    g_hash_table_remove_all(records->line_of_element);
    return *start != '\0';
}

/* The pages of a reply may follow one another in the file. */
gboolean table_open_json(Table *table, GError **error)
{
    g_autofree char *text = input_rest(table->input, MAX_DOCUMENT_BYTES, error);
    Records *records = start_records(table);
    char *cursor = text;

    if (text == NULL)
        return FALSE;
    g_signal_connect(records->parser, "array-element", G_CALLBACK(remember_line), records);
    while (find_document(table, &cursor)) {
        gboolean had_records = !records->adds_columns;
        JsonNode *root = parse_next(table, &cursor, error);

        if (root != NULL && had_records)
            return table_refuse(table, error, "a second document follows the first; keep one");
        if (root == NULL || !exports_store(table, root, error) ||
            (table->format == NULL && !store_records(table, root, error)))
            return FALSE;
    }
    g_hash_table_remove_all(records->line_of_element);
    table->line = 1;
    if (table->stored_cells->len == 0)
        return table_refuse(
            table, error,
            "the reply is empty, with no series or samples; check the query and its period");
    return TRUE;
}

static gboolean next_line(Table *table, GError **error)
{
    size_t length = 0;
    char *line;

    while ((line = input_line(table->input, &length, error)) != NULL) {
        table->line = input_line_number(table->input);
        line += strspn(line, " \t");
        if (*table_skip_comments(line) == '\0')
            continue;

        JsonNode *record = parse_next(table, &line, table->skips_bad_rows ? NULL : error);
        if (record == NULL)
            return table->skips_bad_rows && table_bad_row(table, error, "the JSON is malformed");
        if (line[strspn(line, " \t,")] != '\0')
            return table_bad_row(table, error, "text follows the record; put one on each line");
        g_string_chunk_clear(table->stored_text);
        fill_row(table, record);
        return TRUE;
    }
    return FALSE;
}

gboolean table_open_json_lines(Table *table, GError **error)
{
    Records *records = start_records(table);
    GError *failure = NULL;
    int lines = 0;

    table->format = "jsonl";
    table->next = next_line;
    while (lines < LINES_READ_FOR_NAMES && table_next(table, &failure))
        lines++;
    records->adds_columns = FALSE;
    return error_pass_on(error, failure);
}

gboolean table_is_json(const char *start)
{
    return *start == '{' ||
           (*start == '[' && (strchr("[{]\"", start[1 + strspn(start + 1, " \t\n")]) != NULL ||
                              start[1 + strspn(start + 1, "0123456789.,e+- \t\n")] == ']'));
}

gboolean table_is_json_lines(const char *start)
{
    static const char reply[] =
        "\"(MetricDataResults|resultType|pointlist|metricKind|metadatavalues|"
        "statement_id|frames|query_index)\" *:|"
        "\"metric\" *: *{.*\"values\" *: *\\[ *\\[|"
        "^{ *\"status\" *: *\"error\" *, *\"errorType\"";
    g_autofree char *first = g_strndup(start, strcspn(start, "\n"));
    gboolean has_more = *table_skip_comments(start + strlen(first)) != '\0';

    if (*start != '{' && (*start != '[' || !has_more))
        return FALSE;

    const char *end = json_find_end(first);
    return end != NULL && end[strspn(end, " \t,")] == '\0' &&
           !g_regex_match_simple(reply, first, G_REGEX_RAW, 0) &&
           (has_more || strchr(first, '[') == NULL);
}
