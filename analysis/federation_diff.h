/* How two runs of a federation differ: in what the CIPs decided, and in wide-area traffic. */
#pragma once

#include "analysis/store.h"

/* Of one kind of traffic, in one direction. Index 0 is the run, and 1 its references' mean. */
typedef struct {
    const char *from; /* these three are interned */
    const char *to;
    const char *kind;
    double bytes[2];
} TrafficDiff;

/* Decisions are compared as sets, without their times, with those of the first reference. */
typedef struct {
    guint decision_counts[2];
    guint same_count;

    /* The earliest that only one side made. */
    char *first_difference; /* in words; NULL if the sets are equal */
    int64_t first_run_id;
    double first_time_s;

    GArray *traffic; /* of TrafficDiff */
} FederationDiff;

FederationDiff *federation_diff_new(Store *store, int64_t run_id, const int64_t *reference_ids,
                                    size_t count);
void federation_diff_free(FederationDiff *federation);
