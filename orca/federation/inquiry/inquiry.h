/* An inquiry at its home site, from its first search until it is withdrawn. */
#pragma once

#include "orca/federation/inquiry/fragment.h"

/* What a site has refused, and is not asked for again for a while. */
typedef struct {
    uint32_t site;
    char *subject; /* "" for anything */
    int64_t until_ns;
} Exclusion;

typedef struct {
    OrcaNode *subplan;
    uint32_t site;
    int64_t heard_ns;
    gboolean placed;
    gboolean running;
    gboolean suspended;
} RemoteFragment;

typedef struct {
    const OrcaInquiry *inquiry;
    OrcaInquiry *own; /* the same, if a policy made it */
    uint32_t orchestrator;
    uint32_t action; /* until it is answered */

    int64_t plan_ns;            /* when to plan next */
    int64_t searching_since_ns; /* since when it has been searching for that; or NEVER_NS */
    gboolean bypass_cache;      /* and may use nothing older */
    GArray *exclusions;
    char *no_plan_reason; /* why there is no plan, as last reported */

    uint32_t plan_id; /* of its plan; 0 for none */
    char *plan;       /* in words */
    double quality;
    double score;
    GArray *fragments;
    int64_t renew_ns;
    gboolean started;
    gboolean paused; /* a fragment has been suspended since it last ran */
} ActiveInquiry;

/* What the planner made of all that the search found. */
typedef struct {
    GPtrArray *subplans; /* NULL if there is no plan */
    char *text;          /* the plan, or why there is none */
    char *details;
    double quality;
    double score;
} Proposal;

typedef struct Inquiries {
    GPtrArray *all; /* the most important first */
    uint32_t plan_count;
} Inquiries;

/* One inquiry's wait for, or hold on, its organization's scheduler. */
typedef struct {
    uint32_t site;
    char *inquiry;
    int32_t priority;
    int64_t until_ns; /* at the scheduler, of the turn; at the asker, of its patience */
    int64_t ask_ns;
    gboolean granted;
} Turn;

typedef struct VoScheduler {
    uint32_t scheduler; /* of this site; or ORCA_NO_INDEX */
    GPtrArray *wanted;  /* by this site */
    GPtrArray *queue;   /* at the scheduler */
} VoScheduler;

extern const Component inquiries_component, vo_scheduler_component;

/* inquiries.c */
void inquiries_serve(OrcaFederation *federation, uint32_t orchestrator, const OrcaRequest *request);

/* vo_scheduler.c: whether it is this inquiry's turn to be planned. Ask on every pass. */
gboolean vo_scheduler_take_turn(OrcaFederation *federation, const OrcaInquiry *inquiry);
void vo_scheduler_end_turn(OrcaFederation *federation, const OrcaInquiry *inquiry);

/* proposal.c */
Proposal proposal_make(OrcaFederation *federation, const ActiveInquiry *active,
                       const GPtrArray *types);
void proposal_clear(Proposal *proposal);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Proposal, proposal_clear)
