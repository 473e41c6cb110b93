/* Draws durations and keys. Samplers are plain immutable values; the randomness is the stream's. */
#pragma once

#include "base/distribution.h"
#include "base/quantity.h"
#include "random/stream.h"

typedef struct {
    DistributionKind kind;
    double a; /* `a` and `b` are in the form that drawing needs, not the Distribution's */
    double b;
    const GArray *samples_ns;
} Sampler;

/* Borrows the samples of an empirical `distribution`. */
Sampler sampler_of(const Distribution *distribution);

/* The same draw as sampler_draw_ns(), before rounding. */
double sampler_draw(const Sampler *sampler, DrawStream *stream);

/* A duration from 0 to 100 years; 0 for DISTRIBUTION_NONE. Constants leave `stream` alone. */
static inline int64_t sampler_draw_ns(const Sampler *sampler, DrawStream *stream)
{
    const double longest_ns = 100 * 365.25 * 86400 * 1e9;
    double ns;

    if (sampler->kind <= DISTRIBUTION_CONSTANT)
        ns = sampler->a;
    else if (sampler->kind == DISTRIBUTION_EXPONENTIAL)
        ns = sampler->a * draw_exponential(stream);
    else if (sampler->kind == DISTRIBUTION_UNIFORM)
        ns = sampler->a + sampler->b * draw_uniform(stream);
    else
        ns = sampler_draw(sampler, stream);
    return (int64_t)(MIN(ns, longest_ns) + 0.5);
}

typedef struct {
    Keys keys;
    double area_low; /* the range that Zipf's rejection-inversion draws from */
    double area_high;
} KeySampler;

KeySampler key_sampler_of(const Keys *keys);

/* KEYS_SERIAL returns `serial`; the other kinds ignore it. Takes constant time and memory. */
uint64_t key_sampler_draw(const KeySampler *sampler, DrawStream *stream, uint64_t serial);
