/* Simulates one run. */
#pragma once

#include "hosting/plan.h"

/* The names of the engines, ending with NULL. The first is the default. */
const char *const *sim_engine_names(void);

/* Gives everything, the summary last, to the plan's recorder. A run that is cut short still
 * records its summary so far. */
gboolean sim_run(const RunPlan *plan, const char *engine, GError **error);
