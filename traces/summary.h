/* What was understood of a load or failure trace. */
#pragma once

#include "traces/trace.h"

/* Its numbers are the file's own, before any repair, window or scaling. */
typedef struct {
    const char *format;
    const char *values; /* as given, implied or, while the choice is open, assumed */
    char **columns;
    char *time_column;
    char **series;        /* those that were read */
    gboolean is_calendar; /* times count from 1970, not from the start */
    uint64_t rows;
    int64_t first_ns;
    int64_t last_ns;
    int64_t step_ns; /* 0 for an event log */
    double total;
    double peak; /* the largest value */
    uint64_t gaps;
    uint64_t missing_cells;
    uint64_t repeats;    /* samples at a time that their series has already */
    uint64_t steps_back; /* rows that are earlier than the one before */

    char *path;         /* NULL for a generated shape */
    char *hash;         /* SHA-256 of the file, or of the shape */
    char **notes;       /* one sentence for each kind of repair */
    GPtrArray *choices; /* of TraceChoice; empty unless the trace was only inspected */
} TraceSummary;

/* Like trace_open(), but open choices are listed, not refused, an event log's rows are not kept,
 * and there is no hash. */
Trace *trace_inspect(const char *const *options, const char *where, GError **error);

const TraceSummary *trace_summary(const Trace *trace);

void trace_summary_clear(TraceSummary *summary);
