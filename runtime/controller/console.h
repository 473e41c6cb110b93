/* Answers `spyhop ctl`. */
#pragma once

#include "runtime/wal/wal.h"

typedef struct Controller Controller;

typedef struct {
    GPtrArray *faults; /* of OrcaFaultSpec: those that it has injected */
    GPtrArray
        *orchestrators;  /* of OrcaOrchestratorSpec: those that it has submitted or swapped in */
    GHashTable *samples; /* the newest of each replica, packed */
    gboolean stop_wanted;
} Console;

/* console.c */
void console_init(Console *console);
void console_clear(Console *console);
void console_answer(Controller *controller, const Connection *connection, const Message *message);

/* listing.c. FALSE for a verb that lists nothing. */
gboolean listing_answer(const Controller *controller, const Connection *connection,
                        const char *verb);
void listing_note_samples(Controller *controller, const OrcaPeView *view, const Message *report);
