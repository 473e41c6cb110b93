/* Makes, replays and saves the twin of a Flink job. */
#include "base/each.h"
#include "base/folder.h"
#include "cli/launch.h"
#include "cli/output.h"
#include "cli/twin_make.h"
#include "connect/flink/keys.h"
#include "experiment/twin/nodes.h"
#include "experiment/twin/twin.h"

#define MAX_SLOTS 32768

static gboolean save_history(const TwinSettings *settings, const char *path, GError **error)
{
    const char *given = settings->queries != NULL ? settings->queries[0] : NULL;
    PrometheusRange range = {0};

    if (given != NULL && (!g_str_has_prefix(given, "metrics=") || settings->queries[1] != NULL))
        return spyhop_bad_input(error, "--query: a Flink job has only one; write metrics=PROMQL");

    g_autofree char *query = given != NULL ? g_strdup(strchr(given, '=') + 1)
                                           : twin_query_of_plan(settings->plan, error);
    HttpClient *http = query != NULL && twin_parse_range(settings, &range, error)
                           ? command_connect_prometheus(settings->prometheus, error)
                           : NULL;
    g_autoptr(GPtrArray) series = http != NULL ? prometheus_fetch(http, query, range, error) : NULL;
    g_clear_pointer(&http, http_free);
    if (series == NULL)
        return FALSE;
    if (series->len == 0)
        return spyhop_bad_input(
            error, "--prometheus: %s gives no series in that time; give --query metrics=PROMQL",
            query);

    g_autofree char *text = prometheus_format_json(series);
    return g_file_set_contents(path, text, -1, error);
}

static Observed *observe_in_prometheus(const TwinSettings *settings, GError **error)
{
    g_autofree char *folder = g_dir_make_tmp("spyhop-twin-XXXXXX", error);
    if (folder == NULL)
        return NULL;

    g_autofree char *path = g_build_filename(folder, "history.json", NULL);
    Observed *observed = save_history(settings, path, error)
                             ? observed_in_exports(settings->plan, (char *[]){path, NULL}, error)
                             : NULL;
    folder_remove(folder);
    return observed;
}

static Observed *observe(char *const *typed, const TwinSettings *settings, GError **error)
{
    if (settings->prometheus != NULL)
        return observe_in_prometheus(settings, error);
    if (typed[0] == NULL && settings->plan != NULL && settings->exports != NULL)
        return observed_in_exports(settings->plan, settings->exports, error);
    if (typed[0] == NULL || settings->plan != NULL || settings->exports != NULL) {
        spyhop_bad_input(error,
                         "twin: give a database with a run on Flink, or else both --plan and "
                         "--metrics");
        return NULL;
    }

    g_autoptr(Store) store = store_open(typed[0], STORE_EXISTING, error);
    g_autoptr(Run) run =
        store != NULL ? run_find(store, typed[1] != NULL ? typed[1] : "last", error) : NULL;
    return run != NULL ? observed_in_run(store, run, settings->job,
                                         command_trust_need(TRUST_TO_READ), error)
                       : NULL;
}

/* What is typed counts before what was seen, and that before the manifest, which may be NULL. */
static Observed *observe_and_state(char *const *run, const Manifest *manifest,
                                   const TwinSettings *settings, GError **error)
{
    TaskManager stated = {0};
    double restart_s = NAN;
    guint slots = 0;

    if (settings->namespace != NULL || settings->group != NULL || settings->cost != NULL) {
        spyhop_bad_input(error, "--namespace, --group and --cost are for a consumer; give its "
                                "manifest and --prometheus, or leave them out");
        return NULL;
    }
    if (!twin_parse_seconds("--restart", settings->restart, &restart_s, error) ||
        !twin_parse_seconds("--boot", settings->boot, &stated.boot_s, error) ||
        !twin_parse_price(settings->price, &stated.price, error) ||
        !command_parse_uint("--slots", settings->slots, MAX_SLOTS, &slots, error))
        return NULL;

    Observed *observed = observe(run, settings, error);
    if (observed == NULL)
        return NULL;
    stated.slots = slots > 0 ? slots : observed->task_manager.slots;
    if (isnan(stated.slots) && manifest != NULL && manifest->slots > 0)
        stated.slots = manifest->slots;
    observed->task_manager = stated;
    observed->restart_s = isnan(restart_s) ? observed->restart_s : restart_s;
    twin_settle(observed);
    return observed;
}

