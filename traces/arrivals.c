/* Finds when each tuple of a partition is due. */
#include "traces/arrivals.h"

#include "base/format.h"
#include "traces/load.h"

#include <math.h>

/* How many of the first `serial` tuples of the source belong to the partition. */
static uint64_t own_before(const Arrivals *arrivals, uint64_t serial)
{
    return serial / arrivals->partitions + (serial % arrivals->partitions > arrivals->partition);
}

static int64_t time_within(const TraceStep *step, double share)
{
    int64_t length_ns = step->end_ns - step->start_ns;

    return step->start_ns + MIN((int64_t)(share * (double)length_ns), length_ns - 1);
}

static gboolean enter_next_step(Arrivals *arrivals)
{
    const Trace *trace = arrivals->trace;

    arrivals->step_left = 1;
    return trace->pass_total > 0 && trace_step(trace, arrivals->next_step++, &arrivals->step);
}

/* Each step has a stream of its own, so that a seek can pass over it without drawing. */
static gboolean enter_step_of(Arrivals *arrivals, uint64_t serial)
{
    while (serial >= arrivals->step_end_serial) {
        TraceStep following;

        if (!enter_next_step(arrivals))
            return FALSE;

        double through = trace_step(arrivals->trace, arrivals->next_step, &following)
                             ? following.tuples_before
                             : trace_total(arrivals->trace);
        arrivals->step_first_serial = arrivals->step_end_serial;
        arrivals->step_end_serial = MAX(arrivals->step_end_serial, (uint64_t)(through + 0.5));
        arrivals->stream = draw_fork(arrivals->first_stream, arrivals->next_step);
    }
    return TRUE;
}

/* exp(-x) by its series: the library's differs in the last bit between processors, and here such
 * differences would add up. */
static double exp_of_minus(double x)
{
    int halvings = 0;

    for (; x > 0x1p-7; halvings++)
        x /= 2;

    double result = 1 - x * (1 - x * (1.0 / 2 - x * (1.0 / 6 - x * (1.0 / 24 - x * (1.0 / 120)))));
    for (; halvings > 0; halvings--)
        result *= result;
    return result;
}

static int64_t next_in_exact_steps(Arrivals *arrivals)
{
    uint64_t serial = arrivals_serial(arrivals);
    const TraceStep *step = &arrivals->step;

    if (!enter_step_of(arrivals, serial))
        return NEVER_NS;

    if (arrivals->even && arrivals->trace->kind == TRACE_RATES) {
        double share = ((double)serial + 0.5 - step->tuples_before) / step->tuples;

        return time_within(step, share > 0 ? MIN(share, 1) : 0);
    }
    if (arrivals->even) {
        double count = (double)(arrivals->step_end_serial - arrivals->step_first_serial);
        double gap_ns = (double)(step->end_ns - step->start_ns) / count;
        int64_t after_ns = (int64_t)((double)(serial - arrivals->step_first_serial) * gap_ns + 0.5);

        return MIN(step->start_ns + after_ns, step->end_ns - 1);
    }

    /* Poisson arrivals of a known number are uniform draws in order: this is the smallest of those
     * that remain. */
    uint64_t remaining = own_before(arrivals, arrivals->step_end_serial) - arrivals->offset;
    double exponent = draw_exponential(&arrivals->stream) / (double)remaining;

    arrivals->step_left *= exp_of_minus(exponent);
    return time_within(step, 1 - arrivals->step_left);
}

static int64_t next_in_poisson_steps(Arrivals *arrivals)
{
    double wait_tuples = draw_exponential(&arrivals->stream) * arrivals->partitions;
    const TraceStep *step = &arrivals->step;

    while (wait_tuples >= step->tuples * arrivals->step_left) {
        wait_tuples -= step->tuples * arrivals->step_left;
        if (!enter_next_step(arrivals))
            return NEVER_NS;
    }
    arrivals->step_left -= wait_tuples / step->tuples;
    return time_within(step, 1 - arrivals->step_left);
}

