/* A ranking as `spyhop sweep --json` gives it. */
#pragma once

#include "analysis/ranking.h"
#include "cli/command.h"

/* Adds one object to an open array. `trace` is NULL for a ranking over all of them. */
void sweep_add_ranking_json(JsonBuilder *builder, const char *stage, const char *trace,
                            Ranking *ranking);
