/* The inside of a gateway: this site's ends of its bridges. */
#pragma once

#include "orca/pe/directory.h"
#include "orca/pe/link.h"
#include "runtime/controller/gateway.h"

typedef struct {
    Gateway *gateway;
    OrcaBridge bridge;
    gboolean outgoing;
    uint32_t peer;  /* the other site */
    uint32_t proxy; /* the job that stands, for this site's PEs, for the other end */

    gboolean linked; /* with the PE of the Export or the Import */
    OrcaLinkName link;
    uint32_t credits; /* on that link */
    uint32_t session; /* the Import's, as in a grant */
    uint64_t passed;  /* tuples that have crossed */
    uint64_t limit;   /* of `passed`: outgoing, by the last grant; incoming, by the highest */
    GByteArray *held; /* tuples that wait for a shaper, or came while the Import had no room */
    uint32_t held_count;

    /* Outgoing. */
    uint32_t queue;       /* the Import's; 0 while the proxy is not connected */
    uint32_t incarnation; /* of the proxy */
    WanMeter meter;
    WanShaper *shaper; /* or NULL */
    int64_t shaped_ns; /* since when the first that it holds has waited for that */

    /* Incoming. */
    uint32_t sessions;
    uint64_t sequence; /* of the broadcast that lets the Import run */
} BridgeEnd;

struct Gateway {
    Controller *controller;
    Transport *transport;
    OrcaBooks *books;
    OrcaDirectory *directory;
    void *listener;
    char *endpoint;
    guint watch;
    WalInput *input;
    GHashTable *pe_sockets; /* an endpoint of a PE to its PeSocket */
    GHashTable *balances;   /* a PE's key to its PeerBalance */
    GPtrArray *ends;
    GPtrArray *shapers;
    uint32_t proxy_count;
    GQueue early_grants; /* for bridges whose end here is not open, or not yet */
    GArray *totals;      /* of BridgeCount: by site, incoming and then outgoing */
};

/* gateway.c */
void bridge_end_send_to_pe(BridgeEnd *end, const OrcaMessage *message);
int64_t bridge_end_send_to_peer(const BridgeEnd *end, WanFrame frame, uint64_t bytes);
void bridge_end_count(BridgeEnd *end, uint64_t tuples);

/* gateway_outbound.c */
void outbound_open(BridgeEnd *end);
void outbound_take_grant(BridgeEnd *end, const WanFrame *grant);
void outbound_disconnect(BridgeEnd *end);
void outbound_relink(BridgeEnd *end);
void outbound_refresh(const BridgeEnd *end);

/* FALSE for tuples that it has not passed on. */
gboolean outbound_on_pe(BridgeEnd *end, const OrcaLinkName *name, const OrcaMessage *message);

/* gateway_inbound.c */
void inbound_on_route(BridgeEnd *end);
void inbound_relink(BridgeEnd *end);
void inbound_grant(BridgeEnd *end);
void inbound_on_pe(BridgeEnd *end, const OrcaLinkName *name, const OrcaMessage *message);
void inbound_take_tuples(BridgeEnd *end, const WanFrame *frame);
void inbound_close(BridgeEnd *end);
