/* Units, name suggestions, errors and the notation of distributions. */
#include <glib/gstdio.h>
#include <unistd.h>

#include "base/distribution.h"
#include "base/error.h"
#include "base/folder.h"
#include "base/quantity.h"
#include "base/suggest.h"

static void test_durations(void)
{
    const char *bad[] = {"5", "-1s", "1x", "", "0x1d", "nans", "200000d"};
    g_autofree char *text = quantity_format_duration(5400 * NS_PER_S);
    int64_t ns = 0;

    g_assert_cmpstr(text, ==, "90m");
    g_assert_true(quantity_parse_duration("1h30m", &ns, NULL));
    g_assert_cmpint(ns, ==, 5400 * NS_PER_S);
    g_assert_true(quantity_parse_duration(" 0.1 s ", &ns, NULL));
    g_assert_cmpint(ns, ==, 100000000);
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
        g_autoptr(GError) error = NULL;

        g_assert_false(quantity_parse_duration(bad[i], &ns, &error));
        g_assert_error(error, SPYHOP_ERROR, SPYHOP_ERROR_INPUT);
    }
}

static void test_other_units(void)
{
    double value = 0;

    g_assert_true(quantity_parse_rate("120/m", &value, NULL));
    g_assert_cmpfloat_with_epsilon(value, 2, 1e-12);
    g_assert_true(quantity_parse_bytes("4KiB", &value, NULL));
    g_assert_cmpfloat(value, ==, 4096);
    g_assert_true(quantity_parse_bandwidth("10Gbit/s", &value, NULL));
    g_assert_cmpfloat(value, ==, 1.25e9);
    g_assert_false(quantity_parse_rate("100", &value, NULL));
}

static void test_suggestions(void)
{
    const char *const names[] = {"parallelism", "queue", NULL};
    g_autofree char *near = suggest_fix("paralelism", names);
    g_autofree char *far = suggest_fix("zzzzzz", names);

    g_assert_cmpstr(near, ==, "did you mean 'parallelism'?");
    g_assert_cmpstr(far, ==, "use one of: parallelism, queue");
}

static void test_distributions(void)
{
    const char *good[] = {
        "3ms",           "exponential(3ms)", "uniform(2ms,4ms)", "gamma(3ms,1ms)", "weibull(3ms,1)",
        "pareto(2ms,3)", "samples(1ms,5ms)"};
    const char *bad[] = {"exponential(3)", "exponental(3ms)", "uniform(4ms,2ms)", "gamma(3ms)",
                         "pareto(1ms,1)",  "samples()",       "uniform(1ms,2ms"};
    Distribution distribution;

    for (size_t i = 0; i < G_N_ELEMENTS(good); i++) {
        g_assert_true(distribution_parse(good[i], &distribution, NULL));

        g_autofree char *text = distribution_format(&distribution);
        g_assert_cmpstr(text, ==, good[i]);
        g_assert_cmpfloat_with_epsilon(distribution_mean_ns(&distribution), 3e6, 1e-3);
        distribution_clear(&distribution);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        g_assert_false(distribution_parse(bad[i], &distribution, NULL));
}

static void test_key_shares(void)
{
    double shares[2];
    Keys keys;

    g_assert_true(keys_parse("zipf(3, 1)", &keys, NULL));
    keys_shares(&keys, 2, shares);
    g_assert_cmpfloat_with_epsilon(shares[1], 0.5 / (1 + 0.5 + 1 / 3.0), 1e-12);
    g_assert_false(keys_parse("hot(10,2)", &keys, NULL));
    g_assert_false(keys_parse("uniform(0)", &keys, NULL));
}

static void test_removal_spares_what_links_point_to(void)
{
    g_autofree char *top = g_dir_make_tmp(NULL, NULL);

    g_assert_no_errno(g_chdir(top));
    g_assert_no_errno(g_mkdir_with_parents("kept/inner", 0700));
    g_assert_no_errno(g_mkdir_with_parents("gone/inner", 0700));
    g_assert_no_errno(symlink("../../kept", "gone/inner/link"));
    folder_remove("gone");
    g_assert_false(g_file_test("gone", G_FILE_TEST_EXISTS));
    g_assert_true(g_file_test("kept/inner", G_FILE_TEST_EXISTS));
    folder_empty(top);
    g_assert_no_errno(g_rmdir(top));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/base/durations", test_durations);
    g_test_add_func("/base/other-units", test_other_units);
    g_test_add_func("/base/suggestions", test_suggestions);
    g_test_add_func("/base/distributions", test_distributions);
    g_test_add_func("/base/key-shares", test_key_shares);
    g_test_add_func("/base/folders", test_removal_spares_what_links_point_to);
    return g_test_run();
}
