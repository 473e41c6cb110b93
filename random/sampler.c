/* Draws durations through GSL, and keys. */
#include "random/sampler.h"

#include <gsl/gsl_randist.h>
#include <math.h>

Sampler sampler_of(const Distribution *distribution)
{
    double a = distribution->a;
    double b = distribution->b;
    DistributionKind kind = distribution->kind;

    if ((kind == DISTRIBUTION_LOGNORMAL || kind == DISTRIBUTION_GAMMA) && (a == 0 || b == 0))
        kind = DISTRIBUTION_CONSTANT;

    switch (kind) {
    case DISTRIBUTION_NONE:
        return (Sampler){.kind = kind};
    case DISTRIBUTION_UNIFORM:
        return (Sampler){.kind = kind, .a = a, .b = b - a};
    case DISTRIBUTION_LOGNORMAL: {
        double log_variance = log1p((b / a) * (b / a));

        return (Sampler){.kind = kind, .a = log(a) - log_variance / 2, .b = sqrt(log_variance)};
    }
    case DISTRIBUTION_GAMMA:
        return (Sampler){.kind = kind, .a = (a / b) * (a / b), .b = b * b / a};
    default:
        return (Sampler){.kind = kind, .a = a, .b = b, .samples_ns = distribution->samples_ns};
    }
}

double sampler_draw(const Sampler *sampler, DrawStream *stream)
{
    gsl_rng generator = draw_as_gsl(stream);

    switch (sampler->kind) {
    case DISTRIBUTION_EXPONENTIAL:
        return sampler->a * draw_exponential(stream);
    case DISTRIBUTION_UNIFORM:
        return sampler->a + sampler->b * draw_uniform(stream);
    case DISTRIBUTION_LOGNORMAL:
        return gsl_ran_lognormal(&generator, sampler->a, sampler->b);
    case DISTRIBUTION_GAMMA:
        return gsl_ran_gamma(&generator, sampler->a, sampler->b);
    case DISTRIBUTION_WEIBULL:
        return gsl_ran_weibull(&generator, sampler->a, sampler->b);
    case DISTRIBUTION_PARETO:
        return gsl_ran_pareto(&generator, sampler->b, sampler->a);
    case DISTRIBUTION_EMPIRICAL:
        return g_array_index(sampler->samples_ns, double,
                             draw_below(stream, sampler->samples_ns->len));
    default:
        return sampler->a;
    }
}

/* The integral of t to the power of -skew, from 1 to x. */
static double zipf_area(double skew, double x)
{
    return skew == 1 ? log(x) : expm1((1 - skew) * log(x)) / (1 - skew);
}

static double zipf_area_inverse(double skew, double area)
{
    return skew == 1 ? exp(area) : exp(log1p(MAX(-1, (1 - skew) * area)) / (1 - skew));
}

KeySampler key_sampler_of(const Keys *keys)
{
    KeySampler sampler = {.keys = *keys};

    if (keys->kind == KEYS_ZIPF) {
        sampler.area_low = zipf_area(keys->skew, 1.5) - 1;
        sampler.area_high = zipf_area(keys->skew, (double)keys->count + 0.5);
    }
    return sampler;
}

/* Rejection-inversion (Hörmann and Derflinger, 1996): GSL has no Zipf, and a table would take
 * memory for every key. */
static uint64_t draw_zipf(const KeySampler *sampler, DrawStream *stream)
{
    double skew = sampler->keys.skew;
    double range = sampler->area_high - sampler->area_low;

    for (;;) {
        double area = sampler->area_low + draw_uniform(stream) * range;
        double x = zipf_area_inverse(skew, area);
        double rank = CLAMP(floor(x + 0.5), 1, (double)sampler->keys.count);

        if (x >= rank || area >= zipf_area(skew, rank + 0.5) - pow(rank, -skew))
            return (uint64_t)rank - 1;
    }
}

uint64_t key_sampler_draw(const KeySampler *sampler, DrawStream *stream, uint64_t serial)
{
    const Keys *keys = &sampler->keys;

    switch (keys->kind) {
    case KEYS_UNIFORM:
        return draw_below(stream, keys->count);
    case KEYS_ZIPF:
        return draw_zipf(sampler, stream);
    case KEYS_HOT:
        if (keys->count == 1 || draw_uniform(stream) < keys->skew)
            return 0;
        return 1 + draw_below(stream, keys->count - 1);
    default:
        return serial;
    }
}
