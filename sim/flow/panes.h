/* Windows that close one by one. */
#pragma once

#include "sim/flow/state.h"

void flow_panes_open(FlowWindow *window);
void flow_panes_integrate(FlowVertex *vertex, FlowSpan span);
/* Closes the next window that is due, once the last has gone out. TRUE if `gain` has changed. */
gboolean flow_panes_close(FlowVertex *vertex, double now_s);
/* Its input has ended. TRUE once all results have gone out. */
gboolean flow_panes_finish(FlowVertex *vertex);
double flow_panes_next_change_s(const FlowVertex *vertex, double now_s);
/* The sum of the keys in each open pane; for windows that are spread, its mean. */
double flow_panes_keys(FlowVertex *vertex);
/* Call before the keys of its input are found again. */
void flow_panes_keep_keys(FlowVertex *vertex);
void flow_panes_lose(FlowVertex *vertex, double share);
void flow_panes_save(const FlowVertex *vertex, uint32_t tag, GByteArray *blob);
void flow_panes_restore(FlowVertex *vertex, uint32_t tag, GBytes *blob);
