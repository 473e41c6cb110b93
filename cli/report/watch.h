/* `run --watch`: serves the report of a run, and its metrics, while it goes on. */
#pragma once

#include "cli/launch.h"

/* launch_main(), with a read-only server if it is `wanted` or has an `address`. An address
 * that cannot be had is refused before anything is written. */
Status watch_launch(gboolean wanted, const char *address, Launch *launch, const char *world_name,
                    LaunchWorld world, void *data, GError **error);