/* `files` has each one's path and text. */
static gboolean save_loads(const GPtrArray *files, const char *path, GError **error)
{
    for (guint i = 0; i < files->len; i += 2) {
        if (!output_check(files->pdata[i], OUTPUT_NEW, NULL, error))
            return FALSE;
    }
    if (!output_check(path, OUTPUT_NEW, NULL, error))
        return FALSE;
    for (guint i = 0; i < files->len; i += 2) {
        if (!output_save(files->pdata[i], OUTPUT_NEW, NULL, files->pdata[i + 1], error))
            return FALSE;
    }
    return TRUE;
}

static gboolean param_is(const OrcaNode *orchestrator, const char *name, const char *value)
{
    const OrcaNode *param = orca_node_child(orchestrator, "param", name);

    return param != NULL && g_ascii_strcasecmp(orca_node_get(param, "value"), value) == 0;
}

/* An autoscaler that was off, or only gave advice, did not make the history. */
static void replay(Twin *twin, const Observed *observed, const char *path)
{
    const OrcaNode *own = orca_node_child(twin->scenario, "orchestrator", NULL);
    g_autoptr(OrcaNode) rescales = twin_rescales(observed, &twin->replay.history.replica_seconds);
    g_autoptr(GError) failure = NULL;

    twin->repeats_rescales = own == NULL || !param_is(own, "enabled", "true") ||
                             param_is(own, "scaling.enabled", "false");
    twin->replay.history.peak_lag = observed->peak_lag;
    if (!twin_replay(twin->scenario, path, twin->repeats_rescales ? rescales : NULL, &twin->replay,
                     &failure))
        add_node(orca_node_child(twin->scenario, "application", NULL), "note", NULL)->text =
            g_strdup_printf("it could not be held against its own history: %s", failure->message);
}

/* Fills in `twin`, and copies `orchestrator` unless that is NULL. */
static gboolean make(Twin *twin, Observed *observed, const OrcaNode *orchestrator, const char *path,
                     GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);

    if (!twin_loads(observed, path, names, files, error) || !save_loads(files, path, error))
        return FALSE;
    twin->is_of_flink = TRUE;
    twin->from_s = observed->date_s + observed->from_s;
    twin->length_s = observed->length_s;
    twin->scenario = twin_fit(observed, (char *const *)names->pdata);
    if (orchestrator != NULL)
        orca_node_append(twin->scenario, orca_node_copy(orchestrator));
    replay(twin, observed, path);

    g_autofree char *xml = scenario_format(twin->scenario);
    return output_save(path, OUTPUT_NEW, NULL, xml, error);
}

Twin *twin_of_flink_job(char *const *run, const TwinSettings *settings, const char *path,
                        GError **error)
{
    const char *config = settings->config;
    g_autoptr(Twin) twin = twin_new();
    g_autoptr(Manifest) manifest = config != NULL ? twin_read_manifest(config, NULL) : NULL;
    g_autoptr(Observed) observed = observe_and_state(run, manifest, settings, error);
    g_autoptr(OrcaNode) orchestrator = observed != NULL && config != NULL
                                           ? flink_keys_read(config, NULL, twin->warnings, error)
                                           : NULL;

    if (observed == NULL || (config != NULL && orchestrator == NULL) ||
        !make(twin, observed, orchestrator, path, error))
        return NULL;
    return g_steal_pointer(&twin);
}

Twin *twin_of_flink_deployment(const Manifest *manifest, const TwinSettings *settings,
                               const char *path, GError **error)
{
    g_autoptr(Twin) twin = twin_new();
    g_autoptr(OrcaNode) orchestrator =
        flink_keys_of_manifest(manifest, NULL, twin->warnings, error);
    g_autoptr(Observed) observed =
        orchestrator != NULL ? observe_and_state((char *[]){NULL}, manifest, settings, error)
                             : NULL;
    g_autofree char *file = g_canonicalize_filename(manifest->path, NULL);
    g_autofree char *reference =
        g_strconcat(file, "#", yaml_tree_text(manifest->object, "metadata.name"), NULL);

    if (observed == NULL)
        return NULL;
    orca_node_set(orchestrator, "manifest", reference);
    return make(twin, observed, orchestrator, path, error) ? g_steal_pointer(&twin) : NULL;
}
