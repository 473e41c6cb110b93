/* What one site's controller sends another's. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
    /* These two keep the clocks together. No link delays them, and no fault cuts them off. */
    DISPATCH_PING, /* echo_ns (the sender's clock) */
    DISPATCH_PONG, /* echo_ns, clock_ns, ready, origin_ns (0 until it is known), number (the
                      sender's life), first (the life of the receiver that it has seen running) */

    DISPATCH_LETTER, /* bytes */
    DISPATCH_BULK,   /* bytes */

    /* Of the bridge `number`. Counts run from its opening, so the next dispatch makes up for one
     * that a broken connection has lost. */
    DISPATCH_TUPLES, /* first (how many came before), count, bytes */
    DISPATCH_GRANT,  /* first (how many may have been sent in all), session (0 while the Import
                        does not run), count (its queue), text (its fields) */
    DISPATCH_SHUT,   /* the Import's half has closed */
    DISPATCH_KIND_COUNT,
} DispatchKind;

typedef struct {
    DispatchKind kind;
    const char *name;  /* who the sender says it is */
    uint64_t accord;   /* a hash of what both must have alike */
    int64_t arrive_ns; /* in scenario time: the stated link holds it back until then */

    uint64_t number;
    uint64_t first;
    uint32_t count;
    uint32_t session;
    gboolean ready;
    int64_t echo_ns;
    int64_t clock_ns;
    int64_t origin_ns;
    const char *text;
    GBytes *bytes;
} Dispatch;

/* A whole frame. */
GBytes *dispatch_encode(const Dispatch *dispatch);

/* NULL, with a constant phrase in `why`, for anything else. Free it with orca_unpacked_free(). */
Dispatch *dispatch_decode(GBytes *frame, const char **why);
