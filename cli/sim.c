/* `spyhop sim`: simulates a scenario. */
#include "sim/sim.h"
#include "base/suggest.h"
#include "cli/launch.h"

static char *engine;
static gboolean journal;

static const GOptionEntry options[] = {
    {"engine", 0, 0, G_OPTION_ARG_FILENAME, &engine,
     "Move each tuple (the default), or only their rates", "tuple|flow"},
    {"journal", 0, 0, G_OPTION_ARG_NONE, &journal,
     "Record the policy's inputs, for `spyhop replay`", NULL},
    {0},
};

static Status simulate(char **arguments, GError **error)
{
    const char *const *engines = sim_engine_names();
    const char *name = engine != NULL ? engine : engines[0];
    if (!g_strv_contains(engines, name)) {
        g_autofree char *fix = suggest_fix(name, engines);
        spyhop_bad_input(error, "--engine: no engine '%s'; %s", name, fix);
        return STATUS_BAD_INPUT;
    }

    g_autoptr(Launch) launch = launch_prepare(arguments[0], &launch_settings, error);
    if (launch == NULL)
        return STATUS_BAD_INPUT;
    launch->journal = journal;
    return launch_main(launch, name, launch_simulation, (void *)name, error);
}

const Command sim_command = {
    .name = "sim",
    .usage = "SCENARIO",
    .summary = "Simulate a scenario under a policy",
    .details = "--param, --trace and --set may be repeated. The exit status is 1 if an <expect> "
               "fails.\n\nExample:\n"
               "  spyhop sim scenarios/autoscale.xml --trace load=orders.csv --policy ds2\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .options = options,
    .shared_options = launch_options,
    .offers_json = TRUE,
    .run = simulate,
};
