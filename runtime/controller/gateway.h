/* The one way by which tuples leave or enter a site. To the site's PEs it is one more PE, at the
 * other end of a link; to the other site's gateway it sends frames. It passes tuples only
 * for bridges that the federation has opened. Main thread only.
 *
 * A bridge is one stream from an Export at one site to an Import at another. A grant is the
 * Import's credits, as they cross it.
 *
 * In the site's own books, a tuple that enters is created and one that leaves is filtered. */
#pragma once

#include "orca/federation/federation.h"
#include "runtime/controller/books.h"
#include "runtime/federation/logbook.h"
#include "runtime/federation/transport.h"

typedef struct Gateway Gateway;

/* Puts its endpoint in the controller's bootstrap. */
Gateway *gateway_open(Controller *controller, Transport *transport, GError **error);
void gateway_close(Gateway *gateway);

/* Each of the site's commands, after it is broadcast. */
void gateway_on_command(Gateway *gateway, const OrcaCommand *command);

void gateway_open_bridge(Gateway *gateway, const OrcaBridge *bridge);

/* Both add ORCA_FEDERATION_TRAFFIC inputs, without a time, to `traffic`. */
void gateway_close_bridge(Gateway *gateway, const OrcaBridge *bridge, GArray *traffic);
void gateway_meter(Gateway *gateway, GArray *traffic);

void gateway_receive(Gateway *gateway, uint32_t site, const WanFrame *frame);

/* When a shaper next lets a tuple pass; and that. */
int64_t gateway_next_ns(const Gateway *gateway);
void gateway_pass_shaped(Gateway *gateway, int64_t at_ns);

/* Call it now and then: repeats what a broken connection may have lost. */
void gateway_refresh(Gateway *gateway);

/* After a restart, which may have lost tuples and credits on their way from or to PEs. */
void gateway_resume(Gateway *gateway);

/* Of BridgeCount: a total each way for each site, and then each open bridge. */
GBytes *gateway_bridge_counts(const Gateway *gateway);

/* At the end: puts what it holds, and what is on its way to or from PEs, into the books. */
void gateway_close_books(Gateway *gateway);
