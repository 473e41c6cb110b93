/* Counts durations in buckets that are at most 1/64 wide, so a percentile is within 0.8%. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* A zeroed one is empty. It takes memory only for the range of buckets that it has seen. */
typedef struct {
    uint64_t *counts;
    uint32_t first; /* the bucket of counts[0] */
    uint32_t width;
    uint64_t total;
    double sum_ns;
} OrcaHistogram;

#define ORCA_HISTOGRAM_BITS 6
#define ORCA_HISTOGRAM_BUCKETS ((64 - ORCA_HISTOGRAM_BITS) << ORCA_HISTOGRAM_BITS)

static inline uint32_t orca_histogram_bucket(int64_t ns)
{
    uint64_t bits = (uint64_t)ns;
    int shift = 63 - ORCA_HISTOGRAM_BITS - __builtin_clzll(bits | 1U << ORCA_HISTOGRAM_BITS);

    return (uint32_t)(((uint64_t)shift << ORCA_HISTOGRAM_BITS) + (bits >> shift));
}

/* Makes room for `bucket`. */
void orca_histogram_widen(OrcaHistogram *histogram, uint32_t bucket);

/* Adds `count` durations of `ns`, which is not negative. */
static inline void orca_histogram_add(OrcaHistogram *histogram, int64_t ns, uint64_t count)
{
    uint32_t bucket = orca_histogram_bucket(ns);

    if (G_UNLIKELY(bucket - histogram->first >= histogram->width))
        orca_histogram_widen(histogram, bucket);
    histogram->counts[bucket - histogram->first] += count;
    histogram->total += count;
    histogram->sum_ns += (double)ns * (double)(int64_t)count;
}

void orca_histogram_merge(OrcaHistogram *into, const OrcaHistogram *from);

/* Both are NaN when it is empty. `share` is 0.99 for the 99th percentile. */
double orca_histogram_mean_s(const OrcaHistogram *histogram);
double orca_histogram_quantile_s(const OrcaHistogram *histogram, double share);

/* Empties it and keeps its memory. */
void orca_histogram_reset(OrcaHistogram *histogram);
void orca_histogram_clear(OrcaHistogram *histogram);
