/* Writes, sorts and maps the two files behind an event log: an index of times, and the rows. */
#include "traces/spool.h"

#include "base/error.h"
#include "base/order.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define WRITE_BYTES ((size_t)1 << 18)
#define RUN_ENTRIES ((uint64_t)1 << 19)
#define MERGE_ENTRIES 512
#define RESIDENT_BYTES ((uint64_t)1 << 20)
#define TYPICAL_ROW_BYTES 512

typedef struct {
    int64_t time_ns;
    uint64_t offset;
} Entry;

/* Followed by the cells, each with its terminator. */
typedef struct {
    uint64_t bytes; /* with this header */
    uint64_t key;
    int64_t size_bytes;
    int64_t cost_ns;
} Header;

typedef struct {
    int descriptor;
    int error_number; /* the first errno */
    uint64_t bytes;
    char *pending;
    size_t pending_bytes;
    char *map;
} TempFile;

struct Spool {
    TempFile index;
    TempFile rows;
    uint64_t count;
    int64_t latest_ns;
    gboolean is_sorted;
};

/* A sorted part of the index, being merged. */
typedef struct {
    uint64_t next;
    uint64_t end;
    Entry buffer[MERGE_ENTRIES];
} Run;

static void temp_open(TempFile *file)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "spyhop-XXXXXX", NULL);

    *file = (TempFile){.pending = g_malloc(WRITE_BYTES)};
    file->descriptor = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    if (file->descriptor < 0 || g_unlink(path) != 0)
        file->error_number = errno;
}

static void temp_close(TempFile *file)
{
    if (file->map != NULL)
        munmap(file->map, file->bytes);
    if (file->descriptor >= 0)
        close(file->descriptor);
    g_free(file->pending);
}

static void temp_put(TempFile *file, const char *data, size_t bytes, uint64_t offset)
{
    for (size_t done = 0; done < bytes && file->error_number == 0;) {
        ssize_t count = pwrite(file->descriptor, data + done, bytes - done, (off_t)(offset + done));

        if (count >= 0)
            done += (size_t)count;
        else if (errno != EINTR)
            file->error_number = errno;
    }
}

static void temp_get(TempFile *file, void *data, size_t bytes, uint64_t offset)
{
    if (pread(file->descriptor, data, bytes, (off_t)offset) == (ssize_t)bytes)
        return;
    memset(data, 0, bytes);
    file->error_number = EIO;
}

static void temp_flush(TempFile *file)
{
    temp_put(file, file->pending, file->pending_bytes, file->bytes - file->pending_bytes);
    file->pending_bytes = 0;
}

static inline void temp_append(TempFile *file, const void *data, size_t bytes)
{
    if (file->pending_bytes + bytes > WRITE_BYTES)
        temp_flush(file);
    if (bytes > WRITE_BYTES) {
        temp_put(file, data, bytes, file->bytes);
    } else {
        memcpy(file->pending + file->pending_bytes, data, bytes);
        file->pending_bytes += bytes;
    }
    file->bytes += bytes;
}

static void temp_map(TempFile *file)
{
    temp_flush(file);
    if (file->error_number != 0 || file->bytes == 0)
        return;

    void *map = mmap(NULL, file->bytes, PROT_READ, MAP_SHARED, file->descriptor, 0);
    if (map == MAP_FAILED)
        file->error_number = errno;
    else
        file->map = map;
}

static gboolean check(const Spool *spool, GError **error)
{
    int error_number =
        spool->index.error_number != 0 ? spool->index.error_number : spool->rows.error_number;

    return error_number == 0 ||
           spyhop_run_broke(
               error,
               "%s: cannot keep an event log's rows here: %s; set TMPDIR to a folder with room",
               g_get_tmp_dir(), g_strerror(error_number));
}

Spool *spool_new(GError **error)
{
    Spool *spool = g_new0(Spool, 1);

    spool->latest_ns = INT64_MIN;
    spool->is_sorted = TRUE;
    temp_open(&spool->index);
    temp_open(&spool->rows);
    if (check(spool, error))
        return spool;
    spool_free(spool);
    return NULL;
}

void spool_free(Spool *spool)
{
    if (spool == NULL)
        return;
    temp_close(&spool->index);
    temp_close(&spool->rows);
    g_free(spool);
}

void spool_add(Spool *spool, int64_t time_ns, const TraceRow *row, char *const *cells,
               unsigned cell_count)
{
    temp_append(&spool->index, &(Entry){time_ns, spool->rows.bytes}, sizeof(Entry));
    spool->count++;
    spool->is_sorted = spool->is_sorted && time_ns >= spool->latest_ns;
    spool->latest_ns = time_ns;
    if (row == NULL)
        return;

    Header header = {sizeof header, row->key, row->size_bytes, row->cost_ns};
    for (unsigned i = 0; i < cell_count; i++)
        header.bytes += strlen(cells[i]) + 1;
    temp_append(&spool->rows, &header, sizeof header);
    for (unsigned i = 0; i < cell_count; i++)
        temp_append(&spool->rows, cells[i], strlen(cells[i]) + 1);
}

static int compare_entries(const void *one, const void *other)
{
    const Entry *a = one;
    const Entry *b = other;

    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns)
                                    : COMPARE(a->offset, b->offset);
}

