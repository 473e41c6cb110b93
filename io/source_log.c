/* Fills sources' logs from their arrivals, and reads them out as tuples. */
#include "io/source_log.h"

#include "base/each.h"
#include "base/error.h"
#include "io/log_cursor.h"
#include "orca/model/checkpoint.h"
#include "orca/pe/link.h"
#include "orca/pe/tuple_format.h"

#include "world/model/spikes.h"

/* Going back to any other offset draws Poisson arrivals again from the beginning. */
#define BOOKMARKS 4

typedef struct {
    SourceReader *reader; /* or NULL */
    uint32_t place;       /* in its reader's heap */
    uint64_t first;       /* the offset at which it was opened from its end; else 0 */
    uint64_t sampled;     /* arrivals that some reader has reported */
    gboolean stalled;     /* a <stall> fault keeps it from being read */
    LogCursor head;
    LogCursor tail;
    LogCursor *bookmarks; /* the head at the last snapshots, newest first; or NULL */
} Partition;

struct SourceLog {
    Partition *partitions;
    OrcaBooks *books;
    uint64_t *backlog;
    int64_t submitted_ns;
    int64_t retention_ns;
    gboolean drops;
    const Trace *rows; /* an event log; or NULL */
    const OrcaVertex *vertex;
    TraceValue *values;
    Spike *spikes;
};

struct SourceReader {
    SourceLog *log;
    OrcaTuple *tuple;
    uint32_t count; /* of its partitions that it can read; those that are stalled come after */
    uint32_t owned;
    gboolean held; /* by back-pressure */
    uint64_t offered;
    Partition *heap[]; /* the one whose head is due first is on top */
};

SourceLog *source_log_new(const OrcaVertex *vertex, const char *job, const OrcaSetup *setup,
                          GHashTable *traces, int64_t submitted_ns, OrcaBooks *books,
                          uint64_t *backlog)
{
    const OrcaFeed *feed = vertex->feed;
    g_autofree char *name = g_strdup_printf("%s/%s", job, vertex->name);
    Spike *spikes = spikes_of_source(setup, job, vertex->name, submitted_ns);
    ArrivalPlan plan = {
        .trace = feed->trace != NULL ? g_hash_table_lookup(traces, feed->trace) : NULL,
        .rate_per_s = feed->rate_per_s,
        .even = feed->even,
        .has_count = feed->counted,
        .count = feed->count,
        .keys = feed->keys,
        .seed = setup->seed,
        .name = name,
        .spikes = spikes,
    };
    ORCA_CHECK(feed->trace == NULL || plan.trace != NULL);

    SourceLog *log = g_new(SourceLog, 1);
    *log = (SourceLog){g_new0(Partition, feed->partitions),
                       books,
                       backlog,
                       submitted_ns,
                       feed->retention_ns,
                       feed->drops,
                       .vertex = vertex,
                       .spikes = spikes};
    if (plan.trace != NULL && trace_kind(plan.trace) == TRACE_EVENTS) {
        uint32_t columns = 0;

        trace_fields(plan.trace, &columns);
        log->rows = plan.trace;
        log->values = g_new(TraceValue, columns);
    }
    for (uint32_t i = 0; i < feed->partitions; i++) {
        log_cursor_init(&log->partitions[i].head, &plan, i, feed->partitions, feed->by_key,
                        setup->duration_ns);
        log->partitions[i].tail = log->partitions[i].head;
    }
    return log;
}

void source_log_free(SourceLog *log)
{
    if (log == NULL)
        return;
    *log->backlog -= source_log_backlog(log);
    for (uint32_t i = 0; i < log->vertex->feed->partitions; i++)
        g_free(log->partitions[i].bookmarks);
    g_free(log->partitions);
    g_free(log->values);
    g_free(log->spikes);
    g_free(log);
}

static uint64_t backlog_of(const Partition *partition)
{
    return partition->tail.offset - partition->head.offset;
}

