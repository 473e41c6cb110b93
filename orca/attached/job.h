/* What is known of a job in an attached world. Drivers may read it; only the core changes it. */
#pragma once

#include "orca/site/message.h"

/* Counters that the core adds to each sample. A counter is stored exactly, and a gauge such as the
 * backlog only as a mean, so a twin is made from these. */
#define ORCA_METRIC_RESTARTS "restarts"
#define ORCA_METRIC_ARRIVED "read_or_pending" /* a source's `tuples_in` plus its `backlog` */

/* A gauge of 1, which a driver gives a replica whose input has ended. */
#define ORCA_METRIC_FINISHED "finished"

/* Measurements, after the world's name: the seconds that a job was down for a restart, and those
 * of the deployment that it was found in. */
#define ORCA_MEASURE_RESTART "_restart_s"
#define ORCA_MEASURE_DEPLOY "_deploy_s"

/* The same, with no job, of each host that comes up. */
#define ORCA_MEASURE_SLOTS "_slots"

typedef struct {
    OrcaPeStatus status;
    int64_t failed_ns;

    /* Of the present incarnation. */
    char *id;          /* the target's; NULL if it numbers its replicas */
    double deployment; /* as in OrcaObservedReplica; 0 until it has run */
    int64_t running_ns;
    gboolean finished;
    gboolean has_baseline; /* `baseline` holds what is not to be counted again */
    double baseline[ORCA_COUNTER_COUNT];
} OrcaAttachedReplica;

/* A replica's counters, made from rates. */
typedef struct {
    double totals[ORCA_COUNTER_COUNT];
    int64_t until_ns[ORCA_COUNTER_COUNT];
} OrcaRateIntegral;

typedef struct {
    uint32_t parallelism;
    gboolean changed;  /* since the policy was told its layout */
    GArray *replicas;  /* of OrcaAttachedReplica; it keeps those that a rescale removed */
    GArray *samples;   /* of OrcaSample, by replica */
    GArray *integrals; /* of OrcaRateIntegral, by replica */
    GArray *offsets;   /* of OrcaOffsets, by partition; empty unless the last reading had them */

    /* Each is ORCA_NO_INDEX until there is one. */
    uint32_t advised;   /* the parallelism that the policy last asked for */
    uint32_t requested; /* that the target was last seen to be set to */

    GArray *sent; /* of uint32_t: what it has been asked for since, oldest first */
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
    uint32_t number;  /* its orchestrator's for it */
    uint32_t running; /* its place among the jobs that were running already; or ORCA_NO_INDEX */
    char *name;
    OrcaNode *application;
    OrcaGraph *graph;
    int64_t submitted_ns;
    OrcaAttachedJobState state;
    OrcaAttachedVertex *vertices;
    OrcaVertexSamples *polled;

    int64_t observed_ns;  /* when its vertices were last seen; negative before that */
    gboolean unsettled;   /* as last observed */
    gboolean has_run;     /* all of its replicas at once */
    gboolean restarted;   /* some replica has started since all of them last ran */
    int64_t ran_ns;       /* when the last of them began to */
    int64_t down_ns;      /* since when some replica does not run; negative if all do */
    gboolean has_totals;  /* its tuples are in the figures */
    gboolean has_gaps;    /* a restart took counts with it */
    int64_t read_ns;      /* of the last reading that had something new; negative before it */
    double first_backlog; /* if it was running already; NaN until it is known */

    char *obstacle;         /* why its claim is not held; or NULL */
    int64_t stands_back_ns; /* it is only watched until then, as someone else has rescaled it */
    GArray *spent_ns;       /* the times of its last hour's rescales, oldest first */
} OrcaAttachedJob;

/* Of its sources' logs, or else of their samples. NaN if neither is known. */
double attached_backlog(const OrcaAttachedJob *job);

static inline OrcaAttachedReplica *replica_at(const OrcaAttachedVertex *vertex, uint32_t replica)
{
    return &g_array_index(vertex->replicas, OrcaAttachedReplica, replica);
}

static inline OrcaSample *sample_at(const OrcaAttachedVertex *vertex, uint32_t replica)
{
    return &g_array_index(vertex->samples, OrcaSample, replica);
}
