/* Simulates a twin, and compares it with the history that it came from. */
#include "experiment/twin/replay.h"

#include "analysis/run.h"
#include "base/folder.h"
#include "experiment/launch.h"
#include "experiment/twin/nodes.h"

/* Beyond these, every run of the twin warns. */
#define MAX_COST_ERROR 0.1
#define MAX_LAG_ERROR 0.3

/* Peaks that a few seconds' load makes up say nothing, since lag has what is not yet committed. */
#define LAG_SLACK_S 15

static char *format_under(const OrcaNode *scenario, const OrcaNode *stand_in)
{
    g_autoptr(OrcaNode) copy = orca_node_copy(scenario);

    if (stand_in != NULL) {
        g_ptr_array_remove(copy->children, orca_node_child(copy, "orchestrator", NULL));
        orca_node_append(copy, orca_node_copy(stand_in));
    }
    return scenario_format(copy);
}

static Run *simulate(const char *xml, const char *path, const char *folder, GError **error)
{
    g_autofree char *database = g_build_filename(folder, "replay.db", NULL);
    g_autoptr(Launch) launch =
        launch_prepare_text(xml, path, &(LaunchSettings){.output = database}, error);
    g_autoptr(Store) store = launch != NULL ? store_open(database, STORE_CREATE, error) : NULL;

    if (store == NULL)
        return NULL;
    launch->records_inputs = FALSE;
    if (!launch_simulate(launch, store, world_of_engine("flow", NULL), error))
        return NULL;
    return run_load(store, launch->run_id, error);
}

static void note_errors(OrcaNode *scenario, const TwinReplay *replay, double rate_per_s,
                        gboolean is_own_policy)
{
    TwinFigures real = replay->history;
    TwinFigures twin = replay->twin;
    gboolean cost_is_off =
        fabs(twin.replica_seconds - real.replica_seconds) > MAX_COST_ERROR * real.replica_seconds;
    gboolean lag_is_off = fabs(twin.peak_lag - real.peak_lag) >
                          fmax(MAX_LAG_ERROR * real.peak_lag, LAG_SLACK_S * rate_per_s);

    if (!cost_is_off && !lag_is_off)
        return;

    GString *text = g_string_new("it does not repeat its own history: ");
    g_string_append_printf(text, "%.0f replica-seconds against %.0f", twin.replica_seconds,
                           real.replica_seconds);
    if (!isnan(real.peak_lag))
        g_string_append_printf(text, ", and a peak lag of %.0f against %.0f", twin.peak_lag,
                               real.peak_lag);
    g_string_append(text, ". Check its other notes");
    if (is_own_policy)
        g_string_append(text, ", and that this autoscaler was in charge then");
    add_node(orca_node_child(scenario, "application", NULL), "note", NULL)->text =
        g_string_free(text, FALSE);
}

gboolean twin_replay(OrcaNode *scenario, const char *path, const OrcaNode *stand_in,
                     TwinReplay *replay, GError **error)
{
    g_autofree char *xml = format_under(scenario, stand_in);
    g_autofree char *folder = g_dir_make_tmp("spyhop-twin-XXXXXX", error);
    g_autoptr(Run) run = folder != NULL ? simulate(xml, path, folder, error) : NULL;

    if (folder != NULL)
        folder_remove(folder);
    replay->twin = (TwinFigures){NAN, NAN};
    if (run == NULL)
        return FALSE;
    replay->twin =
        (TwinFigures){run_figure(run, "replica_seconds"), run_figure(run, "backlog_peak")};
    note_errors(scenario, replay,
                run_figure(run, "tuples_offered") / (run->duration_s - run->warmup_s),
                stand_in == NULL);
    return TRUE;
}
