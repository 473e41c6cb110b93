/* A PE's life in the flow engine. */
#pragma once

#include "sim/flow/state.h"

void flow_pe_start(FlowJob *job, FlowHost *host, const OrcaCommand *command);
void flow_pe_run(FlowPe *pe, GBytes *blob);
void flow_pe_restore(FlowPe *pe, uint32_t task, GBytes *blob);
void flow_pe_retire(FlowPe *pe);
/* Those that could not yet retire or give up key groups try again. */
void flow_pes_retry(FlowJob *job);
void flow_pe_control(FlowPe *pe, const OrcaCommand *command);
void flow_pe_kill(FlowPe *pe);
void flow_pe_count_sinks(const FlowPe *pe); /* adds to `sink_counts` */
/* The PE that was to take over queued tuples has died before it ran. */
void flow_lose_handover(FlowJob *job, const OrcaCommand *run);
void flow_pe_crash(FlowPe *pe);
