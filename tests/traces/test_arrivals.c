/* The tuples that partitions offer: their number, times, keys and fields. */
#include "tests/traces/sample.h"

#include "traces/arrivals.h"

#include <math.h>

#define LOG "time,user,bytes,tokens,price\n4,bo,30,3,1.5\n0,al,10,1,2\n2,al,,2,\n2,007,40,4,3\n"

static uint64_t count_before(const ArrivalPlan *plan, uint32_t partitions, int64_t end_ns)
{
    uint64_t count = 0;

    for (uint32_t i = 0; i < partitions; i++) {
        Arrivals cursor;

        for (arrivals_init(&cursor, plan, i, partitions); cursor.due_ns < end_ns; count++) {
            int64_t due_ns = cursor.due_ns;

            arrivals_advance(&cursor);
            g_assert_cmpint(cursor.due_ns, >=, due_ns);
        }
    }
    return count;
}

static void test_even_rate(void)
{
    ArrivalPlan plan = {.rate_per_s = 1000, .even = TRUE};
    Arrivals cursor;

    g_assert_cmpuint(count_before(&plan, 7, SECONDS(60)), ==, 60000);
    arrivals_init(&cursor, &plan, 2, 7);
    arrivals_advance(&cursor);
    g_assert_cmpint(cursor.due_ns, ==, 9000000);
    g_assert_cmpuint(arrivals_key(&cursor), ==, 9);

    plan.has_count = TRUE;
    plan.count = 5;
    g_assert_cmpuint(count_before(&plan, 7, NEVER_NS), ==, 5);
    g_assert_cmpuint(count_before(&(ArrivalPlan){.rate_per_s = 0}, 2, NEVER_NS), ==, 0);
}

static void test_poisson_totals(void)
{
    g_autoptr(Trace) trace = sample_open("0,1000\n50,0\n100,3000\n", "values", "rate", NULL);

    g_assert_cmpfloat_with_epsilon(
        count_before(&(ArrivalPlan){.rate_per_s = 2000}, 3, SECONDS(100)), 200000,
        4 * sqrt(200000));
    g_assert_cmpfloat_with_epsilon(count_before(&(ArrivalPlan){.trace = trace}, 3, SECONDS(100)),
                                   50000, 4 * sqrt(50000));
    g_assert_cmpfloat_with_epsilon(count_before(&(ArrivalPlan){.trace = trace}, 3, NEVER_NS),
                                   200000, 4 * sqrt(200000));
}

/* 10.4, 20.8 and 31.5 tuples are due by the rows' ends. */
static void test_counts_are_exact(void)
{
    g_autoptr(Trace) trace =
        sample_open("0,104\n60,104\n120,107\n", "values", "count", "scale", "0.1", NULL);

    for (uint32_t partitions = 1; partitions < 40; partitions += 6) {
        ArrivalPlan plan = {.trace = trace, .even = partitions % 4 == 1};

        g_assert_cmpuint(count_before(&plan, partitions, SECONDS(60)), ==, 10);
        g_assert_cmpuint(count_before(&plan, partitions, SECONDS(120)), ==, 21);
        g_assert_cmpuint(count_before(&plan, partitions, NEVER_NS), ==, 32);
    }
}

/* Exponential gaps exceed their mean with probability 1/e. */
static void test_counts_arrive_as_poisson(void)
{
    g_autoptr(Trace) trace = sample_open("0,100000\n", "values", "count", "step", "100s", NULL);
    double long_gaps = 0;
    Arrivals cursor;

    for (arrivals_init(&cursor, &(ArrivalPlan){.trace = trace}, 0, 1); cursor.due_ns != NEVER_NS;) {
        int64_t due_ns = cursor.due_ns;

        arrivals_advance(&cursor);
        long_gaps += cursor.due_ns - due_ns > 1000000;
    }
    g_assert_cmpfloat_with_epsilon(long_gaps / 100000, exp(-1), 0.005);
}

