/* Generates load from a few numbers: a step, a ramp, a daily cycle or bursts. */
#include "traces/load.h"

#include <math.h>

#define DAY_NS (86400 * NS_PER_S)
#define CURVE_STEPS 1440
#define MAX_SHAPE_STEPS 5000000

/* A time that is not given is -1. */
typedef struct {
    double base_per_s;
    double peak_per_s;
    int64_t length_ns;
    int64_t at_ns;
    int64_t for_ns;
    int64_t period_ns;
    int64_t step_ns;
    GArray *steps;
    int64_t done_ns;
} Shape;

static int64_t or_else(int64_t given_ns, int64_t default_ns)
{
    return given_ns >= 0 ? given_ns : default_ns;
}

/* Holds the rate `height` of the way from base to peak until `end_ns`. Returns whether to go on. */
static gboolean hold(Shape *shape, double height, int64_t end_ns)
{
    double rate_per_s = shape->base_per_s + height * (shape->peak_per_s - shape->base_per_s);

    end_ns = MIN(end_ns, shape->length_ns);
    if (end_ns > shape->done_ns) {
        steps_add(shape->steps, shape->done_ns, end_ns,
                  rate_per_s * ns_to_seconds(end_ns - shape->done_ns));
        shape->done_ns = end_ns;
    }
    return shape->done_ns < shape->length_ns && shape->steps->len < MAX_SHAPE_STEPS;
}

static void make_step(Shape *shape)
{
    int64_t at_ns = or_else(shape->at_ns, shape->length_ns / 2);

    hold(shape, 0, at_ns);
    hold(shape, 1, at_ns + or_else(shape->for_ns, shape->length_ns));
    hold(shape, 0, shape->length_ns);
}

static void make_ramp(Shape *shape)
{
    int64_t at_ns = or_else(shape->at_ns, 0);
    int64_t for_ns = or_else(shape->for_ns, shape->length_ns - at_ns);
    int64_t step_ns = or_else(shape->step_ns, MAX(1, for_ns / CURVE_STEPS));
    gboolean goes_on = hold(shape, 0, at_ns);

    for (int64_t start_ns = 0; goes_on && start_ns < for_ns; start_ns += step_ns) {
        int64_t end_ns = MIN(start_ns + step_ns, for_ns);

        goes_on = hold(shape, (double)(start_ns + end_ns) / 2 / (double)for_ns, at_ns + end_ns);
    }
    if (goes_on)
        hold(shape, 1, shape->length_ns);
}

static void make_daily(Shape *shape)
{
    int64_t period_ns = or_else(shape->period_ns, DAY_NS);
    int64_t peak_ns = or_else(shape->at_ns, period_ns / 2);
    int64_t step_ns = or_else(shape->step_ns, MAX(1, period_ns / CURVE_STEPS));
    double height;

    do {
        int64_t phase_ns = (shape->done_ns + step_ns / 2 - peak_ns) % period_ns;

        /* Rounding hides the last bits, in which processors' cos() differ. */
        height =
            round((1 + cos(2 * G_PI * (double)phase_ns / (double)period_ns)) * 0x1p29) * 0x1p-30;
    } while (hold(shape, height, shape->done_ns + step_ns));
}

static void make_bursts(Shape *shape)
{
    int64_t period_ns = or_else(shape->period_ns, MAX(1, shape->length_ns / 10));
    int64_t for_ns = or_else(shape->for_ns, MAX(1, period_ns / 10));
    int64_t at_ns = or_else(shape->at_ns, period_ns / 2);

    while (hold(shape, 0, at_ns) && hold(shape, 1, at_ns + for_ns))
        at_ns += period_ns;
}

static const struct {
    const char *name;
    void (*make)(Shape *shape);
    const char *unused[3];
} generators[] = {
    {"step", make_step, {"period", "step"}},
    {"ramp", make_ramp, {"period"}},
    {"daily", make_daily, {"for"}},
    {"bursts", make_bursts, {"step"}},
};

static gboolean read_shape(const TraceContext *context, Shape *shape, GError **error)
{
    if (!context_rate(context, "base", &shape->base_per_s, error) ||
        !context_rate(context, "peak", &shape->peak_per_s, error) ||
        !context_period(context, "length", &shape->length_ns, error) ||
        !context_duration(context, "at", &shape->at_ns, error) ||
        !context_period(context, "for", &shape->for_ns, error) ||
        !context_period(context, "period", &shape->period_ns, error) ||
        !context_period(context, "step", &shape->step_ns, error))
        return FALSE;
    if (context_text(context, "peak") == NULL)
        return context_refuse(context, "shape", error,
                              "it has no peak; add one, like peak=\"500/s\"");
    if (shape->length_ns < 0)
        return context_refuse(context, "shape", error,
                              "it has no length; add one, like length=\"1h\"");
    return TRUE;
}

gboolean load_shape(Trace *trace, TraceContext *context, GError **error)
{
    const char *names[G_N_ELEMENTS(generators) + 1] = {0};
    Shape shape = {.length_ns = -1,
                   .at_ns = -1,
                   .for_ns = -1,
                   .period_ns = -1,
                   .step_ns = -1,
                   .steps = trace->steps};
    int kind = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(generators); i++)
        names[i] = generators[i].name;
    if (!context_word(context, "shape", names, &kind, error) ||
        !context_forbid(context, generators[kind].unused, "this shape", error) ||
        !read_shape(context, &shape, error))
        return FALSE;

    trace->kind = TRACE_RATES;
    generators[kind].make(&shape);
    if (shape.done_ns < shape.length_ns)
        return context_refuse(
            context, "length", error,
            "the shape has more than the limit of %d steps; shorten it and add loop",
            MAX_SHAPE_STEPS);
    return TRUE;
}
