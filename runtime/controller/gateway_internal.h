/* The inside of a gateway: this site's halves of its bridges. */
#pragma once

#include "orca/pe/directory.h"
#include "orca/pe/link.h"
#include "runtime/controller/gateway.h"

typedef struct {
    Gateway *gateway;
    OrcaBridge bridge;
    gboolean outgoing;
    uint32_t peer;    /* the other site */
    uint32_t phantom; /* the job that stands, for this site's PEs, for the other end */

    gboolean linked; /* with the PE of the Export or the Import */
    OrcaLinkName link;
    uint32_t credits; /* on that link */
    uint32_t session; /* the Import's, as in a grant */
    uint64_t passed;  /* tuples that have crossed */
    uint64_t limit;   /* of `passed`: outgoing, by the last grant; incoming, by the highest */

    /* Outgoing. */
    uint32_t queue; /* the Import's; 0 while the phantom is not connected */
    uint64_t unmetered_tuples;
    uint64_t unmetered_bytes;

    /* Incoming. */
    uint32_t sessions;
    uint64_t sequence; /* of the orders that let the Import run */
    GByteArray *held;  /* tuples that came while it had no room, as when it moves */
    uint32_t held_count;
} Half;

struct Gateway {
    Controller *controller;
    Courier *courier;
    OrcaBooks *books;
    OrcaDirectory *directory;
    void *inlet;
    char *endpoint;
    guint watch;
    GHashTable *doors; /* an endpoint of a PE to its Door */
    GHashTable *flows; /* a PE's key to its Flow */
    GPtrArray *halves;
    uint32_t phantoms;
    GQueue early_grants; /* for bridges whose half here is not open, or not yet */
    GArray *totals;      /* of Passage: by site, incoming and then outgoing */
};

/* gateway.c */
void half_tell_pe(Half *half, const OrcaMessage *message);
void half_tell_peer(const Half *half, Dispatch dispatch, uint64_t bytes);
void half_count(Half *half, uint64_t tuples);

/* outbound.c */
void outbound_take_grant(Half *half, const Dispatch *grant);
void outbound_disconnect(Half *half);
void outbound_refresh(const Half *half);

/* FALSE for tuples that it has not passed on. */
gboolean outbound_hear_pe(Half *half, const OrcaLinkName *name, const OrcaMessage *message);

/* inbound.c */
void inbound_follow(Half *half);
void inbound_grant(Half *half);
void inbound_hear_pe(Half *half, const OrcaLinkName *name, const OrcaMessage *message);
void inbound_take_tuples(Half *half, const Dispatch *dispatch);
void inbound_close(Half *half);
