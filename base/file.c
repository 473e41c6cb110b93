/* Hashes a file in constant memory, reads its first bytes, and compares paths. */
#include "base/file.h"

#include <stdio.h>
#include <sys/stat.h>

char *file_sha256(const char *path)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "rbe") : NULL;
    gboolean failed = file == NULL;
    guchar chunk[16384];

    while (!failed && !feof(file)) {
        g_checksum_update(checksum, chunk, (gssize)fread(chunk, 1, sizeof chunk, file));
        failed = ferror(file) != 0;
    }
    if (file != NULL)
        (void)fclose(file);
    return failed ? NULL : g_strdup(g_checksum_get_string(checksum));
}

void file_read_head(const char *path, char *head, size_t size)
{
    FILE *file = fopen(path, "rbe");

    if (file != NULL) {
        head[fread(head, 1, size - 1, file)] = '\0';
        (void)fclose(file);
    }
}

gboolean file_is_same(const char *path, const char *other_path)
{
    struct stat one;
    struct stat other;

    return other_path != NULL && stat(path, &one) == 0 && stat(other_path, &other) == 0 &&
           other.st_dev == one.st_dev && other.st_ino == one.st_ino;
}
