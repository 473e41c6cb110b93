/* Ranks runs that were made one by one, as a sweep's are ranked, wherever that is fair. */
#pragma once

#include "analysis/ranking.h"
#include "analysis/run.h"

/* Complete runs that differ in nothing but their policy and seed. */
typedef struct {
    GPtrArray *runs; /* of Run, borrowed, in the order given */
    Ranking *ranking;
} RunGroup;

/* Of RunGroup, each with at least two candidates, in the order of their first runs. */
GArray *run_groups_find(Store *store, const GPtrArray *runs);
