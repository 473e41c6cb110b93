/* From settings and a scenario to a stored run. Every command that runs a scenario goes through
 * here, whatever its world. */
#pragma once

#include <signal.h>

#include "analysis/writer.h"
#include "base/error.h"
#include "experiment/worlds.h"
#include "scenarios/loader/scenario.h"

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
    const ScenarioApproval *approval;   /* likewise, a stored run's */
} LaunchSettings;

/* Called with 0 when a piece of work begins, and often after that. `total` is 0 if unknown. */
typedef void (*ProgressFunc)(double done, double total);

typedef struct {
    Scenario *scenario;
    char *path;          /* of the scenario; absolute */
    GPtrArray *specs;    /* the OrcaOrchestratorSpec of each site, in order; borrowed */
    GPtrArray *policies; /* of Policy, one for each of those */
    RunPlan plan;        /* its folder and its hooks for recording are there only while it runs */

    /* The caller may change these before it runs. */
    const char *output; /* borrowed, as is `label` */
    const char *label;
    gboolean records_inputs; /* for replay; only a simulation can do without */
    ProgressFunc progress;   /* in nanoseconds of scenario time; or NULL */
    double speed;            /* NaN, which a run in real time must change */
    const char *site; /* if only this one runs, and so no <expect> can be evaluated; borrowed */

    /* 0 until the run is in the database. With both set, that run is stored again from its start.
     */
    int64_t run_id;
    const char *resumed_folder;

    /* Private. */
    Resolution resolution;
    RunWriter *writer;
    gboolean was_stopped;  /* by a signal, before anything else had failed */
    GHashTable *described; /* names of the applications whose graphs are stored */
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

/* From now on the signal only sets `launch_interrupted`. `flags` are those of sigaction(). */
void launch_catch_signal(int number, unsigned flags);
extern volatile sig_atomic_t launch_interrupted;

/* Runs it once, stores it and evaluates its expectations. `run` is the world's own, or stands in
 * for it. Ctrl-C and SIGTERM end it through the plan's progress, which completes an endless run.
 * FALSE unless the run is stored as `complete`. */
gboolean launch_run(Launch *launch, Store *store, const World *world, WorldRun run, void *data,
                    GError **error);

/* The same in a simulated world. */
gboolean launch_simulate(Launch *launch, Store *store, const World *world, GError **error);
