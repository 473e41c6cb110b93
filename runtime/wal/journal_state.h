/* The inside of a journal. */
#pragma once

#include "runtime/wal/journal.h"

#include <gio/gio.h>
#include <sqlite3.h>

typedef sqlite3_stmt Statement;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Statement, sqlite3_finalize)

struct Journal {
    sqlite3 *connection;
    char *path;
    int format; /* of a file that was opened */
    GKeyFile *heading;
    uint32_t generation;
    ProcessId owner;

    /* segments.c */
    Statement *append;
    Statement *reading;
    GConverter *deflater;
    GConverter *inflater;
    uint64_t commit_count;
    GByteArray *segment; /* that is being read */
    size_t segment_offset;
    uint64_t unmerged; /* the last so many commits have a segment each */
    size_t unmerged_bytes;
};

/* These set `error` and return FALSE. */
gboolean journal_set_error(const Journal *journal, GError **error);
gboolean journal_refuse_damaged(const Journal *journal, GError **error);
gboolean journal_refuse_fenced(const Journal *journal, GError **error);

gboolean journal_run_script(const Journal *journal, const char *sql, GError **error);

/* NULL on failure, which every call of SQLite's on a statement takes for an error. */
Statement *journal_prepare(const Journal *journal, const char *sql);
