/* Names a database file so that SQLite can open it, even in a read-only folder. */
#pragma once

#include <glib.h>

/* Open it with SQLITE_OPEN_URI, and free it with g_free(). */
char *database_uri(const char *path, gboolean only_reads);
