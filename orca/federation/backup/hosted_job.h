/* A hosted job: another site's job or data that this site backs up, stores or runs.
 * protected_job.h has the owner's side. */
#pragma once

#include "orca/federation/backup/protected_job.h"

typedef struct {
    uint32_t owner;
    OrcaNode *renewal; /* the newest */
    uint32_t epoch;
    OrcaAsk role;
    int64_t heard_ns;
    gboolean owes_reply;

    /* A job, as it would run here; NULL for data. */
    OrcaNode *application;
    char **params;
    char **fusion;
    OrcaGraph *graph;
    double cores;
    int64_t origin_ns;

    HostedState state;
    char *refusal;
    OrcaDecision to_run;
    OrcaDecision to_store;
    uint32_t stored_number; /* of the checkpoint that was last put in the store */

    ManagedJob *managed; /* while it runs here */
    int32_t priority;
    int64_t silent_since_ns;   /* of an owner that it has taken over from; else NEVER_NS */
    gboolean taking_over;      /* and does not run yet */
    gboolean orphaned;         /* that owner has been silent since */
    gboolean interrupted;      /* by the loss of this site, and its owner has not been told */
    gboolean pair_interrupted; /* the same for a pair, whose owner may be alive */
    gboolean running;          /* all of its PEs have started */
    int64_t poll_ns;
    Copy copy; /* of what it has done here */
    uint32_t sent_number;
    int64_t left_ns; /* when it stopped running here; 0 if it never ran */

    double delivered; /* tuples, by its sinks, as of the last metric push */
    double last_reading;
    double duplicated;

    int64_t accrued_ns;
    double core_hours; /* not yet billed */
    double gb_hours;
} HostedJob;

typedef struct HostedJobs {
    GPtrArray *all;
    gboolean was_down;
    int64_t bill_ns;
    uint32_t takeovers;
    double takeover_s;
    double duplicated; /* by hosted jobs that have gone */
} HostedJobs;

extern const Component hosted_jobs_component;

void hosted_jobs_on_metrics(OrcaFederation *federation, const OrcaNotice *notice);

static inline const char *hosted_job_name(const HostedJob *hosted)
{
    return message_text(hosted->renewal, "name");
}

/* hosting.c. The first three return the reason for a refusal, to free with g_free(), or NULL. */
char *hosting_prepare(OrcaFederation *federation, HostedJob *hosted);
char *hosting_admit(OrcaFederation *federation, HostedJob *hosted, const GPtrArray *all,
                    guint earlier);
char *hosting_store(OrcaFederation *federation, HostedJob *hosted, const Envelope *copy);

/* The number of the copy that the store has; 0 for none. */
uint32_t hosting_copy(const OrcaFederation *federation, const HostedJob *hosted,
                      const OrcaRetained **item);
void hosting_accrue(OrcaFederation *federation, HostedJob *hosted);
void hosting_bill(OrcaFederation *federation, HostedJob *hosted);