static void test_seek_equals_walk(void)
{
    g_autoptr(Trace) counts =
        sample_open("0,50\n1,0\n2,7\n3,90\n", "values", "count", "loop", "2", NULL);
    g_autoptr(Trace) rates = sample_open("0,50\n1,0\n2,90\n", "values", "rate", NULL);
    g_autoptr(Trace) events =
        sample_open(LOG, "values", "events", "loop", "1m", "scale", "2.5", NULL);
    const Trace *traces[] = {NULL, counts, rates, events};

    for (int i = 0; i < 8; i++) {
        ArrivalPlan plan = {
            .trace = traces[i / 2], .rate_per_s = 9, .even = i % 2, .keys = {KEYS_ZIPF, 99, 1}};
        Arrivals start;
        Arrivals sought;

        arrivals_init(&start, &plan, 1, 3);
        sought = start;
        for (int trial = 0; trial < 100; trial++) {
            uint64_t offset = (uint64_t)trial * 37 % 120;
            Arrivals walked = start;

            while (walked.offset < offset && walked.due_ns != NEVER_NS)
                arrivals_advance(&walked);
            arrivals_seek(&sought, offset);
            g_assert_cmpuint(sought.offset, ==, walked.offset);
            g_assert_cmpint(sought.due_ns, ==, walked.due_ns);
            g_assert_cmpuint(arrivals_key(&sought), ==, arrivals_key(&walked));
        }
    }
}

static void test_event_rows(void)
{
    g_autoptr(Trace) trace = sample_open(LOG, "key", "user", "size", "bytes", "cost", "tokens",
                                         "cost-unit", "2ms", NULL);
    const char *users[] = {"al", "al", "007", "bo"};
    const int64_t seconds[] = {0, 2, 2, 4};
    const int64_t sizes[] = {10, -1, 40, 30};
    const int64_t tokens[] = {1, 2, 4, 3};
    const double prices[] = {2, 0, 3, 1.5};
    uint64_t keys[4];
    Arrivals cursor;

    arrivals_init(&cursor, &(ArrivalPlan){.trace = trace}, 0, 1);
    for (int i = 0; i < 4; i++, arrivals_advance(&cursor)) {
        TraceValue values[5];
        TraceRow row;

        g_assert_true(arrivals_row(&cursor, &row));
        trace_row_values(trace, &row, values);
        g_assert_cmpint(cursor.due_ns, ==, SECONDS(seconds[i]));
        g_assert_cmpstr(values[1].text, ==, users[i]);
        g_assert_cmpint(values[3].integer, ==, tokens[i]);
        g_assert_cmpfloat(values[4].real, ==, prices[i]);
        g_assert_cmpint(row.size_bytes, ==, sizes[i]);
        g_assert_cmpint(row.cost_ns, ==, tokens[i] * 2000000);
        keys[i] = arrivals_key(&cursor);
    }
    g_assert_cmpint(cursor.due_ns, ==, NEVER_NS);
    g_assert_true(keys[0] == keys[1] && keys[1] != keys[3]);
}

/* More rows than are sorted in memory at once. 7,919 is prime, so this is a permutation. */
static void test_large_log_out_of_order(void)
{
    const int64_t rows = 600000;
    g_autoptr(GString) text = g_string_new("time,id\n");
    Arrivals cursor;

    for (int64_t i = 0; i < rows; i++)
        g_string_append_printf(text, "%d,%d\n", (int)(i * 7919 % rows), (int)(i * 7919 % rows));

    g_autoptr(Trace) trace = sample_open(text->str, "key", "id", NULL);
    for (arrivals_init(&cursor, &(ArrivalPlan){.trace = trace}, 0, 1); cursor.due_ns != NEVER_NS;
         arrivals_advance(&cursor)) {
        g_assert_cmpint(cursor.due_ns, ==, (int64_t)cursor.offset * NS_PER_S);
        g_assert_cmpuint(arrivals_key(&cursor), ==, cursor.offset);
    }
    g_assert_cmpuint(cursor.offset, ==, rows);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/arrivals/even-rate", test_even_rate);
    g_test_add_func("/arrivals/poisson-totals", test_poisson_totals);
    g_test_add_func("/arrivals/counts-are-exact", test_counts_are_exact);
    g_test_add_func("/arrivals/counts-arrive-as-poisson", test_counts_arrive_as_poisson);
    g_test_add_func("/arrivals/seek-equals-walk", test_seek_equals_walk);
    g_test_add_func("/arrivals/event-rows", test_event_rows);
    g_test_add_func("/arrivals/large-log-out-of-order", test_large_log_out_of_order);
    return g_test_run();
}
