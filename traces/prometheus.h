/* Parses replies to Prometheus's /api/v1/query_range into series of labelled samples. */
#pragma once

#include "base/json.h"

typedef struct {
    JsonNode *labels;  /* json_text(labels, "__name__") is its metric */
    JsonNode *samples; /* json_length() counts them, and each is a pair */
} PrometheusSeries;

/* What is no finite number, such as "NaN" or "+Inf", is NaN. */
typedef struct {
    double time_s;
    double value;
} PrometheusSample;

typedef struct {
    /* Borrows `series` until it returns. */
    void (*on_series)(const PrometheusSeries *series, void *data);
    void *data;

    gboolean has_result;   /* a reply was found, though perhaps an empty one */
    gboolean has_warnings; /* so samples may be missing; tell the user */
} PrometheusReader;

/* `node` is a reply, a part of one, or an array of those; anything else is passed over. A failed
 * query, an instant query and a malformed sample are errors, which name no file. */
gboolean prometheus_parse(PrometheusReader *reader, JsonNode *node, GError **error);

/* The same for each reply in a file, which may be compressed and must hold one. */
gboolean prometheus_read_file(PrometheusReader *reader, const char *path, GError **error);

PrometheusSample prometheus_sample(const PrometheusSeries *series, guint index);

/* As Prometheus prints it: up{instance="a",job="b"}. Free it with g_free(). */
char *prometheus_series_name(const PrometheusSeries *series);
