/* A link: one edge of a graph, between one incarnation of a sender and one of a receiver.
 *
 * The sender opens it, the receiver grants credits, and a tuple travels only against a credit.
 * A sender closes it when either end retires, and both wait for that unless the other has died. */
#pragma once

#include <glib.h>
#include <orca/operator.h>

#define ORCA_TUPLE_MAX_BYTES (UINT32_C(1) << 20)

/* The lane at an end is the one that runs `vertex` in `pe`. */
typedef struct {
    uint32_t site;
    uint32_t job;
    uint32_t vertex;
    uint32_t replica;
    uint32_t pe;
    uint32_t incarnation;
} OrcaEnd;

/* Has no padding, so it can be compared, hashed and sent as bytes. */
typedef struct {
    OrcaEnd from;
    OrcaEnd to;
    uint32_t edge;    /* ORCA_NO_INDEX between an Export and an Import */
    uint32_t session; /* tells a link from an earlier one between the same ends */
} OrcaLinkName;

typedef enum {
    /* To the receiver. */
    ORCA_MESSAGE_OPEN,    /* count: the senders that share the edge */
    ORCA_MESSAGE_TUPLES,  /* count of them in `data`, back to back */
    ORCA_MESSAGE_FINAL,   /* count: the generation in which the sender has ended */
    ORCA_MESSAGE_BARRIER, /* count: the checkpoint */
    ORCA_MESSAGE_CLOSE,
    ORCA_MESSAGE_GENERATION, /* count: the receiver's, by whose owners keys go from here on */
    /* To the sender. */
    ORCA_MESSAGE_CREDIT, /* count */
    ORCA_MESSAGE_CLOSED,
} OrcaMessageKind;

typedef struct {
    OrcaMessageKind kind;
    uint32_t count;
    size_t size;
    const void *data; /* borrowed for the call; aligned to 8 bytes */
} OrcaMessage;

/* One end of a link. It belongs to its lane. */
typedef struct OrcaLink {
    void *transport; /* the world's own; NULL at first */

    /* A world may point both ends at each other, until either is forgotten, if their lanes are
     * `eager`, share a thread and are no time apart. Most messages then need no send(). */
    struct OrcaLink *opposite;

    gboolean outgoing;
    OrcaLinkName name;
} OrcaLink;

/* Whether a message from another process is well formed, and within its credit. */
gboolean orca_link_accepts(const OrcaLink *link, const OrcaMessage *message);

/* Copies what it needs, and never sends. TRUE if the lane should be flushed. */
gboolean orca_link_receive(OrcaLink *link, const OrcaMessage *message);
