/* What a new policy needs in order to take over: hosts, jobs, applications and unanswered actions.
 * It is gathered from the policy's steps, so it needs nothing from a policy that is dead. Private
 * to the step log. */
#pragma once

#include "orca/service/service.h"

typedef struct PolicySnapshot PolicySnapshot;

PolicySnapshot *snapshot_new(void);
void snapshot_free(PolicySnapshot *snapshot);

/* Takes in a committed step. */
void snapshot_update(PolicySnapshot *snapshot, int64_t at_ns, const OrcaNotice *notice,
                     const OrcaRequests *requests, const OrcaMark *mark);

/* Gives the notices that bring a new service up to date and start its policy. */
void snapshot_list(const PolicySnapshot *snapshot,
                   void (*give)(void *data, const OrcaNotice *notice), void *data);
