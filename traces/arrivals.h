/* A cursor over the tuples of one partition of a source.
 *
 * It is a plain value that owns nothing: clone it by assignment, and never free it. Tuple
 * `offset` of partition i of n is tuple offset * n + i of the source, its serial number.
 *
 * Even arrivals at a constant rate are due at serial / rate, so the first is at time 0, and a
 * period [0, T) holds rate * T of them. */
#pragma once

#include "random/sampler.h"
#include "traces/trace.h"

/* While it lasts, each arrival brings `factor` - 1 more with it, spread over the time since the one
 * before. A list of them is in order, and ends with one that starts at NEVER_NS. */
typedef struct {
    int64_t start_ns;
    int64_t end_ns;
    double factor;
} Spike;

typedef struct {
    const Trace *trace; /* borrowed for the cursor's life; NULL for a constant rate */
    double rate_per_s;  /* of the whole source; may be 0 */
    gboolean even;      /* otherwise Poisson; event logs keep their own times */
    gboolean has_count;
    uint64_t count; /* of the whole source */
    Keys keys;      /* an event log's `key` column comes first */
    uint64_t seed;
    const char *name;    /* of the source, the same under every policy; not kept */
    const Spike *spikes; /* borrowed for the cursor's life; or NULL */
} ArrivalPlan;

typedef enum {
    ARRIVALS_POISSON,
    ARRIVALS_EVEN,
    ARRIVALS_EXACT_STEPS,
    ARRIVALS_POISSON_STEPS,
    ARRIVALS_EVENTS,
    ARRIVALS_SPIKED, /* one of the others, with more in between */
} ArrivalsMode;

/* The position of a spiked cursor among the arrivals that would come without spikes. */
typedef struct {
    const Spike *spikes;
    const Spike *spike; /* the first that has not ended */
    ArrivalsMode mode;
    uint64_t offset;
    int64_t due_ns;
    uint64_t extras; /* still to come before that one, */
    int64_t last_ns; /* the last of them at this time, */
    double gap_ns;   /* and this far apart */
    double carry;
} SpikedArrivals;

typedef struct {
    int64_t due_ns;  /* of the tuple at `offset`, from the job's submission; NEVER_NS if none */
    uint64_t offset; /* how many tuples of this partition come before it */

    /* The rest is private. */
    ArrivalsMode mode;
    uint32_t partition;
    uint32_t partitions;
    gboolean even;
    uint64_t end_offset;
    double gap_ns;     /* Poisson: the partition's mean; even: the source's */
    double residue_ns; /* what rounding `due_ns` left over */
    DrawStream stream;
    DrawStream first_stream;
    DrawStream key_stream;
    KeySampler keys;
    const Trace *trace;
    uint64_t next_step;
    TraceStep step;
    uint64_t step_first_serial;
    uint64_t step_end_serial;
    double step_left; /* the share of the step after `due_ns` */
    uint64_t row;
    SpikedArrivals plain;
} Arrivals;

/* Puts the cursor on the first tuple of `partition`, counted from 0. */
void arrivals_init(Arrivals *arrivals, const ArrivalPlan *plan, uint32_t partition,
                   uint32_t partitions);

/* Moves to `offset`, or to the end if that comes first. Poisson arrivals at a rate are drawn
 * again on the way (from the start, when going back); the other kinds jump. */
void arrivals_seek(Arrivals *arrivals, uint64_t offset);

/* Private to arrivals_advance(). */
void arrivals_find_due(Arrivals *arrivals);

static inline uint64_t arrivals_serial(const Arrivals *arrivals)
{
    return arrivals->offset * arrivals->partitions + arrivals->partition;
}

/* Whether the plan's `count` is used up, which calls for a final punctuation. A trace that ends,
 * or a rate of 0, only makes `due_ns` NEVER_NS. */
static inline gboolean arrivals_finished(const Arrivals *arrivals)
{
    return arrivals->offset >= arrivals->end_offset;
}

/* Moves to the next tuple. `due_ns` must not be NEVER_NS. */
static inline void arrivals_advance(Arrivals *arrivals)
{
    const double far_ns = (double)NEVER_NS;

    arrivals->offset++;
    if (G_UNLIKELY(arrivals_finished(arrivals))) {
        arrivals->due_ns = NEVER_NS;
    } else if (arrivals->mode == ARRIVALS_POISSON) {
        double gap_ns =
            arrivals->residue_ns + arrivals->gap_ns * draw_exponential(&arrivals->stream);
        int64_t whole_ns = (int64_t)MIN(gap_ns, far_ns);

        arrivals->residue_ns = gap_ns - (double)whole_ns;
        arrivals->due_ns = MIN(arrivals->due_ns + whole_ns, NEVER_NS);
    } else if (arrivals->mode == ARRIVALS_EVEN) {
        double due_ns = (double)(int64_t)arrivals_serial(arrivals) * arrivals->gap_ns + 0.5;

        arrivals->due_ns = due_ns < far_ns ? (int64_t)due_ns : NEVER_NS;
    } else {
        arrivals_find_due(arrivals);
    }
}

/* Private to arrivals_key(). */
uint64_t arrivals_find_key(const Arrivals *arrivals);

/* The key of the tuple at `offset`. A cursor that never asks pays nothing for keys. */
static inline uint64_t arrivals_key(const Arrivals *arrivals)
{
    if (arrivals->keys.keys.kind == KEYS_SERIAL && arrivals->plain.mode != ARRIVALS_EVENTS)
        return arrivals_serial(arrivals);
    return arrivals_find_key(arrivals);
}

/* The event log's row behind the tuple at `offset`; FALSE for any other kind of source. */
gboolean arrivals_row(const Arrivals *arrivals, TraceRow *row);
