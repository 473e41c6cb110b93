/* Grows, merges and reads histograms. */
#include "orca/pe/histogram.h"

#include <math.h>
#include <string.h>

#include "base/quantity.h"

#define OCTAVE (1U << ORCA_HISTOGRAM_BITS) /* the buckets in which a duration doubles */

void orca_histogram_widen(OrcaHistogram *histogram, uint32_t bucket)
{
    uint32_t first = bucket / OCTAVE * OCTAVE;
    uint32_t end = first + OCTAVE;

    if (histogram->width > 0) {
        first = MIN(first, histogram->first);
        end = MAX(end, histogram->first + histogram->width);
    }

    uint64_t *counts = g_new0(uint64_t, end - first);
    if (histogram->width > 0)
        memcpy(counts + (histogram->first - first), histogram->counts,
               histogram->width * sizeof *counts);
    g_free(histogram->counts);
    histogram->counts = counts;
    histogram->first = first;
    histogram->width = end - first;
}

void orca_histogram_merge(OrcaHistogram *into, const OrcaHistogram *from)
{
    for (uint32_t i = 0; i < from->width; i++) {
        uint32_t bucket = from->first + i;

        if (bucket - into->first >= into->width)
            orca_histogram_widen(into, bucket);
        into->counts[bucket - into->first] += from->counts[i];
    }
    into->total += from->total;
    into->sum_ns += from->sum_ns;
}

double orca_histogram_mean_s(const OrcaHistogram *histogram)
{
    if (histogram->total == 0)
        return NAN;
    return histogram->sum_ns / (double)histogram->total / (double)NS_PER_S;
}

static double middle_ns(uint32_t bucket)
{
    int shift = (int)(MAX(1, bucket / OCTAVE) - 1);
    double low_ns = ldexp(bucket - (uint32_t)shift * OCTAVE, shift);

    return low_ns + (ldexp(1, shift) - 1) / 2;
}

/* By nearest rank. */
double orca_histogram_quantile_s(const OrcaHistogram *histogram, double share)
{
    double rank = MAX(1, ceil(share * (double)histogram->total));
    uint64_t seen = 0;

    for (uint32_t i = 0; histogram->total > 0 && i < histogram->width; i++) {
        seen += histogram->counts[i];
        if ((double)seen >= rank)
            return middle_ns(histogram->first + i) / (double)NS_PER_S;
    }
    return NAN;
}

void orca_histogram_reset(OrcaHistogram *histogram)
{
    if (histogram->total > 0)
        memset(histogram->counts, 0, histogram->width * sizeof *histogram->counts);
    histogram->total = 0;
    histogram->sum_ns = 0;
}

void orca_histogram_clear(OrcaHistogram *histogram)
{
    g_free(histogram->counts);
    *histogram = (OrcaHistogram){0};
}
