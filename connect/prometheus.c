/* Queries Prometheus, joins the pages of a long range, and writes what it got. */
#include "connect/prometheus.h"

#include <math.h>

#include "base/each.h"
#include "base/error.h"
#include "base/quantity.h"
#include "traces/timestamp.h"

enum {
    FIRST_PAGE_STEPS = 500,
    MAX_PAGE_STEPS = 10000, /* Prometheus refuses more than 11,000 */
    PAGE_SAMPLES = 200000,
    PAGE_TIMEOUT_S = 150, /* beyond Prometheus's own two minutes */
    MAX_SAMPLES = 50000000,
};

static const char *cause_of(JsonNode *json)
{
    return json_text_is(json, "status", "error") ? json_text(json, "error") : NULL;
}

HttpClient *prometheus_connect(const HttpOptions *options, GError **error)
{
    static const HttpApi api = {"Prometheus",       "--prometheus",          "SPYHOP_PROMETHEUS",
                                "Prometheus's API", "http://localhost:9090", .cause = cause_of};

    return http_new(&api, options, error);
}

char *prometheus_escape(const char *text)
{
    return g_strescape(text, NULL);
}

/* Thanos and remote read warn of a store that did not answer. Prometheus 3 also warns of queries
 * that look mistaken, and says so. */
static HttpReply *check_reply(HttpReply *reply)
{
    JsonNode *warnings = json_member(reply->json, "warnings");

    if (reply->problem == NULL && !json_text_is(reply->json, "status", "success"))
        reply->problem = g_strdup("what answers there is not Prometheus");
    for (guint i = 0; reply->problem == NULL && i < json_length(warnings); i++) {
        const char *warning = json_as_text(json_item(warnings, i));

        if (warning != NULL && !g_str_has_prefix(warning, "PromQL "))
            reply->problem = g_strdup_printf("samples may be missing (%.200s)", warning);
    }
    return reply;
}

HttpReply *prometheus_query(HttpClient *http, HttpRequest request, const char *promql)
{
    g_autofree char *query = g_uri_escape_string(promql, NULL, FALSE);

    return check_reply(http_send(http, request, "/api/v1/query?query=%s", query));
}

typedef struct {
    GPtrArray *histories;
    GHashTable *by_name;
    uint64_t samples;
} Joined;

static void history_free(void *data)
{
    PrometheusHistory *history = data;

    g_free(history->name);
    json_node_unref(history->labels);
    g_array_unref(history->samples);
    g_free(history);
}

/* A query frontend may align steps, so that pages overlap. */
static void join_series(const PrometheusSeries *series, void *data)
{
    Joined *joined = data;
    g_autofree char *name = prometheus_series_name(series);
    PrometheusHistory *history = g_hash_table_lookup(joined->by_name, name);

    if (history == NULL) {
        history = g_new(PrometheusHistory, 1);
        *history = (PrometheusHistory){g_steal_pointer(&name), json_node_copy(series->labels),
                                       g_array_new(FALSE, FALSE, sizeof(PrometheusSample))};
        g_ptr_array_add(joined->histories, history);
        g_hash_table_insert(joined->by_name, history->name, history);
    }

    GArray *samples = history->samples;
    for (guint i = 0; i < json_length(series->samples); i++) {
        PrometheusSample sample = prometheus_sample(series, i);

        if (isfinite(sample.time_s) && fabs(sample.time_s) < 9e9 &&
            (samples->len == 0 ||
             sample.time_s > g_array_index(samples, PrometheusSample, samples->len - 1).time_s))
            g_array_append_val(samples, sample);
    }
    joined->samples += json_length(series->samples);
}

static HttpReply *fetch_page(HttpClient *http, const char *promql, PrometheusRange page)
{
    g_autofree char *query = g_uri_escape_string(promql, NULL, FALSE);

    return check_reply(http_send(http, (HttpRequest){.timeout_s = PAGE_TIMEOUT_S, .retries = TRUE},
                                 "/api/v1/query_range?query=%s&start=%.3f&end=%.3f&step=%.3f",
                                 query, ns_to_seconds(page.from_ns), ns_to_seconds(page.to_ns),
                                 ns_to_seconds(page.step_ns)));
}

static gboolean take_page(HttpClient *http, const HttpReply *reply, Joined *joined, GError **error)
{
    if (reply->status == HTTP_BAD_REQUEST || reply->status == HTTP_UNPROCESSABLE)
        return spyhop_bad_input(error, "%s: %s; correct the query", http_url(http), reply->problem);
    if (!http_check(http, reply, error) ||
        !prometheus_parse(&(PrometheusReader){join_series, .data = joined}, reply->json, error))
        return FALSE;
    return joined->samples <= MAX_SAMPLES ||
           spyhop_bad_input(error,
                            "%s: the query gives over %d samples; sum its series, or use a longer "
                            "step",
                            http_url(http), MAX_SAMPLES);
}

