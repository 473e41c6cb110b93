/* Notices when a simulation used a calibration outside what it was fitted on. */
#pragma once

#include "analysis/store.h"
#include "orca/site/record.h"

/* Records a warning for each such operator of `graphs`, from the run's stored metrics. */
void calibrated_range_warn(Store *store, int64_t run_id, const GPtrArray *graphs,
                           OrcaRecorder *recorder);
