/* `spyhop env`: the internal command behind Python's spyhop.Env. */
#include "cli/launch.h"
#include "experiment/episodes.h"

static int peer_socket = -1;
static char *engine;

static const GOptionEntry options[] = {
    {"socket", 0, 0, G_OPTION_ARG_INT, &peer_socket, "Talk on this descriptor", "N"},
    TEXT_OPTION("engine", &engine, "As for sim", "tuple|flow"),
    {0},
};

static Status serve(char **arguments, GError **error)
{
    if (peer_socket < 0)
        spyhop_bad_input(error, "this command is for Python's spyhop.Env; see docs/python.md");
    else if (episodes_serve(peer_socket, arguments[0], &launch_settings, engine, error))
        return STATUS_DONE;
    return STATUS_BAD_INPUT;
}

const Command env_command = {
    .name = "env",
    .usage = "SCENARIO",
    .min_arguments = 1,
    .max_arguments = 1,
    .options = options,
    .shared_options = {launch_scenario_options},
    .run = serve,
};