static gboolean comes_first(const Partition *a, const Partition *b)
{
    if (a->head.arrivals.due_ns != b->head.arrivals.due_ns)
        return a->head.arrivals.due_ns < b->head.arrivals.due_ns;
    return arrivals_serial(&a->head.arrivals) < arrivals_serial(&b->head.arrivals);
}

static void sift_down(SourceReader *reader, Partition *partition)
{
    uint32_t place = partition->place;

    for (uint32_t child; (child = 2 * place + 1) < reader->count; place = child) {
        if (child + 1 < reader->count && comes_first(reader->heap[child + 1], reader->heap[child]))
            child++;
        if (!comes_first(reader->heap[child], partition))
            break;
        reader->heap[place] = reader->heap[child];
        reader->heap[place]->place = place;
    }
    reader->heap[place] = partition;
    partition->place = place;
}

static inline void move_head(SourceLog *log, Partition *partition)
{
    log_cursor_advance(&partition->head);
    --*log->backlog;
    if (partition->reader != NULL && partition->reader->count > 1)
        sift_down(partition->reader, partition);
}

/* A source that drops keeps nothing while it is down or held back. While it is only busy, it
 * keeps as much as a queue would. */
static void shed_overflow(SourceLog *log, Partition *partition)
{
    const SourceReader *reader = partition->reader;
    uint64_t room = reader == NULL || reader->held || partition->stalled
                        ? 0
                        : MAX(1, log->vertex->queue / reader->owned);

    for (; backlog_of(partition) > room; log->books->shed++)
        move_head(log, partition);
}

/* Returns when the next tuple will expire. */
static int64_t expire(SourceLog *log, Partition *partition, int64_t age_ns)
{
    for (; backlog_of(partition) > 0; log->books->lost++) {
        if (partition->head.arrivals.due_ns + log->retention_ns >= age_ns)
            return partition->head.arrivals.due_ns + log->retention_ns + 1;
        move_head(log, partition);
    }
    return NEVER_NS;
}

static inline int64_t advance(SourceLog *log, Partition *partition, int64_t now_ns)
{
    int64_t age_ns = now_ns - log->submitted_ns;

    while (partition->tail.arrivals.due_ns <= age_ns) {
        log_cursor_advance(&partition->tail);
        log->books->offered++;
        ++*log->backlog;
    }

    int64_t next_ns = partition->tail.arrivals.due_ns;
    if (G_UNLIKELY(log->drops))
        shed_overflow(log, partition);
    if (G_UNLIKELY(log->retention_ns < NEVER_NS)) {
        int64_t expiry_ns = expire(log, partition, age_ns);

        next_ns = MIN(next_ns, expiry_ns);
    }
    return MIN(next_ns + log->submitted_ns, NEVER_NS);
}

int64_t source_log_advance(SourceLog *log, uint32_t partition, int64_t now_ns)
{
    return advance(log, &log->partitions[partition], now_ns);
}

uint64_t source_log_head(const SourceLog *log, uint32_t partition)
{
    return log->partitions[partition].head.offset;
}

uint64_t source_log_tail(const SourceLog *log, uint32_t partition)
{
    return log->partitions[partition].tail.offset;
}

static uint64_t offset_at(const SourceLog *log, LogCursor from, int64_t before_ns)
{
    while (from.arrivals.due_ns < before_ns - log->submitted_ns)
        log_cursor_advance(&from);
    return from.offset;
}

uint64_t source_log_tail_at(const SourceLog *log, uint32_t partition, int64_t before_ns)
{
    return offset_at(log, log->partitions[partition].tail, before_ns);
}

void source_log_seek(SourceLog *log, uint32_t partition, uint64_t head, uint64_t tail)
{
    Partition *moved = &log->partitions[partition];

    ORCA_CHECK(moved->reader == NULL && head <= tail);
    *log->backlog -= backlog_of(moved);
    log_cursor_seek(&moved->head, head);
    moved->tail = moved->head;
    log_cursor_seek(&moved->tail, tail);
    moved->sampled = moved->tail.offset;
    *log->backlog += backlog_of(moved);
}

