/* The frame that one lane sends another: any number of link messages. */
#pragma once

#include "orca/pe/link.h"
#include "runtime/wire/frame.h"

typedef struct {
    FrameHeader frame;
    uint64_t sequence; /* of the sender's commands: the receiver waits until it has those too */
    int64_t sent_ns;   /* in scenario time */
    int64_t arrive_ns; /* the stated latency and bandwidth hold it back until then */
} BatchHeader;

/* Adds a message to `batch`, which may be empty. */
void wire_batch_add(GByteArray *batch, const OrcaLinkName *name, const OrcaMessage *message);

/* Fills in the header of a batch that has a message. */
void wire_batch_seal(GByteArray *batch, uint64_t sequence, int64_t sent_ns, int64_t arrive_ns);

/* NULL if all of the batch is well formed; else why not, as a constant phrase. `data` is aligned
 * to 8 bytes. What tuples hold is for orca_link_accepts() to check. */
const char *wire_batch_check(const void *data, size_t size);

/* Reads a batch that was checked. Start with `*offset` at 0; NULL at the end. */
const OrcaLinkName *wire_batch_next(const BatchHeader *batch, size_t *offset, OrcaMessage *message);
