/* Turns a rate or a trace into steps, and draws what Poisson arrivals leave to chance. */
#include "sim/flow/supply.h"

#include <gsl/gsl_randist.h>
#include <math.h>

#include "base/quantity.h"
#include "world/model/spikes.h"

/* A constant Poisson rate gets a drawn count for each block of this length. */
#define BLOCK_NS (600 * NS_PER_S)

/* From this mean on, a count is drawn from the normal curve, whose cost is the same at any rate. */
#define MANY_TUPLES 30.0

static double draw_count(const FlowSupply *supply, double mean)
{
    DrawStream stream = draw_fork(supply->stream, supply->plain.index);
    gsl_rng generator = draw_as_gsl(&stream);

    if (mean < MANY_TUPLES)
        return gsl_ran_poisson(&generator, mean);
    return fmax(0, round(mean + gsl_ran_gaussian_ziggurat(&generator, sqrt(mean))));
}

static void load_idle(FlowSupply *supply)
{
    supply->plain.end_ns = NEVER_NS;
    supply->plain.tuples = 0;
}

static void load_rate(FlowSupply *supply)
{
    const OrcaFeed *feed = supply->feed;

    if (feed->rate_per_s == 0) {
        load_idle(supply);
        return;
    }
    supply->plain.end_ns = feed->even ? NEVER_NS : supply->plain.start_ns + BLOCK_NS;
    supply->plain.tuples =
        feed->rate_per_s * ns_to_seconds(supply->plain.end_ns - supply->plain.start_ns);
    if (!feed->even)
        supply->plain.tuples = draw_count(supply, supply->plain.tuples);
}

static void load_trace(FlowSupply *supply)
{
    TraceStep step;

    if (!trace_step(supply->trace, supply->plain.index, &step)) {
        load_idle(supply);
        return;
    }
    supply->plain.end_ns = supply->origin_ns + step.end_ns;
    if (trace_kind(supply->trace) == TRACE_RATES && !supply->feed->even)
        supply->plain.tuples = draw_count(supply, step.tuples);
    else
        supply->plain.tuples =
            fmax(0, round(step.tuples_before + step.tuples) - supply->plain.before);
}

static void load_plain(FlowSupply *supply)
{
    if (supply->trace != NULL)
        load_trace(supply);
    else
        load_rate(supply);
}

/* The part of the plain step, from `start_ns` on, that has one factor. */
static void cut_step(FlowSupply *supply)
{
    int64_t until_ns = NEVER_NS;
    double factor = spikes_factor(supply->spikes, supply->start_ns - supply->origin_ns, &until_ns);
    int64_t plain_ns = supply->plain.end_ns - supply->plain.start_ns;

    supply->end_ns = MIN(supply->plain.end_ns, supply->origin_ns + until_ns);
    supply->tuples = supply->plain.tuples * factor;
    if (supply->end_ns - supply->start_ns < plain_ns)
        supply->tuples *= (double)(supply->end_ns - supply->start_ns) / (double)plain_ns;
}

static void load(FlowSupply *supply)
{
    double left = supply->feed->counted ? (double)supply->feed->count - supply->before : INFINITY;

    supply->ended = left <= 0;
    if (supply->ended) {
        supply->end_ns = NEVER_NS;
        supply->tuples = 0;
    } else {
        cut_step(supply);
    }

    if (!supply->ended && supply->tuples > left) {
        double length_ns = (double)(supply->end_ns - supply->start_ns) * (left / supply->tuples);
        supply->end_ns = supply->start_ns + MAX(1, llround(length_ns));
        supply->tuples = left;
    }
    supply->per_s = supply->tuples / ns_to_seconds(supply->end_ns - supply->start_ns);
}

static void step_on(FlowSupply *supply)
{
    supply->index++;
    supply->before += supply->tuples;
    supply->start_ns = supply->end_ns;
    if (supply->start_ns >= supply->plain.end_ns) {
        supply->plain.index++;
        supply->plain.before += supply->plain.tuples;
        supply->plain.start_ns = supply->start_ns;
        load_plain(supply);
    }
    load(supply);
}

void flow_supply_init(FlowSupply *supply, const OrcaFeed *feed, const Trace *trace,
                      const Spike *spikes, DrawStream stream, int64_t submitted_ns)
{
    *supply = (FlowSupply){
        .start_ns = submitted_ns,
        .feed = feed,
        .trace = trace,
        .stream = stream,
        .origin_ns = submitted_ns,
        .spikes = spikes,
        .plain.start_ns = submitted_ns,
    };
    load_plain(supply);
    load(supply);
}

void flow_supply_seek(FlowSupply *supply, int64_t now_ns)
{
    while (supply->end_ns <= now_ns)
        step_on(supply);
}

double flow_supply_total(const FlowSupply *supply, int64_t now_ns)
{
    if (now_ns >= supply->end_ns)
        return supply->before + supply->tuples;
    return supply->before + supply->per_s * ns_to_seconds(MAX(0, now_ns - supply->start_ns));
}

double flow_supply_due_s(FlowSupply *cursor, const FlowSupply *head, double position)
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

    double part = round(mean + sqrt(variance) * flow_draw_bell(stream));
    return CLAMP(part, 0, count);
}

double flow_supply_scatter(const FlowSupply *supply, FlowScatter *scatter, int64_t now_ns)
{
    if (supply->feed->even || supply->tuples == 0 || now_ns >= supply->end_ns)
        return 0;
    if (scatter->seen_ns <= supply->start_ns)
        *scatter = (FlowScatter){supply->start_ns, supply->before};

    if (now_ns > scatter->seen_ns) {
        /* The stream depends on the time alone, so policies that poll alike see the same counts. */
        DrawStream stream = draw_fork(supply->stream, ~(uint64_t)now_ns);
        double chance =
            (double)(now_ns - scatter->seen_ns) / (double)(supply->end_ns - scatter->seen_ns);

        scatter->seen +=
            draw_part(&stream, supply->before + supply->tuples - scatter->seen, chance);
        scatter->seen_ns = now_ns;
    }
    return scatter->seen - flow_supply_total(supply, now_ns);
}
