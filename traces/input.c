/* Unpacks, decodes and splits a file into lines, in constant memory. */
#include "traces/input.h"

#include "base/error.h"

#include <errno.h>
#include <gio/gio.h>
#include <stdio.h>
#include <string.h>

#define CHUNK_BYTES ((size_t)1 << 16)
#define BUFFER_BYTES (INPUT_LINE_LIMIT_BYTES + 2 * CHUNK_BYTES)

/* Real logs pack 5 to 50 times; gzip's own ceiling, which only a run of one byte nears, is 1,032.
 */
#define UNPACKING_RATIO_LIMIT 400
#define UNPACKED_FREELY_BYTES (UINT64_C(32) << 20)

/* One step from stored bytes to UTF-8. GConverterInputStream would stop, silently, after the first
 * member of a gzip file made by `cat a.gz b.gz`. */
typedef struct {
    GConverter *converter;
    char pending[CHUNK_BYTES];
    size_t start;
    size_t end;
    gboolean is_whole; /* what was consumed so far could be the entire file */
} Stage;

struct Input {
    char *path;
    FILE *file;
    Stage *gzip;
    Stage *utf16;
    uint64_t stored_bytes;
    uint64_t unpacked_bytes;
    char *buffer;
    size_t start;
    size_t end;
    gboolean at_end;
    gboolean after_return;
    gboolean is_ascii;
    gboolean lacks_line_end;
    char *recoded;
    uint64_t line;
};

typedef gssize (*Source)(Input *input, char *into, size_t room, GError **error);

static gssize refuse(const Input *input, const char *cause_and_fix, GError **error)
{
    uint64_t line = input->line + 1;

    for (size_t i = input->start; i < input->end; i++)
        line += input->buffer[i] == '\n';
    spyhop_bad_input(error, "%s:%" G_GUINT64_FORMAT ": %s", input->path, line, cause_and_fix);
    return -1;
}

static gssize read_stored(Input *input, char *into, size_t room, GError **error)
{
    size_t count = fread(into, 1, room, input->file);

    if (ferror(input->file))
        return refuse(input, "cannot read on; check the file and its disk", error);
    input->stored_bytes += count;
    return (gssize)count;
}

static gssize convert(Input *input, Stage *stage, Source source, char *into, size_t room,
                      GError **error)
{
    for (;;) {
        g_autoptr(GError) fault = NULL;
        gsize used = 0;
        gsize made = 0;

        memmove(stage->pending, stage->pending + stage->start, stage->end - stage->start);
        stage->end -= stage->start;
        stage->start = 0;

        gssize added = 0;
        if (stage->end < CHUNK_BYTES / 2)
            added = source(input, stage->pending + stage->end, CHUNK_BYTES - stage->end, error);
        if (added < 0)
            return -1;
        stage->end += (size_t)added;
        if (stage->end == 0 && stage->is_whole)
            return 0;

        GConverterResult result =
            g_converter_convert(stage->converter, stage->pending, stage->end, into, room,
                                G_CONVERTER_NO_FLAGS, &used, &made, &fault);
        if (result == G_CONVERTER_ERROR || (used == 0 && made == 0 && added == 0))
            return refuse(input, "the file is cut off or damaged; copy or export it again", error);

        stage->start = used;
        stage->is_whole = stage != input->gzip || result == G_CONVERTER_FINISHED;
        if (result == G_CONVERTER_FINISHED)
            g_converter_reset(stage->converter);
        if (made > 0)
            return (gssize)made;
    }
}

static gssize read_unpacked(Input *input, char *into, size_t room, GError **error)
{
    if (input->gzip == NULL)
        return read_stored(input, into, room, error);

    gssize count = convert(input, input->gzip, read_stored, into, room, error);
    input->unpacked_bytes += (uint64_t)MAX(count, 0);
    if (input->unpacked_bytes > UNPACKED_FREELY_BYTES &&
        input->unpacked_bytes / input->stored_bytes > UNPACKING_RATIO_LIMIT)
        return refuse(
            input,
            "it unpacks to over " G_STRINGIFY(
                UNPACKING_RATIO_LIMIT) " times its size, "
                                       "which is the limit; if it is a real trace, unpack it first",
            error);
    return count;
}

/* Makes every line end a line feed. Returns the new length. */
static size_t unify_line_ends(Input *input, char *text, size_t length)
{
    size_t kept = 0;

    if (!input->after_return && memchr(text, '\r', length) == NULL)
        return length;
    for (size_t i = 0; i < length; i++) {
        char byte = text[i];

        text[kept] = (char)(byte == '\r' ? '\n' : byte);
        kept += !(byte == '\n' && input->after_return);
        input->after_return = byte == '\r';
    }
    return kept;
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

    char *into = input->buffer + input->end;
    gssize count = input->utf16 != NULL
                       ? convert(input, input->utf16, read_unpacked, into, CHUNK_BYTES, error)
                       : read_unpacked(input, into, CHUNK_BYTES, error);
    if (count < 0)
        return FALSE;

    size_t length = unify_line_ends(input, into, (size_t)count);
    size_t text_length = strnlen(into, length);

    input->at_end = count == 0;
    input->is_ascii = input->is_ascii && is_ascii(into, length);
    input->end += text_length;
    input->buffer[input->end] = '\0';
    if (text_length == length)
        return TRUE;
    refuse(input, "this is not text; save it as CSV or JSON, plain or with gzip", error);
    return FALSE;
}

