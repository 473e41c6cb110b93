/* Gathers a run's rows for one short transaction, and digests them. */
#include "analysis/batch.h"

#include "base/each.h"

/* About 10,000 rows of metrics, which hold the lock for some tens of milliseconds. */
#define FULL_BYTES (4 << 20)
#define STRING_BLOCK_BYTES 65536

typedef struct {
    const char *statement;
    guint first_cell;
} Row;

struct Batch {
    Store *store;
    int64_t run_id;
    GArray *rows;
    GArray *cells;
    GStringChunk *strings;
    size_t string_bytes;
    GChecksum *digest;
};

Batch *batch_new(Store *store, int64_t run_id)
{
    Batch *batch = g_new0(Batch, 1);
    batch->store = store;
    batch->run_id = run_id;
    batch->rows = g_array_new(FALSE, FALSE, sizeof(Row));
    batch->cells = g_array_new(FALSE, FALSE, sizeof(Cell));
    batch->strings = g_string_chunk_new(STRING_BLOCK_BYTES);
    batch->digest = g_checksum_new(G_CHECKSUM_SHA256);
    return batch;
}

void batch_free(Batch *batch)
{
    g_array_unref(batch->rows);
    g_array_unref(batch->cells);
    g_string_chunk_free(batch->strings);
    g_checksum_free(batch->digest);
    g_free(batch);
}

void batch_add(Batch *batch, const char *statement, const Cell *cells)
{
    Row row = {statement, batch->cells->len};
    Cell run = cell_int(batch->run_id);
    guint count = 0;
    while (cells[count].type != CELL_END)
        count++;

    g_array_append_val(batch->rows, row);
    g_array_append_val(batch->cells, run);
    g_array_append_vals(batch->cells, cells, count + 1);
    for (Cell *cell = &g_array_index(batch->cells, Cell, row.first_cell); cell->type != CELL_END;
         cell++) {
        if (cell->type == CELL_TEXT || cell->type == CELL_BLOB) {
            cell->data = g_string_chunk_insert_len(batch->strings, cell->data, cell->size);
            batch->string_bytes += cell->size;
        }
    }
}

/* Gives `cell` without any "file:line: ", and without what precedes that in the same JSON string.
 * File and line differ when a stored scenario is run again, and the digest must not. */
static Cell without_places(const Cell *cell, char **storage)
{
    static GRegex *place;

    if (cell->type != CELL_TEXT || g_strstr_len(cell->data, (gssize)cell->size, ": ") == NULL)
        return *cell;
    if (g_once_init_enter(&place))
        g_once_init_leave(&place,
                          g_regex_new("(?<![^\"])[^\"]*[^\"\\d]:\\d+: ", G_REGEX_RAW, 0, NULL));
    *storage = g_regex_replace_literal(place, cell->data, (gssize)cell->size, 0, "", 0, NULL);
    return *storage != NULL ? cell_text(*storage) : *cell;
}

/* A cell's real is finite and never minus zero, so equal values have equal bits. */
static void digest_cell(GChecksum *digest, const Cell *cell)
{
    gboolean sized = cell->type == CELL_TEXT || cell->type == CELL_BLOB;
    uint64_t word = GUINT64_TO_LE(sized ? cell->size : (uint64_t)cell->integer);
    guchar head[1 + sizeof word] = {(guchar)cell->type};

    memcpy(head + 1, &word, sizeof word);
    g_checksum_update(digest, head, cell->type == CELL_NULL ? 1 : (gssize)sizeof head);
    if (sized)
        g_checksum_update(digest, cell->data, cell->size);
}

void batch_add_digested(Batch *batch, const char *statement, const Cell *cells)
{
    batch_add(batch, statement, cells);
    g_checksum_update(batch->digest, (const guchar *)statement, -1);
    for (const Cell *cell = cells; cell->type != CELL_END; cell++) {
        g_autofree char *storage = NULL;
        Cell digested = without_places(cell, &storage);

        digest_cell(batch->digest, &digested);
    }
}

gboolean batch_is_full(const Batch *batch)
{
    return batch->cells->len * sizeof(Cell) + batch->string_bytes >= FULL_BYTES;
}

void batch_discard(Batch *batch)
{
    g_array_set_size(batch->rows, 0);
    g_array_set_size(batch->cells, 0);
    g_string_chunk_clear(batch->strings);
    batch->string_bytes = 0;
}

gboolean batch_write(Batch *batch, GError **error)
{
    store_begin(batch->store);
    FOR_EACH_VALUE (const Row, row, batch->rows)
        store_execute(batch->store, row->statement,
                      &g_array_index(batch->cells, Cell, row->first_cell));
    gboolean written = store_commit(batch->store, error);
    batch_discard(batch);
    return written;
}

char *batch_digest(const Batch *batch)
{
    g_autoptr(GChecksum) copy = g_checksum_copy(batch->digest);
    return g_strdup(g_checksum_get_string(copy));
}
