/* A place in one partition of a source's log.
 *
 * A source that deals its tuples out in turn has arrivals for each partition. One that partitions
 * by key has one run of arrivals, and each cursor passes over those of the other partitions. */
#pragma once

#include "traces/arrivals.h"

/* A plain value, as Arrivals is. */
typedef struct {
    Arrivals arrivals; /* on the partition's next tuple */
    uint64_t offset;

    /* Only by key; otherwise `partitions` is 0. */
    uint32_t partition;
    uint32_t partitions;
    uint32_t stride;    /* for keys_group() */
    int64_t horizon_ns; /* no tuple is looked for beyond it */
} LogCursor;

void log_cursor_init(LogCursor *cursor, const ArrivalPlan *plan, uint32_t partition,
                     uint32_t partitions, gboolean by_key, int64_t horizon_ns);

/* Moves to `offset`, or to the end if that comes first. */
void log_cursor_seek(LogCursor *cursor, uint64_t offset);

/* Private to log_cursor_advance(). */
void log_cursor_find_own(LogCursor *cursor);

static inline void log_cursor_advance(LogCursor *cursor)
{
    arrivals_advance(&cursor->arrivals);
    cursor->offset++;
    if (G_UNLIKELY(cursor->partitions != 0))
        log_cursor_find_own(cursor);
}
