/* Memory that the processes of one host share, through files in its private folder. */
#pragma once

#include "orca/pe/stats.h"

#include <stdatomic.h>

/* What is written to it can still be read from `path` when its writer is dead. */
void *page_open(const char *path, size_t size, GError **error);
void page_close(void *page, size_t size);

/* What an agent tells its PEs. Times are of this machine's real clock. */
typedef struct {
    _Atomic int64_t origin_ns;
    _Atomic int64_t lease_ns; /* past it, the controller may have replaced them: they must die */
    _Atomic double slowdown;
    _Atomic int64_t link_free_ns; /* the PEs' own, in scenario time: the host's link is busy */
} HostPage;

HostPage *host_page_open(const char *folder, GError **error);

/* How far one partition of a source's log has come. */
typedef struct {
    uint32_t vertex;
    uint32_t partition;
    uint64_t head;
    uint64_t tail;
    uint64_t reported; /* the tail as of the last push that the site took */
} Position;

/* A PE's books and log positions, which outlive it. Each lane commits its own, all at once, before
 * anything that they count leaves it. So whenever a PE is killed, its page tells of one moment,
 * and no other PE has seen anything later. */
typedef struct CounterPage CounterPage;

char *counter_page_path(const char *folder, uint32_t pe, uint32_t incarnation);

/* `positions` is the most that one lane will commit. */
CounterPage *counter_page_create(const char *path, uint32_t lanes, uint32_t positions,
                                 GError **error);
void counter_page_close(CounterPage *counters);

/* From the lane's thread. */
void counter_page_commit(CounterPage *counters, uint32_t lane, const OrcaBooks *books,
                         const Position *positions, uint32_t count);

/* The last commits, as the sum of the lanes' OrcaBooks followed by their Positions. NULL if there
 * is no such page. Its PE may be running. */
GBytes *counter_page_read(const char *path);
