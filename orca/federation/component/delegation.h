/* An organization's representative handles all messages between its members and outsiders.
 *
 * The way of a message is from its author to the representative of the author's organization, then
 * to that of the receiver's, then to the receiver. A site that is listed as a representative needs
 * no other. Tuples and copies, which a representative may have no right to read, go directly. */
#pragma once

#include "orca/federation/component/component.h"

extern const Component delegation_component;

/* The organization whose representatives stand between `member` and `other`; or NULL. */
const OrcaOrganization *delegation_between(const OrcaFederation *federation, uint32_t member,
                                           uint32_t other);

/* Whether `site` may pass on what `author` sends to `to`. */
gboolean delegation_may_pass_on(const OrcaFederation *federation, uint32_t site, uint32_t author,
                                uint32_t to);

/* Whether a message of `author` may reach this site from `via`. */
gboolean delegation_admits(const OrcaFederation *federation, uint32_t author, uint32_t via);

/* The next site on the way to `to`. It marks `node` for that way, and may keep a copy of it. */
uint32_t delegation_route(OrcaFederation *federation, uint32_t author, uint32_t to, OrcaNode *node,
                          GBytes *payload);

/* The latency of the longest way to `to`. */
int64_t delegation_latency_ns(const OrcaFederation *federation, uint32_t to);
