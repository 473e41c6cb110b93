/* An event log's rows in time order, kept in unnamed temporary files rather than in memory. */
#pragma once

#include "traces/trace.h"

typedef struct Spool Spool;

Spool *spool_new(GError **error);
void spool_free(Spool *spool);

/* Rows may come in any order. Without `row`, only the time is kept: do so for all rows or none. */
void spool_add(Spool *spool, int64_t time_ns, const TraceRow *row, char *const *cells,
               unsigned cell_count);

/* Sorts the rows, keeping the order of simultaneous ones. From here on the spool is read-only,
 * and threads may share it. */
gboolean spool_finish(Spool *spool, GError **error);

int64_t spool_time_ns(const Spool *spool, uint64_t index);
void spool_row(const Spool *spool, uint64_t index, TraceRow *row);

/* The first row at or after `time_ns`. */
uint64_t spool_find(const Spool *spool, int64_t time_ns);

/* A reader calls this as it moves, so that the pages behind it stop counting as its memory. */
void spool_moved(const Spool *spool, uint64_t from_index, uint64_t to_index);
