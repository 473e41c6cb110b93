/* What the readers of JSON files share. */
#pragma once

#include "base/json.h"
#include "traces/table.h"

/* Stores a string, number or boolean as the table's next cell; anything else is an empty one. */
void json_store(Table *table, JsonNode *node);

/* Says that the row being stored is at `element`, which an array of the document holds. */
void json_store_line(Table *table, JsonNode *element);

/* An array of a document. */
typedef struct {
    const char *name; /* of the member that it is */
    char *path;       /* the words that lead to it */
    JsonNode *array;
    gboolean is_nested; /* in a record of another */
} JsonList;

/* Of JsonList. Each is a series of records or, if `are_columns`, a column of values. */
GArray *json_find_samples(Table *table, JsonNode *root, gboolean *are_columns);
gboolean json_holds_number(JsonNode *node);

/* Tells the user, once for each name, if an array that is left out may hold samples. */
void json_note_unread(Table *table, const char *name, JsonNode *array);

/* Stores the samples of the monitoring systems' replies that are anywhere in `root`, and sets the
 * table's format. Leaves the table alone if there are none. */
gboolean exports_store(Table *table, JsonNode *root, GError **error);

/* The state of that search. */
typedef struct {
    Table *table;
    GString *wrapper;           /* the members around the present object, to name its series */
    const char *reported_error; /* by the document itself; or NULL */
} Export;

void export_store(Export *export, const char *format, const char *series, JsonNode *time,
                  JsonNode *value);
void vendors_store(Export *export, JsonNode *object);
