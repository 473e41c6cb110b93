/* Moves a cursor through a partition, whichever way the source fills it. */
#include "io/log_cursor.h"

#include "base/quantity.h"

/* In a run without end, a partition that none of so many tuples falls in is taken to get no more.
 */
#define MAX_FOREIGN_TUPLES (UINT64_C(1) << 24)

void log_cursor_find_own(LogCursor *cursor)
{
    Arrivals *arrivals = &cursor->arrivals;
    gboolean endless = cursor->horizon_ns == NEVER_NS && arrivals->end_offset == UINT64_MAX;

    for (uint64_t passed = 0; arrivals->due_ns != NEVER_NS; passed++) {
        if (keys_group(arrivals_key(arrivals), cursor->partitions, cursor->stride) ==
            cursor->partition)
            return;
        if (arrivals->due_ns > cursor->horizon_ns || (endless && passed == MAX_FOREIGN_TUPLES))
            arrivals->due_ns = NEVER_NS;
        else
            arrivals_advance(arrivals);
    }
}

void log_cursor_init(LogCursor *cursor, const ArrivalPlan *plan, uint32_t partition,
                     uint32_t partitions, gboolean by_key, int64_t horizon_ns)
{
    *cursor = (LogCursor){.partition = partition, .horizon_ns = horizon_ns};
    arrivals_init(&cursor->arrivals, plan, by_key ? 0 : partition, by_key ? 1 : partitions);
    if (by_key) {
        cursor->partitions = partitions;
        cursor->stride = keys_stride(partitions);
        log_cursor_find_own(cursor);
    }
}

void log_cursor_seek(LogCursor *cursor, uint64_t offset)
{
    if (cursor->partitions == 0) {
        arrivals_seek(&cursor->arrivals, offset);
        cursor->offset = cursor->arrivals.offset;
        return;
    }
    if (offset < cursor->offset) {
        arrivals_seek(&cursor->arrivals, 0);
        cursor->offset = 0;
        log_cursor_find_own(cursor);
    }
    while (cursor->offset < offset && cursor->arrivals.due_ns != NEVER_NS)
        log_cursor_advance(cursor);
}
