/* A sweep's rankings as tables, JSON and CSV. */
#include "cli/sweep/show.h"

#include "cli/csv.h"
#include "cli/sweep/sweep.h"
#include "cli/table.h"

enum {
    MOST_FAILURES_SHOWN = 5,
    MOST_WARNINGS_SHOWN = 8,
};

typedef struct {
    const char *stage;
    char *trace; /* NULL for all */
    Ranking *ranking;
} Section;

static void clear_section(void *data)
{
    g_free(((Section *)data)->trace);
    ranking_free(((Section *)data)->ranking);
}

static void add_section(GArray *sections, const Sweep *sweep, const char *stage, const char *trace)
{
    Section section = {stage, g_strdup(trace), ranking_new(sweep->store, sweep->id, stage, trace)};

    g_array_append_val(sections, section);
}

/* The last is the sweep's answer. */
static GArray *list_sections(const Sweep *sweep)
{
    GArray *sections = g_array_new(FALSE, FALSE, sizeof(Section));
    const char *stage = sweep->searches ? "check" : "grid";
    g_autoptr(Query) traces =
        store_query(sweep->store, "sweep_traces", CELLS(cell_int(sweep->id), cell_text(stage)));

    g_array_set_clear_func(sections, clear_section);
    if (sweep->searches)
        add_section(sections, sweep, "tuning", NULL);
    while (axes_size(sweep->trace_axes) > 1 && query_next(traces))
        add_section(sections, sweep, stage, query_text(traces, 0));
    add_section(sections, sweep, stage, NULL);
    return sections;
}

static void put_estimate(Table *table, Estimate estimate)
{
    g_autofree char *mean = style_number(estimate.mean);
    g_autofree char *margin = style_number(estimate.margin);

    if (isnan(estimate.margin))
        table_cell(table, "%s", mean);
    else
        table_cell(table, "%s ± %s", mean, margin);
}

static char *remark_on(const Standing *standing)
{
    GString *text = g_string_new("");

    if (standing->failed > 0)
        g_string_append_printf(text, ", no result in %u of %u runs", standing->failed,
                               standing->runs);
    if (standing->excess > 0)
        g_string_append(text, ", out of bounds");
    else if (!isnan(standing->gap.mean) && !standing_is_behind(standing))
        g_string_append(text, ", no clear difference");
    if (standing->unmet > 0)
        g_string_append_printf(text, ", expectations failed in %u", standing->unmet);
    if (standing->on_front)
        g_string_append(text, ", Pareto front");
    return g_string_free(g_string_erase(text, 0, (gssize)MIN(text->len, 2)), FALSE);
}

static void print_section(const Section *section)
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
    table_row(table, STYLE_HEADING);
    const char *headings[] = {"",
                              "candidate",
                              ranking->figure,
                              "paired, minus the first's",
                              shows_cost ? ranking->cost_figure : NULL,
                              shows_objective ? ranking->objective_figure : NULL,
                              "lost",
                              "shed"};
    for (size_t i = 0; i < G_N_ELEMENTS(headings); i++) {
        if (headings[i] != NULL)
            table_cell(table, "%s", headings[i]);
    }

    for (guint i = 0; i < ranking->standings->len; i++) {
        const Standing *standing = &g_array_index(ranking->standings, Standing, i);
        g_autofree char *remark = remark_on(standing);
        table_row(table, standing->failed > 0 ? STYLE_BAD : STYLE_PLAIN);
        table_cell(table, "%u", i + 1);
        table_cell(table, "%s", standing->candidate);
        put_estimate(table, standing->score);
        put_estimate(table, standing->gap);
        if (shows_cost)
            put_estimate(table, standing->cost);
        if (shows_objective)
            put_estimate(table, standing->objective);
        table_number(table, standing->lost);
        table_number(table, standing->shed);
        table_cell(table, "%s", remark);
    }
    table_print(table);
    style_print(STYLE_PLAIN, "%s\n", verdict);
}

static const char *const number_names[] = {
    "rank",        "mean",      "margin",           "gap",         "gap_margin",  "cost",
    "cost_margin", "objective", "objective_margin", "tuples_lost", "tuples_shed", "runs",
    "failed",      "unmet",     "within_bounds",    "pareto",
};

static double number_of(const Ranking *ranking, guint row, size_t column)
{
    const Standing *s = &g_array_index(ranking->standings, Standing, row);
    const double numbers[G_N_ELEMENTS(number_names)] = {
        row + 1,        s->score.mean,     s->score.margin,
        s->gap.mean,    s->gap.margin,     s->cost.mean,
        s->cost.margin, s->objective.mean, s->objective.margin,
        s->lost,        s->shed,           s->runs,
        s->failed,      s->unmet,          s->excess == 0,
        s->on_front,
    };

    return numbers[column];
}

static const char *const text_names[] = {
    "stage", "trace", "figure", "cost_figure", "objective_figure", "varies_over"};

static const char *text_of(const Section *section, size_t column)
{
    const Ranking *r = section->ranking;
    const char *texts[G_N_ELEMENTS(text_names)] = {section->stage,      section->trace,
                                                   r->figure,           r->cost_figure,
                                                   r->objective_figure, r->varies_over};

    return texts[column];
}

