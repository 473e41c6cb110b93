/* What should be true of any run, whatever its policy is for. */
#pragma once

#include "analysis/store.h"
#include "scenarios/loader/scenario.h"

/* Ends with NULL. */
const char *const *invariant_names(void);

/* What an invariant counts, as in "PEs left down". */
const char *invariant_meaning(const char *name);

/* How many things break it; `first` is set to the name of one, or to NULL. `within_ns` is the time
 * that recovery from a fault may take, or negative for the default. */
int64_t invariant_count(const char *name, const Scenario *scenario, int64_t within_ns, Store *store,
                        int64_t run_id, char **first);
