/* Stores what sites do with each other, and their parts of the summary. */
#pragma once

#include "analysis/batch.h"
#include "orca/site/record.h"

/* A decision, traffic, a charge or other news of a federation. `seq` rises with each call. */
void dealings_add(Batch *batch, int64_t seq, const OrcaRecord *record);

/* A figure that names its site. The summary gets the sum of the parts, or the greatest. */
void dealings_add_part(Batch *batch, const OrcaRecord *record);

/* Works out federation_cost from the charges so far. */
void dealings_settle_charges(Batch *batch, int64_t warmup_ns);

/* Adds to downtime_s the time in which jobs were at no site. Call it once, after all figures. */
void dealings_settle_absences(Batch *batch, int64_t warmup_ns, int64_t end_ns);
