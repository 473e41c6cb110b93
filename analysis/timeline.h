/* A run's metrics as lines for a chart: one grid of time, coarse enough to send, with the peaks. */
#pragma once

#include "analysis/curve.h"
#include "analysis/run.h"

/* One metric of one operator or replica. Each array has a value for each bin, NaN for none. */
typedef struct {
    const char *site; /* these four are interned */
    const char *job;  /* NULL for a metric that a policy published */
    const char *operator_name;
    const char *name;
    int64_t replica;  /* -1 for all together */
    gboolean counter; /* its values are its growth per second */
    double *mean;

    /* A gauge's highest sample. Where replicas add up, so do the peaks of those that stayed. */
    double *peak;
} Line;

typedef struct {
    Grid grid;
    GPtrArray *lines; /* of Line */
} Timeline;

typedef enum {
    TIMELINE_OPERATORS, /* load, parallelism, backlog, latency, busy time, and their own metrics */
    TIMELINE_REPLICAS,  /* busy time */
} TimelineScope;

/* Bins are whole stored periods, and as narrow as about `max_values` values in all allow. */
Timeline *timeline_load(Store *store, const Run *run, TimelineScope scope, guint max_values);
void timeline_free(Timeline *timeline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Timeline, timeline_free)
