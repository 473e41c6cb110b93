/* What the parts of the Flink world share.
 *
 * One thread does everything. While it waits for a reply, it goes on serving the policies, whose
 * requests are only queued then; so a slow cluster delays no poll and no timer. */
#pragma once

#include "connect/http.h"
#include "runtime/process/clock.h"
#include "world/external.h"
#include "world/model/faults.h"
#include "world/orchestrator.h"

#define FLINK_ID_LENGTH 32
#define FLINK_WATCHING "the job is only watched; --apply lets the policy act"

typedef struct Cluster Cluster;

/* A TaskManager. */
typedef struct {
    char *name;
    gboolean up;
    uint64_t epoch; /* of its loss */
} Manager;

/* One replica of a vertex. */
typedef struct {
    OrcaPeer peer;
    double deployed_ms;   /* by the JobManager's clock: it tells incarnations apart */
    int64_t deployed_ns;  /* the same by ours: the task cannot be older */
    int64_t running_ns;   /* when this incarnation began to run */
    double doubted_ms;    /* the age up to which a report of its failure is believed */
    gboolean counting;    /* `raw` holds what is not to be counted again */
    double clock_ms;      /* its own age at its last sample */
    double first_backlog; /* what it found when it began; 0 unless it is a scenario's source */
    double raw[ORCA_COUNTER_COUNT];
} Subtask;

typedef struct {
    char *id;
    char *label; /* its name in Flink */
    uint32_t parallelism;
    gboolean changed;       /* since the policy was told its layout */
    GArray *subtasks;       /* of Subtask; it keeps those that a rescale removed */
    GArray *samples;        /* of OrcaSample, by replica */
    GPtrArray *metrics;     /* the names of those of its operators' metrics that we read; or NULL */
    gboolean metrics_known; /* its operators have had time to register theirs */
    guint partitions;       /* 0 if they are not known */
    guint listings;         /* since its last restart */
} Vertex;

typedef struct {
    guint owner;
    uint32_t number;
    char *name;
    char *id; /* Flink's; NULL until it is submitted */
    OrcaGraph *graph;
    const OrcaNode *application;
    gboolean attached; /* we did not start it */
    gboolean bound;    /* its vertices have their ids */
    gboolean ended;
    gboolean closed;   /* its counts are in the figures */
    gboolean finished; /* by itself, when its input ended */
    int64_t submitted_ns;

    Vertex *vertices;
    OrcaVertexSamples *views;
    char *glimpse;      /* of the last overview */
    gboolean unsettled; /* it has changed, or not all of its tasks run */
    double modified_ms; /* when it or a task last changed state, by that overview */
    gboolean has_run;
    gboolean restarted; /* some task has, since all of them last ran */
    int64_t ran_ns;     /* when the last of them began to */
    int64_t asked_ns;   /* when the JobManager was last made to fetch metrics */
    int64_t down_ns;    /* since when some task does not run; negative if all do */
    double failures_ms; /* the time of the newest failure that has been told */

    GPtrArray *arrivals; /* of Curve: a scenario job's sources */
} Job;

/* A request that waits for its turn, or for its effect. */
typedef struct {
    guint owner;
    OrcaRequest request; /* without its pointers */
    Job *job;
    char trigger[FLINK_ID_LENGTH + 1]; /* of a checkpoint */
    uint32_t before;                   /* of a rescale: the parallelism when it was asked for */
    gboolean attempted;
    gboolean sent;
    gboolean answered;
    int64_t asked_ns;
} Order;

/* A notice, or a poll to answer, that waits for the policy's step to end. */
typedef struct {
    guint owner;
    ExternalResult *result; /* NULL for a poll */
} Answer;

typedef struct {
    OrcaSiteFigures site;
    int64_t counted_ns;
    double backlog_peak;  /* NaN until a backlog is seen, as are these three */
    double first_backlog; /* of the attached job */
    double offered;
    double delivered;
    double latency_sum_s;
    GArray *latencies; /* of Bucket */
    gboolean lacks_ledger;
    gboolean inexact; /* some restart took counts with it */
} Figures;

struct Flink {
    FlinkOptions options;
    ScenarioAmendment amendment;
    Rest *rest;
    gboolean is_flink_1;
    double refresh_ms; /* how old the details of a job may be */
    int64_t fetch_ns;  /* how often the JobManager will fetch metrics from the TaskManagers */

    /* The job to attach to; all NULL without one. */
    char *job_id;
    OrcaNode *application;
    GHashTable *ids; /* operator name to vertex id */
    GPtrArray *remarks;

    char *home;     /* of the distribution; NULL if none is needed */
    char *jar_path; /* of the job that runs scenarios; NULL if it is not needed */

    /* During the run. */
    const RunPlan *plan;
    const OrcaSiteSpec *site;
    int64_t origin_ns; /* the real clock at time 0 */
    int64_t epoch_ns;  /* and the calendar's */
    GError *failure;   /* ends the run */
    gboolean leaving;
    Cluster *cluster;
    GHashTable *jars;   /* path to the id that it was uploaded as */
    GPtrArray *started; /* the ids of all jobs that we have tried to start */
    GPtrArray *orchestrators;
    guint user_events; /* sent so far */
    GArray *managers;
    double manager_count; /* of the last overview */
    GPtrArray *jobs;
    GPtrArray *orders;
    GQueue answers;
    GPtrArray *commands; /* external ones that are running */
    GArray *rescaled_ns; /* when the attached job was asked to */
    uint64_t failure_epoch;
    gboolean resumed; /* a job runs again, since the last glance */
    guint slow_readings;
    guint failures; /* of calls, in a row */
    int64_t silent_ns;
    int64_t retry_ns;
    Figures figures;
};

