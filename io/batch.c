/* Events and requests packed end to end, so that threads trade them in batches. */
#include "io/batch.h"

void io_batch_put(GString *bytes, IoMessage message, const char *const *values)
{
    size_t start = bytes->len;

    g_string_set_size(bytes, start + sizeof message);
    for (uint32_t i = 0; i < message.count; i++) {
        g_string_append_c(bytes, (char)(values[i] != NULL));
        if (values[i] != NULL)
            g_string_append_len(bytes, values[i], (gssize)strlen(values[i]) + 1);
    }
    message.size = (uint32_t)(bytes->len - start - sizeof message);
    memcpy(bytes->str + start, &message, sizeof message);
}

const char *io_batch_peek(const IoBatch *batch, IoMessage *message)
{
    if (batch->at == batch->bytes->len)
        return NULL;
    memcpy(message, batch->bytes->str + batch->at, sizeof *message);
    return batch->bytes->str + batch->at + sizeof *message;
}

void io_message_values(const IoMessage *message, const char *payload, GPtrArray *values)
{
    g_ptr_array_set_size(values, (int)message->count);
    for (uint32_t i = 0; i < message->count; i++) {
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
