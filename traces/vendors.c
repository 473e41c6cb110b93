/* Makes a table of the replies of Datadog, Google Cloud Monitoring, Azure Monitor, InfluxDB and
 * Grafana. Each reader looks at one object of the document, and leaves alone what is not its own.
 */
#include "traces/json.h"

#include <math.h>
#include <string.h>

/* Names are written as Prometheus writes them, but for the closing brace. */
static void add_label(GString *name, const char *label, const char *value)
{
    if (value != NULL)
        g_string_append_printf(name, "%c%s=\"%s\"", strchr(name->str, '{') != NULL ? ',' : '{',
                               label, value);
}

static void add_labels(GString *name, JsonNode *labels)
{
    JsonObject *object = json_as_object(labels);
    g_autoptr(GList) keys =
        object != NULL ? g_list_sort(json_object_get_members(object), (GCompareFunc)strcmp) : NULL;

    for (const GList *key = keys; key != NULL; key = key->next)
        add_label(name, key->data, json_as_text(json_member(labels, key->data)));
}

static void store(Export *export, const char *format, GString *name, JsonNode *time,
                  JsonNode *value)
{
    size_t length = name->len;

    g_string_append(name, strchr(name->str, '{') != NULL ? "}" : "");
    export_store(export, format, name->str, time, value);
    g_string_truncate(name, length);
}

/* /api/v1/query: series[].pointlist, of [milliseconds, value]. */
static void read_datadog_v1(Export *export, JsonNode *series)
{
    JsonNode *points = json_member(series, "pointlist");

    for (guint i = 0; i < json_length(points); i++) {
        const char *expression = json_text(series, "expression");
        g_autofree char *name = *expression != '\0'
                                    ? g_strdup(expression)
                                    : g_strdup_printf("%s{%s}", json_text(series, "metric"),
                                                      json_text(series, "scope"));

        export_store(export, "datadog", name, json_item(json_item(points, i), 0),
                     json_item(json_item(points, i), 1));
    }
}

/* /api/v2/query/timeseries: one array of times, and an array of values for each of `series`. */
static void read_datadog_v2(Export *export, JsonNode *attributes)
{
    JsonNode *times = json_member(attributes, "times");
    JsonNode *series = json_member(attributes, "series");

    for (guint i = 0; times != NULL && i < json_length(series); i++) {
        JsonNode *values = json_item(json_member(attributes, "values"), i);
        JsonNode *tags = json_member(json_item(series, i), "group_tags");
        g_autoptr(GString) name = g_string_new(NULL);

        g_string_printf(name, "query%.0f", json_number(json_item(series, i), "query_index"));
        for (guint tag = 0; json_as_text(json_item(tags, tag)) != NULL; tag++)
            g_string_append_printf(name, "%c%s", tag > 0 ? ',' : '{',
                                   json_as_text(json_item(tags, tag)));
        for (guint row = 0; values != NULL && row < MAX(json_length(times), json_length(values));
             row++)
            store(export, "datadog", name, json_item(times, row), json_item(values, row));
    }
}

/* timeSeries.list. A DELTA counts from the start of its interval; the others hold at its end. Of a
 * distribution, the load is how many values it has. */
static void read_google(Export *export, JsonNode *series)
{
    JsonNode *points = json_member(series, "points");
    JsonNode *metric = json_member(series, "metric");
    const char *edge = json_text_is(series, "metricKind", "DELTA") ? "startTime" : "endTime";

    if (json_member(json_item(points, 0), "interval") == NULL)
        return;

    g_autoptr(GString) name = g_string_new(json_text(metric, "type"));
    add_labels(name, json_member(metric, "labels"));
    add_labels(name, json_member(json_member(series, "resource"), "labels"));
    add_labels(name, json_member(json_member(series, "metadata"), "systemLabels"));
    add_labels(name, json_member(json_member(series, "metadata"), "userLabels"));
    if (json_text_is(series, "valueType", "DISTRIBUTION"))
        add_label(name, "field", "count");
    for (guint i = 0; i < json_length(points); i++) {
        JsonNode *typed = json_member(json_item(points, i), "value");
        JsonNode *value = json_member(json_member(typed, "distributionValue"), "count");

        if (value == NULL)
            value = json_member(typed, "int64Value");
        if (value == NULL)
            value = json_member(typed, "doubleValue");
        store(export, "google", name,
              json_member(json_member(json_item(points, i), "interval"), edge), value);
    }
}

static gboolean has_aggregation(JsonNode *points, const char *aggregation)
{
    for (guint i = 0; i < json_length(points); i++) {
        if (!isnan(json_number(json_item(points, i), aggregation)))
            return TRUE;
    }
    return FALSE;
}

