/* A protected job: one of this site's jobs, or some of its data, that another site may back up,
 * store or run. That site is its backup site, also when the job is offloaded to it.
 *
 * The owner renews its lease several times a lease period, with a <guard> message that says what it
 * wants: that the backup site stand by, run the job, or return it. Each gets a <guarding> reply.
 * hosted_job.h has the backup site's side. */
#pragma once

#include "orca/federation/accounting/accounting.h"

/* Where the job is, as far as its own site goes. Only these transitions happen:
 *
 *   From              To           When
 *   HOME, RESTARTING  EVICTING     its lease ran out, it is being offloaded, or the site went down
 *   EVICTING          AWAY         the site has answered
 *   AWAY              REINSTATING  no other site can be running it, or its `backup` allows both
 *   REINSTATING       RESTARTING   the site has placed it
 *   REINSTATING       AWAY         the site could not; it is tried again
 *   RESTARTING        HOME         all of its PEs run
 *   EVICTING          FAILING      it is evicted because the site went down
 *   FAILING           SITE_DOWN    the site has answered
 *   AWAY              SITE_DOWN    the site went down
 *   SITE_DOWN         AWAY         the site is back; a job of the class `terminate` is dropped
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

/* What the backup site has said in this epoch. It moves whatever the JobState: in a partition, a
 * job can be in any of those while its backup site takes over.
 *
 *   From       To         When
 *   NONE       REQUESTED  a backup site is chosen, which starts an epoch
 *   REQUESTED  STANDBY    it replies that it is ready
 *   STANDBY    HOSTING    it replies that it runs the job or, as a backup, is starting it
 *   any other  REQUESTED  a backup has returned the job or the data, which starts an epoch
 *   any other  NONE       it refused, never answered, returned an offloaded job, or is not needed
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

typedef struct {
    char *name;
    const OrcaSource *data; /* or NULL for a job, which has the next three */
    OrcaGraph *graph;
    OrcaRequest submitted;
    double cores;
    int64_t origin_ns;
    Copy copy;

    JobState state;
    uint32_t action;      /* the eviction or reinstatement that the site has yet to answer */
    int64_t left_ns;      /* when its sources were last read, here or at the backup site */
    int64_t recovered_ns; /* when this site last came back */
    int64_t retry_ns;     /* of a reinstatement that failed */

    LeaseState lease;
    uint32_t backup_site; /* ORCA_NO_INDEX in LEASE_NONE */
    OrcaAsk role;         /* ORCA_ASK_BACKUP, ORCA_ASK_OFFLOAD or ORCA_ASK_STORE */
    uint32_t epoch;
    Want want;
    uint32_t replicated_number; /* of the backup site's copy */
    int64_t lease_until_ns;
    int64_t heard_ns;
    int64_t renew_ns;

    uint32_t dismissed; /* a former backup site that may not know it yet; or ORCA_NO_INDEX */
    GArray *excluded;   /* of uint32_t: sites that refused it */
    int64_t excluded_until_ns;
    int64_t unprotected_since_ns; /* NEVER_NS unless it lacks the backup that it asks for */
    gboolean warned;              /* of that */

    gboolean placed_by_policy;
    uint32_t destination; /* that the policy asked for; ORCA_NO_INDEX for any other site */
    uint32_t orchestrator;
    uint32_t policy_action; /* until it is answered */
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

typedef struct ProtectedJobs {
    GPtrArray *all;
    uint32_t epoch_count;
    uint32_t jobs_seen; /* every local job of a lower number has been considered */
} ProtectedJobs;

extern const Component protected_jobs_component, selection_component;

/* protected_jobs.c */
ProtectedJob *protected_jobs_find(const OrcaFederation *federation, const char *name);
void protected_jobs_serve(OrcaFederation *federation, uint32_t orchestrator,
                          const OrcaRequest *request);
void protected_jobs_on_notice(OrcaFederation *federation, const OrcaCommand *notify);

/* lease.c */
void lease_request(OrcaFederation *federation, ProtectedJob *job, uint32_t backup_site,
                   OrcaAsk role);
void lease_end(OrcaFederation *federation, ProtectedJob *job);
void lease_end_and_exclude(OrcaFederation *federation, ProtectedJob *job);
gboolean lease_end_is_acked(const OrcaFederation *federation, const ProtectedJob *job);
void lease_set_want(const OrcaFederation *federation, ProtectedJob *job, Want want);
void lease_renew(OrcaFederation *federation, ProtectedJob *job);
void lease_on_reply(OrcaFederation *federation, const Envelope *message);
void protected_job_answer_policy(OrcaFederation *federation, ProtectedJob *job, OrcaOutcome outcome,
                                 const char *text);

/* replication.c. copy_take() returns FALSE for a torn checkpoint; copy_send() takes `message`. */
gboolean copy_take(Copy *copy, GBytes *state);
void copy_begin(Copy *copy, const OrcaGraph *graph, const char *name, int64_t origin_ns);
void copy_send(OrcaFederation *federation, Copy *copy, uint32_t to, OrcaNode *message);
OrcaNode *message_about_job(const char *element, const char *name, uint32_t epoch);

/* selection.c: a site to offload to, by this site's copy of the CIPs; or ORCA_NO_INDEX. */
uint32_t selection_offload_site(const OrcaFederation *federation, const ProtectedJob *job);

/* Data may be copied only to a site that may read it, and under no quota. */
gboolean selection_may_hold(const OrcaFederation *federation, const ProtectedJob *job,
                            uint32_t site);
