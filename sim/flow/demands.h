/* What one tuple leads to, and what it costs. */
#pragma once

#include "sim/flow/state.h"

/* Queries all operators' models, or only those that depend on the rate. TRUE if an answer has
 * changed. */
gboolean flow_query_models(FlowRegion *region, gboolean all);
const OrcaFlow *flow_query_model(const FlowVertex *vertex, FlowTask *task);
/* Its results per input tuple, at its window's `per_s`. */
double flow_query_results(FlowVertex *vertex);
/* By output port. */
const double *flow_selectivity(const FlowVertex *vertex, const FlowTask *task);
/* How often each operator of a stage runs, and what it sends, per tuple that the stage takes. */
void flow_find_visits(FlowRegion *region);
void flow_find_demands(FlowRegion *region);
