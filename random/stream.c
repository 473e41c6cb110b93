/* Seeds random streams, lends them to GSL, and holds the exponential ziggurat's tables. */
#include "random/stream.h"

#include <limits.h>
#include <math.h>
#include <string.h>

/* Where the tail starts with 256 layers (Marsaglia and Tsang, "The Ziggurat Method", 2000). */
#define TAIL_START 7.69711747013104972L

double draw_layer_width[DRAW_LAYERS + 1];
static double layer_height[DRAW_LAYERS + 1];

/* The last bits of exp() and log() differ between processors; the tables must not. */
static double portable(long double value)
{
    return (double)(roundl(value * 0x1p32L) * 0x1p-32L);
}

static gpointer build_ziggurat(G_GNUC_UNUSED gpointer unused)
{
    const long double area = (TAIL_START + 1) * expl(-TAIL_START);
    long double width = TAIL_START;

    draw_layer_width[0] = portable(TAIL_START + 1);
    for (unsigned layer = 1; layer < DRAW_LAYERS; layer++) {
        draw_layer_width[layer] = portable(width);
        layer_height[layer] = portable(expl(-width));
        width = -logl(expl(-width) + area / width);
    }
    layer_height[DRAW_LAYERS] = 1;
    return NULL;
}

double draw_exponential_edge(DrawStream *stream, unsigned layer, double x)
{
    double skipped = 0;

    for (;;) {
        if (x < draw_layer_width[layer + 1])
            return skipped + x;

        if (layer == 0) {
            /* The tail of an exponential is another one, moved right. */
            skipped += draw_layer_width[1];
        } else {
            double rise = layer_height[layer + 1] - layer_height[layer];

            if (layer_height[layer] + draw_uniform(stream) * rise < exp(-x))
                return skipped + x;
        }
        layer = (unsigned)draw_below(stream, DRAW_LAYERS);
        x = draw_uniform(stream) * draw_layer_width[layer];
    }
}

DrawStream draw_stream(uint64_t seed, const char *entity, const char *purpose)
{
    static GOnce once = G_ONCE_INIT;
    DrawStream stream = {hash_mix(seed + DRAW_INCREMENT)};

    g_once(&once, build_ziggurat, NULL);
    stream = draw_fork(stream, hash_bytes(entity, strlen(entity)));
    return draw_fork(stream, hash_bytes(purpose, strlen(purpose)));
}

static void seed_for_gsl(void *state, unsigned long seed)
{
    *(DrawStream *)state = draw_stream(seed, "", "");
}

static unsigned long integer_for_gsl(void *state)
{
    return (unsigned long)draw_u64(state);
}

static double uniform_for_gsl(void *state)
{
    return draw_uniform(state);
}

static const gsl_rng_type splitmix = {
    .name = "splitmix64",
    .max = ULONG_MAX,
    .min = 0,
    .size = sizeof(DrawStream),
    .set = seed_for_gsl,
    .get = integer_for_gsl,
    .get_double = uniform_for_gsl,
};

gsl_rng draw_as_gsl(DrawStream *stream)
{
    return (gsl_rng){.type = &splitmix, .state = stream};
}
