/* Fetches a consumer's history, as kafka_exporter, kube-state-metrics and cAdvisor name it. */
#include <math.h>

#include "base/each.h"
#include "base/error.h"
#include "base/quantity.h"
#include "base/suggest.h"
#include "connect/consumer_group.h"
#include "connect/kubernetes/api.h"
#include "experiment/twin/consumer.h"

#define SHARE_STEPS 50

/* Two exporters may have the same partition. Both metrics are -1 until its first commit. */
#define LAGS "clamp_min(max by (topic, partition) (" CONSUMER_LAG "{$group}), 0)"
#define OFFSETS "max by (topic, partition) (" CONSUMER_OFFSET "{$group} >= 0)"
#define PODS "namespace=\"$namespace\",pod=~\"$pods\""

static const char *const names[SERIES_COUNT + 1] = {"lag",       "committed",  "replicas",
                                                    "ready",     "cpu",        "request",
                                                    "least_lag", "partitions", "scraped"};

static const struct {
    const char *query;
    const char *of_stateful_set; /* NULL if it is the same */
} defaults[SERIES_COUNT] = {
    [SERIES_LAG] = {"sum(" LAGS ")", NULL},
    [SERIES_COMMITTED] = {"sum(" OFFSETS ")", NULL},
    [SERIES_REPLICAS] =
        {"max(kube_deployment_spec_replicas{namespace=\"$namespace\",deployment=\"$name\"})",
         "max(kube_statefulset_replicas{namespace=\"$namespace\",statefulset=\"$name\"})"},
    [SERIES_READY] = {"max(kube_deployment_status_replicas_available{namespace=\"$namespace\","
                      "deployment=\"$name\"})",
                      "max(kube_statefulset_status_replicas_ready{namespace=\"$namespace\","
                      "statefulset=\"$name\"})"},
    [SERIES_CPU] = {"sum(max by (pod, container) (rate(container_cpu_usage_seconds_total{" PODS
                    ",container!=\"\",container!=\"POD\"}[2m])))",
                    NULL},
    [SERIES_REQUEST] =
        {"avg(sum by (pod) (max by (pod, container) (kube_pod_container_resource_requests{" PODS
         ",resource=\"cpu\"})))",
         NULL},
    [SERIES_LEAST_LAG] = {"min(" LAGS ")", NULL},
    [SERIES_PARTITIONS] = {"count(" OFFSETS ")", NULL},
    [SERIES_SCRAPED] = {"max(timestamp(" CONSUMER_LAG "{$group}))", NULL},
};

typedef struct {
    HttpClient *http;
    const ConsumerQuestion *question;
    const char *name;
    const char *namespace;
    gboolean is_stateful_set;
    char *group; /* as matchers */
    const char *queries[SERIES_COUNT];
} Fetch;

void consumer_history_free(ConsumerHistory *history)
{
    for (Series series = 0; series < SERIES_COUNT; series++)
        g_free(history->series[series]);
    g_free(history->name);
    g_free(history);
}

static const char *group_in(const YamlNode *autoscaler, const char *otherwise)
{
    const YamlNode *triggers = yaml_tree_member(yaml_tree_member(autoscaler, "spec"), "triggers");

    for (guint i = 0; triggers != NULL && i < triggers->children->len; i++) {
        const char *group = yaml_tree_text(triggers->children->pdata[i], "metadata.consumerGroup");

        if (*group != '\0')
            return group;
    }
    return otherwise;
}

static gboolean name_workload(Fetch *fetch, GError **error)
{
    const ConsumerQuestion *question = fetch->question;
    const YamlNode *object = question->manifest->object;
    const char *namespace = yaml_tree_text(object, "metadata.namespace");

    fetch->name = yaml_tree_text(object, "spec.scaleTargetRef.name");
    fetch->namespace = question->namespace != NULL ? question->namespace : namespace;
    fetch->is_stateful_set =
        g_str_equal(yaml_tree_text(object, "spec.scaleTargetRef.kind"), "StatefulSet");
    if (!kube_is_name(fetch->name))
        return spyhop_bad_input(error,
                                "%s:%ld: it has no spec.scaleTargetRef.name; add the workload's",
                                question->manifest->path, object->line);
    if (!kube_is_name(fetch->namespace))
        return spyhop_bad_input(
            error, "%s:%ld: it names no namespace; give the workload's with --namespace",
            question->manifest->path, object->line);

    ConsumerGroup *group =
        consumer_group_new(question->group ? question->group : group_in(object, fetch->name));
    g_autofree char *escaped = prometheus_escape(group->name);
    fetch->group = g_strdup_printf("consumergroup=\"%s\"%s", escaped, group->matchers);
    consumer_group_free(group);
    return TRUE;
}

