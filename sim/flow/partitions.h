/* A source's partitions and offsets. */
#pragma once

#include "sim/flow/state.h"

void flow_log_open(FlowVertex *source);
/* Call when its unit's replicas, owners or stalls have changed. */
void flow_log_follow_owners(FlowVertex *source);
/* The position of the oldest tuple that a source's stage holds. */
double flow_log_front(const FlowStage *stage, double arrived);
/* The most that it can hold of the `newest` of all arrivals. */
double flow_log_unread(const FlowStage *stage, double arrived, double newest);
/* Has the next samples of their owners count the partitions that are stalled. */
void flow_log_show_stalls(FlowVertex *source);
void flow_log_add_offsets(const FlowVertex *source, uint32_t replica, GByteArray *chunks);
/* Goes back to any offsets in `blob`. Returns by how much the backlog has grown. */
double flow_log_seek(FlowVertex *source, GBytes *blob);
double flow_log_read(const FlowVertex *vertex, OrcaOffsets *offsets); /* as OrcaLogReader */
