/* The SQLite file in which a controller commits all of its inputs before it acts on any of it.
 * It has one writer: the controller of its newest generation. docs/orchestrator-recovery.md has the
 * format. */
#pragma once

#include "runtime/process/child.h"

#include <stdint.h>

typedef struct Journal Journal;

/* Replaces any file at `path`, as generation 1. `heading` is the run's settings. */
Journal *journal_create(const char *path, GKeyFile *heading, GError **error);

/* Only reads. Refuses a file that is no such journal, or has a newer format. */
Journal *journal_open(const char *path, GError **error);

/* Of an older format, only the heading can be read. */
gboolean journal_check_format(const Journal *journal, GError **error);

/* With `remove`, the run is over and the file goes too. */
void journal_close(Journal *journal, gboolean remove);

GKeyFile *journal_heading(const Journal *journal);
const char *journal_path(const Journal *journal);
uint32_t journal_generation(const Journal *journal);

/* The process of that generation. */
ProcessId journal_owner(const Journal *journal);

/* Begins the next generation, after which the last can commit nothing. Its process is killed if it
 * has stopped while holding the lock of this file or of the database `results`. */
gboolean journal_take_over(Journal *journal, const char *results, GError **error);

/* Fails if a later generation has begun. `check` sums up the controller's state after `entries`.
 * With `sync`, this and all earlier commits are on disk when it returns. */
gboolean journal_commit(Journal *journal, const GByteArray *entries, uint64_t check, gboolean sync,
                        GError **error);

/* Some bytes of a commit. Commits are numbered from 1. */
typedef struct {
    uint64_t commit;
    size_t offset;
    size_t size;
} JournalSpan;

/* Has `blank` change them, so that they take less room. */
gboolean journal_blank(Journal *journal, JournalSpan span, void (*blank)(void *data, size_t size),
                       GError **error);

/* How many commits have been read or written. */
uint64_t journal_commit_count(const Journal *journal);

/* No generation can begin between these two. Fails if a later one has. */
gboolean journal_lock(Journal *journal, GError **error);
void journal_unlock(Journal *journal);

/* The commits in order, one a call. NULL after the last, or with an error. */
GBytes *journal_next_commit(Journal *journal, uint64_t *check, GError **error);

/* The processes that are to outlive their controller, by the controller's numbers for them. One
 * that was never started has the pid 0. */
gboolean journal_note_child(Journal *journal, uint32_t number, ProcessId process, GError **error);
ProcessId journal_find_child(Journal *journal, uint32_t number);
void journal_kill_children(Journal *journal);
