/* Reshapes a trace's steps: window, smoothing, noise, compression, scale and loop. */
#include "base/each.h"
#include "base/format.h"
#include "traces/load.h"

#include "random/sampler.h"

#include <math.h>
#include <string.h>

#define SMOOTH_PARTS 12
#define MAX_NS (100 * 365.25 * 86400e9)

void load_cut(Trace *trace, int64_t from_ns, int64_t to_ns)
{
    unsigned kept = 0;

    for (unsigned i = 0; i < trace->steps->len; i++) {
        TraceStep step = g_array_index(trace->steps, TraceStep, i);
        int64_t start_ns = MAX(step.start_ns, from_ns);
        int64_t end_ns = MIN(step.end_ns, to_ns);

        if (start_ns >= end_ns)
            continue;
        if (start_ns > step.start_ns || end_ns < step.end_ns)
            step.tuples *= (double)(end_ns - start_ns) / (double)(step.end_ns - step.start_ns);
        step.start_ns = start_ns - from_ns;
        step.end_ns = end_ns - from_ns;
        g_array_index(trace->steps, TraceStep, kept++) = step;
    }
    g_array_set_size(trace->steps, kept);
}

/* The rate where two steps meet. The harmonic mean is at most twice the lower one, which keeps
 * the curve through that step from going below zero. */
static double edge_rate_per_s(const TraceStep *one, const TraceStep *other)
{
    double one_per_s = step_rate_per_s(one);
    double other_per_s = step_rate_per_s(other);

    return one_per_s > 0 && other_per_s > 0 ? 2 / (1 / one_per_s + 1 / other_per_s) : 0;
}

/* The share of a step's tuples that come before `x`, under the parabola that starts and ends at
 * these multiples of its mean rate. */
static double share_before(double x, double start, double end)
{
    return x * (start + x * ((3 - 2 * start - end) + x * (start + end - 2)));
}

static int64_t count_parts(const TraceStep *step, int64_t part_ns)
{
    int64_t length_ns = step->end_ns - step->start_ns;

    if (step->tuples == 0)
        return 1;
    return part_ns > 0 ? MAX(1, length_ns / part_ns) : MIN(SMOOTH_PARTS, length_ns);
}

static void smooth_step(const GArray *coarse, unsigned index, int64_t parts, GArray *fine)
{
    const TraceStep *step = &g_array_index(coarse, TraceStep, index);
    int64_t length_ns = step->end_ns - step->start_ns;
    double mean_per_s = step->tuples > 0 ? step_rate_per_s(step) : 1;
    double start = edge_rate_per_s(step, index > 0 ? step - 1 : step) / mean_per_s;
    double end = edge_rate_per_s(step, index + 1 < coarse->len ? step + 1 : step) / mean_per_s;

    for (int64_t part = 0; part < parts; part++) {
        int64_t from_ns = length_ns / parts * part;
        int64_t to_ns = part + 1 == parts ? length_ns : from_ns + length_ns / parts;
        double share = share_before((double)to_ns / (double)length_ns, start, end) -
                       share_before((double)from_ns / (double)length_ns, start, end);

        steps_add(fine, step->start_ns + from_ns, step->start_ns + to_ns,
                  step->tuples * MAX(share, 0));
    }
}

static gboolean smooth(Trace *trace, const TraceContext *context, GError **error)
{
    const char *text = context_text(context, "smooth");
    int64_t part_ns = 0;
    int64_t count = 0;

    if (text == NULL || strcmp(text, "false") == 0)
        return TRUE;
    if (strcmp(text, "true") != 0 && !context_period(context, "smooth", &part_ns, error))
        return FALSE;
    for (unsigned i = 0; i < trace->steps->len; i++)
        count += count_parts(&g_array_index(trace->steps, TraceStep, i), part_ns);
    if (count > MAX_TRACE_STEPS)
        return context_refuse(context, "smooth", error,
                              "it makes more than the limit of %d steps; give a longer one",
                              MAX_TRACE_STEPS);

    g_autoptr(GArray) coarse = trace->steps;
    trace->steps = g_array_sized_new(FALSE, FALSE, sizeof(TraceStep), (unsigned)count);
    for (unsigned i = 0; i < coarse->len; i++)
        smooth_step(coarse, i, count_parts(&g_array_index(coarse, TraceStep, i), part_ns),
                    trace->steps);
    return TRUE;
}