static void rewind_partition(SourceLog *log, Partition *partition, uint64_t offset)
{
    uint64_t again = partition->head.offset - offset;

    for (int i = 0; partition->bookmarks != NULL && i < BOOKMARKS; i++)
        if (partition->head.offset > offset)
            partition->head = partition->bookmarks[i];
    log_cursor_seek(&partition->head, offset);
    log->books->created += again;
    log->books->replayed += again;
    *log->backlog += again;
}

gboolean source_log_rewind(SourceLog *log, uint32_t vertex, GBytes *blob)
{
    uint32_t index = 0;
    uint64_t offset = 0;
    gboolean any = FALSE;

    for (size_t at = 0; orca_blob_next_offset(blob, &at, vertex, &index, &offset); any = TRUE) {
        if (index >= log->vertex->feed->partitions)
            continue;

        Partition *partition = &log->partitions[index];
        ORCA_CHECK(partition->reader == NULL);
        offset = MAX(offset, partition->first);
        if (offset < partition->head.offset)
            rewind_partition(log, partition, offset);

        /* A host that was lost with its books had read further than is known here. */
        for (; partition->head.offset < offset && backlog_of(partition) > 0; log->books->lost++)
            move_head(log, partition);
    }
    return any;
}

/* How many of the tuples before `offset` came at `from_ns` or later. Moves the partition. */
static uint64_t count_since(SourceLog *log, uint32_t index, uint64_t offset, int64_t from_ns)
{
    const LogCursor *tail = &log->partitions[index].tail;
    LogCursor first = *tail;

    if (offset == 0)
        return 0;
    source_log_seek(log, index, offset - 1, offset - 1);
    if (tail->offset < offset - 1 || tail->arrivals.due_ns < from_ns - log->submitted_ns)
        return 0;
    return offset - offset_at(log, first, from_ns);
}

uint64_t source_log_resume(SourceLog *log, uint32_t vertex, GBytes *blob, int64_t as_of_ns)
{
    uint32_t index = 0;
    uint64_t offset = 0;
    uint64_t read_ahead = 0;

    for (uint32_t i = 0; blob == NULL && i < log->vertex->feed->partitions; i++) {
        Partition *partition = &log->partitions[i];

        while (partition->tail.arrivals.due_ns < as_of_ns - log->submitted_ns)
            log_cursor_advance(&partition->tail);
        partition->head = partition->tail;
        partition->first = partition->tail.offset;
        partition->sampled = partition->tail.offset;
    }

    for (size_t at = 0; orca_blob_next_offset(blob, &at, vertex, &index, &offset);) {
        if (index >= log->vertex->feed->partitions)
            continue;

        Partition *partition = &log->partitions[index];
        read_ahead += count_since(log, index, offset, as_of_ns);
        source_log_seek(log, index, offset, offset);
        while (partition->tail.arrivals.due_ns < as_of_ns - log->submitted_ns)
            log_cursor_advance(&partition->tail);
        partition->sampled = partition->tail.offset;
        log->books->created += backlog_of(partition);
        log->books->replayed += backlog_of(partition);
        *log->backlog += backlog_of(partition);
    }
    return read_ahead;
}

uint64_t source_log_backlog(const SourceLog *log)
{
    uint64_t backlog = 0;

    for (uint32_t i = 0; i < log->vertex->feed->partitions; i++)
        backlog += backlog_of(&log->partitions[i]);
    return backlog;
}

int64_t source_log_oldest_ns(const SourceLog *log)
{
    int64_t oldest_ns = NEVER_NS;

    for (uint32_t i = 0; i < log->vertex->feed->partitions; i++)
        if (backlog_of(&log->partitions[i]) > 0)
            oldest_ns = MIN(oldest_ns, log->submitted_ns + log->partitions[i].head.arrivals.due_ns);
    return oldest_ns;
}

