/* Warnings of what rates do not show. */
#pragma once

#include "sim/flow/state.h"

void flow_warn_of_late_results(const FlowVertex *vertex);
void flow_check_warnings(const FlowRegion *region, double span_s);
