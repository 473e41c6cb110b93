/* Spreads a source's tuples over time, one partition at a time. */
#include "traces/arrivals.h"

#include <math.h>

/* How many of the serials below `serial` are this partition's. */
static uint64_t offset_of_serial(const Arrivals *arrivals, uint64_t serial)
{
    return (serial + arrivals->partitions - 1 - arrivals->partition) / arrivals->partitions;
}

static gboolean enter_next_step(Arrivals *arrivals)
{
    if (!trace_step(arrivals->trace, arrivals->next_step, &arrivals->step))
        return FALSE;
    arrivals->step_first_serial = (uint64_t)llround(arrivals->step.tuples_before);
    arrivals->step_end_serial =
        (uint64_t)llround(arrivals->step.tuples_before + arrivals->step.tuples);
    arrivals->step_left = 1;
    arrivals->next_step++;
    return TRUE;
}

static int64_t time_in_step(const Arrivals *arrivals)
{
    int64_t length_ns = arrivals->step.end_ns - arrivals->step.start_ns;
    int64_t into_ns = llround((1 - arrivals->step_left) * (double)length_ns);

    return arrivals->step.start_ns + MIN(into_ns, length_ns - 1);
}

/* Poisson arrivals, given their number, are sorted uniform draws: each takes its share of what is
 * left of the step. */
static int64_t next_of_exact_steps(Arrivals *arrivals)
{
    uint64_t serial = arrivals_serial(arrivals);

    while (serial >= arrivals->step_end_serial) {
        if (!enter_next_step(arrivals))
            return NEVER_NS;
    }
    if (arrivals->even) {
        arrivals->step_left =
            1 - (double)(serial - arrivals->step_first_serial) /
                    (double)(arrivals->step_end_serial - arrivals->step_first_serial);
    } else {
        uint64_t left = offset_of_serial(arrivals, arrivals->step_end_serial) - arrivals->offset;
        arrivals->step_left *= exp(-draw_exponential(&arrivals->stream) / (double)left);
    }
    return time_in_step(arrivals);
}

static int64_t next_of_poisson_steps(Arrivals *arrivals)
{
    double needed = draw_exponential(&arrivals->stream) * arrivals->partitions;

    while (needed >= arrivals->step.tuples * arrivals->step_left) {
        needed -= arrivals->step.tuples * arrivals->step_left;
        if (!enter_next_step(arrivals))
            return NEVER_NS;
    }
    arrivals->step_left -= needed / arrivals->step.tuples;
    return time_in_step(arrivals);
}

void arrivals_find_due(Arrivals *arrivals)
{
    arrivals->due_ns = arrivals->mode == ARRIVALS_POISSON_STEPS ? next_of_poisson_steps(arrivals)
                                                                : next_of_exact_steps(arrivals);
}

/* Steps back to one before the first tuple, and advances onto it. */
static void rewind_cursor(Arrivals *arrivals)
{
    arrivals->stream = arrivals->first_stream;
    arrivals->due_ns = 0;
    arrivals->residue_ns = 0;
    arrivals->next_step = 0;
    arrivals->step = (TraceStep){0};
    arrivals->step_end_serial = 0;
    arrivals->offset = UINT64_MAX;
    arrivals_advance(arrivals);
    if (isinf(arrivals->gap_ns))
        arrivals->due_ns = NEVER_NS;
}

void arrivals_init(Arrivals *arrivals, const ArrivalPlan *plan, uint32_t partition,
                   uint32_t partitions)
{
    *arrivals = (Arrivals){
        .partition = partition,
        .partitions = partitions,
        .even = plan->even,
        .first_stream = draw_fork(draw_stream(plan->seed, plan->name, "arrivals"), partition),
        .key_stream = draw_stream(plan->seed, plan->name, "keys"),
        .keys = key_sampler_of(&plan->keys),
        .trace = plan->trace,
    };
    arrivals->end_offset = plan->has_count ? offset_of_serial(arrivals, plan->count) : UINT64_MAX;

    if (plan->trace != NULL) {
        gboolean exact = plan->even || trace_kind(plan->trace) == TRACE_COUNTS;
        arrivals->mode = exact ? ARRIVALS_EXACT_STEPS : ARRIVALS_POISSON_STEPS;
    } else {
        arrivals->mode = plan->even ? ARRIVALS_EVEN : ARRIVALS_POISSON;
        arrivals->gap_ns = (plan->even ? 1e9 : 1e9 * partitions) / plan->rate_per_s;
    }
    rewind_cursor(arrivals);
}

void arrivals_seek(Arrivals *arrivals, uint64_t offset)
{
    if (offset < arrivals->offset)
        rewind_cursor(arrivals);
    while (arrivals->offset < offset && arrivals->due_ns < NEVER_NS)
        arrivals_advance(arrivals);
}

uint64_t arrivals_find_key(const Arrivals *arrivals)
{
    uint64_t serial = arrivals_serial(arrivals);
    DrawStream stream = draw_fork(arrivals->key_stream, serial);

    return key_sampler_draw(&arrivals->keys, &stream, serial);
}

gboolean arrivals_row(G_GNUC_UNUSED const Arrivals *arrivals, G_GNUC_UNUSED TraceRow *row)
{
    return FALSE;
}