/* What the exporter says of partitions and scrapes does not hold for another source of the lag. */
static gboolean choose_queries(Fetch *fetch, GError **error)
{
    const char *given[SERIES_COUNT] = {0};

    for (const char *const *text = fetch->question->queries; text != NULL && *text != NULL;
         text++) {
        g_autofree char *name = g_strndup(*text, strcspn(*text, "="));
        Series series = 0;

        if (!suggest_check("--query: a twin has no series", name, names, error))
            return FALSE;
        while (!g_str_equal(names[series], name))
            series++;
        given[series] = *text + MIN(strlen(name) + 1, strlen(*text));
    }
    for (Series series = 0; series < SERIES_COUNT; series++) {
        const char *own = fetch->is_stateful_set ? defaults[series].of_stateful_set : NULL;
        gboolean is_off =
            series >= SERIES_LEAST_LAG && (given[SERIES_LAG] || given[SERIES_COMMITTED]);

        fetch->queries[series] = given[series] ? given[series]
                                 : is_off      ? NULL
                                 : own         ? own
                                               : defaults[series].query;
    }
    return TRUE;
}

/* The names of a Deployment's pods have a hash and five characters, of an alphabet without vowels.
 */
static char *expand(const Fetch *fetch, const char *query)
{
    GString *text = g_string_new(query);
    g_autofree char *pods = g_strconcat(
        fetch->name, fetch->is_stateful_set ? "-[0-9]+" : "-[b-df-hj-np-tv-z0-9]+-[a-z0-9]{5}",
        NULL);

    g_string_replace(text, "$namespace", fetch->namespace, 0);
    g_string_replace(text, "$name", fetch->name, 0);
    g_string_replace(text, "$pods", pods, 0);
    g_string_replace(text, "$group", fetch->group, 0);
    return g_string_free(text, FALSE);
}

static GPtrArray *run_query(const Fetch *fetch, const char *query, PrometheusRange range,
                            GError **error)
{
    g_autofree char *promql = expand(fetch, query);

    return prometheus_fetch(fetch->http, promql, range, error);
}

/* Several series add up. */
static gboolean fetch_series(const Fetch *fetch, ConsumerHistory *history, Series series,
                             GError **error)
{
    double *values = history->series[series] = g_new(double, history->count);
    int64_t from_ns = llround(history->from_s * 1000) * NS_PER_MS;
    int64_t step_ns = fetch->question->range.step_ns;

    for (guint i = 0; i < history->count; i++)
        values[i] = NAN;
    if (fetch->queries[series] == NULL)
        return TRUE;

    g_autoptr(GPtrArray) replies = run_query(
        fetch, fetch->queries[series],
        (PrometheusRange){from_ns, from_ns + (history->count - 1) * step_ns, step_ns}, error);
    for (guint k = 0; replies != NULL && k < replies->len; k++) {
        FOR_EACH_VALUE (const PrometheusSample, sample,
                        ((PrometheusHistory *)replies->pdata[k])->samples) {
            double step = round((sample->time_s - history->from_s) / history->step_s);

            if (step >= 0 && step < history->count && sample->value >= 0)
                values[(guint)step] = fmax(values[(guint)step], 0) + sample->value;
        }
    }
    return replies != NULL;
}

static gboolean refuse_empty(const Fetch *fetch, Series series, GError **error)
{
    g_autofree char *promql = expand(fetch, fetch->queries[series]);

    return spyhop_bad_input(
        error, "%s: %s gives too few samples in that time; check %s, or give --query %s=PROMQL",
        http_url(fetch->http), promql, series == SERIES_REPLICAS ? "--namespace" : "--group",
        names[series]);
}

