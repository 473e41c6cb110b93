/* Stores one run as it goes. One thread at a time. */
#pragma once

#include "analysis/recorded_inputs.h"
#include "analysis/resolution.h"
#include "orca/model/setup.h"
#include "orca/site/record.h"

typedef struct {
    const OrcaSetup *setup;
    const char *world;
    const char *policy;
    const char *label;    /* or NULL */
    const char *path;     /* of the scenario; absolute */
    const char *resolved; /* its XML */
    double speed;         /* of a real run; else NaN */
    Resolution resolution;
    const char *site; /* if the run holds only this one of its scenario's; else NULL */
    int64_t resumes;  /* a run whose time series and events are to be written anew; else 0 */
} RunHeading;

typedef struct RunWriter RunWriter;

/* Adds a run whose status is `running`. Borrows `store`. */
RunWriter *writer_begin(Store *store, const RunHeading *heading, GError **error);
void writer_free(RunWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RunWriter, writer_free)

/* These borrow from the writer. */
int64_t writer_run_id(const RunWriter *writer);
OrcaRecorder *writer_recorder(RunWriter *writer);
InputWriter *writer_inputs(RunWriter *writer);
Batch *writer_batch(RunWriter *writer);

/* Notes the run's time, and writes what is waiting if there is much of it or it has waited for a
 * second. Cheap otherwise. Once it has failed, nothing more is stored but the run's end. */
gboolean writer_advance(RunWriter *writer, int64_t now_ns, GError **error);

/* Writes all that was recorded, the metrics' open windows too. */
gboolean writer_drain(RunWriter *writer, GError **error);

/* After draining. `status` is "complete", "interrupted" or "failed"; only the first gets a digest.
 * `cause` and `folder` may be NULL. */
gboolean writer_end(RunWriter *writer, const char *status, const char *cause, const char *folder,
                    GError **error);
