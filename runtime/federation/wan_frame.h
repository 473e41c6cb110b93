/* What one site's controller sends another's. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
    /* These two keep the clocks together. No link delays them, and no fault cuts them off. */
    WAN_FRAME_PING, /* echo_ns (the sender's clock) */
    WAN_FRAME_PONG, /* echo_ns, clock_ns, ready, origin_ns and run_id (0 until known), number (the
                      sender's incarnation), first (the incarnation of the receiver that it has seen
                      running) */

    WAN_FRAME_MESSAGE, /* bytes */
    WAN_FRAME_BULK,    /* bytes: a "copy", which is a large message such as a checkpoint */

    /* Of the bridge `number`. Counts run from its opening, so the next frame makes up for one
     * that a broken connection has lost. */
    WAN_FRAME_TUPLES, /* first (how many came before), count, bytes */
    WAN_FRAME_GRANT,  /* first (how many may have been sent in all), session (0 while the Import
                        does not run), count (its queue), text (its fields) */
    WAN_FRAME_CLOSE,  /* the Import's end has closed */
    WAN_FRAME_KIND_COUNT,
} WanFrameKind;

typedef struct {
    WanFrameKind kind;
    const char *name;     /* who the sender says it is */
    uint64_t config_hash; /* a hash of what both must have alike */
    int64_t arrive_ns;    /* in scenario time: the stated link holds it back until then */

    uint64_t number;
    uint64_t first;
    uint32_t count;
    uint32_t session;
    gboolean ready;
    int64_t echo_ns;
    int64_t clock_ns;
    int64_t origin_ns;
    uint64_t run_id;
    const char *text;
    GBytes *bytes;
} WanFrame;

/* A whole frame. */
GBytes *wan_frame_encode(const WanFrame *frame);

/* NULL, with a constant phrase in `why`, for anything else. Free it with orca_unpacked_free(). */
WanFrame *wan_frame_decode(GBytes *encoded, const char **why);
