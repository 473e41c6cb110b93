/* Writes values, rows, runs and rankings as JSON. */
#include "analysis/json.h"

#include "base/each.h"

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

void json_add_row(JsonBuilder *builder, Query *row)
{
    for (int column = 0; column < query_width(row); column++) {
        const char *name = query_heading(row, column);
        Cell cell = query_cell(row, column);

        if (cell.type == CELL_INT)
            json_builder_add_int_value(json_builder_set_member_name(builder, name), cell.integer);
        else if (cell.type == CELL_REAL)
            json_add_number(builder, name, cell.real);
        else if (!add_nested(builder, name, cell.data))
            json_add_text(builder, name, cell.data);
    }
}

void json_add_rows(JsonBuilder *builder, const char *member, Store *store, const char *statement,
                   const Cell *cells)
{
    g_autoptr(Query) row = store_query(store, statement, cells);

    json_open_array(builder, member);
    while (query_next(row)) {
        json_add_row(json_builder_begin_object(builder), row);
        json_builder_end_object(builder);
    }
    json_builder_end_array(builder);
}

void json_add_run(JsonBuilder *builder, const Run *run)
{
    json_add_number(builder, "run_id", (double)run->id);
    json_add_text(builder, "scenario", run->scenario);
    json_add_text(builder, "world", run->world);
    json_add_text(builder, "policy", run->policy);
    json_add_text(builder, "status", run->status);
    json_add_text(builder, "digest", run->digest);
    json_open_object(builder, "summary");
    FOR_EACH_VALUE (const Figure, figure, run->summary)
        json_add_number(builder, figure->name, figure->value);
    json_builder_end_object(builder);
}

void json_add_ranking(JsonBuilder *builder, const RankingTable *table)
{
    Ranking *ranking = table->ranking;
    g_autofree char *verdict = ranking_verdict(ranking);

    json_builder_begin_object(builder);
    for (size_t i = 0; i < RANKING_TEXT_COUNT; i++)
        json_add_text(builder, ranking_text_names[i], ranking_text(table, i));
    json_add_text(builder, "verdict", verdict);
    json_add_text(builder, "bounds", ranking->bounds);
    json_add_number(builder, "runs_missing", ranking->missing);
    json_open_array(builder, "standings");
    for (guint row = 0; row < ranking->ranks->len; row++) {
        const Rank *rank = &g_array_index(ranking->ranks, Rank, row);
        g_autofree char *remark = rank_remark(rank);
        json_builder_begin_object(builder);
        json_add_text(builder, "candidate", rank->candidate);
        json_add_text(builder, "remark", remark);
        for (size_t i = 0; i < RANKING_NUMBER_COUNT; i++)
            json_add_number(builder, ranking_number_names[i], ranking_number(ranking, row, i));
        json_add_number(builder, "tuples_replayed", rank->replayed);
        if (ranking->baseline != NULL) {
            json_add_number(builder, "change", rank->change.mean);
            json_add_number(builder, "change_margin", rank->change.margin);
        }
        json_builder_end_object(builder);
    }
    json_builder_end_object(json_builder_end_array(builder));
}
