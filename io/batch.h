/* Events and requests packed end to end, so that threads trade them in batches. */
#pragma once

#include <glib.h>
#include <orca/operator.h>

/* `size` bytes follow: raw data, or `count` values. */
typedef struct {
    uint64_t tag;
    uint32_t code; /* an OrcaIoStatus, or a kind of request */
    uint32_t channel;
    uint32_t count;
    uint32_t size;
} IoMessage;

/* A batch and how far it has been read. */
typedef struct {
    GString *bytes;
    size_t at;
} IoBatch;

/* Appends a message of values, each of which may be NULL. */
void io_batch_put(GString *bytes, IoMessage message, const char *const *values);

/* Copies the next header and returns its payload, without moving on. NULL at the end. */
const char *io_batch_peek(const IoBatch *batch, IoMessage *message);

/* Makes `values` point into the payload. */
void io_message_values(const IoMessage *message, const char *payload, GPtrArray *values);

/* Trades a batch that has been read for the bytes that have gathered since. */
void io_batch_swap(IoBatch *batch, GString **gathered);
