/* The samples that PEs push. */
#pragma once

#include "sim/flow/state.h"

void flow_samples_init(FlowPe *pe);
void flow_sample_job(FlowJob *job);