void sweep_add_ranking_json(JsonBuilder *builder, const char *stage, const char *trace,
                            Ranking *ranking)
{
    const Section *section = &(Section){stage, (char *)trace, ranking};
    g_autofree char *verdict = ranking_verdict(ranking);

    json_builder_begin_object(builder);
    for (size_t i = 0; i < G_N_ELEMENTS(text_names); i++)
        command_json_text(builder, text_names[i], text_of(section, i));
    command_json_text(builder, "verdict", verdict);
    json_builder_begin_array(json_builder_set_member_name(builder, "standings"));
    for (guint row = 0; row < ranking->standings->len; row++) {
        const Standing *standing = &g_array_index(ranking->standings, Standing, row);
        g_autofree char *remark = remark_on(standing);
        json_builder_begin_object(builder);
        command_json_text(builder, "candidate", standing->candidate);
        command_json_text(builder, "remark", remark);
        for (size_t i = 0; i < G_N_ELEMENTS(number_names); i++)
            command_json_number(builder, number_names[i], number_of(ranking, row, i));
        json_builder_end_object(builder);
    }
    json_builder_end_object(json_builder_end_array(builder));
}

static void print_json(const Sweep *sweep, const GArray *sections)
{
    g_autoptr(JsonBuilder) builder = json_builder_new();

    json_builder_begin_object(builder);
    command_json_number(builder, "sweep_id", (double)sweep->id);
    command_json_number(builder, "runs_made", sweep->runs_made);
    command_json_number(builder, "runs_found", sweep->runs_found);
    json_builder_begin_array(json_builder_set_member_name(builder, "rankings"));
    for (guint i = 0; i < sections->len; i++) {
        const Section *section = &g_array_index(sections, Section, i);
        sweep_add_ranking_json(builder, section->stage, section->trace, section->ranking);
    }
    json_builder_end_object(json_builder_end_array(builder));
    command_print_json(builder);
}

static gboolean write_csv(const char *path, const GArray *sections, GError **error)
{
    g_autoptr(GString) csv = g_string_new("");
    g_autoptr(GError) problem = NULL;

    csv_text(csv, "candidate");
    for (size_t i = 0; i < G_N_ELEMENTS(number_names); i++)
        csv_text(csv, number_names[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(text_names); i++)
        csv_text(csv, text_names[i]);
    csv_end_row(csv);

    for (guint at = 0; at < sections->len; at++) {
        const Section *section = &g_array_index(sections, Section, at);
        for (guint row = 0; row < section->ranking->standings->len; row++) {
            csv_text(csv, g_array_index(section->ranking->standings, Standing, row).candidate);
            for (size_t i = 0; i < G_N_ELEMENTS(number_names); i++)
                csv_number(csv, number_of(section->ranking, row, i));
            for (size_t i = 0; i < G_N_ELEMENTS(text_names); i++)
                csv_text(csv, text_of(section, i));
            csv_end_row(csv);
        }
    }
    return g_file_set_contents(path, csv->str, -1, &problem) ||
           spyhop_bad_input(error,
                            "%s: %s; the runs are stored, so give the same command with "
                            "another file",
                            path, problem->message);
}

static void report_warnings(const Sweep *sweep)
{
    g_autoptr(Query) warning =
        store_query(sweep->store, "sweep_warnings", CELLS(cell_int(sweep->id)));
    guint count = 0;

    while (query_next(warning)) {
        int64_t runs = query_int(warning, 1);
        if (count++ < MOST_WARNINGS_SHOWN)
            fprintf(stderr, "Warning, in %" G_GINT64_FORMAT " run%s: %s\n", runs,
                    runs == 1 ? "" : "s", query_text(warning, 0));
    }
    if (count > MOST_WARNINGS_SHOWN)
        fprintf(stderr, "The `warnings` view has %u more.\n", count - MOST_WARNINGS_SHOWN);
}

static guint report_failures(const Sweep *sweep)
{
    g_autoptr(Query) failure =
        store_query(sweep->store, "sweep_failures", CELLS(cell_int(sweep->id)));
    guint count = 0;

    while (query_next(failure)) {
        if (count++ < MOST_FAILURES_SHOWN)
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
    const GArray *final = g_array_index(sections, Section, sections->len - 1).ranking->standings;

    if (!store_check(sweep->store, error))
        return STATUS_BROKE;
    if (command_wants_json()) {
        print_json(sweep, sections);
    } else {
        style_print(STYLE_PLAIN,
                    "Sweep %" G_GINT64_FORMAT " in %s: %u runs made, %u already there.\n",
                    sweep->id, store_path(sweep->store), sweep->runs_made, sweep->runs_found);
        for (guint i = 0; i < sections->len; i++)
            print_section(&g_array_index(sections, Section, i));
    }
    (void)fflush(stdout);
    report_warnings(sweep);
    if (csv_path != NULL && !write_csv(csv_path, sections, error))
        return STATUS_BAD_INPUT;
    if (report_failures(sweep) > 0)
        return STATUS_BROKE;
    return g_array_index(final, Standing, 0).excess > 0 ? STATUS_UNMET : STATUS_DONE;
}