/* Pages grow while they hold few samples, and are halved if the server finds one too large. */
GPtrArray *prometheus_fetch(HttpClient *http, const char *promql, PrometheusRange range,
                            GError **error)
{
    g_autoptr(GPtrArray) histories = g_ptr_array_new_with_free_func(history_free);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    Joined joined = {histories, by_name, 0};
    int64_t steps = FIRST_PAGE_STEPS;
    int64_t max_steps = MAX_PAGE_STEPS;

    if ((range.to_ns - range.from_ns) / range.step_ns > PROMETHEUS_MAX_STEPS) {
        spyhop_bad_input(error, "the range has over %d steps; use a longer step",
                         PROMETHEUS_MAX_STEPS);
        return NULL;
    }
    while (range.from_ns <= range.to_ns) {
        steps = MIN(steps, (range.to_ns - range.from_ns) / range.step_ns + 1);

        int64_t last_ns = range.from_ns + (steps - 1) * range.step_ns;
        g_autoptr(HttpReply) reply =
            fetch_page(http, promql, (PrometheusRange){range.from_ns, last_ns, range.step_ns});
        if (reply->status == HTTP_UNPROCESSABLE && steps > 1) {
            max_steps = steps /= 2;
            continue;
        }
        if (!take_page(http, reply, &joined, error))
            return NULL;
        range.from_ns = last_ns + range.step_ns;
        steps = CLAMP(PAGE_SAMPLES / (histories->len + 1), 1, max_steps);
    }
    return g_steal_pointer(&histories);
}

char *prometheus_format_json(const GPtrArray *histories)
{
    GString *text =
        g_string_new("{\"status\":\"success\",\"data\":{\"resultType\":\"matrix\",\"result\":[");

    FOR_EACH (const PrometheusHistory, history, histories) {
        g_autofree char *labels = json_to_string(history->labels, FALSE);
        const char *lead = "";

        g_string_append_printf(text, "%s\n{\"metric\":%s,\"values\":[",
                               history != histories->pdata[0] ? "," : "", labels);
        FOR_EACH_VALUE (const PrometheusSample, sample, history->samples) {
            g_string_append_printf(
                text, isnan(sample->value) ? "%s[%.15g,\"NaN\"]" : "%s[%.15g,\"%.15g\"]", lead,
                sample->time_s, sample->value);
            lead = ",";
        }
        g_string_append(text, "]}");
    }
    return g_string_free(g_string_append(text, "]}}\n"), FALSE);
}

/* NULL after its last. */
static const PrometheusSample *sample_in(const GPtrArray *histories, guint series, guint index)
{
    const GArray *samples = ((const PrometheusHistory *)histories->pdata[series])->samples;

    return index < samples->len ? &g_array_index(samples, PrometheusSample, index) : NULL;
}

static double next_time_s(const GPtrArray *histories, const guint *next)
{
    double time_s = NAN;

    for (guint i = 0; i < histories->len; i++) {
        if (sample_in(histories, i, next[i]) != NULL)
            time_s = fmin(time_s, sample_in(histories, i, next[i])->time_s);
    }
    return time_s;
}

char *prometheus_format_csv(const GPtrArray *histories, const char *heading_of_one)
{
    GString *text = g_string_new("time");
    g_autofree guint *next = g_new0(guint, histories->len);
    double time_s = 0;

    FOR_EACH (const PrometheusHistory, history, histories) {
        g_autoptr(GString) name =
            g_string_new(g_str_equal(history->name, "{}") ? heading_of_one : history->name);

        g_string_replace(name, "\"", "\"\"", 0);
        g_string_append_printf(text, ",\"%s\"", name->str);
    }
    while (!isnan(time_s = next_time_s(histories, next))) {
        g_autofree char *date = timestamp_format(llround(time_s * 1000) * NS_PER_MS);

        g_string_append_printf(text, "\n%s", date);
        for (guint i = 0; i < histories->len; i++) {
            const PrometheusSample *sample = sample_in(histories, i, next[i]);

            g_string_append_c(text, ',');
            if (sample == NULL || sample->time_s != time_s)
                continue;
            if (!isnan(sample->value))
                g_string_append_printf(text, "%.15g", sample->value);
            next[i]++;
        }
    }
    return g_string_free(g_string_append_c(text, '\n'), FALSE);
}
