/* Results as JSON, for --json and for the report. Each call adds to an open object, unless it says
 * otherwise. */
#pragma once

#include "analysis/comparison.h"
#include "analysis/ranking.h"
#include "base/json.h"

/* A member for each column of the present row. One whose name ends in "detail" is nested if it
 * holds a JSON object. */
void json_add_row(JsonBuilder *builder, Query *row);

/* An array with an object for each row of the statement. */
void json_add_rows(JsonBuilder *builder, const char *member, Store *store, const char *statement,
                   const Cell *cells);

/* The members "run_id", "scenario", "world", ..., "digest" and "summary". */
void json_add_run(JsonBuilder *builder, const Run *run);

/* `decision` may be NULL. */
void json_add_decision(JsonBuilder *builder, const char *name, const Decision *decision);

/* These two add an object to an open array. */
void json_add_comparison(JsonBuilder *builder, const Comparison *comparison);
void json_add_ranking(JsonBuilder *builder, const RankingTable *table);
