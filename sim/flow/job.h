/* A job's life in the flow engine, and its books. */
#pragma once

#include "sim/flow/state.h"

FlowJob *flow_job_new(FlowEngine *engine, FlowSite *site, const OrcaCommand *command);
void flow_job_free(FlowJob *job);
void flow_job_route(FlowJob *job, const OrcaCommand *command);
void flow_job_connect(FlowVertex *exporter, FlowVertex *importer, gboolean lossy);
void flow_job_disconnect(FlowVertex *exporter, const FlowVertex *importer);
/* Other keys may reach the region's operators from now on. */
void flow_forget_keys(FlowRegion *region);
/* Its sources' expected rates never change. */
gboolean flow_job_is_steady(const FlowJob *job);
double flow_job_offered(const FlowJob *job);
/* Call once, at its end. Returns the tuples that it still holds. */
double flow_job_close_books(const FlowJob *job);
/* Reports the PEs whose input has ended and drained. */
void flow_job_report_finished(FlowJob *job);
