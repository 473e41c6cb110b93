/* Keeps a database that someone has sent from running their code here.
 *
 * A run whose scenario loads code, runs commands or writes outside its folder is signed with a key
 * that only this user on this machine has. docs/commands.md has the rule. */
#pragma once

#include "analysis/run.h"
#include "experiment/launch.h"

#define TRUST_ROLE "signature" /* in the view `inputs` */

/* NULL if the scenario needs no trust, or if there is nowhere to keep a key. */
char *trust_sign(const Launch *launch);

/* What is to be done with a stored run. Each does more than the one before. */
typedef enum {
    TRUST_GIVEN,       /* by the user, so nothing is checked */
    TRUST_TO_READ,     /* its scenario, which loads its plugins */
    TRUST_TO_REPLAY,   /* which loads its policies too */
    TRUST_TO_SIMULATE, /* which runs its commands and operators */
} TrustNeed;

typedef struct {
    Store *store;
    const Run *run;
    TrustNeed need;
} TrustQuestion;

/* The `check` of a ScenarioApproval, on a TrustQuestion. A refusal lists what would be run. */
gboolean trust_check(const OrcaNode *root, void *data, GError **error);
