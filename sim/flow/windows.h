/* What a window holds. */
#pragma once

#include "sim/flow/state.h"

void flow_windows_open(FlowJob *job);
void flow_windows_find_rates(FlowRegion *region);
/* Finds where its keys come from. It needs the vertex's `keys`. */
void flow_window_find_keys(FlowVertex *vertex);
void flow_window_clear(FlowWindow *window);
int64_t flow_window_next_change_ns(const FlowVertex *vertex);
double flow_window_keys(FlowVertex *vertex, double tuples, double in_per_s, gboolean by_key);
double flow_window_keys_in_pane(FlowVertex *vertex, double tuples);
/* The rate at which a replica's model is to be asked. */
double flow_model_rate(const FlowVertex *vertex, const FlowTask *task);
