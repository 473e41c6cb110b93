/* The layout of a region's stages. */
#pragma once

#include "sim/flow/state.h"

void flow_stage_init(FlowStage *stage, FlowVertex *head, uint32_t replica);
void flow_stage_clear(FlowStage *stage);
void flow_wire(FlowRegion *region);
void flow_unwire(FlowRegion *region);
