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
} Tether;

/* FALSE for the messages that belong to one connection, and are neither counted nor sent again. */
gboolean tether_carries(MessageKind kind);

void tether_keep(Tether *tether, GBytes *frame);

/* The other end has taken `count` frames in all. */
void tether_confirm(Tether *tether, uint64_t count);

/* Leaves it zeroed. */
void tether_clear(Tether *tether);
