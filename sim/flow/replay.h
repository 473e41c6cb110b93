/* Going back to a checkpoint. */
#pragma once

#include "sim/flow/state.h"

void flow_replay_open(FlowVertex *source, const OrcaCommand *command);
void flow_count_arrivals(const RunPlan *plan, const OrcaVertex *source, const char *job,
                         int64_t origin_ns, GArray *counts);
/* Takes from the backlog of a source that is down what its log does not keep. */
void flow_log_trim(FlowVertex *source);
void flow_replay_source(FlowVertex *source, GBytes *blob);
void flow_replay_empty_queues(FlowJob *job);