static int64_t next_event(Arrivals *arrivals)
{
    uint64_t previous_row = arrivals->row;
    int64_t due_ns = load_event_due_ns(arrivals->trace, arrivals_serial(arrivals), &arrivals->row);

    spool_moved(arrivals->trace->spool, previous_row, arrivals->row);
    return due_ns;
}

/* Moves the cursor that there would have been without spikes. Its offset wraps as in land_on(). */
static void advance_plain(Arrivals *arrivals)
{
    SpikedArrivals *plain = &arrivals->plain;
    uint64_t offset = arrivals->offset;

    arrivals->mode = plain->mode;
    arrivals->offset = plain->offset;
    arrivals->due_ns = plain->due_ns;
    arrivals_advance(arrivals);
    plain->offset = arrivals->offset;
    plain->due_ns = arrivals->due_ns;
    arrivals->mode = ARRIVALS_SPIKED;
    arrivals->offset = offset;
}

/* The gap from `from_ns` to the plain arrival earns extras for the part of it that spikes cover. */
static void plan_extras(SpikedArrivals *plain, int64_t from_ns)
{
    int64_t to_ns = plain->due_ns;
    int64_t first_ns = NEVER_NS;

    while (plain->spike->end_ns <= from_ns)
        plain->spike++;
    for (const Spike *spike = plain->spike; spike->start_ns <= to_ns; spike++) {
        int64_t start_ns = MAX(spike->start_ns, from_ns);

        first_ns = MIN(first_ns, start_ns);
        plain->last_ns = MIN(spike->end_ns, to_ns);
        plain->carry +=
            (spike->factor - 1) *
            (to_ns > from_ns ? (double)(plain->last_ns - start_ns) / (double)(to_ns - from_ns) : 1);
    }
    if (plain->carry < 1)
        return;
    plain->extras = (uint64_t)plain->carry;
    plain->carry -= (double)plain->extras;
    plain->gap_ns = (double)(plain->last_ns - first_ns) / (double)(plain->extras + 1);
}

static int64_t next_spiked(Arrivals *arrivals)
{
    SpikedArrivals *plain = &arrivals->plain;

    if (plain->extras > 0) {
        plain->extras--;
    } else {
        int64_t from_ns = plain->due_ns;

        advance_plain(arrivals);
        if (plain->due_ns < NEVER_NS && plain->offset > 0)
            plan_extras(plain, from_ns);
    }
    if (plain->extras == 0)
        return plain->due_ns;
    return plain->last_ns - (int64_t)((double)plain->extras * plain->gap_ns);
}

void arrivals_find_due(Arrivals *arrivals)
{
    if (arrivals->mode == ARRIVALS_SPIKED)
        arrivals->due_ns = next_spiked(arrivals);
    else if (arrivals->mode == ARRIVALS_EXACT_STEPS)
        arrivals->due_ns = next_in_exact_steps(arrivals);
    else if (arrivals->mode == ARRIVALS_POISSON_STEPS)
        arrivals->due_ns = next_in_poisson_steps(arrivals);
    else
        arrivals->due_ns = next_event(arrivals);
}

/* Advances onto `offset` as if from the tuple before it; for 0 the subtraction wraps, and so does
 * the increment. */
static void land_on(Arrivals *arrivals, uint64_t offset)
{
    arrivals->offset = offset - 1;
    arrivals_advance(arrivals);
}

static void restart(Arrivals *arrivals)
{
    arrivals->offset = 0;
    arrivals->due_ns = 0;
    arrivals->residue_ns = 0;
    arrivals->stream = arrivals->first_stream;
    arrivals->next_step = 0;
    arrivals->step = (TraceStep){0};
    arrivals->step_end_serial = 0;
    arrivals->plain = (SpikedArrivals){arrivals->plain.spikes, arrivals->plain.spikes,
                                       arrivals->plain.mode, .offset = UINT64_MAX};
    if (isinf(arrivals->gap_ns))
        arrivals->due_ns = NEVER_NS;
    else
        land_on(arrivals, 0);
}

