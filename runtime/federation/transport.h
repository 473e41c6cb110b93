/* Carries dispatches between this site and the others, under CURVE, and imposes the stated links
 * and partitions on them. A sender is known by its key alone. Main thread only. */
#pragma once

#include "runtime/federation/peers.h"
#include "runtime/federation/start_sync.h"

typedef struct Courier Courier;

/* Pointers are borrowed for the call. */
typedef struct {
    /* A dispatch whose time has come, from courier_deliver(). */
    void (*deliver)(void *data, uint32_t site, const Dispatch *dispatch);
    /* Once for each false name or unknown key. `how` is a clause. */
    void (*expose)(void *data, const char *claimed, const char *how);
    void *data;
} CourierHooks;

/* `peers`, of PeerSite, lists `own`. Borrows `setup` and `peers`. */
Courier *courier_open(const OrcaSetup *setup, uint32_t own, const GArray *peers,
                      const Keyring *keys, double speed, CourierHooks hooks, GError **error);
void courier_close(Courier *courier);

Muster *courier_muster(Courier *courier);

/* `bytes` is what it weighs on the link. */
void courier_send(Courier *courier, uint32_t site, Dispatch dispatch, uint64_t bytes,
                  int64_t now_ns);

/* While it is cut off from a site, letters both ways are lost and bridges' dispatches wait. */
void courier_cut(Courier *courier, uint32_t site, gboolean cut, int64_t now_ns);
gboolean courier_reaches(const Courier *courier, uint32_t site);

/* When the next dispatch is due; NEVER_NS if none waits. */
int64_t courier_next_ns(const Courier *courier);
void courier_deliver(Courier *courier, int64_t now_ns);

void courier_refuse(Courier *courier, uint32_t site, const char *why);
guint courier_refusals(Courier *courier);
