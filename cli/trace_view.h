/* Prints what was understood of a trace, for people or as JSON. */
#pragma once

#include "traces/outages.h"

/* It borrows everything. One of `load` and `failures` is NULL. */
typedef struct {
    const char *const *options;
    const Trace *load;
    const FailureTrace *failures;
    const TraceSummary *summary;
} TraceView;

void trace_view_text(const TraceView *view);
void trace_view_json(const TraceView *view);
