/* Runs a scenario for a command. */
#include "cli/launch.h"

#include "cli/progress.h"
#include "cli/summary.h"
#include "report/watch.h"

WatchSettings watch_settings;
LaunchSettings launch_settings;

const GOptionEntry launch_scenario_options[] = {
    TEXT_OPTION("policy", &launch_settings.policy, "Replace the scenario's policy and its params",
                "NAME|FILE"),
    LIST_OPTION("param", &launch_settings.params, "Set a param of the policy", "KEY=VALUE"),
    LIST_OPTION("trace", &launch_settings.traces, "Read a trace from another file", "NAME=FILE"),
    LIST_OPTION("set", &launch_settings.sets, "Change any attribute of the scenario",
                "NAME.ATTRIBUTE=VALUE"),
    TEXT_OPTION("seed", &launch_settings.seed, "Draw from this seed, of up to 64 bits", "N"),
    TEXT_OPTION("duration", &launch_settings.duration,
                "End after this much scenario time, such as 2h", "D"),
    TEXT_OPTION("calibration", &launch_settings.calibration,
                "Use the costs that `spyhop calibrate` fitted", "FILE"),
    {0},
};

const GOptionEntry launch_store_options[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &launch_settings.output,
     "Add the run to this database (" LAUNCH_OUTPUT ")", "DB"},
    TEXT_OPTION("resolution", &launch_settings.resolution,
                "Store one row of metrics for each such period", "D"),
    TEXT_OPTION("label", &launch_settings.label, "Store this note with the run", "TEXT"),
    {0},
};

Launch *command_prepare(const char *xml, const char *path, const LaunchSettings *settings,
                        GError **error)
{
    if (command_wants_json())
        command_divert_output();
    return launch_prepare_text(xml, path, settings, error);
}

static gboolean trusts;

const GOptionEntry trust_options[] = {
    {"trust", 0, 0, G_OPTION_ARG_NONE, &trusts,
     "Load its code and run its commands, though the run is not yours", NULL},
    {0},
};

TrustNeed command_trust_need(TrustNeed need)
{
    return trusts ? TRUST_GIVEN : need;
}

Launch *command_prepare_stored(Store *store, const Run *run, TrustNeed need,
                               const LaunchSettings *settings, GError **error)
{
    ScenarioApproval approval = {trust_check,
                                 &(TrustQuestion){store, run, command_trust_need(need)}};
    LaunchSettings approved = *settings;

    approved.approval = &approval;
    return command_prepare(run->resolved, run->path, &approved, error);
}

typedef struct {
    const Launch *launch;
    Watch *watch; /* or NULL */
    WorldRun run;
    void *data;
} Watched;

static gboolean run_watched(const RunPlan *plan, void *data, GError **error)
{
    const Watched *watched = data;

    if (watched->watch != NULL) {
        g_autofree char *place =
            watch_serve(watched->watch, watched->launch->output, watched->launch->run_id, error);

        if (place == NULL)
            return FALSE;
        g_printerr("Watch it at http://%s/ (Prometheus: /metrics)\n", place);
    }
    return watched->run(plan, watched->data, error);
}

Status command_launch(Launch *launch, const World *world, WorldRun run, void *data, GError **error)
{
    gboolean watches = watch_settings.wanted || watch_settings.address != NULL;
    g_autoptr(Watch) watch = watches ? watch_new(watch_settings.address,
                                                 orca_setup_is_endless(launch->plan.setup), error)
                                     : NULL;
    if (watches && watch == NULL)
        return STATUS_BAD_INPUT;

    g_autoptr(Store) store = store_open(launch->output, STORE_CREATE, error);
    if (store == NULL)
        return STATUS_BAD_INPUT;

    launch->progress = progress_show;
    launch->plan.show_status = watch != NULL ? watch_show_status : NULL;
    launch->plan.viewer = watch;
    gboolean complete =
        launch_run(launch, store, world, run_watched, &(Watched){launch, watch, run, data}, error);
    progress_stop();
    return complete ? summary_print(store, launch->run_id, error) : STATUS_BROKE;
}