static void arrange(SourceReader *reader)
{
    const SourceLog *log = reader->log;

    reader->owned = 0;
    for (int stalled = 0; stalled <= 1; stalled++) {
        reader->count = reader->owned;
        FOR_EACH_IN (Partition, partition, log->partitions, log->vertex->feed->partitions) {
            if (partition->reader == reader && partition->stalled == stalled) {
                partition->place = reader->owned;
                reader->heap[reader->owned++] = partition;
            }
        }
    }
    for (uint32_t i = reader->count; i-- > 0;)
        sift_down(reader, reader->heap[i]);
}

void source_log_follow_stalls(SourceLog *log, const OrcaShard *shards)
{
    for (uint32_t i = 0; shards != NULL && i < log->vertex->feed->partitions; i++) {
        Partition *partition = &log->partitions[i];
        gboolean stalled = shards[log->vertex->first_shard + i].stalled != 0;

        if (partition->stalled == stalled)
            continue;
        partition->stalled = stalled;
        if (partition->reader != NULL)
            arrange(partition->reader);
    }
}

SourceReader *source_reader_new(SourceLog *log, uint32_t replica, uint32_t parallelism)
{
    const OrcaSchema *schema = &log->vertex->inputs[0];
    uint32_t partitions = log->vertex->feed->partitions;
    size_t max_owned = partitions / MAX(parallelism, 1) + 1;
    SourceReader *reader = g_malloc0(sizeof *reader + max_owned * sizeof(Partition *));

    reader->log = log;
    reader->tuple = g_malloc(log->rows != NULL ? ORCA_TUPLE_MAX_BYTES : orca_schema_length(schema));
    reader->tuple->bytes = log->vertex->feed->tuple_bytes;
    orca_tuple_empty(reader->tuple, schema);
    for (uint32_t i = 0; parallelism > 0 && i < partitions; i++) {
        if (orca_owner(i, partitions, parallelism) != replica)
            continue;
        ORCA_CHECK(log->partitions[i].reader == NULL);
        log->partitions[i].reader = reader;
    }
    arrange(reader);
    return reader;
}

void source_reader_assign(SourceReader *reader, const OrcaShard *shards, uint32_t replica)
{
    const OrcaVertex *vertex = reader->log->vertex;

    for (uint32_t i = 0; i < vertex->feed->partitions; i++) {
        Partition *partition = &reader->log->partitions[i];

        if (shards[vertex->first_shard + i].owner == replica) {
            ORCA_CHECK(partition->reader == NULL || partition->reader == reader);
            partition->reader = reader;
        } else if (partition->reader == reader) {
            partition->reader = NULL;
        }
    }
    arrange(reader);
}

gboolean source_reader_owns(const SourceReader *reader, uint32_t partition)
{
    return reader->log->partitions[partition].reader == reader;
}

void source_reader_free(SourceReader *reader)
{
    if (reader == NULL)
        return;
    for (uint32_t i = 0; i < reader->owned; i++)
        reader->heap[i]->reader = NULL;
    g_free(reader->tuple);
    g_free(reader);
}

int64_t source_reader_advance(SourceReader *reader, int64_t now_ns)
{
    SourceLog *log = reader->log;
    int64_t next_ns = NEVER_NS;

    /* Not by the heap, which shedding reorders. */
    for (uint32_t i = 0; i < log->vertex->feed->partitions; i++) {
        if (log->partitions[i].reader == reader) {
            int64_t own_ns = advance(log, &log->partitions[i], now_ns);

            next_ns = MIN(next_ns, own_ns);
        }
    }
    return next_ns;
}

