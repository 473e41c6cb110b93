/* Greets the parent, and loads the scenario of its briefing. */
#include "runtime/process/briefed.h"

#include "base/error.h"

#define PATIENCE_MS 60000
#define LAST_WORDS_MS 5000

static const OrcaOperatorKind *const *find_kinds(const char *path, void *kinds, GError **error)
{
    if (path && !plugin_kinds_load(kinds, path, error))
        return NULL;
    return plugin_kinds_list(kinds);
}

static gboolean load_scenario(Briefed *briefed, GError **error)
{
    g_autofree char *xml = scenario_format(briefed->briefing->scenario);
    g_autofree char *path = g_build_filename(briefed->briefing->scenario_folder, "run.xml", NULL);

    briefed->kinds = plugin_kinds_new(error);
    if (!briefed->kinds)
        return FALSE;

    ScenarioOptions options = {.find_kinds = find_kinds, .data = briefed->kinds};
    briefed->scenario = scenario_load_text(xml, path, &options, error);
    return briefed->scenario != NULL;
}

gboolean briefed_open(Briefed *briefed, const char *endpoint, const Message *hello, GError **error)
{
    g_auto(Delivery) delivery = {0};

    briefed->network = network_new();
    briefed->socket = network_connect(briefed->network, ZMQ_DEALER, endpoint, NULL, error);
    if (!briefed->socket)
        return FALSE;
    message_send(briefed->socket, NULL, hello);
    message_receive(briefed->network, briefed->socket, PATIENCE_MS, &delivery);
    if (!delivery.message || !delivery.message->briefing)
        return spyhop_run_broke(
            error, "%s: no briefing came; only 'spyhop run' starts this command", endpoint);
    briefed->welcome = g_steal_pointer(&delivery.message);
    briefed->briefing = briefed->welcome->briefing;
    return load_scenario(briefed, error);
}

void briefed_close(Briefed *briefed)
{
    network_close(briefed->socket, LAST_WORDS_MS);
    network_free(briefed->network);
    g_clear_pointer(&briefed->scenario, scenario_free);
    g_clear_pointer(&briefed->kinds, plugin_kinds_free);
    message_free(briefed->welcome);
}