/* Fetches the lag, and narrows the history to the steps from its first sample to its last. */
static gboolean find_extent(const Fetch *fetch, ConsumerHistory *history, GError **error)
{
    guint first = 0;

    if (!fetch_series(fetch, history, SERIES_LAG, error))
        return FALSE;

    double *lag = history->series[SERIES_LAG];
    while (history->count > 0 && isnan(lag[history->count - 1]))
        history->count--;
    while (first < history->count && isnan(lag[first]))
        first++;
    history->count -= first;
    history->from_s += first * history->step_s;
    memmove(lag, lag + first, history->count * sizeof *lag);
    return history->count > 2 || refuse_empty(fetch, SERIES_LAG, error);
}

static gboolean fetch_shares(const Fetch *fetch, ConsumerHistory *history, GError **error)
{
    int64_t from_ns = llround(history->from_s) * NS_PER_S;
    int64_t length_ns = (history->count - 1) * fetch->question->range.step_ns;
    PrometheusRange range = {from_ns, from_ns + length_ns,
                             MAX(length_ns / SHARE_STEPS / NS_PER_S, 1) * NS_PER_S};
    g_autoptr(GPtrArray) ends =
        run_query(fetch, "(" OFFSETS " + " LAGS ") or " LAGS " * 0", range, error);
    double total = 0;
    double most = 0;

    for (guint k = 0; ends != NULL && k < ends->len; k++) {
        const GArray *samples = ((const PrometheusHistory *)ends->pdata[k])->samples;
        double growth = 0;

        for (guint i = 1; i < samples->len; i++) {
            const PrometheusSample *sample = &g_array_index(samples, PrometheusSample, i);

            growth += sample[-1].value > 0 ? fmax(0, sample->value - sample[-1].value) : 0;
        }
        total += growth;
        most = fmax(most, growth);
    }
    history->partitions = ends != NULL ? ends->len : 0;
    history->hottest = most / total;
    return ends != NULL;
}

static gboolean fetch_all(Fetch *fetch, ConsumerHistory *history, GError **error)
{
    if (!name_workload(fetch, error) || !choose_queries(fetch, error) ||
        !find_extent(fetch, history, error))
        return FALSE;
    history->name = g_strdup(fetch->name);
    for (Series series = SERIES_LAG + 1; series < SERIES_COUNT; series++) {
        guint known = 0;

        if (!fetch_series(fetch, history, series, error))
            return FALSE;
        for (guint i = 0; i < history->count; i++)
            known += isnan(history->series[series][i]) ? 0U : 1U;
        if (series <= SERIES_REPLICAS && 2 * known < history->count)
            return refuse_empty(fetch, series, error);
    }
    for (guint i = 0; i < history->count; i++)
        history->partitions = (uint32_t)fmin(
            fmax(history->partitions, history->series[SERIES_PARTITIONS][i]), G_MAXUINT16);
    return fetch->queries[SERIES_SCRAPED] == NULL || fetch_shares(fetch, history, error);
}

ConsumerHistory *consumer_history_fetch(HttpClient *prometheus, const ConsumerQuestion *question,
                                        GError **error)
{
    const PrometheusRange *range = &question->range;
    g_autoptr(ConsumerHistory) history = g_new(ConsumerHistory, 1);
    Fetch fetch = {prometheus, .question = question};
    int64_t steps = (range->to_ns - range->from_ns) / range->step_ns + 1;

    *history = (ConsumerHistory){NULL, ns_to_seconds(range->from_ns), ns_to_seconds(range->step_ns),
                                 (guint)MIN(steps, PROMETHEUS_MAX_STEPS + 2), .hottest = NAN};

    gboolean is_whole = fetch_all(&fetch, history, error);
    g_free(fetch.group);
    return is_whole ? g_steal_pointer(&history) : NULL;
}

TwinFigures consumer_history_figures(const ConsumerHistory *history)
{
    double replicas = 0;
    double peak_lag = 0;
    guint known = 0;

    for (guint i = 0; i < history->count; i++) {
        peak_lag = fmax(peak_lag, history->series[SERIES_LAG][i]);
        if (i + 1 < history->count && !isnan(history->series[SERIES_REPLICAS][i])) {
            replicas += history->series[SERIES_REPLICAS][i];
            known++;
        }
    }
    return (TwinFigures){replicas / known * (history->count - 1) * history->step_s, peak_lag};
}
