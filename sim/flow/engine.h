/* What the parts of the flow engine say to the world and to the user. */
#pragma once

#include "sim/flow/state.h"

void flow_report(FlowPe *pe, OrcaInput input);
/* Ends the run as bad input. The text follows "operator 'name' ". */
G_GNUC_PRINTF(3, 4)
void flow_refuse(FlowEngine *engine, const OrcaVertex *vertex, const char *format, ...);
/* Once per text. */
G_GNUC_PRINTF(3, 4) void flow_warn(FlowEngine *engine, const char *name, const char *format, ...);
