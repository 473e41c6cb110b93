/* A file as lines of UTF-8, whatever its packing, encoding and line ends. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define MAX_LINE_BYTES ((size_t)1 << 20)

typedef struct Input Input;

Input *input_open(const char *path, GError **error);

/* The same for a file that stands in for the one called `name`, which errors name. */
Input *input_open_as(const char *path, const char *name, GError **error);
void input_free(Input *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Input, input_free)

/* The first megabyte or so, straight after opening. It is not yet known to be UTF-8. */
const char *input_start(const Input *input);

/* The next line without its end, writable and valid until the next call. NULL at the end of the
 * file, or with `error` set. */
char *input_line(Input *input, size_t *length, GError **error);

uint64_t input_line_number(const Input *input);

/* Whether the file ended in the middle of the line just read. */
gboolean input_lacks_line_end(const Input *input);

/* All that is unread, for g_free(). */
char *input_rest(Input *input, size_t limit_bytes, GError **error);
