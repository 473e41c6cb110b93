/* Streams, samplers and fits, against GSL's distribution functions and closed forms. */
#include "random/fit.h"
#include "random/sampler.h"

#include <gsl/gsl_sort_double.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>

#define COUNT 100000

static const char *const families[] = {
    "exponential(1ms)", "uniform(1ms,3ms)", "lognormal(1ms,2ms)",
    "gamma(1ms,500us)", "weibull(1ms,0.7)", "pareto(1ms,5)",
};

static void test_streams(void)
{
    DrawStream zero = {0};
    uint64_t state = draw_stream(1, "a", "bc").state;

    /* The first output of the reference SplitMix64 from state 0. */
    g_assert_cmphex(draw_u64(&zero), ==, UINT64_C(0xe220a8397b1dcdaf));
    g_assert_cmphex(state, !=, draw_stream(1 + (UINT64_C(1) << 63), "a", "bc").state);
    g_assert_cmphex(state, !=, draw_stream(1, "ab", "c").state);
    g_assert_cmphex(state, !=, draw_stream(1, "bc", "a").state);
}

static void test_family(gconstpointer text)
{
    g_autofree double *samples = g_new(double, COUNT);
    DrawStream stream = draw_stream(1, text, "test");
    Distribution distribution;

    g_assert_true(distribution_parse(text, &distribution, NULL));

    Sampler sampler = sampler_of(&distribution);
    for (size_t i = 0; i < COUNT; i++)
        samples[i] = (double)sampler_draw_ns(&sampler, &stream);
    g_assert_cmpfloat_with_epsilon(gsl_stats_mean(samples, 1, COUNT),
                                   distribution_mean_ns(&distribution),
                                   4 * sqrt(distribution_variance(&distribution) / COUNT));
    g_assert_cmpfloat_with_epsilon(
        gsl_stats_variance(samples, 1, COUNT) / distribution_variance(&distribution), 1, 0.25);
    g_assert_cmpint(fit_distribution(samples, COUNT).distribution.kind, ==, distribution.kind);

    /* Kolmogorov's bound at the 0.1% level. */
    gsl_sort(samples, 1, COUNT);
    for (size_t i = 0; i < COUNT; i += 50)
        g_assert_cmpfloat_with_epsilon(fit_cdf(&distribution, samples[i]), (double)i / COUNT,
                                       1.95 / sqrt(COUNT));
}

/* The ziggurat's wedges and tail are too rare to show in a CDF of COUNT draws. */
static void test_exponential_tail(void)
{
    const int draws = 20000000;
    DrawStream stream = draw_stream(1, "tail", "test");
    int bins[49] = {0};

    for (int i = 0; i < draws; i++) {
        int bin = (int)(4 * draw_exponential(&stream));

        bins[MIN(bin, 48)]++;
    }
    for (int bin = 0; bin < 48; bin++) {
        double expected = draws * (exp(-bin / 4.0) - exp(-(bin + 1) / 4.0));

        g_assert_cmpfloat_with_epsilon(bins[bin], expected, 4 * sqrt(expected));
    }
}

static void test_keys_meet_their_shares(void)
{
    const char *texts[] = {"uniform(10)",   "hot(20,0.6)",  "zipf(5,1)",
                           "zipf(1e9,1.2)", "zipf(1e12,1)", "zipf(1000,0.5)"};

    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        DrawStream stream = draw_stream(1, texts[i], "test");
        double shares[7];
        int counts[7] = {0};
        Keys keys;

        g_assert_true(keys_parse(texts[i], &keys, NULL));
        keys_shares(&keys, 7, shares);

        KeySampler sampler = key_sampler_of(&keys);
        for (int draw = 0; draw < COUNT; draw++)
            counts[keys_group(key_sampler_draw(&sampler, &stream, 0), 7, keys_stride(7))]++;
        for (int group = 0; group < 7; group++)
            g_assert_cmpfloat_with_epsilon(counts[group], COUNT * shares[group],
                                           4 * sqrt(COUNT * shares[group]) + 0.5);
    }
}

static void test_degenerate_fits(void)
{
    const double same[] = {5, 5, 5};

    g_assert_cmpint(fit_distribution(NULL, 0).distribution.kind, ==, DISTRIBUTION_NONE);
    g_assert_cmpint(fit_distribution(same, 3).distribution.kind, ==, DISTRIBUTION_CONSTANT);
    g_assert_cmpfloat(fit_distribution(same, 1).distribution.a, ==, 5);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/random/streams", test_streams);
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        g_autofree char *name = g_strconcat("/random/family/", families[i], NULL);

        g_test_add_data_func(name, families[i], test_family);
    }
    g_test_add_func("/random/exponential-tail", test_exponential_tail);
    g_test_add_func("/random/keys-meet-their-shares", test_keys_meet_their_shares);
    g_test_add_func("/random/degenerate-fits", test_degenerate_fits);
    return g_test_run();
}
