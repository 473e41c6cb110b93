/* Carries frames between this site and the others, under CURVE, and imposes the stated links
 * and partitions on them. A sender is known by its key alone. Main thread only. */
#pragma once

#include "runtime/federation/peers.h"
#include "runtime/federation/start_sync.h"
#include "runtime/wal/wal.h"
#include "world/model/wan.h"

typedef struct Transport Transport;

/* Pointers are borrowed for the call. */
typedef struct {
    /* A frame whose time has come, from transport_deliver(). */
    void (*deliver)(void *data, uint32_t site, const WanFrame *frame);
    /* A bulk message is the input in hand. It is delivered later. */
    void (*note_copy)(void *data, uint32_t site, GBytes *message);
    /* A copy has left, from transport_deliver(); or a part of it, from transport_finish(). */
    void (*report_copy)(void *data, uint32_t site, const WanCopy *copy);
    /* Once for each false name or unknown key. `how` is a clause. */
    void (*report_spoofed_sender)(void *data, const char *claimed, const char *how);
    void *data;
} TransportHooks;

/* `peers`, of PeerSite, lists `own`. Borrows `setup` and `peers`. All but pings goes
 * through `wal`. */
Transport *transport_open(const OrcaSetup *setup, uint32_t own, const GArray *peers,
                          const Keyring *keys, double speed, WriteAheadLog *wal,
                          TransportHooks hooks, GError **error);
void transport_close(Transport *transport);

StartSync *transport_start_sync(Transport *transport);

/* `bytes` is what it weighs on the link. Gives the time at which it has left. */
int64_t transport_send(Transport *transport, uint32_t site, WanFrame frame, uint64_t bytes,
                       int64_t now_ns);
void transport_send_copy(Transport *transport, uint32_t site, GBytes *message, const char *name,
                         uint64_t bytes, int64_t now_ns);

/* At the end of the run. */
void transport_finish(Transport *transport, int64_t now_ns);

/* While it is cut off from a site, messages both ways are lost and bridges' frames wait. */
void transport_cut(Transport *transport, uint32_t site, gboolean cut, int64_t now_ns);

/* By the pings, so not the same in a replay. */
gboolean transport_reaches(const Transport *transport, uint32_t site);

/* When the next frame is due, or the next copy leaves; NEVER_NS if none waits. */
int64_t transport_next_ns(const Transport *transport);
void transport_deliver(Transport *transport, int64_t now_ns);

void transport_refuse(Transport *transport, uint32_t site, const char *why);
guint transport_refusals(Transport *transport);
