/* Feeds arbitrary bytes to the trace readers; whatever they accept must be a sound trace.
 *
 * As a test it runs seeded mutations of the files in corpus/, where each finding is kept too.
 * `-m slow` runs a hundred times as many. With -DSPYHOP_LIBFUZZER it is a libFuzzer target. */
#include "tests/traces/sample.h"

#include "traces/arrivals.h"
#include "traces/outages.h"

#include <string.h>

static void check_load(const Trace *trace)
{
    TraceStep previous = {0};
    TraceStep step;
    Arrivals cursor;

    for (uint64_t i = 0; trace_step(trace, i, &step); i++, previous = step)
        g_assert_true(step.start_ns == previous.end_ns && step.end_ns > step.start_ns &&
                      step.tuples >= 0);
    g_assert_cmpint(previous.end_ns, ==, trace_length_ns(trace));

    arrivals_init(&cursor, &(ArrivalPlan){.trace = trace}, 0, 1);
    for (; cursor.offset < 50 && cursor.due_ns != NEVER_NS; arrivals_advance(&cursor))
        g_assert_true(cursor.due_ns >= 0 && cursor.due_ns < previous.end_ns);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = sample_file(size > 0 ? (const char *)data : "", (gssize)size);
    const char *values = WORDS("count", "rate", "counter", "events")[size % 4];
    g_autoptr(GError) error = NULL;
    g_autoptr(Trace) trace = trace_inspect(WORDS("file", path, "values", values), "fuzz:1", &error);
    g_autoptr(FailureTrace) failures = failure_trace_inspect(WORDS("file", path), "fuzz:1", NULL);

    if (trace != NULL)
        check_load(trace);
    else
        g_assert_error(error, SPYHOP_ERROR, SPYHOP_ERROR_INPUT);

    if (failures != NULL) {
        Fit between;
        Fit repair;

        g_array_unref(failure_trace_outages(failures, WORDS("a", "b", "c"), 1, NEVER_NS));
        failure_trace_fit(failures, &between, &repair);
    }
    return 0;
}

#ifndef SPYHOP_LIBFUZZER

static void mutate(GString *text, DrawStream *stream)
{
    static const char *const pieces[] = {
        "\"",          ",",          ";",
        "\n",          "#",          "-",
        "[",           "]",          "{",
        "}",           ":",          " ",
        "\\",          "\xff",       "0",
        ".",           "e99",        "NaN",
        "null",        "999999999",  "6900000000000000000",
        "-2200000000", "1900-01-01", "2190-12-31",
    };
    gssize at = (gssize)draw_below(stream, text->len + 1);
    gssize length = (gssize)draw_below(stream, 12);
    uint64_t kind = draw_below(stream, 16);

    if (kind == 0)
        g_string_truncate(text, at);
    else if (kind < 9)
        g_string_erase(text, at, MIN(length, (gssize)text->len - at));
    if (kind > 5)
        g_string_insert(text, at, pieces[draw_below(stream, G_N_ELEMENTS(pieces))]);
}

static void test_file(gconstpointer path)
{
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *content = NULL;
    DrawStream stream = draw_stream(1, name, "fuzz");
    gsize length = 0;

    g_assert_true(g_file_get_contents(path, &content, &length, NULL));
    for (int round = 0; round < (g_test_slow() ? 10000 : 100); round++) {
        g_autoptr(GString) text = g_string_new_len(content, (gssize)length);

        for (int changes = round % 4 + (round > 0); changes > 0; changes--)
            mutate(text, &stream);
        LLVMFuzzerTestOneInput((const uint8_t *)text->str, text->len);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);

    g_autofree char *folder = g_test_build_filename(G_TEST_DIST, "tests", "traces", "corpus", NULL);
    g_autoptr(GDir) corpus = g_dir_open(folder, 0, NULL);

    g_assert_nonnull(corpus);
    for (const char *name; (name = g_dir_read_name(corpus)) != NULL;) {
        g_autofree char *test = g_strconcat("/fuzz/", name, NULL);

        g_test_add_data_func_full(test, g_build_filename(folder, name, NULL), test_file, g_free);
    }
    return g_test_run();
}

#endif
