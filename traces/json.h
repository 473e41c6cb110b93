/* What the readers of JSON files share. */
#pragma once

#include "base/json.h"
#include "traces/table.h"

/* Stores a string, number or boolean as the table's next cell; anything else is an empty one. */
void json_store(Table *table, JsonNode *node);

/* Says that the row being stored is at `element`, which an array of the document holds. */
void json_store_line(Table *table, JsonNode *element);

/* Stores the samples of a Prometheus or CloudWatch reply, or of an array of replies, and sets the
 * table's format. Leaves the table alone if `node` is neither. */
gboolean exports_store(Table *table, JsonNode *node, GError **error);
