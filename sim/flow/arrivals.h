/* What arrives at a source, as steps of constant rate. A plain value: a copy is a second cursor. */
#pragma once

#include "orca/model/graph.h"
#include "random/stream.h"
#include "traces/arrivals.h"

typedef struct {
    int64_t start_ns;
    int64_t end_ns; /* NEVER_NS for the last step */
    double before;  /* tuples in all earlier steps */
    double tuples;
    double per_s;
    gboolean ended; /* its `count` is used up */

    /* The rest is private. */
    const OrcaFeed *feed;
    const Trace *trace;
    DrawStream stream;
    int64_t origin_ns;
    uint64_t index;
    const Spike *spikes;
    struct {
        uint64_t index;
        int64_t start_ns;
        int64_t end_ns;
        double before;
        double tuples;
    } plain; /* the step as it is without spikes, which cut it into several */
} FlowArrivals;

/* Borrows `feed` and `trace`, which is NULL for a constant rate, and `spikes`, or NULL. */
void flow_arrivals_init(FlowArrivals *arrivals, const OrcaFeed *feed, const Trace *trace,
                        const Spike *spikes, DrawStream stream, int64_t submitted_ns);

/* Moves forward to the step that holds `now_ns`. */
void flow_arrivals_seek(FlowArrivals *arrivals, int64_t now_ns);

/* All that has arrived by `now_ns`, which is within the present step. */
double flow_arrivals_total(const FlowArrivals *arrivals, int64_t now_ns);

/* When the tuple at `position` was due, in seconds. Moves forward, but not past `head`. */
double flow_arrivals_due_s(FlowArrivals *cursor, const FlowArrivals *head, double position);

/* How far the tuples that have really arrived are ahead of the step's even rate. Like a Brownian
 * bridge, it is zero at either end of a step. A zeroed one is ready for use. */
typedef struct {
    int64_t seen_ns;
    double seen;
} FlowScatter;

/* Times may not go back. */
double flow_arrivals_scatter(const FlowArrivals *arrivals, FlowScatter *scatter, int64_t now_ns);

/* Mean 0 and variance 1, from one draw: the sum of four uniforms, so within 3.5 of zero. */
static inline double flow_draw_normal(DrawStream *stream)
{
    const uint64_t halves = UINT64_C(0x0000ffff0000ffff);
    const double mean = 2 * 65535.0;
    const double deviation = 37837.227;
    uint64_t bits = draw_u64(stream);
    uint64_t pairs = (bits & halves) + (bits >> 16 & halves);

    return ((double)(uint32_t)(pairs + (pairs >> 32)) - mean) * (1 / deviation);
}
