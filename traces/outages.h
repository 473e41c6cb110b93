/* The inside of a FailureTrace, and what `spyhop trace` says about one. */
#pragma once

#include "random/fit.h"
#include "traces/failures.h"
#include "traces/layout.h"
#include "traces/summary.h"

struct FailureTrace {
    GPtrArray *machines; /* names, in order of appearance */
    GArray *outages;     /* of HostOutage, by machine and time; `host` is the machine */
    GArray *crashes;     /* of PeCrash */
    GStringChunk *crash_names;
    uint32_t
        machine_count; /* all machines that were watched, also those that the file never names */
    int64_t pass_ns;
    int64_t end_ns; /* after looping; NEVER_NS if endless */
    double intensity;
    gboolean maps_by_name;
    gboolean has_seed;
    uint64_t seed;

    TraceSummary summary; /* its total counts the faults */
    uint64_t failed_machines;
    uint64_t overlaps; /* faults that began on a machine already down */
    uint64_t unrepaired;
};

/* Whether the file's columns are those of a failure trace. */
gboolean failure_trace_recognize(const char *const *options);

/* Like failure_trace_open(), but open choices are listed, not refused, and there is no hash. */
FailureTrace *failure_trace_inspect(const char *const *options, const char *where, GError **error);

/* Fits the time from a machine's repair to its next failure, and the time to repair. */
void failure_trace_fit(const FailureTrace *trace, Fit *between, Fit *repair);

/* Reads the table into the trace's machines and outages, in the file's own time. */
gboolean outages_read(FailureTrace *trace, Table *table, Layout *layout, GError **error);

/* Sorts by host and time, and joins those that overlap or touch. Returns how many overlapped. */
uint64_t outages_join(GArray *outages);
