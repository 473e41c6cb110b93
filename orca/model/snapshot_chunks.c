/* Writes and reads the chunks of a snapshot that are not an operator's own state. */
#include "orca/model/checkpoint.h"
#include "orca/model/state_blob.h"

/* Followed by the path with its NUL, the header and the rows. */
typedef struct {
    uint32_t path_size;
    uint32_t header_size;
} OutputHead;

void orca_blob_add_offset(GByteArray *blob, uint32_t vertex, uint32_t partition,
                          uint32_t partitions, uint64_t offset)
{
    OrcaChunk chunk = {ORCA_CHUNK_OWNED, partition, partitions, .size = sizeof offset,
                       .tag = ORCA_TAG_OFFSET | vertex};

    memcpy(orca_blob_add(blob, &chunk), &offset, sizeof offset);
}

void orca_blob_add_modelled(GByteArray *blob, uint32_t vertex, OrcaModelledBytes bytes)
{
    OrcaChunk chunk = {ORCA_CHUNK_ROUND_ROBIN, .size = sizeof bytes,
                       .tag = ORCA_TAG_MODELLED | vertex};

    if (bytes.state + bytes.output > 0)
        memcpy(orca_blob_add(blob, &chunk), &bytes, sizeof bytes);
}

void orca_blob_add_delivered(GByteArray *blob, uint32_t vertex, uint64_t tuples)
{
    OrcaChunk chunk = {ORCA_CHUNK_ROUND_ROBIN, .size = sizeof tuples,
                       .tag = ORCA_TAG_DELIVERED | vertex};

    memcpy(orca_blob_add(blob, &chunk), &tuples, sizeof tuples);
}

void orca_blob_add_unread(GByteArray *blob, uint32_t vertex, int64_t due_ns)
{
    OrcaChunk chunk = {ORCA_CHUNK_ROUND_ROBIN, .size = sizeof due_ns,
                       .tag = ORCA_TAG_UNREAD | vertex};

    memcpy(orca_blob_add(blob, &chunk), &due_ns, sizeof due_ns);
}

gboolean orca_blob_next_offset(GBytes *blob, size_t *at, uint32_t vertex, uint32_t *partition,
                               uint64_t *offset)
{
    for (const OrcaChunk *chunk; (chunk = orca_blob_next(blob, at)) != NULL;) {
        if (chunk->tag == (ORCA_TAG_OFFSET | vertex) && chunk->size == sizeof *offset) {
            *partition = chunk->shard;
            memcpy(offset, chunk + 1, sizeof *offset);
            return TRUE;
        }
    }
    return FALSE;
}

static char *put(char *to, const void *data, size_t size)
{
    if (size > 0)
        memcpy(to, data, size);
    return to + size;
}

void orca_blob_add_output(GByteArray *blob, uint32_t vertex, const OrcaOutput *output)
{
    OutputHead head = {(uint32_t)strlen(output->path) + 1, (uint32_t)output->header_size};
    size_t size = sizeof head + head.path_size + head.header_size + output->rows_size;
    OrcaChunk chunk = {ORCA_CHUNK_ROUND_ROBIN, .size = (uint32_t)size,
                       .tag = ORCA_TAG_OUTPUT | vertex};
    char *to = put(orca_blob_add(blob, &chunk), &head, sizeof head);

    to = put(to, output->path, head.path_size);
    to = put(to, output->header, head.header_size);
    put(to, output->rows, output->rows_size);
}

gboolean orca_blob_next_output(GBytes *blob, size_t *at, OrcaOutput *output)
{
    for (const OrcaChunk *chunk; (chunk = orca_blob_next(blob, at)) != NULL;) {
        if ((chunk->tag & ORCA_TAG_KIND_MASK) != ORCA_TAG_OUTPUT ||
            chunk->size < sizeof(OutputHead))
            continue;

        const OutputHead *head = (const OutputHead *)(chunk + 1);
        const char *path = (const char *)(head + 1);
        size_t before_rows = sizeof *head + head->path_size + head->header_size;
        if (before_rows > chunk->size || head->path_size == 0 || path[head->path_size - 1] != '\0')
            continue;
        *output = (OrcaOutput){path, path + head->path_size, head->header_size,
                               (const char *)head + before_rows, chunk->size - before_rows};
        return TRUE;
    }
    return FALSE;
}

/* Blank state begins with this. Smaller state is left as it is. */
static const char blank_mark[] = "state left out of a compacted journal";

static gboolean is_large_state(const OrcaChunk *chunk)
{
    return (chunk->tag & ORCA_TAG_KIND_MASK) == 0 && chunk->size >= sizeof blank_mark;
}

void orca_blob_blank(void *data, size_t size)
{
    g_autoptr(GBytes) aligned = g_bytes_new(data, size);
    const char *start = g_bytes_get_data(aligned, NULL);
    OrcaOutput output;
    size_t at = 0;

    for (const OrcaChunk *chunk; (chunk = orca_blob_next(aligned, &at)) != NULL;) {
        char *state = (char *)data + ((const char *)(chunk + 1) - start);

        if (is_large_state(chunk))
            memcpy(memset(state, 0, chunk->size), blank_mark, sizeof blank_mark);
    }
    for (at = 0; orca_blob_next_output(aligned, &at, &output);)
        memset((char *)data + ((const char *)output.rows - start), 0, output.rows_size);
}

gboolean orca_blob_is_blank(GBytes *blob)
{
    size_t at = 0;

    for (const OrcaChunk *chunk; (chunk = orca_blob_next(blob, &at)) != NULL;) {
        if (is_large_state(chunk) && memcmp(chunk + 1, blank_mark, sizeof blank_mark) == 0)
            return TRUE;
    }
    return FALSE;
}
