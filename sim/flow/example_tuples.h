/* Examples: tuples that are made to find out what operators do with them. */
#pragma once

#include "sim/flow/state.h"

/* Tuples of its first input port, back to back by due time; NULL if none can be made. */
GByteArray *flow_example_tuples(FlowVertex *wanted);
/* Call when a replica may have another shared state than before. */
void flow_examples_follow(FlowVertex *vertex, FlowModel *model);
/* Whether replicas that get tuples in turn pass on different shares of them. */
gboolean flow_examples_differ_by_replica(FlowVertex *vertex);
/* Of operators that have input, and no examples that stand for it. */
void flow_examples_warn(FlowJob *job);
/* Finds whether it selects or aggregates, and its windows. */
void flow_probe_model(FlowVertex *vertex);
/* What a checkpoint holds for each key of a pane, or for each tuple that a sink has taken. */
double flow_saved_bytes(FlowVertex *vertex);
/* Other tuples may reach the job's operators from now on. */
void flow_examples_forget(FlowJob *job);
FlowModelConfig flow_model_config(FlowVertex *vertex, uint32_t replica, uint32_t parallelism);
