/* The simulator's half of Python's spyhop.Env. */
#pragma once

#include "experiment/launch.h"

/* Runs the scenario whenever the peer on the socket asks, with the peer as the policy and no
 * database, until the peer leaves. */
gboolean episodes_serve(int peer_socket, const char *path, const LaunchSettings *settings,
                        const char *engine, GError **error);
