/* What one operator did in each stored period of a run, over all of its replicas. */
#pragma once

#include "analysis/store.h"

typedef struct {
    double end_s;
    double span_s;
    uint32_t min_parallelism;
    uint32_t max_parallelism;
    gboolean whole; /* one parallelism throughout, and every replica reported */
    double tuples_in;
    double tuples_out;
    double busy_s;
    double cpu_s;
} Period;

/* Appends to an array of Period, by job and then by time, for every job of the application. */
void activity_load(Store *store, int64_t run_id, const char *application, const char *name,
                   GArray *periods);

/* The rates of input and the parallelisms that the periods cover. */
typedef struct {
    double min_rate_per_s;
    double max_rate_per_s; /* 0 if there was no input */
    uint32_t min_parallelism;
    uint32_t max_parallelism;
} ObservedRange;

ObservedRange activity_range(const GArray *periods);
