/* Unpacks a file with zlib and libarchive, and decodes it with iconv, in constant memory. */
#include "base/text.h"

#include <archive.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/error.h"

#define CHUNK_BYTES (1U << 16)
#define GZIP_WINDOW_BITS (16 + MAX_WBITS)
#define UTF8_MARK "\xef\xbb\xbf"

struct TextFile {
    FILE *stored;
    uint64_t stored_bytes;
    z_stream gzip;
    gboolean is_gzip;
    gboolean is_damaged;
    struct archive *unpacker;
    uint64_t first_offset;
    uint64_t unpacked_bytes;
    gboolean is_empty;
    gboolean has_begun;
    gboolean after_return;
    GIConv utf16; /* or NULL */
    Bytef chunk[CHUNK_BYTES];
    Bytef inflated[CHUNK_BYTES];
    char pending[CHUNK_BYTES]; /* unpacked, but not yet decoded */
    size_t pending_bytes;
};

static gssize refuse_damaged(GError **error)
{
    spyhop_bad_input(error, "the file is cut off or damaged; copy or export it again");
    return -1;
}

static uInt read_chunk(TextFile *file)
{
    uInt count = (uInt)fread(file->chunk, 1, CHUNK_BYTES, file->stored);

    if (file->stored_bytes == 0)
        file->is_gzip = count >= 2 && memcmp(file->chunk, "\x1f\x8b", 2) == 0;
    file->stored_bytes += count;
    file->is_damaged = ferror(file->stored) || (count == 0 && file->gzip.total_in > 0);
    file->gzip.next_in = file->chunk;
    file->gzip.avail_in = count;
    return count;
}

/* libarchive ignores gzip's checksum, and gzread() whatever follows a member and is no other. Both
 * would pass on a damaged file. Only zeros may pad a member. */
static la_ssize_t read_stored(G_GNUC_UNUSED struct archive *unpacker, void *data,
                              const void **chunk)
{
    TextFile *file = data;
    z_stream *gzip = &file->gzip;
    uInt count = 0;

    while (count == 0 && !file->is_damaged && (gzip->avail_in > 0 || read_chunk(file) > 0)) {
        if (!file->is_gzip) {
            count = gzip->avail_in;
            gzip->avail_in = 0;
        } else if (gzip->total_in == 0 && *gzip->next_in == 0) {
            gzip->next_in++;
            gzip->avail_in--;
        } else {
            gzip->next_out = file->inflated;
            gzip->avail_out = CHUNK_BYTES;

            int status = inflate(gzip, Z_NO_FLUSH);
            file->is_damaged = (status == Z_STREAM_END ? inflateReset(gzip) : status) != Z_OK;
            count = CHUNK_BYTES - gzip->avail_out;
        }
    }
    *chunk = file->is_gzip ? file->inflated : file->chunk;
    return count == 0 && file->is_damaged ? -1 : (la_ssize_t)count;
}

static gssize unpack(TextFile *file, char *into, size_t room)
{
    gssize count = file->is_empty ? 0 : archive_read_data(file->unpacker, into, room);

    file->unpacked_bytes += (uint64_t)MAX(count, 0);
    return count;
}

/* Some exports have no byte-order mark, but their first two characters are ASCII. */
static const char *utf16_of(const char *head)
{
    if (memcmp(head, "\xff\xfe", 2) == 0 || (head[0] && !head[1] && head[2] && !head[3]))
        return "UTF-16LE";
    if (memcmp(head, "\xfe\xff", 2) == 0 || (!head[0] && head[1] && !head[2] && head[3]))
        return "UTF-16BE";
    return NULL;
}

static gboolean start_unpacking(TextFile *file)
{
    struct archive_entry *entry = NULL;

    archive_read_support_filter_bzip2(file->unpacker);
    archive_read_support_filter_xz(file->unpacker);
    archive_read_support_filter_zstd(file->unpacker);
    archive_read_support_format_raw(file->unpacker);
    archive_read_support_format_empty(file->unpacker);
    if (archive_read_open(file->unpacker, file, NULL, read_stored, NULL) != ARCHIVE_OK)
        return FALSE;

    int status = archive_read_next_header(file->unpacker, &entry);

    file->is_empty = status == ARCHIVE_EOF && !file->is_damaged;
    return status == ARCHIVE_OK || file->is_empty;
}

