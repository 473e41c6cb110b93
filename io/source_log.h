/* The log behind a source: what has arrived and what has been read, per partition.
 *
 * It lives outside the PEs that read it. Each partition is two cursors over the same arrivals, so
 * a backlog takes no memory. Times are the run's. Not thread-safe. */
#pragma once

#include "orca/model/shards.h"
#include "orca/pe/stats.h"
#include "world/model/plan.h"

typedef struct SourceLog SourceLog;

/* The partitions that one replica owns. */
typedef struct SourceReader SourceReader;

/* Borrows `traces` (name to Trace), `vertex` and `books`, in which it counts what is offered,
 * shed and expired. `backlog` is a running total that several logs may share. */
SourceLog *source_log_new(const OrcaVertex *vertex, const char *job, const OrcaSetup *setup,
                          GHashTable *traces, int64_t submitted_ns, OrcaBooks *books,
                          uint64_t *backlog);

/* Free its readers first. Its backlog leaves the running total, but is not put in the books. */
void source_log_free(SourceLog *log);

/* Takes in what arrives in a partition, and drops what expires, up to and at `now_ns`. Returns
 * when that is next needed; NEVER_NS for never. */
int64_t source_log_advance(SourceLog *log, uint32_t partition, int64_t now_ns);

/* How many of a partition's tuples have been read, shed or lost, and how many have arrived. */
uint64_t source_log_head(const SourceLog *log, uint32_t partition);
uint64_t source_log_tail(const SourceLog *log, uint32_t partition);

/* What its tail would be after the arrivals before `before_ns`. It takes none in. */
uint64_t source_log_tail_at(const SourceLog *log, uint32_t partition, int64_t before_ns);

/* Goes on from where another process left a partition, counting nothing in the books. Call it
 * before the partition has a reader. */
void source_log_seek(SourceLog *log, uint32_t partition, uint64_t head, uint64_t tail);

/* Goes back to the offsets that `blob` has for operator `vertex`, in partitions that have no
 * reader. What is to be read again counts as created. FALSE if the state blob has none. */
gboolean source_log_rewind(SourceLog *log, uint32_t vertex, GBytes *blob);

/* Opens a new log at such offsets. What arrived before `as_of_ns` is not offered again, and
 * with no `blob` it is not read either, even after a rewind. Gives how many came later, and yet lie
 * before the offsets.
 */
uint64_t source_log_resume(SourceLog *log, uint32_t vertex, GBytes *blob, int64_t as_of_ns);

uint64_t source_log_backlog(const SourceLog *log);

/* The due time of the oldest tuple in the backlog; NEVER_NS if there is none. */
int64_t source_log_oldest_ns(const SourceLog *log);

/* A partition has one reader at a time. With overflow="drop", one that has none sheds. A
 * `parallelism` of 0 makes a reader that has none until it is assigned some. */
SourceReader *source_reader_new(SourceLog *log, uint32_t replica, uint32_t parallelism);
void source_reader_free(SourceReader *reader);

/* Here and below, `shards` are those of the source's unit. */
void source_reader_assign(SourceReader *reader, const OrcaShard *shards, uint32_t replica);
gboolean source_reader_owns(const SourceReader *reader, uint32_t partition);

/* No tuple is taken from a partition that is stalled. `shards` may be NULL. */
void source_log_follow_stalls(SourceLog *log, const OrcaShard *shards);

/* source_log_advance() for each of its partitions. */
int64_t source_reader_advance(SourceReader *reader, int64_t now_ns);

/* The lane's take() and hold() hooks. They see only what an advance has taken in. */
const OrcaTuple *source_reader_take(SourceReader *reader, gboolean *more, gboolean *ended);
void source_reader_hold(SourceReader *reader, gboolean held);

/* The lane's offsets() hook. In a pair it calls both. */
void source_reader_add_offsets(SourceReader *reader, uint32_t vertex, GByteArray *blob);
void source_reader_add_unread(const SourceReader *reader, uint32_t vertex, GByteArray *blob);

/* Sets tuples_offered and backlog. Arrivals that no earlier reader has sampled count as its own. */
void source_reader_sample(SourceReader *reader, OrcaSample *sample);
