/* Simulates episode after episode, and reports the totals of each to the peer. */
#include "experiment/episodes.h"

#include "base/folder.h"
#include "base/quantity.h"
#include "plugins/policy.h"
#include "plugins/remote/peer.h"
#include "sim/sim.h"

#define AGENT "agent"

typedef struct {
    OrcaRecorder recorder;
    GString *summary;
    SimTotals totals;
    SimWatch watch;
} Episode;

static void keep_figure(OrcaRecorder *recorder, const OrcaRecord *record)
{
    Episode *episode = (Episode *)recorder;

    if (record->kind != ORCA_RECORD_FIGURE || !isfinite(record->value))
        return;
    if (episode->summary->len > 0)
        g_string_append_c(episode->summary, ',');
    json_append_text(episode->summary, record->name);
    g_string_append_c(episode->summary, ':');
    json_append_number(episode->summary, record->value);

    episode->totals.now_ns = record->time_ns;
    if (g_str_equal(record->name, "cost"))
        episode->totals.cost = record->value;
    else if (g_str_equal(record->name, "replica_seconds"))
        episode->totals.replica_seconds = record->value;
    else if (g_str_equal(record->name, "slo_violation_s"))
        episode->totals.slo_violation_s = record->value;
}

static void put_totals(GString *line, SimTotals totals)
{
    g_string_append(line, "{\"time_s\":");
    json_append_number(line, ns_to_seconds(totals.now_ns));
    g_string_append(line, ",\"cost\":");
    json_append_number(line, totals.cost);
    g_string_append(line, ",\"replica_seconds\":");
    json_append_number(line, totals.replica_seconds);
    g_string_append(line, ",\"slo_violation_s\":");
    json_append_number(line, totals.slo_violation_s);
    g_string_append_c(line, '}');
}

static void put_totals_so_far(GString *line, void *episode)
{
    put_totals(line, sim_totals(&((Episode *)episode)->watch));
}

static gboolean go_on(G_GNUC_UNUSED const RunPlan *plan, G_GNUC_UNUSED int64_t now_ns,
                      G_GNUC_UNUSED GError **error)
{
    return TRUE;
}

static void send_message(Remote *remote, const char *kind, const char *text)
{
    g_autoptr(GString) line = g_string_new("");

    json_append_texts(line, (const char *[]){kind, text, NULL});
    remote_send(remote, line->str);
}

static gboolean run_episode(Remote *remote, const Launch *launch, const char *engine,
                            GError **error)
{
    g_autoptr(GString) summary = g_string_new("");
    g_autofree char *folder = g_dir_make_tmp("spyhop-env-XXXXXX", error);
    g_autofree char *seed = g_strdup_printf("%" G_GUINT64_FORMAT, launch->plan.setup->seed);
    Episode episode = {.recorder = {keep_figure, .figures_only = TRUE}, .summary = summary};
    RunPlan plan = launch->plan;

    if (folder == NULL)
        return FALSE;
    plan.folder = folder;
    plan.recorder = &episode.recorder;
    plan.progress = go_on;
    remote_set_extra(remote, put_totals_so_far, &episode);
    send_message(remote, "begun", seed);

    gboolean complete = sim_run_watched(&plan, engine, &episode.watch, error);
    folder_remove(folder);
    if (!complete)
        return FALSE;

    g_autoptr(GString) line = g_string_new("[\"ended\",");
    put_totals(line, episode.totals);
    g_string_append_printf(line, ",{%s}]", summary->str);
    remote_send(remote, line->str);
    return TRUE;
}

/* Noise on a trace, and the hosts that a failure trace takes down, are drawn while loading. */
static gboolean loading_is_random(const OrcaNode *node)
{
    for (guint i = 0; i < node->children->len; i++) {
        if (loading_is_random(node->children->pdata[i]))
            return TRUE;
    }
    return g_str_equal(node->element, "failures") ||
           (g_str_equal(node->element, "trace") &&
            (orca_node_get(node, "noise") != NULL || orca_node_get(node, "shape") != NULL));
}

/* Keeps the scenario of the last episode where it can, which makes a reset cheap. */
static gboolean prepare(Launch **launch, const char *path, LaunchSettings settings,
                        const char *seed, GError **error)
{
    guint64 number = 0;

    if (*launch != NULL && seed != NULL && !loading_is_random((*launch)->scenario->root) &&
        g_ascii_string_to_unsigned(seed, 10, 0, G_MAXUINT64, &number, NULL)) {
        (*launch)->scenario->setup->seed = number;
        return TRUE;
    }

    settings.policy = AGENT;
    if (seed != NULL)
        settings.seed = (char *)seed;
    g_clear_pointer(launch, launch_free);
    *launch = launch_prepare(path, &settings, error);
    return *launch != NULL;
}

gboolean episodes_serve(int peer_socket, const char *path, const LaunchSettings *settings,
                        const char *engine, GError **error)
{
    g_autoptr(Remote) remote = remote_new(peer_socket);
    g_autoptr(Launch) launch = NULL;
    OrcaPolicy agent;

    if (!remote_greet(remote, &agent, error))
        return FALSE;
    agent.check = NULL;
    policy_offer(&agent);
    /* A learner may think for as long as it likes between steps. */
    g_setenv("SPYHOP_POLICY_TIMEOUT", "0", TRUE);

    for (JsonArray *message; (message = remote_receive(remote, NULL)) != NULL;) {
        JsonNode *last = json_array_get_element(message, json_array_get_length(message) - 1);
        g_autofree char *seed = JSON_NODE_HOLDS_VALUE(last) ? json_node_dup_string(last) : NULL;
        g_autoptr(GError) problem = NULL;
        const World *world = world_of_engine(engine, &problem);

        if (world == NULL || !prepare(&launch, path, *settings, seed, &problem) ||
            !run_episode(remote, launch, world->name, &problem))
            send_message(remote, "failed", problem->message);
    }
    return TRUE;
}
