/* Scratch files and assertions for the tests of traces. */
#include "tests/traces/sample.h"

#include <gio/gio.h>
#include <glib/gstdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *scratch_path;

static void remove_scratch(void)
{
    (void)g_unlink(scratch_path);
    g_free(scratch_path);
}

const char *sample_file(const char *content, gssize length)
{
    if (scratch_path == NULL) {
        close(g_file_open_tmp("trace-XXXXXX", &scratch_path, NULL));
        g_assert_cmpint(atexit(remove_scratch), ==, 0);
    }

    size_t bytes = length < 0 ? strlen(content) : (size_t)length;
    FILE *file = fopen(scratch_path, "wb");
    g_assert_nonnull(file);
    g_assert_cmpuint(fwrite(content, 1, bytes, file), ==, bytes);
    g_assert_cmpint(fclose(file), ==, 0);
    return scratch_path;
}

static Trace *open_with(const char *content, va_list arguments, GError **error)
{
    g_autoptr(GPtrArray) options = g_ptr_array_new();
    char *text;

    if (content != NULL) {
        g_ptr_array_add(options, "file");
        g_ptr_array_add(options, (char *)sample_file(content, -1));
    }
    do {
        text = va_arg(arguments, char *);
        g_ptr_array_add(options, text);
    } while (text != NULL);
    return trace_open((const char *const *)options->pdata, NULL, "s.xml:7", error);
}

Trace *sample_open(const char *content, ...)
{
    g_autoptr(GError) error = NULL;
    va_list arguments;

    va_start(arguments, content);
    Trace *trace = open_with(content, arguments, &error);
    va_end(arguments);
    g_assert_no_error(error);
    return trace;
}

void sample_refused(const char *pattern, const char *content, ...)
{
    g_autofree char *glob = g_strconcat("*", pattern, "*", NULL);
    g_autoptr(GError) error = NULL;
    va_list arguments;

    va_start(arguments, content);
    g_autoptr(Trace) trace = open_with(content, arguments, &error);
    va_end(arguments);
    if (trace != NULL || !g_pattern_match_simple(glob, error->message))
        g_error("expected '%s', got: %s", pattern, trace != NULL ? "a trace" : error->message);
    g_assert_error(error, SPYHOP_ERROR, SPYHOP_ERROR_INPUT);
}

void sample_assert_steps(Trace *trace, const char *expected)
{
    g_autoptr(GString) text = g_string_new(NULL);
    TraceStep step;

    for (uint64_t i = 0; trace_step(trace, i, &step); i++)
        g_string_append_printf(text, "%s%.9g-%.9g:%.9g", i > 0 ? " " : "",
                               ns_to_seconds(step.start_ns), ns_to_seconds(step.end_ns),
                               step.tuples);
    g_assert_cmpstr(text->str, ==, expected);
    trace_free(trace);
}

void sample_assert_noted(const Trace *trace, const char *part)
{
    g_autofree char *notes = g_strjoinv("\n", trace_summary(trace)->notes);

    if (strstr(notes, part) == NULL)
        g_error("expected a note with '%s', got: %s", part, notes);
}

GBytes *sample_gzip(const char *text)
{
    g_autoptr(GZlibCompressor) packer = g_zlib_compressor_new(G_ZLIB_COMPRESSOR_FORMAT_GZIP, -1);
    gsize room = strlen(text) + 100;
    char *packed = g_malloc(room);
    gsize used = 0;
    gsize made = 0;

    g_assert_cmpint(g_converter_convert(G_CONVERTER(packer), text, strlen(text), packed, room,
                                        G_CONVERTER_INPUT_AT_END, &used, &made, NULL),
                    ==, G_CONVERTER_FINISHED);
    return g_bytes_new_take(packed, made);
}
