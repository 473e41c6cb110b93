/* Events and requests packed end to end, so that threads trade them in batches. */
#include "io/batch.h"

void io_batch_put(GString *bytes, IoMessage record, const char *const *values)
{
    size_t start = bytes->len;

    g_string_set_size(bytes, start + sizeof record);
    for (uint32_t i = 0; i < record.count; i++) {
        g_string_append_c(bytes, (char)(values[i] != NULL));
        if (values[i] != NULL)
            g_string_append_len(bytes, values[i], (gssize)strlen(values[i]) + 1);
    }
    record.size = (uint32_t)(bytes->len - start - sizeof record);
    memcpy(bytes->str + start, &record, sizeof record);
}

const char *io_batch_peek(const IoBatch *batch, IoMessage *record)
{
    if (batch->at == batch->bytes->len)
        return NULL;
    memcpy(record, batch->bytes->str + batch->at, sizeof *record);
    return batch->bytes->str + batch->at + sizeof *record;
}

void io_message_values(const IoMessage *record, const char *payload, GPtrArray *values)
{
    g_ptr_array_set_size(values, (int)record->count);
    for (uint32_t i = 0; i < record->count; i++) {
        gboolean present = *payload++ != 0;

        values->pdata[i] = present ? (void *)payload : NULL;
        payload += present ? strlen(payload) + 1 : 0;
    }
}

void io_batch_swap(IoBatch *batch, GString **gathered)
{
    GString *spent = g_string_truncate(batch->bytes, 0);

    *batch = (IoBatch){*gathered, 0};
    *gathered = spent;
}
