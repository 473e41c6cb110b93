/* A query's rows as JSON, by the names of its columns. */
#pragma once

#include "analysis/store.h"
#include "cli/command.h"

/* Adds the present row to an open object. A column whose name ends in "detail" is nested if it
 * holds a JSON object. */
void row_add_json(JsonBuilder *builder, Query *row);

/* Adds a member that is an array with an object for each row of the statement. */
void rows_add_json(JsonBuilder *builder, const char *member, Store *store, const char *statement,
                   const Cell *cells);