static inline Subtask *subtask_at(const Vertex *vertex, uint32_t replica)
{
    return &g_array_index(vertex->subtasks, Subtask, replica);
}

static inline OrcaSample *sample_at(const Vertex *vertex, uint32_t replica)
{
    return &g_array_index(vertex->samples, OrcaSample, replica);
}

/* The vertex that stands for a unit. Fused operators are rescaled together. */
static inline Vertex *vertex_of_unit(const Job *job, uint32_t unit)
{
    return &job->vertices[job->graph->units[unit].vertices[0]];
}

static inline gboolean job_is_live(const Job *job)
{
    return job->id != NULL && !job->ended;
}

/* world.c */
int64_t flink_now_ns(const Flink *flink);
void flink_record(const Flink *flink, OrcaRecord record); /* at the present, if it has no time */
void flink_warn(const Flink *flink, const char *kind, const char *format, ...) G_GNUC_PRINTF(3, 4);
void flink_fail(Flink *flink, const char *format, ...) G_GNUC_PRINTF(2, 3);
void flink_notify(Flink *flink, guint owner, const OrcaNotice *notice);
void flink_notify_all(Flink *flink, const OrcaNotice *notice);
/* FALSE, and backs off, if the call failed. */
gboolean flink_heard(Flink *flink, const RestReply *reply);

/* managers.c */
void flink_managers_read(Flink *flink);
uint32_t flink_managers_find(const Flink *flink, const char *name);
/* Tells of the failures in the job's history that are new. */
void flink_failures_read(Flink *flink, Job *job);

/* job.c */
Job *flink_job_new(Flink *flink, guint owner, const OrcaRequest *request, OrcaGraph *graph);
void flink_job_free(Job *job);
void flink_job_begin(Flink *flink, Job *job);
void flink_job_end(Flink *flink, Job *job);
void flink_job_set_phase(Flink *flink, Job *job, uint32_t index, uint32_t replica, OrcaPeer peer);
void flink_job_resize(Flink *flink, Job *job, uint32_t index, uint32_t parallelism);
void flink_job_tell_layout(Flink *flink, const Job *job, uint32_t unit); /* if it has changed */

/* survey.c */
/* Sees from the overview of all jobs which of them have changed, and looks closer at those. */
void flink_jobs_glance(Flink *flink);
/* Reads every job's state and metrics. The first call has the JobManager fetch them. */
void flink_jobs_ask(Flink *flink);
void flink_jobs_read(Flink *flink);

/* samples.c. `subtasks` has each vertex's list of them. */
void flink_samples_take(Flink *flink, Job *job, JsonNode *const *subtasks);
void flink_samples_answer_poll(Flink *flink, guint owner);
/* Picks what to read from the reply that lists a vertex's metrics, and counts the partitions. */
GPtrArray *flink_samples_choose(JsonNode *listing, guint *partitions);

/* orders.c */
void flink_orders_take(Flink *flink, guint owner, const OrcaRequest *request);
void flink_orders_answer(Flink *flink, Order *order, OrcaOutcome outcome, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
void flink_orders_send(Flink *flink);
void flink_orders_review(Flink *flink);
void flink_orders_abandon(Flink *flink);

/* rescale.c */
void flink_rescale_admit(Flink *flink, Order *order);
void flink_rescale_send(Flink *flink, Job *job);
void flink_rescale_review(Flink *flink, Order *order);

/* checkpoint.c */
void flink_checkpoint_send(Flink *flink, Order *order);
void flink_checkpoint_review(Flink *flink, Order *order);
void flink_checkpoint_describe(Flink *flink, OrcaNode *application);

/* submit.c */
gboolean flink_submit_upload(Flink *flink, const char *path, GError **error);
void flink_submit_send(Flink *flink, Order *order);
void flink_submit_cancel(Flink *flink, Order *order);
/* Cancels the jobs that we started, and deletes the jars. */
void flink_submit_clean_up(Flink *flink);

/* recipe.c */
gboolean flink_recipe_check(const OrcaGraph *graph, GError **error);
/* The arguments of the job that runs scenarios. It fills in the job's arrivals. */
JsonArray *flink_recipe_write(const Flink *flink, Job *job);
double flink_recipe_offered(const Flink *flink, const Job *job, int64_t now_ns);

/* figures.c */
void flink_figures_init(Figures *figures);
/* Counts the time up to now. Call it before a job's replicas or phases change. */
void flink_figures_advance(Flink *flink);
void flink_figures_note_backlog(Flink *flink);
/* Takes a job's tuple counts, before it is cancelled or left. */
void flink_figures_close_job(Flink *flink, Job *job, int64_t end_ns);
void flink_figures_record(Flink *flink, int64_t end_ns);

/* distribution.c */
char *flink_find_home(GError **error);
char *flink_build_job(const char *home, GError **error);

/* cluster.c: a private Flink, with a TaskManager for each host. */
gboolean flink_cluster_check(const OrcaSiteSpec *site, GError **error);
Cluster *flink_cluster_start(Flink *flink, GError **error);
uint32_t flink_cluster_slots(const OrcaSiteSpec *site);
int64_t flink_cluster_next_fault_ns(const Cluster *cluster);
void flink_cluster_strike(Cluster *cluster);
void flink_cluster_stop(Cluster *cluster);
