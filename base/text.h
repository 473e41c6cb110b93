/* The one way from a user's file to text. It unpacks gzip, xz, zstd and bzip2, converts UTF-16,
 * drops a byte-order mark and makes every line end a line feed. Errors read "cause; fix". */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct TextFile TextFile;

/* Takes over `descriptor`, even if it fails, and reads from its current offset. */
TextFile *text_open(int descriptor, GError **error);
void text_close(TextFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TextFile, text_close)

/* Returns how many bytes it read: 0 at the end, -1 on failure. `room` is 4 or more. Pass what is
 * not valid UTF-8, a line or more at a time, to text_from_legacy(). */
gssize text_read(TextFile *file, char *into, size_t room, GError **error);

/* Once the end was read: where to go on if the file grows. 0 if it is packed or in UTF-16. */
uint64_t text_resume_offset(const TextFile *file);

/* How much was read so far, before and after unpacking. */
uint64_t text_stored_bytes(const TextFile *file);
uint64_t text_unpacked_bytes(const TextFile *file);

/* UTF-8 from `encoding`, or from Windows-1252, which includes Latin-1, if that is NULL. Free it
 * with g_free(). */
char *text_from_legacy(const char *text, const char *encoding);
