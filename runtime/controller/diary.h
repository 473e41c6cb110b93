/* The SQLite file in which a controller commits all that it has heard before it acts on any of it.
 * It has one writer: the controller of its newest generation. docs/orchestrator-recovery.md has the
 * format. */
#pragma once

#include "runtime/process/child.h"

#include <stdint.h>

typedef struct Diary Diary;

/* Replaces any file at `path`, as generation 1. */
Diary *diary_create(const char *path, GKeyFile *heading, GError **error);

/* Only reads. Refuses a file that is no such journal, or has a newer format. */
Diary *diary_open(const char *path, GError **error);

/* With `remove`, the run is over and the file goes too. */
void diary_close(Diary *diary, gboolean remove);

GKeyFile *diary_heading(const Diary *diary);
const char *diary_path(const Diary *diary);
uint32_t diary_generation(const Diary *diary);

/* The process of that generation. */
ProcessId diary_owner(const Diary *diary);

/* Begins the next generation, after which the last can commit nothing. Its process is killed if it
 * has stopped while holding the lock of this file or of the database `results`. */
gboolean diary_take_over(Diary *diary, const char *results, GError **error);

/* Fails if a later generation has begun. `check` sums up the controller's state after `entries`. */
gboolean diary_commit(Diary *diary, const GByteArray *entries, uint64_t check, GError **error);

/* No generation can begin between these two. Fails if a later one has. */
gboolean diary_lock(Diary *diary, GError **error);
void diary_unlock(Diary *diary);

/* The commits in order, one a call. NULL after the last, or with an error. */
GBytes *diary_read(Diary *diary, uint64_t *check, GError **error);

/* The processes that are to outlive their controller, by the controller's numbers for them. One
 * that was never started has the pid 0. */
gboolean diary_note_child(Diary *diary, uint32_t number, ProcessId process, GError **error);
ProcessId diary_find_child(Diary *diary, uint32_t number);
