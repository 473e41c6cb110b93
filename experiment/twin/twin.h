/* A simulated twin of a Flink job: what was observed of the job, and the scenario fitted to it. */
#pragma once

#include "analysis/run.h"
#include "base/error.h"
#include "experiment/trust.h"
#include "scenarios/loader/scenario.h"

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
} Span;

typedef struct {
    Scenario *scenario; /* owns the graph */
    const OrcaGraph *graph;
    GPtrArray *spans;     /* by vertex: a GArray of Span */
    uint32_t *partitions; /* by vertex; 0 where they are not known */
    double restart_s;     /* NaN if none was seen */
    double deploy_s;      /* of the deployment that the job was found in; or NaN */
    double lead_s;        /* of no load, in which the twin starts, as the job had done already */
    GPtrArray *gaps;      /* sentences on what could not be measured */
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

/* `job` may be NULL if the run has one. */
Observed *observed_in_run(Store *store, const Run *run, const char *job, TrustNeed need,
                          GError **error);

/* From the reply to /jobs/ID, and replies of Prometheus's query_range. */
Observed *observed_in_exports(const char *plan, char *const *exports, GError **error);

/* The PromQL that selects those of a plan's job, through its upgrades. Free it with g_free(). */
char *twin_query_of_plan(const char *plan, GError **error);

/* Assumes a restart time if none was seen. Call it before the next two. */
void twin_settle_restart(Observed *observed);

/* Makes a CSV file of each source's load, to lie beside the scenario at `path`. Fills in `names` by
 * vertex, and adds each file's path and text to `files`. */
gboolean twin_loads(Observed *observed, const char *path, GPtrArray *names, GPtrArray *files,
                    GError **error);

/* The scenario. `files` is the `names` of twin_loads(). */
OrcaNode *twin_fit(Observed *observed, char *const *files);
