/* A protected job: one of this site's jobs, or some of its data, that another site may back up,
 * store or run. That site is its backup site, also when the job is offloaded to it.
 *
 * The owner renews its lease several times a lease period, with a <guard> message that says what it
 * wants: that the backup site stand by, run the job, or return it. Each gets a <guarding> reply.
 * In messages, `errand` is the backup site's role, `keeper` is that site, and a <ward> is a job.
 * hosted_job.h has the backup site's side. */
#pragma once

#include "orca/federation/accounting/accounting.h"

/* Where the job is, as far as its own site goes. Only these transitions happen:
 *
 *   From              To           When
 *   HOME, RESTARTING  EVICTING     its lease ran out, it is to run elsewhere, or the site went down
 *   EVICTING          AWAY         the site has answered
 *   AWAY              REINSTATING  no other site can be running it, or its `backup` allows both
 *   REINSTATING       RESTARTING   the site has placed it
 *   REINSTATING       AWAY         the site could not; it is tried again
 *   RESTARTING        HOME         all of its PEs run
 *   EVICTING          FAILING      it is evicted because the site went down
 *   FAILING           SITE_DOWN    the site has answered
 *   AWAY              SITE_DOWN    the site went down
 *   SITE_DOWN         AWAY         the site is back; a job with recovery="terminate" is dropped
 *   HOME              DATA_LOST    stored data: the store failed
 *   DATA_LOST         HOME         it has been restored
 */
typedef enum {
    JOB_HOME,
    JOB_EVICTING,
    JOB_AWAY,
    JOB_REINSTATING,
    JOB_RESTARTING,
    JOB_FAILING,
    JOB_SITE_DOWN,
    JOB_DATA_LOST,
} JobState;

/* An epoch numbers one arrangement with a backup site; messages of earlier ones are ignored.
 * This is what the backup site has said in this epoch. It moves whatever the JobState: in a
 * partition, a job can be in any of those while its backup site takes over.
 *
 *   From       To         When
 *   NONE       REQUESTED  a backup site is chosen, which starts an epoch
 *   REQUESTED  STANDBY    it replies that it is ready
 *   STANDBY    HOSTING    it replies that it runs the job to write or, as a backup, is starting it
 *   any other  REQUESTED  a backup has returned the job or the data, which starts an epoch
 *   any other  NONE       it refused, fell short, is silent, returned an offloaded job, or is not
 * needed
 */
typedef enum {
    LEASE_NONE,
    LEASE_REQUESTED,
    LEASE_STANDBY,
    LEASE_HOSTING,
} LeaseState;

/* What the owner asks of the backup site. */
typedef enum {
    WANT_STANDBY,
    WANT_RUN,
    WANT_RETURN,
} Want;

/* What the backup site replies. */
typedef enum {
    HOSTED_READY,
    HOSTED_STARTING,
    HOSTED_RUNNING,
    HOSTED_RETURNED,
    HOSTED_REFUSED,
} HostedState;

/* As messages write them; each ends with NULL. */
extern const char *const want_names[];
extern const char *const hosted_state_names[];

/* The newest checkpoint that a site has of a job, or its copy of some data. */
typedef struct {
    GBytes *state; /* NULL for data */
    uint32_t number;
    double bytes;
    int64_t send_ns; /* when it may next be sent: one copy is on the link at a time */
} Copy;

/* What a policy may have changed of a job. It goes wherever the job goes. */
typedef struct {
    const OrcaGraph *graph; /* borrowed */
    GArray *replicas;       /* of uint32_t, by unit */
    int64_t interval_ns;    /* between checkpoints; 0 for what the application states */
    int32_t priority;
} JobSettings;

/* A third site that the owner and the backup site agree on. See witness.c. */
typedef struct {
    uint32_t site;    /* that is tried; or ORCA_NO_INDEX */
    int64_t heard_ns; /* from it, or when it was first tried */
    int64_t ask_ns;
    int64_t named_ns;   /* since when renewals name it; NEVER_NS while they do not */
    gboolean confirmed; /* by the backup site */
    gboolean voting;
} Witness;