TextFile *text_open(int descriptor, GError **error)
{
    g_autoptr(TextFile) file = g_new0(TextFile, 1);
    off_t offset = lseek(descriptor, 0, SEEK_CUR);

    file->first_offset = (uint64_t)MAX(offset, 0);
    file->stored = fdopen(descriptor, "rb");
    file->unpacker = archive_read_new();

    gssize count = file->stored != NULL && inflateInit2(&file->gzip, GZIP_WINDOW_BITS) == Z_OK &&
                           start_unpacking(file)
                       ? unpack(file, file->pending, sizeof file->pending)
                       : -1;
    if (count < 0) {
        refuse_damaged(error);
        return NULL;
    }
    file->pending_bytes = (size_t)count;

    const char *encoding = offset > 0 ? NULL : utf16_of(file->pending);
    GIConv utf16 = encoding != NULL ? g_iconv_open("UTF-8", encoding) : NULL;
    if ((intptr_t)utf16 == -1) {
        spyhop_bad_input(error, "this system cannot read %s; save it as UTF-8", encoding);
        return NULL;
    }
    file->utf16 = utf16;
    return g_steal_pointer(&file);
}

void text_close(TextFile *file)
{
    if (file == NULL)
        return;
    archive_read_free(file->unpacker);
    inflateEnd(&file->gzip);
    if (file->stored != NULL)
        (void)fclose(file->stored);
    if (file->utf16 != NULL)
        g_iconv_close(file->utf16);
    g_free(file);
}

static gssize decode(TextFile *file, char *into, size_t room)
{
    char *from = file->pending;
    char *to = into;

    if (file->utf16 == NULL && file->pending_bytes == 0)
        return unpack(file, into, room);
    if (file->utf16 == NULL) {
        size_t count = MIN(room, file->pending_bytes);

        to = mempcpy(to, from, count);
        from += count;
        file->pending_bytes -= count;
    } else {
        gssize added =
            unpack(file, from + file->pending_bytes, sizeof file->pending - file->pending_bytes);

        if (added < 0)
            return -1;
        file->pending_bytes += (size_t)added;
        g_iconv(file->utf16, &from, &file->pending_bytes, &to, &room);
    }
    memmove(file->pending, from, file->pending_bytes);
    return to == into && file->pending_bytes > 0 ? -1 : to - into;
}

/* Drops the byte-order mark and makes line ends line feeds. Returns the new length. */
static size_t normalize(TextFile *file, char *text, size_t length)
{
    size_t mark = strlen(UTF8_MARK);
    size_t at = !file->has_begun && length >= mark && memcmp(text, UTF8_MARK, mark) == 0 ? mark : 0;
    size_t kept = 0;

    file->has_begun = TRUE;
    if (at == 0 && !file->after_return && memchr(text, '\r', length) == NULL)
        return length;
    for (; at < length; at++) {
        char byte = text[at];

        text[kept] = (char)(byte == '\r' ? '\n' : byte);
        kept += !(byte == '\n' && file->after_return);
        file->after_return = byte == '\r';
    }
    return kept;
}

gssize text_read(TextFile *file, char *into, size_t room, GError **error)
{
    for (;;) {
        gssize count = decode(file, into, room);

        if (count <= 0)
            return count < 0 ? refuse_damaged(error) : 0;
        count = (gssize)normalize(file, into, (size_t)count);
        if (count > 0)
            return count;
    }
}

uint64_t text_resume_offset(const TextFile *file)
{
    gboolean is_plain =
        file->utf16 == NULL && !file->is_gzip && archive_filter_count(file->unpacker) == 1;

    return is_plain ? file->first_offset + file->unpacked_bytes : 0;
}

uint64_t text_stored_bytes(const TextFile *file)
{
    return file->first_offset + file->stored_bytes - file->gzip.avail_in;
}

uint64_t text_unpacked_bytes(const TextFile *file)
{
    return file->unpacked_bytes;
}

char *text_from_legacy(const char *text, const char *encoding)
{
    GIConv decoder = g_iconv_open("UTF-8", encoding != NULL ? encoding : "CP1252");

    if ((intptr_t)decoder == -1)
        return g_utf8_make_valid(text, -1);

    size_t left = strlen(text);
    size_t room = 4 * left;
    char *converted = g_malloc0(room + 1);
    char *from = (char *)text;
    char *to = converted;

    /* A byte that the encoding lacks is taken as Latin-1, as Windows takes it. */
    while (g_iconv(decoder, &from, &left, &to, &room) == (gsize)-1 && room >= 2) {
        int length = g_unichar_to_utf8((guchar)*from++, to);

        to += length;
        room -= (size_t)length;
        left--;
    }
    g_iconv(decoder, NULL, NULL, &to, &room);
    g_iconv_close(decoder);
    return converted;
}
