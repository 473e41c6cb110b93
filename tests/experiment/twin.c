/* A twin fitted to made-up observations, whose costs and loads are known. */
#include "experiment/twin/twin.h"

#include "tests/support/fixture.h"

static const char job[] =
    "<scenario name='s' duration='1m'><hosts name='h' count='1'/><application name='A'>"
    "<operator name='in' kind='Source' rate='1/s'/><operator name='work' kind='Work' input='in'/>"
    "<operator name='out' kind='Sink' input='work'/></application></scenario>";

static void observe(Observed *observed, uint32_t vertex, Span span)
{
    span.parallelism = 1;
    for (span.from_s = 0; span.from_s < 30; span.from_s += 10) {
        span.to_s = span.from_s + 10;
        g_array_append_val(observed_spans(observed, vertex), span);
    }
}

/* In each 10 s the source reads 1,000 and falls 200 further behind, from 500 at first. `work` is
 * busy for 4 s, and passes on half. */
static void test_fit(void)
{
    Scenario *scenario = fixture_scenario(job, NULL);
    g_autoptr(Observed) observed = observed_new(scenario, scenario->graphs->pdata[0]);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);

    observe(observed, 0,
            (Span){.in = 1000, .out = 1000, .busy_s = 1, .backlog_growth = 200, .backlog = 500});
    observe(observed, 1, (Span){.in = 1000, .out = 500, .busy_s = 4});
    observe(observed, 2, (Span){.in = 500, .busy_s = 1});
    observed->restart_s = 10;

    g_assert_true(twin_loads(observed, "shop.xml", names, files, NULL));
    g_assert_cmpstr(files->pdata[0], ==, "shop-in.csv");
    g_assert_cmpstr(files->pdata[1], ==,
                    "time_s,rate\n0,50.0000\n10,120.0000\n20,120.0000\n30,120.0000\n");

    g_autoptr(OrcaNode) twin = twin_fit(observed, (char *const *)names->pdata);
    const OrcaNode *work =
        orca_node_child(orca_node_child(twin, "application", NULL), "operator", "work");
    g_assert_cmpstr(orca_node_get(work, "cost"), ==, "4ms");
    g_assert_cmpstr(orca_node_get(work, "selectivity"), ==, "0.5");
}

/* The sum of 1,000 exponential costs of 4 ms has a standard deviation of 126 ms. */
static void test_random_cost(void)
{
    Scenario *scenario = fixture_scenario(job, NULL);
    g_autoptr(Observed) observed = observed_new(scenario, scenario->graphs->pdata[0]);

    observe(observed, 0, (Span){.in = 1000, .out = 1000, .busy_s = 1});
    observe(observed, 1, (Span){.in = 1000, .out = 1000, .busy_s = 4});
    observe(observed, 2, (Span){.in = 1000, .busy_s = 4});
    for (uint32_t vertex = 1; vertex <= 2; vertex++) {
        double deviation_s = vertex == 1 ? 0.126 : 0.02;

        g_array_index(observed_spans(observed, vertex), Span, 0).busy_s += deviation_s;
        g_array_index(observed_spans(observed, vertex), Span, 1).busy_s -= deviation_s;
    }
    twin_settle(observed);

    g_autoptr(OrcaNode) twin = twin_fit(observed, (char *[]){"in.csv", NULL, NULL});
    const OrcaNode *application = orca_node_child(twin, "application", NULL);
    g_assert_cmpstr(orca_node_get(orca_node_child(application, "operator", "work"), "cost"), ==,
                    "exponential(4ms)");
    g_assert_cmpstr(orca_node_get(orca_node_child(application, "operator", "out"), "cost"), ==,
                    "4ms");
}

/* While the source is blocked, 300 records wait for the one replica of `work`, on the same
 * TaskManager. Flink's pool for one channel has 2 + 8 buffers, so each holds 30. */
static void test_buffers(void)
{
    Scenario *scenario = fixture_scenario(job, NULL);
    g_autoptr(Observed) observed = observed_new(scenario, scenario->graphs->pdata[0]);
    const OrcaEdge *edges = observed->graph->edges;

    observe(observed, 0, (Span){.in = 1000, .out = 1000, .blocked_s = 9});
    observe(observed, 1, (Span){.in = 1000, .out = 1000, .blocked_s = 1, .queue_size = 300});
    observe(observed, 2, (Span){.in = 1000, .queue_size = NAN});
    g_assert_cmpfloat(twin_buffers(observed, &edges[0]).sender, ==, 8 * 30);
    g_assert_cmpfloat(twin_buffers(observed, &edges[0]).reader, ==, 2 * 30);
    g_assert_cmpfloat(twin_buffers(observed, &edges[1]).sender, ==, 0);

    /* Nothing is assumed where what waits is not seen. */
    g_array_index(observed_spans(observed, 1), Span, 0).blocked_s = 9;
    g_assert_cmpfloat(twin_buffers(observed, &edges[1]).sender, ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/twin/fit", test_fit);
    g_test_add_func("/twin/buffers", test_buffers);
    g_test_add_func("/twin/random-cost", test_random_cost);
    return g_test_run();
}
