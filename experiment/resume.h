/* Runs that can outlive their controller. */
#pragma once

#include "analysis/run.h"
#include "experiment/launch.h"

/* The grace period that a scenario's <controller-crash> faults need; 0 if it has none. */
int64_t resume_needed_grace_ns(const Scenario *scenario, double speed);

/* Of the controller's journal. `database` is absolute. Free it with g_free(). */
char *resume_journal_path(const char *database, int64_t run_id);

/* `which` is a run's number, a scenario's path, or NULL for the newest. */
Run *resume_find_run(Store *store, const char *database, const char *which, GError **error);

/* Fails if a file that the run needs has changed since it began. */
gboolean resume_check_inputs(Store *store, const Run *run, const Launch *launch, GError **error);
