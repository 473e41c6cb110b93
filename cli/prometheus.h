/* The options of commands that read a range of time from Prometheus. */
#pragma once

#include "cli/command.h"
#include "connect/prometheus.h"

/* --token-file, --ca and --cert. */
#define PROMETHEUS_OPTIONS                                                                         \
    TEXT_OPTION("token-file", &prometheus_access.token_file,                                       \
                "Send Prometheus the bearer token in this file", "FILE"),                          \
        TEXT_OPTION("ca", &prometheus_access.ca_file, "Trust these certificates for it, in PEM",   \
                    "FILE"),                                                                       \
        TEXT_OPTION("cert", &prometheus_access.cert_file,                                          \
                    "Show it this certificate and key, in PEM", "FILE")

typedef struct {
    char *token_file;
    char *ca_file;
    char *cert_file;
} PrometheusAccess;

extern PrometheusAccess prometheus_access;

HttpClient *command_connect_prometheus(const char *url, GError **error);

/* As typed. Any may be NULL. */
typedef struct {
    const char *from;
    const char *to;
    const char *step;
    const char *timezone;
} RangeSettings;

/* `range` has the default step. */
gboolean command_parse_range(RangeSettings typed, PrometheusRange *range, GError **error);