static ArrivalsMode mode_of(const ArrivalPlan *plan)
{
    if (plan->trace == NULL)
        return plan->even ? ARRIVALS_EVEN : ARRIVALS_POISSON;
    if (plan->trace->kind == TRACE_EVENTS)
        return ARRIVALS_EVENTS;
    return plan->even || plan->trace->kind == TRACE_COUNTS ? ARRIVALS_EXACT_STEPS
                                                           : ARRIVALS_POISSON_STEPS;
}

void arrivals_init(Arrivals *arrivals, const ArrivalPlan *plan, uint32_t partition,
                   uint32_t partitions)
{
    const char *name = or_empty(plan->name);

    ORCA_CHECK(partition < partitions);
    *arrivals = (Arrivals){
        .mode = plan->spikes != NULL ? ARRIVALS_SPIKED : mode_of(plan),
        .plain = {plan->spikes, .mode = mode_of(plan)},
        .partition = partition,
        .partitions = partitions,
        .even = plan->even,
        .first_stream = draw_fork(draw_stream(plan->seed, name, "arrivals"), partition),
        .key_stream = draw_stream(plan->seed, name, "keys"),
        .keys = key_sampler_of(&plan->keys),
        .trace = plan->trace,
    };
    arrivals->end_offset = plan->has_count ? own_before(arrivals, plan->count) : UINT64_MAX;
    if (plan->trace == NULL && plan->rate_per_s > 0)
        arrivals->gap_ns = (plan->even ? 1e9 : 1e9 * partitions) / plan->rate_per_s;
    else if (plan->trace == NULL)
        arrivals->gap_ns = INFINITY;
    restart(arrivals);
}

/* Jumps to `offset` if a tuple is there, else to the first offset that has none. */
static void jump(Arrivals *arrivals, uint64_t offset)
{
    uint64_t low = arrivals->offset;
    uint64_t high = offset;

    land_on(arrivals, high);
    if (arrivals->due_ns != NEVER_NS)
        return;
    while (low + 1 < high) {
        uint64_t middle = low + (high - low) / 2;

        land_on(arrivals, middle);
        if (arrivals->due_ns == NEVER_NS)
            high = middle;
        else
            low = middle;
    }
    land_on(arrivals, high);
}

void arrivals_seek(Arrivals *arrivals, uint64_t offset)
{
    offset = MIN(offset, arrivals->end_offset);
    offset = MIN(offset, (uint64_t)INT64_MAX / arrivals->partitions - 1);
    if (offset < arrivals->offset)
        restart(arrivals);

    while (arrivals->offset < offset && arrivals->due_ns != NEVER_NS) {
        uint64_t step_end = own_before(arrivals, arrivals->step_end_serial);

        if (arrivals->mode == ARRIVALS_EVEN || arrivals->mode == ARRIVALS_EVENTS)
            jump(arrivals, offset);
        else if (arrivals->mode == ARRIVALS_EXACT_STEPS && (arrivals->even || step_end <= offset))
            land_on(arrivals, MIN(step_end, offset));
        else
            arrivals_advance(arrivals);
    }
}

gboolean arrivals_row(const Arrivals *arrivals, TraceRow *row)
{
    if (arrivals->plain.mode != ARRIVALS_EVENTS || arrivals->due_ns == NEVER_NS)
        return FALSE;
    spool_row(arrivals->trace->spool, arrivals->row, row);
    row->has_key = arrivals->trace->has_key;
    return TRUE;
}

uint64_t arrivals_find_key(const Arrivals *arrivals)
{
    uint64_t serial = arrivals_serial(arrivals);
    DrawStream stream = draw_fork(arrivals->key_stream, serial);
    TraceRow row;

    if (arrivals_row(arrivals, &row) && row.has_key)
        return row.key;
    return key_sampler_draw(&arrivals->keys, &stream, serial);
}
