/* A journal's commits, in segments. Each is written as a segment of its own. To compact the journal
 * those are merged and compressed together, and state that is out of date is blanked. */
#include "runtime/wal/journal_state.h"

/* At most so many, of at most this size in all. */
#define MERGED_COMMITS 256
#define MERGED_BYTES (1 << 20)

/* Its entries follow it. */
typedef struct {
    uint64_t check;
    uint64_t size;
} CommitHeader;

/* NULL unless all of it comes out within `room`. */
static GByteArray *convert(GConverter *converter, const void *data, size_t size, size_t room)
{
    g_autofree guint8 *output = g_malloc(room);
    gsize taken = 0;
    gsize written = 0;

    g_converter_reset(converter);
    if (g_converter_convert(converter, data, size, output, room, G_CONVERTER_INPUT_AT_END, &taken,
                            &written, NULL) != G_CONVERTER_FINISHED)
        return NULL;
    return g_byte_array_new_take(g_steal_pointer(&output), written);
}

/* In place of any that begins with the same commit. */
static gboolean write_segment(Journal *journal, uint64_t first_commit, const GByteArray *plain,
                              gboolean compresses, GError **error)
{
    g_autoptr(GByteArray) packed =
        compresses ? convert(journal->deflater, plain->data, plain->len, plain->len) : NULL;
    const GByteArray *stored = packed ? packed : plain;

    if (!journal->append)
        journal->append =
            journal_prepare(journal, "INSERT OR REPLACE INTO segments SELECT ?2, ?3, nullif(?4, 0) "
                                     "WHERE ?1 = (SELECT max(generation) FROM generations)");
    sqlite3_bind_int64(journal->append, 1, journal->generation);
    sqlite3_bind_int64(journal->append, 2, (int64_t)first_commit);
    sqlite3_bind_blob64(journal->append, 3, stored->data, stored->len, SQLITE_STATIC);
    sqlite3_bind_int64(journal->append, 4, packed ? plain->len : 0);

    gboolean written =
        sqlite3_step(journal->append) == SQLITE_DONE || journal_set_error(journal, error);
    sqlite3_reset(journal->append);
    return written &&
           (sqlite3_changes(journal->connection) == 1 || journal_refuse_fenced(journal, error));
}

/* Of a row that begins with `commits` and `plain_size`. */
static GByteArray *read_segment(Journal *journal, Statement *row, GError **error)
{
    const guint8 *stored = sqlite3_column_blob(row, 0);
    guint size = (guint)sqlite3_column_bytes(row, 0);
    int64_t plain_size = sqlite3_column_int64(row, 1);
    GByteArray *plain = NULL;

    if (size > 0 && plain_size == 0)
        plain = g_byte_array_append(g_byte_array_sized_new(size), stored, size);
    else if (size > 0 && plain_size > 0 && plain_size < G_MAXINT32)
        plain = convert(journal->inflater, stored, size, (size_t)plain_size + 1);
    if (!plain)
        journal_refuse_damaged(journal, error);
    return plain;
}

/* The entries of the commit at `*offset`, which moves past it; NULL if it is cut off. */
static guint8 *next_in(const GByteArray *segment, size_t *offset, CommitHeader *header)
{
    if (segment->len - *offset < sizeof *header)
        return NULL;
    memcpy(header, segment->data + *offset, sizeof *header);
    if (segment->len - *offset - sizeof *header < header->size)
        return NULL;
    *offset += sizeof *header + header->size;
    return segment->data + *offset - header->size;
}

