/* Tests histograms, and the figures that OrcaStats gives. */
#include <gsl/gsl_sort_double.h>
#include <math.h>

#include "base/quantity.h"
#include "orca/pe/stats.h"
#include "random/stream.h"

#define MS_NS INT64_C(1000000)

typedef struct {
    OrcaRecorder recorder;
    const char *name;
    double value;
} Catcher;

static void catch_figure(OrcaRecorder *recorder, const OrcaRecord *record)
{
    Catcher *catcher = (Catcher *)recorder;

    if (g_str_equal(record->name, catcher->name))
        catcher->value = record->value;
}

static double figure(const OrcaStats *stats, int64_t now_ns, const char *name)
{
    Catcher catcher = {{.record = catch_figure}, name, NAN};

    g_assert_true(orca_stats_record(stats, now_ns, &catcher.recorder, NULL));
    return catcher.value;
}

static void test_percentiles_match_sorting(void)
{
    enum {
        COUNT = 20000
    };
    g_autofree double *all_ns = g_new(double, COUNT);
    DrawStream stream = draw_stream(1, "test", "latencies");
    OrcaHistogram halves[2] = {0};

    for (int i = 0; i < COUNT; i++) {
        all_ns[i] = floor(exp(40 * draw_uniform(&stream)));
        orca_histogram_add(&halves[all_ns[i] > 1e9], (int64_t)all_ns[i], 1);
    }
    orca_histogram_merge(&halves[1], &halves[0]);
    gsl_sort(all_ns, 1, COUNT);

    for (int rank = 1; rank <= COUNT; rank += 37) {
        double found_ns = orca_histogram_quantile_s(&halves[1], (rank - 0.5) / COUNT) * 1e9;

        g_assert_cmpfloat_with_epsilon(found_ns, all_ns[rank - 1], 0.008 * all_ns[rank - 1]);
    }
    orca_histogram_clear(&halves[0]);
    orca_histogram_clear(&halves[1]);
}

static void deliver(OrcaStats *stats, int second, int count, int64_t latency_ns)
{
    for (int i = 0; i < count; i++)
        orca_stats_latency(stats, second * NS_PER_S + i, latency_ns);
}

/* A second is assessed by the tuples of all processes together. */
static void test_objective_across_processes(void)
{
    OrcaStats here;
    OrcaStats there;

    orca_stats_init(&here, NS_PER_S, 100 * MS_NS);
    orca_stats_init(&there, NS_PER_S, 100 * MS_NS);
    deliver(&there, 0, 5, 200 * MS_NS);
    deliver(&here, 1, 99, MS_NS);
    deliver(&there, 1, 1, 200 * MS_NS);
    deliver(&here, 2, 98, MS_NS);
    deliver(&there, 2, 2, 200 * MS_NS);
    orca_stats_inspect(&here, 3 * NS_PER_S, 0, FALSE);
    orca_stats_inspect(&there, 5 * NS_PER_S, 4899 * MS_NS, FALSE);
    orca_stats_inspect(&there, 6 * NS_PER_S, 5900 * MS_NS, FALSE);

    g_autoptr(GBytes) packed = orca_stats_pack(&there);
    g_autoptr(GBytes) torn = g_bytes_new_from_bytes(packed, 0, g_bytes_get_size(packed) - 1);
    g_assert_false(orca_stats_merge_packed(&here, torn));
    g_assert_true(orca_stats_merge_packed(&here, packed));
    g_assert_cmpfloat(figure(&here, 10 * NS_PER_S, "slo_violation_s"), ==, 2);
    g_assert_cmpfloat_with_epsilon(figure(&here, 10 * NS_PER_S, "latency_mean_s"),
                                   (197 * 0.001 + 3 * 0.2) / 200, 1e-12);
    orca_stats_clear(&here);
    orca_stats_clear(&there);
}

static void test_recovery(void)
{
    OrcaStats stats;

    orca_stats_init(&stats, 0, 0);
    g_assert_true(isnan(figure(&stats, NS_PER_S, "recovery_s")));
    orca_stats_failure(&stats, 2500 * MS_NS);
    g_assert_true(orca_stats_inspect(&stats, 3 * NS_PER_S, NEVER_NS, TRUE));
    g_assert_true(orca_stats_inspect(&stats, 4 * NS_PER_S, 2600 * MS_NS, FALSE));
    g_assert_cmpfloat(figure(&stats, 4 * NS_PER_S, "recovery_s"), ==, 1.5);
    g_assert_false(orca_stats_inspect(&stats, 5 * NS_PER_S, 4500 * MS_NS, FALSE));
    g_assert_cmpfloat(figure(&stats, 9 * NS_PER_S, "recovery_s"), ==, 2.5);
    orca_stats_clear(&stats);
}

static void test_unbalanced_books_break_the_run(void)
{
    g_autoptr(GError) error = NULL;
    OrcaStats stats;

    orca_stats_init(&stats, 0, 0);
    stats.books = (OrcaBooks){.offered = 10, .created = 2, .delivered = 8, .pending = 3};
    g_assert_false(orca_stats_record(&stats, 0, NULL, &error));
    g_assert_cmpint(error->code, ==, 3);
    orca_stats_clear(&stats);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/stats/percentiles", test_percentiles_match_sorting);
    g_test_add_func("/stats/objective", test_objective_across_processes);
    g_test_add_func("/stats/recovery", test_recovery);
    g_test_add_func("/stats/unbalanced", test_unbalanced_books_break_the_run);
    return g_test_run();
}
