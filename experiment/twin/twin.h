/* A simulated twin of a Flink job: what was observed of the job, and the scenario fitted to it. */
#pragma once

#include "analysis/run.h"
#include "base/error.h"
#include "experiment/trust.h"
#include "experiment/twin/replay.h"
#include "scenarios/loader/scenario.h"

/* Of the time, for a vertex to be left out. A bounded input may be read again after a restart. */
#define MIN_FINISHED_SHARE 0.75

/* What one replica did between two samples, with no restart between them. NaN is not known. */
typedef struct {
    double from_s;
    double to_s;
    uint32_t replica;
    uint32_t parallelism;
    double in;
    double out;
    double bytes_out;
    double busy_s;
    double blocked_s;
    double backlog_growth;
    double queue_size; /* at its end */
    double backlog;    /* at its start */
    gboolean finished; /* its input had ended by then */
} Span;

/* A sender that is blocked for half of a span has a full reader. */
static inline gboolean span_is_held_back(const Span *span)
{
    return span->blocked_s > (span->to_s - span->from_s) / 2;
}

/* Each is NaN unless it was seen or stated. */
typedef struct {
    double slots;
    double boot_s;
    double price; /* for an hour */
} TaskManager;

typedef struct {
    Scenario *scenario; /* owns the graph */
    const OrcaGraph *graph;
    GPtrArray *spans;     /* by vertex: a GArray of Span, in the order of their ends */
    uint32_t *partitions; /* by vertex; 0 where they are not known */
    gboolean *finished;   /* by vertex: its input had ended, so the twin leaves it out */
    double date_s;        /* of the spans' time 0, since 1970; or NaN */
    double restart_s;     /* NaN if none was seen */
    double deploy_s;      /* of the deployment that the job was found in; or NaN */
    TaskManager task_manager;
    GPtrArray *gaps; /* sentences on what could not be measured */

    /* twin_loads() sets these. */
    double from_s; /* when the load begins, on the spans' clock */
    double length_s;
    double step_s;
    double lead_s;   /* before that, in which the twin starts, as the job had done already */
    double peak_lag; /* NaN unless some source reports one */
} Observed;

/* Takes `scenario`. */
Observed *observed_new(Scenario *scenario, const OrcaGraph *graph);
void observed_free(Observed *observed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Observed, observed_free)

void observed_note(Observed *observed, const char *format, ...) G_GNUC_PRINTF(2, 3);

static inline GArray *observed_spans(const Observed *observed, uint32_t vertex)
{
    return observed->spans->pdata[vertex];
}

/* The times and the parallelism of the spans from `*next` on that have no gap between them, and so
 * no restart. It moves `*next` past them. */
Span observed_period(const GArray *spans, guint *next);

/* The plan's, if it has no span. */
uint32_t observed_first_parallelism(const Observed *observed, uint32_t vertex);

/* `job` may be NULL if the run has one. */
Observed *observed_in_run(Store *store, const Run *run, const char *job, TrustNeed need,
                          GError **error);

/* From the reply to /jobs/ID, and replies of Prometheus's query_range. */
Observed *observed_in_exports(const char *plan, char *const *exports, GError **error);

/* The PromQL that selects those of a plan's job, through its upgrades. Free it with g_free(). */
char *twin_query_of_plan(const char *plan, GError **error);

/* Assumes a restart time if none was seen, and finds the vertices to leave out. Call it before
 * those below. */
void twin_settle(Observed *observed);

/* Makes a CSV file of each source's load, to lie beside the scenario at `path`. Fills in `names` by
 * vertex, and adds each file's path and text to `files`. */
gboolean twin_loads(Observed *observed, const char *path, GPtrArray *names, GPtrArray *files,
                    GError **error);

/* What can wait on an edge, for each replica at either end. */
typedef struct {
    double sender;
    double reader;
} Buffers;

/* In records. Both are 0 unless what waited was seen while its sender was held back. */
Buffers twin_buffers(const Observed *observed, const OrcaEdge *edge);

/* The scenario. `files` is the `names` of twin_loads(). */
OrcaNode *twin_fit(Observed *observed, char *const *files);

/* An <orchestrator> that rescales the twin as the job was rescaled. Sets what that cost. */
OrcaNode *twin_rescales(const Observed *observed, double *replica_seconds);
