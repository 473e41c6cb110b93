/* A stream of random numbers for one entity and purpose. It is a plain value: a copy repeats it.
 *
 * The generator is SplitMix64, whose state is a counter, so a stream can also be forked by index
 * without drawing the numbers in between. */
#pragma once

#include <glib.h>
#include <gsl/gsl_rng.h>
#include <stdint.h>

#include "base/hash.h"

typedef struct {
    uint64_t state;
} DrawStream;

/* Every bit of `seed` counts. Example: draw_stream(seed, "Shop/price/3", "cost"). */
DrawStream draw_stream(uint64_t seed, const char *entity, const char *purpose);

/* A view of `stream` for GSL's gsl_ran_*() functions. It borrows `stream`; do not free it. */
gsl_rng draw_as_gsl(DrawStream *stream);

#define DRAW_INCREMENT UINT64_C(0x9e3779b97f4a7c15)

/* An independent stream for each `index`. */
static inline DrawStream draw_fork(DrawStream parent, uint64_t index)
{
    return (DrawStream){hash_mix(parent.state + (index + 1) * DRAW_INCREMENT)};
}

static inline uint64_t draw_u64(DrawStream *stream)
{
    stream->state += DRAW_INCREMENT;
    return hash_mix(stream->state);
}

/* At least 0 and below 1. */
static inline double draw_uniform(DrawStream *stream)
{
    return (double)(int64_t)(draw_u64(stream) >> 11) * 0x1p-53;
}

/* From 0 to `count` - 1. */
static inline uint64_t draw_below(DrawStream *stream, uint64_t count)
{
    __extension__ typedef unsigned __int128 Product;

    return (uint64_t)(((Product)draw_u64(stream) * count) >> 64);
}

/* Private to draw_exponential(): the ziggurat's layer widths, and its rare case. */
#define DRAW_LAYERS 256
extern double draw_layer_width[DRAW_LAYERS + 1];
double draw_exponential_edge(DrawStream *stream, unsigned layer, double x);

/* Exponential with mean 1. */
static inline double draw_exponential(DrawStream *stream)
{
    uint64_t bits = draw_u64(stream);
    unsigned layer = (unsigned)(bits % DRAW_LAYERS);
    double x = (double)(int64_t)(bits >> 11) * 0x1p-53 * draw_layer_width[layer];

    if (G_LIKELY(x < draw_layer_width[layer + 1]))
        return x;
    return draw_exponential_edge(stream, layer, x);
}
