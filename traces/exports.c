/* Reads the replies of Prometheus's query_range and CloudWatch's get-metric-data. */
#include "traces/json.h"

#include <string.h>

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

/* As Prometheus prints it: up{instance="a",job="b"}. */
static char *name_by_labels(JsonNode *labels)
{
    const char *metric = json_as_text(json_member(labels, "__name__"));
    g_autoptr(GString) name = g_string_new(metric);
    g_autoptr(GList) keys = NULL;
    const char *lead = "{";

    if (JSON_NODE_HOLDS_OBJECT(labels))
        keys = g_list_sort(json_object_get_members(json_node_get_object(labels)),
                           (GCompareFunc)strcmp);
    for (const GList *key = keys; key != NULL; key = key->next) {
        const char *value =
            json_as_text(json_object_get_member(json_node_get_object(labels), key->data));

        if (value != NULL && strcmp(key->data, "__name__") != 0) {
            g_string_append_printf(name, "%s%s=\"%s\"", lead, (const char *)key->data, value);
            lead = ",";
        }
    }
    if (*lead == ',' || metric == NULL)
        g_string_append(name, *lead == ',' ? "}" : "{}");
    return g_utf8_make_valid(name->str, -1);
}

static gboolean store_prometheus(Table *table, JsonNode *series, GError **error)
{
    g_autofree char *name = name_by_labels(json_member(series, "metric"));
    JsonArray *samples = json_as_array(json_member(series, "values"));

    start_format(table, "prometheus");
    if (samples == NULL)
        return table_refuse(table, error, "this is the reply to an instant query; use query_range");
    for (unsigned i = 0; i < json_array_get_length(samples); i++) {
        JsonArray *pair = json_as_array(json_array_get_element(samples, i));

        if (pair == NULL || json_array_get_length(pair) != 2)
            return table_refuse(
                table, error, "sample %u of %s is not [time, value]; export it again", i + 1, name);
        store_sample(table, name, json_array_get_element(pair, 0), json_array_get_element(pair, 1));
    }
    return TRUE;
}

static gboolean store_cloudwatch(Table *table, JsonNode *series, GError **error)
{
    const char *id = json_as_text(json_member(series, "Id"));
    const char *label = json_as_text(json_member(series, "Label"));
    JsonArray *times = json_as_array(json_member(series, "Timestamps"));
    JsonArray *values = json_as_array(json_member(series, "Values"));
    unsigned count = times != NULL ? json_array_get_length(times) : 0;
    g_autofree char *raw =
        g_strdup_printf("%s{id=\"%s\"}", label != NULL ? label : "", id != NULL ? id : "");
    g_autofree char *name = g_utf8_make_valid(raw, -1);

    start_format(table, "cloudwatch");
    if (count != (values != NULL ? json_array_get_length(values) : 0))
        return table_refuse(table, error,
                            "%s has not as many Values as Timestamps; export it again", name);
    for (unsigned i = 0; i < count; i++)
        store_sample(table, name, json_array_get_element(times, i),
                     json_array_get_element(values, i));
    return TRUE;
}

/* Both services answer with part of the data rather than fail. */
static void note_shortfalls(Table *table, JsonNode *reply)
{
    JsonArray *warnings = json_as_array(json_member(reply, "warnings"));
    const char *status = json_as_text(json_member(reply, "StatusCode"));

    if (warnings != NULL && json_array_get_length(warnings) > 0 &&
        json_member(reply, "status") != NULL)
        reading_note(table->reading, "the reply has warnings, so it may lack samples");
    if (g_strcmp0(status, "InternalError") == 0 || g_strcmp0(status, "Forbidden") == 0)
        reading_note(table->reading, "a query ended with %s, so it may lack samples", status);
    if (json_member(reply, "MetricDataResults") != NULL)
        table->lacks_page = json_as_text(json_member(reply, "NextToken")) != NULL &&
                            (table->format == NULL || table->lacks_page);
}

/* The depth is within that of the document, which is limited. */
gboolean exports_store(Table *table, JsonNode *node, GError **error)
{
    JsonArray *array = json_as_array(node);
    JsonNode *labels = json_member(node, "metric");
    const char *fault = json_as_text(json_member(node, "error"));

    note_shortfalls(table, node);
    for (unsigned i = 0; array != NULL && i < json_array_get_length(array); i++) {
        if (!exports_store(table, json_array_get_element(array, i), error))
            return FALSE;
    }
    if (fault != NULL && json_member(node, "errorType") != NULL)
        return table_refuse(table, error,
                            "the query failed with '%.200s'; correct it and export again", fault);
    if (labels != NULL && JSON_NODE_HOLDS_OBJECT(labels) &&
        (json_as_array(json_member(node, "values")) != NULL ||
         json_as_array(json_member(node, "value")) != NULL))
        return store_prometheus(table, node, error);
    if (json_member(node, "Timestamps") != NULL && json_member(node, "Id") != NULL)
        return store_cloudwatch(table, node, error);

    for (const char *const *name = WORDS("data", "result", "MetricDataResults"); *name != NULL;
         name++) {
        JsonNode *inner = json_member(node, *name);

        if (inner != NULL && !exports_store(table, inner, error))
            return FALSE;
    }
    return TRUE;
}
