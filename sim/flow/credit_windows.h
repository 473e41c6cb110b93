/* The most that each sender may have in a queue. */
#pragma once

#include "sim/flow/state.h"

/* Of the links that leave it. It also finds which replicas are ahead, or have no credits. */
void flow_credits_find_windows(FlowStage *stage);
