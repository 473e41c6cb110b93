/* From options and a scenario to a stored run. Every command that runs a scenario goes through
 * here, whatever its world. */
#pragma once

#include "analysis/writer.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "scenarios/loader/scenario.h"
#include "world/plan.h"

#define LAUNCH_OUTPUT "results.db"

/* As typed. Anything may be NULL. */
typedef struct {
    char *output;
    char *label;
    char *seed;
    char *duration;
    char *resolution;
    char *policy;
    char *calibration;
    char **params;
    char **traces;
    char **sets;
    const ScenarioAmendment *amendment; /* a world's, not an option; borrowed */
} LaunchSettings;

/* For a Command's `shared_options`: those that change the scenario, and those that say how its run
 * is stored. They fill in `launch_settings`. */
extern const GOptionEntry launch_scenario_options[];
extern const GOptionEntry launch_store_options[];
extern LaunchSettings launch_settings;

/* Frees what the options put there. */
void launch_settings_clear(LaunchSettings *settings);

typedef struct {
    Scenario *scenario;
    char *path;          /* of the scenario; absolute */
    GPtrArray *policies; /* of Policy, one for each orchestrator of each site, in order */
    RunPlan plan;        /* its recorder, folder and journal are there only while it runs */

    /* The caller may change these before it runs. */
    const char *output; /* borrowed, as is `label` */
    const char *label;
    gboolean journal;
    gboolean quiet;   /* no progress bar */
    double speed;     /* a real run must set it */
    const char *site; /* if only this one runs, and so no <expect> can be judged; borrowed */

    /* 0 until the run is in the database. With both set, that run is stored again from its start.
     */
    int64_t run_id;
    const char *resumed_folder;

    /* Private. */
    Resolution resolution;
    RunWriter *writer;
    GHashTable *described; /* names of the applications whose graphs are stored */
    Progress progress;
} Launch;

/* A ScenarioKindFinder for the shipped kinds and for plugins; `data` is not used. */
const OrcaOperatorKind *const *launch_find_kinds(const char *path, void *data, GError **error);

/* Loads a scenario and finds all that can be found wrong with it. Writes nothing. */
Launch *launch_prepare(const char *path, const LaunchSettings *settings, GError **error);

/* The same from text, as scenario_load_text() reads it. */
Launch *launch_prepare_text(const char *xml, const char *path, const LaunchSettings *settings,
                            GError **error);
void launch_free(Launch *launch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Launch, launch_free)

/* Carries out a plan. It calls the plan's recorder, journal and progress from one thread. */
typedef gboolean (*LaunchWorld)(const RunPlan *plan, void *data, GError **error);

/* Whether `engine`, which may be NULL, is one that --engine can name. */
gboolean launch_check_engine(const char *engine, GError **error);

/* The world of a simulation; `engine` is one of sim_engine_names(). */
gboolean launch_simulation(const RunPlan *plan, void *engine, GError **error);

/* Runs it once, stores it and judges its expectations, without printing. Ctrl-C and SIGTERM end
 * it through the plan's progress. FALSE unless the run is stored as `complete`. */
gboolean launch_run(Launch *launch, Store *store, const char *world_name, LaunchWorld world,
                    void *data, GError **error);

/* Opens the output, runs, and prints the summary or the JSON: all that is left of a command. */
Status launch_main(Launch *launch, const char *world_name, LaunchWorld world, void *data,
                   GError **error);
