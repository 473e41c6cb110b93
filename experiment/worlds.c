/* Lists the worlds. */
#include "experiment/worlds.h"

#include "base/error.h"
#include "base/suggest.h"
#include "sim/sim.h"

static gboolean simulate(const RunPlan *plan, void *engine, GError **error)
{
    return sim_run(plan, engine, error);
}

#define ATTACHED_WORLD(name, title, ...)                                                           \
    {#name, "on " title, title, .target = &name##_target, .run = attachment_run, __VA_ARGS__},

const World worlds[] = {
    {"real", "real", .times_tuples = TRUE, .resumable = TRUE},
    {"tuple", "simulated", .simulated = TRUE, .moves_tuples = TRUE, .run = simulate},
    {"flow", "simulated as flows", .simulated = TRUE, .run = simulate},
    TARGET_DRIVERS(ATTACHED_WORLD){0},
};

const World *const own_world = &worlds[0];

const World *world_find(const char *name)
{
    const World *world = worlds;

    while (world->name != NULL && g_strcmp0(world->name, name) != 0)
        world++;
    return world;
}

const World *world_of_engine(const char *engine, GError **error)
{
    const World *world = world_find(engine != NULL ? engine : sim_engine_names()[0]);

    if (world->simulated)
        return world;

    g_autofree char *fix = suggest_fix(engine, sim_engine_names());
    spyhop_bad_input(error, "--engine: no engine '%s'; %s", engine, fix);
    return NULL;
}
