/* Prints warnings, and remembers them so that a summary need not repeat them. */
#include "base/warn.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static GHashTable *shown;

void warn_at_once(const char *text)
{
    if (shown == NULL)
        shown = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_hash_table_add(shown, g_strdup(text));
    fprintf(stderr, "spyhop: warning: %s\n", text);
}

gboolean warn_was_shown(const char *text, int descriptor)
{
    struct stat errors;
    struct stat other;

    return shown != NULL && g_hash_table_contains(shown, text) &&
           fstat(STDERR_FILENO, &errors) == 0 && fstat(descriptor, &other) == 0 &&
           errors.st_dev == other.st_dev && errors.st_ino == other.st_ino;
}
