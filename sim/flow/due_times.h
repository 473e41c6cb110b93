/* How old tuples are. */
#pragma once

#include "sim/flow/state.h"

typedef enum {
    FLOW_SPAN_START,
    FLOW_SPAN_END,
} FlowSpanEnd;

/* Finds how old the tuples are that leave each stage, and the oldest that is pending. */
void flow_find_ages(FlowRegion *region, double now_s, FlowSpanEnd end);
void flow_add_mark(FlowStage *stage, FlowMark mark);
/* Call before its queues are dealt out anew: they are joined end to end, not merged by age. */
void flow_marks_concatenate(FlowStage *stage);
/* The time until due times cease to change evenly at the front of its queues or its backlog. */
double flow_ages_next_change_s(const FlowStage *stage);
