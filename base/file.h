/* Looks at a file's bytes as they are stored. To read it as text, see base/text.h. */
#pragma once

#include <glib.h>

/* In hexadecimal, for g_free(). NULL for anything but a regular file that can be read. */
char *file_sha256(const char *path);

/* Puts its first bytes and a terminator in `head`, or leaves that alone if it cannot be opened. */
void file_read_head(const char *path, char *head, size_t size);

/* Whether both paths lead to one file or folder that exists. `other_path` may be NULL. */
gboolean file_is_same(const char *path, const char *other_path);
