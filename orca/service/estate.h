/* What a policy leaves to its successor: hosts, jobs, applications and unanswered actions. It is
 * gathered from the policy's steps, so it needs nothing from a policy that is dead. Private to the
 * docket. */
#pragma once

#include "orca/service/service.h"

typedef struct Estate Estate;

Estate *estate_new(void);
void estate_free(Estate *estate);

/* Takes in a committed step. */
void estate_note(Estate *estate, int64_t at_ns, const OrcaNotice *notice,
                 const OrcaRequests *requests, const OrcaMark *mark);

/* Gives the notices that bring a new service up to date and start its policy. */
void estate_list(const Estate *estate, void (*give)(void *data, const OrcaNotice *notice),
                 void *data);
