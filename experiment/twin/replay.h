/* Holds a twin against the history that it came from. */
#pragma once

#include "orca/model/node.h"

typedef struct {
    double replica_seconds;
    double peak_lag; /* NaN where history has none */
} TwinFigures;

typedef struct {
    TwinFigures history;
    TwinFigures twin;
} TwinReplay;

/* Simulates the scenario as if it were at `path`, and sets `replay->twin`. Where that is far from
 * `replay->history`, it adds a <note>. `stand_in` is an <orchestrator> to use in place of the
 * scenario's own, or NULL. */
gboolean twin_replay(OrcaNode *scenario, const char *path, const OrcaNode *stand_in,
                     TwinReplay *replay, GError **error);
