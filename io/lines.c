/* Cuts bytes into lines of UTF-8, however they were saved. */
#include "io/lines.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

#define UTF8_MARK "\xef\xbb\xbf"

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
        converted = text_from_legacy(line->str, NULL);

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
        if (lines->partial->len > IO_MAX_LINE_LENGTH) {
            return spyhop_run_broke(error,
                                    "%" G_GUINT64_FORMAT ": the line is longer than %zu KiB; "
                                    "give text with one record a line",
                                    lines->count + 1, IO_MAX_LINE_LENGTH >> 10);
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

gboolean io_text_open(IoTextFile *file, const char *path, uint64_t offset, GError **error)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    g_autoptr(GError) cause = NULL;
    struct stat status;

    *file = (IoTextFile){.path = g_strdup(path)};
    if (descriptor < 0)
        return io_system_error(error, path, "read it", "check the path");
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode) ||
        lseek(descriptor, (off_t)offset, SEEK_SET) < 0) {
        close(descriptor);
        return spyhop_run_broke(error, "%s: is not an ordinary file; name one that is", path);
    }
    file->text = text_open(descriptor, &cause);
    return file->text != NULL || spyhop_run_broke(error, "%s:1: %s", path, cause->message);
}

IoProgress io_text_read(IoTextFile *file, IoChannel *channel, GError **error)
{
    char chunk[IO_CHUNK_BYTES];

    while (io_channel_has_room(channel)) {
        g_autoptr(GError) cause = NULL;
        gssize size = text_read(file->text, chunk, sizeof chunk, &cause);

        if (size < 0) {
            spyhop_run_broke(error, "%s:%" G_GUINT64_FORMAT ": %s", file->path,
                             file->lines.count + 1, cause->message);
            return IO_FAILED;
        }
        if (!io_lines_feed(&file->lines, channel, chunk, (size_t)size, error)) {
            g_prefix_error(error, "%s:", file->path);
            return IO_FAILED;
        }
        if (size == 0)
            return IO_DONE;
    }
    return IO_AGAIN;
}

void io_text_close(IoTextFile *file)
{
    g_clear_pointer(&file->text, text_close);
    g_clear_pointer(&file->path, g_free);
    io_lines_clear(&file->lines);
}
