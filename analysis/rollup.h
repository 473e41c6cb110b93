/* Rolls metrics up into one row for each series and window: a counter's last value, and a gauge's
 * minimum, mean and maximum. A row has the time of its last sample. */
#pragma once

#include "analysis/batch.h"
#include "analysis/resolution.h"
#include "orca/site/record.h"

typedef struct Rollup Rollup;

/* Rows go to `batch`, which is borrowed. */
Rollup *rollup_new(Batch *batch, const Resolution *resolution);

/* For a run's second rollup, of metrics that follow from the others and are not in its digest. */
Rollup *rollup_new_derived(Batch *batch, const Resolution *resolution);
void rollup_free(Rollup *rollup);

void rollup_add_sample(Rollup *rollup, const OrcaRecord *record);
void rollup_add_published(Rollup *rollup, const OrcaRecord *record);

/* Writes out the windows that are still open. */
void rollup_finish(Rollup *rollup);

/* The longest window so far. */
int64_t rollup_window_ns(const Rollup *rollup);