/* Metrics - List: value[].timeseries[].data[], with a member for each aggregation asked for. */
static void read_azure(Export *export, JsonNode *metric)
{
    JsonNode *all = json_member(metric, "timeseries");

    for (guint i = 0; i < json_length(all); i++) {
        JsonNode *points = json_member(json_item(all, i), "data");
        JsonNode *dimensions = json_member(json_item(all, i), "metadatavalues");

        for (const char *const *kind = WORDS("total", "count", "average", "minimum", "maximum");
             *kind != NULL && json_member(json_item(points, 0), "timeStamp") != NULL; kind++) {
            g_autoptr(GString) name = g_string_new(json_text(json_member(metric, "name"), "value"));
            guint count = has_aggregation(points, *kind) ? json_length(points) : 0;

            add_label(name, "aggregation", *kind);
            for (guint j = 0; j < json_length(dimensions); j++)
                add_label(name, json_text(json_member(json_item(dimensions, j), "name"), "value"),
                          json_text(json_item(dimensions, j), "value"));
            for (guint j = 0; j < count; j++)
                store(export, "azure", name, json_member(json_item(points, j), "timeStamp"),
                      json_member(json_item(points, j), *kind));
        }
    }
}

static gboolean influx_column_holds(JsonNode *rows, guint column, gboolean text)
{
    for (guint row = 0; row < json_length(rows); row++) {
        GType type = json_scalar_type(json_item(json_item(rows, row), column));

        if (type != 0)
            return text ? type == G_TYPE_STRING : type == G_TYPE_INT64 || type == G_TYPE_DOUBLE;
    }
    return FALSE;
}

/* InfluxQL's /query: results[].series[], with rows under `columns`. Tags that were not grouped by
 * are columns of text. */
static void read_influx(Export *export, JsonNode *series)
{
    JsonNode *columns = json_member(series, "columns");
    JsonNode *rows = json_member(series, "values");

    if (g_strcmp0(json_as_text(json_item(columns, 0)), "time") != 0)
        return;
    for (guint column = 1; column < json_length(columns); column++) {
        guint count = influx_column_holds(rows, column, FALSE) ? json_length(rows) : 0;

        for (guint i = 0; i < count; i++) {
            JsonNode *row = json_item(rows, i);
            g_autoptr(GString) name = g_string_new(json_text(series, "name"));

            add_label(name, "field", json_as_text(json_item(columns, column)));
            add_labels(name, json_member(series, "tags"));
            for (guint tag = 1; json_as_text(json_item(columns, tag)) != NULL; tag++)
                add_label(name, json_as_text(json_item(columns, tag)),
                          json_as_text(json_item(row, tag)));
            store(export, "influxdb", name, json_item(row, 0), json_item(row, column));
        }
    }
}

/* A data frame, as /api/ds/query and the panel inspector give it: an array for each field. */
static void read_grafana(Export *export, JsonNode *frame)
{
    JsonNode *schema = json_member(frame, "schema");
    JsonNode *fields = json_member(schema, "fields");
    JsonNode *columns = json_member(json_member(frame, "data"), "values");
    JsonNode *times = NULL;

    for (guint i = 0; times == NULL && i < json_length(fields); i++) {
        if (json_text_is(json_item(fields, i), "type", "time"))
            times = json_item(columns, i);
    }
    for (guint i = 0; i < json_length(fields); i++) {
        JsonNode *field = json_item(fields, i);

        for (guint row = 0; json_text_is(field, "type", "number") && row < json_length(times);
             row++) {
            g_autoptr(GString) name = g_string_new(json_text(field, "name"));

            add_label(name, "query", json_as_text(json_member(schema, "refId")));
            add_label(name, "frame", json_as_text(json_member(schema, "name")));
            add_labels(name, json_member(field, "labels"));
            for (guint tag = 0; tag < json_length(fields); tag++) {
                if (json_text_is(json_item(fields, tag), "type", "string"))
                    add_label(name, json_text(json_item(fields, tag), "name"),
                              json_as_text(json_item(json_item(columns, tag), row)));
            }
            store(export, "grafana", name, json_item(times, row),
                  json_item(json_item(columns, i), row));
        }
    }
}

void vendors_store(Export *export, JsonNode *object)
{
    static void (*const readers[])(Export *, JsonNode *) = {
        read_datadog_v1, read_datadog_v2, read_google, read_azure, read_influx, read_grafana,
    };

    for (size_t i = 0; i < G_N_ELEMENTS(readers); i++)
        readers[i](export, object);
}
