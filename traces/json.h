/* What the readers of JSON files share. */
#pragma once

#include "traces/table.h"

#include <json-glib/json-glib.h>

/* The member of an object, in any letter case; NULL if `node` is no object or has none. */
JsonNode *json_member(JsonNode *node, const char *name);

/* One whole document, within the limit on depth. It may change `text`. Errors blame `path`. */
JsonNode *json_parse_text(char *text, const char *path, GError **error);

/* NULL unless `node` is of that type. */
JsonArray *json_as_array(JsonNode *node);
const char *json_as_text(JsonNode *node);

/* Stores a string, number or boolean as the table's next cell; anything else is an empty one. */
void json_store(Table *table, JsonNode *node);

/* Says that the row being stored is at `element`, which an array of the document holds. */
void json_store_line(Table *table, JsonNode *element);

/* Stores the samples of a Prometheus or CloudWatch reply, or of an array of replies, and sets the
 * table's format. Leaves the table alone if `node` is neither. */
gboolean exports_store(Table *table, JsonNode *node, GError **error);
