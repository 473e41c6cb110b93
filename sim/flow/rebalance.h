/* Replicas that come and go beside each other. */
#pragma once

#include "sim/flow/state.h"

void flow_unit_follow_route(FlowUnit *unit, const OrcaCommand *route);
/* Sets the shares of its queues, and moves the tuples whose owner has changed. */
void flow_rebalance_queues(FlowVertex *vertex);
void flow_pe_revoke(FlowPe *pe, const OrcaCommand *command);
void flow_pe_answer_revoke(FlowPe *pe); /* unless it has to wait */
void flow_pe_assign(FlowPe *pe, const OrcaCommand *command);
