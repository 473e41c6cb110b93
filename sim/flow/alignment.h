/* Tuples that are set aside behind a barrier. */
#pragma once

#include "sim/flow/barriers.h"

void flow_alignment_join(FlowLink *link, FlowAhead ahead);
/* Blocks replicas that have spent their credits on tuples that are set aside, or are at a barrier.
 */
void flow_alignment_block(FlowStage *stage);
double flow_alignment_next_change_s(const FlowStage *stage);
/* Of the links that leave it. TRUE if a replica now has to wait. */
gboolean flow_alignment_integrate(FlowStage *stage, double span_s);
double flow_alignment_tuples(const FlowStage *stage);
/* Puts what was set aside into the queues. */
void flow_alignment_end(FlowStage *stage);
