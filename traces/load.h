/* The inside of a Trace, and the stages that build one. */
#pragma once

#include "traces/layout.h"
#include "traces/spool.h"
#include "traces/summary.h"

#define MAX_TRACE_STEPS 50000000

/* Serial numbers and the sums of steps must be exact in a double. */
#define MAX_TRACE_TUPLES 9e15

/* Prometheus repeats a sample for at most this long. */
#define LOOKBACK_NS (300 * NS_PER_S)

struct Trace {
    TraceKind kind;
    GArray *steps;   /* of TraceStep: one pass */
    int64_t pass_ns; /* a pass is the trace played once, without looping */
    double pass_total;
    int64_t end_ns; /* after looping; NEVER_NS if endless */
    double peak_per_s;
    int64_t origin_ns; /* time 0, in the file's own time */

    Spool *spool; /* event logs only, as are the next five */
    uint64_t first_row;
    uint64_t row_count;
    double compression;
    double scale;
    GArray *fields; /* of TraceField */
    gboolean has_key;
    char decimal_mark;

    TraceSummary summary;
};

typedef enum {
    VALUES_COUNT,
    VALUES_RATE,
    VALUES_COUNTER,
    VALUES_EVENTS,
} Values;

typedef struct {
    int64_t time_ns;
    double value; /* NaN for a gap */
} Sample;

static inline void steps_add(GArray *steps, int64_t start_ns, int64_t end_ns, double tuples)
{
    TraceStep step = {.start_ns = start_ns, .end_ns = end_ns, .tuples = tuples};

    g_array_append_val(steps, step);
}

static inline double step_rate_per_s(const TraceStep *step)
{
    return step->tuples / ns_to_seconds(step->end_ns - step->start_ns);
}

/* Each of these fills in the trace's kind, and its steps from time 0. */
gboolean load_shape(Trace *trace, TraceContext *context, GError **error);
gboolean load_series(Trace *trace, Layout *layout, Values values, GError **error);
gboolean load_events(Trace *trace, Layout *layout, GError **error);

/* Sorts, merges and fills each array of Sample in `series`, and sums them into the trace's steps,
 * in the file's own time. */
gboolean load_repair(Trace *trace, Layout *layout, GPtrArray *series, Values values,
                     GError **error);

typedef struct {
    uint64_t resets;
    uint64_t jumps;       /* of a sum of counters */
    uint64_t oversampled; /* counters that were read more often than they were scraped */
} CounterRepairs;

/* Adds a counter's increases to `steps`. Its `samples` are sorted and none is NaN. If it
 * `is_exact`, every fall is a restart. */
void counter_add_steps(const GArray *samples, gboolean is_exact, GArray *steps,
                       CounterRepairs *repairs);

/* A query whose step is shorter than the scrape repeats each reading. This says how many steps a
 * scrape takes: 1 if the samples show no repeats, and NaN if they hardly move. */
double counter_steps_per_scrape(const GArray *samples, int64_t step_ns);

/* Keeps one of such readings for each scrape, at about its time. FALSE if there are none. */
gboolean counter_drop_repeats(GArray *samples, int64_t step_ns);
void counter_note_repairs(const CounterRepairs *repairs, TraceContext *context);

/* Keeps what lies between the two times, and moves it to time 0. */
void load_cut(Trace *trace, int64_t from_ns, int64_t to_ns);

/* Smooths, adds noise, compresses, scales and loops, and sums up the steps. */
gboolean load_transform(Trace *trace, TraceContext *context, GError **error);

/* When an event log's tuple `serial` is due, or NEVER_NS; and its row in the spool. */
int64_t load_event_due_ns(const Trace *trace, uint64_t serial, uint64_t *row);
