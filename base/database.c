/* Names a database file for SQLite. */
#include "base/database.h"

#include <stdlib.h>
#include <unistd.h>

/* Even a reader makes files beside a database that has a write-ahead log. Where it may not, and no
 * log is there, nobody is writing, so the file can be read as it is. */
char *database_uri(const char *path, gboolean only_reads)
{
    g_autofree char *real = realpath(path, NULL);
    g_autofree char *folder = g_path_get_dirname(real != NULL ? real : path);
    g_autofree char *log = g_strconcat(real != NULL ? real : path, "-wal", NULL);
    g_autofree char *escaped = g_uri_escape_string(path, NULL, FALSE);
    gboolean read_only = only_reads && access(log, F_OK) != 0 &&
                         (access(path, W_OK) != 0 || access(folder, W_OK) != 0);

    /* After "./", no name has a special meaning. */
    return g_strconcat("file:", g_path_is_absolute(path) ? "" : "./", escaped,
                       read_only ? "?immutable=1" : "", NULL);
}
