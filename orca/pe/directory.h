/* What lanes know of the site: jobs, where their replicas are, and which streams are connected.
 *
 * It has no lock. Lanes on several threads each need their own. */
#pragma once

#include "orca/site/site.h"

typedef struct OrcaDirectory OrcaDirectory;

typedef struct {
    uint32_t parallelism; /* as submitted, with no peer running, until the first route */
    OrcaPeStatus *peers;  /* by replica: the PEs at the other end of links to this unit */
    uint32_t generation;  /* 0 unless the unit rebalances */
    uint32_t senders;     /* where it does, the peers that run or retire; else all */
    OrcaShard *shards;    /* or NULL */
} OrcaRoute;

static inline gboolean orca_peer_works(const OrcaPeStatus *peer)
{
    return peer->phase == ORCA_PHASE_RUNNING || peer->phase == ORCA_PHASE_RETIRING;
}

typedef struct {
    uint32_t site; /* this side's job and vertex are those of the entry that lists it */
    uint32_t job;
    uint32_t vertex;
    uint32_t own_vertex;
    gboolean exports; /* from this side to that one */
    gboolean lossy;
} OrcaConnection;

typedef struct {
    char *name;
    OrcaGraph *graph;
    OrcaRoute *routes;   /* by unit */
    GArray *connections; /* of OrcaConnection, oldest first */
    uint32_t *queued_in; /* by vertex: how many edges that are not direct lead to it */
    uint32_t *first_in;  /* by vertex, and one more: where its edges begin in `edges_in` */
    uint32_t *edges_in;
} OrcaJobEntry;

OrcaDirectory *orca_directory_new(void);
void orca_directory_free(OrcaDirectory *directory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OrcaDirectory, orca_directory_free)

/* Applies ADD_JOB, REMOVE_JOB, ROUTE, CONNECT and DISCONNECT, and returns TRUE for those: rewire
 * the lanes of that job and of those connected to it. A lane needs the ADD_JOB and the routes of
 * both jobs of a connection. Free a job's lanes before it is removed. */
gboolean orca_directory_apply(OrcaDirectory *directory, const OrcaCommand *command);

/* NULL if there is no such job. */
const OrcaJobEntry *orca_directory_job(const OrcaDirectory *directory, uint32_t site, uint32_t job);
