/* The table of worlds: where a run can take place, and what each place can do. Code asks for a
 * world's traits, and never compares its name. */
#pragma once

#include "connect/attachment.h"
#include "world/model/plan.h"

/* Carries out a plan. It calls the plan's recorder and its other hooks from one thread. */
typedef gboolean (*WorldRun)(const RunPlan *plan, void *data, GError **error);

typedef struct {
    const char *name;   /* as `runs.world` stores it, and as --engine or --on takes it */
    const char *phrase; /* as a report says it */
    const char *system; /* as a message says it, if it is not Spyhop */

    gboolean simulated;    /* in virtual time, so that a run repeats exactly */
    gboolean moves_tuples; /* one by one, so that its simulation slows as rates grow */
    gboolean times_tuples; /* it measures what `calibrate` fits costs to */
    gboolean resumable;    /* a run can outlive its controller */
    gboolean has_twin;     /* it records what `twin` fits a scenario to */

    /* The driver of an attached world, which steers another system; NULL for any other. */
    const TargetDriver *target;

    /* NULL for our own processes: the caller says which sites it starts, and how. */
    WorldRun run;
} World;

/* Ends with one without a name. */
extern const World worlds[];

/* The row for Spyhop's own processes. */
extern const World *const own_world;

/* For a name that is not in the table, such as a later version's, a world without traits. */
const World *world_find(const char *name);

/* The simulated world that --engine names; for NULL, the default. */
const World *world_of_engine(const char *engine, GError **error);
