/* Puts the page's style, scripts and data into its template. */
#include "report/page.h"

#include "report/resources.h"

#define FOLDER "/report/"
#define INCLUDE "@include\\(([a-z.]+)\\)"
#define SOURCE_MAP "//# sourceMappingURL="

/* Packed, it is a fifth of the size, and no name in it can be taken for markup. */
static void append_packed(GString *html, const char *data)
{
    g_autoptr(GZlibCompressor) gzip = g_zlib_compressor_new(G_ZLIB_COMPRESSOR_FORMAT_GZIP, -1);
    g_autoptr(GOutputStream) memory = g_memory_output_stream_new_resizable();
    g_autoptr(GOutputStream) stream = g_converter_output_stream_new(memory, G_CONVERTER(gzip));

    ORCA_CHECK(g_output_stream_write_all(stream, data, strlen(data), NULL, NULL, NULL));
    ORCA_CHECK(g_output_stream_close(stream, NULL, NULL));

    GMemoryOutputStream *packed = G_MEMORY_OUTPUT_STREAM(memory);
    g_autofree char *text = g_base64_encode(g_memory_output_stream_get_data(packed),
                                            g_memory_output_stream_get_data_size(packed));
    g_string_append(html, text);
}

static GBytes *find(const char *name)
{
    g_autofree char *path = g_strconcat(FOLDER, name, NULL);
    GBytes *bytes = g_resource_lookup_data(report_get_resource(), path, 0, NULL);

    ORCA_CHECK(bytes != NULL);
    return bytes;
}

static gboolean include(const GMatchInfo *match, GString *html, gpointer data)
{
    g_autofree char *name = g_match_info_fetch(match, 1);

    if (g_str_equal(name, "data")) {
        append_packed(html, data);
        return FALSE;
    }

    g_autoptr(GBytes) bytes = find(name);
    const char *text = g_bytes_get_data(bytes, NULL);
    const char *map = g_strrstr(text, SOURCE_MAP);
    g_string_append_len(html, text, map != NULL ? map - text : -1);
    return FALSE;
}

char *page_html(const char *data)
{
    g_autoptr(GBytes) template = find("page.html");
    g_autoptr(GRegex) mark = g_regex_new(INCLUDE, 0, 0, NULL);

    return g_regex_replace_eval(mark, g_bytes_get_data(template, NULL), -1, 0, 0, include,
                                (gpointer)data, NULL);
}
