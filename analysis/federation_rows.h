/* Stores what sites do with each other, and their parts of the summary. */
#pragma once

#include "analysis/batch.h"
#include "orca/site/record.h"

/* A decision, traffic, a charge or another event of a federation. `seq` rises with each call. */
void federation_rows_add(Batch *batch, int64_t seq, const OrcaRecord *record);

/* A figure that names its site. The summary gets the sum of the parts, or for takeover_s the
 * greatest. */
void federation_rows_add_part(Batch *batch, const OrcaRecord *record);
