/* The search for every stage's rate. */
#pragma once

#include "sim/flow/state.h"

void flow_find_rates(FlowRegion *region);
