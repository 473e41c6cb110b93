/* The load that a scenario offers, at all of its sources together. */
#pragma once

#include "scenarios/loader/scenario.h"

/* The tuples that are expected by `time_ns`, at one source or at all. */
double load_of_source(const Scenario *scenario, const OrcaVertex *source, int64_t time_ns);
double load_until(const Scenario *scenario, int64_t time_ns);

typedef struct {
    int64_t at_ns;
    double per_s;
} LoadPeak;

/* The busiest of many equal steps between two times. */
LoadPeak load_peak(const Scenario *scenario, int64_t from_ns, int64_t to_ns);
