/* How two runs differ at their sites' borders: in what the CIPs decided, and in what crossed. */
#pragma once

#include "analysis/store.h"

/* Of one kind of traffic, in one direction. Index 0 is the run, and 1 its references' mean. */
typedef struct {
    char *from;
    char *to;
    char *kind;
    double bytes[2];
} Crossing;

/* Decisions are compared as sets, without their times, with those of the first reference. */
typedef struct {
    guint decision_counts[2];
    guint same_count;

    /* The earliest that only one side made. */
    char *first_difference; /* in words; NULL if the sets are equal */
    int64_t first_run_id;
    double first_time_s;

    GArray *traffic; /* of Crossing */
} Crossings;

Crossings *crossings_compare(Store *store, int64_t run_id, const int64_t *reference_ids,
                             size_t count);
void crossings_free(Crossings *crossings);
