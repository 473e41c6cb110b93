/* Denning's working set: a stretch of length n holds the sum of min(gap, n) over all gaps, divided
 * by the length of the stream, different keys. The examples are taken as a loop. */
#include "sim/flow/key_gaps.h"

#include <math.h>
#include <orca/operator.h>

#define BANDS_PER_DOUBLING 8

typedef struct {
    uint64_t key;
    double at;
} Visit;

static int compare_visits(gconstpointer first, gconstpointer second)
{
    const Visit *a = first;
    const Visit *b = second;

    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->at > b->at) - (a->at < b->at);
}

static void add_gap(FlowKeyGaps *gaps, double length)
{
    int band =
        (int)CLAMP(log2(length) * BANDS_PER_DOUBLING + FLOW_GAP_BANDS / 4.0, 0, FLOW_GAP_BANDS - 1);

    gaps->counts[band]++;
    gaps->lengths[band] += length;
}

/* Returns the length of the loop, which is closed by a step of the mean length. */
static double list_visits(const GByteArray *tuples, gboolean by_key, gboolean steady,
                          GArray *visits)
{
    int64_t last_ns = ((const OrcaTuple *)(const void *)tuples->data)->due_ns;
    double steps = 0;
    Visit visit = {0};

    for (guint at = 0; at < tuples->len;) {
        const OrcaTuple *tuple = (const OrcaTuple *)(const void *)(tuples->data + at);

        if (tuple->due_ns > last_ns) {
            visit.at = steady ? visit.at + (double)(tuple->due_ns - last_ns) : visits->len;
            last_ns = tuple->due_ns;
            steps++;
        }
        visit.key = by_key ? tuple->key : 0;
        g_array_append_val(visits, visit);
        at += tuple->length;
    }
    return steps > 0 ? visit.at * (steps + 1) / steps : 1;
}

FlowKeyGaps *flow_key_gaps_new(const GByteArray *tuples, gboolean by_key, gboolean steady)
{
    g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(Visit));
    FlowKeyGaps *gaps = g_new0(FlowKeyGaps, 1);
    double loop = list_visits(tuples, by_key, steady, list);
    double originals = 0;

    g_array_sort(list, compare_visits);
    gaps->tuples = list->len;

    const Visit *visits = &g_array_index(list, Visit, 0);
    for (guint i = 0, first = 0; i < list->len; i++) {
        gboolean last = i + 1 == list->len || visits[i + 1].key != visits[i].key;
        double gap = (last ? loop + visits[first].at : visits[i + 1].at) - visits[i].at;

        if (gap > 0) {
            add_gap(gaps, gap * gaps->tuples / loop);
            originals++;
        }
        first = last ? i + 1 : first;
    }
    gaps->copies = gaps->tuples / originals;
    return gaps;
}

static double working_set(const FlowKeyGaps *gaps, double tuples)
{
    double sum = 0;

    for (int band = 0; band < FLOW_GAP_BANDS; band++)
        sum += MIN(gaps->lengths[band], gaps->counts[band] * tuples);
    return sum / gaps->tuples;
}

double flow_key_gaps_distinct(const FlowKeyGaps *gaps, double tuples)
{
    if (tuples <= gaps->tuples)
        return working_set(gaps, tuples);

    double all = working_set(gaps, gaps->tuples);
    return all * pow(tuples / gaps->tuples, log2(all / working_set(gaps, gaps->tuples / 2)));
}