/* Sets what follows from the steps. The sum is compensated, so a long trace loses no tuple. */
static void sum_up(Trace *trace)
{
    double total = 0;
    double lost = 0;

    trace->peak_per_s = 0;
    FOR_EACH_VALUE (TraceStep, step, trace->steps) {
        double addend = step->tuples - lost;
        double sum = MAX(total, total + addend);

        step->tuples_before = total;
        lost = (sum - total) - addend;
        total = sum;
        trace->peak_per_s = MAX(trace->peak_per_s, step_rate_per_s(step));
        trace->pass_ns = step->end_ns;
    }
    trace->pass_total = total;
}

/* The total is multiplied as a whole, so that its rounding does not depend on that of each step. */
static void multiply(Trace *trace, double factor)
{
    for (unsigned i = 0; factor != 1 && i < trace->steps->len; i++) {
        g_array_index(trace->steps, TraceStep, i).tuples *= factor;
        g_array_index(trace->steps, TraceStep, i).tuples_before *= factor;
    }
    trace->pass_total *= factor;
    trace->peak_per_s *= factor;
}

static gboolean add_noise(Trace *trace, const TraceContext *context, GError **error)
{
    Distribution factor = {.kind = DISTRIBUTION_LOGNORMAL, .a = 1};
    double total = trace->pass_total;
    uint64_t seed = 1;

    if (!context_number(context, "noise", 0, 10, &factor.b, error) ||
        !context_seed(context, &seed, error))
        return FALSE;
    if (factor.b == 0 || total == 0)
        return TRUE;

    DrawStream stream = draw_stream(seed, or_empty(context_text(context, "name")), "noise");
    Sampler sampler = sampler_of(&factor);

    /* Rounding hides the last bits, in which processors' exp() differ. */
    for (unsigned i = 0; i < trace->steps->len; i++)
        g_array_index(trace->steps, TraceStep, i).tuples *=
            ceil(sampler_draw(&sampler, &stream) * 0x1p20) * 0x1p-20;
    sum_up(trace);
    multiply(trace, total / trace->pass_total);
    return TRUE;
}

static gboolean compress(Trace *trace, const TraceContext *context, GError **error)
{
    if (!context_number(context, "compress", 1e-6, 1e9, &trace->compression, error))
        return FALSE;
    if (trace->compression == 1)
        return TRUE;
    if ((double)trace->pass_ns / trace->compression > MAX_NS)
        return context_refuse(context, "compress", error,
                              "the trace would last over 100 years; raise it");

    for (unsigned i = 0; i < trace->steps->len; i++) {
        TraceStep *step = &g_array_index(trace->steps, TraceStep, i);

        step->start_ns = i > 0 ? step[-1].end_ns : 0;
        step->end_ns = MAX(step->start_ns + 1, llround((double)step->end_ns / trace->compression));
        if (trace->kind == TRACE_RATES)
            step->tuples /= trace->compression;
    }
    sum_up(trace);
    return TRUE;
}

static gboolean scale(Trace *trace, const TraceContext *context, GError **error)
{
    double peak_per_s = -1;

    if (!context_number(context, "scale", 0, 1e15, &trace->scale, error) ||
        (context->path != NULL && !context_rate(context, "peak", &peak_per_s, error)))
        return FALSE;
    if (peak_per_s >= 0 && trace->peak_per_s == 0)
        return context_refuse(context, "peak", error,
                              "the trace is all zeros; choose another window");
    if (peak_per_s >= 0)
        trace->scale *= peak_per_s / trace->peak_per_s;
    multiply(trace, trace->scale);
    if (!(trace->pass_total <= MAX_TRACE_TUPLES))
        return context_refuse(context, "scale", error,
                              "the trace holds more than the limit of 9e15 tuples; scale it down");
    return TRUE;
}

gboolean load_transform(Trace *trace, TraceContext *context, GError **error)
{
    trace->compression = 1;
    trace->scale = 1;
    if (!smooth(trace, context, error))
        return FALSE;
    sum_up(trace);
    return add_noise(trace, context, error) && compress(trace, context, error) &&
           scale(trace, context, error) &&
           context_loop(context, trace->pass_ns, &trace->end_ns, error);
}
