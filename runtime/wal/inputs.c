/* Inputs other than agents' messages, and the blanking of those that are out of date. */
#include "base/error.h"
#include "runtime/wal/state.h"

struct WalInput {
    WriteAheadLog *wal;
    uint32_t number;
    void (*take)(void *data, GBytes *bytes);
    void *data;
};

WalInput *wal_add_input(WriteAheadLog *wal, void (*take)(void *data, GBytes *bytes), void *data)
{
    WalInput *input = g_new(WalInput, 1);

    *input = (WalInput){wal, wal->inputs->len, take, data};
    g_ptr_array_add(wal->inputs, input);
    return input;
}

void wal_take(const WalInput *input, GBytes *bytes)
{
    wal_append(input->wal, WAL_INPUT, input->number, bytes);
    input->take(input->data, bytes);
}

gboolean wal_replay_input(const WriteAheadLog *wal, uint32_t number, GBytes *bytes)
{
    const WalInput *input = number < wal->inputs->len ? wal->inputs->pdata[number] : NULL;

    if (input)
        input->take(input->data, bytes);
    return input != NULL;
}

static GBytes *pack_number(const void *number)
{
    return g_bytes_new(number, sizeof(int64_t));
}

int64_t wal_read_number(WriteAheadLog *wal, int64_t found)
{
    g_autoptr(GBytes) bytes = wal_read(wal, pack_number, &found);

    if (bytes && g_bytes_get_size(bytes) == sizeof found)
        memcpy(&found, g_bytes_get_data(bytes, NULL), sizeof found);
    return found;
}

JournalSpan wal_find(const WriteAheadLog *wal, GBytes *part)
{
    if (!wal->journal || !part || g_bytes_get_size(part) == 0)
        return (JournalSpan){0};

    size_t size = wal->entries->len;
    const guint8 *entries =
        wal->replayed ? g_bytes_get_data(wal->replayed, &size) : wal->entries->data;
    const guint8 *found = memmem(entries + wal->input_offset, size - wal->input_offset,
                                 g_bytes_get_data(part, NULL), g_bytes_get_size(part));

    ORCA_CHECK(found != NULL);
    return (JournalSpan){journal_commit_count(wal->journal) + (wal->replayed ? 0 : 1),
                         (size_t)(found - entries), g_bytes_get_size(part)};
}

typedef struct {
    WriteAheadLog *wal;
    JournalSpan span;
    void (*blank)(void *data, size_t size);
} Blanking;

static void blank_span(void *data)
{
    const Blanking *blanking = data;
    Journal *journal = blanking->wal->journal;
    GError *error = NULL;

    if (journal && !journal_blank(journal, blanking->span, blanking->blank, &error))
        wal_give_way(error);
}

void wal_blank(WriteAheadLog *wal, JournalSpan span, void (*blank)(void *data, size_t size))
{
    if (span.size > 0)
        wal_at_most_once(wal, blank_span,
                         g_memdup2(&(Blanking){wal, span, blank}, sizeof(Blanking)), g_free);
}
