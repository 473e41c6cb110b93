/* Streams between sites. */
#pragma once

#include "sim/flow/state.h"

FlowWanStream *flow_wan_stream_open(FlowVertex *exporter, FlowVertex *importer);
void flow_wan_stream_close(FlowWanStream *wan_stream);
/* How many more tuples a stage can take before the rest lie beyond a cut link; or INFINITY. */
double flow_wan_reachable(const FlowStage *stage);
/* How many more tuples can be sent to a stage over a cut link; or INFINITY. */
double flow_wan_credits(const FlowStage *stage);
/* Tuples stay on a cut link, and will find no receiver. */
void flow_wan_add_undeliverable(FlowWanLink *wan_link, double tuples, double due_s, double now_s);
/* Counts the time that they have waited, and returns how many they were. */
double flow_wan_take_undeliverable(FlowEngine *engine, FlowWanLink *wan_link);
void flow_wan_link_free(void *data);
void flow_join_wan(SimEngine *engine, const OrcaCommand *connection, Wan *wan, WanShaper shaper);
double flow_share_link(SimEngine *engine, WanRoute route, double share);
double flow_wan_delay_s(const FlowLink *link);
WanTraffic flow_take_traffic(SimEngine *engine, const OrcaCommand *connection);
void flow_set_cut(SimEngine *engine, uint32_t from, uint32_t to, gboolean cut);
