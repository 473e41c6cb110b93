/* The one client of Prometheus's HTTP API, for traces, twins and live runs. */
#pragma once

#include "connect/http.h"
#include "traces/prometheus.h"

HttpClient *prometheus_connect(const HttpOptions *options, GError **error);

/* An instant query. A reply that may be partial has a problem. */
HttpReply *prometheus_query(HttpClient *http, HttpRequest request, const char *promql);

/* `text` as it must be between double quotes in PromQL. Free it with g_free(). */
char *prometheus_escape(const char *text);

#define PROMETHEUS_MAX_STEPS 10000000

/* Unix times. Steps fall on `from_ns`, and the last is not after `to_ns`. */
typedef struct {
    int64_t from_ns;
    int64_t to_ns;
    int64_t step_ns;
} PrometheusRange;

typedef struct {
    char *name; /* as prometheus_series_name() gives it */
    JsonNode *labels;
    GArray *samples; /* of PrometheusSample, oldest first */
} PrometheusHistory;

/* A range query of any length, in as many pages as the server needs. It gives a PrometheusHistory
 * for each series, and may be empty. */
GPtrArray *prometheus_fetch(HttpClient *http, const char *promql, PrometheusRange range,
                            GError **error);

/* As one reply of query_range, or as a table with a column for each series. For g_free(). */
char *prometheus_format_json(const GPtrArray *histories);
char *prometheus_format_csv(const GPtrArray *histories, const char *heading_of_one);
