/* Which replicas work for a region's stages. */
#pragma once

#include "sim/flow/state.h"

void flow_assign_replicas(FlowRegion *region);
