/* A recorder that keeps records until a message takes them to the controller. */
#pragma once

#include "runtime/wire/message.h"

typedef struct {
    OrcaRecorder recorder;
    GArray *records;
    GPtrArray *copies;
} Notebook;

void notebook_init(Notebook *notebook);

/* The message borrows the records until the next one, or the next clearing. */
void notebook_lend(const Notebook *notebook, Message *message);

/* Frees all that it holds, and leaves it ready for more. */
void notebook_clear(Notebook *notebook);
