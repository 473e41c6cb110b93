/* Stores what sites do with each other, and their parts of the summary. */
#pragma once

#include "analysis/batch.h"
#include "orca/site/record.h"

/* A decision, traffic, a charge or another event of a federation. `seq` rises with each call. */
void federation_rows_add(Batch *batch, int64_t seq, const OrcaRecord *record);

/* A figure that names its site. The summary gets the sum of the parts, or the greatest. */
void federation_rows_add_part(Batch *batch, const OrcaRecord *record);

/* Works out federation_cost from the charges so far. */
void federation_rows_add_cost(Batch *batch, int64_t warmup_ns);

/* Adds to downtime_s the time in which jobs were at no site. Call it once, after all figures. */
void federation_rows_add_downtime(Batch *batch, int64_t warmup_ns, int64_t end_ns);
