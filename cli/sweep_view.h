/* Prints a sweep's rankings. */
#pragma once

#include "cli/command.h"
#include "experiment/sweep/sweep.h"

/* Also writes them to `csv_path`, unless that is NULL. */
Status sweep_show(const Sweep *sweep, const char *csv_path, GError **error);
