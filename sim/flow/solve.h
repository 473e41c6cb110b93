/* Solves a region. */
#pragma once

#include "sim/flow/state.h"

void flow_solve(FlowRegion *region);
