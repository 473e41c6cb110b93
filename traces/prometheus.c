/* Finds the series in Prometheus's replies, and checks their shape. */
#include "traces/prometheus.h"

#include "base/error.h"
#include "traces/input.h"

#define MAX_FILE_BYTES ((size_t)512 << 20)

char *prometheus_series_name(const PrometheusSeries *series)
{
    const char *metric = json_as_text(json_member(series->labels, "__name__"));
    g_autoptr(GString) name = g_string_new(metric);
    g_autoptr(GList) keys =
        g_list_sort(json_object_get_members(json_as_object(series->labels)), (GCompareFunc)strcmp);
    const char *lead = "{";

    for (const GList *key = keys; key != NULL; key = key->next) {
        const char *value = json_as_text(json_member(series->labels, key->data));

        if (value != NULL && strcmp(key->data, "__name__") != 0) {
            g_string_append_printf(name, "%s%s=\"%s\"", lead, (const char *)key->data, value);
            lead = ",";
        }
    }
    if (*lead == ',' || metric == NULL)
        g_string_append(name, *lead == ',' ? "}" : "{}");
    return g_utf8_make_valid(name->str, -1);
}

PrometheusSample prometheus_sample(const PrometheusSeries *series, guint index)
{
    JsonNode *pair = json_item(series->samples, index);

    return (PrometheusSample){json_as_number(json_item(pair, 0)),
                              json_as_number(json_item(pair, 1))};
}

static gboolean take_series(PrometheusReader *reader, const PrometheusSeries *series,
                            GError **error)
{
    for (guint i = 0; i < json_length(series->samples); i++) {
        if (json_length(json_item(series->samples, i)) != 2) {
            g_autofree char *name = prometheus_series_name(series);

            return spyhop_bad_input(error, "sample %u of %s is not [time, value]; export it again",
                                    i + 1, name);
        }
    }
    reader->has_result = TRUE;
    reader->on_series(series, reader->data);
    return TRUE;
}

/* The JSON parser limits the depth. */
gboolean prometheus_parse(PrometheusReader *reader, JsonNode *node, GError **error)
{
    PrometheusSeries series = {json_member(node, "metric"), json_member(node, "values")};
    JsonNode *inner = json_member(node, json_member(node, "data") != NULL ? "data" : "result");

    for (guint i = 0; i < json_length(node); i++) {
        if (!prometheus_parse(reader, json_item(node, i), error))
            return FALSE;
    }
    if (*json_text(node, "error") != '\0' && json_member(node, "errorType") != NULL &&
        json_text_is(node, "status", "error"))
        return spyhop_bad_input(error,
                                "the query failed with '%.200s'; correct it and export again",
                                json_text(node, "error"));
    if (json_as_object(series.labels) != NULL && json_as_array(series.samples) != NULL)
        return take_series(reader, &series, error);
    if (json_as_object(series.labels) != NULL && json_as_array(json_member(node, "value")) != NULL)
        return spyhop_bad_input(error, "this is the reply to an instant query; use query_range");

    reader->has_result |= json_as_array(json_member(node, "result")) != NULL;
    reader->has_warnings |=
        json_length(json_member(node, "warnings")) > 0 && json_member(node, "status") != NULL;
    return inner == NULL || prometheus_parse(reader, inner, error);
}

gboolean prometheus_read_file(PrometheusReader *reader, const char *path, GError **error)
{
    g_autoptr(Input) input = input_open(path, error);
    g_autofree char *text = input != NULL ? input_rest(input, MAX_FILE_BYTES, error) : NULL;
    g_autoptr(JsonParser) parser = json_parser_new();
    uint64_t line = 1;

    if (text == NULL)
        return FALSE;
    reader->has_result = FALSE;
    for (char *cursor = text; cursor[strspn(cursor, " \t\r\n")] != '\0';) {
        JsonNode *reply = json_parse_next(parser, &cursor, path, &line, error);

        if (reply == NULL)
            return FALSE;
        if (!prometheus_parse(reader, reply, error)) {
            g_prefix_error(error, "%s:%" G_GUINT64_FORMAT ": ", path, line);
            return FALSE;
        }
    }
    return reader->has_result ||
           spyhop_bad_input(
               error,
               "%s:1: it holds no result; save the reply to Prometheus's /api/v1/query_range",
               path);
}
