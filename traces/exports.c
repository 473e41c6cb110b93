/* Finds monitoring systems' replies in a document, and reads those to Prometheus's query_range and
 * CloudWatch's get-metric-data. CloudWatch's clients differ in the letter case of its members. */
#include "base/format.h"
#include "traces/json.h"

#include "traces/prometheus.h"

#include <string.h>

static void start_format(Table *table, const char *format)
{
    if (table->format != NULL)
        return;
    table->format = format;
    table->repeats_are_copies = TRUE;
    table_set_names(table, WORDS("series", "time", "value"));
}

void export_store(Export *export, const char *format, const char *series, JsonNode *time,
                  JsonNode *value)
{
    Table *table = export->table;
    g_autofree char *whole = g_strconcat(export->wrapper->str, series, NULL);
    g_autofree char *name = g_utf8_make_valid(whole, -1);

    start_format(table, format);
    g_ptr_array_add(table->stored_cells, g_string_chunk_insert_const(table->stored_text, name));
    json_store(table, time);
    json_store(table, value);
    json_store_line(table, value);
}

static void store_prometheus(const PrometheusSeries *series, void *export)
{
    g_autofree char *name = prometheus_series_name(series);

    start_format(((Export *)export)->table, "prometheus");
    for (guint i = 0; i < json_length(series->samples); i++) {
        JsonNode *pair = json_item(series->samples, i);

        export_store(export, "prometheus", name, json_item(pair, 0), json_item(pair, 1));
    }
}

static gboolean store_cloudwatch_series(Export *export, JsonNode *series, GError **error)
{
    Table *table = export->table;
    JsonNode *times = json_member_any_case(series, "Timestamps");
    JsonNode *values = json_member_any_case(series, "Values");
    g_autofree char *raw = g_strdup_printf(
        "%s{id=\"%s\"}", or_empty(json_as_text(json_member_any_case(series, "Label"))),
        or_empty(json_as_text(json_member_any_case(series, "Id"))));
    g_autofree char *name = g_utf8_make_valid(raw, -1);

    start_format(table, "cloudwatch");
    if (json_length(times) != json_length(values))
        return table_refuse(table, error,
                            "%s has not as many Values as Timestamps; export it again", name);
    for (unsigned i = 0; i < json_length(times); i++)
        export_store(export, "cloudwatch", name, json_item(times, i), json_item(values, i));
    return TRUE;
}

/* These systems answer with part of the data rather than fail. */
static void check_completeness(Export *export, JsonNode *object)
{
    Table *table = export->table;
    const char *status = json_as_text(json_member_any_case(object, "StatusCode"));
    gboolean is_first = table->format == NULL;

    if (g_strcmp0(status, "InternalError") == 0 || g_strcmp0(status, "Forbidden") == 0)
        export->reported_error = status;
    if (json_member(object, "partial") != NULL && json_member(object, "columns") != NULL)
        export->reported_error = "partial";
    for (const char *const *name = WORDS("error", "errors", "errorMessage"); *name != NULL;
         name++) {
        if (*json_text(object, *name) != '\0')
            export->reported_error = json_text(object, *name);
    }
    if (json_member_any_case(object, "MetricDataResults") != NULL)
        table->lacks_page = json_as_text(json_member_any_case(object, "NextToken")) != NULL &&
                            (is_first || table->lacks_page);
    if (json_member(object, "timeSeries") != NULL)
        table->lacks_page =
            *json_text(object, "nextPageToken") != '\0' && (is_first || table->lacks_page);
}

static gboolean read_object(Export *export, JsonNode *object, GError **error)
{
    PrometheusReader reader = {.on_series = store_prometheus, .data = export};
    g_autoptr(GError) problem = NULL;

    check_completeness(export, object);
    if (!prometheus_parse(&reader, object, &problem))
        return table_refuse(export->table, error, "%s", problem->message);
    if (reader.has_warnings)
        context_note(export->table->context, "the reply has warnings, so it may lack samples");
    if (json_member_any_case(object, "Timestamps") != NULL &&
        json_member_any_case(object, "Id") != NULL)
        return store_cloudwatch_series(export, object, error);
    vendors_store(export, object);
    return TRUE;
}

/* These members are part of every reply's format, so they stay out of a series' name. */
static gboolean is_structure(const char *name)
{
    const char *const *words =
        WORDS("data", "result", "results", "series", "timeSeries", "value", "values", "frames",
              "attributes", "response", "MetricDataResults");

    while (*words != NULL && g_ascii_strcasecmp(name, *words) != 0)
        words++;
    return *words != NULL;
}

/* The JSON parser limits the depth. */
static gboolean search(Export *export, JsonNode *node, GError **error)
{
    guint stored = export->table->stored_cells->len;
    size_t length = export->wrapper->len;

    for (guint i = 0; i < json_length(node); i++) {
        if (!search(export, json_item(node, i), error))
            return FALSE;
    }
    if (json_as_object(node) == NULL)
        return TRUE;
    if (!read_object(export, node, error))
        return FALSE;
    if (export->table->stored_cells->len > stored)
        return TRUE;

    for (JsonMember member = {.of = node}; json_next_member(&member);) {
        if (json_length(member.value) == 0 && json_as_object(member.value) == NULL)
            continue;
        if (!is_structure(member.name))
            g_string_append_printf(export->wrapper, "%s ", member.name);
        if (!search(export, member.value, error))
            return FALSE;
        g_string_truncate(export->wrapper, length);
    }
    return TRUE;
}

gboolean exports_store(Table *table, JsonNode *root, GError **error)
{
    g_autoptr(GString) wrapper = g_string_new(NULL);
    Export export = {.table = table, .wrapper = wrapper};

    if (!search(&export, root, error))
        return FALSE;
    if (export.reported_error != NULL && table->format != NULL) {
        g_autofree char *valid =
            g_utf8_make_valid(export.reported_error, (gssize)strnlen(export.reported_error, 200));

        context_note(table->context, "a query ended with '%s', so it may lack samples", valid);
    }
    return TRUE;
}
