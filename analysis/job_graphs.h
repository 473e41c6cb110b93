/* Stores how each job is built and which streams join jobs, for reports to draw. A job that a
 * policy or a federation puts together is in no scenario. */
#pragma once

#include "analysis/batch.h"
#include "orca/site/record.h"

typedef struct JobGraphs JobGraphs;

/* Rows go to `batch`, which is borrowed. */
JobGraphs *job_graphs_new(Batch *batch);
void job_graphs_free(JobGraphs *graphs);

/* An ORCA_RECORD_OPERATOR, _EDGE, _OUTLET or _INLET. A job that comes again adds nothing. */
void job_graphs_add(JobGraphs *graphs, const OrcaRecord *record);
