/* Cuts the bytes of a connection or a file into lines of UTF-8. */
#pragma once

#include "base/text.h"
#include "io/driver.h"

/* Half of what a tuple can hold. */
#define IO_MAX_LINE_LENGTH ((size_t)512 << 10)

#define IO_CHUNK_BYTES ((size_t)32 << 10)

/* All zeros is the start of a text. */
typedef struct {
    GString *partial;
    uint64_t count;
    gboolean after_return; /* a line feed that comes next ends no line */
    const char *name;      /* borrowed; if not NULL, each event's second value */
} IoLines;

/* Gives one DATA per whole line, with its number as the tag. A `size` of zero is the end of the
 * text. Fails on a line that is too long. */
gboolean io_lines_feed(IoLines *lines, IoChannel *channel, const char *bytes, size_t size,
                       GError **error);
void io_lines_clear(IoLines *lines);

typedef struct {
    TextFile *text; /* NULL while it is closed */
    IoLines lines;
    char *path;
} IoTextFile;

/* An `offset` above zero continues a plain file. Close it even after a failure. */
gboolean io_text_open(IoTextFile *file, const char *path, uint64_t offset, GError **error);
IoProgress io_text_read(IoTextFile *file, IoChannel *channel, GError **error);
void io_text_close(IoTextFile *file);
