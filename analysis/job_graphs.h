/* Stores how each job is built and which streams join jobs, for reports to draw. A job that a
 * policy or a federation puts together is in no scenario. */
#pragma once

#include "analysis/batch.h"
#include "orca/site/record.h"

/* An ORCA_RECORD_OPERATOR, _EDGE, _OUTLET or _INLET. `seen`, a set that owns its texts, remembers
 * the rows, so that a job that comes again adds nothing. */
void job_graphs_add(Batch *batch, GHashTable *seen, const OrcaRecord *record);
