/* Compares a consumer's twin, under its own autoscaler, with the history that it came from. */
#include "analysis/run.h"
#include "base/folder.h"
#include "experiment/launch.h"
#include "experiment/twin/consumer.h"
#include "experiment/twin/nodes.h"

/* Beyond these, every run of the twin warns. */
#define MAX_COST_ERROR 0.1
#define MAX_LAG_ERROR 0.3

/* Peaks that a few seconds' load makes up say nothing, since lag has what is not yet committed. */
#define LAG_SLACK_S 15

/* A gap counts as the mean. */
static ConsumerFigures figures_of(const ConsumerHistory *history)
{
    double replicas = 0;
    double peak_lag = 0;
    guint known = 0;

    for (guint i = 0; i < history->count; i++) {
        peak_lag = fmax(peak_lag, history->series[SERIES_LAG][i]);
        if (i + 1 < history->count && !isnan(history->series[SERIES_REPLICAS][i])) {
            replicas += history->series[SERIES_REPLICAS][i];
            known++;
        }
    }
    return (ConsumerFigures){replicas / known * (history->count - 1) * history->step_s, peak_lag};
}

static Run *simulate(const OrcaNode *scenario, const char *path, const char *folder, GError **error)
{
    g_autofree char *xml = scenario_format(scenario);
    g_autofree char *database = g_build_filename(folder, "replay.db", NULL);
    g_autoptr(Launch) launch =
        launch_prepare_text(xml, path, &(LaunchSettings){.output = database}, error);
    g_autoptr(Store) store = launch != NULL ? store_open(database, STORE_CREATE, error) : NULL;

    if (store == NULL || !launch_simulate(launch, store, world_of_engine("flow", NULL), error))
        return NULL;
    return run_load(store, launch->run_id, error);
}

gboolean consumer_replay(OrcaNode *scenario, const char *path, const ConsumerHistory *history,
                         ConsumerFigures *twin, ConsumerFigures *real, GError **error)
{
    g_autofree char *folder = g_dir_make_tmp("spyhop-twin-XXXXXX", error);
    g_autoptr(Run) run = folder != NULL ? simulate(scenario, path, folder, error) : NULL;

    if (folder != NULL)
        folder_remove(folder);
    if (run == NULL)
        return FALSE;
    *real = figures_of(history);
    *twin = (ConsumerFigures){run_figure(run, "replica_seconds"), run_figure(run, "backlog_peak")};

    double slack =
        LAG_SLACK_S * run_figure(run, "tuples_offered") / (run->duration_s - run->warmup_s);
    if (fabs(twin->replica_seconds - real->replica_seconds) >
            MAX_COST_ERROR * real->replica_seconds ||
        fabs(twin->peak_lag - real->peak_lag) > fmax(MAX_LAG_ERROR * real->peak_lag, slack))
        add_node(orca_node_child(scenario, "application", NULL), "note", NULL)->text =
            g_strdup_printf(
                "it does not repeat its own history: %.0f replica-seconds against %.0f, and a peak "
                "lag of %.0f "
                "against %.0f. Check its other notes, and that this autoscaler was in charge then",
                twin->replica_seconds, real->replica_seconds, twin->peak_lag, real->peak_lag);
    return TRUE;
}
