/* An inquiry at its home site, from its first search until it is withdrawn. */
#pragma once

#include "orca/federation/inquiry/fragment.h"

/* What a site has refused, and is not asked for again for a while. */
typedef struct {
    uint32_t site;
    char *subject; /* "" for anything */
    int64_t until_ns;
} Taboo;

typedef struct {
    OrcaNode *order;
    uint32_t site;
    int64_t heard_ns;
    gboolean placed;
    gboolean running;
    gboolean suspended;
} Commission;

typedef struct {
    const OrcaInquiry *inquiry;
    OrcaInquiry *own; /* the same, if a policy made it */
    uint32_t orchestrator;
    uint32_t action; /* until it is answered */

    int64_t look_ns;    /* when to plan next */
    int64_t looking_ns; /* since when it has been searching for that; or NEVER_NS */
    gboolean afresh;    /* and may use nothing older */
    GArray *taboos;
    char *excuse; /* why there is no plan, as last told */

    uint32_t ticket; /* of its plan; 0 for none */
    char *plan;      /* in words */
    double quality;
    double score;
    GArray *commissions;
    int64_t renew_ns;
    gboolean going;
    gboolean paused; /* a part has been suspended since it last ran */
} Pursuit;

/* What the planner made of all that the search found. */
typedef struct {
    GPtrArray *orders; /* NULL if there is no plan */
    char *text;        /* the plan, or why there is none */
    char *facts;
    double quality;
    double score;
} Proposal;

/* proposal.c */
Proposal proposal_make(OrcaFederation *federation, const Pursuit *pursuit, const GPtrArray *types);
void proposal_clear(Proposal *proposal);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Proposal, proposal_clear)
