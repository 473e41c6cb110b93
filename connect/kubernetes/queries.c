/* --query NAME=...: a metric from PromQL, or from the external or custom metrics API. */
#include "base/quantity.h"
#include "connect/kubernetes/state.h"
#include "connect/prometheus.h"

#define MAX_METRIC_AGE_S 180

static const char *const api_groups[] = {
    [QUERY_EXTERNAL] = "external.metrics.k8s.io",
    [QUERY_CUSTOM] = "custom.metrics.k8s.io",
};

void query_clear(void *data)
{
    MetricQuery *query = data;

    g_free(query->text);
    g_free(query->prefix);
    g_free(query->selector);
}

gboolean queries_have(const Kubernetes *kubernetes, const char *metric)
{
    FOR_EACH_VALUE (const MetricQuery, query, kubernetes->queries) {
        if (g_str_equal(query->metric, metric))
            return TRUE;
    }
    return FALSE;
}

/* `text` is GROUP/METRIC[?SELECTOR], which no PromQL can be, or else PromQL. */
static gboolean parse_source(Attachment *attachment, MetricQuery *query, const char *text,
                             GError **error)
{
    g_auto(GStrv) parts = g_strsplit_set(text, "/?", 2);

    for (QuerySource source = QUERY_EXTERNAL; parts[1] != NULL && source <= QUERY_CUSTOM;
         source++) {
        if (!g_str_equal(parts[0], api_groups[source]))
            continue;

        g_auto(GStrv) rest = g_strsplit(parts[1], "?", 2);
        query->source = source;
        query->text = g_strdup(rest[0] != NULL ? rest[0] : "");
        query->selector = rest[0] != NULL ? g_strdup(rest[1]) : NULL;
        query->prefix = kube_find_group(attachment->http, api_groups[source], error);
        return query->prefix != NULL;
    }
    query->text = g_strdup(text);
    return attachment->second_http != NULL ||
           spyhop_bad_input(
               error, "--query: '%s' is PromQL, which needs a server; add --prometheus", text);
}

gboolean queries_parse(Attachment *attachment, GError **error)
{
    static const char *const derived[] = {"parallelism",       "backlog",
                                          "committed_offset",  ORCA_METRIC_RESTARTS,
                                          ORCA_METRIC_ARRIVED, NULL};
    Kubernetes *kubernetes = attachment->target_state;

    for (const char *const *text = attachment->options.queries; text && *text; text++) {
        g_auto(GStrv) parts = g_regex_split_simple("^([\\w.:-]+)=(?![=~])(?=.)", *text, 0, 0);

        if (g_strv_length(parts) != 3)
            return spyhop_bad_input(
                error, "--query: '%s' names no metric; write it like lag=PROMQL", *text);
        if (g_strv_contains(derived, parts[1]) || queries_have(kubernetes, parts[1]))
            return spyhop_bad_input(
                error, "--query: there is a '%s' already; use lag, or another name", parts[1]);
        g_array_append_vals(kubernetes->queries,
                            &(MetricQuery){.metric = g_intern_string(parts[1])}, 1);
        if (!parse_source(
                attachment,
                &g_array_index(kubernetes->queries, MetricQuery, kubernetes->queries->len - 1),
                parts[2], error))
            return FALSE;
    }
    return TRUE;
}

gboolean metric_is_recent(JsonNode *item)
{
    return ns_to_seconds(clock_read_ns(CLOCK_REALTIME)) -
               kube_time_s(json_text(item, "timestamp")) <
           MAX_METRIC_AGE_S;
}

/* `${name}` would be a scenario's param, so these have no braces. */
static char *expand(const Workload *workload, const char *text)
{
    GString *expanded = g_string_new(text);
    g_autofree char *group =
        prometheus_escape(workload->group != NULL ? workload->group->name : workload->name);

    g_string_replace(expanded, "$namespace", workload->namespace, 0);
    g_string_replace(expanded, "$name", workload->name, 0);
    g_string_replace(expanded, "$group", group, 0);
    return g_string_free(expanded, FALSE);
}

static HttpReply *ask_prometheus(Attachment *attachment, const char *promql, GArray *values)
{
    HttpReply *reply =
        prometheus_query(attachment->second_http, reading_request(attachment), promql);
    JsonNode *result = kube_member(reply->json, "data.result");

    if (reply->problem != NULL)
        return reply;
    if (g_str_equal(kube_text(reply->json, "data.resultType"), "scalar")) {
        g_array_append_vals(values, &(QueryValue){NULL, json_as_number(json_item(result, 1))}, 1);
        return reply;
    }
    for (guint i = 0; i < json_length(result); i++) {
        JsonNode *series = json_item(result, i);
        QueryValue value = {json_as_text(kube_member(series, "metric.pod")),
                            json_as_number(json_item(json_member(series, "value"), 1))};

        g_array_append_val(values, value);
    }
    return reply;
}

HttpReply *query_run(Attachment *attachment, const Workload *workload, const MetricQuery *query,
                     GArray *values)
{
    g_autofree char *text = expand(workload, query->text);

    if (query->source == QUERY_PROMETHEUS)
        return ask_prometheus(attachment, text, values);

    gboolean is_custom = query->source == QUERY_CUSTOM;
    g_autofree char *labels = expand(workload, query->selector != NULL ? query->selector : "");
    g_autofree char *metric = g_uri_escape_string(text, NULL, FALSE);
    g_autofree char *of_pods = g_uri_escape_string(workload->selector, NULL, FALSE);
    g_autofree char *of_metric = g_uri_escape_string(labels, NULL, FALSE);
    HttpReply *reply =
        is_custom ? http_get(attachment->http,
                             "%s/namespaces/%s/pods/*/%s?labelSelector=%s&metricLabelSelector=%s",
                             query->prefix, workload->namespace, metric, of_pods, of_metric)
                  : http_get(attachment->http, "%s/namespaces/%s/%s?labelSelector=%s",
                             query->prefix, workload->namespace, metric, of_metric);
    JsonNode *items = json_member(reply->json, "items");

    for (guint i = 0; i < json_length(items); i++) {
        JsonNode *item = json_item(items, i);
        QueryValue value = {json_as_text(kube_member(item, "describedObject.name")),
                            quantity_parse_kubernetes(json_text(item, "value"))};

        value.value = metric_is_recent(item) ? value.value : NAN;
        g_array_append_val(values, value);
    }
    return reply;
}
