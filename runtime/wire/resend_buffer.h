/* One end of the link between an agent and a controller that may crash. Each end counts the frames
 * that it has taken and keeps those that the other has not confirmed, so after a break both can
 * send exactly what was missed. */
#pragma once

#include "runtime/wire/message.h"

/* Start from a zeroed one. */
typedef struct {
    uint64_t received;
    uint64_t confirmed;
    GQueue unconfirmed; /* of GBytes */
} ResendBuffer;

/* FALSE for the messages that belong to one connection, and are neither counted nor sent again. */
gboolean resend_covers(MessageKind kind);

void resend_keep(ResendBuffer *resend, GBytes *frame);

/* The other end has taken `count` frames in all. */
void resend_confirm(ResendBuffer *resend, uint64_t count);

/* Leaves it zeroed. */
void resend_clear(ResendBuffer *resend);
