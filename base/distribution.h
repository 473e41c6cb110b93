/* Descriptions of random durations and keys. Drawing from them is the job of random/. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
    DISTRIBUTION_NONE,        /* not given, so it takes no time */
    DISTRIBUTION_CONSTANT,    /* a */
    DISTRIBUTION_EXPONENTIAL, /* mean a */
    DISTRIBUTION_UNIFORM,     /* from a to b */
    DISTRIBUTION_LOGNORMAL,   /* mean a, standard deviation b */
    DISTRIBUTION_GAMMA,       /* mean a, standard deviation b */
    DISTRIBUTION_WEIBULL,     /* scale a, shape b */
    DISTRIBUTION_PARETO,      /* minimum a, shape b */
    DISTRIBUTION_EMPIRICAL,   /* one of `samples_ns`, each as likely */
} DistributionKind;

/* Durations in `a` and `b` are nanoseconds. A zeroed one is DISTRIBUTION_NONE. */
typedef struct {
    DistributionKind kind;
    double a;
    double b;
    GArray *samples_ns; /* of double; owned */
} Distribution;

/* "1ms", "exponential(1ms)" and so on. This reads no file: the scenario loader rewrites
 * "empirical(file)" as "samples(1ms,3ms,...)". Errors read "cause; fix". */
gboolean distribution_parse(const char *text, Distribution *distribution, GError **error);
void distribution_clear(Distribution *distribution);

/* Text that distribution_parse() reads back. Free it with g_free(). */
char *distribution_format(const Distribution *distribution);

double distribution_mean_ns(const Distribution *distribution);

/* In ns squared; infinite for a Pareto shape of 2 or less. */
double distribution_variance(const Distribution *distribution);

typedef enum {
    KEYS_SERIAL,  /* not given: every tuple has a key of its own */
    KEYS_UNIFORM, /* 0 to count - 1 */
    KEYS_ZIPF,    /* key k in proportion to (k + 1) to the power of -skew */
    KEYS_HOT,     /* key 0 takes the share `skew`, the others split the rest */
} KeysKind;

typedef struct {
    KeysKind kind;
    uint64_t count;
    double skew;
} Keys;

/* "uniform(n)", "zipf(n,s)" or "hot(n,share)". */
gboolean keys_parse(const char *text, Keys *keys, GError **error);

/* How many groups apart successive keys lie: about 0.618 of `groups`, with no factor in common. So
 * any run of keys spreads over all replicas, and `groups` of them meet each group once. */
uint32_t keys_stride(uint32_t groups);

/* There are at most 65,536 groups. */
static inline uint32_t keys_group(uint64_t key, uint32_t groups, uint32_t stride)
{
    return (uint32_t)(key % groups) * stride % groups;
}

/* Fills in the expected share of all tuples for each of `groups` groups. */
void keys_shares(const Keys *keys, uint32_t groups, double *share_of_group);