static const Entry *run_head(const Run *run)
{
    return &run->buffer[run->next % MERGE_ENTRIES];
}

static int compare_runs(gconstpointer one, gconstpointer other, G_GNUC_UNUSED gpointer unused)
{
    return compare_entries(run_head(one), run_head(other));
}

static void run_load(Run *run, TempFile *index)
{
    if (run->next % MERGE_ENTRIES == 0)
        temp_get(index, run->buffer, MIN(MERGE_ENTRIES, run->end - run->next) * sizeof(Entry),
                 run->next * sizeof(Entry));
}

/* Sorts each part of the index in place, and returns them ordered by their first entries. */
static GSequence *sort_runs(Spool *spool)
{
    g_autofree Entry *entries = g_new(Entry, MIN(RUN_ENTRIES, spool->count));
    GSequence *runs = g_sequence_new(g_free);

    for (uint64_t first = 0; first < spool->count; first += RUN_ENTRIES) {
        uint64_t count = MIN(RUN_ENTRIES, spool->count - first);
        Run *run = g_new(Run, 1);

        temp_get(&spool->index, entries, count * sizeof(Entry), first * sizeof(Entry));
        qsort(entries, count, sizeof(Entry), compare_entries);
        temp_put(&spool->index, (const char *)entries, count * sizeof(Entry),
                 first * sizeof(Entry));
        run->next = first;
        run->end = first + count;
        run_load(run, &spool->index);
        g_sequence_insert_sorted(runs, run, compare_runs, NULL);
    }
    return runs;
}

static void copy_row(TempFile *from, uint64_t offset, TempFile *to)
{
    char chunk[TYPICAL_ROW_BYTES];
    Header header = {.bytes = sizeof header};

    for (uint64_t done = 0; done < header.bytes; done += sizeof chunk) {
        temp_get(from, chunk, MIN(sizeof chunk, from->bytes - offset - done), offset + done);
        if (done == 0)
            memcpy(&header, chunk, sizeof header);
        temp_append(to, chunk, MIN(sizeof chunk, header.bytes - done));
    }
}

/* The rows are rewritten too, so that a replay reads both files from front to back. */
static void sort(Spool *spool)
{
    g_autoptr(GSequence) runs = sort_runs(spool);
    TempFile index;
    TempFile rows;

    temp_open(&index);
    temp_open(&rows);
    while (!g_sequence_is_empty(runs)) {
        GSequenceIter *first = g_sequence_get_begin_iter(runs);
        Run *run = g_sequence_get(first);

        temp_append(&index, &(Entry){run_head(run)->time_ns, rows.bytes}, sizeof(Entry));
        if (spool->rows.bytes > 0)
            copy_row(&spool->rows, run_head(run)->offset, &rows);
        if (++run->next == run->end) {
            g_sequence_remove(first);
        } else {
            run_load(run, &spool->index);
            g_sequence_sort_changed(first, compare_runs, NULL);
        }
    }
    index.error_number =
        MAX(index.error_number, MAX(spool->index.error_number, spool->rows.error_number));
    temp_close(&spool->index);
    temp_close(&spool->rows);
    spool->index = index;
    spool->rows = rows;
}

gboolean spool_finish(Spool *spool, GError **error)
{
    temp_flush(&spool->index);
    temp_flush(&spool->rows);
    if (!check(spool, error))
        return FALSE;
    if (!spool->is_sorted)
        sort(spool);
    temp_map(&spool->index);
    temp_map(&spool->rows);
    return check(spool, error);
}

static const Entry *entry_at(const Spool *spool, uint64_t index)
{
    return (const Entry *)(const void *)spool->index.map + index;
}

int64_t spool_time_ns(const Spool *spool, uint64_t index)
{
    return entry_at(spool, index)->time_ns;
}

void spool_row(const Spool *spool, uint64_t index, TraceRow *row)
{
    const char *record = spool->rows.map + entry_at(spool, index)->offset;
    Header header;

    memcpy(&header, record, sizeof header);
    *row = (TraceRow){
        .key = header.key,
        .size_bytes = header.size_bytes,
        .cost_ns = header.cost_ns,
        .cells = record + sizeof header,
    };
}

uint64_t spool_find(const Spool *spool, int64_t time_ns)
{
    uint64_t low = 0;
    uint64_t high = spool->count;

    while (low < high) {
        uint64_t middle = low + (high - low) / 2;

        if (spool_time_ns(spool, middle) < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Tuples in queues still point at their text, and may map a page again; so all that lies behind
 * is released, not just the last stretch. The pages stay in the system's cache. */
static void release(const TempFile *file, uint64_t from, uint64_t to)
{
    if (file->map != NULL && from / RESIDENT_BYTES != to / RESIDENT_BYTES)
        madvise(file->map, to > from ? to - to % RESIDENT_BYTES : file->bytes, MADV_DONTNEED);
}

void spool_moved(const Spool *spool, uint64_t from_index, uint64_t to_index)
{
    release(&spool->rows, entry_at(spool, from_index)->offset, entry_at(spool, to_index)->offset);
    release(&spool->index, from_index * sizeof(Entry), to_index * sizeof(Entry));
}
