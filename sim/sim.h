/* Simulates one run. */
#pragma once

#include "world/model/plan.h"

/* The names of the engines, ending with NULL. The first is the default. */
const char *const *sim_engine_names(void);

/* Gives everything, the summary last, to the plan's recorder. A run that is cut short still
 * records its summary so far. */
gboolean sim_run(const RunPlan *plan, const char *engine, GError **error);

/* The truth so far, which policies cannot see but a reinforcement learner is rewarded by. */
typedef struct {
    int64_t now_ns;
    double cost;
    double replica_seconds;
    double slo_violation_s;
    double slot_seconds;
    double dropped; /* tuples that were shed or lost; unlike the rest, in the warm-up too */
} SimTotals;

typedef struct {
    struct SimWorld *world;
} SimWatch;

/* The same. While it runs, a policy's callback may ask `watch` for the totals. */
gboolean sim_run_watched(const RunPlan *plan, const char *engine, SimWatch *watch, GError **error);
SimTotals sim_totals(const SimWatch *watch);
