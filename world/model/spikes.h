/* The <load-spike> faults that reach one source. */
#pragma once

#include "orca/model/setup.h"
#include "traces/arrivals.h"

/* In order and apart, counted from `origin_ns`; where faults overlap, their factors multiply. NULL
 * if there is none. Free it with g_free(). */
Spike *spikes_of_source(const OrcaSetup *setup, const char *job, const char *source,
                        int64_t origin_ns);

/* The factor at `age_ns`, which holds until `*until_ns`. `spikes` may be NULL. */
double spikes_factor(const Spike *spikes, int64_t age_ns, int64_t *until_ns);
