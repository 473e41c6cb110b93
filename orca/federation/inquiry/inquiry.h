/* An inquiry, a standing request for a type of stream (docs/inquiries.md), at its home site: from
 * its first search until it is withdrawn. */
#pragma once

#include "orca/federation/inquiry/fragment.h"

/* What a site has refused or fallen short in, and is not asked for again for a while. */
typedef struct {
    uint32_t site;
    char *subject; /* "" for anything */
    int64_t until_ns;
    int64_t doubted_until_ns; /* a plan that works does not give way to it until then */
    uint32_t doublings;       /* of that time: one more with each failure */
} Exclusion;

/* How far earlier plans have read some stored data. */
typedef struct {
    char *origin;    /* the job that read it first, whose name decides its keys and times */
    double skip;     /* tuples, before the present plan */
    double tuples;   /* by that plan, as last reported */
    gboolean moving; /* that plan reads it */
} ReadPosition;

typedef struct {
    OrcaNode *subplan;
    uint32_t site;
    int64_t heard_ns;
    gboolean placed;
    gboolean ready;
    gboolean running;
    gboolean suspended;
    int64_t short_since_ns; /* NEVER_NS unless it falls short */
    gboolean degraded;      /* for so long that another plan is wanted */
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
    GHashTable *positions; /* "data@site" to ReadPosition */
    gboolean reads_data;   /* its plan has begun to read some */
    int64_t drained_ns;    /* when a plan that has ended has been counted; else NEVER_NS */
    double results;        /* as counted when that was set */
    char *setback;         /* the last refusal or shortfall, with its site; or NULL */
    gboolean warned;       /* that it cannot be mended */
    gboolean has_run;
    gboolean released; /* its sources may start */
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

void inquiry_answer(OrcaFederation *federation, ActiveInquiry *active, OrcaOutcome outcome,
                    const char *text);

/* monitoring.c */

void monitoring_watch(OrcaFederation *federation, ActiveInquiry *active);
void monitoring_on_status(OrcaFederation *federation, const Envelope *message);
void monitoring_drop_plan(OrcaFederation *federation, ActiveInquiry *active);
void monitoring_end_plan(OrcaFederation *federation, ActiveInquiry *active); /* and plans again */
gboolean inquiry_is_sound(const ActiveInquiry *active); /* it has a plan, and no part falls short */

/* positions.c */

void positions_open(ActiveInquiry *active);
void positions_on_status(OrcaFederation *federation, ActiveInquiry *active, uint32_t site,
                         const OrcaNode *status);
void positions_write(const OrcaFederation *federation, const ActiveInquiry *active, uint32_t site,
                     OrcaNode *step);
void positions_advance(OrcaFederation *federation, ActiveInquiry *active); /* as the plan ends */

/* vo_scheduler.c: whether it is this inquiry's turn to be planned. Ask on every pass. */
gboolean vo_scheduler_take_turn(OrcaFederation *federation, const OrcaInquiry *inquiry);
void vo_scheduler_end_turn(OrcaFederation *federation, const OrcaInquiry *inquiry);

/* proposal.c */
Proposal proposal_make(OrcaFederation *federation, const ActiveInquiry *active,
                       const GPtrArray *types);
void proposal_clear(Proposal *proposal);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Proposal, proposal_clear)
