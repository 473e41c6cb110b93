/* When a region is solved, and how it learns of changes. */
#pragma once

#include "sim/flow/state.h"

void flow_region_add(FlowJob *job);
void flow_region_remove(FlowJob *job);
void flow_region_merge(FlowRegion *into, FlowRegion *from);
/* Call before changing anything that a region's wiring depends on. */
void flow_region_touch(FlowRegion *region);
/* Has it solved again at the present time, because a neighbour has changed. */
void flow_region_invalidate(FlowRegion *region);
/* Brings it to the present time, solved. */
void flow_region_refresh(FlowRegion *region);
void flow_region_wake(FlowRegion *region);
