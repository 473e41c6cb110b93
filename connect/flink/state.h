/* What the parts of Flink's drivers share. docs/flink.md is the guide. */
#pragma once

#include <math.h>

#include "connect/kubernetes/api.h"
#include "connect/kubernetes/lease.h"

typedef struct Cluster Cluster;

/* The `state` of a RunningJob: what is kept while it is followed through upgrades. */
typedef struct {
    GHashTable *vertex_ids; /* by operator name */
    char *deployment;       /* the path of its FlinkDeployment; NULL unless --job names one */
    Lease *lease;
} Followed;

/* What dates the metrics of one replica's present incarnation. */
typedef struct {
    double deployed_ms;   /* by the JobManager's clock: it tells incarnations apart */
    int64_t deployed_ns;  /* the same by ours: the task cannot be older */
    double clock_ms;      /* its own age at its last sample */
    double last_clock_ms; /* the same in the last reading, which may have been passed over */
    double first_backlog; /* what it found when it began; 0 unless it is a scenario's source */
} Subtask;

typedef struct {
    char *id;
    char *label;            /* its name in Flink */
    JsonNode *details;      /* the last reply about it; or NULL */
    GArray *subtasks;       /* of Subtask */
    GPtrArray *metrics;     /* the names of those of its operators' metrics that we read; or NULL */
    gboolean metrics_known; /* its operators have had time to register theirs */
    guint partitions;       /* 0 if they are not known */
    guint listings;         /* of its metrics, since its last restart */
} Vertex;

typedef struct {
    const OrcaAttachedJob *core; /* the same job in orca/attached */
    RunningJob *running;         /* or NULL */
    const OrcaGraph *graph;
    uint32_t vertex_count;
    Vertex *vertices; /* they have their ids once the job has been RUNNING */
    char *id;
    char *overview;      /* what the last one said of it */
    double modified_ms;  /* when it or a task last changed state, by that overview */
    gboolean unsettled;  /* its details may be older than that */
    gboolean up_to_date; /* the last look at it read every vertex */
    double failures_ms;  /* the time of the newest failure that has been reported */
    gboolean is_away;    /* it has ended, and may come back with another id */
    gboolean finished;   /* by itself, when its input ended */
    GPtrArray *arrivals; /* by source, if the job is built from a scenario; NULL for a jar */
} Job;

/* What the JobManager has said of itself. */
typedef struct {
    gboolean is_flink_1;
    gboolean has_autoscaler;
    double refresh_ms; /* how old the details of a job may be */
    double task_managers;
    int64_t fetched_ns; /* when it was last made to fetch metrics */
} JobManager;

/* For starting jobs. */
typedef struct {
    char *home;       /* of the distribution; NULL if none is needed */
    char *jar_path;   /* of the job that runs scenarios; NULL if it is not needed */
    GHashTable *jars; /* path to the id that it was uploaded as */
} Artifacts;

typedef struct {
    Attachment *attachment;
    HttpClient *http;
    JobManager manager;
    Artifacts artifacts;
    Kubeconfig *kubeconfig; /* NULL unless some job is the operator's */
    Cluster *cluster;       /* NULL unless it is private */
    GPtrArray *jobs;        /* by the core's index; NULL where none has been needed */
} Flink;

static inline Subtask *subtask_at(const Vertex *vertex, uint32_t replica)
{
    return &g_array_index(vertex->subtasks, Subtask, replica);
}

static inline uint32_t parallelism_of(const Job *job, uint32_t index)
{
    return job->core->vertices[index].parallelism;
}

static inline const OrcaSiteSpec *site_of(const Flink *flink)
{
    return &g_array_index(flink->attachment->scenario->setup->sites, OrcaSiteSpec, 0);
}

static inline Followed *followed(const RunningJob *job)
{
    return job->state;
}

/* The first item of a list whose member `name` is `text`; or NULL. */
JsonNode *flink_find(JsonNode *list, const char *name, const char *text);
Job *flink_job(Flink *flink, const OrcaAttachedJob *core);

/* describe.c */
gboolean flink_read_settings(Flink *flink, GError **error);
OrcaNode *flink_describe(Attachment *attachment, RunningJob *job, GError **error);

/* operator.c: jobs under Flink's Kubernetes operator. */
#define FLINK_DEPLOYMENT "flinkdeployment/"

/* Gives the id of the job that the FlinkDeployment runs, for g_free(). */
char *flink_deployment_find(Flink *flink, RunningJob *job, GError **error);
char *flink_deployment_find_rival(Flink *flink, const RunningJob *job);
void flink_deployment_scale(Flink *flink, const Job *job, const OrcaCall *call);

/* observe.c */
void flink_observe_hosts(Flink *flink);
void flink_observe(Attachment *attachment);
void flink_observe_job(Attachment *attachment, const OrcaAttachedJob *core);

/* metrics.c: picks what to read from the list of a vertex's metrics, and counts the partitions. */
GPtrArray *flink_choose_metrics(JsonNode *listing, guint *partitions);

/* totals.c: reports a scenario job's exact counts, once, before it ends or is left. */
void flink_report_totals(Flink *flink, Job *job);

/* actions.c */
/* Reports what the job is set to run, so that a rescale by someone else is noticed. */
void flink_read_requested(Flink *flink, const Job *job);
void flink_scale(Attachment *attachment, const OrcaCall *call);
void flink_checkpoint(Attachment *attachment, const OrcaCall *call);
void flink_submit(Attachment *attachment, const OrcaCall *call);
void flink_cancel(Attachment *attachment, const OrcaCall *call);
gboolean flink_upload(Flink *flink, const char *path, GError **error);
/* Cancels the jobs that we started, and deletes the jars. */
void flink_clean_up(Flink *flink);

/* job_arguments.c: for the job that runs scenarios. Writing them fills in the job's arrivals. */
gboolean flink_check_graph(const OrcaGraph *graph, GError **error);
JsonArray *flink_job_arguments(const Flink *flink, Job *job);
double flink_count_offered(const Flink *flink, const Job *job, int64_t now_ns);

/* distribution.c */
char *flink_find_home(GError **error);
char *flink_build_job(const char *home, GError **error);

/* cluster.c: a private Flink, with a TaskManager for each host. Stop it even if it fails to start.
 */
gboolean flink_cluster_check(const OrcaSiteSpec *site, GError **error);
gboolean flink_cluster_start(Flink *flink, GError **error);
void flink_cluster_inject(Attachment *attachment, const FaultEffect *effect);
void flink_cluster_stop(Cluster *cluster);
