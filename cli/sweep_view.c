/* A sweep's rankings as tables, JSON and CSV. */
#include "cli/sweep_view.h"
#include "base/owned.h"
#include "cli/output.h"

#include "analysis/json.h"
#include "base/each.h"
#include "cli/csv.h"
#include "cli/table.h"

enum {
    MAX_WIDTH = 120,
    MAX_FAILURES_SHOWN = 5,
    MAX_WARNINGS_SHOWN = 8,
};

static void clear_section(void *data)
{
    ranking_free(((RankingTable *)data)->ranking);
}

static void add_section(GArray *sections, const Sweep *sweep, const char *stage, const char *trace)
{
    RankingTable section = {stage, g_intern_string(trace),
                            ranking_new(sweep->store, sweep->id, stage, trace)};

    g_array_append_val(sections, section);
}

/* The last is the sweep's answer. */
static GArray *list_sections(const Sweep *sweep)
{
    GArray *sections = ARRAY_OF(RankingTable, clear_section);
    const char *stage = sweep->searches ? "check" : "grid";
    g_autoptr(Query) traces =
        store_query(sweep->store, "sweep_traces", CELLS(cell_int(sweep->id), cell_text(stage)));

    if (sweep->searches)
        add_section(sections, sweep, "tuning", NULL);
    while (axes_size(sweep->trace_axes) > 1 && query_next(traces))
        add_section(sections, sweep, stage, query_text(traces, 0));
    add_section(sections, sweep, stage, NULL);
    return sections;
}

static void put_interval(Table *table, Interval interval)
{
    g_autofree char *mean = style_number(interval.mean);
    g_autofree char *margin = style_number(interval.margin);

    if (isnan(interval.margin))
        table_cell(table, "%s", mean);
    else
        table_cell(table, "%s ± %s", mean, margin);
}

static gboolean has_replays(const Ranking *ranking)
{
    FOR_EACH_VALUE (const Rank, rank, ranking->ranks) {
        if (rank->replayed > 0)
            return TRUE;
    }
    return FALSE;
}

static void print_section(const RankingTable *section)
{
    const Ranking *ranking = section->ranking;
    gboolean shows_cost = !g_str_equal(ranking->figure, ranking->cost_figure);
    gboolean shows_objective = !g_str_equal(ranking->figure, ranking->objective_figure);
    g_autofree char *verdict = ranking_verdict(ranking);
    g_autoptr(Table) table = table_new(shows_cost && shows_objective ? "rlrrrrrrl" : "rlrrrrrl");

    style_print(STYLE_HEADING, "\n%s%s", section->trace != NULL ? section->trace : "All runs",
                g_str_equal(section->stage, "tuning") ? " of the search"
                : g_str_equal(section->stage, "check")
                    ? ", of the winners on what they were not tuned on"
                    : "");
    style_print(STYLE_PLAIN, "\n%.0f%% intervals over %s.\n", 100 * RANKING_CONFIDENCE,
                ranking->varies_over);
    table_headings(table, "", "candidate", ranking->figure,
                   ranking->baseline != NULL ? "minus the baseline" : "minus the first", NULL);
    if (shows_cost)
        table_cell(table, "%s", ranking->cost_figure);
    if (shows_objective)
        table_cell(table, "%s", ranking->objective_figure);
    table_cell(table, "%s", has_replays(ranking) ? "lost or replayed" : "lost");
    table_cell(table, "shed");

    for (guint i = 0; i < ranking->ranks->len; i++) {
        const Rank *rank = &g_array_index(ranking->ranks, Rank, i);
        g_autofree char *remark = rank_remark(rank);
        table_row(table, rank->failed > 0 ? STYLE_BAD : STYLE_PLAIN);
        table_cell(table, "%u", i + 1);
        table_cell(table, "%s", rank->candidate);
        put_interval(table, rank->score);
        put_interval(table, ranking->baseline != NULL ? rank->change : rank->gap);
        if (shows_cost)
            put_interval(table, rank->cost);
        if (shows_objective)
            put_interval(table, rank->objective);
        table_number(table, rank->lost);
        table_number(table, rank->shed);
        table_cell(table, "%s", remark);
    }
    table_fit(table, MAX_WIDTH);
    table_print(table);
    style_print(STYLE_PLAIN, "%s\n", verdict);
}

