/* The command line's part in a real run that can outlive its controller. */
#pragma once

#include "cli/launch.h"
#include "experiment/resume.h"
#include "runtime/runtime.h"

/* Runs a prepared launch for real, with a journal if `options` has a grace period. */
Status resume_launch(Launch *launch, const RuntimeOptions *options, GError **error);

/* `run --resume`. `which` is a run's number, a scenario's path, or NULL for the newest. */
Status resume_main(const char *which, GError **error);