static gboolean merge(Journal *journal, GError **error)
{
    uint64_t first_commit = journal->commit_count + 1 - journal->unmerged;
    g_autoptr(GByteArray) merged = g_byte_array_new();
    g_autoptr(Statement) rows = journal_prepare(
        journal,
        "SELECT commits, plain_size FROM segments WHERE first_commit >= ? ORDER BY first_commit");
    g_autoptr(Statement) removal =
        journal_prepare(journal, "DELETE FROM segments WHERE first_commit > ?");

    journal->unmerged = 0;
    journal->unmerged_bytes = 0;
    if (!journal_lock(journal, error))
        return FALSE;
    sqlite3_bind_int64(rows, 1, (int64_t)first_commit);
    sqlite3_bind_int64(removal, 1, (int64_t)first_commit);

    int code;
    while ((code = sqlite3_step(rows)) == SQLITE_ROW) {
        g_autoptr(GByteArray) segment = read_segment(journal, rows, error);

        if (!segment)
            return FALSE;
        g_byte_array_append(merged, segment->data, segment->len);
    }
    if (code != SQLITE_DONE || sqlite3_step(removal) != SQLITE_DONE)
        return journal_set_error(journal, error);
    return write_segment(journal, first_commit, merged, TRUE, error) &&
           journal_run_script(journal, "COMMIT", error);
}

gboolean journal_commit(Journal *journal, const GByteArray *entries, uint64_t check, gboolean sync,
                        GError **error)
{
    g_autoptr(GByteArray) segment = g_byte_array_new();

    g_byte_array_append(segment, (const guint8 *)&(CommitHeader){check, entries->len},
                        sizeof(CommitHeader));
    g_byte_array_append(segment, entries->data, entries->len);
    if (journal->unmerged > 0 &&
        (journal->unmerged == MERGED_COMMITS ||
         journal->unmerged_bytes + segment->len > MERGED_BYTES) &&
        !merge(journal, error))
        return FALSE;
    if (segment->len <= MERGED_BYTES) {
        journal->unmerged++;
        journal->unmerged_bytes += segment->len;
    }
    return (!sync || journal_run_script(journal, "PRAGMA synchronous = FULL", error)) &&
           write_segment(journal, ++journal->commit_count, segment, FALSE, error) &&
           (!sync || journal_run_script(journal, "PRAGMA synchronous = NORMAL", error));
}

gboolean journal_blank(Journal *journal, JournalSpan span, void (*blank)(void *data, size_t size),
                       GError **error)
{
    g_autoptr(Statement) row =
        journal_prepare(journal, "SELECT commits, plain_size, first_commit FROM segments "
                                 "WHERE first_commit <= ? ORDER BY first_commit DESC LIMIT 1");

    sqlite3_bind_int64(row, 1, (int64_t)span.commit);
    if (sqlite3_step(row) != SQLITE_ROW)
        return journal_set_error(journal, error);

    uint64_t first_commit = (uint64_t)sqlite3_column_int64(row, 2);
    g_autoptr(GByteArray) segment = read_segment(journal, row, error);
    CommitHeader header = {0};
    guint8 *entries = NULL;
    size_t offset = 0;

    sqlite3_reset(row);
    if (!segment)
        return FALSE;
    for (uint64_t commit = first_commit; commit <= span.commit; commit++)
        entries = next_in(segment, &offset, &header);
    if (!entries || span.offset + span.size > header.size)
        return journal_refuse_damaged(journal, error);
    blank(entries + span.offset, span.size);
    return write_segment(journal, first_commit, segment, TRUE, error);
}

uint64_t journal_commit_count(const Journal *journal)
{
    return journal->commit_count;
}

GBytes *journal_next_commit(Journal *journal, uint64_t *check, GError **error)
{
    if (!journal->reading)
        journal->reading = journal_prepare(
            journal, "SELECT commits, plain_size FROM segments ORDER BY first_commit");
    if (!journal->segment || journal->segment_offset == journal->segment->len) {
        int code = sqlite3_step(journal->reading);

        g_clear_pointer(&journal->segment, g_byte_array_unref);
        journal->segment_offset = 0;
        if (code == SQLITE_ROW)
            journal->segment = read_segment(journal, journal->reading, error);
        else if (code != SQLITE_DONE)
            journal_refuse_damaged(journal, error);
    }
    if (!journal->segment) {
        g_clear_pointer(&journal->reading, sqlite3_finalize);
        return NULL;
    }

    CommitHeader header;
    const guint8 *entries = next_in(journal->segment, &journal->segment_offset, &header);
    if (!entries) {
        journal_refuse_damaged(journal, error);
        return NULL;
    }
    journal->commit_count++;
    *check = header.check;
    return g_bytes_new(entries, header.size);
}
