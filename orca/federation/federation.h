/* What one site does with other sites: a step function, with one instance per site.
 *
 * It knows the others only by messages, which can be late or lost. It runs jobs as one more
 * orchestrator of its own site, which the world attaches right after the scenario's. */
#pragma once

#include "orca/federation/component/step.h"

/* Only for a setup that has agreements. `orchestrator` is the number that it will be attached as.
 * Borrows `setup` and `recorder`. */
OrcaFederation *orca_federation_new(const OrcaSetup *setup, uint32_t site, uint32_t orchestrator,
                                    OrcaRecorder *recorder);
void orca_federation_free(OrcaFederation *federation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OrcaFederation, orca_federation_free)

void orca_federation_step(OrcaFederation *federation, const OrcaFederationInput *input,
                          OrcaFederationCommands *commands);

/* The first invariant that its state breaks, in words; or NULL. If the setup `checks_invariants`,
 * a step that leaves one broken aborts. */
const char *orca_federation_violation(const OrcaFederation *federation);

/* When it next needs a tick; NEVER_NS if it does not. */
int64_t orca_federation_wake_ns(const OrcaFederation *federation);

/* Until when the site's job of that name may run without further word from another site; NEVER_NS
 * if there is no such limit. The federation stops it then, unless its controller is held up. */
int64_t orca_federation_lease_ns(const OrcaFederation *federation, const char *name);

/* When it next reads its jobs' metrics; NEVER_NS if it has none. */
int64_t orca_federation_next_poll_ns(const OrcaFederation *federation);
