/* What the commands that run a scenario share: their options, and what they print. */
#pragma once

#include "cli/command.h"
#include "experiment/trust.h"

/* For a Command's `shared_options`: those that change the scenario, and those that say how its run
 * is stored. They fill in `launch_settings`. */
extern const GOptionEntry launch_scenario_options[];
extern const GOptionEntry launch_store_options[];
extern LaunchSettings launch_settings;

/* `run --watch` and `--watch-at`. */
typedef struct {
    gboolean wanted;
    char *address;
} WatchSettings;

extern WatchSettings watch_settings;

/* launch_prepare_text(), where `xml` may be NULL. From here on, what policies and operators print
 * is kept out of the JSON. */
Launch *command_prepare(const char *xml, const char *path, const LaunchSettings *settings,
                        GError **error);

/* --trust, and `need` unless that was given. */
extern const GOptionEntry trust_options[];
TrustNeed command_trust_need(TrustNeed need);

/* command_prepare() of a stored run, which has to be trusted. */
Launch *command_prepare_stored(Store *store, const Run *run, TrustNeed need,
                               const LaunchSettings *settings, GError **error);

/* Opens the output, runs with a progress bar and any live view, and prints the summary. */
Status command_launch(Launch *launch, const World *world, WorldRun run, void *data, GError **error);
