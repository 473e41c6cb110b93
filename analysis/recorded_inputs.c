/* Stores orchestrators' inputs and reads them back.
 *
 * A chunk is a GVariant array of (orchestrator, time, packed notice), compressed by zlib. A tick
 * has no bytes for its notice, and neither has a notice whose members are all zero, so a flag
 * tells them apart. */
#include "analysis/recorded_inputs.h"

#include <gio/gio.h>

#include "base/error.h"
#include "orca/site/codec.h"

#define CHUNK_TYPE "a(ayxbay)"
#define CHUNK_BYTES (1 << 20)
#define STEP_OVERHEAD_BYTES 32
#define FASTEST_COMPRESSION 1

struct InputWriter {
    Batch *batch;
    GVariantBuilder *chunk; /* NULL while it is empty */
    size_t bytes;
};

struct InputReader {
    Store *store;
    Query *chunks;
    GVariant *chunk;
    GVariant *step;
    gsize next;
};

/* Takes `converter`. NULL if the bytes are not what it expects. */
static GBytes *convert(GConverter *converter, GBytes *input)
{
    g_autoptr(GInputStream) source = g_memory_input_stream_new_from_bytes(input);
    g_autoptr(GInputStream) converted = g_converter_input_stream_new(source, converter);
    g_autoptr(GOutputStream) output = g_memory_output_stream_new_resizable();

    g_object_unref(converter);
    if (g_output_stream_splice(output, converted, G_OUTPUT_STREAM_SPLICE_CLOSE_TARGET, NULL, NULL) <
        0)
        return NULL;
    return g_memory_output_stream_steal_as_bytes(G_MEMORY_OUTPUT_STREAM(output));
}

InputWriter *input_writer_new(Batch *batch)
{
    InputWriter *writer = g_new0(InputWriter, 1);
    writer->batch = batch;
    return writer;
}

void input_writer_free(InputWriter *writer)
{
    g_clear_pointer(&writer->chunk, g_variant_builder_unref);
    g_free(writer);
}

void input_writer_flush(InputWriter *writer)
{
    if (writer->chunk == NULL)
        return;

    g_autoptr(GVariant) chunk = g_variant_ref_sink(g_variant_builder_end(writer->chunk));
    g_autoptr(GBytes) plain = g_variant_get_data_as_bytes(chunk);
    GZlibCompressor *zlib =
        g_zlib_compressor_new(G_ZLIB_COMPRESSOR_FORMAT_ZLIB, FASTEST_COMPRESSION);
    g_autoptr(GBytes) packed = convert(G_CONVERTER(zlib), plain);

    ORCA_CHECK(packed != NULL);
    batch_add(writer->batch, "add_recorded_inputs",
              CELLS(cell_blob(g_bytes_get_data(packed, NULL), g_bytes_get_size(packed))));
    g_clear_pointer(&writer->chunk, g_variant_builder_unref);
    writer->bytes = 0;
}

void input_writer_add(InputWriter *writer, const char *orchestrator, int64_t now_ns,
                      const OrcaNotice *notice)
{
    g_autoptr(GBytes) packed =
        notice != NULL ? orca_pack(&orca_notice_shape, notice) : g_bytes_new(NULL, 0);

    if (writer->chunk == NULL)
        writer->chunk = g_variant_builder_new(G_VARIANT_TYPE(CHUNK_TYPE));
    g_variant_builder_add(writer->chunk, "(^ayxb@ay)", orchestrator, (gint64)now_ns, notice != NULL,
                          g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, packed, TRUE));
    writer->bytes += g_bytes_get_size(packed) + STEP_OVERHEAD_BYTES;
    if (writer->bytes >= CHUNK_BYTES)
        input_writer_flush(writer);
}

InputReader *input_reader_new(Store *store, int64_t run_id)
{
    InputReader *reader = g_new0(InputReader, 1);
    reader->store = store;
    reader->chunks = store_query(store, "recorded_inputs", CELLS(cell_int(run_id)));
    return reader;
}

void input_reader_free(InputReader *reader)
{
    query_free(reader->chunks);
    g_clear_pointer(&reader->chunk, g_variant_unref);
    g_clear_pointer(&reader->step, g_variant_unref);
    g_free(reader);
}

static gboolean refuse_damaged(const InputReader *reader, GError **error)
{
    return spyhop_bad_input(error, "%s: the run's journal is damaged; record the run again",
                            store_path(reader->store));
}

static gboolean read_chunk(InputReader *reader, GError **error)
{
    if (!query_next(reader->chunks)) {
        store_check(reader->store, error);
        return FALSE;
    }

    g_autoptr(GBytes) packed = query_bytes(reader->chunks, 0);
    GZlibDecompressor *zlib = g_zlib_decompressor_new(G_ZLIB_COMPRESSOR_FORMAT_ZLIB);
    g_autoptr(GBytes) plain = convert(G_CONVERTER(zlib), packed);
    if (plain == NULL)
        return refuse_damaged(reader, error);

    g_clear_pointer(&reader->chunk, g_variant_unref);
    reader->chunk =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(CHUNK_TYPE), plain, FALSE));
    reader->next = 0;
    return TRUE;
}

gboolean input_reader_next(InputReader *reader, RecordedInput *step, GError **error)
{
    while (reader->chunk == NULL || reader->next == g_variant_n_children(reader->chunk)) {
        if (!read_chunk(reader, error))
            return FALSE;
    }
    g_clear_pointer(&reader->step, g_variant_unref);
    reader->step = g_variant_get_child_value(reader->chunk, reader->next++);

    g_autoptr(GVariant) notice = NULL;
    gboolean has_notice = FALSE;
    gint64 now_ns = 0;
    g_variant_get(reader->step, "(^&ayxb@ay)", &step->orchestrator, &now_ns, &has_notice, &notice);
    step->now_ns = now_ns;
    step->notice = NULL;
    if (!has_notice)
        return TRUE;

    g_autoptr(GBytes) packed = g_bytes_new(g_variant_get_data(notice), g_variant_get_size(notice));
    step->notice = orca_unpack(&orca_notice_shape, packed);
    return step->notice != NULL || refuse_damaged(reader, error);
}
