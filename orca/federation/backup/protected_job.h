/* A ward: one of this site's jobs, or some of its data, with the other site that looks after it.
 *
 * The owner writes a <guard> to that keeper several times a lease, saying what it wants: that the
 * keeper stand by, run the job, or give it back. The keeper answers each with a <guarding>. */
#pragma once

#include "orca/federation/component/component.h"

typedef enum {
    WANT_STANDBY,
    WANT_RUN,
    WANT_RETURN,
} Want;

typedef enum {
    KEEPING_READY,
    KEEPING_STARTING,
    KEEPING_RUNNING,
    KEEPING_RETURNED,
    KEEPING_REFUSED,
} Keeping;

/* As letters write them; each ends with NULL. */
extern const char *const want_names[];
extern const char *const keeping_names[];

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
    int64_t revived_ns;
    int64_t retry_ns;

    uint32_t keeper;  /* or ORCA_NO_INDEX */
    OrcaAsk external; /* ORCA_ASK_BACKUP, ORCA_ASK_OFFLOAD or ORCA_ASK_STORE */
    uint32_t epoch;   /* of the arrangement with that keeper */
    Want want;
    gboolean accepted;
    gboolean hosted;      /* the keeper has said that it runs the job */
    uint32_t kept_number; /* of the keeper's copy */
    gboolean armed;       /* the keeper may take over, so this site needs its lease */
    int64_t lease_until_ns;
    int64_t heard_ns;
    int64_t guard_ns;
    uint32_t dismissed; /* a former keeper that may not have heard; or ORCA_NO_INDEX */
    GArray *shunned;    /* of uint32_t: sites that refused it, */
    int64_t forgive_ns; /* until this time */

    int64_t bare_ns; /* since when it has lacked the backup that it asks for; else NEVER_NS */
    gboolean warned; /* of that */

    /* A policy's wish: the site, ORCA_NO_INDEX for any, or this site for home. */
    gboolean directed;
    uint32_t destination;
    uint32_t orchestrator;
    uint32_t asked; /* its action, until that is answered */
} Ward;

/* wards.c */
const GPtrArray *wards_list(const OrcaFederation *federation);
Ward *wards_find(const OrcaFederation *federation, const char *name);
uint32_t wards_next_epoch(OrcaFederation *federation);

/* keeping.c */
void keeping_engage(OrcaFederation *federation, Ward *ward, uint32_t keeper, OrcaAsk external);
void keeping_dismiss(OrcaFederation *federation, Ward *ward);
void keeping_shun(OrcaFederation *federation,
                  Ward *ward); /* dismisses, and looks elsewhere for a while */
gboolean keeping_is_clear(const OrcaFederation *federation,
                          const Ward *ward); /* no former keeper may act */
void keeping_ask_for(const OrcaFederation *federation, Ward *ward, Want want);
void keeping_write(OrcaFederation *federation, Ward *ward);
void keeping_hear(OrcaFederation *federation, const Letter *letter);
void keeping_answer_policy(OrcaFederation *federation, Ward *ward, OrcaOutcome outcome,
                           const char *text);

/* copies.c */
gboolean copy_take(Copy *copy, GBytes *state); /* FALSE if it is torn */
void copy_begin(Copy *copy, const OrcaGraph *graph, const char *name, int64_t origin_ns);
void copy_send(OrcaFederation *federation, Copy *copy, uint32_t to,
               OrcaNode *letter); /* takes `letter` */

/* keepers.c: a site to offload to, by this site's copy of the CIPs; or ORCA_NO_INDEX. */
uint32_t keepers_choose_host(const OrcaFederation *federation, const Ward *ward);

/* Data may be copied only to a site that may read it, and under no quota. */
gboolean keepers_may_hold(const OrcaFederation *federation, const Ward *ward, uint32_t site);
