/* Moves a region on in time. */
#pragma once

#include "sim/flow/state.h"

/* The time until a queue fills or empties, or a dead replica's senders run out of credit. */
double flow_next_change_s(const FlowRegion *region);
/* Moves on by `span_s`, at most to the next change. TRUE if the wiring has to be redone. */
gboolean flow_integrate(FlowRegion *region, double from_s, double span_s);
void flow_shed_beyond(FlowStage *stage, double room);
/* Removes the tuples that have outlived their retention, and returns how many they were. */
double flow_expire(FlowVertex *source, double now_s);