static Stage *new_stage(gpointer converter)
{
    Stage *stage = g_new0(Stage, 1);

    stage->converter = converter;
    stage->is_whole = TRUE;
    return stage;
}

static void restart(Input *input)
{
    (void)fseek(input->file, 0, SEEK_SET);
    if (input->gzip != NULL) {
        g_converter_reset(input->gzip->converter);
        input->gzip->start = input->gzip->end = 0;
        input->gzip->is_whole = TRUE;
    }
}

static gboolean choose_stages(Input *input, GError **error)
{
    unsigned char head[4] = {1, 1, 1, 1};
    const char *encoding = NULL;

    if (read_stored(input, (char *)head, sizeof head, error) < 0)
        return FALSE;
    if (head[0] == 0x1f && head[1] == 0x8b) {
        input->gzip = new_stage(g_zlib_decompressor_new(G_ZLIB_COMPRESSOR_FORMAT_GZIP));
        restart(input);
        if (read_unpacked(input, (char *)head, sizeof head, error) < 0)
            return FALSE;
    }
    restart(input);

    if ((head[0] == 0xff && head[1] == 0xfe) || (head[0] != 0 && head[1] == 0 && head[3] == 0))
        encoding = "UTF-16LE";
    if ((head[0] == 0xfe && head[1] == 0xff) || (head[0] == 0 && head[1] != 0 && head[2] == 0))
        encoding = "UTF-16BE";
    if (encoding == NULL)
        return TRUE;

    GCharsetConverter *converter = g_charset_converter_new("UTF-8", encoding, NULL);
    if (converter == NULL)
        return spyhop_bad_input(error, "%s:1: this system cannot read %s; save it as UTF-8",
                                input->path, encoding);
    input->utf16 = new_stage(converter);
    return TRUE;
}

Input *input_open(const char *path, GError **error)
{
    g_autoptr(Input) input = g_new0(Input, 1);

    input->path = g_strdup(path);
    input->buffer = g_malloc(BUFFER_BYTES);
    input->is_ascii = TRUE;
    input->file = fopen(path, "rbe");
    if (input->file == NULL) {
        spyhop_bad_input(error, "%s: %s; check the path and its permissions", path,
                         g_strerror(errno));
        return NULL;
    }
    if (!choose_stages(input, error))
        return NULL;

    while (!input->at_end && input->end < INPUT_LINE_LIMIT_BYTES) {
        if (!fill(input, error))
            return NULL;
    }
    if (g_str_has_prefix(input->buffer, "\xef\xbb\xbf")) {
        input->start = 3;
        input->is_ascii = is_ascii(input->buffer + 3, input->end - 3);
    }
    return g_steal_pointer(&input);
}

static void free_stage(Stage *stage)
{
    if (stage != NULL)
        g_object_unref(stage->converter);
    g_free(stage);
}

void input_free(Input *input)
{
    if (input == NULL)
        return;
    if (input->file != NULL)
        (void)fclose(input->file);
    free_stage(input->gzip);
    free_stage(input->utf16);
    g_free(input->recoded);
    g_free(input->buffer);
    g_free(input->path);
    g_free(input);
}

const char *input_start(const Input *input)
{
    return input->buffer + input->start;
}

/* What is not UTF-8 came from a Western European Windows program, or is Latin-1. */
static char *recode(const char *text)
{
    char *recoded = g_convert(text, -1, "UTF-8", "WINDOWS-1252", NULL, NULL, NULL);

    if (recoded == NULL)
        recoded = g_convert(text, -1, "UTF-8", "ISO-8859-1", NULL, NULL, NULL);
    return recoded != NULL ? recoded : g_utf8_make_valid(text, -1);
}

char *input_line(Input *input, size_t *length, GError **error)
{
    char *end;

    while ((end = memchr(input->buffer + input->start, '\n', input->end - input->start)) == NULL) {
        if (input->end - input->start > INPUT_LINE_LIMIT_BYTES) {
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
    input->recoded = recode(line);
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
        return recode(text->str);
    return g_string_free(g_steal_pointer(&text), FALSE);
}

char *input_hash(const char *path, GError **error)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_autofree guchar *chunk = g_malloc(CHUNK_BYTES);
    FILE *file = fopen(path, "rbe");
    gboolean failed = file == NULL;

    while (!failed && !feof(file)) {
        g_checksum_update(checksum, chunk, (gssize)fread(chunk, 1, CHUNK_BYTES, file));
        failed = ferror(file) != 0;
    }
    if (file != NULL)
        (void)fclose(file);
    if (failed) {
        spyhop_bad_input(error, "%s: cannot read it; check the path and its permissions", path);
        return NULL;
    }
    return g_strdup(g_checksum_get_string(checksum));
}