static void print_json(const Sweep *sweep, const GArray *sections)
{
    g_autoptr(JsonBuilder) builder = json_builder_begin_object(json_builder_new());

    json_add_number(builder, "sweep_id", (double)sweep->id);
    json_add_number(builder, "runs_made", sweep->runs_made);
    json_add_number(builder, "runs_found", sweep->runs_found);
    json_add_boolean(builder, "cut_short", sweep->is_cut_short);
    json_open_array(builder, "rankings");
    FOR_EACH_VALUE (const RankingTable, table, sections)
        json_add_ranking(builder, table);
    json_builder_end_object(json_builder_end_array(builder));
    command_print_json(builder);
}

static gboolean write_csv(const char *path, Store *store, const GArray *sections, GError **error)
{
    g_autoptr(GString) csv = g_string_new("");

    csv_text(csv, "candidate");
    for (size_t i = 0; i < RANKING_NUMBER_COUNT; i++)
        csv_text(csv, ranking_number_names[i]);
    for (size_t i = 0; i < RANKING_TEXT_COUNT; i++)
        csv_text(csv, ranking_text_names[i]);
    csv_end_row(csv);

    FOR_EACH_VALUE (const RankingTable, section, sections) {
        for (guint row = 0; row < section->ranking->ranks->len; row++) {
            csv_text(csv, g_array_index(section->ranking->ranks, Rank, row).candidate);
            for (size_t i = 0; i < RANKING_NUMBER_COUNT; i++)
                csv_number(csv, ranking_number(section->ranking, row, i));
            for (size_t i = 0; i < RANKING_TEXT_COUNT; i++)
                csv_text(csv, ranking_text(section, i));
            csv_end_row(csv);
        }
    }
    return output_save(path, OUTPUT_CSV, store, csv->str, error);
}

static void report_warnings(const Sweep *sweep)
{
    g_autoptr(Query) warning =
        store_query(sweep->store, "sweep_warnings", CELLS(cell_int(sweep->id)));
    guint count = 0;

    while (query_next(warning)) {
        int64_t runs = query_int(warning, 1);
        if (count++ < MAX_WARNINGS_SHOWN)
            fprintf(stderr, "Warning, in %" G_GINT64_FORMAT " run%s: %s\n", runs,
                    runs == 1 ? "" : "s", query_text(warning, 0));
    }
    if (count > MAX_WARNINGS_SHOWN)
        fprintf(stderr, "The `warnings` view has %u more.\n", count - MAX_WARNINGS_SHOWN);
}

static guint report_failures(const Sweep *sweep)
{
    g_autoptr(Query) failure =
        store_query(sweep->store, "sweep_failures", CELLS(cell_int(sweep->id)));
    guint count = 0;

    while (query_next(failure)) {
        if (count++ < MAX_FAILURES_SHOWN)
            fprintf(stderr, "%s broke on seed %s %s %s: %s\n", query_text(failure, 0),
                    query_text(failure, 3), query_text(failure, 1), query_text(failure, 2),
                    query_text(failure, 4));
    }
    if (count > 0)
        fprintf(stderr, "%u runs broke; the sweep_runs view lists them\n", count);
    return count;
}

Status sweep_show(const Sweep *sweep, const char *csv_path, GError **error)
{
    g_autoptr(GArray) sections = list_sections(sweep);
    const GArray *final = g_array_index(sections, RankingTable, sections->len - 1).ranking->ranks;

    if (!store_check(sweep->store, error))
        return STATUS_BROKE;
    if (command_wants_json()) {
        print_json(sweep, sections);
    } else {
        style_print(STYLE_PLAIN,
                    "Sweep %" G_GINT64_FORMAT " in %s: %u runs made, %u already there.\n",
                    sweep->id, store_path(sweep->store), sweep->runs_made, sweep->runs_found);
        FOR_EACH_VALUE (const RankingTable, table, sections)
            print_section(table);
    }
    (void)fflush(stdout);
    if (sweep->is_cut_short)
        fprintf(stderr, "Warning: the search ran out of candidates before it settled, so there may "
                        "be better ones; raise --candidates\n");
    report_warnings(sweep);
    if (csv_path != NULL && !write_csv(csv_path, sweep->store, sections, error))
        return STATUS_BAD_INPUT;
    if (report_failures(sweep) > 0)
        return STATUS_BROKE;
    const Rank *first = &g_array_index(final, Rank, 0);
    return first->excess > 0 || first->failed > 0 ? STATUS_UNMET : STATUS_DONE;
}
