/* Each sender's part of a queue. */
#pragma once

#include "sim/flow/state.h"

void flow_credits_save(FlowStage *stage);
void flow_credits_restore(FlowLink *link);
/* A replica has died with so many tuples in its queue. The stage is not wired. */
void flow_credits_lose(FlowStage *stage, double tuples);
/* The share of a queue's credits that running senders have. `without` may be NULL. */
double flow_credits_in_use(const FlowVertex *receiver, const FlowPe *without);
/* Call before a running PE ends: its successor gets no credits from dead replicas. */
void flow_credits_withdraw(const FlowPe *sender);
/* These three are for before, during and after the search for rates. The second sets what each
 * sender is allowed, and returns whether any is held back. */
void flow_credits_prepare(FlowStage *stage);
gboolean flow_credits_limit(FlowStage *stage);
void flow_credits_find_growth(FlowStage *stage);
double flow_credits_next_change_s(const FlowStage *stage);
void flow_credits_integrate(FlowStage *stage, double span_s);
