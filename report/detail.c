/* Gathers what happened in one run, within its share of the page's size. */
#include "analysis/timeline.h"
#include "base/each.h"
#include "report/page.h"

/* For a whole page. Packed, each of these takes at most one or two megabytes. */
#define MAX_OPERATOR_VALUES 300000
#define MAX_REPLICA_VALUES 200000
#define MAX_ACTIONS 32000
#define MAX_FAULTS 4000
#define MAX_HOLDS 8000
#define MAX_SPANS 40000
#define MAX_FEDERATION_ROWS 4000 /* of each table */

#define TRAFFIC_STEPS 300

#define OPERATOR_DIGITS 6
#define REPLICA_DIGITS 3

/* "1.5,,2", with nothing for a gap: a third of the size of a JSON array from json-glib. */
static void add_values(JsonBuilder *builder, const char *name, const double *values, uint32_t count,
                       int digits)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (uint32_t i = 0; i < count; i++) {
        if (i > 0)
            g_string_append_c(text, ',');
        if (isfinite(values[i]))
            g_string_append_printf(text, "%.*g", fabs(values[i]) >= 1e6 ? DBL_DIG : digits,
                                   fabs(values[i]) >= 1e6 ? round(values[i]) : values[i]);
    }
    json_add_text(builder, name, text->str);
}

static gboolean has_peaks(const Line *line, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        if (line->peak[i] > line->mean[i])
            return TRUE;
    }
    return FALSE;
}

static void add_timeline(JsonBuilder *builder, const char *name, const Timeline *timeline,
                         int digits)
{
    uint32_t count = timeline->grid.count;

    json_open_object(builder, name);
    json_add_number(builder, "step_s", timeline->grid.width_s);
    json_open_array(builder, "lines");
    FOR_EACH (const Line, line, timeline->lines) {
        json_add_text(json_builder_begin_object(builder), "site", line->site);
        json_add_text(builder, "job", line->job);
        json_add_text(builder, "operator", line->operator_name);
        json_add_text(builder, "name", line->name);
        json_add_number(builder, "replica", (double)line->replica);
        json_add_number(builder, "counter", line->counter);
        add_values(builder, "mean", line->mean, count, digits);
        if (has_peaks(line, count))
            add_values(builder, "peak", line->peak, count, digits);
        json_builder_end_object(builder);
    }
    json_builder_end_object(json_builder_end_array(builder));
}

/* 0 if all spans fit. Otherwise the page has those of evenly spaced times. */
static double span_step_s(Store *store, const Run *run, guint max_spans)
{
    const Cell *cells = CELLS(cell_int(run->id));

    if (!(store_number(store, "page_span_count", cells) > max_spans && run->resolution_s > 0))
        return 0;

    double times = fmax(1, max_spans / store_number(store, "page_spans_at_once", cells));
    return ceil(run->duration_s / times / run->resolution_s) * run->resolution_s;
}

static void add_federation(JsonBuilder *builder, Store *store, const Run *run, guint max_rows)
{
    static const char *const tables[] = {"links", "answers", "charges", "balances", "events"};
    Cell id = cell_int(run->id);
    double step_s = fmax(run->duration_s / TRAFFIC_STEPS, 1);
    g_autoptr(Query) counts = store_query(store, "page_answer_counts", CELLS(id));

    json_open_object(builder, "federation");
    if (query_next(counts))
        json_add_row(builder, counts);
    json_add_number(builder, "most_rows", max_rows);
    json_add_number(builder, "step_s", step_s);
    json_add_rows(builder, "flows", store, "page_flows", CELLS(id, cell_real(step_s)));
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        g_autofree char *statement = g_strconcat("page_", tables[i], NULL);
        json_add_rows(builder, tables[i], store, statement, CELLS(id, cell_int(max_rows)));
    }
    json_builder_end_object(builder);
}

void page_add_detail(JsonBuilder *builder, Store *store, const Run *run, guint run_count)
{
    Cell id = cell_int(run->id);
    double step_s = span_step_s(store, run, MAX_SPANS / run_count);
    g_autoptr(Query) counts = store_query(store, "page_counts", CELLS(id));
    g_autoptr(Timeline) operators =
        timeline_load(store, run, TIMELINE_OPERATORS, MAX_OPERATOR_VALUES / run_count);
    g_autoptr(Timeline) replicas =
        timeline_load(store, run, TIMELINE_REPLICAS, MAX_REPLICA_VALUES / run_count);

    json_add_number(json_builder_begin_object(builder), "run_id", (double)run->id);
    if (query_next(counts))
        json_add_row(builder, counts);
    add_timeline(builder, "operators", operators, OPERATOR_DIGITS);
    add_timeline(builder, "replicas", replicas, REPLICA_DIGITS);
    json_add_rows(builder, "actions", store, "page_actions",
                  CELLS(id, cell_int(MAX_ACTIONS / run_count)));
    json_add_rows(builder, "faults", store, "page_faults",
                  CELLS(id, cell_int(MAX_FAULTS / run_count)));
    json_add_rows(builder, "holds", store, "page_holds",
                  CELLS(id, cell_int(MAX_HOLDS / run_count)));
    json_add_number(builder, "span_step_s", step_s);
    json_add_rows(builder, "spans", store, "page_spans", CELLS(id, cell_real(step_s)));
    page_add_graph(builder, store, run->id);
    if (store_number(store, "page_has_federation", NULL) > 0)
        add_federation(builder, store, run, MAX_FEDERATION_ROWS / run_count);
    json_builder_end_object(builder);
}