static void fill_from_row(const SourceLog *log, const Arrivals *head, OrcaTuple *tuple)
{
    const OrcaFeed *feed = log->vertex->feed;
    const OrcaSchema *schema = &log->vertex->inputs[0];
    TraceRow row;

    ORCA_CHECK(arrivals_row(head, &row));
    orca_tuple_empty(tuple, schema);
    tuple->bytes =
        row.size_bytes >= 0 ? (uint32_t)MIN(row.size_bytes, UINT32_MAX) : feed->tuple_bytes;
    if (feed->column_count > 0)
        trace_row_values(log->rows, &row, log->values);

    for (uint32_t i = 0; i < feed->column_count; i++) {
        const OrcaField *field = &schema->fields[i];
        const TraceValue *value = &log->values[i];

        if (field->type == ORCA_FIELD_INT) {
            orca_set_int(tuple, field, value->integer);
        } else if (field->type == ORCA_FIELD_REAL) {
            orca_set_real(tuple, field, value->real);
        } else if (tuple->length < ORCA_TUPLE_MAX_BYTES) {
            size_t room = ORCA_TUPLE_MAX_BYTES - tuple->length - 1;

            orca_tuple_put_text(tuple, i, value->text, strnlen(value->text, room));
        }
    }
    if (feed->cost_field != ORCA_NO_INDEX)
        orca_set_int(tuple, &schema->fields[feed->cost_field], MAX(0, row.cost_ns));
}

static gboolean has_ended(const SourceReader *reader)
{
    for (uint32_t i = 0; i < reader->owned; i++)
        if (!arrivals_finished(&reader->heap[i]->head.arrivals))
            return FALSE;
    return TRUE;
}

const OrcaTuple *source_reader_take(SourceReader *reader, gboolean *more, gboolean *ended)
{
    SourceLog *log = reader->log;
    OrcaTuple *tuple = reader->tuple;

    if (reader->count == 0 || backlog_of(reader->heap[0]) == 0) {
        *ended = log->vertex->feed->counted && has_ended(reader);
        return NULL;
    }

    Partition *first = reader->heap[0];
    tuple->due_ns = log->submitted_ns + first->head.arrivals.due_ns;
    tuple->serial = arrivals_serial(&first->head.arrivals);
    tuple->key = arrivals_key(&first->head.arrivals);
    if (log->rows != NULL)
        fill_from_row(log, &first->head.arrivals, tuple);
    move_head(log, first);

    first = reader->heap[0];
    *more = backlog_of(first) > 0 || first->head.arrivals.due_ns == NEVER_NS;
    return tuple;
}

void source_reader_hold(SourceReader *reader, gboolean held)
{
    reader->held = held;
}

static void add_bookmark(Partition *partition)
{
    gboolean first = partition->bookmarks == NULL;

    if (first)
        partition->bookmarks = g_new(LogCursor, BOOKMARKS);
    for (int i = BOOKMARKS - 1; i >= 0; i--)
        partition->bookmarks[i] = first || i == 0 ? partition->head : partition->bookmarks[i - 1];
}

void source_reader_add_offsets(SourceReader *reader, uint32_t vertex, GByteArray *blob)
{
    uint32_t partitions = reader->log->vertex->feed->partitions;

    for (uint32_t i = 0; i < partitions; i++) {
        Partition *partition = &reader->log->partitions[i];

        if (partition->reader != reader)
            continue;
        add_bookmark(partition);
        orca_blob_add_offset(blob, vertex, i, partitions, partition->head.offset);
    }
}

void source_reader_add_unread(const SourceReader *reader, uint32_t vertex, GByteArray *blob)
{
    for (uint32_t i = 0; i < reader->owned; i++) {
        if (backlog_of(reader->heap[i]) > 0)
            orca_blob_add_unread(blob, vertex,
                                 reader->log->submitted_ns + reader->heap[i]->head.arrivals.due_ns);
    }
}

void source_reader_sample(SourceReader *reader, OrcaSample *sample)
{
    uint64_t backlog = 0;

    for (uint32_t i = 0; i < reader->owned; i++) {
        Partition *partition = reader->heap[i];

        reader->offered += partition->tail.offset - partition->sampled;
        partition->sampled = partition->tail.offset;
        backlog += backlog_of(partition);
    }
    sample->values[ORCA_TUPLES_OFFERED] = (double)reader->offered;
    sample->values[ORCA_BACKLOG] = (double)backlog;
}
