/* What was understood of a file, for `spyhop trace`. Open choices are listed, not refused. */
#pragma once

#include "traces/context.h"
#include "traces/trace.h"

/* The file as it is, before any repair, window or scaling. */
typedef struct {
    const char *format;
    const char *values; /* as stated, implied or, while the choice is open, assumed */
    char **columns;
    char *time_column;
    char **series; /* those that were read */
    gboolean is_calendar;
    uint64_t rows;
    int64_t first_ns;
    int64_t last_ns;
    int64_t step_ns; /* 0 for an event log */
    double total;
    double peak; /* the largest value */
    uint64_t gaps;
    uint64_t missing_cells;
    uint64_t repeats;
    uint64_t steps_back;
} TraceSummary;

/* Like trace_open(), but an event log's rows are not kept, and there is no hash. */
Trace *trace_inspect(const char *const *options, const char *where, GError **error);

const TraceSummary *trace_summary(const Trace *trace);

/* Of TraceChoice *. */
const GPtrArray *trace_choices(const Trace *trace);
