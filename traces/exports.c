/* Makes a table of the replies to Prometheus's query_range and CloudWatch's get-metric-data.
 * CloudWatch's clients differ in the letter case of its members. */
#include "traces/json.h"

#include "traces/prometheus.h"

static void start_format(Table *table, const char *format)
{
    if (table->format != NULL)
        return;
    table->format = format;
    table->repeats_are_copies = TRUE;
    table_set_names(table, WORDS("series", "time", "value"));
}

static void store_sample(Table *table, const char *series, JsonNode *time, JsonNode *value)
{
    g_ptr_array_add(table->stored_cells, g_string_chunk_insert_const(table->stored_text, series));
    json_store(table, time);
    json_store(table, value);
    json_store_line(table, value);
}

static void store_prometheus(const PrometheusSeries *series, void *table)
{
    g_autofree char *name = prometheus_series_name(series);

    start_format(table, "prometheus");
    for (guint i = 0; i < json_length(series->samples); i++) {
        JsonNode *pair = json_item(series->samples, i);

        store_sample(table, name, json_item(pair, 0), json_item(pair, 1));
    }
}

static gboolean store_cloudwatch_series(Table *table, JsonNode *series, GError **error)
{
    const char *id = json_as_text(json_member_any_case(series, "Id"));
    const char *label = json_as_text(json_member_any_case(series, "Label"));
    JsonNode *times = json_member_any_case(series, "Timestamps");
    JsonNode *values = json_member_any_case(series, "Values");
    g_autofree char *raw =
        g_strdup_printf("%s{id=\"%s\"}", label != NULL ? label : "", id != NULL ? id : "");
    g_autofree char *name = g_utf8_make_valid(raw, -1);

    start_format(table, "cloudwatch");
    if (json_length(times) != json_length(values))
        return table_refuse(table, error,
                            "%s has not as many Values as Timestamps; export it again", name);
    for (unsigned i = 0; i < json_length(times); i++)
        store_sample(table, name, json_item(times, i), json_item(values, i));
    return TRUE;
}

/* CloudWatch answers with part of the data rather than fail. The JSON parser limits the depth. */
static gboolean store_cloudwatch(Table *table, JsonNode *node, GError **error)
{
    const char *status = json_as_text(json_member_any_case(node, "StatusCode"));

    if (g_strcmp0(status, "InternalError") == 0 || g_strcmp0(status, "Forbidden") == 0)
        reading_note(table->reading, "a query ended with %s, so it may lack samples", status);
    if (json_member_any_case(node, "MetricDataResults") != NULL)
        table->lacks_page = json_as_text(json_member_any_case(node, "NextToken")) != NULL &&
                            (table->format == NULL || table->lacks_page);
    if (json_member_any_case(node, "Timestamps") != NULL &&
        json_member_any_case(node, "Id") != NULL)
        return store_cloudwatch_series(table, node, error);

    for (guint i = 0; i < json_length(node); i++) {
        if (!store_cloudwatch(table, json_item(node, i), error))
            return FALSE;
    }
    for (const char *const *name = WORDS("data", "result", "MetricDataResults"); *name != NULL;
         name++) {
        JsonNode *inner = json_member_any_case(node, *name);

        if (inner != NULL && !store_cloudwatch(table, inner, error))
            return FALSE;
    }
    return TRUE;
}

gboolean exports_store(Table *table, JsonNode *node, GError **error)
{
    PrometheusReader reader = {.on_series = store_prometheus, .data = table};
    g_autoptr(GError) problem = NULL;

    if (!prometheus_parse(&reader, node, &problem))
        return table_refuse(table, error, "%s", problem->message);
    if (reader.has_warnings)
        reading_note(table->reading, "the reply has warnings, so it may lack samples");
    return store_cloudwatch(table, node, error);
}
