/* The sizes that a job can have, from the smallest to more than its peak needs. */
#pragma once

#include "experiment/tune/trial.h"
#include "scenarios/loader/scenario.h"

typedef struct {
    double capacity_per_s; /* at its sources together */
    double cost_per_s;
    guint hosts;           /* in use, of those that have to boot */
    uint32_t *parallelism; /* by unit */
} Size;

typedef struct {
    GArray *list; /* of Size; each has more capacity than the one before, and costs more */
    uint32_t unit_count;
    char *limit; /* why there is no larger one; NULL if none is needed */
} Sizes;

/* Of the scenario's one application, whose graph it changes. */
Sizes *sizes_new(Scenario *scenario, CostKind cost_kind);
void sizes_free(Sizes *sizes);

static inline const Size *sizes_at(const Sizes *sizes, guint index)
{
    return &g_array_index(sizes->list, Size, index);
}

/* The index of the smallest that has this capacity, or else of the largest. */
guint sizes_find(const Sizes *sizes, double capacity_per_s);

/* The unit that has the most replicas in a size. */
uint32_t sizes_widest(const Sizes *sizes, guint index);
