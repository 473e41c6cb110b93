/* Writes down a controller's inputs, holds back its effects until those are committed, and replays
 * the journal of a predecessor. */
#include "runtime/wal/state.h"

#include <glib/gstdio.h>
#include <unistd.h>

#include "base/error.h"
#include "runtime/process/clock.h"

#define MAX_SLEEP_US 20000

/* Its bytes follow it. */
typedef struct {
    uint32_t kind;
    uint32_t number;
    int64_t real_ns;
    uint64_t size;
} Entry;

_Static_assert(sizeof(Entry) == 24, "stored format");

typedef struct {
    void (*effect)(void *data);
    void *data;
    GDestroyNotify free_data;
} Deferred;

void wal_give_way(const GError *error)
{
    g_printerr("spyhop: %s\n", error->message);
    _exit(SPYHOP_ERROR_RUN);
}

static void expect(const WriteAheadLog *wal, gboolean agrees)
{
    GError *error = NULL;

    if (agrees)
        return;
    spyhop_run_broke(&error,
                     "%s: replaying it does not give the state that it recorded; start the run "
                     "again",
                     journal_path(wal->journal));
    wal_give_way(error);
}

WriteAheadLog *wal_new(void)
{
    WriteAheadLog *wal = g_new0(WriteAheadLog, 1);

    wal->listeners = g_ptr_array_new();
    wal->inputs = g_ptr_array_new_with_free_func(g_free);
    wal->children = g_ptr_array_new_with_free_func(wal_free_child);
    wal->entries = g_byte_array_new();
    return wal;
}

void wal_free(WriteAheadLog *wal)
{
    g_ptr_array_unref(wal->listeners);
    g_ptr_array_unref(wal->inputs);
    g_ptr_array_unref(wal->children);
    g_byte_array_unref(wal->entries);
    g_free(wal);
}

gboolean wal_is_replaying(const WriteAheadLog *wal)
{
    return wal->replayed != NULL;
}

int64_t wal_real_ns(const WriteAheadLog *wal)
{
    return wal->journal ? wal->real_ns : clock_real_ns();
}

static void append(WriteAheadLog *wal, WalEntryKind kind, uint32_t number, GBytes *bytes)
{
    Entry entry = {kind, number, wal->real_ns, bytes ? g_bytes_get_size(bytes) : 0};

    g_byte_array_append(wal->entries, (const guint8 *)&entry, sizeof entry);
    if (entry.size > 0)
        g_byte_array_append(wal->entries, g_bytes_get_data(bytes, NULL), (guint)entry.size);
}

void wal_append(WriteAheadLog *wal, WalEntryKind kind, uint32_t number, GBytes *bytes)
{
    if (!wal_is_writing(wal))
        return;
    wal->real_ns = MAX(wal->real_ns, clock_real_ns());
    wal->input_offset = wal->entries->len;
    append(wal, kind, number, bytes);
}

/* The bytes are a copy, so that they are aligned. */
static GBytes *read_entry(WriteAheadLog *wal, Entry *entry)
{
    size_t size = 0;
    const char *data = g_bytes_get_data(wal->replayed, &size);

    expect(wal, size - wal->offset >= sizeof *entry);
    memcpy(entry, data + wal->offset, sizeof *entry);
    wal->offset += sizeof *entry;
    expect(wal, size - wal->offset >= entry->size);
    wal->offset += entry->size;
    wal->real_ns = entry->real_ns;
    return g_bytes_new(data + wal->offset - entry->size, entry->size);
}

GBytes *wal_read(WriteAheadLog *wal, GBytes *(*find)(const void *data), const void *data)
{
    Entry entry;
    g_autoptr(GBytes) found = wal->replayed ? read_entry(wal, &entry) : find(data);

    if (wal->replayed) {
        expect(wal, entry.kind == WAL_READ);
        return entry.number ? g_steal_pointer(&found) : NULL;
    }
    if (wal_is_writing(wal))
        append(wal, WAL_READ, found != NULL, found);
    return g_steal_pointer(&found);
}

static void replay_until_pause(WriteAheadLog *wal)
{
    for (;;) {
        wal->input_offset = wal->offset;

        Entry entry;
        g_autoptr(GBytes) bytes = read_entry(wal, &entry);

        if (entry.kind == WAL_PAUSE)
            return;
        if (entry.kind == WAL_FRAME)
            expect(wal, wal_replay_frame(wal, entry.number, bytes));
        else if (entry.kind == WAL_INPUT)
            expect(wal, wal_replay_input(wal, entry.number, bytes));
        else if (entry.kind == WAL_CHILD)
            wal_replay_child(wal, entry.number, bytes);
        else if (entry.kind == WAL_OUTCOME)
            wal->hooks->replay_outcome(wal->data, entry.number, bytes);
        else if (entry.kind == WAL_GENERATION)
            wal->hooks->resume(wal->data, entry.number);
        else
            expect(wal, FALSE);
    }
}

static void pause_here(WriteAheadLog *wal)
{
    if (wal->replayed)
        replay_until_pause(wal);
    else
        wal_append(wal, WAL_PAUSE, 0, NULL);
}

void wal_receive(WriteAheadLog *wal)
{
    for (guint i = 0; !wal->replayed && i < wal->listeners->len; i++)
        listener_receive(wal->listeners->pdata[i]);
    pause_here(wal);
}

