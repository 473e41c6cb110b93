/* `spyhop merge`: makes one run out of sites that were started apart. */
#include "cli/launch.h"
#include "runtime/sites.h"

static Status merge(char **arguments, GError **error)
{
    g_autoptr(Launch) launch = command_prepare(NULL, arguments[0], &launch_settings, error);
    g_autoptr(Logbooks) logbooks =
        launch ? logbooks_open(launch->scenario, arguments + 1, error) : NULL;

    if (!logbooks)
        return STATUS_BAD_INPUT;
    launch->speed = logbooks_speed(logbooks);
    return command_launch(launch, own_world, logbooks_merge, logbooks, error);
}

const Command merge_command = {
    .name = "merge",
    .usage = "SCENARIO LOGBOOK...",
    .summary = "Make one run out of the logbooks of sites that ran apart",
    .details = "Each `spyhop run --site NAME` leaves NAME.logbook in its run's folder. Give the "
               "scenario and the\noptions that the sites had. The exit status is 1 if an <expect> "
               "fails.\n\nExample:\n  spyhop merge storm.xml coast.logbook capital.logbook\n",
    .min_arguments = 2,
    .max_arguments = ANY_COUNT,
    .shared_options = {launch_scenario_options, launch_store_options},
    .offers_json = TRUE,
    .run = merge,
};
