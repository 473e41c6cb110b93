/* Splits a file into lines, in constant memory. */
#include "traces/input.h"

#include "base/error.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define CHUNK_BYTES ((size_t)1 << 16)
#define BUFFER_BYTES (MAX_LINE_BYTES + 2 * CHUNK_BYTES)

/* Real logs pack 5 to 50 times; gzip's own ceiling, which only a run of one byte nears, is 1,032.
 */
#define MAX_UNPACKING_RATIO 400
#define MIN_CHECKED_BYTES (UINT64_C(32) << 20)

struct Input {
    char *path;
    TextFile *file;
    char *buffer;
    size_t start;
    size_t end;
    gboolean at_end;
    gboolean is_ascii;
    gboolean lacks_line_end;
    char *recoded;
    uint64_t line;
};

static gboolean refuse(const Input *input, const char *cause_and_fix, GError **error)
{
    uint64_t line = input->line + 1;

    for (size_t i = input->start; i < input->end; i++)
        line += input->buffer[i] == '\n';
    return spyhop_bad_input(error, "%s:%" G_GUINT64_FORMAT ": %s", input->path, line,
                            cause_and_fix);
}

static gboolean is_ascii(const char *text, size_t length)
{
    uint64_t bits = 0;
    size_t i = 0;

    for (uint64_t word; i + sizeof word <= length; i += sizeof word) {
        memcpy(&word, text + i, sizeof word);
        bits |= word;
    }
    for (; i < length; i++)
        bits |= (unsigned char)text[i];
    return (bits & UINT64_C(0x8080808080808080)) == 0;
}

/* Appends a chunk. The unread part of the buffer must be within the line limit. */
static gboolean fill(Input *input, GError **error)
{
    memmove(input->buffer, input->buffer + input->start, input->end - input->start);
    input->end -= input->start;
    input->start = 0;

    g_autoptr(GError) failure = NULL;
    char *into = input->buffer + input->end;
    gssize count = text_read(input->file, into, CHUNK_BYTES, &failure);
    uint64_t unpacked_bytes = text_unpacked_bytes(input->file);

    if (count < 0)
        return refuse(input, failure->message, error);
    if (unpacked_bytes > MIN_CHECKED_BYTES &&
        unpacked_bytes / MAX_UNPACKING_RATIO > text_stored_bytes(input->file))
        return refuse(input,
                      "it unpacks to over " G_STRINGIFY(
                          MAX_UNPACKING_RATIO) " times its size, which is the limit; if it is a "
                                               "real trace, unpack it first",
                      error);

    size_t length = strnlen(into, (size_t)count);

    input->at_end = count == 0;
    input->is_ascii = input->is_ascii && is_ascii(into, length);
    input->end += length;
    input->buffer[input->end] = '\0';
    return length == (size_t)count ||
           refuse(input, "this is not text; save it as CSV or JSON, plain or packed with gzip",
                  error);
}

Input *input_open(const char *path, GError **error)
{
    return input_open_as(path, path, error);
}

Input *input_open_as(const char *path, const char *name, GError **error)
{
    g_autoptr(Input) input = g_new0(Input, 1);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);

    if (descriptor < 0) {
        spyhop_bad_input(error, "%s: %s; check the path and its permissions", path,
                         g_strerror(errno));
        return NULL;
    }
    input->path = g_strdup(name);
    input->buffer = g_malloc(BUFFER_BYTES);
    input->is_ascii = TRUE;
    input->file = text_open(descriptor, error);
    if (input->file == NULL) {
        g_prefix_error(error, "%s:1: ", name);
        return NULL;
    }
    while (!input->at_end && input->end < MAX_LINE_BYTES) {
        if (!fill(input, error))
            return NULL;
    }
    return g_steal_pointer(&input);
}

void input_free(Input *input)
{
    if (input == NULL)
        return;
    text_close(input->file);
    g_free(input->recoded);
    g_free(input->buffer);
    g_free(input->path);
    g_free(input);
}

const char *input_start(const Input *input)
{
    return input->buffer + input->start;
}

char *input_line(Input *input, size_t *length, GError **error)
{
    char *end;

    while ((end = memchr(input->buffer + input->start, '\n', input->end - input->start)) == NULL) {
        if (input->end - input->start > MAX_LINE_BYTES) {
            refuse(input, "the line is longer than the limit of 1 MiB; put one row on each", error);
            return NULL;
        }
        if (input->at_end && input->start == input->end)
            return NULL;
        if (input->at_end) {
            input->lacks_line_end = TRUE;
            input->buffer[input->end++] = '\n';
        } else if (!fill(input, error)) {
            return NULL;
        }
    }

    char *line = input->buffer + input->start;
    *end = '\0';
    *length = (size_t)(end - line);
    input->start += *length + 1;
    input->line++;
    if (input->is_ascii || g_utf8_validate_len(line, *length, NULL))
        return line;

    g_free(input->recoded);
    input->recoded = text_from_legacy(line, NULL);
    *length = strlen(input->recoded);
    return input->recoded;
}

uint64_t input_line_number(const Input *input)
{
    return input->line;
}

gboolean input_lacks_line_end(const Input *input)
{
    return input->lacks_line_end;
}

char *input_rest(Input *input, size_t limit_bytes, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (;;) {
        g_string_append_len(text, input_start(input), (gssize)(input->end - input->start));
        for (; input->start < input->end; input->start++)
            input->line += input->buffer[input->start] == '\n';
        if (text->len > limit_bytes) {
            spyhop_bad_input(error,
                             "%s:1: the document is over the limit of %zu MiB; export a shorter "
                             "period, or use CSV or JSON Lines",
                             input->path, limit_bytes >> 20);
            return NULL;
        }
        if (input->at_end)
            break;
        if (!fill(input, error))
            return NULL;
    }
    if (!g_utf8_validate_len(text->str, text->len, NULL))
        return text_from_legacy(text->str, NULL);
    return g_string_free(g_steal_pointer(&text), FALSE);
}