typedef struct {
    char *name;
    const OrcaSource *data; /* or NULL for a job, which has the next three */
    OrcaGraph *graph;
    OrcaRequest submitted;
    double cores;
    int64_t origin_ns; /* when its sources' logs began */
    Copy copy;
    JobSettings settings;

    JobState state;
    uint32_t action;        /* the eviction or reinstatement that the site has yet to answer */
    int64_t left_ns;        /* when its sources were last read, here or at the backup site */
    int64_t retry_ns;       /* of a reinstatement that failed */
    gboolean was_stuck;     /* when it was just evicted */
    uint32_t unfit_version; /* the `room_version` at which the site had no place for it after all */

    LeaseState lease;
    uint32_t backup_site; /* ORCA_NO_INDEX in LEASE_NONE */
    OrcaAsk role;         /* ORCA_ASK_BACKUP, ORCA_ASK_OFFLOAD or ORCA_ASK_STORE */
    uint32_t epoch;
    Want want;
    gboolean lent;              /* the backup site has been asked to run it, in this epoch */
    gboolean leaving;           /* the backup site is to be replaced once it has returned the job */
    uint32_t replicated_number; /* of the backup site's copy */
    int64_t lease_until_ns;
    int64_t heard_ns;
    int64_t renew_ns;

    Witness witness;

    char *shortfall;        /* what the backup site last said is wrong; or NULL */
    int64_t short_since_ns; /* when that shortfall began */
    gboolean short_told;    /* it has been reported */
    uint32_t slow_moves;    /* away from slow hosts; each doubles the wait before the next */
    char *setback;          /* the last refusal or shortfall, with its site; or NULL */

    GArray *excluded; /* of uint32_t: sites that refused it */
    int64_t excluded_until_ns;
    int64_t unprotected_since_ns; /* NEVER_NS unless it lacks the backup that it asks for */
    gboolean warned;              /* of that */
    int64_t unplaced_since_ns; /* NEVER_NS unless it runs nowhere, and no site is about to run it */
    gboolean unplaced_told;

    gboolean placed_by_policy;
    uint32_t destination; /* that the policy asked for; ORCA_NO_INDEX for any other site */
    uint32_t orchestrator;
    uint32_t policy_action; /* until it is answered */

    /* steering.c */
    uint32_t submitter; /* the orchestrator whose job it is */
    gboolean watched;   /* that reads metrics */
    GPtrArray *actions; /* of OrcaNode: those that wait for it while it is away */
    char *shown;        /* its layout at the backup site, as last shown to the orchestrator */
} ProtectedJob;

/* Whether this site has stopped the job, or has been asked to. */
static inline gboolean is_away(const ProtectedJob *job)
{
    return job->state != JOB_HOME && job->state != JOB_RESTARTING && job->state != JOB_DATA_LOST;
}

/* Whether the backup site will take over if this site goes silent. */
static inline gboolean is_armed(const ProtectedJob *job)
{
    return job->role == ORCA_ASK_BACKUP && job->lease >= LEASE_STANDBY;
}

static inline gboolean has_one_writer(const OrcaGraph *graph)
{
    return graph->backup != ORCA_BACKUP_AVAILABLE;
}

/* Whether it may run here only until `lease_until_ns`. */
static inline gboolean is_leased(const ProtectedJob *job)
{
    return is_armed(job) && has_one_writer(job->graph);
}

typedef struct ProtectedJobs {
    GPtrArray *all;
    GPtrArray *ended; /* jobs that are gone, and that a backup site may yet run */
    uint32_t epoch_count;
    uint32_t jobs_seen; /* every local job of a lower number has been considered */
} ProtectedJobs;

extern const Component protected_jobs_component, witness_component, selection_component;

/* protected_jobs.c */
ProtectedJob *protected_jobs_find(const OrcaFederation *federation, const char *name);
void protected_jobs_serve(OrcaFederation *federation, uint32_t orchestrator,
                          const OrcaRequest *request);
void protected_jobs_on_notice(OrcaFederation *federation, const OrcaCommand *notify);

void protected_job_set_state(OrcaFederation *federation, ProtectedJob *job, JobState state);
void protected_job_evict(OrcaFederation *federation, ProtectedJob *job, const char *reason);
void protected_job_reinstate(OrcaFederation *federation, ProtectedJob *job);

