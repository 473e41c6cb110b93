/* Writes, checks and reads batches. */
#include "runtime/wire/batch.h"

/* Followed by `size` bytes, a multiple of 8. */
typedef struct {
    OrcaLinkName name;
    uint32_t kind;
    uint32_t count;
    uint64_t size;
} Entry;

_Static_assert(sizeof(BatchHeader) == 40 && sizeof(Entry) == 72, "wire format");

void wire_batch_add(GByteArray *batch, const OrcaLinkName *name, const OrcaMessage *message)
{
    Entry entry = {*name, message->kind, message->count, message->size};

    if (batch->len == 0)
        g_byte_array_set_size(batch, sizeof(BatchHeader));
    g_byte_array_append(batch, (const guint8 *)&entry, sizeof entry);
    g_byte_array_append(batch, message->data, (guint)message->size);
}

void wire_batch_seal(GByteArray *batch, uint64_t sequence, int64_t sent_ns, int64_t arrive_ns)
{
    BatchHeader header = {
        .frame = frame_header(FRAME_BATCH, batch->len - sizeof(FrameHeader)),
        .sequence = sequence,
        .sent_ns = sent_ns,
        .arrive_ns = arrive_ns,
    };

    memcpy(batch->data, &header, sizeof header);
}

const char *wire_batch_check(const void *data, size_t size)
{
    const char *why = frame_check(data, size, FRAME_BATCH);
    size_t offset = sizeof(BatchHeader);

    if (why)
        return why;
    if (size < offset)
        return "its header is cut off";
    while (offset < size) {
        const Entry *entry = (const Entry *)((const char *)data + offset);

        if (size - offset < sizeof *entry || entry->size > size - offset - sizeof *entry)
            return "a message in it is cut off";
        if (entry->kind > ORCA_MESSAGE_CLOSED || entry->size % 8 != 0)
            return "a message in it is malformed";
        offset += sizeof *entry + entry->size;
    }
    return NULL;
}

const OrcaLinkName *wire_batch_next(const BatchHeader *batch, size_t *offset, OrcaMessage *message)
{
    const Entry *entry = (const Entry *)((const char *)(batch + 1) + *offset);

    if (sizeof *batch + *offset >= sizeof(FrameHeader) + batch->frame.body_bytes)
        return NULL;
    *message = (OrcaMessage){entry->kind, entry->count, entry->size, entry + 1};
    *offset += sizeof *entry + entry->size;
    return &entry->name;
}
