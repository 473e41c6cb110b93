/* A protected job: one of this site's jobs, or some of its data, with the other site that looks
 * after it.
 *
 * The owner writes a <guard> to that backup site several times a lease, saying what it wants: that
 * the backup site stand by, run the job, or give it back. The backup site answers each with a
 * <guarding>. */
#pragma once

#include "orca/federation/accounting/accounting.h"

typedef enum {
    WANT_STANDBY,
    WANT_RUN,
    WANT_RETURN,
} Want;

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

    gboolean away;   /* it has been taken off this site, */
    int64_t left_ns; /* and its sources were last offered to some job at this time */
    uint32_t action; /* that takes it off or puts it back, until it is answered */
    gboolean returning;
    gboolean missed; /* it has not run here since it was taken off, and is not dropped */
    gboolean lost;   /* with the site, or with its store */
    int64_t recovered_ns;
    int64_t retry_ns;

    uint32_t backup_site; /* or ORCA_NO_INDEX */
    OrcaAsk role;         /* ORCA_ASK_BACKUP, ORCA_ASK_OFFLOAD or ORCA_ASK_STORE */
    uint32_t epoch;       /* of the arrangement with that backup site */
    Want want;
    gboolean accepted;
    gboolean hosted;            /* the backup site has said that it runs the job */
    uint32_t replicated_number; /* of the backup site's copy */
    gboolean armed;             /* the backup site may take over, so this site needs its lease */
    int64_t lease_until_ns;
    int64_t heard_ns;
    int64_t renew_ns;
    uint32_t dismissed;        /* a former backup site that may not have heard; or ORCA_NO_INDEX */
    GArray *excluded;          /* of uint32_t: sites that refused it, */
    int64_t excluded_until_ns; /* until this time */

    int64_t unprotected_since_ns; /* since when it has lacked the backup that it asks for; else
                                     NEVER_NS */
    gboolean warned;              /* of that */

    /* A policy's goal: the site, ORCA_NO_INDEX for any, or this site for home. */
    gboolean placed_by_policy;
    uint32_t destination;
    uint32_t orchestrator;
    uint32_t policy_action; /* its action, until that is answered */
} ProtectedJob;

struct ProtectedJobs {
    GPtrArray *all;
    uint32_t epoch_count;
    uint32_t jobs_seen; /* every local job of a lower number has been considered */
};

extern const Component protected_jobs_component, selection_component;

/* protected_jobs.c */
ProtectedJob *protected_jobs_find(const OrcaFederation *federation, const char *name);
void protected_jobs_serve(OrcaFederation *federation, uint32_t orchestrator,
                          const OrcaRequest *request);
void protected_jobs_on_notice(OrcaFederation *federation, const OrcaCommand *notify);

/* keeping.c */
void lease_request(OrcaFederation *federation, ProtectedJob *job, uint32_t backup_site,
                   OrcaAsk role);
void lease_end(OrcaFederation *federation, ProtectedJob *job);
void lease_end_and_exclude(OrcaFederation *federation,
                           ProtectedJob *job); /* dismisses, and looks elsewhere for a while */
gboolean lease_end_is_acked(const OrcaFederation *federation,
                            const ProtectedJob *job); /* no former backup site may act */
void lease_set_want(const OrcaFederation *federation, ProtectedJob *job, Want want);
void lease_renew(OrcaFederation *federation, ProtectedJob *job);
void lease_on_reply(OrcaFederation *federation, const Envelope *message);
void protected_job_answer_policy(OrcaFederation *federation, ProtectedJob *job, OrcaOutcome outcome,
                                 const char *text);

/* copies.c */
gboolean copy_take(Copy *copy, GBytes *state); /* FALSE if it is torn */
void copy_begin(Copy *copy, const OrcaGraph *graph, const char *name, int64_t origin_ns);
void copy_send(OrcaFederation *federation, Copy *copy, uint32_t to,
               OrcaNode *message); /* takes `message` */

/* backup sites.c: a site to offload to, by this site's copy of the CIPs; or ORCA_NO_INDEX. */
uint32_t selection_offload_site(const OrcaFederation *federation, const ProtectedJob *job);

/* Data may be copied only to a site that may read it, and under no quota. */
gboolean selection_may_hold(const OrcaFederation *federation, const ProtectedJob *job,
                            uint32_t site);
