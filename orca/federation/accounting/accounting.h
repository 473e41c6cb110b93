/* Accounting between sites: quotas, charges and the ledger. */
#pragma once

#include "orca/federation/local/local.h"

#define NS_PER_H (3600 * (double)NS_PER_S)
#define BYTES_PER_GB 1e9

extern const Component accounts_component, center_component;

typedef enum {
    CLAIM_PENDING,
    CLAIM_HELD,
    CLAIM_DENIED,
} ClaimState;

/* This site's lease on one slot of a quota: the right to share one source. It is neither a
 * steerer's claim nor a host's slot. */
typedef struct {
    uint32_t organization;
    const char *term;
    const char *source;
    double share;
    int64_t held_until_ns;
    int64_t first_ns;
    int64_t ask_ns;
    gboolean denied;
    gboolean wanted; /* in this pass */
} Claim;

typedef struct Accounts {
    GPtrArray *claims;
    GHashTable *owed; /* "site currency" to what that site owes this one, less the reverse */
    GHashTable *bills_seen;
    GHashTable *rates_recorded;
    GPtrArray *charges; /* of OrcaNode: those that the ledger's site has not acknowledged */
    uint32_t charge_count;
    uint32_t source_count; /* as last reported */
    uint64_t terms_version;
} Accounts;

/* Claims a slot of the decision's quota. Call it on every pass while the slot is needed. */
ClaimState accounts_claim(OrcaFederation *federation, const OrcaDecision *decision,
                          const char *source);
void accounts_charge(OrcaFederation *federation, uint32_t payer, const char *currency,
                     double amount, const char *reason);
gboolean accounts_is_overdrawn(const OrcaFederation *federation, uint32_t payer,
                               const OrcaDecision *decision);
void accounts_record(OrcaFederation *federation, uint32_t payee, const OrcaNode *charge);
