/* Turns rows into JSON objects. */
#include "cli/rows.h"

static gboolean add_nested(JsonBuilder *builder, const char *name, const char *text)
{
    g_autoptr(JsonNode) node = NULL;

    if (text != NULL && g_str_has_suffix(name, "detail"))
        node = json_from_string(text, NULL);
    if (node == NULL || !JSON_NODE_HOLDS_OBJECT(node))
        return FALSE;
    json_builder_add_value(json_builder_set_member_name(builder, name), g_steal_pointer(&node));
    return TRUE;
}

void row_add_json(JsonBuilder *builder, Query *row)
{
    for (int column = 0; column < query_width(row); column++) {
        const char *name = query_heading(row, column);
        Cell cell = query_cell(row, column);

        if (cell.type == CELL_INT)
            json_builder_add_int_value(json_builder_set_member_name(builder, name), cell.integer);
        else if (cell.type == CELL_REAL)
            command_json_number(builder, name, cell.real);
        else if (!add_nested(builder, name, cell.data))
            command_json_text(builder, name, cell.data);
    }
}

void rows_add_json(JsonBuilder *builder, const char *member, Store *store, const char *statement,
                   const Cell *cells)
{
    g_autoptr(Query) row = store_query(store, statement, cells);

    json_builder_begin_array(json_builder_set_member_name(builder, member));
    while (query_next(row)) {
        row_add_json(json_builder_begin_object(builder), row);
        json_builder_end_object(builder);
    }
    json_builder_end_array(builder);
}
