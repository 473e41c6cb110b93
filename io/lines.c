/* Cuts bytes into lines of UTF-8, however they were saved. */
#include "io/lines.h"

#include <fcntl.h>
#include <gio/gunixinputstream.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

#define UTF8_MARK "\xef\xbb\xbf"

static char *from_latin1(const GString *line)
{
    GString *text = g_string_sized_new(line->len);

    for (size_t i = 0; i < line->len; i++)
        g_string_append_unichar(text, (unsigned char)line->str[i]);
    return g_string_free(text, FALSE);
}

/* Fixed-width exports pad with them, and a value cannot hold one. */
static void drop_nuls(GString *line)
{
    size_t kept = strlen(line->str);

    for (size_t i = kept; i < line->len; i++)
        if (line->str[i] != '\0')
            line->str[kept++] = line->str[i];
    g_string_truncate(line, kept);
}

static void give_line(IoLines *lines, IoChannel *channel)
{
    GString *line = lines->partial;
    g_autofree char *converted = NULL;

    drop_nuls(line);
    if (lines->count == 0 && g_str_has_prefix(line->str, UTF8_MARK))
        g_string_erase(line, 0, (gssize)strlen(UTF8_MARK));
    if (!g_utf8_validate_len(line->str, line->len, NULL))
        converted = from_latin1(line);

    const char *values[] = {converted != NULL ? converted : line->str, lines->name};

    io_channel_give(channel, ORCA_IO_DATA, ++lines->count, values, lines->name != NULL ? 2 : 1);
    g_string_truncate(line, 0);
}

gboolean io_lines_feed(IoLines *lines, IoChannel *channel, const char *bytes, size_t size,
                       GError **error)
{
    if (lines->partial == NULL)
        lines->partial = g_string_new(NULL);
    if (size == 0 && lines->partial->len > 0)
        give_line(lines, channel);
    for (size_t at = 0; at < size; at++) {
        size_t start = at;

        if (lines->after_return && bytes[at] == '\n') {
            lines->after_return = FALSE;
            continue;
        }
        while (at < size && bytes[at] != '\n' && bytes[at] != '\r')
            at++;
        g_string_append_len(lines->partial, bytes + start, (gssize)(at - start));
        if (lines->partial->len > IO_LONGEST_LINE) {
            return spyhop_run_broke(error,
                                    "%" G_GUINT64_FORMAT ": the line is longer than %zu KiB; "
                                    "give text with one record a line",
                                    lines->count + 1, IO_LONGEST_LINE >> 10);
        }
        lines->after_return = at < size && bytes[at] == '\r';
        if (at < size)
            give_line(lines, channel);
    }
    return TRUE;
}

void io_lines_clear(IoLines *lines)
{
    if (lines->partial != NULL)
        g_string_free(lines->partial, TRUE);
    *lines = (IoLines){0};
}

/* ---- Files ---- */

static void wrap(IoTextFile *file, GInputStream *outer)
{
    g_object_unref(file->stream);
    file->stream = outer;
}

static void convert(IoTextFile *file, void *converter)
{
    wrap(file, g_converter_input_stream_new(file->stream, converter));
    g_object_unref(converter);
    file->plain = FALSE;
}

/* The first two bytes, which stay unread; zero if there are fewer. */
static unsigned peek_magic(IoTextFile *file)
{
    unsigned char magic[2];

    wrap(file, g_buffered_input_stream_new(file->stream));

    GBufferedInputStream *buffered = G_BUFFERED_INPUT_STREAM(file->stream);

    g_buffered_input_stream_fill(buffered, -1, NULL, NULL);
    if (g_buffered_input_stream_peek(buffered, magic, 0, sizeof magic) < sizeof magic)
        return 0;
    return (unsigned)magic[0] << 8 | magic[1];
}

static void decode(IoTextFile *file)
{
    enum {
        GZIP = 0x1f8b,
        UTF16_LITTLE = 0xfffe,
        UTF16_BIG = 0xfeff
    };
    unsigned magic = peek_magic(file);

    if (magic == GZIP) {
        convert(file, g_zlib_decompressor_new(G_ZLIB_COMPRESSOR_FORMAT_GZIP));
        magic = peek_magic(file);
    }
    if (magic == UTF16_LITTLE || magic == UTF16_BIG)
        convert(file, g_charset_converter_new("UTF-8", "UTF-16", NULL));
}

gboolean io_text_open(IoTextFile *file, const char *path, uint64_t offset, GError **error)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;

    *file = (IoTextFile){.path = g_strdup(path), .plain = TRUE, .offset = offset};
    if (descriptor < 0)
        return io_system_error(error, path, "read it", "check the path");
    file->stream = g_unix_input_stream_new(descriptor, TRUE);
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return spyhop_run_broke(error, "%s: is not an ordinary file; name one that is", path);
    if (offset == 0)
        decode(file);
    else if (lseek(descriptor, (off_t)offset, SEEK_SET) < 0)
        return io_system_error(error, path, "continue it", "move whole files into the folder");
    return TRUE;
}

IoProgress io_text_read(IoTextFile *file, IoChannel *channel, GError **error)
{
    char chunk[IO_CHUNK_BYTES];

    while (io_channel_has_room(channel)) {
        g_autoptr(GError) cause = NULL;
        gssize size = g_input_stream_read(file->stream, chunk, sizeof chunk, NULL, &cause);

        if (size < 0) {
            spyhop_run_broke(error, "%s:%" G_GUINT64_FORMAT ": %s; copy the whole file again",
                             file->path, file->lines.count + 1, cause->message);
            return IO_FAILED;
        }
        if (!io_lines_feed(&file->lines, channel, chunk, (size_t)size, error)) {
            g_prefix_error(error, "%s:", file->path);
            return IO_FAILED;
        }
        if (size == 0)
            return IO_DONE;
        file->offset += (uint64_t)size;
    }
    return IO_AGAIN;
}

void io_text_close(IoTextFile *file)
{
    g_clear_object(&file->stream);
    g_clear_pointer(&file->path, g_free);
    io_lines_clear(&file->lines);
}
