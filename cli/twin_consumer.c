/* Makes, replays and saves the twin of a consumer. */
#include "cli/output.h"
#include "cli/twin_make.h"
#include "experiment/twin/consumer.h"
#include "scenarios/loader/scenario.h"

static gboolean parse_facts(const TwinSettings *settings, ConsumerFacts *facts, GError **error)
{
    if (settings->plan != NULL || settings->slots != NULL || settings->boot != NULL)
        return spyhop_bad_input(error, "--plan, --slots and --boot are for a Flink job, and this "
                                       "manifest scales a consumer; leave them out");
    return twin_parse_seconds("--cost", settings->cost, &facts->message_s, error) &&
           twin_parse_seconds("--restart", settings->restart, &facts->rebalance_s, error) &&
           twin_parse_price(settings->price, &facts->price, error);
}

/* Beside the twin, the two can be moved together. */
static char *path_from(const char *twin, const char *manifest)
{
    g_autofree char *whole = g_canonicalize_filename(manifest, NULL);
    g_autofree char *whole_twin = g_canonicalize_filename(twin, NULL);
    g_autofree char *folder = g_path_get_dirname(whole);
    g_autofree char *twin_folder = g_path_get_dirname(whole_twin);

    return g_str_equal(folder, twin_folder) ? g_path_get_basename(whole) : g_steal_pointer(&whole);
}

static ConsumerHistory *fetch(const Manifest *manifest, const TwinSettings *settings,
                              GError **error)
{
    ConsumerQuestion question = {manifest, settings->namespace, settings->group,
                                 .queries = (const char *const *)settings->queries};
    HttpClient *http = twin_parse_range(settings, &question.range, error)
                           ? command_connect_prometheus(settings->prometheus, error)
                           : NULL;
    ConsumerHistory *history = http != NULL ? consumer_history_fetch(http, &question, error) : NULL;

    g_clear_pointer(&http, http_free);
    return history;
}

Twin *twin_of_consumer(const Manifest *manifest, const char *typed, const TwinSettings *settings,
                       const char *path, GError **error)
{
    g_autofree char *stem =
        g_strndup(path, strlen(path) - (g_str_has_suffix(path, ".xml") ? 4 : 0));
    g_autofree char *load_path = g_strconcat(stem, "-load.csv", NULL);
    g_autofree char *load_name = g_path_get_basename(load_path);
    g_autofree char *policy = path_from(path, typed);
    g_autofree char *load = NULL;
    g_autoptr(Twin) twin = twin_new();
    ConsumerFacts facts = {0};

    if (!parse_facts(settings, &facts, error) || !output_check(path, OUTPUT_NEW, NULL, error) ||
        !output_check(load_path, OUTPUT_NEW, NULL, error))
        return NULL;

    g_autoptr(ConsumerHistory) history = fetch(manifest, settings, error);
    twin->scenario =
        history != NULL ? consumer_fit(history, manifest, facts, load_name, &load, error) : NULL;
    if (twin->scenario == NULL || !output_save(load_path, OUTPUT_NEW, NULL, load, error))
        return NULL;
    orca_node_set(orca_node_child(twin->scenario, "orchestrator", NULL), "policy", policy);
    twin->from_s = history->from_s;
    twin->length_s = (history->count - 1) * history->step_s;
    twin->replay.history = consumer_history_figures(history);

    /* A twin that cannot be simulated is saved all the same, to be corrected. */
    g_autoptr(GError) failure = NULL;
    twin_replay(twin->scenario, path, NULL, &twin->replay, &failure);

    g_autofree char *xml = scenario_format(twin->scenario);
    if (!output_save(path, OUTPUT_NEW, NULL, xml, error) ||
        !error_pass_on(error, g_steal_pointer(&failure)))
        return NULL;
    return g_steal_pointer(&twin);
}
