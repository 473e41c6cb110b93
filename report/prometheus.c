/* Writes rows as Prometheus samples, with their columns as labels. */
#include "report/prometheus.h"

/* Columns of the statement "newest_metrics". The rest are labels. */
enum {
    NAME,
    COUNTER,
    BUILTIN,
    TIME,
    VALUE,
};

/* Each statement gives a value, and then labels. */
static const struct {
    const char *statement;
    const char *name;
    const char *type;
} families[] = {
    {"run_info", "spyhop_run_info", "gauge"},
    {"run_time", "spyhop_scenario_time_seconds", "gauge"},
    {"ended_actions", "spyhop_actions_total", "counter"},
    {"present_pes", "spyhop_pes", "gauge"},
};

static void put_label(GString *labels, const char *name, const char *value)
{
    g_autofree char *valid = g_utf8_make_valid(value, -1);
    g_autoptr(GString) text = g_string_new(valid);

    g_string_replace(text, "\\", "\\\\", 0);
    g_string_replace(text, "\"", "\\\"", 0);
    g_string_replace(text, "\n", "\\n", 0);

    /* Prometheus has a label "job" of its own. */
    g_string_append_printf(labels, "%s%s=\"%s\"", labels->len > 0 ? "," : "",
                           g_str_equal(name, "job") ? "job_name" : name, text->str);
}

/* `own_name` may be NULL. */
static void put_sample(GString *text, const char *family, const char *own_name, Query *row,
                       int value_column)
{
    g_autoptr(GString) labels = g_string_new(NULL);

    if (own_name != NULL)
        put_label(labels, "name", own_name);
    for (int i = value_column + 1; i < query_width(row); i++) {
        if (query_text(row, i) != NULL)
            put_label(labels, query_heading(row, i), query_text(row, i));
    }
    g_string_append(text, family);
    if (labels->len > 0)
        g_string_append_printf(text, "{%s}", labels->str);
    g_string_append_printf(text, " %.15g\n", query_real(row, value_column));
}

/* Users' names could be anything, so they go into a label. */
static char *family_of(Query *row)
{
    const char *name = query_int(row, BUILTIN) != 0 ? query_text(row, NAME) : NULL;
    gboolean counter = query_int(row, COUNTER) != 0;

    if (name == NULL)
        return g_strdup(counter ? "spyhop_custom_total" : "spyhop_custom_gauge");

    const char *unit = g_str_has_suffix(name, "_per_s") ? "econd"
                       : g_str_has_suffix(name, "_s")   ? "econds"
                                                        : "";
    return g_strconcat("spyhop_", name, unit, counter ? "_total" : "", NULL);
}

static void put_metrics(GString *text, Store *store, int64_t run_id)
{
    g_autoptr(Query) row = store_query(store, "newest_metrics", CELLS(cell_int(run_id)));
    g_autoptr(GString) previous = g_string_new(NULL);

    while (query_next(row)) {
        g_autofree char *family = family_of(row);

        if (!g_str_equal(family, previous->str))
            g_string_append_printf(text, "# TYPE %s %s\n", family,
                                   query_int(row, COUNTER) != 0 ? "counter" : "gauge");
        g_string_assign(previous, family);
        put_sample(text, family, query_int(row, BUILTIN) != 0 ? NULL : query_text(row, NAME), row,
                   VALUE);
    }
}

char *prometheus_write(Store *store, int64_t run_id, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        g_autoptr(Query) row = store_query(store, families[i].statement, CELLS(cell_int(run_id)));

        g_string_append_printf(text, "# TYPE %s %s\n", families[i].name, families[i].type);
        while (query_next(row))
            put_sample(text, families[i].name, NULL, row, 0);
    }
    put_metrics(text, store, run_id);
    return store_check(store, error) ? g_strdup(text->str) : NULL;
}
