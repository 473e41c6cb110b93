/* The command line's part in a real run that can outlive its controller. */
#pragma once

#include "cli/launch.h"
#include "runtime/runtime.h"

/* --watch and --watch-at. */
typedef struct {
    gboolean wanted;
    const char *address;
} Viewing;

/* The grace period that a scenario's <controller-crash> faults need; 0 if it has none. */
int64_t resume_needed_grace_ns(const Scenario *scenario, double speed);

/* Runs a prepared launch for real, with a journal if `options` has a grace period. */
Status resume_launch(Launch *launch, const RuntimeOptions *options, Viewing viewing,
                     GError **error);

/* `run --resume`. `which` is a run's number, a scenario's path, or NULL for the newest. */
Status resume_main(const char *which, Viewing viewing, GError **error);
