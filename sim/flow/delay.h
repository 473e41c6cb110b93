/* The latency that rates do not show. */
#pragma once

#include "sim/flow/state.h"

void flow_estimate_delays(FlowRegion *region);