/* relocation.c */

void relocation_reconcile(OrcaFederation *federation, ProtectedJob *job, const LocalJob *local);
void relocation_reconcile_data(OrcaFederation *federation, ProtectedJob *job);

/* settings.c */

void settings_init(JobSettings *settings, const OrcaGraph *graph);
void settings_clear(JobSettings *settings);
uint32_t settings_slots(const JobSettings *settings);
gboolean settings_follow(JobSettings *settings, const LocalJob *local); /* TRUE if they changed */
void settings_write(const JobSettings *settings, OrcaNode *message);
void settings_read(JobSettings *settings, const OrcaGraph *graph, const OrcaNode *message);

/* Completes a request to start the job from `copy`. What it points to lasts for the step. */
void settings_fill_request(OrcaFederation *federation, const JobSettings *settings,
                           const Copy *copy, const char *name, int64_t origin_ns,
                           OrcaRequest *request);

/* steering.c */

void steering_queue(OrcaFederation *federation, ProtectedJob *job, const OrcaRequest *request);
void steering_on_reply(OrcaFederation *federation, ProtectedJob *job, const OrcaNode *reply,
                       HostedState state);
void steering_on_metrics(OrcaFederation *federation, const Envelope *message);
void steering_show_checkpoint(OrcaFederation *federation, const ProtectedJob *job);

/* witness.c */

void witness_reconcile(OrcaFederation *federation, ProtectedJob *job);
void witness_on_end(OrcaFederation *federation, const ProtectedJob *job);
void witness_on_reply(ProtectedJob *job, const OrcaNode *reply);
void witness_ask(OrcaFederation *federation, uint32_t witness, uint32_t owner, const char *name,
                 uint32_t epoch);

/* lease.c */
void lease_request(OrcaFederation *federation, ProtectedJob *job, uint32_t backup_site,
                   OrcaAsk role);
void lease_end(OrcaFederation *federation, ProtectedJob *job);
gboolean lease_end_is_confirmed(const OrcaFederation *federation, const char *name, uint32_t site);
void lease_end_and_exclude(OrcaFederation *federation, ProtectedJob *job);
void lease_note_setback(OrcaFederation *federation, ProtectedJob *job, const char *what,
                        const char *cause);
gboolean lease_is_silent(OrcaFederation *federation, const ProtectedJob *job, double leases);
void lease_set_want(const OrcaFederation *federation, ProtectedJob *job, Want want);
void lease_renew(OrcaFederation *federation, ProtectedJob *job);
void lease_on_reply(OrcaFederation *federation, const Envelope *message);
void protected_job_answer_policy(OrcaFederation *federation, ProtectedJob *job, OrcaOutcome outcome,
                                 const char *text);

/* replication.c. copy_take() returns FALSE for a torn checkpoint; copy_send() takes `message`. */
gboolean copy_take(Copy *copy, GBytes *state);
void copy_begin(Copy *copy, const OrcaGraph *graph, const char *name, int64_t origin_ns);
double copy_crossing_s(const OrcaFederation *federation, const Copy *copy, uint32_t from,
                       uint32_t to);
void copy_warn_if_slow(OrcaFederation *federation, const Copy *copy, const char *name, uint32_t to,
                       int64_t lease_ns);
void copy_send(OrcaFederation *federation, Copy *copy, uint32_t to, OrcaNode *message);
OrcaNode *message_about_job(const char *element, const char *name, uint32_t epoch);

/* selection.c: a site to offload to, by this site's copy of the CIPs; or ORCA_NO_INDEX. */
uint32_t selection_offload_site(const OrcaFederation *federation, const ProtectedJob *job);

/* The first site after `after`, in a circle, that could be its backup site and is not; or
 * ORCA_NO_INDEX. That may be one that has refused it. */
uint32_t selection_next_candidate(const OrcaFederation *federation, const ProtectedJob *job,
                                  uint32_t after);
gboolean selection_has_alternative(const OrcaFederation *federation, const ProtectedJob *job,
                                   OrcaAsk role);

/* Data may be copied only to a site that may read it, and under no quota. */
gboolean selection_may_hold(const OrcaFederation *federation, const ProtectedJob *job,
                            uint32_t site);
