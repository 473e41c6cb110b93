/* What is known of a job in an attached world. Drivers may read it; only the core changes it. */
#pragma once

#include "orca/site/message.h"

/* Counters that the core adds to each sample. A counter is stored exactly, and a gauge such as the
 * backlog only as a mean, so a twin is made from these. */
#define ORCA_METRIC_RESTARTS "restarts"
#define ORCA_METRIC_ARRIVED "read_or_pending" /* a source's `tuples_in` plus its `backlog` */

/* Measurements, after the world's name: the seconds that a job was down for a restart, and those
 * of the deployment that it was found in. */
#define ORCA_MEASURE_RESTART "_restart_s"
#define ORCA_MEASURE_DEPLOY "_deploy_s"

typedef struct {
    OrcaPeStatus peer;
    int64_t failed_ns;

    /* Of the present incarnation. */
    char *id;          /* the target's; NULL if it numbers its replicas */
    double deployment; /* as in OrcaObservedReplica; 0 until it has run */
    int64_t running_ns;
    gboolean has_baseline; /* `baseline` holds what is not to be counted again */
    double baseline[ORCA_COUNTER_COUNT];
} OrcaAttachedReplica;

typedef struct {
    uint32_t parallelism;
    gboolean changed; /* since the policy was told its layout */
    GArray *replicas; /* of OrcaAttachedReplica; it keeps those that a rescale removed */
    GArray *samples;  /* of OrcaSample, by replica */
} OrcaAttachedVertex;

typedef enum {
    ORCA_ATTACHED_JOB_PENDING, /* the target has yet to take it */
    ORCA_ATTACHED_JOB_LIVE,
    ORCA_ATTACHED_JOB_ENDED,
} OrcaAttachedJobState;

/* The target's id for it is its driver's business, and may change. */
typedef struct {
    uint32_t index; /* from 0, in the order submitted */
    uint32_t orchestrator;
    uint32_t number; /* its orchestrator's for it */
    char *name;
    OrcaNode *application;
    OrcaGraph *graph;
    int64_t submitted_ns;
    OrcaAttachedJobState state;
    OrcaAttachedVertex *vertices;
    OrcaVertexSamples *polled;

    gboolean observed;   /* its vertices have been seen, so they can be rescaled */
    gboolean unsettled;  /* as last observed */
    gboolean has_run;    /* all of its replicas at once */
    gboolean restarted;  /* some replica has started since all of them last ran */
    int64_t ran_ns;      /* when the last of them began to */
    int64_t down_ns;     /* since when some replica does not run; negative if all do */
    gboolean has_totals; /* its tuples are in the figures */
    gboolean has_gaps;   /* a restart took counts with it */
} OrcaAttachedJob;

static inline OrcaAttachedReplica *replica_at(const OrcaAttachedVertex *vertex, uint32_t replica)
{
    return &g_array_index(vertex->replicas, OrcaAttachedReplica, replica);
}

static inline OrcaSample *sample_at(const OrcaAttachedVertex *vertex, uint32_t replica)
{
    return &g_array_index(vertex->samples, OrcaSample, replica);
}
