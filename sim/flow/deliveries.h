/* The latencies of what reaches sinks. */
#pragma once

#include "sim/flow/state.h"

void flow_add_deliveries(const FlowRegion *region, FlowSpan span);
