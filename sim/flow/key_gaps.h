/* How many different keys a stretch of a stream holds, measured on example tuples. */
#pragma once

#include <glib.h>

#define FLOW_GAP_BANDS 256

/* The gaps between one tuple and the next with the same key, in bands of similar length. Lengths
 * are in tuples. */
typedef struct {
    double tuples;
    double copies; /* tuples with the same key and due time, on average */
    double counts[FLOW_GAP_BANDS];
    double lengths[FLOW_GAP_BANDS];
} FlowKeyGaps;

/* `tuples` are back to back, in the order of their due times. Without `by_key`, all count as one
 * key. Without `steady`, their rate changes, and so only their order is used. */
FlowKeyGaps *flow_key_gaps_new(const GByteArray *tuples, gboolean by_key, gboolean steady);

/* Among so many tuples in a row. Beyond the examples it is extrapolated, as a power law. */
double flow_key_gaps_distinct(const FlowKeyGaps *gaps, double tuples);
