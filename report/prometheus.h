/* A run's newest stored metrics, in Prometheus's text format. */
#pragma once

#include "analysis/store.h"

#define PROMETHEUS_MEDIA_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Free it with g_free(). */
char *prometheus_write(Store *store, int64_t run_id, GError **error);
