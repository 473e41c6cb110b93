/* A hosted job: another site's job or data that this site backs up, stores or runs.
 * protected_job.h has the owner's side. With backup="pair", a second copy of the job runs here all
 * along, muted: its output is dropped until it is promoted. */
#pragma once

#include "orca/federation/backup/protected_job.h"

/* An action of the owner's policy. */
typedef struct {
    uint32_t number; /* the policy's */
    uint32_t action; /* this site's */
    OrcaOutcome outcome;
    char *text;
} HostedAction;

typedef struct {
    uint32_t owner;
    OrcaNode *renewal; /* the newest */
    uint32_t epoch;
    OrcaAsk role;
    int64_t heard_ns;
    gboolean owes_reply;

    DataCopy *data; /* or NULL */

    /* A job, as it would run here; NULL for data. */
    OrcaNode *application;
    char **params;
    char **fusion;
    OrcaGraph *graph;
    double cores;
    int64_t origin_ns;
    gboolean resumes; /* by its own `recovery`; a second copy takes checkpoints whatever that is */
    JobSettings settings;

    HostedState state;
    char *refusal;
    OrcaDecision to_run;
    OrcaDecision to_store;
    uint32_t stored_number; /* of the checkpoint that was last put in the store */

    ManagedJob *managed; /* while it runs here */
    int32_t priority;
    uint32_t starts;
    gboolean muted;          /* it is the second copy of a pair, and the state is still READY */
    uint32_t promotion;      /* the action that ends that, until the site has answered */
    int64_t retry_ns;        /* of a start that found no place */
    int64_t silent_since_ns; /* of an owner that it is taking over from; else NEVER_NS */
    gboolean orphaned;       /* it has taken over, and the owner has been silent since */
    gboolean interrupted;    /* it has stopped here, and its owner has not been told */
    gboolean present;        /* all of its PEs have started, and it writes */
    gboolean has_vote;       /* of the witness; see witness.c */
    gboolean outvoted;       /* the witness has voted for the owner */
    int64_t ballot_ns;       /* when it may next ask for that vote */

    /* reporting.c */
    GArray *actions; /* of HostedAction */
    const char *shortfall;
    gboolean running; /* as last reported */

    Copy copy; /* of what it has done here */
    uint32_t sent_number;
    int64_t left_ns; /* when it stopped running here; 0 if it never ran */

    int64_t accrued_ns;
    gboolean billable; /* since then */
    int64_t unrun_ns;  /* its LocalJob's `unrun_ns`, as of then */
    double core_hours; /* not yet billed */
    double gb_hours;
} HostedJob;

typedef struct HostedJobs {
    GPtrArray *all;
    int64_t bill_ns;
    uint32_t takeovers;
    double takeover_s;
} HostedJobs;

extern const Component hosted_jobs_component;

static inline const char *hosted_job_name(const HostedJob *hosted)
{
    return message_text(hosted->renewal, "name");
}

/* NULL unless it has been placed here. */
static inline LocalJob *hosted_job_local(const OrcaFederation *federation, const HostedJob *hosted)
{
    return hosted->managed != NULL ? managed_job_local(federation, hosted->managed) : NULL;
}

static inline gboolean owner_is_in_touch(const OrcaFederation *federation, const HostedJob *hosted)
{
    return hosted->heard_ns + message_lease_ns(hosted->renewal) > federation->now_ns;
}

/* reporting.c */

void reporting_on_notice(OrcaFederation *federation, const OrcaNotice *notice);
void reporting_steer(OrcaFederation *federation, HostedJob *hosted, const LocalJob *local);
void reporting_reconcile(OrcaFederation *federation, HostedJob *hosted, guint position);

/* hosting.c. The first three return the reason for a refusal, to free with g_free(), or NULL. */
char *hosting_prepare(OrcaFederation *federation, HostedJob *hosted);
char *hosting_admit(OrcaFederation *federation, HostedJob *hosted, const GPtrArray *all,
                    guint earlier);
char *hosting_store(OrcaFederation *federation, HostedJob *hosted, const Envelope *copy);

int32_t hosting_priority(const HostedJob *hosted);

/* Why it could not take a job over beside the first `earlier` of all, and those that are more
 * important; or NULL. */
const char *hosting_lack_of_room(const OrcaFederation *federation, const HostedJob *hosted,
                                 guint earlier);

/* The number of the copy that the store has; 0 for none. */
uint32_t hosting_copy(const OrcaFederation *federation, const HostedJob *hosted,
                      const OrcaRetained **item);
void hosting_accrue(OrcaFederation *federation, HostedJob *hosted);
void hosting_bill(OrcaFederation *federation, HostedJob *hosted);
