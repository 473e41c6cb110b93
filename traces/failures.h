/* A record of real machines going down and coming back, replayed on a scenario's hosts. */
#pragma once

#include "traces/summary.h"

#include <glib.h>
#include <stdint.h>

typedef struct FailureTrace FailureTrace;

/* The attributes of <failures>, without `name`; NULL-terminated. See docs/traces.md. */
const char *const *failure_trace_option_names(void);

/* The arguments are those of trace_open(). The result is immutable. */
FailureTrace *failure_trace_open(const char *const *options, const char *folder, const char *where,
                                 GError **error);
void failure_trace_free(FailureTrace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FailureTrace, failure_trace_free)

int64_t failure_trace_length_ns(const FailureTrace *trace);

const TraceSummary *failure_trace_summary(const FailureTrace *trace);

typedef struct {
    uint32_t host; /* an index into the list of hosts */
    int64_t down_ns;
    int64_t up_ns; /* NEVER_NS if it stays down */
} HostOutage;

/* The outages of the NULL-terminated `hosts` that begin before `until_ns`, as an array of
 * HostOutage sorted by `down_ns`, then host. Those of one host never overlap or touch. Free it
 * with g_array_unref(). */
GArray *failure_trace_outages(const FailureTrace *trace, const char *const *hosts, uint64_t seed,
                              int64_t until_ns);

/* Under map="name", a machine that fails but is none of `hosts`; else NULL. */
const char *failure_trace_unknown_machine(const FailureTrace *trace, const char *const *hosts);

/* The death of a PE, which only a replayed run has. The names borrow from the trace. */
typedef struct {
    const char *job;
    const char *operator_name;
    uint32_t replica;
    int64_t at_ns;
    int64_t held_ns; /* for which it could not come back */
} PeCrash;

/* Those before `until_ns`, as an array of PeCrash. Free it with g_array_unref(). */
GArray *failure_trace_crashes(const FailureTrace *trace, int64_t until_ns);
