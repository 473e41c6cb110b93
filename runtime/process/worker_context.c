/* Greets the parent, and loads the scenario of its bootstrap. */
#include "runtime/process/worker_context.h"

#include "base/error.h"

#define PATIENCE_MS 60000
#define LINGER_MS 5000

static const OrcaOperatorKind *const *find_kinds(const char *path, void *kinds, GError **error)
{
    if (path && !plugin_kinds_load(kinds, path, error))
        return NULL;
    return plugin_kinds_list(kinds);
}

static gboolean load_scenario(WorkerContext *context, GError **error)
{
    g_autofree char *xml = scenario_format(context->bootstrap->scenario);
    g_autofree char *path = g_build_filename(context->bootstrap->scenario_folder, "run.xml", NULL);

    context->kinds = plugin_kinds_new(error);
    if (!context->kinds)
        return FALSE;

    ScenarioOptions options = {.find_kinds = find_kinds, .data = context->kinds};
    context->scenario = scenario_load_text(xml, path, &options, error);
    return context->scenario != NULL;
}

gboolean worker_context_open(WorkerContext *context, const char *endpoint, const Message *hello,
                             GError **error)
{
    g_auto(Delivery) delivery = {0};

    context->network = network_new();
    context->socket = network_connect(context->network, ZMQ_DEALER, endpoint, NULL, error);
    if (!context->socket)
        return FALSE;
    message_send(context->socket, NULL, hello);
    message_receive(context->network, context->socket, PATIENCE_MS, &delivery);
    if (!delivery.message || !delivery.message->bootstrap)
        return spyhop_run_broke(
            error, "%s: no bootstrap came; only 'spyhop run' starts this command", endpoint);
    context->welcome = g_steal_pointer(&delivery.message);
    context->bootstrap = context->welcome->bootstrap;
    return load_scenario(context, error);
}

void worker_context_close(WorkerContext *context)
{
    network_close(context->socket, LINGER_MS);
    network_free(context->network);
    g_clear_pointer(&context->scenario, scenario_free);
    g_clear_pointer(&context->kinds, plugin_kinds_free);
    orca_unpacked_free(context->welcome);
}
