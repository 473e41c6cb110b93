/* How tuples spread over key groups. */
#pragma once

#include "sim/flow/state.h"

/* Sets its head's `group_shares`, and `keys` for all of its operators. */
void flow_find_group_shares(FlowRegion *region, FlowStage *asking);
double flow_keys_distinct(const Keys *keys, double tuples);