static void carry_out(Deferred deferred, gboolean muted)
{
    if (!muted)
        deferred.effect(deferred.data);
    if (deferred.free_data)
        deferred.free_data(deferred.data);
}

void wal_at_most_once(WriteAheadLog *wal, void (*effect)(void *data), void *data,
                      GDestroyNotify free_data)
{
    Deferred deferred = {effect, data, free_data};

    wal->effect_count++;
    if (wal_is_writing(wal))
        g_queue_push_tail(&wal->at_most_once, g_memdup2(&deferred, sizeof deferred));
    else
        carry_out(deferred, wal->replayed != NULL);
}

void wal_at_least_once(WriteAheadLog *wal, void (*effect)(void *data), void *data,
                       GDestroyNotify free_data)
{
    Deferred deferred = {effect, data, free_data};

    if (wal->journal)
        g_queue_push_tail(&wal->at_least_once, g_memdup2(&deferred, sizeof deferred));
    else
        carry_out(deferred, FALSE);
}

/* Under the journal's lock: a controller that is frozen here is killed by its successor. */
static void do_at_least_once(WriteAheadLog *wal, gboolean muted)
{
    Journal *journal = wal->journal;
    GError *error = NULL;

    if (wal->at_least_once.length == 0)
        return;
    if (!muted && !journal_lock(journal, &error))
        wal_give_way(error);
    for (Deferred *deferred; (deferred = g_queue_pop_head(&wal->at_least_once)); g_free(deferred))
        carry_out(*deferred, muted);
    if (!muted)
        journal_unlock(journal);
}

void wal_sync(WriteAheadLog *wal)
{
    wal->syncs = TRUE;
}

static void remove_file(void *path)
{
    g_unlink(path);
}

void wal_remove_file(WriteAheadLog *wal, char *path)
{
    wal_at_most_once(wal, remove_file, path, g_free);
}

static uint64_t check_of(const WriteAheadLog *wal)
{
    return wal->hooks->check(wal->data) ^ wal->effect_count << 20;
}

/* What an effect puts off in its turn waits for the next commit. */
static void commit(WriteAheadLog *wal)
{
    GError *error = NULL;

    if (!journal_commit(wal->journal, wal->entries, check_of(wal), wal->syncs, &error))
        wal_give_way(error);
    wal->syncs = FALSE;
    wal->hooks->committed(wal->data, FALSE);
    g_byte_array_set_size(wal->entries, 0);
    do_at_least_once(wal, FALSE);
    for (guint left = wal->at_most_once.length; left > 0; left--) {
        g_autofree Deferred *deferred = g_queue_pop_head(&wal->at_most_once);

        carry_out(*deferred, FALSE);
    }
}

static void read_commit(WriteAheadLog *wal)
{
    GError *error = NULL;

    g_clear_pointer(&wal->replayed, g_bytes_unref);
    wal->replayed = journal_next_commit(wal->journal, &wal->check, &error);
    wal->offset = 0;
    if (error)
        wal_give_way(error);
}

static void take_over(WriteAheadLog *wal)
{
    uint32_t generation = journal_generation(wal->journal);
    guint earlier_children = wal->children->len;

    while (clock_real_ns() < wal->absent_until_real_ns && wal->hooks->keeps_waiting(wal->data))
        g_usleep((gulong)CLAMP((wal->absent_until_real_ns - clock_real_ns()) / NS_PER_US, 1,
                               MAX_SLEEP_US));
    wal_append(wal, WAL_GENERATION, generation, NULL);
    wal->hooks->resume(wal->data, generation);
    wal_adopt_children(wal, earlier_children);
}

void wal_wait(WriteAheadLog *wal, int64_t until_real_ns)
{
    if (wal->replayed) {
        expect(wal, wal->offset == g_bytes_get_size(wal->replayed) && wal->check == check_of(wal));
        wal->syncs = FALSE;
        wal->hooks->committed(wal->data, FALSE);
        read_commit(wal);
        do_at_least_once(wal, wal->replayed != NULL);
        if (!wal->replayed)
            take_over(wal);
    } else {
        if (wal->journal)
            commit(wal);
        clock_iterate_until(wal->entries->len > 0 ? 0 : until_real_ns);
    }
    pause_here(wal);
}

void wal_begin(WriteAheadLog *wal, Journal *journal, const WalHooks *hooks, void *data)
{
    wal->journal = journal;
    wal->hooks = hooks;
    wal->data = data;
    if (journal_generation(journal) > 1)
        read_commit(wal);
    pause_here(wal);
}

void wal_end(WriteAheadLog *wal)
{
    if (!wal->journal)
        return;
    expect(wal, !wal->replayed);
    wal->absent_until_real_ns = 0;
    do
        commit(wal);
    while (wal->at_most_once.length > 0);
    g_byte_array_set_size(wal->entries, 0);
    wal->hooks->committed(wal->data, TRUE);
    journal_close(g_steal_pointer(&wal->journal), TRUE);
}

static void crash(void *data)
{
    WriteAheadLog *wal = data;

    if (wal->absent_until_real_ns == 0)
        return;
    wal_abandon_children(wal);
    wal->hooks->crash(wal->data);
}

void wal_crash(WriteAheadLog *wal, int64_t until_real_ns)
{
    wal->absent_until_real_ns = MAX(wal->absent_until_real_ns, until_real_ns);
    if (wal->journal)
        wal_at_most_once(wal, crash, wal, NULL);
}
