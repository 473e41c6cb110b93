/* Turns a rate or a trace into steps, and draws what Poisson arrivals leave to chance. */
#include "sim/flow/arrivals.h"

#include <gsl/gsl_randist.h>
#include <math.h>

#include "base/quantity.h"
#include "world/model/spikes.h"

/* A constant Poisson rate gets a drawn count for each block of this length. */
#define BLOCK_NS (600 * NS_PER_S)

/* From this mean on, a count is drawn from the normal curve, whose cost is the same at any rate. */
#define MANY_TUPLES 30.0

static double draw_count(const FlowArrivals *arrivals, double mean)
{
    DrawStream stream = draw_fork(arrivals->stream, arrivals->plain.index);
    gsl_rng generator = draw_as_gsl(&stream);

    if (mean < MANY_TUPLES)
        return gsl_ran_poisson(&generator, mean);
    return fmax(0, round(mean + gsl_ran_gaussian_ziggurat(&generator, sqrt(mean))));
}

static void load_idle(FlowArrivals *arrivals)
{
    arrivals->plain.end_ns = NEVER_NS;
    arrivals->plain.tuples = 0;
}

static void load_rate(FlowArrivals *arrivals)
{
    const OrcaFeed *feed = arrivals->feed;

    if (feed->rate_per_s == 0) {
        load_idle(arrivals);
        return;
    }
    arrivals->plain.end_ns = feed->even ? NEVER_NS : arrivals->plain.start_ns + BLOCK_NS;
    arrivals->plain.tuples =
        feed->rate_per_s * ns_to_seconds(arrivals->plain.end_ns - arrivals->plain.start_ns);
    if (!feed->even)
        arrivals->plain.tuples = draw_count(arrivals, arrivals->plain.tuples);
}

static void load_trace(FlowArrivals *arrivals)
{
    TraceStep step;

    if (!trace_step(arrivals->trace, arrivals->plain.index, &step)) {
        load_idle(arrivals);
        return;
    }
    arrivals->plain.end_ns = arrivals->origin_ns + step.end_ns;
    if (trace_kind(arrivals->trace) == TRACE_RATES && !arrivals->feed->even)
        arrivals->plain.tuples = draw_count(arrivals, step.tuples);
    else
        arrivals->plain.tuples =
            fmax(0, round(step.tuples_before + step.tuples) - arrivals->plain.before);
}

static void load_plain(FlowArrivals *arrivals)
{
    if (arrivals->trace != NULL)
        load_trace(arrivals);
    else
        load_rate(arrivals);
}

/* The part of the plain step, from `start_ns` on, that has one factor. */
static void cut_step(FlowArrivals *arrivals)
{
    int64_t until_ns = NEVER_NS;
    double factor =
        spikes_factor(arrivals->spikes, arrivals->start_ns - arrivals->origin_ns, &until_ns);
    int64_t plain_ns = arrivals->plain.end_ns - arrivals->plain.start_ns;

    arrivals->end_ns = MIN(arrivals->plain.end_ns, arrivals->origin_ns + until_ns);
    arrivals->tuples = arrivals->plain.tuples * factor;
    if (arrivals->end_ns - arrivals->start_ns < plain_ns)
        arrivals->tuples *= (double)(arrivals->end_ns - arrivals->start_ns) / (double)plain_ns;
}

static void load(FlowArrivals *arrivals)
{
    double left =
        arrivals->feed->counted ? (double)arrivals->feed->count - arrivals->before : INFINITY;

    arrivals->ended = left <= 0;
    if (arrivals->ended) {
        arrivals->end_ns = NEVER_NS;
        arrivals->tuples = 0;
    } else {
        cut_step(arrivals);
    }

    if (!arrivals->ended && arrivals->tuples > left) {
        double length_ns =
            (double)(arrivals->end_ns - arrivals->start_ns) * (left / arrivals->tuples);
        arrivals->end_ns = arrivals->start_ns + MAX(1, llround(length_ns));
        arrivals->tuples = left;
    }
    arrivals->per_s = arrivals->tuples / ns_to_seconds(arrivals->end_ns - arrivals->start_ns);
}

static void step_on(FlowArrivals *arrivals)
{
    arrivals->index++;
    arrivals->before += arrivals->tuples;
    arrivals->start_ns = arrivals->end_ns;
    if (arrivals->start_ns >= arrivals->plain.end_ns) {
        arrivals->plain.index++;
        arrivals->plain.before += arrivals->plain.tuples;
        arrivals->plain.start_ns = arrivals->start_ns;
        load_plain(arrivals);
    }
    load(arrivals);
}

void flow_arrivals_init(FlowArrivals *arrivals, const OrcaFeed *feed, const Trace *trace,
                        const Spike *spikes, DrawStream stream, int64_t submitted_ns)
{
    *arrivals = (FlowArrivals){
        .start_ns = submitted_ns,
        .feed = feed,
        .trace = trace,
        .stream = stream,
        .origin_ns = submitted_ns,
        .spikes = spikes,
        .plain.start_ns = submitted_ns,
    };
    load_plain(arrivals);
    load(arrivals);
}

void flow_arrivals_seek(FlowArrivals *arrivals, int64_t now_ns)
{
    while (arrivals->end_ns <= now_ns)
        step_on(arrivals);
}

double flow_arrivals_total(const FlowArrivals *arrivals, int64_t now_ns)
{
    if (now_ns >= arrivals->end_ns)
        return arrivals->before + arrivals->tuples;
    return arrivals->before + arrivals->per_s * ns_to_seconds(MAX(0, now_ns - arrivals->start_ns));
}

double flow_arrivals_due_s(FlowArrivals *cursor, const FlowArrivals *head, double position)
{
    while (cursor->index < head->index && position >= cursor->before + cursor->tuples)
        step_on(cursor);

    double into = CLAMP(position - cursor->before, 0, cursor->tuples);
    return ns_to_seconds(cursor->start_ns) + (into > 0 ? into / cursor->per_s : 0);
}

/* How many of `count` tuples, each with this chance, have come. */
static double draw_part(DrawStream *stream, double count, double chance)
{
    double mean = count * chance;
    double variance = mean * (1 - chance);

    if (variance < MANY_TUPLES / 3 && count < G_MAXUINT) {
        gsl_rng generator = draw_as_gsl(stream);
        return gsl_ran_binomial(&generator, chance, (unsigned)count);
    }

    double part = round(mean + sqrt(variance) * flow_draw_normal(stream));
    return CLAMP(part, 0, count);
}

double flow_arrivals_scatter(const FlowArrivals *arrivals, FlowScatter *scatter, int64_t now_ns)
{
    if (arrivals->feed->even || arrivals->tuples == 0 || now_ns >= arrivals->end_ns)
        return 0;
    if (scatter->seen_ns <= arrivals->start_ns)
        *scatter = (FlowScatter){arrivals->start_ns, arrivals->before};

    if (now_ns > scatter->seen_ns) {
        /* The stream depends on the time alone, so policies that poll alike see the same counts. */
        DrawStream stream = draw_fork(arrivals->stream, ~(uint64_t)now_ns);
        double chance =
            (double)(now_ns - scatter->seen_ns) / (double)(arrivals->end_ns - scatter->seen_ns);

        scatter->seen +=
            draw_part(&stream, arrivals->before + arrivals->tuples - scatter->seen, chance);
        scatter->seen_ns = now_ns;
    }
    return scatter->seen - flow_arrivals_total(arrivals, now_ns);
}
