/* What should be true of any run, whatever its policy is for. */
#pragma once

#include "analysis/store.h"
#include "orca/model/setup.h"

/* Ends with NULL. */
const char *const *invariant_names(void);

/* What an invariant counts, as in "PEs left down". */
const char *invariant_meaning(const char *name);

/* How long a site may take to recover from a fault, unless the user says otherwise. */
int64_t invariant_timeout_ns(const OrcaSetup *setup);

/* How many things break it; `first` is set to the name of one, or to NULL. */
int64_t invariant_count(const char *name, int64_t timeout_ns, Store *store, int64_t run_id,
                        char **first);
