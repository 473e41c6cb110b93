/* The queues of a stage's replicas. */
#pragma once

#include "sim/flow/state.h"

/* The rate that it would have if nothing held it back. */
double flow_worker_demand(const FlowStage *stage, const FlowWorker *worker);
double flow_stage_demand(const FlowStage *stage);
/* The rate at which it can be sent tuples; INFINITY unless a queue holds `room` tuples. */
double flow_stage_intake(const FlowStage *stage, double room);
/* Shares its rate among its workers, max-min fairly. */
void flow_stage_share_rate(FlowStage *stage);
void flow_stage_find_growth(FlowStage *stage);
/* The position in the stage's stream of the tuple at the front of one of its queues. */
double flow_queue_front(const FlowStage *stage, const FlowQueue *queue);
/* These two are not for sources. The first sets `level` and `offline_level` from the queues. The
 * second takes a share out of each queue, and returns how many tuples that was. */
void flow_stage_add_up(FlowStage *stage);
double flow_stage_remove(FlowStage *stage, double share);
