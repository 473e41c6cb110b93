/* Checkpoints in the flow engine. */
#pragma once

#include "sim/flow/state.h"

void flow_checkpoint_begin(FlowJob *job, uint32_t number);
void flow_checkpoint_end(FlowJob *job);
/* Does the first thing that is due before that time, at its own; FALSE if nothing is. */
gboolean flow_checkpoints_advance(FlowEngine *engine, int64_t before_ns);
/* If it is a sink of a job that resumes: what it has taken, up to `in`, since it last said. */
void flow_checkpoint_add_delivered(FlowPe *pe, uint32_t task, double in, GByteArray *chunks);
