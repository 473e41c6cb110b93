/* What a run was made from: its params, the hashes of its files, and its applications' graphs. */
#pragma once

#include "experiment/launch.h"

/* Of ScenarioFile: all that the scenario read, its policies and their files, and the program. */
GArray *provenance_files(const Launch *launch);

/* Those of a launch's files that differ from a stored run's, each as "role path". */
GPtrArray *provenance_changes(Store *store, int64_t run_id, const Launch *launch);

/* "ds2", "mine.py", or "a,b" for several orchestrators. Free it with g_free(). */
char *provenance_policy_name(const Launch *launch);

/* Whether an orchestrator of the site may submit the application. */
gboolean provenance_may_submit(const OrcaSiteSpec *site, const char *application);

/* Also records the scenario's warnings, and the costs that a simulation leaves ideal. */
void provenance_write(const Launch *launch);

/* Stores an application's operators and edges, unless this run has them already. */
void provenance_write_graph(const Launch *launch, const OrcaGraph *graph);
